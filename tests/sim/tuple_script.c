/* A policy for tests: it does what the scenario's events say, and restarts PEs that fail.
 *
 *     <event at="5s" name="rescale" value="JOB OPERATOR 3"/>
 *     <event at="5s" name="stop" value="JOB OPERATOR 0"/>       also restart and move, by replica
 *     <event at="5s" name="cancel" value="JOB"/>                also submit
 */
#include <orca/policy.h>
#include <stdlib.h>

static void start(Orca *orca)
{
    orca_subscribe(orca, (OrcaScope){.events = ORCA_EVENT_USER});
    orca_submit_all(orca);
    orca_restart_failures(orca, true);
}

static OrcaId find_job(Orca *orca, const char *application)
{
    for (const OrcaId *job = orca_list(orca, ORCA_JOB, 0); *job != 0; job++)
        if (strcmp(orca_info(orca, *job)->type, application) == 0)
            return *job;
    return 0;
}

static void act_on_pe(Orca *orca, const char *action, OrcaId op, long replica)
{
    for (const OrcaId *pe = orca_list(orca, ORCA_PE, op); *pe != 0; pe++) {
        if (orca_info(orca, *pe)->replica != replica)
            continue;
        if (strcmp(action, "stop") == 0)
            orca_stop(orca, *pe);
        else if (strcmp(action, "move") == 0)
            orca_move(orca, *pe, 0);
        else
            orca_restart(orca, *pe);
        return;
    }
}

static void event(Orca *orca, const OrcaEvent *event)
{
    char application[32] = "";
    char name[32] = "";
    char number[32] = "";

    sscanf(event->text, "%31s %31s %31s", application, name, number);

    OrcaId job = find_job(orca, application);
    OrcaId op = job != 0 && name[0] != '\0' ? orca_find(orca, ORCA_OPERATOR, job, name) : 0;
    if (strcmp(event->name, "submit") == 0)
        orca_submit(orca, application);
    else if (strcmp(event->name, "cancel") == 0 && job != 0)
        orca_cancel(orca, job);
    else if (strcmp(event->name, "rescale") == 0 && op != 0)
        orca_rescale(orca, op, strtod(number, NULL));
    else if (op != 0)
        act_on_pe(orca, event->name, op, strtol(number, NULL, 10));
}

ORCA_POLICY(.name = "script", .start = start, .event = event);
