/* Runs policies against another system, the target, through its driver. */
#pragma once

#include "connect/drivers.h"
#include "connect/http.h"
#include "orca/attached/attached.h"
#include "scenarios/loader/scenario.h"
#include "world/model/plan.h"

/* Texts are borrowed, and any may be NULL. */
typedef struct {
    HttpOptions http;        /* without a URL, Flink's driver starts a private cluster */
    const char *const *jobs; /* the running jobs to attach to, then NULL */
    OrcaLimits limits;
    int64_t wait_ns; /* 0 for the default */
    /* It replaces a run whose jobs changed. A job with a rival, or that is gone, is then no reason
     * to leave the others. */
    gboolean follows_another;

    const char *kubeconfig;
    const char *context;
    const char *namespace;
    const char *prometheus;     /* a URL */
    const char *const *queries; /* each NAME=QUERY, then NULL */
} AttachOptions;

typedef struct Attachment Attachment;

/* Asks the target, if there is a URL, about itself and the jobs. It changes nothing there. */
Attachment *attachment_open(const TargetDriver *target, const AttachOptions *options,
                            GError **error);
void attachment_free(Attachment *attachment);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Attachment, attachment_free)

/* For a ScenarioAmendment on an Attachment: puts the jobs' graphs, and the pace of their metrics,
 * into the scenario. If nothing there says how long it lasts, it is endless. */
void attachment_amend(OrcaNode *root, void *data);

/* Refuses a scenario that the target cannot run, before anything is written. Borrows it. */
gboolean attachment_check(Attachment *attachment, const Scenario *scenario, GError **error);

/* A WorldRun on an Attachment. */
gboolean attachment_run(const RunPlan *plan, void *data, GError **error);

/* NULL unless an endless run has ended because a job no longer fits its graph. Then these are the
 * jobs of the attachment that is to take its place. */
GStrv attachment_next_jobs(const Attachment *attachment);
