/* Stands between a controller and its results, on a thread of its own. A slow disk, or another
 * writer of the same database, would otherwise hold up heartbeats until every host was fenced. */
#pragma once

#include "world/model/plan.h"

typedef struct AsyncRecorder AsyncRecorder;

/* Until it is freed, only its own thread uses the recorder, record_input and progress of `plan`. */
AsyncRecorder *async_recorder_new(const RunPlan *plan);

/* A copy of the plan whose recorder, record_input and progress never block. */
const RunPlan *async_recorder_plan(const AsyncRecorder *async);

/* Waits until everything has been passed on. */
void async_recorder_free(AsyncRecorder *async);

/* Passes on what it has held back, and from now on holds back all that comes, or nothing. `plan` is
 * its own. */
void async_recorder_hold(const RunPlan *plan, gboolean holds);
