/* Resource discovery: a site advertises its sources and processors, and finds others'. */
#pragma once

#include "orca/federation/local/local.h"

extern const Component search_component, directory_component, hierarchy_component;

/* adverts.c: an advert describes one source or processor to other sites. */

/* Adds to `into` those that match the <query>, if there is one, and that each of `readers` may
 * see. Returns how many were hidden. With `logs`, the decisions are logged. */
guint adverts_list(OrcaFederation *federation, const OrcaNode *query, const GArray *readers,
                   gboolean logs, OrcaNode *into);
gboolean advert_matches(const OrcaNode *advert, const OrcaNode *query);
const char *advert_type(const OrcaNode *advert);

/* The results point into `advert`, and into `lists`, which frees string vectors. */
OrcaSourceRecord advert_read_source(const OrcaNode *advert, uint32_t site, GPtrArray *lists);
OrcaProcessor advert_read_processor(const OrcaNode *advert, GPtrArray *lists);

/* hierarchy.c: adds a <refer> for each site below this one that may have what the query wants. */
void hierarchy_refer(const OrcaFederation *federation, uint32_t asker, const OrcaNode *query,
                     OrcaNode *answer);

/* search.c */
typedef struct {
    uint32_t site;
    OrcaNode *adverts;    /* as its children */
    GHashTable *capacity; /* a priority to an OrcaCapacity */
} KnownSite;

typedef struct Search {
    GPtrArray *rounds;   /* under way */
    GHashTable *covered; /* a type, with the query's bounds, to the last Round that sought it */
    GPtrArray *known_sites;
    int64_t *silent_until_ns; /* by site: one that did not answer is skipped until then */
    uint32_t round_count;
} Search;

/* Whether all that could serve the inquiry has been searched for since `since_ns`. If not, it
 * starts a search. `types` gets the types that could serve it. */
gboolean search_is_complete(OrcaFederation *federation, const OrcaInquiry *inquiry,
                            int64_t since_ns, gboolean bypass_cache, GPtrArray *types);
OrcaNode *search_query(const OrcaInquiry *inquiry, const GPtrArray *types);
