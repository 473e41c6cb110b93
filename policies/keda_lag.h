/* The lag that KEDA's Kafka scaler, release 2.20, reports to its HPA. */
#ifndef POLICIES_KEDA_LAG_H
#define POLICIES_KEDA_LAG_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    const char *topic; /* a source's name, or "" for all */
    double threshold;
    bool allows_idle_consumers;
    bool excludes_persistent_lag;
    bool limits_to_partitions_with_lag;
    bool distributes_evenly;
} KedaKafka;

typedef struct {
    double lag;
    double lag_with_persistent; /* what activation goes by */
    uint32_t partitions;        /* 0 if the sources state none */
    uint32_t partitions_with_lag;
} KedaLag;

typedef struct {
    bool seen;
    double committed_offset;
} KedaPartition;

/* Lag is persistent if the partition's offset has not moved since it was last looked at. */
static inline void keda_add_partition(const KedaKafka *kafka, KedaLag *total,
                                      KedaPartition *partition, double lag, double committed_offset)
{
    bool is_excluded = kafka->excludes_persistent_lag && partition->seen &&
                       partition->committed_offset == committed_offset && !isnan(lag);

    *partition = (KedaPartition){true, committed_offset};
    total->lag += is_excluded ? 0 : lag;
    total->lag_with_persistent += lag;
    total->partitions++;
    total->partitions_with_lag += !is_excluded && lag > 0;
}

/* The fewest consumers that divide the partitions evenly and keep each within the threshold. */
static inline uint32_t keda_even_consumers(double lag, uint32_t partitions, double threshold)
{
    uint32_t consumers = 1;

    while (consumers < partitions && (partitions % consumers != 0 || consumers * threshold < lag))
        consumers++;
    return consumers;
}

static inline double keda_reported_lag(const KedaKafka *kafka, KedaLag total)
{
    double most =
        kafka->limits_to_partitions_with_lag ? total.partitions_with_lag : total.partitions;

    if (total.partitions == 0 || isnan(total.lag))
        return total.lag;
    if (kafka->distributes_evenly)
        return kafka->threshold *
               keda_even_consumers(total.lag, total.partitions, kafka->threshold);
    if (!kafka->allows_idle_consumers && floor(total.lag / kafka->threshold) > most)
        return most * kafka->threshold;
    return total.lag;
}

#endif
