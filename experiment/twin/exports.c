/* Reads what Prometheus kept of a job, as Flink's Prometheus reporter names it. */
#include "base/each.h"
#include "base/error.h"
#include "base/order.h"
#include "experiment/launch.h"
#include "experiment/twin/twin.h"
#include "scenarios/loader/outline.h"
#include "traces/input.h"
#include "traces/load.h"
#include "traces/prometheus.h"

#define MAX_BYTES ((size_t)512 << 20)
#define MAX_REPLICAS 32768
#define MAX_GAP 3        /* in steps; a longer one may hide a restart */
#define MAX_LINGER_S 300 /* for which Prometheus repeats a series that has ended */
#define MAX_TIME_S 4e9
#define MAX_STRIDE_ERROR 0.02
#define MAX_DROP_MS 10000 /* twice the idle time that Flink can have left uncounted */

typedef enum {
    IN,
    OUT,
    BYTES_OUT,
    BUSY_MS,
    BLOCKED_MS,
    SOURCE_OUT,
    COUNTER_COUNT,
    BUSY_MS_PER_S = COUNTER_COUNT,
    BLOCKED_MS_PER_S,
    BACKLOG,
    OFFSET,
    METRIC_COUNT,
} Metric;

/* How names end. What comes before depends on the scope formats. */
static const char *const endings[METRIC_COUNT] = {
    [IN] = "task_numRecordsIn",
    [OUT] = "task_numRecordsOut",
    [BYTES_OUT] = "task_numBytesOut",
    [BUSY_MS] = "task_accumulateBusyTimeMs",
    [BLOCKED_MS] = "task_accumulateBackPressuredTimeMs",
    [SOURCE_OUT] = "operator_numRecordsOut",
    [BUSY_MS_PER_S] = "task_busyTimeMsPerSecond",
    [BLOCKED_MS_PER_S] = "task_backPressuredTimeMsPerSecond",
    [BACKLOG] = "operator_pendingRecords",
    [OFFSET] = "partition_currentOffset",
};

/* One attempt of one replica at one time. */
typedef struct {
    uint32_t vertex;
    uint32_t replica;
    double time_s;
    GQuark attempt;
    Metric metric;
    GQuark operator_name;
    double value;
} Point;

typedef struct {
    Point first;
    double values[METRIC_COUNT];
} Scrape;

typedef struct {
    Observed *observed;
    GHashTable *vertices; /* Flink's id to the index, plus one */
    GHashTable *partitions;
    GArray *points;
    GArray *steps_per_scrape; /* of double: what each counter of tuples shows */
    double step_s;            /* of the query */
    guint foreign;            /* series of tasks that the plan does not have */
} Exports;

static Metric metric_of(JsonNode *labels)
{
    Metric metric = 0;

    while (metric < METRIC_COUNT &&
           !g_str_has_suffix(json_text(labels, "__name__"), endings[metric]))
        metric++;
    if (metric == SOURCE_OUT && !g_str_has_prefix(json_text(labels, "operator_name"), "Source:"))
        return METRIC_COUNT;
    return metric;
}

static void note_scrapes(Exports *read, const GArray *samples)
{
    int64_t step_ns = NEVER_NS;

    for (guint i = 1; i < samples->len; i++) {
        const Sample *sample = &g_array_index(samples, Sample, i);

        step_ns = MIN(step_ns, sample->time_ns - sample[-1].time_ns);
    }

    double steps = step_ns > 0 ? counter_steps_per_scrape(samples, step_ns) : NAN;
    if (!isnan(steps)) {
        g_array_append_val(read->steps_per_scrape, steps);
        read->step_s = fmin(read->step_s, ns_to_seconds(step_ns));
    }
}

static void take_series(const PrometheusSeries *series, void *data)
{
    Exports *read = data;
    JsonNode *labels = series->labels;
    guint found =
        GPOINTER_TO_UINT(g_hash_table_lookup(read->vertices, json_text(labels, "task_id")));
    double replica = json_number(labels, "subtask_index");
    g_autofree char *attempt =
        g_strjoin("/", json_text(labels, "job_id"), json_text(labels, "task_attempt_id"), NULL);
    Point point = {.vertex = found - 1,
                   .attempt = g_quark_from_string(attempt),
                   .metric = metric_of(labels),
                   .operator_name = g_quark_from_string(json_text(labels, "operator_name"))};

    read->foreign += point.metric < METRIC_COUNT && found == 0;
    if (point.metric == METRIC_COUNT || found == 0 || !(replica >= 0 && replica < MAX_REPLICAS))
        return;
    if (point.metric == OFFSET) {
        char *key = g_strdup_printf("%u %s %s", point.vertex, json_text(labels, "topic"),
                                    json_text(labels, "partition"));

        read->observed->partitions[point.vertex] += g_hash_table_add(read->partitions, key) != 0;
        return;
    }

    g_autoptr(GArray) samples = g_array_new(FALSE, FALSE, sizeof(Sample));
    point.replica = (uint32_t)replica;
    for (guint i = 0; i < json_length(series->samples); i++) {
        PrometheusSample sample = prometheus_sample(series, i);

        point.time_s = sample.time_s;
        point.value = sample.value;
        if (!(fabs(point.time_s) < MAX_TIME_S) || !(point.value >= 0))
            continue;
        g_array_append_val(read->points, point);
        g_array_append_vals(samples, &(Sample){llround(point.time_s * 1e9), point.value}, 1);
    }
    if (point.metric == IN || point.metric == OUT || point.metric == SOURCE_OUT)
        note_scrapes(read, samples);
}

/* Where the query's step is shorter than the scrape, readings repeat, and the load would seem to
 * come in bursts. This keeps every so many steps, which together span whole scrapes. */
static void drop_repeats(Exports *read)
{
    GArray *seen = read->steps_per_scrape;
    double first_s = INFINITY;
    guint kept = 0;

    g_array_sort(seen, compare_doubles);
    double steps = seen->len > 0 ? g_array_index(seen, double, (seen->len - 1) / 2) : 1;
    double stride = round(steps);
    for (int scrapes = 1;
         fabs(stride / steps - round(stride / steps)) > MAX_STRIDE_ERROR * stride / steps;)
        stride = round(++scrapes * steps);
    if (stride == 1)
        return;

    FOR_EACH_VALUE (const Point, point, read->points)
        first_s = fmin(first_s, point->time_s);
    FOR_EACH_VALUE (const Point, point, read->points) {
        if (fmod(round((point->time_s - first_s) / read->step_s), stride) == 0)
            g_array_index(read->points, Point, kept++) = *point;
    }
    g_array_set_size(read->points, kept);
    observed_note(read->observed,
                  "the export's step is shorter than the scrape, so samples %.0f s apart were used",
                  stride * read->step_s);
}

static char *read_text(const char *path, GError **error)
{
    g_autoptr(Input) input = input_open(path, error);

    return input != NULL ? input_rest(input, MAX_BYTES, error) : NULL;
}

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_scrapes(const Point *a, const Point *b)
{
    int orders[] = {ORDER(a->vertex, b->vertex), ORDER(a->replica, b->replica),
                    ORDER(a->attempt, b->attempt), ORDER(a->time_s, b->time_s)};

    for (size_t i = 0; i < G_N_ELEMENTS(orders); i++) {
        if (orders[i] != 0)
            return orders[i];
    }
    return 0;
}

static int compare_points(const void *left, const void *right)
{
    const Point *a = left;
    const Point *b = right;
    int order = compare_scrapes(a, b);

    order = order != 0 ? order : ORDER(a->metric, b->metric);
    return order != 0 ? order : ORDER(a->operator_name, b->operator_name);
}

/* Sources that share a task add up. A sample that is in two files counts once. */
static GArray *gather(GArray *points)
{
    GArray *scrapes = g_array_new(FALSE, FALSE, sizeof(Scrape));
    Scrape *scrape = NULL;

    g_array_sort(points, compare_points);
    FOR_EACH_VALUE (const Point, point, points) {
        if (scrape == NULL || compare_scrapes(&scrape->first, point) != 0) {
            g_array_set_size(scrapes, scrapes->len + 1);
            scrape = &g_array_index(scrapes, Scrape, scrapes->len - 1);
            scrape->first = *point;
            for (int k = 0; k < METRIC_COUNT; k++)
                scrape->values[k] = NAN;
        } else if (compare_points(point - 1, point) == 0) {
            continue;
        }
        scrape->values[point->metric] = fmax(0, scrape->values[point->metric]) + point->value;
    }
    return scrapes;
}

static gboolean is_successor(const Scrape *before, const Scrape *after)
{
    return before->first.vertex == after->first.vertex &&
           before->first.replica == after->first.replica &&
           before->first.attempt == after->first.attempt;
}

static double change_of(const Scrape *after, Metric metric)
{
    return after->values[metric] - after[-1].values[metric];
}

/* From the counter if it was kept, else from the gauge, which is a mean of the last minute.
 * Busy time falls when an idle period is counted, and only the sum of rises and falls is true. */
static double seconds_of(const Scrape *after, Metric counter, Metric gauge, double length_s)
{
    double ms = change_of(after, counter);

    return (ms >= -MAX_DROP_MS ? ms : after->values[gauge] * length_s) / 1000;
}

static Span span_of(const Scrape *after, gboolean is_source)
{
    double length_s = after->first.time_s - after[-1].first.time_s;
    double read =
        isnan(change_of(after, SOURCE_OUT)) ? change_of(after, OUT) : change_of(after, SOURCE_OUT);

    return (Span){.from_s = after[-1].first.time_s,
                  .to_s = after->first.time_s,
                  .replica = after->first.replica,
                  .in = is_source ? read : change_of(after, IN),
                  .out = change_of(after, OUT),
                  .bytes_out = change_of(after, BYTES_OUT),
                  .busy_s = seconds_of(after, BUSY_MS, BUSY_MS_PER_S, length_s),
                  .blocked_s = seconds_of(after, BLOCKED_MS, BLOCKED_MS_PER_S, length_s),
                  .backlog_growth = change_of(after, BACKLOG),
                  .queue_size = NAN,
                  .backlog = after[-1].values[BACKLOG]};
}

static int compare_spans(const void *left, const void *right)
{
    const Span *a = left;
    const Span *b = right;

    return a->to_s != b->to_s ? ORDER(a->to_s, b->to_s) : ORDER(a->replica, b->replica);
}

/* The replicas that there were at each time are those up to the highest that has a span then. A
 * replica with two has lingered in Prometheus past its restart, or belongs to another job. */
static guint count_replicas(GArray *spans)
{
    guint doubled = 0;

    g_array_sort(spans, compare_spans);
    for (guint i = spans->len; i-- > 0;) {
        Span *span = &g_array_index(spans, Span, i);
        gboolean is_last = i + 1 == spans->len || span[1].to_s != span->to_s;

        span->parallelism = is_last ? span->replica + 1 : span[1].parallelism;
        doubled += !is_last && span[1].replica == span->replica;
    }
    return doubled;
}

static double shortest_step_s(const GArray *scrapes)
{
    double step_s = INFINITY;

    for (guint i = 1; i < scrapes->len; i++) {
        const Scrape *after = &g_array_index(scrapes, Scrape, i);

        if (is_successor(after - 1, after))
            step_s = fmin(step_s, after->first.time_s - after[-1].first.time_s);
    }
    return step_s;
}

static gboolean has_changed(const Scrape *after)
{
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        if (change_of(after, metric) != 0 && !isnan(change_of(after, metric)))
            return TRUE;
    }
    return FALSE;
}

/* Whether an attempt never changed, or stood still for longer than an ended one lingers. */
static gboolean ends_idle(const Scrape *start, const Scrape *last)
{
    for (const Scrape *after = last; after > start && is_successor(after - 1, after); after--) {
        if (has_changed(after))
            return last->first.time_s - after->first.time_s > MAX_LINGER_S;
    }
    return TRUE;
}

/* An idle replica cannot show that it runs. It counts while another of its vertex is seen to, and
 * no later attempt has its place; or throughout, if all of them are idle. */
static void add_idle(GArray *spans, const GArray *idle)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    gboolean all_idle = spans->len == 0;

    FOR_EACH_VALUE (const Span, span, spans) {
        g_hash_table_add(seen, g_strdup_printf("%.3f", span->to_s));
        g_hash_table_add(seen, g_strdup_printf("%.3f %u", span->to_s, span->replica));
    }
    FOR_EACH_VALUE (const Span, span, idle) {
        g_autofree char *time = g_strdup_printf("%.3f", span->to_s);

        if ((all_idle || g_hash_table_contains(seen, time)) &&
            g_hash_table_add(seen, g_strdup_printf("%s %u", time, span->replica)))
            g_array_append_vals(spans, span, 1);
    }
}

/* query_range repeats the last value of a series that has ended for up to five minutes. So the end
 * of an attempt is left out from its last change, which covers only a part of its step. */
static gboolean make_spans(Exports *read, const char *path, GError **error)
{
    g_autoptr(GArray) scrapes = gather(read->points);
    Observed *observed = read->observed;
    double step_s = shortest_step_s(scrapes);
    double end_s = -INFINITY;
    g_autoptr(GPtrArray) idle = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    gboolean lingers = FALSE;
    gboolean is_idle = FALSE;
    guint doubled = 0;
    guint count = 0;

    for (uint32_t i = 0; i < observed->graph->vertex_count; i++)
        g_ptr_array_add(idle, g_array_new(FALSE, FALSE, sizeof(Span)));
    FOR_EACH_VALUE (const Scrape, scrape, scrapes)
        end_s = fmax(end_s, scrape->first.time_s);
    for (guint i = scrapes->len; i-- > 1;) {
        const Scrape *after = &g_array_index(scrapes, Scrape, i);
        uint32_t vertex = after->first.vertex;

        if (i + 1 == scrapes->len || !is_successor(after, after + 1)) {
            lingers = TRUE;
            is_idle = ends_idle((const Scrape *)scrapes->data, after);
        }
        if (!is_successor(after - 1, after))
            continue;

        Span span = span_of(after, observed->graph->vertices[vertex].feed != NULL);
        gboolean ends_early = lingers && after->first.time_s < end_s;
        lingers = lingers && !has_changed(after);
        if (!(span.in >= 0) || span.out < 0 || span.to_s - span.from_s > MAX_GAP * step_s)
            continue;
        if (lingers && is_idle)
            g_array_append_val(idle->pdata[vertex], span);
        else if (!lingers && (is_idle || !ends_early))
            g_array_append_val(observed_spans(observed, vertex), span);
    }

    for (uint32_t i = 0; i < observed->graph->vertex_count; i++) {
        add_idle(observed_spans(observed, i), idle->pdata[i]);
        doubled += count_replicas(observed_spans(observed, i));
        count += observed_spans(observed, i)->len;
    }
    if (count == 0)
        return spyhop_bad_input(error,
                                "%s:1: it has no numRecordsIn or numRecordsOut of the plan's "
                                "tasks%s; export them with all of their labels",
                                path, read->foreign > 0 ? ", only of tasks with other ids" : "");
    return doubled == 0 ||
           spyhop_bad_input(error,
                            "%s:1: it holds several jobs with this graph that ran at once; "
                            "select one by its job_name or job_id",
                            path);
}

/* The reporter puts '_' for each character that a metric's name could not have, in labels too,
 * unless it is told not to. */
char *twin_query_of_plan(const char *plan, GError **error)
{
    g_autofree char *text = read_text(plan, error);
    g_autoptr(JsonNode) reply = text != NULL ? json_parse_text(text, plan, error) : NULL;
    const char *name =
        json_text(json_member(reply, "name") ? reply : json_member(reply, "plan"), "name");

    if (reply == NULL)
        return NULL;

    GString *query = g_string_new("{job_name=~\"");
    for (const char *at = name; *at != '\0'; at = g_utf8_next_char(at))
        g_string_append_c(query, g_ascii_isalnum(*at) ? *at : '.');
    g_string_append(query, "\",__name__=~\"flink_.*(");
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        g_string_append_printf(query, "%s%s", metric > 0 ? "|" : "", endings[metric]);
    return g_string_free(g_string_append(query, ")\"}"), FALSE);
}

static double seconds_seen(const GArray *spans)
{
    double seconds = 0;

    FOR_EACH_VALUE (const Span, span, spans)
        seconds += (span->to_s - span->from_s) / span->parallelism;
    return seconds;
}

/* A task that has finished has no series, except briefly after a restart, so the plan must tell. */
static void read_finished(const Exports *read, const char *text)
{
    Observed *observed = read->observed;
    g_autoptr(JsonNode) reply = json_parse_text(text, "", NULL);
    JsonNode *vertices = json_member(reply, "vertices");
    double longest_s = 0;

    for (uint32_t i = 0; i < observed->graph->vertex_count; i++)
        longest_s = fmax(longest_s, seconds_seen(observed_spans(observed, i)));
    for (guint i = 0; i < json_length(vertices); i++) {
        JsonNode *vertex = json_item(vertices, i);
        guint found =
            GPOINTER_TO_UINT(g_hash_table_lookup(read->vertices, json_text(vertex, "id")));

        if (found > 0 && json_text_is(vertex, "status", "FINISHED"))
            observed->finished[found - 1] = seconds_seen(observed_spans(observed, found - 1)) <
                                            (1 - MIN_FINISHED_SHARE) * longest_s;
    }
}

Observed *observed_in_exports(const char *plan, char *const *exports, GError **error)
{
    ScenarioOptions options = {.find_kinds = launch_find_kinds};
    g_autoptr(Scenario) scenario = scenario_load_graphs(plan, &options, error);
    g_autofree char *text = scenario != NULL ? read_text(plan, error) : NULL;
    g_autoptr(GHashTable) ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);

    if (text == NULL)
        return NULL;
    if (text[strspn(text, " \t\r\n")] != '{' || scenario->graphs->len != 1) {
        spyhop_bad_input(error, "%s:1: this is not Flink's reply to /jobs/ID; save that", plan);
        return NULL;
    }

    g_autoptr(OrcaNode) application = flink_plan_read(text, plan, ids, error);
    const OrcaGraph *graph = scenario->graphs->pdata[0];
    g_autoptr(Observed) observed = observed_new(g_steal_pointer(&scenario), graph);
    g_autoptr(GHashTable) vertices = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) partitions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GArray) points = g_array_new(FALSE, FALSE, sizeof(Point));
    g_autoptr(GArray) steps_per_scrape = g_array_new(FALSE, FALSE, sizeof(double));
    Exports read = {observed, vertices, partitions, points, steps_per_scrape, INFINITY, 0};

    if (application == NULL)
        return NULL;
    for (uint32_t i = 0; i < graph->vertex_count; i++)
        g_hash_table_insert(vertices, g_hash_table_lookup(ids, graph->vertices[i].name),
                            GUINT_TO_POINTER(i + 1));
    for (char *const *path = exports; *path != NULL; path++) {
        PrometheusReader reader = {.on_series = take_series, .data = &read};

        if (!prometheus_read_file(&reader, *path, error))
            return NULL;
        if (reader.has_warnings)
            observed_note(observed, "Prometheus gave warnings with %s, so samples may be missing",
                          *path);
    }
    drop_repeats(&read);
    if (!make_spans(&read, exports[0], error))
        return NULL;
    read_finished(&read, text);
    observed->date_s = 0;
    return g_steal_pointer(&observed);
}
