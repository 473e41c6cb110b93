/* Works out what was offered to a source: what it read, plus the growth of its lag. */
#include "experiment/twin/twin.h"

#include "base/each.h"
#include "base/order.h"

#define MAX_STEPS 1000000

/* Of the replicas' time in a step, below which the step counts as not observed. */
#define MIN_COVERAGE 0.5

typedef struct {
    double tuples;
    double seconds; /* each replica's count for 1 / parallelism */
} Step;

static gboolean has_load(const Observed *observed, uint32_t vertex)
{
    return observed->graph->vertices[vertex].feed != NULL && !observed->finished[vertex];
}

/* All sources share the clock of their traces. Returns its steps; 0 if none has a span. */
static guint find_extent(Observed *observed)
{
    g_autoptr(GArray) lengths = g_array_new(FALSE, FALSE, sizeof(double));
    double from_s = INFINITY;
    double to_s = -INFINITY;

    for (uint32_t i = 0; i < observed->graph->vertex_count; i++) {
        if (!has_load(observed, i))
            continue;
        FOR_EACH_VALUE (const Span, span, observed_spans(observed, i)) {
            g_array_append_vals(lengths, &(double){span->to_s - span->from_s}, 1);
            from_s = fmin(from_s, span->from_s);
            to_s = fmax(to_s, span->to_s);
        }
    }
    if (lengths->len == 0)
        return 0;
    g_array_sort(lengths, compare_doubles);

    double usual_s = g_array_index(lengths, double, lengths->len / 2);
    observed->step_s = fmax(1, round(fmax(usual_s, (to_s - from_s) / MAX_STEPS)));

    guint count = MAX(2, (guint)round((to_s - from_s) / observed->step_s));
    observed->from_s = from_s;
    observed->length_s = count * observed->step_s;
    observed->lead_s = fmax(1, ceil(observed->restart_s + fmax(0, observed->task_manager.boot_s)));
    return count;
}

static gboolean knows_lag(const GArray *spans)
{
    FOR_EACH_VALUE (const Span, span, spans) {
        if (!isnan(span->backlog_growth))
            return TRUE;
    }
    return FALSE;
}

static void *replica_key(const Span *span)
{
    return GUINT_TO_POINTER(span->parallelism << 16 | span->replica);
}

/* Kafka's reader has no lag to report until its first tuple. So a replica that never reads is
 * offered nothing, rather than as much as the others. */
static void spread(const GArray *spans, double from_s, double step_s, Step *steps, guint count)
{
    gboolean with_lag = knows_lag(spans);
    g_autoptr(GHashTable) readers = g_hash_table_new(NULL, NULL);

    FOR_EACH_VALUE (const Span, span, spans) {
        if (span->in > 0 || !isnan(span->backlog_growth))
            g_hash_table_add(readers, replica_key(span));
    }
    FOR_EACH_VALUE (const Span, span, spans) {
        gboolean has_lag = with_lag && g_hash_table_contains(readers, replica_key(span));
        double offered = span->in + (has_lag ? span->backlog_growth : 0);
        double start_s = span->from_s - from_s;
        double end_s = span->to_s - from_s;

        for (guint i = (guint)(start_s / step_s);
             !isnan(offered) && i < count && i * step_s < end_s; i++) {
            double seconds = fmin(end_s, (i + 1) * step_s) - fmax(start_s, i * step_s);

            steps[i].tuples += offered * seconds / (end_s - start_s);
            steps[i].seconds += seconds / span->parallelism;
        }
    }
}

/* Returns how many were missing. Those at either end take the nearest known rate. */
static guint fill_gaps(double *rates, guint count)
{
    guint missing = 0;

    for (guint start = 0, end = 0; start < count; start = end + 1) {
        for (end = start; end < count && isnan(rates[end]);)
            end++;

        double before = start > 0 ? rates[start - 1] : end < count ? rates[end] : 0;
        double after = end < count ? rates[end] : before;
        for (guint i = start; i < end; i++)
            rates[i] = before + (after - before) * (i + 1 - start) / (end + 1 - start);
        missing += end - start;
    }
    return missing;
}

/* The source's lag at the start of each step and after the last: that of the replicas that were
 * sampled nearest to then, made up to all of them. NaN where none was. */
static double *find_lags(const Observed *observed, const GArray *spans, guint count)
{
    double *lags = g_new0(double, count + 1);
    g_autofree double *shares = g_new0(double, count + 1);

    FOR_EACH_VALUE (const Span, span, spans) {
        const double times_s[] = {span->from_s, span->to_s};
        const double values[] = {span->backlog, span->backlog + span->backlog_growth};

        for (size_t end = 0; end < G_N_ELEMENTS(values); end++) {
            guint i =
                (guint)fmin(round((times_s[end] - observed->from_s) / observed->step_s), count);

            lags[i] += fmax(0, values[end]);
            shares[i] += 1.0 / span->parallelism;
        }
    }
    for (guint i = 0; i <= count; i++)
        lags[i] = shares[i] > 0 ? lags[i] / shares[i] : NAN;
    return lags;
}

static void add_row(GString *csv, const Observed *observed, double time_s, double rate)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    double zero_s =
        isnan(observed->date_s) ? observed->lead_s : round(observed->date_s + observed->from_s);

    g_string_append_printf(csv, "%.0f,%s\n", zero_s + time_s,
                           g_ascii_formatd(digits, sizeof digits, "%.4f", rate));
}

/* The backlog that there was arrives during the lead, at whose end the twin has started. */
static char *format_load(const Observed *observed, const double *rates, guint count, double backlog)
{
    GString *csv = g_string_new("time_s,rate\n");
    double debt = 0;

    for (guint i = (guint)ceil(observed->lead_s / observed->step_s); i > 0; i--)
        add_row(csv, observed, -fmin(i * observed->step_s, observed->lead_s),
                backlog / observed->lead_s);

    /* A lag that is updated late can make one step negative, and the next too large by as much. */
    for (guint i = 0; i < count; i++) {
        add_row(csv, observed, i * observed->step_s, fmax(0, rates[i] + debt));
        debt = fmin(0, rates[i] + debt);
    }
    return g_string_free(csv, FALSE);
}

/* A source's load as CSV; NULL if it has no samples. It adds its lag to `total_lags`. */
static char *load_csv(Observed *observed, uint32_t source, guint count, double *total_lags)
{
    const GArray *spans = observed_spans(observed, source);
    const char *name = observed->graph->vertices[source].name;
    double step_s = observed->step_s;

    if (spans->len == 0)
        return NULL;

    g_autofree Step *steps = g_new0(Step, count);
    g_autofree double *rates = g_new(double, count);
    spread(spans, observed->from_s, step_s, steps, count);
    for (guint i = 0; i < count; i++)
        rates[i] =
            steps[i].seconds >= MIN_COVERAGE * step_s ? steps[i].tuples / steps[i].seconds : NAN;

    guint missing = fill_gaps(rates, count);
    if (missing == count)
        return NULL;
    if (missing > 0)
        observed_note(observed,
                      "the load of '%s' is interpolated for %.0f s of %.0f s, where restarts or "
                      "lost metrics hide it",
                      name, missing * step_s, count * step_s);
    if (!knows_lag(spans))
        observed_note(observed,
                      "'%s' reports no pendingRecords, so its load is what it read; whenever it "
                      "was held back, more was offered",
                      name);

    g_autofree double *lags = find_lags(observed, spans, count);
    fill_gaps(lags, count + 1);
    for (guint i = 0; knows_lag(spans) && i <= count; i++) {
        total_lags[i] += lags[i];
        observed->peak_lag = fmax(observed->peak_lag, total_lags[i]);
    }
    return format_load(observed, rates, count, lags[0]);
}

gboolean twin_loads(Observed *observed, const char *path, GPtrArray *names, GPtrArray *files,
                    GError **error)
{
    g_autofree char *stem =
        g_strndup(path, strlen(path) - (g_str_has_suffix(path, ".xml") ? 4 : 0));
    guint count = find_extent(observed);
    g_autofree double *lags = g_new0(double, count + 1);
    gboolean any = FALSE;

    for (uint32_t i = 0; i < observed->graph->vertex_count; i++) {
        const OrcaVertex *vertex = &observed->graph->vertices[i];
        char *csv = has_load(observed, i) ? load_csv(observed, i, count, lags) : NULL;
        char *file = csv != NULL ? g_strdup_printf("%s-%s.csv", stem, vertex->name) : NULL;

        if (has_load(observed, i) && csv == NULL)
            return spyhop_bad_input(error,
                                    "twin: source '%s' has no two samples in a row; watch "
                                    "for longer, or export its metrics too",
                                    vertex->name);
        g_ptr_array_add(names, file != NULL ? g_path_get_basename(file) : NULL);
        if (csv != NULL) {
            g_ptr_array_add(files, file);
            g_ptr_array_add(files, csv);
        }
        FOR_EACH_VALUE (const Span, span, observed_spans(observed, i))
            any |= span->in > 0 && !observed->finished[i];
    }
    return any || spyhop_bad_input(error, "twin: the job handled no record, so nothing could be "
                                          "measured; watch it while it has work");
}
