/* The simulated control plane: sites and orchestrators over an engine. Private to sim/. */
#pragma once

#include "io/committer.h"
#include "orca/federation/federation.h"
#include "sim/engine.h"
#include "world/model/provisioning.h"
#include "world/supervisor.h"

typedef struct SimWorld SimWorld;
typedef struct SimFederation SimFederation;

typedef struct {
    gboolean down;
    gboolean undetected; /* it went down, and its site has not been told yet */
    double slowdown;
} SimHost;

typedef struct {
    uint32_t number;
    const OrcaSiteSpec *spec;
    OrcaSite *core;
    SimHost *hosts;
    int64_t back_ns;     /* its controller takes no input until then */
    uint32_t generation; /* of its controller */
    uint32_t crashes;
    OrcaFederation *federation; /* NULL in a scenario without sites, as is the world's */
    int64_t pushed_ns;          /* the last push that was taken */
    double work_done;           /* as of that push: a sum that changes while tuples move */
} SimSite;

struct SimWorld {
    ControlLoop loop;
    const RunPlan *plan;
    const SimEngineKind *kind;
    SimEngine *engine;
    uint32_t site_count;
    SimSite *sites;
    OrcaSite **core_sites;
    Provisioning *provisioning;
    Committer *committer;
    Lineages *lineages;
    SimFederation *federated;
    Wan *wan;
    GArray *copy_routes; /* of WanRoute: those that have carried a checkpoint or stored data */
    int64_t worked_ns;   /* when a push last showed that tuples had moved */
};

static inline SimSite *sim_site_of(const ControlLoop *loop, const Task *task)
{
    return &((SimWorld *)loop->data)->sites[task->site];
}

/* site.c */
void sim_step_site(SimWorld *world, SimSite *site, OrcaInput input);
void sim_queue_input(SimWorld *world, const SimSite *site, int64_t at_ns, OrcaInput input);
void sim_on_engine_report(void *world_data, uint32_t site_number, const OrcaInput *input,
                          const OrcaSample *samples, uint32_t sample_count);

/* policies.c */
extern PolicyRunner sim_policy_runner;
int64_t sim_next_poll_ns(const Supervisor *supervisor);

/* federation.c */
void sim_federation_open(SimWorld *world);
void sim_federation_finish(SimWorld *world);
void sim_federation_close(SimWorld *world);
void sim_step_federation(SimWorld *world, SimSite *site, OrcaFederationInput input);

/* The same as a task. It copies a message or a request; a text has to last. */
void sim_queue_for_federation(SimWorld *world, const SimSite *site, int64_t at_ns,
                              OrcaFederationInput input);
void sim_watch_leases(SimWorld *world, const SimSite *site); /* while its controller is down */
void sim_update_cuts(SimWorld *world);

/* faults.c */
void sim_inject(void *world_data, const FaultEffect *effect);

/* push.c */
gboolean sim_do_due_push(void *world_data, Due *due);
void sim_push(SimWorld *world, SimSite *site, gboolean keep);

/* wan.c */
void sim_wan_open(SimWorld *world);
void sim_send_message(SimWorld *world, uint32_t from, const OrcaFederationCommand *command);
void sim_wan_finish(SimWorld *world);
void sim_wan_close(SimWorld *world);
