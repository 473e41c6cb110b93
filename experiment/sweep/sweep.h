/* One sweep, and the parts that carry it out. */
#pragma once

#include "analysis/ranking.h"
#include "analysis/sweep.h"
#include "experiment/launch.h"
#include "experiment/processes.h"
#include "experiment/sweep/grid.h"

#define MAX_RUNS 1000000

typedef struct {
    /* The caller fills these in. */
    const char *program;   /* the `spyhop` that makes each run */
    ProgressFunc progress; /* in runs of one round; or NULL */
    GArray *spaces;        /* of Space */
    GArray *trace_axes;
    char **windows; /* "FROM..TO"; or NULL */
    guint window_count;
    char **seeds; /* or NULL, for `seed_count` of them from the scenario's */
    guint seed_count;
    Choice *common;     /* arguments that every run has */
    const char *figure; /* of the summary, to rank by */
    char *bounds;       /* on other figures: "tuples_lost<=0,..." */
    gboolean searches;
    guint budget; /* candidates of each space that a search may try; 0 for half */
    guint jobs;
    gboolean on_slurm;

    /* From sweep_plan(). */
    GArray *cases; /* of Case: the traces, windows and seeds that each candidate runs on */
    GHashTable *window_arguments; /* "scenario\ntraces\nwindow" to Choice */
    char *definition;
    GHashTable *input_paths; /* "hash path" to the path, which is interned */
    char *inputs;            /* those keys, sorted, one a line */
    uint64_t first_seed;

    Store *store;
    int64_t id;
    char *folder; /* for runs under way */
    guint runs_made;
    gboolean is_cut_short; /* a search had tried its `budget` of candidates before it settled */
    guint runs_found;      /* left by an earlier start of the same sweep */
} Sweep;

Sweep *sweep_new(const char *program);
void sweep_free(Sweep *sweep);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sweep, sweep_free)

/* plan.c: works out the cases, and tries every value once so that bad input stops the sweep before
 * it writes anything. */
gboolean sweep_plan(Sweep *sweep, GError **error);

/* Makes the planned runs that `store` lacks. ranking_new() then ranks them. */
gboolean sweep_execute(Sweep *sweep, Store *store, GError **error);

/* The rest is for this folder. */
const Choice *sweep_window(const Sweep *sweep, const Space *space, const Case *test_case);

/* runs.c */
typedef struct {
    const Space *space;
    guint index;
} Candidate;

/* Runs each of the candidates on every case that is, or is not, held out. `stage` is stored with
 * the runs: "grid", or in a search "tuning" and then "check". */
gboolean sweep_run(Sweep *sweep, const char *stage, const GArray *candidates, gboolean held_out,
                   GError **error);

/* One run. Its database and its messages go in the sweep's folder, under its point's number. */
typedef struct {
    int64_t point; /* the id of its candidate and case in the results */
    char **argv;
} Task;

/* The runs of one sweep_run(). */
typedef struct {
    Sweep *sweep;
    GArray *tasks;
    guint done;
} Round;

char *task_file(const Sweep *sweep, const Task *task, const char *extension);
gboolean round_collect(Round *round, const Task *task, int exit_status, GError **error);
gboolean round_should_continue(const Round *round, GError **error);

/* slurm.c */
gboolean round_run_on_slurm(Round *round, GError **error);
gboolean slurm_stop_earlier(const Sweep *sweep, GError **error);

/* search.c */
gboolean sweep_search(Sweep *sweep, GError **error);
