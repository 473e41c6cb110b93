/* Decides which operators share a PE, by hand or from their costs. */
#include "base/quantity.h"
#include "orca/model/attributes.h"
#include "orca/model/build.h"

#define DEFAULT_FUSION_LOAD 0.7

typedef struct {
    Build *build;
    gboolean automatic;
    double max_load;    /* of one replica's thread */
    GHashTable *wanted; /* the names that `pe` attributes use */
    GHashTable *named;  /* name to OrcaUnit */
    double *loads;      /* by unit */
} Fusion;

static double load_of(const Build *build, const BuildOperator *op)
{
    return build->graph->vertices[op->vertex].rate_per_s * op->busy_ns / (double)NS_PER_S /
           MAX(op->replicas.start, 1);
}

/* Whether the author states nothing about its PE or host. */
static gboolean is_unconstrained(const Fusion *fusion, const BuildOperator *op)
{
    static const char *const binding[] = {"pe", "host", "colocate", "exlocate", "isolate"};

    for (size_t i = 0; i < G_N_ELEMENTS(binding); i++) {
        if (orca_node_get(op->node, binding[i]) != NULL)
            return FALSE;
    }
    return !op->unfused && !g_hash_table_contains(fusion->wanted, op->path);
}

/* Only an operator with one input joins its producer, so PEs never feed each other in a circle. */
static uint32_t unit_to_join(const Fusion *fusion, const BuildOperator *op)
{
    const OrcaVertex *vertices = fusion->build->graph->vertices;

    if (!fusion->automatic || op->inputs->len != 1 || op->threaded || !is_unconstrained(fusion, op))
        return ORCA_NO_INDEX;

    const BuildOperator *from = g_array_index(op->inputs, BuildInput, 0).from;
    uint32_t unit = vertices[from->vertex].unit;
    uint32_t replicas = MAX(op->replicas.start, 1);
    gboolean alike =
        replicas == MAX(from->replicas.start, 1) && op->replicas.min == from->replicas.min &&
        op->replicas.max == from->replicas.max &&
        g_strcmp0(orca_node_get(op->node, "pool"), orca_node_get(from->node, "pool")) == 0;

    if (!alike || !is_unconstrained(fusion, from) || vertices[op->vertex].keyed ||
        fusion->loads[unit] + load_of(fusion->build, op) > fusion->max_load)
        return ORCA_NO_INDEX;
    return unit;
}

static uint32_t find_unit(Fusion *fusion, const BuildOperator *op)
{
    OrcaGraph *graph = fusion->build->graph;
    const char *pe = orca_node_get(op->node, "pe");
    g_autofree char *name = g_strdup(pe != NULL ? pe : op->path);
    uint32_t joined = unit_to_join(fusion, op);

    if (joined != ORCA_NO_INDEX)
        return joined;

    /* pe="a" joins operator a, unless the submission has unfused them. */
    if (op->unfused && g_hash_table_contains(fusion->wanted, name)) {
        g_free(name);
        name = g_strconcat(op->path, "-alone", NULL);
    }

    OrcaUnit *unit = g_hash_table_lookup(fusion->named, name);
    if (unit == NULL) {
        unit = &graph->units[graph->unit_count++];
        unit->name = g_steal_pointer(&name);
        g_hash_table_insert(fusion->named, unit->name, unit);
    }
    return (uint32_t)(unit - graph->units);
}

static void list_members(OrcaGraph *graph)
{
    for (uint32_t i = 0; i < graph->unit_count; i++) {
        graph->units[i].vertices = g_new(uint32_t, graph->units[i].vertex_count);
        graph->units[i].vertex_count = 0;
    }
    for (uint32_t i = 0; i < graph->vertex_count; i++) {
        OrcaUnit *unit = &graph->units[graph->vertices[i].unit];

        unit->vertices[unit->vertex_count++] = i;
    }
}

gboolean build_fuse(Build *build, GError **error)
{
    OrcaGraph *graph = build->graph;
    g_autoptr(GHashTable) wanted = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) named = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree double *loads = g_new0(double, graph->vertex_count);
    Fusion fusion = {build, FALSE, DEFAULT_FUSION_LOAD, wanted, named, loads};

    if (!orca_read_either(build->application, "fusion", "manual", "auto", &fusion.automatic,
                          error) ||
        !orca_read_number(build->application, "fusion-load", 0, 1000, &fusion.max_load, error))
        return FALSE;

    for (uint32_t i = 0; i < graph->vertex_count; i++) {
        const OrcaNode *node = build_operator(build, i)->node;
        const char *pe = orca_node_get(node, "pe");

        if (pe != NULL && !orca_require_name(node, "pe", error))
            return FALSE;
        if (pe != NULL)
            g_hash_table_add(wanted, (char *)pe);
    }

    graph->units = g_new0(OrcaUnit, graph->vertex_count);
    for (uint32_t i = 0; i < graph->vertex_count; i++) {
        uint32_t unit = find_unit(&fusion, build_operator(build, i));

        graph->vertices[i].unit = unit;
        graph->units[unit].vertex_count++;
        loads[unit] += load_of(build, build_operator(build, i));
    }
    list_members(graph);
    return TRUE;
}
