/* A search for faults that break a scenario, which docs/hunt.md describes. A caller needs only
 * hunt_new(), hunt_run() and hunt_write_finding(). */
#pragma once

#include "experiment/launch.h"
#include "orca/model/faults.h"
#include "random/stream.h"

/* Times and lengths of faults are multiples of this. */
#define HUNT_RESOLUTION_NS INT64_C(1000000)

typedef struct Hunt Hunt;

/* ---- kinds.c: the faults that a hunt can use ---- */

typedef enum {
    TARGET_PE,
    TARGET_PE_OR_ALL,
    TARGET_HOST,
    TARGET_SITE,
    TARGET_SITE_OR_LINK,
    TARGET_SERVICE,

    /* These are of actions. */
    TARGET_JOB,
    TARGET_JOB_AND_SITE,
    TARGET_OPERATOR,
    TARGET_CIP,
    TARGET_EVENT,
} TargetType;

/* Whether a kind of fault is given a duration. */
typedef enum {
    LENGTH_NONE,
    LENGTH_SOMETIMES,
    LENGTH_ALWAYS,
    LENGTH_OR_FOREVER, /* always, but with `Bounds.lasting` it may also never end */
} Length;

typedef struct {
    OrcaFaultKind id;
    TargetType target_type;
    Length length;
    guint weight;                                  /* how often it is tried, against the others */
    gboolean (*applies)(const Scenario *scenario); /* NULL: to every scenario */
    const char
        *action; /* its element, if it is something that a policy does; `id` is then unused */
} HuntKind;

#define HUNT_MAX_KINDS 32

static inline const char *hunt_kind_name(const HuntKind *kind)
{
    return kind->action != NULL ? kind->action : orca_fault_types[kind->id].element;
}

static inline gboolean hunt_kind_has_factor(const HuntKind *kind)
{
    return kind->action == NULL && orca_fault_types[kind->id].needs_factor;
}

/* Ends with one whose weight is 0. */
extern const HuntKind hunt_kinds[];

/* A PE, a host or a site. Texts are interned, and NULL where they do not apply. */
typedef struct {
    const char *site;
    const char *job;
    const char *operator_name;
    const char *host;
    uint32_t replica;
} Target;

/* One fault that the hunt adds. A schedule is a GArray of these. */
typedef struct {
    const HuntKind *kind;
    int64_t at_ns;
    int64_t for_ns; /* 0 for none */
    double factor;
    Target target;
    const char *other_site; /* of a partition or an offload; or NULL */
    const char *service;    /* or NULL */

    uint32_t orchestrator;  /* that takes an action, by its place among its site's */
    const OrcaNode *stated; /* the <cip> that it withdraws, or the <event> that comes again */
    uint32_t replicas;      /* of a rescale */
} HuntFault;

GArray *schedule_new(void);
OrcaNode *hunt_fault_to_node(const HuntFault *fault, const OrcaSetup *setup);

/* ---- actions.c: what a hunt can make a policy do ---- */

gboolean hunt_can_add_rules(const Scenario *scenario);

/* Completes an action, whose target is a living PE if it needs one. FALSE if it cannot be taken. */
gboolean hunt_choose_action(Hunt *hunt, HuntFault *action);

/* A <rule> or an <event>, whose time is `at`; and that, put in its place in a scenario. */
OrcaNode *hunt_action_to_node(const HuntFault *action, const char *at);
void hunt_add_action(OrcaNode *root, const HuntFault *action, OrcaNode *node);

/* ---- trial.c: one run, in a worker process ---- */

/* Something that a run did (a transition), or a PE's time in one state. */
typedef struct {
    const char *kind; /* interned: "rescale", "starting", ... */
    uint64_t label;   /* a hash of its kind, its outcome and the words of its reason */
    int64_t start_ns;
    int64_t end_ns;
    Target target;
} Span;

/* The expectations are numbered from 0; this stands for a run that did not come to its end. */
#define FAILURE_BROKE G_MAXUINT

typedef struct {
    guint expectation;
    char *message;
} Failure;

typedef struct {
    char *inconclusive_reason; /* such as that it took too long; or NULL */
    GArray *failures;          /* of Failure */
    GArray *transitions;       /* of Span, by time: actions and failures, to aim faults at */
    GArray *placements;        /* of Span: which PE lived where, and when */
    GArray *values;            /* of double: each expectation's */
    int64_t duration_ns;
} Outcome;

Outcome *outcome_new(void);
void outcome_free(Outcome *outcome);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Outcome, outcome_free)
void outcome_add_failure(Outcome *outcome, guint expectation, const char *message);

/* The failure that is of the same expectation or, but for its numbers, the same breakage. */
const Failure *outcome_find(const Outcome *outcome, const Failure *like);

/* The pool and its workers exchange sized frames. Reading gives NULL at the end. */
gboolean frame_put(int descriptor, const void *data, size_t size);
GBytes *frame_take(int descriptor);
Outcome *outcome_decode(GBytes *frame);

/* The internal command whose process calls hunt_serve_trials(). */
#define HUNT_WORKER "hunt-worker"

/* Simulates each scenario on standard input, and writes its outcome to `replies`. Relative paths
 * start from the folder of `path`. */
gboolean hunt_serve_trials(const char *path, const World *world, int replies, GError **error);

/* ---- pool.c: the worker processes ---- */

typedef struct WorkerPool WorkerPool;

WorkerPool *pool_new(const Hunt *hunt, GError **error);
void pool_free(WorkerPool *pool);

typedef struct {
    guint count;
    char *(*scenario)(void *data, guint index);
    /* Takes `outcome`. TRUE if no more are wanted; those that have begun still report. */
    gboolean (*on_outcome)(void *data, guint index, Outcome *outcome);
    void *data;
    gint64 deadline_us; /* runs that are under way then are dropped */
    gint64 timeout_us;  /* for one run */
} TrialBatch;

/* Runs them in order, several at a time, until Ctrl-C. FALSE if a process cannot be started. */
gboolean pool_run(WorkerPool *pool, const TrialBatch *batch, GError **error);

/* ---- The hunt ---- */

typedef struct {
    guint max_faults;
    GPtrArray *kinds; /* of HuntKind */
    int64_t from_ns;
    int64_t until_ns; /* -1 until the first run has shown the duration, as is the next */
    int64_t longest_ns;
    gboolean lasting; /* faults may also never end */
    double factor;
    char **spared; /* jobs, operators, hosts and sites that no fault may strike; or NULL */
} Bounds;

struct Hunt {
    Launch *launch;
    const World *world;
    const char *program; /* the `spyhop` that runs the trials */

    /* The caller may change these before it runs. Texts are borrowed, and may be NULL. */
    Bounds bounds;
    const char *kind_names; /* "crash,host-down" */
    char **skipped;         /* expectations and invariants */
    gboolean invariants_only;
    gboolean blind;     /* faults come at random times, not near a run's transitions */
    gboolean tallies;   /* it goes on after a finding, to count the trials that fail */
    guint jobs;         /* worker processes, as in --jobs */
    guint64 max_trials; /* a trial is one run of the scenario */
    int64_t budget_ns;
    guint64 seed;
    ProgressFunc progress;
    void (*on_left_out)(const char *failure); /* of an invariant that fails without any fault */

    OrcaNode *root;  /* the scenario with the expectations that count, invariants last */
    guint own_count; /* of those, how many were in it already */
    gint64 began_us;
    gint64 deadline_us;
    gint64 timeout_us;
    DrawStream stream;
    WorkerPool *pool;

    guint64 trials; /* with faults added, before shrinking */
    guint64 failed;
    guint64 inconclusive;
    guint64 shrinking_trials;
    guint64 injected[HUNT_MAX_KINDS]; /* by the position in hunt_kinds */
    char *inconclusive_reason;        /* the first */

    GArray *finding; /* a schedule that fails; NULL while there is none */
    Failure failure;
    guint found_with; /* faults, before shrinking */
    gint64 found_us;
    gboolean minimal; /* shrinking came to its end */
};

/* hunt.c: takes `launch`. */
Hunt *hunt_new(Launch *launch, const World *world, const char *program);
void hunt_free(Hunt *hunt);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Hunt, hunt_free)

/* Searches, and shrinks what it finds. TRUE whether or not there is a finding. */
gboolean hunt_run(Hunt *hunt, GError **error);

/* aim.c: chooses a fault to add to `schedule`, mostly near one of the transitions in `outcome`,
 * which its run gave. FALSE if none was found. */
gboolean hunt_aim(Hunt *hunt, const GArray *schedule, const Outcome *outcome, HuntFault *fault);

/* search.c */
gboolean hunt_search(Hunt *hunt, Outcome *baseline, GError **error);

/* shrink.c */
gboolean hunt_shrink(Hunt *hunt, GError **error);

/* finding.c */
#define FINDING_MARK "Found by `spyhop hunt`"

void hunt_choose_expectations(Hunt *hunt);
void hunt_drop_expectation(Hunt *hunt, guint number);
char *hunt_scenario(const Hunt *hunt, const GArray *schedule);
gboolean hunt_write_finding(const Hunt *hunt, const char *path, GError **error);
