/* Keeps a site's ends of bridges, and sorts what PEs and other sites send among them. */
#include "runtime/controller/gateway_internal.h"
#include "runtime/controller/resume.h"
#include "runtime/wire/batch.h"

#define FIRST_PROXY (UINT32_C(1) << 31)
#define MAX_AT_ONCE 256
#define MAX_EARLY_GRANTS 1024
#define MAX_FIELDS_LENGTH 65536

typedef struct {
    void *socket;
    uint32_t pe;
    uint32_t incarnation;
} PeSocket;

typedef struct {
    uint32_t site;
    WanFrame grant;
} EarlyGrant;

static void close_socket(void *entry)
{
    network_close(((PeSocket *)entry)->socket, 0);
    g_free(entry);
}

static void free_early_grant(void *early)
{
    g_free((char *)((EarlyGrant *)early)->grant.text);
    g_free(early);
}

static void free_bridge_end(void *end)
{
    g_byte_array_unref(((BridgeEnd *)end)->held);
    wan_meter_clear(&((BridgeEnd *)end)->meter);
    g_free(end);
}

static void note_flow(Gateway *gateway, const OrcaEnd *pe_end, int64_t tuples)
{
    uint64_t key = (uint64_t)pe_end->pe << 32 | pe_end->incarnation;
    PeerBalance *sent = g_hash_table_lookup(gateway->balances, &key);

    if (!sent) {
        sent = g_memdup2(&(PeerBalance){pe_end->pe, pe_end->incarnation, 0}, sizeof *sent);
        g_hash_table_insert(gateway->balances, g_memdup2(&key, sizeof key), sent);
    }
    sent->balance += tuples;
}

typedef struct {
    Gateway *gateway;
    OrcaEnd to;
    uint32_t lane;
    GBytes *packet;
} Outgoing;

/* NULL for a PE that is gone. */
static void *socket_to(Gateway *gateway, const OrcaEnd *pe_end, uint32_t lane)
{
    Controller *controller = gateway->controller;
    const Incarnation *pe = incarnations_find(controller, pe_end->pe, pe_end->incarnation);

    if (!pe || !pe->endpoints || lane >= g_strv_length(pe->endpoints))
        return NULL;

    const char *endpoint = pe->endpoints[lane];
    PeSocket *entry = g_hash_table_lookup(gateway->pe_sockets, endpoint);
    if (!entry) {
        entry = g_new(PeSocket, 1);
        *entry =
            (PeSocket){network_connect(controller->endpoints.network, ZMQ_PUSH, endpoint,
                                       controller->endpoints.data_keys,
                                       controller->loop.error ? NULL : &controller->loop.error),
                       pe_end->pe, pe_end->incarnation};
        g_hash_table_insert(gateway->pe_sockets, g_strdup(endpoint), entry);
    }
    return entry->socket;
}

static void send_outgoing(void *data)
{
    const Outgoing *outgoing = data;
    void *socket = socket_to(outgoing->gateway, &outgoing->to, outgoing->lane);

    if (socket)
        message_send_frame(socket, NULL, outgoing->packet);
}

static void free_outgoing(void *outgoing)
{
    g_bytes_unref(((Outgoing *)outgoing)->packet);
    g_free(outgoing);
}

void bridge_end_send_to_pe(BridgeEnd *end, const OrcaMessage *message)
{
    Gateway *gateway = end->gateway;
    const OrcaEnd *pe_end = end->outgoing ? &end->link.from : &end->link.to;
    const OrcaJobEntry *job = orca_directory_job(gateway->directory, pe_end->site, pe_end->job);
    GByteArray *batch = g_byte_array_new();

    if (message->kind == ORCA_MESSAGE_TUPLES) {
        gateway->books->sent += message->count;
        note_flow(gateway, pe_end, message->count);
    }
    wire_batch_add(batch, &end->link, message);
    wire_batch_seal(batch, end->sequence, controller_now_ns(gateway->controller), 0);

    Outgoing outgoing = {gateway, *pe_end,
                         job ? job->graph->vertices[pe_end->vertex].lane : ORCA_NO_INDEX,
                         g_byte_array_free_to_bytes(batch)};
    wal_at_most_once(gateway->controller->wal, send_outgoing, g_memdup2(&outgoing, sizeof outgoing),
                     free_outgoing);
}

int64_t bridge_end_send_to_peer(const BridgeEnd *end, WanFrame frame, uint64_t bytes)
{
    frame.number = end->bridge.number;
    return transport_send(end->gateway->transport, end->peer, frame, bytes,
                          controller_now_ns(end->gateway->controller));
}

void bridge_end_count(BridgeEnd *end, uint64_t tuples)
{
    OrcaBooks *books = end->gateway->books;

    end->passed += tuples;
    g_array_index(end->gateway->totals, BridgeCount, 2 * end->peer + (end->outgoing ? 1 : 0))
        .tuples += tuples;
    *(end->outgoing ? &books->filtered : &books->created) += tuples;
}

static BridgeEnd *find_bridge_end(const Gateway *gateway, uint32_t peer, gboolean outgoing,
                                  uint64_t number)
{
    FOR_EACH (BridgeEnd, end, gateway->ends) {
        if (end->peer == peer && end->outgoing == outgoing && end->bridge.number == number)
            return end;
    }
    return NULL;
}

static void take_message(Gateway *gateway, const OrcaLinkName *name, const OrcaMessage *message)
{
    gboolean passed = FALSE;

    FOR_EACH (BridgeEnd, end, gateway->ends) {
        if (end->outgoing && name->to.job == end->proxy)
            passed = outbound_on_pe(end, name, message);
        else if (!end->outgoing && name->from.job == end->proxy)
            inbound_on_pe(end, name, message);
    }
    if (message->kind != ORCA_MESSAGE_TUPLES)
        return;
    gateway->books->received += message->count;
    gateway->books->lost += passed ? 0 : message->count;
    note_flow(gateway, &name->from, -(int64_t)message->count);
}

/* `packet` is aligned. */
static void take_packet(void *data, GBytes *packet)
{
    Gateway *gateway = data;
    const BatchHeader *batch = g_bytes_get_data(packet, NULL);
    const char *why = wire_batch_check(batch, g_bytes_get_size(packet));
    const OrcaLinkName *name;
    OrcaMessage message;
    size_t offset = 0;

    if (why)
        network_refuse(gateway->controller->endpoints.network, "a frame for the gateway", why);
    while (!why && (name = wire_batch_next(batch, &offset, &message)))
        take_message(gateway, name, &message);
}

static gboolean on_readable(void *data)
{
    Gateway *gateway = data;
    zmq_msg_t packet;

    zmq_msg_init(&packet);
    for (int i = 0; i < MAX_AT_ONCE && zmq_msg_recv(&packet, gateway->listener, ZMQ_DONTWAIT) >= 0;
         i++) {
        g_autoptr(GBytes) aligned = g_bytes_new(zmq_msg_data(&packet), zmq_msg_size(&packet));

        wal_take(gateway->input, aligned);
    }
    zmq_msg_close(&packet);
    return G_SOURCE_CONTINUE;
}

void gateway_on_command(Gateway *gateway, const OrcaCommand *command)
{
    if (!orca_directory_apply(gateway->directory, command))
        return;
    FOR_EACH (BridgeEnd, end, gateway->ends) {
        if (!end->outgoing && end->bridge.job == command->job)
            inbound_on_route(end);
    }
}

static EarlyGrant *take_early_grant(Gateway *gateway, uint32_t site, uint64_t number)
{
    for (GList *link = gateway->early_grants.head; link; link = link->next) {
        EarlyGrant *early = link->data;

        if (early->site == site && early->grant.number == number) {
            g_queue_delete_link(&gateway->early_grants, link);
            return early;
        }
    }
    return NULL;
}

/* The other end may well open first. A CLOSE takes its grant back. */
static void keep_early_grant(Gateway *gateway, uint32_t site, const WanFrame *frame)
{
    EarlyGrant *old = take_early_grant(gateway, site, frame->number);

    if (!old && gateway->early_grants.length >= MAX_EARLY_GRANTS)
        old = g_queue_pop_head(&gateway->early_grants);
    g_clear_pointer(&old, free_early_grant);
    if (frame->kind != WAN_FRAME_GRANT)
        return;

    EarlyGrant early = {site,
                        {WAN_FRAME_GRANT, .number = frame->number, .first = frame->first,
                         .count = frame->count, .session = frame->session,
                         .text = g_strdup(frame->text)}};
    g_queue_push_tail(&gateway->early_grants, g_memdup2(&early, sizeof early));
}

void gateway_receive(Gateway *gateway, uint32_t site, const WanFrame *frame)
{
    gboolean for_sender = frame->kind != WAN_FRAME_TUPLES;
    BridgeEnd *end = find_bridge_end(gateway, site, for_sender, frame->number);

    if (frame->text && strlen(frame->text) > MAX_FIELDS_LENGTH)
        transport_refuse(gateway->transport, site, "its list of fields is too long");
    else if (!end && for_sender)
        keep_early_grant(gateway, site, frame);
    else if (end && frame->kind == WAN_FRAME_GRANT)
        outbound_take_grant(end, frame);
    else if (end && frame->kind == WAN_FRAME_CLOSE)
        outbound_disconnect(end);
    else if (end)
        inbound_take_tuples(end, frame);
}

void gateway_open_bridge(Gateway *gateway, const OrcaBridge *bridge)
{
    gboolean outgoing = bridge->from_site == gateway->controller->number;
    BridgeEnd *end = g_new(BridgeEnd, 1);

    *end = (BridgeEnd){gateway,
                       *bridge,
                       outgoing,
                       outgoing ? bridge->to_site : bridge->from_site,
                       FIRST_PROXY + gateway->proxy_count++,
                       .held = g_byte_array_new()};
    g_ptr_array_add(gateway->ends, end);
    if (!outgoing) {
        inbound_on_route(end);
        return;
    }

    outbound_open(end);

    EarlyGrant *early = take_early_grant(gateway, end->peer, bridge->number);
    if (early)
        outbound_take_grant(end, &early->grant);
    g_clear_pointer(&early, free_early_grant);
}

static void meter(BridgeEnd *end, int64_t until_ns, GArray *traffic)
{
    WanTraffic read = wan_meter_read(&end->meter, until_ns);
    OrcaFederationInput input = {ORCA_FEDERATION_TRAFFIC, .tuples = read.tuples,
                                 .bytes = read.bytes, .bridge = end->bridge};

    if (end->outgoing)
        g_array_append_val(traffic, input);
}

void gateway_meter(Gateway *gateway, GArray *traffic)
{
    FOR_EACH (BridgeEnd, end, gateway->ends)
        meter(end, controller_now_ns(gateway->controller), traffic);
}

void gateway_close_bridge(Gateway *gateway, const OrcaBridge *bridge, GArray *traffic)
{
    gboolean outgoing = bridge->from_site == gateway->controller->number;
    BridgeEnd *end = find_bridge_end(gateway, outgoing ? bridge->to_site : bridge->from_site,
                                     outgoing, bridge->number);

    if (!end)
        return;
    meter(end, NEVER_NS, traffic);
    gateway->books->lost += end->held_count;
    if (outgoing)
        outbound_disconnect(end);
    else
        inbound_close(end);
    g_ptr_array_remove(gateway->ends, end);
}

static gboolean is_stale(void *endpoint G_GNUC_UNUSED, void *data, void *controller)
{
    const PeSocket *entry = data;

    return !incarnations_find(controller, entry->pe, entry->incarnation);
}

void gateway_refresh(Gateway *gateway)
{
    g_hash_table_foreach_remove(gateway->pe_sockets, is_stale, gateway->controller);
    FOR_EACH (BridgeEnd, end, gateway->ends) {
        if (!wal_read_number(gateway->controller->wal,
                             transport_reaches(gateway->transport, end->peer)))
            continue;
        if (end->outgoing)
            outbound_refresh(end);
        else
            inbound_grant(end);
    }
}

void gateway_resume(Gateway *gateway)
{
    books_note_broken_links(gateway->controller->books);
    FOR_EACH (BridgeEnd, end, gateway->ends)
        (end->outgoing ? outbound_relink : inbound_relink)(end);
}

GBytes *gateway_bridge_counts(const Gateway *gateway)
{
    g_autoptr(GArray) bridge_counts = g_array_copy(gateway->totals);

    FOR_EACH (const BridgeEnd, end, gateway->ends) {
        BridgeCount bridge_count = {end->peer, end->outgoing ? 1 : 0, FALSE, end->bridge.number,
                                    end->passed};

        g_array_append_val(bridge_counts, bridge_count);
    }
    return g_bytes_new(bridge_counts->data, bridge_counts->len * sizeof(BridgeCount));
}

void gateway_close_books(Gateway *gateway)
{
    g_autoptr(GByteArray) balances = g_byte_array_new();

    g_clear_handle_id(&gateway->watch, g_source_remove);
    FOR_EACH (BridgeEnd, end, gateway->ends)
        gateway->books->pending += end->held_count;
    FOR_EACH_IN_TABLE (const PeerBalance, sent, gateway->balances)
        g_byte_array_append(balances, (const guint8 *)sent, sizeof(PeerBalance));

    g_autoptr(GBytes) bytes = g_bytes_new(balances->data, balances->len);
    books_note_survivor(gateway->controller->books, (uint64_t)GATEWAY_PE << 32, bytes);
}

Gateway *gateway_open(Controller *controller, Transport *transport, GError **error)
{
    Gateway *gateway = g_new(Gateway, 1);
    g_autofree char *wanted =
        controller->endpoints.data_keys
            ? g_strdup_printf("tcp://%s:*", controller->endpoints.address)
            : g_strdup_printf("ipc://%s/gateway", controller->endpoints.scratch->path);
    g_autofree char *earlier = resume_load(controller, "gateway-endpoint");

    *gateway = (Gateway){
        .controller = controller,
        .transport = transport,
        .books = &books_stats(controller->books)->books,
        .input = wal_add_input(controller->wal, take_packet, gateway),
        .directory = orca_directory_new(),
        .pe_sockets = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, close_socket),
        .balances = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free),
        .ends = g_ptr_array_new_with_free_func(free_bridge_end),
        .shapers = g_ptr_array_new_with_free_func(g_free),
        .totals = g_array_new(FALSE, FALSE, sizeof(BridgeCount)),
    };
    for (uint32_t i = 0; i < 2 * controller->plan->setup->sites->len; i++)
        g_array_append_vals(gateway->totals, &(BridgeCount){i / 2, (uint16_t)(i % 2), TRUE, 0, 0},
                            1);
    gateway->listener =
        network_listen(controller->endpoints.network, ZMQ_PULL, earlier ? earlier : wanted,
                       controller->endpoints.data_keys, &gateway->endpoint, error);
    if (!gateway->listener ||
        !resume_save(controller, "gateway-endpoint", gateway->endpoint, error)) {
        gateway_close(gateway);
        return NULL;
    }
    gateway->watch = network_watch(gateway->listener, on_readable, gateway);
    controller->bootstrap.gateway = gateway->endpoint;
    return gateway;
}

void gateway_close(Gateway *gateway)
{
    if (!gateway)
        return;
    g_clear_handle_id(&gateway->watch, g_source_remove);
    network_close(gateway->listener, 0);
    g_hash_table_unref(gateway->pe_sockets);
    g_hash_table_unref(gateway->balances);
    g_ptr_array_unref(gateway->ends);
    g_ptr_array_unref(gateway->shapers);
    g_array_unref(gateway->totals);
    g_queue_clear_full(&gateway->early_grants, free_early_grant);
    orca_directory_free(gateway->directory);
    g_free(gateway->endpoint);
    g_free(gateway);
}
