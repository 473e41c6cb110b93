/* Turns the operators and edges of a foreign file into an application of cost models. */
#include "scenarios/loader/outline.h"
#include "base/format.h"

enum {
    MAX_NAME_LENGTH = 200
};

enum {
    UNSEEN,
    ON_PATH,
    DONE,
};

typedef struct {
    OutlineOperator *from;
    guint from_port;
    guint to_port;
    gboolean feedback;
} Input;

struct Outline {
    OrcaNode *application;
    GPtrArray *operators;
    GHashTable *prefixes; /* instance to "outer.inner." */
    GHashTable *paths;    /* in use, each to how many have asked for it */
};

static void free_operator(void *data)
{
    OutlineOperator *op = data;

    g_free(op->path);
    g_array_unref(op->inputs);
    g_array_unref(op->ports);
    g_free(op);
}

char *outline_legal_name(const char *name)
{
    char *legal = g_utf8_substring(name, 0, MIN(g_utf8_strlen(name, -1), MAX_NAME_LENGTH));

    while (strlen(legal) > MAX_NAME_LENGTH)
        *g_utf8_find_prev_char(legal, legal + strlen(legal)) = '\0';
    return g_strdelimit(legal, " \t\r\n,;:/=*?{}", '_');
}

void outline_set(OrcaNode *node, const char *attribute, const char *text)
{
    if (text == NULL)
        return;

    g_autoptr(GString) escaped = g_string_new(text);
    g_string_replace(escaped, "${", "$${", 0);
    orca_node_set(node, attribute, escaped->str);
}

Outline *outline_new(const char *name, const char *format, const char *file, long line)
{
    Outline *outline = g_new0(Outline, 1);

    outline->application = orca_node_new("application", file, line);
    outline->operators = g_ptr_array_new_with_free_func(free_operator);
    outline->prefixes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    outline->paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    if (name != NULL && *name != '\0') {
        g_autofree char *legal = g_strdelimit(g_strdup(name), " \t\r\n,;/=*?{}", '_');

        orca_node_set(outline->application, "name", legal);
        outline_set(outline->application, "alias", name);
    }
    orca_node_set(outline->application, "format", format);
    return outline;
}

void outline_free(Outline *outline)
{
    orca_node_free(outline->application);
    g_ptr_array_unref(outline->operators);
    g_hash_table_unref(outline->prefixes);
    g_hash_table_unref(outline->paths);
    g_free(outline);
}

OrcaNode *outline_application(Outline *outline)
{
    return outline->application;
}

static OrcaNode *add_named(Outline *outline, OrcaNode *parent, const char *element,
                           const char *name, long line, char **path)
{
    const char *prefix = or_empty(g_hash_table_lookup(outline->prefixes, parent));
    g_autofree char *legal = outline_legal_name(name != NULL && *name != '\0' ? name : element);
    OrcaNode *node = orca_node_new(element, parent->file, line);

    *path = g_strconcat(prefix, legal, NULL);
    for (guint *uses = g_hash_table_lookup(outline->paths, *path);
         g_hash_table_contains(outline->paths, *path);) {
        g_free(*path);
        *path = g_strdup_printf("%s%s_%u", prefix, legal, ++*uses);
    }
    g_hash_table_insert(outline->paths, g_strdup(*path), g_memdup2(&(guint){1}, sizeof(guint)));
    orca_node_set(node, "name", *path + strlen(prefix));
    orca_node_append(parent, node);
    return node;
}

OrcaNode *outline_add_instance(Outline *outline, OrcaNode *parent, const char *name,
                               const char *type, long line)
{
    g_autofree char *path = NULL;
    OrcaNode *node = add_named(outline, parent, "instance", name, line, &path);

    outline_set(node, "type", type != NULL ? type : "Composite");
    g_hash_table_insert(outline->prefixes, node, g_strconcat(path, ".", NULL));
    return node;
}

OutlineOperator *outline_add_operator(Outline *outline, OrcaNode *parent, const char *name,
                                      const char *type, long line)
{
    OutlineOperator *op = g_new0(OutlineOperator, 1);

    op->node = add_named(outline, parent, "operator", name, line, &op->path);
    op->inputs = g_array_new(FALSE, FALSE, sizeof(Input));
    op->ports = g_array_new(FALSE, FALSE, sizeof(guint));
    outline_set(op->node, "type", type != NULL && *type != '\0' ? type : "Operator");
    g_ptr_array_add(outline->operators, op);
    return op;
}

void outline_connect(OutlineOperator *from, guint from_port, OutlineOperator *to, guint to_port)
{
    g_array_append_vals(to->inputs, &(Input){from, from_port, to_port, FALSE}, 1);
}

void outline_note(Outline *outline, long line, const char *format, ...)
{
    OrcaNode *note = orca_node_new("note", outline->application->file, line);

    note->text = FORMATTED(format);
    orca_node_append(outline->application, note);
}

typedef struct {
    OutlineOperator *op;
    guint next;
} Visit;

/* Walks against the flow. Of a cycle's edges it cuts the last that it finds into an operator with
 * another input, which is where a loop comes back. */
static void cut_cycle(GArray *path, const OutlineOperator *start)
{
    guint cut = path->len - 1;

    for (guint i = path->len; i-- > 0;) {
        const OutlineOperator *op = g_array_index(path, Visit, i).op;

        if (op->inputs->len > 1)
            cut = i;
        if (op == start)
            break;
    }

    const Visit *visit = &g_array_index(path, Visit, cut);
    g_array_index(visit->op->inputs, Input, visit->next - 1).feedback = TRUE;
    for (guint i = cut + 1; i < path->len; i++)
        g_array_index(path, Visit, i).op->visit = UNSEEN;
    g_array_set_size(path, cut + 1);
}

static void cut_feedback_from(OutlineOperator *start)
{
    g_autoptr(GArray) path = g_array_new(FALSE, FALSE, sizeof(Visit));

    start->visit = ON_PATH;
    g_array_append_vals(path, &(Visit){start, 0}, 1);
    while (path->len > 0) {
        Visit *visit = &g_array_index(path, Visit, path->len - 1);

        if (visit->next == visit->op->inputs->len) {
            visit->op->visit = DONE;
            g_array_set_size(path, path->len - 1);
            continue;
        }

        const Input *input = &g_array_index(visit->op->inputs, Input, visit->next++);
        if (input->feedback || input->from->visit == DONE)
            continue;
        if (input->from->visit == ON_PATH) {
            cut_cycle(path, input->from);
        } else {
            input->from->visit = ON_PATH;
            g_array_append_vals(path, &(Visit){input->from, 0}, 1);
        }
    }
}

static void cut_feedback(Outline *outline)
{
    for (gboolean again = TRUE; again;) {
        again = FALSE;
        FOR_EACH (OutlineOperator, op, outline->operators) {
            if (op->visit == UNSEEN) {
                cut_feedback_from(op);
                again = TRUE;
            }
        }
    }
}

/* Ports that nothing reads are left out, so that no tuple is sent down one. A Source has one. */
static guint position_of_port(OutlineOperator *op, guint port)
{
    guint at = 0;

    if (op->inputs->len == 0)
        return 0;
    while (at < op->ports->len && g_array_index(op->ports, guint, at) < port)
        at++;
    if (at == op->ports->len || g_array_index(op->ports, guint, at) != port)
        g_array_insert_val(op->ports, at, port);
    return at;
}

static const char *pe_of(const OutlineOperator *op)
{
    const char *pe = orca_node_get(op->node, "pe");

    return pe != NULL ? pe : op->path;
}

static void count_readers(Outline *outline, OutlineOperator *op)
{
    for (guint i = op->inputs->len; i-- > 0;) {
        const Input *input = &g_array_index(op->inputs, Input, i);

        if (!input->feedback) {
            position_of_port(input->from, input->from_port);
            input->from->readers++;
            input->from->reader_pe = pe_of(op);
            continue;
        }

        OrcaNode *feedback = orca_node_new("feedback", op->node->file, op->node->line);
        orca_node_set(feedback, "from", input->from->path);
        orca_node_set(feedback, "to", op->path);
        orca_node_append(outline->application, feedback);
        g_array_remove_index(op->inputs, i);
    }
}

static void write_inputs(const OutlineOperator *op)
{
    g_autoptr(GString) text = g_string_new(NULL);

    for (guint i = 0; i < op->inputs->len; i++) {
        const Input *input = &g_array_index(op->inputs, Input, i);
        guint port = position_of_port(input->from, input->from_port);

        if (i > 0)
            g_string_append(
                text,
                input[-1].to_port != input->to_port || input[-1].from == input->from ? "; " : " ");
        g_string_append_printf(text, "/%s", input->from->path);
        if (port > 0)
            g_string_append_printf(text, ":%u", port);
    }
    if (text->len > 0)
        orca_node_set(op->node, "input", text->str);
}

/* An Import or an Export is no process of its own where it has just one neighbour. */
static void write_kind(const OutlineOperator *op)
{
    if (orca_node_get(op->node, "kind") != NULL) {
        if (op->readers + op->inputs->len == 1)
            orca_node_set(op->node, "pe",
                          op->readers > 0 ? op->reader_pe
                                          : pe_of(g_array_index(op->inputs, Input, 0).from));
        return;
    }

    g_autofree char *outputs = g_strdup_printf("%u", op->ports->len);
    if (op->inputs->len == 0) {
        orca_node_set(op->node, "kind", "Source");
        orca_node_set(op->node, "rate", "0");
        orca_node_set(op->node, "route", NULL);
        orca_node_set(op->node, "key-groups", NULL);
    } else {
        orca_node_set(op->node, "kind", op->readers > 0 ? "Work" : "Sink");
    }
    if (op->ports->len > 1)
        orca_node_set(op->node, "outputs", outputs);
}

OrcaNode *outline_finish(Outline *outline)
{
    cut_feedback(outline);
    for (guint i = 0; i < outline->operators->len; i++)
        count_readers(outline, outline->operators->pdata[i]);
    for (guint i = 0; i < outline->operators->len; i++) {
        write_kind(outline->operators->pdata[i]);
        write_inputs(outline->operators->pdata[i]);
    }
    return g_steal_pointer(&outline->application);
}
