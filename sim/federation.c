/* Runs each site's federation, and joins the ends of bridges. */
#include "base/each.h"
#include "sim/world.h"

typedef struct {
    OrcaBridge out; /* a half that is not open has the job ORCA_NO_INDEX */
    OrcaBridge in;
} Bridge;

struct SimFederation {
    GArray *bridges;
};

/* A federation makes requests of its site as one more orchestrator, with this number. */
static uint32_t federation_number(const SimSite *site)
{
    return site->spec->orchestrators->len;
}

static gboolean is_joined(const Bridge *bridge)
{
    return bridge->out.job != ORCA_NO_INDEX && bridge->in.job != ORCA_NO_INDEX;
}

static OrcaCommand connection_of(const Bridge *bridge, OrcaCommandKind kind)
{
    return (OrcaCommand){.kind = kind,
                         .site = bridge->out.from_site,
                         .job = bridge->out.job,
                         .vertex = bridge->out.vertex,
                         .other_site = bridge->in.to_site,
                         .other_job = bridge->in.job,
                         .other_vertex = bridge->in.vertex,
                         .lossy = !bridge->out.waits};
}

static void step_federation(ControlLoop *loop, const Task *task)
{
    OrcaFederationInput input = *(const OrcaFederationInput *)task->data;

    input.request = task->input.request_count > 0 ? task->input.requests : NULL;

    /* A controller that is down misses messages. Its successor learns all else. */
    const SimSite *site = sim_site_of(loop, task);
    if (loop->now_ns < site->back_ns) {
        if (input.kind != ORCA_FEDERATION_MESSAGE)
            sim_queue_for_federation(loop->data, site, site->back_ns, input);
        return;
    }
    if (input.kind != ORCA_FEDERATION_MESSAGE ||
        !fault_schedule_cuts(loop->faults, input.site, task->site))
        sim_step_federation(loop->data, sim_site_of(loop, task), input);
}

static void free_input(void *data)
{
    OrcaFederationInput *input = data;

    g_clear_pointer(&input->message, g_bytes_unref);
    g_free(input);
}

void sim_queue_for_federation(SimWorld *world, const SimSite *site, int64_t at_ns,
                              OrcaFederationInput input)
{
    Task *task = loop_add_task(&world->loop, step_federation, site->number,
                               &(OrcaInput){.now_ns = at_ns,
                                            .requests = input.request,
                                            .request_count = input.request != NULL ? 1 : 0});

    task->data = g_memdup2(&input, sizeof input);
    task->free_data = free_input;
    if (input.message != NULL)
        g_bytes_ref(input.message);
}

static OrcaFederationInput read_meter(SimWorld *world, const Bridge *bridge, OrcaCommandKind kind)
{
    OrcaCommand connection = connection_of(bridge, kind);
    WanTraffic traffic = world->kind->take_traffic(world->engine, &connection);

    return (OrcaFederationInput){ORCA_FEDERATION_TRAFFIC, .bridge = bridge->out,
                                 .tuples = traffic.tuples, .bytes = traffic.bytes};
}

static void meter(SimWorld *world, const Bridge *bridge, OrcaCommandKind kind)
{
    sim_queue_for_federation(world, &world->sites[bridge->out.from_site], world->loop.now_ns,
                             read_meter(world, bridge, kind));
}

static void update_cut(SimWorld *world, const Bridge *bridge)
{
    uint32_t from = bridge->out.from_site;
    uint32_t to = bridge->out.to_site;

    if (is_joined(bridge))
        world->kind->set_cut(world->engine, from, to,
                             fault_schedule_cuts(world->loop.faults, from, to));
}

void sim_update_cuts(SimWorld *world)
{
    FOR_EACH_VALUE (const Bridge, bridge, world->federated->bridges)
        update_cut(world, bridge);
}

static void set_end(SimWorld *world, const SimSite *site, OrcaBridge end, gboolean open)
{
    GArray *bridges = world->federated->bridges;
    Bridge unopened = {end, end};
    guint at = 0;

    unopened.out.job = unopened.in.job = ORCA_NO_INDEX;
    for (; at < bridges->len; at++) {
        const OrcaBridge *known = &g_array_index(bridges, Bridge, at).out;

        if (known->from_site == end.from_site && known->to_site == end.to_site &&
            known->number == end.number)
            break;
    }
    if (at == bridges->len)
        g_array_append_val(bridges, unopened);

    Bridge *bridge = &g_array_index(bridges, Bridge, at);
    if (is_joined(bridge)) {
        OrcaCommand disconnect = connection_of(bridge, ORCA_COMMAND_DISCONNECT);

        meter(world, bridge, ORCA_COMMAND_DISCONNECT);
        world->kind->execute(world->engine, &disconnect);
    }
    end.job = open ? end.job : ORCA_NO_INDEX;
    *(end.from_site == site->number ? &bridge->out : &bridge->in) = end;
    if (is_joined(bridge)) {
        OrcaCommand connect = connection_of(bridge, ORCA_COMMAND_CONNECT);

        world->kind->execute(world->engine, &connect);
        world->kind->join_wan(world->engine, &connect, world->wan,
                              (WanShaper){bridge->out.grantee, bridge->out.bytes_per_s, 0});
        update_cut(world, bridge);
    }
    if (bridge->out.job == ORCA_NO_INDEX && bridge->in.job == ORCA_NO_INDEX)
        g_array_remove_index(bridges, at);
}

static void apply(SimWorld *world, SimSite *site, const OrcaFederationCommand *command)
{
    const GArray *bridges = world->federated->bridges;

    switch (command->kind) {
    case ORCA_FEDERATION_ASK_SITE:
        sim_queue_input(world, site, world->loop.now_ns,
                        (OrcaInput){ORCA_INPUT_REQUESTS, .orchestrator = federation_number(site),
                                    .requests = command->request, .request_count = 1});
        break;
    case ORCA_FEDERATION_NOTIFY:
        loop_notify(&world->loop, site->number, command->orchestrator, command->notice,
                    world->loop.now_ns);
        break;
    case ORCA_FEDERATION_SEND:
        sim_send_message(world, site->number, command);
        break;
    case ORCA_FEDERATION_OPEN:
    case ORCA_FEDERATION_CLOSE:
        set_end(world, site, command->bridge, command->kind == ORCA_FEDERATION_OPEN);
        break;
    case ORCA_FEDERATION_METER:
        FOR_EACH_VALUE (const Bridge, bridge, bridges) {
            if (is_joined(bridge) && bridge->out.from_site == site->number)
                meter(world, bridge, ORCA_COMMAND_CONNECT);
        }
        break;
    }
}

void sim_step_federation(SimWorld *world, SimSite *site, OrcaFederationInput input)
{
    OrcaFederationCommands commands;

    input.now_ns = world->loop.now_ns;
    orca_federation_step(site->federation, &input, &commands);
    for (uint32_t i = 0; i < commands.count; i++)
        apply(world, site, &commands.items[i]);
}

/* A PE knows when its job's lease ends, and needs no controller to stop then. */
static void end_leases(ControlLoop *loop, const Task *task)
{
    SimWorld *world = loop->data;
    const SimSite *site = sim_site_of(loop, task);

    for (uint32_t pe = 0; loop->now_ns < site->back_ns && pe < orca_site_pe_count(site->core);
         pe++) {
        OrcaPeView view;

        if (!orca_site_view_pe(site->core, pe, &view) ||
            orca_federation_lease_ns(site->federation, view.job_name) > loop->now_ns)
            continue;
        world->kind->crash(world->engine, site->number, pe);
        world->plan->recorder->record(
            world->plan->recorder,
            &(OrcaRecord){ORCA_RECORD_PRESENCE, loop->now_ns, site->spec->name, .name = "absent",
                          .subject = view.job_name, .peer = site->spec->name});
    }
}

void sim_watch_leases(SimWorld *world, const SimSite *site)
{
    for (uint32_t pe = 0; site->federation != NULL && pe < orca_site_pe_count(site->core); pe++) {
        OrcaPeView view;

        if (!orca_site_view_pe(site->core, pe, &view))
            continue;

        int64_t until_ns = orca_federation_lease_ns(site->federation, view.job_name);
        if (until_ns < site->back_ns)
            loop_add_task(&world->loop, end_leases, site->number, &(OrcaInput){.now_ns = until_ns});
    }
}

void sim_federation_open(SimWorld *world)
{
    const RunPlan *plan = world->plan;

    if (plan->setup->agreements == NULL)
        return;
    world->federated = g_new(SimFederation, 1);
    *world->federated = (SimFederation){g_array_new(FALSE, FALSE, sizeof(Bridge))};
    sim_wan_open(world);
    FOR_EACH_IN (SimSite, site, world->sites, world->site_count)
        site->federation =
            orca_federation_new(plan->setup, site->number, federation_number(site), plan->recorder);
}

void sim_federation_finish(SimWorld *world)
{
    if (world->federated == NULL)
        return;
    sim_wan_finish(world);
    FOR_EACH_VALUE (const Bridge, bridge, world->federated->bridges) {
        if (is_joined(bridge))
            sim_step_federation(world, &world->sites[bridge->out.from_site],
                                read_meter(world, bridge, ORCA_COMMAND_CONNECT));
    }
    for (uint32_t i = 0; i < world->site_count; i++)
        sim_step_federation(world, &world->sites[i],
                            (OrcaFederationInput){.kind = ORCA_FEDERATION_FINISH});
}

void sim_federation_close(SimWorld *world)
{
    if (world->federated == NULL)
        return;
    for (uint32_t i = 0; i < world->site_count; i++)
        orca_federation_free(world->sites[i].federation);
    sim_wan_close(world);
    g_array_unref(world->federated->bridges);
    g_free(world->federated);
}
