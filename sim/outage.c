/* Crashes of policies and controllers. A policy that may crash takes its steps from a docket, as
 * every policy does for real, and is truly thrown away and brought back from its history. */
#include "orca/site/codec.h"
#include "sim/world.h"
#include "world/external.h"

typedef struct {
    OrcaRecorder recorder;
    GPtrArray *records;    /* of the step in hand */
    OrcaStepLog *step_log; /* NULL if nothing can make it crash and go on */
    uint64_t callback;
    gboolean down;
    int64_t back_ns;
} Ward;

struct SimOutages {
    int64_t controller_back_ns;
    uint32_t generation;
    guint count;
    Ward wards[];
};

static const OrcaOrchestratorSpec *spec_of(const SimSite *site, uint32_t number)
{
    return &g_array_index(site->spec->orchestrators, OrcaOrchestratorSpec, number);
}

static void keep_record(OrcaRecorder *recorder, const OrcaRecord *record)
{
    g_autoptr(GBytes) packed = orca_pack(&orca_record_shape, record);

    g_ptr_array_add(((Ward *)recorder)->records, orca_unpack(&orca_record_shape, packed));
}

static gboolean may_be_struck(const OrcaSetup *setup, const SimSite *site)
{
    for (guint i = 0; i < setup->faults->len; i++) {
        const OrcaFaultSpec *fault = &g_array_index(setup->faults, OrcaFaultSpec, i);

        if (fault->site == site->number &&
            (fault->kind == ORCA_FAULT_POLICY_CRASH || fault->kind == ORCA_FAULT_CONTROLLER_CRASH))
            return TRUE;
    }
    return FALSE;
}

static void watch(Ward *ward, Orchestrator *orchestrator)
{
    orchestrator_record_to(orchestrator, &ward->recorder);
    orca_service_show_callbacks(orchestrator_service(orchestrator), &ward->callback);
}

SimOutages *sim_outages_new(const SimWorld *world, const SimSite *site)
{
    guint count = site->orchestrators->len;
    SimOutages *outages = g_malloc0(sizeof *outages + count * sizeof(Ward));
    gboolean struck = may_be_struck(world->plan->setup, site);

    outages->generation = 1;
    outages->count = count;
    for (uint32_t i = 0; i < count; i++) {
        if (!struck && spec_of(site, i)->attempts == 0)
            continue;
        outages->wards[i] = (Ward){{keep_record},
                                   g_ptr_array_new_with_free_func(orca_unpacked_free),
                                   .step_log = orca_step_log_new(spec_of(site, i)->attempts)};
        watch(&outages->wards[i], g_ptr_array_index(site->orchestrators, i));
    }
    return outages;
}

void sim_outages_free(SimOutages *outages)
{
    for (guint i = 0; outages != NULL && i < outages->count; i++) {
        orca_step_log_free(outages->wards[i].step_log);
        g_clear_pointer(&outages->wards[i].records, g_ptr_array_unref);
    }
    g_free(outages);
}

int64_t sim_controller_back_ns(const SimSite *site)
{
    return site->outages->controller_back_ns;
}

int64_t sim_orchestrator_wake_ns(const SimSite *site, uint32_t number)
{
    const Ward *ward = &site->outages->wards[number];

    if (ward->step_log == NULL)
        return orca_service_wake_ns(
            orchestrator_service(g_ptr_array_index(site->orchestrators, number)));
    if (ward->down)
        return ward->back_ns;
    return orca_step_log_is_empty(ward->step_log) ? orca_step_log_wake_ns(ward->step_log) : 0;
}

/* Takes `text`. */
static void warn(const SimWorld *world, const SimSite *site, const char *name, char *text)
{
    OrcaRecord warning = {ORCA_RECORD_WARNING, world->now_ns, site->spec->name, .name = name,
                          .detail = text};

    world->plan->recorder->record(world->plan->recorder, &warning);
    g_free(text);
}

static gboolean reopen(SimWorld *world, SimSite *site, uint32_t number)
{
    Orchestrator *opened = orchestrator_open(world->plan, site->number, spec_of(site, number),
                                             world->plan->recorder, &world->error);

    if (opened == NULL)
        return FALSE;
    orchestrator_free(g_ptr_array_index(site->orchestrators, number));
    g_ptr_array_index(site->orchestrators, number) = opened;
    watch(&site->outages->wards[number], opened);
    return TRUE;
}

static void revive(SimWorld *world, SimSite *site, uint32_t number)
{
    Ward *ward = &site->outages->wards[number];
    g_autoptr(GBytes) history = orca_step_log_history(ward->step_log);
    g_autoptr(GError) error = NULL;

    ward->down = FALSE;
    orca_step_log_return(ward->step_log, world->now_ns);

    /* A learner that drives the simulation is not ours to start again. It only misses the time. */
    if (policy_is_offered(spec_of(site, number)->policy) || !reopen(world, site, number) ||
        (history != NULL &&
         orchestrator_recall(g_ptr_array_index(site->orchestrators, number), history, &error)))
        return;
    warn(world, site, "policy_state_lost",
         g_strdup_printf(ORCA_STATE_LOST_FORMAT, spec_of(site, number)->name,
                         error != NULL ? error->message : ORCA_HISTORY_TOO_LONG));
    orca_step_log_take_over(ward->step_log, world->now_ns);
    reopen(world, site, number);
}

/* A crash of the policy's own making ends the simulation, unless its <orchestrator> allows for it.
 */
static gboolean survives_crash(SimWorld *world, SimSite *site, uint32_t number, const GError *error)
{
    Ward *ward = &site->outages->wards[number];
    const OrcaOrchestratorSpec *spec = spec_of(site, number);

    if (spec->attempts == 0 || ward->callback == 0 ||
        orca_step_log_crash(ward->step_log, ward->callback, error->message) == ORCA_CRASH_GIVE_UP)
        return FALSE;
    warn(world, site, "policy_crashed",
         g_strdup_printf(ORCA_CRASHED_FORMAT, spec->name, error->message));
    ward->down = TRUE;
    ward->back_ns = world->now_ns;
    return TRUE;
}

static void take_step(SimWorld *world, SimSite *site, uint32_t number, const OrcaStep *step)
{
    const RunPlan *plan = world->plan;
    Ward *ward = &site->outages->wards[number];
    OrcaService *service = orchestrator_service(g_ptr_array_index(site->orchestrators, number));
    g_autoptr(GError) error = NULL;
    OrcaRequests requests;

    g_ptr_array_set_size(ward->records, 0);
    if (!orca_service_step(service, step->at_ns, step->notice, &requests, &error) &&
        survives_crash(world, site, number, error))
        return;
    if (plan->journal != NULL && orca_step_log_journals(ward->step_log, step))
        plan->journal(plan, spec_of(site, number)->name, step->at_ns, step->notice);
    for (guint i = 0; i < ward->records->len; i++)
        plan->recorder->record(plan->recorder, g_ptr_array_index(ward->records, i));
    if (error != NULL) {
        world->error = g_steal_pointer(&error);
        return;
    }

    OrcaMark mark = orca_service_mark(service);
    orca_step_log_commit(ward->step_log, &requests, &mark);
    sim_conclude_step(world, site, number, requests);
}

gboolean sim_outages_step(SimWorld *world, SimSite *site, uint32_t number, const OrcaNotice *notice)
{
    Ward *ward = &site->outages->wards[number];

    if (ward->step_log == NULL)
        return FALSE;

    /* What has piled up is worked off by ticks, with the answers to each step in between. */
    gboolean is_behind = ward->down || !orca_step_log_is_empty(ward->step_log);
    if (notice != NULL)
        orca_step_log_post(ward->step_log, world->now_ns, notice);
    if (notice != NULL && is_behind)
        return TRUE;
    if (ward->down)
        revive(world, site, number);

    const OrcaStep *step =
        world->error == NULL ? orca_step_log_take(ward->step_log, world->now_ns) : NULL;
    if (step != NULL)
        take_step(world, site, number, step);
    return TRUE;
}

void sim_crash_policies(SimSite *site, const char *name, int64_t until_ns)
{
    for (uint32_t i = 0; i < site->outages->count; i++) {
        Ward *ward = &site->outages->wards[i];

        if (name != NULL && !g_str_equal(name, spec_of(site, i)->name))
            continue;
        ward->down = TRUE;
        ward->back_ns = MAX(ward->back_ns, until_ns);
    }
}

static void resume(SimWorld *world, SimTask *task)
{
    SimOutages *outages = task->site->outages;

    if (world->now_ns >= outages->controller_back_ns)
        warn(
            world, task->site, "controller_resumed",
            g_strdup_printf("The controller has resumed as generation %u.", ++outages->generation));
}

static void report_cut_off(SimWorld *world, SimTask *task)
{
    g_autoptr(ExternalResult) result = external_cut_off(task->input.requests->action);

    warn(world, task->site, "outcome_unknown", external_describe_cut_off(task->input.requests));
    sim_step_orchestrator(world, task->site, task->input.orchestrator, &result->notice);
}

static void skip(G_GNUC_UNUSED SimWorld *world, G_GNUC_UNUSED SimTask *task)
{
}

/* A command dies with the controller, here before it has had its effect. */
void sim_crash_controller(SimWorld *world, SimSite *site, int64_t until_ns)
{
    g_autoptr(GPtrArray) commands = g_ptr_array_new();

    until_ns = site->outages->controller_back_ns = MAX(site->outages->controller_back_ns, until_ns);
    sim_crash_policies(site, NULL, until_ns);
    for (GSequenceIter *at = g_sequence_get_begin_iter(world->calendar);
         !g_sequence_iter_is_end(at); at = g_sequence_iter_next(at)) {
        SimTask *task = g_sequence_get(at);

        if (task->site == site && task->run == resume)
            task->run = skip;
        if (task->site == site && task->run == sim_run_external)
            g_ptr_array_add(commands, task);
    }
    sim_task_add(world, site, until_ns, &(OrcaInput){0})->run = resume;
    for (guint i = 0; i < commands->len; i++) {
        SimTask *task = g_ptr_array_index(commands, i);

        task->run = skip;
        sim_task_add(world, site, until_ns, &task->input)->run = report_cut_off;
    }
}
