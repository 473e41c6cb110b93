/* Answers other sites' queries, and keeps those that stand as triggers. */
#include "orca/federation/component/component.h"

typedef struct {
    uint32_t asker;
    uint32_t via;
    OrcaNode *query;
    OrcaNode *offers; /* as last sent */
    int64_t until_ns;
} Trigger;

struct Directory {
    GPtrArray *triggers;
    uint64_t terms_version;
};

/* A representative reads what it passes on, so it has to be allowed to. */
static OrcaNode *list_for(OrcaFederation *federation, const OrcaNode *query, uint32_t asker,
                          uint32_t via)
{
    g_autoptr(GArray) readers = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    OrcaNode *offers = letter_new("answer", NULL);

    g_array_append_val(readers, asker);
    if (via != asker)
        g_array_append_val(readers, via);
    offers_list(federation, query, readers, TRUE, offers);
    return offers;
}

/* Its load is told only to a site that is offered something. */
static void send_answer(OrcaFederation *federation, uint32_t asker, const OrcaNode *query,
                        const OrcaNode *offers, gboolean pushed)
{
    OrcaNode *answer = orca_node_copy(offers);

    if (offers->children->len > 0 || asker == federation->site) {
        OrcaCapacity capacity = roster_capacity(federation, letter_priority(query));

        letter_put_number(answer, "cores", capacity.free_cores);
        letter_put_number(answer, "hosts", capacity.free_hosts);
        letter_put_number(answer, "host-cores", capacity.cores_per_host);
    }
    if (pushed)
        orca_node_append(answer, orca_node_copy(query));
    else
        orca_node_set(answer, "number", letter_text(query, "number"));
    if (orca_node_get(query, "refer") != NULL)
        branch_refer(federation, asker, query, answer);
    post_send_delegated(federation, asker, answer);
}

static void set_trigger(OrcaFederation *federation, const Letter *letter, const OrcaNode *offers)
{
    GPtrArray *triggers = federation->directory->triggers;
    Trigger *trigger = g_new(Trigger, 1);
    double life_ns = MIN(letter_amount(letter->node, "stands"), (double)NEVER_NS / 2);

    *trigger = (Trigger){letter->from, letter->via, orca_node_copy(letter->node),
                         orca_node_copy(offers), federation->now_ns + (int64_t)life_ns};
    orca_node_set(trigger->query, "number", NULL);
    for (guint i = triggers->len; i-- > 0;) {
        const Trigger *earlier = triggers->pdata[i];

        if (earlier->asker == trigger->asker && letter_equal(earlier->query, trigger->query))
            g_ptr_array_remove_index(triggers, i);
    }
    g_ptr_array_add(triggers, trigger);
}

static void hear_query(OrcaFederation *federation, const Letter *letter)
{
    uint32_t representative = post_representative(federation, federation->site, letter->from);

    if (federation->down[SERVICE_SOURCES])
        return;
    if (representative != federation->site && representative != letter->via) {
        terms_log(federation, site_name(federation, letter->from), "discover", "", FALSE,
                  "delegation");
        return;
    }

    g_autoptr(OrcaNode) offers = list_for(federation, letter->node, letter->from, letter->via);
    send_answer(federation, letter->from, letter->node, offers, FALSE);
    if (orca_node_get(letter->node, "stands") != NULL)
        set_trigger(federation, letter, offers);
}

static void work(OrcaFederation *federation)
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

        OrcaNode *offers = list_for(federation, trigger->query, trigger->asker, trigger->via);
        if (!letter_equal(offers, trigger->offers))
            send_answer(federation, trigger->asker, trigger->query, offers, TRUE);
        orca_node_free(trigger->offers);
        trigger->offers = offers;
    }
}

static void free_trigger(void *data)
{
    Trigger *trigger = data;

    orca_node_free(trigger->query);
    orca_node_free(trigger->offers);
    g_free(trigger);
}

static void open_directory(OrcaFederation *federation)
{
    federation->directory = g_new0(Directory, 1);
    federation->directory->triggers = g_ptr_array_new_with_free_func(free_trigger);
}

static void close_directory(OrcaFederation *federation)
{
    g_ptr_array_unref(federation->directory->triggers);
    g_free(federation->directory);
}

static const LetterReader readers[] = {{"query", hear_query}, {0}};

const FederationPart directory_part = {open_directory, close_directory, work, NULL, readers};
