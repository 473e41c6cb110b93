/* One simulation of a tuning, in a process of its own. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* The internal command that makes one. */
#define TUNE_TRIAL "tune-trial"

#define MAX_PARTS 60

typedef enum {
    COST_MONEY,
    COST_SLOTS,
    COST_REPLICAS,
} CostKind;

/* The summary figure of each. */
extern const char *const cost_figures[];

/* What is simulated. The time after the scenario's warm-up is measured in equal parts, which are
 * days if there are enough. */
typedef struct {
    char *xml;
    char **params; /* on top of the scenario's; or NULL */
    const char *engine;
    const char *label; /* if not NULL, the run is stored */
    int64_t skip_ns;   /* the traces are played from this time on */

    /* It is stopped at the end of a part if it is beyond one of these. 0 is no limit. */
    double max_outside_s;
    double max_costs[MAX_PARTS];
} TrialTask;

/* It has no pointers, and is stored as it is. */
typedef struct {
    int32_t status; /* of its process */
    uint32_t part_count;
    uint32_t parts_done; /* fewer if it was stopped */
    double part_s;
    double costs[MAX_PARTS]; /* these two up to the end of each part */
    double outside_s[MAX_PARTS];
    double rescales;
    double alerts;
    double
        dropped; /* the tuples that were shed or lost after the warm-up, as a share of its load */
    int64_t run_id; /* 0 unless it is stored */
    char failure[400];
} TrialOutcome;

static inline gboolean outcome_is_whole(const TrialOutcome *outcome)
{
    return outcome->status == 0 && outcome->parts_done > 0 &&
           outcome->parts_done == outcome->part_count;
}

/* These two are of the parts that are done, of which there must be one. */
static inline double outcome_cost(const TrialOutcome *outcome)
{
    return outcome->costs[outcome->parts_done - 1];
}

static inline double outcome_outside(const TrialOutcome *outcome)
{
    return outcome->outside_s[outcome->parts_done - 1] / (outcome->parts_done * outcome->part_s);
}

/* What one part adds to such a running total. */
static inline double part_of(const double *totals, guint part)
{
    return totals[part] - (part > 0 ? totals[part - 1] : 0);
}

/* What all trials of a tuning share. */
typedef struct {
    const char *path;     /* of the scenario */
    const char *database; /* of the results */
    CostKind cost_kind;
} TrialSetting;

GBytes *trial_pack(const TrialTask *task, const TrialSetting *setting);

/* Makes the trial that is packed in the file at `path`, and writes its outcome to that path
 * with TRIAL_OUTCOME after it. */
#define TRIAL_OUTCOME ".outcome"
gboolean trial_serve(const char *path, GError **error);
