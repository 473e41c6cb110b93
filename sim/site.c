/* Steps a site, and carries its commands to the engine and the engine's reports back. Neither takes
 * any time. */
#include "base/each.h"
#include "sim/world.h"

static void step_site(ControlLoop *loop, const Task *task)
{
    sim_step_site(loop->data, sim_site_of(loop, task), task->input);
}

void sim_queue_input(SimWorld *world, const SimSite *site, int64_t at_ns, OrcaInput input)
{
    input.now_ns = at_ns;
    loop_add_task(&world->loop, step_site, site->number, &input);
}

void sim_step_site(SimWorld *world, SimSite *site, OrcaInput input)
{
    OrcaCommands commands;

    if (world->loop.now_ns < site->back_ns) {
        sim_queue_input(world, site, site->back_ns, input);
        return;
    }
    input.now_ns = world->loop.now_ns;
    orca_site_step(site->core, &input, &commands);
    FOR_EACH_IN (const OrcaCommand, command, commands.items, commands.count) {
        provisioning_on_command(world->provisioning, input.now_ns, command);
        lineages_on_command(world->lineages, input.now_ns, command);
        if (world->loop.error == NULL)
            committer_apply(world->committer, input.now_ns, command, &world->loop.error);
        if (!loop_take_command(&world->loop, command, input.now_ns))
            world->kind->execute(world->engine, command);
        if (site->federation != NULL)
            sim_step_federation(
                world, site,
                (OrcaFederationInput){ORCA_FEDERATION_SITE_COMMAND, .command = command});
    }
}

/* A failure has to be detected, and a PE that is under repair cannot become ready. Inside the
 * engine the loop's clock is behind, so the delay is added only when the task runs. */
static void delay_report(ControlLoop *loop, const Task *task)
{
    SimSite *site = sim_site_of(loop, task);
    int64_t at_ns = task->input.now_ns + site->spec->platform.detection_ns;

    if (task->input.kind == ORCA_INPUT_PE_READY)
        at_ns = fault_schedule_repaired_ns(loop->faults, site->number, task->input.pe);
    if (at_ns > loop->now_ns)
        sim_queue_input(loop->data, site, at_ns, task->input);
    else
        step_site(loop, task);
}

void sim_on_engine_report(void *data, uint32_t number, const OrcaInput *input,
                          const OrcaSample *samples, uint32_t sample_count)
{
    SimWorld *world = data;
    SimSite *site = &world->sites[number];
    gboolean is_delayed = input->kind == ORCA_INPUT_PE_FAILED || input->kind == ORCA_INPUT_PE_READY;
    OrcaInput at_once = *input;
    OrcaPeView view;

    at_once.now_ns = world->loop.now_ns;
    loop_add_task(&world->loop, is_delayed ? delay_report : step_site, number, &at_once)
        ->input.now_ns = input->now_ns;
    if (sample_count > 0 && orca_site_view_pe(site->core, input->pe, &view) &&
        !fault_schedule_hides(world->loop.faults, number, &view))
        orca_site_push(site->core, input->pe, input->incarnation, samples, sample_count, FALSE);
}
