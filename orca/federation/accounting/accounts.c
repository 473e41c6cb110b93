/* This site's side of accounting: its claims on its organizations' quotas, and its bills.
 *
 * A claim is a lease that this site counts from when it asked, and the Accounting Center from when
 * it was asked, so the Center never gives away a slot that is still in use. */
#include <math.h>

#include "orca/federation/accounting/accounting.h"

static uint32_t center_of(const OrcaFederation *federation, uint32_t organization)
{
    return orca_agreements_organization(federation->agreements, organization)->accounting;
}

static gboolean reports_to_center(const OrcaFederation *federation, uint32_t organization)
{
    return center_of(federation, organization) != ORCA_NO_INDEX &&
           orca_agreements_is_member(federation->agreements, organization, federation->site);
}

/* A site that belongs to no organization with a Center keeps its own ledger. */
static uint32_t ledger_site(const OrcaFederation *federation)
{
    for (uint32_t i = 0; i < orca_agreements_organization_count(federation->agreements); i++) {
        if (reports_to_center(federation, i))
            return center_of(federation, i);
    }
    return federation->site;
}

static Claim *find_claim(const Accounts *accounts, const char *term, const char *source)
{
    FOR_EACH (Claim, claim, accounts->claims) {
        if (g_str_equal(claim->term, term) && g_str_equal(claim->source, source))
            return claim;
    }
    return NULL;
}

ClaimState accounts_claim(OrcaFederation *federation, const OrcaDecision *decision,
                          const char *source)
{
    Claim *claim = find_claim(federation->accounts, decision->quota_term, source);

    if (claim == NULL) {
        claim = g_new(Claim, 1);
        *claim = (Claim){decision->quota_organization, decision->quota_term, source,
                         decision->quota, .first_ns = federation->now_ns};
        g_ptr_array_add(federation->accounts->claims, claim);
    }
    claim->wanted = TRUE;
    if (claim->denied)
        return CLAIM_DENIED;
    if (!timer_expired(federation, claim->held_until_ns))
        return CLAIM_HELD;
    return claim->held_until_ns > 0 ||
                   timer_expired(federation, claim->first_ns + federation->inventory->lease_ns)
               ? CLAIM_DENIED
               : CLAIM_PENDING;
}

static void send_to_center(OrcaFederation *federation, const Claim *claim, const char *element)
{
    OrcaNode *node =
        message_new(element, "organization",
                    orca_agreements_organization(federation->agreements, claim->organization)->name,
                    "term", claim->term, "source", claim->source, NULL);

    message_put_number(node, "share", claim->share);
    message_put_number(node, "asked", (double)federation->now_ns);
    message_put_number(node, "lease", (double)federation->inventory->lease_ns);
    messaging_send(federation, center_of(federation, claim->organization), node);
}

/* A <ruling>: the Center grants or denies a claim. */
static void on_claim_reply(OrcaFederation *federation, const Envelope *message)
{
    const OrcaNode *node = message->node;
    Claim *claim =
        find_claim(federation->accounts, message_text(node, "term"), message_text(node, "source"));
    int64_t asked_ns = (int64_t)fmin(message_amount(node, "asked"), (double)federation->now_ns);

    if (claim == NULL || message->from != center_of(federation, claim->organization) ||
        asked_ns < claim->first_ns)
        return;
    if (orca_node_get(node, "granted") == NULL)
        claim->denied = TRUE;
    else
        claim->held_until_ns = asked_ns + federation->inventory->lease_ns;
}

/* In a <census>, since a quota is a share of all the sources of an organization. */
static void report_source_count(OrcaFederation *federation)
{
    Accounts *accounts = federation->accounts;
    const GArray *sources = federation->inventory->sources;
    uint32_t count = 0;

    accounts->terms_version = federation->terms_version;
    FOR_EACH_VALUE (const OrcaSource, source, sources)
        count += source_is_available(federation, source) ? 1 : 0;
    for (uint32_t i = 0; count != accounts->source_count &&
                         i < orca_agreements_organization_count(federation->agreements);
         i++) {
        if (reports_to_center(federation, i))
            messaging_send_reliably(
                federation, center_of(federation, i), "census",
                message_put_number(message_new("census", NULL), "sources", count));
    }
    accounts->source_count = count;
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
                               const OrcaDecision *decision)
{
    return isfinite(decision->credit) &&
           *owed_by(federation->accounts, payer, decision->currency) >= decision->credit;
}

static char *charge_key(const OrcaNode *charge)
{
    return g_strconcat("charge ", message_text(charge, "entry"), NULL);
}

void accounts_charge(OrcaFederation *federation, uint32_t payer, const char *currency,
                     double amount, const char *reason)
{
    Accounts *accounts = federation->accounts;

    if (payer == federation->site || !(amount > 0))
        return;

    OrcaNode *charge = message_new("charge", "payer", site_name(federation, payer), "currency",
                                   currency, "reason", reason, NULL);
    message_put_number(message_put_number(charge, "amount", amount), "entry",
                       ++accounts->charge_count);
    *owed_by(accounts, payer, currency) += amount;
    g_ptr_array_add(accounts->charges, charge);

    g_autofree char *key = charge_key(charge);
    messaging_send_reliably(federation, ledger_site(federation), key, orca_node_copy(charge));
    messaging_send_reliably(federation, payer, key, orca_node_copy(charge));
}

/* So that the results can add up the ledger. */
static void record_exchange_rate(OrcaFederation *federation, const char *currency)
{
    double rate = orca_agreements_exchange_rate(federation->agreements, currency);
    char text[G_ASCII_DTOSTR_BUF_SIZE];

    if (!isnan(rate) && !g_str_equal(currency, "money") &&
        g_hash_table_add(federation->accounts->rates_recorded, g_strdup(currency)))
        federation_record(
            federation,
            (OrcaRecord){ORCA_RECORD_FEDERATION, .name = "exchange_rate", .subject = currency,
                         .detail = g_ascii_formatd(text, sizeof text, "%.15g", rate)});
}

void accounts_record(OrcaFederation *federation, uint32_t payee, const OrcaNode *charge)
{
    record_exchange_rate(federation, message_text(charge, "currency"));
    federation_record(federation,
                      (OrcaRecord){ORCA_RECORD_CHARGE, .host = site_name(federation, payee),
                                   .peer = message_text(charge, "payer"),
                                   .seq = message_count(charge, "entry"),
                                   .name = message_text(charge, "currency"),
                                   .subject = message_text(charge, "reason"),
                                   .value = message_amount(charge, "amount")});
}

/* What this site is charged counts against what the other owes it, which is how barter is paid. */
static void on_charge(OrcaFederation *federation, const Envelope *message)
{
    const OrcaNode *node = message->node;

    if (site_in(federation, node, "payer") == federation->site &&
        g_hash_table_add(federation->accounts->bills_seen,
                         g_strdup_printf("%u %u", message->from, message_count(node, "entry"))))
        *owed_by(federation->accounts, message->from, message_text(node, "currency")) -=
            message_amount(node, "amount");
}

static void reconcile(OrcaFederation *federation)
{
    Accounts *accounts = federation->accounts;

    if (accounts->terms_version != federation->terms_version)
        report_source_count(federation);
    for (guint i = 0; i < accounts->claims->len;) {
        Claim *claim = accounts->claims->pdata[i];

        if (!claim->wanted) {
            send_to_center(federation, claim, "release");
            g_ptr_array_remove_index(accounts->claims, i);
            continue;
        }
        if (timer_repeat(federation, &claim->ask_ns,
                         federation->inventory->lease_ns / RENEWALS_PER_LEASE))
            send_to_center(federation, claim, "claim");
        claim->wanted = FALSE;
        i++;
    }
    while (accounts->charges->len > 0) {
        g_autofree char *key = charge_key(accounts->charges->pdata[0]);

        if (messaging_unacked_since_ns(federation, ledger_site(federation), key) < NEVER_NS)
            break;
        g_ptr_array_remove_index(accounts->charges, 0);
    }
}

/* What the ledger's site has not acknowledged is still owed. */
static void finish(OrcaFederation *federation)
{
    for (guint i = 0; i < federation->accounts->charges->len; i++)
        accounts_record(federation, federation->site, federation->accounts->charges->pdata[i]);
}

static void open_accounts(OrcaFederation *federation)
{
    federation->accounts = FEDERATION_NEW(federation, Accounts);
    federation->accounts->claims = federation_new_list(federation, g_free);
    federation->accounts->owed = federation_new_map(federation, g_free);
    federation->accounts->rates_recorded = federation_new_map(federation, NULL);
    federation->accounts->bills_seen = federation_new_map(federation, NULL);
    federation->accounts->charges = federation_new_list(federation, (GDestroyNotify)orca_node_free);
}

static const MessageHandler handlers[] = {{"ruling", on_claim_reply}, {"charge", on_charge}, {0}};

const Component accounts_component = {open_accounts, reconcile, handlers, .finish = finish};
