/* The load on a source, whichever replicas shared it. */
#pragma once

#include "analysis/timeline.h"

/* Replaces the values of a line of "offered_per_s", wherever the source's counters give them. */
void offered_fill_line(Store *store, const Run *run, const Grid *grid, Line *line);
