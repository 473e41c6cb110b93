/* Has Graphviz place every job of a run in one diagram, so that nothing moves as jobs come and go.
 * The page draws it, so Graphviz sees only boxes of known sizes and never a user's text. */
#include <gvc.h>

#include "base/each.h"
#include "base/format.h"
#include "report/page.h"

/* Laying out takes many seconds beyond this. The rest are left out. */
#define MAX_OPERATORS 600

/* In points, to match page/graph.js. */
#define NODE_HEIGHT 58
#define MIN_NODE_WIDTH 116
#define MAX_NODE_WIDTH 240
#define LETTER_WIDTH 8

/* Columns of the statement "page_operators". */
enum {
    SITE,
    JOB,
    OPERATOR,
    KIND,
    COMPOSITE,
    PE,
    APPLICATION,
};

typedef struct {
    Agraph_t *graph;
    const char *kind;
    const char *name;
    const char *site;
    const char *job;
} Box;

typedef struct {
    Agraph_t *root;
    GHashTable *places; /* a path of names to its Agraph_t or Agnode_t */
    GArray *boxes;      /* outer ones first */
    GPtrArray *nodes;
} Diagram;

static void set(void *object, const char *name, const char *value)
{
    agsafeset(object, (char *)name, (char *)value, "");
}

static void set_inches(void *object, const char *name, double points)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];

    set(object, name, g_ascii_dtostr(digits, sizeof digits, points / POINTS_PER_INCH));
}

static Agraph_t *find_box(Diagram *diagram, Agraph_t *parent, Query *row, const char *kind,
                          const char *name)
{
    g_autofree char *key = g_strjoin("\n", agnameof(parent), name, NULL);
    Agraph_t *graph = g_hash_table_lookup(diagram->places, key);

    if (graph == NULL) {
        g_autofree char *id = g_strdup_printf("cluster_%u", diagram->boxes->len);
        Box box = {agsubg(parent, id, TRUE), kind, g_intern_string(name),
                   g_intern_string(query_text(row, SITE)), g_intern_string(query_text(row, JOB))};

        graph = box.graph;
        set(graph, "margin", "20");
        g_array_append_val(diagram->boxes, box);
        g_hash_table_insert(diagram->places, g_steal_pointer(&key), graph);
    }
    return graph;
}

static Agraph_t *find_parent_box(Diagram *diagram, Query *row, gboolean by_site, gboolean by_pe)
{
    Agraph_t *box = diagram->root;

    if (by_site)
        box = find_box(diagram, box, row, "site", query_text(row, SITE));
    box = find_box(diagram, box, row, "job", query_text(row, JOB));
    if (by_pe)
        return find_box(diagram, box, row, "pe", query_text(row, PE));

    g_auto(GStrv) levels = g_strsplit(or_empty(query_text(row, COMPOSITE)), ".", -1);
    for (char **level = levels; *level != NULL; level++)
        box = find_box(diagram, box, row, "composite", *level);
    return box;
}

/* From three columns: site, job and operator. */
static char *node_key(Query *row, int first)
{
    return g_strdup_printf("\n%s\n%s\n%s", or_empty(query_text(row, first)),
                           or_empty(query_text(row, first + 1)),
                           or_empty(query_text(row, first + 2)));
}

static void add_node(Diagram *diagram, Agraph_t *box, Query *row)
{
    g_autofree char *id = g_strdup_printf("%u", diagram->nodes->len);
    Agnode_t *node = agnode(box, id, TRUE);
    size_t letters = MAX(strlen(query_text(row, OPERATOR)), strlen(query_text(row, KIND))) + 2;

    set_inches(node, "width",
               (double)CLAMP(letters * LETTER_WIDTH, MIN_NODE_WIDTH, MAX_NODE_WIDTH));
    set_inches(node, "height", NODE_HEIGHT);
    g_ptr_array_add(diagram->nodes, node);
    g_hash_table_insert(diagram->places, node_key(row, SITE), node);
}

static void draw(Diagram *diagram, Store *store, int64_t run_id, gboolean by_pe)
{
    const Cell *cells = CELLS(cell_int(run_id));
    gboolean by_site = store_number(store, "page_site_count", cells) > 1;
    g_autoptr(Query) row = store_query(store, "page_operators", cells);
    g_autoptr(Query) edge = store_query(store, "page_edges", cells);

    agattr(diagram->root, AGRAPH, "rankdir", "LR");
    agattr(diagram->root, AGRAPH, "ranksep", "0.35");
    agattr(diagram->root, AGNODE, "shape", "box");
    agattr(diagram->root, AGNODE, "fixedsize", "true");
    agattr(diagram->root, AGNODE, "label", "");
    agattr(diagram->root, AGEDGE, "arrowsize", "0.7");
    while (diagram->nodes->len < MAX_OPERATORS && query_next(row))
        add_node(diagram, find_parent_box(diagram, row, by_site, by_pe), row);

    while (query_next(edge)) {
        g_autofree char *from_key = node_key(edge, 0);
        g_autofree char *to_key = node_key(edge, 3);
        Agnode_t *from = g_hash_table_lookup(diagram->places, from_key);
        Agnode_t *to = g_hash_table_lookup(diagram->places, to_key);
        gboolean between_jobs = g_strcmp0(query_text(edge, 1), query_text(edge, 4)) != 0 ||
                                g_strcmp0(query_text(edge, 0), query_text(edge, 3)) != 0;

        if (from != NULL && to != NULL)
            set(agedge(diagram->root, from, to, NULL, TRUE), "minlen", between_jobs ? "3" : "1");
    }
}

/* Graphviz counts upwards, and a page downwards. */
static void add_point(JsonBuilder *builder, const Diagram *diagram, double x, double y)
{
    json_builder_add_int_value(builder, lround(x));
    json_builder_add_int_value(builder, lround(GD_bb(diagram->root).UR.y - y));
}

/* Left, top, right and bottom. */
static void add_frame(JsonBuilder *builder, const Diagram *diagram, boxf frame)
{
    json_builder_begin_array(builder);
    add_point(builder, diagram, frame.LL.x, frame.UR.y);
    add_point(builder, diagram, frame.UR.x, frame.LL.y);
    json_builder_end_array(builder);
}

static void add_boxes(JsonBuilder *builder, const Diagram *diagram)
{
    json_open_array(builder, "boxes");
    FOR_EACH_VALUE (const Box, box, diagram->boxes) {
        json_add_text(json_builder_begin_object(builder), "kind", box->kind);
        json_add_text(builder, "name", box->name);
        json_add_text(builder, "site", box->site);
        json_add_text(builder, "job", box->job);
        add_frame(json_builder_set_member_name(builder, "frame"), diagram, GD_bb(box->graph));
        json_builder_end_object(builder);
    }
    json_builder_end_array(builder);
}

static void add_edge(JsonBuilder *builder, const Diagram *diagram, Agedge_t *edge)
{
    const bezier *curve = ED_spl(edge)->list;

    json_builder_begin_object(builder);
    json_add_number(builder, "from", g_ascii_strtod(agnameof(agtail(edge)), NULL));
    json_add_number(builder, "to", g_ascii_strtod(agnameof(aghead(edge)), NULL));
    json_open_array(builder, "curve");
    for (size_t i = 0; i < (size_t)curve->size; i++)
        add_point(builder, diagram, curve->list[i].x, curve->list[i].y);
    json_builder_end_object(json_builder_end_array(builder));
}

static void add_places(JsonBuilder *builder, const Diagram *diagram)
{
    json_builder_begin_object(builder);
    add_frame(json_builder_set_member_name(builder, "frame"), diagram, GD_bb(diagram->root));
    add_boxes(builder, diagram);

    json_open_array(builder, "nodes");
    FOR_EACH (Agnode_t, node, diagram->nodes) {
        pointf at = ND_coord(node);
        pointf half = {ND_width(node) * POINTS_PER_INCH / 2, NODE_HEIGHT / 2.0};

        add_frame(builder, diagram,
                  (boxf){{at.x - half.x, at.y - half.y}, {at.x + half.x, at.y + half.y}});
    }
    json_builder_end_array(builder);

    json_open_array(builder, "edges");
    for (guint i = 0; i < diagram->nodes->len; i++) {
        for (Agedge_t *edge = agfstout(diagram->root, diagram->nodes->pdata[i]); edge != NULL;
             edge = agnxtout(diagram->root, edge)) {
            if (ED_spl(edge) != NULL)
                add_edge(builder, diagram, edge);
        }
    }
    json_builder_end_object(json_builder_end_array(builder));
}

/* null if there is nothing to draw, or Graphviz gives up. */
static void add_layout(JsonBuilder *builder, Store *store, int64_t run_id, gboolean by_pe)
{
    /* One for the process: Graphviz keeps pointers into a context after it is freed. */
    static GVC_t *context;
    if (context == NULL)
        context = gvContext();

    g_autoptr(GHashTable) places = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GArray) boxes = g_array_new(FALSE, FALSE, sizeof(Box));
    g_autoptr(GPtrArray) nodes = g_ptr_array_new();
    Diagram diagram = {agopen("run", Agdirected, NULL), places, boxes, nodes};

    draw(&diagram, store, run_id, by_pe);
    if (nodes->len > 0 && gvLayout(context, diagram.root, "dot") == 0) {
        add_places(builder, &diagram);
        gvFreeLayout(context, diagram.root);
    } else {
        json_builder_add_null_value(builder);
    }
    agclose(diagram.root);
}

void page_add_graph(JsonBuilder *builder, Store *store, int64_t run_id)
{
    json_open_object(builder, "graph");
    json_add_rows(builder, "operators", store, "page_operators", CELLS(cell_int(run_id)));
    add_layout(json_builder_set_member_name(builder, "composite"), store, run_id, FALSE);
    add_layout(json_builder_set_member_name(builder, "pe"), store, run_id, TRUE);
    json_builder_end_object(builder);
}
