/* A shipped policy with no service or site behind it: the test writes each epoch's survey and
 * replicas by hand, at any time that it likes, and a rescale takes effect at once. */
#pragma once

#include "plugins/policy.h"

enum {
    SCRIPTED_MAX_STAGES = 4,
    SCRIPTED_MAX_REPLICAS = 64,
};

typedef struct {
    OrcaPhase phase;
    gboolean is_new; /* its sample began before it was running */
    double cpu;
    double queue_size;
} ScriptedReplica;

typedef struct {
    Orca orca;
    Policy *policy;
    int64_t now_ns;

    /* Stages begin scalable, complete, and with one replica of at most 720. */
    OrcaSurvey survey;
    OrcaStage stages[SCRIPTED_MAX_STAGES];
    ScriptedReplica replicas[SCRIPTED_MAX_REPLICAS]; /* of the first stage */
    double partition_lags[SCRIPTED_MAX_REPLICAS];    /* likewise */
    double committed_offsets[SCRIPTED_MAX_REPLICAS];

    guint rescales;
    char reason[ORCA_TEXT_LIMIT]; /* the last */
    GHashTable *notes;            /* "STAGE.NAME" to the number in its last hold or rescale */

    const OrcaStage *stage_list[SCRIPTED_MAX_STAGES + 1];
    OrcaInflow inflows[SCRIPTED_MAX_STAGES][SCRIPTED_MAX_STAGES];
    GHashTable *memories;
    GHashTable *pending_notes;
    OrcaId ids[SCRIPTED_MAX_REPLICAS + 1];
    OrcaInfo info;
} Scripted;

/* The stages are named "a", "b" and so on. `params` are "name=value", with spaces between them, or
 * line feeds if there is one. */
Scripted *scripted_new(const char *policy, uint32_t stage_count, const char *params);
void scripted_free(Scripted *scripted);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scripted, scripted_free)

void scripted_connect(Scripted *scripted, uint32_t from, uint32_t to);
void scripted_epoch(Scripted *scripted, double at_s);
double scripted_note(const Scripted *scripted, const char *name);
