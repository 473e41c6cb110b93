/* Carries links' messages: at once within a host, through the sender's uplink between hosts, and
 * over a WAN link between sites. */
#include "sim/tuple/tuple.h"

typedef struct Wire Wire;

/* The path to one end of a link. The other end's `transport` points here. */
typedef struct {
    OrcaLink *link; /* NULL before that end exists, and once it is gone */
    Worker *worker;
    Host *via; /* whose uplink leads there; NULL if it takes no time */
    Wire *wire;
    WanLink *wan_link; /* in place of that uplink, between sites */
} Path;

struct Wire {
    Path to_receiver;
    Path to_sender;
    uint32_t holders; /* its ends, and the packets on it */
    OrcaLinkName name;
    WanStream *stream; /* between sites */
    uint32_t bridge;   /* the count of that stream's `bridges` while its own is open */
};

/* Followed by the message's data. */
typedef struct {
    int64_t arrival_ns;
    Path *path;
    OrcaMessageKind kind;
    uint32_t count;
    size_t size;
} Packet;

static void release_wire(Wire *wire)
{
    if (--wire->holders == 0)
        g_free(wire);
}

void network_forget(G_GNUC_UNUSED void *world, OrcaLink *link)
{
    Wire *wire = ((Path *)link->transport)->wire;

    (link->outgoing ? &wire->to_sender : &wire->to_receiver)->link = NULL;
    release_wire(wire);
}

static Worker *worker_at(const SimEngine *engine, const OrcaEnd *end)
{
    Process *process = process_find(engine, end->site, end->pe, end->incarnation);

    if (process == NULL)
        return NULL;
    return &process->workers[process->job->entry->graph->vertices[end->vertex].lane];
}

static void open_wire(Worker *sender, OrcaLink *link)
{
    const OrcaPlatform *platform = sender->process->platform;
    Worker *receiver = worker_at(sender->engine, &link->name.to);
    Wire *wire = g_new(Wire, 1);
    const OrcaEnd *to = &link->name.to;

    *wire =
        (Wire){{NULL, receiver, .wire = wire}, {link, sender, .wire = wire}, 1, .name = link->name};
    if (to->site != link->name.from.site) {
        wire->to_receiver.via = wire->to_sender.via = sender->host;
        wire->to_receiver.wan_link = wan_link_get(sender->engine, link->name.from.site, to->site);
        wire->to_sender.wan_link = wan_link_get(sender->engine, to->site, link->name.from.site);
        wire->stream = wan_stream_get(sender->engine, to->site, to->job, to->vertex);
        wire->bridge = wire->stream->bridges;
    } else if (receiver != NULL && receiver->host != sender->host &&
               (platform->latency_ns > 0 || platform->bandwidth_bytes_per_s > 0)) {
        wire->to_receiver.via = sender->host;
        wire->to_sender.via = receiver->host;
    }
    link->transport = &wire->to_receiver;
}

static void accept_wire(SimEngine *engine, Wire *wire)
{
    Worker *receiver = worker_at(engine, &wire->name.to);
    OrcaLink *link =
        receiver != NULL ? orca_lane_link(receiver->lane, &wire->name, ORCA_MESSAGE_OPEN) : NULL;

    if (link == NULL)
        return;
    wire->to_receiver.link = link;
    wire->holders++;
    link->transport = &wire->to_sender;
    if (wire->to_sender.via == NULL) {
        link->opposite = wire->to_sender.link;
        link->opposite->opposite = link;
    }
}

static inline void deliver(SimEngine *engine, const Path *path, const OrcaMessage *message)
{
    Worker *worker = path->worker;

    if (G_UNLIKELY(path->link == NULL)) {
        if (message->kind == ORCA_MESSAGE_OPEN)
            accept_wire(engine, path->wire);
        if (message->kind == ORCA_MESSAGE_TUPLES)
            engine->stats.books.lost += message->count;
        if (path->link == NULL)
            return;
    }

    if (G_UNLIKELY(orca_link_receive(path->link, message))) {
        worker->needs_flush = true;
        worker_wake(worker);
    } else if (message->kind == ORCA_MESSAGE_TUPLES && worker->phase == WORKER_IDLE) {
        worker_wake(worker);
    }
}

static const Packet *packet_after(const Packet *packet)
{
    return (const Packet *)((const uint8_t *)(packet + 1) + packet->size);
}

static void deliver_first(SimEngine *engine, Uplink *uplink)
{
    Fifo *packets = &uplink->packets;
    const Packet *packet = (const Packet *)packets->head;

    fifo_pop(packets, 1, sizeof *packet + packet->size);
    alarm_set(&uplink->alarm, packets->count > 0
                                  ? MAX(((const Packet *)packets->head)->arrival_ns, engine->now_ns)
                                  : NEVER_NS);
    deliver(engine, packet->path,
            &(OrcaMessage){packet->kind, packet->count, packet->size, packet + 1});
    release_wire(packet->path->wire);
}

static void fire(Alarm *alarm)
{
    Host *host = OWNER_OF(alarm, Host, uplink.alarm);

    deliver_first(host->engine, &host->uplink);
}

static void fire_wan_link(Alarm *alarm)
{
    WanLink *wan_link = OWNER_OF(alarm, WanLink, uplink.alarm);

    deliver_first(wan_link->engine, &wan_link->uplink);
}

void wan_link_update(WanLink *wan_link)
{
    Uplink *uplink = &wan_link->uplink;

    if (uplink->alarm.fire == NULL)
        calendar_add(&wan_link->engine->calendar, &uplink->alarm, fire_wan_link);
    alarm_set(&uplink->alarm, wan_link->cut || uplink->packets.count == 0
                                  ? NEVER_NS
                                  : MAX(((const Packet *)uplink->packets.head)->arrival_ns,
                                        wan_link->engine->now_ns));
}

static void enqueue(Uplink *uplink, Path *path, const OrcaMessage *message, int64_t arrival_ns)
{
    Packet *packet = fifo_push(&uplink->packets, sizeof *packet + message->size);

    uplink->last_arrival_ns = CLAMP(arrival_ns, uplink->last_arrival_ns, NEVER_NS);
    *packet = (Packet){uplink->last_arrival_ns, path, message->kind, message->count, message->size};
    if (message->size > 0)
        memcpy(packet + 1, message->data, message->size);
    path->wire->holders++;
}

static void transmit_over_wan(Path *path, const OrcaMessage *message, uint32_t bytes)
{
    WanLink *wan_link = path->wan_link;
    int64_t now_ns = wan_link->engine->now_ns;
    WanTimes times = wan_send(wan_link->engine->wan, (WanRoute){wan_link->from, wan_link->to},
                              WAN_TUPLES, bytes, now_ns);

    if (message->kind == ORCA_MESSAGE_TUPLES)
        wan_meter_add(&path->wire->stream->meter, (WanTraffic){1, bytes}, times.leaves_ns, now_ns);
    enqueue(&wan_link->uplink, path, message, times.arrives_ns);
    if (wan_link->uplink.packets.count == 1)
        wan_link_update(wan_link);
}

/* Tuples whose bridge has closed meanwhile do not cross. */
static void fire_shaper(Alarm *alarm)
{
    WanLink *queue = OWNER_OF(alarm, WanLink, uplink.alarm);
    SimEngine *engine = queue->engine;
    const Packet *packet = (const Packet *)queue->uplink.packets.head;
    Wire *wire = packet->path->wire;
    gboolean is_tuple = packet->kind == ORCA_MESSAGE_TUPLES;
    uint32_t bytes = is_tuple ? ((const OrcaTuple *)(packet + 1))->bytes : 0;

    fifo_pop(&queue->uplink.packets, 1, sizeof *packet + packet->size);
    if (is_tuple && wire->bridge != wire->stream->bridges) {
        engine->stats.books.lost++;
    } else {
        wan_shaper_pass(&queue->shaper, bytes, engine->now_ns);
        transmit_over_wan(packet->path,
                          &(OrcaMessage){packet->kind, packet->count, packet->size, packet + 1},
                          bytes);
    }
    alarm_set(alarm, queue->uplink.packets.count > 0 ? MAX(queue->shaper.free_ns, engine->now_ns)
                                                     : NEVER_NS);
    release_wire(wire);
}

static void shape(WanLink *queue, Path *path, const OrcaMessage *message)
{
    Uplink *uplink = &queue->uplink;

    enqueue(uplink, path, message, 0);
    if (uplink->alarm.fire == NULL)
        calendar_add(&queue->engine->calendar, &uplink->alarm, fire_shaper);
    if (uplink->packets.count == 1)
        alarm_set(&uplink->alarm, MAX(queue->shaper.free_ns, queue->engine->now_ns));
}

int64_t uplink_occupy(Host *host, uint64_t bytes)
{
    Uplink *uplink = &host->uplink;
    double bytes_per_s = host->platform->bandwidth_bytes_per_s;
    int64_t now_ns = host->engine->now_ns;

    uplink->behind_ns = MAX(0, uplink->behind_ns - (double)(now_ns - uplink->queued_ns));
    uplink->queued_ns = now_ns;
    if (bytes_per_s > 0)
        uplink->behind_ns += (double)bytes * (double)NS_PER_S / bytes_per_s;
    return now_ns + (int64_t)MIN(uplink->behind_ns + 0.5, (double)NEVER_NS / 4);
}

/* A message waits its turn on the uplink, takes its time there, and then the latency. */
static void transmit(Path *path, const OrcaMessage *message, uint32_t bytes)
{
    Host *host = path->via;
    Uplink *uplink = &host->uplink;

    if (path->wan_link != NULL) {
        WanLink *shaper = path == &path->wire->to_receiver ? path->wire->stream->shaper : NULL;

        if (shaper != NULL)
            shape(shaper, path, message);
        else
            transmit_over_wan(path, message, bytes);
        return;
    }
    enqueue(uplink, path, message, uplink_occupy(host, bytes) + host->platform->latency_ns);
    if (uplink->alarm.fire == NULL)
        calendar_add(&host->engine->calendar, &uplink->alarm, fire);
    if (uplink->packets.count == 1)
        alarm_set(&uplink->alarm, uplink->last_arrival_ns);
}

G_GNUC_NO_INLINE static void transmit_singly(Path *path, const OrcaMessage *message)
{
    const OrcaTuple *tuple = message->data;

    if (message->kind != ORCA_MESSAGE_TUPLES) {
        transmit(path, message, 0);
        return;
    }
    for (uint32_t i = 0; i < message->count; i++, tuple = tuple_after(tuple))
        transmit(path, &(OrcaMessage){ORCA_MESSAGE_TUPLES, 1, tuple->length, tuple}, tuple->bytes);
}

void network_send(void *world, OrcaLink *link, const OrcaMessage *message)
{
    Worker *sender = world;

    if (G_UNLIKELY(link->transport == NULL))
        open_wire(sender, link);

    Path *path = link->transport;
    if (path->via == NULL)
        deliver(sender->engine, path, message);
    else
        transmit_singly(path, message);
}

uint64_t uplink_inspect(const Uplink *uplink, int64_t *oldest_ns)
{
    const Packet *packet = (const Packet *)uplink->packets.head;
    uint64_t tuples = 0;

    for (uint32_t i = 0; i < uplink->packets.count; i++, packet = packet_after(packet)) {
        if (packet->kind == ORCA_MESSAGE_TUPLES) {
            tuples++;
            *oldest_ns = MIN(*oldest_ns, ((const OrcaTuple *)(packet + 1))->due_ns);
        }
    }
    return tuples;
}

void uplink_clear(Uplink *uplink)
{
    const Packet *packet = (const Packet *)uplink->packets.head;

    for (uint32_t i = 0; i < uplink->packets.count; i++, packet = packet_after(packet))
        release_wire(packet->path->wire);
    fifo_clear(&uplink->packets);
}
