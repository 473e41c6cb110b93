/* Searches the contenders' settings on the earlier load. */
#include <gsl/gsl_cdf.h>
#include <gsl/gsl_statistics_double.h>

#include "experiment/tune/tuning.h"

#define MIN_BATCH 12
#define NOT_RUN (-1)         /* the status of a trial that the deadline has left out */
#define MIN_BUDGET_SHARE 0.3 /* that the search gets, however long the other runs take */

/* How sure it is to be that as much load again keeps the objective too. */
#define CONFIDENCE 0.9

/* A param is changed only if that saves this share of the cost. */
#define CHANGE_PRICE 0.003

/* A trial is stopped once it is so many times as long outside as it may be, or as dear as the best.
 */
#define HOPELESS_OUTSIDE 2
#define HOPELESS_COST 1.25

/* Stands in for an allowed share of 0, as the measure of an excess. */
#define MIN_SHARE 1e-4

char **setting_changes(const Setting *setting)
{
    const Ranges *ranges = setting->contender->ranges;
    g_autoptr(GStrvBuilder) changes = g_strv_builder_new();

    for (guint i = 0; i < ranges->axes->len; i++) {
        const Axis *axis = &g_array_index(ranges->axes, Axis, i);
        g_autofree char *change =
            g_strconcat(axis->key, "=", axis->values[setting->point->positions[i]], NULL);

        if (setting->point->positions[i] != ranges_current(ranges, i))
            g_strv_builder_add(changes, change);
    }
    return g_strv_builder_end(changes);
}

/* The upper end of a prediction interval, with the parts as samples. A setting whose time outside
 * comes from one bad day is so given more room than one that has a little every day. */
double outcome_risk(const TrialOutcome *outcome)
{
    double shares[MAX_PARTS];
    guint count = outcome->parts_done;

    if (count < outcome->part_count)
        return 2 * outcome_outside(outcome);
    for (guint i = 0; i < count; i++)
        shares[i] = part_of(outcome->outside_s, i) / outcome->part_s;
    return outcome_outside(outcome) + gsl_cdf_tdist_Pinv(CONFIDENCE, count - 1) *
                                          gsl_stats_sd(shares, 1, count) * sqrt(2.0 / count);
}

/* The best so far that ran to its end; or NULL. */
static const Setting *leader_of(const Contender *contender)
{
    FOR_EACH (const Point, point, optimizer_rank(contender->optimizer)) {
        const Setting *setting = point->data;

        if (setting != NULL && outcome_is_whole(&setting->outcome))
            return setting;
    }
    return NULL;
}

static void set_limits(const Tuning *tuning, const Setting *leader, TrialTask *task)
{
    const TrialOutcome *outcome = &leader->outcome;

    task->max_outside_s = HOPELESS_OUTSIDE *
                          fmax(fmax(tuning->answer.allowed, MIN_SHARE), leader->risk) *
                          outcome->part_s * outcome->part_count;
    for (guint i = 1; leader->point->score.excess == 0 && i < outcome->part_count; i++)
        task->max_costs[i] = HOPELESS_COST * outcome->costs[i];
}

/* One that was stopped is taken to go on as it began, compared with the leader. Dropping more than
 * today counts as time outside. */
static void score(const Tuning *tuning, Setting *setting, const Setting *leader)
{
    const TrialOutcome *outcome = &setting->outcome;
    g_auto(GStrv) changes = setting_changes(setting);
    double allowed = tuning->answer.allowed;

    if (outcome->status != 0)
        return;

    double cost = outcome_cost(outcome);
    if (!outcome_is_whole(outcome) && leader != NULL)
        cost *= outcome_cost(&leader->outcome) /
                fmax(leader->outcome.costs[outcome->parts_done - 1], 1e-9);
    setting->risk = outcome_risk(outcome) + fmax(0, outcome->dropped - tuning->dropped);
    setting->point->score = (Score){cost * (1 + CHANGE_PRICE * g_strv_length(changes)),
                                    fmax(0, setting->risk - allowed) / fmax(allowed, MIN_SHARE)};
}

static Setting *add_setting(Tuning *tuning, const Contender *contender, Point *point)
{
    Setting *setting = g_new(Setting, 1);

    *setting = (Setting){contender, point, .outcome.status = NOT_RUN, .risk = INFINITY};
    point->data = setting;
    g_ptr_array_add(tuning->settings, setting);
    return setting;
}

/* Tries the settings from `first` on. `is_whole` says whether the deadline left time for all. */
static gboolean try_settings(Tuning *tuning, guint first, gint64 deadline_us, gboolean *is_whole,
                             GError **error)
{
    g_autoptr(GArray) trials = trials_new();
    g_autoptr(GPtrArray) leaders = g_ptr_array_new();
    Setting **settings = (Setting **)tuning->settings->pdata + first;

    for (guint i = 0; first + i < tuning->settings->len; i++) {
        const Setting *leader = leader_of(settings[i]->contender);
        TrialTask *task = trials_add(trials, scenario_earlier(tuning, settings[i]->contender),
                                     setting_changes(settings[i]));

        if (leader != NULL)
            set_limits(tuning, leader, task);
        g_ptr_array_add(leaders, (void *)leader);
    }
    if (!trials_run(tuning, trials, deadline_us, error))
        return FALSE;

    *is_whole = TRUE;
    for (guint i = 0; i < trials->len; i++) {
        gboolean has_ended = g_array_index(trials, TuneTrial, i).has_ended;

        *is_whole &= has_ended;
        tuning->answer.settings_tried += has_ended ? 1 : 0;
        if (has_ended) {
            settings[i]->outcome = *trials_outcome(trials, i);
            score(tuning, settings[i], leaders->pdata[i]);
        }
    }
    return TRUE;
}

static void report_progress(const Tuning *tuning, double todays_cost)
{
    double cheapest = INFINITY;

    FOR_EACH (const Setting, setting, tuning->settings) {
        if (outcome_is_whole(&setting->outcome) && setting->point->score.excess == 0)
            cheapest = fmin(cheapest, outcome_cost(&setting->outcome));
    }
    if (isinf(cheapest))
        tuning_report(tuning, "settings tried: %u; none keeps the objective safely yet",
                      tuning->answer.settings_tried);
    else
        tuning_report(tuning, "settings tried: %u; the best costs %.0f%% of today's",
                      tuning->answer.settings_tried, 100 * cheapest / fmax(todays_cost, 1e-9));
}

/* A setting that the policy refuses is no fault, but one that breaks its run is. */
static void warn_of_failures(Tuning *tuning)
{
    const Setting *first = NULL;
    guint count = 0;

    FOR_EACH (const Setting, setting, tuning->settings) {
        if (setting->outcome.status > 0 && setting->outcome.status != SPYHOP_ERROR_INPUT &&
            count++ == 0)
            first = setting;
    }
    if (first != NULL) {
        g_auto(GStrv) changes = setting_changes(first);
        g_autofree char *text = g_strjoinv(" ", changes);

        tuning_warn(tuning, "%u trials broke, the first with %s %s: %s", count,
                    first->contender->policy, text, first->outcome.failure);
    }
}

/* Today's policy on the earlier load, which also shows how long a trial takes. */
static gboolean try_today(Tuning *tuning, double *cost, GError **error)
{
    g_autoptr(GArray) trials = trials_new();
    gint64 began_us = g_get_monotonic_time();

    trials_add(trials, scenario_earlier(tuning, &tuning->today), NULL);
    if (!trials_run(tuning, trials, 0, error))
        return FALSE;

    const TrialOutcome *outcome = trials_outcome(trials, 0);
    if (outcome->status != 0)
        return spyhop_run_broke(error, "today's policy cannot be simulated: %s", outcome->failure);
    tuning->trial_s = (double)(g_get_monotonic_time() - began_us) / G_USEC_PER_SEC;
    tuning->dropped = outcome->dropped;
    *cost = outcome_cost(outcome);
    return TRUE;
}

gboolean search_settings(Tuning *tuning, gint64 deadline_us, GError **error)
{
    const double later_trials =
        24; /* that simplifying, the stresses and the last run take, on one core */
    guint cores = tuning->question.jobs != 0 ? tuning->question.jobs : g_get_num_processors();
    gboolean is_whole = TRUE;
    double todays_cost = 0;

    if (!try_today(tuning, &todays_cost, error))
        return FALSE;
    deadline_us -= llround((later_trials / cores + 6) * tuning->trial_s * G_USEC_PER_SEC);
    deadline_us = MAX(deadline_us,
                      g_get_monotonic_time() +
                          llround(MIN_BUDGET_SHARE * tuning->question.budget_s * G_USEC_PER_SEC));

    for (guint round = 0; is_whole && !tuning->answer.has_settled; round++) {
        guint first = tuning->settings->len;

        /* The first round has each policy as it is, and is made whatever the time. */
        FOR_EACH_VALUE (const Contender, contender, tuning->contenders) {
            g_autoptr(GPtrArray) points = g_ptr_array_new();

            optimizer_ask(contender->optimizer, round == 0 ? 1 : MAX(MIN_BATCH, 2 * cores), points);
            FOR_EACH (Point, point, points)
                add_setting(tuning, contender, point);
        }
        tuning->answer.has_settled = tuning->settings->len == first;
        if (!try_settings(tuning, first, round == 0 ? 0 : deadline_us, &is_whole, error))
            return FALSE;
        report_progress(tuning, todays_cost);
    }
    warn_of_failures(tuning);
    return TRUE;
}

const Setting *search_simplify(Tuning *tuning, const Setting *setting, GError **error)
{
    const Contender *contender = setting->contender;
    const Ranges *ranges = contender->ranges;
    gboolean is_whole = TRUE;

    for (guint axis = 0; axis < ranges->axes->len; axis++) {
        g_autofree guint *positions =
            g_memdup2(setting->point->positions, ranges->axes->len * sizeof(guint));

        if (ranges_current(ranges, axis) == NO_POSITION)
            continue;
        positions[axis] = ranges_current(ranges, axis);

        Point *point = optimizer_point(contender->optimizer, positions);
        if (point->data == NULL || ((const Setting *)point->data)->outcome.status == NOT_RUN) {
            add_setting(tuning, contender, point);
            if (!try_settings(tuning, tuning->settings->len - 1, 0, &is_whole, error))
                return NULL;
        }
        if (outcome_is_whole(&((const Setting *)point->data)->outcome) &&
            score_compare(point->score, setting->point->score) <= 0)
            setting = point->data;
    }
    return setting;
}
