/* An Accounting Center: shares out its organizations' quotas, and keeps their ledger. */
#include <math.h>

#include "orca/federation/state.h"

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
static uint32_t served_organization(const OrcaEnvoy *envoy, uint32_t member, const char *name)
{
    for (uint32_t i = 0; i < orca_charter_organization_count(envoy->charter); i++) {
        const OrcaOrganization *organization = orca_charter_organization(envoy->charter, i);

        if (organization->accounting == envoy->site &&
            orca_charter_is_member(envoy->charter, i, member) &&
            (name == NULL || g_str_equal(name, organization->name)))
            return i;
    }
    return ORCA_NO_INDEX;
}

static void hear_census(OrcaEnvoy *envoy, const Letter *letter)
{
    g_hash_table_replace(envoy->center->census, GUINT_TO_POINTER(letter->from),
                         GUINT_TO_POINTER(letter_count(letter->node, "sources")));
}

static double places_allowed(const OrcaEnvoy *envoy, uint32_t organization, double share)
{
    double sources = 0;

    for (uint32_t site = 0; site < orca_charter_site_count(envoy->charter); site++) {
        if (orca_charter_is_member(envoy->charter, organization, site))
            sources += GPOINTER_TO_UINT(
                g_hash_table_lookup(envoy->center->census, GUINT_TO_POINTER(site)));
    }
    /* So that 30% of 10 is 3, however 0.3 was rounded. */
    return floor(sources * share + 1e-9);
}

/* Frees the letter's own place and those that have run out. Gives how many the term has left. */
static guint vacate(OrcaEnvoy *envoy, const Letter *letter, uint32_t organization)
{
    GPtrArray *places = envoy->center->places;
    guint taken = 0;

    for (guint i = places->len; i-- > 0;) {
        const Place *place = places->pdata[i];
        gboolean same_term = place->organization == organization &&
                             g_str_equal(place->term, letter_text(letter->node, "term"));

        if (place->until_ns <= envoy->now_ns ||
            (same_term && place->site == letter->from &&
             g_str_equal(place->source, letter_text(letter->node, "source"))))
            g_ptr_array_remove_index(places, i);
        else
            taken += same_term ? 1 : 0;
    }
    return taken;
}

static void hear_claim(OrcaEnvoy *envoy, const Letter *letter)
{
    const OrcaNode *node = letter->node;
    uint32_t organization =
        served_organization(envoy, letter->from, letter_text(node, "organization"));

    if (organization == ORCA_NO_INDEX)
        return;

    guint taken = vacate(envoy, letter, organization);
    if (orca_node_is(node, "release"))
        return;

    gboolean granted = taken < places_allowed(envoy, organization, letter_amount(node, "share"));
    if (granted) {
        Place *place = g_new(Place, 1);

        *place =
            (Place){organization, letter->from, g_strdup(letter_text(node, "term")),
                    g_strdup(letter_text(node, "source")), envoy->now_ns + letter_lease_ns(node)};
        g_ptr_array_add(envoy->center->places, place);
    }
    post_send(envoy, letter->from,
              letter_new("ruling", "term", letter_text(node, "term"), "source",
                         letter_text(node, "source"), "asked", letter_text(node, "asked"),
                         "granted", granted ? "yes" : NULL, NULL));
}

static void hear_charge(OrcaEnvoy *envoy, const Letter *letter)
{
    if (letter->from != envoy->site &&
        served_organization(envoy, letter->from, NULL) == ORCA_NO_INDEX)
        return;
    if (site_in(envoy, letter->node, "payer") != ORCA_NO_INDEX &&
        g_hash_table_add(
            envoy->center->entries,
            g_strdup_printf("%u %u", letter->from, letter_count(letter->node, "entry"))))
        accounts_record(envoy, letter->from, letter->node);
}

static void free_place(void *data)
{
    Place *place = data;

    g_free(place->term);
    g_free(place->source);
    g_free(place);
}

static void open_center(OrcaEnvoy *envoy)
{
    envoy->center = g_new(Center, 1);
    *envoy->center =
        (Center){g_ptr_array_new_with_free_func(free_place), g_hash_table_new(NULL, NULL),
                 g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
}

static void close_center(OrcaEnvoy *envoy)
{
    g_ptr_array_unref(envoy->center->places);
    g_hash_table_unref(envoy->center->census);
    g_hash_table_unref(envoy->center->entries);
    g_free(envoy->center);
}

static const LetterReader readers[] = {
    {"census", hear_census},
    {"claim", hear_claim},
    {"release", hear_claim},
    {"charge", hear_charge},
    {0},
};

const EnvoyPart center_part = {open_center, close_center, NULL, NULL, readers};
