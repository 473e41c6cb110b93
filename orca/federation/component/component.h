/* What every component of the federation builds on: shared state, timers, the outbox, access checks
 * and messaging.
 *
 * Handling an input only changes state. After each input, every component reconciles: it does
 * whatever is then due, and sets its timers. So a lost message costs time and nothing else. */
#pragma once

#include "base/error.h"
#include "base/owned.h"
#include "base/quantity.h"
#include "orca/federation/component/step.h"
#include "orca/federation/inventory/inventory.h"
#include "orca/federation/message/message.h"

/* A shortfall: another site answers, but cannot do all that it took on. It may last this share of a
 * lease before anything is done about it. */
#define SHORTFALL_PATIENCE 0.5

/* A lease is renewed this many times in its length. */
#define RENEWALS_PER_LEASE 3

/* The parts of a site that a fault can take down. The last is all of it. */
typedef enum {
    SERVICE_PLANNER,
    SERVICE_SOURCES,
    SERVICE_STORE,
    SERVICE_SITE,
    SERVICE_COUNT,
} Service;

/* Another site's stored data that this site has been asked to keep, as a source of its own. */
typedef struct {
    OrcaSource source; /* named DATA@OWNER */
    char **withdrawn;  /* CIPs and terms that its owner has put aside */
    gboolean offered;  /* its owner is silent, or cannot serve it */
} DataCopy;

/* A message that has arrived. `from` is authenticated. */
typedef struct {
    uint32_t from;
    uint32_t via; /* the representative that passed it on; else `from` */
    const OrcaNode *node;
    GBytes *payload;
} Envelope;

typedef struct {
    const char *element;
    void (*handle)(OrcaFederation *federation, const Envelope *message);
} MessageHandler;

/* One concern of the federation. Any member but the first may be NULL. */
typedef struct {
    void (*open)(OrcaFederation *federation);
    void (*reconcile)(OrcaFederation *federation);
    const MessageHandler *handlers;             /* ends with {0} */
    void (*finish)(OrcaFederation *federation); /* records what is left when the run ends */
    void (*close)(OrcaFederation *federation);  /* frees what the federation does not own */
} Component;

struct OrcaFederation {
    const Component *const *components; /* ends with NULL */
    const OrcaSetup *setup;
    const OrcaAgreements *agreements;
    OrcaInventory *inventory;
    uint32_t site;
    uint32_t site_count;
    uint32_t orchestrator;
    OrcaRecorder *recorder;

    int64_t now_ns;
    int64_t wake_ns;
    int64_t resumed_ns; /* when the site, or its controller, last came back */
    gboolean started;
    gboolean unsettled;      /* some component has changed what another acts on */
    uint64_t terms_version;  /* rises when anything that it offers or allows may have changed */
    int64_t terms_change_ns; /* when that next happens by the clock */
    gboolean down[SERVICE_COUNT];
    GPtrArray *withdrawn; /* names of CIPs and terms; ends with NULL */
    GHashTable *decided;  /* a question to the answer that was last logged */
    uint64_t refusals;
    uint32_t action_count;

    GArray *commands;
    GArray *garbage; /* freed at the next step */
    GArray *owned;   /* freed with the federation */

    struct Messaging *messaging;
    struct Delegation *delegation;
    struct LocalJobs *local_jobs;
    struct Search *search;
    struct Directory *directory;
    struct Hierarchy *hierarchy;
    struct Accounts *accounts;
    struct Center *center;
    struct ManagedJobs *managed_jobs;
    struct Fragments *fragments;
    struct Metering *metering;
    struct Inquiries *inquiries;
    struct VoScheduler *vo_scheduler;
    struct Storage *storage;
    struct ProtectedJobs *protected_jobs;
    struct Selection *selection;
    struct HostedJobs *hosted_jobs;
    GPtrArray *data_copies; /* of DataCopy; none is ever removed */
    GHashTable *votes;      /* that it has cast as a witness */
};

extern const Component messaging_component;

static inline const char *site_name(const OrcaFederation *federation, uint32_t site)
{
    return site != ORCA_NO_INDEX ? orca_agreements_site(federation->agreements, site)->name : NULL;
}

static inline const OrcaPlatform *site_platform(const OrcaFederation *federation)
{
    return &g_array_index(federation->setup->sites, OrcaSiteSpec, federation->site).platform;
}

/* ORCA_NO_INDEX if the attribute names none. */
static inline uint32_t site_in(const OrcaFederation *federation, const OrcaNode *node,
                               const char *name)
{
    return orca_agreements_find_site(federation->agreements, message_text(node, name));
}

/* Whether the time has come. If not, the federation will be woken when it has. */
static inline gboolean timer_expired(OrcaFederation *federation, int64_t at_ns)
{
    if (at_ns > federation->now_ns)
        federation->wake_ns = MIN(federation->wake_ns, at_ns);
    return at_ns <= federation->now_ns;
}

/* Whether the time has come for something that repeats, which then moves on by `period_ns`. */
static inline gboolean timer_repeat(OrcaFederation *federation, int64_t *at_ns, int64_t period_ns)
{
    ORCA_CHECK(period_ns > 0);
    if (!timer_expired(federation, *at_ns))
        return FALSE;
    *at_ns = federation->now_ns + period_ns;
    timer_expired(federation, *at_ns);
    return TRUE;
}

static inline gboolean is_measured(const OrcaFederation *federation)
{
    return federation->now_ns >= federation->setup->warmup_ns;
}

/* As timer_repeat(), and also just before the warm-up ends, which no bill may span. */
static inline gboolean timer_repeat_measured(OrcaFederation *federation, int64_t *at_ns,
                                             int64_t period_ns)
{
    int64_t left_ns = federation->setup->warmup_ns - 1 - federation->now_ns;

    return timer_repeat(federation, at_ns, left_ns > 0 ? MIN(period_ns, left_ns) : period_ns);
}
void *federation_keep(OrcaFederation *federation, void *data, GDestroyNotify destroy);
void *federation_own(OrcaFederation *federation, void *data, GDestroyNotify destroy);
GPtrArray *federation_new_list(OrcaFederation *federation, GDestroyNotify free_item);
GHashTable *federation_new_map(OrcaFederation *federation, GDestroyNotify free_value); /* by text */
#define FEDERATION_NEW(federation, Type) federation_own(federation, g_new0(Type, 1), g_free)

/* outbox.c. Asking the site returns the number of the action. */
void federation_command(OrcaFederation *federation, OrcaFederationCommand command);
uint32_t federation_ask_site(OrcaFederation *federation, OrcaRequest request);
void federation_answer(OrcaFederation *federation, uint32_t orchestrator, uint32_t action,
                       OrcaOutcome outcome, const char *text);
void federation_record(OrcaFederation *federation, OrcaRecord record);

/* `origin_ns` tells jobs of one name apart. It is negative for one that may have two writers. */
void federation_record_presence(OrcaFederation *federation, const char *job, uint32_t owner,
                                gboolean present, int64_t origin_ns);

void federation_warn(OrcaFederation *federation, const char *name, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
void federation_figure(OrcaFederation *federation, const char *name, double value);

/* Tells the results and the site's policies what has happened. `peer` may be ORCA_NO_INDEX. */
void federation_notify(OrcaFederation *federation, const char *what, const char *subject,
                       uint32_t peer, const char *format, ...) G_GNUC_PRINTF(5, 6);

/* access.c. Both fill in the time and what is withdrawn, with this site as the owner. */
OrcaDecision access_check(const OrcaFederation *federation, OrcaQuestion question);
OrcaDecision access_check_and_log(OrcaFederation *federation, OrcaQuestion question,
                                  const char *subject);

/* Logs a decision, unless it is the same as the last on that request. */
void access_log(OrcaFederation *federation, const char *requester, const char *request,
                const char *subject, gboolean allowed, const char *term);
DataCopy *access_find_copy(const OrcaFederation *federation, const char *name);
void access_follow_clock(OrcaFederation *federation);
void access_serve(OrcaFederation *federation, uint32_t orchestrator, const OrcaRequest *request);

/* messaging.c */

/* A message that is sent until it is acknowledged. */
typedef struct {
    uint32_t to;
    char *key;
    OrcaNode *node;
    int64_t first_ns;
    int64_t resend_ns;
} Unacked;

typedef struct Messaging {
    GQueue loopback; /* of GBytes: to this site itself */
    GPtrArray *unacked;
    uint32_t receipt_count;
    GPtrArray *traffic; /* since the last were recorded */
    GHashTable *traffic_by_name;
    GHashTable *copies; /* by receiver and name: those that are on the link, or have just left */
    int64_t record_ns;
    double bytes;
} Messaging;

/* These take `node`. A message to this site itself arrives within the step. */
void messaging_send(OrcaFederation *federation, uint32_t to, OrcaNode *node);
void messaging_send_bulk(OrcaFederation *federation, uint32_t to, OrcaNode *node, GBytes *payload,
                         double bytes);

/* A payload that is no copy, and so does not wait behind tuples. */
void messaging_send_with(OrcaFederation *federation, uint32_t to, OrcaNode *node, GBytes *payload);

/* Whether a copy of that name is still on the link to `to`, or its reply may yet come. */
gboolean messaging_is_copying(OrcaFederation *federation, uint32_t to, const char *name);
void messaging_on_sent(OrcaFederation *federation, const OrcaFederationInput *input);

/* Sends on what `author`, which may be this site, has for `to`. It borrows `node`. */
void messaging_relay(OrcaFederation *federation, uint32_t author, uint32_t to, OrcaNode *node,
                     GBytes *payload);

/* Again and again until it is acknowledged, or replaced by one of the same key. */
void messaging_send_reliably(OrcaFederation *federation, uint32_t to, const char *key,
                             OrcaNode *node);

/* Since when `to` has owed an acknowledgement for that key; NEVER_NS if it does not. */
int64_t messaging_unacked_since_ns(const OrcaFederation *federation, uint32_t to, const char *key);

/* How long to wait for a reply before giving it up. */
int64_t messaging_timeout_ns(const OrcaFederation *federation, uint32_t to);
void messaging_receive(OrcaFederation *federation, uint32_t from, GBytes *packed);
void messaging_count(OrcaFederation *federation, uint32_t to, const char *kind, const char *subject,
                     uint64_t bytes, uint64_t count);
