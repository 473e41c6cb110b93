/* A policy that publishes what it sees of a job and, if told to, tries every action once. */
#include <orca/policy.h>

static const OrcaParam params[] = {
    {"try", ORCA_PARAM_TEXT, "", "the operator to try each action on", 0, 0, NULL},
    {"grow", ORCA_PARAM_TEXT, "", "the operator to grow by one in each epoch", 0, 0, NULL},
    {"override", ORCA_PARAM_BOOLEAN, "false", "ask for 9 while a rescale is under way", 0, 0, NULL},
    {"checkpoint", ORCA_PARAM_BOOLEAN, "false", "ask for one in each epoch", 0, 0, NULL},
    {0},
};

static void start(Orca *orca)
{
    orca_submit_all(orca);
    orca_restart_failures(orca, true);
    orca_subscribe(orca, (OrcaScope){.events = ORCA_EVENT_EPOCH | ORCA_EVENT_HOST_DOWN});
}

static void try_actions(Orca *orca, OrcaId job, OrcaId op)
{
    OrcaId pe = *orca_list(orca, ORCA_PE, op);

    orca_stop(orca, pe);
    orca_move(orca, pe, 0);
    orca_restart(orca, pe);
    orca_control(orca, op, "share", "0.5");
    orca_rescale(orca, op, orca_info(orca, op)->parallelism + 1);
    orca_external(orca, "page", NULL);
    orca_checkpoint(orca, job);
    orca_cancel(orca, job);
}

static void handle(Orca *orca, const OrcaEvent *event)
{
    OrcaId job = *orca_list(orca, ORCA_JOB, 0);
    const OrcaSurvey *survey = orca_survey(orca, job);
    bool *tried = orca->state;

    if (event->kind == ORCA_EVENT_HOST_DOWN)
        orca_status(orca, "lost", "%s", event->subject);
    if (event->kind != ORCA_EVENT_EPOCH || survey->count == 0)
        return;

    orca_publish(orca, "missing", isnan(survey->stages[0]->in_per_s) ? 1 : 0);
    if (!survey->complete && *tried && orca_param(orca, "override")->number != 0)
        orca_rescale(orca, survey->stages[survey->count - 1]->id, 9);
    if (!survey->complete)
        return;
    for (uint32_t i = 0; i < survey->count; i++) {
        const OrcaStage *stage = survey->stages[i];
        char name[ORCA_TEXT_LIMIT];

        (void)snprintf(name, sizeof name, "demand %s", stage->name);
        orca_publish(orca, name, stage->demand_per_s);
        (void)snprintf(name, sizeof name, "busy %s", stage->name);
        orca_publish(orca, name, stage->busy);
        if (strcmp(stage->name, orca_param(orca, "grow")->text) == 0)
            orca_rescale(orca, stage->id, stage->parallelism + 1);
    }
    *tried |= orca_param(orca, "override")->number != 0;
    if (orca_param(orca, "checkpoint")->number != 0)
        orca_checkpoint(orca, job);
    if (orca_param(orca, "try")->given && !*tried) {
        *tried = true;
        try_actions(orca, job, orca_find(orca, ORCA_OPERATOR, job, orca_param(orca, "try")->text));
    }
}

ORCA_POLICY(.name = "probe", .params = params, .state_size = sizeof(bool), .start = start,
            .event = handle);
