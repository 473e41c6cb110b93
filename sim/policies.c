/* Runs policies in the simulator's own process. One that crashes is truly thrown away, and brought
 * back from its history. */
#include "sim/world.h"
#include "world/orchestrator.h"
#include "world/record_buffer.h"

typedef struct {
    Orchestrator *orchestrator;
    RecordBuffer buffer; /* stays empty without a step log */
    uint64_t callback;
} Instance;

static OrcaService *service_of(const Supervisor *supervisor)
{
    return orchestrator_service(((Instance *)supervisor->instance)->orchestrator);
}

int64_t sim_next_poll_ns(const Supervisor *supervisor)
{
    return orca_service_next_poll_ns(service_of(supervisor));
}

static gboolean start(Supervisor *supervisor, GError **error)
{
    const RunPlan *plan = supervisor->loop->plan;
    Instance *instance = supervisor->instance;
    g_autoptr(GError) problem = NULL;

    if (instance == NULL) {
        instance = supervisor->instance = g_new0(Instance, 1);
        record_buffer_init(&instance->buffer);
    } else if (policy_is_offered(supervisor->spec->policy)) {
        /* A reinforcement learner that drives the run is not restarted. It only misses steps. */
        supervisor_started(supervisor, NULL, FALSE);
        return TRUE;
    }

    OrcaRecorder *recorder = supervisor->step_log ? &instance->buffer.recorder : plan->recorder;
    Orchestrator *opened =
        orchestrator_open(plan, supervisor->site, supervisor->spec, recorder, error);
    if (opened == NULL)
        return FALSE;
    orchestrator_free(instance->orchestrator);
    instance->orchestrator = opened;
    orca_service_show_callbacks(orchestrator_service(opened), &instance->callback);

    g_autoptr(GBytes) history = supervisor_history(supervisor);
    gboolean diverged = history != NULL && !orchestrator_recall(opened, history, &problem);
    supervisor_started(supervisor, diverged ? problem->message : NULL, diverged);
    return TRUE;
}

static void step(Supervisor *supervisor, const OrcaStep *step)
{
    const SimWorld *world = supervisor->loop->data;
    Instance *instance = supervisor->instance;
    OrcaService *service = service_of(supervisor);
    g_autoptr(GError) error = NULL;
    StepResult result = {0};

    record_buffer_empty(&instance->buffer);
    if (orca_service_step(service, step->at_ns, step->notice, &result.requests, &error) &&
        world->kind->want_metric != NULL) {
        for (const char *name; (name = orca_service_next_own_metric(service)) != NULL;)
            world->kind->want_metric(world->engine, supervisor->spec, name);
    }
    result.mark = orca_service_mark(service);
    result.record_count = instance->buffer.records->len;
    result.records = (const OrcaRecord *)instance->buffer.records->data;
    result.error = error;
    result.callback = instance->callback;
    supervisor_stepped(supervisor, step, &result);
}

static void free_instance(Supervisor *supervisor)
{
    Instance *instance = supervisor->instance;

    orchestrator_free(instance->orchestrator);
    record_buffer_clear(&instance->buffer);
    g_free(instance);
}

/* An instance that is down stays until the next replaces it, so that pushes still know its polls.
 */
PolicyRunner sim_policy_runner = {.start = start, .step = step, .free = free_instance};
