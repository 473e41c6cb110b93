/* Carries a lane's link messages: one inlet for all that it gets, and an outlet per lane that it
 * sends to. */
#include "runtime/pe/pe.h"

#include "runtime/wire/batch.h"

/* A run of tuples is cut into messages, and these into batches, of about this size. */
#define BATCH_BYTES ((size_t)4 << 20)

typedef struct Peer Peer;

typedef struct {
    Peer *peer;
    char *endpoint;
    void *socket;       /* made when it is first needed */
    GPtrArray *batches; /* of GByteArray; the first is kept for the next time */
    uint64_t bytes;     /* on the modelled network */
    int64_t arrive_ns;
    gboolean unsent;
} Outlet;

struct Peer {
    uint64_t key;
    PeerBalance sent;
    gboolean far; /* on another host */
    guint lane_count;
    Outlet outlets[];
};

static uint64_t peer_key(uint32_t pe, uint32_t incarnation)
{
    return (uint64_t)pe << 32 | (pe == GATEWAY_PE ? 0 : incarnation);
}

static Peer *find_peer(const Worker *worker, uint32_t pe, uint32_t incarnation)
{
    uint64_t key = peer_key(pe, incarnation);

    return g_hash_table_lookup(worker->peers, &key);
}

static void close_peer(Worker *worker, Peer *peer, int linger_ms)
{
    for (Outlet *outlet = peer->outlets; outlet < peer->outlets + peer->lane_count; outlet++) {
        if (outlet->unsent)
            g_ptr_array_remove(worker->unsent, outlet);
        network_close(outlet->socket, linger_ms);
        g_clear_pointer(&outlet->batches, g_ptr_array_unref);
        g_free(outlet->endpoint);
    }
}

gboolean links_open(Worker *worker, GError **error)
{
    const PeProcess *process = worker->process;
    const Bootstrap *bootstrap = process->context.bootstrap;
    g_autofree char *wanted =
        process->keys ? g_strdup_printf("tcp://%s:*", bootstrap->host_address)
                      : g_strdup_printf("ipc://%s/%u.%u.%u", bootstrap->host_folder, process->pe,
                                        process->incarnation, worker->number);

    worker->peers = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
    worker->unsent = g_ptr_array_new();
    if (bootstrap->gateway)
        links_learn(worker, &(Address){GATEWAY_PE, 0, process->start.host,
                                       (const char *const[]){bootstrap->gateway, NULL}});
    worker->inlet = network_listen(process->context.network, ZMQ_PULL, wanted, process->keys,
                                   &worker->endpoint, error);
    return worker->inlet != NULL;
}

void links_close(Worker *worker, int linger_ms)
{
    if (!worker->peers)
        return;
    FOR_EACH_IN_TABLE (Peer, peer, worker->peers) {
        if (peer->sent.balance != 0)
            g_array_append_val(worker->balances, peer->sent);
        close_peer(worker, peer, linger_ms);
    }
    g_clear_pointer(&worker->peers, g_hash_table_unref);
    g_ptr_array_unref(worker->unsent);
    g_queue_clear_full(&worker->arrivals, g_free);
    network_close(worker->inlet, 0);
}

void links_learn(Worker *worker, const Address *address)
{
    Peer *peer = find_peer(worker, address->pe, address->incarnation);

    if (peer && !address->endpoints) {
        close_peer(worker, peer, 0);
        g_hash_table_remove(worker->peers, &peer->key);
    }
    if (peer || !address->endpoints)
        return;

    guint lane_count = g_strv_length((char **)address->endpoints);
    peer = g_malloc0(sizeof *peer + lane_count * sizeof(Outlet));
    peer->key = peer_key(address->pe, address->incarnation);
    peer->sent = (PeerBalance){address->pe, address->incarnation, 0};
    peer->far = address->host != worker->process->start.host;
    peer->lane_count = lane_count;
    for (guint lane = 0; lane < lane_count; lane++)
        peer->outlets[lane] =
            (Outlet){.peer = peer, .endpoint = g_strdup(address->endpoints[lane])};
    g_hash_table_insert(worker->peers, &peer->key, peer);
}

/* NULL for a PE that is gone. */
static Outlet *find_outlet(const Worker *worker, const OrcaEnd *end)
{
    const OrcaJobEntry *job = orca_directory_job(worker->directory, end->site, end->job);
    Peer *peer = find_peer(worker, end->pe, end->incarnation);

    if (peer && end->pe == GATEWAY_PE)
        return peer->outlets;
    if (!job || !peer || end->vertex >= job->graph->vertex_count)
        return NULL;

    uint32_t lane = job->graph->vertices[end->vertex].lane;
    return lane < peer->lane_count ? &peer->outlets[lane] : NULL;
}

static void add_to_batch(Worker *worker, Outlet *outlet, const OrcaLinkName *name,
                         const OrcaMessage *message)
{
    if (!outlet->batches)
        outlet->batches = g_ptr_array_new_with_free_func((GDestroyNotify)g_byte_array_unref);
    if (!outlet->unsent)
        g_ptr_array_add(worker->unsent, outlet);
    outlet->unsent = TRUE;

    GPtrArray *batches = outlet->batches;
    if (batches->len == 0 || ((GByteArray *)batches->pdata[batches->len - 1])->len >= BATCH_BYTES)
        g_ptr_array_add(batches, g_byte_array_new());
    wire_batch_add(batches->pdata[batches->len - 1], name, message);
}

static void add_one_by_one(Worker *worker, Outlet *outlet, const OrcaLinkName *name,
                           const OrcaMessage *message)
{
    OrcaMessage part = {.kind = ORCA_MESSAGE_TUPLES, .data = message->data};

    for (uint32_t i = 0; i < message->count; i++) {
        const OrcaTuple *tuple = (const OrcaTuple *)((const char *)part.data + part.size);

        outlet->bytes += tuple->bytes;
        part.count++;
        part.size += tuple->length;
        if (part.size >= BATCH_BYTES || i + 1 == message->count) {
            add_to_batch(worker, outlet, name, &part);
            part = (OrcaMessage){.kind = part.kind, .data = (const char *)part.data + part.size};
        }
    }
}

void links_send(void *world, OrcaLink *link, const OrcaMessage *message)
{
    Worker *worker = world;
    Outlet *outlet = find_outlet(worker, link->outgoing ? &link->name.to : &link->name.from);
    gboolean tuples = message->kind == ORCA_MESSAGE_TUPLES;

    if (!outlet)
        return;
    if (tuples)
        outlet->peer->sent.balance += message->count;
    if (tuples &&
        (message->size > BATCH_BYTES || worker->process->platform->bandwidth_bytes_per_s > 0))
        add_one_by_one(worker, outlet, &link->name, message);
    else
        add_to_batch(worker, outlet, &link->name, message);
}

/* The PEs of a host share its outgoing link. */
int64_t links_leave_host_ns(const Worker *worker, uint64_t bytes)
{
    double bytes_per_s = worker->process->platform->bandwidth_bytes_per_s;
    _Atomic int64_t *free_ns = &worker->process->host->link_free_ns;
    int64_t before_ns = atomic_load(free_ns);
    int64_t after_ns;

    if (bytes_per_s == 0 || bytes == 0)
        return worker->now_ns;
    do
        after_ns = MAX(before_ns, worker->now_ns) +
                   (int64_t)((double)bytes / bytes_per_s * (double)NS_PER_S);
    while (!atomic_compare_exchange_weak(free_ns, &before_ns, after_ns));
    return after_ns;
}

static void transmit(Worker *worker, Outlet *outlet)
{
    const PeProcess *process = worker->process;
    const OrcaPlatform *platform = process->platform;
    g_autoptr(GError) error = NULL;

    if (outlet->peer->far && (platform->latency_ns > 0 || platform->bandwidth_bytes_per_s > 0)) {
        int64_t arrive_ns = links_leave_host_ns(worker, outlet->bytes) + platform->latency_ns;

        outlet->arrive_ns = MAX(outlet->arrive_ns, arrive_ns);
    }
    if (!outlet->socket)
        outlet->socket = network_connect(process->context.network, ZMQ_PUSH, outlet->endpoint,
                                         process->keys, &error);
    if (error)
        orca_lane_fail(worker->lane, ((Replica *)worker->replicas->pdata[0])->number,
                       error->message);

    for (guint i = 0; outlet->socket && i < outlet->batches->len; i++) {
        GByteArray *batch = g_ptr_array_index(outlet->batches, i);

        wire_batch_seal(batch, worker->sequence, worker->now_ns, outlet->arrive_ns);
        while (zmq_send(outlet->socket, batch->data, batch->len, ZMQ_DONTWAIT) < 0 &&
               errno == EINTR)
            continue;
    }
    g_ptr_array_set_size(outlet->batches, 1);
    g_byte_array_set_size(outlet->batches->pdata[0], 0);
    outlet->bytes = 0;
    outlet->unsent = FALSE;
}

void links_transmit(Worker *worker)
{
    for (guint i = 0; i < worker->unsent->len; i++)
        transmit(worker, g_ptr_array_index(worker->unsent, i));
    g_ptr_array_set_size(worker->unsent, 0);
}

static void deliver_message(Worker *worker, const BatchHeader *batch, const OrcaLinkName *name,
                            const OrcaMessage *message)
{
    OrcaLink *link = orca_lane_link(worker->lane, name, message->kind);

    if (link && !orca_link_accepts(link, message)) {
        network_refuse(worker->process->context.network, "a link's message",
                       "it is malformed, or over its credit");
        return;
    }
    if (link)
        orca_link_receive(link, message);
    if (message->kind != ORCA_MESSAGE_TUPLES)
        return;
    if (!link) {
        worker->books.received += message->count;
        worker->books.lost += message->count;
    }

    Peer *peer = find_peer(worker, name->from.pe, name->from.incarnation);
    if (peer)
        peer->sent.balance -= message->count;

    /* A lane that was in a step would add that step's time to the link's. */
    if (peer && peer->far && worker->just_woken)
        pe_measure(worker, &worker->latency_measures,
                   (double)MAX(worker->now_ns - batch->sent_ns, 0));
}

/* In order of arrival time, and among equals as they came, which keeps each sender's order. */
static void hold_back(Worker *worker, BatchHeader *batch)
{
    GList *before = worker->arrivals.tail;

    while (before && ((BatchHeader *)before->data)->arrive_ns > batch->arrive_ns)
        before = before->prev;
    g_queue_insert_after(&worker->arrivals, before, batch);
}

static void drain_inlet(Worker *worker)
{
    zmq_msg_t frame;

    zmq_msg_init(&frame);
    while (zmq_msg_recv(&frame, worker->inlet, ZMQ_DONTWAIT) >= 0) {
        void *aligned = g_memdup2(zmq_msg_data(&frame), zmq_msg_size(&frame));
        const char *why = wire_batch_check(aligned, zmq_msg_size(&frame));

        if (why) {
            network_refuse(worker->process->context.network, "a frame", why);
            g_free(aligned);
        } else {
            hold_back(worker, aligned);
        }
    }
    zmq_msg_close(&frame);
}

int64_t links_next_ns(const Worker *worker)
{
    const BatchHeader *batch = worker->arrivals.head ? worker->arrivals.head->data : NULL;

    return batch && batch->sequence <= worker->sequence ? batch->arrive_ns : NEVER_NS;
}

void links_receive(Worker *worker)
{
    int64_t began_ns = clock_real_ns();

    drain_inlet(worker);
    while (links_next_ns(worker) <= worker->now_ns) {
        g_autofree BatchHeader *batch = g_queue_pop_head(&worker->arrivals);
        const OrcaLinkName *name;
        OrcaMessage message;
        size_t offset = 0;

        while ((name = wire_batch_next(batch, &offset, &message)))
            deliver_message(worker, batch, name, &message);
    }
    worker->just_woken = FALSE;
    worker->time_use.receiving_wall_ns += clock_real_ns() - began_ns;
}
