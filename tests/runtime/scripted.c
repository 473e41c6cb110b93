/* A policy that does what user events tell it: the event's name is a verb, its value the words. */
#include <orca/policy.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void start(Orca *orca)
{
    orca_submit(orca, orca_applications(orca)[0]);
    orca_restart_failures(orca, true);
    orca_subscribe(orca, (OrcaScope){.events = ORCA_EVENT_USER});
}

static void event(Orca *orca, const OrcaEvent *told)
{
    char first[64] = "";
    char second[64] = "";
    char rest[64] = "";

    sscanf(told->text, "%63s %63s %63[^\n]", first, second, rest);

    OrcaId op = orca_find(orca, ORCA_OPERATOR, orca_list(orca, ORCA_JOB, 0)[0], first);
    OrcaId pe = op ? orca_list(orca, ORCA_PE, op)[0] : 0;
    if (strcmp(told->name, "rescale") == 0)
        orca_rescale(orca, op, strtod(second, NULL));
    else if (strcmp(told->name, "control") == 0)
        orca_control(orca, op, second, "%s", rest);
    else if (strcmp(told->name, "stop") == 0)
        orca_stop(orca, pe);
    else if (strcmp(told->name, "restart") == 0)
        orca_restart(orca, pe);
    else if (strcmp(told->name, "move") == 0)
        orca_move(orca, pe, orca_find(orca, ORCA_HOST, 0, second));
    else if (strcmp(told->name, "submit") == 0)
        orca_submit(orca, first);
    else if (strcmp(told->name, "cancel") == 0)
        orca_cancel(orca, orca_find(orca, ORCA_JOB, 0, first));
    else if (strcmp(told->name, "external") == 0)
        orca_external(orca, first, NULL);
    else if (strcmp(told->name, "status") == 0)
        orca_status(orca, first, "%s", second);
    else if (strcmp(told->name, "quit") == 0)
        orca_give_up(orca, "it was told to");
    else if (strcmp(told->name, "abort") == 0)
        abort();
}

ORCA_POLICY(.name = "scripted", .summary = "Does as user events say", .start = start,
            .event = event);
