/* What a controller does as one site of several: it runs the federation, with the transport and the
 * gateway as its world. Without sites, the FederatedSite is NULL. */
#pragma once

#include "io/lineage.h"
#include "runtime/federation/membership.h"
#include "runtime/runtime.h"
#include "world/model/faults.h"

typedef struct FederatedSite FederatedSite;
typedef struct Controller Controller;

/* Refuses a scenario or options with which several sites cannot run. */
gboolean federated_check(const OrcaSetup *setup, const RuntimeOptions *options, GError **error);

/* After the controller's endpoints, and before its agents. */
FederatedSite *federated_open(Controller *controller, const Membership *membership, GError **error);
void federated_close(FederatedSite *federated);

/* Call it again and again once this site is ready. TRUE, with the real time of the scenario's time
 * 0, once that has come. It may set the controller's error instead. */
gboolean federated_sync_start(FederatedSite *federated, int64_t *origin_real_ns);

/* The same at all sites that have agreed on the start. */
uint64_t federated_run_id(const FederatedSite *federated);

/* As orca_federation_lease_ns(). */
int64_t federated_lease_ns(const FederatedSite *federated, const char *job);

/* A successor has replayed the journal. */
void federated_resume(FederatedSite *federated);

/* Before any step: tells the federation if the controller has been dead or frozen. */
void federated_notice_absence(FederatedSite *federated);

/* Each of the site's commands, after it is broadcast. */
void federated_on_command(FederatedSite *federated, const OrcaCommand *command, int64_t now_ns);

/* To the logbook, once a PE has ended. */
void federated_count_sinks(FederatedSite *federated, SinkCount count);

void federated_serve(FederatedSite *federated, uint32_t orchestrator, const OrcaRequest *request,
                     int64_t at_ns);

void federated_inject(FederatedSite *federated, const FaultEffect *effect, int64_t at_ns);

/* When it next has work, for the control loop; and one piece of that work. */
int64_t federated_next_ns(const Controller *controller);
void federated_work(Controller *controller, int64_t at_ns);

/* At the end, before the books are closed. */
void federated_finish(FederatedSite *federated);

/* To the logbook. The last is `closed`, as the books then are. */
void federated_write_snapshot(FederatedSite *federated, int64_t now_ns, gboolean closed);
