/* A job's operators, its sources' logs, and where its replicas are believed to be. */
#include "sim/flow/job.h"

#include <math.h>

#include "sim/flow/alignment.h"
#include "sim/flow/checkpoint.h"
#include "sim/flow/engine.h"
#include "sim/flow/example_tuples.h"
#include "sim/flow/panes.h"
#include "sim/flow/partitions.h"
#include "sim/flow/rebalance.h"
#include "sim/flow/region.h"
#include "sim/flow/replay.h"
#include "sim/flow/wan.h"
#include "sim/flow/warnings.h"
#include "sim/flow/windows.h"
#include "sim/flow/wiring.h"
#include "world/model/spikes.h"

/* A heavier tail than this is not felt in the length of a run. */
#define MAX_VARIANCE 100.0

static double relative_variance(const Distribution *distribution)
{
    double mean_ns = distribution_mean_ns(distribution);

    return mean_ns > 0 ? MIN(distribution_variance(distribution) / mean_ns / mean_ns, MAX_VARIANCE)
                       : 0;
}

static void open_log(FlowVertex *source, const OrcaCommand *command)
{
    const FlowEngine *engine = source->job->engine;
    const OrcaFeed *feed = source->spec->feed;
    const Trace *trace =
        feed->trace ? g_hash_table_lookup(engine->plan->traces, feed->trace) : NULL;
    g_autofree char *name = g_strconcat(command->text, "/", source->spec->name, NULL);

    source->spikes = spikes_of_source(engine->plan->setup, command->text, source->spec->name,
                                      command->origin_ns);
    flow_arrivals_init(&source->arrivals, feed, trace, source->spikes,
                       draw_stream(engine->plan->setup->seed, name, "arrivals"),
                       command->origin_ns);
    source->expired = source->beginning = source->arrivals;
    source->bytes = feed->tuple_bytes;
    source->job->counted |= feed->counted;
}

static void open_queue(FlowVertex *vertex)
{
    if (vertex->stage_count > 0)
        return;
    vertex->stage_count = 1;
    vertex->stages = g_new(FlowStage, 1);
    flow_stage_init(vertex->stages, vertex, ORCA_NO_INDEX);
    vertex->stages->room = vertex->spec->queue;
    vertex->queues = g_array_new(FALSE, TRUE, sizeof(FlowQueue));
    g_array_set_size(vertex->queues, vertex->unit->parallelism);
}

static void open_vertex(FlowJob *job, uint32_t index, uint32_t task, const OrcaCommand *command)
{
    const OrcaVertex *spec = &job->graph->vertices[index];
    FlowVertex *vertex = &job->vertices[index];

    *vertex = (FlowVertex){
        .spec = spec,
        .job = job,
        .unit = &job->units[spec->unit],
        .task = task,
        .saved_bytes = -1,
        .cost_s = distribution_mean_ns(&spec->cost) / NS_PER_S,
        .cost_variance = spec->cost_field != ORCA_NO_INDEX ? 1 : relative_variance(&spec->cost),
        .wait_s = distribution_mean_ns(&spec->wait) / NS_PER_S,
        .wait_variance = relative_variance(&spec->wait),
        .selectivity = g_new(double, spec->output_count),
        .port_shares = g_new0(double, spec->input_count),
    };
    if (vertex->cost_s + vertex->wait_s > 0)
        vertex->time_variance = (vertex->cost_variance * vertex->cost_s * vertex->cost_s +
                                 vertex->wait_variance * vertex->wait_s * vertex->wait_s) /
                                pow(vertex->cost_s + vertex->wait_s, 2);
    for (uint32_t port = 0; port < spec->output_count; port++)
        vertex->selectivity[port] = spec->selectivity / spec->output_count;

    if (spec->feed != NULL) {
        open_log(vertex, command);
        flow_log_open(vertex);
        if (command->blob != NULL || command->as_of_ns > command->origin_ns)
            flow_replay_open(vertex, command);
    }
    if (spec->imports != NULL)
        open_queue(vertex);
    if (spec->exports != NULL)
        vertex->connections = g_array_new(FALSE, FALSE, sizeof(FlowConnection));
}

FlowJob *flow_job_new(FlowEngine *engine, FlowSite *site, const OrcaCommand *command)
{
    const OrcaGraph *graph = command->graph;
    FlowJob *job = g_new(FlowJob, 1);

    *job = (FlowJob){
        .engine = engine,
        .site = site,
        .name = g_strdup(command->name),
        .graph = orca_graph_ref(command->graph),
        .vertices = g_new0(FlowVertex, graph->vertex_count),
        .units = g_new0(FlowUnit, graph->unit_count),
        .sampled_ns = -1,
        .noise = draw_stream(engine->plan->setup->seed, command->name, "sampling"),
    };
    for (uint32_t index = 0; index < graph->unit_count; index++) {
        const OrcaUnit *spec = &graph->units[index];
        FlowUnit *unit = &job->units[index];

        unit->parallelism = spec->parallelism;
        unit->generation = orca_platform_rebalances(site->platform) ? 1 : 0;
        unit->members = unit->generation == 0 ? spec->parallelism : 0;
        unit->slots = g_array_new(FALSE, TRUE, sizeof(FlowSlot));
        g_array_set_size(unit->slots, spec->parallelism);
        for (uint32_t task = 0; task < spec->vertex_count; task++)
            open_vertex(job, spec->vertices[task], task, command);
    }
    for (uint32_t index = 0; index < graph->edge_count; index++) {
        FlowVertex *to = &job->vertices[graph->edges[index].to];

        if (!graph->edges[index].direct) {
            open_queue(to);
            to->stages->edge_count++;
        }
    }
    flow_windows_open(job);
    flow_region_add(job);
    return job;
}

static void close_vertex(FlowVertex *vertex)
{
    for (uint32_t i = 0; i < vertex->stage_count; i++)
        flow_stage_clear(&vertex->stages[i]);
    g_clear_pointer(&vertex->connections, g_array_unref);
    g_clear_pointer(&vertex->queues, g_array_unref);
    g_clear_pointer(&vertex->selectivities, g_hash_table_unref);
    g_clear_pointer(&vertex->state, g_bytes_unref);
    flow_window_clear(&vertex->window);
    g_clear_pointer(&vertex->window.panes, g_array_unref);
    g_free(vertex->stages);
    g_free(vertex->partitions);
    g_free(vertex->filled_owners);
    g_free(vertex->selectivity);
    g_free(vertex->port_shares);
    g_free(vertex->group_shares);
    g_free(vertex->spikes);
}

static void forget_imports(const FlowJob *importer, FlowJob *exporter)
{
    for (uint32_t index = 0; index < exporter->graph->vertex_count; index++) {
        GArray *connections = exporter->vertices[index].connections;
        for (guint i = connections != NULL ? connections->len : 0; i-- > 0;) {
            if (g_array_index(connections, FlowConnection, i).importer->job == importer)
                g_array_remove_index(connections, i);
        }
    }
}

void flow_job_free(FlowJob *job)
{
    flow_checkpoint_end(job);
    FOR_EACH (FlowJob, other, job->region->jobs)
        forget_imports(job, other);
    flow_forget_keys(job->region);
    flow_region_remove(job);
    for (uint32_t index = 0; index < job->graph->vertex_count; index++)
        close_vertex(&job->vertices[index]);
    for (uint32_t index = 0; index < job->graph->unit_count; index++) {
        g_array_unref(job->units[index].slots);
        g_free(job->units[index].shards);
    }
    orca_graph_unref(job->graph);
    g_free(job->vertices);
    g_free(job->units);
    g_free(job->name);
    g_free(job);
}

void flow_job_route(FlowJob *job, const OrcaCommand *command)
{
    const OrcaUnit *spec = &job->graph->units[command->unit];
    FlowUnit *unit = &job->units[command->unit];
    gboolean resized = command->parallelism != unit->parallelism;

    flow_region_touch(job->region);
    unit->parallelism = command->parallelism;
    g_array_set_size(unit->slots, MAX(unit->slots->len, unit->parallelism));
    flow_unit_follow_route(unit, command);
    for (uint32_t task = 0; task < spec->vertex_count; task++) {
        FlowVertex *vertex = &job->vertices[spec->vertices[task]];

        if (vertex->spec->feed != NULL && (resized || unit->shards != NULL))
            flow_log_follow_owners(vertex);
        else if (vertex->queues != NULL)
            g_array_set_size(vertex->queues, unit->slots->len);
    }
}

void flow_forget_keys(FlowRegion *region)
{
    FOR_EACH (FlowJob, job, region->jobs) {
        for (uint32_t index = 0; index < job->graph->vertex_count; index++) {
            g_clear_pointer(&job->vertices[index].group_shares, g_free);
            job->vertices[index].window.earlier = NULL;
        }
    }
}

void flow_job_connect(FlowVertex *exporter, FlowVertex *importer, gboolean lossy)
{
    FlowConnection connection = {importer, lossy,
                                 exporter->job->site != importer->job->site
                                     ? flow_wan_stream_open(exporter, importer)
                                     : NULL};

    flow_region_merge(exporter->job->region, importer->job->region);
    g_array_append_val(exporter->connections, connection);
    flow_examples_forget(importer->job);
}

void flow_job_disconnect(FlowVertex *exporter, const FlowVertex *importer)
{
    flow_region_touch(exporter->job->region);
    for (guint i = exporter->connections->len; i-- > 0;) {
        const FlowConnection *connection = &g_array_index(exporter->connections, FlowConnection, i);

        if (connection->importer != importer)
            continue;
        if (connection->wan_stream != NULL)
            flow_wan_stream_close(connection->wan_stream);
        g_array_remove_index(exporter->connections, i);
    }
    flow_forget_keys(exporter->job->region);
}

gboolean flow_job_is_steady(const FlowJob *job)
{
    for (uint32_t index = 0; index < job->graph->vertex_count; index++) {
        const FlowVertex *vertex = &job->vertices[index];
        const OrcaFeed *feed = vertex->spec->feed;

        if (feed != NULL && (feed->trace != NULL || vertex->spikes != NULL || feed->counted))
            return FALSE;
    }
    return TRUE;
}

double flow_job_offered(const FlowJob *job)
{
    double offered = 0;

    for (uint32_t index = 0; index < job->graph->vertex_count; index++) {
        if (job->vertices[index].spec->feed != NULL)
            offered += flow_arrivals_total(&job->vertices[index].arrivals, job->engine->now_ns);
    }
    return offered;
}

double flow_job_close_books(const FlowJob *job)
{
    double pending = 0;

    for (uint32_t index = 0; index < job->graph->vertex_count; index++) {
        const FlowVertex *vertex = &job->vertices[index];

        job->engine->stats->books.created += vertex->window.unsent;
        pending += vertex->window.unsent;
        flow_warn_of_late_results(vertex);
        for (uint32_t i = 0; i < vertex->stage_count; i++)
            pending += vertex->stages[i].level + vertex->stages[i].offline_level +
                       flow_alignment_tuples(&vertex->stages[i]);
    }
    return pending;
}

static gboolean has_drained(const FlowVertex *vertex)
{
    for (uint32_t i = 0; i < vertex->stage_count; i++) {
        if (vertex->stages[i].level + vertex->stages[i].offline_level +
                flow_alignment_tuples(&vertex->stages[i]) >
            0)
            return FALSE;
    }
    for (uint32_t replica = 0; replica < vertex->unit->parallelism; replica++) {
        if (flow_is_member(vertex->unit, replica) && flow_slot(vertex->unit, replica)->pe == NULL)
            return FALSE;
    }
    if (vertex->unit->assigned_in != vertex->unit->generation)
        return FALSE;
    return vertex->spec->feed != NULL ? vertex->arrivals.ended : vertex->spec->imports == NULL;
}

static gboolean has_finished(const FlowPe *pe)
{
    for (uint32_t i = 0; i < pe->task_count; i++) {
        if (!pe->job->vertices[pe->samples[i].vertex].finished)
            return FALSE;
    }
    return TRUE;
}

void flow_job_report_finished(FlowJob *job)
{
    const OrcaGraph *graph = job->graph;

    for (uint32_t index = 0; index < graph->vertex_count; index++)
        job->vertices[index].finished = has_drained(&job->vertices[index]);
    FOR_EACH_IN (FlowVertex, vertex, job->vertices, graph->vertex_count) {
        vertex->finished = vertex->finished && flow_panes_finish(vertex);
        FOR_EACH_IN (const OrcaEdge, edge, graph->edges + vertex->spec->first_edge,
                     vertex->spec->edge_count)
            job->vertices[edge->to].finished &= vertex->finished;
    }

    FOR_EACH (FlowPe, pe, job->region->pes) {
        if (pe->job == job && !pe->finished && has_finished(pe)) {
            pe->finished = TRUE;
            flow_report(pe, (OrcaInput){ORCA_INPUT_PE_FINISHED,
                                        .generation = job->units[pe->unit].generation});
        }
    }
}
