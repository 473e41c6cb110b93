/* Reads the totals that a scenario job's sinks keep in their state, which outlast restarts. */
#include "connect/flink/state.h"

enum {
    HEAD_WORDS = 3, /* the time, the count and the sum of latencies; then pairs */
    ATTEMPTS = 8,
    REPLICAS_PER_REQUEST = 20,
};

static gboolean read_final_totals(Flink *flink, const Job *job, GPtrArray *texts)
{
    g_autoptr(HttpReply) reply = http_get(flink->http, "/jobs/%s/accumulators", job->id);
    JsonNode *list = json_member(reply->json, "user-task-accumulators");

    for (guint i = 0; i < json_length(list); i++) {
        const char *value = json_text(json_item(list, i), "value");

        if (*value == '[')
            g_ptr_array_add(texts, g_strndup(value + 1, strlen(value) - 2));
    }
    return texts->len > 0;
}

/* FALSE unless every replica has one from `end_ns` or later. */
static gboolean read_totals(Flink *flink, const Job *job, uint32_t index, int64_t end_ns,
                            GPtrArray *texts)
{
    const Vertex *sink = &job->vertices[index];
    uint32_t count = parallelism_of(job, index);
    const char *name = NULL;
    guint wanted = texts->len + count;
    g_autoptr(GString) query = g_string_new(NULL);

    for (guint i = 0; sink->metrics != NULL && i < sink->metrics->len; i++)
        name = sink->metrics->pdata[i];
    if (name == NULL)
        return FALSE;

    g_autofree char *scope = g_strndup(name, (gsize)(strrchr(name, '.') - name));
    for (uint32_t replica = 0; replica < count;) {
        g_string_append_printf(query, ",%u.", replica);
        g_string_append_uri_escaped(query, scope, NULL, FALSE);
        g_string_append(query, ".spyhopTotals");
        if (++replica % REPLICAS_PER_REQUEST != 0 && replica < count)
            continue;

        g_autoptr(HttpReply) reply = http_get(flink->http, "/jobs/%s/vertices/%s/metrics?get=%s",
                                              job->id, sink->id, query->str + 1);
        for (guint i = 0; i < json_length(reply->json); i++) {
            const char *text = json_text(json_item(reply->json, i), "value");

            if (g_ascii_strtoll(text, NULL, 10) >= end_ns)
                g_ptr_array_add(texts, g_strdup(text));
        }
        g_string_truncate(query, 0);
    }
    return texts->len == wanted;
}

static gboolean read_all_totals(Flink *flink, const Job *job, int64_t end_ns, GPtrArray *texts)
{
    g_ptr_array_set_size(texts, 0);
    if (job->finished)
        return read_final_totals(flink, job, texts);
    for (uint32_t i = 0; i < job->vertex_count; i++) {
        if (job->graph->vertices[i].output_count == 0 && !read_totals(flink, job, i, end_ns, texts))
            return FALSE;
    }
    return TRUE;
}

/* Totals come through the JobManager's cache too, so it takes a fetch or two to get new ones. */
void flink_report_totals(Flink *flink, Job *job)
{
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) buckets = g_array_new(FALSE, FALSE, sizeof(OrcaLatencyBucket));
    int64_t end_ns = attachment_now_ns(flink->attachment);

    if (job->arrivals == NULL || job->core->has_totals)
        return;

    gboolean whole = read_all_totals(flink, job, end_ns, texts);
    for (guint attempt = 1; !whole && job->core->has_run && attempt < ATTEMPTS; attempt++) {
        g_usleep((gulong)(MAX(flink->attachment->refresh_ns / 4, 400 * NS_PER_MS) / NS_PER_US));
        whole = read_all_totals(flink, job, end_ns, texts);
    }

    OrcaAttachedInput input = {ORCA_ATTACHED_TOTALS, .job = job->core->index,
                               .totals.delivered = whole ? 0 : NAN};
    for (guint i = 0; whole && i < texts->len; i++) {
        g_auto(GStrv) words = g_strsplit(texts->pdata[i], " ", -1);
        guint count = g_strv_length(words);

        if (count < HEAD_WORDS)
            continue;
        end_ns = MAX(end_ns, g_ascii_strtoll(words[0], NULL, 10));
        input.totals.delivered += g_ascii_strtod(words[1], NULL);
        input.totals.latency_sum_s += g_ascii_strtod(words[2], NULL);
        for (guint k = HEAD_WORDS; k + 1 < count; k += 2) {
            OrcaLatencyBucket bucket = {g_ascii_strtod(words[k], NULL),
                                        g_ascii_strtod(words[k + 1], NULL)};

            g_array_append_val(buckets, bucket);
        }
    }

    /* A job that is left early goes on until its totals are read, and so do its arrivals. */
    input.totals.offered = flink_count_offered(flink, job, end_ns);
    input.totals.items = (OrcaLatencyBucket *)(void *)buckets->data;
    input.count = buckets->len;
    attachment_report(flink->attachment, input);
}
