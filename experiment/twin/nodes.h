/* Writes the elements and attributes of a twin's scenario. */
#pragma once

#include "base/format.h"
#include "base/quantity.h"
#include "orca/model/node.h"

#include <math.h>

#define MIN_COST_S 1e-9
#define HOT_KEYS "hot(1000000,%s)"

/* A few dozen keys to a replica, all alike, leave one with this much more than its share. */
#define ORDINARY_IMBALANCE 1.25

/* A smaller one is not worth a word. */
#define NOTED_IMBALANCE 1.1

static inline G_GNUC_PRINTF(3, 4) void set_text(OrcaNode *node, const char *attribute,
                                                const char *format, ...)
{
    g_autofree char *text = FORMATTED(format);

    orca_node_set(node, attribute, text);
}

static inline void set_number(OrcaNode *node, const char *attribute, double number,
                              const char *unit)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];

    set_text(node, attribute, "%s%s", g_ascii_formatd(digits, sizeof digits, "%.5g", number), unit);
}

static inline void set_seconds(OrcaNode *node, const char *attribute, double seconds)
{
    if (seconds >= 1)
        set_number(node, attribute, seconds, "s");
    else if (seconds >= 1e-3)
        set_number(node, attribute, seconds * 1e3, "ms");
    else
        set_number(node, attribute, fmax(seconds, MIN_COST_S) * 1e6, "us");
}

/* A composite's operators are "outer.inner", which is not a name. */
static inline char *name_in_twin(const char *name)
{
    return g_strdelimit(g_strdup(name), ".", '_');
}

static inline OrcaNode *add_node(OrcaNode *parent, const char *element, const char *name)
{
    OrcaNode *node = orca_node_new(element, parent->file, 1);

    orca_node_set(node, "name", name);
    orca_node_append(parent, node);
    return node;
}
