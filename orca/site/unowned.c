/* Keeps the state and tuples of shards that have no owner, until a rebalance assigns them. */
#include "orca/model/state_blob.h"
#include "orca/site/state.h"

/* Keeps all of `blob` but its shared state, which it gives; NULL if there is none. */
static GBytes *keep_unowned(Group *group, GBytes *blob)
{
    g_autoptr(GByteArray) shared = g_byte_array_new();
    GByteArray *rest = g_byte_array_new();
    size_t at = 0;

    for (const OrcaChunk *chunk; (chunk = orca_blob_next(blob, &at)) != NULL;)
        orca_blob_copy(chunk->rule == ORCA_CHUNK_SHARED ? shared : rest, chunk);
    g_ptr_array_add(group->unowned, g_byte_array_free_to_bytes(rest));
    return shared->len > 0 ? g_byte_array_free_to_bytes(g_steal_pointer(&shared)) : NULL;
}

void group_take_state(Pe *pe)
{
    Group *group = &pe->job->units[pe->unit].group;
    g_autoptr(GBytes) blob = g_steal_pointer(&pe->blob);

    pe->blob = keep_unowned(group, blob);
    if (pe->blob != NULL && !pe->inherits) {
        g_clear_pointer(&group->shared, g_bytes_unref);
        group->shared = g_bytes_ref(pe->blob);
    }
}

const Pe *group_find_donor(const Unit *unit)
{
    FOR_EACH (const Pe, pe, unit->pes) {
        if (pe->assigned)
            return pe;
    }
    return NULL;
}

/* Each lane reports the shared state of its own operators. */
static void add_shared(Group *group, GBytes *shared)
{
    GByteArray *all =
        group->shared != NULL ? g_bytes_unref_to_array(group->shared) : g_byte_array_new();

    g_byte_array_append(all, g_bytes_get_data(shared, NULL), (guint)g_bytes_get_size(shared));
    group->shared = g_byte_array_free_to_bytes(all);
}

void group_on_revoked(OrcaSite *site, Pe *pe, const OrcaInput *input)
{
    /* The site has given it up. Sending its tuples back is what counts them as lost. */
    if (pe == NULL || !pe->job->rebalances || !pe_works(pe)) {
        if (orca_blob_tuples(input->blob) > 0)
            outbox_command(site, (OrcaCommand){ORCA_COMMAND_ASSIGN, .pe = input->pe,
                                               .incarnation = input->incarnation,
                                               .blob = outbox_keep(site, g_bytes_ref(input->blob),
                                                                   (GDestroyNotify)g_bytes_unref)});
        return;
    }

    /* A repeat. One that has begun to retire may still answer, and is waited for anyway. */
    if (pe->revoking_lanes == 0 && pe->phase == ORCA_PHASE_RUNNING)
        return;

    Unit *unit = &pe->job->units[pe->unit];
    g_autoptr(GBytes) shared = keep_unowned(&unit->group, input->blob);

    if (pe->revoking_lanes == 0)
        return;
    if (shared != NULL && pe == group_find_donor(unit)) {
        if (pe->revoking_lanes == pe_unit(pe)->lane_count)
            g_clear_pointer(&unit->group.shared, g_bytes_unref);
        add_shared(&unit->group, shared);
    }
    pe->revoking_lanes--;
    job_revisit(site, pe->job);
}

uint64_t groups_tuples(const Job *job)
{
    uint64_t tuples = 0;

    for (uint32_t unit = 0; job->rebalances && unit < job->graph->unit_count; unit++) {
        FOR_EACH (GBytes, blob, job->units[unit].group.unowned)
            tuples += orca_blob_tuples(blob);
    }
    return tuples;
}

uint64_t groups_restart(Job *job)
{
    uint64_t tuples = groups_tuples(job);

    for (uint32_t unit = 0; job->rebalances && unit < job->graph->unit_count; unit++) {
        Group *group = &job->units[unit].group;

        g_ptr_array_set_size(group->unowned, 0);
        g_clear_pointer(&group->shared, g_bytes_unref);
        alarm_cancel(&group->pause);
        group->fresh = TRUE;
    }
    return tuples;
}
