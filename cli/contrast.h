/* Shows a deepened comparison, to people or as JSON. */
#pragma once

#include "analysis/comparison.h"
#include "cli/command.h"

void contrast_print(const Comparison *comparison);

/* Adds one object to an open array. */
void contrast_add_json(JsonBuilder *builder, const Comparison *comparison);

/* What one side did and why, under a title such as "run 3". NULL means that it did nothing. */
void contrast_print_decision(const char *title, const Decision *decision);
void contrast_add_decision_json(JsonBuilder *builder, const char *name, const Decision *decision);
