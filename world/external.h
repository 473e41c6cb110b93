/* The requests that a world carries out itself: status files, applications to load, and external
 * commands. Each ends in the outcome notice that the orchestrator is owed. */
#pragma once

#include <gio/gio.h>

#include "world/model/plan.h"

/* A notice together with what it points to. */
typedef struct {
    OrcaNotice notice;
    char *text;
    OrcaNode *application;
} ExternalResult;

void external_result_free(ExternalResult *result);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ExternalResult, external_result_free)

/* The <command> that an external request names; NULL for any other request, or if there is none. */
const OrcaExternalSpec *external_command(const RunPlan *plan, const OrcaRequest *request);

/* Does it now, and an external command as its <command> says for simulation. */
ExternalResult *external_simulate(const RunPlan *plan, const OrcaRequest *request);

/* For real: starts the command in the working folder, with its output and errors on one pipe. */
GSubprocess *external_spawn(const RunPlan *plan, const OrcaRequest *request, GError **error);

/* The outcome of a command that has ended, or of one that `error` kept from running. `output` may
 * be NULL. */
ExternalResult *external_ended(uint32_t action, GSubprocess *process, GBytes *output,
                               const GError *error);

/* The outcome of a command that was running when its controller crashed. */
ExternalResult *external_cut_off(uint32_t action);

ExternalResult *external_refused(uint32_t action, const char *why);
