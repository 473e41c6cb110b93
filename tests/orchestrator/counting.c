/* A policy with state that shows in its actions: it counts "add" events, and notes each count with
 * an external command. Other user events make it misbehave. */
#include <orca/policy.h>
#include <signal.h>
#include <stdlib.h>

static void start(Orca *orca)
{
    orca_submit_all(orca);
    orca_restart_failures(orca, true);
    orca_subscribe(orca, (OrcaScope){.events = ORCA_EVENT_USER | ORCA_EVENT_ACTION_OUTCOME});
}

static void note(Orca *orca, long long number)
{
    char text[32];

    (void)snprintf(text, sizeof text, "%lld", number);
    orca_because(orca, "transaction %llu", (unsigned long long)orca_transaction(orca));
    orca_external(orca, "note", ORCA_TEXTS(text));
}

static void event(Orca *orca, const OrcaEvent *told)
{
    static long long hidden;
    long long *count = orca->state;

    if (told->kind == ORCA_EVENT_ACTION_OUTCOME) {
        if (told->outcome == ORCA_OUTCOME_UNKNOWN)
            orca_status(orca, "doubt", "action %u", told->action);
    } else if (strcmp(told->name, "add") == 0) {
        *count += (long long)orca_param(orca, "step")->number;
        note(orca, *count);
    } else if (strcmp(told->name, "poison") == 0) {
        *count += 1000;
        note(orca, *count);
        (void)raise(strcmp(told->text, "kill") == 0 ? SIGKILL : SIGSEGV);
    } else if (strcmp(told->name, "hide") == 0) {
        note(orca, ++hidden);
    } else if (strcmp(told->name, "slow") == 0) {
        orca_external(orca, "slow", NULL);
    } else if (strcmp(told->name, "rescale") == 0) {
        orca_rescale(orca, orca_find(orca, ORCA_OPERATOR, 0, "work"), strtod(told->text, NULL));
    } else if (strcmp(told->name, "quit") == 0) {
        orca_give_up(orca, "it was told to");
    }
}

static const OrcaParam params[] = {
    {.name = "step", .type = ORCA_PARAM_INTEGER, .fallback = "1", .help = "what each event adds"},
    {0}};

ORCA_POLICY(.name = "counting", .params = params, .state_size = sizeof(long long), .start = start,
            .event = event);
