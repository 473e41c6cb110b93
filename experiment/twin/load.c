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

/* All sources share the clock of their traces. */
static void find_extent(const Observed *observed, double *from_s, double *to_s, double *step_s)
{
    g_autoptr(GArray) lengths = g_array_new(FALSE, FALSE, sizeof(double));

    *from_s = INFINITY;
    *to_s = -INFINITY;
    for (uint32_t i = 0; i < observed->graph->vertex_count; i++) {
        if (observed->graph->vertices[i].feed == NULL)
            continue;
        FOR_EACH_VALUE (const Span, span, observed_spans(observed, i)) {
            g_array_append_vals(lengths, &(double){span->to_s - span->from_s}, 1);
            *from_s = fmin(*from_s, span->from_s);
            *to_s = fmax(*to_s, span->to_s);
        }
    }
    g_array_sort(lengths, compare_doubles);
    *step_s = fmax(g_array_index(lengths, double, lengths->len / 2), (*to_s - *from_s) / MAX_STEPS);
    *step_s = fmax(1, round(*step_s));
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

/* A source's load as CSV, from the first sample of any source; NULL if it has no samples. */
static char *load_csv(Observed *observed, uint32_t source)
{
    const GArray *spans = observed_spans(observed, source);
    const char *name = observed->graph->vertices[source].name;
    double from_s = 0;
    double to_s = 0;
    double step_s = 0;

    if (spans->len == 0)
        return NULL;
    find_extent(observed, &from_s, &to_s, &step_s);

    guint count = MAX(2, (guint)round((to_s - from_s) / step_s));
    g_autofree Step *steps = g_new0(Step, count);
    g_autofree double *rates = g_new(double, count);
    spread(spans, from_s, step_s, steps, count);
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

    /* A lag that is updated late can make one step negative, and the next too large by as much. */
    GString *csv = g_string_new("time_s,rate\n");
    double debt = 0;
    guint lead = (guint)ceil(observed->restart_s / step_s);
    observed->lead_s = lead * step_s;
    for (guint i = 0; i < lead; i++)
        g_string_append_printf(csv, "%.0f,0\n", i * step_s);
    for (guint i = 0; i < count; i++) {
        char rate[G_ASCII_DTOSTR_BUF_SIZE];

        g_ascii_formatd(rate, sizeof rate, "%.4f", fmax(0, rates[i] + debt));
        debt = fmin(0, rates[i] + debt);
        g_string_append_printf(csv, "%.0f,%s\n", (lead + i) * step_s, rate);
    }
    return g_string_free(csv, FALSE);
}

gboolean twin_loads(Observed *observed, const char *path, GPtrArray *names, GPtrArray *files,
                    GError **error)
{
    g_autofree char *stem =
        g_strndup(path, strlen(path) - (g_str_has_suffix(path, ".xml") ? 4 : 0));
    gboolean any = FALSE;

    for (uint32_t i = 0; i < observed->graph->vertex_count; i++) {
        const OrcaVertex *vertex = &observed->graph->vertices[i];
        char *csv = vertex->feed != NULL ? load_csv(observed, i) : NULL;
        char *file = csv != NULL ? g_strdup_printf("%s-%s.csv", stem, vertex->name) : NULL;

        if (vertex->feed != NULL && csv == NULL)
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
            any |= span->in > 0;
    }
    return any || spyhop_bad_input(error, "twin: the job handled no record, so nothing could be "
                                          "measured; watch it while it has work");
}
