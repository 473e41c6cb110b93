/* Takes a job's checkpoints, one at a time: sends the barriers off, gathers a part from every lane,
 * waits for it to be stored, and has the sinks' output committed. */
#include <math.h>

#include "orca/model/state_blob.h"
#include "orca/site/state.h"

#define LONG_MUTING_NS (5 * NS_PER_S)

static void revisit(OrcaSite *site, void *job)
{
    job_revisit(site, job);
}

static void clear_state(void *state)
{
    g_bytes_unref(((OrcaReplicaState *)state)->blob);
}

static void end_of_wait(OrcaSite *site, void *owner);

void checkpoints_init(Job *job)
{
    job->checkpoints = (Checkpoints){
        .interval_ns = job->graph->recovery.interval_ns,
        .due = {.fire = revisit, .owner = job},
        .deadline = {.fire = end_of_wait, .owner = job},
        .states = g_array_new(FALSE, FALSE, sizeof(OrcaReplicaState)),
        .actions = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .next_actions = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .output = g_byte_array_new(),
        .kept = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref),
    };
    g_array_set_clear_func(job->checkpoints.states, clear_state);
}

void checkpoints_free(Job *job)
{
    Checkpoints *checkpoints = &job->checkpoints;

    alarm_cancel(&checkpoints->due);
    alarm_cancel(&checkpoints->deadline);
    g_array_unref(checkpoints->states);
    g_array_unref(checkpoints->actions);
    g_array_unref(checkpoints->next_actions);
    g_byte_array_unref(checkpoints->output);
    g_ptr_array_unref(checkpoints->kept);
    g_free(checkpoints->origin);
}

static void answer(OrcaSite *site, const Job *job, GArray *actions, OrcaOutcome outcome,
                   const char *text)
{
    for (guint i = 0; i < actions->len; i++)
        outbox_outcome(site, job->orchestrator, g_array_index(actions, uint32_t, i), outcome, "%s",
                       text);
    g_array_set_size(actions, 0);
}

/* `sealed` is NULL for one that has failed. */
static void conclude(OrcaSite *site, Job *job, GBytes *sealed, const char *reason)
{
    Checkpoints *checkpoints = &job->checkpoints;
    OrcaNotice notice = {
        .kind = ORCA_NOTICE_CHECKPOINT,
        .job = job->handle,
        .text = reason,
        .checkpoint = {checkpoints->number,
                       sealed != NULL ? ORCA_OUTCOME_DONE : ORCA_OUTCOME_FAILED,
                       checkpoints->began_ns, .bytes = sealed != NULL ? checkpoints->bytes : 0,
                       .state = sealed},
    };

    checkpoints->under_way = FALSE;
    checkpoints->ended++;
    alarm_cancel(&checkpoints->deadline);
    g_array_set_size(checkpoints->states, 0);
    outbox_notify(site, job->orchestrator, notice);
    answer(site, job, checkpoints->actions, notice.checkpoint.outcome, reason);
    job_revisit(site, job);
}

void checkpoint_abandon(OrcaSite *site, Job *job, const char *reason)
{
    if (!job->checkpoints.under_way)
        return;
    outbox_command(site, (OrcaCommand){.kind = ORCA_COMMAND_ABANDON_CHECKPOINT,
                                       .job = job->number,
                                       .checkpoint = job->checkpoints.number});
    meters_count(site, &site->meters.checkpoints.failed);
    conclude(site, job, NULL, reason);
}

void checkpoints_end(OrcaSite *site, Job *job)
{
    if (job->checkpoints.under_way)
        conclude(site, job, NULL, job_ending(job));
    answer(site, job, job->checkpoints.next_actions, ORCA_OUTCOME_FAILED, job_ending(job));
    alarm_cancel(&job->checkpoints.due);
}

static void commit(OrcaSite *site, Job *job)
{
    Checkpoints *checkpoints = &job->checkpoints;
    uint64_t tuples = checkpoints->delivered;

    site->meters.checkpoints.committed += tuples;
    checkpoints->delivered = 0;

    /* Among sites, the job's lineage has to know of every checkpoint that it may go on from. */
    if (checkpoints->output->len == 0 &&
        (site->setup->agreements == NULL || checkpoints->number + 1 < checkpoints->first_committed))
        return;

    /* What is unread at a later checkpoint is still written, or else lost as backlog. */
    gboolean ends_muting =
        job->submitted.submit.from_end && checkpoints->number < checkpoints->first_committed;
    GBytes *output = g_byte_array_free_to_bytes(checkpoints->output);
    checkpoints->output = g_byte_array_new();
    outbox_command(site,
                   (OrcaCommand){
                       .kind = ORCA_COMMAND_COMMIT,
                       .job = job->number,
                       .checkpoint = checkpoints->number,
                       .text = checkpoints->origin,
                       .origin_ns = checkpoints->origin_ns,
                       .home = job_home(site, job),
                       .as_of_ns = ends_muting ? checkpoints->read_until_ns : checkpoints->began_ns,
                       .tuples = tuples,
                       .blob = outbox_keep(site, output, (GDestroyNotify)g_bytes_unref),
                   });
}

static void warn_of_long_muting(OrcaSite *site, Job *job)
{
    Checkpoints *checkpoints = &job->checkpoints;

    if (checkpoints->warned_of_muting ||
        site->now_ns - checkpoints->muted_until_ns < LONG_MUTING_NS)
        return;
    checkpoints->warned_of_muting = TRUE;
    outbox_warn(site, "pair_behind",
                "The second copy of job %s has taken over, but writes no rows until all of its "
                "partitions have been read "
                "past the first's lease, and one is still behind. downtime_s and takeover_s leave "
                "out that time.",
                job->submitted.name);
}

static void complete(OrcaSite *site, Job *job)
{
    Checkpoints *checkpoints = &job->checkpoints;
    OrcaCheckpointFigures *figures = &site->meters.checkpoints;
    OrcaCheckpoint head = {checkpoints->number,    checkpoints->began_ns, checkpoints->bytes,
                           checkpoints->origin_ns, checkpoints->origin,   NULL};
    GBytes *sealed = orca_checkpoint_seal(&head, job->graph, checkpoints->states);

    if (site->now_ns >= site->setup->warmup_ns) {
        figures->completed++;
        figures->bytes += (double)checkpoints->bytes;
        figures->seconds += ns_to_seconds(site->now_ns - checkpoints->began_ns);
    }
    FOR_EACH_VALUE (const OrcaReplicaState, state, checkpoints->states)
        site_logs_commit(job, state->blob);
    if (checkpoints->first_committed == COMMIT_AFTER_NEXT &&
        checkpoints->read_until_ns >= checkpoints->muted_until_ns)
        checkpoints->first_committed = checkpoints->number + 1;
    if (checkpoints->first_committed == COMMIT_AFTER_NEXT)
        warn_of_long_muting(site, job);
    if (checkpoints->number < checkpoints->first_committed) {
        checkpoints->delivered = 0;
        g_byte_array_set_size(checkpoints->output, 0);
    }
    rollback_keep(job, sealed, checkpoints->delivered);
    checkpoints->is_final = checkpoints->of_finished_job;
    commit(site, job);
    conclude(site, job, outbox_keep(site, sealed, (GDestroyNotify)g_bytes_unref), "");
}

static int64_t timeout_at_ns(const Job *job)
{
    return MIN(job->checkpoints.began_ns + job->graph->recovery.timeout_ns, NEVER_NS);
}

static void end_of_wait(OrcaSite *site, void *owner)
{
    Job *job = owner;

    if (job->checkpoints.awaited == 0 && job->checkpoints.stored_ns <= timeout_at_ns(job))
        complete(site, job);
    else
        checkpoint_abandon(site, job, "it timed out");
}

void checkpoint_take_output(Job *job, GBytes *blob)
{
    size_t at = 0;

    for (const OrcaChunk *chunk; (chunk = orca_blob_next(blob, &at)) != NULL;) {
        uint32_t kind = chunk->tag & ORCA_TAG_KIND_MASK;

        if (kind == ORCA_TAG_OUTPUT)
            memcpy(orca_blob_add(job->checkpoints.output, chunk), chunk + 1, chunk->size);
        else if (kind == ORCA_TAG_DELIVERED && chunk->size == sizeof(uint64_t))
            job->checkpoints.delivered += *(const uint64_t *)(chunk + 1);
    }
}

/* An operator's chunks lie together. Gives what they cost to move, with its output. */
static uint64_t take_state(const Pe *pe, uint32_t vertex, GBytes *blob)
{
    Job *job = pe->job;
    uint32_t parallelism = job->units[pe->unit].parallelism;
    GByteArray *own = g_byte_array_new();
    uint64_t output_bytes = 0;
    OrcaModelledBytes modelled = {0};
    size_t at = 0;

    for (const OrcaChunk *chunk; (chunk = orca_blob_next(blob, &at)) != NULL;) {
        if (chunk->tag == vertex || chunk->tag == (ORCA_TAG_OFFSET | vertex))
            memcpy(orca_blob_add(own, chunk), chunk + 1, chunk->size);
        else if (chunk->tag == (ORCA_TAG_OUTPUT | vertex))
            output_bytes += chunk->size;
        else if (chunk->tag == (ORCA_TAG_MODELLED | vertex) && chunk->size == sizeof modelled)
            memcpy(&modelled, chunk + 1, sizeof modelled);
        else if (chunk->tag == (ORCA_TAG_UNREAD | vertex) && chunk->size == sizeof(int64_t))
            job->checkpoints.read_until_ns =
                MIN(job->checkpoints.read_until_ns, *(const int64_t *)(chunk + 1));
    }

    uint64_t bytes =
        orca_snapshot_bytes(&job->graph->vertices[vertex], parallelism, own->len + modelled.state);
    job->checkpoints.bytes += bytes;
    if (own->len > 0) {
        OrcaReplicaState state = {vertex, pe->replica, parallelism,
                                  g_byte_array_free_to_bytes(own)};
        g_array_append_val(job->checkpoints.states, state);
    } else {
        g_byte_array_unref(own);
    }
    return bytes + output_bytes + modelled.output;
}

void checkpoint_take_part(OrcaSite *site, const Pe *pe, const OrcaInput *input)
{
    Job *job = pe->job;
    Checkpoints *checkpoints = &job->checkpoints;
    const OrcaUnit *unit = pe_unit(pe);
    double bytes_per_s = site->spec->platform.store_bytes_per_s;
    double bytes = 0;

    /* What a sink wrote before a checkpoint that failed belongs to the next. */
    if (job_resumes(job))
        checkpoint_take_output(job, input->blob);
    if (!checkpoints->under_way || input->checkpoint != checkpoints->number ||
        checkpoints->awaited == 0)
        return;

    for (uint32_t i = 0; i < unit->vertex_count; i++) {
        if (job->graph->vertices[unit->vertices[i]].lane == input->lane)
            bytes += (double)take_state(pe, unit->vertices[i], input->blob);
    }

    double store_ns = bytes_per_s > 0 ? bytes / bytes_per_s * NS_PER_S : 0;
    checkpoints->stored_ns =
        MAX(checkpoints->stored_ns, site->now_ns + llround(MIN(store_ns, (double)NEVER_NS / 2)));
    if (--checkpoints->awaited > 0)
        return;
    if (checkpoints->stored_ns > site->now_ns)
        alarm_set(site, &checkpoints->deadline, MIN(checkpoints->stored_ns, timeout_at_ns(job)));
    else
        complete(site, job);
}

static void begin(OrcaSite *site, Job *job)
{
    Checkpoints *checkpoints = &job->checkpoints;

    checkpoints->number++;
    checkpoints->under_way = TRUE;
    checkpoints->wanted = FALSE;
    checkpoints->of_finished_job = job_has_finished(job);
    checkpoints->began_ns = checkpoints->stored_ns = checkpoints->since_ns = site->now_ns;
    checkpoints->read_until_ns = site->now_ns;
    checkpoints->bytes = 0;
    checkpoints->awaited = 0;
    FOR_EACH_IN (const Unit, unit, job->units, job->graph->unit_count) {
        FOR_EACH (const Pe, pe, unit->pes)
            checkpoints->awaited += pe_works(pe) ? pe_unit(pe)->lane_count : 0;
    }
    g_array_append_vals(checkpoints->actions, checkpoints->next_actions->data,
                        checkpoints->next_actions->len);
    g_array_set_size(checkpoints->next_actions, 0);

    if (timeout_at_ns(job) < NEVER_NS)
        alarm_set(site, &checkpoints->deadline, timeout_at_ns(job));
    outbox_announce_units(site);
    outbox_command(site, (OrcaCommand){.kind = ORCA_COMMAND_CHECKPOINT,
                                       .job = job->number,
                                       .checkpoint = checkpoints->number});
}

gboolean checkpoint_is_possible(const Job *job)
{
    if (job->rebalances)
        return !job->checkpoints.rollback_due && groups_are_settled(job);
    return job->idle_members == 0 && !job->checkpoints.rollback_due && job->changes.length == 0;
}

void checkpoints_advance(OrcaSite *site, Job *job)
{
    Checkpoints *checkpoints = &job->checkpoints;

    alarm_cancel(&checkpoints->due);
    if (!job_resumes(job) || checkpoints->under_way || !checkpoint_is_possible(job))
        return;

    /* A job that has ended needs one more, at once, to commit the last of its output. */
    gboolean ended = job_has_finished(job);
    int64_t due_ns = MIN(checkpoints->since_ns + checkpoints->interval_ns, NEVER_NS);
    if (ended && !checkpoints->of_finished_job)
        due_ns = site->now_ns;
    if (checkpoints->wanted || (due_ns <= site->now_ns && !(ended && checkpoints->is_final)))
        begin(site, job);
    else if (due_ns < NEVER_NS && !(ended && checkpoints->is_final))
        alarm_set(site, &checkpoints->due, due_ns);
}

void checkpoints_serve(OrcaSite *site, Job *job, const OrcaRequest *request)
{
    if (!job_resumes(job)) {
        outbox_outcome(site, job->orchestrator, request->action, ORCA_OUTCOME_REFUSED,
                       "job '%s' takes no checkpoints; give its application recovery=\"resume\"",
                       job->submitted.name);
        return;
    }
    if (request->kind == ORCA_REQUEST_CHECKPOINT) {
        job->checkpoints.wanted = TRUE;
        g_array_append_val(job->checkpoints.next_actions, request->action);
    } else {
        job->checkpoints.interval_ns =
            request->interval_ns > 0 ? CLAMP(request->interval_ns, ORCA_MIN_CHECKPOINT_NS, NEVER_NS)
                                     : NEVER_NS;
        notify_settings(site, job);
        outbox_done(site, job->orchestrator, request->action);
    }
    job_revisit(site, job);
}
