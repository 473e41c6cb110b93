/* What sites send each other: a small tree of text, and perhaps a payload of bytes.
 *
 * A message from another site may hold anything, so every reader here has a harmless answer for an
 * attribute that is missing or malformed. */
#pragma once

#include <stdint.h>

#include "base/each.h"
#include "orca/model/node.h"

/* Attributes come as names and values, and end with a NULL name. A NULL value is left out. */
OrcaNode *message_new(const char *element, ...) G_GNUC_NULL_TERMINATED;

/* The same, as a new child of `parent`, which owns it. */
OrcaNode *message_add(OrcaNode *parent, const char *element, ...) G_GNUC_NULL_TERMINATED;

/* A copy that does not tell which file it came from. */
OrcaNode *message_copy_node(const OrcaNode *node);

/* These return `node`. */
OrcaNode *message_put_number(OrcaNode *node, const char *name, double value);
OrcaNode *message_put_words(OrcaNode *node, const char *name, const char *const *words);

/* "" if it is missing. */
const char *message_text(const OrcaNode *node, const char *name);

/* Finite and not negative; else 0. */
double message_amount(const OrcaNode *node, const char *name);
uint32_t message_count(const OrcaNode *node, const char *name);
int32_t message_priority(const OrcaNode *node);
int64_t message_lease_ns(const OrcaNode *node);

/* Never NULL. Free the first with g_strfreev(); the second is added to `lists`, which does that. */
char **message_words(const OrcaNode *node, const char *name);
const char *const *message_keep_words(const OrcaNode *node, const char *name, GPtrArray *lists);

/* The index of the attribute's value among `names`, which end with NULL; else `otherwise`. */
guint message_choice(const OrcaNode *node, const char *name, const char *const *names,
                     guint otherwise);

gboolean message_equal(const OrcaNode *a, const OrcaNode *b);

/* `payload` may be NULL. Unpacking returns NULL for what is not a message. */
GBytes *message_pack(const OrcaNode *message, GBytes *payload);
OrcaNode *message_unpack(GBytes *packed, GBytes **payload);
