/* Prints a comparison, after comparison_add_details(). */
#pragma once

#include "analysis/comparison.h"
#include "cli/command.h"

void compare_view_print(const Comparison *comparison);

/* What one side did and why, under a title such as "run 3". NULL means that it did nothing. */
void compare_view_decision(const char *title, const Decision *decision);
