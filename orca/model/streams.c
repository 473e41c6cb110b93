/* Decides which exported streams an importer gets. */
#include "orca/model/expression_tree.h"
#include "orca/model/fields.h"

typedef struct {
    const char *const *properties;
    GArray *values;      /* of OrcaTerm, one for each name in the subscription */
    GPtrArray *literals; /* of the OrcaExpression that those borrow from */
} Binding;

static OrcaTerm read_literal(Binding *binding, const char *text)
{
    OrcaExpression *literal = orca_expression_compile(text, NULL, NULL, NULL);

    g_ptr_array_add(binding->literals, literal);
    if (literal != NULL && literal->root->kind == STEP_CONSTANT)
        return literal->root->value;
    return (OrcaTerm){.type = ORCA_TERM_TEXT, .text = text};
}

static gboolean find_property(const char *name, void *data, uint32_t *index,
                              G_GNUC_UNUSED OrcaTermType *type, G_GNUC_UNUSED GError **error)
{
    Binding *binding = data;
    OrcaTerm value = {.type = ORCA_TERM_MISSING};
    size_t length = strlen(name);

    for (const char *const *entry = binding->properties; entry != NULL && *entry != NULL; entry++) {
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            value = read_literal(binding, *entry + length + 1);
    }
    *index = binding->values->len;
    g_array_append_val(binding->values, value);
    return TRUE;
}

static OrcaTerm read_property(uint32_t index, const void *data)
{
    return g_array_index((const GArray *)data, OrcaTerm, index);
}

gboolean orca_subscription_matches(const char *subscription, const char *const *properties,
                                   GError **error)
{
    g_autoptr(GArray) values = g_array_new(FALSE, FALSE, sizeof(OrcaTerm));
    g_autoptr(GPtrArray) literals =
        g_ptr_array_new_with_free_func((GDestroyNotify)orca_expression_free);
    Binding binding = {properties, values, literals};
    g_autoptr(OrcaExpression) expression =
        orca_expression_compile(subscription, find_property, &binding, error);

    if (expression == NULL)
        return FALSE;
    return properties == NULL ||
           orca_term_is_true(orca_expression_evaluate(expression, read_property, values));
}

static gboolean has_fields(const OrcaSchema *offered, const OrcaSchema *wanted)
{
    for (uint32_t i = 0; i < wanted->count; i++) {
        const OrcaField *field = orca_schema_find(offered, wanted->fields[i].name);

        if (field == NULL || field->type != wanted->fields[i].type)
            return FALSE;
    }
    return TRUE;
}

gboolean orca_streams_match(const OrcaGraph *exporter, uint32_t export_vertex,
                            const OrcaGraph *importer, uint32_t import_vertex)
{
    const OrcaVertex *from = &exporter->vertices[export_vertex];
    const OrcaVertex *to = &importer->vertices[import_vertex];
    const OrcaStreamEnd *exported = from->exports;
    const OrcaStreamEnd *imported = to->imports;

    if (exported == NULL || imported == NULL)
        return FALSE;
    if (imported->application != NULL &&
        strcmp(imported->application, exporter->application) != 0 &&
        g_strcmp0(imported->application, exporter->alias) != 0)
        return FALSE;
    if (imported->stream_id != NULL && g_strcmp0(imported->stream_id, exported->stream_id) != 0)
        return FALSE;
    if (imported->subscription != NULL &&
        !orca_subscription_matches(imported->subscription,
                                   (const char *const *)exported->properties, NULL))
        return FALSE;
    return has_fields(&from->outputs[0], &to->inputs[0]);
}
