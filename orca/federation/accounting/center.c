/* An Accounting Center: shares out its organizations' quotas, and keeps their ledger. */
#include <math.h>

#include "orca/federation/component/component.h"

/* One source that is being shared under one term. */
typedef struct {
    uint32_t organization;
    uint32_t site;
    char *term;
    char *source;
    int64_t until_ns;
} Place;

struct Center {
    GPtrArray *places;
    GHashTable *census; /* a site's number to how many sources it has */
    GHashTable *entries;
};

/* One of which this site is the Center and `member` a member, and, unless NULL, of this name. */
static uint32_t served_organization(const OrcaFederation *federation, uint32_t member,
                                    const char *name)
{
    for (uint32_t i = 0; i < orca_agreements_organization_count(federation->agreements); i++) {
        const OrcaOrganization *organization =
            orca_agreements_organization(federation->agreements, i);

        if (organization->accounting == federation->site &&
            orca_agreements_is_member(federation->agreements, i, member) &&
            (name == NULL || g_str_equal(name, organization->name)))
            return i;
    }
    return ORCA_NO_INDEX;
}

static void hear_census(OrcaFederation *federation, const Letter *letter)
{
    g_hash_table_replace(federation->center->census, GUINT_TO_POINTER(letter->from),
                         GUINT_TO_POINTER(letter_count(letter->node, "sources")));
}

static double places_allowed(const OrcaFederation *federation, uint32_t organization, double share)
{
    double sources = 0;

    for (uint32_t site = 0; site < orca_agreements_site_count(federation->agreements); site++) {
        if (orca_agreements_is_member(federation->agreements, organization, site))
            sources += GPOINTER_TO_UINT(
                g_hash_table_lookup(federation->center->census, GUINT_TO_POINTER(site)));
    }
    /* So that 30% of 10 is 3, however 0.3 was rounded. */
    return floor(sources * share + 1e-9);
}

/* Frees the letter's own place and those that have run out. Gives how many the term has left. */
static guint vacate(OrcaFederation *federation, const Letter *letter, uint32_t organization)
{
    GPtrArray *places = federation->center->places;
    guint taken = 0;

    for (guint i = places->len; i-- > 0;) {
        const Place *place = places->pdata[i];
        gboolean same_term = place->organization == organization &&
                             g_str_equal(place->term, letter_text(letter->node, "term"));

        if (place->until_ns <= federation->now_ns ||
            (same_term && place->site == letter->from &&
             g_str_equal(place->source, letter_text(letter->node, "source"))))
            g_ptr_array_remove_index(places, i);
        else
            taken += same_term ? 1 : 0;
    }
    return taken;
}

static void hear_claim(OrcaFederation *federation, const Letter *letter)
{
    const OrcaNode *node = letter->node;
    uint32_t organization =
        served_organization(federation, letter->from, letter_text(node, "organization"));

    if (organization == ORCA_NO_INDEX)
        return;

    guint taken = vacate(federation, letter, organization);
    if (orca_node_is(node, "release"))
        return;

    gboolean granted =
        taken < places_allowed(federation, organization, letter_amount(node, "share"));
    if (granted) {
        Place *place = g_new(Place, 1);

        *place = (Place){organization, letter->from, g_strdup(letter_text(node, "term")),
                         g_strdup(letter_text(node, "source")),
                         federation->now_ns + letter_lease_ns(node)};
        g_ptr_array_add(federation->center->places, place);
    }
    post_send(federation, letter->from,
              letter_new("ruling", "term", letter_text(node, "term"), "source",
                         letter_text(node, "source"), "asked", letter_text(node, "asked"),
                         "granted", granted ? "yes" : NULL, NULL));
}

static void hear_charge(OrcaFederation *federation, const Letter *letter)
{
    if (letter->from != federation->site &&
        served_organization(federation, letter->from, NULL) == ORCA_NO_INDEX)
        return;
    if (site_in(federation, letter->node, "payer") != ORCA_NO_INDEX &&
        g_hash_table_add(
            federation->center->entries,
            g_strdup_printf("%u %u", letter->from, letter_count(letter->node, "entry"))))
        accounts_record(federation, letter->from, letter->node);
}

static void free_place(void *data)
{
    Place *place = data;

    g_free(place->term);
    g_free(place->source);
    g_free(place);
}

static void open_center(OrcaFederation *federation)
{
    federation->center = g_new(Center, 1);
    *federation->center =
        (Center){g_ptr_array_new_with_free_func(free_place), g_hash_table_new(NULL, NULL),
                 g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
}

static void close_center(OrcaFederation *federation)
{
    g_ptr_array_unref(federation->center->places);
    g_hash_table_unref(federation->center->census);
    g_hash_table_unref(federation->center->entries);
    g_free(federation->center);
}

static const LetterReader readers[] = {
    {"census", hear_census},
    {"claim", hear_claim},
    {"release", hear_claim},
    {"charge", hear_charge},
    {0},
};

const FederationPart center_part = {open_center, close_center, NULL, NULL, readers};
