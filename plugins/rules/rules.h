/* A policy written as rules in XML. docs/rules.md has the format. */
#pragma once

#include "plugins/policy.h"

/* The PolicyLoader of a file whose root is <rules>. */
gboolean rules_load(Policy *policy, const char *path, GError **error);

/* The same for a <rules> element, such as one inside <orchestrator>. It keeps a copy. */
gboolean rules_load_node(Policy *policy, const OrcaNode *rules, GError **error);
