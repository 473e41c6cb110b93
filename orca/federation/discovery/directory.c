/* Answers other sites' queries, and keeps triggers: queries to answer again on each change. */
#include "orca/federation/component/delegation.h"
#include "orca/federation/discovery/discovery.h"

typedef struct {
    uint32_t asker;
    OrcaNode *query;
    OrcaNode *adverts; /* as last sent */
    int64_t until_ns;
} Trigger;

typedef struct Directory {
    GPtrArray *triggers;
    uint64_t terms_version;
} Directory;

/* This site's representatives read what they pass on, so they have to be allowed to. The asker's
 * act for the asker. */
static OrcaNode *list_for(OrcaFederation *federation, const OrcaNode *query, uint32_t asker)
{
    const OrcaOrganization *own = delegation_between(federation, federation->site, asker);
    g_autoptr(GArray) readers = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    OrcaNode *adverts = message_new("answer", NULL);

    g_array_append_val(readers, asker);
    if (own != NULL)
        g_array_append_vals(readers, own->representatives, own->representative_count);
    adverts_list(federation, query, readers, TRUE, adverts);
    return adverts;
}

/* Its load is revealed only to a site that gets an advert. */
static void send_answer(OrcaFederation *federation, uint32_t asker, const OrcaNode *query,
                        const OrcaNode *adverts, gboolean pushed)
{
    OrcaNode *answer = orca_node_copy(adverts);

    if (adverts->children->len > 0 || asker == federation->site) {
        OrcaCapacity capacity = local_jobs_capacity(federation, message_priority(query));

        message_put_number(answer, "cores", capacity.free_cores);
        message_put_number(answer, "hosts", capacity.free_hosts);
        message_put_number(answer, "host-cores", capacity.cores_per_host);
    }
    if (pushed)
        orca_node_append(answer, orca_node_copy(query));
    else
        orca_node_set(answer, "number", message_text(query, "number"));
    if (orca_node_get(query, "refer") != NULL)
        hierarchy_refer(federation, asker, query, answer);
    messaging_send(federation, asker, answer);
}

static void set_trigger(OrcaFederation *federation, const Envelope *message,
                        const OrcaNode *adverts)
{
    GPtrArray *triggers = federation->directory->triggers;
    Trigger *trigger = g_new(Trigger, 1);
    double life_ns = MIN(message_amount(message->node, "stands"), (double)NEVER_NS / 2);

    *trigger = (Trigger){message->from, orca_node_copy(message->node), orca_node_copy(adverts),
                         federation->now_ns + (int64_t)life_ns};
    orca_node_set(trigger->query, "number", NULL);
    for (guint i = triggers->len; i-- > 0;) {
        const Trigger *earlier = triggers->pdata[i];

        if (earlier->asker == trigger->asker && message_equal(earlier->query, trigger->query))
            g_ptr_array_remove_index(triggers, i);
    }
    g_ptr_array_add(triggers, trigger);
}

static void on_query(OrcaFederation *federation, const Envelope *message)
{
    if (federation->down[SERVICE_SOURCES])
        return;

    g_autoptr(OrcaNode) adverts = list_for(federation, message->node, message->from);
    send_answer(federation, message->from, message->node, adverts, FALSE);
    if (orca_node_get(message->node, "stands") != NULL)
        set_trigger(federation, message, adverts);
}

static void reconcile(OrcaFederation *federation)
{
    Directory *directory = federation->directory;

    if (directory->terms_version == federation->terms_version || federation->down[SERVICE_SOURCES])
        return;
    directory->terms_version = federation->terms_version;
    for (guint i = directory->triggers->len; i-- > 0;) {
        Trigger *trigger = directory->triggers->pdata[i];

        if (trigger->until_ns <= federation->now_ns) {
            g_ptr_array_remove_index(directory->triggers, i);
            continue;
        }

        OrcaNode *adverts = list_for(federation, trigger->query, trigger->asker);
        if (!message_equal(adverts, trigger->adverts))
            send_answer(federation, trigger->asker, trigger->query, adverts, TRUE);
        orca_node_free(trigger->adverts);
        trigger->adverts = adverts;
    }
}

static void free_trigger(void *data)
{
    Trigger *trigger = data;

    orca_node_free(trigger->query);
    orca_node_free(trigger->adverts);
    g_free(trigger);
}

static void open_directory(OrcaFederation *federation)
{
    federation->directory = FEDERATION_NEW(federation, Directory);
    federation->directory->triggers = federation_new_list(federation, free_trigger);
}

static const MessageHandler handlers[] = {{"query", on_query}, {0}};

const Component directory_component = {open_directory, reconcile, .handlers = handlers};
