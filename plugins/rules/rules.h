/* A policy written as rules in XML. docs/rules.md has the format. */
#pragma once

#include <orca/policy.h>

#include "orca/model/node.h"

/* Fills in `table` from a <rules> element, and gives what has to be freed after its last use. NULL
 * if the rules are wrong. */
void *rules_compile(const OrcaNode *rules, OrcaPolicy *table, GError **error);
void rule_set_free(void *data);
