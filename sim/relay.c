/* Carries messages between a site, its orchestrators and the engine. They take no time. */
#include "sim/world.h"
#include "world/external.h"

void sim_step_site(SimWorld *world, SimSite *site, OrcaInput input)
{
    OrcaCommands commands;

    if (world->now_ns < sim_controller_back_ns(site)) {
        sim_task_add(world, site, sim_controller_back_ns(site), &input);
        return;
    }
    input.now_ns = world->now_ns;
    orca_site_step(site->core, &input, &commands);
    for (uint32_t i = 0; i < commands.count; i++) {
        const OrcaCommand *command = &commands.items[i];
        provisioning_on_command(world->provisioning, world->now_ns, command);
        if (world->error == NULL)
            committer_apply(world->committer, world->now_ns, command, &world->error);
        if (command->kind == ORCA_COMMAND_ADD_JOB && world->plan->job_added != NULL)
            world->plan->job_added(world->plan, command->graph);
        if (command->kind != ORCA_COMMAND_NOTIFY)
            world->kind->execute(world->engine, command);
        else if (command->orchestrator < site->orchestrators->len)
            sim_step_orchestrator(world, site, command->orchestrator, command->notice);
        if (site->federation != NULL)
            sim_step_federation(
                world, site,
                (OrcaFederationInput){ORCA_FEDERATION_SITE_COMMAND, .command = command});
    }
}

void sim_run_external(SimWorld *world, SimTask *task)
{
    g_autoptr(ExternalResult) result = external_simulate(world->plan, task->input.requests);

    if (world->kind->files_changed != NULL)
        world->kind->files_changed(world->engine);
    sim_step_orchestrator(world, task->site, task->input.orchestrator, &result->notice);
}

static SimTask *add_requests(SimWorld *world, SimSite *site, uint32_t orchestrator, int64_t at_ns,
                             const OrcaRequest *requests, uint32_t count)
{
    OrcaInput input = {
        .kind = ORCA_INPUT_REQUESTS,
        .orchestrator = orchestrator,
        .requests = requests,
        .request_count = count,
    };

    return sim_task_add(world, site, at_ns, &input);
}

static void pass_on_wanted_metrics(SimWorld *world, const SimSite *site, uint32_t number)
{
    const OrcaOrchestratorSpec *spec =
        &g_array_index(site->spec->orchestrators, OrcaOrchestratorSpec, number);
    OrcaService *service = orchestrator_service(g_ptr_array_index(site->orchestrators, number));

    if (world->kind->want_metric == NULL)
        return;
    for (const char *name; (name = orca_service_next_own_metric(service)) != NULL;)
        world->kind->want_metric(world->engine, spec, name);
}

void sim_step_orchestrator(SimWorld *world, SimSite *site, uint32_t number,
                           const OrcaNotice *notice)
{
    Orchestrator *orchestrator = g_ptr_array_index(site->orchestrators, number);
    OrcaRequests requests = {0};

    if (world->error == NULL && !sim_outages_step(world, site, number, notice) &&
        orchestrator_step(orchestrator, world->now_ns, notice, &requests, &world->error))
        sim_conclude_step(world, site, number, requests);
}

void sim_conclude_step(SimWorld *world, SimSite *site, uint32_t number, OrcaRequests requests)
{
    pass_on_wanted_metrics(world, site, number);
    sim_serve(world, site, number, requests);
}

void sim_serve(SimWorld *world, SimSite *site, uint32_t number, OrcaRequests requests)
{
    g_autofree OrcaRequest *passed = g_new(OrcaRequest, requests.count);

    requests.count = fault_schedule_intercept(world->faults, site->number, number, world->now_ns,
                                              requests.items, requests.count, passed);
    requests.items = passed;

    /* The site gets its requests as one batch, so that rescales can share a pause. */
    g_autofree OrcaRequest *for_site = g_new(OrcaRequest, requests.count);
    uint32_t count = 0;
    for (uint32_t i = 0; i < requests.count; i++) {
        if (site->federation != NULL && orca_federation_serves(&requests.items[i]))
            sim_tell_federation(world, site, world->now_ns,
                                (OrcaFederationInput){ORCA_FEDERATION_REQUEST,
                                                      .orchestrator = number,
                                                      .request = &requests.items[i]});
        else if (!external_is_request(&requests.items[i]))
            for_site[count++] = requests.items[i];
    }
    if (count > 0)
        add_requests(world, site, number, world->now_ns, for_site, count);

    for (uint32_t i = 0; i < requests.count; i++) {
        const OrcaRequest *request = &requests.items[i];
        if (!external_is_request(request))
            continue;

        const OrcaExternalSpec *command = external_command(world->plan, request);
        int64_t at_ns = world->now_ns + (command != NULL ? command->duration_ns : 0);
        add_requests(world, site, number, at_ns, request, 1)->run = sim_run_external;
    }
}

/* A failure has to be detected, and a PE that is under repair cannot become ready. */
static void delay_report(SimWorld *world, SimTask *task)
{
    int64_t at_ns = task->input.now_ns + task->site->spec->platform.detection_ns;

    if (task->input.kind == ORCA_INPUT_PE_READY)
        at_ns = fault_schedule_repaired_ns(world->faults, task->site->number, task->input.pe);
    if (at_ns > world->now_ns)
        sim_task_add(world, task->site, at_ns, &task->input);
    else
        sim_step_site(world, task->site, task->input);
}

void sim_hear_engine(void *data, uint32_t number, const OrcaInput *input, const OrcaSample *samples,
                     uint32_t sample_count)
{
    SimWorld *world = data;
    SimSite *site = &world->sites[number];
    /* Inside the engine the world's clock is behind, so the delay is added when the task runs. */
    SimTask *task = sim_task_add(world, site, world->now_ns, input);
    OrcaPeView view;

    if (sample_count > 0 && orca_site_view_pe(site->core, input->pe, &view) &&
        !fault_schedule_hides(world->faults, number, &view))
        orca_site_push(site->core, input->pe, input->incarnation, samples, sample_count, FALSE);
    if (input->kind == ORCA_INPUT_PE_FAILED || input->kind == ORCA_INPUT_PE_READY)
        task->run = delay_report;
}
