/* The summary of a run on Flink. A figure that Flink does not let us know is left out. */
#include <math.h>

#include "connect/flink/state.h"

enum {
    LEDGER_HEAD = 3, /* the time, the count and the sum of latencies; then pairs */
    LEDGER_ATTEMPTS = 8,
    LEDGERS_PER_CALL = 20,
};

/* So many tuples had this latency, to within 1%. */
typedef struct {
    double latency_s;
    double count;
} Bucket;

void flink_figures_init(Figures *figures)
{
    *figures = (Figures){.backlog_peak = NAN,
                         .first_backlog = NAN,
                         .offered = NAN,
                         .delivered = NAN,
                         .latencies = g_array_new(FALSE, FALSE, sizeof(Bucket))};
}

void flink_figures_advance(Flink *flink)
{
    Figures *figures = &flink->figures;
    int64_t now_ns = flink_now_ns(flink);
    int64_t from_ns = MAX(figures->counted_ns, flink->plan->setup->warmup_ns);
    double seconds = ns_to_seconds(MAX(0, now_ns - from_ns));
    gboolean down = FALSE;

    for (guint i = 0; i < flink->jobs->len; i++) {
        const Job *job = flink->jobs->pdata[i];

        if (job->ended)
            continue;
        for (uint32_t unit = 0; unit < job->graph->unit_count; unit++) {
            uint32_t replicas = job->id != NULL ? vertex_of_unit(job, unit)->parallelism : 0;

            figures->site.replica_seconds +=
                seconds * (replicas > 0 ? replicas : job->graph->units[unit].parallelism);
        }
        down |= job->has_run && job->down_ns >= 0;
    }
    figures->site.downtime_s += down ? seconds : 0;
    figures->counted_ns = now_ns;
}

static void add(double *sum, double value)
{
    if (!isnan(value))
        *sum = isnan(*sum) ? value : *sum + value;
}

/* Of the newest samples; a gauge only of the replicas that there are. NaN if none has it. */
static double sum_of(const Vertex *vertex, OrcaBuiltin builtin)
{
    guint count = builtin < ORCA_COUNTER_COUNT ? vertex->samples->len : vertex->parallelism;
    double sum = NAN;

    for (uint32_t replica = 0; replica < count; replica++) {
        const double *values = sample_at(vertex, replica)->values;

        if (builtin < ORCA_COUNTER_COUNT || values[ORCA_PARALLELISM] == vertex->parallelism)
            add(&sum, values[builtin]);
    }
    return sum;
}

/* The peak at the end of a restart falls between samples, and network buffers soon swallow it. */
static double backlog_at_start(const Flink *flink, const Job *job)
{
    double total = 0;

    for (uint32_t v = 0; v < job->graph->vertex_count; v++) {
        for (uint32_t replica = 0; replica < job->vertices[v].parallelism; replica++) {
            const Subtask *subtask = subtask_at(&job->vertices[v], replica);

            if (subtask->running_ns >= flink->plan->setup->warmup_ns)
                total += subtask->first_backlog;
        }
    }
    return total;
}

void flink_figures_note_backlog(Flink *flink)
{
    double total = NAN;

    for (guint i = 0; i < flink->jobs->len; i++) {
        Job *job = flink->jobs->pdata[i];

        for (uint32_t v = 0; job_is_live(job) && v < job->graph->vertex_count; v++)
            add(&total, sum_of(&job->vertices[v], ORCA_BACKLOG));
        if (job->arrivals != NULL && job_is_live(job) && !isnan(total))
            flink->figures.backlog_peak =
                fmax(flink->figures.backlog_peak, backlog_at_start(flink, job));
        if (job->attached && isnan(flink->figures.first_backlog))
            flink->figures.first_backlog = total;
    }
    if (flink_now_ns(flink) >= flink->plan->setup->warmup_ns)
        flink->figures.backlog_peak = fmax(flink->figures.backlog_peak, total);
}

static void take_ledger(Figures *figures, const char *ledger)
{
    g_auto(GStrv) words = g_strsplit(ledger, " ", -1);
    guint count = g_strv_length(words);

    if (count < LEDGER_HEAD)
        return;
    add(&figures->delivered, g_ascii_strtod(words[1], NULL));
    figures->latency_sum_s += g_ascii_strtod(words[2], NULL);
    for (guint i = LEDGER_HEAD; i + 1 < count; i += 2) {
        Bucket bucket = {g_ascii_strtod(words[i], NULL), g_ascii_strtod(words[i + 1], NULL)};

        g_array_append_val(figures->latencies, bucket);
    }
}

static gboolean read_final_ledgers(Flink *flink, const Job *job, GPtrArray *ledgers)
{
    g_autoptr(RestReply) reply = rest_get(flink->rest, "/jobs/%s/accumulators", job->id);
    JsonNode *list = json_member(reply->json, "user-task-accumulators");

    for (guint i = 0; i < reply_length(list); i++) {
        const char *value = reply_text(reply_item(list, i), "value");

        if (*value == '[')
            g_ptr_array_add(ledgers, g_strndup(value + 1, strlen(value) - 2));
    }
    return ledgers->len > 0;
}

/* FALSE unless every replica has one from `end_ns` or later. */
static gboolean read_ledgers(Flink *flink, const Job *job, const Vertex *sink, int64_t end_ns,
                             GPtrArray *ledgers)
{
    const char *name = NULL;
    guint wanted = ledgers->len + sink->parallelism;
    g_autoptr(GString) query = g_string_new(NULL);

    for (guint i = 0; sink->metrics != NULL && i < sink->metrics->len; i++)
        name = sink->metrics->pdata[i];
    if (name == NULL)
        return FALSE;

    g_autofree char *scope = g_strndup(name, (gsize)(strrchr(name, '.') - name));
    for (uint32_t replica = 0; replica < sink->parallelism;) {
        g_string_append_printf(query, ",%u.", replica);
        g_string_append_uri_escaped(query, scope, NULL, FALSE);
        g_string_append(query, ".spyhopLedger");
        if (++replica % LEDGERS_PER_CALL != 0 && replica < sink->parallelism)
            continue;

        g_autoptr(RestReply) reply = rest_get(flink->rest, "/jobs/%s/vertices/%s/metrics?get=%s",
                                              job->id, sink->id, query->str + 1);
        for (guint i = 0; i < reply_length(reply->json); i++) {
            const char *ledger = reply_text(reply_item(reply->json, i), "value");

            if (g_ascii_strtoll(ledger, NULL, 10) >= end_ns)
                g_ptr_array_add(ledgers, g_strdup(ledger));
        }
        g_string_truncate(query, 0);
    }
    return ledgers->len == wanted;
}

static gboolean read_all_ledgers(Flink *flink, const Job *job, int64_t end_ns, GPtrArray *ledgers)
{
    g_ptr_array_set_size(ledgers, 0);
    if (job->finished)
        return read_final_ledgers(flink, job, ledgers);
    for (uint32_t i = 0; i < job->graph->vertex_count; i++) {
        if (job->graph->vertices[i].output_count == 0 &&
            !read_ledgers(flink, job, &job->vertices[i], end_ns, ledgers))
            return FALSE;
    }
    return TRUE;
}

/* Ledgers come through the JobManager's cache too, so it takes a fetch or two to get new ones. */
static gboolean close_by_ledgers(Flink *flink, const Job *job, int64_t end_ns)
{
    g_autoptr(GPtrArray) ledgers = g_ptr_array_new_with_free_func(g_free);
    int64_t counted_ns = end_ns;
    gboolean whole = read_all_ledgers(flink, job, end_ns, ledgers);

    for (guint attempt = 1; !whole && job->has_run && attempt < LEDGER_ATTEMPTS; attempt++) {
        g_usleep((gulong)(MAX(flink->fetch_ns / 4, 400 * NS_PER_MS) / NS_PER_US));
        whole = read_all_ledgers(flink, job, end_ns, ledgers);
    }
    for (guint i = 0; whole && i < ledgers->len; i++) {
        take_ledger(&flink->figures, ledgers->pdata[i]);
        counted_ns = MAX(counted_ns, g_ascii_strtoll(ledgers->pdata[i], NULL, 10));
    }

    /* A job that is left early goes on until its ledgers are read, and so do its arrivals. */
    add(&flink->figures.offered, flink_recipe_offered(flink, job, counted_ns));
    return whole;
}

void flink_figures_close_job(Flink *flink, Job *job, int64_t end_ns)
{
    Figures *figures = &flink->figures;

    if (job->closed)
        return;
    job->closed = TRUE;
    if (job->arrivals != NULL) {
        if (close_by_ledgers(flink, job, end_ns))
            return;
        figures->lacks_ledger = TRUE;
    }

    for (uint32_t i = 0; i < job->graph->vertex_count; i++) {
        const Vertex *vertex = &job->vertices[i];

        if (job->graph->vertices[i].output_count == 0)
            add(&figures->delivered, sum_of(vertex, ORCA_TUPLES_IN));
        if (job->graph->vertices[i].feed != NULL && job->arrivals == NULL) {
            add(&figures->offered, sum_of(vertex, ORCA_TUPLES_IN));
            add(&figures->offered, sum_of(vertex, ORCA_BACKLOG));
        }
    }
    if (job->attached)
        add(&figures->offered, -figures->first_backlog);
}

static int compare_buckets(const void *left, const void *right)
{
    double a = ((const Bucket *)left)->latency_s;
    double b = ((const Bucket *)right)->latency_s;

    return (a > b) - (a < b);
}

static double percentile(const GArray *buckets, double total, double share)
{
    double seen = 0;

    for (guint i = 0; i < buckets->len; i++) {
        seen += g_array_index(buckets, Bucket, i).count;
        if (seen >= share * total)
            return g_array_index(buckets, Bucket, i).latency_s;
    }
    return NAN;
}

void flink_figures_record(Flink *flink, int64_t end_ns)
{
    Figures *figures = &flink->figures;
    double timed = 0;

    if (figures->lacks_ledger)
        g_array_set_size(figures->latencies, 0);
    g_array_sort(figures->latencies, compare_buckets);
    for (guint i = 0; i < figures->latencies->len; i++)
        timed += g_array_index(figures->latencies, Bucket, i).count;

    const struct {
        const char *name;
        double value;
    } lines[] = {
        {"tuples_offered", figures->offered},
        {"tuples_delivered", figures->delivered},
        {"backlog_peak", figures->backlog_peak},
        {"latency_mean_s", timed > 0 ? figures->latency_sum_s / timed : NAN},
        {"latency_p50_s", percentile(figures->latencies, timed, 0.5)},
        {"latency_p99_s", percentile(figures->latencies, timed, 0.99)},
        {"replica_seconds", figures->site.replica_seconds},
        {"downtime_s", figures->site.downtime_s},
        {"rescales", (double)figures->site.rescales},
        {"pe_failures", (double)figures->site.pe_failures},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
        if (!isnan(lines[i].value))
            flink_record(flink, (OrcaRecord){.kind = ORCA_RECORD_FIGURE,
                                             .time_ns = end_ns,
                                             .name = lines[i].name,
                                             .value = lines[i].value});
    }

    if (figures->lacks_ledger)
        flink_warn(flink, "flink_counts",
                   "A job was not running when it was left, so there are no latencies, and "
                   "tuples_delivered comes from its last samples.");
    if (figures->inexact)
        flink_warn(flink, "flink_counts",
                   "Flink's counters start again at a restart. The tuple counts lack what came "
                   "after the last sample before each, and include what was replayed.");
}
