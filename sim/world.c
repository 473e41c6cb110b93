/* Runs a simulation: sets up the sites, and alternates between the control loop and the engine.
 * Tuples move last of all that happens in one instant. */
#include "sim/world.h"

#include "base/each.h"
#include "base/error.h"
#include "sim/sim.h"

/* A run with no set end is given up when nothing has moved for this long. */
#define STALL_NS (86400 * NS_PER_S)

static const SimEngineKind *const engines[] = {&sim_tuple_engine, &sim_flow_engine};

const char *const *sim_engine_names(void)
{
    static const char *names[G_N_ELEMENTS(engines) + 1];

    for (size_t i = 0; i < G_N_ELEMENTS(engines); i++)
        names[i] = engines[i]->name;
    return names;
}

static void to_site(void *data, uint32_t site, const OrcaInput *input)
{
    SimWorld *world = data;

    sim_queue_input(world, &world->sites[site], world->loop.now_ns, *input);
}

static void to_federation(void *data, uint32_t site, uint32_t orchestrator,
                          const OrcaRequest *request, int64_t at_ns)
{
    SimWorld *world = data;

    sim_queue_for_federation(world, &world->sites[site], at_ns,
                             (OrcaFederationInput){ORCA_FEDERATION_REQUEST,
                                                   .orchestrator = orchestrator,
                                                   .request = request});
}

static gboolean do_due_timeout(void *data, Due *due)
{
    SimWorld *world = data;

    FOR_EACH_IN (SimSite, site, world->sites, world->site_count) {
        int64_t wake_ns = orca_site_wake_ns(site->core);

        if (is_due(due, MAX(wake_ns, site->back_ns))) {
            sim_step_site(world, site, (OrcaInput){.kind = ORCA_INPUT_TICK});
            return TRUE;
        }
        if (site->federation != NULL &&
            is_due(due, MAX(orca_federation_wake_ns(site->federation), site->back_ns))) {
            sim_step_federation(world, site, (OrcaFederationInput){.kind = ORCA_FEDERATION_TICK});
            return TRUE;
        }
    }
    return FALSE;
}

static void files_changed(void *data)
{
    const SimWorld *world = data;

    if (world->kind->files_changed != NULL)
        world->kind->files_changed(world->engine);
}

static const LoopWorld simulated_world = {
    .to_site = to_site,
    .to_federation = to_federation,
    .metrics = sim_do_due_push,
    .timeouts = do_due_timeout,
    .inject = sim_inject,
    .files_changed = files_changed,
};

static gboolean open_world(SimWorld *world)
{
    const RunPlan *plan = world->plan;
    guint count = plan->setup->sites->len;

    loop_init(&world->loop, plan, &simulated_world, world);
    world->loop.date_ns = plan->setup->date_ns;
    world->loop.runner = &sim_policy_runner;
    world->sites = g_new(SimSite, count);
    world->core_sites = g_new(OrcaSite *, count);
    for (uint32_t number = 0; number < count; number++) {
        const OrcaSiteSpec *spec = world->loop.sites[number].spec;

        world->core_sites[number] = orca_site_new(plan->setup, number, plan->recorder);
        world->sites[world->site_count++] =
            (SimSite){number, spec, world->core_sites[number], g_new0(SimHost, spec->hosts->len),
                      .generation = 1};
        if (!loop_start_policies(&world->loop, number))
            return FALSE;
    }
    sim_federation_open(world);
    world->provisioning = provisioning_new(plan);
    world->committer = committer_new(plan);
    world->lineages = lineages_new(plan);
    world->loop.faults = fault_schedule_new(plan, world->core_sites);
    world->engine = world->kind->create(plan, sim_on_engine_report, world, &world->loop.error);
    return world->engine != NULL;
}

static gboolean close_world(SimWorld *world, GError **error)
{
    sim_federation_close(world);
    g_clear_pointer(&world->provisioning, provisioning_free);
    g_clear_pointer(&world->committer, committer_free);
    g_clear_pointer(&world->lineages, lineages_free);
    g_clear_pointer(&world->loop.faults, fault_schedule_free);
    if (world->engine != NULL)
        world->kind->free(world->engine);

    gboolean complete = loop_close(&world->loop, error);
    for (uint32_t i = 0; i < world->site_count; i++) {
        orca_site_free(world->sites[i].core);
        g_free(world->sites[i].hosts);
    }
    g_free(world->sites);
    g_free(world->core_sites);
    return complete;
}

static gboolean has_stalled(const SimWorld *world)
{
    OrcaRecord warning = {
        .kind = ORCA_RECORD_WARNING,
        .time_ns = world->loop.now_ns,
        .name = "stalled",
        .detail = "No tuple moved for a day and the jobs had not ended, so the run was stopped. "
                  "State a duration to choose its end.",
    };

    if (world->loop.now_ns - world->worked_ns < STALL_NS)
        return FALSE;
    world->plan->recorder->record(world->plan->recorder, &warning);
    return TRUE;
}

static gboolean is_over(const SimWorld *world)
{
    if (world->loop.error != NULL || world->loop.now_ns >= world->plan->setup->duration_ns)
        return TRUE;
    if (world->plan->setup->duration_ns < NEVER_NS)
        return FALSE;

    for (uint32_t i = 0; i < world->site_count; i++) {
        if (!orca_site_drained(world->core_sites[i]))
            return has_stalled(world);
    }
    return TRUE;
}

static void check_refusal(SimWorld *world)
{
    const GError *refusal = world->kind->refusal ? world->kind->refusal(world->engine) : NULL;

    if (refusal != NULL && world->loop.error == NULL)
        world->loop.error = g_error_copy(refusal);
}

static void run(SimWorld *world)
{
    const RunPlan *plan = world->plan;

    for (uint32_t site = 0; site < world->site_count; site++)
        loop_attach_policies(&world->loop, site);

    while (!is_over(world)) {
        int64_t next_ns = loop_step(&world->loop);

        if (next_ns > world->loop.now_ns)
            world->loop.now_ns = world->kind->advance(world->engine, next_ns);
        loop_run_at_once(&world->loop);
        check_refusal(world);
        for (uint32_t i = 0; plan->setup->duration_ns == NEVER_NS && i < world->site_count; i++) {
            if (world->loop.error == NULL && orca_site_is_hopeless(world->core_sites[i]))
                orca_site_check_crash_loops(world->core_sites[i], world->loop.now_ns,
                                            &world->loop.error);
        }
        if (world->loop.error == NULL)
            plan->progress(plan, world->loop.now_ns, &world->loop.error);
    }
}

static void summarize(SimWorld *world)
{
    OrcaSiteFigures figures = {0};

    FOR_EACH_IN (SimSite, site, world->sites, world->site_count) {
        if (site->pushed_ns < world->loop.now_ns)
            sim_push(world, site, TRUE);
        orca_site_add_figures(site->core, world->loop.now_ns, &figures);
    }
    sim_federation_finish(world);

    /* A state blob can be in the middle of a hand-over, or waiting for a controller that is away.
     */
    figures.blob_tuples += loop_drop_tasks(&world->loop);

    world->kind->recount(world->engine, world->lineages);
    world->kind->finish(world->engine, figures.blob_tuples,
                        world->loop.error == NULL ? &world->loop.error : NULL);
    provisioning_record(world->provisioning, world->loop.now_ns);
    if (lineages_are_known(world->lineages))
        figures.checkpoints.committed = lineages_record(world->lineages, world->loop.now_ns);
    orca_site_figures_record(&figures, world->loop.now_ns, world->plan->recorder);
    for (uint32_t i = 0; i < world->site_count && world->loop.error == NULL; i++)
        orca_site_check_crash_loops(world->core_sites[i], world->loop.now_ns, &world->loop.error);
}

SimTotals sim_totals(const SimWatch *watch)
{
    SimWorld *world = watch->world;
    OrcaSiteFigures figures = {0};

    for (uint32_t i = 0; i < world->site_count; i++)
        orca_site_add_figures(world->core_sites[i], world->loop.now_ns, &figures);
    return (SimTotals){world->loop.now_ns,      figures.cost,
                       figures.replica_seconds, world->kind->violation_s(world->engine),
                       figures.slot_seconds,    world->kind->dropped(world->engine)};
}

gboolean sim_run(const RunPlan *plan, const char *engine, GError **error)
{
    return sim_run_watched(plan, engine, &(SimWatch){0}, error);
}

gboolean sim_run_watched(const RunPlan *plan, const char *engine, SimWatch *watch, GError **error)
{
    SimWorld world = {.plan = plan};

    watch->world = &world;
    for (size_t i = 0; i < G_N_ELEMENTS(engines); i++) {
        if (g_str_equal(engines[i]->name, engine))
            world.kind = engines[i];
    }
    ORCA_CHECK(world.kind != NULL);

    if (open_world(&world)) {
        run(&world);
        summarize(&world);
    }

    gboolean complete = close_world(&world, error);
    watch->world = NULL;
    return complete;
}
