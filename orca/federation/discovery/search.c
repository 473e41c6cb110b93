/* Looks for sources and processors at other sites, and remembers what it has found.
 *
 * A processor that is found makes the types that it takes worth looking for, so a search for an
 * inquiry goes on in rounds until no new type turns up. */
#include <math.h>

#include "orca/federation/discovery/discovery.h"

enum {
    STANDING_REFRESHES = 10, /* how long a site keeps a standing query, to push changes to it */
    MAX_TYPES = 1024,
};

typedef struct {
    uint32_t site;
    int64_t until_ns;
} PendingQuery;

/* One query, to as many sites as it takes. */
typedef struct {
    uint32_t number;
    OrcaNode *query;
    int64_t began_ns;
    GArray *awaited;
    GHashTable *asked;
    GHashTable *answered;
    gboolean over;
    gboolean gaps; /* some site did not answer */
} Round;

static void clear_round(void *data)
{
    Round *round = data;

    orca_node_free(round->query);
    g_array_unref(round->awaited);
    g_hash_table_unref(round->asked);
    g_hash_table_unref(round->answered);
}

static void release_round(void *round)
{
    g_rc_box_release_full(round, clear_round);
}

static void *key_of(uint32_t site)
{
    return GUINT_TO_POINTER(site + 1);
}

static void ask(OrcaFederation *federation, Round *round, uint32_t site);

/* Every site knows the shape of the tree, so it can bypass one that is lost. */
static void ask_children(OrcaFederation *federation, Round *round, uint32_t lost)
{
    round->gaps = TRUE;
    for (uint32_t site = 0; site < federation->site_count; site++) {
        if (orca_agreements_site(federation->agreements, site)->parent == lost)
            ask(federation, round, site);
    }
}

static void ask(OrcaFederation *federation, Round *round, uint32_t site)
{
    if (site == ORCA_NO_INDEX || !g_hash_table_add(round->asked, key_of(site)))
        return;
    if (federation->search->silent_until_ns[site] > federation->now_ns) {
        ask_children(federation, round, site);
        return;
    }

    PendingQuery asked = {site, federation->now_ns + messaging_timeout_ns(federation, site)};
    g_array_append_val(round->awaited, asked);
    messaging_send(federation, site,
                   message_put_number(orca_node_copy(round->query), "number", round->number));
}

static Round *begin_round(OrcaFederation *federation, OrcaNode *query)
{
    const OrcaInventory *inventory = federation->inventory;
    gboolean by_tree = inventory->discovery == ORCA_DISCOVERY_HIERARCHY;
    Round *round = g_rc_box_new(Round);

    *round = (Round){.number = ++federation->search->round_count,
                     .query = query,
                     .began_ns = federation->now_ns,
                     .awaited = g_array_new(FALSE, FALSE, sizeof(PendingQuery)),
                     .asked = g_hash_table_new(NULL, NULL),
                     .answered = g_hash_table_new(NULL, NULL)};
    g_ptr_array_add(federation->search->rounds, round);
    if (by_tree)
        orca_node_set(query, "refer", "yes");
    if (inventory->discovery == ORCA_DISCOVERY_PUSH)
        message_put_number(query, "stands", (double)inventory->refresh_ns * STANDING_REFRESHES);

    for (uint32_t site = 0; site < federation->site_count; site++) {
        if (!by_tree || site == federation->site ||
            orca_agreements_site(federation->agreements, site)->parent == ORCA_NO_INDEX)
            ask(federation, round, site);
    }
    return round;
}

static void forget_matches(KnownSite *known, const OrcaNode *query)
{
    for (guint i = known->adverts->children->len; i-- > 0;) {
        if (advert_matches(known->adverts->children->pdata[i], query))
            g_ptr_array_remove_index(known->adverts->children, i);
    }
}

/* In the order of the sites, so that a plan does not depend on who answered first. */
static KnownSite *find_known_site(Search *search, uint32_t site, gboolean creates)
{
    guint at = 0;

    for (; at < search->known_sites->len; at++) {
        KnownSite *known = search->known_sites->pdata[at];

        if (known->site == site)
            return known;
        if (known->site > site)
            break;
    }
    if (!creates)
        return NULL;

    KnownSite *known = g_new(KnownSite, 1);
    *known = (KnownSite){site, message_new("offers", NULL),
                         g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    g_ptr_array_insert(search->known_sites, (int)at, known);
    return known;
}

static int compare_adverts(const void *left, const void *right)
{
    return strcmp(message_text(*(OrcaNode *const *)left, "name"),
                  message_text(*(OrcaNode *const *)right, "name"));
}

static void cache_answer(OrcaFederation *federation, const Envelope *answer, const OrcaNode *query)
{
    const OrcaNode *node = answer->node;
    KnownSite *known =
        find_known_site(federation->search, answer->from, orca_node_get(node, "cores") != NULL);

    if (known == NULL)
        return;

    OrcaCapacity capacity = {answer->from, .free_cores = message_amount(node, "cores"),
                             .free_hosts = message_count(node, "hosts"),
                             .cores_per_host = message_amount(node, "host-cores")};
    if (orca_node_get(node, "cores") != NULL)
        g_hash_table_replace(known->capacity, GINT_TO_POINTER(message_priority(query)),
                             g_memdup2(&capacity, sizeof capacity));
    forget_matches(known, query);
    FOR_EACH (OrcaNode, advert, node->children) {
        if (orca_node_get(advert, "name") != NULL && advert_matches(advert, query))
            orca_node_append(known->adverts, orca_node_copy(advert));
    }
    g_ptr_array_sort(known->adverts->children, compare_adverts);
}

static gboolean stop_awaiting(Round *round, uint32_t site)
{
    for (guint i = 0; i < round->awaited->len; i++) {
        if (g_array_index(round->awaited, PendingQuery, i).site == site) {
            g_array_remove_index(round->awaited, i);
            return TRUE;
        }
    }
    return FALSE;
}

static void on_answer(OrcaFederation *federation, const Envelope *message)
{
    Search *search = federation->search;
    const OrcaNode *standing = orca_node_child(message->node, "query", NULL);

    search->silent_until_ns[message->from] = 0;
    if (standing != NULL)
        cache_answer(federation, message, standing);
    FOR_EACH (Round, round, search->rounds) {
        if (round->number != message_count(message->node, "number") ||
            !stop_awaiting(round, message->from))
            continue;
        g_hash_table_add(round->answered, key_of(message->from));
        cache_answer(federation, message, round->query);
        FOR_EACH_CHILD (referral, message->node, "refer")
            ask(federation, round, site_in(federation, referral, "site"));
    }
}

static void expire_queries(OrcaFederation *federation, Round *round)
{
    for (guint i = 0; i < round->awaited->len;) {
        PendingQuery asked = g_array_index(round->awaited, PendingQuery, i);
        int64_t until_ns =
            federation->now_ns + federation->inventory->lease_ns / RENEWALS_PER_LEASE;

        if (!timer_expired(federation, asked.until_ns)) {
            i++;
            continue;
        }
        g_array_remove_index(round->awaited, i);
        federation->search->silent_until_ns[asked.site] = until_ns;
        ask_children(federation, round, asked.site);
    }
}

static void reconcile(OrcaFederation *federation)
{
    Search *search = federation->search;

    for (guint i = search->rounds->len; i-- > 0;) {
        Round *round = search->rounds->pdata[i];

        expire_queries(federation, round);
        if (round->awaited->len > 0)
            continue;
        FOR_EACH (KnownSite, known, search->known_sites) {
            if (!g_hash_table_contains(round->answered, key_of(known->site)))
                forget_matches(known, round->query);
        }
        round->over = TRUE;
        federation->unsettled = TRUE;
        g_ptr_array_remove_index(search->rounds, i);
    }
}

OrcaNode *search_query(const OrcaInquiry *inquiry, const GPtrArray *types)
{
    g_autoptr(GString) list = g_string_new(NULL);

    for (guint i = 0; i < types->len; i++)
        g_string_append_printf(list, i > 0 ? " %s" : "%s", (const char *)types->pdata[i]);

    OrcaNode *query = message_new("query", "types", list->str, NULL);
    message_put_number(query, "quality", inquiry->goal.quality);
    message_put_number(query, "priority", inquiry->goal.priority);
    if (inquiry->min_rate_per_s > 0)
        message_put_number(query, "min-rate", inquiry->min_rate_per_s);
    if (isfinite(inquiry->max_rate_per_s))
        message_put_number(query, "max-rate", inquiry->max_rate_per_s);
    return query;
}

static void add_type(const OrcaFederation *federation, uint32_t site, const char *type,
                     GPtrArray *types)
{
    g_autoptr(GPtrArray) aliases = g_ptr_array_new();

    g_ptr_array_add(aliases, (char *)type);
    orca_agreements_add_aliases(federation->agreements, site, type, aliases);
    for (guint i = 0; i < aliases->len && types->len < MAX_TYPES; i++) {
        if (!g_ptr_array_find_with_equal_func(types, aliases->pdata[i], g_str_equal, NULL))
            g_ptr_array_add(types, g_strdup(aliases->pdata[i]));
    }
}

static void add_inputs_for(const OrcaFederation *federation, const char *type, GPtrArray *types)
{
    FOR_EACH (const KnownSite, known, federation->search->known_sites) {
        FOR_EACH (OrcaNode, advert, known->adverts->children) {
            if (!g_str_equal(advert_type(advert), type))
                continue;

            g_auto(GStrv) takes = message_words(advert, "takes");
            for (char **input = takes; *input != NULL; input++)
                add_type(federation, known->site, *input, types);
        }
    }
}

static char *coverage_key(const OrcaInquiry *inquiry, const char *type)
{
    return g_strdup_printf("%s %a %a %a %d", type, inquiry->goal.quality, inquiry->min_rate_per_s,
                           inquiry->max_rate_per_s, inquiry->goal.priority);
}

static gboolean is_fresh(const OrcaFederation *federation, const Round *round, int64_t since_ns,
                         gboolean bypass_cache)
{
    int64_t life_ns = federation->inventory->refresh_ns / 2;

    if (orca_node_get(round->query, "stands") != NULL && !round->gaps)
        life_ns = federation->inventory->refresh_ns * (STANDING_REFRESHES - 2);
    return round->began_ns >= since_ns - (bypass_cache ? 0 : life_ns);
}

gboolean search_is_complete(OrcaFederation *federation, const OrcaInquiry *inquiry,
                            int64_t since_ns, gboolean bypass_cache, GPtrArray *types)
{
    g_autoptr(GPtrArray) missing = g_ptr_array_new();
    gboolean complete = TRUE;

    add_type(federation, federation->site, inquiry->goal.type, types);
    for (guint i = 0; i < types->len; i++) {
        g_autofree char *key = coverage_key(inquiry, types->pdata[i]);
        const Round *round = g_hash_table_lookup(federation->search->covered, key);

        if (round == NULL || !is_fresh(federation, round, since_ns, bypass_cache))
            g_ptr_array_add(missing, types->pdata[i]);
        else
            complete &= round->over;
        add_inputs_for(federation, types->pdata[i], types);
    }
    if (missing->len == 0 || !complete)
        return complete;

    Round *round = begin_round(federation, search_query(inquiry, missing));
    for (guint i = 0; i < missing->len; i++)
        g_hash_table_replace(federation->search->covered, coverage_key(inquiry, missing->pdata[i]),
                             g_rc_box_acquire(round));
    return FALSE;
}

static void free_known_site(void *data)
{
    KnownSite *known = data;

    orca_node_free(known->adverts);
    g_hash_table_unref(known->capacity);
    g_free(known);
}

static void open_search(OrcaFederation *federation)
{
    federation->search = FEDERATION_NEW(federation, Search);
    federation->search->rounds = federation_new_list(federation, release_round);
    federation->search->covered = federation_new_map(federation, release_round);
    federation->search->known_sites = federation_new_list(federation, free_known_site);
    federation->search->silent_until_ns =
        federation_own(federation, g_new0(int64_t, federation->site_count), g_free);
}

static const MessageHandler handlers[] = {{"answer", on_answer}, {0}};

const Component search_component = {open_search, reconcile, .handlers = handlers};
