/* The inside of a charter, shared by the files that read it and those that answer from it. */
#pragma once

#include "orca/federation/charter.h"
#include "orca/model/attributes.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a type and a declared name */
#define CHARTER_EACH(Type, item, array)                                                            \
    for (Type *item = (Type *)(void *)(array)->data;                                               \
         item != NULL && item < (Type *)(void *)(array)->data + (array)->len; item++)
/* NOLINTEND(bugprone-macro-parentheses) */

#define ASK_BIT(ask) (1U << (ask))

/* Ends with NULL. In a term, NULL itself stands for any. */
typedef const char *const *Words;

/* A bit for each site. */
typedef const uint64_t *SiteSet;

typedef struct {
    const char *file;
    long line;
} Place;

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
    Words takes;
    const char *gives;
    const char *sanitizes;
    gboolean relabels;
    OrcaLabel label;
} Tool;

typedef struct {
    OrcaMember member;
    const Lattice *lattice; /* sites with equal lattices have the same pointer */
    GArray *users;          /* of User */
    GArray *origins;        /* of OrcaOrigin */
    GArray *tools;          /* of Tool */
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

typedef struct {
    const char *name; /* "cip/term" */
    Place place;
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
    Words ways; /* of sanitizing: an allow needs all of them, and a deny yields to all of them */
    gboolean priced;
    OrcaVerdict grant; /* its limits and prices */
} Term;

typedef struct Cip {
    const char *name;
    const char *default_name; /* "cip/default" */
    Place place;
    Words grantor_names;
    SiteSet grantors;
    SiteSet grantees;
    gboolean allows_by_default;
    Period period;
    const struct Cip *superior;
    uint32_t depth; /* how many superiors it has */
    GArray *terms;  /* of Term */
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
    Place place;
    uint32_t field_count;
    const FieldRule *fields;
} NameRule;

/* By name, because the sites on one side may have unlike lattices. It has one of the first three.
 */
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

struct OrcaCharter {
    GPtrArray *blocks; /* all memory that is not in an array below */
    GArray *sites;     /* of Site */
    GHashTable *site_numbers;
    GArray *organizations; /* of Organization */
    GArray *links;         /* of LinkRule, the defaults first */
    GPtrArray *lattices;
    GArray *cips;        /* of Cip, as written */
    GArray *name_rules;  /* of NameRule */
    GArray *label_rules; /* of LabelRule */
};

/* ---- charter.c ---- */

/* Takes a block, which then lives as long as the charter. */
void *charter_keep(OrcaCharter *charter, void *block);

/* An attribute's value that lives as long as the charter; or NULL. */
const char *charter_text(OrcaCharter *charter, const OrcaNode *node, const char *attribute);

/* Leaves `words` alone if the attribute is absent, and refuses an empty list. */
gboolean charter_read_words(OrcaCharter *charter, const OrcaNode *node, const char *attribute,
                            Words *words, GError **error);

/* "0.3" or "30%". */
gboolean charter_read_share(const OrcaNode *node, const char *attribute, double *share,
                            GError **error);

/* Borrows the children of one element. */
GPtrArray *charter_children(const OrcaNode *node, const char *element);

/* The position of `word`; or ORCA_NO_INDEX. */
uint32_t charter_word_index(Words words, const char *word);

/* Finds `word`, from an attribute, among `names`, or refuses it as an unknown `what`. */
gboolean charter_choose(const OrcaNode *node, const char *attribute, const char *what,
                        const char *word, Words names, uint32_t *index, GError **error);

static inline Site *charter_site(const OrcaCharter *charter, uint32_t site)
{
    return &g_array_index(charter->sites, Site, site);
}

static inline const char *charter_site_name(const OrcaCharter *charter, uint32_t site)
{
    return charter_site(charter, site)->member.name;
}

/* ---- parties.c ---- */

static inline gboolean site_set_has(SiteSet set, uint32_t site)
{
    return (set[site / 64] >> (site % 64) & 1) != 0;
}

/* How many sites are in both. */
uint32_t charter_count_common(const OrcaCharter *charter, SiteSet a, SiteSet b);
uint32_t charter_find_organization(const OrcaCharter *charter, const char *name);

/* A list of sites and organizations. An absent attribute, like "*", stands for all. */
gboolean charter_read_party(OrcaCharter *charter, const OrcaNode *node, const char *attribute,
                            SiteSet *set, GError **error);
gboolean charter_read_parties(OrcaCharter *charter, const OrcaNode *scenario, GError **error);

/* ---- labels.c ---- */

gboolean charter_read_security(OrcaCharter *charter, uint32_t site, const OrcaNode *node,
                               GError **error);
gboolean charter_read_label_rule(OrcaCharter *charter, const OrcaNode *node, SiteSet from,
                                 SiteSet to, GError **error);

/* ---- holdings.c ---- */

gboolean charter_read_holdings(OrcaCharter *charter, uint32_t site, const OrcaNode *node,
                               GError **error);

/* Adds each Tool of its owner that `origin`, or something derived from it, could feed. */
void charter_add_tools_for(const OrcaCharter *charter, const OrcaOrigin *origin, GPtrArray *tools);

/* ---- mappings.c, field_rules.c ---- */

gboolean charter_read_mapping(OrcaCharter *charter, const OrcaNode *node, GError **error);
gboolean charter_read_field_rules(OrcaCharter *charter, const OrcaNode *node, NameRule *rule,
                                  GError **error);

/* The <operator> that applies `rule` to tuples with `fields`. */
OrcaNode *charter_translator(const NameRule *rule, const char *fields);

/* ---- terms.c, match.c, decide.c ---- */

gboolean charter_read_cips(OrcaCharter *charter, const OrcaNode *scenario, GError **error);

/* Neither allows nor limits, and is free. */
OrcaVerdict charter_no_limits(void);

static inline gboolean period_has(Period period, int64_t now_ns)
{
    return period.from_ns <= now_ns && now_ns < period.until_ns;
}

/* With * and ?. A pattern without a version stands for every version. */
gboolean charter_name_fits(const char *pattern, const char *name);
gboolean charter_term_matches(const OrcaCharter *charter, const Term *term,
                              const OrcaQuestion *question);

/* Whether one question could match both. Two patterns with wildcards may be taken to overlap. */
gboolean charter_terms_overlap(const OrcaCharter *charter, const Cip *cip_a, const Term *a,
                               const Cip *cip_b, const Term *b);
gboolean charter_is_under(const Cip *cip, const Cip *superior);

/* What keeps `term` from counting for a question that it matches: a term of its own CIP, or of one
 * that no other can overrule; or NULL. */
const Term *charter_obstacle(const OrcaCharter *charter, const Cip *cip, const Term *term,
                             const OrcaQuestion *question);

/* ---- idle_names.c ---- */

/* Of text: "cause; fix" for each name in the term that stands for nothing. */
GPtrArray *charter_find_idle_names(const OrcaCharter *charter, const Cip *cip, const Term *term);
