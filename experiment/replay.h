/* Feeds a stored run's journal to policies, until one acts otherwise than the run's did.
 *
 * Past that point the journal tells of a world that would no longer have come about. */
#pragma once

#include "analysis/decision.h"
#include "world/plan.h"

typedef struct {
    uint64_t steps;
    uint64_t same;         /* actions, before any difference */
    uint64_t missed_polls; /* that the policy asked for and the journal has no answer to */
    gboolean differs;
    Decision *recorded; /* the first difference; NULL for a side that did nothing */
    Decision *replayed;
} Playback;

typedef struct {
    Store *store;
    int64_t run_id;
    const RunPlan *plan;
    int64_t end_ns; /* of the run */

    /* The policy is the one that was recorded, so it ticks exactly when that one did. Any other
     * keeps its own timers and polls. */
    gboolean verbatim;
    double slack_s; /* by which equal actions may differ in time */
} PlaybackSource;

gboolean playback_run(const PlaybackSource *source, Playback *playback, GError **error);
void playback_clear(Playback *playback);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Playback, playback_clear)
