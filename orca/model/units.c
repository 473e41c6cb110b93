/* Gives each unit its replicas, its lanes and the constraints on its placement. */
#include "orca/model/attributes.h"
#include "orca/model/build.h"

enum {
    DEFAULT_MAX_REPLICAS = 1024,
    MAX_POOL_SIZE = 1000000,
};

/* The operator of the unit that states `attribute`, or NULL. Any others must agree with it. */
static gboolean find_stated(const Build *build, const OrcaUnit *unit, const char *attribute,
                            const BuildOperator **declarer, GError **error)
{
    *declarer = NULL;
    for (uint32_t i = 0; i < unit->vertex_count; i++) {
        const BuildOperator *op = build_operator(build, unit->vertices[i]);
        const char *value = orca_node_get(op->node, attribute);

        if (value == NULL)
            continue;
        if (*declarer != NULL && strcmp(value, orca_node_get((*declarer)->node, attribute)) != 0)
            return orca_node_blame(op->node, attribute, error,
                                   "'%s' and '%s' share PE '%s' but differ in %s; make them agree, "
                                   "or give them a PE each",
                                   (*declarer)->path, op->path, unit->name, attribute);
        *declarer = op;
    }
    return TRUE;
}

/* Lowers the unit's maximum to what one of its operators can be split into. */
static gboolean bound_replicas(OrcaUnit *unit, const BuildOperator *op, const char *attribute,
                               uint32_t bound, GError **error)
{
    unit->max_parallelism = MIN(unit->max_parallelism, bound);
    if (unit->parallelism <= bound)
        return TRUE;
    return orca_node_blame(
        op->node, "parallelism", error,
        "'%s' has %u replicas but %s is %u; raise that, or lower its parallelism", op->path,
        unit->parallelism, attribute, bound);
}

static gboolean bound_by_operator(Build *build, OrcaUnit *unit, const BuildOperator *op,
                                  uint32_t stated_max, GError **error)
{
    OrcaVertex *vertex = &build->graph->vertices[op->vertex];
    uint32_t shares = stated_max != 0 ? stated_max : unit->parallelism;

    if (unit->parallelism < op->replicas.min)
        return orca_node_blame(op->node, "parallelism", error,
                               "'%s' has %u replicas but min-parallelism is %u; make them agree",
                               op->path, unit->parallelism, op->replicas.min);
    if (op->replicas.max != 0 &&
        !bound_replicas(unit, op, "max-parallelism", op->replicas.max, error))
        return FALSE;
    if (vertex->keyed && !bound_replicas(unit, op, "key-groups", vertex->key_groups, error))
        return FALSE;
    if (vertex->kind->role == ORCA_ROLE_READER && vertex->imports == NULL)
        unit->max_parallelism = MIN(unit->max_parallelism, shares);
    if (vertex->feed == NULL)
        return TRUE;
    if (!vertex->feed->partitioned)
        vertex->feed->partitions = shares;
    return bound_replicas(unit, op, "partitions", vertex->feed->partitions, error);
}

static gboolean read_replicas(Build *build, OrcaUnit *unit, GError **error)
{
    const BuildOperator *declarer = NULL;
    uint32_t stated_max = 0;
    gboolean to_zero = FALSE;

    if (!find_stated(build, unit, "parallelism", &declarer, error))
        return FALSE;

    for (uint32_t i = 0; i < unit->vertex_count; i++) {
        const BuildReplicas *stated = &build_operator(build, unit->vertices[i])->replicas;

        unit->min_parallelism = MAX(unit->min_parallelism, stated->min);
        to_zero |= stated->to_zero;
        if (stated->max != 0 && (stated_max == 0 || stated->max < stated_max))
            stated_max = stated->max;
    }
    unit->min_parallelism = MAX(unit->min_parallelism, to_zero ? 0 : 1);
    unit->parallelism = declarer != NULL ? declarer->replicas.start : MAX(unit->min_parallelism, 1);
    unit->max_parallelism =
        stated_max != 0 ? stated_max : MAX(unit->parallelism, DEFAULT_MAX_REPLICAS);

    for (uint32_t i = 0; i < unit->vertex_count; i++) {
        if (!bound_by_operator(build, unit, build_operator(build, unit->vertices[i]),
                               stated_max != 0 ? MAX(stated_max, unit->parallelism) : 0, error))
            return FALSE;
    }
    return TRUE;
}

static uint32_t lane_of_fused_producer(const OrcaGraph *graph, const BuildOperator *op)
{
    FOR_EACH_VALUE (const BuildInput, input, op->inputs) {
        const OrcaVertex *from = &graph->vertices[input->from->vertex];

        if (from->unit == graph->vertices[op->vertex].unit)
            return from->lane;
    }
    return ORCA_NO_INDEX;
}

static void assign_lanes(Build *build, OrcaUnit *unit)
{
    uint32_t main_lane = ORCA_NO_INDEX;

    for (uint32_t i = 0; i < unit->vertex_count; i++) {
        const BuildOperator *op = build_operator(build, unit->vertices[i]);
        uint32_t lane =
            op->threaded ? unit->lane_count++ : lane_of_fused_producer(build->graph, op);

        if (lane == ORCA_NO_INDEX && main_lane == ORCA_NO_INDEX)
            main_lane = unit->lane_count++;
        build->graph->vertices[op->vertex].lane = lane != ORCA_NO_INDEX ? lane : main_lane;
    }
}

static void mark_direct_edges(OrcaGraph *graph)
{
    FOR_EACH_IN (OrcaEdge, edge, graph->edges, graph->edge_count) {
        const OrcaVertex *from = &graph->vertices[edge->from];
        const OrcaVertex *to = &graph->vertices[edge->to];

        edge->direct = from->unit == to->unit && from->lane == to->lane &&
                       !(to->keyed && graph->units[to->unit].max_parallelism > 1);
    }
}

static gboolean read_pool(const OrcaNode *node, OrcaGraph *graph, GHashTable *pools, GError **error)
{
    const char *name = orca_node_get(node, "name");

    if (!orca_require_name(node, "name", error))
        return FALSE;

    OrcaPool *pool = &graph->pools[strcmp(name, "default") == 0 ? 0 : graph->pool_count++];
    if (!g_hash_table_insert(pools, (char *)name, pool))
        return orca_node_error(node, error, "pool '%s' is defined twice; rename one", name);
    if (pool->name == NULL)
        pool->name = g_strdup(name);
    pool->hosts = orca_split_words(orca_node_get(node, "hosts"));
    pool->tags = orca_split_words(orca_node_get(node, "tags"));
    return orca_read_count(node, "size", 0, MAX_POOL_SIZE, &pool->size, error) &&
           orca_read_flag(node, "exclusive", &pool->exclusive, error);
}

static gboolean read_pools(Build *build, GHashTable *pools, GError **error)
{
    const GPtrArray *children = build->application->children;
    OrcaGraph *graph = build->graph;

    graph->pools = g_new0(OrcaPool, children->len + 1);
    graph->pools[graph->pool_count++].name = g_strdup("default");
    FOR_EACH (const OrcaNode, child, children) {
        if (orca_node_is(child, "pool") && !read_pool(child, graph, pools, error))
            return FALSE;
    }
    g_hash_table_insert(pools, "default", &graph->pools[0]);

    for (uint32_t i = 0; build->submission->exclusive && i < graph->pool_count; i++) {
        graph->pools[i].exclusive = TRUE;
        if (graph->pools[i].size == 0)
            graph->pools[i].size = build->submission->exclusive_size;
    }
    return TRUE;
}

static gboolean choose_pool(const Build *build, OrcaUnit *unit, GHashTable *pools, GError **error)
{
    const OrcaGraph *graph = build->graph;
    const BuildOperator *declarer = NULL;

    if (!find_stated(build, unit, "pool", &declarer, error))
        return FALSE;
    if (declarer == NULL)
        return TRUE;

    const char *name = orca_node_get(declarer->node, "pool");
    const OrcaPool *pool = g_hash_table_lookup(pools, name);
    if (pool != NULL) {
        unit->pool = (uint32_t)(pool - graph->pools);
        return TRUE;
    }

    g_autofree const char **names = g_new0(const char *, graph->pool_count + 1);
    for (uint32_t i = 0; i < graph->pool_count; i++)
        names[i] = graph->pools[i].name;
    return orca_node_unknown(declarer->node, "pool", "pool", name, names, error);
}

/* The labels of all of the unit's operators, each once; NULL if there is none. */
static char **gather_labels(const Build *build, const OrcaUnit *unit, const char *attribute)
{
    g_autoptr(GHashTable) seen = NULL;
    g_autoptr(GStrvBuilder) labels = NULL;

    for (uint32_t i = 0; i < unit->vertex_count; i++) {
        const OrcaNode *node = build_operator(build, unit->vertices[i])->node;
        g_auto(GStrv) words = orca_split_words(orca_node_get(node, attribute));

        for (char **word = words; word != NULL && *word != NULL; word++) {
            if (labels == NULL) {
                seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
                labels = g_strv_builder_new();
            }
            if (g_hash_table_add(seen, g_strdup(*word)))
                g_strv_builder_add(labels, *word);
        }
    }
    return labels != NULL ? g_strv_builder_end(labels) : NULL;
}

static gboolean read_constraints(const Build *build, OrcaUnit *unit, GError **error)
{
    const BuildOperator *declarer = NULL;

    if (!find_stated(build, unit, "host", &declarer, error))
        return FALSE;
    if (declarer != NULL)
        unit->host = g_strdup(orca_node_get(declarer->node, "host"));
    unit->exlocate = gather_labels(build, unit, "exlocate");

    for (uint32_t i = 0; i < unit->vertex_count; i++) {
        gboolean isolate = FALSE;

        if (!orca_read_flag(build_operator(build, unit->vertices[i])->node, "isolate", &isolate,
                            error))
            return FALSE;
        unit->isolate = unit->isolate || isolate;
    }
    return TRUE;
}

static gboolean choose_slot_sharing_group(const Build *build, OrcaUnit *unit, GError **error)
{
    static const char attribute[] = "slot-sharing-group";
    GPtrArray *groups = build->graph->slot_sharing_groups;
    const BuildOperator *declarer = NULL;
    const char *name = "default";

    if (!find_stated(build, unit, attribute, &declarer, error))
        return FALSE;
    if (declarer != NULL && build_states(build, declarer, attribute))
        name = orca_node_get(declarer->node, attribute);
    if (!g_ptr_array_find_with_equal_func(groups, name, g_str_equal, &unit->slot_sharing_group)) {
        unit->slot_sharing_group = groups->len;
        g_ptr_array_add(groups, g_strdup(name));
    }
    return TRUE;
}

static void add_up_operators(const Build *build, OrcaUnit *unit)
{
    uint64_t millicores = 0;

    for (uint32_t i = 0; i < unit->vertex_count; i++) {
        OrcaVertex *vertex = &build->graph->vertices[unit->vertices[i]];

        vertex->first_shard = unit->shard_count;
        unit->shard_count += orca_shard_count(vertex);
        millicores += build_operator(build, unit->vertices[i])->request_millicores;
    }
    unit->request_millicores = (uint32_t)MIN(millicores, UINT32_MAX);
}

/* While groups form, `colocation_group` links each unit towards the first of its group. */
static uint32_t find_group_root(OrcaUnit *units, uint32_t unit)
{
    while (units[unit].colocation_group != unit) {
        units[unit].colocation_group = units[units[unit].colocation_group].colocation_group;
        unit = units[unit].colocation_group;
    }
    return unit;
}

static void form_colocation_groups(const Build *build)
{
    OrcaUnit *units = build->graph->units;
    g_autoptr(GHashTable) first_by_label =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    uint32_t count = 0;

    for (uint32_t i = 0; i < build->graph->unit_count; i++) {
        g_auto(GStrv) labels = gather_labels(build, &units[i], "colocate");

        units[i].colocation_group = labels != NULL ? i : ORCA_NO_INDEX;
        for (char **label = labels; label != NULL && *label != NULL; label++) {
            OrcaUnit *first = g_hash_table_lookup(first_by_label, *label);

            if (first == NULL) {
                g_hash_table_insert(first_by_label, g_strdup(*label), &units[i]);
                continue;
            }
            uint32_t theirs = find_group_root(units, (uint32_t)(first - units));
            uint32_t ours = find_group_root(units, i);
            units[MAX(ours, theirs)].colocation_group = MIN(ours, theirs);
        }
    }

    /* Links point backwards, so each leads to a unit that has its number already. */
    for (uint32_t i = 0; i < build->graph->unit_count; i++) {
        if (units[i].colocation_group != ORCA_NO_INDEX)
            units[i].colocation_group = units[i].colocation_group == i
                                            ? count++
                                            : units[units[i].colocation_group].colocation_group;
    }
}

gboolean build_read_units(Build *build, GError **error)
{
    g_autoptr(GHashTable) pools = g_hash_table_new(g_str_hash, g_str_equal);

    build->graph->slot_sharing_groups = g_ptr_array_new_with_free_func(g_free);
    if (!read_pools(build, pools, error))
        return FALSE;
    FOR_EACH_IN (OrcaUnit, unit, build->graph->units, build->graph->unit_count) {
        if (!read_replicas(build, unit, error) || !choose_pool(build, unit, pools, error) ||
            !read_constraints(build, unit, error) || !choose_slot_sharing_group(build, unit, error))
            return FALSE;
        add_up_operators(build, unit);
        assign_lanes(build, unit);
    }
    form_colocation_groups(build);
    mark_direct_edges(build->graph);
    return TRUE;
}
