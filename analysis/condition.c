/* Turns samples into the spans of time in which a condition did not hold, and measures them. */
#include "analysis/condition.h"

#include "analysis/user_query.h"
#include "base/each.h"
#include "base/error.h"
#include "base/order.h"
#include "base/quantity.h"

/* Samples that are further apart than this many periods have a hole between them. */
#define HOLE_PERIODS 1.9

typedef struct {
    double start_s;
    double end_s;
} Span;

/* From this time on, one series has this value; NaN for none. */
typedef struct {
    double time_s;
    double value;
    guint series;
} Change;

typedef struct {
    GArray *changes;
    guint series_count;
    gboolean counter; /* no sample means that nothing was counted */
    gboolean adds_up; /* otherwise the highest series stands for all */
} Signal;

typedef struct {
    Store *store;
    int64_t run_id;
    double from_s;
    double until_s;
    double period_s; /* of the stored samples */
    double detection_s;
} Evaluation;

static void add_change(Signal *signal, double time_s, double value)
{
    Change change = {time_s, value, signal->series_count - 1};

    g_array_append_val(signal->changes, change);
}

/* A sample covers the time since the one before, unless samples are missing between them. */
static void read_metric(const Condition *condition, const Evaluation *evaluation, Signal *signal)
{
    g_autoptr(Query) row =
        store_query(evaluation->store, "condition_samples",
                    CELLS(cell_int(evaluation->run_id), cell_text(condition->metric),
                          cell_text(condition->operator_name), cell_text(condition->job)));

    signal->adds_up = !g_str_has_prefix(condition->metric, "latency_") &&
                      !g_str_equal(condition->metric, "parallelism");
    while (query_next(row)) {
        double time_s = query_real(row, 0);
        double value = query_real(row, 1);
        double gap_s = time_s - query_real(row, 2);

        signal->counter = query_int(row, 4) != 0;
        signal->series_count += isnan(gap_s) ? 1 : 0;
        if (signal->counter)
            value = (value - query_real(row, 3)) / gap_s;
        if (isnan(value))
            continue;
        add_change(signal,
                   gap_s <= HOLE_PERIODS * evaluation->period_s ? query_real(row, 2)
                                                                : time_s - evaluation->period_s,
                   value);
        add_change(signal, time_s, NAN);
    }
}

static gboolean read_signal(const char *sql, const Evaluation *evaluation, Signal *signal,
                            GError **error)
{
    g_autoptr(GArray) points = user_query_series(evaluation->store, evaluation->run_id, sql, error);

    signal->series_count = 1;
    for (guint i = 0; points != NULL && i < points->len; i++) {
        const SeriesPoint *point = &g_array_index(points, SeriesPoint, i);

        add_change(signal, point->time_s, point->value);
    }
    return points != NULL;
}

static int compare_changes(const void *left, const void *right)
{
    return COMPARE(((const Change *)left)->time_s, ((const Change *)right)->time_s);
}

static double combine(const Signal *signal, const double *values)
{
    double all = signal->counter ? 0 : NAN;

    for (guint i = 0; i < signal->series_count; i++) {
        if (!isnan(values[i]))
            all = signal->adds_up && !isnan(all) ? all + values[i] : fmax(all, values[i]);
    }
    return all;
}

static void add_violation(GArray *violations, Span violation)
{
    Span *last = violations->len > 0 ? &g_array_index(violations, Span, violations->len - 1) : NULL;

    if (last != NULL && last->end_s >= violation.start_s)
        last->end_s = violation.end_s;
    else if (violation.start_s < violation.end_s)
        g_array_append_val(violations, violation);
}

static GArray *read_spans(const Evaluation *evaluation, const char *statement, const Cell *cells)
{
    g_autoptr(Query) row = store_query(evaluation->store, statement, cells);
    GArray *spans = g_array_new(FALSE, FALSE, sizeof(Span));

    while (query_next(row)) {
        Span span = {query_real(row, 0), query_real(row, 1)};

        g_array_append_val(spans, span);
    }
    return spans;
}

/* Time in which a fault hid the metrics is no violation. `unobserved` is in the order of its
 * starts. */
static void add_violation_if_seen(GArray *violations, Span violation, const GArray *unobserved)
{
    FOR_EACH_VALUE (const Span, hidden, unobserved) {
        if (violation.start_s >= violation.end_s || hidden->start_s >= violation.end_s)
            break;
        if (hidden->start_s > violation.start_s)
            add_violation(violations, (Span){violation.start_s, hidden->start_s});
        violation.start_s = fmax(violation.start_s, hidden->end_s);
    }
    if (violation.start_s < violation.end_s)
        add_violation(violations, violation);
}

static GArray *find_violations(const Condition *condition, const Evaluation *evaluation,
                               const Signal *signal)
{
    g_autoptr(GArray) unobserved =
        read_spans(evaluation, "condition_blind_spots",
                   CELLS(cell_int(evaluation->run_id), cell_real(evaluation->period_s),
                         cell_real(evaluation->until_s)));
    g_autofree double *values = g_new(double, signal->series_count);
    GArray *violations = g_array_new(FALSE, FALSE, sizeof(Span));

    if (condition->signal != NULL)
        g_array_set_size(unobserved, 0);
    for (guint i = 0; i < signal->series_count; i++)
        values[i] = NAN;
    for (guint i = 0; i < signal->changes->len; i++) {
        const Change *change = &g_array_index(signal->changes, Change, i);
        double next_s = i + 1 < signal->changes->len ? change[1].time_s : evaluation->until_s;
        Span span = {fmax(change->time_s, evaluation->from_s), fmin(next_s, evaluation->until_s)};

        values[change->series] = change->value;
        if (span.start_s >= span.end_s)
            continue;

        double value = combine(signal, values);
        if (!(value >= condition->min && value <= condition->max))
            add_violation_if_seen(violations, span, unobserved);
    }
    return violations;
}

/* Each instant of a violation is measured from the latest end of the triggers that have begun. */
static double longest_after(const GArray *violations, const GArray *triggers)
{
    double longest_s = 0;
    double quiet_since_s = NAN;
    guint next = 0;

    FOR_EACH_VALUE (const Span, violation, violations) {
        for (; next < triggers->len; next++) {
            const Span *trigger = &g_array_index(triggers, Span, next);

            if (trigger->start_s >= violation->end_s)
                break;
            if (trigger->start_s > violation->start_s)
                longest_s = fmax(longest_s, trigger->start_s - quiet_since_s);
            quiet_since_s = fmax(quiet_since_s, trigger->end_s);
        }
        longest_s = fmax(longest_s, violation->end_s - quiet_since_s);
    }
    return longest_s;
}

static double longest_of(const GArray *violations)
{
    double longest_s = 0;

    FOR_EACH_VALUE (const Span, violation, violations)
        longest_s = fmax(longest_s, violation->end_s - violation->start_s);
    return longest_s;
}

static Evaluation evaluation_of(const OrcaSetup *setup, Store *store, int64_t run_id,
                                double until_s, double resolution_s)
{
    Evaluation evaluation = {store,   run_id,       ns_to_seconds(setup->warmup_ns),
                             until_s, resolution_s, 0};

    FOR_EACH_VALUE (const OrcaSiteSpec, site, setup->sites) {
        const OrcaPlatform *platform = &site->platform;
        double push_s = ns_to_seconds(platform->push_ns);

        evaluation.period_s =
            fmax(evaluation.period_s, push_s * fmax(1, ceil(resolution_s / push_s - 1e-9)));
        evaluation.detection_s =
            fmax(evaluation.detection_s, ns_to_seconds(platform->detection_ns));
    }
    return evaluation;
}

gboolean condition_measure(const Condition *condition, const OrcaSetup *setup, Store *store,
                           int64_t run_id, double *seconds, GError **error)
{
    g_autoptr(Query) run = store_query(store, "condition_run", CELLS(cell_int(run_id)));
    g_autoptr(GArray) changes = g_array_new(FALSE, FALSE, sizeof(Change));
    Signal signal = {.changes = changes};

    if (!query_next(run))
        return spyhop_bad_input(error, "the run is not stored");

    Evaluation evaluation =
        evaluation_of(setup, store, run_id, query_real(run, 0), query_real(run, 1));
    g_clear_pointer(&run, query_free);
    if (condition->signal == NULL)
        read_metric(condition, &evaluation, &signal);
    else if (!read_signal(condition->signal, &evaluation, &signal, error))
        return FALSE;
    if (changes->len == 0)
        return spyhop_bad_input(error, condition->signal != NULL ? "the query gave no row"
                                                                 : "no such metric was stored");

    /* The sort is stable, so a sample's end stays ahead of the next one's start. */
    g_array_sort(changes, compare_changes);
    g_autoptr(GArray) violations = find_violations(condition, &evaluation, &signal);
    if (condition->after == NULL) {
        *seconds = longest_of(violations);
    } else {
        g_autofree char *kinds = g_strjoinv(" ", (char **)condition->after);
        g_autoptr(GArray) triggers = read_spans(
            &evaluation, "condition_triggers",
            CELLS(cell_int(run_id), cell_text(kinds), cell_real(evaluation.detection_s)));

        /* What a PE did after its last sample dies with it, so its samples stop before a fault.
         */
        for (guint i = 0; condition->metric != NULL && i < triggers->len; i++)
            g_array_index(triggers, Span, i).start_s -= evaluation.period_s;
        *seconds = longest_after(violations, triggers);
    }
    *seconds = round(*seconds * 1e6) / 1e6;
    return TRUE;
}
