/* The simulated control plane: sites and orchestrators over an engine. Private to sim/. */
#pragma once

#include "base/quantity.h"
#include "io/committer.h"
#include "orca/federation/federation.h"
#include "sim/engine.h"
#include "world/model/faults.h"
#include "world/model/provisioning.h"
#include "world/orchestrator.h"

typedef struct SimWorld SimWorld;
typedef struct SimOutages SimOutages;
typedef struct SimFederation SimFederation;

typedef struct {
    gboolean down;
    gboolean undetected; /* it went down, and its site has not heard yet */
    double slowdown;
} SimHost;

typedef struct {
    uint32_t number;
    const OrcaSiteSpec *spec;
    OrcaSite *core;
    GPtrArray *orchestrators;
    SimHost *hosts;
    SimOutages *outages;
    OrcaFederation *federation; /* NULL in a scenario without sites, as is the border */
    int64_t pushed_ns;          /* the last push that was taken */
    double work_done;           /* as of that push: a sum that changes while tuples move */
} SimSite;

/* Something that the control plane has to do, at once or at a set time. */
typedef struct SimTask SimTask;
struct SimTask {
    void (*run)(SimWorld *world, SimTask *task);
    int64_t at_ns;
    uint64_t serial;
    SimSite *site;
    OrcaInput input;                      /* owns its text, parcel and requests */
    OrcaFederationInput federation_input; /* owns its letter */
};

struct SimWorld {
    const RunPlan *plan;
    const SimEngineKind *kind;
    SimEngine *engine;
    uint32_t site_count;
    SimSite *sites;
    OrcaSite **cores;
    FaultSchedule *faults;
    Provisioning *provisioning;
    Committer *committer;
    SimFederation *federated;

    int64_t now_ns;
    GQueue at_once;
    GSequence *calendar;
    uint64_t task_count;
    guint user_events_sent;

    int64_t worked_ns;
    GError *error;
};

/* tasks.c */
SimTask *sim_task_add(SimWorld *world, SimSite *site, int64_t at_ns, const OrcaInput *input);
void sim_task_free(void *task_data);
void sim_tasks_run_at_once(SimWorld *world);
int64_t sim_tasks_next_ns(const SimWorld *world);
void sim_tasks_run_next(SimWorld *world);

/* relay.c */
void sim_step_site(SimWorld *world, SimSite *site, OrcaInput input);
void sim_step_orchestrator(SimWorld *world, SimSite *site, uint32_t number,
                           const OrcaNotice *notice);
void sim_conclude_step(SimWorld *world, SimSite *site, uint32_t number, OrcaRequests requests);
void sim_run_external(SimWorld *world, SimTask *task);
void sim_serve(SimWorld *world, SimSite *site, uint32_t number, OrcaRequests requests);
void sim_hear_engine(void *world_data, uint32_t site_number, const OrcaInput *input,
                     const OrcaSample *samples, uint32_t sample_count);

/* outage.c */
SimOutages *sim_outages_new(const SimWorld *world, const SimSite *site);
void sim_outages_free(SimOutages *outages);
void sim_crash_policies(SimSite *site, const char *name, int64_t until_ns);
void sim_crash_controller(SimWorld *world, SimSite *site, int64_t until_ns);

/* Until then, the site takes no input. */
int64_t sim_controller_back_ns(const SimSite *site);
int64_t sim_orchestrator_wake_ns(const SimSite *site, uint32_t number);

/* FALSE for a policy that cannot crash and go on, and so is simply called. */
gboolean sim_outages_step(SimWorld *world, SimSite *site, uint32_t number,
                          const OrcaNotice *notice);

/* border.c */
void sim_federation_open(SimWorld *world);
void sim_federation_finish(SimWorld *world);
void sim_federation_close(SimWorld *world);
void sim_step_federation(SimWorld *world, SimSite *site, OrcaFederationInput input);

/* The same as a task. It copies a letter or a request; a text has to last. */
void sim_tell_federation(SimWorld *world, SimSite *site, int64_t at_ns, OrcaFederationInput input);
void sim_update_cuts(SimWorld *world);

/* strike.c */
void sim_strike(SimWorld *world);

/* push.c */
int64_t sim_next_push_ns(const SimWorld *world, const SimSite *site);
void sim_push(SimWorld *world, SimSite *site, gboolean keep);
