/* A tuning under way, and the parts that carry it out. Private to this folder. */
#pragma once

#include "experiment/sweep/optimizer.h"
#include "experiment/tune/ranges.h"
#include "experiment/tune/sizes.h"
#include "experiment/tune/tune.h"

/* A policy whose settings are searched. */
typedef struct {
    Launch *launch;
    char *policy;       /* as --policy takes it */
    Manifest *manifest; /* that it was read from; or NULL */
    Ranges *ranges;
    Optimizer *optimizer;
} Contender;

/* One choice of a contender's settings, on the earlier load. */
typedef struct {
    const Contender *contender;
    Point *point;
    TrialOutcome outcome;
    double risk; /* the share outside that as much load again will likely stay under */
} Setting;

struct Tuning {
    TuneQuestion question;
    TuneAnswer answer;
    Contender today;    /* it has no ranges */
    GArray *contenders; /* of Contender */
    Sizes *sizes;       /* NULL unless there is one application */
    GPtrArray *inputs;  /* their paths */
    char *inputs_hash;

    Store *store;
    char *folder;     /* for trials under way */
    guint file_count; /* that have been made there */
    gint64 began_us;
    double trial_s;      /* the wall time that one trial of the search takes */
    double dropped;      /* the share of its tuples that today's policy sheds or loses */
    GPtrArray *settings; /* of Setting: all that were tried */
};

static inline const OrcaSetup *tuning_setup(const Tuning *tuning)
{
    return tuning->today.launch->scenario->setup;
}

static inline const OrcaSiteSpec *tuning_site(const Tuning *tuning)
{
    return &g_array_index(tuning_setup(tuning)->sites, OrcaSiteSpec, 0);
}

/* tune.c */
void tuning_report(const Tuning *tuning, const char *format, ...) G_GNUC_PRINTF(2, 3);
void tuning_warn(Tuning *tuning, const char *format, ...) G_GNUC_PRINTF(2, 3);
gboolean tuning_is_kept(const Tuning *tuning, const TrialOutcome *outcome);

/* contenders.c */
gboolean contender_load_today(Tuning *tuning, GError **error);
gboolean contenders_load(Tuning *tuning, GError **error);
void contender_clear(void *data);

/* Its given params with `changes`, which may be NULL, on top. */
char **contender_params(const Contender *contender, char **changes);

/* trials.c: copies of a contender's scenario, which measure the earlier or the later load. */
OrcaNode *scenario_earlier(const Tuning *tuning, const Contender *contender);
OrcaNode *scenario_later(const Tuning *tuning, const Contender *contender);
void node_set_duration(OrcaNode *node, const char *attribute, int64_t ns);
OrcaNode *node_add(OrcaNode *parent, const char *element);

typedef struct {
    TrialTask task;
    TrialOutcome outcome;
    gboolean has_ended;
} TuneTrial;

/* An array of TuneTrial. Adding one takes `scenario` and `params`, and gives its task. */
GArray *trials_new(void);
TrialTask *trials_add(GArray *trials, OrcaNode *scenario, char **params);

static inline const TrialOutcome *trials_outcome(const GArray *trials, guint index)
{
    return &g_array_index(trials, TuneTrial, index).outcome;
}

/* Takes from the database those that it has. None starts after `deadline_us`, unless that is 0. */
gboolean trials_run(Tuning *tuning, GArray *trials, gint64 deadline_us, GError **error);

/* search.c */
gboolean search_settings(Tuning *tuning, gint64 deadline_us, GError **error);
double outcome_risk(const TrialOutcome *outcome); /* as a Setting has it */
char **setting_changes(const Setting *setting);

/* Undoes each change of a setting that gains next to nothing. */
const Setting *search_simplify(Tuning *tuning, const Setting *setting, GError **error);

/* choice.c: the setting to advise, of those that are nearly the cheapest. It sets the stresses. */
const Setting *choose_setting(Tuning *tuning, GError **error);

/* These fill in their parts of the answer. */
gboolean find_hindsight(Tuning *tuning, GError **error);
void find_lower_bound(Tuning *tuning);
gboolean check_hardest_hour(Tuning *tuning, const Setting *best, double max_tuples, GError **error);
gboolean find_limit(Tuning *tuning, const Setting *best, GError **error);

/* hindsight.c: the index of the smallest size that keeps the objective all the way without a
 * rescale; the number of sizes if none does. */
guint find_fixed_size(const Tuning *tuning);
gboolean try_fixed_size(Tuning *tuning, guint size, gboolean *is_kept,
                        GError **error); /* on the later load */
