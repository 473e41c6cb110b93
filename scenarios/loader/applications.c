/* Builds each application that needs no params, and checks it against the rest of the scenario. */
#include "base/file.h"
#include "base/format.h"
#include "scenarios/loader/loading.h"

enum {
    MAX_NAMED = 8
};

static const OrcaNode *param_without_value(const OrcaNode *application)
{
    FOR_EACH_CHILD (param, application, "param") {
        if (orca_node_get(param, "default") == NULL && orca_node_get(param, "value") == NULL)
            return param;
    }
    return NULL;
}

/* A node with a vertex's file and line, for messages. */
#define PLACE_OF(vertex) (&(OrcaNode){.file = (vertex)->file, .line = (vertex)->line})

static gboolean check_hosts(const Loading *loading, const OrcaNode *application,
                            const OrcaGraph *graph, GError **error)
{
    for (uint32_t i = 0; i < graph->unit_count; i++) {
        const OrcaVertex *vertex = &graph->vertices[graph->units[i].vertices[0]];

        if (!loading_check_host(loading, PLACE_OF(vertex), NULL, graph->units[i].host, error))
            return FALSE;
    }
    for (uint32_t i = 0; i < graph->pool_count; i++) {
        const OrcaNode *pool = orca_node_child(application, "pool", graph->pools[i].name);

        for (char **host = graph->pools[i].hosts; host != NULL && *host != NULL; host++) {
            if (!loading_check_host(loading, pool != NULL ? pool : application, "hosts", *host,
                                    error))
                return FALSE;
        }
    }
    return TRUE;
}

static gboolean hash_file_params(Loading *loading, const OrcaVertex *vertex, GError **error)
{
    for (const OrcaParam *param = vertex->kind->params; param != NULL && param->name != NULL;
         param++) {
        const char *path = orca_params_get(vertex->params, param->name)->text;

        /* A folder's contents change during the run, so it has no hash. */
        if (param->type == ORCA_PARAM_FILE && *path != '\0' &&
            !g_file_test(path, G_FILE_TEST_IS_DIR) &&
            !loading_hash_file(loading, path, "param", PLACE_OF(vertex), error))
            return FALSE;
    }
    return TRUE;
}

/* Producers come before their consumers, and so do their edges. */
static gboolean leads_to(const OrcaGraph *graph, const OrcaVertex *from, const OrcaVertex *to)
{
    g_autofree gboolean *reached = g_new0(gboolean, graph->vertex_count);

    reached[from - graph->vertices] = TRUE;
    FOR_EACH_IN (const OrcaEdge, edge, graph->edges, graph->edge_count)
        reached[edge->to] |= reached[edge->from];
    return reached[to - graph->vertices];
}

/* Whether it reads the file or, with `feeds`, scans the folder that has it. */
static gboolean reads_file(const OrcaVertex *reader, const char *path, gboolean feeds)
{
    g_autofree char *folder = g_path_get_dirname(path);

    for (const OrcaParam *param = reader->kind->params; param != NULL && param->name != NULL;
         param++) {
        const char *input = orca_params_get(reader->params, param->name)->text;

        if (param->type == ORCA_PARAM_FILE &&
            (file_is_same(input, path) || (feeds && file_is_same(input, folder))))
            return TRUE;
    }
    return FALSE;
}

/* A relative path is in the run's working folder, which holds no input. */
static gboolean check_sink_file(const OrcaGraph *graph, const OrcaVertex *sink, GError **error)
{
    const char *path = g_str_equal(sink->kind->name, "FileSink") && sink->params != NULL
                           ? orca_params_get(sink->params, "file")->text
                           : "";

    if (!g_path_is_absolute(path))
        return TRUE;
    FOR_EACH_IN (const OrcaVertex, reader, graph->vertices, graph->vertex_count) {
        if (reads_file(reader, path, leads_to(graph, reader, sink)))
            return orca_node_error(PLACE_OF(sink), error,
                                   "'%s' would append to %s, which '%s' reads; write to a file "
                                   "that is no input",
                                   sink->name, path, reader->name);
    }
    return TRUE;
}

static void warn_of_open_ports(Loading *loading, const OrcaGraph *graph, const OrcaVertex *vertex)
{
    uint32_t port = 0;

    for (uint32_t i = 0; i < vertex->edge_count; i++) {
        if (graph->edges[vertex->first_edge + i].from_port == port)
            port++;
    }
    if (port < vertex->output_count && vertex->exports == NULL && !vertex->modelled)
        loading_warn(loading, PLACE_OF(vertex),
                     "nothing reads '%s:%u', so its tuples reach no Sink; name it in an `input`",
                     vertex->name, port);
}

static void warn_of_ignored_selectivity(Loading *loading, const OrcaVertex *vertex)
{
    static const char *const relays[] = {"Source", "Merge", "Import", "Export", NULL};

    if (vertex->selectivity != 1 && g_strv_contains(relays, vertex->kind->name))
        loading_warn(loading, PLACE_OF(vertex),
                     "'%s' passes on every tuple whatever its selectivity; put that on a Work",
                     vertex->name);
}

static void warn_of_imported(Loading *loading, const OrcaNode *application, const OrcaGraph *graph)
{
    FOR_EACH_CHILD (note, application, "note")
        loading_warn(loading, note, "%s", or_empty(note->text));
    FOR_EACH_CHILD (edge, application, "feedback")
        loading_warn(loading, edge, "the edge from '%s' back to '%s' carries no tuples",
                     orca_node_get(edge, "from"), orca_node_get(edge, "to"));

    FOR_EACH_IN (const OrcaVertex, vertex, graph->vertices, graph->vertex_count) {
        if (!loading->graphs_only && vertex->modelled && vertex->feed != NULL &&
            vertex->feed->trace == NULL && vertex->feed->rate_per_s == 0)
            loading_warn(loading, PLACE_OF(vertex),
                         "source '%s' offers nothing; add <set operator=\"%s\" rate=\"100/s\"/>",
                         vertex->name, vertex->name);
    }
}

static gboolean check_graph(Loading *loading, const OrcaNode *application, const OrcaGraph *graph,
                            GError **error)
{
    FOR_EACH_IN (const OrcaVertex, vertex, graph->vertices, graph->vertex_count) {
        if (!hash_file_params(loading, vertex, error) || !check_sink_file(graph, vertex, error))
            return FALSE;
        warn_of_open_ports(loading, graph, vertex);
        warn_of_ignored_selectivity(loading, vertex);
    }
    warn_of_imported(loading, application, graph);
    return loading->graphs_only || check_hosts(loading, application, graph, error);
}

/* An application on its own may use traces and services that only its scenario will define. */
static void assume_defined(OrcaCatalog *catalog, const OrcaNode *node)
{
    const char *trace = orca_node_get(node, "trace");
    const char *service = orca_node_get(node, "calls");

    if (trace != NULL && orca_catalog_trace(catalog, trace) == NULL)
        orca_catalog_add_trace(catalog, &(OrcaTraceSummary){.name = trace});
    if (service != NULL && orca_catalog_service(catalog, service) == ORCA_NO_INDEX)
        orca_catalog_add_service(catalog, service);
    for (guint i = 0; i < node->children->len; i++)
        assume_defined(catalog, node->children->pdata[i]);
}

static void list_free_operators(Scenario *scenario)
{
    g_autoptr(GString) names = g_string_new(NULL);
    guint count = 0;

    FOR_EACH (const OrcaGraph, graph, scenario->graphs) {
        FOR_EACH_IN (const OrcaVertex, vertex, graph->vertices, graph->vertex_count) {
            if (orca_vertex_is_free(vertex) && ++count <= MAX_NAMED)
                g_string_append_printf(names, "%s%s", count > 1 ? ", " : "", vertex->name);
        }
    }
    if (count > MAX_NAMED)
        g_string_append_printf(names, " and %u more", count - MAX_NAMED);
    if (count > 0)
        g_ptr_array_add(scenario->ideal, g_strdup_printf("cost (%s)", names->str));
}

static void warn_of_unused_calibration(Loading *loading)
{
    const Scenario *scenario = loading->scenario;
    const OrcaNode *calibration = orca_node_child(scenario->root, "calibration", NULL);

    if (calibration == NULL || scenario->graphs->len < scenario->setup->applications->len)
        return;
    FOR_EACH_CHILD (entry, calibration, "operator") {
        const char *name = orca_node_get(entry, "name");
        const char *application = orca_node_get(entry, "application");
        gboolean used = name == NULL;

        FOR_EACH (const OrcaGraph, graph, scenario->graphs)
            used = used || (orca_graph_find(graph, name) != ORCA_NO_INDEX &&
                            (application == NULL || strcmp(application, graph->application) == 0));
        if (!used)
            loading_warn(loading, entry, "the scenario has no operator '%s' to calibrate", name);
    }
}

static gboolean has_exporter(const GPtrArray *graphs, const OrcaGraph *importer, uint32_t import)
{
    FOR_EACH (const OrcaGraph, graph, graphs) {
        for (uint32_t v = 0; v < graph->vertex_count; v++) {
            if (orca_streams_match(graph, v, importer, import))
                return TRUE;
        }
    }
    return FALSE;
}

/* Only a warning: a policy may add an application, or submit one with other params. With
 * sites, any inquiry may export a stream. */
static void warn_of_unmatched_imports(Loading *loading)
{
    const GPtrArray *graphs = loading->scenario->graphs;

    if (loading->graphs_only || loading->scenario->setup->agreements != NULL ||
        graphs->len < loading->scenario->setup->applications->len)
        return;
    FOR_EACH (const OrcaGraph, graph, graphs) {
        for (uint32_t v = 0; v < graph->vertex_count; v++) {
            const OrcaVertex *vertex = &graph->vertices[v];

            if (vertex->imports != NULL && !has_exporter(graphs, graph, v))
                loading_warn(loading, PLACE_OF(vertex),
                             "no Export in the scenario matches '%s', so it may get no tuples; "
                             "check its stream, application, subscription and fields",
                             vertex->name);
        }
    }
}

gboolean loading_read_applications(Loading *loading, GError **error)
{
    Scenario *scenario = loading->scenario;
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);

    FOR_EACH_CHILD (application, scenario->root, "application") {
        if (!loading_check_unique(seen, application, error))
            return FALSE;
        g_ptr_array_add(scenario->setup->applications, application);
        if (loading->graphs_only)
            assume_defined(scenario->setup->catalog, application);
        if (param_without_value(application) != NULL)
            continue;

        OrcaGraph *graph = orca_graph_build(scenario->setup->catalog,
                                            &(OrcaSubmission){.application = application}, error);
        if (graph == NULL)
            return FALSE;
        g_ptr_array_add(scenario->graphs, graph);
        if (!check_graph(loading, application, graph, error))
            return FALSE;
    }
    list_free_operators(scenario);
    warn_of_unused_calibration(loading);
    warn_of_unmatched_imports(loading);
    return TRUE;
}
