/* Turns Flink's metrics into samples.
 *
 * The JobManager answers from a cache, which it fills only when it is asked and at most once every
 * `metrics.fetcher.update-interval`, and a reply does not say how old it is. But a subtask's busy,
 * idle and back-pressured times add up to its age when they were taken. That dates each sample,
 * and shows up one that has been seen before or belongs to an earlier incarnation. */
#include <math.h>

#include "connect/flink/state.h"

enum {
    LONGEST_QUERY = 3000, /* Flink refuses a request line of over 4,096 bytes */
    EAGER_LISTINGS = 3,
    LISTING_PERIOD = 20,
};

/* For the time that a reply takes to reach us. */
#define SLACK_NS (3 * NS_PER_S)

typedef enum {
    RAW_IDLE = ORCA_BUILTIN_COUNT,
    RAW_FIRST_BACKLOG,
    RAW_COUNT,
} RawOnly;

/* One subtask's figures as Flink has them, by OrcaBuiltin. Times are milliseconds. */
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

GPtrArray *flink_samples_choose(JsonNode *listing, guint *partitions)
{
    GPtrArray *chosen = g_ptr_array_new_with_free_func(g_free);

    *partitions = 0;
    for (guint i = 0; i < reply_length(listing); i++) {
        const char *name = reply_text(reply_item(listing, i), "id");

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

    g_autoptr(RestReply) reply =
        rest_get(flink->rest, "/jobs/%s/vertices/%s/subtasks/metrics", job->id, vertex->id);
    if (!flink_heard(flink, reply))
        return FALSE;
    g_clear_pointer(&vertex->metrics, g_ptr_array_unref);
    vertex->metrics = flink_samples_choose(reply->json, &vertex->partitions);
    vertex->metrics_known = vertex->metrics->len > 0 || turn + 1 >= EAGER_LISTINGS;
    if (reply_length(reply->json) == 0)
        vertex->listings = 0;
    return TRUE;
}

static Raw raw_of_details(JsonNode *subtask)
{
    JsonNode *metrics = json_member(subtask, "metrics");
    gboolean known = reply_number(metrics, "write-records-complete") == 1;
    Raw raw;

    for (int i = 0; i < RAW_COUNT; i++)
        raw.values[i] = NAN;
    for (size_t i = 0; known && i < G_N_ELEMENTS(task_metrics); i++)
        raw.values[task_metrics[i].index] = reply_number(metrics, task_metrics[i].member);
    return raw;
}

static void take_metric(Raw *raws, uint32_t count, JsonNode *metric)
{
    char *name = NULL;
    guint64 replica = g_ascii_strtoull(reply_text(metric, "id"), &name, 10);
    double value = reply_number(metric, "value");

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

/* The task's own metrics are asked for again, so that all of a subtask's come from one fetch. */
static gboolean read_operator_metrics(Flink *flink, const Job *job, const Vertex *vertex, Raw *raws)
{
    g_autoptr(GString) query = g_string_new(NULL);

    for (uint32_t replica = 0; vertex->metrics->len > 0 && replica < vertex->parallelism;) {
        for (size_t i = 0; i < G_N_ELEMENTS(task_metrics); i++) {
            if (task_metrics[i].metric != NULL)
                g_string_append_printf(query, ",%u.%s", replica, task_metrics[i].metric);
        }
        for (guint i = 0; i < vertex->metrics->len; i++) {
            g_string_append_printf(query, ",%u.", replica);
            g_string_append_uri_escaped(query, vertex->metrics->pdata[i], NULL, FALSE);
            raws[replica].values[index_of_operator_metric(vertex->metrics->pdata[i])] = NAN;
        }
        if (++replica < vertex->parallelism && query->len < LONGEST_QUERY)
            continue;

        g_autoptr(RestReply) reply = rest_get(flink->rest, "/jobs/%s/vertices/%s/metrics?get=%s",
                                              job->id, vertex->id, query->str + 1);
        if (!flink_heard(flink, reply))
            return FALSE;
        for (guint i = 0; i < reply_length(reply->json); i++)
            take_metric(raws, vertex->parallelism, reply_item(reply->json, i));
        g_string_truncate(query, 0);
    }
    return TRUE;
}

/* The task of a source counts nothing in; nor does a replica without a partition have a lag. */
static void settle_source(const Vertex *vertex, Raw *raws)
{
    gboolean counts_its_own = FALSE;

    for (guint i = 0; i < vertex->metrics->len; i++)
        counts_its_own |= index_of_operator_metric(vertex->metrics->pdata[i]) == ORCA_TUPLES_IN;
    for (uint32_t replica = 0; replica < vertex->parallelism; replica++) {
        double *values = raws[replica].values;

        if (!counts_its_own)
            values[ORCA_TUPLES_IN] = vertex->metrics_known ? values[ORCA_TUPLES_OUT] : NAN;
        if (isnan(values[ORCA_BACKLOG]) && values[ORCA_TUPLES_IN] == 0 && vertex->partitions > 0 &&
            vertex->partitions < vertex->parallelism)
            values[ORCA_BACKLOG] = 0;
    }
}

static double clock_of(const Raw *raw)
{
    return raw->values[ORCA_BUSY_S] + raw->values[ORCA_BLOCKED_S] + raw->values[RAW_IDLE];
}

/* When the figures were taken; negative if they are not new, or cannot be dated. */
static int64_t date(const Flink *flink, Subtask *subtask, const Raw *raw)
{
    double clock_ms = clock_of(raw);
    int64_t now_ns = flink_now_ns(flink);

    if (subtask->peer.phase != ORCA_PHASE_RUNNING || !(clock_ms > subtask->clock_ms) ||
        clock_ms * NS_PER_MS > (double)(now_ns - subtask->deployed_ns + SLACK_NS))
        return -1;
    subtask->running_ns = MIN(subtask->running_ns, now_ns - (int64_t)clock_ms * NS_PER_MS);
    return subtask->running_ns + (int64_t)clock_ms * NS_PER_MS;
}

/* A counter never falls here. Busy time can in Flink, which books an idle spell only when it ends,
 * or every five seconds. */
static void count(Subtask *subtask, OrcaSample *sample, const Raw *raw)
{
    for (int i = 0; i < ORCA_COUNTER_COUNT; i++) {
        double unit = i == ORCA_BUSY_S || i == ORCA_BLOCKED_S ? 1e-3 : 1;

        if (isnan(raw->values[i]))
            continue;
        if (isnan(sample->values[i]))
            sample->values[i] = 0;
        if (subtask->counting)
            sample->values[i] += fmax(0, raw->values[i] - subtask->raw[i]) * unit;
        subtask->raw[i] = fmax(subtask->raw[i], raw->values[i]);
    }
    subtask->counting = TRUE;
    subtask->clock_ms = clock_of(raw);
    subtask->first_backlog = fmax(0, raw->values[RAW_FIRST_BACKLOG]);
}

static double total_of(const Job *job, Raw *const *raws, uint32_t index, int builtin)
{
    double total = 0;

    for (uint32_t replica = 0; replica < job->vertices[index].parallelism; replica++)
        total += raws[index][replica].values[builtin];
    return total;
}

static uint32_t count_inputs(const OrcaGraph *graph, uint32_t index)
{
    uint32_t inputs = 0;

    for (uint32_t i = 0; i < graph->edge_count; i++)
        inputs += graph->edges[i].to == index;
    return inputs;
}

/* Flink counts what leaves a vertex, not an edge. A reader with no other input shows its share. */
static double share_of(const Job *job, Raw *const *raws, const OrcaEdge *edge)
{
    double share = total_of(job, raws, edge->to, ORCA_TUPLES_IN) /
                   total_of(job, raws, edge->from, ORCA_TUPLES_OUT);

    return isfinite(share) && count_inputs(job->graph, edge->to) == 1 ? share : 1;
}

/* What was sent and has not been read, for each replica; NaN if it could be another reader's. */
static double queue_of(const Job *job, Raw *const *raws, uint32_t index)
{
    const OrcaGraph *graph = job->graph;
    double sent = graph->vertices[index].feed != NULL ? NAN : 0;

    for (const OrcaEdge *edge = graph->edges; edge < graph->edges + graph->edge_count; edge++) {
        if (edge->to == index)
            sent += graph->vertices[edge->from].edge_count == 1
                        ? total_of(job, raws, edge->from, ORCA_TUPLES_OUT)
                        : NAN;
    }

    double queue = sent - total_of(job, raws, index, ORCA_TUPLES_IN);
    return isnan(queue) ? NAN : fmax(0, queue) / job->vertices[index].parallelism;
}

static void add_readings(const Job *job, Raw *const *raws, OrcaSample *sample, double sent,
                         uint32_t incarnation)
{
    const OrcaVertex *spec = &job->graph->vertices[sample->vertex];
    uint32_t ports =
        spec->output_count > 1 && spec->output_count == spec->edge_count ? spec->output_count : 0;

    if (sample->readings == NULL)
        sample->readings = g_new0(OrcaReading, ports + 2);
    sample->reading_count = ports + (spec->feed != NULL ? 2 : 1);
    for (uint32_t port = 0; port < ports; port++) {
        const OrcaEdge *edge = &job->graph->edges[spec->first_edge + port];

        sample->readings[port] =
            (OrcaReading){g_intern_static_string("tuples_out"), (int32_t)port, TRUE,
                          sample->readings[port].value + sent * share_of(job, raws, edge)};
    }
    sample->readings[ports] =
        (OrcaReading){g_intern_static_string(FLINK_METRIC_RESTARTS), -1, TRUE, incarnation - 1};
    sample->readings[ports + 1] =
        (OrcaReading){g_intern_static_string(FLINK_METRIC_ARRIVED), -1, TRUE,
                      sample->values[ORCA_TUPLES_IN] + sample->values[ORCA_BACKLOG]};
}

/* `undated_ns` is the time for a subtask without busy time, as a legacy source is. */
static void take_vertex(Flink *flink, Job *job, Raw *const *raws, uint32_t index,
                        int64_t undated_ns)
{
    Vertex *vertex = &job->vertices[index];
    double queue = queue_of(job, raws, index);

    for (uint32_t replica = 0; replica < vertex->parallelism; replica++) {
        const Raw *raw = &raws[index][replica];
        Subtask *subtask = subtask_at(vertex, replica);
        OrcaSample *sample = sample_at(vertex, replica);
        gboolean undated = isnan(clock_of(raw)) && isnan(sample->values[ORCA_BUSY_S]) &&
                           subtask->peer.phase == ORCA_PHASE_RUNNING &&
                           undated_ns > subtask->running_ns + SLACK_NS;
        int64_t at_ns = undated ? undated_ns : date(flink, subtask, raw);
        double sent = fmax(0, sample->values[ORCA_TUPLES_OUT]);

        if (at_ns <= sample->sampled_ns || at_ns < job->submitted_ns ||
            isnan(raw->values[ORCA_TUPLES_IN]))
            continue;
        count(subtask, sample, raw);
        for (int i = ORCA_COUNTER_COUNT; i < ORCA_BUILTIN_COUNT; i++)
            sample->values[i] = raw->values[i];
        sample->values[ORCA_QUEUE_SIZE] = queue;
        sample->values[ORCA_PARALLELISM] = vertex->parallelism;
        sample->sampled_ns = at_ns;
        sample->started_ns = MAX(subtask->running_ns, job->submitted_ns);
        add_readings(job, raws, sample, fmax(0, sample->values[ORCA_TUPLES_OUT] - sent),
                     subtask->peer.incarnation);
        flink_record(flink, (OrcaRecord){.kind = ORCA_RECORD_SAMPLE,
                                         .time_ns = at_ns,
                                         .job = job->name,
                                         .subject = job->graph->vertices[index].name,
                                         .replica = replica,
                                         .sample = sample});
    }
}

/* When the JobManager fetched, by the subtasks that can tell. If none can, it was when we asked,
 * provided that something has been counted since. */
static int64_t date_fetch(const Flink *flink, const Job *job, Raw *const *raws)
{
    int64_t newest_ns = -1;
    gboolean has_clock = FALSE;
    gboolean has_counted = FALSE;

    for (uint32_t i = 0; i < job->graph->vertex_count; i++) {
        for (uint32_t replica = 0; replica < job->vertices[i].parallelism; replica++) {
            Subtask *subtask = subtask_at(&job->vertices[i], replica);
            const Raw *raw = &raws[i][replica];
            int64_t at_ns = date(flink, subtask, raw);

            newest_ns = MAX(newest_ns, at_ns);
            has_clock |= !isnan(clock_of(raw));
            has_counted |= raw->values[ORCA_TUPLES_IN] != subtask->raw[ORCA_TUPLES_IN];
        }
    }
    return !has_clock && has_counted ? job->asked_ns : newest_ns;
}

void flink_samples_take(Flink *flink, Job *job, JsonNode *const *subtasks)
{
    const OrcaGraph *graph = job->graph;
    g_autoptr(GPtrArray) raws = g_ptr_array_new_with_free_func(g_free);

    for (uint32_t i = 0; i < graph->vertex_count; i++) {
        Vertex *vertex = &job->vertices[i];
        gboolean is_source = graph->vertices[i].feed != NULL;
        gboolean keeps_ledger = job->arrivals != NULL && graph->vertices[i].output_count == 0;
        Raw *own = g_new(Raw, vertex->parallelism);

        g_ptr_array_add(raws, own);
        for (uint32_t replica = 0; replica < vertex->parallelism; replica++)
            own[replica] = raw_of_details(reply_item(subtasks[i], replica));
        if ((is_source || keeps_ledger) &&
            !(list_metrics(flink, job, vertex) && read_operator_metrics(flink, job, vertex, own)))
            return;
        if (is_source)
            settle_source(vertex, own);
    }

    int64_t fetched_ns = date_fetch(flink, job, (Raw **)raws->pdata);
    for (uint32_t i = 0; i < graph->vertex_count; i++)
        take_vertex(flink, job, (Raw **)raws->pdata, i, fetched_ns);
}

void flink_samples_answer_poll(Flink *flink, guint owner)
{
    g_autoptr(GArray) jobs = g_array_new(FALSE, FALSE, sizeof(OrcaJobSamples));

    for (guint i = 0; i < flink->jobs->len; i++) {
        Job *job = flink->jobs->pdata[i];

        if (job->owner != owner || !job_is_live(job))
            continue;
        for (uint32_t v = 0; v < job->graph->vertex_count; v++) {
            const Vertex *vertex = &job->vertices[v];

            job->views[v] = (OrcaVertexSamples){vertex->parallelism, vertex->samples->len,
                                                (const OrcaSample *)vertex->samples->data};
        }
        g_array_append_vals(
            jobs, &(OrcaJobSamples){job->number, job->graph->vertex_count, job->views}, 1);
    }
    flink_notify(flink, owner,
                 &(OrcaNotice){ORCA_NOTICE_METRICS,
                               .metrics = {jobs->len, (const OrcaJobSamples *)jobs->data}});
}
