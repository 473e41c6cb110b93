/* Runs replicas of an application on hosts of their own, and says in a file which one to trust. */
#include <orca/policy.h>

#define MAX_REPLICAS 16

typedef struct {
    int count;
    OrcaId replicas[MAX_REPLICAS];
    OrcaId active;
} State;

static void write_status(Orca *orca)
{
    const State *state = orca->state;
    char text[ORCA_TEXT_LIMIT];
    int length = 0;

    for (int i = 0; i < state->count; i++) {
        length += snprintf(text + length, sizeof text - (size_t)length, "replica-%d %s\n", i,
                           state->replicas[i] == state->active ? "active" : "backup");
    }
    orca_status(orca, orca_param(orca, "status")->text, "%s", text);
}

static void start(Orca *orca)
{
    State *state = orca->state;
    const char *replicated = orca_param(orca, "application")->text;
    bool exclusive = orca_param(orca, "exclusive")->number != 0;

    state->count = (int)orca_param(orca, "replicas")->number;
    for (int i = 0; i < state->count; i++) {
        char id[32];

        snprintf(id, sizeof id, "replica-%d", i);
        if (!orca_configure(orca, (OrcaConfig){id, replicated, .exclusive = exclusive})) {
            orca_give_up(orca, "%s", orca_problem(orca));
            return;
        }
        state->replicas[i] = orca_submit(orca, id);
    }
    for (const char *const *name = orca_applications(orca); *name; name++) {
        if (strcmp(*name, replicated) != 0)
            orca_submit(orca, *name);
    }
    state->active = state->replicas[0];
    write_status(orca);
    orca_restart_failures(orca, true);
    orca_subscribe(orca, (OrcaScope){.events = ORCA_EVENT_PE_FAILURE});
    orca_subscribe(orca, (OrcaScope){.events = ORCA_EVENT_ACTION_OUTCOME, .name = "status"});
}

/* The one that has run longest without a failure has the fullest windows. 0 if none runs. */
static OrcaId oldest_running(Orca *orca)
{
    const State *state = orca->state;
    OrcaId oldest = 0;
    int64_t since_ns = INT64_MAX;

    for (int i = 0; i < state->count; i++) {
        const OrcaInfo *replica = orca_info(orca, state->replicas[i]);

        if (replica->phase == ORCA_PHASE_RUNNING && replica->changed_ns < since_ns) {
            oldest = replica->id;
            since_ns = replica->changed_ns;
        }
    }
    return oldest;
}

/* While none runs, it looks again each second: no event tells of a replica's first start. */
static void replace_active(Orca *orca)
{
    State *state = orca->state;
    OrcaId successor = oldest_running(orca);

    if (orca_info(orca, state->active)->phase == ORCA_PHASE_RUNNING)
        return;
    if (!successor) {
        orca_timer(orca, "look again", ORCA_SECOND, 0);
        return;
    }
    orca_because(orca, "the active replica failed, and %s has run longest",
                 orca_info(orca, successor)->name);
    state->active = successor;
    write_status(orca);
}

static void handle(Orca *orca, const OrcaEvent *event)
{
    if (event->kind == ORCA_EVENT_PE_FAILURE) {
        replace_active(orca);
        orca_because(orca, "it failed: %s", event->text);
        orca_restart(orca, event->pe);
    } else if (event->outcome == ORCA_OUTCOME_FAILED) {
        orca_timer(orca, "write again", ORCA_SECOND, 0);
    } else if (strcmp(event->name, "write again") == 0) {
        orca_because(orca, "the roles could not be written before");
        write_status(orca);
    } else if (strcmp(event->name, "look again") == 0) {
        replace_active(orca);
    }
}

static const OrcaParam params[] = {
    {"application", ORCA_PARAM_TEXT, "Trend", .help = "the one to replicate; others run once"},
    {"replicas", ORCA_PARAM_INTEGER, "3", "how many", .min = 1, .max = MAX_REPLICAS},
    {"status", ORCA_PARAM_TEXT, "status/replicas.txt", .help = "the file with their roles"},
    {"exclusive", ORCA_PARAM_BOOLEAN, "true", .help = "whether each has hosts of its own"},
    {0},
};

ORCA_POLICY(.name = "failover",
            .summary = "Keeps replicas of an application, and promotes the oldest on a failure",
            .params = params, .state_size = sizeof(State), .start = start, .event = handle);
