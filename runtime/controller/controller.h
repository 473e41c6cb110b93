/* One site's controller: the control loop and the core's site, with real processes as their world.
 * It has one thread. Times are the scenario's unless they are named real. */
#pragma once

#include "base/each.h"
#include "base/error.h"
#include "io/committer.h"
#include "runtime/controller/console.h"
#include "runtime/controller/endpoints.h"
#include "runtime/controller/federation.h"
#include "runtime/controller/hosts.h"
#include "runtime/orchestrator/processes.h"
#include "runtime/process/clock.h"
#include "runtime/process/pages.h"
#include "runtime/runtime.h"
#include "world/model/provisioning.h"

typedef struct Books Books;
typedef struct Broadcast Broadcast;
typedef struct CheckpointFiles CheckpointFiles;
typedef struct Compaction Compaction;

typedef struct {
    int64_t origin_real_ns;
    int64_t start_ns; /* 0, unless the run starts from a checkpoint */
    int64_t site_ns;  /* of the site's last step */
    int64_t end_ns;
} RunClock;

struct Controller {
    const RunPlan *plan;
    const RuntimeOptions *options;
    uint32_t number; /* of its site */
    const OrcaSiteSpec *spec;
    RunClock clock;
    WriteAheadLog *wal;
    GHashTable *warned;

    ControlLoop loop;
    OrcaSite *site;
    OrcaSite **sites;         /* by number; NULL but for its own */
    FederatedSite *federated; /* or NULL */

    Endpoints endpoints;
    Bootstrap bootstrap;
    Console console;
    Hosts hosts;
    PolicyProcesses policies;
    GHashTable *incarnations;
    Broadcast *broadcast;

    Books *books;
    GPtrArray *logs; /* of the sources */
    int64_t logs_pushed_ns;
    Provisioning *provisioning;
    CheckpointFiles *checkpoints;
    Compaction *compaction;
};

/* world.c: what the control loop is given. */
extern const LoopWorld controller_world;

int64_t controller_real_ns(const Controller *controller);
int64_t controller_now_ns(const Controller *controller);

/* When to take an input of `at_ns`, after a step at `last_ns`. It keeps its own time unless the
 * controller is far behind that, so that what follows from a timer or a fault happens at the same
 * instant as in simulation. */
int64_t controller_step_ns(const Controller *controller, int64_t last_ns, int64_t at_ns);

void controller_step_site(Controller *controller, const OrcaInput *given);

/* The same as a task, at the input's time. */
void controller_queue_input(Controller *controller, const OrcaInput *input);

/* On standard error at once, and in the results. Only the first of each `name`, if `once`. */
void controller_warn(Controller *controller, const char *name, gboolean once, const char *format,
                     ...) G_GNUC_PRINTF(4, 5);
