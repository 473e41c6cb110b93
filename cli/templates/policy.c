/* Keeps each operator's replicas about `target` busy.
 *
 *     spyhop sim SCENARIO --policy @NAME@.c --param target=0.6
 *
 * orca/policy.h describes all that a policy can see and do. */
#include <orca/policy.h>

static void start(Orca *orca)
{
    orca_submit_all(orca);
    orca_restart_failures(orca, true);
    orca_subscribe(orca, (OrcaScope){.events = ORCA_EVENT_EPOCH});
}

static void scale(Orca *orca, const OrcaStage *stage)
{
    double target = orca_param(orca, "target")->number;

    if (!stage->scalable || fabs(stage->busy - target) < orca_param(orca, "slack")->number)
        return;
    orca_because(orca, "its replicas are %.0f%% busy", 100 * stage->busy);
    orca_rescale(orca, stage->id, stage->parallelism * stage->busy / target);
}

static void handle(Orca *orca, const OrcaEvent *event)
{
    (void)event;
    for (const OrcaId *job = orca_list(orca, ORCA_JOB, 0); *job; job++) {
        const OrcaSurvey *survey = orca_survey(orca, *job);

        if (!survey->complete)
            orca_hold_for_metrics(orca, *job, NULL);
        for (uint32_t i = 0; survey->complete && i < survey->count; i++)
            scale(orca, survey->stages[i]);
    }
}

static const OrcaParam params[] = {
    {"target", ORCA_PARAM_NUMBER, "0.6", "the share of time to be busy", .min = 0.05, .max = 1},
    {"slack", ORCA_PARAM_NUMBER, "0.2", "how far off is near enough", .min = 0, .max = 1},
    {0},
};

ORCA_POLICY(.name = "@NAME@", .summary = "Keeps replicas near a target busy share",
            .params = params, .start = start, .event = handle);
