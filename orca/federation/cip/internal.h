/* The inside of OrcaAgreements, shared by the files that read it and those that query it. */
#pragma once

#include "base/each.h"
#include "orca/federation/cip/agreements.h"
#include "orca/model/attributes.h"

#define ASK_BIT(ask) (1U << (ask))

/* Ends with NULL. In a term, NULL itself stands for any. */
typedef const char *const *Words;

/* A bit for each site. */
typedef const uint64_t *SiteSet;

typedef struct {
    const char *file;
    long line;
} Location;

typedef struct {
    Words secrecy; /* low to high; none of the three is NULL */
    Words categories;
    Words integrity;
} Lattice;

typedef struct {
    const char *name;
    OrcaLabel clearance;
} User;

/* One of a site's <processor>s, as far as CIPs care. */
typedef struct {
    const char *name;
    Words takes;           /* the types of its inputs */
    const char *gives;     /* the type of its output */
    const char *sanitizes; /* its method of sanitizing, such as "anonymous"; or NULL */
    gboolean relabels;     /* its output has `label`, in place of its inputs' */
    OrcaLabel label;
} Processor;

typedef struct {
    OrcaSiteInfo info;
    const Lattice *lattice; /* sites with equal lattices have the same pointer */
    GArray *users;          /* of User */
    GArray *origins;        /* of OrcaOrigin */
    GArray *processors;     /* of Processor */
} Site;

typedef struct {
    OrcaOrganization roles;
    SiteSet members;
} Organization;

/* What it leaves unsaid is negative. */
typedef struct {
    SiteSet ends[2]; /* NULL for the default */
    OrcaWanLink link;
} LinkRule;

typedef struct {
    int64_t from_ns;
    int64_t until_ns;
} Period;

/* One <allow> or <deny> of a CIP. */
typedef struct {
    const char *name; /* "cip/term" */
    Location location;
    gboolean allows;
    Period period; /* within its CIP's */
    uint32_t asks; /* these four have a bit for each value */
    uint32_t classes;
    uint32_t models;
    uint32_t stored;
    Words types;
    Words sources;
    Words users;
    Words operators;
    Words methods; /* of sanitizing: an allow needs all of them, and a deny yields to all of them */
    gboolean priced;
    OrcaDecision grant; /* its limits and prices */
} Term;

typedef struct Cip {
    const char *name;
    const char *default_name; /* "cip/default" */
    Location location;
    Words grantor_names;
    SiteSet grantors;
    SiteSet grantees;
    gboolean allows_by_default;
    Period period;
    const struct Cip *superior; /* the CIP that it is `under`, whose terms overrule its own */
    uint32_t depth;             /* how many superiors it has */
    GArray *terms;              /* of Term */
} Cip;

typedef struct {
    const char *name;
    const char *to;
    gboolean drop;
    gboolean constant;
    gboolean typed;
    OrcaFieldType type;
    const char *steps; /* as Translate reads them */
} FieldRule;

typedef struct {
    OrcaNameKind kind;
    SiteSet from_sites;
    SiteSet to_sites;
    const char *from;
    const char *to;
    Location location;
    uint32_t field_count;
    const FieldRule *fields;
} NameRule;

/* By name, as the sites on one side may have unlike lattices. One of the first three is set. */
typedef struct {
    const char *secrecy;
    const char *category;
    const char *integrity;
    const char *to_secrecy;
    Words to_categories;
    const char *to_integrity;
    SiteSet from_sites;
    SiteSet to_sites;
} LabelRule;

struct OrcaAgreements {
    GPtrArray *blocks; /* all memory that is not in an array below */
    GArray *sites;     /* of Site */
    GHashTable *site_numbers;
    GArray *organizations; /* of Organization */
    GArray *links;         /* of LinkRule, the defaults first */
    GPtrArray *lattices;
    GArray *cips;               /* of Cip, as written */
    GArray *name_rules;         /* of NameRule */
    GArray *label_rules;        /* of LabelRule */
    GHashTable *exchange_rates; /* a currency to a double */
};

/* ---- agreements.c ---- */

/* Takes a block, which then lives as long as the agreements. */
void *agreements_keep(OrcaAgreements *agreements, void *block);

/* An attribute's value that lives as long as the agreements; or NULL. */
const char *agreements_text(OrcaAgreements *agreements, const OrcaNode *node,
                            const char *attribute);

/* Leaves `words` alone if the attribute is absent, and refuses an empty list. */
gboolean agreements_read_words(OrcaAgreements *agreements, const OrcaNode *node,
                               const char *attribute, Words *words, GError **error);

/* "0.3" or "30%". */
gboolean agreements_read_share(const OrcaNode *node, const char *attribute, double *share,
                               GError **error);

/* Borrows the children of one element. */
GPtrArray *agreements_children(const OrcaNode *node, const char *element);

/* The position of `word`; or ORCA_NO_INDEX. */
uint32_t agreements_word_index(Words words, const char *word);

/* Finds `word`, from an attribute, among `names`, or refuses it as an unknown `what`. */
gboolean agreements_choose(const OrcaNode *node, const char *attribute, const char *what,
                           const char *word, Words names, uint32_t *index, GError **error);

static inline Site *agreements_site(const OrcaAgreements *agreements, uint32_t site)
{
    return &g_array_index(agreements->sites, Site, site);
}

static inline const char *agreements_site_name(const OrcaAgreements *agreements, uint32_t site)
{
    return agreements_site(agreements, site)->info.name;
}

/* ---- parties.c ---- */

static inline gboolean site_set_has(SiteSet set, uint32_t site)
{
    return (set[site / 64] >> (site % 64) & 1) != 0;
}

/* How many sites are in both. */
uint32_t agreements_count_common(const OrcaAgreements *agreements, SiteSet a, SiteSet b);
uint32_t agreements_find_organization(const OrcaAgreements *agreements, const char *name);

/* A list of sites and organizations. An absent attribute, like "*", stands for all. */
gboolean agreements_read_party(OrcaAgreements *agreements, const OrcaNode *node,
                               const char *attribute, SiteSet *set, GError **error);
gboolean agreements_read_parties(OrcaAgreements *agreements, const OrcaNode *scenario,
                                 GError **error);

/* ---- labels.c ---- */

gboolean agreements_read_security(OrcaAgreements *agreements, uint32_t site, const OrcaNode *node,
                                  GError **error);
gboolean agreements_read_label_rule(OrcaAgreements *agreements, const OrcaNode *node, SiteSet from,
                                    SiteSet to, GError **error);

/* ---- origins.c ---- */

gboolean agreements_read_inventory(OrcaAgreements *agreements, uint32_t site, const OrcaNode *node,
                                   GError **error);

/* Adds each Processor of its owner that `origin`, or something derived from it, could feed. */
void agreements_add_processors_for(const OrcaAgreements *agreements, const OrcaOrigin *origin,
                                   GPtrArray *processors);

/* ---- mappings.c, field_rules.c ---- */

gboolean agreements_read_mapping(OrcaAgreements *agreements, const OrcaNode *node, GError **error);
gboolean agreements_read_field_rules(OrcaAgreements *agreements, const OrcaNode *node,
                                     NameRule *rule, GError **error);

/* The <operator> that applies `rule` to tuples with `fields`. */
OrcaNode *agreements_translator(const NameRule *rule, const char *fields);

/* ---- terms.c, match.c, decide.c ---- */

gboolean agreements_read_cips(OrcaAgreements *agreements, const OrcaNode *scenario, GError **error);

/* Neither allows nor limits, and is free. */
OrcaDecision agreements_no_limits(void);

static inline gboolean period_has(Period period, int64_t now_ns)
{
    return period.from_ns <= now_ns && now_ns < period.until_ns;
}

/* With * and ?. A pattern without a version stands for every version. */
gboolean agreements_name_fits(const char *pattern, const char *name);
gboolean agreements_term_matches(const OrcaAgreements *agreements, const Term *term,
                                 const OrcaQuestion *question);

/* Whether one question could match both. Two patterns with wildcards may be taken to overlap. */
gboolean agreements_terms_overlap(const OrcaAgreements *agreements, const Cip *cip_a, const Term *a,
                                  const Cip *cip_b, const Term *b);
gboolean agreements_is_under(const Cip *cip, const Cip *superior);

/* What keeps `term` from counting for a question that it matches: a term of its own CIP, or of one
 * that no other can overrule; or NULL. */
const Term *agreements_obstacle(const OrcaAgreements *agreements, const Cip *cip, const Term *term,
                                const OrcaQuestion *question);

/* ---- unknown_names.c ---- */

/* Of text: "cause; fix" for each name in the term that stands for nothing. */
GPtrArray *agreements_find_unknown_names(const OrcaAgreements *agreements, const Cip *cip,
                                         const Term *term);
