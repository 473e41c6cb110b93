/* Reads a consumer group from raw samples, which unlike an instant query's say when they were
 * scraped. One request brings both metrics, so lag and offset are of the same scrape. */
#include "connect/consumer_group.h"

#include "base/each.h"
#include "base/quantity.h"
#include "connect/prometheus.h"

enum {
    FIRST_WINDOW_S = 300, /* until the scrape interval is known */
    DEFAULT_SCRAPE_S = 60,
    CLOCK_SLACK_S = 5,
    MAX_LISTED = 10,
};

typedef struct {
    PrometheusSeries lag;
    PrometheusSeries offset; /* its `samples` are NULL if the exporter's offsets are not kept */
    gboolean is_ambiguous;
} Partition;

ConsumerGroup *consumer_group_new(const char *text)
{
    ConsumerGroup *group = g_new(ConsumerGroup, 1);
    const char *brace = g_str_has_suffix(text, "}") ? strchr(text, '{') : NULL;

    *group = (ConsumerGroup){
        brace != NULL ? g_strndup(text, (gsize)(brace - text)) : g_strdup(text),
        brace != NULL ? g_strdup_printf(",%.*s", (int)strlen(brace) - 2, brace + 1) : g_strdup(""),
        .offsets = g_array_new(FALSE, FALSE, sizeof(OrcaOffsets))};
    return group;
}

void consumer_group_free(ConsumerGroup *group)
{
    g_free(group->name);
    g_free(group->matchers);
    g_array_unref(group->offsets);
    g_free(group);
}

/* 0 is the newest. NaN if there is none. */
static PrometheusSample from_end(const PrometheusSeries *series, guint back)
{
    return prometheus_sample(series, json_length(series->samples) - 1 - back);
}

/* A committed offset only grows, whichever exporter reads it. */
static gboolean falls_behind(const PrometheusSeries *one, const PrometheusSeries *other)
{
    PrometheusSample newest = from_end(one, 0);
    PrometheusSample oldest = prometheus_sample(other, 0);

    return newest.time_s > oldest.time_s && newest.value < oldest.value;
}

/* Of two exporters of the same partition, the one scraped last counts. */
static void add_series(const PrometheusSeries *series, void *data)
{
    GTree *partitions = data;
    g_autofree char *key = g_strdup_printf("%s %12s", json_text(series->labels, "topic"),
                                           json_text(series->labels, "partition"));
    Partition *partition = g_tree_lookup(partitions, key);

    if (partition == NULL) {
        partition = g_new0(Partition, 1);
        g_tree_insert(partitions, g_steal_pointer(&key), partition);
    }

    PrometheusSeries *kept = json_text_is(series->labels, "__name__", CONSUMER_LAG)
                                 ? &partition->lag
                                 : &partition->offset;
    if (kept == &partition->offset)
        partition->is_ambiguous |= falls_behind(kept, series) || falls_behind(series, kept);
    if (!(from_end(kept, 0).time_s >= from_end(series, 0).time_s))
        *kept = *series;
}

/* The exporter has -1 for both until the first commit, and reads the log's end before the offset,
 * so that a lag can be a little below zero. */
static OrcaOffsets offsets_at(const Partition *partition, PrometheusSample lag)
{
    double committed = NAN;

    for (guint i = 0; i < json_length(partition->offset.samples); i++) {
        if (from_end(&partition->offset, i).time_s == lag.time_s)
            committed = from_end(&partition->offset, i).value;
    }
    committed = committed >= 0 ? committed : NAN;
    return (OrcaOffsets){fmax(lag.value, 0) + fmax(committed, 0), committed};
}

static void add_partition(ConsumerGroup *group, const Partition *partition, double span_s)
{
    PrometheusSample newest = from_end(&partition->lag, 0);
    guint back = 1;

    while (back + 1 < json_length(partition->lag.samples) &&
           newest.time_s - from_end(&partition->lag, back).time_s < span_s - group->scrape_s / 2)
        back++;

    PrometheusSample earlier = from_end(&partition->lag, back);
    OrcaOffsets now = offsets_at(partition, newest);
    OrcaOffsets before = offsets_at(partition, earlier);
    double seconds = newest.time_s - earlier.time_s;

    g_array_append_val(group->offsets, now);
    group->lag += orca_offsets_lag(&now);
    if (newest.value == -1 && isnan(now.committed))
        return;

    /* An offset that someone has moved back says nothing of rates. */
    group->committed_per_s +=
        now.committed >= before.committed ? (now.committed - before.committed) / seconds : NAN;
    group->arrived_per_s +=
        now.committed >= before.committed ? fmax(0, now.end - before.end) / seconds : NAN;
}

static int compare_keys(const void *left, const void *right, G_GNUC_UNUSED void *data)
{
    return strcmp(left, right);
}

/* A sample is recent unless two scrapes have been missed since. */
void consumer_group_take(ConsumerGroup *group, JsonNode *reply, double span_s, double now_s)
{
    g_autoptr(GTree) partitions = g_tree_new_full(compare_keys, NULL, g_free, g_free);
    const char *topic = NULL;
    double scrape_s = NAN;

    prometheus_parse(&(PrometheusReader){add_series, .data = partitions}, reply, NULL);
    for (GTreeNode *node = g_tree_node_first(partitions); node; node = g_tree_node_next(node)) {
        const PrometheusSeries *lag = &((const Partition *)g_tree_node_value(node))->lag;

        for (guint i = 1; i < json_length(lag->samples); i++)
            scrape_s = fmin(scrape_s, from_end(lag, i - 1).time_s - from_end(lag, i).time_s);
    }
    *group = (ConsumerGroup){group->name, group->matchers, scrape_s > 0 ? scrape_s : 0,
                             .offsets = g_array_set_size(group->offsets, 0)};

    double oldest_s = now_s - 2 * (scrape_s > 0 ? scrape_s : DEFAULT_SCRAPE_S) - CLOCK_SLACK_S;
    for (GTreeNode *node = g_tree_node_first(partitions); node; node = g_tree_node_next(node)) {
        const Partition *partition = g_tree_node_value(node);
        PrometheusSample newest = from_end(&partition->lag, 0);

        if (!(newest.time_s >= oldest_s) || isnan(newest.value))
            continue;
        group->topics += g_strcmp0(topic, json_text(partition->lag.labels, "topic")) != 0;
        topic = json_text(partition->lag.labels, "topic");
        group->is_ambiguous |= partition->is_ambiguous;
        add_partition(group, partition, span_s);
    }
}

HttpReply *consumer_group_read(ConsumerGroup *group, HttpClient *prometheus, HttpRequest request,
                               int64_t span_ns)
{
    double span_s = ns_to_seconds(span_ns);
    double window_s = group->scrape_s > 0 ? span_s + 3 * group->scrape_s + CLOCK_SLACK_S
                                          : span_s + FIRST_WINDOW_S;
    g_autofree char *name = prometheus_escape(group->name);
    g_autofree char *query = g_strdup_printf("{__name__=~\"" CONSUMER_LAG "|" CONSUMER_OFFSET
                                             "\",consumergroup=\"%s\"%s}[%.0fs]",
                                             name, group->matchers, ceil(window_s));
    HttpReply *reply = prometheus_query(prometheus, request, query);

    if (reply->problem == NULL)
        consumer_group_take(group, reply->json, span_s, (double)g_get_real_time() / G_USEC_PER_SEC);
    return reply;
}

char *consumer_groups_listed(HttpClient *prometheus)
{
    g_autoptr(HttpReply) reply = prometheus_query(prometheus, (HttpRequest){0},
                                                  "count by (consumergroup) (" CONSUMER_LAG ")");
    JsonNode *result = json_member(json_member(reply->json, "data"), "result");
    GString *names = g_string_new(NULL);

    for (guint i = 0; i < MIN(json_length(result), MAX_LISTED); i++)
        g_string_append_printf(
            names, "%s'%s'", i > 0 ? ", " : "",
            json_text(json_member(json_item(result, i), "metric"), "consumergroup"));
    return g_string_free(names, FALSE);
}
