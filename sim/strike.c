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
        sim_task_add(world, site, world->now_ns, &(OrcaInput){ORCA_INPUT_HOST_UP, .host = host});
}

/* However short the outage, the host's PEs are gone. It takes no work until its site knows. */
static void detect_loss(SimWorld *world, SimTask *task)
{
    task->site->hosts[task->input.host].undetected = FALSE;
    sim_step_site(world, task->site, task->input);
    report_if_up(world, task->site, task->input.host);
}

static void update_hangs(SimWorld *world, const SimSite *site)
{
    for (uint32_t pe = 0; pe < orca_site_pe_count(site->core); pe++) {
        OrcaPeView view;

        if (orca_site_view_pe(site->core, pe, &view))
            world->kind->set_hung(world->engine, site->number, pe,
                                  fault_schedule_hangs(world->faults, site->number, &view));
    }
}

void sim_strike(SimWorld *world)
{
    FaultEffect effect = fault_schedule_pop(world->faults);
    SimSite *site = &world->sites[effect.site];
    int64_t detected_ns = world->now_ns + site->spec->platform.detection_ns;

    if (effect.kind == FAULT_EFFECT_CRASH) {
        OrcaInput failed = {ORCA_INPUT_PE_FAILED, .pe = effect.peer.pe,
                            .incarnation = effect.peer.incarnation, .text = effect.reason};
        if (world->kind->crash(world->engine, effect.site, effect.peer.pe))
            sim_task_add(world, site, detected_ns, &failed);
    } else if (effect.kind == FAULT_EFFECT_INPUT) {
        sim_step_site(world, site, effect.input);
    } else if (effect.kind == FAULT_EFFECT_POLICY) {
        sim_crash_policies(site, effect.name, effect.until_ns);
    } else if (effect.kind == FAULT_EFFECT_CONTROLLER) {
        sim_crash_controller(world, site, effect.until_ns);
    } else if (effect.kind == FAULT_EFFECT_PARTITION) {
        sim_update_cuts(world);
    } else if (effect.kind == FAULT_EFFECT_SERVICE) {
        sim_tell_federation(
            world, site, world->now_ns,
            (OrcaFederationInput){ORCA_FEDERATION_SERVICE, .text = effect.name, .up = effect.up});
    } else if (effect.kind == FAULT_EFFECT_HANGS) {
        update_hangs(world, site);
    } else if (effect.kind == FAULT_EFFECT_REQUESTS) {
        sim_serve(world, site, effect.orchestrator,
                  (OrcaRequests){.count = effect.request_count, .items = effect.requests});
    } else if (effect.kind == FAULT_EFFECT_NOTICE) {
        sim_step_orchestrator(world, site, effect.orchestrator, effect.notice);
    } else if (effect.kind == FAULT_EFFECT_HOST) {
        SimHost *host = &site->hosts[effect.host];
        if (!effect.up && !host->down && !host->undetected) {
            OrcaInput lost = {ORCA_INPUT_HOST_LOST, .host = effect.host};
            host->undetected = TRUE;
            sim_task_add(world, site, detected_ns, &lost)->run = detect_loss;
        }
        host->down = !effect.up;
        host->slowdown = effect.slowdown;
        report_if_up(world, site, effect.host);
    }
}
