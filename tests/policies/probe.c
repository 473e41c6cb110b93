/* A policy that does what a test tells it to, sensible or not. */
#include <stdlib.h>

#include <orca/policy.h>

static const OrcaParam params[] = {
    {"timers", ORCA_PARAM_INTEGER, "0", "how many unrelated timers to set", 0, 0, NULL},
    {0},
};

static void start(Orca *orca)
{
    char name[32];

    for (int i = 0; i < orca_param(orca, "timers")->number; i++) {
        (void)snprintf(name, sizeof name, "other-%d", i);
        orca_timer(orca, name, (1 + (int64_t)(orca_random(orca) * 90)) * ORCA_SECOND, 0);
    }
    orca_timer(orca, "minute", ORCA_MINUTE, 0);
    orca_submit_all(orca);
    orca_subscribe(orca, (OrcaScope){.events = ORCA_EVENT_USER | ORCA_EVENT_PE_FAILURE |
                                               ORCA_EVENT_EPOCH | ORCA_EVENT_ACTION_OUTCOME});
}

static void misbehave(Orca *orca, const char *how)
{
    static const int constant = 1;
    int *volatile read_only = (int *)&constant;
    volatile bool spinning = strcmp(how, "hang") == 0;

    if (strcmp(how, "crash") == 0)
        *read_only = 2;
    if (strcmp(how, "abort") == 0)
        abort();
    if (strcmp(how, "exit") == 0)
        exit(0);
    if (strcmp(how, "give-up") == 0)
        orca_give_up(orca, "it is too hard");
    while (spinning)
        continue;
}

static void apply(Orca *orca, const char *verb, const char *text)
{
    OrcaId op = orca_find(orca, ORCA_OPERATOR, 0, text);
    OrcaId pe = op != 0 ? orca_list(orca, ORCA_PE, op)[0] : 0;

    if (strcmp(verb, "cancel") == 0)
        orca_cancel(orca, orca_find(orca, ORCA_JOB, 0, text));
    else if (strcmp(verb, "stop") == 0)
        orca_stop(orca, pe);
    else if (strcmp(verb, "restart") == 0)
        orca_restart(orca, pe);
    else if (strcmp(verb, "move") == 0)
        orca_move(orca, pe, 0);
    else if (strcmp(verb, "add") == 0)
        orca_add_application(orca, text);
    else if (strcmp(verb, "external") == 0)
        orca_external(orca, text, ORCA_TEXTS("now"));
    else
        misbehave(orca, verb);
}

static void handle(Orca *orca, const OrcaEvent *event)
{
    if (event->kind == ORCA_EVENT_USER)
        apply(orca, event->name, event->text);
    else if (event->kind == ORCA_EVENT_EPOCH && event->time_ns == ORCA_MINUTE)
        orca_status(orca, "polled", "%d", (int)event->epoch);
    else if (event->outcome == ORCA_OUTCOME_DONE && strcmp(event->name, "add_application") == 0)
        orca_submit(orca, event->text);
}

ORCA_POLICY(.name = "probe", .params = params, .start = start, .event = handle);
