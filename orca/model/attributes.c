/* Reads a node's attributes as typed values. */
#include "orca/model/attributes.h"

#include <math.h>

#include "base/quantity.h"
#include "base/suggest.h"
#include "orca/model/params.h"

#define WORD_SEPARATORS " \t\r\n,"

enum {
    MAX_NAME_LENGTH = 256
};

gboolean orca_attribute_failed(const OrcaNode *node, const char *name, GError **error)
{
    g_autofree char *place = orca_node_place(node, name);

    g_prefix_error(error, "%s: %s: ", place, name);
    return FALSE;
}

gboolean orca_require(const OrcaNode *node, const char *name, GError **error)
{
    const char *text = orca_node_get(node, name);

    if (text == NULL || *text == '\0')
        return orca_node_blame(node, name, error, "<%s> has no %s; add %s=\"...\"", node->element,
                               name, name);
    return TRUE;
}

gboolean orca_require_name(const OrcaNode *node, const char *name, GError **error)
{
    const char *text = orca_node_get(node, name);

    if (!orca_require(node, name, error))
        return FALSE;
    if (strlen(text) > MAX_NAME_LENGTH)
        return orca_node_blame(node, name, error, "'%.40s...' is over %d bytes; shorten it", text,
                               MAX_NAME_LENGTH);

    /* A colon marks a port, but an application has none, and may be named "space::Main". */
    if (strpbrk(text, WORD_SEPARATORS ";/=*?") != NULL ||
        (strchr(text, ':') != NULL && !orca_node_is(node, "application")))
        return orca_node_blame(node, name, error,
                               "'%s' cannot be a name; leave out spaces and , ; : / = * ?", text);
    return TRUE;
}

gboolean orca_read_quantity(const OrcaNode *node, const char *name,
                            gboolean (*parse)(const char *, double *, GError **), double *value,
                            GError **error)
{
    const char *text = orca_node_get(node, name);

    return text == NULL || parse(text, value, error) || orca_attribute_failed(node, name, error);
}

gboolean orca_read_number(const OrcaNode *node, const char *name, double min, double max,
                          double *value, GError **error)
{
    const char *text = orca_node_get(node, name);
    char low[G_ASCII_DTOSTR_BUF_SIZE];
    char high[G_ASCII_DTOSTR_BUF_SIZE];

    if (!orca_read_quantity(node, name, quantity_parse_number, value, error))
        return FALSE;
    if (text == NULL || (*value >= min && *value <= max))
        return TRUE;
    return orca_node_blame(node, name, error, "%s: %s is out of range; use %s to %s", name, text,
                           g_ascii_formatd(low, sizeof low, "%.12g", min),
                           g_ascii_formatd(high, sizeof high, "%.12g", max));
}

gboolean orca_read_count(const OrcaNode *node, const char *name, uint32_t min, uint32_t max,
                         uint32_t *count, GError **error)
{
    double value = *count;

    if (!orca_read_number(node, name, min, max, &value, error))
        return FALSE;
    if (value != floor(value))
        return orca_node_blame(node, name, error, "%s: %s has a fraction; use a whole number", name,
                               orca_node_get(node, name));
    *count = (uint32_t)value;
    return TRUE;
}

gboolean orca_read_uint64(const OrcaNode *node, const char *name, uint64_t *value, GError **error)
{
    const char *text = orca_node_get(node, name);
    guint64 exact = 0;
    double number = 0;

    if (text == NULL)
        return TRUE;
    if (g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT64, &exact, NULL)) {
        *value = exact;
        return TRUE;
    }

    /* "1e6" is accepted as long as a double is exact. */
    if (!quantity_parse_number(text, &number, NULL) || number < 0 || number > 0x1p53 ||
        number != floor(number))
        return orca_node_blame(node, name, error,
                               "%s: cannot use '%s'; give a whole number from 0 to 2^64 - 1", name,
                               text);
    *value = (uint64_t)number;
    return TRUE;
}

gboolean orca_read_flag(const OrcaNode *node, const char *name, gboolean *flag, GError **error)
{
    const char *text = orca_node_get(node, name);

    return text == NULL || orca_parse_flag(text, flag, error) ||
           orca_attribute_failed(node, name, error);
}

gboolean orca_read_duration(const OrcaNode *node, const char *name, int64_t *ns, GError **error)
{
    const char *text = orca_node_get(node, name);

    return text == NULL || quantity_parse_duration(text, ns, error) ||
           orca_attribute_failed(node, name, error);
}

gboolean orca_read_distribution(const OrcaNode *node, const char *name, Distribution *distribution,
                                GError **error)
{
    const char *text = orca_node_get(node, name);

    if (text == NULL)
        return TRUE;
    distribution_clear(distribution);
    return distribution_parse(text, distribution, error) ||
           orca_attribute_failed(node, name, error);
}

gboolean orca_read_either(const OrcaNode *node, const char *name, const char *first,
                          const char *second, gboolean *is_second, GError **error)
{
    const char *text = orca_node_get(node, name);

    if (text == NULL)
        return TRUE;
    if (g_ascii_strcasecmp(text, first) == 0 || g_ascii_strcasecmp(text, second) == 0) {
        *is_second = g_ascii_strcasecmp(text, second) == 0;
        return TRUE;
    }

    g_autofree char *fix = suggest_fix(text, (const char *[]){first, second, NULL});
    return orca_node_blame(node, name, error, "%s cannot be '%s'; %s", name, text, fix);
}

char **orca_split_words(const char *text)
{
    if (text == NULL)
        return NULL;

    GPtrArray *words = g_ptr_array_new();
    for (text += strspn(text, WORD_SEPARATORS); *text != '\0';
         text += strspn(text, WORD_SEPARATORS)) {
        size_t length = strcspn(text, WORD_SEPARATORS);

        g_ptr_array_add(words, g_strndup(text, length));
        text += length;
    }
    g_ptr_array_add(words, NULL);
    return (char **)g_ptr_array_free(words, FALSE);
}

static gboolean parse_price(const char *text, double *per_h, GError **error)
{
    double per_s = 0;

    if (quantity_parse_number(text, per_h, NULL) && *per_h >= 0)
        return TRUE;
    if (g_str_has_suffix(text, "/h")) {
        g_autofree char *number = g_strndup(text, strlen(text) - strlen("/h"));

        if (quantity_parse_number(number, per_h, NULL) && *per_h >= 0)
            return TRUE;
    }
    if (!quantity_parse_rate(text, &per_s, error))
        return FALSE;
    *per_h = per_s * 3600;
    return TRUE;
}

gboolean orca_read_price(const OrcaNode *node, const char *name, double *per_h, GError **error)
{
    return orca_read_quantity(node, name, parse_price, per_h, error);
}

gboolean orca_read_priority(const OrcaNode *node, int32_t *priority, GError **error)
{
    const double highest = 1e9;
    double value = *priority;

    if (!orca_read_number(node, "priority", -highest, highest, &value, error))
        return FALSE;
    *priority = (int32_t)value;
    return *priority == value || orca_node_blame(node, "priority", error,
                                                 "the priority has a fraction; use a whole number");
}
