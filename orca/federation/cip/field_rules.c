/* Reads a type's <field> rules, and turns them into a Translate operator. */
#include <float.h>

#include "orca/federation/cip/internal.h"
#include "orca/model/fields.h"

enum {
    MAX_FIELD_WIDTH = 4096
};

static const char *const type_names[] = {
    [ORCA_FIELD_INT] = "int",
    [ORCA_FIELD_REAL] = "real",
    [ORCA_FIELD_TEXT] = "text",
    NULL,
};

/* Escaped, so that no text can end a rule or stand for a ${param}. */
static void add_step(GString *steps, const char *name, const char *value)
{
    g_string_append_printf(steps, " %s=", name);
    g_string_append_uri_escaped(steps, value, NULL, TRUE);
}

static gboolean read_steps(const OrcaNode *node, GString *steps, GError **error)
{
    static const char *const widths[] = {"prefix", "pad-left", "pad"};
    const char *fill = orca_node_get(node, "fill");
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    double scale = 1;

    if (!orca_read_number(node, "scale", -DBL_MAX, DBL_MAX, &scale, error))
        return FALSE;
    if (scale != 1)
        add_step(steps, "scale", g_ascii_dtostr(text, sizeof text, scale));
    for (guint i = 0; i < G_N_ELEMENTS(widths); i++) {
        uint32_t width = 0;

        if (!orca_read_count(node, widths[i], 1, MAX_FIELD_WIDTH, &width, error))
            return FALSE;
        if (width > 0)
            g_string_append_printf(steps, " %s=%u", widths[i], width);
    }
    if (fill != NULL && strlen(fill) != 1)
        return orca_node_blame(node, "fill", error,
                               "fill: cannot pad with '%s'; give one ASCII character", fill);
    if (fill != NULL)
        add_step(steps, "fill", fill);
    return TRUE;
}

static gboolean read_field(OrcaAgreements *agreements, const OrcaNode *node, FieldRule *rule,
                           GError **error)
{
    const char *type_name = orca_node_get(node, "type");
    const char *value = orca_node_get(node, "value");
    g_autoptr(GString) steps = g_string_new(NULL);
    uint32_t type = ORCA_FIELD_TEXT;

    if (!orca_require_name(node, "name", error) ||
        (orca_node_get(node, "to") != NULL && !orca_require_name(node, "to", error)) ||
        !orca_read_flag(node, "drop", &rule->drop, error))
        return FALSE;
    if (rule->drop && node->attributes->len > 2)
        return orca_node_error(node, error,
                               "a dropped field has nothing to change; keep only name and drop");
    if (type_name != NULL &&
        !agreements_choose(node, "type", "field type", type_name, type_names, &type, error))
        return FALSE;

    rule->name = agreements_text(agreements, node, "name");
    rule->to =
        orca_node_get(node, "to") != NULL ? agreements_text(agreements, node, "to") : rule->name;
    rule->constant = value != NULL;
    rule->typed = type_name != NULL;
    rule->type = (OrcaFieldType)type;
    add_step(steps, value != NULL ? "value" : "from", value != NULL ? value : rule->name);
    if (!read_steps(node, steps, error))
        return FALSE;
    rule->steps = agreements_keep(agreements, g_strdup(steps->str));
    return TRUE;
}

gboolean agreements_read_field_rules(OrcaAgreements *agreements, const OrcaNode *node,
                                     NameRule *rule, GError **error)
{
    FieldRule *fields = agreements_keep(agreements, g_new0(FieldRule, node->children->len));

    for (guint i = 0; i < node->children->len; i++) {
        if (!read_field(agreements, node->children->pdata[i], &fields[i], error))
            return FALSE;
        for (guint j = 0; j < i; j++) {
            if (!fields[i].drop && !fields[j].drop && strcmp(fields[i].to, fields[j].to) == 0)
                return orca_node_error(node->children->pdata[i], error,
                                       "two rules make the field '%s'; remove one", fields[i].to);
        }
    }
    rule->fields = fields;
    rule->field_count = node->children->len;
    return TRUE;
}

static void add_result(const FieldRule *field, const OrcaSchema *input, OrcaSchema *output)
{
    const OrcaField *source = orca_schema_find(input, field->name);

    if (!field->drop && orca_schema_find(output, field->to) == NULL)
        orca_schema_add(output, field->to,
                        field->typed || source == NULL ? field->type : source->type);
}

/* Fields keep their order, and new ones come last. */
static void derive_fields(const NameRule *rule, const OrcaSchema *input, OrcaSchema *output)
{
    FOR_EACH_IN (const OrcaField, field, input->fields, input->count) {
        gboolean kept = TRUE;

        for (const FieldRule *at = rule->fields; at < rule->fields + rule->field_count; at++) {
            gboolean about_it = strcmp(at->name, field->name) == 0;

            kept &= !about_it && strcmp(at->to, field->name) != 0;
            if (about_it)
                add_result(at, input, output);
        }
        if (kept)
            orca_schema_add(output, field->name, field->type);
    }
    for (uint32_t i = 0; i < rule->field_count; i++)
        add_result(&rule->fields[i], input, output);
}

OrcaNode *agreements_translator(const NameRule *rule, const char *fields)
{
    OrcaNode *node = orca_node_new("operator", rule->location.file, rule->location.line);
    g_autoptr(GString) rules = g_string_new(NULL);
    OrcaSchema input = {0};
    OrcaSchema output = {0};

    /* A field that is missing from the input is for the operator to report, when it opens. */
    orca_schema_parse(&input, fields, NULL);
    derive_fields(rule, &input, &output);
    for (uint32_t i = 0; i < rule->field_count; i++) {
        if (rule->fields[i].drop)
            continue;
        g_string_append(rules, rules->len > 0 ? "; " : "");
        g_string_append_uri_escaped(rules, rule->fields[i].to, NULL, TRUE);
        g_string_append(rules, rule->fields[i].steps);
    }

    g_autofree char *output_fields = orca_schema_format(&output);
    orca_node_set(node, "kind", "Translate");
    orca_node_set(node, "fields", output_fields);
    orca_node_set(node, "rules", rules->str);
    orca_schema_clear(&input);
    orca_schema_clear(&output);
    return node;
}
