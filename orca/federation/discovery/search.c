/* Looks for sources and processors at other sites, and remembers what it has found.
 *
 * A processor that is found makes the types that it takes worth looking for, so a search for an
 * inquiry goes on in rounds until no new type turns up. */
#include <math.h>

#include "orca/federation/component/component.h"

enum {
    TRIGGER_REFRESHES = 10, /* how long a trigger stands */
    MOST_TYPES = 1024,
};

typedef struct {
    uint32_t site;
    int64_t until_ns;
} Asked;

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

struct Search {
    GPtrArray *rounds;   /* under way */
    GHashTable *covered; /* a type, with the query's bounds, to the last Round that sought it */
    GPtrArray *acquaintances;
    GHashTable *silent; /* sites that did not answer, to until when they are passed over */
    uint32_t round_count;
};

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

/* Every site knows the shape of the tree, so it can go round one that is lost. */
static void go_round(OrcaFederation *federation, Round *round, uint32_t lost)
{
    round->gaps = TRUE;
    for (uint32_t site = 0; site < orca_agreements_site_count(federation->agreements); site++) {
        if (orca_agreements_site(federation->agreements, site)->parent == lost)
            ask(federation, round, site);
    }
}

static void ask(OrcaFederation *federation, Round *round, uint32_t site)
{
    const int64_t *silent_ns = g_hash_table_lookup(federation->search->silent, key_of(site));

    if (site == ORCA_NO_INDEX || !g_hash_table_add(round->asked, key_of(site)))
        return;
    if (silent_ns != NULL && *silent_ns > federation->now_ns) {
        go_round(federation, round, site);
        return;
    }

    Asked asked = {site, federation->now_ns + post_patience_ns(federation, site)};
    g_array_append_val(round->awaited, asked);
    post_send_delegated(federation, site,
                        letter_put_number(orca_node_copy(round->query), "number", round->number));
}

static Round *begin_round(OrcaFederation *federation, OrcaNode *query)
{
    const OrcaInventory *inventory = federation->inventory;
    gboolean by_tree = inventory->discovery == ORCA_DISCOVERY_HIERARCHY;
    Round *round = g_rc_box_new(Round);

    *round = (Round){.number = ++federation->search->round_count,
                     .query = query,
                     .began_ns = federation->now_ns,
                     .awaited = g_array_new(FALSE, FALSE, sizeof(Asked)),
                     .asked = g_hash_table_new(NULL, NULL),
                     .answered = g_hash_table_new(NULL, NULL)};
    g_ptr_array_add(federation->search->rounds, round);
    if (by_tree)
        orca_node_set(query, "refer", "yes");
    if (inventory->discovery == ORCA_DISCOVERY_PUSH)
        letter_put_number(query, "stands", (double)inventory->refresh_ns * TRIGGER_REFRESHES);

    for (uint32_t site = 0; site < orca_agreements_site_count(federation->agreements); site++) {
        if (!by_tree || site == federation->site ||
            orca_agreements_site(federation->agreements, site)->parent == ORCA_NO_INDEX)
            ask(federation, round, site);
    }
    return round;
}

static void forget_matches(Acquaintance *known, const OrcaNode *query)
{
    for (guint i = known->offers->children->len; i-- > 0;) {
        if (offer_matches(known->offers->children->pdata[i], query))
            g_ptr_array_remove_index(known->offers->children, i);
    }
}

/* In the order of the sites, so that a plan does not depend on who answered first. */
static Acquaintance *acquaintance(Search *search, uint32_t site, gboolean makes)
{
    guint at = 0;

    for (; at < search->acquaintances->len; at++) {
        Acquaintance *known = search->acquaintances->pdata[at];

        if (known->site == site)
            return known;
        if (known->site > site)
            break;
    }
    if (!makes)
        return NULL;

    Acquaintance *known = g_new(Acquaintance, 1);
    *known = (Acquaintance){site, letter_new("offers", NULL),
                            g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    g_ptr_array_insert(search->acquaintances, (int)at, known);
    return known;
}

static int compare_offers(const void *left, const void *right)
{
    return strcmp(letter_text(*(OrcaNode *const *)left, "name"),
                  letter_text(*(OrcaNode *const *)right, "name"));
}

static void learn(OrcaFederation *federation, const Letter *answer, const OrcaNode *query)
{
    const OrcaNode *node = answer->node;
    Acquaintance *known =
        acquaintance(federation->search, answer->from, orca_node_get(node, "cores") != NULL);

    if (known == NULL)
        return;

    OrcaCapacity capacity = {answer->from, .free_cores = letter_amount(node, "cores"),
                             .free_hosts = letter_count(node, "hosts"),
                             .cores_per_host = letter_amount(node, "host-cores")};
    if (orca_node_get(node, "cores") != NULL)
        g_hash_table_replace(known->capacity, GINT_TO_POINTER(letter_priority(query)),
                             g_memdup2(&capacity, sizeof capacity));
    forget_matches(known, query);
    FOR_EACH_PART (offer, node) {
        if (orca_node_get(offer, "name") != NULL && offer_matches(offer, query))
            orca_node_append(known->offers, orca_node_copy(offer));
    }
    g_ptr_array_sort(known->offers->children, compare_offers);
}

static gboolean stop_awaiting(Round *round, uint32_t site)
{
    for (guint i = 0; i < round->awaited->len; i++) {
        if (g_array_index(round->awaited, Asked, i).site == site) {
            g_array_remove_index(round->awaited, i);
            return TRUE;
        }
    }
    return FALSE;
}

static void hear_answer(OrcaFederation *federation, const Letter *letter)
{
    Search *search = federation->search;
    const OrcaNode *trigger = orca_node_child(letter->node, "query", NULL);

    g_hash_table_remove(search->silent, key_of(letter->from));
    if (trigger != NULL) {
        learn(federation, letter, trigger);
        pursuits_reconsider(federation);
    }
    for (guint i = 0; i < search->rounds->len; i++) {
        Round *round = search->rounds->pdata[i];

        if (round->number != letter_count(letter->node, "number") ||
            !stop_awaiting(round, letter->from))
            continue;
        g_hash_table_add(round->answered, key_of(letter->from));
        learn(federation, letter, round->query);
        FOR_EACH_PART (line, letter->node) {
            if (orca_node_is(line, "refer"))
                ask(federation, round, site_in(federation, line, "site"));
        }
    }
}

static void give_up_on_the_late(OrcaFederation *federation, Round *round)
{
    for (guint i = 0; i < round->awaited->len;) {
        Asked asked = g_array_index(round->awaited, Asked, i);
        int64_t until_ns =
            federation->now_ns + federation->inventory->lease_ns / RENEWALS_PER_LEASE;

        if (!is_due(federation, asked.until_ns)) {
            i++;
            continue;
        }
        g_array_remove_index(round->awaited, i);
        g_hash_table_replace(federation->search->silent, key_of(asked.site),
                             g_memdup2(&until_ns, sizeof until_ns));
        go_round(federation, round, asked.site);
    }
}

static void work(OrcaFederation *federation)
{
    Search *search = federation->search;

    for (guint i = search->rounds->len; i-- > 0;) {
        Round *round = search->rounds->pdata[i];

        give_up_on_the_late(federation, round);
        if (round->awaited->len > 0)
            continue;
        for (guint at = 0; at < search->acquaintances->len; at++) {
            Acquaintance *known = search->acquaintances->pdata[at];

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

    OrcaNode *query = letter_new("query", "types", list->str, NULL);
    letter_put_number(query, "quality", inquiry->wish.quality);
    letter_put_number(query, "priority", inquiry->wish.priority);
    if (inquiry->min_rate_per_s > 0)
        letter_put_number(query, "min-rate", inquiry->min_rate_per_s);
    if (isfinite(inquiry->max_rate_per_s))
        letter_put_number(query, "max-rate", inquiry->max_rate_per_s);
    return query;
}

static void add_type(const OrcaFederation *federation, uint32_t site, const char *type,
                     GPtrArray *types)
{
    g_autoptr(GPtrArray) aliases = g_ptr_array_new();

    g_ptr_array_add(aliases, (char *)type);
    orca_agreements_add_aliases(federation->agreements, site, type, aliases);
    for (guint i = 0; i < aliases->len && types->len < MOST_TYPES; i++) {
        if (!g_ptr_array_find_with_equal_func(types, aliases->pdata[i], g_str_equal, NULL))
            g_ptr_array_add(types, g_strdup(aliases->pdata[i]));
    }
}

static void add_inputs_for(const OrcaFederation *federation, const char *type, GPtrArray *types)
{
    const GPtrArray *acquaintances = federation->search->acquaintances;

    for (guint i = 0; i < acquaintances->len; i++) {
        const Acquaintance *known = acquaintances->pdata[i];

        FOR_EACH_PART (offer, known->offers) {
            if (!g_str_equal(offer_type(offer), type))
                continue;

            g_auto(GStrv) takes = letter_words(offer, "takes");
            for (char **input = takes; *input != NULL; input++)
                add_type(federation, known->site, *input, types);
        }
    }
}

static char *coverage_key(const OrcaInquiry *inquiry, const char *type)
{
    return g_strdup_printf("%s %a %a %a %d", type, inquiry->wish.quality, inquiry->min_rate_per_s,
                           inquiry->max_rate_per_s, inquiry->wish.priority);
}

static gboolean is_fresh(const OrcaFederation *federation, const Round *round, int64_t since_ns,
                         gboolean afresh)
{
    int64_t life_ns = federation->inventory->refresh_ns / 2;

    if (orca_node_get(round->query, "stands") != NULL && !round->gaps)
        life_ns = federation->inventory->refresh_ns * (TRIGGER_REFRESHES - 2);
    return round->began_ns >= since_ns - (afresh ? 0 : life_ns);
}

gboolean search_is_complete(OrcaFederation *federation, const OrcaInquiry *inquiry,
                            int64_t since_ns, gboolean afresh, GPtrArray *types)
{
    g_autoptr(GPtrArray) unsought = g_ptr_array_new();
    gboolean complete = TRUE;

    add_type(federation, federation->site, inquiry->wish.type, types);
    for (guint i = 0; i < types->len; i++) {
        g_autofree char *key = coverage_key(inquiry, types->pdata[i]);
        const Round *round = g_hash_table_lookup(federation->search->covered, key);

        if (round == NULL || !is_fresh(federation, round, since_ns, afresh))
            g_ptr_array_add(unsought, types->pdata[i]);
        else
            complete &= round->over;
        add_inputs_for(federation, types->pdata[i], types);
    }
    if (unsought->len == 0 || !complete)
        return complete;

    Round *round = begin_round(federation, search_query(inquiry, unsought));
    for (guint i = 0; i < unsought->len; i++)
        g_hash_table_replace(federation->search->covered, coverage_key(inquiry, unsought->pdata[i]),
                             g_rc_box_acquire(round));
    return FALSE;
}

const GPtrArray *search_acquaintances(const OrcaFederation *federation)
{
    return federation->search->acquaintances;
}

static void free_acquaintance(void *data)
{
    Acquaintance *known = data;

    orca_node_free(known->offers);
    g_hash_table_unref(known->capacity);
    g_free(known);
}

static void open_search(OrcaFederation *federation)
{
    federation->search = g_new(Search, 1);
    *federation->search = (Search){
        .rounds = g_ptr_array_new_with_free_func(release_round),
        .covered = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, release_round),
        .acquaintances = g_ptr_array_new_with_free_func(free_acquaintance),
        .silent = g_hash_table_new_full(NULL, NULL, NULL, g_free),
    };
}

static void close_search(OrcaFederation *federation)
{
    g_ptr_array_unref(federation->search->rounds);
    g_hash_table_unref(federation->search->covered);
    g_ptr_array_unref(federation->search->acquaintances);
    g_hash_table_unref(federation->search->silent);
    g_free(federation->search);
}

static const LetterReader readers[] = {{"answer", hear_answer}, {0}};

const FederationPart search_part = {open_search, close_search, work, NULL, readers};
