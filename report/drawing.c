/* Draws applications with Graphviz: composites as boxes, and fused operators in one colour. */
#include "report/drawing.h"

#include <gvc.h>
#include <stdio.h>

#include "base/each.h"
#include "base/error.h"

/* Laying out takes minutes beyond this. */
#define MAX_LAID_OUT 2000

static const char *const colours[] = {"#cfe3f5", "#d5ecd0", "#fbe3c2", "#e6d7f0",
                                      "#f8d3d3", "#d0eeec", "#f3f0bd", "#e2e2e2"};

const OrcaNode *drawing_application(const Scenario *scenario, const OrcaGraph *graph)
{
    return orca_node_child(scenario->root, "application", graph->application);
}

static void set(void *object, const char *name, const char *value)
{
    agsafeset(object, (char *)name, (char *)value, "");
}

/* Graphviz reads backslashes and entities in a label, and users' text is to stay text. */
static void set_label(void *object, const char *first, const char *second)
{
    g_autoptr(GString) label = g_string_new(first);

    g_string_append_printf(label, "%s%s", *second != '\0' ? "\n" : "", second);
    g_string_replace(label, "\\", "\\\\", 0);
    g_string_replace(label, "&", "&amp;", 0);
    g_string_replace(label, "\n", "\\n", 0);
    set(object, "label", label->str);
}

static Agraph_t *add_box(Agraph_t *parent, guint *count, const char *name, const char *type)
{
    g_autofree char *id = g_strdup_printf("cluster_%u", (*count)++);
    Agraph_t *box = agsubg(parent, id, TRUE);

    set_label(box, name, type);
    return box;
}

static Agnode_t *add_operator(Agraph_t *box, const OrcaGraph *graph, const OrcaVertex *vertex)
{
    const OrcaUnit *unit = &graph->units[vertex->unit];
    g_autofree char *id =
        g_strdelimit(g_strjoin("/", graph->application, vertex->name, NULL), "\\", '/');
    g_autoptr(GString) detail = g_string_new(vertex->type);
    Agnode_t *node = agnode(box, id, TRUE);

    if (unit->parallelism > 1)
        g_string_append_printf(detail, " x %u", unit->parallelism);
    if (unit->vertex_count > 1) {
        g_string_append_printf(detail, "\nPE %s", unit->name);
        set(node, "fillcolor", colours[vertex->unit % G_N_ELEMENTS(colours)]);
    }
    if (vertex->imports != NULL || vertex->exports != NULL)
        set(node, "style", "rounded,filled,dashed");
    set_label(node, vertex->name, detail->str);
    return node;
}

static void add_edges(Agraph_t *drawing, const OrcaNode *application, const OrcaGraph *graph,
                      Agnode_t **nodes)
{
    FOR_EACH_IN (const OrcaEdge, edge, graph->edges, graph->edge_count) {
        Agedge_t *line = agedge(drawing, nodes[edge->from], nodes[edge->to], NULL, TRUE);

        if (graph->vertices[edge->to].keyed)
            set(line, "label", "by key");
    }
    FOR_EACH_CHILD (edge, application, "feedback") {
        uint32_t from = orca_graph_find(graph, orca_node_get(edge, "from"));
        uint32_t to = orca_graph_find(graph, orca_node_get(edge, "to"));
        if (from != ORCA_NO_INDEX && to != ORCA_NO_INDEX)
            set(agedge(drawing, nodes[from], nodes[to], NULL, TRUE), "style", "dotted");
    }
}

/* Returns its nodes, by vertex. */
static Agnode_t **add_application(Agraph_t *drawing, guint *box_count, const OrcaGraph *graph)
{
    Agraph_t *whole = add_box(drawing, box_count, graph->application, "");
    g_autofree Agraph_t **boxes = g_new0(Agraph_t *, graph->composite_count + 1);
    Agnode_t **nodes = g_new(Agnode_t *, graph->vertex_count);

    for (uint32_t i = 0; i < graph->composite_count; i++) {
        const OrcaComposite *composite = &graph->composites[i];

        boxes[i] = add_box(composite->parent != ORCA_NO_INDEX ? boxes[composite->parent] : whole,
                           box_count, composite->name, composite->type);
    }
    for (uint32_t i = 0; i < graph->vertex_count; i++) {
        const OrcaVertex *vertex = &graph->vertices[i];

        nodes[i] = add_operator(
            vertex->composite != ORCA_NO_INDEX ? boxes[vertex->composite] : whole, graph, vertex);
    }
    return nodes;
}

static void add_streams_from(Agraph_t *drawing, const GPtrArray *graphs, const GPtrArray *nodes,
                             guint exporter, uint32_t from)
{
    for (guint importer = 0; importer < graphs->len; importer++) {
        const OrcaGraph *graph = graphs->pdata[importer];

        for (uint32_t to = 0; to < graph->vertex_count; to++) {
            if (orca_streams_match(graphs->pdata[exporter], from, graph, to))
                set(agedge(drawing, ((Agnode_t **)nodes->pdata[exporter])[from],
                           ((Agnode_t **)nodes->pdata[importer])[to], NULL, TRUE),
                    "style", "dashed");
        }
    }
}

static Agraph_t *draw(const Scenario *scenario)
{
    Agraph_t *drawing = agopen("spyhop", Agdirected, NULL);
    const GPtrArray *graphs = scenario->graphs;
    g_autoptr(GPtrArray) nodes = g_ptr_array_new_with_free_func(g_free);
    guint box_count = 0;

    agattr(drawing, AGRAPH, "rankdir", "LR");
    agattr(drawing, AGRAPH, "fontname", "Helvetica");
    agattr(drawing, AGRAPH, "color", "#999999");
    agattr(drawing, AGNODE, "fontname", "Helvetica");
    agattr(drawing, AGNODE, "shape", "box");
    agattr(drawing, AGNODE, "style", "rounded,filled");
    agattr(drawing, AGNODE, "fillcolor", "white");
    agattr(drawing, AGEDGE, "fontname", "Helvetica");

    for (guint i = 0; i < graphs->len; i++) {
        g_ptr_array_add(nodes, add_application(drawing, &box_count, graphs->pdata[i]));
        add_edges(drawing, drawing_application(scenario, graphs->pdata[i]), graphs->pdata[i],
                  nodes->pdata[i]);
    }
    for (guint i = 0; i < graphs->len; i++) {
        const OrcaGraph *graph = graphs->pdata[i];

        for (uint32_t v = 0; v < graph->vertex_count; v++) {
            if (graph->vertices[v].exports != NULL)
                add_streams_from(drawing, graphs, nodes, i, v);
        }
    }
    return drawing;
}

static gboolean print_svg(GVC_t *context, Agraph_t *drawing, GError **error)
{
    if (agnnodes(drawing) > MAX_LAID_OUT)
        return spyhop_bad_input(
            error, "--format svg: over %d operators are too many to lay out; use --format dot",
            MAX_LAID_OUT);
    if (gvLayout(context, drawing, "dot") != 0)
        return spyhop_run_broke(error, "Graphviz could not lay the graph out; use --format dot");

    int status = gvRender(context, drawing, "svg", stdout);
    gvFreeLayout(context, drawing);
    return status == 0 || spyhop_run_broke(error, "Graphviz could not write SVG; use --format dot");
}

gboolean drawing_print(const Scenario *scenario, gboolean svg, GError **error)
{
    GVC_t *context = svg ? gvContext() : NULL;
    Agraph_t *drawing = draw(scenario);
    gboolean printed =
        svg ? print_svg(context, drawing, error)
            : agwrite(drawing, stdout) == 0 ||
                  spyhop_run_broke(error, "cannot write the output; free some space");

    agclose(drawing);
    if (context != NULL)
        gvFreeContext(context);
    return printed;
}
