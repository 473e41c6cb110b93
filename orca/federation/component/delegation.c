/* Routes messages through representatives, and replaces one that does not answer.
 *
 * A representative confirms each message that it passes on. Each site decides for itself when to
 * turn to the next, and stays with that one: all that are listed have the same rights. */
#include "orca/federation/component/delegation.h"

/* One message may be lost on a healthy link. */
#define MISSES_BEFORE_CHANGE 2

typedef struct {
    uint32_t number;
    uint32_t author;
    uint32_t to;
    uint32_t via;
    uint32_t tries;
    OrcaNode *node;
    GBytes *payload;
    int64_t due_ns; /* of its confirmation */
} Unconfirmed;

/* How this site reaches, or is reached through, one organization. */
typedef struct {
    const OrcaOrganization *organization;
    uint32_t position; /* among its representatives */
    uint32_t misses;   /* since the last confirmation */
    GPtrArray *unconfirmed;
    gboolean told; /* that none answers */
} Contact;

typedef struct Delegation {
    GPtrArray *contacts;
    uint32_t sent_count;
} Delegation;

static gboolean represents(const OrcaOrganization *organization, uint32_t site)
{
    for (uint32_t i = 0; organization != NULL && i < organization->representative_count; i++) {
        if (organization->representatives[i] == site)
            return TRUE;
    }
    return FALSE;
}

const OrcaOrganization *delegation_between(const OrcaFederation *federation, uint32_t member,
                                           uint32_t other)
{
    const OrcaAgreements *agreements = federation->agreements;

    for (uint32_t i = 0; i < orca_agreements_organization_count(agreements); i++) {
        const OrcaOrganization *organization = orca_agreements_organization(agreements, i);

        if (organization->representative_count > 0 &&
            orca_agreements_is_member(agreements, i, member) &&
            !orca_agreements_is_member(agreements, i, other))
            return represents(organization, member) ? NULL : organization;
    }
    return NULL;
}

gboolean delegation_may_pass_on(const OrcaFederation *federation, uint32_t site, uint32_t author,
                                uint32_t to)
{
    return represents(delegation_between(federation, author, to), site) ||
           represents(delegation_between(federation, to, author), site);
}

gboolean delegation_admits(const OrcaFederation *federation, uint32_t author, uint32_t via)
{
    const OrcaOrganization *own = delegation_between(federation, federation->site, author);

    return own == NULL || represents(own, via);
}

static uint32_t representative_of(const Contact *contact)
{
    return contact->organization->representatives[contact->position];
}

/* NULL if the next site is the receiver. */
static Contact *next_contact(const OrcaFederation *federation, uint32_t author, uint32_t to)
{
    const OrcaOrganization *organization =
        author == federation->site ? delegation_between(federation, author, to) : NULL;

    if (organization == NULL)
        organization = delegation_between(federation, to, author);
    FOR_EACH (Contact, contact, federation->delegation->contacts) {
        if (contact->organization == organization && !represents(organization, federation->site))
            return contact;
    }
    return NULL;
}

uint32_t delegation_route(OrcaFederation *federation, uint32_t author, uint32_t to, OrcaNode *node,
                          GBytes *payload)
{
    Contact *contact = next_contact(federation, author, to);
    uint32_t tries = message_count(node, "tries");

    orca_node_set(node, "tries", NULL);
    orca_node_set(node, "hop", NULL);
    orca_node_set(node, "author",
                  author != federation->site ? site_name(federation, author) : NULL);
    orca_node_set(node, "onward", contact != NULL ? site_name(federation, to) : NULL);
    if (contact == NULL)
        return to;

    uint32_t next = representative_of(contact);
    Unconfirmed sent = {++federation->delegation->sent_count,
                        author,
                        to,
                        next,
                        tries + 1,
                        orca_node_copy(node),
                        payload != NULL ? g_bytes_ref(payload) : NULL,
                        federation->now_ns + messaging_timeout_ns(federation, next)};

    g_ptr_array_add(contact->unconfirmed, g_memdup2(&sent, sizeof sent));
    message_put_number(node, "hop", sent.number);
    timer_expired(federation, sent.due_ns);
    return next;
}

static int64_t latency_ns(const OrcaFederation *federation, uint32_t from, uint32_t to)
{
    return from == to ? 0
                      : MIN(orca_agreements_link(federation->agreements, from, to).latency_ns,
                            NEVER_NS / 64);
}

int64_t delegation_latency_ns(const OrcaFederation *federation, uint32_t to)
{
    const OrcaOrganization *ours = delegation_between(federation, federation->site, to);
    const OrcaOrganization *theirs = delegation_between(federation, to, federation->site);
    int64_t longest_ns = latency_ns(federation, federation->site, to);

    for (uint32_t i = 0; i < (ours != NULL ? ours->representative_count : 1); i++) {
        for (uint32_t j = 0; j < (theirs != NULL ? theirs->representative_count : 1); j++) {
            uint32_t first = ours != NULL ? ours->representatives[i] : federation->site;
            uint32_t second = theirs != NULL ? theirs->representatives[j] : to;
            int64_t way_ns = latency_ns(federation, federation->site, first) +
                             latency_ns(federation, first, second) +
                             latency_ns(federation, second, to);

            longest_ns = MAX(longest_ns, way_ns);
        }
    }
    return longest_ns;
}

static void on_passed(OrcaFederation *federation, const Envelope *message)
{
    FOR_EACH (Contact, contact, federation->delegation->contacts) {
        for (guint i = contact->unconfirmed->len; i-- > 0;) {
            const Unconfirmed *sent = contact->unconfirmed->pdata[i];

            if (sent->number != message_count(message->node, "number") ||
                !represents(contact->organization, message->from))
                continue;
            g_ptr_array_remove_index(contact->unconfirmed, i);
            if (contact->told || contact->misses >= MISSES_BEFORE_CHANGE)
                federation_notify(federation, "represented", contact->organization->name,
                                  message->from, "%s", "");
            contact->misses = 0;
            contact->told = FALSE;
        }
    }
}

/* It is sent again until each representative has had it. */
static void on_miss(OrcaFederation *federation, Contact *contact, Unconfirmed *missed)
{
    if (missed->via == representative_of(contact) && ++contact->misses % MISSES_BEFORE_CHANGE == 0)
        contact->position = (contact->position + 1) % contact->organization->representative_count;
    if (missed->tries >=
        MISSES_BEFORE_CHANGE * (contact->organization->representative_count - 1) + 1)
        return;
    messaging_relay(federation, missed->author, missed->to,
                    message_put_number(missed->node, "tries", missed->tries), missed->payload);
}

static void free_unconfirmed(void *data)
{
    Unconfirmed *sent = data;

    orca_node_free(sent->node);
    g_clear_pointer(&sent->payload, g_bytes_unref);
    g_free(sent);
}

static void reconcile(OrcaFederation *federation)
{
    FOR_EACH (Contact, contact, federation->delegation->contacts) {
        if (federation->down[SERVICE_SITE])
            g_ptr_array_set_size(contact->unconfirmed, 0);
        for (guint i = 0; i < contact->unconfirmed->len;) {
            Unconfirmed *sent = contact->unconfirmed->pdata[i];

            if (!timer_expired(federation, sent->due_ns)) {
                i++;
                continue;
            }
            on_miss(federation, contact, g_ptr_array_steal_index(contact->unconfirmed, i));
            free_unconfirmed(sent);
        }
        if (contact->told ||
            contact->misses < MISSES_BEFORE_CHANGE * contact->organization->representative_count)
            continue;
        contact->told = TRUE;
        federation_notify(federation, "unrepresented", contact->organization->name, ORCA_NO_INDEX,
                          "%s", "no representative answers");
        federation_warn(federation, "representative_silent",
                        "No representative of %s answered site %s at %.0f s, so no message passed "
                        "between its members and outsiders. List another in `representative`.",
                        contact->organization->name, site_name(federation, federation->site),
                        ns_to_seconds(federation->now_ns));
    }
}

static void open_delegation(OrcaFederation *federation)
{
    federation->delegation = FEDERATION_NEW(federation, Delegation);
    federation->delegation->contacts = federation_new_list(federation, g_free);
    for (uint32_t i = 0; i < orca_agreements_organization_count(federation->agreements); i++) {
        Contact contact = {orca_agreements_organization(federation->agreements, i),
                           .unconfirmed = federation_new_list(federation, free_unconfirmed)};

        g_ptr_array_add(federation->delegation->contacts, g_memdup2(&contact, sizeof contact));
    }
}

static const MessageHandler handlers[] = {{"passed", on_passed}, {0}};

const Component delegation_component = {open_delegation, reconcile, .handlers = handlers};
