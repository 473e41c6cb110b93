/* The triggers of a ScaledObject: their params, and the value that each has now. */
#ifndef POLICIES_KEDA_TRIGGERS_H
#define POLICIES_KEDA_TRIGGERS_H

#include "cron.h"
#include "hpa.h"
#include "keda_lag.h"

/* clang-format off */
#define KEDA_METRIC_TYPE(prefix)                                                                   \
    {prefix "metricType", ORCA_PARAM_CHOICE, "AverageValue", "whether that is per replica", 0, 0,  \
     "AverageValue,Value"}

#define KEDA_KAFKA_PARAMS(prefix, threshold)                                                       \
    {prefix "lagThreshold", ORCA_PARAM_INTEGER, threshold, "the lag to aim for", 1, 1e15, NULL},   \
    KEDA_METRIC_TYPE(prefix),                                                                      \
    {prefix "activationLagThreshold", ORCA_PARAM_INTEGER, "0", "the lag above which it is active", \
     0, 1e15, NULL},                                                                               \
    {prefix "topic", ORCA_PARAM_TEXT, "", "the source whose lag counts; else all", 0, 0, NULL},    \
    {prefix "allowIdleConsumers", ORCA_PARAM_BOOLEAN, "false", "go past the number of partitions", \
     0, 0, NULL},                                                                                  \
    {prefix "excludePersistentLag", ORCA_PARAM_BOOLEAN, "false",                                   \
     "leave out partitions whose offset stands still", 0, 0, NULL},                                \
    {prefix "limitToPartitionsWithLag", ORCA_PARAM_BOOLEAN, "false",                               \
     "at most a replica for each of those", 0, 0, NULL},                                           \
    {prefix "ensureEvenDistributionOfPartitions", ORCA_PARAM_BOOLEAN, "false",                     \
     "ask only for divisors of the partitions", 0, 0, NULL}

#define KEDA_CPU_PARAMS                                                                            \
    {"cpu.value", ORCA_PARAM_NUMBER, "", "a CPU trigger's target", 1e-3, 1e6, NULL},               \
    {"cpu.metricType", ORCA_PARAM_CHOICE, "Utilization", "percent of the request, or cores", 0, 0, \
     "Utilization,AverageValue"}

#define KEDA_METRIC_PARAMS(prefix)                                                                 \
    {prefix "name", ORCA_PARAM_TEXT, "", "a trigger on this metric", 0, 0, NULL},                  \
    {prefix "threshold", ORCA_PARAM_NUMBER, "", "the value to aim for", 1e-9, 1e15, NULL},         \
    KEDA_METRIC_TYPE(prefix),                                                                      \
    {prefix "activationThreshold", ORCA_PARAM_NUMBER, "0", "the value above which it is active",   \
     0, 0, NULL}

#define KEDA_CRON_PARAMS(prefix)                                                                   \
    {prefix "desiredReplicas", ORCA_PARAM_INTEGER, "", "a cron trigger's replicas", 1, 1e6, NULL}, \
    {prefix "start", ORCA_PARAM_TEXT, "", "from when, like 0 8 * * 1-5", 0, 0, NULL},              \
    {prefix "end", ORCA_PARAM_TEXT, "", "until when", 0, 0, NULL}

#define KEDA_TRIGGER_PARAMS                                                                        \
    {"kafka", ORCA_PARAM_BOOLEAN, "true", "false leaves out the first Kafka trigger", 0, 0, NULL}, \
    KEDA_KAFKA_PARAMS("", "10"), KEDA_KAFKA_PARAMS("kafka2.", ""), KEDA_CPU_PARAMS,                \
    KEDA_METRIC_PARAMS("metric."), KEDA_METRIC_PARAMS("metric2."), KEDA_CRON_PARAMS("cron."),      \
    KEDA_CRON_PARAMS("cron2."), KEDA_CRON_PARAMS("cron3."), CRON_CLOCK_PARAMS
/* clang-format on */

enum {
    KEDA_MAX_TRIGGERS = 8
};

typedef enum {
    KEDA_KAFKA,
    KEDA_CPU,
    KEDA_METRIC,
    KEDA_CRON,
} KedaTriggerType;

typedef struct {
    KedaTriggerType type;
    HpaMetric metric;
    double activation;
    KedaKafka kafka;
    Cron start;
    Cron end;
    int64_t next_start_s;
    int64_t next_end_s;
    double desired_replicas;
} KedaTrigger;

typedef struct {
    double value; /* NaN if it failed */
    bool is_active;
} KedaReading;

static inline HpaTargetType keda_metric_type(Orca *orca, const char *prefix)
{
    return hpa_param(orca, prefix, "metricType")->number != 0 ? HPA_VALUE : HPA_AVERAGE_VALUE;
}

/* Each of these returns whether the params ask for the trigger. */
static inline bool keda_parse_kafka(Orca *orca, const char *prefix, KedaTrigger *trigger)
{
    KedaKafka kafka = {
        hpa_param(orca, prefix, "topic")->text,
        hpa_param(orca, prefix, "lagThreshold")->number,
        hpa_param(orca, prefix, "allowIdleConsumers")->number != 0,
        hpa_param(orca, prefix, "excludePersistentLag")->number != 0,
        hpa_param(orca, prefix, "limitToPartitionsWithLag")->number != 0,
        hpa_param(orca, prefix, "ensureEvenDistributionOfPartitions")->number != 0,
    };

    if (kafka.limits_to_partitions_with_lag &&
        (kafka.allows_idle_consumers || kafka.distributes_evenly))
        orca_give_up(orca, "KEDA does not take limitToPartitionsWithLag with allowIdleConsumers or "
                           "ensureEvenDistributionOfPartitions; keep one of them");
    *trigger = (KedaTrigger){KEDA_KAFKA,
                             {"lag", keda_metric_type(orca, prefix), kafka.threshold},
                             hpa_param(orca, prefix, "activationLagThreshold")->number,
                             .kafka = kafka};
    return *prefix == '\0' ? orca_param(orca, "kafka")->number != 0 : kafka.threshold > 0;
}

static inline bool keda_parse_cpu(Orca *orca, const char *prefix, KedaTrigger *trigger)
{
    double value = hpa_param(orca, prefix, "value")->number;

    *trigger = (KedaTrigger){KEDA_CPU, .metric = {"cpu_s", HPA_UTILIZATION, value / 100}};
    if (hpa_param(orca, prefix, "metricType")->number != 0)
        trigger->metric = (HpaMetric){"cpu_s", HPA_PODS, value};
    return value > 0;
}

static inline bool keda_parse_metric(Orca *orca, const char *prefix, KedaTrigger *trigger)
{
    HpaMetric metric = {hpa_param(orca, prefix, "name")->text, keda_metric_type(orca, prefix),
                        hpa_param(orca, prefix, "threshold")->number};

    if (*metric.name != '\0' && metric.target == 0)
        orca_give_up(orca, "%sname has no threshold; give %sthreshold", prefix, prefix);
    *trigger = (KedaTrigger){KEDA_METRIC, metric,
                             .activation = hpa_param(orca, prefix, "activationThreshold")->number};
    return *metric.name != '\0';
}

static inline bool keda_parse_cron(Orca *orca, const char *prefix, KedaTrigger *trigger)
{
    const char *start = hpa_param(orca, prefix, "start")->text;
    const char *end = hpa_param(orca, prefix, "end")->text;

    *trigger =
        (KedaTrigger){KEDA_CRON,
                      {"cron", HPA_AVERAGE_VALUE, 1},
                      .desired_replicas = hpa_param(orca, prefix, "desiredReplicas")->number};
    if (*start == '\0' && *end == '\0' && trigger->desired_replicas == 0)
        return false;

    const char *after_start = cron_parse(start, false, &trigger->start);
    const char *after_end = cron_parse(end, false, &trigger->end);
    if (after_start == NULL || *after_start != '\0' || after_end == NULL || *after_end != '\0' ||
        strcmp(start, end) == 0 || trigger->desired_replicas == 0)
        orca_give_up(orca,
                     "cannot use the cron trigger from '%s' to '%s'; give %sdesiredReplicas, and a "
                     "start and an end that differ, of five fields like 0 8 * * 1-5",
                     start, end, prefix);
    return true;
}

/* Returns how many there are. */
static inline uint32_t keda_parse_triggers(Orca *orca, KedaTrigger *triggers)
{
    static const struct {
        const char *prefix;
        bool (*parse)(Orca *orca, const char *prefix, KedaTrigger *trigger);
    } places[KEDA_MAX_TRIGGERS] = {
        {"", keda_parse_kafka},         {"kafka2.", keda_parse_kafka},   {"cpu.", keda_parse_cpu},
        {"metric.", keda_parse_metric}, {"metric2.", keda_parse_metric}, {"cron.", keda_parse_cron},
        {"cron2.", keda_parse_cron},    {"cron3.", keda_parse_cron},
    };
    uint32_t count = 0;

    for (size_t i = 0; i < KEDA_MAX_TRIGGERS; i++)
        count += places[i].parse(orca, places[i].prefix, &triggers[count]);
    if (count == 0)
        orca_give_up(orca, "it has no trigger that is modelled; use kafka=true, or name one of the "
                           "scenario's metrics with metric.name and metric.threshold");
    return count;
}

static inline double keda_partition_value(Orca *orca, const OrcaStage *source, const char *metric,
                                          uint32_t partition)
{
    char name[48];

    (void)snprintf(name, sizeof name, "%s[%u]", metric, partition);
    return orca_value(orca, source->id, name);
}

/* `partitions` has a place for each of the job's. Offsets are whole, unlike the flow engine's lag.
 */
static inline KedaReading keda_read_kafka(Orca *orca, const KedaTrigger *trigger,
                                          const OrcaSurvey *job, KedaPartition *partitions)
{
    const KedaKafka *kafka = &trigger->kafka;
    bool by_partition = kafka->excludes_persistent_lag || kafka->limits_to_partitions_with_lag;
    bool found = false;
    KedaLag total = {0};

    for (const OrcaStage *const *each = job->stages; *each; each++) {
        const OrcaStage *source = *each;
        if (*kafka->topic != '\0' ? strcmp(kafka->topic, source->name) != 0 : isnan(source->lag))
            continue;
        found = true;
        for (uint32_t i = 0; by_partition && i < source->partitions; i++)
            keda_add_partition(kafka, &total, partitions++,
                               round(keda_partition_value(orca, source, "lag", i)),
                               keda_partition_value(orca, source, "committed_offset", i));
        if (!by_partition || source->partitions == 0) {
            total.lag += round(source->lag);
            total.lag_with_persistent += round(source->lag);
            total.partitions += source->partitions;
        }
    }
    if (!found || (*kafka->topic == '\0' && isnan(job->lag)))
        return (KedaReading){NAN, false};
    return (KedaReading){keda_reported_lag(kafka, total),
                         total.lag_with_persistent > trigger->activation};
}

/* It is active unless its next start comes before its next end. */
static inline KedaReading keda_read_cron(KedaTrigger *trigger, int64_t time_s)
{
    if (time_s >= trigger->next_start_s)
        trigger->next_start_s = cron_next(&trigger->start, time_s);
    if (time_s >= trigger->next_end_s)
        trigger->next_end_s = cron_next(&trigger->end, time_s);

    bool is_active = trigger->next_start_s >= trigger->next_end_s;
    return (KedaReading){is_active ? trigger->desired_replicas : 0, is_active};
}

#endif
