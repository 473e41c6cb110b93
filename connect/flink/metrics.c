/* Turns Flink's metrics into samples.
 *
 * The JobManager answers from a cache, which it fills only when it is asked and at most once every
 * `metrics.fetcher.update-interval`, and a reply does not say how old it is. But a subtask's busy,
 * idle and back-pressured times add up to its age when they were taken. That dates each sample,
 * and reveals one that has been seen before or belongs to an earlier incarnation. */
#include "connect/flink/state.h"

enum {
    MAX_QUERY_LENGTH = 3000, /* Flink refuses a request line of over 4,096 bytes */
    EAGER_LISTINGS = 3,      /* a vertex's metrics are listed in so many readings after it starts */
    LISTING_PERIOD = 20,     /* and then once in so many */
};

/* For the time that a reply takes to reach us. */
#define SLACK_NS (3 * NS_PER_S)

/* Two counters of one task may be from successive fetches. */
#define SAME_COUNT_WITHIN 0.001

typedef enum {
    RAW_IDLE = ORCA_BUILTIN_COUNT,
    RAW_FIRST_BACKLOG,
    RAW_COUNT,
} RawOnly;

/* One subtask's metrics as Flink has them, by OrcaBuiltin. Times are milliseconds. */
typedef struct {
    double values[RAW_COUNT];
} Raw;

static const struct {
    int index;
    const char *member; /* of a vertex's details */
    const char *metric;
} task_metrics[] = {
    {ORCA_TUPLES_IN, "read-records", NULL},
    {ORCA_BYTES_IN, "read-bytes", NULL},
    {ORCA_TUPLES_OUT, "write-records", "numRecordsOut"},
    {ORCA_BYTES_OUT, "write-bytes", "numBytesOut"},
    {ORCA_BUSY_S, "accumulated-busy-time", "accumulateBusyTimeMs"},
    {ORCA_BLOCKED_S, "accumulated-backpressured-time", "accumulateBackPressuredTimeMs"},
    {RAW_IDLE, "accumulated-idle-time", "accumulateIdleTimeMs"},
};

static int index_of_operator_metric(const char *name)
{
    if (g_str_has_suffix(name, ".pendingRecords"))
        return ORCA_BACKLOG;
    if (g_str_has_suffix(name, ".spyhopFirstBacklog"))
        return RAW_FIRST_BACKLOG;
    if (g_str_has_suffix(name, ".spyhopLatencyMean"))
        return ORCA_LATENCY_MEAN_S;
    if (g_str_has_suffix(name, ".spyhopLatencyP99"))
        return ORCA_LATENCY_P99_S;

    /* What a source emits is what it read, whatever the operators chained to it let through. */
    if (g_str_has_prefix(name, "Source__") && g_str_has_suffix(name, ".numRecordsOut") &&
        strchr(name, '.') == strrchr(name, '.'))
        return ORCA_TUPLES_IN;
    return -1;
}

GPtrArray *flink_choose_metrics(JsonNode *listing, guint *partitions)
{
    GPtrArray *chosen = g_ptr_array_new_with_free_func(g_free);

    *partitions = 0;
    for (guint i = 0; i < json_length(listing); i++) {
        const char *name = json_text(json_item(listing, i), "id");

        if (index_of_operator_metric(name) >= 0)
            g_ptr_array_add(chosen, g_strdup(name));
        *partitions += strstr(name, ".partition.") && g_str_has_suffix(name, ".currentOffset");
    }
    return chosen;
}

/* Operators may register a metric late, as Kafka's does `pendingRecords`. */
static gboolean list_metrics(Flink *flink, const Job *job, Vertex *vertex)
{
    guint turn = vertex->listings++;

    if (vertex->metrics != NULL && turn >= EAGER_LISTINGS && turn % LISTING_PERIOD != 0)
        return TRUE;

    g_autoptr(HttpReply) reply =
        http_get(flink->http, "/jobs/%s/vertices/%s/subtasks/metrics", job->id, vertex->id);
    if (!attachment_got(flink->attachment, reply))
        return FALSE;
    g_clear_pointer(&vertex->metrics, g_ptr_array_unref);
    vertex->metrics = flink_choose_metrics(reply->json, &vertex->partitions);
    vertex->metrics_known = vertex->metrics->len > 0 || turn + 1 >= EAGER_LISTINGS;
    if (json_length(reply->json) == 0)
        vertex->listings = 0;
    return TRUE;
}

static Raw raw_of_details(JsonNode *subtask)
{
    JsonNode *metrics = json_member(subtask, "metrics");
    gboolean known = json_number(metrics, "write-records-complete") == 1;
    Raw raw;

    for (int i = 0; i < RAW_COUNT; i++)
        raw.values[i] = NAN;
    for (size_t i = 0; known && i < G_N_ELEMENTS(task_metrics); i++)
        raw.values[task_metrics[i].index] = json_number(metrics, task_metrics[i].member);
    return raw;
}

static void take_metric(Raw *raws, uint32_t count, JsonNode *metric)
{
    char *name = NULL;
    guint64 replica = g_ascii_strtoull(json_text(metric, "id"), &name, 10);
    double value = json_number(metric, "value");

    if (replica >= count || *name++ != '.')
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(task_metrics); i++) {
        if (g_strcmp0(task_metrics[i].metric, name) == 0)
            raws[replica].values[task_metrics[i].index] = value;
    }

    int index = index_of_operator_metric(name);
    if (index >= 0 && value >= 0) {
        double *sum = &raws[replica].values[index];
        *sum = isnan(*sum) ? value : *sum + value;
    }
}

/* Operators' metrics are added up, and take the place of the task's. */
static void clear_operator_metrics(const Vertex *vertex, Raw *raws, uint32_t count)
{
    FOR_EACH (const char, name, vertex->metrics) {
        for (uint32_t replica = 0; replica < count; replica++)
            raws[replica].values[index_of_operator_metric(name)] = NAN;
    }
}

static gboolean ask_metrics(Flink *flink, const Job *job, const Vertex *vertex, GString *query,
                            Raw *raws, uint32_t count)
{
    g_autoptr(HttpReply) reply = http_get(flink->http, "/jobs/%s/vertices/%s/metrics?get=%s",
                                          job->id, vertex->id, query->str + 1);

    for (guint i = 0; reply->problem == NULL && i < json_length(reply->json); i++)
        take_metric(raws, count, json_item(reply->json, i));
    g_string_truncate(query, 0);
    return attachment_got(flink->attachment, reply);
}

/* The task's own metrics are asked for again, so that all of a subtask's come from one fetch. They
 * are split between requests only if long names leave no choice. */
static gboolean read_operator_metrics(Flink *flink, const Job *job, const Vertex *vertex, Raw *raws,
                                      uint32_t count)
{
    g_autoptr(GString) query = g_string_new(NULL);
    g_autoptr(GString) own = g_string_new(NULL);

    clear_operator_metrics(vertex, raws, count);
    for (uint32_t replica = 0; vertex->metrics->len > 0 && replica < count; replica++) {
        g_string_truncate(own, 0);
        for (size_t i = 0; i < G_N_ELEMENTS(task_metrics); i++) {
            if (task_metrics[i].metric != NULL)
                g_string_append_printf(own, ",%u.%s", replica, task_metrics[i].metric);
        }
        FOR_EACH (const char, name, vertex->metrics) {
            g_autofree char *escaped = g_uri_escape_string(name, NULL, FALSE);

            if (own->len + strlen(escaped) > MAX_QUERY_LENGTH &&
                !ask_metrics(flink, job, vertex, own, raws, count))
                return FALSE;
            g_string_append_printf(own, ",%u.%s", replica, escaped);
        }
        if (query->len > 0 && query->len + own->len > MAX_QUERY_LENGTH &&
            !ask_metrics(flink, job, vertex, query, raws, count))
            return FALSE;
        g_string_append(query, own->str);
    }
    return query->len == 0 || ask_metrics(flink, job, vertex, query, raws, count);
}

/* The task of a source counts nothing in; nor does a replica without a partition have a lag. */
static void complete_source(const Vertex *vertex, Raw *raws, uint32_t count)
{
    gboolean counts_its_own = FALSE;

    for (guint i = 0; i < vertex->metrics->len; i++)
        counts_its_own |= index_of_operator_metric(vertex->metrics->pdata[i]) == ORCA_TUPLES_IN;
    for (uint32_t replica = 0; replica < count; replica++) {
        double *values = raws[replica].values;

        if (!counts_its_own)
            values[ORCA_TUPLES_IN] = vertex->metrics_known ? values[ORCA_TUPLES_OUT] : NAN;
        if (isnan(values[ORCA_BACKLOG]) && values[ORCA_TUPLES_IN] == 0 && vertex->partitions > 0 &&
            vertex->partitions < count)
            values[ORCA_BACKLOG] = 0;
    }
}

static double age_ms_of(const Raw *raw)
{
    return raw->values[ORCA_BUSY_S] + raw->values[ORCA_BLOCKED_S] + raw->values[RAW_IDLE];
}

static gboolean exceeds_age(const Subtask *subtask, double clock_ms, int64_t now_ns)
{
    return clock_ms * NS_PER_MS > (double)(now_ns - subtask->deployed_ns + SLACK_NS);
}

/* When the metrics were taken; negative if they are not new, or cannot be dated. Times that exceed
 * a subtask's age are its predecessor's while they stand still. If they grow they are its own: up
 * to 1.20.0, Flink counts some idle time twice (FLINK-35764). */
static int64_t sample_time_ns(const Job *job, uint32_t index, uint32_t number, const Raw *raw,
                              int64_t now_ns)
{
    const OrcaAttachedReplica *replica = replica_at(&job->core->vertices[index], number);
    const Subtask *subtask = subtask_at(&job->vertices[index], number);
    double clock_ms = age_ms_of(raw);

    if (replica->status.phase != ORCA_PHASE_RUNNING || replica->finished ||
        !(clock_ms > subtask->clock_ms))
        return -1;
    if (!exceeds_age(subtask, clock_ms, now_ns))
        return MIN(now_ns, replica->running_ns + (int64_t)clock_ms * NS_PER_MS);
    return subtask->last_clock_ms > 0 && clock_ms > subtask->last_clock_ms ? now_ns : -1;
}

/* Its operators' metrics are gone, and all else stands still. */
static OrcaRawSample sample_of_finished(const Job *job, OrcaRawSample sample, int64_t now_ns)
{
    static OrcaReading finished = {NULL, -1, FALSE, 1};
    const OrcaAttachedReplica *replica =
        replica_at(&job->core->vertices[sample.vertex], sample.replica);

    finished.name = g_intern_static_string(ORCA_METRIC_FINISHED);
    sample.gauges = &finished;
    sample.gauge_count = 1;
    for (int i = ORCA_TUPLES_IN; i <= ORCA_BLOCKED_S; i++) {
        if (i != ORCA_CPU_S)
            sample.values[i] = fmax(sample.values[i], replica->baseline[i]);
    }
    if (job->graph->vertices[sample.vertex].feed != NULL)
        sample.values[ORCA_BACKLOG] = 0;
    sample.sampled_ns = now_ns;
    return sample;
}

static double total_of(const Job *job, Raw *const *raws, uint32_t index, int builtin)
{
    double total = 0;

    for (uint32_t replica = 0; replica < parallelism_of(job, index); replica++)
        total += raws[index][replica].values[builtin];
    return total;
}

/* Flink counts what a vertex sends to all of its readers together. So it is known for one of
 * several only if each gets all that the vertex takes in, as those of a table in SQL do; else it is
 * NaN. */
static double sent_to_each(const Job *job, Raw *const *raws, uint32_t index)
{
    double readers = job->graph->vertices[index].edge_count;
    double in = total_of(job, raws, index, ORCA_TUPLES_IN);
    double each = total_of(job, raws, index, ORCA_TUPLES_OUT) / readers;

    return readers == 1 || fabs(each - in) <= SAME_COUNT_WITHIN * in ? each : NAN;
}

/* What was sent and has not been read, for each replica; NaN if it could be another reader's. */
static double queue_of(const Job *job, Raw *const *raws, uint32_t index)
{
    const OrcaGraph *graph = job->graph;
    double sent = graph->vertices[index].feed != NULL ? NAN : 0;

    for (const OrcaEdge *edge = graph->edges; edge < graph->edges + graph->edge_count; edge++) {
        if (edge->to == index)
            sent += sent_to_each(job, raws, edge->from);
    }

    double queue = sent - total_of(job, raws, index, ORCA_TUPLES_IN);
    return isnan(queue) ? NAN : fmax(0, queue) / parallelism_of(job, index);
}

/* When the JobManager fetched, by the subtasks that can tell. If none can, it was when we asked,
 * provided that something has been counted since. */
static int64_t fetch_time_ns(const Flink *flink, const Job *job, Raw *const *raws, int64_t now_ns)
{
    int64_t newest_ns = -1;
    gboolean has_clock = FALSE;
    gboolean has_counted = FALSE;

    for (uint32_t i = 0; i < job->vertex_count; i++) {
        for (uint32_t replica = 0; replica < parallelism_of(job, i); replica++) {
            const double *counted = replica_at(&job->core->vertices[i], replica)->baseline;
            const Raw *raw = &raws[i][replica];
            int64_t at_ns = sample_time_ns(job, i, replica, raw, now_ns);

            newest_ns = MAX(newest_ns, at_ns);
            has_clock |= !isnan(age_ms_of(raw));
            has_counted |= raw->values[ORCA_TUPLES_IN] != counted[ORCA_TUPLES_IN];
        }
    }
    return !has_clock && has_counted ? flink->manager.fetched_ns : newest_ns;
}

/* `fetched_ns` is the time for a subtask without busy time, as a legacy source is. */
static OrcaRawSample sample_of(const Job *job, uint32_t index, uint32_t replica, const Raw *raw,
                               int64_t fetched_ns, int64_t now_ns)
{
    const OrcaAttachedVertex *known = &job->core->vertices[index];
    Subtask *subtask = subtask_at(&job->vertices[index], replica);
    OrcaRawSample sample = {index, replica, .sampled_ns = -1};

    memcpy(sample.values, raw->values, sizeof sample.values);
    sample.values[ORCA_BUSY_S] /= 1000;
    sample.values[ORCA_BLOCKED_S] /= 1000;
    if (replica_at(known, replica)->finished)
        return sample_of_finished(job, sample, now_ns);
    if (isnan(raw->values[ORCA_TUPLES_IN]))
        return sample;

    if (isnan(age_ms_of(raw)) && isnan(sample_at(known, replica)->values[ORCA_BUSY_S]) &&
        fetched_ns > replica_at(known, replica)->running_ns + SLACK_NS) {
        sample.sampled_ns = fetched_ns;
    } else if ((sample.sampled_ns = sample_time_ns(job, index, replica, raw, now_ns)) >= 0) {
        subtask->clock_ms = age_ms_of(raw);
        subtask->first_backlog = fmax(0, raw->values[RAW_FIRST_BACKLOG]);
        if (!exceeds_age(subtask, subtask->clock_ms, now_ns))
            sample.age_ns = (int64_t)subtask->clock_ms * NS_PER_MS;
    }
    subtask->last_clock_ms = age_ms_of(raw);
    return sample;
}

/* The peak of the backlog at the end of a restart falls between samples, and network buffers soon
 * swallow it. So a scenario's sources tell what they found when they began. */
static void report_samples(Flink *flink, const Job *job, Raw *const *raws)
{
    int64_t now_ns = attachment_now_ns(flink->attachment);
    int64_t fetched_ns = fetch_time_ns(flink, job, raws, now_ns);
    int64_t warmup_ns = flink->attachment->scenario->setup->warmup_ns;
    g_autoptr(GArray) samples = g_array_new(FALSE, FALSE, sizeof(OrcaRawSample));
    double peak = 0;

    for (uint32_t i = 0; i < job->vertex_count; i++) {
        double queue = queue_of(job, raws, i);

        for (uint32_t replica = 0; replica < parallelism_of(job, i); replica++) {
            OrcaRawSample sample =
                sample_of(job, i, replica, &raws[i][replica], fetched_ns, now_ns);

            sample.values[ORCA_QUEUE_SIZE] = queue;
            g_array_append_val(samples, sample);
            if (job->arrivals != NULL &&
                replica_at(&job->core->vertices[i], replica)->running_ns >= warmup_ns)
                peak += subtask_at(&job->vertices[i], replica)->first_backlog;
        }
    }
    attachment_report(
        flink->attachment,
        (OrcaAttachedInput){ORCA_ATTACHED_SAMPLES, .job = job->core->index, .count = samples->len,
                            .samples = {(OrcaRawSample *)(void *)samples->data, peak}});
}

/* Most come with the details of the vertices, which have just been read. */
static void read_metrics(Attachment *attachment, const OrcaAttachedJob *core)
{
    Flink *flink = attachment->target_state;
    Job *job = flink_job(flink, core);
    g_autoptr(GPtrArray) raws = g_ptr_array_new_with_free_func(g_free);

    if (!job->up_to_date)
        return;
    for (uint32_t i = 0; i < job->vertex_count; i++) {
        Vertex *vertex = &job->vertices[i];
        uint32_t count = parallelism_of(job, i);
        gboolean is_source = job->graph->vertices[i].feed != NULL;
        gboolean has_latencies = job->arrivals != NULL && job->graph->vertices[i].output_count == 0;
        Raw *own = g_new(Raw, count);

        g_ptr_array_add(raws, own);
        for (uint32_t replica = 0; replica < count; replica++)
            own[replica] =
                raw_of_details(json_item(json_member(vertex->details, "subtasks"), replica));
        if ((is_source || has_latencies) &&
            !(list_metrics(flink, job, vertex) &&
              read_operator_metrics(flink, job, vertex, own, count)))
            return;
        if (is_source)
            complete_source(vertex, own, count);
    }
    report_samples(flink, job, (Raw **)raws->pdata);
}

/* Any request for metrics makes the JobManager fetch them all. */
static void prefetch(Attachment *attachment)
{
    Flink *flink = attachment->target_state;
    g_autoptr(HttpReply) reply = http_get(flink->http, "/jobmanager/metrics?get=numRunningJobs");

    flink->manager.fetched_ns = attachment_now_ns(attachment);
    if (attachment_got(attachment, reply))
        flink_observe_hosts(flink);
}

const MetricsDriver flink_metrics = {prefetch, read_metrics};
