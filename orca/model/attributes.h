/* Reads a node's attributes as typed values.
 *
 * Each reader leaves its result alone if the attribute is absent, and words an error as
 * "file:line: attribute: cause; fix". */
#pragma once

#include "base/distribution.h"
#include "orca/model/node.h"

/* Refuses a node without the attribute. */
gboolean orca_require(const OrcaNode *node, const char *name, GError **error);

/* Refuses an absent attribute, or one that could not stand in a list or a path. */
gboolean orca_require_name(const OrcaNode *node, const char *name, GError **error);

gboolean orca_read_count(const OrcaNode *node, const char *name, uint32_t min, uint32_t max,
                         uint32_t *count, GError **error);
gboolean orca_read_uint64(const OrcaNode *node, const char *name, uint64_t *value, GError **error);
gboolean orca_read_number(const OrcaNode *node, const char *name, double min, double max,
                          double *value, GError **error);
gboolean orca_read_flag(const OrcaNode *node, const char *name, gboolean *flag, GError **error);
gboolean orca_read_duration(const OrcaNode *node, const char *name, int64_t *ns, GError **error);
gboolean orca_read_distribution(const OrcaNode *node, const char *name, Distribution *distribution,
                                GError **error);

/* `parse` is one of base/quantity.h. */
gboolean orca_read_quantity(const OrcaNode *node, const char *name,
                            gboolean (*parse)(const char *, double *, GError **), double *value,
                            GError **error);

/* Per hour: "0.10", or with a unit, "0.10/h". */
gboolean orca_read_price(const OrcaNode *node, const char *name, double *per_h, GError **error);

/* The attribute `priority`, a whole number. Higher is more important. */
gboolean orca_read_priority(const OrcaNode *node, int32_t *priority, GError **error);

/* The attribute is one of two words; `is_second` tells which. */
gboolean orca_read_either(const OrcaNode *node, const char *name, const char *first,
                          const char *second, gboolean *is_second, GError **error);

/* Puts the attribute's place and name in front of `*error`. Returns FALSE. */
gboolean orca_attribute_failed(const OrcaNode *node, const char *name, GError **error);

/* Splits at spaces and commas. NULL for NULL, else free it with g_strfreev(). */
char **orca_split_words(const char *text);
