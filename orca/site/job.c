/* Submits and cancels jobs. */
#include "orca/model/state_blob.h"
#include "orca/site/state.h"

static void free_pe(void *data)
{
    Pe *pe = data;

    g_clear_pointer(&pe->blob, g_bytes_unref);
    g_free(pe->last_reason);
    g_free(pe->standby);
    g_free(pe);
}

static void init_unit(OrcaSite *site, Job *job, uint32_t index, GPtrArray *pes)
{
    const OrcaUnit *spec = &job->graph->units[index];
    Unit *unit = &job->units[index];

    unit->parallelism = spec->parallelism;
    unit->pes = g_ptr_array_new_with_free_func(free_pe);
    unit->statuses = g_array_new(FALSE, FALSE, sizeof(OrcaPeStatus));
    for (uint32_t i = 0; i < spec->vertex_count; i++)
        unit->load_cores += job->graph->vertices[spec->vertices[i]].load_cores;

    for (uint32_t replica = 0; replica < unit->parallelism; replica++) {
        Pe *pe = pe_new(site, job, index);
        assign_load(site, pe, unit->parallelism);
        g_ptr_array_add(pes, pe);
    }
}

/* Adds the job's PEs, not yet placed, to `pes`. */
Job *job_new(OrcaSite *site, OrcaGraph *graph, GPtrArray *pes)
{
    Job *job = g_new0(Job, 1);

    job->number = site->jobs->len;
    job->graph = orca_graph_ref(graph);
    job->rebalances = orca_platform_rebalances(&site->spec->platform);
    job->slot_users = g_array_new(FALSE, TRUE, sizeof(uint32_t));
    job->pool_uses = g_new(GArray *, graph->pool_count);
    for (uint32_t pool = 0; pool < graph->pool_count; pool++)
        job->pool_uses[pool] = g_array_new(FALSE, FALSE, sizeof(PoolUse));
    job->units = g_new0(Unit, graph->unit_count);
    for (uint32_t unit = 0; unit < graph->unit_count; unit++)
        init_unit(site, job, unit, pes);
    metrics_init(job);
    groups_init(job);
    site_logs_init(job);
    checkpoints_init(job);
    g_ptr_array_add(site->jobs, job);
    return job;
}

void job_free(Job *job)
{
    g_queue_clear_full(&job->pending, pending_free);
    g_queue_clear_full(&job->changes, change_free);
    g_clear_pointer(&job->held, g_array_unref);
    metrics_free(job);
    groups_free(job);
    site_logs_free(job);
    g_array_unref(job->slot_users);
    checkpoints_free(job);
    for (uint32_t unit = 0; unit < job->graph->unit_count; unit++) {
        g_ptr_array_unref(job->units[unit].pes);
        g_array_unref(job->units[unit].statuses);
    }
    for (uint32_t pool = 0; pool < job->graph->pool_count; pool++)
        g_array_unref(job->pool_uses[pool]);
    g_free(job->pool_uses);
    g_free(job->units);
    orca_request_clear(&job->submitted);
    orca_graph_unref(job->graph);
    g_free(job);
}

/* A job that moves keeps the replicas that it had. */
static void resize_units(OrcaGraph *graph, const char *const *replicas)
{
    for (uint32_t i = 0; replicas != NULL && replicas[i] != NULL && i < graph->unit_count; i++) {
        OrcaUnit *unit = &graph->units[i];
        guint64 wanted = g_ascii_strtoull(replicas[i], NULL, 10);

        unit->parallelism =
            (uint32_t)CLAMP(wanted, MAX(unit->min_parallelism, 1), unit->max_parallelism);
    }
}

/* No world has heard of its numbers, so the next job can have them. */
void job_discard(OrcaSite *site, Job *job, const GPtrArray *pes)
{
    g_ptr_array_set_size(site->pes, (int)(site->pes->len - pes->len));
    g_ptr_array_set_size(site->jobs, (int)job->number);
    job_free(job);
}

static Job *place_job(OrcaSite *site, const OrcaRequest *request, GPtrArray *pes,
                      OrcaCheckpoint **start, GError **error)
{
    if (g_hash_table_contains(site->jobs_by_name, request->name)) {
        spyhop_bad_input(error,
                         "a job named '%s' is already running on this site; give each "
                         "orchestrator its own applications, or the job another name",
                         request->name);
        return NULL;
    }

    g_autoptr(OrcaGraph) graph =
        orca_graph_build(site->setup->catalog, &request->submit.submission, error);
    if (graph == NULL || !orca_platform_admits(&site->spec->platform, graph, error) ||
        (request->submit.state != NULL && (*start = rollback_check(request, graph, error)) == NULL))
        return NULL;

    resize_units(graph, request->arguments);
    Job *job = job_new(site, graph, pes);
    if (placement_assign(site, pes, NULL) || preemption_can_make_room(site, job) ||
        placement_admit(site, job, pes, error))
        return job;

    job_discard(site, job, pes);
    return NULL;
}

static void record_graph(OrcaSite *site, const Job *job)
{
    const OrcaGraph *graph = job->graph;

    for (uint32_t i = 0; i < graph->vertex_count; i++) {
        const OrcaVertex *vertex = &graph->vertices[i];
        gboolean nested = vertex->composite != ORCA_NO_INDEX;

        outbox_record(
            site,
            (OrcaRecord){ORCA_RECORD_OPERATOR, .job = job->submitted.name, .subject = vertex->name,
                         .name = vertex->type, .host = graph->units[vertex->unit].name,
                         .peer = graph->application,
                         .detail = nested ? graph->composites[vertex->composite].name : NULL});
    }
    for (uint32_t i = 0; i < graph->edge_count; i++)
        outbox_record(site, (OrcaRecord){ORCA_RECORD_EDGE, .job = job->submitted.name,
                                         .subject = graph->vertices[graph->edges[i].from].name,
                                         .name = graph->vertices[graph->edges[i].to].name});
}

void job_submit(OrcaSite *site, uint32_t orchestrator, const OrcaRequest *request)
{
    Orchestrator *owner = &g_array_index(site->orchestrators, Orchestrator, orchestrator);
    g_autoptr(GPtrArray) pes = g_ptr_array_new();
    g_autoptr(GError) error = NULL;
    g_autoptr(OrcaCheckpoint) start = NULL;
    Job *job = place_job(site, request, pes, &start, &error);

    if (job == NULL) {
        outbox_outcome(site, orchestrator, request->action, ORCA_OUTCOME_REFUSED, "%s",
                       error->message);
        return;
    }

    job->orchestrator = orchestrator;
    job->handle = request->job;
    job->priority = job->graph->priority;
    site->has_priorities |= job->graph->ranked;
    FOR_EACH_IN (const OrcaVertex, vertex, job->graph->vertices, job->graph->vertex_count)
        site->commits_by_clock |= vertex->feed != NULL && vertex->feed->commit_ns > 0;
    job->submitted = orca_request_copy(request);
    if (owner->jobs->len <= job->handle)
        g_ptr_array_set_size(owner->jobs, (int)job->handle + 1);
    g_ptr_array_index(owner->jobs, job->handle) = job;
    g_ptr_array_add(owner->live, job);
    g_hash_table_insert(site->jobs_by_name, (char *)job->submitted.name, job);
    pools_reserve_hosts(site, job);
    record_graph(site, job);

    rollback_add_job(site, job, start);
    for (guint i = 0; i < pes->len; i++)
        pe_set_member(site, g_ptr_array_index(pes, i), TRUE);
    change_new(site, job, CHANGE_SUBMIT, g_steal_pointer(&pes));
    outbox_done(site, orchestrator, request->action);
    rollback_announce_start(site, job, start);
    streams_connect(site, job);
    if (job_pe(job, 0, 0)->host == NULL)
        preemption_review(site);
}

/* Returns the tuples that were waiting in the PE's state blob. */
static uint64_t remove_pe(OrcaSite *site, Pe *pe)
{
    metrics_keep_last(site, pe);
    pairs_remove(site, pe);
    if (pe_find(site, pe->number, pe->incarnation) != NULL)
        pe_command(site, pe, ORCA_COMMAND_KILL_PE);
    pe_set_member(site, pe, FALSE);
    unassign(site, pe);
    g_ptr_array_index(site->pes, pe->number) = NULL;
    return orca_blob_tuples(pe->blob);
}

void job_cancel(OrcaSite *site, Job *job)
{
    Orchestrator *owner = &g_array_index(site->orchestrators, Orchestrator, job->orchestrator);
    uint64_t tuples = groups_tuples(job);

    pending_abandon(site, job);
    changes_abandon(site, job);
    checkpoints_end(site, job);
    streams_disconnect(site, job);
    outbox_announce_units(site);

    /* A job that is gone has no layout: marking its units as already changed keeps them off the
     * list of those to announce. */
    for (uint32_t unit = 0; unit < job->graph->unit_count; unit++) {
        job->units[unit].changed = TRUE;
        for (uint32_t replica = 0; replica < job->units[unit].pes->len; replica++)
            tuples += remove_pe(site, job_pe(job, unit, replica));
    }
    groups_set_interrupted(site, job, FALSE);
    pools_release_hosts(site, job);
    outbox_command(site, (OrcaCommand){.kind = ORCA_COMMAND_REMOVE_JOB,
                                       .job = job->number,
                                       .tuples = tuples,
                                       .evicted = job->evicted});

    g_queue_remove(&site->unreconciled_jobs, job);
    g_hash_table_remove(site->jobs_by_name, job->submitted.name);
    g_ptr_array_remove(owner->live, job);
    g_ptr_array_index(owner->jobs, job->handle) = NULL;
    g_ptr_array_index(site->jobs, job->number) = NULL;
    if (job->held == NULL)
        outbox_keep(site, job, (GDestroyNotify)job_free);
    jobs_revisit(site);
}

Job *job_with_operator(const OrcaSite *site, const char *job_name, const char *name)
{
    FOR_EACH (Job, job, site->jobs) {
        if (job != NULL && (job_name == NULL || g_str_equal(job_name, job->submitted.name)) &&
            orca_graph_find(job->graph, name) != ORCA_NO_INDEX)
            return job;
    }
    return NULL;
}

uint32_t orca_site_find_operator(const OrcaSite *site, const char *job_name, const char *name,
                                 const OrcaPeStatus **statuses)
{
    const Job *job = job_with_operator(site, job_name, name);

    if (job == NULL)
        return 0;

    uint32_t unit = job->graph->vertices[orca_graph_find(job->graph, name)].unit;
    *statuses = (const OrcaPeStatus *)job->units[unit].statuses->data;
    return job->units[unit].statuses->len;
}

/* Where the others have taken over their share, replicas that do not run have nothing to finish. */
gboolean job_has_finished(const Job *job)
{
    if (!job->rebalances)
        return job->unfinished_members == 0;
    FOR_EACH_IN (const Unit, unit, job->units, job->graph->unit_count) {
        FOR_EACH (const Pe, pe, unit->pes) {
            if (pe_works(pe) && !pe->finished)
                return FALSE;
        }
    }
    return groups_are_settled(job);
}

gboolean orca_site_drained(const OrcaSite *site)
{
    if (site->jobs->len == 0 ||
        (site->unfinished_pes > 0 && !orca_platform_rebalances(&site->spec->platform)))
        return FALSE;
    FOR_EACH (const Job, job, site->jobs) {
        if (job != NULL &&
            (!job_has_finished(job) || (job_resumes(job) && !job->checkpoints.is_final)))
            return FALSE;
    }
    return TRUE;
}
