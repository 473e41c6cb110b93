/* Makes a workload's samples: CPU from the metrics API, lag and rates from its consumer group, and
 * what --query adds or replaces. A value of the whole workload is shared evenly among its pods. */
#include "base/quantity.h"
#include "connect/kubernetes/state.h"

/* An exporter may miss a topic now and then. More often, and the group has left it. */
#define MAX_INCOMPLETE_READINGS 20

typedef struct {
    Attachment *attachment;
    Kubernetes *kubernetes;
    Workload *workload;
    uint32_t count; /* of the ready replicas */
    OrcaRawSample *samples;
    OrcaReading *gauges; /* room for each query in each sample */
    OrcaOffsets lag;     /* from a query */
    OrcaRawLog log;
} Reading;

static void note(Reading *reading, const char *metric, const char *problem)
{
    g_autofree char *subject = g_strdup_printf("%s of %s", metric, reading->workload->subject);

    attachment_trouble(reading->attachment, subject, problem);
}

/* A source of metrics that fails leaves the others to be read, and is no outage of the target. */
static gboolean got(Reading *reading, const char *metric, const HttpReply *reply,
                    gboolean *is_silent)
{
    *is_silent = reply->status == 0 || reply->status == HTTP_TOO_MANY;
    if (reply->problem != NULL)
        note(reading, metric, reply->problem);
    return reply->problem == NULL;
}

static OrcaRawSample *sample_of(const Reading *reading, const char *pod)
{
    FOR_EACH_IN (OrcaRawSample, sample, reading->samples, reading->count) {
        if (g_strcmp0(sample->id, pod) == 0)
            return sample;
    }
    return NULL;
}

static void share(Reading *reading, OrcaBuiltin builtin, double total)
{
    FOR_EACH_IN (OrcaRawSample, sample, reading->samples, reading->count)
        sample->values[builtin] = total / reading->count;
}

static void read_cpu(Reading *reading)
{
    const Workload *workload = reading->workload;
    g_autofree char *path =
        g_strdup_printf("/apis/metrics.k8s.io/v1beta1/namespaces/%s/pods", workload->namespace);
    g_autoptr(HttpReply) reply =
        kube_list(reading->attachment->http, (HttpRequest){0}, path, workload->selector);
    JsonNode *items = json_member(reply->json, "items");

    if (!got(reading, "cpu_s", reply, &reading->kubernetes->metrics_apis_are_silent))
        return;
    note(reading, "cpu_s", NULL);
    for (guint i = 0; i < json_length(items); i++) {
        JsonNode *containers = json_member(json_item(items, i), "containers");
        OrcaRawSample *sample = sample_of(reading, kube_text(json_item(items, i), "metadata.name"));
        double cores = json_length(containers) > 0 ? 0 : NAN;

        for (guint k = 0; k < json_length(containers); k++)
            cores += quantity_parse_kubernetes(kube_text(json_item(containers, k), "usage.cpu"));
        if (sample != NULL && metric_is_recent(json_item(items, i)))
            sample->values[ORCA_CPU_S] = cores;
    }
}

/* The lag of only some partitions would be too low. A topic never loses any. */
static const char *check_partitions(Reading *reading, const ConsumerGroup *group)
{
    Workload *workload = reading->workload;
    uint32_t partitions = group->offsets->len;
    gboolean lacks_topic = partitions > 0 && group->topics < workload->topics;
    gboolean may_end =
        workload->partitions > 0 || orca_setup_is_endless(reading->attachment->scenario->setup);

    if (group->is_ambiguous)
        return CONSUMER_AMBIGUITY;
    workload->incomplete_readings = lacks_topic ? workload->incomplete_readings + 1 : 0;
    if (may_end && (partitions > workload->partitions ||
                    workload->incomplete_readings == MAX_INCOMPLETE_READINGS))
        attachment_outdated(reading->attachment, "the group of %s has %u partitions, and had %u",
                            workload->subject, partitions, workload->partitions);
    if (partitions > workload->partitions) {
        workload->partitions = partitions;
        workload->topics = group->topics;
    }
    if (partitions == workload->partitions)
        return NULL;
    return partitions > 0
               ? "Prometheus has it for only some of the partitions"
               : "Prometheus has no recent sample of it, or its clock differs from this machine's";
}

static void read_group(Reading *reading)
{
    ConsumerGroup *group = reading->workload->group;
    int64_t push_ns = reading->attachment->loop.sites[0].spec->platform.push_ns;
    g_autoptr(HttpReply) reply =
        consumer_group_read(group, reading->attachment->second_http, (HttpRequest){0}, push_ns);

    if (!got(reading, "lag", reply, &reading->kubernetes->prometheus_is_silent))
        return;

    const char *problem = check_partitions(reading, group);
    note(reading, "lag", problem);
    if (problem != NULL || group->offsets->len == 0)
        return;
    reading->log = (OrcaRawLog){.partitions = group->offsets->len,
                                .offsets = (OrcaOffsets *)(void *)group->offsets->data};
    share(reading, ORCA_BACKLOG, group->lag);
    share(reading, ORCA_TUPLES_OFFERED, group->arrived_per_s);
    share(reading, ORCA_TUPLES_IN, group->committed_per_s);
    share(reading, ORCA_TUPLES_OUT, group->committed_per_s);
}

/* NaN if there is no such series, or one is no number. `pod` is NULL for all. */
static double sum_of(const GArray *values, const char *pod)
{
    double sum = 0;
    gboolean has_any = FALSE;

    FOR_EACH_VALUE (const QueryValue, value, values) {
        gboolean counts = pod == NULL || g_strcmp0(value->pod, pod) == 0;

        sum += counts ? value->value : 0;
        has_any |= counts;
    }
    return has_any && isfinite(sum) ? sum : NAN;
}

static void put(OrcaRawSample *sample, const char *metric, double value)
{
    int builtin = 0;

    while (builtin < ORCA_BUILTIN_COUNT && !g_str_equal(orca_builtin_names[builtin], metric))
        builtin++;
    if (builtin < ORCA_BUILTIN_COUNT)
        sample->values[builtin] = value >= 0 ? value : NAN;
    else if (!isnan(value))
        ((OrcaReading *)sample->gauges)[sample->gauge_count++] =
            (OrcaReading){metric, -1, FALSE, value};
}

/* A series may have the label `pod` of its exporter, which is no pod of the workload. */
static void take_values(Reading *reading, const char *metric, const GArray *values)
{
    double total = sum_of(values, NULL);
    gboolean is_by_pod = FALSE;
    double sharers = g_str_has_prefix(metric, "latency_") ? values->len : reading->count;

    if (g_str_equal(metric, "lag")) {
        reading->lag = (OrcaOffsets){fmax(total, 0), NAN};
        reading->log = (OrcaRawLog){.partitions = isnan(total) ? 0U : 1U, .offsets = &reading->lag};
        share(reading, ORCA_BACKLOG, isnan(total) ? NAN : reading->lag.end);
        return;
    }
    FOR_EACH_VALUE (const Pod, pod, reading->workload->pods)
        is_by_pod |= !isnan(sum_of(values, pod->name));
    FOR_EACH_IN (OrcaRawSample, sample, reading->samples, reading->count)
        put(sample, metric, is_by_pod ? sum_of(values, sample->id) : total / sharers);
}

static void read_query(Reading *reading, const MetricQuery *query)
{
    gboolean *is_silent = query->source == QUERY_PROMETHEUS
                              ? &reading->kubernetes->prometheus_is_silent
                              : &reading->kubernetes->metrics_apis_are_silent;
    g_autoptr(GArray) values = g_array_new(FALSE, FALSE, sizeof(QueryValue));
    g_autoptr(HttpReply) reply =
        *is_silent ? NULL : query_run(reading->attachment, reading->workload, query, values);

    if (reply != NULL && got(reading, query->metric, reply, is_silent))
        note(reading, query->metric,
             isnan(sum_of(values, NULL)) && reading->count > 0 ? "its query gives no recent number"
                                                               : NULL);
    take_values(reading, query->metric, values);
}

static gboolean is_empty(const OrcaRawSample *sample)
{
    for (int i = 0; i < ORCA_BUILTIN_COUNT; i++) {
        if (!isnan(sample->values[i]))
            return FALSE;
    }
    return sample->gauge_count == 0;
}

static void begin(Reading *reading)
{
    const Workload *workload = reading->workload;
    guint queries = reading->kubernetes->queries->len;

    reading->samples = g_new0(OrcaRawSample, workload->pods->len);
    reading->gauges = g_new0(OrcaReading, (gsize)workload->pods->len * queries + 1);
    FOR_EACH_VALUE (const Pod, pod, workload->pods) {
        if (isnan(pod->ready_s) || reading->count == workload->replicas)
            break;

        OrcaRawSample *sample = &reading->samples[reading->count];
        *sample = (OrcaRawSample){.id = pod->name,
                                  .has_rates = TRUE,
                                  .gauges = reading->gauges + (gsize)reading->count++ * queries};
        for (int i = 0; i < ORCA_BUILTIN_COUNT; i++)
            sample->values[i] = NAN;
    }
}

static void read_metrics(Attachment *attachment, const OrcaAttachedJob *job)
{
    Kubernetes *kubernetes = attachment->target_state;
    Reading reading = {attachment, kubernetes, .workload = workload_of(attachment, job)};

    if (!reading.workload->up_to_date)
        return;
    begin(&reading);
    if (reading.count > 0 && !kubernetes->metrics_apis_are_silent &&
        !queries_have(kubernetes, "cpu_s"))
        read_cpu(&reading);
    if (reading.workload->group != NULL && !kubernetes->prometheus_is_silent &&
        !queries_have(kubernetes, "lag"))
        read_group(&reading);
    FOR_EACH_VALUE (const MetricQuery, query, kubernetes->queries)
        read_query(&reading, query);
    reading.log.is_expected = reading.workload->partitions > 0 || queries_have(kubernetes, "lag");
    FOR_EACH_IN (OrcaRawSample, sample, reading.samples, reading.count)
        sample->sampled_ns = is_empty(sample) ? -1 : attachment_now_ns(attachment);
    attachment_report(attachment,
                      (OrcaAttachedInput){ORCA_ATTACHED_SAMPLES, .job = job->index,
                                          .count = reading.count,
                                          .samples = {reading.samples, .log = reading.log}});
    g_free(reading.samples);
    g_free(reading.gauges);
}

static void prefetch(Attachment *attachment)
{
    Kubernetes *kubernetes = attachment->target_state;

    g_hash_table_remove_all(kubernetes->autoscalers);
    kubernetes->prometheus_is_silent = FALSE;
    kubernetes->metrics_apis_are_silent = FALSE;
}

const MetricsDriver kubernetes_metrics = {prefetch, read_metrics};
