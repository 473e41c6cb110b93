/* An Accounting Center: shares out its organizations' quotas, and keeps their ledger. */
#include <math.h>

#include "orca/federation/accounting/accounting.h"

/* One source that is being shared under one term. */
typedef struct {
    uint32_t organization;
    uint32_t site;
    char *term;
    char *source;
    int64_t until_ns;
} QuotaSlot;

typedef struct Center {
    GPtrArray *slots;
    uint32_t *source_count; /* by site */
    GHashTable *entries;
} Center;

/* One of which this site is the Center and `member` a member, and, unless NULL, of this name. */
static uint32_t served_organization(const OrcaFederation *federation, uint32_t member,
                                    const char *name)
{
    for (uint32_t i = 0; i < orca_agreements_organization_count(federation->agreements); i++) {
        const OrcaOrganization *organization =
            orca_agreements_organization(federation->agreements, i);

        if (organization->accounting == federation->site &&
            orca_agreements_is_member(federation->agreements, i, member) &&
            (name == NULL || g_str_equal(name, organization->name)))
            return i;
    }
    return ORCA_NO_INDEX;
}

static void on_source_count(OrcaFederation *federation, const Envelope *message)
{
    federation->center->source_count[message->from] = message_count(message->node, "sources");
}

static double slots_allowed(const OrcaFederation *federation, uint32_t organization, double share)
{
    double sources = 0;

    for (uint32_t site = 0; site < federation->site_count; site++) {
        if (orca_agreements_is_member(federation->agreements, organization, site))
            sources += federation->center->source_count[site];
    }
    /* So that 30% of 10 is 3, however 0.3 was rounded. */
    return floor(sources * share + 1e-9);
}

/* Frees the slot that the message names, and expired ones. Returns how many of its term remain. */
static guint release_slots(OrcaFederation *federation, const Envelope *message,
                           uint32_t organization)
{
    GPtrArray *slots = federation->center->slots;
    guint taken = 0;

    for (guint i = slots->len; i-- > 0;) {
        const QuotaSlot *slot = slots->pdata[i];
        gboolean same_term = slot->organization == organization &&
                             g_str_equal(slot->term, message_text(message->node, "term"));

        if (slot->until_ns <= federation->now_ns ||
            (same_term && slot->site == message->from &&
             g_str_equal(slot->source, message_text(message->node, "source"))))
            g_ptr_array_remove_index(slots, i);
        else
            taken += same_term ? 1 : 0;
    }
    return taken;
}

static void on_claim(OrcaFederation *federation, const Envelope *message)
{
    const OrcaNode *node = message->node;
    uint32_t organization =
        served_organization(federation, message->from, message_text(node, "organization"));

    if (organization == ORCA_NO_INDEX)
        return;

    guint taken = release_slots(federation, message, organization);
    if (orca_node_is(node, "release"))
        return;

    gboolean granted =
        taken < slots_allowed(federation, organization, message_amount(node, "share"));
    if (granted) {
        QuotaSlot *slot = g_new(QuotaSlot, 1);

        *slot = (QuotaSlot){organization, message->from, g_strdup(message_text(node, "term")),
                            g_strdup(message_text(node, "source")),
                            federation->now_ns + message_lease_ns(node)};
        g_ptr_array_add(federation->center->slots, slot);
    }
    messaging_send(federation, message->from,
                   message_new("ruling", "term", message_text(node, "term"), "source",
                               message_text(node, "source"), "asked", message_text(node, "asked"),
                               "granted", granted ? "yes" : NULL, NULL));
}

static void on_charge(OrcaFederation *federation, const Envelope *message)
{
    if (message->from != federation->site &&
        served_organization(federation, message->from, NULL) == ORCA_NO_INDEX)
        return;
    if (site_in(federation, message->node, "payer") != ORCA_NO_INDEX &&
        g_hash_table_add(
            federation->center->entries,
            g_strdup_printf("%u %u", message->from, message_count(message->node, "entry"))))
        accounts_record(federation, message->from, message->node);
}

static void free_slot(void *data)
{
    QuotaSlot *slot = data;

    g_free(slot->term);
    g_free(slot->source);
    g_free(slot);
}

static void open_center(OrcaFederation *federation)
{
    federation->center = FEDERATION_NEW(federation, Center);
    federation->center->slots = federation_new_list(federation, free_slot);
    federation->center->entries = federation_new_map(federation, NULL);
    federation->center->source_count =
        federation_own(federation, g_new0(uint32_t, federation->site_count), g_free);
}

static const MessageHandler handlers[] = {
    {"census", on_source_count},
    {"claim", on_claim},
    {"release", on_claim},
    {"charge", on_charge},
    {0},
};

const Component center_component = {open_center, .handlers = handlers};
