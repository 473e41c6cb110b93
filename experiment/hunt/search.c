/* Grows schedules one fault at a time, from those whose runs did something that none had done
 * before.
 *
 * It works in rounds, and takes a round's outcomes in order, so that a hunt can be repeated. */
#include "base/each.h"
#include "experiment/hunt/hunt.h"

#define TRIALS_PER_PROCESS 8
#define MAX_SURVIVORS 48

/* A new placement lasts, so any later fault meets it. */
#define PLACEMENT_NOVELTY 10

/* A value beyond all that were seen is the nearest yet to one of its bounds. */
#define EXTREME_NOVELTY 40

/* Of survivors (trials that did not fail) with nothing new, this share is built on all the same. */
#define KEPT_ANYWAY 0.1

typedef struct {
    GArray *schedule;
    Outcome *outcome; /* NULL until it has run */
    guint novelty;    /* a score for what its run was the first to do */
    guint children;   /* trials that have added a fault to its schedule */
} Trial;

typedef struct {
    double lowest;
    double highest;
} Extremes;

typedef struct {
    Hunt *hunt;
    GPtrArray *levels; /* by the number of faults: an array of the trials that survived them */
    GHashTable *seen;  /* hashes of behaviour */
    GPtrArray *round;
    GArray *all_extremes; /* of Extremes, by the number of faults and then by expectation */
} Search;

static void free_trial(void *data)
{
    Trial *trial = data;

    if (trial == NULL)
        return;
    g_array_unref(trial->schedule);
    outcome_free(trial->outcome);
    g_free(trial);
}

static guint count_if_new(Search *search, uint64_t feature)
{
    return g_hash_table_add(search->seen, GSIZE_TO_POINTER(hash_mix(feature))) ? 1 : 0;
}

/* Behaviour is which thing followed which, which PE lived where, and roughly what each expectation
 * came to. */
static guint count_new_coverage(Search *search, const Outcome *outcome)
{
    uint64_t before = 0;
    guint novelty = 0;

    FOR_EACH_VALUE (const Span, span, outcome->transitions) {
        if (span->label != before)
            novelty += count_if_new(search, hash_mix(before) + span->label);
        before = span->label;
    }
    for (guint i = 0; i < outcome->placements->len; i++) {
        const Target *pe = &g_array_index(outcome->placements, Span, i).target;
        g_autofree char *placement =
            g_strjoin("/", pe->site, pe->job, pe->host, pe->operator_name, NULL);

        novelty +=
            PLACEMENT_NOVELTY * count_if_new(search, hash_bytes(placement, strlen(placement)));
    }
    for (guint i = 0; i < outcome->values->len; i++) {
        double value = fabs(g_array_index(outcome->values, double, i));
        int64_t size = isnormal(value) ? llround(4 * log2(value)) : INT32_MIN;

        novelty += count_if_new(search, hash_mix(i + 1) + (uint64_t)size);
    }
    return novelty;
}

static guint count_new_extremes(Search *search, const Trial *trial)
{
    const GArray *values = trial->outcome->values;
    guint first = trial->schedule->len * values->len;
    guint new_extremes = 0;

    for (guint i = 0; i < values->len; i++) {
        double value = g_array_index(values, double, i);

        /* The first to beat are those of the runs with one fault fewer. */
        while (search->all_extremes->len <= first + i) {
            guint count = search->all_extremes->len;
            Extremes start = count >= values->len ? g_array_index(search->all_extremes, Extremes,
                                                                  count - values->len)
                                                  : (Extremes){value, value};

            g_array_append_val(search->all_extremes, start);
        }

        Extremes *extremes = &g_array_index(search->all_extremes, Extremes, first + i);
        new_extremes += value < extremes->lowest || value > extremes->highest ? 1 : 0;
        *extremes = (Extremes){fmin(extremes->lowest, value), fmax(extremes->highest, value)};
    }
    return new_extremes;
}

static double priority(const Trial *trial)
{
    return (1.0 + trial->novelty) / (1.0 + trial->children);
}

static guint draw_index(Search *search, const GPtrArray *array)
{
    return (guint)draw_below(&search->hunt->stream, array->len);
}

/* Takes `trial`. */
static void consider_survivor(Search *search, Trial *trial)
{
    Hunt *hunt = search->hunt;
    guint faults = trial->schedule->len;

    trial->novelty = count_new_coverage(search, trial->outcome) +
                     EXTREME_NOVELTY * count_new_extremes(search, trial);
    if (faults >= hunt->bounds.max_faults ||
        (faults > 0 &&
         (hunt->blind || (trial->novelty == 0 && draw_uniform(&hunt->stream) >= KEPT_ANYWAY)))) {
        free_trial(trial);
        return;
    }
    if (search->levels->len == faults)
        g_ptr_array_add(search->levels, g_ptr_array_new_with_free_func(free_trial));

    GPtrArray *level = search->levels->pdata[faults];
    if (level->len == MAX_SURVIVORS) {
        guint one = draw_index(search, level);
        guint other = draw_index(search, level);

        g_ptr_array_remove_index_fast(
            level, priority(level->pdata[one]) < priority(level->pdata[other]) ? one : other);
    }
    g_ptr_array_add(level, trial);
}

static Trial *choose_parent(Search *search)
{
    const GPtrArray *level = search->levels->pdata[draw_index(search, search->levels)];
    Trial *chosen = NULL;
    double total = 0;

    for (guint i = 0; i < level->len; i++) {
        total += priority(level->pdata[i]);
        if (draw_uniform(&search->hunt->stream) * total <= priority(level->pdata[i]))
            chosen = level->pdata[i];
    }
    return chosen;
}

/* A blind hunt draws all of a schedule's faults at once, and always as many as it may. */
static gboolean add_trial(Search *search)
{
    Hunt *hunt = search->hunt;
    Trial *parent = choose_parent(search);
    Trial *trial = g_new0(Trial, 1);
    HuntFault fault;

    parent->children++;
    trial->schedule = g_array_copy(parent->schedule);
    do {
        if (!hunt_aim(hunt, trial->schedule, parent->outcome, &fault)) {
            free_trial(trial);
            return FALSE;
        }
        g_array_append_val(trial->schedule, fault);
    } while (hunt->blind && trial->schedule->len < hunt->bounds.max_faults);
    g_ptr_array_add(search->round, trial);
    return TRUE;
}

static char *scenario_of(void *data, guint index)
{
    const Search *search = data;

    return hunt_scenario(search->hunt, ((const Trial *)search->round->pdata[index])->schedule);
}

static gboolean on_outcome(void *data, guint index, Outcome *outcome)
{
    const Search *search = data;
    Hunt *hunt = search->hunt;

    ((Trial *)search->round->pdata[index])->outcome = outcome;
    if (hunt->progress != NULL)
        hunt->progress((double)(g_get_monotonic_time() - hunt->began_us),
                       (double)(hunt->deadline_us - hunt->began_us));
    return outcome->failures->len > 0 && !hunt->tallies;
}

/* Takes `trial`. */
static void judge(Search *search, Trial *trial)
{
    Hunt *hunt = search->hunt;
    Outcome *outcome = trial->outcome;

    hunt->trials++;
    FOR_EACH_VALUE (const HuntFault, fault, trial->schedule)
        hunt->injected[fault->kind - hunt_kinds]++;

    if (outcome->inconclusive_reason != NULL) {
        if (hunt->inconclusive++ == 0)
            hunt->inconclusive_reason = g_steal_pointer(&outcome->inconclusive_reason);
    } else if (outcome->failures->len == 0) {
        consider_survivor(search, trial);
        return;
    } else if (hunt->failed++ == 0) {
        hunt->finding = g_array_copy(trial->schedule);
        hunt->failure = g_array_index(outcome->failures, Failure, 0);
        hunt->failure.message = g_strdup(hunt->failure.message);
        hunt->found_with = trial->schedule->len;
        hunt->found_us = g_get_monotonic_time();
    }
    free_trial(trial);
}

static gboolean goes_on(const Hunt *hunt)
{
    return hunt->finding == NULL || hunt->tallies;
}

static gboolean run_round(Search *search, GError **error)
{
    Hunt *hunt = search->hunt;
    guint64 wanted = MIN((guint64)TRIALS_PER_PROCESS * hunt->jobs, hunt->max_trials - hunt->trials);

    g_ptr_array_set_size(search->round, 0);
    for (guint64 attempt = 0; search->round->len < wanted && attempt < 4 * wanted; attempt++)
        add_trial(search);
    if (search->round->len == 0)
        return spyhop_bad_input(error,
                                "%s: nothing is there to strike between --from and --until; "
                                "widen them, spare less, or allow more --kinds",
                                hunt->launch->path);

    TrialBatch batch = {search->round->len, scenario_of,     on_outcome, search,
                        hunt->deadline_us,  hunt->timeout_us};
    if (!pool_run(hunt->pool, &batch, error))
        return FALSE;
    for (guint i = 0; i < search->round->len && goes_on(hunt); i++) {
        if (((const Trial *)search->round->pdata[i])->outcome != NULL)
            judge(search, g_steal_pointer(&search->round->pdata[i]));
    }
    return TRUE;
}

/* Takes `baseline`. */
gboolean hunt_search(Hunt *hunt, Outcome *baseline, GError **error)
{
    g_autoptr(GPtrArray) levels = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GPtrArray) round = g_ptr_array_new_with_free_func(free_trial);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) all_extremes = g_array_new(FALSE, FALSE, sizeof(Extremes));
    Search search = {hunt, levels, seen, round, all_extremes};
    Trial *first = g_new0(Trial, 1);
    gboolean ok = TRUE;

    *first = (Trial){.schedule = schedule_new(), .outcome = baseline};
    consider_survivor(&search, first);
    while (ok && goes_on(hunt) && hunt->trials < hunt->max_trials && !launch_interrupted &&
           g_get_monotonic_time() < hunt->deadline_us)
        ok = run_round(&search, error);
    return ok;
}
