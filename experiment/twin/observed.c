/* Keeps what was observed of a job, and reads it from a run that watched the job. */
#include "base/each.h"
#include "base/format.h"
#include "experiment/launch.h"
#include "experiment/twin/twin.h"
#include "orca/attached/job.h"

#define DEFAULT_RESTART_S 300

/* Columns of the statement "twin_spans". */
enum {
    OPERATOR,
    REPLICA,
    PARALLELISM,
    FROM_S,
    TO_S,
    IN,
    OUT,
    BYTES_OUT,
    BUSY_S,
    BLOCKED_S,
    BACKLOG_GROWTH,
    QUEUE_SIZE,
    BACKLOG,
    FINISHED,
};

Observed *observed_new(Scenario *scenario, const OrcaGraph *graph)
{
    Observed *observed = g_new(Observed, 1);

    *observed = (Observed){scenario,
                           graph,
                           g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref),
                           g_new0(uint32_t, graph->vertex_count),
                           g_new0(gboolean, graph->vertex_count),
                           .date_s = NAN,
                           .restart_s = NAN,
                           .deploy_s = NAN,
                           .task_manager = {NAN, NAN, NAN},
                           .gaps = g_ptr_array_new_with_free_func(g_free),
                           .peak_lag = NAN};
    for (uint32_t i = 0; i < graph->vertex_count; i++) {
        const OrcaFeed *feed = graph->vertices[i].feed;

        g_ptr_array_add(observed->spans, g_array_new(FALSE, FALSE, sizeof(Span)));
        observed->partitions[i] = feed != NULL && feed->partitioned ? feed->partitions : 0;
    }
    return observed;
}

void observed_free(Observed *observed)
{
    scenario_free(observed->scenario);
    g_ptr_array_unref(observed->spans);
    g_ptr_array_unref(observed->gaps);
    g_free(observed->partitions);
    g_free(observed->finished);
    g_free(observed);
}

void observed_note(Observed *observed, const char *format, ...)
{
    g_ptr_array_add(observed->gaps, FORMATTED(format));
}

/* A scrape may have missed the last replica, so the highest parallelism counts. */
Span observed_period(const GArray *spans, guint *next)
{
    Span period = g_array_index(spans, Span, *next);

    for (; *next < spans->len && g_array_index(spans, Span, *next).from_s <= period.to_s; ++*next) {
        const Span *span = &g_array_index(spans, Span, *next);

        period.to_s = fmax(period.to_s, span->to_s);
        period.parallelism = MAX(period.parallelism, span->parallelism);
    }
    return period;
}

uint32_t observed_first_parallelism(const Observed *observed, uint32_t vertex)
{
    const GArray *spans = observed_spans(observed, vertex);
    const OrcaGraph *graph = observed->graph;

    return spans->len > 0 ? observed_period(spans, &(guint){0}).parallelism
                          : graph->units[graph->vertices[vertex].unit].parallelism;
}

static gboolean is_mostly_finished(Observed *observed, uint32_t vertex)
{
    const GArray *spans = observed_spans(observed, vertex);
    guint finished = 0;

    FOR_EACH_VALUE (const Span, span, spans)
        finished += span->finished != 0;
    if (finished > MIN_FINISHED_SHARE * spans->len)
        return TRUE;
    if (finished > 0)
        observed_note(observed,
                      "'%s' was finished for %.0f%% of the time; in the twin its replicas go on "
                      "counting",
                      observed->graph->vertices[vertex].name, 100.0 * finished / spans->len);
    return FALSE;
}

/* Senders come before their readers. */
static void find_finished(Observed *observed)
{
    const OrcaGraph *graph = observed->graph;

    for (uint32_t i = 0; i < graph->vertex_count; i++) {
        gboolean has_input = FALSE;

        FOR_EACH_IN (const OrcaEdge, edge, graph->edges, graph->edge_count)
            has_input |= edge->to == i && !observed->finished[edge->from];
        if (graph->vertices[i].feed == NULL)
            observed->finished[i] = !has_input;
        else
            observed->finished[i] = observed->finished[i] || is_mostly_finished(observed, i);
        if (observed->finished[i])
            observed_note(observed, "the input of '%s' had ended, so it is left out",
                          graph->vertices[i].name);
    }
}

void twin_settle(Observed *observed)
{
    find_finished(observed);
    if (!isnan(observed->restart_s))
        return;
    observed->restart_s = isnan(observed->deploy_s) ? DEFAULT_RESTART_S : observed->deploy_s;
    observed_note(observed,
                  "the restart time could not be measured, as none was seen; it is set to %s. Give "
                  "yours with --restart",
                  isnan(observed->deploy_s)
                      ? "the 5 minutes that Flink's autoscaler assumes"
                      : "how long the job took to deploy, which leaves out stopping it");
}

static const OrcaGraph *choose_graph(const Scenario *scenario, const char *job, const char *place,
                                     GError **error)
{
    g_autoptr(GString) names = g_string_new(NULL);

    for (guint i = 0; i < scenario->graphs->len; i++) {
        const OrcaGraph *graph = scenario->graphs->pdata[i];

        if (job != NULL ? g_str_equal(job, graph->application) : scenario->graphs->len == 1)
            return graph;
        g_string_append_printf(names, "%s%s", i > 0 ? ", " : "", graph->application);
    }
    spyhop_bad_input(error, "%s: which job of the run is meant? give --job with one of: %s", place,
                     names->str);
    return NULL;
}

static void read_spans(Observed *observed, Store *store, const Run *run)
{
    const Cell *key = CELLS(cell_int(run->id), cell_text(observed->graph->application),
                            cell_text(ORCA_METRIC_RESTARTS), cell_text(ORCA_METRIC_ARRIVED),
                            cell_text(ORCA_METRIC_FINISHED));
    g_autoptr(Query) row = store_query(store, "twin_spans", key);
    uint32_t vertex = ORCA_NO_INDEX;

    while (query_next(row)) {
        const char *name = query_text(row, OPERATOR);
        Span span = {.from_s = query_real(row, FROM_S),
                     .to_s = query_real(row, TO_S),
                     .replica = (uint32_t)query_int(row, REPLICA),
                     .parallelism = (uint32_t)query_int(row, PARALLELISM),
                     .in = query_real(row, IN),
                     .out = query_real(row, OUT),
                     .bytes_out = query_real(row, BYTES_OUT),
                     .busy_s = query_real(row, BUSY_S),
                     .blocked_s = query_real(row, BLOCKED_S),
                     .backlog_growth = query_real(row, BACKLOG_GROWTH),
                     .queue_size = query_real(row, QUEUE_SIZE),
                     .backlog = query_real(row, BACKLOG),
                     .finished = query_int(row, FINISHED) != 0};

        if (vertex == ORCA_NO_INDEX || !g_str_equal(observed->graph->vertices[vertex].name, name))
            vertex = orca_graph_find(observed->graph, name);
        if (vertex != ORCA_NO_INDEX)
            g_array_append_val(observed_spans(observed, vertex), span);
    }
}

static double mean_measure(Store *store, const Run *run, const char *job, const char *suffix)
{
    g_autofree char *name = g_strconcat(run->world, suffix, NULL);

    return store_number(store, "twin_measure",
                        CELLS(cell_int(run->id), cell_text(job), cell_text(name)));
}

Observed *observed_in_run(Store *store, const Run *run, const char *job, TrustNeed need,
                          GError **error)
{
    if (!world_find(run->world)->has_twin) {
        spyhop_bad_input(error,
                         "%s: run %" G_GINT64_FORMAT " was not on Flink; name one from `spyhop run "
                         "--on flink`, or use `spyhop calibrate`",
                         store_path(store), run->id);
        return NULL;
    }

    ScenarioApproval approval = {trust_check, &(TrustQuestion){store, run, need}};
    ScenarioOptions options = {.find_kinds = launch_find_kinds, .approval = &approval};
    g_autoptr(Scenario) scenario = scenario_load_text(run->resolved, run->path, &options, error);
    const OrcaGraph *graph =
        scenario != NULL ? choose_graph(scenario, job, store_path(store), error) : NULL;
    if (graph == NULL)
        return NULL;

    g_autoptr(Observed) observed = observed_new(g_steal_pointer(&scenario), graph);
    read_spans(observed, store, run);
    observed->restart_s = mean_measure(store, run, graph->application, ORCA_MEASURE_RESTART);
    observed->deploy_s = mean_measure(store, run, graph->application, ORCA_MEASURE_DEPLOY);
    observed->task_manager.slots = round(mean_measure(store, run, NULL, ORCA_MEASURE_SLOTS));
    observed->date_s = store_number(store, "twin_date", CELLS(cell_int(run->id)));
    return store_check(store, error) ? g_steal_pointer(&observed) : NULL;
}
