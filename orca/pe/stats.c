/* Keeps, merges and records a run's statistics. */
#include "orca/pe/stats.h"

#include <inttypes.h>
#include <math.h>

#include "base/each.h"
#include "base/error.h"
#include "base/quantity.h"

/* Without an objective, a job has caught up when nothing pending is older than this. */
#define CAUGHT_UP_NS NS_PER_S

typedef struct {
    uint64_t delivered;
    uint64_t late;
    uint32_t number;
    uint8_t overdue;  /* at its end, a pending tuple was older than the objective */
    uint8_t behind;   /* or, at its end, the run had not recovered */
    uint16_t dropped; /* a tuple was shed or lost in it */
} Second;

typedef struct {
    OrcaBooks books;
    uint64_t backlog_peak;
    uint64_t total;
    double sum_ns;
    uint32_t first;
    uint32_t width;
    uint32_t second_count;
    uint32_t failure_count;
} PackedHead;

void orca_books_add(OrcaBooks *into, const OrcaBooks *from)
{
    into->offered += from->offered;
    into->created += from->created;
    into->delivered += from->delivered;
    into->filtered += from->filtered;
    into->shed += from->shed;
    into->lost += from->lost;
    into->pending += from->pending;
    into->taken += from->taken;
    into->sent += from->sent;
    into->received += from->received;
    into->packed += from->packed;
    into->unpacked += from->unpacked;
    into->replayed += from->replayed;
}

void orca_stats_init(OrcaStats *stats, int64_t warmup_ns, int64_t objective_ns)
{
    *stats = (OrcaStats){
        .warmup_ns = warmup_ns,
        .objective_ns = objective_ns,
        .settled_delivered_ns = warmup_ns,
        .seconds = g_array_new(FALSE, FALSE, sizeof(Second)),
        .failures_ns = g_array_new(FALSE, FALSE, sizeof(int64_t)),
    };
}

void orca_stats_clear(OrcaStats *stats)
{
    orca_histogram_clear(&stats->latency);
    g_clear_pointer(&stats->seconds, g_array_unref);
    g_clear_pointer(&stats->failures_ns, g_array_unref);
}

/* Seconds are listed as they come, and may be listed twice; fold() puts that right. */
static Second *second_of(OrcaStats *stats, int64_t time_ns)
{
    GArray *seconds = stats->seconds;
    Second fresh = {.number = (uint32_t)(time_ns / NS_PER_S)};

    if (seconds->len == 0 ||
        g_array_index(seconds, Second, seconds->len - 1).number != fresh.number)
        g_array_append_val(seconds, fresh);
    return &g_array_index(seconds, Second, seconds->len - 1);
}

void orca_stats_count_late(OrcaStats *stats, int64_t now_ns, uint64_t count, uint64_t late)
{
    Second *second = second_of(stats, now_ns);

    second->delivered += count;
    second->late += late;
}

void orca_stats_watch_drops(OrcaStats *stats, int64_t now_ns, const OrcaBooks *books,
                            uint64_t *dropped_seen)
{
    uint64_t dropped = books->shed + books->lost;

    if (dropped > *dropped_seen && stats->objective_ns > 0 && now_ns >= NS_PER_S)
        second_of(stats, now_ns - NS_PER_S)->dropped = TRUE;
    *dropped_seen = dropped;
}

gboolean orca_stats_inspect(OrcaStats *stats, int64_t now_ns, int64_t oldest_due_ns,
                            gboolean broken)
{
    int64_t age_ns = now_ns - oldest_due_ns;
    gboolean overdue = stats->objective_ns > 0 && age_ns > stats->objective_ns;
    gboolean behind = broken || (stats->objective_ns > 0 ? overdue : age_ns > CAUGHT_UP_NS);

    orca_stats_watch_drops(stats, now_ns, &stats->books, &stats->dropped_seen);
    if (behind && now_ns >= NS_PER_S) {
        Second *second = second_of(stats, now_ns - NS_PER_S);

        second->overdue |= overdue ? 1 : 0;
        second->behind = TRUE;
    }
    return behind;
}

void orca_stats_failure(OrcaStats *stats, int64_t now_ns)
{
    g_array_append_val(stats->failures_ns, now_ns);
}

static void append(GByteArray *bytes, const void *data, size_t size)
{
    g_byte_array_append(bytes, data, (guint)size);
}

GBytes *orca_stats_pack(const OrcaStats *stats)
{
    const OrcaHistogram *latency = &stats->latency;
    PackedHead head = {stats->books,        stats->backlog_peak,    latency->total,
                       latency->sum_ns,     latency->first,         latency->width,
                       stats->seconds->len, stats->failures_ns->len};
    GByteArray *bytes = g_byte_array_new();

    append(bytes, &head, sizeof head);
    append(bytes, latency->counts, head.width * sizeof(uint64_t));
    append(bytes, stats->seconds->data, head.second_count * sizeof(Second));
    append(bytes, stats->failures_ns->data, head.failure_count * sizeof(int64_t));
    return g_byte_array_free_to_bytes(bytes);
}

gboolean orca_stats_merge_packed(OrcaStats *into, GBytes *packed)
{
    size_t size = 0;
    const uint8_t *data = g_bytes_get_data(packed, &size);
    PackedHead head;

    if (size < sizeof head)
        return FALSE;
    memcpy(&head, data, sizeof head);

    size_t counts_size = head.width * sizeof(uint64_t);
    size_t seconds_size = head.second_count * sizeof(Second);
    if ((uint64_t)head.first + head.width > ORCA_HISTOGRAM_BUCKETS ||
        size != sizeof head + counts_size + seconds_size + head.failure_count * sizeof(int64_t))
        return FALSE;

    data += sizeof head;
    g_autofree uint64_t *counts = g_memdup2(data, counts_size);
    orca_books_add(&into->books, &head.books);
    into->backlog_peak = MAX(into->backlog_peak, head.backlog_peak);
    orca_histogram_merge(&into->latency,
                         &(OrcaHistogram){counts, head.first, head.width, head.total, head.sum_ns});
    g_array_append_vals(into->seconds, data + counts_size, head.second_count);
    g_array_append_vals(into->failures_ns, data + counts_size + seconds_size, head.failure_count);
    return TRUE;
}

static gint compare_seconds(gconstpointer a, gconstpointer b)
{
    uint32_t first = ((const Second *)a)->number;
    uint32_t second = ((const Second *)b)->number;

    return (first > second) - (first < second);
}

/* The seconds in order, each once. */
static GArray *fold(GArray *listed)
{
    GArray *seconds = g_array_copy(listed);
    guint kept = 0;

    g_array_sort(seconds, compare_seconds);
    for (guint i = 0; i < seconds->len; i++) {
        Second *all = (Second *)seconds->data;

        if (kept == 0 || all[kept - 1].number != all[i].number) {
            all[kept++] = all[i];
            continue;
        }
        all[kept - 1].delivered += all[i].delivered;
        all[kept - 1].late += all[i].late;
        all[kept - 1].overdue |= all[i].overdue;
        all[kept - 1].behind |= all[i].behind;
        all[kept - 1].dropped |= all[i].dropped;
    }
    return g_array_set_size(seconds, kept);
}

/* A second's p99 is above the objective just when more than 1% of its tuples are. `*delivered_ns`
 * is the end of the last second that had a delivery. */
static double violation_s(const OrcaStats *stats, const GArray *seconds, int64_t now_ns,
                          int64_t *delivered_ns, uint64_t *violations)
{
    int64_t total_ns = 0;
    int64_t violation_end_ns = -1;

    FOR_EACH_VALUE (const Second, second, seconds) {
        int64_t start_ns = MAX(stats->warmup_ns, second->number * NS_PER_S);
        int64_t end_ns = MIN(now_ns, (second->number + INT64_C(1)) * NS_PER_S);

        if (second->delivered > 0)
            *delivered_ns = end_ns;

        gboolean only_drops = second->dropped && end_ns - *delivered_ns > stats->objective_ns;
        if ((only_drops || second->overdue || second->late > second->delivered / 100) &&
            end_ns > start_ns) {
            total_ns += end_ns - start_ns;
            *violations += start_ns != violation_end_ns ? 1 : 0;
            violation_end_ns = end_ns;
        }
    }
    return ns_to_seconds(total_ns);
}

double orca_stats_violation_so_far(OrcaStats *stats, int64_t now_ns)
{
    g_autoptr(GArray) fresh = g_array_new(FALSE, FALSE, sizeof(Second));

    for (; stats->settled_count < stats->seconds->len; stats->settled_count++) {
        const Second *second = &g_array_index(stats->seconds, Second, stats->settled_count);
        if ((second->number + INT64_C(1)) * NS_PER_S >= now_ns)
            break;
        g_array_append_vals(fresh, second, 1);
    }

    g_autoptr(GArray) folded = fold(fresh);
    stats->settled_violation_s +=
        violation_s(stats, folded, now_ns, &stats->settled_delivered_ns, &(uint64_t){0});
    return stats->settled_violation_s;
}

/* The end of the first second, from the failure's own on, at which the run was not behind. */
static int64_t recovered_ns(GArray *seconds, int64_t failure_ns)
{
    Second wanted = {.number = (uint32_t)(failure_ns / NS_PER_S)};
    guint at = 0;

    if (g_array_binary_search(seconds, &wanted, compare_seconds, &at))
        for (; at < seconds->len; at++, wanted.number++)
            if (g_array_index(seconds, Second, at).number != wanted.number ||
                !g_array_index(seconds, Second, at).behind)
                break;
    return (wanted.number + INT64_C(1)) * NS_PER_S;
}

static double recovery_s(const OrcaStats *stats, GArray *seconds, int64_t now_ns)
{
    double longest_s = NAN;

    for (guint i = 0; i < stats->failures_ns->len; i++) {
        int64_t failure_ns = g_array_index(stats->failures_ns, int64_t, i);

        if (failure_ns < stats->warmup_ns || failure_ns > now_ns)
            continue;

        int64_t end_ns = recovered_ns(seconds, failure_ns);
        longest_s = fmax(longest_s, ns_to_seconds(MIN(end_ns, now_ns) - failure_ns));
    }
    return longest_s;
}

static gboolean check_books(const OrcaBooks *books, GError **error)
{
    uint64_t came = books->offered + books->created;
    uint64_t went = books->delivered + books->filtered + books->shed + books->lost + books->pending;

    if (came == went)
        return TRUE;
    return spyhop_run_broke(error,
                            "the books do not balance: %" PRIu64 " tuples were offered or created, "
                            "but %" PRIu64 " are accounted for; this is a bug in Spyhop, so do "
                            "not trust this run, and please report it with the scenario",
                            came, went);
}

gboolean orca_stats_record(const OrcaStats *stats, int64_t now_ns, OrcaRecorder *recorder,
                           GError **error)
{
    const OrcaBooks *books = &stats->books;
    g_autoptr(GArray) seconds = fold(stats->seconds);
    int64_t delivered_ns = stats->warmup_ns;
    uint64_t violations = 0;
    double outside_s = violation_s(stats, seconds, now_ns, &delivered_ns, &violations);
    const OrcaFigure figures[] = {
        {"tuples_offered", (double)books->offered},
        {"tuples_created", (double)books->created},
        {"tuples_delivered", (double)books->delivered},
        {"tuples_filtered", (double)books->filtered},
        {"tuples_shed", (double)books->shed},
        {"tuples_lost", (double)books->lost},
        {"tuples_pending", (double)books->pending},
        {"tuples_replayed", books->replayed > 0 ? (double)books->replayed : NAN},
        {"backlog_peak", (double)stats->backlog_peak},
        {"latency_mean_s", orca_histogram_mean_s(&stats->latency)},
        {"latency_p50_s", orca_histogram_quantile_s(&stats->latency, 0.5)},
        {"latency_p99_s", orca_histogram_quantile_s(&stats->latency, 0.99)},
        {"slo_violation_s", stats->objective_ns > 0 ? outside_s : NAN},
        {"alerts", stats->objective_ns > 0 ? (double)violations : NAN},
        {"recovery_s", recovery_s(stats, seconds, now_ns)},
    };

    for (size_t i = 0; recorder != NULL && i < G_N_ELEMENTS(figures); i++)
        orca_record_figure(recorder, now_ns, figures[i]);
    return check_books(books, error);
}
