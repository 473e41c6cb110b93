/* Sends and receives messages, resends those that must arrive, and counts all that leaves. */
#include "orca/federation/component/component.h"

/* What a busy site may add to the time on the links. */
#define PROCESSING_NS NS_PER_S

#define NOT_A_COPY (-1.0) /* as a weight */

/* The only messages that a representative passes on. */
static const char *const delegated[] = {"query", "answer", NULL};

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
                     double weight)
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

    gboolean bulk = weight != NOT_A_COPY && (payload != NULL || weight > 0);
    uint64_t bytes = MAX(g_bytes_get_size(packed), (uint64_t)CLAMP(weight, 0, 1e18));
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

void messaging_send_bulk(OrcaFederation *federation, uint32_t to, OrcaNode *node, GBytes *payload,
                         double bytes)
{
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

uint32_t messaging_representative(const OrcaFederation *federation, uint32_t member,
                                  uint32_t outsider)
{
    const OrcaAgreements *agreements = federation->agreements;

    for (uint32_t i = 0; i < orca_agreements_organization_count(agreements); i++) {
        uint32_t site = orca_agreements_organization(agreements, i)->representative;

        if (site != ORCA_NO_INDEX && orca_agreements_is_member(agreements, i, member) &&
            !orca_agreements_is_member(agreements, i, outsider))
            return site;
    }
    return member;
}

/* A query is for the site that it goes to, and an answer from the site that it comes from. */
static uint32_t relay_site(const OrcaFederation *federation, const OrcaNode *node, uint32_t from,
                           uint32_t to)
{
    return orca_node_is(node, "query") ? messaging_representative(federation, to, from)
                                       : messaging_representative(federation, from, to);
}

void messaging_send_delegated(OrcaFederation *federation, uint32_t to, OrcaNode *node)
{
    uint32_t via = relay_site(federation, node, federation->site, to);

    if (via != federation->site && via != to)
        orca_node_set(node, "onward", site_name(federation, to));
    messaging_send(federation, via != federation->site ? via : to, node);
}

int64_t messaging_timeout_ns(const OrcaFederation *federation, uint32_t to)
{
    uint32_t via = messaging_representative(federation, to, federation->site);
    int64_t way_ns = orca_agreements_link(federation->agreements, federation->site, to).latency_ns;

    if (via != to)
        way_ns = MAX(
            way_ns, orca_agreements_link(federation->agreements, federation->site, via).latency_ns +
                        orca_agreements_link(federation->agreements, via, to).latency_ns);
    return MIN(way_ns, NEVER_NS / 16) * 4 + PROCESSING_NS;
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

static void forward(OrcaFederation *federation, uint32_t from, const OrcaNode *node)
{
    uint32_t to = site_in(federation, node, "onward");

    if (to == ORCA_NO_INDEX || relay_site(federation, node, from, to) != federation->site)
        return;

    OrcaNode *copy = orca_node_copy(node);
    orca_node_set(copy, "onward", NULL);
    orca_node_set(copy, "author", site_name(federation, from));
    messaging_send(federation, to, copy);
}

/* Only a representative may speak for another site. */
static gboolean authenticate(OrcaFederation *federation, Envelope *message)
{
    const OrcaNode *node = message->node;
    const char *claimed = message_text(node, "sender");
    gboolean true_name = g_str_equal(claimed, site_name(federation, message->via));

    if (true_name && orca_node_get(node, "author") != NULL) {
        claimed = message_text(node, "author");
        message->from = site_in(federation, node, "author");
        true_name = message->from != ORCA_NO_INDEX && g_strv_contains(delegated, node->element) &&
                    relay_site(federation, node, message->from, federation->site) == message->via;
    }
    if (!true_name)
        access_log(federation, site_name(federation, message->via), "identify", claimed, FALSE,
                   "identity");
    return true_name;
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
        if (message.from == from && g_strv_contains(delegated, node->element))
            forward(federation, from, node);
        return;
    }
    if (orca_node_get(node, "receipt") != NULL)
        messaging_send(federation, from,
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
            transmit(federation, unacked->to, unacked->node, NULL, 0);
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
