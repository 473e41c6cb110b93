/* Draws applications with Graphviz: composites as boxes, and fused operators in one colour. */
#pragma once

#include "scenarios/loader/scenario.h"

/* Writes the scenario's graphs to standard output, as DOT source or laid out as SVG. */
gboolean drawing_print(const Scenario *scenario, gboolean svg, GError **error);

/* The <application> that a graph was built from. */
const OrcaNode *drawing_application(const Scenario *scenario, const OrcaGraph *graph);
