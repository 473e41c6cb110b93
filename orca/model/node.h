/* A definition as its author wrote it: a tree of named elements with text attributes.
 *
 * Applications stay in this form until they are submitted, because submission-time parameters can
 * change any attribute. XML, ADL and Flink plans all become such a tree. */
#pragma once

#include <glib.h>

typedef struct {
    char *name;
    char *value;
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
void orca_node_set(OrcaNode *node, const char *name, const char *value);

/* Takes `child`. */
void orca_node_append(OrcaNode *node, OrcaNode *child);

/* Sets a SPYHOP_ERROR_INPUT that begins with the node's file and line, and returns FALSE. */
gboolean orca_node_error(const OrcaNode *node, GError **error, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* For messages between processes. The variant is floating; unpacking gives NULL on a bad one. */
GVariant *orca_node_pack(const OrcaNode *node);
OrcaNode *orca_node_unpack(GVariant *packed);
