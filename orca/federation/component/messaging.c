/* Sends and receives letters, repeats those that must arrive, and counts all that leaves. */
#include "orca/federation/component/component.h"

/* What a busy site may add to the time on the links. */
#define THINKING_NS NS_PER_S

/* The only letters that a representative passes on. */
static const char *const delegated[] = {"query", "answer", NULL};

typedef struct {
    uint32_t to;
    char *key;
    OrcaNode *node;
    int64_t first_ns;
    int64_t again_ns;
} Unheard;

typedef struct {
    uint32_t to;
    const char *kind;
    char *subject;
    uint64_t bytes;
    uint64_t count;
} Flow;

struct Post {
    GQueue own; /* of GBytes: to this site itself */
    GPtrArray *unheard;
    uint32_t receipt_count;
    GPtrArray *flows; /* since the last were recorded */
    GHashTable *flows_by_name;
    int64_t record_ns;
    double bytes;
};

void post_count(OrcaFederation *federation, uint32_t to, const char *kind, const char *subject,
                uint64_t bytes, uint64_t count)
{
    Post *post = federation->post;
    g_autofree char *name = g_strdup_printf("%u %s %s", to, kind, subject);
    Flow *flow = g_hash_table_lookup(post->flows_by_name, name);
    int64_t period_ns = federation->setup->resolution_ns;

    if (post->flows->len == 0)
        post->record_ns = (federation->now_ns + period_ns - 1) / period_ns * period_ns;
    if (flow == NULL) {
        flow = g_new(Flow, 1);
        *flow = (Flow){.to = to, .kind = kind, .subject = g_strdup(subject)};
        g_ptr_array_add(post->flows, flow);
        g_hash_table_insert(post->flows_by_name, g_steal_pointer(&name), flow);
    }
    flow->bytes += bytes;
    flow->count += count;
    post->bytes += is_measured(federation) ? (double)bytes : 0;
}

static void record_flows(OrcaFederation *federation)
{
    Post *post = federation->post;

    for (guint i = 0; i < post->flows->len; i++) {
        const Flow *flow = post->flows->pdata[i];

        federation_record(federation,
                          (OrcaRecord){ORCA_RECORD_TRAFFIC, .peer = site_name(federation, flow->to),
                                       .name = flow->kind, .subject = flow->subject,
                                       .value = (double)flow->bytes, .seq = flow->count});
    }
    g_hash_table_remove_all(post->flows_by_name);
    g_ptr_array_set_size(post->flows, 0);
}

static void dispatch(OrcaFederation *federation, uint32_t to, OrcaNode *node, GBytes *enclosure,
                     double weight)
{
    if (federation->down[SERVICE_SITE])
        return;
    orca_node_set(node, "sender", site_name(federation, federation->site));

    GBytes *sealed = letter_seal(node, enclosure);
    if (to == federation->site) {
        g_queue_push_tail(&federation->post->own, sealed);
        return;
    }

    gboolean bulk = enclosure != NULL || weight > 0;
    uint64_t bytes = MAX(g_bytes_get_size(sealed), (uint64_t)MIN(weight, 1e18));
    post_count(federation, to, bulk ? "copy" : "letter",
               bulk ? letter_text(node, "name") : node->element, bytes, 1);
    federation_command(
        federation,
        (OrcaFederationCommand){
            ORCA_FEDERATION_SEND, .site = to, .bulk = bulk, .bytes = bytes,
            .letter = federation_keep(federation, sealed, (GDestroyNotify)g_bytes_unref)});
}

void post_send_bulk(OrcaFederation *federation, uint32_t to, OrcaNode *node, GBytes *enclosure,
                    double bytes)
{
    dispatch(federation, to, node, enclosure, bytes);
    orca_node_free(node);
}

void post_send(OrcaFederation *federation, uint32_t to, OrcaNode *node)
{
    post_send_bulk(federation, to, node, NULL, 0);
}

uint32_t post_representative(const OrcaFederation *federation, uint32_t member, uint32_t outsider)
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
static uint32_t go_between(const OrcaFederation *federation, const OrcaNode *node, uint32_t from,
                           uint32_t to)
{
    return orca_node_is(node, "query") ? post_representative(federation, to, from)
                                       : post_representative(federation, from, to);
}

void post_send_delegated(OrcaFederation *federation, uint32_t to, OrcaNode *node)
{
    uint32_t via = go_between(federation, node, federation->site, to);

    if (via != federation->site && via != to)
        orca_node_set(node, "onward", site_name(federation, to));
    post_send(federation, via != federation->site ? via : to, node);
}

int64_t post_patience_ns(const OrcaFederation *federation, uint32_t to)
{
    uint32_t via = post_representative(federation, to, federation->site);
    int64_t way_ns = orca_agreements_link(federation->agreements, federation->site, to).latency_ns;

    if (via != to)
        way_ns = MAX(
            way_ns, orca_agreements_link(federation->agreements, federation->site, via).latency_ns +
                        orca_agreements_link(federation->agreements, via, to).latency_ns);
    return MIN(way_ns, NEVER_NS / 16) * 4 + THINKING_NS;
}

static Unheard *find_unheard(const Post *post, uint32_t to, const char *key)
{
    for (guint i = 0; i < post->unheard->len; i++) {
        Unheard *unheard = post->unheard->pdata[i];

        if (unheard->to == to && g_str_equal(unheard->key, key))
            return unheard;
    }
    return NULL;
}

void post_send_surely(OrcaFederation *federation, uint32_t to, const char *key, OrcaNode *node)
{
    Post *post = federation->post;
    Unheard *unheard = find_unheard(post, to, key);

    if (unheard == NULL) {
        unheard = g_new(Unheard, 1);
        *unheard = (Unheard){.to = to, .key = g_strdup(key), .first_ns = federation->now_ns};
        g_ptr_array_add(post->unheard, unheard);
    }
    g_clear_pointer(&unheard->node, orca_node_free);
    unheard->node = letter_put_number(node, "receipt", ++post->receipt_count);
    unheard->again_ns = federation->now_ns;
}

int64_t post_unheard_since_ns(const OrcaFederation *federation, uint32_t to, const char *key)
{
    const Unheard *unheard = find_unheard(federation->post, to, key);

    return unheard != NULL ? unheard->first_ns : NEVER_NS;
}

static void hear_receipt(OrcaFederation *federation, const Letter *letter)
{
    GPtrArray *all = federation->post->unheard;

    for (guint i = all->len; i-- > 0;) {
        const Unheard *unheard = all->pdata[i];

        if (unheard->to == letter->from &&
            letter_count(unheard->node, "receipt") == letter_count(letter->node, "number"))
            g_ptr_array_remove_index(all, i);
    }
}

static void pass_on(OrcaFederation *federation, uint32_t from, const OrcaNode *node)
{
    uint32_t to = site_in(federation, node, "onward");

    if (to == ORCA_NO_INDEX || go_between(federation, node, from, to) != federation->site)
        return;

    OrcaNode *copy = orca_node_copy(node);
    orca_node_set(copy, "onward", NULL);
    orca_node_set(copy, "author", site_name(federation, from));
    post_send(federation, to, copy);
}

/* Only a representative may speak for another site. */
static gboolean identify(OrcaFederation *federation, Letter *letter)
{
    const OrcaNode *node = letter->node;
    const char *claimed = letter_text(node, "sender");
    gboolean true_name = g_str_equal(claimed, site_name(federation, letter->via));

    if (true_name && orca_node_get(node, "author") != NULL) {
        claimed = letter_text(node, "author");
        letter->from = site_in(federation, node, "author");
        true_name = letter->from != ORCA_NO_INDEX && g_strv_contains(delegated, node->element) &&
                    go_between(federation, node, letter->from, federation->site) == letter->via;
    }
    if (!true_name)
        terms_log(federation, site_name(federation, letter->via), "identify", claimed, FALSE,
                  "identity");
    return true_name;
}

void post_receive(OrcaFederation *federation, uint32_t from, GBytes *sealed)
{
    g_autoptr(GBytes) enclosure = NULL;
    g_autoptr(OrcaNode) node = letter_open(sealed, &enclosure);
    Letter letter = {from, from, node, enclosure};

    if (node == NULL || !identify(federation, &letter))
        return;
    if (orca_node_get(node, "onward") != NULL) {
        if (letter.from == from && g_strv_contains(delegated, node->element))
            pass_on(federation, from, node);
        return;
    }
    if (orca_node_get(node, "receipt") != NULL)
        post_send(federation, from,
                  letter_new("receipt", "number", letter_text(node, "receipt"), NULL));
    federation_read(federation, &letter);
}

static void work(OrcaFederation *federation)
{
    Post *post = federation->post;

    for (guint i = 0; i < post->unheard->len; i++) {
        Unheard *unheard = post->unheard->pdata[i];
        int64_t waited_ns =
            MIN(federation->now_ns - unheard->first_ns, federation->inventory->refresh_ns);

        if (comes_round(federation, &unheard->again_ns,
                        MAX(waited_ns, post_patience_ns(federation, unheard->to))))
            dispatch(federation, unheard->to, unheard->node, NULL, 0);
    }
    for (GBytes *sealed; (sealed = g_queue_pop_head(&post->own)) != NULL; g_bytes_unref(sealed)) {
        post_receive(federation, federation->site, sealed);
        federation->unsettled = TRUE;
    }
    if (post->flows->len > 0 && is_due(federation, post->record_ns))
        record_flows(federation);
}

static void finish(OrcaFederation *federation)
{
    record_flows(federation);
    federation_figure(federation, "wan_bytes", federation->post->bytes);
}

static void free_unheard(void *data)
{
    Unheard *unheard = data;

    g_free(unheard->key);
    orca_node_free(unheard->node);
    g_free(unheard);
}

static void free_flow(void *data)
{
    g_free(((Flow *)data)->subject);
    g_free(data);
}

static void open_post(OrcaFederation *federation)
{
    federation->post = g_new0(Post, 1);
    federation->post->unheard = g_ptr_array_new_with_free_func(free_unheard);
    federation->post->flows = g_ptr_array_new_with_free_func(free_flow);
    federation->post->flows_by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static void close_post(OrcaFederation *federation)
{
    g_queue_clear_full(&federation->post->own, (GDestroyNotify)g_bytes_unref);
    g_ptr_array_unref(federation->post->unheard);
    g_ptr_array_unref(federation->post->flows);
    g_hash_table_unref(federation->post->flows_by_name);
    g_free(federation->post);
}

static const LetterReader readers[] = {{"receipt", hear_receipt}, {0}};

const FederationPart post_part = {open_post, close_post, work, finish, readers};
