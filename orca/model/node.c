/* Builds, copies and packs trees of elements, and words errors about them. */
#include "orca/model/node.h"

#include "base/each.h"
#include "base/error.h"
#include "base/format.h"
#include "base/suggest.h"

/* Nodes in document order, each with its depth: GVariant itself cannot nest deeply. */
#define PACKED_TYPE "a(ussxmsa(ss))"

enum {
    MAX_PACKED_DEPTH = 256
};

static void clear_attribute(void *data)
{
    OrcaAttribute *attribute = data;

    g_free(attribute->name);
    g_free(attribute->value);
}

OrcaNode *orca_node_new(const char *element, const char *file, long line)
{
    OrcaNode *node = g_new0(OrcaNode, 1);

    node->element = g_strdup(element);
    node->attributes = g_array_new(FALSE, FALSE, sizeof(OrcaAttribute));
    g_array_set_clear_func(node->attributes, clear_attribute);
    node->children = g_ptr_array_new_with_free_func((GDestroyNotify)orca_node_free);
    node->file = g_intern_string(file != NULL ? file : "");
    node->line = line;
    return node;
}

OrcaNode *orca_node_copy(const OrcaNode *node)
{
    OrcaNode *copy = orca_node_new(node->element, node->file, node->line);

    copy->text = g_strdup(node->text);
    for (guint i = 0; i < node->attributes->len; i++) {
        OrcaAttribute attribute = *orca_node_attribute(node, i);

        attribute.name = g_strdup(attribute.name);
        attribute.value = g_strdup(attribute.value);
        g_array_append_val(copy->attributes, attribute);
    }
    FOR_EACH (const OrcaNode, child, node->children)
        orca_node_append(copy, orca_node_copy(child));
    return copy;
}

void orca_node_free(OrcaNode *node)
{
    if (node == NULL)
        return;
    g_free(node->element);
    g_array_unref(node->attributes);
    g_ptr_array_unref(node->children);
    g_free(node->text);
    g_free(node);
}

/* The count of attributes if there is none of this name. */
static guint position_of(const OrcaNode *node, const char *name)
{
    guint i = 0;

    while (i < node->attributes->len && strcmp(orca_node_attribute(node, i)->name, name) != 0)
        i++;
    return i;
}

const OrcaAttribute *orca_node_find(const OrcaNode *node, const char *name)
{
    guint position = position_of(node, name);

    return position < node->attributes->len ? orca_node_attribute(node, position) : NULL;
}

const char *orca_node_get(const OrcaNode *node, const char *name)
{
    const OrcaAttribute *attribute = orca_node_find(node, name);

    return attribute != NULL ? attribute->value : NULL;
}

void orca_node_set_from(OrcaNode *node, const char *name, const char *value, const char *file,
                        long line)
{
    guint position = position_of(node, name);
    gboolean present = position < node->attributes->len;

    if (value == NULL) {
        if (present)
            g_array_remove_index(node->attributes, position);
        return;
    }

    OrcaAttribute attribute = {g_strdup(name), g_strdup(value), g_intern_string(file), line};
    if (present) {
        clear_attribute(orca_node_attribute(node, position));
        *orca_node_attribute(node, position) = attribute;
    } else {
        g_array_append_val(node->attributes, attribute);
    }
}

void orca_node_set(OrcaNode *node, const char *name, const char *value)
{
    const OrcaAttribute *old = orca_node_find(node, name);

    orca_node_set_from(node, name, value, old != NULL ? old->file : NULL,
                       old != NULL ? old->line : 0);
}

void orca_node_append(OrcaNode *node, OrcaNode *child)
{
    g_ptr_array_add(node->children, child);
}

OrcaNode *orca_node_child(const OrcaNode *node, const char *element, const char *name)
{
    FOR_EACH (OrcaNode, child, node->children) {
        if (orca_node_is(child, element) &&
            (name == NULL || g_strcmp0(orca_node_get(child, "name"), name) == 0))
            return child;
    }
    return NULL;
}

char *orca_node_place(const OrcaNode *node, const char *attribute)
{
    const OrcaAttribute *found = attribute != NULL ? orca_node_find(node, attribute) : NULL;
    gboolean elsewhere = found != NULL && found->file != NULL;
    const char *file = elsewhere ? found->file : node->file;
    long line = elsewhere ? found->line : node->line;

    return line > 0 ? g_strdup_printf("%s:%ld", file, line) : g_strdup(file);
}

gboolean orca_node_blame(const OrcaNode *node, const char *attribute, GError **error,
                         const char *format, ...)
{
    g_autofree char *place = orca_node_place(node, attribute);

    g_autofree char *message = FORMATTED(format);
    return spyhop_bad_input(error, "%s: %s", place, message);
}

gboolean orca_node_unknown(const OrcaNode *node, const char *attribute, const char *what,
                           const char *typed, const char *const *names, GError **error)
{
    g_autofree char *fix = suggest_fix(typed, names);

    return orca_node_blame(node, attribute, error, "no %s '%.200s'; %s", what, typed, fix);
}

static void pack_into(GVariantBuilder *builder, const OrcaNode *node, guint32 depth)
{
    g_autofree char *file = g_utf8_make_valid(node->file, -1);
    GVariantBuilder attributes;

    g_variant_builder_init(&attributes, G_VARIANT_TYPE("a(ss)"));
    FOR_EACH_VALUE (const OrcaAttribute, attribute, node->attributes) {
        g_variant_builder_add(&attributes, "(ss)", attribute->name, attribute->value);
    }
    g_variant_builder_add(builder, "(ussxmsa(ss))", depth, node->element, file, (gint64)node->line,
                          node->text, &attributes);
    FOR_EACH (const OrcaNode, child, node->children)
        pack_into(builder, child, depth + 1);
}

GVariant *orca_node_pack(const OrcaNode *node)
{
    GVariantBuilder builder;

    g_variant_builder_init(&builder, G_VARIANT_TYPE(PACKED_TYPE));
    pack_into(&builder, node, 0);
    return g_variant_builder_end(&builder);
}

static OrcaNode *unpack_one(GVariant *packed, gsize index, guint32 *depth)
{
    g_autoptr(GVariantIter) attributes = NULL;
    const char *element, *file, *text, *name, *value;
    gint64 line;

    g_variant_get_child(packed, index, "(u&s&sxm&sa(ss))", depth, &element, &file, &line, &text,
                        &attributes);

    OrcaNode *node = orca_node_new(element, file, line);
    node->text = g_strdup(text);
    while (g_variant_iter_next(attributes, "(&s&s)", &name, &value))
        orca_node_set(node, name, value);
    return node;
}

OrcaNode *orca_node_unpack(GVariant *packed)
{
    g_autoptr(OrcaNode) root = NULL;
    OrcaNode *ancestors[MAX_PACKED_DEPTH];
    guint32 known = 0;

    if (packed == NULL || !g_variant_is_of_type(packed, G_VARIANT_TYPE(PACKED_TYPE)))
        return NULL;

    for (gsize i = 0; i < g_variant_n_children(packed); i++) {
        guint32 depth = 0;
        OrcaNode *node = unpack_one(packed, i, &depth);

        if (depth > known || depth >= MAX_PACKED_DEPTH || (depth == 0 && root != NULL)) {
            orca_node_free(node);
            return NULL;
        }
        if (depth == 0)
            root = node;
        else
            orca_node_append(ancestors[depth - 1], node);
        ancestors[depth] = node;
        known = depth + 1;
    }
    return g_steal_pointer(&root);
}
