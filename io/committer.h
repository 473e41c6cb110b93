/* Adds to their files what sinks wrote before a completed checkpoint, exactly once.
 *
 * A commit log in the working folder says which bytes of which file came with which checkpoint. So
 * a commit that is repeated, or was cut short, leaves one copy, and a job that goes back past a
 * checkpoint can take that checkpoint's rows back. */
#pragma once

#include "orca/site/site.h"
#include "world/model/plan.h"

typedef struct Committer Committer;

/* Borrows `plan`. */
Committer *committer_new(const RunPlan *plan);
void committer_free(Committer *committer);

/* Applies ORCA_COMMAND_COMMIT and ORCA_COMMAND_ROLL_BACK. A failure should end the run. */
gboolean committer_apply(Committer *committer, int64_t now_ns, const OrcaCommand *command,
                         GError **error);
