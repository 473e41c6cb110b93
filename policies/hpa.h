/* A Horizontal Pod Autoscaler on an operator's replicas, which `hpa` and `keda` share. */
#ifndef POLICIES_HPA_H
#define POLICIES_HPA_H

#include "hpa_metrics.h"
#include "hpa_settings.h"

typedef struct {
    HpaHistory history;
    OrcaAction rescale; /* the last */
    uint32_t rescale_to;
} HpaDeployment;

/* Returns the time between decisions. */
static inline int64_t hpa_start(Orca *orca)
{
    orca_submit_all(orca);
    orca_restart_failures(orca, true);
    orca_subscribe(orca, (OrcaScope){.events = ORCA_EVENT_EPOCH});
    return orca_poll(orca, orca_param(orca, "sync-period")->ns);
}

static inline bool hpa_is_target(Orca *orca, const OrcaSurvey *job, const OrcaStage *stage,
                                 const char *name)
{
    if (*name == '\0' || strcmp(name, orca_info(orca, job->job)->type) == 0)
        return stage->scalable;
    return strcmp(name, stage->name) == 0;
}

static inline void hpa_warn_of_platform(Orca *orca, OrcaId job)
{
    bool *is_checked = orca_memory(orca, job, sizeof(bool));

    if (!*is_checked && orca_restarts_replicas(orca_info(orca, job)))
        orca_warn(orca, "restarting_platform",
                  "%s is made for replicas that join and leave while the others work, but on this "
                  "platform each rescale restarts them all; for a Deployment, write <platform "
                  "pause=\"moved\">, or \"group\" for eager rebalancing",
                  orca->policy->name);
    *is_checked = true;
}

typedef void HpaReview(Orca *orca, const OrcaSurvey *job, const OrcaStage *stage);

/* Calls `review` for each operator that stands for a Deployment. */
static inline void hpa_each_target(Orca *orca, HpaReview *review)
{
    const char *name = orca_param(orca, "operator")->text;
    const OrcaId *jobs = orca_list(orca, ORCA_JOB, 0);
    bool found = *name == '\0' || *jobs == 0;

    for (; *jobs; jobs++) {
        const OrcaSurvey *job = orca_survey(orca, *jobs);

        hpa_warn_of_platform(orca, *jobs);
        for (uint32_t i = 0; i < job->count; i++) {
            if (hpa_is_target(orca, job, job->stages[i], name)) {
                review(orca, job, job->stages[i]);
                found = true;
            }
        }
    }
    if (!found)
        orca_warn(orca, "no_such_operator",
                  "%s found no operator or application '%s' to scale; correct the param 'operator'",
                  orca->policy->name, name);
}

/* The Deployment's `spec.replicas`, which changes as soon as it is asked to. */
static inline uint32_t hpa_replicas(Orca *orca, const HpaDeployment *deployment,
                                    const OrcaStage *stage)
{
    bool under_way =
        deployment->rescale != 0 && orca_outcome(orca, deployment->rescale) == ORCA_OUTCOME_PENDING;

    return under_way ? deployment->rescale_to : stage->parallelism;
}

static inline void hpa_rescale(Orca *orca, HpaDeployment *deployment, const OrcaStage *stage,
                               uint32_t replicas)
{
    OrcaAction rescale = orca_rescale(orca, stage->id, replicas);

    if (rescale == 0) {
        orca_hold(orca, stage->id);
        return;
    }
    deployment->rescale = rescale;
    deployment->rescale_to = replicas;
}

/* The size that the advice leads to, with its reason given. */
static inline uint32_t hpa_follow(Orca *orca, const Hpa *hpa, HpaHistory *history,
                                  const OrcaStage *stage, double replicas, const HpaAdvice *advice)
{
    const HpaMetric *metric = &advice->metric;
    double ratio = advice->value / metric->target;
    double stable = hpa_stabilize(hpa, history, orca_now(orca), replicas, advice->replicas);
    double limited = hpa_limit(hpa, history, orca_now(orca), replicas, stable);
    uint32_t wanted = orca_bounded(stage, limited);

    if (limited > wanted && hpa->has_max)
        orca_warn(
            orca, "held_by_operator",
            "%s would give '%s' more than the %u replicas that its max-parallelism, partitions "
            "or key groups allow; a cluster would run the rest too, and they are not counted",
            orca->policy->name, stage->name, wanted);
    if (wanted > replicas && advice->replicas <= replicas)
        orca_because(orca, "it goes on to the highest advice of the stabilization window");
    else if (wanted != replicas)
        orca_because(orca, "%s is %.4g%s against a target of %.4g", metric->name, advice->value,
                     metric->type == HPA_VALUE ? "" : " per replica", metric->target);
    else if (advice->replicas == replicas && hpa_tolerates(hpa, round(ratio * 1e9) / 1e9))
        orca_because(orca, "within the tolerance");
    else if (advice->replicas == replicas)
        orca_because(orca, "the advice is its present size");
    else
        orca_because(orca, stable == replicas ? "waiting out the stabilization window"
                                              : "held by a bound or a rate limit");
    orca_note(orca, "value", advice->value);
    orca_note(orca, "target", metric->target);
    orca_note(orca, "ratio", ratio);
    orca_note(orca, "advice", advice->replicas);
    return wanted;
}

/* Takes one decision. A metric that fails lets the others add replicas, but remove none. */
static inline void hpa_decide(Orca *orca, const Hpa *hpa, HpaDeployment *deployment,
                              const OrcaStage *stage, const HpaAdvice *advice)
{
    uint32_t replicas = hpa_replicas(orca, deployment, stage);
    uint32_t wanted = orca_bounded(stage, hpa_bound(hpa, replicas));

    hpa_observe(hpa, &deployment->history, orca_now(orca), replicas);
    if (replicas == 0) {
        orca_because(orca, "an HPA leaves a Deployment of no replicas alone");
        orca_hold(orca, stage->id);
        return;
    }
    if (wanted != replicas) {
        orca_because(orca, "it is outside the autoscaler's bounds");
    } else if (advice->failing != NULL && !(advice->replicas >= replicas)) {
        orca_hold_for_metrics(orca, stage->id, advice->failing);
        return;
    } else {
        wanted = hpa_follow(orca, hpa, &deployment->history, stage, replicas, advice);
    }

    if (wanted != replicas)
        hpa_remember_change(hpa, &deployment->history, orca_now(orca), (double)wanted - replicas);
    hpa_rescale(orca, deployment, stage, wanted);
}

#endif
