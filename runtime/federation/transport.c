/* One socket that all other sites send to, one to each of them, and the queues in between. */
#include "runtime/federation/transport.h"

#include "base/each.h"
#include "base/hash.h"
#include "runtime/process/clock.h"
#include "runtime/wire/message.h"

#define PING_MS 25
#define PINGS_SKIPPED_WHILE_RUNNING 9
#define MAX_UNANSWERED 8
#define MAX_AT_ONCE 256
#define MAX_QUEUED_BYTES ((size_t)1 << 30)
#define MAX_SPOOFED_SENDERS 100
#define MAX_SPOOFED_NAME_LENGTH 64

/* A network that heals delivers all that TCP kept. A simulated partition would have lost those. */
#define STALE_REAL_NS (3 * NS_PER_S)

typedef struct {
    WanFrame *frame;
    uint64_t bytes;
} Queued;

typedef struct {
    Transport *transport;
    WalInput *input;
    Keyring *keys;
    void *socket; /* NULL for this site, and for one that is not listed */
    gboolean cut;
    guint unanswered;
    int64_t pinged_ns;
    GQueue unsent;                   /* of Queued, by its bytes on the link */
    GQueue arrivals[WAN_KIND_COUNT]; /* of Queued, by its size */
    size_t queued_bytes;
} RemoteSite;

struct Transport {
    const OrcaSetup *setup;
    const GArray *peers;
    uint32_t own;
    double speed;
    uint64_t config_hash;
    TransportHooks hooks;
    WriteAheadLog *wal;
    WalInput *spoofing;
    Wan *wan;
    StartSync *sync;
    Network *network;
    Keyring *keys;
    void *listener;
    guint watch;
    guint pinger;
    guint pings;
    GHashTable *spoofed_senders;
    RemoteSite remotes[];
};

static void free_queued(void *queued)
{
    orca_unpacked_free(((Queued *)queued)->frame);
    g_free(queued);
}

static WanKind kind_of(const WanFrame *frame)
{
    if (frame->kind == WAN_FRAME_MESSAGE)
        return WAN_MESSAGES;
    return frame->kind == WAN_FRAME_BULK ? WAN_COPIES : WAN_TUPLES;
}

static GBytes *encode(const Transport *transport, WanFrame frame)
{
    frame.name = peers_site_name(transport->setup, transport->own);
    frame.config_hash = transport->config_hash;
    return wan_frame_encode(&frame);
}

static void transmit(const Transport *transport, uint32_t site, WanFrame frame)
{
    g_autoptr(GBytes) encoded = encode(transport, frame);

    if (transport->remotes[site].socket)
        message_send_frame(transport->remotes[site].socket, NULL, encoded);
}

gboolean transport_reaches(const Transport *transport, uint32_t site)
{
    return !transport->remotes[site].cut &&
           start_sync_is_present(transport->sync, site, clock_real_ns());
}

typedef struct {
    const Transport *transport;
    uint32_t site;
    gboolean waits; /* for a site that is not there */
    GBytes *encoded;
} Outgoing;

static void send_outgoing(void *data)
{
    const Outgoing *outgoing = data;
    void *socket = outgoing->transport->remotes[outgoing->site].socket;

    if (socket && (outgoing->waits || transport_reaches(outgoing->transport, outgoing->site)))
        message_send_frame(socket, NULL, outgoing->encoded);
}

static void free_outgoing(void *outgoing)
{
    g_bytes_unref(((Outgoing *)outgoing)->encoded);
    g_free(outgoing);
}

/* Credits bound the tuples that wait for a site that is gone. Nothing bounds messages. A message
 * may make a promise, which the site must remember even if its machine fails. */
static void send_on_link(Transport *transport, uint32_t site, WanFrame frame, int64_t now_ns)
{
    gboolean of_bridge = kind_of(&frame) == WAN_TUPLES;

    if (frame.arrive_ns >= transport->setup->duration_ns)
        return;
    if (!of_bridge)
        wal_sync(transport->wal);

    Outgoing outgoing = {transport, site, of_bridge || now_ns == 0, encode(transport, frame)};
    wal_at_most_once(transport->wal, send_outgoing, g_memdup2(&outgoing, sizeof outgoing),
                     free_outgoing);
}

int64_t transport_send(Transport *transport, uint32_t site, WanFrame frame, uint64_t bytes,
                       int64_t now_ns)
{
    RemoteSite *remote = &transport->remotes[site];
    WanKind kind = kind_of(&frame);
    const char *why = NULL;

    if (remote->cut && kind == WAN_TUPLES) {
        g_autoptr(GBytes) encoded = encode(transport, frame);
        Queued queued = {wan_frame_decode(encoded, &why), bytes};

        g_queue_push_tail(&remote->unsent, g_memdup2(&queued, sizeof queued));
    }
    if (remote->cut)
        return now_ns;

    WanTimes times =
        wan_send(transport->wan, (WanRoute){transport->own, site}, kind, bytes, now_ns);
    frame.arrive_ns = times.arrives_ns;
    send_on_link(transport, site, frame, now_ns);
    return times.leaves_ns;
}

void transport_send_copy(Transport *transport, uint32_t site, GBytes *message, const char *name,
                         uint64_t bytes, int64_t now_ns)
{
    wan_send_copy(transport->wan, (WanRoute){transport->own, site}, message, name, bytes, now_ns);
}

static int64_t next_copy_ns(const Transport *transport, uint32_t *site)
{
    int64_t first_ns = NEVER_NS;

    for (uint32_t i = 0; i < transport->peers->len; i++) {
        int64_t leaves_ns = i == transport->own
                                ? NEVER_NS
                                : wan_next_copy_ns(transport->wan, (WanRoute){transport->own, i});

        if (leaves_ns < first_ns) {
            first_ns = leaves_ns;
            *site = i;
        }
    }
    return first_ns;
}

static void release_copy(Transport *transport, uint32_t site, int64_t now_ns)
{
    g_autoptr(WanCopy) copy =
        wan_take_copy(transport->wan, (WanRoute){transport->own, site}, now_ns);

    send_on_link(
        transport, site,
        (WanFrame){WAN_FRAME_BULK, .arrive_ns = copy->times.arrives_ns, .bytes = copy->message},
        now_ns);
    transport->hooks.report_copy(transport->hooks.data, site, copy);
}

void transport_finish(Transport *transport, int64_t now_ns)
{
    for (uint32_t site = 0; next_copy_ns(transport, &site) < NEVER_NS;)
        release_copy(transport, site, now_ns);
}

void transport_cut(Transport *transport, uint32_t site, gboolean cut, int64_t now_ns)
{
    RemoteSite *remote = &transport->remotes[site];

    remote->cut = cut;
    for (Queued *queued; !cut && (queued = g_queue_pop_head(&remote->unsent)); free_queued(queued))
        transport_send(transport, site, *queued->frame, queued->bytes, now_ns);
}

/* The queue whose head is due first; NULL if all are empty or stalled. */
static const GQueue *first_queue(const Transport *transport, uint32_t *site, int64_t *due_ns)
{
    const GQueue *first = NULL;

    *due_ns = NEVER_NS;
    for (uint32_t i = 0; i < transport->peers->len; i++) {
        for (int kind = 0; kind < WAN_KIND_COUNT; kind++) {
            const GQueue *queue = &transport->remotes[i].arrivals[kind];
            const Queued *queued = queue->head ? queue->head->data : NULL;

            if (!queued || (kind == WAN_TUPLES && transport->remotes[i].cut) ||
                queued->frame->arrive_ns >= *due_ns)
                continue;
            first = queue;
            *site = i;
            *due_ns = queued->frame->arrive_ns;
        }
    }
    return first;
}

int64_t transport_next_ns(const Transport *transport)
{
    uint32_t site;
    int64_t due_ns;

    first_queue(transport, &site, &due_ns);

    int64_t leaves_ns = next_copy_ns(transport, &site);
    return MIN(due_ns, leaves_ns);
}

void transport_deliver(Transport *transport, int64_t now_ns)
{
    uint32_t site = 0;
    int64_t due_ns;
    uint32_t receiver = 0;
    GQueue *queue = (GQueue *)first_queue(transport, &site, &due_ns);

    if (next_copy_ns(transport, &receiver) <= due_ns) {
        release_copy(transport, receiver, now_ns);
        return;
    }

    Queued *queued = g_queue_pop_head(queue);
    gboolean stale = (double)(now_ns - due_ns) > (double)STALE_REAL_NS * transport->speed;

    transport->remotes[site].queued_bytes -= queued->bytes;
    if (kind_of(queued->frame) == WAN_TUPLES || !(stale || transport->remotes[site].cut))
        transport->hooks.deliver(transport->hooks.data, site, queued->frame);
    free_queued(queued);
}

void transport_refuse(Transport *transport, uint32_t site, const char *why)
{
    g_autofree char *what =
        g_strconcat("a frame of site ", peers_site_name(transport->setup, site), NULL);

    network_refuse(transport->network, what, why);
}

guint transport_refusals(Transport *transport)
{
    return network_refusals(transport->network);
}

static void report_spoofed_sender(Transport *transport, const char *claimed, const char *how)
{
    g_autofree char *cut = g_strndup(claimed, MAX_SPOOFED_NAME_LENGTH);
    g_autofree char *shown = g_strescape(cut, NULL);

    g_autofree char *both = g_strconcat(shown, "\n", how, NULL);
    g_autoptr(GBytes) bytes = g_bytes_new(both, strlen(both));

    if (g_hash_table_size(transport->spoofed_senders) < MAX_SPOOFED_SENDERS &&
        g_hash_table_add(transport->spoofed_senders, g_steal_pointer(&both)))
        wal_take(transport->spoofing, bytes);
}

static void take_spoofing(void *data, GBytes *bytes)
{
    const Transport *transport = data;
    g_autofree char *both = g_strndup(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    g_auto(GStrv) parts = g_strsplit(both, "\n", 2);

    transport->hooks.report_spoofed_sender(transport->hooks.data, parts[0], parts[1]);
}

static void queue_arrival(void *data, GBytes *encoded)
{
    RemoteSite *remote = data;
    const Transport *transport = remote->transport;
    const char *why = NULL;
    Queued queued = {wan_frame_decode(encoded, &why), g_bytes_get_size(encoded)};

    remote->queued_bytes += queued.bytes;
    g_queue_push_tail(&remote->arrivals[kind_of(queued.frame)], g_memdup2(&queued, sizeof queued));
    if (queued.frame->kind == WAN_FRAME_BULK && queued.frame->bytes)
        transport->hooks.note_copy(transport->hooks.data, (uint32_t)(remote - transport->remotes),
                                   queued.frame->bytes);
}

/* Why it is refused; or NULL. */
static const char *check_frame(Transport *transport, uint32_t site, const WanFrame *frame)
{
    const char *name = peers_site_name(transport->setup, site);

    if (!g_str_equal(frame->name, name)) {
        g_autofree char *how = g_strdup_printf("it has the key of site %s", name);

        report_spoofed_sender(transport, frame->name, how);
        return "it bears another site's name";
    }
    if (frame->config_hash != transport->config_hash)
        return "its version of Spyhop, its --speed or its scenario's list of sites is not ours";
    if (transport->remotes[site].queued_bytes > MAX_QUEUED_BYTES)
        return "too much from that site is waiting";
    return NULL;
}

static void take_frame(Transport *transport, uint32_t site, GBytes *encoded)
{
    const char *why = NULL;
    WanFrame *frame = wan_frame_decode(encoded, &why);

    if (frame)
        why = check_frame(transport, site, frame);
    if (!frame || why) {
        transport_refuse(transport, site, why);
    } else if (frame->kind == WAN_FRAME_PING) {
        transmit(transport, site, start_sync_answer(transport->sync, site, frame, clock_real_ns()));
    } else if (frame->kind == WAN_FRAME_PONG) {
        transport->remotes[site].unanswered = 0;
        start_sync_on_pong(transport->sync, site, frame, clock_real_ns());
    } else {
        wal_take(transport->remotes[site].input, encoded);
    }
    orca_unpacked_free(frame);
}

static uint32_t site_with_key(const Transport *transport, const char *key)
{
    for (uint32_t site = 0; key && site < transport->peers->len; site++)
        if (transport->remotes[site].socket &&
            g_str_equal(g_array_index(transport->peers, PeerSite, site).key, key))
            return site;
    return ORCA_NO_INDEX;
}

static gboolean on_readable(void *data)
{
    Transport *transport = data;
    zmq_msg_t part;

    zmq_msg_init(&part);
    for (int i = 0; i < MAX_AT_ONCE && zmq_msg_recv(&part, transport->listener, ZMQ_DONTWAIT) >= 0;
         i++) {
        g_autoptr(GBytes) encoded = g_bytes_new(zmq_msg_data(&part), zmq_msg_size(&part));
        uint32_t site = site_with_key(transport, network_sender_key(&part));

        if (site != ORCA_NO_INDEX)
            take_frame(transport, site, encoded);
        else
            network_refuse(transport->network, "a frame", "it comes with this site's own key");
    }
    zmq_msg_close(&part);
    return G_SOURCE_CONTINUE;
}

static gboolean ping(void *data)
{
    Transport *transport = data;
    int64_t now_ns = clock_real_ns();
    gboolean running = start_sync_origin_ns(transport->sync, now_ns) != 0;

    for (char *key; (key = network_take_refused_key(transport->network)); g_free(key))
        report_spoofed_sender(transport, key, "no site has this key");
    if (running && transport->pings++ % (PINGS_SKIPPED_WHILE_RUNNING + 1) != 0)
        return G_SOURCE_CONTINUE;
    for (uint32_t site = 0; site < transport->peers->len; site++) {
        RemoteSite *remote = &transport->remotes[site];

        /* Pings wait for a connection too, so a site that is not there gets few. */
        if (remote->unanswered < MAX_UNANSWERED || now_ns - remote->pinged_ns >= NS_PER_S) {
            transmit(transport, site, (WanFrame){WAN_FRAME_PING, .echo_ns = now_ns});
            remote->pinged_ns = now_ns;
            remote->unanswered = MIN(remote->unanswered + 1, MAX_UNANSWERED);
        }
    }
    return G_SOURCE_CONTINUE;
}

static uint64_t config_hash_of(const OrcaSetup *setup, double speed)
{
    g_autoptr(GString) text = g_string_new(SPYHOP_VERSION);

    g_string_append_printf(text, " %.9g", speed);
    for (uint32_t site = 0; site < setup->sites->len; site++)
        g_string_append_printf(text, " %s", peers_site_name(setup, site));
    return hash_bytes(text->str, text->len);
}

/* The site's pair, to talk to `site_key`. Its agents' keys admit nobody here. */
static Keyring *federated_keys(const Keyring *own, const char *site_key, char **allowed)
{
    Keyring *keys = g_memdup2(own, sizeof *own);

    memcpy(keys->site_key, site_key, KEY_TEXT_SIZE);
    keys->allowed = allowed;
    keys->even_locally = TRUE;
    return keys;
}

static gboolean open_sockets(Transport *transport, const Keyring *keys, GError **error)
{
    g_autoptr(GStrvBuilder) allowed = g_strv_builder_new();
    g_autofree char *own =
        network_resolve(g_array_index(transport->peers, PeerSite, transport->own).endpoint);

    for (uint32_t site = 0; site < transport->peers->len; site++) {
        const PeerSite *peer = &g_array_index(transport->peers, PeerSite, site);
        RemoteSite *remote = &transport->remotes[site];

        remote->transport = transport;
        remote->input = wal_add_input(transport->wal, queue_arrival, remote);
        if (site == transport->own || !peer->endpoint)
            continue;
        start_sync_expect(transport->sync, site);
        g_strv_builder_add(allowed, peer->key);
        remote->keys = federated_keys(keys, peer->key, NULL);
        remote->socket =
            network_connect(transport->network, ZMQ_PUSH, peer->endpoint, remote->keys, error);
        if (!remote->socket)
            return FALSE;
    }
    transport->keys = federated_keys(keys, keys->public_key, g_strv_builder_end(allowed));
    transport->listener =
        network_listen(transport->network, ZMQ_PULL, own, transport->keys, NULL, error);
    return transport->listener != NULL;
}

Transport *transport_open(const OrcaSetup *setup, uint32_t own, const GArray *peers,
                          const Keyring *keys, double speed, WriteAheadLog *wal,
                          TransportHooks hooks, GError **error)
{
    Transport *transport = g_malloc0(sizeof *transport + peers->len * sizeof(RemoteSite));

    *transport = (Transport){setup,
                             peers,
                             own,
                             speed,
                             config_hash_of(setup, speed),
                             hooks,
                             wal,
                             wal_add_input(wal, take_spoofing, transport),
                             wan_new(setup),
                             start_sync_new(own, peers->len),
                             network_new(),
                             .spoofed_senders =
                                 g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    if (!open_sockets(transport, keys, error)) {
        transport_close(transport);
        return NULL;
    }
    transport->watch = network_watch(transport->listener, on_readable, transport);
    transport->pinger = g_timeout_add(PING_MS, ping, transport);
    return transport;
}

void transport_close(Transport *transport)
{
    if (!transport)
        return;
    g_clear_handle_id(&transport->watch, g_source_remove);
    g_clear_handle_id(&transport->pinger, g_source_remove);
    network_close(transport->listener, 0);
    FOR_EACH_IN (RemoteSite, remote, transport->remotes, transport->peers->len) {
        network_close(remote->socket, 0);
        keyring_free(remote->keys);
        g_queue_clear_full(&remote->unsent, free_queued);
        for (int kind = 0; kind < WAN_KIND_COUNT; kind++)
            g_queue_clear_full(&remote->arrivals[kind], free_queued);
    }
    network_free(transport->network);
    keyring_free(transport->keys);
    g_hash_table_unref(transport->spoofed_senders);
    g_free(transport->sync);
    wan_free(transport->wan);
    g_free(transport);
}

StartSync *transport_start_sync(Transport *transport)
{
    return transport->sync;
}
