/* Makes faults happen in the engine at once, and known to the site after the detection time. */
#include "sim/world.h"

static void update_engine(SimWorld *world, const SimSite *site, uint32_t number)
{
    const SimHost *host = &site->hosts[number];

    world->kind->set_host(world->engine, site->number, number, !host->down && !host->undetected,
                          host->slowdown);
}

static void report_if_up(SimWorld *world, SimSite *site, uint32_t host)
{
    update_engine(world, site, host);
    if (!site->hosts[host].down && !site->hosts[host].undetected)
        sim_queue_input(world, site, world->loop.now_ns,
                        (OrcaInput){ORCA_INPUT_HOST_UP, .host = host});
}

/* However short the outage, the host's PEs are gone. It takes no work until its site knows. */
static void detect_loss(ControlLoop *loop, const Task *task)
{
    SimSite *site = sim_site_of(loop, task);

    site->hosts[task->input.host].undetected = FALSE;
    sim_step_site(loop->data, site, task->input);
    report_if_up(loop->data, site, task->input.host);
}

static void update_hangs(SimWorld *world, const SimSite *site)
{
    for (uint32_t pe = 0; pe < orca_site_pe_count(site->core); pe++) {
        OrcaPeView view;

        if (orca_site_view_pe(site->core, pe, &view))
            world->kind->set_hung(world->engine, site->number, pe,
                                  fault_schedule_hangs(world->loop.faults, site->number, &view));
    }
}

/* Only the last of several crashes that overlap is resumed from. */
static void resume_controller(ControlLoop *loop, const Task *task)
{
    SimSite *site = sim_site_of(loop, task);

    /* Before the site's own inputs, which could commit what a lease no longer covers. */
    if (site->federation != NULL && loop->now_ns >= site->back_ns)
        sim_step_federation(
            loop->data, site,
            (OrcaFederationInput){ORCA_FEDERATION_SERVICE, .text = "controller", .up = TRUE});
    if (GPOINTER_TO_UINT(task->data) != site->crashes)
        return;
    loop_warn(loop, site->number, "controller_resumed",
              "The controller has resumed as generation %u.", ++site->generation);
    loop_resume_externals(loop, site->number);
}

/* A command dies with the controller, here before it has had its effect. */
static void crash_controller(ControlLoop *loop, SimSite *site, int64_t until_ns)
{
    int64_t was_ns = site->back_ns;

    site->back_ns = MAX(was_ns, until_ns);
    loop_kill_policies(loop, site->number, NULL, site->back_ns);
    loop_interrupt_externals(loop, site->number);
    sim_watch_leases(loop->data, site);
    loop_add_task(loop, resume_controller, site->number, &(OrcaInput){.now_ns = site->back_ns})
        ->data = GUINT_TO_POINTER(++site->crashes);

    /* Inputs that already wait for it must not be overtaken by later ones. */
    if (was_ns > loop->now_ns && was_ns < site->back_ns)
        loop_postpone_tasks(loop, site->number, was_ns, site->back_ns);
}

void sim_inject(void *data, const FaultEffect *effect)
{
    SimWorld *world = data;
    SimSite *site = &world->sites[effect->site];
    int64_t detected_ns = world->loop.now_ns + site->spec->platform.detection_ns;

    if (effect->kind == FAULT_EFFECT_CRASH) {
        OrcaInput failed = {ORCA_INPUT_PE_FAILED, .injected = TRUE, .pe = effect->peer.pe,
                            .incarnation = effect->peer.incarnation, .text = effect->reason};
        if (world->kind->crash(world->engine, effect->site, effect->peer.pe))
            sim_queue_input(world, site, detected_ns, failed);
    } else if (effect->kind == FAULT_EFFECT_CONTROLLER) {
        crash_controller(&world->loop, site, effect->until_ns);
    } else if (effect->kind == FAULT_EFFECT_PARTITION) {
        sim_update_cuts(world);
    } else if (effect->kind == FAULT_EFFECT_SERVICE) {
        sim_queue_for_federation(
            world, site, world->loop.now_ns,
            (OrcaFederationInput){ORCA_FEDERATION_SERVICE, .text = effect->name, .up = effect->up});
    } else if (effect->kind == FAULT_EFFECT_HANGS) {
        update_hangs(world, site);
    } else if (effect->kind == FAULT_EFFECT_HOST) {
        SimHost *host = &site->hosts[effect->host];
        if (!effect->up && !host->down && !host->undetected) {
            host->undetected = TRUE;
            loop_add_task(&world->loop, detect_loss, site->number,
                          &(OrcaInput){ORCA_INPUT_HOST_LOST, detected_ns, .host = effect->host});
        }
        host->down = !effect->up;
        host->slowdown = effect->slowdown;
        report_if_up(world, site, effect->host);
    }
}
