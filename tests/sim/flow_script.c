/* A policy for the flow engine's tests: it does what user events say, and watches one metric.
 *
 * An event's name is the verb, and its value is "target argument...". */
#include <orca/policy.h>
#include <stdlib.h>

static void start(Orca *orca)
{
    const char *metric = orca_param(orca, "watch")->text;

    orca_submit_all(orca);
    orca_restart_failures(orca, true);
    orca_subscribe(orca, (OrcaScope){.events = ORCA_EVENT_USER, .key = "script"});
    if (metric[0] != '\0')
        orca_subscribe(orca, (OrcaScope){ORCA_EVENT_OPERATOR_METRIC, "watch", .metric = metric});
}

static void handle(Orca *orca, const OrcaEvent *event)
{
    char target[64];
    int length = (int)strcspn(event->text, " ");
    const char *argument = event->text + length + (event->text[length] == ' ');

    if (event->kind != ORCA_EVENT_USER)
        return;
    (void)snprintf(target, sizeof target, "%.*s", length, event->text);

    OrcaId op = orca_find(orca, ORCA_OPERATOR, 0, target);
    if (strcmp(event->name, "rescale") == 0)
        orca_rescale(orca, op, strtod(argument, NULL));
    else if (strcmp(event->name, "cancel") == 0)
        orca_cancel(orca, orca_find(orca, ORCA_JOB, 0, target));
    else if (strcmp(event->name, "stop") == 0)
        orca_stop(orca, orca_list(orca, ORCA_PE, op)[0]);
    else if (strcmp(event->name, "restart") == 0)
        orca_restart(orca, orca_list(orca, ORCA_PE, op)[0]);
    else if (strcmp(event->name, "read") == 0)
        orca_publish(orca, "read", orca_value(orca, op, argument));
    else
        orca_control(orca, op, event->name, "%s", argument);
}

static const OrcaParam params[] = {
    {"watch", ORCA_PARAM_TEXT, "", .help = "a metric to subscribe to"},
    {0},
};

ORCA_POLICY(.name = "script", .params = params, .start = start, .event = handle);
