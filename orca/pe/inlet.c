/* The receiving end of a link: queues tuples, grants credits, and notices when senders end. */
#include "orca/pe/state.h"

/* Far above any parallelism, and it bounds what a message can make a lane allocate. */
#define MAX_SENDERS (1U << 20)

/* Share `index` of `total` split `parts` ways; at least 1. */
static uint32_t share_of(uint32_t total, uint32_t index, uint32_t parts)
{
    return MAX(1, total / parts + (index < total % parts));
}

static InputGate *add_gate(Instance *instance, const InputGate *initial)
{
    InputGate *gate = g_memdup2(initial, sizeof *initial);

    gate->inlets = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(instance->gates, gate);
    return gate;
}

void orca_instance_add_gates(Instance *instance, const OrcaJobEntry *job)
{
    const OrcaLaneConfig *config = &instance->lane->config;
    const OrcaVertex *vertex = instance->vertex;

    instance->gates = g_ptr_array_new();
    for (uint32_t i = job->first_in[instance->index]; i < job->first_in[instance->index + 1]; i++) {
        const OrcaEdge *edge = &job->graph->edges[job->edges_in[i]];

        if (edge->direct)
            continue;
        add_gate(instance, &(InputGate){
                               .edge = job->edges_in[i],
                               .site = config->site,
                               .job = config->job,
                               .vertex = edge->from,
                               .port = edge->to_port,
                               .share = share_of(vertex->queue, instance->gates->len,
                                                 job->queued_in[instance->index]),
                               .local = orca_edge_is_local(job->graph, edge),
                           });
    }
}

static InputGate *find_gate(const Instance *instance, const OrcaLinkName *name)
{
    FOR_EACH (InputGate, gate, instance->gates) {
        if (gate->edge == name->edge && gate->site == name->from.site &&
            gate->job == name->from.job && gate->vertex == name->from.vertex)
            return gate;
    }
    return NULL;
}

static Inlet *inlet_at(const InputGate *gate, uint32_t replica)
{
    return replica < gate->inlets->len ? gate->inlets->pdata[replica] : NULL;
}

/* NULL if the directory does not have the sender's job. */
static const OrcaRoute *senders_of(const OrcaLane *lane, const InputGate *gate)
{
    const OrcaJobEntry *job = orca_directory_job(lane->config.directory, gate->site, gate->job);

    if (job == NULL || gate->vertex >= job->graph->vertex_count)
        return NULL;
    return &job->routes[job->graph->vertices[gate->vertex].unit];
}

/* A link may open before the route that shows its sender has come, so a sender that the route
 * does not show is gone only if an earlier route did. */
static gboolean sender_is_gone(const OrcaRoute *route, const OrcaEnd *from, bool *known)
{
    if (route == NULL || from->replica >= route->parallelism)
        return *known;

    const OrcaPeStatus *peer = &route->peers[from->replica];
    if (peer->pe != from->pe || peer->incarnation < from->incarnation)
        return *known;
    if (peer->incarnation > from->incarnation || peer->phase == ORCA_PHASE_FAILED)
        return TRUE;
    if (peer->phase != ORCA_PHASE_RUNNING && peer->phase != ORCA_PHASE_RETIRING)
        return *known;
    *known = true;
    return FALSE;
}

static gboolean is_superseded(const Inlet *inlet, const OrcaLinkName *name)
{
    const OrcaLinkName *present = &inlet->link.name;

    return present->from.pe == name->from.pe &&
           (present->from.incarnation > name->from.incarnation ||
            (present->from.incarnation == name->from.incarnation &&
             present->session >= name->session));
}

static OrcaLink *open_inlet(Instance *instance, InputGate *gate, const OrcaLinkName *name)
{
    uint32_t replica = name->from.replica;
    Inlet *inlet = inlet_at(gate, replica);
    bool known = false;

    if (replica >= MAX_SENDERS || (inlet != NULL && is_superseded(inlet, name)) ||
        sender_is_gone(senders_of(instance->lane, gate), &name->from, &known))
        return NULL;

    if (inlet == NULL) {
        if (replica >= gate->inlets->len)
            g_ptr_array_set_size(gate->inlets, (gint)replica + 1);
        inlet = gate->inlets->pdata[replica] = g_new0(Inlet, 1);
    }
    orca_link_forget(instance->lane, &inlet->link);
    inlet->link.name = *name;
    inlet->owner = instance;
    inlet->queue = &instance->queue;
    inlet->port = gate->port;
    inlet->outstanding = 0;
    inlet->state = LINK_NONE;
    inlet->known = known;
    inlet->final = false;
    inlet->generation = 0;
    return &inlet->link;
}

OrcaLink *orca_instance_inlet(Instance *instance, const OrcaLinkName *name, gboolean opening)
{
    InputGate *gate = find_gate(instance, name);

    if (gate == NULL && opening && name->edge == ORCA_NO_INDEX && instance->vertex->imports != NULL)
        gate = add_gate(instance, &(InputGate){.edge = ORCA_NO_INDEX,
                                               .site = name->from.site,
                                               .job = name->from.job,
                                               .vertex = name->from.vertex,
                                               .share = instance->vertex->queue});
    if (gate == NULL)
        return NULL;
    if (opening)
        return open_inlet(instance, gate, name);

    Inlet *inlet = inlet_at(gate, name->from.replica);
    if (inlet == NULL || memcmp(&inlet->link.name, name, sizeof *name) != 0)
        return NULL;
    return &inlet->link;
}

static gboolean gate_is_final(const OrcaLane *lane, const InputGate *gate)
{
    const OrcaRoute *route = senders_of(lane, gate);
    uint32_t first = gate->local ? lane->config.replica : 0;
    uint32_t end = gate->local ? first + 1 : route->parallelism;

    for (uint32_t replica = first; replica < end; replica++) {
        const Inlet *inlet = inlet_at(gate, replica);

        if (!gate->local && route->generation != 0 && !orca_peer_works(&route->peers[replica]))
            continue;
        if (inlet == NULL || !inlet->final || inlet->final_generation != route->generation)
            return FALSE;
        if (!gate->local &&
            (inlet->link.name.from.pe != route->peers[replica].pe ||
             inlet->link.name.from.incarnation != route->peers[replica].incarnation))
            return FALSE;
    }
    return route->senders > 0;
}

/* An Import never ends: another exporter may come. */
static void look_for_end(Instance *instance)
{
    if (instance->exhausted || instance->gates->len == 0 || instance->vertex->imports != NULL)
        return;
    FOR_EACH (const InputGate, gate, instance->gates)
        if (!gate_is_final(instance->lane, gate))
            return;
    instance->exhausted = true;
    instance->lane->control_due = true;
}

/* The senders that share the queue change while their links stay open. */
static void resize_window(Inlet *inlet, const InputGate *gate, uint32_t senders)
{
    inlet->window = share_of(gate->share, inlet->link.name.from.replica % senders, senders);
    inlet_schedule_flush(inlet->owner->lane, inlet);
}

void orca_instance_rewire_inlets(Instance *instance)
{
    FOR_EACH (const InputGate, gate, instance->gates) {
        const OrcaRoute *route = senders_of(instance->lane, gate);

        FOR_EACH (Inlet, inlet, gate->inlets) {
            if (inlet != NULL && sender_is_gone(route, &inlet->link.name.from, &inlet->known))
                inlet->state = LINK_CLOSED;
            if (inlet != NULL && !gate->local && route != NULL && route->generation != 0)
                resize_window(inlet, gate, MAX(route->senders, 1));
        }
    }
    look_for_end(instance);
}

void orca_instance_schedule_inlet_flushes(Instance *instance)
{
    FOR_EACH (const InputGate, gate, instance->gates) {
        FOR_EACH (Inlet, inlet, gate->inlets)
            if (inlet != NULL)
                inlet_schedule_flush(instance->lane, inlet);
    }
}

/* Those of its own job. */
uint32_t orca_instance_count_senders(const Instance *instance)
{
    uint32_t count = 0;

    FOR_EACH (const InputGate, gate, instance->gates) {
        if (gate->edge != ORCA_NO_INDEX)
            count += gate->local ? 1 : senders_of(instance->lane, gate)->senders;
    }
    return count;
}

void orca_instance_rejoin_inlets(Instance *instance)
{
    FOR_EACH (const InputGate, gate, instance->gates) {
        FOR_EACH (Inlet, inlet, gate->inlets)
            if (inlet != NULL)
                inlet->queue = &instance->queue;
    }
}

/* A link that has had no credit yet, or that is closing, brings no more tuples by the old owners.
 * What another site sends goes to the first replica whatever its key. */
gboolean orca_instance_senders_have_seen(const Instance *instance, uint32_t generation)
{
    FOR_EACH (const InputGate, gate, instance->gates) {
        FOR_EACH (const Inlet, inlet, gate->inlets) {
            if (inlet != NULL && inlet->state == LINK_OPEN && inlet->generation < generation &&
                senders_of(instance->lane, gate) != NULL)
                return FALSE;
        }
    }
    return TRUE;
}

gboolean orca_instance_inlets_closed(const Instance *instance)
{
    FOR_EACH (const InputGate, gate, instance->gates) {
        FOR_EACH (Inlet, inlet, gate->inlets) {
            if (inlet != NULL && (inlet->state == LINK_OPEN || inlet->state == LINK_CLOSING))
                return FALSE;
        }
    }
    return TRUE;
}

void orca_instance_free_inlets(Instance *instance)
{
    FOR_EACH (InputGate, gate, instance->gates) {
        FOR_EACH (Inlet, inlet, gate->inlets)
            if (inlet != NULL)
                orca_link_forget(instance->lane, &inlet->link);
        g_ptr_array_unref(gate->inlets);
        g_free(gate);
    }
    g_ptr_array_unref(instance->gates);
}

/* Tuples from a state blob take up room too, or each rescale would lengthen a full queue. */
static uint32_t present_window(const Inlet *inlet)
{
    const Instance *instance = inlet->owner;

    if (G_LIKELY(instance->restored == 0))
        return inlet->window;

    uint32_t queue = MAX(1, instance->vertex->queue);
    return (uint32_t)((uint64_t)inlet->window * (queue - MIN(queue, instance->restored)) / queue);
}

void orca_inlet_flush(OrcaLane *lane, Inlet *inlet)
{
    if (G_UNLIKELY(inlet->state != LINK_OPEN)) {
        if (inlet->state == LINK_CLOSING) {
            inlet->state = LINK_CLOSED;
            link_send(lane, &inlet->link, ORCA_MESSAGE_CLOSED, 0);
        }
        if (inlet->state != LINK_OPENING)
            return;
    }

    uint32_t window = present_window(inlet);
    uint32_t used = inlet->held + inlet->outstanding;
    if (G_LIKELY(used < window && lane->state == ORCA_LANE_RUNNING)) {
        inlet->state = LINK_OPEN;
        inlet->outstanding += window - used;
        link_send(lane, &inlet->link, ORCA_MESSAGE_CREDIT, window - used);
    }
}

G_GNUC_NO_INLINE static gboolean receive_signal(Inlet *inlet, const OrcaMessage *message)
{
    Instance *instance = inlet->owner;

    if (message->kind == ORCA_MESSAGE_FINAL) {
        inlet->final = true;
        inlet->final_generation = message->count;
        look_for_end(instance);
        return TRUE;
    }

    if (message->kind == ORCA_MESSAGE_GENERATION) {
        inlet->generation = message->count;
        return TRUE;
    }
    if (message->kind == ORCA_MESSAGE_BARRIER) {
        orca_inlet_take_barrier(inlet, message->count);
        return TRUE;
    }

    if (message->kind == ORCA_MESSAGE_OPEN) {
        const InputGate *gate = find_gate(instance, &inlet->link.name);

        inlet->window =
            share_of(gate->share, inlet->link.name.from.replica % message->count, message->count);
        inlet->state = LINK_OPENING;
    } else {
        inlet->state = LINK_CLOSING;
    }
    inlet_schedule_flush(instance->lane, inlet);
    return TRUE;
}

gboolean orca_link_receive(OrcaLink *link, const OrcaMessage *message)
{
    if (link->outgoing)
        return orca_outlet_receive((Outlet *)link, message);

    Inlet *inlet = (Inlet *)link;
    if (G_UNLIKELY(message->kind != ORCA_MESSAGE_TUPLES))
        return receive_signal(inlet, message);

    const OrcaTuple *tuple = message->data;
    ORCA_CHECK(message->count <= inlet->outstanding);
    inlet->outstanding -= message->count;
    inlet->owner->lane->config.books->received += message->count;
    for (uint32_t left = message->count; left > 0; left--, tuple = tuple_after(tuple))
        inlet_enqueue(inlet, tuple);
    return FALSE;
}

static gboolean tuples_are_valid(const Inlet *inlet, const OrcaMessage *message)
{
    const OrcaSchema *schema = orca_instance_input(inlet->owner, inlet->port);
    const OrcaTuple *tuple = message->data;
    size_t left = message->size;

    for (uint32_t i = 0; i < message->count; i++) {
        if (!orca_tuple_is_valid(tuple, left, schema))
            return FALSE;
        left -= tuple->length;
        tuple = tuple_after(tuple);
    }
    return left == 0;
}

gboolean orca_link_accepts(const OrcaLink *link, const OrcaMessage *message)
{
    if (link->outgoing) {
        const Outlet *outlet = (const Outlet *)link;
        uint32_t queue = MAX(1, outlet->fan->graph->vertices[outlet->fan->vertex].queue);

        return message->kind == ORCA_MESSAGE_CLOSED ||
               (message->kind == ORCA_MESSAGE_CREDIT && message->count <= queue - outlet->credits);
    }

    const Inlet *inlet = (const Inlet *)link;
    if (message->kind == ORCA_MESSAGE_TUPLES)
        return message->count <= inlet->outstanding && tuples_are_valid(inlet, message);
    if (message->kind == ORCA_MESSAGE_OPEN)
        return message->count > 0 && inlet->state == LINK_NONE;
    return message->kind == ORCA_MESSAGE_FINAL || message->kind == ORCA_MESSAGE_CLOSE ||
           message->kind == ORCA_MESSAGE_BARRIER || message->kind == ORCA_MESSAGE_GENERATION;
}
