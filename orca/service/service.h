/* One orchestrator: the policy, and the service that stands between it and its site. A step
 * function: the same notices at the same times give the same requests and records. */
#pragma once

#include "orca/model/setup.h"
#include "orca/site/message.h"
#include "orca/site/record.h"

typedef struct OrcaService OrcaService;

/* Everything is borrowed for the life of the service. */
typedef struct {
    const OrcaSetup *setup;
    uint32_t site;
    const OrcaOrchestratorSpec *spec;
    const OrcaPolicy *policy;
    const OrcaParams *params;
    OrcaRecorder *recorder;
    double (*random)(void *data); /* the policy's seeded stream, in [0, 1) */
    void *random_data;

    /* How far the zone's clocks are ahead of UTC at that date; NaN if there is no such zone. */
    double (*zone_offset_s)(void *data, const char *zone, double date_s);
    void *zone_data;
} OrcaServiceConfig;

/* Valid, with all that it points to, until the service's next step. */
typedef struct {
    uint32_t count;
    const OrcaRequest *items;
} OrcaRequests;

OrcaService *orca_service_new(const OrcaServiceConfig *config);
void orca_service_free(OrcaService *service);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OrcaService, orca_service_free)

/* Takes one notice and calls the policy for what follows from it. A NULL `notice` is a tick: it
 * does the one thing that is due first, a poll before a timer, so that the answer to a poll can
 * come before the timers of the same instant. Fails when the policy gives up. */
gboolean orca_service_step(OrcaService *service, int64_t now_ns, const OrcaNotice *notice,
                           OrcaRequests *requests, GError **error);

OrcaMark orca_service_mark(const OrcaService *service);

/* Callbacks are numbered from this one. While one runs, and after one has crashed, its number is
 * in `*shown`; otherwise 0 is. */
#define ORCA_START_CALLBACK 1
void orca_service_show_callbacks(OrcaService *service, uint64_t *shown);

/* From within a callback: as orca_give_up(), for a policy that did not choose to. */
void orca_service_crash(Orca *orca, const char *text);

/* When the service next needs a tick; NEVER_NS if it does not. */
int64_t orca_service_wake_ns(const OrcaService *service);

/* When it will next read metrics; NEVER_NS if nothing in the policy can see them. */
int64_t orca_service_next_poll_ns(const OrcaService *service);

/* Runs the policy's check() on its params. What it refuses is a SPYHOP_ERROR_INPUT. */
gboolean orca_policy_check(const OrcaPolicy *policy, const OrcaParams *params, GError **error);

/* As in the results: "pe_failure". */
const char *orca_event_name(OrcaEventKind kind);
const char *orca_outcome_name(OrcaOutcome outcome);

/* The next metric, not built in, that the policy has subscribed to or read by name. Each is given
 * once; NULL when there is no new one. */
const char *orca_service_next_own_metric(OrcaService *service);

/* The first invariant that does not hold, or NULL. With `checks_invariants`, each step asks. */
const char *orca_service_violation(const OrcaService *service);
