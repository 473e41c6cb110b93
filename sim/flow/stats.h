/* A fluid run's statistics: the books (tuples by outcome), latencies, and the seconds that missed
 * the objective. */
#pragma once

#include "orca/model/setup.h"
#include "orca/site/record.h"
#include "sim/flow/latency.h"

typedef struct {
    double created;
    double delivered;
    double filtered;
    double shed;
    double lost;
} FlowBooks;

static inline void flow_books_add(FlowBooks *into, const FlowBooks *each, double times)
{
    into->created += each->created * times;
    into->delivered += each->delivered * times;
    into->filtered += each->filtered * times;
    into->shed += each->shed * times;
    into->lost += each->lost * times;
}

/* A stretch of time in which no rate changes. None crosses the end of the warm-up. */
typedef struct {
    double from_s;
    double length_s;
} FlowSpan;

typedef struct {
    FlowBooks books;
    double offered;
    double backlog_peak;

    /* The rest is private. */
    const OrcaSetup *setup;
    double *latencies; /* tuples, by the bucket of an OrcaHistogram */
    double latency_sum_s;
    double late_tuples;   /* that have not yet made a second late */
    double late_carry_s;  /* seconds that are late by chance and have not been marked yet */
    double chance_alerts; /* more than `late` shows, which has such seconds side by side */
    GArray *late;         /* these four have a bit for each second */
    GArray *behind;       /* a tuple was overdue, or a PE was down */
    GArray *delivering;   /* tuples were delivered */
    GArray *dropped;      /* tuples were shed or lost */
    GArray *failures_ns;
} FlowStats;

FlowStats *flow_stats_new(const OrcaSetup *setup);
void flow_stats_free(FlowStats *stats);

/* Tuples reach a sink, with the `ages` of the span's two ends. The first counts their latencies,
 * and the second holds the seconds against the objective. Neither touches the books. */
void flow_stats_add_latencies(FlowStats *stats, FlowSpan span, double per_s, const FlowAge ages[2],
                              const FlowDelay *delay);
void flow_stats_deliver(FlowStats *stats, FlowSpan span, double per_s, const FlowAge ages[2],
                        const FlowDelay *delay);

/* The oldest pending tuple of some place has these ages at the span's ends. With `broken`, a PE
 * there has died and does not yet run again. */
void flow_stats_wait(FlowStats *stats, FlowSpan span, const double oldest_s[2], gboolean broken);

/* Tuples are shed or lost. It does not touch the books. */
void flow_stats_drop(FlowStats *stats, FlowSpan span);

void flow_stats_failure(FlowStats *stats, int64_t now_ns);

double flow_stats_violation_s(const FlowStats *stats, int64_t now_ns);

/* Records the summary in whole tuples. Fails if more than rounding keeps it from balancing. */
gboolean flow_stats_record(FlowStats *stats, double pending, int64_t now_ns, OrcaRecorder *recorder,
                           GError **error);
