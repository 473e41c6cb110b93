/* Turns samples into steps: sorts them, merges repeats, fills gaps and adds series up. */
#include "base/each.h"
#include "base/order.h"
#include "traces/load.h"

#include <math.h>
#include <stdlib.h>

#define SINGLE_ROW_STEP_NS (60 * NS_PER_S)
#define MAX_INTERPOLATED_STEPS 1000

/* Scrapes come a little early or late; an interval within a twentieth of the step is no gap. */
#define JITTER_DIVISOR 20

typedef enum {
    GAPS_ZERO,
    GAPS_HOLD,
    GAPS_INTERPOLATE,
} Gaps;

typedef struct {
    Values values;
    Gaps gaps;
    gboolean repeats_are_copies;
    gboolean is_exact; /* each counter is a single one, and each sample a new reading */
    int64_t given_step_ns;
    TraceSummary *summary;
    gboolean fills_sum; /* a series that is absent adds nothing, unless all are */
    uint64_t absences;
    uint64_t slower_series; /* whose steps span empty cells */
    uint64_t conflicts;     /* copies that differ */
    CounterRepairs counters;
    gboolean assumed_step;
} Repair;

static int compare_times(const void *one, const void *other)
{
    return COMPARE(*(const int64_t *)one, *(const int64_t *)other);
}

G_STATIC_ASSERT(offsetof(Sample, time_ns) == 0);

static void sort_and_merge(Repair *repair, GArray *samples)
{
    Sample *sample = &g_array_index(samples, Sample, 0);
    uint64_t steps_back = 0;
    unsigned kept = 0;

    for (unsigned i = 1; i < samples->len; i++)
        steps_back += sample[i].time_ns < sample[i - 1].time_ns;
    if (steps_back > 0)
        g_array_sort(samples, compare_times);
    repair->summary->steps_back += steps_back;

    for (unsigned i = 0; i < samples->len; kept++) {
        Sample merged = sample[i++];
        int known = isnan(merged.value) ? 0 : 1;

        for (; i < samples->len && sample[i].time_ns == merged.time_ns; i++) {
            gboolean replaces =
                known == 0 || repair->repeats_are_copies || repair->values == VALUES_COUNTER;

            repair->summary->repeats++;
            if (isnan(sample[i].value))
                continue;
            repair->conflicts += known > 0 && replaces && merged.value != sample[i].value;
            merged.value = replaces ? sample[i].value : merged.value + sample[i].value;
            known = replaces ? 1 : known + 1;
        }
        if (known > 1 && repair->values == VALUES_RATE)
            merged.value /= known;
        sample[kept] = merged;
    }
    g_array_set_size(samples, kept);
}

/* The commonest interval; the median where jitter leaves none common. 0 for a single sample. */
static int64_t commonest_interval(const GArray *samples)
{
    const Sample *sample = &g_array_index(samples, Sample, 0);
    size_t count = samples->len - 1;
    size_t best_run = 0;

    if (count == 0)
        return 0;

    int64_t best_ns = sample[count / 2 + 1].time_ns - sample[count / 2].time_ns;
    for (size_t i = 0; i < count; i++)
        best_run += sample[i + 1].time_ns - sample[i].time_ns == best_ns;
    if (2 * best_run > count)
        return best_ns;

    g_autofree int64_t *intervals_ns = g_new(int64_t, count);
    for (size_t i = 0; i < count; i++)
        intervals_ns[i] = sample[i + 1].time_ns - sample[i].time_ns;
    qsort(intervals_ns, count, sizeof *intervals_ns, compare_times);

    best_run = 0;
    for (size_t i = 0, run = 0; i < count; i++) {
        run = i > 0 && intervals_ns[i] == intervals_ns[i - 1] ? run + 1 : 1;
        if (run > best_run) {
            best_run = run;
            best_ns = intervals_ns[i];
        }
    }
    return 10 * best_run >= count ? best_ns : intervals_ns[count / 2];
}

/* Fills the time from `start_ns` to `end_ns`. A rate is NaN where the gap has no such side. */
static void fill_gap(Repair *repair, GArray *steps, TraceStep gap, int64_t step_ns,
                     double before_per_s, double after_per_s)
{
    int64_t length_ns = gap.end_ns - gap.start_ns;
    int64_t parts = 1;

    /* A sample that is merely late is no absence. */
    if (repair->fills_sum && length_ns >= step_ns / 2) {
        repair->absences++;
        return;
    }
    repair->summary->gaps++;
    if (isnan(before_per_s))
        before_per_s = isnan(after_per_s) ? 0 : after_per_s;
    if (repair->gaps == GAPS_ZERO)
        before_per_s = 0;
    if (repair->gaps != GAPS_INTERPOLATE || isnan(after_per_s))
        after_per_s = before_per_s;
    else
        parts = CLAMP(length_ns / step_ns, 1, MAX_INTERPOLATED_STEPS);

    for (int64_t part = 0; part < parts; part++) {
        int64_t start_ns = gap.start_ns + length_ns / parts * part;
        int64_t end_ns = part + 1 == parts ? gap.end_ns : start_ns + length_ns / parts;
        double share = (double)(part + 1) / (double)(parts + 1);
        double rate_per_s = before_per_s + (after_per_s - before_per_s) * share;

        steps_add(steps, start_ns, end_ns, rate_per_s * ns_to_seconds(end_ns - start_ns));
    }
}

static double last_rate_per_s(const GArray *steps)
{
    return steps->len > 0 ? step_rate_per_s(&g_array_index(steps, TraceStep, steps->len - 1)) : NAN;
}

static void add_rows(Repair *repair, GArray *samples, int64_t step_ns, GArray *steps)
{
    const Sample *sample = &g_array_index(samples, Sample, 0);
    int64_t covered_ns = sample[0].time_ns;
    int64_t end_ns = covered_ns;

    for (unsigned i = 0; i < samples->len; i++) {
        TraceStep row = {.start_ns = sample[i].time_ns, .tuples = sample[i].value};

        end_ns = row.start_ns + MIN(step_ns, INT64_MAX - MAX(row.start_ns, 0));
        if (i + 1 < samples->len &&
            sample[i + 1].time_ns - row.start_ns - step_ns <= step_ns / JITTER_DIVISOR)
            end_ns = sample[i + 1].time_ns;
        if (isnan(row.tuples))
            continue;

        row.end_ns = end_ns;
        if (repair->values == VALUES_RATE)
            row.tuples *= ns_to_seconds(end_ns - row.start_ns);
        if (covered_ns < row.start_ns)
            fill_gap(repair, steps, (TraceStep){.start_ns = covered_ns, .end_ns = row.start_ns},
                     step_ns, last_rate_per_s(steps), step_rate_per_s(&row));
        g_array_append_val(steps, row);
        covered_ns = end_ns;
    }
    if (covered_ns < end_ns)
        fill_gap(repair, steps, (TraceStep){.start_ns = covered_ns, .end_ns = end_ns}, step_ns,
                 last_rate_per_s(steps), NAN);
}

static void drop_missing(GArray *samples)
{
    unsigned kept = 0;

    FOR_EACH_VALUE (const Sample, sample, samples) {
        if (!isnan(sample->value))
            g_array_index(samples, Sample, kept++) = *sample;
    }
    g_array_set_size(samples, kept);
}

/* A counter's gaps need no filling: its next sample includes what happened in them. */
static void add_increases(Repair *repair, GArray *samples, int64_t step_ns, GArray *steps)
{
    drop_missing(samples);
    for (unsigned i = 1; i < samples->len; i++) {
        const Sample *sample = &g_array_index(samples, Sample, i);

        repair->summary->gaps +=
            sample->time_ns - sample[-1].time_ns - step_ns > step_ns / JITTER_DIVISOR;
    }
    if (!repair->is_exact && samples->len > 0 && counter_drop_repeats(samples, step_ns))
        repair->counters.oversampled++;
    counter_add_steps(samples, repair->is_exact, steps, &repair->counters);
}

static void add_series(Repair *repair, GArray *samples, GArray *steps)
{
    TraceSummary *summary = repair->summary;

    if (samples->len == 0)
        return;
    sort_and_merge(repair, samples);
    summary->first_ns = MIN(summary->first_ns, g_array_index(samples, Sample, 0).time_ns);
    summary->last_ns =
        MAX(summary->last_ns, g_array_index(samples, Sample, samples->len - 1).time_ns);

    int64_t step_ns =
        repair->given_step_ns > 0 ? repair->given_step_ns : commonest_interval(samples);

    /* A series with empty cells between its samples is scraped less often than the others, unless
     * they are too few or too far apart for that. Then it was mostly away. */
    if (repair->fills_sum && summary->step_ns > 0 && step_ns > summary->step_ns) {
        gboolean spans_cells =
            summary->missing_cells > 0 && step_ns - summary->step_ns > summary->step_ns / 2;

        if (samples->len == 2 || (spans_cells && step_ns > LOOKBACK_NS))
            step_ns = summary->step_ns;
        else
            repair->slower_series += spans_cells ? 1 : 0;
    }
    if (step_ns == 0) {
        repair->assumed_step = summary->step_ns == 0;
        step_ns = summary->step_ns > 0 ? summary->step_ns : SINGLE_ROW_STEP_NS;
    }
    if (summary->step_ns == 0)
        summary->step_ns = step_ns;
    (repair->values == VALUES_COUNTER ? add_increases : add_rows)(repair, samples, step_ns, steps);
}

static int compare_lengths(const void *one, const void *other)
{
    return COMPARE((*(GArray *const *)other)->len, (*(GArray *const *)one)->len);
}

/* Adds up `parts`, which may overlap, into steps that change wherever one of them does. A step
 * that no part covers is NaN. */
static void sum_steps(const GArray *parts, GArray *steps)
{
    g_autoptr(GArray) edges_ns = g_array_new(FALSE, FALSE, sizeof(int64_t));

    for (unsigned i = 0; i < parts->len; i++) {
        g_array_append_val(edges_ns, g_array_index(parts, TraceStep, i).start_ns);
        g_array_append_val(edges_ns, g_array_index(parts, TraceStep, i).end_ns);
    }
    g_array_sort(edges_ns, compare_times);
    for (unsigned i = 1; i < edges_ns->len; i++) {
        const int64_t *edge_ns = &g_array_index(edges_ns, int64_t, i);

        if (edge_ns[-1] < edge_ns[0])
            steps_add(steps, edge_ns[-1], edge_ns[0], NAN);
    }

    FOR_EACH_VALUE (const TraceStep, part, parts) {
        const TraceStep *end = &g_array_index(steps, TraceStep, steps->len);
        TraceStep *step = bsearch(part, steps->data, steps->len, sizeof *step, compare_times);

        for (; step != NULL && step < end && step->start_ns < part->end_ns; step++)
            step->tuples =
                fmax(step->tuples, 0) + part->tuples * ((double)(step->end_ns - step->start_ns) /
                                                        (double)(part->end_ns - part->start_ns));
    }
}

static void fill_sum(Repair *repair, GArray *steps)
{
    double before_per_s = 0;

    FOR_EACH_VALUE (TraceStep, step, steps) {
        if (isnan(step->tuples)) {
            repair->summary->gaps += repair->fills_sum ? 1 : 0;
            step->tuples =
                repair->fills_sum ? before_per_s * ns_to_seconds(step->end_ns - step->start_ns) : 0;
        }
        before_per_s = step_rate_per_s(step);
    }
}

static void note_repairs(const Repair *repair, TraceContext *context)
{
    static const char *const fill_modes[] = {"filled with zero", "filled with the value before",
                                             "interpolated"};
    const TraceSummary *summary = repair->summary;
    const char *merging = repair->values == VALUES_RATE ? "averaged" : "added up";

    if (repair->repeats_are_copies || repair->values == VALUES_COUNTER)
        merging = "counted once";
    if (summary->steps_back > 0)
        context_note(context, "rows were sorted by time (steps back: %" G_GUINT64_FORMAT ")",
                     summary->steps_back);
    if (summary->repeats > 0)
        context_note(context, "%" G_GUINT64_FORMAT " repeated %s %s", summary->repeats,
                     summary->repeats == 1 ? "time was" : "times were", merging);
    context_note_count(context, repair->fills_sum ? 0 : summary->missing_cells,
                       "empty, NaN or infinite cell is a gap",
                       "empty, NaN or infinite cells are gaps");
    if (summary->gaps > 0)
        context_note(context, "%" G_GUINT64_FORMAT " %s %s", summary->gaps,
                     summary->gaps == 1 ? "gap was" : "gaps were",
                     repair->values == VALUES_COUNTER ? "bridged by the counter"
                                                      : fill_modes[repair->gaps]);
    context_note_count(
        context, repair->absences,
        "gap in one series was filled only where all have it; gaps=\"hold\" fills each",
        "gaps in single series were filled only where all have them; gaps=\"hold\" fills each");
    context_note_count(context, repair->conflicts,
                       "repeated time had another value, and the last was kept",
                       "repeated times had other values, and the last were kept");
    if (repair->slower_series > 0)
        context_note(context,
                     "%" G_GUINT64_FORMAT " series with a longer step than the others lasted "
                     "through empty cells; state `step` to have those add nothing",
                     repair->slower_series);
    else if (repair->fills_sum)
        context_note_count(context, summary->missing_cells, "empty cell added nothing to the sum",
                           "empty cells added nothing to the sum");
    counter_note_repairs(&repair->counters, context);
    if (repair->assumed_step)
        context_note(context, "a single row was taken to last 1m; state `step` to change that");
}

gboolean load_repair(Trace *trace, Layout *layout, GPtrArray *series, Values values, GError **error)
{
    TraceContext *context = layout->table->context;
    g_autoptr(GArray) parts = g_array_new(FALSE, FALSE, sizeof(TraceStep));
    int gaps = values == VALUES_RATE ? GAPS_HOLD : GAPS_ZERO;
    Repair repair = {
        .values = values,
        .repeats_are_copies = layout->table->repeats_are_copies,
        .is_exact = g_str_equal(layout->table->format, "run"),
        .summary = &trace->summary,
    };

    if (!context_word(context, "gaps", WORDS("zero", "hold", "interpolate"), &gaps, error) ||
        !context_flag(context, "exact", &repair.is_exact, error) ||
        (values != VALUES_COUNTER &&
         !context_forbid(context, WORDS("exact"), "counts or rates", error)) ||
        !context_period(context, "step", &repair.given_step_ns, error))
        return FALSE;
    repair.gaps = (Gaps)gaps;
    repair.fills_sum =
        values == VALUES_RATE && series->len > 1 && context_text(context, "gaps") == NULL;
    for (unsigned i = 0; repair.fills_sum && i < series->len; i++)
        drop_missing(series->pdata[i]);

    /* The longest comes first, to lend its step to any that has a single sample. */
    g_ptr_array_sort(series, compare_lengths);
    for (unsigned i = 0; i < series->len; i++) {
        g_autoptr(GArray) steps = g_array_new(FALSE, FALSE, sizeof(TraceStep));

        add_series(&repair, series->pdata[i], series->len == 1 ? trace->steps : steps);
        g_array_append_vals(parts, steps->data, steps->len);
    }
    sum_steps(parts, trace->steps);
    fill_sum(&repair, trace->steps);
    note_repairs(&repair, context);

    if (trace->steps->len == 0 && values == VALUES_COUNTER)
        return spyhop_bad_input(error, "%s:1: a counter needs two samples; export a longer period",
                                context->path);
    if (trace->steps->len == 0 ||
        (trace->summary.missing_cells == trace->summary.rows && series->len == 1))
        return spyhop_bad_input(
            error, "%s:1: every value is missing; export a period that has data", context->path);
    return TRUE;
}
