/* The real runtime: what each of its processes runs. docs/cluster.md is the guide. */
#pragma once

#include "scenarios/loader/scenario.h"
#include "world/model/plan.h"

typedef struct Resumption Resumption;

/* The checkpoints in a file, or in a run's working folder. Opening moves the scenario's warm-up to
 * their time, and drops its faults before that. */
typedef struct StartPoint StartPoint;
StartPoint *start_point_open(const char *given, Scenario *scenario, GError **error);
void start_point_free(StartPoint *start);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StartPoint, start_point_free)

/* Anything but `speed` may be zero. */
typedef struct {
    double speed;
    gboolean on_slurm;
    const char *const *slurm_options; /* for srun */
    const char *listen;               /* "ADDRESS:PORT", for agents and ctl on other machines */
    const char *key_file;
    const char *const *awaited;  /* hosts that join by hand; "all" for every one */
    int64_t patience_ns;         /* for hosts to arrive; 0 for no end */
    int64_t grace_ns;            /* how long PEs run on without a controller, if it has a journal */
    const char *journal;         /* the file that lets another controller resume the run */
    Resumption *resumption;      /* runtime/resumption.h */
    const char *from_checkpoint; /* the path of `start` */
    StartPoint *start;
    const char *site_name; /* these two for one site of several that runs by itself */
    const char *peers_file;

    /* For a <controller-crash>: replaces this process by one that resumes the run. */
    void (*restart)(void *data);
    void *restart_data;

    const struct Membership *membership; /* of one site of several: runtime/sites.h sets it */
} RuntimeOptions;

/* Refuses options that cannot work, before anything is written. */
gboolean runtime_check(const Scenario *scenario, const RuntimeOptions *options, GError **error);

/* The controller. Gives everything, the summary last, to the plan's recorder. */
gboolean runtime_run(const RunPlan *plan, const Scenario *scenario, const RuntimeOptions *options,
                     GError **error);

typedef struct {
    const char *join;
    const char *key_file;
    const char *name; /* NULL: any host that is awaited, else this machine's name */
    uint32_t cores;   /* 0: those that it may use */
    const char *const *tags;
    const char *address;       /* where its PEs listen; NULL: on the way to the controller */
    const char *work_folder;   /* NULL: the controller's path */
    const char *shared_folder; /* only from a controller on this machine, which cleans it up */
    int64_t patience_ns;       /* for the first answer */
    int64_t grace_ns;          /* for an answer, once it has been cut off */
} AgentOptions;

/* Serves one host until the run ends. */
gboolean runtime_serve_host(const AgentOptions *options, GError **error);

gboolean runtime_serve_pe(const char *endpoint, uint32_t pe, uint32_t incarnation, GError **error);
gboolean runtime_serve_policy(const char *endpoint, uint32_t number, GError **error);
