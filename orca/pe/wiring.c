/* Keeps an operator's fan-outs and outlets in step with the graph and the directory. */
#include "orca/pe/state.h"

/* A threaded port is fed by its own PE, unless keys have to find their owners. */
gboolean orca_edge_is_local(const OrcaGraph *graph, const OrcaEdge *edge)
{
    const OrcaVertex *to = &graph->vertices[edge->to];

    return graph->vertices[edge->from].unit == to->unit && !to->keyed;
}

void orca_link_forget(OrcaLane *lane, OrcaLink *link)
{
    if (link->transport != NULL)
        lane->config.hooks->forget(lane->config.world, link);
    if (link->opposite != NULL)
        link->opposite->opposite = NULL;
    link->transport = NULL;
    link->opposite = NULL;
}

static FanOut *add_fan(Instance *instance, uint32_t port, const FanOut *initial)
{
    Output *output = &instance->outputs[port];
    FanOut *fan = g_memdup2(initial, sizeof *initial);
    const OrcaVertex *to = &fan->graph->vertices[fan->vertex];
    gboolean leaves_pe = fan->edge == ORCA_NO_INDEX || to->unit != instance->vertex->unit;

    orca_graph_ref(fan->graph);
    fan->owner = instance;
    fan->key_groups = to->keyed ? to->key_groups : 0;
    fan->key_stride = keys_stride(fan->key_groups);
    if (fan->port < to->input_count)
        fan->key_field = orca_schema_find(&to->inputs[fan->port], to->key_field);
    fan->crosses = leaves_pe && instance->lane->config.hooks->cross != NULL;
    fan->plain = fan->direct == NULL && !fan->lossy && !fan->crosses && fan->key_field == NULL &&
                 fan->projection == NULL && !instance->charged_on_emit;

    output->fans = g_renew(FanOut *, output->fans, output->fan_count + 1);
    output->fans[output->fan_count++] = fan;
    return fan;
}

void orca_instance_wire(Instance *instance)
{
    OrcaLane *lane = instance->lane;
    const OrcaVertex *vertex = instance->vertex;

    for (uint32_t i = vertex->first_edge; i < vertex->first_edge + vertex->edge_count; i++) {
        const OrcaEdge *edge = &lane->graph->edges[i];
        Instance *direct = edge->direct ? orca_lane_instance(lane, edge->to) : NULL;

        ORCA_CHECK(!edge->direct || direct > instance);
        add_fan(instance, edge->from_port,
                &(FanOut){.direct = direct,
                          .port = edge->to_port,
                          .local = orca_edge_is_local(lane->graph, edge),
                          .edge = i,
                          .site = lane->config.site,
                          .job = lane->config.job,
                          .vertex = edge->to,
                          .graph = lane->graph});

        /* Producers come first, so this operator's own callers are all known by now. */
        for (guint c = 0; direct != NULL && c < instance->callers->len; c++)
            if (!g_ptr_array_find(direct->callers, instance->callers->pdata[c], NULL))
                g_ptr_array_add(direct->callers, instance->callers->pdata[c]);
    }
}

FanOut *orca_instance_fan(const Instance *instance, uint32_t edge, uint32_t site, uint32_t job,
                          uint32_t vertex)
{
    for (uint32_t port = 0; port < instance->output_count; port++) {
        for (uint32_t i = 0; i < instance->outputs[port].fan_count; i++) {
            FanOut *fan = instance->outputs[port].fans[i];

            if (fan->edge == edge && fan->site == site && fan->job == job &&
                fan->vertex == vertex && fan->direct == NULL)
                return fan;
        }
    }
    return NULL;
}

static void unschedule(OrcaLane *lane, Outlet *outlet)
{
    for (Outlet **at = &lane->touched; outlet->touched; at = &(*at)->next_touched) {
        if (*at == outlet) {
            *at = outlet->next_touched;
            outlet->touched = false;
            break;
        }
    }
    for (Outlet **at = &lane->unflushed; outlet->listed; at = &(*at)->next_unflushed) {
        if (*at == outlet) {
            *at = outlet->next_unflushed;
            outlet->listed = false;
            break;
        }
    }
}

static void free_outlet(OrcaLane *lane, Outlet *outlet)
{
    unschedule(lane, outlet);
    orca_link_forget(lane, &outlet->link);
    lane->config.books->lost += outlet->outbox.count;
    fifo_clear(&outlet->outbox);
    g_free(outlet);
}

/* Frees an outlet while the lane lives on. */
static void drop_outlet(OrcaLane *lane, Outlet *outlet)
{
    outlet->ready = 0;
    orca_outlet_close(outlet);
    orca_outlet_update(outlet);
    free_outlet(lane, outlet);
}

static void free_fan(FanOut *fan, void (*release)(OrcaLane *lane, Outlet *outlet))
{
    for (uint32_t i = 0; i < fan->count; i++)
        release(fan->owner->lane, fan->outlets[i]);
    orca_graph_unref(fan->graph);
    fifo_clear(&fan->scratch);
    g_free(fan->projection);
    g_free(fan->targets);
    g_free(fan->outlets);
    g_free(fan);
}

void orca_instance_free_fans(Instance *instance)
{
    for (uint32_t port = 0; port < instance->output_count; port++) {
        for (uint32_t i = 0; i < instance->outputs[port].fan_count; i++)
            free_fan(instance->outputs[port].fans[i], free_outlet);
        g_free(instance->outputs[port].fans);
    }
}

/* Routes the oldest `count` tuples of an outbox anew. */
static void reroute(FanOut *fan, Fifo *outbox, uint32_t count, gboolean ready)
{
    for (uint32_t i = 0; i < count; i++) {
        const OrcaTuple *tuple = (const OrcaTuple *)outbox->head;
        Outlet *outlet = fan_choose(fan, tuple->key);

        outlet_append(fan->owner->lane, outlet, tuple);
        outlet->ready += ready ? 1 : 0;
        fifo_pop(outbox, 1, tuple->length);
    }
}

static Outlet *outlet_new(FanOut *fan)
{
    Outlet *outlet = g_new0(Outlet, 1);

    outlet->link.outgoing = TRUE;
    outlet->fan = fan;
    return outlet;
}

/* All tuples of one key wait in one outbox, so they keep their order. */
static void resize(FanOut *fan, uint32_t count)
{
    OrcaLane *lane = fan->owner->lane;
    uint32_t old_count = fan->count;
    g_autofree Outlet **old = fan->outlets;

    fan->outlets = g_new(Outlet *, count);
    fan->count = count;
    fan->turn = lane->config.replica % count;
    for (uint32_t i = 0; i < count; i++)
        fan->outlets[i] = outlet_new(fan);

    for (uint32_t i = 0; i < old_count; i++)
        reroute(fan, &old[i]->outbox, old[i]->ready, TRUE);
    for (uint32_t i = 0; i < old_count; i++)
        reroute(fan, &old[i]->outbox, old[i]->outbox.count, FALSE);
    for (uint32_t i = 0; i < count; i++) {
        if (!lane->in_step)
            unschedule(lane, fan->outlets[i]);
        orca_outlet_update(fan->outlets[i]);
    }
    for (uint32_t i = 0; i < old_count; i++)
        drop_outlet(lane, old[i]);
}

/* The outlet for nobody takes a queue's worth, so that only the key groups that move stop. */
static void choose_targets(FanOut *fan, const OrcaRoute *route)
{
    const OrcaVertex *to = &fan->graph->vertices[fan->vertex];
    Outlet *nobody = fan->outlets[fan->count - 1];
    uint32_t running = 0;

    fan->targets = g_renew(Outlet *, fan->targets, MAX(fan->key_groups, fan->count));
    fan->targets[0] = nobody;
    for (uint32_t replica = 0; replica < route->parallelism; replica++) {
        if (route->peers[replica].phase == ORCA_PHASE_RUNNING)
            fan->targets[running++] = fan->outlets[replica];
    }
    fan->target_count = MAX(running, 1);
    fan->turn %= fan->target_count;
    for (uint32_t group = 0; group < fan->key_groups; group++) {
        uint32_t owner = route->shards[to->first_shard + group].owner;

        fan->targets[group] = owner != ORCA_NO_INDEX ? fan->outlets[owner] : nobody;
    }
    nobody->room = running > 0 ? to->queue / MAX(orca_lane_route(fan->owner->lane)->senders, 1) : 0;
}

/* `outlets` are those that it had, which may be more or fewer. */
static void reroute_all(FanOut *fan, Outlet **outlets, uint32_t count)
{
    OrcaLane *lane = fan->owner->lane;
    g_autofree Outlet *waiting = g_new(Outlet, count);

    for (uint32_t i = 0; i < count; i++) {
        waiting[i] = *outlets[i];
        outlets[i]->outbox = (Fifo){0};
        outlets[i]->ready = 0;
        outlets[i]->barrier = 0;
    }
    for (uint32_t i = 0; i < count; i++)
        reroute(fan, &waiting[i].outbox, waiting[i].ready, TRUE);
    for (uint32_t i = 0; i < count; i++) {
        reroute(fan, &waiting[i].outbox, waiting[i].outbox.count, FALSE);
        fifo_clear(&waiting[i].outbox);
    }
    for (uint32_t i = 0; i < fan->count; i++) {
        if (!lane->in_step)
            unschedule(lane, fan->outlets[i]);
        orca_outlet_update(fan->outlets[i]);
        orca_outlet_schedule_flush(fan->outlets[i]);
    }
}

/* For a receiver that rebalances. Links to the replicas that stay are not disturbed. */
static void follow_generation(FanOut *fan, const OrcaRoute *route)
{
    uint32_t old_count = fan->count;
    uint32_t kept = MIN(fan->targets != NULL ? old_count - 1 : 0, route->parallelism);
    g_autofree Outlet **old = fan->outlets;

    if (old_count == 0)
        fan->turn = fan->owner->lane->config.replica;
    fan->generation = route->generation;
    fan->count = route->parallelism + 1;
    fan->outlets = g_new(Outlet *, fan->count);
    for (uint32_t i = 0; i < fan->count; i++)
        fan->outlets[i] = i < kept ? old[i] : outlet_new(fan);
    choose_targets(fan, route);
    reroute_all(fan, old, old_count);
    for (uint32_t i = kept; i < old_count; i++)
        drop_outlet(fan->owner->lane, old[i]);
}

static void tell_generation(Outlet *outlet)
{
    const FanOut *fan = outlet->fan;

    if (fan->key_groups > 0 && outlet->generation != fan->generation &&
        (outlet->state == LINK_OPENING || outlet->state == LINK_OPEN)) {
        outlet->generation = fan->generation;
        link_send(fan->owner->lane, &outlet->link, ORCA_MESSAGE_GENERATION, fan->generation);
    }
}

/* The replicas of its own unit that share a receiver's queue. */
static uint32_t count_siblings(const OrcaLane *lane)
{
    const OrcaRoute *route = orca_lane_route(lane);

    return route->generation != 0 ? MAX(route->senders, 1) : lane->config.parallelism;
}

static void open_link(Outlet *outlet, uint32_t replica, const OrcaPeStatus *peer)
{
    const FanOut *fan = outlet->fan;
    OrcaLane *lane = fan->owner->lane;
    const OrcaLaneConfig *config = &lane->config;

    outlet->link.name = (OrcaLinkName){
        .from = {config->site, config->job, fan->owner->index, config->replica, config->pe,
                 config->incarnation},
        .to = {fan->site, fan->job, fan->vertex, replica, peer->pe, peer->incarnation},
        .edge = fan->edge,
        .session = ++lane->sessions,
    };
    outlet->state = LINK_OPENING;
    outlet->generation = 0;
    outlet->final_due = fan->owner->ended && fan->edge != ORCA_NO_INDEX;
    link_send(lane, &outlet->link, ORCA_MESSAGE_OPEN, fan->local ? 1 : count_siblings(lane));
    orca_outlet_schedule_flush(outlet);
}

static void follow_peer(Outlet *outlet, uint32_t replica, const OrcaPeStatus *peer)
{
    OrcaLane *lane = outlet->fan->owner->lane;
    const OrcaEnd *to = &outlet->link.name.to;
    gboolean alive = orca_peer_works(peer);

    if (outlet->state != LINK_NONE &&
        (!alive || to->pe != peer->pe || to->incarnation != peer->incarnation)) {
        orca_link_forget(lane, &outlet->link);
        outlet->state = LINK_NONE;
        outlet->credits = 0;
        orca_outlet_update(outlet);
    }

    if (peer->phase == ORCA_PHASE_RETIRING)
        orca_outlet_close(outlet);
    else if (alive && outlet->state == LINK_NONE && lane->state == ORCA_LANE_RUNNING)
        open_link(outlet, replica, peer);
}

static void follow_route(FanOut *fan)
{
    const OrcaLaneConfig *config = &fan->owner->lane->config;
    const OrcaJobEntry *job = orca_directory_job(config->directory, fan->site, fan->job);
    const OrcaRoute *route = &job->routes[fan->graph->vertices[fan->vertex].unit];
    uint32_t count = fan->local ? 1 : route->parallelism;

    if (fan->local || route->generation == 0) {
        if (count != fan->count)
            resize(fan, count);
    } else if (route->generation != fan->generation || count + 1 != fan->count) {
        follow_generation(fan, route);
    }
    if (fan->local) {
        OrcaPeStatus self = {config->pe, config->incarnation, .phase = ORCA_PHASE_RUNNING};

        follow_peer(fan->outlets[0], config->replica, &self);
        return;
    }
    for (uint32_t replica = 0; replica < count; replica++) {
        follow_peer(fan->outlets[replica], replica, &route->peers[replica]);
        tell_generation(fan->outlets[replica]);
    }
}

static gboolean is_connected(const FanOut *fan, const GArray *connections)
{
    if (orca_directory_job(fan->owner->lane->config.directory, fan->site, fan->job) == NULL)
        return FALSE;
    FOR_EACH_VALUE (const OrcaConnection, connection, connections) {
        if (connection->exports && connection->own_vertex == fan->owner->index &&
            connection->site == fan->site && connection->job == fan->job &&
            connection->vertex == fan->vertex)
            return TRUE;
    }
    return FALSE;
}

static void connect_importer(Instance *instance, const OrcaConnection *connection)
{
    const OrcaJobEntry *importer =
        orca_directory_job(instance->lane->config.directory, connection->site, connection->job);

    if (importer == NULL || orca_instance_fan(instance, ORCA_NO_INDEX, connection->site,
                                              connection->job, connection->vertex) != NULL)
        return;

    const OrcaSchema *wanted = &importer->graph->vertices[connection->vertex].inputs[0];
    add_fan(instance, 0,
            &(FanOut){.lossy = connection->lossy,
                      .projection = orca_projection_new(&instance->vertex->outputs[0], wanted),
                      .edge = ORCA_NO_INDEX,
                      .site = connection->site,
                      .job = connection->job,
                      .vertex = connection->vertex,
                      .graph = importer->graph});
}

static void follow_connections(Instance *instance)
{
    const OrcaLaneConfig *config = &instance->lane->config;
    GArray *connections =
        orca_directory_job(config->directory, config->site, config->job)->connections;
    Output *output = &instance->outputs[0];
    uint32_t kept = 0;

    for (uint32_t i = 0; i < output->fan_count; i++) {
        FanOut *fan = output->fans[i];

        if (fan->edge != ORCA_NO_INDEX || is_connected(fan, connections))
            output->fans[kept++] = fan;
        else
            free_fan(fan, drop_outlet);
    }
    output->fan_count = kept;

    FOR_EACH_VALUE (const OrcaConnection, connection, connections) {
        if (connection->exports && connection->own_vertex == instance->index)
            connect_importer(instance, connection);
    }
}

void orca_instance_rewire_outlets(Instance *instance)
{
    if (instance->vertex->exports != NULL)
        follow_connections(instance);
    FOR_EACH_IN (Output, output, instance->outputs, instance->output_count) {
        const FanOut *only = output->fan_count == 1 ? output->fans[0] : NULL;

        for (uint32_t i = 0; i < output->fan_count; i++)
            if (output->fans[i]->direct == NULL)
                follow_route(output->fans[i]);
        output->sole = only != NULL && only->plain && only->count == 1 ? only->outlets[0] : NULL;
    }
}
