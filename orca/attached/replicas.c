/* Keeps a job's replicas and their phases, and tells its policy and the results of them. */
#include "orca/attached/state.h"

/* A replica that was reported to have failed, and still runs this much later, did not. */
#define MAX_FAILURE_NS (90 * NS_PER_S)

static void clear_replica(void *replica)
{
    g_free(((Replica *)replica)->id);
}

static void clear_sample(void *sample)
{
    g_free(((OrcaSample *)sample)->readings);
}

Job *attached_job_new(OrcaAttached *attached, uint32_t orchestrator, const OrcaRequest *request,
                      GError **error)
{
    OrcaGraph *graph =
        orca_graph_build(attached->config.setup->catalog, &request->submit.submission, error);

    if (graph == NULL)
        return NULL;

    Job *job = g_new(Job, 1);
    *job = (Job){.index = attached->jobs->len,
                 .orchestrator = orchestrator,
                 .number = request->job,
                 .running = ORCA_NO_INDEX,
                 .name = g_strdup(request->name),
                 .application = orca_node_copy(request->submit.submission.application),
                 .graph = graph,
                 .submitted_ns = attached->now_ns,
                 .vertices = g_new0(Vertex, graph->vertex_count),
                 .polled = g_new0(OrcaVertexSamples, graph->vertex_count),
                 .observed_ns = -1,
                 .read_ns = -1,
                 .first_backlog = NAN,
                 .spent_ns = g_array_new(FALSE, FALSE, sizeof(int64_t))};
    for (Vertex *vertex = job->vertices; vertex < job->vertices + graph->vertex_count; vertex++) {
        vertex->replicas = g_array_new(FALSE, TRUE, sizeof(Replica));
        vertex->samples = g_array_new(FALSE, TRUE, sizeof(OrcaSample));
        vertex->integrals = g_array_new(FALSE, TRUE, sizeof(OrcaRateIntegral));
        vertex->offsets = g_array_new(FALSE, FALSE, sizeof(OrcaOffsets));
        vertex->sent = g_array_new(FALSE, FALSE, sizeof(uint32_t));
        vertex->advised = vertex->requested = ORCA_NO_INDEX;
        g_array_set_clear_func(vertex->replicas, clear_replica);
        g_array_set_clear_func(vertex->samples, clear_sample);
    }
    g_ptr_array_add(attached->jobs, job);
    return job;
}

void attached_job_free(Job *job)
{
    for (uint32_t i = 0; i < job->graph->vertex_count; i++) {
        g_array_unref(job->vertices[i].replicas);
        g_array_unref(job->vertices[i].samples);
        g_array_unref(job->vertices[i].integrals);
        g_array_unref(job->vertices[i].offsets);
        g_array_unref(job->vertices[i].sent);
    }
    g_array_unref(job->spent_ns);
    g_free(job->obstacle);
    orca_graph_unref(job->graph);
    orca_node_free(job->application);
    g_free(job->vertices);
    g_free(job->polled);
    g_free(job->name);
    g_free(job);
}

static void record_pe(const OrcaAttached *attached, const Job *job, uint32_t index,
                      uint32_t replica, const char *state)
{
    const OrcaUnit *unit = &job->graph->units[job->graph->vertices[index].unit];
    uint32_t host = replica_at(&job->vertices[index], replica)->status.host;

    if (unit->vertices[0] == index)
        attached_record(
            attached,
            (OrcaRecord){ORCA_RECORD_PE, .job = job->name, .subject = unit->name,
                         .replica = replica,
                         .host = host != ORCA_NO_INDEX ? host_at(attached, host)->name : NULL,
                         .name = state});
}

static void set_status(OrcaAttached *attached, Job *job, uint32_t index, uint32_t replica,
                       OrcaPeStatus status)
{
    OrcaPeStatus *present = &replica_at(&job->vertices[index], replica)->status;

    if (status.phase == present->phase && status.host == present->host &&
        status.incarnation == present->incarnation)
        return;
    if (status.phase != ORCA_PHASE_RUNNING && job->down_ns < 0 && !rebalances(attached))
        job->down_ns = attached->now_ns;
    *present = status;
    job->vertices[index].changed = TRUE;
    record_pe(attached, job, index, replica,
              status.phase == ORCA_PHASE_RUNNING   ? "running"
              : status.phase == ORCA_PHASE_FAILED  ? "failed"
              : status.phase == ORCA_PHASE_WAITING ? "waiting"
                                                   : "starting");
}

static void resize(OrcaAttached *attached, Job *job, uint32_t index, uint32_t parallelism)
{
    Vertex *vertex = &job->vertices[index];
    uint32_t before = vertex->parallelism;

    if (parallelism == before)
        return;
    if (job->has_run && vertex == vertex_of_unit(job, job->graph->vertices[index].unit))
        attached->figures.rescales += is_past_warmup(attached);

    for (uint32_t replica = vertex->replicas->len; replica < parallelism; replica++) {
        OrcaSample none = {.vertex = index, .replica = replica, .sampled_ns = -1};

        for (int i = 0; i < ORCA_BUILTIN_COUNT; i++)
            none.values[i] = NAN;
        g_array_append_val(vertex->samples, none);
        g_array_set_size(vertex->replicas, replica + 1);
        g_array_set_size(vertex->integrals, replica + 1);
    }
    for (uint32_t replica = parallelism; replica < before; replica++)
        record_pe(attached, job, index, replica, "gone");
    for (uint32_t replica = before; replica < parallelism; replica++) {
        OrcaPeStatus *status = &replica_at(vertex, replica)->status;

        status->phase = ORCA_PHASE_STARTING;
        status->host = ORCA_NO_INDEX;
        record_pe(attached, job, index, replica, "starting");
    }
    vertex->parallelism = parallelism;
    vertex->changed = TRUE;
}

static void notify_layouts(OrcaAttached *attached, const Job *job)
{
    for (uint32_t unit = 0; unit < job->graph->unit_count; unit++) {
        Vertex *vertex = vertex_of_unit(job, unit);

        if (!vertex->changed)
            continue;

        OrcaPeStatus *statuses = attached_keep(attached, g_new(OrcaPeStatus, vertex->parallelism));
        for (uint32_t replica = 0; replica < vertex->parallelism; replica++)
            statuses[replica] = replica_at(vertex, replica)->status;
        vertex->changed = FALSE;
        attached_notify(attached, job->orchestrator,
                        (OrcaNotice){ORCA_NOTICE_LAYOUT, .job = job->number,
                                     .layout = {unit, vertex->parallelism, statuses}});
    }
}

void attached_job_begin(OrcaAttached *attached, Job *job)
{
    const OrcaGraph *graph = job->graph;

    ORCA_CHECK(job->state == ORCA_ATTACHED_JOB_PENDING);
    job->state = ORCA_ATTACHED_JOB_LIVE;
    attached->any_job_began = TRUE;
    for (uint32_t i = 0; i < graph->vertex_count; i++)
        resize(attached, job, i, graph->units[graph->vertices[i].unit].parallelism);
    notify_layouts(attached, job);
}

void attached_job_end(OrcaAttached *attached, Job *job)
{
    attached_count_tuples(attached, job);
    job->state = ORCA_ATTACHED_JOB_ENDED;
    for (uint32_t i = 0; i < job->graph->vertex_count; i++) {
        for (uint32_t replica = 0; replica < job->vertices[i].parallelism; replica++)
            record_pe(attached, job, i, replica, "gone");
    }
}

/* Each incarnation fails once, however many reports there are of it. */
void attached_fail_replica(OrcaAttached *attached, Job *job, uint32_t unit, uint32_t replica,
                           uint64_t epoch, const char *reason)
{
    const Vertex *vertex = vertex_of_unit(job, unit);

    if (replica >= vertex->parallelism ||
        replica_at(vertex, replica)->status.phase == ORCA_PHASE_FAILED)
        return;

    OrcaPeStatus status = replica_at(vertex, replica)->status;
    status.phase = ORCA_PHASE_FAILED;
    replica_at(vertex, replica)->failed_ns = attached->now_ns;
    set_status(attached, job, job->graph->units[unit].vertices[0], replica, status);
    notify_layouts(attached, job);
    attached->figures.pe_failures += is_past_warmup(attached);
    attached_notify(attached, job->orchestrator,
                    (OrcaNotice){ORCA_NOTICE_PE_FAILED, .job = job->number, .text = reason,
                                 .failure = {unit, replica, status.host, epoch, attached->now_ns}});
}

uint32_t attached_find_replica(const Vertex *vertex, const char *id, uint32_t replica)
{
    for (uint32_t i = 0; id != NULL && i < vertex->parallelism; i++) {
        if (g_strcmp0(replica_at(vertex, i)->id, id) == 0)
            return i;
    }
    return id == NULL && replica < vertex->parallelism ? replica : ORCA_NO_INDEX;
}

/* Gives a number to a replica that is new, or whose own a rescale has removed. Such a one keeps its
 * baseline, so that nothing is counted twice. */
static void renumber(Vertex *vertex, const char *id, uint32_t number)
{
    Replica *place = replica_at(vertex, number);
    Replica moved = {.id = g_strdup(id)};

    for (uint32_t i = vertex->parallelism; i < vertex->replicas->len; i++) {
        Replica *removed = replica_at(vertex, i);

        if (g_strcmp0(removed->id, id) == 0) {
            g_free(moved.id);
            moved = *removed;
            removed->id = NULL;
        }
    }
    moved.status = place->status;
    moved.status.phase = ORCA_PHASE_STARTING;
    g_free(place->id);
    *place = moved;
    vertex->changed = TRUE;
}

/* The listed replicas, by their numbers. */
static const OrcaObservedReplica **number_replicas(Vertex *vertex, const OrcaObservedVertex *seen)
{
    const OrcaObservedReplica **numbered = g_new0(const OrcaObservedReplica *, seen->count);
    g_autoptr(GPtrArray) others = g_ptr_array_new();

    for (uint32_t i = 0; i < seen->count; i++) {
        uint32_t number = attached_find_replica(vertex, seen->replicas[i].id, i);

        if (number == ORCA_NO_INDEX)
            g_ptr_array_add(others, (void *)&seen->replicas[i]);
        else
            numbered[number] = &seen->replicas[i];
    }
    for (uint32_t number = 0, taken = 0; number < seen->count; number++) {
        if (numbered[number] != NULL)
            continue;
        ORCA_CHECK(taken < others->len); /* no id is listed twice */
        numbered[number] = others->pdata[taken++];
        renumber(vertex, numbered[number]->id, number);
    }
    return numbered;
}

static void observe_replica(OrcaAttached *attached, Job *job, uint32_t index, uint32_t number,
                            const OrcaObservedReplica *seen)
{
    Replica *replica = replica_at(&job->vertices[index], number);
    OrcaPeStatus status = replica->status;

    if (seen == NULL || !seen->running) {
        if (status.phase != ORCA_PHASE_FAILED)
            status.phase = seen != NULL && seen->pending ? ORCA_PHASE_WAITING : ORCA_PHASE_STARTING;
    } else if (seen->deployment > replica->deployment) {
        /* What was counted before we attached is not ours. */
        *replica =
            (Replica){status, .id = replica->id, .deployment = seen->deployment,
                      .running_ns = seen->running_ns,
                      .has_baseline = seen->running_ns >= job->submitted_ns || !was_running(job)};
        job->has_gaps |= job->has_run && status.incarnation > 0 && !rebalances(attached);
        status.incarnation++;
        status.phase = ORCA_PHASE_RUNNING;
        job->restarted = TRUE;
    } else if (status.phase != ORCA_PHASE_FAILED ||
               attached->now_ns - replica->failed_ns > MAX_FAILURE_NS) {
        status.phase = ORCA_PHASE_RUNNING;
    }
    replica->finished = seen != NULL && seen->finished;
    if (status.phase == ORCA_PHASE_RUNNING)
        status.host = attached_find_host(attached, seen->host);
    set_status(attached, job, index, number, status);
}

static void observe_vertex(OrcaAttached *attached, Job *job, uint32_t index,
                           const OrcaObservedVertex *seen)
{
    Vertex *vertex = &job->vertices[index];
    g_autofree const OrcaObservedReplica **numbered = NULL;

    if (seen->replicas != NULL) {
        resize(attached, job, index, seen->count);
        numbered = number_replicas(vertex, seen);
    }
    for (uint32_t i = 0; (numbered != NULL || seen->stopping) && i < vertex->parallelism; i++)
        observe_replica(attached, job, index, i, numbered != NULL ? numbered[i] : NULL);
}

/* NEVER_NS unless all of its replicas run. */
static int64_t last_start_ns(const Job *job)
{
    int64_t last_ns = INT64_MIN;

    for (uint32_t i = 0; i < job->graph->vertex_count; i++) {
        for (uint32_t number = 0; number < job->vertices[i].parallelism; number++) {
            const Replica *replica = replica_at(&job->vertices[i], number);

            if (replica->status.phase != ORCA_PHASE_RUNNING)
                return NEVER_NS;
            last_ns = MAX(last_ns, replica->running_ns);
        }
    }
    return last_ns;
}

/* Measures, for a twin, how long the job took to deploy, or was down for a restart. */
static void note_running(OrcaAttached *attached, Job *job, int64_t deployed_ns)
{
    int64_t running_ns = last_start_ns(job);
    int64_t down_ns = job->has_run && job->down_ns >= 0 ? job->down_ns : NEVER_NS;
    g_autofree char *name = g_strconcat(
        attached->config.name, job->has_run ? ORCA_MEASURE_RESTART : ORCA_MEASURE_DEPLOY, NULL);

    if (running_ns == NEVER_NS)
        return;
    if (!job->has_run || deployed_ns > job->ran_ns)
        down_ns = MIN(down_ns, deployed_ns);
    if (job->restarted && down_ns < running_ns)
        attached_record(attached,
                        (OrcaRecord){ORCA_RECORD_MEASURE, .job = job->name,
                                     .subject = job->graph->vertices[0].name, .name = name,
                                     .value = ns_to_seconds(running_ns - down_ns)});
    attached->calls.resumed |= job->has_run && job->restarted;
    job->restarted = FALSE;
    job->has_run = TRUE;
    job->ran_ns = running_ns;
    job->down_ns = -1;
}

/* Where the others take over, a job is down only while an operator has replicas but none runs. */
static void note_any_running(const OrcaAttached *attached, Job *job)
{
    gboolean is_down = FALSE;

    FOR_EACH_IN (const Vertex, vertex, job->vertices, job->graph->vertex_count) {
        uint32_t idle = 0;

        for (uint32_t number = 0; number < vertex->parallelism; number++)
            idle += replica_at(vertex, number)->status.phase != ORCA_PHASE_RUNNING;
        is_down |= idle > 0 && idle == vertex->parallelism;
    }
    job->down_ns = !is_down                            ? -1
                   : job->has_run && job->down_ns >= 0 ? job->down_ns
                                                       : attached->now_ns;
    job->has_run = TRUE;
}

void attached_job_observe(OrcaAttached *attached, Job *job, const OrcaAttachedInput *input)
{
    const OrcaObservedVertex *seen = input->observed.vertices;
    gboolean all_listed = seen != NULL;

    job->observed_ns = seen != NULL ? attached->now_ns : job->observed_ns;
    job->unsettled = input->observed.unsettled;
    if (input->observed.down && job->down_ns < 0)
        job->down_ns = attached->now_ns;
    for (uint32_t i = 0; seen != NULL && i < job->graph->vertex_count; i++) {
        observe_vertex(attached, job, i, &seen[i]);
        all_listed &= seen[i].replicas != NULL;
    }
    if (all_listed && rebalances(attached))
        note_any_running(attached, job);
    else if (all_listed)
        note_running(attached, job, input->observed.deployed_ns);
    notify_layouts(attached, job);
}
