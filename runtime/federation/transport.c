/* One socket that all other sites send to, one to each of them, and the queues in between. */
#include "runtime/federation/transport.h"

#include "random/stream.h"
#include "runtime/process/clock.h"
#include "runtime/wire/message.h"
#include "world/model/wan.h"

#define PING_MS 25
#define PINGS_SKIPPED_WHILE_RUNNING 9
#define MOST_UNANSWERED 8
#define MOST_AT_ONCE 256
#define MOST_HELD_BYTES ((size_t)1 << 30)
#define MOST_EXPOSED 100
#define LONGEST_CLAIM 64

/* A network that heals delivers all that TCP kept. A simulated partition would have lost those. */
#define STALE_REAL_NS (3 * NS_PER_S)

typedef struct {
    Dispatch *dispatch;
    uint64_t bytes;
} Held;

typedef struct {
    Keyring *keys;
    void *socket; /* NULL for this site, and for one that is not listed */
    gboolean cut;
    guint unanswered;
    int64_t pinged_ns;
    GQueue unsent;                   /* of Held, by its weight */
    GQueue arrivals[WAN_KIND_COUNT]; /* of Held, by its size */
    size_t held_bytes;
} Route;

struct Courier {
    const OrcaSetup *setup;
    const GArray *peers;
    uint32_t own;
    double speed;
    uint64_t accord;
    CourierHooks hooks;
    Wan *wan;
    Muster *muster;
    Network *network;
    Keyring *keys;
    void *inlet;
    guint watch;
    guint pinger;
    guint pings;
    GHashTable *exposed;
    Route routes[];
};

static void free_held(void *held)
{
    orca_unpacked_free(((Held *)held)->dispatch);
    g_free(held);
}

static WanKind kind_of(const Dispatch *dispatch)
{
    if (dispatch->kind == DISPATCH_LETTER)
        return WAN_MESSAGES;
    return dispatch->kind == DISPATCH_BULK ? WAN_BULK : WAN_TUPLES;
}

static GBytes *seal(const Courier *courier, Dispatch dispatch)
{
    dispatch.name = peers_site_name(courier->setup, courier->own);
    dispatch.accord = courier->accord;
    return dispatch_encode(&dispatch);
}

static void transmit(const Courier *courier, uint32_t site, Dispatch dispatch)
{
    g_autoptr(GBytes) frame = seal(courier, dispatch);

    if (courier->routes[site].socket)
        message_send_frame(courier->routes[site].socket, NULL, frame);
}

gboolean courier_reaches(const Courier *courier, uint32_t site)
{
    return !courier->routes[site].cut && muster_is_present(courier->muster, site, clock_real_ns());
}

void courier_send(Courier *courier, uint32_t site, Dispatch dispatch, uint64_t bytes,
                  int64_t now_ns)
{
    Route *route = &courier->routes[site];
    WanKind kind = kind_of(&dispatch);
    const char *why = NULL;

    if (route->cut && kind == WAN_TUPLES) {
        g_autoptr(GBytes) frame = seal(courier, dispatch);
        Held held = {dispatch_decode(frame, &why), bytes};

        g_queue_push_tail(&route->unsent, g_memdup2(&held, sizeof held));
    }
    if (route->cut)
        return;
    dispatch.arrive_ns = wan_send(courier->wan, courier->own, site, kind, bytes, now_ns);

    /* Credits bound the tuples that wait for a site that is gone. Nothing bounds letters. */
    gboolean hopeless = kind != WAN_TUPLES && now_ns > 0 && !courier_reaches(courier, site);
    if (dispatch.arrive_ns < courier->setup->duration_ns && !hopeless)
        transmit(courier, site, dispatch);
}

void courier_cut(Courier *courier, uint32_t site, gboolean cut, int64_t now_ns)
{
    Route *route = &courier->routes[site];

    route->cut = cut;
    for (Held *held; !cut && (held = g_queue_pop_head(&route->unsent)); free_held(held))
        courier_send(courier, site, *held->dispatch, held->bytes, now_ns);
}

/* The queue whose head is due first; NULL if all are empty or stalled. */
static const GQueue *first_queue(const Courier *courier, uint32_t *site, int64_t *due_ns)
{
    const GQueue *first = NULL;

    *due_ns = NEVER_NS;
    for (uint32_t i = 0; i < courier->peers->len; i++) {
        for (int kind = 0; kind < WAN_KIND_COUNT; kind++) {
            const GQueue *queue = &courier->routes[i].arrivals[kind];
            const Held *held = queue->head ? queue->head->data : NULL;

            if (!held || (kind == WAN_TUPLES && courier->routes[i].cut) ||
                held->dispatch->arrive_ns >= *due_ns)
                continue;
            first = queue;
            *site = i;
            *due_ns = held->dispatch->arrive_ns;
        }
    }
    return first;
}

int64_t courier_next_ns(const Courier *courier)
{
    uint32_t site;
    int64_t due_ns;

    first_queue(courier, &site, &due_ns);
    return due_ns;
}

void courier_deliver(Courier *courier, int64_t now_ns)
{
    uint32_t site = 0;
    int64_t due_ns;
    Held *held = g_queue_pop_head((GQueue *)first_queue(courier, &site, &due_ns));
    gboolean stale = (double)(now_ns - due_ns) > (double)STALE_REAL_NS * courier->speed;

    courier->routes[site].held_bytes -= held->bytes;
    if (kind_of(held->dispatch) == WAN_TUPLES || !(stale || courier->routes[site].cut))
        courier->hooks.deliver(courier->hooks.data, site, held->dispatch);
    free_held(held);
}

void courier_refuse(Courier *courier, uint32_t site, const char *why)
{
    g_autofree char *what =
        g_strconcat("a frame of site ", peers_site_name(courier->setup, site), NULL);

    network_refuse(courier->network, what, why);
}

guint courier_refusals(Courier *courier)
{
    return network_refusals(courier->network);
}

static void expose(Courier *courier, const char *claimed, const char *how)
{
    g_autofree char *cut = g_strndup(claimed, LONGEST_CLAIM);
    g_autofree char *shown = g_strescape(cut, NULL);

    if (g_hash_table_size(courier->exposed) < MOST_EXPOSED &&
        g_hash_table_add(courier->exposed, g_strconcat(shown, "\n", how, NULL)))
        courier->hooks.expose(courier->hooks.data, shown, how);
}

/* Why it is refused; or NULL. */
static const char *vet(Courier *courier, uint32_t site, const Dispatch *dispatch)
{
    const char *name = peers_site_name(courier->setup, site);

    if (!g_str_equal(dispatch->name, name)) {
        g_autofree char *how = g_strdup_printf("it has the key of site %s", name);

        expose(courier, dispatch->name, how);
        return "it bears another site's name";
    }
    if (dispatch->accord != courier->accord)
        return "its version of Spyhop, its --speed or its scenario's list of sites is not ours";
    if (courier->routes[site].held_bytes > MOST_HELD_BYTES)
        return "too much from that site is waiting";
    return NULL;
}

static void take_frame(Courier *courier, uint32_t site, GBytes *frame)
{
    const char *why = NULL;
    Held held = {dispatch_decode(frame, &why), g_bytes_get_size(frame)};

    if (held.dispatch)
        why = vet(courier, site, held.dispatch);
    if (!held.dispatch || why) {
        courier_refuse(courier, site, why);
    } else if (held.dispatch->kind == DISPATCH_PING) {
        transmit(courier, site,
                 muster_answer(courier->muster, site, held.dispatch, clock_real_ns()));
    } else if (held.dispatch->kind == DISPATCH_PONG) {
        courier->routes[site].unanswered = 0;
        muster_hear(courier->muster, site, held.dispatch, clock_real_ns());
    } else {
        courier->routes[site].held_bytes += held.bytes;
        g_queue_push_tail(&courier->routes[site].arrivals[kind_of(held.dispatch)],
                          g_memdup2(&held, sizeof held));
        return;
    }
    orca_unpacked_free(held.dispatch);
}

static uint32_t site_with_key(const Courier *courier, const char *key)
{
    for (uint32_t site = 0; key && site < courier->peers->len; site++)
        if (courier->routes[site].socket &&
            g_str_equal(g_array_index(courier->peers, PeerSite, site).key, key))
            return site;
    return ORCA_NO_INDEX;
}

static gboolean hear(void *data)
{
    Courier *courier = data;
    zmq_msg_t part;

    zmq_msg_init(&part);
    for (int i = 0; i < MOST_AT_ONCE && zmq_msg_recv(&part, courier->inlet, ZMQ_DONTWAIT) >= 0;
         i++) {
        g_autoptr(GBytes) frame = g_bytes_new(zmq_msg_data(&part), zmq_msg_size(&part));
        uint32_t site = site_with_key(courier, network_sender_key(&part));

        if (site != ORCA_NO_INDEX)
            take_frame(courier, site, frame);
        else
            network_refuse(courier->network, "a frame", "it comes with this site's own key");
    }
    zmq_msg_close(&part);
    return G_SOURCE_CONTINUE;
}

static gboolean ping(void *data)
{
    Courier *courier = data;
    int64_t now_ns = clock_real_ns();
    gboolean running = muster_origin_ns(courier->muster, now_ns) != 0;

    for (char *key; (key = network_take_refused_key(courier->network)); g_free(key))
        expose(courier, key, "no site has this key");
    if (running && courier->pings++ % (PINGS_SKIPPED_WHILE_RUNNING + 1) != 0)
        return G_SOURCE_CONTINUE;
    for (uint32_t site = 0; site < courier->peers->len; site++) {
        Route *route = &courier->routes[site];

        /* Pings wait for a connection too, so a site that is not there gets few. */
        if (route->unanswered < MOST_UNANSWERED || now_ns - route->pinged_ns >= NS_PER_S) {
            transmit(courier, site, (Dispatch){DISPATCH_PING, .echo_ns = now_ns});
            route->pinged_ns = now_ns;
            route->unanswered = MIN(route->unanswered + 1, MOST_UNANSWERED);
        }
    }
    return G_SOURCE_CONTINUE;
}

static uint64_t accord_of(const OrcaSetup *setup, double speed)
{
    g_autoptr(GString) text = g_string_new(SPYHOP_VERSION);

    g_string_append_printf(text, " %.9g", speed);
    for (uint32_t site = 0; site < setup->sites->len; site++)
        g_string_append_printf(text, " %s", peers_site_name(setup, site));
    return draw_hash(text->str, text->len);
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

static gboolean open_sockets(Courier *courier, const Keyring *keys, GError **error)
{
    g_autoptr(GStrvBuilder) allowed = g_strv_builder_new();
    g_autofree char *own =
        network_resolve(g_array_index(courier->peers, PeerSite, courier->own).endpoint);

    for (uint32_t site = 0; site < courier->peers->len; site++) {
        const PeerSite *peer = &g_array_index(courier->peers, PeerSite, site);
        Route *route = &courier->routes[site];

        if (site == courier->own || !peer->endpoint)
            continue;
        muster_expect(courier->muster, site);
        g_strv_builder_add(allowed, peer->key);
        route->keys = federated_keys(keys, peer->key, NULL);
        route->socket =
            network_connect(courier->network, ZMQ_PUSH, peer->endpoint, route->keys, error);
        if (!route->socket)
            return FALSE;
    }
    courier->keys = federated_keys(keys, keys->public_key, g_strv_builder_end(allowed));
    courier->inlet = network_listen(courier->network, ZMQ_PULL, own, courier->keys, NULL, error);
    return courier->inlet != NULL;
}

Courier *courier_open(const OrcaSetup *setup, uint32_t own, const GArray *peers,
                      const Keyring *keys, double speed, CourierHooks hooks, GError **error)
{
    Courier *courier = g_malloc0(sizeof *courier + peers->len * sizeof(Route));

    *courier = (Courier){setup,
                         peers,
                         own,
                         speed,
                         accord_of(setup, speed),
                         hooks,
                         wan_new(setup),
                         muster_new(own, peers->len),
                         network_new(),
                         .exposed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    if (!open_sockets(courier, keys, error)) {
        courier_close(courier);
        return NULL;
    }
    courier->watch = network_watch(courier->inlet, hear, courier);
    courier->pinger = g_timeout_add(PING_MS, ping, courier);
    return courier;
}

void courier_close(Courier *courier)
{
    if (!courier)
        return;
    g_clear_handle_id(&courier->watch, g_source_remove);
    g_clear_handle_id(&courier->pinger, g_source_remove);
    network_close(courier->inlet, 0);
    for (Route *route = courier->routes; route < courier->routes + courier->peers->len; route++) {
        network_close(route->socket, 0);
        keyring_free(route->keys);
        g_queue_clear_full(&route->unsent, free_held);
        for (int kind = 0; kind < WAN_KIND_COUNT; kind++)
            g_queue_clear_full(&route->arrivals[kind], free_held);
    }
    network_free(courier->network);
    keyring_free(courier->keys);
    g_hash_table_unref(courier->exposed);
    muster_free(courier->muster);
    wan_free(courier->wan);
    g_free(courier);
}

Muster *courier_muster(Courier *courier)
{
    return courier->muster;
}
