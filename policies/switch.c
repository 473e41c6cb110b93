/* Moves a stream to a cheap algorithm while the accurate one cannot keep up, and back when it can.
 * A Split with by="switch" feeds the accurate one from port 0 and the cheap one from port 1. */
#include <orca/policy.h>

/* Below this busy share, the accurate algorithm is not what makes tuples late. */
#define SATURATED 0.8

enum {
    ACCURATE,
    CHEAP
};

typedef struct {
    int port;
    bool has_begun;
    double capacity_per_s; /* of the accurate algorithm, as last seen */
} State;

static void start(Orca *orca)
{
    orca_submit_all(orca);
    orca_restart_failures(orca, true);
    orca_subscribe(orca, (OrcaScope){.events = ORCA_EVENT_EPOCH});
}

static const OrcaStage *stage_named(Orca *orca, const char *param)
{
    const char *name = orca_param(orca, param)->text;
    OrcaId op = orca_find(orca, ORCA_OPERATOR, 0, name);
    const OrcaSurvey *survey = orca_survey(orca, orca_info(orca, op)->job);

    if (!op && ((const State *)orca->state)->has_begun)
        return NULL; /* its job has ended */
    if (!op)
        orca_give_up(orca, "no job has an operator '%s'; set the param '%s'", name, param);
    if (!survey->complete)
        orca_hold_for_metrics(orca, survey->job, NULL);
    for (uint32_t i = 0; survey->complete && i < survey->count; i++) {
        if (survey->stages[i]->id == op)
            return survey->stages[i];
    }
    return NULL;
}

static void handle(Orca *orca, const OrcaEvent *event)
{
    State *state = orca->state;
    const OrcaStage *split = stage_named(orca, "split");
    const OrcaStage *accurate = stage_named(orca, "accurate");

    (void)event;
    if (!split || !accurate)
        return;
    state->has_begun = true;

    double p99_s = orca_survey(orca, orca_info(orca, split->id)->job)->latency_p99_s;
    double target_s = orca_param(orca, "latency")->number;
    double calm_per_s = orca_param(orca, "return-load")->number * state->capacity_per_s;

    if (p99_s > target_s && accurate->busiest > SATURATED && state->port == ACCURATE) {
        state->capacity_per_s = accurate->in_per_s / accurate->busiest;
        orca_because(orca, "p99 is %.3g s against %.3g s", p99_s, target_s);
        state->port = CHEAP;
    } else if (p99_s <= target_s && split->demand_per_s < calm_per_s && state->port == CHEAP) {
        orca_because(orca, "%.3g/s arrive, and the accurate algorithm can take %.3g/s",
                     split->demand_per_s, state->capacity_per_s);
        state->port = ACCURATE;
    } else if (orca_measure(orca, split->id, 0, "port", ORCA_LATEST, 0) != state->port) {
        orca_because(orca, "the switch is not where it was put");
    } else {
        return;
    }
    orca_control(orca, split->id, "port", "%d", state->port);
}

static const OrcaParam params[] = {
    {"split", ORCA_PARAM_TEXT, "choose", .help = "the Split that is the switch"},
    {"accurate", ORCA_PARAM_TEXT, "accurate", .help = "the operator on its port 0"},
    {"latency", ORCA_PARAM_DURATION, "2s", .help = "the p99 above which it goes cheap"},
    {"return-load", ORCA_PARAM_NUMBER, "0.7", "the share of capacity to return at", .max = 1},
    {0},
};

ORCA_POLICY(.name = "switch",
            .summary = "Trades accuracy for speed under load, by switching between two algorithms",
            .params = params, .state_size = sizeof(State), .start = start, .event = handle);
