/* An IBM Streams application file (ADL) while it is being read. */
#pragma once

#include "scenarios/loader/outline.h"

/* An operator or a composite; the two share one space of indexes. */
typedef struct AdlPart {
    const OrcaNode *element;
    const OrcaNode *physical; /* where its resources and ports are: itself, or its entry in a PE */
    const struct AdlPart *parent;
    OutlineOperator *op;  /* NULL for a composite */
    GPtrArray *producers; /* of AdlPart */
} AdlPart;

typedef struct {
    const OrcaNode *application;
    Outline *outline;
    GPtrArray *parts;     /* of AdlPart, in the order of the file */
    GHashTable *by_index; /* to AdlPart */
    guint connections;    /* followed so far */
} Adl;

/* Every element at `path`, such as "pes/pe", under `node`. */
GPtrArray *adl_all(const OrcaNode *node, const char *path);

/* The first of those; NULL if there is none. */
const OrcaNode *adl_first(const OrcaNode *node, const char *path);

/* Those elements by the value of their attribute `key`; the first has it, of several. */
GHashTable *adl_table(const OrcaNode *node, const char *path, const char *key);

/* What `node`'s attribute refers to in such a table; NULL if it is absent or leads nowhere. */
void *adl_refer(GHashTable *table, const OrcaNode *node, const char *attribute);

/* adl_deployment.c: PEs, pools, constraints and parallel regions. */
gboolean adl_read_deployment(Adl *adl, GError **error);
