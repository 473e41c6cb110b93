/* Everything that a scenario says, in the form that the core and the worlds read. */
#pragma once

#include <orca/policy.h>

#include "orca/model/graph.h"

typedef struct {
    char *name;
    uint32_t cores;
    double speed;   /* costs are divided by it */
    char **tags;    /* never NULL */
    uint32_t slots; /* 0 for no limit; replica i of a slot sharing group's units shares one */
    double price_per_h;
    gboolean on_demand; /* `boot` was stated: it is allocated only while it is needed */
    int64_t boot_ns;
    int64_t idle_ns; /* how long an on-demand host is kept without a PE */
} OrcaHostSpec;

typedef struct {
    int64_t latency_ns;           /* between hosts */
    double bandwidth_bytes_per_s; /* of each host's outgoing link; 0 for no limit */
    double send_cost_ns;          /* CPU time per tuple that leaves a PE, in simulation */
    double receive_cost_ns;       /* and per tuple that enters one */
    int64_t pe_start_ns;
    int64_t rescale_ns;
    double restore_bytes_per_s;  /* per replica; 0 for no limit */
    double snapshot_bytes_per_s; /* an operator stands still at this rate; 0 for no time */
    double store_bytes_per_s;    /* of the checkpoint store, per replica; 0 for no limit */
    int64_t cold_ns;             /* after a PE starts, its costs are `cold_factor` times as high */
    double cold_factor;
    int64_t detection_ns;
    int64_t push_ns;
    OrcaPause pause;
    gboolean failure_restarts_job; /* restart="job" rather than "pe" */
} OrcaPlatform;

/* Whether replicas join and leave while the others work, and share out what changes owner. */
static inline gboolean orca_platform_rebalances(const OrcaPlatform *platform)
{
    return platform->pause == ORCA_PAUSE_MOVED || platform->pause == ORCA_PAUSE_GROUP;
}

/* Refuses, with a file and line, what a graph asks for that the platform does not have. */
gboolean orca_platform_admits(const OrcaPlatform *platform, const OrcaGraph *graph, GError **error);

/* A <command> that a policy may run. For real it is `argv`, without a shell. In simulation it
 * takes `duration_ns`, and then has its effect. */
typedef struct {
    char *name;
    char **argv;
    int64_t duration_ns;
    gboolean runs_in_simulation; /* effect="run": its effect is to run `argv` too */
    int status;                  /* otherwise it exits with this, */
    char *output;                /* prints this, */
    char *writes;                /* and leaves it in this file, unless NULL */
} OrcaExternalSpec;

/* Whether a policy is named by a path, rather than shipped. Loading it and deciding whether a
 * stored run needs trust must agree on this. */
static inline gboolean orca_policy_is_file(const char *policy)
{
    return strpbrk(policy, "./") != NULL;
}

typedef struct {
    char *name;
    char *policy;  /* a shipped policy's name, or a path */
    char **params; /* "name=value" */
    int64_t poll_ns;
    GPtrArray *applications; /* of borrowed OrcaNode: those that it may submit */
    const OrcaNode *node;
    uint32_t attempts; /* crashes after which an event is set aside; 0 if it is not stated */
} OrcaOrchestratorSpec;

typedef struct {
    char *name;
    GArray *hosts; /* of OrcaHostSpec */
    OrcaPlatform platform;
    GArray *orchestrators; /* of OrcaOrchestratorSpec */
    const OrcaNode *node;  /* its <site>, or NULL */
} OrcaSiteSpec;

typedef enum {
    ORCA_FAULT_CRASH,
    ORCA_FAULT_HOST_DOWN,
    ORCA_FAULT_SLOW_HOST,
    ORCA_FAULT_METRICS_LOST,
    ORCA_FAULT_HANG,
    ORCA_FAULT_HOST_HANG,
    ORCA_FAULT_ACTIONS_LATE,
    ORCA_FAULT_ACTIONS_FAIL,
    ORCA_FAULT_LOAD_SPIKE,
    ORCA_FAULT_TORN_CHECKPOINT,
    ORCA_FAULT_POLICY_CRASH,
    ORCA_FAULT_CONTROLLER_CRASH,
    ORCA_FAULT_PARTITION,
    ORCA_FAULT_SERVICE_DOWN,
    ORCA_FAULT_SITE_DOWN,
    ORCA_FAULT_STALL,
    ORCA_FAULT_KIND_COUNT,
} OrcaFaultKind;

/* It is injected at `at_ns` or, if `every` is stated, again and again from then until
 * `until_ns`. */
typedef struct {
    OrcaFaultKind kind;
    uint32_t site;
    int64_t at_ns;
    int64_t until_ns;
    Distribution every;    /* from the end of one to the start of the next */
    Distribution duration; /* `for`; not stated means to the end of the run */
    char *job;             /* NULL: the oldest job that has the operator */
    char *operator_name;   /* or NULL */
    uint32_t replica; /* ORCA_NO_INDEX: a crash takes 0, or any one if it repeats; others all */
    char *host;       /* NULL: every host, each with its own draws */
    double factor;    /* of a slow host's costs, or of a spike's load */
    const OrcaNode *node;
    char *orchestrator;  /* of a policy crash; NULL for all */
    uint32_t other_site; /* of a partition; ORCA_NO_INDEX for all */
    const char *service; /* that is down: "planner", "sources", "store", or "site" for all */
    gboolean implied;    /* by another fault, which is the one that is recorded */
    uint32_t partition;  /* that stalls */
    int64_t notice_ns;   /* policies hear of a host's outage this long before; 0 for not */
} OrcaFaultSpec;

/* A shared <service>, such as a database: `capacity` servers behind one FIFO queue. */
typedef struct {
    char *name;
    uint32_t capacity;
} OrcaServiceSpec;

/* An <event> that the scenario sends to policies. */
typedef struct {
    int64_t at_ns;
    char *name;
    char *value;        /* never NULL */
    char *orchestrator; /* NULL for all */
} OrcaUserEventSpec;

typedef struct {
    char *name;
    uint64_t seed;
    int64_t duration_ns; /* NEVER_NS: until every source has ended and its job has drained */
    int64_t warmup_ns;
    int64_t date_ns;       /* of time 0 in the first trace that has dates, since 1970; else 0 */
    int64_t resolution_ns; /* of stored metrics */
    int64_t objective_ns;  /* the latency objective; 0 for none */
    OrcaCatalog *catalog;
    GPtrArray *applications;           /* of OrcaNode */
    GArray *sites;                     /* of OrcaSiteSpec */
    GArray *faults;                    /* of OrcaFaultSpec; a failure trace adds one per outage */
    GArray *user_events;               /* of OrcaUserEventSpec, in time order */
    GArray *externals;                 /* of OrcaExternalSpec */
    GArray *services;                  /* of OrcaServiceSpec */
    struct OrcaAgreements *agreements; /* NULL unless the scenario has <site>s */

    /* Each step function checks its invariants after every step. Tests and hunts pay for that. */
    gboolean checks_invariants;
} OrcaSetup;

/* The duration of a run that goes on until it is stopped. It keeps only its recent past. */
#define ORCA_ENDLESS "36500d"

static inline gboolean orca_setup_is_endless(const OrcaSetup *setup)
{
    return setup->duration_ns == INT64_C(36500) * 86400 * 1000000000;
}
