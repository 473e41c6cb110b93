/* Stands between a controller and its results, on a thread of its own. A slow disk, or another
 * writer of the same database, would otherwise hold up heartbeats until every host was fenced. */
#pragma once

#include "world/plan.h"

typedef struct Scribe Scribe;

/* Until it is freed, only the scribe's thread uses the recorder, journal and progress of `plan`. */
Scribe *scribe_new(const RunPlan *plan);

/* A copy of the plan whose recorder, journal and progress never block. */
const RunPlan *scribe_plan(const Scribe *scribe);

/* Waits until everything has been passed on. */
void scribe_free(Scribe *scribe);
