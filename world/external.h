/* The requests that a world carries out itself: status files, applications to load, and external
 * commands. Each ends in the outcome notice that the orchestrator is owed. */
#pragma once

#include <gio/gio.h>

#include "world/plan.h"

/* A notice together with what it points to. */
typedef struct {
    OrcaNotice notice;
    char *text;
    OrcaNode *application;
} ErrandResult;

void errand_result_free(ErrandResult *result);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ErrandResult, errand_result_free)

static inline gboolean errand_is_one(const OrcaRequest *request)
{
    return request->kind == ORCA_REQUEST_EXTERNAL || request->kind == ORCA_REQUEST_LOAD ||
           request->kind == ORCA_REQUEST_STATUS;
}

/* The <command> that an external request names; NULL for any other request, or if there is none. */
const OrcaExternalSpec *errand_command(const RunPlan *plan, const OrcaRequest *request);

/* Does it now, and an external command as its <command> says for simulation. */
ErrandResult *errand_do(const RunPlan *plan, const OrcaRequest *request);

/* For real: starts the command in the working folder, with its output and errors on one pipe. */
GSubprocess *errand_spawn(const RunPlan *plan, const OrcaRequest *request, GError **error);

/* The outcome of a command that has ended, or of one that `error` kept from running. `output` may
 * be NULL. */
ErrandResult *errand_ended(uint32_t action, GSubprocess *process, GBytes *output,
                           const GError *error);

/* The outcome of a command that was running when its controller crashed. */
ErrandResult *errand_cut_off(uint32_t action);
char *errand_describe_cut_off(const OrcaRequest *request);
