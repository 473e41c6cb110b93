/* Checks trees against scenario.xsd, which is the one list of elements and attributes. */
#pragma once

#include "orca/model/node.h"

/* Corrects the letter case of names and drops namespaced attributes. Refuses a name that the schema
 * does not have in that place, suggesting the nearest, and an element that lacks what it needs. */
gboolean schema_check_names(OrcaNode *root, GError **error);

/* That, and then libxml2's own validation. */
gboolean schema_validate(OrcaNode *root, GError **error);

/* Whether the schema lists this attribute for the type of this name. */
gboolean schema_declares(const char *type, const char *attribute);
