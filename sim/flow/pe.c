/* One incarnation of a PE, from its start to its retirement or death. */
#include "sim/flow/pe.h"

#include "sim/flow/checkpoint.h"
#include "sim/flow/credits.h"
#include "sim/flow/demands.h"
#include "sim/flow/engine.h"
#include "sim/flow/example_tuples.h"
#include "sim/flow/metrics.h"
#include "sim/flow/panes.h"
#include "sim/flow/queues.h"
#include "sim/flow/rebalance.h"
#include "sim/flow/region.h"
#include "sim/flow/replay.h"

static FlowVertex *vertex_of(const FlowPe *pe, uint32_t task)
{
    return &pe->job->vertices[pe->job->graph->units[pe->unit].vertices[task]];
}

static FlowSlot *slot_of(const FlowPe *pe)
{
    return flow_slot(&pe->job->units[pe->unit], pe->replica);
}

void flow_pe_start(FlowJob *job, FlowHost *host, const OrcaCommand *command)
{
    const OrcaUnit *unit = &job->graph->units[command->unit];
    GPtrArray *pes = job->site->pes;
    FlowPe *pe = g_new(FlowPe, 1);

    *pe = (FlowPe){
        .job = job,
        .host = host,
        .number = command->pe,
        .incarnation = command->incarnation,
        .unit = command->unit,
        .replica = command->replica,
        .task_count = unit->vertex_count,
        .tasks = g_new0(FlowTask, unit->vertex_count),
        .samples = g_new0(OrcaSample, unit->vertex_count),
        .lanes = g_new0(FlowClaim, unit->lane_count),
    };
    if (pe->number >= pes->len)
        g_ptr_array_set_size(pes, (int)pe->number + 1);
    pes->pdata[pe->number] = pe;
    if (host->pes == NULL)
        host->pes = g_ptr_array_new();
    g_ptr_array_add(host->pes, pe);
    flow_report(pe, (OrcaInput){.kind = ORCA_INPUT_PE_READY});
}

/* Others on a crowded pool have to find their share again, and whether it still is crowded. */
static void touch_claimants(const FlowPool *pool, gboolean joining)
{
    if (pool->claims == NULL || pool->claims->len + (joining ? 1 : 0) <= pool->servers)
        return;
    FOR_EACH (FlowClaim, claim, pool->claims)
        flow_region_touch(claim->job->region);
}

static void join(FlowPool *pool, FlowClaim *claim, FlowJob *job)
{
    if (claim->pool != NULL)
        return;
    if (!flow_pool_is_crowded(pool))
        touch_claimants(pool, TRUE);
    flow_pool_join(pool, claim, job);
}

static void leave(FlowClaim *claim)
{
    if (claim->pool != NULL)
        touch_claimants(claim->pool, FALSE);
    flow_pool_leave(claim);
}

void flow_pe_restore(FlowPe *pe, uint32_t task, GBytes *blob)
{
    FlowVertex *vertex = vertex_of(pe, task);
    uint32_t tag = (uint32_t)(vertex - pe->job->vertices);
    FlowModel *model = pe->tasks[task].model;

    if (vertex->spec->feed != NULL)
        flow_replay_source(vertex, blob);
    if (vertex->window.panes != NULL)
        flow_panes_restore(vertex, tag, blob);
    if (model != NULL) {
        flow_model_restore(model, tag, blob);
        flow_examples_follow(vertex, model);
    }
}

static void open_task(FlowPe *pe, uint32_t index, GBytes *blob)
{
    FlowVertex *vertex = vertex_of(pe, index);
    const OrcaVertex *spec = vertex->spec;
    const OrcaPlatform *platform = pe->job->site->platform;
    FlowTask *task = &pe->tasks[index];

    if (vertex->cost_s + platform->send_cost_ns + platform->receive_cost_ns > 0)
        join(&pe->host->cores, &pe->lanes[spec->lane], pe->job);
    task->service = &task->own_claim;
    for (uint32_t i = 0; i < index; i++) {
        if (vertex_of(pe, i)->spec->lane == spec->lane &&
            vertex_of(pe, i)->spec->service == spec->service)
            task->service = pe->tasks[i].service;
    }
    if (spec->service != ORCA_NO_INDEX)
        join(&pe->job->engine->services[spec->service], task->service, pe->job);
    if (vertex->queues != NULL)
        flow_queue(vertex, pe->replica)->credit = 0;
    if (spec->input_count > 1 || spec->output_count > 1)
        task->port_totals = g_new0(double, 2 * ((size_t)spec->input_count + spec->output_count));
    if (flow_kind_has_model(spec->kind)) {
        FlowModelConfig config = flow_model_config(vertex, pe->replica, vertex->unit->parallelism);
        task->model = flow_model_open(&config);
    }
    flow_pe_restore(pe, index, blob);
    if (task->port_totals != NULL || (task->model != NULL && flow_model_has_metrics(task->model)))
        task->readings = g_array_new(FALSE, FALSE, sizeof(OrcaReading));
}

void flow_pe_run(FlowPe *pe, GBytes *blob)
{
    flow_region_touch(pe->job->region);
    pe->running = TRUE;
    pe->paused = pe->job->units[pe->unit].generation != 0;
    pe->started_ns = pe->job->engine->now_ns;
    *slot_of(pe) = (FlowSlot){.pe = pe};
    for (uint32_t i = 0; i < pe->task_count; i++)
        open_task(pe, i, blob);
    flow_samples_init(pe);
}

void flow_pe_count_sinks(const FlowPe *pe)
{
    double tuples = 0;
    guint job = 0;

    if (!pe->running || !pe->job->graph->recovery.writes_at_once)
        return;
    g_ptr_array_find(pe->job->site->jobs, pe->job, &job);
    flow_region_refresh(pe->job->region);
    for (uint32_t i = 0; i < pe->task_count; i++)
        tuples += vertex_of(pe, i)->spec->kind->role == ORCA_ROLE_SINK ? pe->tasks[i].total.in : 0;

    SinkCount count = {pe->job->site->number, job, pe->started_ns, (uint64_t)llround(tuples)};
    g_array_append_val(pe->job->engine->sink_counts, count);
}

static void flow_pe_free(FlowPe *pe)
{
    if (pe->running) {
        flow_credits_withdraw(pe);
        slot_of(pe)->pe = NULL;
    }
    for (uint32_t lane = 0; lane < pe->job->graph->units[pe->unit].lane_count; lane++)
        leave(&pe->lanes[lane]);
    for (uint32_t i = 0; i < pe->task_count; i++) {
        FlowTask *task = &pe->tasks[i];
        leave(&task->own_claim);
        g_clear_pointer(&task->model, flow_model_free);
        g_clear_pointer(&task->readings, g_array_unref);
        g_free(task->port_totals);
    }
    g_ptr_array_remove(pe->host->pes, pe);
    pe->job->site->pes->pdata[pe->number] = NULL;
    g_free(pe->tasks);
    g_free(pe->samples);
    g_free(pe->lanes);
    g_free(pe);
}

/* A link is closed from both ends, or when the death of one is detected. */
static gboolean has_dead_peer(const FlowPe *pe)
{
    const FlowJob *job = pe->job;

    FOR_EACH_IN (const OrcaEdge, edge, job->graph->edges, job->graph->edge_count) {
        uint32_t from = job->graph->vertices[edge->from].unit;
        uint32_t to = job->graph->vertices[edge->to].unit;

        if (!pe->running || (from == pe->unit) == (to == pe->unit))
            continue;
        FOR_EACH_VALUE (FlowSlot, slot, job->units[from == pe->unit ? to : from].slots) {
            if (slot->pe == NULL && slot->failed && slot->linked)
                return TRUE;
        }
    }
    return FALSE;
}

/* Its queued tuples stay with their stage, so the state blob has only its operators' shared
 * state. */
void flow_pe_retire(FlowPe *pe)
{
    if (pe->hung || has_dead_peer(pe)) {
        flow_region_touch(pe->job->region);
        pe->retiring = TRUE;
        return;
    }

    GByteArray *state = g_byte_array_new();
    flow_sample_job(pe->job);
    flow_pe_count_sinks(pe);
    flow_region_touch(pe->job->region);
    for (uint32_t i = 0; i < pe->task_count; i++) {
        if (pe->tasks[i].model != NULL)
            flow_model_save(pe->tasks[i].model, pe->job->graph->units[pe->unit].vertices[i], state);
        flow_checkpoint_add_delivered(pe, i, pe->tasks[i].total.in, state);
    }

    g_autoptr(GBytes) blob = g_byte_array_free_to_bytes(state);
    flow_report(pe, (OrcaInput){.kind = ORCA_INPUT_PE_RETIRED, .blob = blob});
    flow_pe_free(pe);
}

void flow_pes_retry(FlowJob *job)
{
    FOR_EACH_IN (const FlowUnit, unit, job->units, job->graph->unit_count) {
        FOR_EACH_VALUE (FlowSlot, slot, unit->slots) {
            if (slot->pe != NULL)
                flow_pe_answer_revoke(slot->pe);
            if (slot->pe != NULL && slot->pe->retiring)
                flow_pe_retire(slot->pe);
        }
    }
}

static gboolean is_standby(const FlowPe *pe)
{
    return !pe->running && pe->replica < pe->job->units[pe->unit].parallelism &&
           slot_of(pe)->pe != NULL;
}

/* Of what the running replicas of an operator hold. */
static double share_of_state(const FlowPe *pe, uint32_t task)
{
    double all = 0;

    FOR_EACH_VALUE (FlowSlot, slot, pe->job->units[pe->unit].slots)
        all += slot->pe != NULL ? slot->pe->tasks[task].share : 0;
    return all > 0 ? pe->tasks[task].share / all : 0;
}

void flow_pe_kill(FlowPe *pe)
{
    flow_pe_count_sinks(pe);
    flow_region_touch(pe->job->region);
    for (uint32_t i = 0; !is_standby(pe) && i < pe->task_count; i++) {
        FlowVertex *vertex = vertex_of(pe, i);

        if (vertex->window.panes != NULL && pe->running)
            flow_panes_lose(vertex, share_of_state(pe, i));
        if (vertex->queues == NULL)
            continue;

        FlowQueue *queue = flow_queue(vertex, pe->replica);
        double lost = pe->running ? queue->level : 0;
        double left = vertex->spec->queue * flow_credits_in_use(vertex, NULL) - lost;

        pe->job->engine->stats->books.lost += lost;
        queue->level -= lost;
        flow_credits_lose(vertex->stages, lost);
        queue->died_ns = pe->job->engine->now_ns;
        queue->credit = pe->running && left > 1e-6 ? left : 0;
        flow_stage_add_up(vertex->stages);
    }
    flow_pe_free(pe);
}

void flow_lose_handover(FlowJob *job, const OrcaCommand *run)
{
    const OrcaUnit *unit = &job->graph->units[run->unit];

    flow_region_refresh(job->region);
    flow_region_touch(job->region);
    for (uint32_t i = 0; i < unit->vertex_count; i++) {
        FlowVertex *vertex = &job->vertices[unit->vertices[i]];

        if (vertex->queues == NULL || run->replica >= vertex->queues->len)
            continue;
        job->engine->stats->books.lost += flow_queue(vertex, run->replica)->level;
        flow_queue(vertex, run->replica)->level = 0;
        flow_stage_add_up(vertex->stages);
    }
}

void flow_pe_crash(FlowPe *pe)
{
    flow_region_touch(pe->job->region);
    flow_stats_failure(pe->job->engine->stats, pe->job->engine->now_ns);
    if (pe->replica < pe->job->units[pe->unit].parallelism && !is_standby(pe))
        slot_of(pe)->failed = TRUE;
    flow_pe_kill(pe);
}

void flow_pe_control(FlowPe *pe, const OrcaCommand *command)
{
    FlowVertex *vertex = &pe->job->vertices[command->vertex];
    FlowTask *task = &pe->tasks[vertex->task];
    OrcaInput done = {.kind = ORCA_INPUT_CONTROL_DONE, .control = command->control};

    flow_region_touch(pe->job->region);
    if (task->model != NULL) {
        flow_query_model(vertex, task);
        done.accepted = flow_model_control(task->model, command->name, command->text);
        flow_examples_follow(vertex, task->model);
    } else if (vertex->spec->kind->control != NULL && pe->running) {
        flow_refuse(pe->job->engine, vertex->spec,
                    "has no flow model, so the flow engine cannot tell what the command '%s' "
                    "would do to it",
                    command->name);
    }
    flow_report(pe, done);
}
