/* Keeps a site's halves of bridges, and sorts what PEs and other sites send among them. */
#include "runtime/controller/gateway_internal.h"
#include "runtime/wire/batch.h"

#define FIRST_PHANTOM (UINT32_C(1) << 31)
#define MOST_AT_ONCE 256
#define MOST_EARLY_GRANTS 1024
#define LONGEST_FIELDS 65536

typedef struct {
    void *socket;
    uint32_t pe;
    uint32_t incarnation;
} Door;

typedef struct {
    uint32_t site;
    Dispatch grant;
} EarlyGrant;

static void close_door(void *door)
{
    network_close(((Door *)door)->socket, 0);
    g_free(door);
}

static void free_early_grant(void *early)
{
    g_free((char *)((EarlyGrant *)early)->grant.text);
    g_free(early);
}

static void free_half(void *half)
{
    g_byte_array_unref(((Half *)half)->held);
    g_free(half);
}

static void note_flow(Gateway *gateway, const OrcaEnd *end, int64_t tuples)
{
    uint64_t key = (uint64_t)end->pe << 32 | end->incarnation;
    Flow *flow = g_hash_table_lookup(gateway->flows, &key);

    if (!flow) {
        flow = g_memdup2(&(Flow){end->pe, end->incarnation, 0}, sizeof *flow);
        g_hash_table_insert(gateway->flows, g_memdup2(&key, sizeof key), flow);
    }
    flow->balance += tuples;
}

/* NULL for a PE that is gone. */
static void *socket_to(Gateway *gateway, const OrcaEnd *end)
{
    Controller *controller = gateway->controller;
    const OrcaJobEntry *job = orca_directory_job(gateway->directory, end->site, end->job);
    const Incarnation *pe = incarnations_find(controller, end->pe, end->incarnation);

    if (!job || !pe || !pe->endpoints ||
        job->graph->vertices[end->vertex].lane >= g_strv_length(pe->endpoints))
        return NULL;

    const char *endpoint = pe->endpoints[job->graph->vertices[end->vertex].lane];
    Door *door = g_hash_table_lookup(gateway->doors, endpoint);
    if (!door) {
        door = g_new(Door, 1);
        *door = (Door){network_connect(controller->endpoints.network, ZMQ_PUSH, endpoint,
                                       controller->endpoints.data_keys,
                                       controller->loop.error ? NULL : &controller->loop.error),
                       end->pe, end->incarnation};
        g_hash_table_insert(gateway->doors, g_strdup(endpoint), door);
    }
    return door->socket;
}

void half_tell_pe(Half *half, const OrcaMessage *message)
{
    Gateway *gateway = half->gateway;
    const OrcaEnd *end = half->outgoing ? &half->link.from : &half->link.to;
    void *socket = socket_to(gateway, end);
    GByteArray *batch = g_byte_array_new();

    if (message->kind == ORCA_MESSAGE_TUPLES) {
        gateway->books->sent += message->count;
        note_flow(gateway, end, message->count);
    }
    wire_batch_add(batch, &half->link, message);
    wire_batch_seal(batch, half->sequence, controller_now_ns(gateway->controller), 0);

    g_autoptr(GBytes) frame = g_byte_array_free_to_bytes(batch);
    if (socket)
        message_send_frame(socket, NULL, frame);
}

void half_tell_peer(const Half *half, Dispatch dispatch, uint64_t bytes)
{
    dispatch.number = half->bridge.number;
    courier_send(half->gateway->courier, half->peer, dispatch, bytes,
                 controller_now_ns(half->gateway->controller));
}

void half_count(Half *half, uint64_t tuples)
{
    OrcaBooks *books = half->gateway->books;

    half->passed += tuples;
    g_array_index(half->gateway->totals, Passage, 2 * half->peer + (half->outgoing ? 1 : 0))
        .tuples += tuples;
    *(half->outgoing ? &books->filtered : &books->created) += tuples;
}

static Half *find_half(const Gateway *gateway, uint32_t peer, gboolean outgoing, uint64_t number)
{
    for (guint i = 0; i < gateway->halves->len; i++) {
        Half *half = gateway->halves->pdata[i];

        if (half->peer == peer && half->outgoing == outgoing && half->bridge.number == number)
            return half;
    }
    return NULL;
}

static void take_message(Gateway *gateway, const OrcaLinkName *name, const OrcaMessage *message)
{
    gboolean passed = FALSE;

    for (guint i = 0; i < gateway->halves->len; i++) {
        Half *half = gateway->halves->pdata[i];

        if (half->outgoing && name->to.job == half->phantom)
            passed = outbound_hear_pe(half, name, message);
        else if (!half->outgoing && name->from.job == half->phantom)
            inbound_hear_pe(half, name, message);
    }
    if (message->kind != ORCA_MESSAGE_TUPLES)
        return;
    gateway->books->received += message->count;
    gateway->books->lost += passed ? 0 : message->count;
    note_flow(gateway, &name->from, -(int64_t)message->count);
}

static gboolean hear_pes(void *data)
{
    Gateway *gateway = data;
    zmq_msg_t frame;

    zmq_msg_init(&frame);
    for (int i = 0; i < MOST_AT_ONCE && zmq_msg_recv(&frame, gateway->inlet, ZMQ_DONTWAIT) >= 0;
         i++) {
        g_autofree BatchHeader *batch = g_memdup2(zmq_msg_data(&frame), zmq_msg_size(&frame));
        const char *why = wire_batch_check(batch, zmq_msg_size(&frame));
        const OrcaLinkName *name;
        OrcaMessage message;
        size_t offset = 0;

        if (why)
            network_refuse(gateway->controller->endpoints.network, "a frame for the gateway", why);
        while (!why && (name = wire_batch_next(batch, &offset, &message)))
            take_message(gateway, name, &message);
    }
    zmq_msg_close(&frame);
    return G_SOURCE_CONTINUE;
}

void gateway_follow(Gateway *gateway, const OrcaCommand *command)
{
    if (!orca_directory_apply(gateway->directory, command))
        return;
    for (guint i = 0; i < gateway->halves->len; i++) {
        Half *half = gateway->halves->pdata[i];

        if (!half->outgoing && half->bridge.job == command->job)
            inbound_follow(half);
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

/* The other half may well open first. A SHUT takes its grant back. */
static void keep_early_grant(Gateway *gateway, uint32_t site, const Dispatch *dispatch)
{
    EarlyGrant *old = take_early_grant(gateway, site, dispatch->number);

    if (!old && gateway->early_grants.length >= MOST_EARLY_GRANTS)
        old = g_queue_pop_head(&gateway->early_grants);
    g_clear_pointer(&old, free_early_grant);
    if (dispatch->kind != DISPATCH_GRANT)
        return;

    EarlyGrant early = {site,
                        {DISPATCH_GRANT, .number = dispatch->number, .first = dispatch->first,
                         .count = dispatch->count, .session = dispatch->session,
                         .text = g_strdup(dispatch->text)}};
    g_queue_push_tail(&gateway->early_grants, g_memdup2(&early, sizeof early));
}

void gateway_receive(Gateway *gateway, uint32_t site, const Dispatch *dispatch)
{
    gboolean for_sender = dispatch->kind != DISPATCH_TUPLES;
    Half *half = find_half(gateway, site, for_sender, dispatch->number);

    if (dispatch->text && strlen(dispatch->text) > LONGEST_FIELDS)
        courier_refuse(gateway->courier, site, "its list of fields is too long");
    else if (!half && for_sender)
        keep_early_grant(gateway, site, dispatch);
    else if (half && dispatch->kind == DISPATCH_GRANT)
        outbound_take_grant(half, dispatch);
    else if (half && dispatch->kind == DISPATCH_SHUT)
        outbound_disconnect(half);
    else if (half)
        inbound_take_tuples(half, dispatch);
}

void gateway_open_bridge(Gateway *gateway, const OrcaBridge *bridge)
{
    gboolean outgoing = bridge->from_site == gateway->controller->number;
    Half *half = g_new(Half, 1);

    *half = (Half){gateway,
                   *bridge,
                   outgoing,
                   outgoing ? bridge->to_site : bridge->from_site,
                   FIRST_PHANTOM + gateway->phantoms++,
                   .held = g_byte_array_new()};
    g_ptr_array_add(gateway->halves, half);
    if (!outgoing) {
        inbound_follow(half);
        return;
    }

    EarlyGrant *early = take_early_grant(gateway, half->peer, bridge->number);
    if (early)
        outbound_take_grant(half, &early->grant);
    g_clear_pointer(&early, free_early_grant);
}

static void meter(Half *half, GArray *traffic)
{
    OrcaFederationInput input = {ORCA_FEDERATION_TRAFFIC, .tuples = half->unmetered_tuples,
                                 .bytes = half->unmetered_bytes, .bridge = half->bridge};

    if (half->outgoing)
        g_array_append_val(traffic, input);
    half->unmetered_tuples = 0;
    half->unmetered_bytes = 0;
}

void gateway_meter(Gateway *gateway, GArray *traffic)
{
    for (guint i = 0; i < gateway->halves->len; i++)
        meter(gateway->halves->pdata[i], traffic);
}

void gateway_close_bridge(Gateway *gateway, const OrcaBridge *bridge, GArray *traffic)
{
    gboolean outgoing = bridge->from_site == gateway->controller->number;
    Half *half = find_half(gateway, outgoing ? bridge->to_site : bridge->from_site, outgoing,
                           bridge->number);

    if (!half)
        return;
    meter(half, traffic);
    if (outgoing)
        outbound_disconnect(half);
    else
        inbound_close(half);
    g_ptr_array_remove(gateway->halves, half);
}

static gboolean leads_nowhere(void *endpoint G_GNUC_UNUSED, void *data, void *controller)
{
    const Door *door = data;

    return !incarnations_find(controller, door->pe, door->incarnation);
}

void gateway_refresh(Gateway *gateway)
{
    g_hash_table_foreach_remove(gateway->doors, leads_nowhere, gateway->controller);
    for (guint i = 0; i < gateway->halves->len; i++) {
        Half *half = gateway->halves->pdata[i];

        if (!courier_reaches(gateway->courier, half->peer))
            continue;
        if (half->outgoing)
            outbound_refresh(half);
        else
            inbound_grant(half);
    }
}

GBytes *gateway_passages(const Gateway *gateway)
{
    g_autoptr(GArray) passages = g_array_copy(gateway->totals);

    for (guint i = 0; i < gateway->halves->len; i++) {
        const Half *half = gateway->halves->pdata[i];
        Passage passage = {half->peer, half->outgoing ? 1 : 0, FALSE, half->bridge.number,
                           half->passed};

        g_array_append_val(passages, passage);
    }
    return g_bytes_new(passages->data, passages->len * sizeof(Passage));
}

void gateway_close_books(Gateway *gateway)
{
    g_autoptr(GByteArray) flows = g_byte_array_new();
    GHashTableIter each;
    void *flow;

    g_clear_handle_id(&gateway->watch, g_source_remove);
    for (guint i = 0; i < gateway->halves->len; i++)
        gateway->books->pending += ((Half *)gateway->halves->pdata[i])->held_count;
    g_hash_table_iter_init(&each, gateway->flows);
    while (g_hash_table_iter_next(&each, NULL, &flow))
        g_byte_array_append(flows, flow, sizeof(Flow));

    g_autoptr(GBytes) bytes = g_bytes_new(flows->data, flows->len);
    books_note_survivor(gateway->controller->books, (uint64_t)GATEWAY_PE << 32, bytes);
}

Gateway *gateway_open(Controller *controller, Courier *courier, GError **error)
{
    Gateway *gateway = g_new(Gateway, 1);
    g_autofree char *wanted =
        controller->endpoints.data_keys
            ? g_strdup_printf("tcp://%s:*", controller->endpoints.address)
            : g_strdup_printf("ipc://%s/gateway", controller->endpoints.scratch->path);

    *gateway = (Gateway){
        .controller = controller,
        .courier = courier,
        .books = &books_tally(controller->books)->books,
        .directory = orca_directory_new(),
        .doors = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, close_door),
        .flows = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free),
        .halves = g_ptr_array_new_with_free_func(free_half),
        .totals = g_array_new(FALSE, FALSE, sizeof(Passage)),
    };
    for (uint32_t i = 0; i < 2 * controller->plan->setup->sites->len; i++)
        g_array_append_vals(gateway->totals, &(Passage){i / 2, (uint16_t)(i % 2), TRUE, 0, 0}, 1);
    gateway->inlet = network_listen(controller->endpoints.network, ZMQ_PULL, wanted,
                                    controller->endpoints.data_keys, &gateway->endpoint, error);
    if (!gateway->inlet) {
        gateway_close(gateway);
        return NULL;
    }
    gateway->watch = network_watch(gateway->inlet, hear_pes, gateway);
    controller->bootstrap.gateway = gateway->endpoint;
    return gateway;
}

void gateway_close(Gateway *gateway)
{
    if (!gateway)
        return;
    g_clear_handle_id(&gateway->watch, g_source_remove);
    network_close(gateway->inlet, 0);
    g_hash_table_unref(gateway->doors);
    g_hash_table_unref(gateway->flows);
    g_ptr_array_unref(gateway->halves);
    g_array_unref(gateway->totals);
    g_queue_clear_full(&gateway->early_grants, free_early_grant);
    orca_directory_free(gateway->directory);
    g_free(gateway->endpoint);
    g_free(gateway);
}
