/* What outlasts a controller's memory: its jobs' committed output and checkpoints, and how much of
 * their state its journal has to keep. */
#pragma once

#include "runtime/controller/pes.h"

/* In the working folder. A checkpoint's file there is JOB.NUMBER and the suffix. */
#define CHECKPOINTS_FOLDER "checkpoints"
#define CHECKPOINT_SUFFIX ".checkpoint"

/* checkpoints.c */
CheckpointFiles *checkpoint_files_new(void);
void checkpoint_files_free(CheckpointFiles *checkpoints);

/* Each of the site's commands, before anyone else hears of it. */
void checkpoint_files_on_command(Controller *controller, const OrcaCommand *command);

/* Until when the job may run without word from another site; or NEVER_NS. */
int64_t controller_lease_ns(const Controller *controller, uint32_t job);

/* compaction.c */
Compaction *compaction_new(void);
void compaction_free(Compaction *compaction);

/* A checkpoint that a job of this site has taken. */
typedef struct {
    uint32_t job;
    uint32_t number;
} CheckpointId;

/* The input in hand has a lane's part of a checkpoint, or a bulk message from another site. */
void compaction_note_part(Controller *controller, CheckpointId id, GBytes *blob);
void compaction_note_copy(Controller *controller, uint32_t site, GBytes *message);

/* A job goes back to a checkpoint of this number, which may be such a copy. */
void compaction_keep_copy(Controller *controller, uint32_t number);

/* One has completed, so the job's earlier ones that did not are not needed; or one is replaced. */
void compaction_note_completion(Controller *controller, CheckpointId id);
void compaction_drop(Controller *controller, CheckpointId id);

/* start_point.c. Gives the requests, with a checkpoint in each first submission that has one. */
OrcaRequest *start_point_apply(Controller *controller, const OrcaInput *input);
gboolean start_point_begin(Controller *controller, GError **error);
void start_point_finish(Controller *controller);
