/* The receiving end of a link: queues tuples, grants credits, and notices when senders end. */
#include "orca/pe/parts.h"

/* Far above any parallelism, and it bounds what a message can make a lane allocate. */
#define MOST_SENDERS (1U << 20)

/* Part `index` of `total` split `parts` ways; never nothing. */
static uint32_t share_of(uint32_t total, uint32_t index, uint32_t parts)
{
    return MAX(1, total / parts + (index < total % parts));
}

static Intake *add_intake(Instance *instance, const Intake *model)
{
    Intake *intake = g_memdup2(model, sizeof *model);

    intake->inlets = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(instance->intakes, intake);
    return intake;
}

void orca_instance_add_intakes(Instance *instance, const OrcaJobEntry *job)
{
    const OrcaLaneConfig *config = &instance->lane->config;
    const OrcaVertex *vertex = instance->vertex;

    instance->intakes = g_ptr_array_new();
    for (uint32_t i = job->first_in[instance->index]; i < job->first_in[instance->index + 1]; i++) {
        const OrcaEdge *edge = &job->graph->edges[job->edges_in[i]];

        if (edge->direct)
            continue;
        add_intake(instance, &(Intake){
                                 .edge = job->edges_in[i],
                                 .site = config->site,
                                 .job = config->job,
                                 .vertex = edge->from,
                                 .port = edge->to_port,
                                 .share = share_of(vertex->queue, instance->intakes->len,
                                                   job->queued_in[instance->index]),
                                 .local = orca_edge_is_local(job->graph, edge),
                             });
    }
}

static Intake *find_intake(const Instance *instance, const OrcaLinkName *name)
{
    for (guint i = 0; i < instance->intakes->len; i++) {
        Intake *intake = instance->intakes->pdata[i];

        if (intake->edge == name->edge && intake->site == name->from.site &&
            intake->job == name->from.job && intake->vertex == name->from.vertex)
            return intake;
    }
    return NULL;
}

static Inlet *inlet_at(const Intake *intake, uint32_t replica)
{
    return replica < intake->inlets->len ? intake->inlets->pdata[replica] : NULL;
}

/* NULL if the directory does not have the sender's job. */
static const OrcaRoute *senders_of(const OrcaLane *lane, const Intake *intake)
{
    const OrcaJobEntry *job = orca_directory_job(lane->config.directory, intake->site, intake->job);

    if (job == NULL || intake->vertex >= job->graph->vertex_count)
        return NULL;
    return &job->routes[job->graph->vertices[intake->vertex].unit];
}

/* A link may open before the route that shows its sender has come, so a sender that the route
 * does not show is gone only if an earlier route did. */
static gboolean sender_is_gone(const OrcaRoute *route, const OrcaEnd *from, bool *known)
{
    if (route == NULL || from->replica >= route->parallelism)
        return *known;

    const OrcaPeer *peer = &route->peers[from->replica];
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

static OrcaLink *open_inlet(Instance *instance, Intake *intake, const OrcaLinkName *name)
{
    uint32_t replica = name->from.replica;
    Inlet *inlet = inlet_at(intake, replica);
    bool known = false;

    if (replica >= MOST_SENDERS || (inlet != NULL && is_superseded(inlet, name)) ||
        sender_is_gone(senders_of(instance->lane, intake), &name->from, &known))
        return NULL;

    if (inlet == NULL) {
        if (replica >= intake->inlets->len)
            g_ptr_array_set_size(intake->inlets, (gint)replica + 1);
        inlet = intake->inlets->pdata[replica] = g_new0(Inlet, 1);
    }
    orca_link_forget(instance->lane, &inlet->link);
    inlet->link.name = *name;
    inlet->owner = instance;
    inlet->queue = &instance->queue;
    inlet->port = intake->port;
    inlet->outstanding = 0;
    inlet->state = LINK_NONE;
    inlet->known = known;
    inlet->final = false;
    return &inlet->link;
}

OrcaLink *orca_instance_inlet(Instance *instance, const OrcaLinkName *name, gboolean opening)
{
    Intake *intake = find_intake(instance, name);

    if (intake == NULL && opening && name->edge == ORCA_NO_INDEX &&
        instance->vertex->imports != NULL)
        intake = add_intake(instance, &(Intake){.edge = ORCA_NO_INDEX,
                                                .site = name->from.site,
                                                .job = name->from.job,
                                                .vertex = name->from.vertex,
                                                .share = instance->vertex->queue});
    if (intake == NULL)
        return NULL;
    if (opening)
        return open_inlet(instance, intake, name);

    Inlet *inlet = inlet_at(intake, name->from.replica);
    if (inlet == NULL || memcmp(&inlet->link.name, name, sizeof *name) != 0)
        return NULL;
    return &inlet->link;
}

static gboolean intake_is_final(const OrcaLane *lane, const Intake *intake)
{
    const OrcaRoute *route = senders_of(lane, intake);
    uint32_t first = intake->local ? lane->config.replica : 0;
    uint32_t end = intake->local ? first + 1 : route->parallelism;

    for (uint32_t replica = first; replica < end; replica++) {
        const Inlet *inlet = inlet_at(intake, replica);

        if (inlet == NULL || !inlet->final)
            return FALSE;
        if (!intake->local &&
            (inlet->link.name.from.pe != route->peers[replica].pe ||
             inlet->link.name.from.incarnation != route->peers[replica].incarnation))
            return FALSE;
    }
    return TRUE;
}

/* An Import never ends: another exporter may come. */
static void look_for_end(Instance *instance)
{
    if (instance->dry || instance->intakes->len == 0 || instance->vertex->imports != NULL)
        return;
    for (guint i = 0; i < instance->intakes->len; i++)
        if (!intake_is_final(instance->lane, instance->intakes->pdata[i]))
            return;
    instance->dry = true;
    instance->lane->chores = true;
}

void orca_instance_rewire_inlets(Instance *instance)
{
    for (guint i = 0; i < instance->intakes->len; i++) {
        const Intake *intake = instance->intakes->pdata[i];
        const OrcaRoute *route = senders_of(instance->lane, intake);

        for (uint32_t replica = 0; replica < intake->inlets->len; replica++) {
            Inlet *inlet = inlet_at(intake, replica);

            if (inlet != NULL && sender_is_gone(route, &inlet->link.name.from, &inlet->known))
                inlet->state = LINK_CLOSED;
        }
    }
    look_for_end(instance);
}

void orca_instance_owe(Instance *instance)
{
    for (guint i = 0; i < instance->intakes->len; i++) {
        const Intake *intake = instance->intakes->pdata[i];

        for (uint32_t replica = 0; replica < intake->inlets->len; replica++)
            if (inlet_at(intake, replica) != NULL)
                inlet_list(instance->lane, inlet_at(intake, replica));
    }
}

/* Those of its own job. */
uint32_t orca_instance_count_senders(const Instance *instance)
{
    uint32_t count = 0;

    for (guint i = 0; i < instance->intakes->len; i++) {
        const Intake *intake = instance->intakes->pdata[i];

        if (intake->edge != ORCA_NO_INDEX)
            count += intake->local ? 1 : senders_of(instance->lane, intake)->parallelism;
    }
    return count;
}

void orca_instance_rejoin_inlets(Instance *instance)
{
    for (guint i = 0; i < instance->intakes->len; i++) {
        const Intake *intake = instance->intakes->pdata[i];

        for (uint32_t replica = 0; replica < intake->inlets->len; replica++)
            if (inlet_at(intake, replica) != NULL)
                inlet_at(intake, replica)->queue = &instance->queue;
    }
}

gboolean orca_instance_inlets_closed(const Instance *instance)
{
    for (guint i = 0; i < instance->intakes->len; i++) {
        const Intake *intake = instance->intakes->pdata[i];

        for (uint32_t replica = 0; replica < intake->inlets->len; replica++) {
            const Inlet *inlet = inlet_at(intake, replica);

            if (inlet != NULL && (inlet->state == LINK_OPEN || inlet->state == LINK_CLOSING))
                return FALSE;
        }
    }
    return TRUE;
}

void orca_instance_free_inlets(Instance *instance)
{
    for (guint i = 0; i < instance->intakes->len; i++) {
        Intake *intake = instance->intakes->pdata[i];

        for (uint32_t replica = 0; replica < intake->inlets->len; replica++)
            if (inlet_at(intake, replica) != NULL)
                orca_link_forget(instance->lane, &inlet_at(intake, replica)->link);
        g_ptr_array_unref(intake->inlets);
        g_free(intake);
    }
    g_ptr_array_unref(instance->intakes);
}

/* Tuples from a parcel take up room too, or each rescale would lengthen a full queue. */
static uint32_t present_window(const Inlet *inlet)
{
    const Instance *instance = inlet->owner;

    if (G_LIKELY(instance->inherited == 0))
        return inlet->window;

    uint32_t queue = MAX(1, instance->vertex->queue);
    return (uint32_t)((uint64_t)inlet->window * (queue - MIN(queue, instance->inherited)) / queue);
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
        look_for_end(instance);
        return TRUE;
    }

    if (message->kind == ORCA_MESSAGE_BARRIER) {
        orca_inlet_take_barrier(inlet, message->count);
        return TRUE;
    }

    if (message->kind == ORCA_MESSAGE_OPEN) {
        const Intake *intake = find_intake(instance, &inlet->link.name);

        inlet->window =
            share_of(intake->share, inlet->link.name.from.replica % message->count, message->count);
        inlet->state = LINK_OPENING;
    } else {
        inlet->state = LINK_CLOSING;
    }
    inlet_list(instance->lane, inlet);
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

static gboolean tuples_are_sound(const Inlet *inlet, const OrcaMessage *message)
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
        return message->count <= inlet->outstanding && tuples_are_sound(inlet, message);
    if (message->kind == ORCA_MESSAGE_OPEN)
        return message->count > 0 && inlet->state == LINK_NONE;
    return message->kind == ORCA_MESSAGE_FINAL || message->kind == ORCA_MESSAGE_CLOSE ||
           message->kind == ORCA_MESSAGE_BARRIER;
}
