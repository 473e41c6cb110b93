/* Follows each `input` through composite ports to operators, and orders producers first. */
#include "orca/model/attributes.h"
#include "orca/model/draft.h"

enum {
    /* A way out of the deepest composite and back in, several times over. */
    LONGEST_DETOUR = 8 * DEEPEST_COMPOSITE,
    LONGEST_CYCLE_SHOWN = 12,
};

/* While an operator's producers are being ordered. */
#define ON_THE_WAY (ORCA_NO_INDEX - 1)

typedef struct {
    Draft *draft;
    DraftOperator *consumer;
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

static gboolean follow_all(Wiring *wiring, const References *list, int detour);

static gboolean follow_output(Wiring *wiring, const References *list, const Scope *inside,
                              const char *name, uint32_t port, int detour)
{
    guint count = g_strv_length(inside->outputs);

    if (port >= count)
        return orca_node_blame(list->node, list->attribute, wiring->error,
                               "'%s' has no output port %u; its composite's `output` lists %u, "
                               "numbered from 0",
                               name, port, count);
    return follow_all(wiring, &(References){inside->outputs[port], inside, inside->body, "output"},
                      detour + 1);
}

static gboolean follow(Wiring *wiring, const References *list, char *name, int detour)
{
    const Scope *scope = list->scope;
    char *colon = strchr(name, ':');
    guint64 port = 0;

    if (colon != NULL && !g_ascii_string_to_unsigned(colon + 1, 10, 0, MOST_PORTS - 1, &port, NULL))
        return orca_node_blame(list->node, list->attribute, wiring->error,
                               "'%s' has a bad port; write NAME:N, with N from 0 to %d", name,
                               MOST_PORTS - 1);
    if (colon != NULL)
        *colon = '\0';

    for (guint i = 0; colon == NULL && scope->parent != NULL && scope->port_names[i] != NULL; i++) {
        if (strcmp(scope->port_names[i], name) == 0)
            return follow_all(
                wiring, &(References){scope->inputs[i], scope->parent, scope->instance, "input"},
                detour + 1);
    }

    const char *prefix = *name == '/' ? "" : scope->prefix;
    const char *relative = *name == '/' ? name + 1 : name;
    g_autofree char *path = g_strconcat(prefix, relative, NULL);
    const Scope *inside = g_hash_table_lookup(wiring->draft->instances, path);
    if (inside != NULL)
        return follow_output(wiring, list, inside, name, (uint32_t)port, detour);

    DraftInput input = {g_hash_table_lookup(wiring->draft->by_path, path), (uint32_t)port,
                        wiring->port};
    if (input.from == NULL)
        return draft_no_operator(wiring->draft, list->node, list->attribute, prefix, relative,
                                 wiring->error);
    input.from->used_outputs = MAX(input.from->used_outputs, input.from_port + 1);
    g_array_append_val(wiring->consumer->inputs, input);
    return TRUE;
}

static gboolean follow_all(Wiring *wiring, const References *list, int detour)
{
    g_auto(GStrv) names = orca_split_words(list->text);

    if (detour > LONGEST_DETOUR)
        return orca_node_blame(list->node, list->attribute, wiring->error,
                               "composite ports feed each other in a cycle; put an end to it");
    if (names[0] == NULL)
        return orca_node_blame(list->node, list->attribute, wiring->error,
                               "a port in `%s` is empty; name an operator or remove the ';'",
                               list->attribute);

    for (char **name = names; *name != NULL; name++) {
        if (++wiring->references > MOST_EDGES)
            return orca_node_blame(list->node, list->attribute, wiring->error,
                                   "over %d connections; split the application", MOST_EDGES);
        if (!follow(wiring, list, *name, detour))
            return FALSE;
    }
    return TRUE;
}

static gboolean wire_operator(Wiring *wiring, DraftOperator *op)
{
    const char *input = orca_node_get(op->node, "input");
    g_auto(GStrv) ports = g_strsplit(input != NULL ? input : "", ";", -1);

    op->input_ports = g_strv_length(ports);
    if (op->input_ports > MOST_PORTS)
        return orca_node_blame(op->node, "input", wiring->error, "over %d input ports; use fewer",
                               MOST_PORTS);

    wiring->consumer = op;
    for (wiring->port = 0; wiring->port < op->input_ports; wiring->port++) {
        if (!follow_all(wiring, &(References){ports[wiring->port], op->scope, op->node, "input"},
                        0))
            return FALSE;
    }
    return TRUE;
}

typedef struct {
    DraftOperator *op;
    guint next_input;
} Visit;

/* `way` runs from consumers to producers, and `first` is on it. */
static gboolean refuse_cycle(const GArray *way, const DraftOperator *first, GError **error)
{
    g_autoptr(GString) cycle = g_string_new(first->path);

    for (guint i = way->len, shown = 0; g_array_index(way, Visit, --i).op != first; shown++) {
        if (shown <= LONGEST_CYCLE_SHOWN)
            g_string_append_printf(
                cycle, " -> %s",
                shown < LONGEST_CYCLE_SHOWN ? g_array_index(way, Visit, i).op->path : "...");
    }
    return orca_node_blame(first->node, "input", error,
                           "operators form a cycle: %s -> %s; remove one of these inputs, or close "
                           "the loop between two applications with Export and Import",
                           cycle->str, first->path);
}

/* Depth first with a stack of its own, because a chain can be as long as the application. */
static gboolean order_from(DraftOperator *start, GArray *way, GPtrArray *ordered, GError **error)
{
    start->vertex = ON_THE_WAY;
    g_array_append_vals(way, &(Visit){start, 0}, 1);

    while (way->len > 0) {
        Visit *visit = &g_array_index(way, Visit, way->len - 1);

        if (visit->next_input == visit->op->inputs->len) {
            visit->op->vertex = ordered->len;
            g_ptr_array_add(ordered, visit->op);
            g_array_set_size(way, way->len - 1);
            continue;
        }

        DraftOperator *from =
            g_array_index(visit->op->inputs, DraftInput, visit->next_input++).from;
        if (from->vertex == ON_THE_WAY)
            return refuse_cycle(way, from, error);
        if (from->vertex == ORCA_NO_INDEX) {
            from->vertex = ON_THE_WAY;
            g_array_append_vals(way, &(Visit){from, 0}, 1);
        }
    }
    return TRUE;
}

static gboolean order_operators(Draft *draft, GError **error)
{
    g_autoptr(GArray) way = g_array_new(FALSE, FALSE, sizeof(Visit));
    g_autoptr(GPtrArray) ordered = g_ptr_array_new();

    for (guint i = 0; i < draft->operators->len; i++) {
        DraftOperator *op = draft_operator(draft, i);

        if (op->vertex == ORCA_NO_INDEX && !order_from(op, way, ordered, error))
            return FALSE;
    }
    for (guint i = 0; i < ordered->len; i++)
        draft->operators->pdata[i] = ordered->pdata[i];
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

static gboolean list_edges(Draft *draft, GError **error)
{
    OrcaGraph *graph = draft->graph;
    GArray *edges = g_array_new(FALSE, FALSE, sizeof(OrcaEdge));

    for (uint32_t to = 0; to < graph->vertex_count; to++) {
        const GArray *inputs = draft_operator(draft, to)->inputs;

        for (guint i = 0; i < inputs->len; i++) {
            const DraftInput *input = &g_array_index(inputs, DraftInput, i);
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
            return orca_node_blame(draft_operator(draft, edge->to)->node, "input", error,
                                   "'%s' feeds one port twice; list it once",
                                   draft_operator(draft, edge->from)->path);
    }
    return TRUE;
}

gboolean draft_wire(Draft *draft, GError **error)
{
    Wiring wiring = {.draft = draft, .error = error};

    for (guint i = 0; i < draft->operators->len; i++) {
        if (!wire_operator(&wiring, draft_operator(draft, i)))
            return FALSE;
    }
    if (!order_operators(draft, error))
        return FALSE;
    draft->graph->vertex_count = draft->operators->len;
    draft->graph->vertices = g_new0(OrcaVertex, draft->operators->len);
    return list_edges(draft, error);
}
