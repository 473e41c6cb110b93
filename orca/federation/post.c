/* Sends and receives letters, repeats those that must arrive, and counts all that leaves. */
#include "orca/federation/state.h"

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

void post_count(OrcaEnvoy *envoy, uint32_t to, const char *kind, const char *subject,
                uint64_t bytes, uint64_t count)
{
    Post *post = envoy->post;
    g_autofree char *name = g_strdup_printf("%u %s %s", to, kind, subject);
    Flow *flow = g_hash_table_lookup(post->flows_by_name, name);
    int64_t period_ns = envoy->setup->resolution_ns;

    if (post->flows->len == 0)
        post->record_ns = (envoy->now_ns + period_ns - 1) / period_ns * period_ns;
    if (flow == NULL) {
        flow = g_new(Flow, 1);
        *flow = (Flow){.to = to, .kind = kind, .subject = g_strdup(subject)};
        g_ptr_array_add(post->flows, flow);
        g_hash_table_insert(post->flows_by_name, g_steal_pointer(&name), flow);
    }
    flow->bytes += bytes;
    flow->count += count;
    post->bytes += is_measured(envoy) ? (double)bytes : 0;
}

static void record_flows(OrcaEnvoy *envoy)
{
    Post *post = envoy->post;

    for (guint i = 0; i < post->flows->len; i++) {
        const Flow *flow = post->flows->pdata[i];

        envoy_record(envoy, (OrcaRecord){ORCA_RECORD_TRAFFIC, .peer = site_name(envoy, flow->to),
                                         .name = flow->kind, .subject = flow->subject,
                                         .value = (double)flow->bytes, .seq = flow->count});
    }
    g_hash_table_remove_all(post->flows_by_name);
    g_ptr_array_set_size(post->flows, 0);
}

static void dispatch(OrcaEnvoy *envoy, uint32_t to, OrcaNode *node, GBytes *enclosure,
                     double weight)
{
    if (envoy->down[SERVICE_SITE])
        return;
    orca_node_set(node, "sender", site_name(envoy, envoy->site));

    GBytes *sealed = letter_seal(node, enclosure);
    if (to == envoy->site) {
        g_queue_push_tail(&envoy->post->own, sealed);
        return;
    }

    gboolean bulk = enclosure != NULL || weight > 0;
    uint64_t bytes = MAX(g_bytes_get_size(sealed), (uint64_t)MIN(weight, 1e18));
    post_count(envoy, to, bulk ? "copy" : "letter",
               bulk ? letter_text(node, "name") : node->element, bytes, 1);
    envoy_command(envoy, (OrcaEnvoyCommand){
                             ORCA_ENVOY_SEND, .site = to, .bulk = bulk, .bytes = bytes,
                             .letter = envoy_keep(envoy, sealed, (GDestroyNotify)g_bytes_unref)});
}

void post_send_bulk(OrcaEnvoy *envoy, uint32_t to, OrcaNode *node, GBytes *enclosure, double bytes)
{
    dispatch(envoy, to, node, enclosure, bytes);
    orca_node_free(node);
}

void post_send(OrcaEnvoy *envoy, uint32_t to, OrcaNode *node)
{
    post_send_bulk(envoy, to, node, NULL, 0);
}

uint32_t post_representative(const OrcaEnvoy *envoy, uint32_t member, uint32_t outsider)
{
    const OrcaCharter *charter = envoy->charter;

    for (uint32_t i = 0; i < orca_charter_organization_count(charter); i++) {
        uint32_t site = orca_charter_organization(charter, i)->representative;

        if (site != ORCA_NO_INDEX && orca_charter_is_member(charter, i, member) &&
            !orca_charter_is_member(charter, i, outsider))
            return site;
    }
    return member;
}

/* A query is for the site that it goes to, and an answer from the site that it comes from. */
static uint32_t go_between(const OrcaEnvoy *envoy, const OrcaNode *node, uint32_t from, uint32_t to)
{
    return orca_node_is(node, "query") ? post_representative(envoy, to, from)
                                       : post_representative(envoy, from, to);
}

void post_send_delegated(OrcaEnvoy *envoy, uint32_t to, OrcaNode *node)
{
    uint32_t via = go_between(envoy, node, envoy->site, to);

    if (via != envoy->site && via != to)
        orca_node_set(node, "onward", site_name(envoy, to));
    post_send(envoy, via != envoy->site ? via : to, node);
}

int64_t post_patience_ns(const OrcaEnvoy *envoy, uint32_t to)
{
    uint32_t via = post_representative(envoy, to, envoy->site);
    int64_t way_ns = orca_charter_link(envoy->charter, envoy->site, to).latency_ns;

    if (via != to)
        way_ns = MAX(way_ns, orca_charter_link(envoy->charter, envoy->site, via).latency_ns +
                                 orca_charter_link(envoy->charter, via, to).latency_ns);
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

void post_send_surely(OrcaEnvoy *envoy, uint32_t to, const char *key, OrcaNode *node)
{
    Post *post = envoy->post;
    Unheard *unheard = find_unheard(post, to, key);

    if (unheard == NULL) {
        unheard = g_new(Unheard, 1);
        *unheard = (Unheard){.to = to, .key = g_strdup(key), .first_ns = envoy->now_ns};
        g_ptr_array_add(post->unheard, unheard);
    }
    g_clear_pointer(&unheard->node, orca_node_free);
    unheard->node = letter_put_number(node, "receipt", ++post->receipt_count);
    unheard->again_ns = envoy->now_ns;
}

int64_t post_unheard_since_ns(const OrcaEnvoy *envoy, uint32_t to, const char *key)
{
    const Unheard *unheard = find_unheard(envoy->post, to, key);

    return unheard != NULL ? unheard->first_ns : NEVER_NS;
}

static void hear_receipt(OrcaEnvoy *envoy, const Letter *letter)
{
    GPtrArray *all = envoy->post->unheard;

    for (guint i = all->len; i-- > 0;) {
        const Unheard *unheard = all->pdata[i];

        if (unheard->to == letter->from &&
            letter_count(unheard->node, "receipt") == letter_count(letter->node, "number"))
            g_ptr_array_remove_index(all, i);
    }
}

static void pass_on(OrcaEnvoy *envoy, uint32_t from, const OrcaNode *node)
{
    uint32_t to = site_in(envoy, node, "onward");

    if (to == ORCA_NO_INDEX || go_between(envoy, node, from, to) != envoy->site)
        return;

    OrcaNode *copy = orca_node_copy(node);
    orca_node_set(copy, "onward", NULL);
    orca_node_set(copy, "author", site_name(envoy, from));
    post_send(envoy, to, copy);
}

/* Only a representative may speak for another site. */
static gboolean identify(OrcaEnvoy *envoy, Letter *letter)
{
    const OrcaNode *node = letter->node;
    const char *claimed = letter_text(node, "sender");
    gboolean true_name = g_str_equal(claimed, site_name(envoy, letter->via));

    if (true_name && orca_node_get(node, "author") != NULL) {
        claimed = letter_text(node, "author");
        letter->from = site_in(envoy, node, "author");
        true_name = letter->from != ORCA_NO_INDEX && g_strv_contains(delegated, node->element) &&
                    go_between(envoy, node, letter->from, envoy->site) == letter->via;
    }
    if (!true_name)
        terms_log(envoy, site_name(envoy, letter->via), "identify", claimed, FALSE, "identity");
    return true_name;
}

void post_receive(OrcaEnvoy *envoy, uint32_t from, GBytes *sealed)
{
    g_autoptr(GBytes) enclosure = NULL;
    g_autoptr(OrcaNode) node = letter_open(sealed, &enclosure);
    Letter letter = {from, from, node, enclosure};

    if (node == NULL || !identify(envoy, &letter))
        return;
    if (orca_node_get(node, "onward") != NULL) {
        if (letter.from == from && g_strv_contains(delegated, node->element))
            pass_on(envoy, from, node);
        return;
    }
    if (orca_node_get(node, "receipt") != NULL)
        post_send(envoy, from, letter_new("receipt", "number", letter_text(node, "receipt"), NULL));
    envoy_read(envoy, &letter);
}

static void work(OrcaEnvoy *envoy)
{
    Post *post = envoy->post;

    for (guint i = 0; i < post->unheard->len; i++) {
        Unheard *unheard = post->unheard->pdata[i];
        int64_t waited_ns = MIN(envoy->now_ns - unheard->first_ns, envoy->holdings->refresh_ns);

        if (comes_round(envoy, &unheard->again_ns,
                        MAX(waited_ns, post_patience_ns(envoy, unheard->to))))
            dispatch(envoy, unheard->to, unheard->node, NULL, 0);
    }
    for (GBytes *sealed; (sealed = g_queue_pop_head(&post->own)) != NULL; g_bytes_unref(sealed)) {
        post_receive(envoy, envoy->site, sealed);
        envoy->unsettled = TRUE;
    }
    if (post->flows->len > 0 && is_due(envoy, post->record_ns))
        record_flows(envoy);
}

static void finish(OrcaEnvoy *envoy)
{
    record_flows(envoy);
    envoy_figure(envoy, "wan_bytes", envoy->post->bytes);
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

static void open_post(OrcaEnvoy *envoy)
{
    envoy->post = g_new0(Post, 1);
    envoy->post->unheard = g_ptr_array_new_with_free_func(free_unheard);
    envoy->post->flows = g_ptr_array_new_with_free_func(free_flow);
    envoy->post->flows_by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static void close_post(OrcaEnvoy *envoy)
{
    g_queue_clear_full(&envoy->post->own, (GDestroyNotify)g_bytes_unref);
    g_ptr_array_unref(envoy->post->unheard);
    g_ptr_array_unref(envoy->post->flows);
    g_hash_table_unref(envoy->post->flows_by_name);
    g_free(envoy->post);
}

static const LetterReader readers[] = {{"receipt", hear_receipt}, {0}};

const EnvoyPart post_part = {open_post, close_post, work, finish, readers};
