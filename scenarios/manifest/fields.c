/* Turns a manifest's fields into params, and keeps track of those that have been read. */
#include "scenarios/manifest/fields.h"

#include <math.h>

#include "base/error.h"
#include "base/format.h"
#include "base/quantity.h"
#include "orca/model/sample.h"
#include "scenarios/manifest/flink_options.h"

void reader_refuse(Reader *reader, const YamlNode *node, const char *format, ...)
{
    g_autofree char *message = FORMATTED(format);

    if (reader->error == NULL)
        spyhop_bad_input(&reader->error, "%s:%ld: %s", reader->manifest->path, node->line, message);
}

void reader_warn(Reader *reader, const YamlNode *node, const char *format, ...)
{
    g_autofree char *message = FORMATTED(format);

    g_ptr_array_add(reader->manifest->warnings,
                    g_strdup_printf("%s:%ld: %s", reader->manifest->path, node->line, message));
}

static YamlNode *expect(Reader *reader, YamlNode *node, YamlKind kind)
{
    static const char *const names[] = {[YAML_TREE_NULL] = "empty",
                                        [YAML_TREE_SCALAR] = "a single value",
                                        [YAML_TREE_LIST] = "a list",
                                        [YAML_TREE_MAPPING] = "a mapping"};

    if (node == NULL || node->kind == kind)
        return node;

    g_autofree char *path = yaml_tree_path(node);
    reader_refuse(reader, node, "%s is %s; make it %s, and check the indentation", path,
                  names[node->kind], names[kind]);
    return NULL;
}

static YamlNode *follow(Reader *reader, YamlNode *node, const char *path)
{
    g_auto(GStrv) keys = g_strsplit(path, ".", -1);

    for (char **key = keys; *key != NULL; key++) {
        node = yaml_tree_member(expect(reader, node, YAML_TREE_MAPPING), *key);
        if (node == NULL || node->kind == YAML_TREE_NULL)
            return NULL;
        node->is_read = TRUE;
    }
    return node;
}

YamlNode *reader_find(Reader *reader, YamlNode *from, const char *path, YamlKind kind)
{
    return expect(reader, follow(reader, from, path), kind);
}

YamlNode *reader_require(Reader *reader, YamlNode *from, const char *path, YamlKind kind)
{
    YamlNode *node = reader_find(reader, from, path, kind);

    if (node == NULL && from != NULL) {
        g_autofree char *above = yaml_tree_path(from);
        reader_refuse(reader, from, "%s%s%s is missing; add it", above, *above != '\0' ? "." : "",
                      path);
    }
    return node;
}

const GPtrArray *reader_items(Reader *reader, YamlNode *from, const char *path)
{
    static const GPtrArray none;
    const YamlNode *list = reader_find(reader, from, path, YAML_TREE_LIST);

    if (list == NULL)
        return &none;
    FOR_EACH (YamlNode, item, list->children) {
        item->is_read = TRUE;
        if (expect(reader, item, YAML_TREE_MAPPING) == NULL)
            return &none;
    }
    return list->children;
}

void reader_skip(YamlNode *node)
{
    if (node == NULL)
        return;
    node->is_read = TRUE;
    FOR_EACH (YamlNode, child, node->children)
        reader_skip(child);
}

double reader_quantity(Reader *reader, const YamlNode *scalar)
{
    double number = scalar != NULL ? quantity_parse_kubernetes(scalar->text) : 0;

    if (number >= 0)
        return number;
    reader_refuse(reader, scalar, "%s is '%s', which is no quantity; write it like 2, 500m or 10k",
                  scalar->key, scalar->text);
    return 0;
}

uint32_t reader_count(Reader *reader, const YamlNode *scalar)
{
    guint64 count = 0;

    if (scalar != NULL &&
        !g_ascii_string_to_unsigned(scalar->text, 10, 0, G_MAXINT32, &count, NULL))
        reader_refuse(reader, scalar, "%s is '%s'; give a whole number from 0", scalar->key,
                      scalar->text);
    return (uint32_t)count;
}

const char *reader_given(const Reader *reader, const char *name)
{
    size_t length = strlen(name);
    const char *value = NULL;

    for (const char *const *given = reader->given; given != NULL && *given != NULL; given++) {
        const char *own =
            *given + (g_str_has_prefix(*given, FLINK_PREFIX) ? strlen(FLINK_PREFIX) : 0);

        if (strncmp(own, name, length) == 0 && own[length] == '=')
            value = own + length + 1;
    }
    return value;
}

void reader_set(Reader *reader, const YamlNode *field, const char *prefix, const char *name,
                const char *value)
{
    GArray *params = reader->manifest->params;
    ManifestParam param = {g_strconcat(prefix, name, NULL), g_strdup(value), field, FALSE};
    const ManifestParam *earlier = manifest_param(reader->manifest, param.name);

    if (earlier != NULL)
        g_array_remove_index(params, (guint)(earlier - (const ManifestParam *)params->data));
    g_array_append_val(params, param);
}

void reader_set_field(Reader *reader, const YamlNode *scalar, const char *prefix, const char *name,
                      FieldType type)
{
    GArray *params = reader->manifest->params;
    char digits[G_ASCII_DTOSTR_BUF_SIZE];

    if (scalar == NULL)
        return;

    const char *value = scalar->text;
    if (type == FIELD_QUANTITY)
        value = g_ascii_formatd(digits, sizeof digits, "%.15g", reader_quantity(reader, scalar));
    if (type == FIELD_PERCENT)
        value =
            g_ascii_formatd(digits, sizeof digits, "%.15g", reader_count(reader, scalar) / 100.0);
    if (*value == '\0')
        return;
    reader_set(reader, scalar, prefix, name, value);
    g_array_index(params, ManifestParam, params->len - 1).names_operator = type == FIELD_OPERATOR;
}

void reader_take(Reader *reader, YamlNode *from, const Field *fields, const char *prefix)
{
    for (const Field *field = fields; field->path != NULL; field++) {
        if (field->type == FIELD_IGNORED)
            reader_skip(follow(reader, from, field->path));
        else
            reader_set_field(reader, reader_find(reader, from, field->path, YAML_TREE_SCALAR),
                             prefix, field->param, field->type);
    }
}

void reader_set_metric(Reader *reader, const YamlNode *field, const char *param, const char *name)
{
    /* A lag in time, or a lag's rate, is another quantity. */
    gboolean is_lag =
        g_regex_match_simple("(?<![a-z])lag(?![a-z])", name, G_REGEX_CASELESS, 0) &&
        !g_regex_match_simple("second|millis|_ms|time|max|rate|deriv|delta|[-+*]\\s|/", name,
                              G_REGEX_CASELESS, 0);

    if (reader_given(reader, param) != NULL)
        return;
    if (g_strv_contains(orca_builtin_names, name) || g_str_equal(name, "lag")) {
        reader_set(reader, field, "", param, name);
    } else if (is_lag) {
        reader_set(reader, field, "", param, "lag");
        reader_warn(
            reader, field,
            "'%s' is taken to be the job's lag, in tuples; if it is not, give --param %s=NAME",
            name, param);
    } else {
        reader_set(reader, field, "", param, "");
        reader_warn(reader, field,
                    "the metric '%s' is left out; say which of the scenario's it is with --param "
                    "%s=NAME, such as lag or tuples_offered",
                    name, param);
    }
}

void reader_warn_of_unread(Reader *reader, const YamlNode *node)
{
    for (guint i = 0; node != NULL && i < node->children->len; i++) {
        const YamlNode *child = node->children->pdata[i];

        if (child->is_read) {
            reader_warn_of_unread(reader, child);
        } else if (child->kind != YAML_TREE_NULL) {
            g_autofree char *path = yaml_tree_path(child);
            gboolean is_repeated =
                child->key != NULL && yaml_tree_member(node, child->key) != child;

            reader_warn(reader, child, "%s is %s, and is ignored", path,
                        is_repeated ? "set again further down" : "not modelled");
        }
    }
}
