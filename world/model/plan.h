/* All that a world needs for one run. The launch puts it together and owns its parts. */
#pragma once

#include "orca/model/setup.h"
#include "orca/site/record.h"

typedef struct RunPlan RunPlan;

struct RunPlan {
    const OrcaSetup *setup;
    GHashTable *traces; /* name to Trace */
    const char *folder; /* the run's own working folder; made when it is first needed */
    OrcaRecorder *recorder;

    /* Reads the application that a policy asks to add. */
    OrcaNode *(*load_application)(const RunPlan *plan, const char *path, GError **error);

    /* Called often. Returns FALSE, with the reason, to end the run: Ctrl-C, or a full disk. */
    gboolean (*progress)(const RunPlan *plan, int64_t now_ns, GError **error);

    /* If not NULL, gets every step of each orchestrator, so that `replay` can repeat it. */
    void (*record_input)(const RunPlan *plan, const char *orchestrator, int64_t now_ns,
                         const OrcaNotice *notice);

    /* If not NULL, gets the graph of each job that is submitted. */
    void (*job_added)(const RunPlan *plan, OrcaGraph *graph);

    /* If not NULL, gets an attached world's current metrics as Prometheus text, and what is wrong
     * with its health, or NULL. */
    void (*show_status)(void *viewer, const char *metrics, const char *problem);
    void *viewer;

    void *data;
};
