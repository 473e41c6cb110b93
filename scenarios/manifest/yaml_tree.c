/* Builds a tree from libyaml's events. */
#include "scenarios/manifest/yaml_tree.h"

#include <yaml.h>

#include "base/each.h"
#include "base/error.h"

enum {
    MAX_DEPTH = 200,
    MAX_NODES = 2000000,
    MAX_COPIED_BYTES = 64 << 20,
};

typedef struct {
    yaml_parser_t parser;
    yaml_event_t event;
    const char *text;
    const char *path;
    GHashTable *anchors; /* to nodes that are whole */
    GPtrArray *merged;   /* the values of merge keys, which are in no mapping */
    size_t nodes;
    size_t copied_bytes;
} Parsing;

void yaml_tree_free(YamlNode *node)
{
    g_ptr_array_unref(node->children);
    g_free(node->key);
    g_free(node->text);
    g_free(node);
}

static YamlNode *new_node(YamlKind kind, const char *text, long line)
{
    YamlNode *node = g_new(YamlNode, 1);

    *node = (YamlNode){kind, .text = g_strdup(text), .line = line,
                       .children = g_ptr_array_new_with_free_func((GDestroyNotify)yaml_tree_free)};
    return node;
}

static void adopt(YamlNode *parent, YamlNode *child, const char *key)
{
    child->parent = parent;
    child->key = g_strdup(key);
    g_ptr_array_add(parent->children, child);
}

static gboolean refuse(const Parsing *parsing, const char *complaint, GError **error)
{
    return spyhop_bad_input(error, "%s:%zu: %s", parsing->path, parsing->event.start_mark.line + 1,
                            complaint);
}

static gboolean has_room(Parsing *parsing, int depth, GError **error)
{
    if (++parsing->nodes <= MAX_NODES && depth <= MAX_DEPTH &&
        parsing->copied_bytes <= MAX_COPIED_BYTES)
        return TRUE;
    return refuse(parsing, "it is too large or nests too deep; give only the autoscaler's manifest",
                  error);
}

static YamlNode *copy(Parsing *parsing, const YamlNode *node, int depth, GError **error)
{
    g_autoptr(YamlNode) duplicate = new_node(node->kind, node->text, node->line);

    duplicate->is_quoted = node->is_quoted;
    parsing->copied_bytes += node->text != NULL ? strlen(node->text) : 0;
    parsing->copied_bytes += node->key != NULL ? strlen(node->key) : 0;
    if (!has_room(parsing, depth, error))
        return NULL;
    FOR_EACH (const YamlNode, child, node->children) {
        YamlNode *copied = copy(parsing, child, depth + 1, error);
        if (copied == NULL)
            return NULL;
        adopt(duplicate, copied, child->key);
    }
    return g_steal_pointer(&duplicate);
}

/* libyaml's own words do not name these. */
static const char *guess_fix(const char *text, size_t line)
{
    static const char *const fixes[][2] = {
        {"\t", "replace its tabs with spaces"},
        {"\u00a0", "replace its no-break spaces with plain ones"},
        {"```", "remove the Markdown fence"},
    };
    g_auto(GStrv) lines = g_strsplit(text, "\n", (int)line + 2);

    /* A key that does not end shows only on the next line. */
    for (size_t at = line > 0 ? line - 1 : 0; at <= line && at < g_strv_length(lines); at++) {
        for (size_t i = 0; i < G_N_ELEMENTS(fixes); i++) {
            if (strstr(lines[at], fixes[i][0]) != NULL)
                return fixes[i][1];
        }
    }
    return strstr(text, "{{") != NULL ? "render the template first" : "correct the YAML";
}

static gboolean advance(Parsing *parsing, GError **error)
{
    const yaml_parser_t *parser = &parsing->parser;

    yaml_event_delete(&parsing->event);
    if (yaml_parser_parse(&parsing->parser, &parsing->event))
        return TRUE;

    /* A character that YAML forbids has an offset, but no mark. */
    size_t line = parser->error == YAML_READER_ERROR ? 0 : parser->problem_mark.line;
    for (size_t i = 0; parser->error == YAML_READER_ERROR && i < parser->problem_offset; i++)
        line += parsing->text[i] == '\n';

    g_autofree char *context =
        parser->context != NULL && parser->context_mark.line != line
            ? g_strdup_printf(" %s from line %zu", parser->context, parser->context_mark.line + 1)
            : g_strdup("");
    return spyhop_bad_input(error, "%s:%zu: %s%s; %s", parsing->path, line + 1, parser->problem,
                            context, guess_fix(parsing->text, line));
}

static YamlNode *parse_node(Parsing *parsing, int depth, GError **error);

/* A mapping's own members come first, and then those of each source in turn. */
static gboolean merge(Parsing *parsing, YamlNode *mapping, const YamlNode *source, int depth,
                      GError **error)
{
    if (source->kind != YAML_TREE_LIST && source->kind != YAML_TREE_MAPPING)
        return spyhop_bad_input(error, "%s:%ld: << takes mappings; give it the alias of one",
                                parsing->path, source->line);
    FOR_EACH (const YamlNode, child, source->children) {
        parsing->nodes += mapping->children->len / 64; /* for the time that a look-up takes */
        if (child->key == NULL && !merge(parsing, mapping, child, depth, error))
            return FALSE;
        if (child->key == NULL || yaml_tree_member(mapping, child->key) != NULL)
            continue;

        YamlNode *copied = copy(parsing, child, depth, error);
        if (copied == NULL)
            return FALSE;
        adopt(mapping, copied, child->key);
    }
    return TRUE;
}

static gboolean parse_members(Parsing *parsing, YamlNode *mapping, int depth, GError **error)
{
    g_autoptr(GPtrArray) sources = g_ptr_array_new();

    while (advance(parsing, error)) {
        if (parsing->event.type == YAML_MAPPING_END_EVENT) {
            FOR_EACH (const YamlNode, source, sources) {
                if (!merge(parsing, mapping, source, depth, error))
                    return FALSE;
            }
            return TRUE;
        }
        if (parsing->event.type != YAML_SCALAR_EVENT)
            return refuse(parsing,
                          "a key is not plain text; correct the YAML, or render the template",
                          error);

        g_autofree char *key = g_strdup((const char *)parsing->event.data.scalar.value);
        long line = (long)parsing->event.start_mark.line + 1;
        YamlNode *value = advance(parsing, error) ? parse_node(parsing, depth, error) : NULL;
        if (value == NULL)
            return FALSE;
        value->line = line;
        if (g_str_equal(key, "<<")) {
            g_ptr_array_add(parsing->merged, value);
            g_ptr_array_add(sources, value);
        } else {
            adopt(mapping, value, key);
        }
    }
    return FALSE;
}

static gboolean parse_items(Parsing *parsing, YamlNode *list, int depth, GError **error)
{
    while (advance(parsing, error)) {
        yaml_event_type_t type = parsing->event.type;

        if (type == YAML_SEQUENCE_END_EVENT || type == YAML_STREAM_END_EVENT)
            return TRUE;
        if (type == YAML_DOCUMENT_START_EVENT || type == YAML_DOCUMENT_END_EVENT)
            continue;

        YamlNode *item = parse_node(parsing, depth, error);
        if (item == NULL)
            return FALSE;
        adopt(list, item, NULL);
    }
    return FALSE;
}

static YamlNode *parse_scalar(const yaml_event_t *event, long line)
{
    static const char *const nulls[] = {"", "~", "null", "Null", "NULL", NULL};
    const char *text = (const char *)event->data.scalar.value;
    gboolean is_quoted = event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE ||
                         g_strcmp0((const char *)event->data.scalar.tag, YAML_STR_TAG) == 0;
    gboolean is_null = !is_quoted && g_strv_contains(nulls, text);
    YamlNode *node =
        new_node(is_null ? YAML_TREE_NULL : YAML_TREE_SCALAR, is_null ? NULL : text, line);

    node->is_quoted = is_quoted;
    return node;
}

/* From the event in hand to the node's last. */
static YamlNode *parse_node(Parsing *parsing, int depth, GError **error)
{
    const yaml_event_t *event = &parsing->event;
    long line = (long)event->start_mark.line + 1;
    g_autoptr(YamlNode) node = NULL;
    g_autofree char *anchor = NULL;
    gboolean is_whole = has_room(parsing, depth, error);

    if (event->type == YAML_ALIAS_EVENT && is_whole) {
        const YamlNode *original = g_hash_table_lookup(parsing->anchors, event->data.alias.anchor);
        if (original != NULL)
            return copy(parsing, original, depth, error);
        is_whole =
            refuse(parsing, "this alias has no anchor before it; write the value out", error);
    } else if (event->type == YAML_SCALAR_EVENT) {
        anchor = g_strdup((const char *)event->data.scalar.anchor);
        node = parse_scalar(event, line);
    } else if (event->type == YAML_SEQUENCE_START_EVENT) {
        anchor = g_strdup((const char *)event->data.sequence_start.anchor);
        node = new_node(YAML_TREE_LIST, NULL, line);
        is_whole = is_whole && parse_items(parsing, node, depth + 1, error);
    } else if (is_whole) {
        anchor = g_strdup((const char *)event->data.mapping_start.anchor);
        node = new_node(YAML_TREE_MAPPING, NULL, line);
        is_whole = parse_members(parsing, node, depth + 1, error);
    }
    if (is_whole && anchor != NULL)
        g_hash_table_insert(parsing->anchors, g_steal_pointer(&anchor), node);
    return is_whole ? g_steal_pointer(&node) : NULL;
}

YamlNode *yaml_tree_parse(const char *text, const char *path, GError **error)
{
    g_autoptr(GHashTable) anchors = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) merged = g_ptr_array_new_with_free_func((GDestroyNotify)yaml_tree_free);
    g_autoptr(YamlNode) documents = new_node(YAML_TREE_LIST, NULL, 1);
    Parsing parsing = {.text = text, .path = path, .anchors = anchors, .merged = merged};

    ORCA_CHECK(yaml_parser_initialize(&parsing.parser));
    yaml_parser_set_input_string(&parsing.parser, (const unsigned char *)text, strlen(text));

    gboolean is_whole = advance(&parsing, error) && parse_items(&parsing, documents, 0, error);
    yaml_event_delete(&parsing.event);
    yaml_parser_delete(&parsing.parser);
    return is_whole ? g_steal_pointer(&documents) : NULL;
}

YamlNode *yaml_tree_member(const YamlNode *node, const char *key)
{
    for (guint i = node != NULL ? node->children->len : 0; i-- > 0;) {
        YamlNode *child = node->children->pdata[i];
        if (g_strcmp0(child->key, key) == 0)
            return child;
    }
    return NULL;
}

void yaml_tree_remove(YamlNode *mapping, const char *key)
{
    for (YamlNode *member = NULL; (member = yaml_tree_member(mapping, key)) != NULL;)
        g_ptr_array_remove(mapping->children, member);
}

void yaml_tree_put(YamlNode *mapping, const char *key, YamlNode *child)
{
    yaml_tree_remove(mapping, key);
    adopt(mapping, child, key);
}

const char *yaml_tree_text(const YamlNode *node, const char *path)
{
    g_auto(GStrv) keys = g_strsplit(path, ".", -1);

    for (char **key = keys; *key != NULL; key++)
        node = yaml_tree_member(node, *key);
    return node != NULL && node->text != NULL ? node->text : "";
}

char *yaml_tree_path(const YamlNode *node)
{
    if (node->parent == NULL || node->parent->parent == NULL)
        return g_strdup("");

    g_autofree char *above = yaml_tree_path(node->parent);
    guint position = 0;
    if (node->key != NULL)
        return g_strconcat(above, *above != '\0' ? "." : "", node->key, NULL);
    g_ptr_array_find(node->parent->children, node, &position);
    return g_strdup_printf("%s[%u]", above, position);
}
