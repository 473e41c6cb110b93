/* Makes and compares the lists of fields that ports have. Field names are interned. */
#include "orca/model/fields.h"

#include "base/error.h"
#include "base/suggest.h"

enum {
    MAX_FIELDS = 1024
};

static const char *const type_names[] = {
    [ORCA_FIELD_INT] = "int",
    [ORCA_FIELD_REAL] = "real",
    [ORCA_FIELD_TEXT] = "text",
    NULL,
};

const OrcaField *orca_schema_find(const OrcaSchema *schema, const char *name)
{
    for (uint32_t i = 0; name != NULL && i < schema->count; i++) {
        if (strcmp(schema->fields[i].name, name) == 0)
            return &schema->fields[i];
    }
    return NULL;
}

void orca_schema_add_all(OrcaSchema *schema, const OrcaField *fields, uint32_t count)
{
    schema->fields = g_renew(OrcaField, schema->fields, (gsize)schema->count + count + 1);
    for (uint32_t i = 0; i < count; i++) {
        schema->fields[schema->count] =
            (OrcaField){g_intern_string(fields[i].name), fields[i].type, schema->count};
        schema->count++;
    }
    schema->fields[schema->count] = (OrcaField){0};
}

void orca_schema_add(OrcaSchema *schema, const char *name, OrcaFieldType type)
{
    orca_schema_add_all(schema, &(OrcaField){.name = name, .type = type}, 1);
}

static gboolean parse_field(OrcaSchema *schema, char *text, GError **error)
{
    char *colon = strrchr(text, ':');
    guint type = 0;

    if (colon == NULL || colon == text)
        return spyhop_bad_input(error, "'%s' is not a field; write it like price:real", text);
    if (g_regex_match_simple(":\\s*\\w+[\\s;].*:", text, G_REGEX_RAW, 0))
        return spyhop_bad_input(error, "'%s' looks like two fields; put a comma between them",
                                text);
    *colon = '\0';

    const char *name = g_strchomp(text);
    const char *typed = g_strchug(colon + 1);
    while (type_names[type] != NULL && g_ascii_strcasecmp(type_names[type], typed) != 0)
        type++;
    if (type_names[type] == NULL) {
        g_autofree char *fix = suggest_fix(typed, type_names);

        return spyhop_bad_input(error, "no field type '%s'; %s", typed, fix);
    }

    const OrcaField *known = orca_schema_find(schema, name);
    if (known != NULL && known->type != type)
        return spyhop_bad_input(error, "field '%s' is both %s and %s; rename one", name,
                                type_names[known->type], typed);
    if (known == NULL && schema->count >= MAX_FIELDS)
        return spyhop_bad_input(error, "over %d fields; use fewer", MAX_FIELDS);
    if (known == NULL)
        orca_schema_add(schema, name, (OrcaFieldType)type);
    return TRUE;
}

gboolean orca_schema_parse(OrcaSchema *schema, const char *text, GError **error)
{
    g_auto(GStrv) fields = g_strsplit(text, ",", -1);

    orca_schema_add_all(schema, NULL, 0);
    for (char **field = fields; *field != NULL; field++) {
        if (*g_strstrip(*field) != '\0' && !parse_field(schema, *field, error))
            return FALSE;
    }
    return TRUE;
}

void orca_schema_narrow(OrcaSchema *schema, const OrcaSchema *other)
{
    uint32_t shared = 0;

    while (shared < MIN(schema->count, other->count) &&
           schema->fields[shared].name == other->fields[shared].name &&
           schema->fields[shared].type == other->fields[shared].type)
        shared++;
    schema->count = shared;
    schema->fields[shared] = (OrcaField){0};
}

char *orca_schema_format(const OrcaSchema *schema)
{
    GString *text = g_string_new(NULL);

    for (uint32_t i = 0; i < schema->count; i++)
        g_string_append_printf(text, "%s%s:%s", i > 0 ? "," : "", schema->fields[i].name,
                               type_names[schema->fields[i].type]);
    return g_string_free(text, FALSE);
}

void orca_schema_clear(OrcaSchema *schema)
{
    g_free(schema->fields);
    *schema = (OrcaSchema){0};
}
