/* A definition as its author wrote it: a tree of named elements with text attributes.
 *
 * Applications stay in this form until they are submitted, because submission-time parameters can
 * change any attribute. XML, IBM Streams ADL and Flink plans all become such a tree. */
#pragma once

#include <glib.h>
#include <string.h>

#include "base/each.h"

typedef struct {
    char *name;
    char *value;
    const char *file; /* interned; NULL unless it was set from elsewhere than its node */
    long line;
} OrcaAttribute;

typedef struct OrcaNode {
    char *element;
    GArray *attributes;  /* of OrcaAttribute, in the order written */
    GPtrArray *children; /* of OrcaNode */
    char *text;          /* or NULL */
    const char *file;    /* interned */
    long line;
} OrcaNode;

OrcaNode *orca_node_new(const char *element, const char *file, long line);
OrcaNode *orca_node_copy(const OrcaNode *node);
void orca_node_free(OrcaNode *node);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OrcaNode, orca_node_free)

/* Borrowed; NULL if absent. */
const char *orca_node_get(const OrcaNode *node, const char *name);
const OrcaAttribute *orca_node_find(const OrcaNode *node, const char *name);

/* A NULL `value` removes the attribute. */
void orca_node_set(OrcaNode *node, const char *name, const char *value);

/* The same, so that errors in the value are blamed on another place. */
void orca_node_set_from(OrcaNode *node, const char *name, const char *value, const char *file,
                        long line);

static inline gboolean orca_node_is(const OrcaNode *node, const char *element)
{
    return strcmp(node->element, element) == 0;
}

static inline OrcaAttribute *orca_node_attribute(const OrcaNode *node, guint index)
{
    return &g_array_index(node->attributes, OrcaAttribute, index);
}

/* Declares `child` as each child of `parent` that is an `element`. */
#define FOR_EACH_CHILD(child, parent, element)                                                     \
    FOR_EACH (OrcaNode, child, (parent)->children)                                                 \
        if (orca_node_is(child, element))

/* The first child of this element whose `name` is as given, or is any for NULL; else NULL. */
OrcaNode *orca_node_child(const OrcaNode *node, const char *element, const char *name);

/* Takes `child`. */
void orca_node_append(OrcaNode *node, OrcaNode *child);

/* Sets a SPYHOP_ERROR_INPUT that begins with the node's file and line, and returns FALSE. */
#define orca_node_error(node, error, ...) orca_node_blame(node, NULL, error, __VA_ARGS__)

/* The same, at the place where `attribute` was set. */
gboolean orca_node_blame(const OrcaNode *node, const char *attribute, GError **error,
                         const char *format, ...) G_GNUC_PRINTF(4, 5);

/* Refuses `typed`, which is not among the NULL-terminated `names`: "no WHAT 'x'; did you mean". */
gboolean orca_node_unknown(const OrcaNode *node, const char *attribute, const char *what,
                           const char *typed, const char *const *names, GError **error);

/* "file:line", or the file alone for line 0. Free it with g_free(). */
char *orca_node_place(const OrcaNode *node, const char *attribute);

/* For messages between processes. The variant is floating; unpacking gives NULL on a bad one. */
GVariant *orca_node_pack(const OrcaNode *node);
OrcaNode *orca_node_unpack(GVariant *packed);
