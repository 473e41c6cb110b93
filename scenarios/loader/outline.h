/* The part that all readers of foreign application files share: they list operators and edges, and
 * this turns the lists into an <application> of cost models. */
#pragma once

#include "orca/model/node.h"

typedef struct Outline Outline;

typedef struct {
    OrcaNode *node; /* an <operator>, to which a reader adds what it knows */
    char *path;

    /* Private. */
    GArray *inputs;
    GArray *ports; /* the outputs that are read, ascending */
    guint readers;
    const char *reader_pe;
    int visit;
} OutlineOperator;

/* `format` says what kind of file it is, such as "flink". */
Outline *outline_new(const char *name, const char *format, const char *file, long line);
void outline_free(Outline *outline);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Outline, outline_free)

OrcaNode *outline_application(Outline *outline);

/* These add to `parent`, the application or an instance. Names are made legal and unique. An
 * operator that is given no `kind` becomes a Source, a Work or a Sink by its edges. */
OrcaNode *outline_add_instance(Outline *outline, OrcaNode *parent, const char *name,
                               const char *type, long line);
OutlineOperator *outline_add_operator(Outline *outline, OrcaNode *parent, const char *name,
                                      const char *type, long line);

void outline_connect(OutlineOperator *from, guint from_port, OutlineOperator *to, guint to_port);

/* Records something in the file that the model leaves out. */
void outline_note(Outline *outline, long line, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Sets an attribute to foreign text, so that no part of it reads as a ${param}. NULL does nothing.
 */
void outline_set(OrcaNode *node, const char *attribute, const char *text);

/* `name` with every character that a name cannot have replaced. Free it with g_free(). */
char *outline_legal_name(const char *name);

/* The caller owns the result. */
OrcaNode *outline_finish(Outline *outline);

/* The readers. */
OrcaNode *adl_read(const OrcaNode *root, GError **error);

/* `ids` is NULL unless the job is watched rather than simulated. Then it adds each operator's name
 * and Flink's id for it to `ids`, which owns both. Each edge gets a port of its own, since edges
 * that leave one vertex need not carry the same records. */
OrcaNode *flink_plan_read(const char *text, const char *path, GHashTable *ids, GError **error);
