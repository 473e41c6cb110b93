/* Runs a simulation: sets up the sites, and alternates between the control plane and the engine.
 *
 * Within one instant the order is: faults; the metric push; detections and finished commands, in
 * the order they were set going; the timeouts of the site and its envoy; user events; each
 * orchestrator's poll and then its timers; tuples. All that follows from one of these at once comes
 * before the next. */
#include "sim/world.h"

#include "base/error.h"
#include "orca/model/state_blob.h"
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

static gboolean open_site(SimWorld *world, uint32_t number)
{
    const RunPlan *plan = world->plan;
    SimSite *site = &world->sites[number];

    site->number = number;
    site->spec = &g_array_index(plan->setup->sites, OrcaSiteSpec, number);
    site->core = world->cores[number] = orca_site_new(plan->setup, number, plan->recorder);
    site->hosts = g_new0(SimHost, site->spec->hosts->len);
    site->orchestrators = g_ptr_array_new_with_free_func((GDestroyNotify)orchestrator_free);
    world->site_count++;

    for (guint i = 0; i < site->spec->orchestrators->len; i++) {
        const OrcaOrchestratorSpec *spec =
            &g_array_index(site->spec->orchestrators, OrcaOrchestratorSpec, i);
        Orchestrator *opened = orchestrator_open(plan, number, spec, plan->recorder, &world->error);
        if (opened == NULL)
            return FALSE;
        g_ptr_array_add(site->orchestrators, opened);
    }
    site->outages = sim_outages_new(world, site);
    return TRUE;
}

static gboolean open_world(SimWorld *world)
{
    guint count = world->plan->setup->sites->len;

    world->calendar = g_sequence_new(NULL);
    world->sites = g_new0(SimSite, count);
    world->cores = g_new0(OrcaSite *, count);
    for (uint32_t number = 0; number < count; number++) {
        if (!open_site(world, number))
            return FALSE;
    }
    sim_federation_open(world);
    world->provisioning = provisioning_new(world->plan);
    world->committer = committer_new(world->plan);
    world->faults = fault_schedule_new(world->plan, world->cores);
    world->engine = world->kind->create(world->plan, sim_hear_engine, world, &world->error);
    return world->engine != NULL;
}

static void close_world(SimWorld *world)
{
    while (!g_sequence_is_empty(world->calendar))
        sim_tasks_run_next(world);
    g_sequence_free(world->calendar);
    g_queue_clear_full(&world->at_once, sim_task_free);
    sim_federation_close(world);
    g_clear_pointer(&world->provisioning, provisioning_free);
    g_clear_pointer(&world->committer, committer_free);
    g_clear_pointer(&world->faults, fault_schedule_free);
    if (world->engine != NULL)
        world->kind->free(world->engine);
    for (uint32_t i = 0; i < world->site_count; i++) {
        g_ptr_array_unref(world->sites[i].orchestrators);
        sim_outages_free(world->sites[i].outages);
        orca_site_free(world->sites[i].core);
        g_free(world->sites[i].hosts);
    }
    g_free(world->sites);
    g_free(world->cores);
}

static void send_user_event(SimWorld *world, const OrcaUserEventSpec *event)
{
    OrcaNotice notice = {.kind = ORCA_NOTICE_USER, .name = event->name, .text = event->value};

    for (SimSite *site = world->sites; site < world->sites + world->site_count; site++) {
        for (uint32_t i = 0; i < site->orchestrators->len; i++) {
            const char *name =
                g_array_index(site->spec->orchestrators, OrcaOrchestratorSpec, i).name;
            if (event->orchestrator == NULL || g_str_equal(event->orchestrator, name))
                sim_step_orchestrator(world, site, i, &notice);
        }
    }
}

static gboolean is_due(const SimWorld *world, int64_t at_ns, int64_t *next_ns)
{
    *next_ns = MIN(*next_ns, at_ns);
    return at_ns <= world->now_ns;
}

static gboolean tick_an_orchestrator(SimWorld *world, int64_t *next_ns)
{
    for (SimSite *site = world->sites; site < world->sites + world->site_count; site++) {
        for (uint32_t i = 0; i < site->orchestrators->len; i++) {
            if (is_due(world, sim_orchestrator_wake_ns(site, i), next_ns)) {
                sim_step_orchestrator(world, site, i, NULL);
                return TRUE;
            }
        }
    }
    return FALSE;
}

/* Does the first thing that is due. If nothing is, `next_ns` is when something will be. */
static gboolean do_what_is_due(SimWorld *world, int64_t *next_ns)
{
    const GArray *user_events = world->plan->setup->user_events;
    SimSite *const end = world->sites + world->site_count;

    if (is_due(world, fault_schedule_next_ns(world->faults), next_ns)) {
        sim_strike(world);
        return TRUE;
    }
    for (SimSite *site = world->sites; site < end; site++) {
        if (is_due(world, sim_next_push_ns(world, site), next_ns)) {
            sim_push(world, site, orca_site_keeps_push(site->core, world->now_ns));
            return TRUE;
        }
    }
    if (is_due(world, sim_tasks_next_ns(world), next_ns)) {
        sim_tasks_run_next(world);
        return TRUE;
    }
    for (SimSite *site = world->sites; site < end; site++) {
        int64_t wake_ns = orca_site_wake_ns(site->core);
        int64_t back_ns = sim_controller_back_ns(site);
        if (is_due(world, MAX(wake_ns, back_ns), next_ns)) {
            sim_step_site(world, site, (OrcaInput){.kind = ORCA_INPUT_TICK});
            return TRUE;
        }
        if (site->federation != NULL &&
            is_due(world, orca_federation_wake_ns(site->federation), next_ns)) {
            sim_step_federation(world, site, (OrcaFederationInput){.kind = ORCA_FEDERATION_TICK});
            return TRUE;
        }
    }
    if (world->user_events_sent < user_events->len) {
        const OrcaUserEventSpec *event =
            &g_array_index(user_events, OrcaUserEventSpec, world->user_events_sent);
        if (is_due(world, event->at_ns, next_ns)) {
            world->user_events_sent++;
            send_user_event(world, event);
            return TRUE;
        }
    }
    return tick_an_orchestrator(world, next_ns);
}

static gboolean has_stalled(const SimWorld *world)
{
    OrcaRecord warning = {
        .kind = ORCA_RECORD_WARNING,
        .time_ns = world->now_ns,
        .name = "stalled",
        .detail = "No tuple moved for a day and the jobs had not ended, so the run was stopped. "
                  "State a duration to choose its end.",
    };

    if (world->now_ns - world->worked_ns < STALL_NS)
        return FALSE;
    world->plan->recorder->record(world->plan->recorder, &warning);
    return TRUE;
}

static gboolean is_over(const SimWorld *world)
{
    if (world->error != NULL || world->now_ns >= world->plan->setup->duration_ns)
        return TRUE;
    if (world->plan->setup->duration_ns < NEVER_NS)
        return FALSE;

    for (uint32_t i = 0; i < world->site_count; i++) {
        if (!orca_site_drained(world->cores[i]))
            return has_stalled(world);
    }
    return TRUE;
}

static void hear_refusal(SimWorld *world)
{
    const GError *refusal = world->kind->refusal ? world->kind->refusal(world->engine) : NULL;

    if (refusal != NULL && world->error == NULL)
        world->error = g_error_copy(refusal);
}

static void run(SimWorld *world)
{
    const RunPlan *plan = world->plan;

    for (SimSite *site = world->sites; site < world->sites + world->site_count; site++) {
        for (uint32_t i = 0; i < site->orchestrators->len + (site->federation != NULL ? 1 : 0);
             i++) {
            sim_step_site(world, site, (OrcaInput){ORCA_INPUT_ATTACH, .orchestrator = i});
            sim_tasks_run_at_once(world);
        }
    }

    while (!is_over(world)) {
        int64_t next_ns = plan->setup->duration_ns;
        if (!do_what_is_due(world, &next_ns))
            world->now_ns = world->kind->advance(world->engine, next_ns);
        sim_tasks_run_at_once(world);
        hear_refusal(world);
        if (world->error == NULL)
            plan->progress(plan, world->now_ns, &world->error);
    }
}

static void summarize(SimWorld *world)
{
    OrcaSiteFigures figures = {0};

    for (SimSite *site = world->sites; site < world->sites + world->site_count; site++) {
        if (site->pushed_ns < world->now_ns)
            sim_push(world, site, TRUE);
        orca_site_add_figures(site->core, world->now_ns, &figures);
    }
    sim_federation_finish(world);

    /* A parcel can be in the middle of a hand-over, or waiting for a controller that is away. */
    while (!g_sequence_is_empty(world->calendar))
        sim_tasks_run_next(world);
    for (const GList *link = world->at_once.head; link != NULL; link = link->next)
        figures.blob_tuples += orca_blob_tuples(((const SimTask *)link->data)->input.blob);

    world->kind->finish(world->engine, figures.blob_tuples,
                        world->error == NULL ? &world->error : NULL);
    provisioning_record(world->provisioning, world->now_ns);
    orca_site_figures_record(&figures, world->now_ns, world->plan->recorder);
}

SimTotals sim_totals(const SimWatch *watch)
{
    SimWorld *world = watch->world;
    OrcaSiteFigures figures = {0};

    for (uint32_t i = 0; i < world->site_count; i++)
        orca_site_add_figures(world->cores[i], world->now_ns, &figures);
    return (SimTotals){world->now_ns, figures.cost, figures.replica_seconds,
                       world->kind->violation_s(world->engine)};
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
    close_world(&world);
    watch->world = NULL;
    if (world.error == NULL)
        return TRUE;
    g_propagate_error(error, world.error);
    return FALSE;
}
