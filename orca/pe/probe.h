/* Finds operators' bad settings before a run starts. */
#pragma once

#include "orca/model/graph.h"

/* Opens and closes one replica of every operator, without I/O. The first that fails gives a
 * SPYHOP_ERROR_INPUT with its file and line. */
gboolean orca_probe(OrcaGraph *graph, GError **error);
