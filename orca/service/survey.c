/* A job's epoch as one array. It is worked out when a policy asks, and once. */
#include "orca/service/state.h"

/* Passing tuples on takes some time for real, even in an operator that does nothing. */
#define FREE_BUSY_SHARE 0.05

static Total total_of(const ReplicaSet *set, OrcaBuiltin builtin, int32_t port)
{
    MetricKey key = {orca_builtin_names[builtin], (int)builtin, port};
    Total total = {0};

    orca_total_add(&total, set, ORCA_ALL_REPLICAS, &key);
    orca_total_finish(&total, &key);
    return total;
}

/* Shares of an epoch. */
typedef struct {
    double busy;
    double blocked;
    double cpu;
} Shares;

static inline Shares shares_of(const ReplicaSet *set, uint32_t index)
{
    if (index >= set->parallelism)
        return (Shares){NAN, NAN, NAN};

    const Replica *replica = &set->items[index];
    return (Shares){meter_rate(replica, &replica->meters[ORCA_BUSY_S], TRUE),
                    meter_rate(replica, &replica->meters[ORCA_BLOCKED_S], TRUE),
                    meter_rate(replica, &replica->meters[ORCA_CPU_S], TRUE)};
}

static double higher_or_nan(double a, double b)
{
    return isnan(a) || a > b ? a : b;
}

/* A PE is as busy, or as blocked, as the thread of it that is most so. */
static Shares shares_of_fused(const Job *job, const OrcaUnit *unit, uint32_t replica)
{
    Shares pe = {0};

    for (uint32_t lane = 0; lane < unit->lane_count; lane++) {
        Shares sum = {0};
        for (uint32_t i = 0; i < unit->vertex_count; i++) {
            if (job->graph->vertices[unit->vertices[i]].lane != lane)
                continue;

            Shares own = shares_of(&job->vertices[unit->vertices[i]].replicas, replica);
            sum = (Shares){sum.busy + own.busy, sum.blocked + own.blocked, sum.cpu + own.cpu};
        }
        pe = (Shares){higher_or_nan(pe.busy, sum.busy), higher_or_nan(pe.blocked, sum.blocked),
                      pe.cpu + sum.cpu};
    }
    return pe;
}

static void survey_unit(Job *job, uint32_t index)
{
    const OrcaUnit *spec = &job->graph->units[index];
    Unit *unit = &job->units[index];
    const ReplicaSet *first = &job->vertices[spec->vertices[0]].replicas;
    double busy = 0;
    double busiest = 0;
    double cpu = 0;
    double blocked = 0;
    uint32_t counted = 0;
    uint32_t pending = 0;

    for (uint32_t replica = 0; replica < unit->parallelism; replica++) {
        const Entity *pe = g_ptr_array_index(unit->pes, replica);

        pending += pe->phase == ORCA_PHASE_WAITING && pe->host == NULL;
        if (first->rebalances && pe->phase != ORCA_PHASE_RUNNING)
            continue;

        Shares shares = spec->vertex_count == 1 ? shares_of(first, replica)
                                                : shares_of_fused(job, spec, replica);
        counted++;
        busy += shares.busy;
        busiest = MAX(busiest, shares.busy);
        blocked += shares.blocked;
        cpu += shares.cpu;
    }
    unit->costs |= busiest > FREE_BUSY_SHARE;

    for (uint32_t i = 0; i < spec->vertex_count; i++) {
        OrcaStage *stage = &job->vertices[spec->vertices[i]].stage;
        stage->parallelism = unit->parallelism;
        stage->min_parallelism = spec->min_parallelism;
        stage->max_parallelism = spec->max_parallelism;
        stage->scalable = i == 0 && unit->costs && spec->min_parallelism < spec->max_parallelism;
        stage->busy = counted > 0 ? busy / counted : NAN;
        stage->busiest = isnan(stage->busy) ? NAN : busiest;
        stage->cpu = counted > 0 ? cpu / counted : NAN;
        stage->blocked = counted > 0 ? blocked / counted : NAN;
        stage->running = unit->running;
        stage->pending = pending;
        stage->cpu_request = spec->request_millicores / 1000.0;
    }
}

static gboolean is_complete(const ReplicaSet *set, const Unit *unit)
{
    if (set->parallelism != unit->parallelism ||
        (unit->running != unit->parallelism && !set->rebalances))
        return FALSE;
    for (const Replica *replica = set->items; replica < set->items + set->parallelism; replica++) {
        const Entity *pe = g_ptr_array_index(unit->pes, (guint)(replica - set->items));

        /* One that is on its way will change the others' load. One that is down or pending won't.
         */
        if (replica->absent && pe->phase != ORCA_PHASE_STARTING &&
            (pe->phase != ORCA_PHASE_WAITING || pe->host == NULL))
            continue;
        if (replica->absent || !replica->fresh || replica->previous_ns <= unit->changed_ns ||
            replica->previous_ns < replica->started_ns)
            return FALSE;
    }
    return TRUE;
}

/* Every reader of a port gets all of it, except in a foreign job whose source is chained to an
 * operator for each. That world counts such edges as ports. */
static double sent_on(const Job *job, uint32_t index)
{
    const OrcaEdge *edge = &job->graph->edges[index];
    const OrcaVertex *spec = &job->graph->vertices[edge->from];
    const Vertex *sender = &job->vertices[edge->from];

    if (spec->output_count > 1)
        return total_of(&sender->replicas, ORCA_TUPLES_OUT, (int32_t)edge->from_port).rate_per_s;
    if (spec->edge_count == 1)
        return sender->stage.out_per_s;

    int32_t port = (int32_t)(index - spec->first_edge);
    double own_per_s = total_of(&sender->replicas, ORCA_TUPLES_OUT, port).rate_per_s;
    return isnan(own_per_s) ? sender->stage.out_per_s : own_per_s;
}

/* A ratio is kept through epochs in which its sender had no input to show it by. */
static double follow_inflows(const Job *job, const Vertex *vertex)
{
    double demand_per_s = 0;

    for (guint i = 0; i < vertex->inflows->len; i++) {
        OrcaInflow *inflow = &g_array_index(vertex->inflows, OrcaInflow, i);
        const Vertex *sender = &job->vertices[inflow->from];
        double sent_per_s = sent_on(job, g_array_index(vertex->inflow_edges, uint32_t, i));

        if (sender->stage.in_per_s > 0 && !isnan(sent_per_s))
            inflow->ratio = sent_per_s / sender->stage.in_per_s;
        if (sender->stage.demand_per_s != 0)
            demand_per_s += sender->stage.demand_per_s * inflow->ratio;
    }
    return demand_per_s;
}

static void survey_source(OrcaStage *stage, const ReplicaSet *set, const OrcaVertex *spec)
{
    Total backlog = replicas_total(set, ORCA_BACKLOG);

    if (isnan(stage->in_per_s) || spec->input_count == 0)
        stage->in_per_s = stage->out_per_s;
    stage->offered_per_s = replicas_total(set, ORCA_TUPLES_OFFERED).rate_per_s;
    stage->backlog = backlog.value;
    stage->backlog_growth_per_s = backlog.rate_per_s;

    stage->demand_per_s = stage->in_per_s;
    if (spec->feed != NULL && !isnan(stage->offered_per_s))
        stage->demand_per_s = stage->offered_per_s;
    else if (!isnan(backlog.rate_per_s) && !isnan(stage->in_per_s))
        stage->demand_per_s = fmax(0, stage->in_per_s + backlog.rate_per_s);
}

/* A unit is bound by the key groups and partitions of any operator in it. */
static void survey_shards(const Job *job, OrcaStage *stage, const OrcaVertex *spec)
{
    const OrcaUnit *unit = &job->graph->units[spec->unit];

    stage->key_groups = spec->keyed ? spec->key_groups : 0;
    stage->partitions = spec->feed != NULL && spec->feed->partitioned ? spec->feed->partitions : 0;
    for (uint32_t i = 1; unit->vertices[0] == stage->index && i < unit->vertex_count; i++) {
        const OrcaVertex *fused = &job->graph->vertices[unit->vertices[i]];
        if (stage->key_groups == 0 && fused->keyed)
            stage->key_groups = fused->key_groups;
    }
}

static double lag_of(const Vertex *source)
{
    MetricKey key = {"lag", -1, -1};
    Total total = {0};

    log_offsets_add(&total, &source->log, &source->replicas, &key);
    orca_total_finish(&total, &key);
    return total.value;
}

static void survey_vertex(Job *job, uint32_t index)
{
    const OrcaVertex *spec = &job->graph->vertices[index];
    Vertex *vertex = &job->vertices[index];
    const ReplicaSet *set = &vertex->replicas;
    OrcaStage *stage = &vertex->stage;
    gboolean last = spec->edge_count == 0;

    stage->id = vertex->entity->id;
    stage->index = index;
    stage->name = spec->name;
    stage->inflow_count = vertex->inflows->len;
    stage->inflows = (const OrcaInflow *)vertex->inflows->data;
    survey_shards(job, stage, spec);

    stage->in_per_s = replicas_total(set, ORCA_TUPLES_IN).rate_per_s;
    stage->out_per_s = replicas_total(set, ORCA_TUPLES_OUT).rate_per_s;
    stage->queue_size = replicas_total(set, ORCA_QUEUE_SIZE).value;
    stage->latency_mean_s = last ? total_of(set, ORCA_LATENCY_MEAN_S, -1).value : NAN;
    stage->latency_p99_s = last ? total_of(set, ORCA_LATENCY_P99_S, -1).value : NAN;
    if (stage->inflow_count == 0) {
        survey_source(stage, set, spec);
    } else {
        stage->offered_per_s = stage->backlog = stage->backlog_growth_per_s = NAN;
        stage->demand_per_s = follow_inflows(job, vertex);
    }
    stage->complete = is_complete(set, unit_of(job, index)) &&
                      (!isnan(stage->in_per_s) || stage->parallelism == 0);
    stage->lag = spec->feed != NULL ? lag_of(vertex) : NAN;
}

static void survey_job(Job *job)
{
    OrcaSurvey *survey = &job->survey;

    *survey = (OrcaSurvey){.job = job->entity->id,
                           .complete = job->rescales == 0 && job->state == JOB_LIVE,
                           .changed_ns = job->changed_ns,
                           .latency_p99_s = NAN,
                           .count = job->graph->vertex_count,
                           .stages = job->stages};
    for (uint32_t i = 0; i < job->graph->unit_count; i++)
        survey_unit(job, i);
    for (uint32_t i = 0; i < survey->count; i++) {
        const OrcaStage *stage = job->stages[i];
        survey_vertex(job, i);
        survey->complete = survey->complete && stage->complete;
        survey->sampled_ns = MAX(survey->sampled_ns, job->vertices[i].replicas.clock_ns);
        survey->latency_p99_s = fmax(survey->latency_p99_s, stage->latency_p99_s);
        if (job->graph->vertices[i].feed != NULL) {
            survey->backlog += stage->backlog;
            survey->lag += stage->lag;
        }
    }
    job->surveyed = TRUE;
}

const OrcaSurvey *service_survey(Orca *orca, OrcaId id)
{
    static const OrcaStage *const no_stages[] = {NULL};
    static const OrcaSurvey nothing = {
        .backlog = NAN, .latency_p99_s = NAN, .stages = no_stages, .lag = NAN};
    OrcaService *service = service_of(orca);
    const Entity *entity = service_entity(service, id);

    service_expect_polls(service);
    service->reads_metrics = TRUE;
    if (entity == NULL || entity->kind != ORCA_JOB || entity->gone)
        return &nothing;
    if (!entity->job->surveyed)
        survey_job(entity->job);
    return &entity->job->survey;
}
