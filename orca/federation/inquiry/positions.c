/* Remembers how far an inquiry has read stored data, so that its next plan goes on from there. */
#include "orca/federation/inquiry/inquiry.h"

static void free_position(void *data)
{
    g_free(((ReadPosition *)data)->origin);
    g_free(data);
}

void positions_open(ActiveInquiry *active)
{
    active->positions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_position);
}

/* A copy has that name already. */
static char *key_of(const OrcaFederation *federation, uint32_t site, const OrcaNode *node)
{
    const char *name = message_text(node, "name");

    return strchr(name, '@') != NULL ? g_strdup(name)
                                     : g_strjoin("@", name, site_name(federation, site), NULL);
}

void positions_on_status(OrcaFederation *federation, ActiveInquiry *active, uint32_t site,
                         const OrcaNode *status)
{
    FOR_EACH_CHILD (read, status, "read") {
        g_autofree char *key = key_of(federation, site, read);
        ReadPosition *position = g_hash_table_lookup(active->positions, key);
        double first = message_amount(read, "first");

        if (position != NULL && first > position->skip)
            federation_warn(federation, "read_interrupted",
                            "Inquiry %s misses %.0f tuples of %s, which left the store before its "
                            "read could go on.",
                            active->inquiry->name, first - position->skip, key);
        if (position == NULL) {
            position = g_new0(ReadPosition, 1);
            position->origin = g_strdup(message_text(read, "origin"));
            g_hash_table_insert(active->positions, g_steal_pointer(&key), position);
        }
        position->skip = MAX(position->skip, first);
        position->tuples = message_amount(read, "tuples");
        position->moving = active->reads_data = TRUE;
    }
}

void positions_write(const OrcaFederation *federation, const ActiveInquiry *active, uint32_t site,
                     OrcaNode *step)
{
    g_autofree char *key = key_of(federation, site, step);
    const ReadPosition *position = g_hash_table_lookup(active->positions, key);

    if (position != NULL && orca_node_is(step, "source")) {
        message_put_number(step, "skip", position->skip);
        orca_node_set(step, "origin", position->origin);
    }
    FOR_EACH (OrcaNode, input, step->children)
        positions_write(federation, active, site, input);
}

/* Without processors, each tuple of the result is one of the data. Otherwise only the reader knows
 * where it was, and its last report is older than its last tuple. */
void positions_advance(OrcaFederation *federation, ActiveInquiry *active)
{
    const LocalJob *result = local_jobs_find(federation, active->inquiry->name);
    gboolean is_exact = result != NULL && strchr(active->plan, '(') == NULL &&
                        result->tuples_read == active->results;
    GHashTableIter iterator;
    ReadPosition *position = NULL;

    g_hash_table_iter_init(&iterator, active->positions);
    while (g_hash_table_iter_next(&iterator, NULL, (void **)&position)) {
        if (position->moving)
            position->skip += is_exact ? result->tuples_read : position->tuples;
        position->moving = FALSE;
    }
    if (active->reads_data && !is_exact)
        federation_warn(
            federation, "read_interrupted",
            "Inquiry %s lost its plan %s, which read stored data. The next goes on from where the "
            "read was last reported, with processors that start empty, so results around %.0f s "
            "may be repeated or missing.",
            active->inquiry->name, active->plan, ns_to_seconds(federation->now_ns));
    active->reads_data = FALSE;
}
