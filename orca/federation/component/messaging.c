/* Sends and receives messages, resends those that must arrive, and counts all that leaves. */
#include "orca/federation/component/delegation.h"

/* What a busy site may add to the time on the links. */
#define PROCESSING_NS NS_PER_S

#define NOT_A_COPY (-1.0) /* in place of its bytes */

/* These can carry a copy, and then do not go through representatives. */
static const char *const with_copies[] = {"copy", "progress", "guarding", NULL};

typedef struct {
    uint32_t to;
    const char *kind;
    char *subject;
    uint64_t bytes;
    uint64_t count;
} Traffic;

void messaging_count(OrcaFederation *federation, uint32_t to, const char *kind, const char *subject,
                     uint64_t bytes, uint64_t count)
{
    Messaging *messaging = federation->messaging;
    g_autofree char *name = g_strdup_printf("%u %s %s", to, kind, subject);
    Traffic *traffic = g_hash_table_lookup(messaging->traffic_by_name, name);
    int64_t period_ns = federation->setup->resolution_ns;

    if (messaging->traffic->len == 0)
        messaging->record_ns = (federation->now_ns + period_ns - 1) / period_ns * period_ns;
    if (traffic == NULL) {
        traffic = g_new(Traffic, 1);
        *traffic = (Traffic){.to = to, .kind = kind, .subject = g_strdup(subject)};
        g_ptr_array_add(messaging->traffic, traffic);
        g_hash_table_insert(messaging->traffic_by_name, g_steal_pointer(&name), traffic);
    }
    traffic->bytes += bytes;
    traffic->count += count;
    messaging->bytes += is_measured(federation) ? (double)bytes : 0;
}

static void record_traffic(OrcaFederation *federation)
{
    Messaging *messaging = federation->messaging;

    FOR_EACH (const Traffic, traffic, messaging->traffic)
        federation_record(federation,
                          (OrcaRecord){ORCA_RECORD_TRAFFIC,
                                       .peer = site_name(federation, traffic->to),
                                       .name = traffic->kind, .subject = traffic->subject,
                                       .value = (double)traffic->bytes, .seq = traffic->count});
    g_hash_table_remove_all(messaging->traffic_by_name);
    g_ptr_array_set_size(messaging->traffic, 0);
}

typedef struct {
    uint32_t on_link;
    int64_t reply_due_ns; /* of the last that has left */
} Copies;

static Copies *copies_of(const OrcaFederation *federation, uint32_t to, const char *name)
{
    g_autofree char *key = g_strdup_printf("%u %s", to, name);
    Copies *copies = g_hash_table_lookup(federation->messaging->copies, key);

    if (copies == NULL) {
        copies = g_new0(Copies, 1);
        g_hash_table_insert(federation->messaging->copies, g_steal_pointer(&key), copies);
    }
    return copies;
}

gboolean messaging_is_copying(OrcaFederation *federation, uint32_t to, const char *name)
{
    const Copies *copies = copies_of(federation, to, name);

    return copies->on_link > 0 || !timer_expired(federation, copies->reply_due_ns);
}

void messaging_on_sent(OrcaFederation *federation, const OrcaFederationInput *input)
{
    Copies *copies = copies_of(federation, input->site, input->text);

    ORCA_CHECK(copies->on_link > 0);
    copies->on_link--;
    copies->reply_due_ns = federation->now_ns + messaging_timeout_ns(federation, input->site);
    messaging_count(federation, input->site, "copy", input->text, input->bytes, 1);
}

static void transmit(OrcaFederation *federation, uint32_t to, OrcaNode *node, GBytes *payload,
                     double copy_bytes)
{
    ORCA_CHECK(to < federation->site_count);
    if (federation->down[SERVICE_SITE])
        return;
    orca_node_set(node, "sender", site_name(federation, federation->site));

    GBytes *packed = message_pack(node, payload);
    if (to == federation->site) {
        g_queue_push_tail(&federation->messaging->loopback, packed);
        return;
    }

    gboolean bulk = copy_bytes != NOT_A_COPY;
    uint64_t bytes = MAX(g_bytes_get_size(packed), (uint64_t)CLAMP(copy_bytes, 0, 1e18));
    const char *name = federation_keep(federation, g_strdup(message_text(node, "name")), g_free);
    if (bulk)
        copies_of(federation, to, name)->on_link++;
    else
        messaging_count(federation, to, "letter", node->element, bytes, 1);
    federation_command(
        federation,
        (OrcaFederationCommand){
            ORCA_FEDERATION_SEND, .site = to, .bulk = bulk, .bytes = bytes, .text = name,
            .message = federation_keep(federation, packed, (GDestroyNotify)g_bytes_unref)});
}

void messaging_relay(OrcaFederation *federation, uint32_t author, uint32_t to, OrcaNode *node,
                     GBytes *payload)
{
    if (!federation->down[SERVICE_SITE])
        transmit(federation, delegation_route(federation, author, to, node, payload), node, payload,
                 NOT_A_COPY);
}

void messaging_send_bulk(OrcaFederation *federation, uint32_t to, OrcaNode *node, GBytes *payload,
                         double bytes)
{
    if (bytes == NOT_A_COPY || (payload == NULL && bytes == 0))
        messaging_relay(federation, federation->site, to, node, payload);
    else
        transmit(federation, to, node, payload, bytes);
    orca_node_free(node);
}

void messaging_send_with(OrcaFederation *federation, uint32_t to, OrcaNode *node, GBytes *payload)
{
    messaging_send_bulk(federation, to, node, payload, NOT_A_COPY);
}

void messaging_send(OrcaFederation *federation, uint32_t to, OrcaNode *node)
{
    messaging_send_bulk(federation, to, node, NULL, 0);
}

int64_t messaging_timeout_ns(const OrcaFederation *federation, uint32_t to)
{
    return delegation_latency_ns(federation, to) * 4 + PROCESSING_NS;
}

static Unacked *find_unacked(const Messaging *messaging, uint32_t to, const char *key)
{
    FOR_EACH (Unacked, unacked, messaging->unacked) {
        if (unacked->to == to && g_str_equal(unacked->key, key))
            return unacked;
    }
    return NULL;
}

void messaging_send_reliably(OrcaFederation *federation, uint32_t to, const char *key,
                             OrcaNode *node)
{
    Messaging *messaging = federation->messaging;
    Unacked *unacked = find_unacked(messaging, to, key);

    if (unacked == NULL) {
        unacked = g_new(Unacked, 1);
        *unacked = (Unacked){.to = to, .key = g_strdup(key), .first_ns = federation->now_ns};
        g_ptr_array_add(messaging->unacked, unacked);
    }
    g_clear_pointer(&unacked->node, orca_node_free);
    unacked->node = message_put_number(node, "receipt", ++messaging->receipt_count);
    unacked->resend_ns = federation->now_ns;
}

int64_t messaging_unacked_since_ns(const OrcaFederation *federation, uint32_t to, const char *key)
{
    const Unacked *unacked = find_unacked(federation->messaging, to, key);

    return unacked != NULL ? unacked->first_ns : NEVER_NS;
}

static void on_receipt(OrcaFederation *federation, const Envelope *message)
{
    GPtrArray *all = federation->messaging->unacked;

    for (guint i = all->len; i-- > 0;) {
        const Unacked *unacked = all->pdata[i];

        if (unacked->to == message->from &&
            message_count(unacked->node, "receipt") == message_count(message->node, "number"))
            g_ptr_array_remove_index(all, i);
    }
}

static void forward(OrcaFederation *federation, const Envelope *message, OrcaNode *node)
{
    uint32_t to = site_in(federation, node, "onward");
    g_autoptr(OrcaNode) passed = message_new("passed", "number", message_text(node, "hop"), NULL);

    if (to == ORCA_NO_INDEX ||
        !delegation_may_pass_on(federation, federation->site, message->from, to))
        return;
    transmit(federation, message->via, passed, NULL, NOT_A_COPY);
    orca_node_set(node, "tries", NULL);
    messaging_relay(federation, message->from, to, node, message->payload);
}

/* Only a representative may speak for another site. */
static gboolean authenticate(OrcaFederation *federation, Envelope *message)
{
    const OrcaNode *node = message->node;
    const char *claimed = message_text(node, "sender");
    uint32_t to = orca_node_get(node, "onward") != NULL ? site_in(federation, node, "onward")
                                                        : federation->site;
    gboolean is_authentic = g_str_equal(claimed, site_name(federation, message->via));

    if (is_authentic && orca_node_get(node, "author") != NULL) {
        claimed = message_text(node, "author");
        message->from = site_in(federation, node, "author");
        is_authentic = message->from != ORCA_NO_INDEX && to != ORCA_NO_INDEX &&
                       delegation_may_pass_on(federation, message->via, message->from, to);
    }
    if (!is_authentic)
        access_log(federation, site_name(federation, message->via), "identify", claimed, FALSE,
                   "identity");
    return is_authentic;
}

static void dispatch(OrcaFederation *federation, const Envelope *message)
{
    for (const Component *const *each = federation->components; *each != NULL; each++) {
        for (const MessageHandler *handler = (*each)->handlers;
             handler != NULL && handler->handle != NULL; handler++) {
            if (orca_node_is(message->node, handler->element))
                handler->handle(federation, message);
        }
    }
}

void messaging_receive(OrcaFederation *federation, uint32_t from, GBytes *packed)
{
    g_autoptr(GBytes) payload = NULL;
    g_autoptr(OrcaNode) node = message_unpack(packed, &payload);
    Envelope message = {from, from, node, payload};

    ORCA_CHECK(from < federation->site_count);
    if (node == NULL || !authenticate(federation, &message))
        return;
    if (orca_node_get(node, "onward") != NULL) {
        forward(federation, &message, node);
        return;
    }
    if (!delegation_admits(federation, message.from, from) && !orca_node_is(node, "passed") &&
        !g_strv_contains(with_copies, node->element)) {
        access_log(federation, site_name(federation, message.from),
                   orca_node_is(node, "query") ? "discover" : "message", "", FALSE, "delegation");
        return;
    }
    if (orca_node_get(node, "receipt") != NULL)
        messaging_send(federation, message.from,
                       message_new("receipt", "number", message_text(node, "receipt"), NULL));
    dispatch(federation, &message);
}

static void reconcile(OrcaFederation *federation)
{
    Messaging *messaging = federation->messaging;

    FOR_EACH (Unacked, unacked, messaging->unacked) {
        /* Until a dismissal arrives, a second copy of a job may be running. */
        int64_t longest_ns = orca_node_is(unacked->node, "dismiss")
                                 ? federation->inventory->lease_ns / RENEWALS_PER_LEASE
                                 : federation->inventory->refresh_ns;
        int64_t waited_ns = MIN(federation->now_ns - unacked->first_ns, longest_ns);

        if (timer_repeat(federation, &unacked->resend_ns,
                         MAX(waited_ns, messaging_timeout_ns(federation, unacked->to))))
            messaging_relay(federation, federation->site, unacked->to, unacked->node, NULL);
    }
    for (GBytes *packed; (packed = g_queue_pop_head(&messaging->loopback)) != NULL;
         g_bytes_unref(packed)) {
        messaging_receive(federation, federation->site, packed);
        federation->unsettled = TRUE;
    }
    if (messaging->traffic->len > 0 && timer_expired(federation, messaging->record_ns))
        record_traffic(federation);
}

static void finish(OrcaFederation *federation)
{
    record_traffic(federation);
    federation_figure(federation, "wan_bytes", federation->messaging->bytes);
}

static void free_unacked(void *data)
{
    Unacked *unacked = data;

    g_free(unacked->key);
    orca_node_free(unacked->node);
    g_free(unacked);
}

static void free_traffic(void *data)
{
    g_free(((Traffic *)data)->subject);
    g_free(data);
}

static void open_messaging(OrcaFederation *federation)
{
    federation->messaging = g_new0(Messaging, 1);
    federation->messaging->unacked = federation_new_list(federation, free_unacked);
    federation->messaging->traffic = federation_new_list(federation, free_traffic);
    federation->messaging->traffic_by_name = federation_new_map(federation, NULL);
    federation->messaging->copies = federation_new_map(federation, g_free);
}

static void close_messaging(OrcaFederation *federation)
{
    g_queue_clear_full(&federation->messaging->loopback, (GDestroyNotify)g_bytes_unref);
    g_free(federation->messaging);
}

static const MessageHandler handlers[] = {{"receipt", on_receipt}, {0}};

const Component messaging_component = {open_messaging, reconcile, handlers, finish,
                                       close_messaging};
