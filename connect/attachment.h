/* Runs policies against another system, the target, through its driver. */
#pragma once

#include "connect/drivers.h"
#include "connect/http.h"
#include "orca/attached/attached.h"
#include "scenarios/loader/scenario.h"
#include "world/model/plan.h"

/* Texts are borrowed, and any may be NULL. */
typedef struct {
    HttpOptions http; /* without a URL, the driver starts a private cluster */
    const char *job;  /* the id or the name of a job to attach to */
    OrcaLimits limits;
    int64_t patience_ns;
} AttachOptions;

typedef struct Attachment Attachment;

/* Asks the target, if there is a URL, about itself and the job. It changes nothing there. */
Attachment *attachment_open(const TargetDriver *target, const AttachOptions *options,
                            GError **error);
void attachment_free(Attachment *attachment);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Attachment, attachment_free)

/* For a ScenarioAmendment on an Attachment: puts the job's graph, and the pace of its metrics, into
 * the scenario. */
void attachment_amend(OrcaNode *root, void *data);

/* Refuses a scenario that the target cannot run, before anything is written. Borrows it. */
gboolean attachment_check(Attachment *attachment, const Scenario *scenario, GError **error);

/* A WorldRun on an Attachment. */
gboolean attachment_run(const RunPlan *plan, void *data, GError **error);
