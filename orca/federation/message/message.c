/* Writes, seals, opens and reads letters. */
#include "orca/federation/message/message.h"

#include <math.h>

#include "base/quantity.h"
#include "orca/model/attributes.h"

/* Errors in what another site sent are blamed on this. */
#define PLACE "letter"
#define SEALED_TYPE "(vay)"

static OrcaNode *make(const char *element, va_list attributes)
{
    OrcaNode *node = orca_node_new(element, PLACE, 0);

    for (const char *name; (name = va_arg(attributes, const char *)) != NULL;)
        orca_node_set(node, name, va_arg(attributes, const char *));
    return node;
}

OrcaNode *letter_new(const char *element, ...)
{
    va_list attributes;

    va_start(attributes, element);
    OrcaNode *node = make(element, attributes);
    va_end(attributes);
    return node;
}

OrcaNode *letter_add(OrcaNode *parent, const char *element, ...)
{
    va_list attributes;

    va_start(attributes, element);
    OrcaNode *node = make(element, attributes);
    va_end(attributes);
    orca_node_append(parent, node);
    return node;
}

OrcaNode *letter_quote(const OrcaNode *node)
{
    OrcaNode *copy = letter_new(node->element, NULL);

    copy->text = g_strdup(node->text);
    for (guint i = 0; i < node->attributes->len; i++)
        orca_node_set(copy, orca_node_attribute(node, i)->name,
                      orca_node_attribute(node, i)->value);
    FOR_EACH_PART (child, node)
        orca_node_append(copy, letter_quote(child));
    return copy;
}

OrcaNode *letter_put_number(OrcaNode *node, const char *name, double value)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];

    orca_node_set(node, name, g_ascii_dtostr(text, sizeof text, value));
    return node;
}

OrcaNode *letter_put_words(OrcaNode *node, const char *name, const char *const *words)
{
    g_autofree char *text =
        words != NULL && *words != NULL ? g_strjoinv(" ", (char **)words) : NULL;

    orca_node_set(node, name, text);
    return node;
}

const char *letter_text(const OrcaNode *node, const char *name)
{
    const char *text = orca_node_get(node, name);

    return text != NULL ? text : "";
}

static double number_of(const OrcaNode *node, const char *name)
{
    double value = g_ascii_strtod(letter_text(node, name), NULL);

    return isfinite(value) ? value : 0;
}

double letter_amount(const OrcaNode *node, const char *name)
{
    return fmax(number_of(node, name), 0);
}

uint32_t letter_count(const OrcaNode *node, const char *name)
{
    return (uint32_t)fmin(letter_amount(node, name), UINT32_MAX - 1);
}

int32_t letter_priority(const OrcaNode *node)
{
    return (int32_t)fmax(fmin(number_of(node, "priority"), INT32_MAX), INT32_MIN);
}

int64_t letter_lease_ns(const OrcaNode *node)
{
    return (int64_t)fmin(letter_amount(node, "lease"), (double)NEVER_NS / 2);
}

char **letter_words(const OrcaNode *node, const char *name)
{
    return orca_split_words(letter_text(node, name));
}

guint letter_choice(const OrcaNode *node, const char *name, const char *const *names,
                    guint otherwise)
{
    for (guint i = 0; names[i] != NULL; i++) {
        if (g_str_equal(names[i], letter_text(node, name)))
            return i;
    }
    return otherwise;
}

gboolean letter_equal(const OrcaNode *a, const OrcaNode *b)
{
    if (a == NULL || b == NULL)
        return a == b;

    g_autoptr(GBytes) first = letter_seal(a, NULL);
    g_autoptr(GBytes) second = letter_seal(b, NULL);
    return g_bytes_equal(first, second);
}

GBytes *letter_seal(const OrcaNode *letter, GBytes *enclosure)
{
    g_autoptr(GBytes) bytes = enclosure != NULL ? g_bytes_ref(enclosure) : g_bytes_new(NULL, 0);
    g_autoptr(GVariant) sealed = g_variant_ref_sink(
        g_variant_new("(v@ay)", orca_node_pack(letter),
                      g_variant_new_from_bytes(G_VARIANT_TYPE_BYTESTRING, bytes, TRUE)));

    return g_variant_get_data_as_bytes(sealed);
}

OrcaNode *letter_open(GBytes *sealed, GBytes **enclosure)
{
    g_autoptr(GVariant) both =
        g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE(SEALED_TYPE), sealed, FALSE));
    g_autoptr(GVariant) tree = NULL;
    g_autoptr(GVariant) bytes = NULL;

    g_variant_get(both, "(v@ay)", &tree, &bytes);

    OrcaNode *letter = orca_node_unpack(tree);
    *enclosure = letter != NULL && g_variant_get_size(bytes) > 0
                     ? g_bytes_new(g_variant_get_data(bytes), g_variant_get_size(bytes))
                     : NULL;
    return letter;
}
