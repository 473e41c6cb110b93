/* Reads one operator: its kind, its params and how it is fed. */
#include "base/quantity.h"
#include "base/suggest.h"
#include "orca/model/attributes.h"
#include "orca/model/build.h"

enum {
    DEFAULT_QUEUE = 1000,
    MAX_QUEUE_LENGTH = 1000000000,
    DEFAULT_KEY_GROUPS = 128,
    MAX_REQUEST_MILLICORES = 65536000,
};

typedef enum {
    FOR_SOURCES = 1 << 0,
    FOR_IMPORTS = 1 << 1,
    FOR_EXPORTS = 1 << 2,
    FOR_ALL = 1 << 3,
} Roles;

static const struct {
    const char *name;
    unsigned roles;
} built_ins[] = {
    {"name", FOR_ALL},
    {"kind", FOR_ALL},
    {"type", FOR_ALL},
    {"input", FOR_ALL},
    {"outputs", FOR_ALL},
    {"fields", FOR_ALL},
    {"cost", FOR_ALL},
    {"wait", FOR_ALL},
    {"calls", FOR_ALL},
    {"selectivity", FOR_ALL},
    {"contention", FOR_ALL},
    {"state", FOR_ALL},
    {"queue", FOR_ALL},
    {"route", FOR_ALL},
    {"key", FOR_ALL},
    {"key-groups", FOR_ALL},
    {"parallelism", FOR_ALL},
    {"min-parallelism", FOR_ALL},
    {"max-parallelism", FOR_ALL},
    {"pe", FOR_ALL},
    {"threaded", FOR_ALL},
    {"pool", FOR_ALL},
    {"host", FOR_ALL},
    {"colocate", FOR_ALL},
    {"exlocate", FOR_ALL},
    {"isolate", FOR_ALL},
    {"request", FOR_ALL},
    {"slot-sharing-group", FOR_ALL},
    {"rate", FOR_SOURCES | FOR_IMPORTS},
    {"trace", FOR_SOURCES},
    {"arrivals", FOR_SOURCES},
    {"count", FOR_SOURCES},
    {"keys", FOR_SOURCES},
    {"partitions", FOR_SOURCES},
    {"partition-by", FOR_SOURCES},
    {"commit", FOR_SOURCES},
    {"retention", FOR_SOURCES},
    {"size", FOR_SOURCES},
    {"overflow", FOR_SOURCES | FOR_IMPORTS},
    {"stream", FOR_IMPORTS | FOR_EXPORTS},
    {"application", FOR_IMPORTS},
    {"subscription", FOR_IMPORTS},
};

const char *orca_operator_attribute(size_t index)
{
    return index < G_N_ELEMENTS(built_ins) ? built_ins[index].name : NULL;
}

gboolean build_states(const Build *build, const BuildOperator *op, const char *attribute)
{
    return orca_node_get(op->node, attribute) != NULL &&
           orca_params_declared(build->graph->vertices[op->vertex].kind->params, attribute) == NULL;
}

static gboolean applies(size_t built_in, const OrcaVertex *vertex)
{
    unsigned roles = FOR_ALL | (vertex->feed != NULL ? FOR_SOURCES : 0) |
                     (vertex->imports != NULL ? FOR_IMPORTS : 0) |
                     (vertex->exports != NULL ? FOR_EXPORTS : 0);

    return (built_ins[built_in].roles & roles) != 0;
}

static gboolean check_attribute(const OrcaVertex *vertex, const OrcaNode *node, const char *name,
                                GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(built_ins); i++) {
        if (applies(i, vertex) && strcmp(built_ins[i].name, name) == 0)
            return TRUE;
    }
    if (orca_params_declared(vertex->kind->params, name) != NULL)
        return TRUE;

    g_autoptr(GPtrArray) known = g_ptr_array_new();
    for (const OrcaParam *param = vertex->kind->params; param != NULL && param->name != NULL;
         param++)
        g_ptr_array_add(known, (char *)param->name);
    for (size_t i = 0; i < G_N_ELEMENTS(built_ins); i++) {
        if (strcmp(built_ins[i].name, name) == 0)
            return orca_node_blame(node, name, error,
                                   "'%s' does not apply to kind %s; remove it, or change the kind",
                                   name, vertex->kind->name);
        if (applies(i, vertex))
            g_ptr_array_add(known, (char *)built_ins[i].name);
    }
    g_ptr_array_add(known, NULL);

    g_autofree char *fix = suggest_fix(name, (const char *const *)known->pdata);
    return orca_node_blame(node, name, error, "kind %s has no attribute '%s'; %s",
                           vertex->kind->name, name, fix);
}

static void give(GStrvBuilder *given, const Build *build, const OrcaParam *declared,
                 const char *name, const char *value)
{
    const OrcaParam *param = orca_params_declared(declared, name);
    const char *folder = orca_catalog_folder(build->catalog);
    gboolean relative = param != NULL && param->type == ORCA_PARAM_FILE && folder != NULL &&
                        *value != '\0' && *value != '/';
    g_autofree char *setting = relative ? g_strdup_printf("%s=%s/%s", name, folder, value)
                                        : g_strdup_printf("%s=%s", name, value);

    g_strv_builder_add(given, setting);
}

static gboolean read_params(Build *build, const OrcaNode *node, OrcaVertex *vertex, GError **error)
{
    const OrcaParam *declared = vertex->kind->params;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

    FOR_EACH (const OrcaNode, child, node->children) {
        const char *value = orca_node_get(child, "value");

        if (!orca_require(child, "name", error))
            return FALSE;
        if (value == NULL)
            return orca_require(child, "value", error);
        if (orca_node_is(child, "param"))
            give(builder, build, declared, orca_node_get(child, "name"), value);
        else if (vertex->exports == NULL)
            return orca_node_error(child, error, "only an Export has properties; use <param>");
    }
    FOR_EACH_VALUE (const OrcaAttribute, attribute, node->attributes) {
        if (orca_params_declared(declared, attribute->name) != NULL)
            give(builder, build, declared, attribute->name, attribute->value);
    }

    g_auto(GStrv) given = g_strv_builder_end(builder);
    g_autofree char *owner = g_strdup_printf("operator '%s'", vertex->name);
    vertex->params = orca_params_new(declared, (const char *const *)given, owner, error);
    if (vertex->params == NULL) {
        g_autofree char *place = orca_node_place(node, NULL);

        g_prefix_error(error, "%s: ", place);
    }
    return vertex->params != NULL;
}

static gboolean read_routing(const OrcaNode *node, OrcaVertex *vertex, GError **error)
{
    gboolean needs_keys = (vertex->kind->flags & ORCA_KEYED) != 0 ||
                          orca_node_get(node, "key") != NULL ||
                          orca_node_get(node, "key-groups") != NULL;

    vertex->keyed = needs_keys;
    vertex->key_field = g_strdup(orca_node_get(node, "key"));
    vertex->key_groups = DEFAULT_KEY_GROUPS;
    vertex->queue = DEFAULT_QUEUE;
    if (!orca_read_either(node, "route", "turn", "key", &vertex->keyed, error) ||
        !orca_read_count(node, "key-groups", 1, MAX_REPLICAS, &vertex->key_groups, error) ||
        !orca_read_count(node, "queue", 1, MAX_QUEUE_LENGTH, &vertex->queue, error))
        return FALSE;

    if (needs_keys && !vertex->keyed)
        return orca_node_blame(node, "route", error,
                               "'%s' works by key, so it cannot be fed in turn; remove `route`",
                               vertex->name);
    if (vertex->keyed && vertex->feed != NULL)
        return orca_node_error(node, error,
                               "a source is not fed by key; give its tuples keys with `keys`, or "
                               "with the `key` of its <trace>, and route the next operator");
    return TRUE;
}

static gboolean read_kind(const Build *build, const OrcaNode *node, OrcaVertex *vertex,
                          GError **error)
{
    const char *kind = orca_node_get(node, "kind");

    if (!orca_require(node, "kind", error))
        return FALSE;
    vertex->kind = orca_catalog_kind(build->catalog, kind);
    if (vertex->kind == NULL)
        return orca_node_unknown(node, "kind", "operator kind", kind,
                                 orca_catalog_names(build->catalog, ORCA_CATALOG_KINDS), error);

    vertex->modelled = orca_node_get(node, "type") != NULL &&
                       orca_params_declared(vertex->kind->params, "type") == NULL;
    vertex->type = g_strdup(vertex->modelled ? orca_node_get(node, "type") : kind);
    if (vertex->kind->role == ORCA_ROLE_SOURCE)
        vertex->feed = g_new0(OrcaFeed, 1);
    if (strcmp(kind, "Import") == 0)
        vertex->imports = g_new0(OrcaStreamEnd, 1);
    if (strcmp(kind, "Export") == 0)
        vertex->exports = g_new0(OrcaStreamEnd, 1);

    FOR_EACH_VALUE (const OrcaAttribute, attribute, node->attributes) {
        if (!check_attribute(vertex, node, attribute->name, error))
            return FALSE;
    }
    return TRUE;
}

/* As Kubernetes writes it: cores, or thousandths of one with an "m". */
static gboolean read_cpu_request(const Build *build, BuildOperator *op, GError **error)
{
    const char *text = orca_node_get(op->node, "request");
    char *unit = NULL;

    if (!build_states(build, op, "request"))
        return TRUE;

    double millicores = g_ascii_strtod(text, &unit);
    millicores *= *unit == '\0' ? 1000 : 1;
    if ((*unit != '\0' && strcmp(unit, "m") != 0) ||
        !(millicores >= 1 && millicores <= MAX_REQUEST_MILLICORES))
        return orca_node_blame(op->node, "request", error,
                               "'%s' is no CPU request; write cores from 1m on, like \"2\" or "
                               "\"250m\"",
                               text);
    op->request_millicores = (uint32_t)(millicores + 0.5);
    return TRUE;
}

static gboolean read_bounds(BuildOperator *op, GError **error)
{
    const OrcaNode *node = op->node;
    BuildReplicas *stated = &op->replicas;

    if (!orca_read_count(node, "parallelism", 1, MAX_REPLICAS, &stated->start, error) ||
        !orca_read_count(node, "min-parallelism", 0, MAX_REPLICAS, &stated->min, error) ||
        !orca_read_count(node, "max-parallelism", 1, MAX_REPLICAS, &stated->max, error))
        return FALSE;
    stated->to_zero = stated->min == 0 && orca_node_get(node, "min-parallelism") != NULL;
    return TRUE;
}

gboolean build_read_vertex(Build *build, BuildOperator *op, GError **error)
{
    OrcaVertex *vertex = &build->graph->vertices[op->vertex];
    const OrcaNode *node = op->node;

    vertex->name = g_strdup(op->path);
    vertex->file = node->file;
    vertex->line = node->line;
    vertex->composite = op->scope->composite;

    return read_kind(build, node, vertex, error) && read_routing(node, vertex, error) &&
           read_bounds(op, error) && read_cpu_request(build, op, error) &&
           orca_read_flag(node, "threaded", &op->threaded, error) &&
           orca_read_quantity(node, "state", quantity_parse_bytes, &vertex->state_bytes, error) &&
           build_read_feed(build, op, error) && build_read_stream_end(build, op, error) &&
           build_read_ports(build, op, error) && build_read_costs(build, op, error) &&
           read_params(build, node, vertex, error);
}
