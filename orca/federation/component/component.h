/* The envoy's private state, and what its files offer each other.
 *
 * Hearing an input only changes state. After each, every part does whatever is then due, and says
 * when it next wants to. So a letter that is lost costs time and nothing else. */
#pragma once

#include "base/error.h"
#include "base/quantity.h"
#include "orca/federation/federation.h"
#include "orca/federation/inventory/inventory.h"
#include "orca/federation/local/retention.h"
#include "orca/federation/message/message.h"

/* A lease is renewed this many times in its length. */
#define RENEWALS_PER_LEASE 3

typedef enum {
    SERVICE_PLANNER,
    SERVICE_SOURCES,
    SERVICE_STORE,
    SERVICE_SITE,
    SERVICE_COUNT,
} Service;

typedef struct Post Post;
typedef struct Roster Roster;
typedef struct Search Search;
typedef struct Directory Directory;
typedef struct Branch Branch;
typedef struct Accounts Accounts;
typedef struct Center Center;
typedef struct Stages Stages;
typedef struct Fragments Fragments;
typedef struct Tolls Tolls;
typedef struct Pursuits Pursuits;
typedef struct Turns Turns;
typedef struct Vault Vault;
typedef struct Wards Wards;
typedef struct Keepers Keepers;
typedef struct Guests Guests;

struct OrcaFederation {
    const OrcaSetup *setup;
    const OrcaAgreements *agreements;
    OrcaInventory *inventory;
    uint32_t site;
    uint32_t orchestrator;
    OrcaRecorder *recorder;

    int64_t now_ns;
    int64_t wake_ns;
    gboolean started;
    gboolean unsettled;      /* some part has changed what another acts on */
    uint64_t terms_version;  /* moves when anything that it offers or allows may have changed */
    int64_t terms_change_ns; /* when that next happens by the clock */
    gboolean down[SERVICE_COUNT];
    GPtrArray *withdrawn; /* names of CIPs and terms; ends with NULL */
    GHashTable *decided;  /* a question to the answer that was last logged */
    uint64_t refusals;
    uint32_t action_count;

    GArray *commands;
    GArray *garbage;

    Post *post;
    Roster *roster;
    Search *search;
    Directory *directory;
    Branch *branch;
    Accounts *accounts;
    Center *center;
    Stages *stages;
    Fragments *fragments;
    Tolls *tolls;
    Pursuits *pursuits;
    Turns *turns;
    Vault *vault;
    Wards *wards;
    Keepers *keepers;
    Guests *guests;
};

/* A letter that has arrived. `from` is vouched for. */
typedef struct {
    uint32_t from;
    uint32_t via; /* the representative that passed it on; else `from` */
    const OrcaNode *node;
    GBytes *enclosure;
} Letter;

typedef struct {
    const char *element;
    void (*hear)(OrcaFederation *federation, const Letter *letter);
} LetterReader;

/* One concern of the envoy. Any member but the first two may be NULL. */
typedef struct {
    void (*open)(OrcaFederation *federation);
    void (*close)(OrcaFederation *federation);
    void (*work)(OrcaFederation *federation);
    void (*finish)(OrcaFederation *federation);
    const LetterReader *readers; /* ends with {0} */
} FederationPart;

extern const FederationPart post_part, roster_part, search_part, directory_part, branch_part,
    accounts_part, center_part, stages_part, fragments_part, tolls_part, pursuits_part, turns_part,
    vault_part, wards_part, keepers_part, guests_part;

static inline const char *site_name(const OrcaFederation *federation, uint32_t site)
{
    return site != ORCA_NO_INDEX ? orca_agreements_site(federation->agreements, site)->name : NULL;
}

/* ORCA_NO_INDEX if the attribute names none. */
static inline uint32_t site_in(const OrcaFederation *federation, const OrcaNode *node,
                               const char *name)
{
    return orca_agreements_find_site(federation->agreements, letter_text(node, name));
}

/* Whether the time has come. If not, the envoy will be woken when it has. */
static inline gboolean is_due(OrcaFederation *federation, int64_t at_ns)
{
    if (at_ns > federation->now_ns)
        federation->wake_ns = MIN(federation->wake_ns, at_ns);
    return at_ns <= federation->now_ns;
}

/* Whether the time has come for something that repeats, which then moves on by `period_ns`. */
static inline gboolean comes_round(OrcaFederation *federation, int64_t *at_ns, int64_t period_ns)
{
    if (!is_due(federation, *at_ns))
        return FALSE;
    *at_ns = federation->now_ns + period_ns;
    is_due(federation, *at_ns);
    return TRUE;
}

static inline gboolean is_measured(const OrcaFederation *federation)
{
    return federation->now_ns >= federation->setup->warmup_ns;
}

/* As comes_round(), and also just before the warm-up ends, so that no reading or bill spans that.
 */
static inline gboolean falls_due(OrcaFederation *federation, int64_t *at_ns, int64_t period_ns)
{
    int64_t left_ns = federation->setup->warmup_ns - 1 - federation->now_ns;

    return comes_round(federation, at_ns, left_ns > 0 ? MIN(period_ns, left_ns) : period_ns);
}

/* outbox.c */
void federation_clear_outbox(OrcaFederation *federation);
void *federation_keep(OrcaFederation *federation, void *data,
                      GDestroyNotify destroy); /* until the next step */
void federation_command(OrcaFederation *federation, OrcaFederationCommand command);
uint32_t federation_ask_site(OrcaFederation *federation,
                             OrcaRequest request); /* gives the action's number */
void federation_answer(OrcaFederation *federation, uint32_t orchestrator, uint32_t action,
                       OrcaOutcome outcome, const char *text);
void federation_record(OrcaFederation *federation, OrcaRecord record);
void federation_place(OrcaFederation *federation, const char *job, uint32_t owner,
                      gboolean present);
void federation_figure(OrcaFederation *federation, const char *name, double value);

/* Tells the results and the site's policies what has happened. `peer` may be ORCA_NO_INDEX. */
void federation_tell(OrcaFederation *federation, const char *what, const char *subject,
                     uint32_t peer, const char *format, ...) G_GNUC_PRINTF(5, 6);

/* terms.c. Both fill in the time and what is withdrawn, with this site as the owner. */
OrcaVerdict terms_consult(const OrcaFederation *federation, OrcaQuestion question);
OrcaVerdict terms_decide(OrcaFederation *federation, OrcaQuestion question, const char *subject);

/* Logs a decision, unless it is the same as the last on that request. */
void terms_log(OrcaFederation *federation, const char *requester, const char *request,
               const char *subject, gboolean allowed, const char *term);
void terms_follow_clock(OrcaFederation *federation);
void terms_serve(OrcaFederation *federation, uint32_t orchestrator, const OrcaRequest *request);
gboolean terms_has_installed(const OrcaFederation *federation, const OrcaOperatorKind *kind);

/* post.c. These take `node`. A letter to this site itself arrives within the step. */
void post_send(OrcaFederation *federation, uint32_t to, OrcaNode *node);
void post_send_bulk(OrcaFederation *federation, uint32_t to, OrcaNode *node, GBytes *enclosure,
                    double bytes);

/* Through the representative of an organization that only one of the two is in, if there is one. */
void post_send_delegated(OrcaFederation *federation, uint32_t to, OrcaNode *node);
uint32_t post_representative(const OrcaFederation *federation, uint32_t member, uint32_t outsider);

/* Again and again until it is acknowledged, or replaced by one of the same key. */
void post_send_surely(OrcaFederation *federation, uint32_t to, const char *key, OrcaNode *node);

/* Since when `to` has owed an acknowledgement for that key; NEVER_NS if it does not. */
int64_t post_unheard_since_ns(const OrcaFederation *federation, uint32_t to, const char *key);

/* How long to wait for a reply before giving it up. */
int64_t post_patience_ns(const OrcaFederation *federation, uint32_t to);
void post_receive(OrcaFederation *federation, uint32_t from, GBytes *sealed);
void post_count(OrcaFederation *federation, uint32_t to, const char *kind, const char *subject,
                uint64_t bytes, uint64_t count);

/* envoy.c */
void federation_read(OrcaFederation *federation, const Letter *letter);

/* roster.c: every job of the site, whoever submitted it. */
typedef struct {
    uint32_t number;
    uint32_t orchestrator;
    uint32_t handle;
    OrcaRequest submitted; /* its name and submission */
    OrcaGraph *graph;
    GArray **peers; /* of OrcaPeer, by unit */
    int32_t priority;
    double cores;
    gboolean leaving;
    gboolean suspended; /* for want of room */
    GBytes *checkpoint; /* its newest; or NULL */
    int64_t origin_ns;  /* when its sources' logs began */
} Tenant;

void roster_hear(OrcaFederation *federation, const OrcaCommand *command);
const GPtrArray *roster_tenants(const OrcaFederation *federation);
Tenant *roster_find(const OrcaFederation *federation, const char *name);
gboolean tenant_is_running(const Tenant *tenant);
OrcaCapacity roster_capacity(const OrcaFederation *federation, int32_t priority);

/* offers.c: the records by which sources and processors are known to other sites. */
gboolean offers_is_available(const OrcaFederation *federation, const OrcaSource *source);

/* Adds to `into` those that match the <query>, if there is one, and that each of `readers` may
 * see. Gives how many were held back. With `logs`, the decisions are logged. */
guint offers_list(OrcaFederation *federation, const OrcaNode *query, const GArray *readers,
                  gboolean logs, OrcaNode *into);
gboolean offer_matches(const OrcaNode *offer, const OrcaNode *query);
const char *offer_type(const OrcaNode *offer);

/* They point into `offer`, and into `lists`, which frees string vectors. */
OrcaListing offer_read_listing(const OrcaNode *offer, uint32_t site, GPtrArray *lists);
OrcaProcessor offer_read_processor(const OrcaNode *offer, GPtrArray *lists);

/* branch.c: adds a <refer> for each site below this one that may have what the query wants. */
void branch_refer(const OrcaFederation *federation, uint32_t asker, const OrcaNode *query,
                  OrcaNode *answer);

/* search.c */
typedef struct {
    uint32_t site;
    OrcaNode *offers;     /* as its children */
    GHashTable *capacity; /* a priority to an OrcaCapacity */
} Acquaintance;

/* Whether all that could serve the inquiry has been looked for since `since_ns`. If not, it looks.
 * `types` gets the types that count. */
gboolean search_is_complete(OrcaFederation *federation, const OrcaInquiry *inquiry,
                            int64_t since_ns, gboolean afresh, GPtrArray *types);
OrcaNode *search_query(const OrcaInquiry *inquiry, const GPtrArray *types);
const GPtrArray *search_acquaintances(const OrcaFederation *federation);

/* accounts.c */
typedef enum {
    CLAIM_PENDING,
    CLAIM_HELD,
    CLAIM_DENIED,
} ClaimState;

/* A place for a source within the verdict's quota. Ask on every pass for as long as it is needed.
 */
ClaimState accounts_claim(OrcaFederation *federation, const OrcaVerdict *verdict,
                          const char *source);
void accounts_charge(OrcaFederation *federation, uint32_t payer, const char *currency,
                     double amount, const char *reason);
gboolean accounts_is_overdrawn(const OrcaFederation *federation, uint32_t payer,
                               const OrcaVerdict *verdict);
void accounts_record(OrcaFederation *federation, uint32_t payee, const OrcaNode *charge);

/* stages.c: the envoy's own jobs. */
typedef struct {
    char *name;
    uint32_t handle;
    uint32_t action; /* its submission, until that is answered */
    char *refusal;
    OrcaGraph *graph;
    GArray *priorities; /* of int32_t, one for each user */
} Stage;

/* Uses the job of this name or, if there is none, submits it. Each call needs a stages_release().
 */
Stage *stages_use(OrcaFederation *federation, OrcaRequest submit, int32_t priority, GError **error);
void stages_release(OrcaFederation *federation, Stage *stage, int32_t priority);
Tenant *stage_tenant(const OrcaFederation *federation,
                     const Stage *stage); /* NULL until it is placed */
void stages_hear(OrcaFederation *federation, const OrcaNotice *notice);

/* tolls.c */
void tolls_hear_traffic(OrcaFederation *federation, const OrcaFederationInput *input);

/* pursuits.c */
void pursuits_serve(OrcaFederation *federation, uint32_t orchestrator, const OrcaRequest *request);
void pursuits_reconsider(OrcaFederation *federation);

/* turns.c: whether it is this inquiry's turn to be planned. Ask on every pass until it is done. */
gboolean turns_take(OrcaFederation *federation, const OrcaInquiry *inquiry);
uint32_t turns_scheduler(const OrcaFederation *federation, uint32_t site); /* or ORCA_NO_INDEX */
void turns_end(OrcaFederation *federation, const OrcaInquiry *inquiry);

/* vault.c */
gboolean vault_holds(const OrcaFederation *federation, const OrcaSource *data);
gboolean vault_put(OrcaFederation *federation, const OrcaRetained *item);
OrcaRetained vault_item(const OrcaFederation *federation, const OrcaSource *data);
OrcaRetention *vault_store(const OrcaFederation *federation);

/* wards.c */
void wards_serve(OrcaFederation *federation, uint32_t orchestrator, const OrcaRequest *request);
void wards_take_notice(OrcaFederation *federation, const OrcaCommand *notify);

/* guests.c */
void guests_hear_metrics(OrcaFederation *federation, const OrcaNotice *notice);
