/* This site's side of accounting: its claims on its organizations' quotas, and its bills.
 *
 * A claim is a lease that this site counts from when it asked, and the Accounting Center from when
 * it was asked, so the Center never gives away a place that is still in use. */
#include <math.h>

#include "orca/federation/component/component.h"

typedef struct {
    uint32_t organization;
    const char *term;
    const char *source;
    double share;
    int64_t held_until_ns;
    int64_t first_ns;
    int64_t ask_ns;
    gboolean denied;
    gboolean wanted; /* in this pass */
} Claim;

struct Accounts {
    GPtrArray *claims;
    GHashTable *owed; /* "site currency" to what that site owes this one, less the reverse */
    GHashTable *bills_seen;
    GPtrArray *charges; /* of OrcaNode: those that the keeper may not have */
    uint32_t charge_count;
    uint32_t census; /* as last told */
    uint64_t terms_version;
};

static uint32_t center_of(const OrcaFederation *federation, uint32_t organization)
{
    return orca_agreements_organization(federation->agreements, organization)->accounting;
}

static gboolean is_accountable(const OrcaFederation *federation, uint32_t organization)
{
    return center_of(federation, organization) != ORCA_NO_INDEX &&
           orca_agreements_is_member(federation->agreements, organization, federation->site);
}

/* A site that belongs to no organization with a Center keeps its own ledger. */
static uint32_t keeper_of(const OrcaFederation *federation)
{
    for (uint32_t i = 0; i < orca_agreements_organization_count(federation->agreements); i++) {
        if (is_accountable(federation, i))
            return center_of(federation, i);
    }
    return federation->site;
}

static Claim *find_claim(const Accounts *accounts, const char *term, const char *source)
{
    for (guint i = 0; i < accounts->claims->len; i++) {
        Claim *claim = accounts->claims->pdata[i];

        if (g_str_equal(claim->term, term) && g_str_equal(claim->source, source))
            return claim;
    }
    return NULL;
}

ClaimState accounts_claim(OrcaFederation *federation, const OrcaVerdict *verdict,
                          const char *source)
{
    Claim *claim = find_claim(federation->accounts, verdict->quota_term, source);

    if (claim == NULL) {
        claim = g_new(Claim, 1);
        *claim = (Claim){verdict->quota_organization, verdict->quota_term, source, verdict->quota,
                         .first_ns = federation->now_ns};
        g_ptr_array_add(federation->accounts->claims, claim);
    }
    claim->wanted = TRUE;
    if (claim->denied)
        return CLAIM_DENIED;
    if (!is_due(federation, claim->held_until_ns))
        return CLAIM_HELD;
    return claim->held_until_ns > 0 ||
                   is_due(federation, claim->first_ns + federation->inventory->lease_ns)
               ? CLAIM_DENIED
               : CLAIM_PENDING;
}

static void write_to_center(OrcaFederation *federation, const Claim *claim, const char *element)
{
    OrcaNode *node =
        letter_new(element, "organization",
                   orca_agreements_organization(federation->agreements, claim->organization)->name,
                   "term", claim->term, "source", claim->source, NULL);

    letter_put_number(node, "share", claim->share);
    letter_put_number(node, "asked", (double)federation->now_ns);
    letter_put_number(node, "lease", (double)federation->inventory->lease_ns);
    post_send(federation, center_of(federation, claim->organization), node);
}

static void hear_ruling(OrcaFederation *federation, const Letter *letter)
{
    const OrcaNode *node = letter->node;
    Claim *claim =
        find_claim(federation->accounts, letter_text(node, "term"), letter_text(node, "source"));
    int64_t asked_ns = (int64_t)fmin(letter_amount(node, "asked"), (double)federation->now_ns);

    if (claim == NULL || letter->from != center_of(federation, claim->organization) ||
        asked_ns < claim->first_ns)
        return;
    if (orca_node_get(node, "granted") == NULL)
        claim->denied = TRUE;
    else
        claim->held_until_ns = asked_ns + federation->inventory->lease_ns;
}

static void take_census(OrcaFederation *federation)
{
    Accounts *accounts = federation->accounts;
    const GArray *sources = federation->inventory->sources;
    uint32_t count = 0;

    accounts->terms_version = federation->terms_version;
    for (guint i = 0; i < sources->len; i++)
        count += offers_is_available(federation, &g_array_index(sources, OrcaSource, i)) ? 1 : 0;
    for (uint32_t i = 0; count != accounts->census &&
                         i < orca_agreements_organization_count(federation->agreements);
         i++) {
        if (is_accountable(federation, i))
            post_send_surely(federation, center_of(federation, i), "census",
                             letter_put_number(letter_new("census", NULL), "sources", count));
    }
    accounts->census = count;
}

static double *owed_by(const Accounts *accounts, uint32_t site, const char *currency)
{
    g_autofree char *key = g_strdup_printf("%u %s", site, currency);
    double *owed = g_hash_table_lookup(accounts->owed, key);

    if (owed == NULL) {
        owed = g_new0(double, 1);
        g_hash_table_insert(accounts->owed, g_steal_pointer(&key), owed);
    }
    return owed;
}

gboolean accounts_is_overdrawn(const OrcaFederation *federation, uint32_t payer,
                               const OrcaVerdict *verdict)
{
    return isfinite(verdict->credit) &&
           *owed_by(federation->accounts, payer, verdict->currency) >= verdict->credit;
}

static char *charge_key(const OrcaNode *charge)
{
    return g_strconcat("charge ", letter_text(charge, "entry"), NULL);
}

void accounts_charge(OrcaFederation *federation, uint32_t payer, const char *currency,
                     double amount, const char *reason)
{
    Accounts *accounts = federation->accounts;

    if (payer == federation->site || !(amount > 0))
        return;

    OrcaNode *charge = letter_new("charge", "payer", site_name(federation, payer), "currency",
                                  currency, "reason", reason, NULL);
    letter_put_number(letter_put_number(charge, "amount", amount), "entry",
                      ++accounts->charge_count);
    *owed_by(accounts, payer, currency) += amount;
    g_ptr_array_add(accounts->charges, charge);

    g_autofree char *key = charge_key(charge);
    post_send_surely(federation, keeper_of(federation), key, orca_node_copy(charge));
    post_send_surely(federation, payer, key, orca_node_copy(charge));
}

void accounts_record(OrcaFederation *federation, uint32_t payee, const OrcaNode *charge)
{
    federation_record(federation,
                      (OrcaRecord){ORCA_RECORD_CHARGE, .host = site_name(federation, payee),
                                   .peer = letter_text(charge, "payer"),
                                   .seq = letter_count(charge, "entry"),
                                   .name = letter_text(charge, "currency"),
                                   .subject = letter_text(charge, "reason"),
                                   .value = letter_amount(charge, "amount")});
}

/* What this site is charged counts against what the other owes it, which is how barter is paid. */
static void hear_charge(OrcaFederation *federation, const Letter *letter)
{
    const OrcaNode *node = letter->node;

    if (site_in(federation, node, "payer") == federation->site &&
        g_hash_table_add(federation->accounts->bills_seen,
                         g_strdup_printf("%u %u", letter->from, letter_count(node, "entry"))))
        *owed_by(federation->accounts, letter->from, letter_text(node, "currency")) -=
            letter_amount(node, "amount");
}

static void work(OrcaFederation *federation)
{
    Accounts *accounts = federation->accounts;

    if (accounts->terms_version != federation->terms_version)
        take_census(federation);
    for (guint i = 0; i < accounts->claims->len;) {
        Claim *claim = accounts->claims->pdata[i];

        if (!claim->wanted) {
            write_to_center(federation, claim, "release");
            g_ptr_array_remove_index(accounts->claims, i);
            continue;
        }
        if (comes_round(federation, &claim->ask_ns,
                        federation->inventory->lease_ns / RENEWALS_PER_LEASE))
            write_to_center(federation, claim, "claim");
        claim->wanted = FALSE;
        i++;
    }
    while (accounts->charges->len > 0) {
        g_autofree char *key = charge_key(accounts->charges->pdata[0]);

        if (post_unheard_since_ns(federation, keeper_of(federation), key) < NEVER_NS)
            break;
        g_ptr_array_remove_index(accounts->charges, 0);
    }
}

/* What the keeper has not confirmed is still owed. */
static void finish(OrcaFederation *federation)
{
    for (guint i = 0; i < federation->accounts->charges->len; i++)
        accounts_record(federation, federation->site, federation->accounts->charges->pdata[i]);
}

static void open_accounts(OrcaFederation *federation)
{
    federation->accounts = g_new(Accounts, 1);
    *federation->accounts = (Accounts){
        .claims = g_ptr_array_new_with_free_func(g_free),
        .owed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .bills_seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .charges = g_ptr_array_new_with_free_func((GDestroyNotify)orca_node_free),
    };
}

static void close_accounts(OrcaFederation *federation)
{
    g_ptr_array_unref(federation->accounts->claims);
    g_hash_table_unref(federation->accounts->owed);
    g_hash_table_unref(federation->accounts->bills_seen);
    g_ptr_array_unref(federation->accounts->charges);
    g_free(federation->accounts);
}

static const LetterReader readers[] = {{"ruling", hear_ruling}, {"charge", hear_charge}, {0}};

const FederationPart accounts_part = {open_accounts, close_accounts, work, finish, readers};
