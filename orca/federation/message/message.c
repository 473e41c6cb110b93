/* Builds, packs, unpacks and reads messages. */
#include "orca/federation/message/message.h"

#include <math.h>

#include "base/quantity.h"
#include "orca/model/attributes.h"

/* Errors in what another site sent are blamed on this. */
#define FILE_NAME "letter"
#define PACKED_TYPE "(vay)"

/* No scenario may state less, and timers repeat at a share of it. */
#define MIN_LEASE_NS (NS_PER_S / 10)

static OrcaNode *make(const char *element, va_list attributes)
{
    OrcaNode *node = orca_node_new(element, FILE_NAME, 0);

    for (const char *name; (name = va_arg(attributes, const char *)) != NULL;)
        orca_node_set(node, name, va_arg(attributes, const char *));
    return node;
}

OrcaNode *message_new(const char *element, ...)
{
    va_list attributes;

    va_start(attributes, element);
    OrcaNode *node = make(element, attributes);
    va_end(attributes);
    return node;
}

OrcaNode *message_add(OrcaNode *parent, const char *element, ...)
{
    va_list attributes;

    va_start(attributes, element);
    OrcaNode *node = make(element, attributes);
    va_end(attributes);
    orca_node_append(parent, node);
    return node;
}

OrcaNode *message_copy_node(const OrcaNode *node)
{
    OrcaNode *copy = message_new(node->element, NULL);

    copy->text = g_strdup(node->text);
    for (guint i = 0; i < node->attributes->len; i++)
        orca_node_set(copy, orca_node_attribute(node, i)->name,
                      orca_node_attribute(node, i)->value);
    FOR_EACH (OrcaNode, child, node->children)
        orca_node_append(copy, message_copy_node(child));
    return copy;
}

OrcaNode *message_put_number(OrcaNode *node, const char *name, double value)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];

    orca_node_set(node, name, g_ascii_dtostr(text, sizeof text, value));
    return node;
}

OrcaNode *message_put_words(OrcaNode *node, const char *name, const char *const *words)
{
    g_autofree char *text =
        words != NULL && *words != NULL ? g_strjoinv(" ", (char **)words) : NULL;

    orca_node_set(node, name, text);
    return node;
}

const char *message_text(const OrcaNode *node, const char *name)
{
    const char *text = orca_node_get(node, name);

    return text != NULL ? text : "";
}

static double number_of(const OrcaNode *node, const char *name)
{
    double value = g_ascii_strtod(message_text(node, name), NULL);

    return isfinite(value) ? value : 0;
}

double message_amount(const OrcaNode *node, const char *name)
{
    return fmax(number_of(node, name), 0);
}

uint32_t message_count(const OrcaNode *node, const char *name)
{
    return (uint32_t)fmin(message_amount(node, name), UINT32_MAX - 1);
}

int32_t message_priority(const OrcaNode *node)
{
    return (int32_t)fmax(fmin(number_of(node, "priority"), INT32_MAX), INT32_MIN);
}

int64_t message_lease_ns(const OrcaNode *node)
{
    return MAX((int64_t)fmin(message_amount(node, "lease"), (double)NEVER_NS / 2), MIN_LEASE_NS);
}

char **message_words(const OrcaNode *node, const char *name)
{
    return orca_split_words(message_text(node, name));
}

const char *const *message_keep_words(const OrcaNode *node, const char *name, GPtrArray *lists)
{
    g_ptr_array_add(lists, message_words(node, name));
    return lists->pdata[lists->len - 1];
}

guint message_choice(const OrcaNode *node, const char *name, const char *const *names,
                     guint otherwise)
{
    for (guint i = 0; names[i] != NULL; i++) {
        if (g_str_equal(names[i], message_text(node, name)))
            return i;
    }
    return otherwise;
}

gboolean message_equal(const OrcaNode *a, const OrcaNode *b)
{
    if (a == NULL || b == NULL)
        return a == b;
    if (!g_str_equal(a->element, b->element) || g_strcmp0(a->text, b->text) != 0 ||
        a->attributes->len != b->attributes->len || a->children->len != b->children->len)
        return FALSE;
    FOR_EACH_VALUE (const OrcaAttribute, attribute, a->attributes) {
        if (g_strcmp0(attribute->value, orca_node_get(b, attribute->name)) != 0)
            return FALSE;
    }
    for (guint i = 0; i < a->children->len; i++) {
        if (!message_equal(a->children->pdata[i], b->children->pdata[i]))
            return FALSE;
    }
    return TRUE;
}

GBytes *message_pack(const OrcaNode *message, GBytes *payload)
{
    g_autoptr(GBytes) bytes = payload != NULL ? g_bytes_ref(payload) : g_bytes_new(NULL, 0);
    g_autoptr(GVariant) packed = g_variant_ref_sink(
        g_variant_new("(v@ay)", orca_node_pack(message),
                      g_variant_new_from_bytes(G_VARIANT_TYPE_BYTESTRING, bytes, TRUE)));

    return g_variant_get_data_as_bytes(packed);
}

OrcaNode *message_unpack(GBytes *packed, GBytes **payload)
{
    g_autoptr(GVariant) both =
        g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE(PACKED_TYPE), packed, FALSE));
    g_autoptr(GVariant) tree = NULL;
    g_autoptr(GVariant) bytes = NULL;

    g_variant_get(both, "(v@ay)", &tree, &bytes);

    OrcaNode *message = orca_node_unpack(tree);
    *payload = message != NULL && g_variant_get_size(bytes) > 0
                   ? g_bytes_new(g_variant_get_data(bytes), g_variant_get_size(bytes))
                   : NULL;
    return message;
}
