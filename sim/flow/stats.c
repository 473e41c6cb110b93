/* Turns spans of fluid into the figures that the tuple engine gets from single tuples. */
#include "sim/flow/stats.h"

#include <math.h>

#include "base/quantity.h"
#include "orca/pe/stats.h"

#define WORD_BITS 64

/* A second is late when more than this share of its tuples is. */
#define LATE_SHARE 0.01

/* A time this close to a whole second is taken to be on it. */
#define EDGE_S 1e-3

/* A latency that changes during a span is recorded at up to so many points. */
#define MAX_POINTS 64

/* The books may be off by this share of all tuples: rates are found only so exactly. */
#define BALANCE_TOLERANCE 1e-6

/* Slices of the standard normal: one is centred on the median, one on the 99th percentile. */
static const struct {
    double score;
    double share;
} slices[] = {
    {-1.645, 0.1},
    {-0.935, 0.15},
    {-0.454, 0.15},
    {-0.164, 0.07},
    {0, 0.06},
    {0.164, 0.07},
    {0.385, 0.1},
    {0.674, 0.1},
    {1.036, 0.1},
    {1.440, 0.05},
    {1.812, 0.03},
    {2.132, 0.007},
    {FLOW_SCORE_P99, 0.006},
    {2.576, 0.004},
    {2.968, 0.003},
};

FlowStats *flow_stats_new(const OrcaSetup *setup)
{
    FlowStats *stats = g_new(FlowStats, 1);

    *stats = (FlowStats){
        .setup = setup,
        .latencies = g_new0(double, ORCA_HISTOGRAM_BUCKETS),
        .late_carry_s = 0.5,
        .late = g_array_new(FALSE, TRUE, sizeof(uint64_t)),
        .behind = g_array_new(FALSE, TRUE, sizeof(uint64_t)),
        .delivering = g_array_new(FALSE, TRUE, sizeof(uint64_t)),
        .dropped = g_array_new(FALSE, TRUE, sizeof(uint64_t)),
        .failures_ns = g_array_new(FALSE, FALSE, sizeof(int64_t)),
    };
    return stats;
}

void flow_stats_free(FlowStats *stats)
{
    g_free(stats->latencies);
    g_array_unref(stats->late);
    g_array_unref(stats->behind);
    g_array_unref(stats->delivering);
    g_array_unref(stats->dropped);
    g_array_unref(stats->failures_ns);
    g_free(stats);
}

/* From `first` up to, but without, `end`. */
static void mark(GArray *bits, double first, double end)
{
    if (end <= MAX(0, first))
        return;

    uint64_t at = (uint64_t)MAX(0, first);
    uint64_t stop = (uint64_t)end;

    if (stop / WORD_BITS >= bits->len)
        g_array_set_size(bits, (guint)(stop / WORD_BITS + 1));
    while (at < stop) {
        uint64_t count = MIN(stop - at, WORD_BITS - at % WORD_BITS);
        g_array_index(bits, uint64_t, at / WORD_BITS) |= UINT64_MAX >> (WORD_BITS - count)
                                                                           << at % WORD_BITS;
        at += count;
    }
}

/* Every second that a span reaches into. */
static void mark_span(GArray *bits, FlowSpan span)
{
    double edge_s = MIN(EDGE_S, span.length_s / 2);

    mark(bits, floor(span.from_s + edge_s), ceil(span.from_s + span.length_s - edge_s));
}

static uint64_t word_at(const GArray *bits, int64_t word)
{
    return word < bits->len ? g_array_index(bits, uint64_t, word) : 0;
}

static gboolean is_marked(const GArray *bits, int64_t second)
{
    return (word_at(bits, second / WORD_BITS) >> second % WORD_BITS & 1) != 0;
}

/* The part of a span in which a value that goes evenly from one end to the other is too high. */
static FlowSpan part_beyond(FlowSpan span, double first, double last, double limit)
{
    if (first <= limit && last <= limit)
        return (FlowSpan){span.from_s, 0};
    if (first > limit && last > limit)
        return span;

    double intercept_s = span.length_s * (limit - first) / (last - first);
    return first > limit ? (FlowSpan){span.from_s, intercept_s}
                         : (FlowSpan){span.from_s + intercept_s, span.length_s - intercept_s};
}

static void add_latency(FlowStats *stats, double latency_s, double tuples)
{
    double latency_ns = MIN(latency_s * NS_PER_S, (double)NEVER_NS);

    stats->latencies[orca_histogram_bucket((int64_t)latency_ns)] += tuples;
}

/* Tuples whose age goes evenly from `first_s` to `last_s`. */
static void add_ramp(FlowStats *stats, double first_s, double last_s, double tuples,
                     const FlowDelay *delay)
{
    double rise_s = fabs(last_s - first_s);
    double top_s = MAX(first_s, last_s) + delay->mean_s;
    gboolean spread = delay->variance > 1e-4 * top_s * top_s;
    int points = rise_s > 0 ? 1 + (int)((spread ? 4 : MAX_POINTS - 1) * rise_s / top_s) : 1;

    for (int point = 0; tuples > 0 && point < points; point++) {
        double age_s = first_s + (last_s - first_s) * (point + 0.5) / points;

        if (!spread)
            add_latency(stats, age_s + delay->mean_s, tuples / points);
        for (size_t i = 0; spread && i < G_N_ELEMENTS(slices); i++)
            add_latency(stats, age_s + flow_delay_at(delay, slices[i].score),
                        tuples / points * slices[i].share);
    }
}

/* The chance that a second is late, when the share `tail` of all tuples is. Tuples that wait in one
 * queue together have correlated delays, so a second has fewer trials than tuples. */
static double chance_of_lateness(double tail, double per_s, const FlowDelay *delay)
{
    double trials = flow_delay_trials(delay, per_s, 1);

    if (trials * LATE_SHARE < 1)
        return -expm1(MAX(trials, MIN(per_s, 1)) * log1p(-MIN(tail, 1 - 1e-12)));
    return erfc((sqrt(LATE_SHARE * trials) - sqrt(tail * trials)) * G_SQRT2) / 2;
}

/* Seconds that are late by chance are put at the start of the span. */
static void mark_late_by_chance(FlowStats *stats, FlowSpan span, double per_s, double slack_s,
                                const FlowDelay *delay)
{
    const double remote_deviations = 30;
    double margin_s = slack_s - delay->mean_s;

    if (margin_s > 0 &&
        margin_s * margin_s >= remote_deviations * remote_deviations * delay->variance)
        return;

    double chance = chance_of_lateness(flow_delay_beyond(delay, slack_s), per_s, delay);
    stats->late_carry_s += span.length_s * chance;

    double first = ceil(span.from_s);
    double seconds = MIN(floor(stats->late_carry_s), ceil(span.from_s + span.length_s) - first);
    stats->late_carry_s -= seconds;
    stats->chance_alerts += MAX(0, seconds * (1 - chance) / MAX(1, delay->memory_s) - 1);
    mark(stats->late, first, first + seconds);
}

static void mark_late(FlowStats *stats, FlowSpan span, double per_s, const FlowAge ages[2],
                      const FlowDelay *delay)
{
    double objective_s = ns_to_seconds(stats->setup->objective_ns);
    double first_s = flow_age_p99_s(&ages[0]);
    double last_s = flow_age_p99_s(&ages[1]);

    if (first_s == 0 && last_s == 0) {
        mark_late_by_chance(stats, span, per_s, objective_s, delay);
        return;
    }

    FlowSpan late =
        part_beyond(span, first_s, last_s, objective_s - flow_delay_at(delay, FLOW_SCORE_P99));
    if (late.length_s == 0)
        return;

    /* Bursts of less than a tuple are late in turn. */
    stats->late_tuples += per_s * late.length_s;
    if (stats->late_tuples >= 0.5) {
        mark_span(stats->late, late);
        stats->late_tuples = MIN(stats->late_tuples - 1, 0);
    }
}

void flow_stats_add_latencies(FlowStats *stats, FlowSpan span, double per_s, const FlowAge ages[2],
                              const FlowDelay *delay)
{
    double tuples = per_s * span.length_s;
    gboolean is_last_wider =
        ages[1].oldest_s - ages[1].newest_s > ages[0].oldest_s - ages[0].newest_s;
    double old_share = flow_age_old_share(&ages[is_last_wider]);

    if (tuples == 0 || span.from_s < ns_to_seconds(stats->setup->warmup_ns))
        return;
    stats->latency_sum_s += tuples * ((ages[0].mean_s + ages[1].mean_s) / 2 + delay->mean_s);
    add_ramp(stats, ages[0].oldest_s, ages[1].oldest_s, tuples * old_share, delay);
    add_ramp(stats, ages[0].newest_s, ages[1].newest_s, tuples * (1 - old_share), delay);
}

void flow_stats_deliver(FlowStats *stats, FlowSpan span, double per_s, const FlowAge ages[2],
                        const FlowDelay *delay)
{
    if (stats->setup->objective_ns > 0 && span.from_s >= ns_to_seconds(stats->setup->warmup_ns)) {
        mark_late(stats, span, per_s, ages, delay);
        mark_span(stats->delivering, span);
    }
}

void flow_stats_drop(FlowStats *stats, FlowSpan span)
{
    if (stats->setup->objective_ns > 0)
        mark_span(stats->dropped, span);
}

/* A second is judged at its end. */
static void mark_ends(GArray *bits, FlowSpan span)
{
    mark(bits, floor(span.from_s + EDGE_S), floor(span.from_s + span.length_s + EDGE_S));
}

void flow_stats_wait(FlowStats *stats, FlowSpan span, const double oldest_s[2], gboolean broken)
{
    const double caught_up_s = 1;
    double objective_s = ns_to_seconds(stats->setup->objective_ns);
    double limit_s = objective_s > 0 ? objective_s : caught_up_s;
    FlowSpan overdue = part_beyond(span, oldest_s[0], oldest_s[1], limit_s);

    if (objective_s > 0 && overdue.length_s > 0)
        mark_ends(stats->late, overdue);
    if (overdue.length_s > 0)
        mark_ends(stats->behind, overdue);

    /* What happens just as a second ends does so before that is judged. */
    FlowSpan behind = broken ? span : overdue;
    if (broken || oldest_s[0] > limit_s + EDGE_S)
        mark_ends(stats->behind, (FlowSpan){behind.from_s - 2 * EDGE_S, behind.length_s});
}

void flow_stats_failure(FlowStats *stats, int64_t now_ns)
{
    if (now_ns >= stats->setup->warmup_ns)
        g_array_append_val(stats->failures_ns, now_ns);
}

/* The end of the last second that `bits` marks in this word, or `otherwise_ns`. */
static int64_t last_end_ns(int64_t word, uint64_t bits, int64_t otherwise_ns)
{
    return bits != 0 ? ((word + 1) * WORD_BITS - __builtin_clzll(bits)) * NS_PER_S : otherwise_ns;
}

/* A second that drops tuples counts once nothing has been delivered for longer than the objective.
 */
static double find_violation_s(const FlowStats *stats, int64_t now_ns, double *alerts)
{
    int64_t warmup_ns = stats->setup->warmup_ns;
    int64_t fed_ns = warmup_ns;
    int64_t total_ns = 0;
    int64_t alert_end_ns = -1;

    for (int64_t word = 0; word < MAX(stats->late->len, stats->dropped->len); word++) {
        uint64_t late = word_at(stats->late, word);
        uint64_t delivering = word_at(stats->delivering, word);

        for (uint64_t bits = late | (word_at(stats->dropped, word) & ~delivering); bits;
             bits &= bits - 1) {
            uint64_t bit = bits & -bits;
            int64_t start_ns = (word * WORD_BITS + __builtin_ctzll(bits)) * NS_PER_S;
            int64_t end_ns = MIN(now_ns, start_ns + NS_PER_S);
            int64_t starved_ns = end_ns - last_end_ns(word, delivering & (bit - 1), fed_ns);

            if (((late & bit) != 0 || starved_ns > stats->setup->objective_ns) &&
                end_ns > MAX(warmup_ns, start_ns)) {
                total_ns += end_ns - MAX(warmup_ns, start_ns);
                *alerts += start_ns != alert_end_ns ? 1 : 0;
                alert_end_ns = end_ns;
            }
        }
        fed_ns = last_end_ns(word, delivering, fed_ns);
    }
    return ns_to_seconds(total_ns);
}

double flow_stats_violation_s(const FlowStats *stats, int64_t now_ns)
{
    return find_violation_s(stats, now_ns, &(double){0});
}

/* The longest time from a failure to the end of a second at which nothing was behind. */
static double recovery_s(const FlowStats *stats, int64_t now_ns)
{
    int64_t longest_ns = 0;
    int64_t second = 0;

    for (guint i = 0; i < stats->failures_ns->len; i++) {
        int64_t failure_ns = g_array_index(stats->failures_ns, int64_t, i);

        second = MAX(second, failure_ns / NS_PER_S);
        while (is_marked(stats->behind, second))
            second++;
        longest_ns = MAX(longest_ns, MIN(now_ns, (second + 1) * NS_PER_S) - failure_ns);
    }
    return ns_to_seconds(longest_ns);
}

/* Only the shape of the histogram matters, so its counts are large whatever the tuples number. */
static void fill_histogram(const FlowStats *stats, OrcaHistogram *histogram)
{
    const double total_count = 1e12;
    double tuples = 0;

    for (uint32_t bucket = 0; bucket < ORCA_HISTOGRAM_BUCKETS; bucket++)
        tuples += stats->latencies[bucket];
    if (tuples < 0.5)
        return;

    for (uint32_t bucket = 0; bucket < ORCA_HISTOGRAM_BUCKETS; bucket++) {
        uint64_t count = (uint64_t)(stats->latencies[bucket] / tuples * total_count);
        if (count == 0)
            continue;
        if (bucket - histogram->first >= histogram->width)
            orca_histogram_widen(histogram, bucket);
        histogram->counts[bucket - histogram->first] = count;
        histogram->total += count;
    }
    histogram->sum_ns = stats->latency_sum_s * NS_PER_S / tuples * (double)histogram->total;
}

static uint64_t whole(double tuples)
{
    return (uint64_t)llround(CLAMP(tuples, 0, 0x1p62));
}

/* The largest outcome takes up the rounding, unless there is more than that to take up. */
static OrcaBooks whole_books(const FlowStats *stats, double pending)
{
    const FlowBooks *fluid = &stats->books;
    OrcaBooks books = {
        .offered = whole(stats->offered),
        .created = whole(fluid->created),
        .delivered = whole(fluid->delivered),
        .filtered = whole(fluid->filtered),
        .shed = whole(fluid->shed),
        .lost = whole(fluid->lost),
        .pending = whole(pending),
    };
    uint64_t *outcomes[] = {&books.delivered, &books.filtered, &books.shed, &books.lost,
                            &books.pending};
    uint64_t **largest = outcomes;
    double came = stats->offered + fluid->created;
    double went = fluid->delivered + fluid->filtered + fluid->shed + fluid->lost + pending;
    uint64_t left = books.offered + books.created;

    if (fabs(came - went) > 0.5 + BALANCE_TOLERANCE * came)
        return books;
    for (size_t i = 0; i < G_N_ELEMENTS(outcomes); i++)
        largest = *outcomes[i] > **largest ? &outcomes[i] : largest;
    for (size_t i = 0; i < G_N_ELEMENTS(outcomes); i++) {
        *outcomes[i] = &outcomes[i] == largest ? 0 : MIN(*outcomes[i], left);
        left -= *outcomes[i];
    }
    **largest = left;
    return books;
}

gboolean flow_stats_record(FlowStats *stats, double pending, int64_t now_ns, OrcaRecorder *recorder,
                           GError **error)
{
    OrcaStats rounded;

    orca_stats_init(&rounded, 0, 0);
    rounded.books = whole_books(stats, pending);
    rounded.backlog_peak = whole(stats->backlog_peak);
    fill_histogram(stats, &rounded.latency);
    gboolean balanced = orca_stats_record(&rounded, now_ns, recorder, error);
    orca_stats_clear(&rounded);

    orca_record_figure(recorder, now_ns, (OrcaFigure){"latency_is_estimate", 1});
    if (stats->setup->objective_ns > 0) {
        double alerts = round(stats->chance_alerts);
        double outside_s = find_violation_s(stats, now_ns, &alerts);

        orca_record_figure(recorder, now_ns, (OrcaFigure){"slo_violation_s", outside_s});
        orca_record_figure(recorder, now_ns, (OrcaFigure){"alerts", alerts});
    }
    if (stats->failures_ns->len > 0)
        orca_record_figure(recorder, now_ns, (OrcaFigure){"recovery_s", recovery_s(stats, now_ns)});
    return balanced;
}
