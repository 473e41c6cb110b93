/* Follows each `input` through composite ports to operators, and orders producers first. */
#include "orca/model/attributes.h"
#include "orca/model/build.h"

enum {
    /* Enough to go out of the deepest composite and back in, several times over. */
    MAX_PORT_HOPS = 8 * MAX_COMPOSITE_DEPTH,
    MAX_CYCLE_SHOWN = 12,
};

/* While an operator's producers are being ordered. */
#define VISITING (ORCA_NO_INDEX - 1)

typedef struct {
    Build *build;
    BuildOperator *consumer;
    uint32_t port;
    uint32_t references; /* followed so far, in the whole application */
    GError **error;
} Wiring;

/* A list of references, with the scope that it is read in and the attribute that holds it. */
typedef struct {
    const char *text;
    const Scope *scope;
    const OrcaNode *node;
    const char *attribute;
} References;

static gboolean follow_all(Wiring *wiring, const References *list, int hops);

static gboolean follow_output(Wiring *wiring, const References *list, const Scope *inside,
                              const char *name, uint32_t port, int hops)
{
    guint count = g_strv_length(inside->outputs);

    if (port >= count)
        return orca_node_blame(list->node, list->attribute, wiring->error,
                               "'%s' has no output port %u; its composite's `output` lists %u, "
                               "numbered from 0",
                               name, port, count);
    return follow_all(wiring, &(References){inside->outputs[port], inside, inside->body, "output"},
                      hops + 1);
}

static gboolean follow(Wiring *wiring, const References *list, char *name, int hops)
{
    const Scope *scope = list->scope;
    char *colon = strchr(name, ':');
    guint64 port = 0;

    if (colon != NULL && !g_ascii_string_to_unsigned(colon + 1, 10, 0, MAX_PORTS - 1, &port, NULL))
        return orca_node_blame(list->node, list->attribute, wiring->error,
                               "'%s' has a bad port; write NAME:N, with N from 0 to %d", name,
                               MAX_PORTS - 1);
    if (colon != NULL)
        *colon = '\0';

    for (guint i = 0; colon == NULL && scope->parent != NULL && scope->port_names[i] != NULL; i++) {
        if (strcmp(scope->port_names[i], name) == 0)
            return follow_all(
                wiring, &(References){scope->inputs[i], scope->parent, scope->instance, "input"},
                hops + 1);
    }

    const char *prefix = *name == '/' ? "" : scope->prefix;
    const char *relative = *name == '/' ? name + 1 : name;
    g_autofree char *path = g_strconcat(prefix, relative, NULL);
    const Scope *inside = g_hash_table_lookup(wiring->build->instances, path);
    if (inside != NULL)
        return follow_output(wiring, list, inside, name, (uint32_t)port, hops);

    BuildInput input = {g_hash_table_lookup(wiring->build->by_path, path), (uint32_t)port,
                        wiring->port};
    if (input.from == NULL)
        return build_no_operator(wiring->build, list->node, list->attribute, prefix, relative,
                                 wiring->error);
    input.from->used_outputs = MAX(input.from->used_outputs, input.from_port + 1);
    g_array_append_val(wiring->consumer->inputs, input);
    return TRUE;
}

static gboolean follow_all(Wiring *wiring, const References *list, int hops)
{
    g_auto(GStrv) names = orca_split_words(list->text);

    if (hops > MAX_PORT_HOPS)
        return orca_node_blame(list->node, list->attribute, wiring->error,
                               "composite ports feed each other in a cycle; put an end to it");
    if (names[0] == NULL)
        return orca_node_blame(list->node, list->attribute, wiring->error,
                               "a port in `%s` is empty; name an operator or remove the ';'",
                               list->attribute);

    for (char **name = names; *name != NULL; name++) {
        if (++wiring->references > MAX_EDGES)
            return orca_node_blame(list->node, list->attribute, wiring->error,
                                   "over %d connections; split the application", MAX_EDGES);
        if (!follow(wiring, list, *name, hops))
            return FALSE;
    }
    return TRUE;
}

static gboolean wire_operator(Wiring *wiring, BuildOperator *op)
{
    const char *input = orca_node_get(op->node, "input");
    g_auto(GStrv) ports = g_strsplit(input != NULL ? input : "", ";", -1);

    op->input_ports = g_strv_length(ports);
    if (op->input_ports > MAX_PORTS)
        return orca_node_blame(op->node, "input", wiring->error, "over %d input ports; use fewer",
                               MAX_PORTS);

    wiring->consumer = op;
    for (wiring->port = 0; wiring->port < op->input_ports; wiring->port++) {
        if (!follow_all(wiring, &(References){ports[wiring->port], op->scope, op->node, "input"},
                        0))
            return FALSE;
    }
    return TRUE;
}

typedef struct {
    BuildOperator *op;
    guint next_input;
} Visit;

/* `stack` runs from consumers to producers, and `first` is on it. */
static gboolean refuse_cycle(const GArray *stack, const BuildOperator *first, GError **error)
{
    g_autoptr(GString) cycle = g_string_new(first->path);

    for (guint i = stack->len, shown = 0; g_array_index(stack, Visit, --i).op != first; shown++) {
        if (shown <= MAX_CYCLE_SHOWN)
            g_string_append_printf(cycle, " -> %s",
                                   shown < MAX_CYCLE_SHOWN ? g_array_index(stack, Visit, i).op->path
                                                           : "...");
    }
    return orca_node_blame(first->node, "input", error,
                           "operators form a cycle: %s -> %s; remove one of these inputs, or close "
                           "the loop between two applications with Export and Import",
                           cycle->str, first->path);
}

/* Depth first with a stack of its own, because a chain can be as long as the application. */
static gboolean order_from(BuildOperator *start, GArray *stack, GPtrArray *ordered, GError **error)
{
    start->vertex = VISITING;
    g_array_append_vals(stack, &(Visit){start, 0}, 1);

    while (stack->len > 0) {
        Visit *visit = &g_array_index(stack, Visit, stack->len - 1);

        if (visit->next_input == visit->op->inputs->len) {
            visit->op->vertex = ordered->len;
            g_ptr_array_add(ordered, visit->op);
            g_array_set_size(stack, stack->len - 1);
            continue;
        }

        BuildOperator *from =
            g_array_index(visit->op->inputs, BuildInput, visit->next_input++).from;
        if (from->vertex == VISITING)
            return refuse_cycle(stack, from, error);
        if (from->vertex == ORCA_NO_INDEX) {
            from->vertex = VISITING;
            g_array_append_vals(stack, &(Visit){from, 0}, 1);
        }
    }
    return TRUE;
}

static gboolean order_operators(Build *build, GError **error)
{
    g_autoptr(GArray) stack = g_array_new(FALSE, FALSE, sizeof(Visit));
    g_autoptr(GPtrArray) ordered = g_ptr_array_new();

    FOR_EACH (BuildOperator, op, build->operators) {
        if (op->vertex == ORCA_NO_INDEX && !order_from(op, stack, ordered, error))
            return FALSE;
    }
    for (guint i = 0; i < ordered->len; i++)
        build->operators->pdata[i] = ordered->pdata[i];
    return TRUE;
}

static int compare_edges(const void *first, const void *second)
{
    const OrcaEdge *a = first;
    const OrcaEdge *b = second;
    const uint32_t left[] = {a->from, a->from_port, a->to, a->to_port};
    const uint32_t right[] = {b->from, b->from_port, b->to, b->to_port};

    for (size_t i = 0; i < G_N_ELEMENTS(left); i++) {
        if (left[i] != right[i])
            return left[i] < right[i] ? -1 : 1;
    }
    return 0;
}

static gboolean list_edges(Build *build, GError **error)
{
    OrcaGraph *graph = build->graph;
    GArray *edges = g_array_new(FALSE, FALSE, sizeof(OrcaEdge));

    for (uint32_t to = 0; to < graph->vertex_count; to++) {
        const GArray *inputs = build_operator(build, to)->inputs;

        FOR_EACH_VALUE (const BuildInput, input, inputs) {
            OrcaEdge edge = {input->from->vertex, input->from_port, to, input->to_port, FALSE};

            g_array_append_val(edges, edge);
            graph->vertices[edge.from].edge_count++;
        }
    }
    g_array_sort(edges, compare_edges);
    graph->edge_count = edges->len;
    graph->edges = (OrcaEdge *)(void *)g_array_free(edges, FALSE);

    for (uint32_t i = 1; i < graph->vertex_count; i++)
        graph->vertices[i].first_edge =
            graph->vertices[i - 1].first_edge + graph->vertices[i - 1].edge_count;
    for (uint32_t i = 1; i < graph->edge_count; i++) {
        const OrcaEdge *edge = &graph->edges[i];

        if (compare_edges(edge - 1, edge) == 0)
            return orca_node_blame(build_operator(build, edge->to)->node, "input", error,
                                   "'%s' feeds one port twice; list it once",
                                   build_operator(build, edge->from)->path);
    }
    return TRUE;
}

gboolean build_wire(Build *build, GError **error)
{
    Wiring wiring = {.build = build, .error = error};

    FOR_EACH (BuildOperator, op, build->operators) {
        if (!wire_operator(&wiring, op))
            return FALSE;
    }
    if (!order_operators(build, error))
        return FALSE;
    build->graph->vertex_count = build->operators->len;
    build->graph->vertices = g_new0(OrcaVertex, build->operators->len);
    return list_edges(build, error);
}
