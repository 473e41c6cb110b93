/* Feeds a stored run's recorded inputs to policies, until one acts otherwise than the run's did.
 *
 * Past that point the inputs are no longer those that the policy would have got. */
#pragma once

#include "analysis/decision.h"
#include "world/model/plan.h"

typedef struct {
    uint64_t steps;
    uint64_t same;         /* actions, before any difference */
    uint64_t missed_polls; /* that the policy asked for and no recorded input answers */
    gboolean differs;
    Decision *recorded; /* the first difference; NULL for a side that did nothing */
    Decision *replayed;
} Replay;

typedef struct {
    Store *store;
    int64_t run_id;
    const RunPlan *plan;
    int64_t end_ns; /* of the run */

    /* The policy is the one that was recorded, so it ticks exactly when that one did. Any other
     * keeps its own timers and polls. */
    gboolean verbatim;
    double slack_s; /* by which equal actions may differ in time */
} ReplaySource;

gboolean replay_run(const ReplaySource *source, Replay *replay, GError **error);
void replay_clear(Replay *replay);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Replay, replay_clear)
