/* Stores how each job is built and which streams join jobs, for reports to draw. A job that a
 * policy or a federation puts together is in no scenario. */
#pragma once

#include "analysis/batch.h"
#include "orca/site/record.h"

typedef struct Shapes Shapes;

/* Rows go to `batch`, which is borrowed. */
Shapes *shapes_new(Batch *batch);
void shapes_free(Shapes *shapes);

/* An ORCA_RECORD_OPERATOR, _EDGE, _OUTLET or _INLET. A job that comes again adds nothing. */
void shapes_add(Shapes *shapes, const OrcaRecord *record);
