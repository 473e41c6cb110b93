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

/* For real runs: all is on disk before a call returns, and processes that share the commit log take
 * turns. `log_path` may be NULL for the usual one. */
Committer *committer_new_durable(const RunPlan *plan, const char *log_path);
void committer_free(Committer *committer);

/* Applies ORCA_COMMAND_COMMIT and ORCA_COMMAND_ROLL_BACK. A failure should end the run. */
gboolean committer_apply(Committer *committer, int64_t now_ns, const OrcaCommand *command,
                         GError **error);

/* The same for a job that another site may take over. Once one with a higher token has rolled the
 * job back, it does nothing. Only for a durable committer. */
gboolean committer_apply_fenced(Committer *committer, int64_t now_ns, const OrcaCommand *command,
                                int64_t fencing_token, GError **error);

/* Takes over the commit log of the run whose working folder that was, so that a job can go back
 * past what it committed there: to files outside that folder, and with `own_files` inside it. */
gboolean committer_inherit(Committer *committer, const char *folder, gboolean own_files,
                           GError **error);
