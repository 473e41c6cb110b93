/* Reads a Flink plan: a REST reply for a job or its plan, an execution plan, or what SQL's
 * COMPILE PLAN writes. */
#include <math.h>

#include "base/error.h"
#include "base/json.h"
#include "scenarios/loader/outline.h"

enum {
    MAX_NAME_LENGTH = 60,
    MIN_KEY_GROUPS = 128,
    MAX_KEY_GROUPS = 32768,
};

typedef struct {
    const char *path;
    Outline *outline;
    GHashTable *vertices;  /* id to the JsonNode that a job's reply has for it */
    GHashTable *operators; /* id to OutlineOperator */
    GHashTable *ids;       /* to fill in; or NULL */
    GHashTable *ports;     /* OutlineOperator to how many ports it has given out */
} Plan;

static const char *text_of(JsonNode *object, const char *name)
{
    return json_as_text(json_member(object, name));
}

/* 0 for a member that is absent or no number. */
static gint64 number_of(JsonNode *object, const char *name)
{
    double number = json_number(object, name);

    return isnan(number) ? 0 : (gint64)CLAMP(number, -1e18, 1e18);
}

/* Text in a REST reply, a number in an execution plan. */
static char *id_in(JsonNode *object, const char *member)
{
    const char *text = text_of(object, member);

    return text != NULL ? g_strdup(text)
                        : g_strdup_printf("%" G_GINT64_FORMAT, number_of(object, member));
}

static char *id_of(JsonNode *object)
{
    return id_in(object, "id");
}

/* "Source: orders[1] -> Calc[2]" becomes "Source_orders_1_Calc_2". */
static char *words_of(const char *label, size_t length)
{
    GString *name = g_string_new(NULL);

    for (const char *at = label; at < label + length && name->len < MAX_NAME_LENGTH;
         at = g_utf8_next_char(at)) {
        if (g_unichar_isalnum(g_utf8_get_char(at)))
            g_string_append_unichar(name, g_utf8_get_char(at));
        else if (name->len > 0 && name->str[name->len - 1] != '_')
            g_string_append_c(name, '_');
    }
    if (name->len > 0 && name->str[name->len - 1] == '_')
        g_string_truncate(name, name->len - 1);
    return g_string_free(name, FALSE);
}

/* A description is HTML, with one line for each chained operator, which may begin "[5]:". */
static char *label_of(JsonNode *node, JsonNode *vertex)
{
    const char *label = text_of(vertex, "name");

    if (label == NULL && !g_str_has_prefix(json_text(node, "type"), "stream-exec-") &&
        !g_str_has_prefix(json_text(node, "type"), "batch-exec-"))
        label = text_of(node, "type");
    if (label != NULL)
        return g_utf8_make_valid(label, -1);

    label = json_text(node, "description");
    if (*label == '[' && strstr(label, "]:") != NULL)
        label = strstr(label, "]:") + 2;
    return g_utf8_make_valid(label, (gssize)strcspn(label, "<(&"));
}

static void set_count(OrcaNode *node, const char *attribute, gint64 count)
{
    g_autofree char *text = g_strdup_printf("%" G_GINT64_FORMAT, count);

    if (count > 0)
        orca_node_set(node, attribute, text);
}

static gboolean add_operator(Plan *plan, JsonNode *node, GError **error)
{
    if (json_scalar_type(json_member(node, "id")) == 0)
        return spyhop_bad_input(error, "%s:1: a node has no id; save the plan again", plan->path);

    char *id = id_of(node);
    JsonNode *vertex = g_hash_table_lookup(plan->vertices, id);
    g_autofree char *label = label_of(node, vertex);
    g_autofree char *name = words_of(label, strlen(label));
    const char *arrow = strstr(label, "->");
    size_t first_length = arrow != NULL ? (size_t)(arrow - label) : strlen(label);
    g_autofree char *type = words_of(label, MIN(first_length, strcspn(label, ":[(")));
    OutlineOperator *op =
        outline_add_operator(plan->outline, outline_application(plan->outline), name, type, 1);

    if (number_of(node, "parallelism") < 1)
        outline_note(plan->outline, 1, "the plan has no parallelism for '%s', so it is 1",
                     op->path);
    set_count(op->node, "parallelism", number_of(node, "parallelism"));
    set_count(op->node, "max-parallelism", number_of(vertex, "maxParallelism"));
    if (plan->ids != NULL)
        g_hash_table_insert(plan->ids, g_strdup(op->path), g_strdup(id));
    if (!g_hash_table_insert(plan->operators, id, op))
        return spyhop_bad_input(error, "%s:1: two nodes have one id; save the plan again",
                                plan->path);
    return TRUE;
}

/* Unless it is given, Flink takes the power of two at or above one and a half times the
 * parallelism. */
static gint64 key_groups_of(JsonNode *node, JsonNode *vertex)
{
    gint64 parallelism = CLAMP(number_of(node, "parallelism"), 1, MAX_KEY_GROUPS);
    gint64 groups = MIN_KEY_GROUPS;

    while (groups < MAX_KEY_GROUPS && groups < parallelism + parallelism / 2)
        groups *= 2;
    return number_of(vertex, "maxParallelism") > 0 ? number_of(vertex, "maxParallelism") : groups;
}

static gboolean connect_nodes(Plan *plan, const char *from_id, JsonNode *node, guint input,
                              const char *strategy, GError **error)
{
    g_autofree char *id = id_of(node);
    OutlineOperator *op = g_hash_table_lookup(plan->operators, id);
    OutlineOperator *from = g_hash_table_lookup(plan->operators, from_id);

    if (from == NULL)
        return spyhop_bad_input(error,
                                "%s:1: '%s' reads from node %s, which is not in the plan; save "
                                "the whole plan",
                                plan->path, op->path, from_id);

    guint port = GPOINTER_TO_UINT(g_hash_table_lookup(plan->ports, from));
    g_hash_table_insert(plan->ports, from, GUINT_TO_POINTER(port + (plan->ids != NULL)));
    outline_connect(from, port, op, input);
    if (g_ascii_strncasecmp(strategy, "HASH", strlen("HASH")) == 0) {
        orca_node_set(op->node, "route", "key");
        set_count(op->node, "key-groups",
                  key_groups_of(node, g_hash_table_lookup(plan->vertices, id)));
    } else if (g_str_equal(strategy, "BROADCAST") || g_str_equal(strategy, "GLOBAL") ||
               g_str_equal(strategy, "SINGLETON")) {
        outline_note(plan->outline, 1, "the %s edge into '%s' feeds its replicas in turn", strategy,
                     op->path);
    }
    return TRUE;
}

static gboolean connect_inputs(Plan *plan, JsonNode *node, GError **error)
{
    JsonNode *inputs = json_member(node, "inputs");

    if (json_as_array(inputs) == NULL)
        inputs = json_member(node, "predecessors");
    for (guint i = 0; i < json_length(inputs); i++) {
        g_autofree char *from_id = id_of(json_item(inputs, i));

        if (!connect_nodes(plan, from_id, node, i, json_text(json_item(inputs, i), "ship_strategy"),
                           error))
            return FALSE;
    }
    return TRUE;
}

/* A compiled plan lists its edges apart, each node's in the order of its inputs. An exchange is a
 * node there, and the distribution that it requires is how it feeds the next. */
static gboolean connect_edges(Plan *plan, JsonNode *nodes, JsonNode *edges, GError **error)
{
    g_autoptr(GHashTable) by_id = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) inputs = g_hash_table_new(NULL, NULL);

    for (guint i = 0; i < json_length(nodes); i++)
        g_hash_table_insert(by_id, id_of(json_item(nodes, i)), json_item(nodes, i));
    for (guint i = 0; i < json_length(edges); i++) {
        g_autofree char *from_id = id_in(json_item(edges, i), "source");
        g_autofree char *to_id = id_in(json_item(edges, i), "target");
        JsonNode *from = g_hash_table_lookup(by_id, from_id);
        JsonNode *to = g_hash_table_lookup(by_id, to_id);
        JsonNode *shuffle = json_member(json_item(edges, i), "shuffle");
        guint input = GPOINTER_TO_UINT(g_hash_table_lookup(inputs, to));

        if (to == NULL)
            return spyhop_bad_input(
                error,
                "%s:1: an edge leads to node %s, which is not in the plan; save the whole plan",
                plan->path, to_id);
        if (strstr(json_text(from, "type"), "-exec-exchange") != NULL)
            shuffle = json_member(json_item(json_member(from, "inputProperties"), 0),
                                  "requiredDistribution");
        g_hash_table_insert(inputs, to,
                            GUINT_TO_POINTER(input + 1)); /* NOLINT(performance-no-int-to-ptr) */
        if (!connect_nodes(plan, from_id, to, input, json_text(shuffle, "type"), error))
            return FALSE;
    }
    return TRUE;
}

OrcaNode *flink_plan_read(const char *text, const char *path, GHashTable *ids, GError **error)
{
    g_autoptr(JsonNode) reply = json_parse_text(text, path, error);
    JsonNode *inner = json_member(reply, "plan");
    JsonNode *graph = json_as_object(inner) != NULL ? inner : reply;
    JsonNode *nodes = json_member(graph, "nodes");
    JsonNode *details = json_member(reply, "vertices");

    if (reply == NULL)
        return NULL;
    if (json_length(nodes) == 0) {
        spyhop_bad_input(error, "%s:1: %s", path,
                         json_as_array(nodes) != NULL
                             ? "the plan has no nodes yet; fetch it once the job runs"
                             : "this JSON is no Flink plan; give the reply to /jobs/ID, "
                               "or an execution plan");
        return NULL;
    }

    g_autoptr(Outline) outline = outline_new(text_of(graph, "name"), "flink", path, 1);
    g_autoptr(GHashTable) vertices = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) operators = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) ports = g_hash_table_new(NULL, NULL);
    Plan plan = {path, outline, vertices, operators, ids, ports};

    for (guint i = 0; i < json_length(details); i++)
        g_hash_table_insert(vertices, id_of(json_item(details, i)), json_item(details, i));
    for (guint i = 0; i < json_length(nodes); i++) {
        if (!add_operator(&plan, json_item(nodes, i), error))
            return NULL;
    }
    for (guint i = 0; i < json_length(nodes); i++) {
        if (!connect_inputs(&plan, json_item(nodes, i), error))
            return NULL;
    }
    if (!connect_edges(&plan, nodes, json_member(graph, "edges"), error))
        return NULL;
    return outline_finish(outline);
}
