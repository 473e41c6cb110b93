/* A run's statistics: the books (tuples by outcome, which must balance), latencies, and which
 * seconds missed the objective.
 *
 * Every world ends with one, merged from as many as it has threads. docs/model.md defines the
 * figures. */
#pragma once

#include "orca/pe/histogram.h"
#include "orca/site/record.h"

/* offered + created = delivered + filtered + shed + lost + pending */
typedef struct {
    uint64_t offered; /* by sources' logs */
    uint64_t created;
    uint64_t delivered;
    uint64_t filtered;
    uint64_t shed;
    uint64_t lost;
    uint64_t pending; /* set by the world at the end, from what it finds */

    /* Lanes also count what they take and give, so a world can tell what a killed process held:
     * taken + received + unpacked + created - delivered - filtered - shed - lost - sent - packed */
    uint64_t taken; /* from logs */
    uint64_t sent;
    uint64_t received;
    uint64_t packed;
    uint64_t unpacked;

    uint64_t replayed; /* of `created`: put back into logs, to be read again */
} OrcaBooks;

void orca_books_add(OrcaBooks *into, const OrcaBooks *from);

typedef struct {
    OrcaBooks books;
    uint64_t backlog_peak; /* after the warm-up; set by the world, and merged by maximum */
    int64_t warmup_ns;
    int64_t objective_ns; /* 0 for none */
    OrcaHistogram latency;

    /* Private. */
    GArray *seconds;
    guint settled_count;        /* of `seconds`: those that `settled_violation_s` covers */
    double settled_violation_s; /* as orca_stats_violation_so_far() last gave it */
    int64_t settled_delivered_ns;
    uint64_t dropped_seen;
    GArray *failures_ns;
} OrcaStats;

void orca_stats_init(OrcaStats *stats, int64_t warmup_ns, int64_t objective_ns);
void orca_stats_clear(OrcaStats *stats);

/* Of the second that `now_ns` is in: `count` tuples were delivered, `late` of them later than the
 * objective. Lanes do this themselves. */
void orca_stats_count_late(OrcaStats *stats, int64_t now_ns, uint64_t count, uint64_t late);

/* Notes the latency of one delivered tuple. It does not touch the books. */
static inline void orca_stats_latency(OrcaStats *stats, int64_t now_ns, int64_t latency_ns)
{
    if (now_ns < stats->warmup_ns)
        return;
    orca_histogram_add(&stats->latency, latency_ns, 1);
    if (stats->objective_ns > 0)
        orca_stats_count_late(stats, now_ns, 1, latency_ns > stats->objective_ns);
}

/* Call at each whole second, from any number of places, with the earliest due time of what is
 * pending there (NEVER_NS for nothing), and whether a PE that failed does not yet run again. It
 * may be skipped while there is no objective and nothing to recover from. Returns whether this
 * place is still behind. */
gboolean orca_stats_inspect(OrcaStats *stats, int64_t now_ns, int64_t oldest_due_ns,
                            gboolean broken);

/* Call before an inspection if the books are kept outside the OrcaStats. It notes whether they have
 * shed or lost tuples since `*dropped_seen`, which it keeps. */
void orca_stats_watch_drops(OrcaStats *stats, int64_t now_ns, const OrcaBooks *books,
                            uint64_t *dropped_seen);

/* A PE died at this time, which starts a recovery. */
void orca_stats_failure(OrcaStats *stats, int64_t now_ns);

/* slo_violation_s up to the last second that has been inspected, for statistics that are filled in
 * time order. Each call looks only at what is new. */
double orca_stats_violation_so_far(OrcaStats *stats, int64_t now_ns);

/* For another process of the same program. Merging is FALSE, and changes nothing, on bad bytes. */
GBytes *orca_stats_pack(const OrcaStats *stats);
gboolean orca_stats_merge_packed(OrcaStats *into, GBytes *packed);

/* Records the tuple counts, backlog_peak, the latencies, slo_violation_s and recovery_s, leaving
 * out those that have no value. Then fails if the books do not balance. */
gboolean orca_stats_record(const OrcaStats *stats, int64_t now_ns, OrcaRecorder *recorder,
                           GError **error);
