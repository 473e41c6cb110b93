/* The envoy's private state, and what its files offer each other.
 *
 * Hearing an input only changes state. After each, every part does whatever is then due, and says
 * when it next wants to. So a letter that is lost costs time and nothing else. */
#pragma once

#include "base/error.h"
#include "base/quantity.h"
#include "orca/federation/envoy.h"
#include "orca/federation/holdings.h"
#include "orca/federation/letter.h"
#include "orca/federation/retention.h"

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

struct OrcaEnvoy {
    const OrcaSetup *setup;
    const OrcaCharter *charter;
    OrcaHoldings *holdings;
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
    void (*hear)(OrcaEnvoy *envoy, const Letter *letter);
} LetterReader;

/* One concern of the envoy. Any member but the first two may be NULL. */
typedef struct {
    void (*open)(OrcaEnvoy *envoy);
    void (*close)(OrcaEnvoy *envoy);
    void (*work)(OrcaEnvoy *envoy);
    void (*finish)(OrcaEnvoy *envoy);
    const LetterReader *readers; /* ends with {0} */
} EnvoyPart;

extern const EnvoyPart post_part, roster_part, search_part, directory_part, branch_part,
    accounts_part, center_part, stages_part, fragments_part, tolls_part, pursuits_part, turns_part,
    vault_part, wards_part, keepers_part, guests_part;

static inline const char *site_name(const OrcaEnvoy *envoy, uint32_t site)
{
    return site != ORCA_NO_INDEX ? orca_charter_site(envoy->charter, site)->name : NULL;
}

/* ORCA_NO_INDEX if the attribute names none. */
static inline uint32_t site_in(const OrcaEnvoy *envoy, const OrcaNode *node, const char *name)
{
    return orca_charter_find_site(envoy->charter, letter_text(node, name));
}

/* Whether the time has come. If not, the envoy will be woken when it has. */
static inline gboolean is_due(OrcaEnvoy *envoy, int64_t at_ns)
{
    if (at_ns > envoy->now_ns)
        envoy->wake_ns = MIN(envoy->wake_ns, at_ns);
    return at_ns <= envoy->now_ns;
}

/* Whether the time has come for something that repeats, which then moves on by `period_ns`. */
static inline gboolean comes_round(OrcaEnvoy *envoy, int64_t *at_ns, int64_t period_ns)
{
    if (!is_due(envoy, *at_ns))
        return FALSE;
    *at_ns = envoy->now_ns + period_ns;
    is_due(envoy, *at_ns);
    return TRUE;
}

static inline gboolean is_measured(const OrcaEnvoy *envoy)
{
    return envoy->now_ns >= envoy->setup->warmup_ns;
}

/* As comes_round(), and also just before the warm-up ends, so that no reading or bill spans that.
 */
static inline gboolean falls_due(OrcaEnvoy *envoy, int64_t *at_ns, int64_t period_ns)
{
    int64_t left_ns = envoy->setup->warmup_ns - 1 - envoy->now_ns;

    return comes_round(envoy, at_ns, left_ns > 0 ? MIN(period_ns, left_ns) : period_ns);
}

/* outbox.c */
void envoy_clear_outbox(OrcaEnvoy *envoy);
void *envoy_keep(OrcaEnvoy *envoy, void *data, GDestroyNotify destroy); /* until the next step */
void envoy_command(OrcaEnvoy *envoy, OrcaEnvoyCommand command);
uint32_t envoy_ask_site(OrcaEnvoy *envoy, OrcaRequest request); /* gives the action's number */
void envoy_answer(OrcaEnvoy *envoy, uint32_t orchestrator, uint32_t action, OrcaOutcome outcome,
                  const char *text);
void envoy_record(OrcaEnvoy *envoy, OrcaRecord record);
void envoy_place(OrcaEnvoy *envoy, const char *job, uint32_t owner, gboolean present);
void envoy_figure(OrcaEnvoy *envoy, const char *name, double value);

/* Tells the results and the site's policies what has happened. `peer` may be ORCA_NO_INDEX. */
void envoy_tell(OrcaEnvoy *envoy, const char *what, const char *subject, uint32_t peer,
                const char *format, ...) G_GNUC_PRINTF(5, 6);

/* terms.c. Both fill in the time and what is withdrawn, with this site as the owner. */
OrcaVerdict terms_consult(const OrcaEnvoy *envoy, OrcaQuestion question);
OrcaVerdict terms_decide(OrcaEnvoy *envoy, OrcaQuestion question, const char *subject);

/* Logs a decision, unless it is the same as the last on that request. */
void terms_log(OrcaEnvoy *envoy, const char *requester, const char *request, const char *subject,
               gboolean allowed, const char *term);
void terms_follow_clock(OrcaEnvoy *envoy);
void terms_serve(OrcaEnvoy *envoy, uint32_t orchestrator, const OrcaRequest *request);
gboolean terms_has_installed(const OrcaEnvoy *envoy, const OrcaOperatorKind *kind);

/* post.c. These take `node`. A letter to this site itself arrives within the step. */
void post_send(OrcaEnvoy *envoy, uint32_t to, OrcaNode *node);
void post_send_bulk(OrcaEnvoy *envoy, uint32_t to, OrcaNode *node, GBytes *enclosure, double bytes);

/* Through the representative of an organization that only one of the two is in, if there is one. */
void post_send_delegated(OrcaEnvoy *envoy, uint32_t to, OrcaNode *node);
uint32_t post_representative(const OrcaEnvoy *envoy, uint32_t member, uint32_t outsider);

/* Again and again until it is acknowledged, or replaced by one of the same key. */
void post_send_surely(OrcaEnvoy *envoy, uint32_t to, const char *key, OrcaNode *node);

/* Since when `to` has owed an acknowledgement for that key; NEVER_NS if it does not. */
int64_t post_unheard_since_ns(const OrcaEnvoy *envoy, uint32_t to, const char *key);

/* How long to wait for a reply before giving it up. */
int64_t post_patience_ns(const OrcaEnvoy *envoy, uint32_t to);
void post_receive(OrcaEnvoy *envoy, uint32_t from, GBytes *sealed);
void post_count(OrcaEnvoy *envoy, uint32_t to, const char *kind, const char *subject,
                uint64_t bytes, uint64_t count);

/* envoy.c */
void envoy_read(OrcaEnvoy *envoy, const Letter *letter);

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

void roster_hear(OrcaEnvoy *envoy, const OrcaCommand *command);
const GPtrArray *roster_tenants(const OrcaEnvoy *envoy);
Tenant *roster_find(const OrcaEnvoy *envoy, const char *name);
gboolean tenant_is_running(const Tenant *tenant);
OrcaCapacity roster_capacity(const OrcaEnvoy *envoy, int32_t priority);

/* offers.c: the records by which sources and processors are known to other sites. */
gboolean offers_is_available(const OrcaEnvoy *envoy, const OrcaSource *source);

/* Adds to `into` those that match the <query>, if there is one, and that each of `readers` may
 * see. Gives how many were held back. With `logs`, the decisions are logged. */
guint offers_list(OrcaEnvoy *envoy, const OrcaNode *query, const GArray *readers, gboolean logs,
                  OrcaNode *into);
gboolean offer_matches(const OrcaNode *offer, const OrcaNode *query);
const char *offer_type(const OrcaNode *offer);

/* They point into `offer`, and into `lists`, which frees string vectors. */
OrcaListing offer_read_listing(const OrcaNode *offer, uint32_t site, GPtrArray *lists);
OrcaProcessor offer_read_processor(const OrcaNode *offer, GPtrArray *lists);

/* branch.c: adds a <refer> for each site below this one that may have what the query wants. */
void branch_refer(const OrcaEnvoy *envoy, uint32_t asker, const OrcaNode *query, OrcaNode *answer);

/* search.c */
typedef struct {
    uint32_t site;
    OrcaNode *offers;     /* as its children */
    GHashTable *capacity; /* a priority to an OrcaCapacity */
} Acquaintance;

/* Whether all that could serve the inquiry has been looked for since `since_ns`. If not, it looks.
 * `types` gets the types that count. */
gboolean search_is_complete(OrcaEnvoy *envoy, const OrcaInquiry *inquiry, int64_t since_ns,
                            gboolean afresh, GPtrArray *types);
OrcaNode *search_query(const OrcaInquiry *inquiry, const GPtrArray *types);
const GPtrArray *search_acquaintances(const OrcaEnvoy *envoy);

/* accounts.c */
typedef enum {
    CLAIM_PENDING,
    CLAIM_HELD,
    CLAIM_DENIED,
} ClaimState;

/* A place for a source within the verdict's quota. Ask on every pass for as long as it is needed.
 */
ClaimState accounts_claim(OrcaEnvoy *envoy, const OrcaVerdict *verdict, const char *source);
void accounts_charge(OrcaEnvoy *envoy, uint32_t payer, const char *currency, double amount,
                     const char *reason);
gboolean accounts_is_overdrawn(const OrcaEnvoy *envoy, uint32_t payer, const OrcaVerdict *verdict);
void accounts_record(OrcaEnvoy *envoy, uint32_t payee, const OrcaNode *charge);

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
Stage *stages_use(OrcaEnvoy *envoy, OrcaRequest submit, int32_t priority, GError **error);
void stages_release(OrcaEnvoy *envoy, Stage *stage, int32_t priority);
Tenant *stage_tenant(const OrcaEnvoy *envoy, const Stage *stage); /* NULL until it is placed */
void stages_hear(OrcaEnvoy *envoy, const OrcaNotice *notice);

/* tolls.c */
void tolls_hear_traffic(OrcaEnvoy *envoy, const OrcaEnvoyInput *input);

/* pursuits.c */
void pursuits_serve(OrcaEnvoy *envoy, uint32_t orchestrator, const OrcaRequest *request);
void pursuits_reconsider(OrcaEnvoy *envoy);

/* turns.c: whether it is this inquiry's turn to be planned. Ask on every pass until it is done. */
gboolean turns_take(OrcaEnvoy *envoy, const OrcaInquiry *inquiry);
uint32_t turns_scheduler(const OrcaEnvoy *envoy, uint32_t site); /* or ORCA_NO_INDEX */
void turns_end(OrcaEnvoy *envoy, const OrcaInquiry *inquiry);

/* vault.c */
gboolean vault_holds(const OrcaEnvoy *envoy, const OrcaSource *data);
gboolean vault_put(OrcaEnvoy *envoy, const OrcaRetained *item);
OrcaRetained vault_item(const OrcaEnvoy *envoy, const OrcaSource *data);
OrcaRetention *vault_store(const OrcaEnvoy *envoy);

/* wards.c */
void wards_serve(OrcaEnvoy *envoy, uint32_t orchestrator, const OrcaRequest *request);
void wards_take_notice(OrcaEnvoy *envoy, const OrcaCommand *notify);

/* guests.c */
void guests_hear_metrics(OrcaEnvoy *envoy, const OrcaNotice *notice);
