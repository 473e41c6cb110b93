/* Takes a job's checkpoints, one at a time: sends the barriers off, gathers a part from every lane,
 * waits out the store, and has the sinks' output committed. */
#include <math.h>

#include "orca/model/state_blob.h"
#include "orca/site/state.h"

static void revisit(OrcaSite *site, void *job)
{
    intents_revisit(site, job);
}

static void clear_share(void *share)
{
    g_bytes_unref(((OrcaReplicaState *)share)->blob);
}

static void end_of_wait(OrcaSite *site, void *owner);

void checkpoints_init(Job *job)
{
    job->saves = (Saves){
        .interval_ns = job->graph->recovery.interval_ns,
        .due = {.ring = revisit, .owner = job},
        .deadline = {.ring = end_of_wait, .owner = job},
        .shares = g_array_new(FALSE, FALSE, sizeof(OrcaReplicaState)),
        .actions = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .next_actions = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .output = g_byte_array_new(),
        .kept = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref),
    };
    g_array_set_clear_func(job->saves.shares, clear_share);
}

void checkpoints_free(Job *job)
{
    Saves *saves = &job->saves;

    alarm_cancel(&saves->due);
    alarm_cancel(&saves->deadline);
    g_array_unref(saves->shares);
    g_array_unref(saves->actions);
    g_array_unref(saves->next_actions);
    g_byte_array_unref(saves->output);
    g_ptr_array_unref(saves->kept);
    g_free(saves->origin);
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
    Saves *saves = &job->saves;
    OrcaNotice notice = {
        .kind = ORCA_NOTICE_CHECKPOINT,
        .job = job->handle,
        .text = reason,
        .checkpoint = {saves->number, sealed != NULL ? ORCA_OUTCOME_DONE : ORCA_OUTCOME_FAILED,
                       saves->began_ns, .bytes = sealed != NULL ? saves->bytes : 0,
                       .state = sealed},
    };

    saves->under_way = FALSE;
    saves->ended++;
    alarm_cancel(&saves->deadline);
    g_array_set_size(saves->shares, 0);
    outbox_notify(site, job->orchestrator, notice);
    answer(site, job, saves->actions, notice.checkpoint.outcome, reason);
    intents_revisit(site, job);
}

void checkpoint_abandon(OrcaSite *site, Job *job, const char *reason)
{
    if (!job->saves.under_way)
        return;
    outbox_command(site, (OrcaCommand){.kind = ORCA_COMMAND_ABANDON_CHECKPOINT,
                                       .job = job->number,
                                       .checkpoint = job->saves.number});
    meters_count(site, &site->meters.saves.failed);
    conclude(site, job, NULL, reason);
}

void checkpoints_end(OrcaSite *site, Job *job)
{
    if (job->saves.under_way)
        conclude(site, job, NULL, "the job was cancelled");
    answer(site, job, job->saves.next_actions, ORCA_OUTCOME_FAILED, "the job was cancelled");
    alarm_cancel(&job->saves.due);
}

static void commit(OrcaSite *site, Job *job)
{
    Saves *saves = &job->saves;

    site->meters.saves.committed += saves->delivered;
    saves->delivered = 0;
    if (saves->output->len == 0)
        return;

    GBytes *output = g_byte_array_free_to_bytes(saves->output);
    saves->output = g_byte_array_new();
    outbox_command(site, (OrcaCommand){
                             .kind = ORCA_COMMAND_COMMIT,
                             .job = job->number,
                             .checkpoint = saves->number,
                             .text = saves->origin,
                             .origin_ns = saves->origin_ns,
                             .blob = outbox_keep(site, output, (GDestroyNotify)g_bytes_unref),
                         });
}

static void complete(OrcaSite *site, Job *job)
{
    Saves *saves = &job->saves;
    OrcaSaveFigures *figures = &site->meters.saves;
    OrcaCheckpoint head = {saves->number,    saves->began_ns, saves->bytes,
                           saves->origin_ns, saves->origin,   NULL};
    GBytes *sealed = orca_checkpoint_seal(&head, job->graph, saves->shares);

    if (site->now_ns >= site->setup->warmup_ns) {
        figures->completed++;
        figures->bytes += (double)saves->bytes;
        figures->seconds += ns_to_seconds(site->now_ns - saves->began_ns);
    }
    rollback_keep(job, sealed, saves->delivered);
    saves->is_final = saves->of_finished_job;
    commit(site, job);
    conclude(site, job, outbox_keep(site, sealed, (GDestroyNotify)g_bytes_unref), "");
}

static int64_t timeout_at_ns(const Job *job)
{
    return MIN(job->saves.began_ns + job->graph->recovery.timeout_ns, NEVER_NS);
}

static void end_of_wait(OrcaSite *site, void *owner)
{
    Job *job = owner;

    if (job->saves.awaited == 0 && job->saves.stored_ns <= timeout_at_ns(job))
        complete(site, job);
    else
        checkpoint_abandon(site, job, "it timed out");
}

void checkpoint_take_output(Job *job, GBytes *blob)
{
    size_t at = 0;

    for (const OrcaChunk *piece; (piece = orca_blob_next(blob, &at)) != NULL;) {
        uint32_t mark = piece->tag & ORCA_TAG_KIND_MASK;

        if (mark == ORCA_TAG_OUTPUT)
            memcpy(orca_blob_add(job->saves.output, piece), piece + 1, piece->size);
        else if (mark == ORCA_TAG_DELIVERED && piece->size == sizeof(uint64_t))
            job->saves.delivered += *(const uint64_t *)(piece + 1);
    }
}

/* An operator's pieces lie together. Gives what they cost to move, with its output. */
static uint64_t take_share(const Pe *pe, uint32_t vertex, GBytes *blob)
{
    Job *job = pe->job;
    uint32_t parallelism = job->units[pe->unit].parallelism;
    GByteArray *own = g_byte_array_new();
    uint64_t output_bytes = 0;
    size_t at = 0;

    for (const OrcaChunk *piece; (piece = orca_blob_next(blob, &at)) != NULL;) {
        if (piece->tag == vertex || piece->tag == (ORCA_TAG_OFFSET | vertex))
            memcpy(orca_blob_add(own, piece), piece + 1, piece->size);
        else if (piece->tag == (ORCA_TAG_OUTPUT | vertex))
            output_bytes += piece->size;
    }

    uint64_t bytes = orca_snapshot_bytes(&job->graph->vertices[vertex], parallelism, own->len);
    job->saves.bytes += bytes;
    if (own->len > 0) {
        OrcaReplicaState share = {vertex, pe->replica, parallelism,
                                  g_byte_array_free_to_bytes(own)};
        g_array_append_val(job->saves.shares, share);
    } else {
        g_byte_array_unref(own);
    }
    return bytes + output_bytes;
}

void checkpoint_take_part(OrcaSite *site, const Pe *pe, const OrcaInput *input)
{
    Job *job = pe->job;
    Saves *saves = &job->saves;
    const OrcaUnit *unit = pe_unit(pe);
    double bytes_per_s = site->spec->platform.store_bytes_per_s;
    double bytes = 0;

    /* What a sink wrote before a checkpoint that failed belongs to the next. */
    if (job_resumes(job))
        checkpoint_take_output(job, input->blob);
    if (!saves->under_way || input->checkpoint != saves->number || saves->awaited == 0)
        return;

    for (uint32_t i = 0; i < unit->vertex_count; i++) {
        if (job->graph->vertices[unit->vertices[i]].lane == input->lane)
            bytes += (double)take_share(pe, unit->vertices[i], input->blob);
    }

    double store_ns = bytes_per_s > 0 ? bytes / bytes_per_s * NS_PER_S : 0;
    saves->stored_ns =
        MAX(saves->stored_ns, site->now_ns + llround(MIN(store_ns, (double)NEVER_NS / 2)));
    if (--saves->awaited > 0)
        return;
    if (saves->stored_ns > site->now_ns)
        alarm_set(site, &saves->deadline, MIN(saves->stored_ns, timeout_at_ns(job)));
    else
        complete(site, job);
}

static void begin(OrcaSite *site, Job *job)
{
    Saves *saves = &job->saves;

    saves->number++;
    saves->under_way = TRUE;
    saves->wanted = FALSE;
    saves->of_finished_job = job->unfinished_members == 0;
    saves->began_ns = saves->stored_ns = saves->since_ns = site->now_ns;
    saves->bytes = 0;
    saves->awaited = 0;
    for (uint32_t unit = 0; unit < job->graph->unit_count; unit++)
        saves->awaited += job->units[unit].parallelism * job->graph->units[unit].lane_count;
    g_array_append_vals(saves->actions, saves->next_actions->data, saves->next_actions->len);
    g_array_set_size(saves->next_actions, 0);

    if (timeout_at_ns(job) < NEVER_NS)
        alarm_set(site, &saves->deadline, timeout_at_ns(job));
    outbox_announce_units(site);
    outbox_command(site, (OrcaCommand){.kind = ORCA_COMMAND_CHECKPOINT,
                                       .job = job->number,
                                       .checkpoint = saves->number});
}

gboolean checkpoint_is_possible(const Job *job)
{
    return job->idle_members == 0 && !job->saves.damaged && job->changes.length == 0;
}

void checkpoints_advance(OrcaSite *site, Job *job)
{
    Saves *saves = &job->saves;

    alarm_cancel(&saves->due);
    if (!job_resumes(job) || saves->under_way || !checkpoint_is_possible(job))
        return;

    /* A job that has ended needs one more, at once, to commit the last of its output. */
    gboolean ended = job->unfinished_members == 0;
    int64_t due_ns = MIN(saves->since_ns + saves->interval_ns, NEVER_NS);
    if (ended && !saves->of_finished_job)
        due_ns = site->now_ns;
    if (saves->wanted || (due_ns <= site->now_ns && !(ended && saves->is_final)))
        begin(site, job);
    else if (due_ns < NEVER_NS && !(ended && saves->is_final))
        alarm_set(site, &saves->due, due_ns);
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
        job->saves.wanted = TRUE;
        g_array_append_val(job->saves.next_actions, request->action);
    } else {
        job->saves.interval_ns =
            request->interval_ns > 0
                ? CLAMP(request->interval_ns, ORCA_SHORTEST_CHECKPOINT_NS, NEVER_NS)
                : NEVER_NS;
        outbox_done(site, job->orchestrator, request->action);
    }
    intents_revisit(site, job);
}
