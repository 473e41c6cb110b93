/* Finds the cheapest settings of a policy that keep an objective. docs/tune.md has the method. */
#pragma once

#include "analysis/ranking.h"
#include "experiment/launch.h"
#include "experiment/tune/trial.h"
#include "scenarios/manifest/manifest.h"

/* All of it is borrowed. */
typedef struct {
    const char *program;     /* the `spyhop` that makes each trial */
    const char *path;        /* of the scenario */
    LaunchSettings settings; /* `policy` is a list to search, and `params` are values or ranges */
    const char *today;       /* a policy in place of the scenario's; or NULL */
    const char *objective;   /* or NULL for the scenario's */
    double allowed;          /* the share of the time that may be outside it */
    double budget_s;
    double spent_s;    /* of that, already */
    double twin_error; /* as a share; 0 if the scenario is no twin */
    guint jobs;
    void (*report)(const char *progress);
} TuneQuestion;

/* A policy with its params, on the later load. */
typedef struct {
    char *policy;  /* as --policy takes it; NULL if there is no such entry */
    char **params; /* "name=value": all that are given */
    TrialOutcome outcome;
} TuneEntry;

typedef struct {
    const char *name; /* these three are interned */
    const char *from; /* "" if it was not set */
    const char *to;
} TuneChange;

/* The best settings on the earlier load, made harder. */
typedef struct {
    const char *name; /* interned */
    double outside;   /* NaN if it broke */
} TuneStress;

/* The best settings on their hardest stretch of the later load, in both engines. */
typedef struct {
    double from_s;
    double length_s;
    double flow_outside_s;
    double tuple_outside_s;
    gboolean agrees;
    char *omission; /* why it was not run; else NULL */
} TuneHour;

typedef enum {
    TUNE_SAVES,   /* both keep the objective, and the best clearly costs less */
    TUNE_MENDS,   /* only the best keeps it */
    TUNE_AS_GOOD, /* today's keep it, and the best is no clear gain */
    TUNE_UNMET,   /* neither keeps it */
} TuneVerdict;

typedef struct {
    TuneVerdict verdict;
    gboolean best_keeps;
    const char *path; /* these two of the scenario */
    char *name;
    int64_t date_ns; /* of its time 0; 0 if it has none */
    CostKind cost_kind;
    int64_t objective_ns;
    double allowed;
    int64_t searched_ns; /* the search saw from here to `from_ns` */
    int64_t from_ns;     /* the later load */
    int64_t to_ns;

    TuneEntry today;
    TuneEntry best;
    TuneEntry hindsight;
    char *hindsight_omission; /* why there is none */
    double lower_bound;       /* NaN if there is none */
    const char *bound_omission;
    Interval saving;
    char *limit; /* what binds, if the objective is unmet */

    GArray *changes;        /* of TuneChange: from the best's policy as it was given */
    Manifest *manifest;     /* that the best is a change of; or NULL */
    GArray *patch;          /* of TuneChange: what makes that manifest say the best's params */
    GArray *stresses;       /* of TuneStress */
    double earlier_outside; /* the best's, without stress */
    double safety_price; /* by what share it is dearer than the cheapest, for holding up better */
    TuneHour hour;

    guint settings_tried;
    gboolean has_settled; /* before the budget ran out */
    GPtrArray *warnings;
} TuneAnswer;

typedef struct Tuning Tuning;

/* Finds all that can be found wrong with the question. Writes nothing. */
Tuning *tuning_new(const TuneQuestion *question, GError **error);
void tuning_free(Tuning *tuning);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tuning, tuning_free)

/* The paths of all files that it reads, ending with NULL. Borrowed. */
const char *const *tuning_inputs(const Tuning *tuning);
gboolean tuning_has_manifest(const Tuning *tuning);

/* Makes the trials that `store` lacks. The answer is the tuning's. */
const TuneAnswer *tuning_run(Tuning *tuning, Store *store, GError **error);
