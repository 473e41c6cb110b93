/* Rebalances a unit whose replicas come and go beside each other:
 *
 *     choose new owners, revoke the shards that move, wait out the pause, assign them.
 *
 * A shard has one owner or none. While it has none, the site has its state and tuples, and senders
 * keep what comes for it. A change of members on the way starts the sequence again. */
#include <math.h>

#include "orca/model/state_blob.h"
#include "orca/site/state.h"

static void end_pause(OrcaSite *site, void *job)
{
    job_revisit(site, job);
}

void groups_init(Job *job)
{
    for (uint32_t index = 0; job->rebalances && index < job->graph->unit_count; index++) {
        uint32_t count = job->graph->units[index].shard_count;
        Unit *unit = &job->units[index];

        unit->shards = g_new(OrcaShard, count);
        for (uint32_t i = 0; i < count; i++)
            unit->shards[i] = (OrcaShard){.owner = ORCA_NO_INDEX};
        unit->group = (Group){
            .generation = 1,
            .fresh = TRUE,
            .next_owners = g_new(uint32_t, count),
            .pause = {.fire = end_pause, .owner = job},
            .unowned = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref),
        };
    }
}

void groups_free(Job *job)
{
    FOR_EACH_IN (Unit, unit, job->units, job->graph->unit_count) {
        alarm_cancel(&unit->group.pause);
        g_clear_pointer(&unit->group.unowned, g_ptr_array_unref);
        g_clear_pointer(&unit->group.shared, g_bytes_unref);
        g_free(unit->group.next_owners);
        g_free(unit->shards);
    }
}

void groups_set_interrupted(OrcaSite *site, Job *job, gboolean interrupted)
{
    gboolean was_down = job_is_down(job);

    job->interrupted = interrupted;
    if (job_is_down(job) != was_down)
        meters_job_down(site, !was_down);
}

static void next_generation(OrcaSite *site, Job *job, uint32_t unit)
{
    job->units[unit].group.generation++;
    outbox_unit_changed(site, job, unit);
}

void group_on_phase(OrcaSite *site, Pe *pe)
{
    Unit *unit = &pe->job->units[pe->unit];

    FOR_EACH_IN (OrcaShard, shard, unit->shards, pe_unit(pe)->shard_count) {
        if (shard->owner == pe->replica)
            shard->owner = ORCA_NO_INDEX;
    }
    pe->revoking_lanes = 0;
    pe->assigned = FALSE;
    unit->group.stale = TRUE;
    next_generation(site, pe->job, pe->unit);
    job_revisit(site, pe->job);
    if (pe->phase == ORCA_PHASE_FAILED) {
        unit->group.interrupted = TRUE;
        groups_set_interrupted(site, pe->job, TRUE);
    }
}

/* ---- A rebalance ---- */

/* One unit, with the numbers of the replicas that run. */
typedef struct {
    OrcaSite *site;
    Job *job;
    uint32_t index;
    const OrcaUnit *spec;
    Unit *unit;
    uint32_t *running;
    uint32_t running_count;
} Rebalance;

static void command_replica(const Rebalance *rebalance, const Pe *pe, OrcaCommandKind kind,
                            const OrcaShard *shards, GBytes *blob)
{
    OrcaCommand command = pe_command_of(pe, kind);

    command.shard_count = rebalance->spec->shard_count;
    command.shards = shards;
    command.pauses = rebalance->site->spec->platform.pause == ORCA_PAUSE_GROUP;
    command.blob = blob;
    outbox_command(rebalance->site, command);
}

/* Announces the owners as they now are. The copy lasts for the step. */
static const OrcaShard *announce_owners(const Rebalance *rebalance)
{
    size_t size = rebalance->spec->shard_count * sizeof(OrcaShard);

    next_generation(rebalance->site, rebalance->job, rebalance->index);
    outbox_announce_units(rebalance->site);
    return outbox_keep(rebalance->site, g_memdup2(rebalance->unit->shards, size), g_free);
}

/* Takes the owners from the shards that are to move, and marks those in `loses`. */
static void choose_owners(const Rebalance *rebalance, gboolean *loses)
{
    OrcaShard *shards = rebalance->unit->shards;
    uint32_t *next_owners = rebalance->unit->group.next_owners;

    for (uint32_t i = 0; i < rebalance->spec->vertex_count; i++) {
        const OrcaVertex *vertex = &rebalance->job->graph->vertices[rebalance->spec->vertices[i]];

        if (orca_shard_count(vertex) > 0)
            orca_shards_balance(shards + vertex->first_shard, orca_shard_count(vertex),
                                rebalance->running, rebalance->running_count,
                                next_owners + vertex->first_shard);
    }
    for (uint32_t i = 0; i < rebalance->spec->shard_count; i++) {
        if (shards[i].owner != ORCA_NO_INDEX && shards[i].owner != next_owners[i]) {
            loses[shards[i].owner] = TRUE;
            shards[i].owner = ORCA_NO_INDEX;
        }
    }
}

/* The most shards that one replica is about to gain. */
static uint32_t count_gain(const Rebalance *rebalance)
{
    g_autofree uint32_t *gains = g_new0(uint32_t, rebalance->unit->parallelism);
    uint32_t most = 0;

    for (uint32_t i = 0; i < rebalance->spec->shard_count; i++) {
        if (rebalance->unit->shards[i].owner == ORCA_NO_INDEX) {
            uint32_t gain = ++gains[rebalance->unit->group.next_owners[i]];
            most = MAX(most, gain);
        }
    }
    return most;
}

static int64_t restore_ns(const Rebalance *rebalance, uint32_t shards)
{
    double bytes_per_s = rebalance->site->spec->platform.restore_bytes_per_s;
    double bytes = 0;

    if (bytes_per_s == 0 || shards == 0)
        return 0;
    for (uint32_t i = 0; i < rebalance->spec->vertex_count; i++)
        bytes += rebalance->job->graph->vertices[rebalance->spec->vertices[i]].state_bytes;
    bytes *= (double)shards / rebalance->spec->shard_count;
    return llround(MIN(bytes / bytes_per_s * NS_PER_S, (double)NEVER_NS / 2));
}

static gboolean needs_shared_state(const Rebalance *rebalance)
{
    gboolean saves = FALSE;
    gboolean inherits = FALSE;

    for (uint32_t i = 0; i < rebalance->spec->vertex_count; i++)
        saves |= rebalance->job->graph->vertices[rebalance->spec->vertices[i]].kind->save != NULL;
    FOR_EACH (const Pe, pe, rebalance->unit->pes)
        inherits |= pe->inherits && pe->phase == ORCA_PHASE_RUNNING;
    return saves && inherits;
}

static void begin_rebalance(const Rebalance *rebalance)
{
    OrcaSite *site = rebalance->site;
    Group *group = &rebalance->unit->group;
    g_autofree gboolean *loses = g_new0(gboolean, rebalance->unit->parallelism);
    gboolean pauses_all = site->spec->platform.pause == ORCA_PAUSE_GROUP;
    const Pe *donor = needs_shared_state(rebalance) ? group_find_donor(rebalance->unit) : NULL;

    checkpoint_abandon(site, rebalance->job, "the job was changed under it");
    choose_owners(rebalance, loses);

    const OrcaShard *shards = announce_owners(rebalance);
    FOR_EACH (Pe, pe, rebalance->unit->pes) {
        if (pe->assigned && (pauses_all || loses[pe->replica] || pe == donor)) {
            pe->revoking_lanes = rebalance->spec->lane_count;
            command_replica(rebalance, pe, ORCA_COMMAND_REVOKE, shards, NULL);
        }
    }

    uint32_t gain = count_gain(rebalance);
    int64_t pause_ns = site->spec->platform.rescale_ns + restore_ns(rebalance, gain);
    if (group->fresh || (gain == 0 && !pauses_all))
        return;
    group->interrupted = TRUE;
    if (pause_ns > 0)
        alarm_set(site, &group->pause, site->now_ns + pause_ns);
}

static uint32_t receiver_of(const Rebalance *rebalance, const OrcaChunk *chunk, uint32_t *turn)
{
    if (chunk->rule != ORCA_CHUNK_OWNED)
        return rebalance->running[(*turn)++ % rebalance->running_count];

    uint32_t first = orca_shards_find(rebalance->job->graph, rebalance->index, chunk->shard_count);
    if (first != ORCA_NO_INDEX)
        return rebalance->unit->shards[first + chunk->shard].owner;
    return rebalance
        ->running[orca_owner(chunk->shard, chunk->shard_count, rebalance->running_count)];
}

/* `blobs` is by replica. */
static void deal_out(const Rebalance *rebalance, GByteArray **blobs)
{
    Group *group = &rebalance->unit->group;
    uint32_t turn = 0;

    for (uint32_t i = 0; i < rebalance->running_count; i++) {
        const Pe *pe = job_pe(rebalance->job, rebalance->index, rebalance->running[i]);

        blobs[pe->replica] = pe->inherits && group->shared != NULL
                                 ? g_bytes_unref_to_array(g_bytes_ref(group->shared))
                                 : g_byte_array_new();
    }
    FOR_EACH (GBytes, blob, group->unowned) {
        size_t at = 0;

        for (const OrcaChunk *chunk; (chunk = orca_blob_next(blob, &at)) != NULL;)
            orca_blob_copy(blobs[receiver_of(rebalance, chunk, &turn)], chunk);
    }
    g_ptr_array_set_size(group->unowned, 0);
}

static void assign(const Rebalance *rebalance)
{
    OrcaSite *site = rebalance->site;
    Group *group = &rebalance->unit->group;
    g_autofree GByteArray **blobs = g_new0(GByteArray *, rebalance->unit->parallelism);

    for (uint32_t i = 0; i < rebalance->spec->shard_count; i++)
        rebalance->unit->shards[i].owner = group->next_owners[i];
    deal_out(rebalance, blobs);
    group->rebalancing = FALSE;

    const OrcaShard *shards = announce_owners(rebalance);
    for (uint32_t i = 0; i < rebalance->running_count; i++) {
        Pe *pe = job_pe(rebalance->job, rebalance->index, rebalance->running[i]);
        GBytes *blob = g_byte_array_free_to_bytes(blobs[pe->replica]);

        command_replica(rebalance, pe, ORCA_COMMAND_ASSIGN, shards,
                        outbox_keep(site, blob, (GDestroyNotify)g_bytes_unref));
        pe->assigned = TRUE;
        pe->inherits = FALSE;
        pe_set_finished(site, pe, FALSE);
    }
    group->fresh = group->interrupted = FALSE;
    job_revisit(site, rebalance->job);
}

static gboolean any_revokes(const Unit *unit)
{
    FOR_EACH (const Pe, pe, unit->pes) {
        if (pe->revoking_lanes > 0)
            return TRUE;
    }
    return FALSE;
}

static gboolean any_retires(const Unit *unit)
{
    FOR_EACH (const Pe, pe, unit->pes) {
        if (pe->phase == ORCA_PHASE_RETIRING)
            return TRUE;
    }
    return FALSE;
}

static void advance(OrcaSite *site, Job *job, uint32_t index)
{
    Unit *unit = &job->units[index];
    Group *group = &unit->group;
    g_autofree uint32_t *running = g_new(uint32_t, unit->pes->len);
    Rebalance rebalance = {site, job, index, &job->graph->units[index], unit, running, 0};

    FOR_EACH (const Pe, pe, unit->pes) {
        if (pe->phase == ORCA_PHASE_RUNNING)
            running[rebalance.running_count++] = pe->replica;
    }
    if (rebalance.running_count == 0) {
        alarm_cancel(&group->pause);
        group->stale = group->rebalancing = FALSE;
        group->interrupted = unit->parallelism > 0;
        return;
    }
    if (job->checkpoints.rollback_due || any_revokes(unit))
        return;
    if (group->stale) {
        group->stale = FALSE;
        group->rebalancing = TRUE;
        begin_rebalance(&rebalance);
    }
    if (group->rebalancing && group->pause.position == NULL && !any_revokes(unit) &&
        !any_retires(unit))
        assign(&rebalance);
}

void groups_advance(OrcaSite *site, Job *job)
{
    gboolean interrupted = FALSE;

    for (uint32_t unit = 0; job->rebalances && unit < job->graph->unit_count; unit++) {
        advance(site, job, unit);
        interrupted |= job->units[unit].group.interrupted;
    }
    groups_set_interrupted(site, job, interrupted);
}

gboolean groups_are_settled(const Job *job)
{
    FOR_EACH_IN (const Unit, unit, job->units, job->graph->unit_count) {
        if (unit->group.stale || unit->group.rebalancing || group_find_donor(unit) == NULL)
            return FALSE;
    }
    return TRUE;
}
