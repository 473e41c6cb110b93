/* Runs the passes that build a graph, and owns the result. */
#include "orca/model/build.h"
#include "orca/model/fields.h"

static void free_scope(void *data)
{
    Scope *scope = data;

    orca_node_free(scope->instance);
    g_free(scope->prefix);
    g_hash_table_unref(scope->params);
    g_strfreev(scope->port_names);
    g_strfreev(scope->inputs);
    g_strfreev(scope->outputs);
    g_free(scope);
}

static void free_operator(void *data)
{
    BuildOperator *op = data;

    orca_node_free(op->node);
    g_free(op->path);
    g_array_unref(op->inputs);
    g_free(op);
}

static gboolean run_passes(Build *build, GError **error)
{
    if (!build_expand(build, error) || !build_apply_sets(build, error) || !build_wire(build, error))
        return FALSE;
    FOR_EACH (BuildOperator, op, build->operators) {
        if (!build_read_vertex(build, op, error))
            return FALSE;
    }
    build_estimate_loads(build);
    return build_fuse(build, error) && build_read_units(build, error) &&
           build_read_recovery(build, error);
}

OrcaGraph *orca_graph_build(const OrcaCatalog *catalog, const OrcaSubmission *submission,
                            GError **error)
{
    g_autoptr(OrcaGraph) graph = g_atomic_rc_box_new0(OrcaGraph);
    g_autoptr(GPtrArray) scopes = g_ptr_array_new_with_free_func(free_scope);
    g_autoptr(GPtrArray) operators = g_ptr_array_new_with_free_func(free_operator);
    g_autoptr(GHashTable) by_path = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) instances = g_hash_table_new(g_str_hash, g_str_equal);
    Build build = {catalog, submission, graph, NULL, scopes, operators, by_path, instances, 0};

    graph->by_name = g_hash_table_new(g_str_hash, g_str_equal);
    gboolean built = run_passes(&build, error);
    orca_node_free(build.application);
    if (!built)
        return NULL;

    for (uint32_t i = 0; i < graph->vertex_count; i++)
        g_hash_table_insert(graph->by_name, graph->vertices[i].name, &graph->vertices[i]);
    return g_steal_pointer(&graph);
}

static void free_schemas(OrcaSchema *schemas, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        orca_schema_clear(&schemas[i]);
    g_free(schemas);
}

static void free_stream_end(OrcaStreamEnd *end)
{
    if (end == NULL)
        return;
    g_free(end->stream_id);
    g_free(end->application);
    g_strfreev(end->properties);
    g_free(end->subscription);
    g_free(end);
}

static void clear_vertex(OrcaVertex *vertex)
{
    g_free(vertex->name);
    g_free(vertex->type);
    orca_params_free(vertex->params);
    free_schemas(vertex->inputs, vertex->input_count);
    free_schemas(vertex->outputs, vertex->output_count);
    distribution_clear(&vertex->cost);
    distribution_clear(&vertex->wait);
    g_free(vertex->key_field);
    if (vertex->feed != NULL)
        g_free(vertex->feed->trace);
    g_free(vertex->feed);
    free_stream_end(vertex->imports);
    free_stream_end(vertex->exports);
}

static void clear_graph(void *data)
{
    OrcaGraph *graph = data;

    for (uint32_t i = 0; i < graph->vertex_count; i++)
        clear_vertex(&graph->vertices[i]);
    for (uint32_t i = 0; i < graph->composite_count; i++) {
        g_free(graph->composites[i].name);
        g_free(graph->composites[i].type);
    }
    for (uint32_t i = 0; i < graph->unit_count; i++) {
        g_free(graph->units[i].name);
        g_free(graph->units[i].vertices);
        g_free(graph->units[i].host);
        g_strfreev(graph->units[i].exlocate);
    }
    for (uint32_t i = 0; i < graph->pool_count; i++) {
        g_free(graph->pools[i].name);
        g_strfreev(graph->pools[i].hosts);
        g_strfreev(graph->pools[i].tags);
    }
    g_free(graph->application);
    g_free(graph->alias);
    g_free(graph->vertices);
    g_free(graph->edges);
    g_free(graph->composites);
    g_free(graph->units);
    g_free(graph->pools);
    g_clear_pointer(&graph->slot_sharing_groups, g_ptr_array_unref);
    g_hash_table_unref(graph->by_name);
}

OrcaGraph *orca_graph_ref(OrcaGraph *graph)
{
    return g_atomic_rc_box_acquire(graph);
}

void orca_graph_unref(OrcaGraph *graph)
{
    if (graph != NULL)
        g_atomic_rc_box_release_full(graph, clear_graph);
}

uint32_t orca_graph_find(const OrcaGraph *graph, const char *name)
{
    const OrcaVertex *vertex = g_hash_table_lookup(graph->by_name, name);

    return vertex != NULL ? (uint32_t)(vertex - graph->vertices) : ORCA_NO_INDEX;
}
