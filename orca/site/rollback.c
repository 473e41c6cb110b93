/* Keeps a job's last checkpoints, and takes the whole job back to the newest that is sound. */
#include "orca/model/state_blob.h"
#include "orca/site/state.h"

void rollback_keep(Job *job, GBytes *sealed, uint64_t committed)
{
    Checkpoints *checkpoints = &job->checkpoints;

    if (checkpoints->kept->len == KEPT_CHECKPOINTS) {
        g_ptr_array_remove_index(checkpoints->kept, 0);
        memmove(checkpoints->committed, checkpoints->committed + 1,
                (KEPT_CHECKPOINTS - 1) * sizeof(uint64_t));
    }
    checkpoints->committed_now += committed;
    checkpoints->committed[checkpoints->kept->len] = checkpoints->committed_now;
    g_ptr_array_add(checkpoints->kept, g_bytes_ref(sealed));
}

OrcaCheckpoint *rollback_check(const OrcaRequest *request, const OrcaGraph *graph, GError **error)
{
    g_autoptr(OrcaCheckpoint) start = orca_checkpoint_open(request->submit.state, error);

    if (start == NULL || !orca_checkpoint_fits(start, graph, error))
        return NULL;
    return g_steal_pointer(&start);
}

static void announce(OrcaSite *site, const Job *job, const OrcaCheckpoint *checkpoint,
                     uint64_t tuples)
{
    const Checkpoints *checkpoints = &job->checkpoints;
    uint32_t number = checkpoint != NULL ? checkpoint->number : 0;

    outbox_command(site, (OrcaCommand){.kind = ORCA_COMMAND_ROLL_BACK,
                                       .job = job->number,
                                       .checkpoint = number,
                                       .text = checkpoints->origin,
                                       .origin_ns = checkpoints->origin_ns,
                                       .home = job_home(site, job),
                                       .as_of_ns = checkpoint != NULL ? checkpoint->taken_ns : 0,
                                       .twinned = job->graph->backup == ORCA_BACKUP_AVAILABLE ||
                                                  checkpoints->first_committed > 0 ||
                                                  job->submitted.submit.from_end,
                                       .tuples = tuples});
    outbox_notify(
        site, job->orchestrator,
        (OrcaNotice){
            .kind = ORCA_NOTICE_RESTORED,
            .job = job->handle,
            .checkpoint = {
                number, .began_ns = checkpoint ? checkpoint->taken_ns : checkpoints->origin_ns,
                .bytes = checkpoint != NULL ? checkpoint->bytes : 0,
                .state = checkpoint != NULL ? checkpoints->kept->pdata[checkpoints->kept->len - 1]
                                            : NULL}});
}

/* Gives the tuples of the state blobs that it replaces. */
static uint64_t distribute_state(Job *job, const OrcaCheckpoint *checkpoint)
{
    uint64_t tuples = groups_restart(job);

    for (uint32_t unit = 0; unit < job->graph->unit_count; unit++) {
        uint32_t parallelism = MAX(job->units[unit].parallelism, 1);
        g_autofree GBytes **repartitioned = g_new(GBytes *, parallelism);

        orca_checkpoint_repartition(checkpoint, job->graph, unit, repartitioned, parallelism);
        for (uint32_t replica = 0; replica < parallelism; replica++) {
            Pe *pe = job_pe(job, unit, replica);

            tuples += orca_blob_tuples(pe->blob);
            g_clear_pointer(&pe->blob, g_bytes_unref);
            pe->blob = repartitioned[replica];
            site_logs_commit(job, pe->blob);
        }
    }
    return tuples;
}

/* Where the platform rebalances, shards go to whichever replicas come to run. */
static void leave_state_to_groups(Job *job)
{
    for (uint32_t unit = 0; job->rebalances && unit < job->graph->unit_count; unit++) {
        FOR_EACH (Pe, pe, job->units[unit].pes) {
            group_take_state(pe);
            if (pe->replica >= job->units[unit].parallelism)
                g_clear_pointer(&pe->blob, g_bytes_unref);
        }
    }
}

/* The offsets of all its sources, for the world to open their logs at. */
static GBytes *list_offsets(const Job *job)
{
    GByteArray *offsets = g_byte_array_new();

    for (uint32_t unit = 0; unit < job->graph->unit_count; unit++) {
        for (uint32_t replica = 0; replica < job->units[unit].parallelism; replica++) {
            GBytes *blob = job_pe(job, unit, replica)->blob;
            size_t at = 0;

            for (const OrcaChunk *chunk; (chunk = orca_blob_next(blob, &at)) != NULL;) {
                if ((chunk->tag & ORCA_TAG_KIND_MASK) == ORCA_TAG_OFFSET)
                    memcpy(orca_blob_add(offsets, chunk), chunk + 1, chunk->size);
            }
        }
    }
    return g_byte_array_free_to_bytes(offsets);
}

static void warn_of_imports(OrcaSite *site, const Job *job)
{
    for (uint32_t i = 0; job_resumes(job) && i < job->graph->vertex_count; i++) {
        if (job->graph->vertices[i].imports == NULL)
            continue;

        outbox_warn(
            site, "no_replay",
            "Job %s resumes, but what %s imports is not replayed: a rollback loses all that it has "
            "taken since the checkpoint.",
            job->submitted.name, job->graph->vertices[i].name);
    }
}

void rollback_add_job(OrcaSite *site, Job *job, const OrcaCheckpoint *start)
{
    Checkpoints *checkpoints = &job->checkpoints;
    OrcaCommand command = {.kind = ORCA_COMMAND_ADD_JOB,
                           .job = job->number,
                           .orchestrator = job->orchestrator,
                           .handle = job->handle,
                           .name = job->submitted.name,
                           .home = job_home(site, job),
                           .muted = job->submitted.submit.muted,
                           .graph = job->graph,
                           .submission = &job->submitted.submit.submission};

    checkpoints->origin = g_strdup(start != NULL ? start->origin : job->submitted.name);
    checkpoints->origin_ns = start != NULL ? start->origin_ns : site->now_ns;
    checkpoints->since_ns = site->now_ns;
    site->meters.checkpoints.any |= job_resumes(job);
    warn_of_imports(site, job);
    command.text = checkpoints->origin;
    command.origin_ns = checkpoints->origin_ns;
    checkpoints->first_committed = command.muted ? UINT32_MAX : 0;
    if (job->submitted.submit.interval_ns > 0)
        checkpoints->interval_ns = MAX(job->submitted.submit.interval_ns, ORCA_MIN_CHECKPOINT_NS);
    if (start == NULL || job->submitted.submit.from_end) {
        command.as_of_ns = start != NULL ? site->now_ns : 0;
        outbox_command(site, command);
        return;
    }

    checkpoints->number = start->number;
    rollback_keep(job, job->submitted.submit.state, 0);
    distribute_state(job, start);
    command.blob = outbox_keep(site, list_offsets(job), (GDestroyNotify)g_bytes_unref);
    leave_state_to_groups(job);
    command.as_of_ns = MIN(MAX(job->submitted.submit.as_of_ns, start->taken_ns), site->now_ns);
    outbox_command(site, command);
}

void rollback_announce_start(OrcaSite *site, const Job *job, const OrcaCheckpoint *start)
{
    if (start != NULL && job_resumes(job) && !job->submitted.submit.from_end)
        announce(site, job, start, 0);
}

static void warn_of_torn_checkpoint(OrcaSite *site, const Job *job)
{
    meters_count(site, &site->meters.checkpoints.torn);
    outbox_warn(
        site, "torn_checkpoint",
        "A checkpoint of job %s was torn, so the job went further back. The output that it had "
        "committed since was taken back, and is written again.",
        job->submitted.name);
}

/* Forgets those that are torn. NULL if that leaves none. */
static OrcaCheckpoint *open_newest(OrcaSite *site, Job *job)
{
    GPtrArray *kept = job->checkpoints.kept;

    for (; kept->len > 0; g_ptr_array_remove_index(kept, kept->len - 1)) {
        OrcaCheckpoint *checkpoint = orca_checkpoint_open(kept->pdata[kept->len - 1], NULL);

        if (checkpoint != NULL)
            return checkpoint;
        warn_of_torn_checkpoint(site, job);
    }
    return NULL;
}

void rollback_restore(OrcaSite *site, Job *job)
{
    Checkpoints *checkpoints = &job->checkpoints;
    g_autoptr(OrcaCheckpoint) checkpoint = open_newest(site, job);
    uint64_t committed =
        checkpoint != NULL ? checkpoints->committed[checkpoints->kept->len - 1] : 0;

    site->meters.checkpoints.committed -= checkpoints->committed_now - committed;
    checkpoints->committed_now = committed;
    checkpoints->delivered = 0;
    g_byte_array_set_size(checkpoints->output, 0);
    checkpoints->rollback_due = FALSE;
    meters_count(site, &site->meters.checkpoints.rollbacks);
    announce(site, job, checkpoint, distribute_state(job, checkpoint));
    leave_state_to_groups(job);
}

GPtrArray *rollback_list_members(const Job *job)
{
    GPtrArray *pes = g_ptr_array_new();

    for (uint32_t unit = 0; unit < job->graph->unit_count; unit++) {
        for (uint32_t replica = 0; replica < job->units[unit].parallelism; replica++)
            g_ptr_array_add(pes, job_pe(job, unit, replica));
    }
    return pes;
}

void rollback_begin(OrcaSite *site, Job *job)
{
    g_autoptr(GPtrArray) pes = rollback_list_members(job);
    g_autoptr(GPtrArray) alone = g_ptr_array_new();
    g_autoptr(GPtrArray) paired = g_ptr_array_new();

    for (guint i = 0; i < pes->len; i++)
        g_ptr_array_add(pairs_can_take_over(pes->pdata[i]) ? paired : alone, pes->pdata[i]);
    if (!placement_assign(site, alone, NULL))
        return;
    for (guint i = 0; i < paired->len; i++)
        pairs_take_over(site, paired->pdata[i]);
    change_set_rollback(change_new(site, job, CHANGE_RESTART, g_steal_pointer(&pes)));
}

/* A rescale can bring up, or remove, a PE that failed, and then no restart is asked for. */
void rollback_if_unnoticed(OrcaSite *site, Job *job)
{
    if (!job->checkpoints.rollback_due || job->changes.length > 0)
        return;

    g_autoptr(GPtrArray) pes = rollback_list_members(job);
    for (guint i = 0; i < pes->len; i++) {
        if (((const Pe *)pes->pdata[i])->phase == ORCA_PHASE_FAILED)
            return;
    }
    rollback_begin(site, job);
}

/* With a checkpoint of the other copy it goes back to that, so that no row is written twice or left
 * out. Without, it keeps its state, and its checkpoints drop their output until it has read all
 * that the other may have written for. */
void rollback_promote(OrcaSite *site, Job *job, const OrcaRequest *request)
{
    Checkpoints *checkpoints = &job->checkpoints;
    g_autoptr(OrcaCheckpoint) start =
        request->submit.state != NULL ? rollback_check(request, job->graph, NULL) : NULL;

    checkpoint_abandon(site, job, "the job was promoted");
    if (start == NULL) {
        checkpoints->first_committed = COMMIT_AFTER_NEXT;
        checkpoints->muted_until_ns = request->submit.as_of_ns;
        checkpoints->wanted = TRUE;
    } else {
        g_ptr_array_set_size(checkpoints->kept, 0);
        rollback_keep(job, request->submit.state, 0);
        checkpoints->number = MAX(checkpoints->number, start->number);
        checkpoints->first_committed = 0;
        checkpoints->rollback_due = TRUE;
        job->promoted = job->idle_members == 0;
    }
    job_revisit(site, job);
    outbox_done(site, job->orchestrator, request->action);
}

/* Of the named job or, for NULL, of the oldest that has one. NULL if there is none. */
static Job *find_checkpointed_job(const OrcaSite *site, const char *name)
{
    FOR_EACH (Job, job, site->jobs) {
        if (job != NULL && job->checkpoints.kept->len > 0 &&
            (name == NULL || g_str_equal(name, job->submitted.name)))
            return job;
    }
    return NULL;
}

void rollback_tear(OrcaSite *site, const char *name)
{
    const Job *job = find_checkpointed_job(site, name);

    if (job == NULL) {
        outbox_warn(site, "fault_missed", "There was no checkpoint to tear.");
        return;
    }

    /* Another site may go on from its copy at any time, so its rows must not be taken back. */
    if (site->setup->agreements != NULL &&
        (job->graph->backup != ORCA_BACKUP_NONE || job->submitted.submit.home > 0)) {
        meters_count(site, &site->meters.checkpoints.torn);
        outbox_warn(site, "torn_checkpoint",
                    "A checkpoint of job %s was torn, and mended from the copy that was made for "
                    "another site.",
                    job->submitted.name);
        return;
    }

    GBytes **newest = (GBytes **)&job->checkpoints.kept->pdata[job->checkpoints.kept->len - 1];
    g_autoptr(GBytes) whole = *newest;
    *newest = g_bytes_new_from_bytes(whole, 0, g_bytes_get_size(whole) / 2);
}
