/* What sites have agreed: who they are, their links, organizations, CIPs, lattices and mappings.
 *
 * Each site reads its own copy. It plans by that copy, but only the owner's decides. Agreements
 * never change once read, and all that they return lives as long as they do. */
#pragma once

#include "orca/model/graph.h"

typedef struct OrcaAgreements OrcaAgreements;

/* From a <scenario>. Sites are numbered in the order of its <site> elements. */
OrcaAgreements *orca_agreements_new(const OrcaNode *scenario, GError **error);
void orca_agreements_free(OrcaAgreements *agreements);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OrcaAgreements, orca_agreements_free)

/* ---- Sites, links and organizations ---- */

typedef struct {
    const char *name;
    uint32_t parent;    /* in the hierarchy of summaries; or ORCA_NO_INDEX */
    double reliability; /* the share of the time that it is up */
} OrcaSiteInfo;

/* Each direction has the bandwidth to itself. */
typedef struct {
    int64_t latency_ns;
    double bytes_per_s; /* 0 for no limit */
    double loss;        /* the share of messages that never arrive */
} OrcaWanLink;

/* A virtual organization. Each site is ORCA_NO_INDEX if it has none. */
typedef struct {
    const char *name;
    uint32_t accounting; /* holds its quotas and its ledger */
    uint32_t scheduler;  /* lets its members plan one at a time */

    /* They deal with outsiders for all members. Each takes the place of the one before. */
    const uint32_t *representatives;
    uint32_t representative_count;
} OrcaOrganization;

uint32_t orca_agreements_site_count(const OrcaAgreements *agreements);
const OrcaSiteInfo *orca_agreements_site(const OrcaAgreements *agreements, uint32_t site);
uint32_t orca_agreements_find_site(const OrcaAgreements *agreements, const char *name);
OrcaWanLink orca_agreements_link(const OrcaAgreements *agreements, uint32_t from, uint32_t to);

uint32_t orca_agreements_organization_count(const OrcaAgreements *agreements);
const OrcaOrganization *orca_agreements_organization(const OrcaAgreements *agreements,
                                                     uint32_t index);

/* At any depth. */
gboolean orca_agreements_is_member(const OrcaAgreements *agreements, uint32_t organization,
                                   uint32_t site);

/* The scheduler of the first organization of `site` that has one; or ORCA_NO_INDEX. */
uint32_t orca_agreements_scheduler(const OrcaAgreements *agreements, uint32_t site);

/* ---- Labels ---- */

/* In one site's lattices: its ordered levels of secrecy and integrity, and its set of categories.
 * All zeros is public, and of the lowest integrity. */
typedef struct {
    uint32_t secrecy;
    uint32_t integrity;
    uint64_t categories;
} OrcaLabel;

/* From the attributes `secrecy`, `categories` and `integrity`; those left out stay as they are. */
gboolean orca_label_read(const OrcaAgreements *agreements, uint32_t site, const OrcaNode *node,
                         OrcaLabel *label, GError **error);

/* Free it with g_free(). */
char *orca_label_format(const OrcaAgreements *agreements, uint32_t site, OrcaLabel label);

/* Of what is derived from both: the higher secrecy, all categories, the lower integrity. */
OrcaLabel orca_label_join(OrcaLabel a, OrcaLabel b);

/* Secrecy and categories alone. */
gboolean orca_label_may_read(OrcaLabel clearance, OrcaLabel label);

/* FALSE if `to` has no label for it, so that it cannot go there. */
gboolean orca_label_translate(const OrcaAgreements *agreements, uint32_t from, OrcaLabel label,
                              uint32_t to, OrcaLabel *translated);

/* Of one of a site's <user>s. A NULL user may read what is public. FALSE for an unknown one. */
gboolean orca_agreements_clearance(const OrcaAgreements *agreements, uint32_t site,
                                   const char *user, OrcaLabel *clearance);

/* ---- Mappings ---- */

typedef enum {
    ORCA_NAME_TYPE, /* "Stock" or, with a version, "Stock@2" */
    ORCA_NAME_OPERATOR,
    ORCA_NAME_DATA,
    ORCA_NAME_USER,
} OrcaNameKind;

/* What `to` calls it: `name` itself if no mapping says otherwise. */
const char *orca_agreements_translate(const OrcaAgreements *agreements, OrcaNameKind kind,
                                      uint32_t from, const char *name, uint32_t to);

/* Adds to `types`, borrowed, every type of any site that can become `type` at `site`. */
void orca_agreements_add_aliases(const OrcaAgreements *agreements, uint32_t site, const char *type,
                                 GPtrArray *types);

/* Whether a stream of `type` at `from` can serve as `wanted` at `to`, which may be the same site.
 * If `steps` is not NULL, it gets an owned <operator> without name or input for each mapping that
 * changes tuples on the way, in order. `fields` are the stream's, as in "zip:text,cases:int". */
gboolean orca_agreements_converts(const OrcaAgreements *agreements, uint32_t from, const char *type,
                                  uint32_t to, const char *wanted, const char *fields,
                                  GPtrArray *steps);

/* ---- Common Interest Policies ---- */

typedef enum {
    ORCA_CLASS_PRIVATE,
    ORCA_CLASS_LOCAL,  /* locally public */
    ORCA_CLASS_GLOBAL, /* globally public */
} OrcaClass;

/* A source, as CIPs see it. A derived stream has the origins of all of its inputs. */
typedef struct {
    uint32_t site;
    const char *name;
    const char *type;
    gboolean stored;
    OrcaClass class;
    OrcaLabel label;              /* after any sanitizing */
    const char *const *sanitized; /* the methods that its owner has applied; or NULL */
} OrcaOrigin;

typedef enum {
    ORCA_MODEL_SHIP,   /* the stream goes home as it is */
    ORCA_MODEL_LEND,   /* processed at its source, on hosts that the home site schedules */
    ORCA_MODEL_REMOTE, /* processed at its source, under that site's scheduler */
    ORCA_MODEL_PLAN,   /* wherever is best */
    ORCA_MODEL_COUNT,
} OrcaModel;

/* As scenarios write them; each ends with NULL. */
extern const char *const orca_class_names[];
extern const char *const orca_model_names[];
extern const char *const orca_ask_names[];

typedef enum {
    /* origin: see its advert. Allowed if the asker could get it in some form, sanitized or not. */
    ORCA_ASK_DISCOVER,
    ORCA_ASK_READ,    /* origin: get it, or anything derived from it. Labels count too. */
    ORCA_ASK_RUN,     /* model, operator_name */
    ORCA_ASK_OFFLOAD, /* operator_name: of a job that the asker has no room for */
    ORCA_ASK_BACKUP,  /* operator_name: of a job to take over when the asker is lost */
    ORCA_ASK_STORE,   /* keep copies of the asker's data and checkpoints */
} OrcaAsk;

typedef struct {
    OrcaAsk ask;
    uint32_t owner;
    uint32_t asker; /* a site may do anything at home, but its users' clearances still count */
    int64_t now_ns;
    const OrcaOrigin *origin;
    OrcaModel model;
    const char *operator_name; /* as the owner calls it; NULL asks whether any may run */

    /* With `for_user`, the stream ends with this user of the asker, who has to be cleared for it.
     * Without, the asker only carries it. */
    gboolean for_user;
    const char *user;

    const char *const *withdrawn; /* CIPs and terms ("cip/term") that the owner has put aside */
} OrcaQuestion;

/* Limits are the tightest of all that bind, and INFINITY where none does. They are per asker. */
typedef struct {
    gboolean allowed;
    const char *term; /* that decides: "cip/term", "cip/default", "no agreement" or "labels" */

    double cores;
    double hosts;
    double bytes_per_s;
    double bytes;    /* stored */
    double priority; /* the highest that the asker's work gets */
    double credit;   /* the most that the asker may owe, less what it is owed */

    /* The share of an organization's sources that the term's grantees may read at one time. */
    double quota;
    uint32_t quota_organization; /* it has an accounting site; or ORCA_NO_INDEX */
    const char *quota_term;

    const char *currency; /* never NULL; "barter" is paid back in kind, and is in no budget */
    double exchange_rate; /* what one of those counts for where prices are compared or added */
    double price_per_gb;  /* sent; or stored, per hour */
    double price_per_core_h;
    double price_per_host_h;
} OrcaDecision;

OrcaDecision orca_agreements_decide(const OrcaAgreements *agreements, const OrcaQuestion *question);

/* What one unit is worth in `money`; NaN if the scenario does not say. */
double orca_agreements_exchange_rate(const OrcaAgreements *agreements, const char *currency);

/* The same as orca_agreements_decide(), and adds the steps of the reasoning to `reasons`, as texts
 * to free with g_free(). */
OrcaDecision orca_agreements_explain(const OrcaAgreements *agreements, const OrcaQuestion *question,
                                     GPtrArray *reasons);

/* A site's <source>s and <data>, in order; NULL after the last. */
const OrcaOrigin *orca_agreements_origin(const OrcaAgreements *agreements, uint32_t site,
                                         uint32_t index);

/* Changes `label` as the site's first <processor> that sanitizes by this method does, if at all. */
void orca_agreements_relabel(const OrcaAgreements *agreements, uint32_t site, const char *method,
                             OrcaLabel *label);

/* When a CIP or a term next begins or ends, after `now_ns`; or NEVER_NS. */
int64_t orca_agreements_next_change_ns(const OrcaAgreements *agreements, int64_t now_ns);

/* Whether `name` is a CIP or a term of which `site` is a grantor. */
gboolean orca_agreements_grants_by(const OrcaAgreements *agreements, uint32_t site,
                                   const char *name);

typedef enum {
    ORCA_DIAGNOSTIC_CONFLICT, /* two terms disagree, and neither CIP is under the other */
    ORCA_DIAGNOSTIC_DEAD,     /* a term, or a name in it, never counts */
    ORCA_DIAGNOSTIC_SETTLED,  /* two terms disagree, and the superior one wins */
} OrcaDiagnosticKind;

typedef struct {
    OrcaDiagnosticKind kind;
    const char *term;
    const char *other; /* the term that wins; or NULL */
    const char *file;
    long line;
    char *text; /* "cause; fix" */
} OrcaDiagnostic;

/* Of OrcaDiagnostic, in the order of the terms. Free it with g_array_unref(). */
GArray *orca_agreements_review(const OrcaAgreements *agreements);
