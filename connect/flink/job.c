/* Keeps a job's replicas and their phases, and tells the policy and the results of them. */
#include <math.h>

#include "connect/flink/state.h"

static void clear_sample(void *sample)
{
    g_free(((OrcaSample *)sample)->readings);
}

Job *flink_job_new(Flink *flink, guint owner, const OrcaRequest *request, OrcaGraph *graph)
{
    Job *job = g_new(Job, 1);

    *job = (Job){.owner = owner,
                 .number = request->job,
                 .name = g_strdup(request->name),
                 .graph = orca_graph_ref(graph),
                 .application = request->submit.submission.application,
                 .attached = flink->job_id != NULL,
                 .submitted_ns = flink_now_ns(flink),
                 .vertices = g_new0(Vertex, graph->vertex_count),
                 .views = g_new0(OrcaVertexSamples, graph->vertex_count),
                 .unsettled = TRUE,
                 .failures_ms = flink->job_id != NULL ? NAN : 0};
    for (uint32_t i = 0; i < graph->vertex_count; i++) {
        job->vertices[i].subtasks = g_array_new(FALSE, TRUE, sizeof(Subtask));
        job->vertices[i].samples = g_array_new(FALSE, TRUE, sizeof(OrcaSample));
        g_array_set_clear_func(job->vertices[i].samples, clear_sample);
    }
    g_ptr_array_add(flink->jobs, job);
    return job;
}

void flink_job_free(Job *job)
{
    for (uint32_t i = 0; i < job->graph->vertex_count; i++) {
        Vertex *vertex = &job->vertices[i];

        g_free(vertex->id);
        g_free(vertex->label);
        g_array_unref(vertex->subtasks);
        g_array_unref(vertex->samples);
        g_clear_pointer(&vertex->metrics, g_ptr_array_unref);
    }
    g_clear_pointer(&job->arrivals, g_ptr_array_unref);
    orca_graph_unref(job->graph);
    g_free(job->vertices);
    g_free(job->views);
    g_free(job->glimpse);
    g_free(job->name);
    g_free(job->id);
    g_free(job);
}

static void record_pe(const Flink *flink, const Job *job, uint32_t index, uint32_t replica,
                      const char *state)
{
    const OrcaUnit *unit = &job->graph->units[job->graph->vertices[index].unit];
    uint32_t host = subtask_at(&job->vertices[index], replica)->peer.host;

    if (unit->vertices[0] != index)
        return;
    flink_record(flink,
                 (OrcaRecord){.kind = ORCA_RECORD_PE,
                              .job = job->name,
                              .subject = unit->name,
                              .replica = replica,
                              .host = host != ORCA_NO_INDEX
                                          ? g_array_index(flink->managers, Manager, host).name
                                          : NULL,
                              .name = state});
}

void flink_job_set_phase(Flink *flink, Job *job, uint32_t index, uint32_t replica, OrcaPeer peer)
{
    Vertex *vertex = &job->vertices[index];
    Subtask *subtask = subtask_at(vertex, replica);
    OrcaPeer before = subtask->peer;

    if (peer.phase == before.phase && peer.host == before.host &&
        peer.incarnation == before.incarnation)
        return;
    flink_figures_advance(flink);
    if (peer.phase != ORCA_PHASE_RUNNING && job->down_ns < 0)
        job->down_ns = flink_now_ns(flink);
    subtask->peer = peer;
    vertex->changed = TRUE;
    record_pe(flink, job, index, replica,
              peer.phase == ORCA_PHASE_RUNNING  ? "running"
              : peer.phase == ORCA_PHASE_FAILED ? "failed"
                                                : "starting");
}

void flink_job_resize(Flink *flink, Job *job, uint32_t index, uint32_t parallelism)
{
    Vertex *vertex = &job->vertices[index];
    uint32_t before = vertex->parallelism;

    if (parallelism == before)
        return;
    flink_figures_advance(flink);
    if (job->has_run && vertex == vertex_of_unit(job, job->graph->vertices[index].unit))
        flink->figures.site.rescales += flink_now_ns(flink) >= flink->plan->setup->warmup_ns;

    for (uint32_t replica = vertex->subtasks->len; replica < parallelism; replica++) {
        OrcaSample none = {.vertex = index, .replica = replica, .sampled_ns = -1};

        for (int i = 0; i < ORCA_BUILTIN_COUNT; i++)
            none.values[i] = NAN;
        g_array_append_val(vertex->samples, none);
        g_array_set_size(vertex->subtasks, replica + 1);
    }
    for (uint32_t replica = parallelism; replica < before; replica++)
        record_pe(flink, job, index, replica, "gone");
    for (uint32_t replica = before; replica < parallelism; replica++) {
        OrcaPeer *peer = &subtask_at(vertex, replica)->peer;

        peer->phase = ORCA_PHASE_STARTING;
        peer->host = ORCA_NO_INDEX;
        record_pe(flink, job, index, replica, "starting");
    }
    vertex->parallelism = parallelism;
    vertex->changed = TRUE;
}

void flink_job_tell_layout(Flink *flink, const Job *job, uint32_t unit)
{
    Vertex *vertex = vertex_of_unit(job, unit);

    if (!vertex->changed)
        return;

    g_autofree OrcaPeer *peers = g_new(OrcaPeer, vertex->parallelism);
    for (uint32_t replica = 0; replica < vertex->parallelism; replica++)
        peers[replica] = subtask_at(vertex, replica)->peer;
    vertex->changed = FALSE;
    flink_notify(flink, job->owner,
                 &(OrcaNotice){ORCA_NOTICE_LAYOUT, .job = job->number,
                               .layout = {unit, vertex->parallelism, peers}});
}

void flink_job_begin(Flink *flink, Job *job)
{
    const OrcaGraph *graph = job->graph;

    for (uint32_t i = 0; i < graph->vertex_count; i++)
        flink_job_resize(flink, job, i, graph->units[graph->vertices[i].unit].parallelism);
    for (uint32_t unit = 0; unit < graph->unit_count; unit++)
        flink_job_tell_layout(flink, job, unit);
}

void flink_job_end(Flink *flink, Job *job)
{
    flink_figures_advance(flink);
    job->ended = TRUE;
    for (uint32_t i = 0; i < job->graph->vertex_count; i++) {
        for (uint32_t replica = 0; replica < job->vertices[i].parallelism; replica++)
            record_pe(flink, job, i, replica, "gone");
    }
}
