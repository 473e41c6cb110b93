/* Turns samples into the stretches of time in which a condition did not hold, and measures them. */
#include "analysis/condition.h"

#include "analysis/inquiry.h"
#include "base/error.h"
#include "base/quantity.h"

/* Samples that are further apart than so many periods have a hole between them. */
#define HOLE_PERIODS 1.9

typedef struct {
    double start_s;
    double end_s;
} Stretch;

/* From this time on, one series has this value; NaN for none. */
typedef struct {
    double time_s;
    double value;
    guint series;
} Turn;

typedef struct {
    GArray *turns;
    guint series_count;
    gboolean counter; /* silence means that nothing was counted */
    gboolean adds_up; /* otherwise the highest series stands for all */
} Course;

typedef struct {
    Store *store;
    int64_t run_id;
    double from_s;
    double until_s;
    double period_s; /* of the stored samples */
    double detection_s;
} Scope;

static void add_turn(Course *course, double time_s, double value)
{
    Turn turn = {time_s, value, course->series_count - 1};

    g_array_append_val(course->turns, turn);
}

/* A sample speaks for the time since the one before, but never for a hole. */
static void read_metric(const Condition *condition, const Scope *scope, Course *course)
{
    g_autoptr(Query) row =
        store_query(scope->store, "condition_samples",
                    CELLS(cell_int(scope->run_id), cell_text(condition->metric),
                          cell_text(condition->operator_name), cell_text(condition->job)));

    course->adds_up = !g_str_has_prefix(condition->metric, "latency_") &&
                      !g_str_equal(condition->metric, "parallelism");
    while (query_next(row)) {
        double time_s = query_real(row, 0);
        double value = query_real(row, 1);
        double gap_s = time_s - query_real(row, 2);

        course->counter = query_int(row, 4) != 0;
        course->series_count += isnan(gap_s) ? 1 : 0;
        if (course->counter)
            value = (value - query_real(row, 3)) / gap_s;
        if (isnan(value))
            continue;
        add_turn(course,
                 gap_s <= HOLE_PERIODS * scope->period_s ? query_real(row, 2)
                                                         : time_s - scope->period_s,
                 value);
        add_turn(course, time_s, NAN);
    }
}

static gboolean read_signal(const char *sql, const Scope *scope, Course *course, GError **error)
{
    g_autoptr(GArray) points = inquiry_ask_series(scope->store, scope->run_id, sql, error);

    course->series_count = 1;
    for (guint i = 0; points != NULL && i < points->len; i++) {
        const InquiryPoint *point = &g_array_index(points, InquiryPoint, i);

        add_turn(course, point->time_s, point->value);
    }
    return points != NULL;
}

static int compare_turns(const void *left, const void *right)
{
    const Turn *a = left;
    const Turn *b = right;

    return (a->time_s > b->time_s) - (a->time_s < b->time_s);
}

static double combine(const Course *course, const double *values)
{
    double all = course->counter ? 0 : NAN;

    for (guint i = 0; i < course->series_count; i++) {
        if (!isnan(values[i]))
            all = course->adds_up && !isnan(all) ? all + values[i] : fmax(all, values[i]);
    }
    return all;
}

static void add_lapse(GArray *lapses, Stretch lapse)
{
    Stretch *last = lapses->len > 0 ? &g_array_index(lapses, Stretch, lapses->len - 1) : NULL;

    if (last != NULL && last->end_s >= lapse.start_s)
        last->end_s = lapse.end_s;
    else if (lapse.start_s < lapse.end_s)
        g_array_append_val(lapses, lapse);
}

static GArray *read_stretches(const Scope *scope, const char *statement, const Cell *cells)
{
    g_autoptr(Query) row = store_query(scope->store, statement, cells);
    GArray *stretches = g_array_new(FALSE, FALSE, sizeof(Stretch));

    while (query_next(row)) {
        Stretch stretch = {query_real(row, 0), query_real(row, 1)};

        g_array_append_val(stretches, stretch);
    }
    return stretches;
}

/* What a fault has hidden is not held against the run. `blind` is in the order of its starts. */
static void add_lapse_if_seen(GArray *lapses, Stretch lapse, const GArray *blind)
{
    for (guint i = 0; i < blind->len && lapse.start_s < lapse.end_s; i++) {
        const Stretch *hidden = &g_array_index(blind, Stretch, i);

        if (hidden->start_s >= lapse.end_s)
            break;
        if (hidden->start_s > lapse.start_s)
            add_lapse(lapses, (Stretch){lapse.start_s, hidden->start_s});
        lapse.start_s = fmax(lapse.start_s, hidden->end_s);
    }
    if (lapse.start_s < lapse.end_s)
        add_lapse(lapses, lapse);
}

static GArray *find_lapses(const Condition *condition, const Scope *scope, const Course *course)
{
    g_autoptr(GArray) blind = read_stretches(
        scope, "condition_blind_spots",
        CELLS(cell_int(scope->run_id), cell_real(scope->period_s), cell_real(scope->until_s)));
    g_autofree double *values = g_new(double, course->series_count);
    GArray *lapses = g_array_new(FALSE, FALSE, sizeof(Stretch));

    if (condition->signal != NULL)
        g_array_set_size(blind, 0);
    for (guint i = 0; i < course->series_count; i++)
        values[i] = NAN;
    for (guint i = 0; i < course->turns->len; i++) {
        const Turn *turn = &g_array_index(course->turns, Turn, i);
        double next_s = i + 1 < course->turns->len ? turn[1].time_s : scope->until_s;
        Stretch stretch = {fmax(turn->time_s, scope->from_s), fmin(next_s, scope->until_s)};

        values[turn->series] = turn->value;
        if (stretch.start_s >= stretch.end_s)
            continue;

        double value = combine(course, values);
        if (!(value >= condition->min && value <= condition->max))
            add_lapse_if_seen(lapses, stretch, blind);
    }
    return lapses;
}

/* Each moment of a lapse is measured from the latest end of the triggers that have begun. */
static double longest_after(const GArray *lapses, const GArray *triggers)
{
    double longest_s = 0;
    double quiet_since_s = NAN;
    guint next = 0;

    for (guint i = 0; i < lapses->len; i++) {
        const Stretch *lapse = &g_array_index(lapses, Stretch, i);

        for (; next < triggers->len; next++) {
            const Stretch *trigger = &g_array_index(triggers, Stretch, next);

            if (trigger->start_s >= lapse->end_s)
                break;
            if (trigger->start_s > lapse->start_s)
                longest_s = fmax(longest_s, trigger->start_s - quiet_since_s);
            quiet_since_s = fmax(quiet_since_s, trigger->end_s);
        }
        longest_s = fmax(longest_s, lapse->end_s - quiet_since_s);
    }
    return longest_s;
}

static double longest_of(const GArray *lapses)
{
    double longest_s = 0;

    for (guint i = 0; i < lapses->len; i++) {
        const Stretch *lapse = &g_array_index(lapses, Stretch, i);

        longest_s = fmax(longest_s, lapse->end_s - lapse->start_s);
    }
    return longest_s;
}

static Scope scope_of(const OrcaSetup *setup, Store *store, int64_t run_id, double until_s,
                      double resolution_s)
{
    Scope scope = {store, run_id, ns_to_seconds(setup->warmup_ns), until_s, resolution_s, 0};

    for (guint i = 0; i < setup->sites->len; i++) {
        const OrcaPlatform *platform = &g_array_index(setup->sites, OrcaSiteSpec, i).platform;
        double push_s = ns_to_seconds(platform->push_ns);

        scope.period_s = fmax(scope.period_s, push_s * fmax(1, ceil(resolution_s / push_s - 1e-9)));
        scope.detection_s = fmax(scope.detection_s, ns_to_seconds(platform->detection_ns));
    }
    return scope;
}

gboolean condition_measure(const Condition *condition, const OrcaSetup *setup, Store *store,
                           int64_t run_id, double *seconds, GError **error)
{
    g_autoptr(Query) run = store_query(store, "condition_run", CELLS(cell_int(run_id)));
    g_autoptr(GArray) turns = g_array_new(FALSE, FALSE, sizeof(Turn));
    Course course = {.turns = turns};

    if (!query_next(run))
        return spyhop_bad_input(error, "the run is not stored");

    Scope scope = scope_of(setup, store, run_id, query_real(run, 0), query_real(run, 1));
    g_clear_pointer(&run, query_free);
    if (condition->signal == NULL)
        read_metric(condition, &scope, &course);
    else if (!read_signal(condition->signal, &scope, &course, error))
        return FALSE;
    if (turns->len == 0)
        return spyhop_bad_input(error, condition->signal != NULL ? "the query gave no row"
                                                                 : "no such metric was stored");

    /* The sort is stable, so a sample's end stays ahead of the next one's start. */
    g_array_sort(turns, compare_turns);
    g_autoptr(GArray) lapses = find_lapses(condition, &scope, &course);
    if (condition->after == NULL) {
        *seconds = longest_of(lapses);
    } else {
        g_autofree char *kinds = g_strjoinv(" ", (char **)condition->after);
        g_autoptr(GArray) triggers =
            read_stretches(&scope, "condition_triggers",
                           CELLS(cell_int(run_id), cell_text(kinds), cell_real(scope.detection_s)));

        /* What a PE did after its last sample dies with it, so its silence begins before a fault.
         */
        for (guint i = 0; condition->metric != NULL && i < triggers->len; i++)
            g_array_index(triggers, Stretch, i).start_s -= scope.period_s;
        *seconds = longest_after(lapses, triggers);
    }
    *seconds = round(*seconds * 1e6) / 1e6;
    return TRUE;
}
