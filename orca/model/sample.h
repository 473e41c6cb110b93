/* The metrics of one replica of one operator at one moment. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef enum {
    ORCA_TUPLES_OFFERED, /* a source's arrivals, each counted once, even while its PE is down */
    ORCA_TUPLES_IN,
    ORCA_TUPLES_OUT,
    ORCA_BYTES_IN,
    ORCA_BYTES_OUT,
    ORCA_BUSY_S, /* its own share of its thread's time, without operators fused behind it */
    ORCA_CPU_S,
    ORCA_BLOCKED_S,
    ORCA_FINAL_PUNCTUATIONS,
    ORCA_QUEUE_SIZE, /* the first gauge */
    ORCA_BACKLOG,
    ORCA_PARALLELISM,
    ORCA_LATENCY_MEAN_S, /* of what a sink took during the last push period */
    ORCA_LATENCY_P99_S,
    ORCA_BUILTIN_COUNT,
} OrcaBuiltin;

#define ORCA_COUNTER_COUNT ORCA_QUEUE_SIZE

/* By OrcaBuiltin, then NULL. */
extern const char *const orca_builtin_names[ORCA_BUILTIN_COUNT + 1];

/* An operator's own metric, or a metric of one of its ports. An operator with one input, or one
 * output, sends no readings for that port: they equal its own. */
typedef struct {
    const char *name; /* interned */
    int32_t port;     /* -1 for the operator; the name tells input from output */
    gboolean counter;
    double value;
} OrcaReading;

/* A PE counts from zero each time that it starts. The site adds up its incarnations, so in what
 * leaves the site, counters run from the job's submission. */
typedef struct {
    uint32_t vertex;
    uint32_t replica;
    int64_t sampled_ns;                /* negative if the replica has pushed nothing yet */
    int64_t started_ns;                /* when this incarnation began to run; set by the site */
    double values[ORCA_BUILTIN_COUNT]; /* NaN where it has no such metric */
    double
        in_hand; /* tuples in service or in its outboxes; for the site, which does not pass it on */
    uint32_t reading_count;
    OrcaReading *readings;
} OrcaSample;
