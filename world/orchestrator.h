/* One orchestrator as every world runs it: its policy loaded, its steps run under a crash trap. */
#pragma once

#include "orca/service/step_log.h"
#include "plugins/policy.h"
#include "world/model/plan.h"

typedef struct Orchestrator Orchestrator;

/* Borrows all of its arguments; `recorder` may be NULL. Step it from the thread that opened it. */
Orchestrator *orchestrator_open(const RunPlan *plan, uint32_t site,
                                const OrcaOrchestratorSpec *spec, OrcaRecorder *recorder,
                                GError **error);
void orchestrator_free(Orchestrator *orchestrator);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Orchestrator, orchestrator_free)

/* As orca_service_step(). A policy that crashes, exits or never returns is named in a
 * SPYHOP_ERROR_RUN; after any error, only orchestrator_free() is left to do. */
gboolean orchestrator_step(Orchestrator *orchestrator, int64_t now_ns, const OrcaNotice *notice,
                           OrcaRequests *requests, GError **error);

/* As orca_history_recall(), for one that was just opened. Nothing is recorded. */
gboolean orchestrator_recall(Orchestrator *orchestrator, GBytes *history, GError **error);

/* For its wake and poll times. */
OrcaService *orchestrator_service(Orchestrator *orchestrator);
