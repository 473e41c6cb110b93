/* Recomputes the causes of complaint when most complaints have none that is known. */
#include <orca/policy.h>

typedef struct {
    int64_t earliest_ns; /* for the next recomputation */
} State;

static void start(Orca *orca)
{
    const char *application = orca_param(orca, "application")->text;

    if (!orca_submit(orca, application))
        orca_give_up(orca, "%s", orca_problem(orca));
    orca_restart_failures(orca, true);

    /* Each event for `unknown` is compared with `known` of the same epoch. */
    orca_subscribe(orca, (OrcaScope){.events = ORCA_EVENT_OPERATOR_METRIC,
                                     .key = "causes",
                                     .application = application,
                                     .metric = "unknown"});
    orca_subscribe(orca, (OrcaScope){.events = ORCA_EVENT_OPERATOR_METRIC,
                                     .key = "recomputed",
                                     .application = orca_param(orca, "recompute")->text,
                                     .operator_type = "CauseMiner",
                                     .metric = "final_punctuations"});
}

static void compare_causes(Orca *orca, const OrcaEvent *event)
{
    State *state = orca->state;
    double known = orca_window(orca, event->op, "known", ORCA_INCREASE, 0);
    double unknown = orca_window(orca, event->op, "unknown", ORCA_INCREASE, 0);

    /* A chance majority among a few complaints would use up the cooldown for nothing. */
    if (!(known + unknown >= orca_param(orca, "min-complaints")->number))
        return;

    orca_publish(orca, "unknown_to_known", unknown / fmax(known, 1));
    if (unknown > known && event->time_ns >= state->earliest_ns) {
        orca_because(orca, "%.0f complaints have an unknown cause, and %.0f a known one", unknown,
                     known);
        if (!orca_submit(orca, orca_param(orca, "recompute")->text))
            orca_give_up(orca, "%s", orca_problem(orca));
        state->earliest_ns = event->time_ns + orca_param(orca, "cooldown")->ns;
    }
}

static void handle(Orca *orca, const OrcaEvent *event)
{
    if (orca_matched(event, "causes")) {
        compare_causes(orca, event);
    } else if (orca_matched(event, "recomputed") && event->value > 0) {
        orca_because(orca, "the new causes are written");
        orca_cancel(orca, event->job);
    }
}

static const OrcaParam params[] = {
    {"application", ORCA_PARAM_TEXT, "Sentiment", .help = "the one that matches causes"},
    {"recompute", ORCA_PARAM_TEXT, "Recompute", .help = "the one that finds new causes"},
    {"cooldown", ORCA_PARAM_DURATION, "10m", .help = "the least time between recomputations"},
    {"min-complaints", ORCA_PARAM_INTEGER, "20", "in an epoch, for it to count", .max = 1e12},
    {0},
};

ORCA_POLICY(.name = "sentiment",
            .summary = "Recomputes a model when the incoming data has moved away from it",
            .params = params, .state_size = sizeof(State), .start = start, .event = handle);
