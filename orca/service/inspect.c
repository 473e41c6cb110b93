/* Answers a policy's questions about the logical and the physical graph. */
#include "orca/service/state.h"

static GArray *ids_new(void)
{
    return g_array_new(TRUE, FALSE, sizeof(OrcaId));
}

static void ids_add(GArray *ids, const Entity *entity)
{
    g_array_append_val(ids, entity->id);
}

static int compare_ids(const void *left, const void *right)
{
    return (*(const OrcaId *)left > *(const OrcaId *)right) -
           (*(const OrcaId *)left < *(const OrcaId *)right);
}

static void ids_sort_unique(GArray *ids)
{
    guint kept = 0;

    g_array_sort(ids, compare_ids);
    for (guint i = 0; i < ids->len; i++) {
        if (kept == 0 || g_array_index(ids, OrcaId, i) != g_array_index(ids, OrcaId, kept - 1))
            g_array_index(ids, OrcaId, kept++) = g_array_index(ids, OrcaId, i);
    }
    g_array_set_size(ids, kept);
}

static const OrcaId *ids_lend(OrcaService *service, GArray *ids)
{
    return service_lend(service, g_array_free(ids, FALSE));
}

/* Whether the composite `inner` is `composite` or lies in it. */
gboolean service_within(const OrcaGraph *graph, uint32_t inner, uint32_t composite)
{
    while (inner != ORCA_NO_INDEX && inner != composite)
        inner = graph->composites[inner].parent;
    return inner != ORCA_NO_INDEX;
}

/* Whether a job, composite, PE or operator has the operator `vertex` of its job in it. */
static gboolean holds(const Entity *entity, uint32_t vertex)
{
    const OrcaGraph *graph = entity->job->graph;

    switch (entity->kind) {
    case ORCA_OPERATOR:
        return entity->index == vertex;
    case ORCA_PE:
        return entity->index == graph->vertices[vertex].unit;
    case ORCA_COMPOSITE:
        return service_within(graph, graph->vertices[vertex].composite, entity->index);
    default:
        return TRUE;
    }
}

static gboolean touches_unit(const Entity *entity, uint32_t unit)
{
    const OrcaUnit *spec = &entity->job->graph->units[unit];

    for (uint32_t i = 0; i < spec->vertex_count; i++) {
        if (holds(entity, spec->vertices[i]))
            return TRUE;
    }
    return FALSE;
}

/* The units to look through: an operator or a PE has just one. */
static uint32_t unit_range(const Entity *entity, uint32_t *end)
{
    const OrcaGraph *graph = entity->job->graph;
    uint32_t first = 0;

    *end = graph->unit_count;
    if (entity->kind == ORCA_OPERATOR || entity->kind == ORCA_PE) {
        first = entity->kind == ORCA_PE ? entity->index : graph->vertices[entity->index].unit;
        *end = first + 1;
    }
    return first;
}

static void add_pe(GArray *ids, OrcaKind kind, const Entity *pe)
{
    if (kind == ORCA_PE)
        ids_add(ids, pe);
    else if (pe->host != NULL)
        ids_add(ids, pe->host);
}

static void add_physical(GArray *ids, OrcaKind kind, const Entity *of)
{
    uint32_t end = 0;

    if (of->kind == ORCA_PE) {
        add_pe(ids, kind, of);
        return;
    }
    for (uint32_t unit = unit_range(of, &end); unit < end; unit++) {
        const Unit *state = &of->job->units[unit];
        if (!touches_unit(of, unit))
            continue;
        for (uint32_t replica = 0; replica < state->parallelism; replica++)
            add_pe(ids, kind, g_ptr_array_index(state->pes, replica));
    }
}

/* Those of a composite are the ones inside it; those of anything else enclose its operators. */
static void add_composites(GArray *ids, const Entity *of)
{
    const OrcaGraph *graph = of->job->graph;

    for (uint32_t i = 0; of->kind == ORCA_COMPOSITE && i < graph->composite_count; i++) {
        if (i != of->index && service_within(graph, i, of->index))
            ids_add(ids, of->job->composites[i]);
    }
    for (uint32_t i = 0; of->kind != ORCA_COMPOSITE && i < graph->vertex_count; i++) {
        uint32_t around = holds(of, i) ? graph->vertices[i].composite : ORCA_NO_INDEX;
        for (; around != ORCA_NO_INDEX; around = graph->composites[around].parent)
            ids_add(ids, of->job->composites[around]);
    }
}

static void add_related(GArray *ids, OrcaKind kind, const Entity *of)
{
    if (kind == ORCA_JOB) {
        ids_add(ids, of->job->entity);
    } else if (kind == ORCA_PE || kind == ORCA_HOST) {
        add_physical(ids, kind, of);
    } else if (kind == ORCA_COMPOSITE) {
        add_composites(ids, of);
    } else if (kind == ORCA_OPERATOR) {
        for (uint32_t i = 0; i < of->job->graph->vertex_count; i++) {
            if (holds(of, i))
                ids_add(ids, of->job->vertices[i].entity);
        }
    }
}

static void add_all(const OrcaService *service, GArray *ids, OrcaKind kind)
{
    for (guint i = 0; kind == ORCA_HOST && i < service->hosts->len; i++) {
        if (g_ptr_array_index(service->hosts, i) != NULL)
            ids_add(ids, g_ptr_array_index(service->hosts, i));
    }
    for (guint i = 0; kind != ORCA_HOST && i < service->live->len; i++)
        add_related(ids, kind, ((const Job *)g_ptr_array_index(service->live, i))->entity);
}

const OrcaId *service_list(Orca *orca, OrcaKind kind, OrcaId of)
{
    OrcaService *service = service_of(orca);
    const Entity *entity = of != 0 ? service_entity(service, of) : NULL;
    gboolean on_host = entity != NULL && entity->kind == ORCA_HOST;
    GArray *ids = ids_new();

    if (of == 0)
        add_all(service, ids, kind);
    for (guint i = 0; on_host && i < entity->pes->len; i++)
        add_related(ids, kind, g_ptr_array_index(entity->pes, i));
    if (entity != NULL && !on_host && !entity->gone)
        add_related(ids, kind, entity);

    if (on_host || kind == ORCA_HOST || kind == ORCA_COMPOSITE)
        ids_sort_unique(ids);
    return ids_lend(service, ids);
}

static void add_dependencies(GArray *ids, const Config *config, bool downstream)
{
    guint count = downstream ? config->consumers->len : config->dependencies->len;

    for (guint i = 0; i < count; i++) {
        const Config *other = downstream
                                  ? g_ptr_array_index(config->consumers, i)
                                  : g_array_index(config->dependencies, Dependency, i).producer;
        if (other->job != NULL)
            ids_add(ids, other->job->entity);
    }
}

const OrcaId *service_neighbours(Orca *orca, OrcaId id, bool downstream)
{
    OrcaService *service = service_of(orca);
    const Entity *entity = service_entity(service, id);
    GArray *ids = ids_new();

    if (entity == NULL || entity->job == NULL || entity->gone)
        return ids_lend(service, ids);

    const Job *job = entity->job;
    if (entity->kind == ORCA_JOB && job->config != NULL)
        add_dependencies(ids, job->config, downstream);
    FOR_EACH_IN (const OrcaEdge, edge, job->graph->edges, job->graph->edge_count) {
        uint32_t far = downstream ? edge->to : edge->from;
        if (holds(entity, downstream ? edge->from : edge->to) && !holds(entity, far))
            add_related(ids, entity->kind == ORCA_PE ? ORCA_PE : ORCA_OPERATOR,
                        job->vertices[far].entity);
    }
    ids_sort_unique(ids);
    return ids_lend(service, ids);
}

static const Entity *find_pe(const Job *job, const char *name)
{
    size_t skip = strlen(job->entity->name) + 1;

    for (uint32_t unit = 0; unit < job->graph->unit_count; unit++) {
        for (uint32_t replica = 0; replica < job->units[unit].parallelism; replica++) {
            const Entity *pe = g_ptr_array_index(job->units[unit].pes, replica);
            if (g_str_equal(pe->name, name) || g_str_equal(pe->name + skip, name))
                return pe;
        }
    }
    return NULL;
}

static const Entity *find_in(const Job *job, OrcaKind kind, const char *name)
{
    uint32_t vertex = kind == ORCA_OPERATOR ? orca_graph_find(job->graph, name) : ORCA_NO_INDEX;

    if (vertex != ORCA_NO_INDEX)
        return job->vertices[vertex].entity;
    for (uint32_t i = 0; kind == ORCA_COMPOSITE && i < job->graph->composite_count; i++) {
        if (g_str_equal(job->composites[i]->name, name))
            return job->composites[i];
    }
    return kind == ORCA_PE ? find_pe(job, name) : NULL;
}

static const Entity *find_job(const OrcaService *service, const char *name)
{
    const Config *config = g_hash_table_lookup(service->configs_by_id, name);
    const Job *job = config != NULL && config->job != NULL
                         ? config->job
                         : g_hash_table_lookup(service->jobs_by_name, name);

    return job != NULL && job->state != JOB_GONE ? job->entity : NULL;
}

OrcaId service_find(Orca *orca, OrcaKind kind, OrcaId job, const char *name)
{
    OrcaService *service = service_of(orca);
    const Entity *found = NULL;

    name = name != NULL ? name : "";
    if (kind == ORCA_HOST) {
        found = g_hash_table_lookup(service->hosts_by_name, name);
    } else if (kind == ORCA_JOB) {
        found = find_job(service, name);
    } else if (job != 0) {
        const Entity *within = service_entity(service, job);
        if (within != NULL && within->job != NULL && !within->gone)
            found = find_in(within->job, kind, name);
    } else {
        for (guint i = 0; found == NULL && i < service->live->len; i++)
            found = find_in(g_ptr_array_index(service->live, i), kind, name);
    }

    if (found == NULL)
        service_set_problem(service, "there is no '%s' among what this policy started", name);
    return found != NULL ? found->id : 0;
}

static void describe_phase(OrcaInfo *info, const Entity *entity)
{
    uint32_t end = 0;
    gboolean running = TRUE;

    info->phase = ORCA_PHASE_WAITING;
    info->changed_ns = entity->job->submitted_ns;
    for (uint32_t unit = unit_range(entity, &end); unit < end; unit++) {
        const Unit *state = &entity->job->units[unit];
        if (!touches_unit(entity, unit))
            continue;
        info->changed_ns = MAX(info->changed_ns, state->changed_ns);
        for (uint32_t i = 0; state->running < state->parallelism && i < state->parallelism; i++) {
            const Entity *pe = g_ptr_array_index(state->pes, i);
            if (pe->phase != ORCA_PHASE_RUNNING)
                info->phase = MAX(info->phase, pe->phase);
            running = FALSE;
        }
    }
    if (running)
        info->phase = ORCA_PHASE_RUNNING;
}

static int64_t newest_sample_ns(const Entity *pe)
{
    const Job *job = pe->job;
    const ReplicaSet *set = &job->vertices[job->graph->units[pe->index].vertices[0]].replicas;

    return pe->replica < set->count ? set->items[pe->replica].pushed_ns : 0;
}

/* A host that joined during the run has no limit that is known here. */
static uint32_t slots_of(const OrcaService *service, const Entity *entity)
{
    const GArray *hosts = service->site->hosts;

    if (entity->kind != ORCA_HOST || hosts == NULL || entity->index >= hosts->len)
        return 0;
    return g_array_index(hosts, OrcaHostSpec, entity->index).slots;
}

static void describe_part(OrcaInfo *info, const Entity *entity)
{
    const Job *job = entity->job;
    uint32_t around = ORCA_NO_INDEX;
    uint32_t unit = ORCA_NO_INDEX;

    if (entity->kind == ORCA_OPERATOR) {
        const OrcaVertex *vertex = &job->graph->vertices[entity->index];
        info->type = vertex->type;
        info->inputs = vertex->input_count;
        info->outputs = vertex->output_count;
        around = vertex->composite;
        unit = vertex->unit;
    } else if (entity->kind == ORCA_COMPOSITE) {
        info->type = job->graph->composites[entity->index].type;
        around = job->graph->composites[entity->index].parent;
    } else if (entity->kind == ORCA_PE) {
        info->type = job->graph->units[entity->index].name;
        unit = entity->index;
    } else {
        info->type = job->graph->application;
    }

    info->job = job->entity->id;
    info->submitted_ns = job->submitted_ns;
    info->composite = around != ORCA_NO_INDEX ? job->composites[around]->id : 0;
    if (unit != ORCA_NO_INDEX) {
        info->parallelism = job->units[unit].parallelism;
        info->min_parallelism = job->graph->units[unit].min_parallelism;
        info->max_parallelism = job->graph->units[unit].max_parallelism;
        info->cpu_request = job->graph->units[unit].request_millicores / 1000.0;
        info->slot_sharing_group =
            job->graph->slot_sharing_groups->pdata[job->graph->units[unit].slot_sharing_group];
    }
    if (entity->kind == ORCA_PE)
        info->sampled_ns = newest_sample_ns(entity);
    if (entity->kind != ORCA_PE && !entity->gone)
        describe_phase(info, entity);
}

const OrcaInfo *service_info(Orca *orca, OrcaId id)
{
    static const char *const no_tags[] = {NULL};
    static const OrcaInfo nothing = {
        .name = "", .type = "", .gone = true, .tags = no_tags, .slot_sharing_group = ""};
    const Entity *entity = service_entity(service_of(orca), id);

    if (entity == NULL)
        return &nothing;

    OrcaInfo *info = service_lend(service_of(orca), g_new(OrcaInfo, 1));
    *info = (OrcaInfo){
        .id = id,
        .kind = entity->kind,
        .name = entity->name,
        .type = "",
        .host = entity->host != NULL ? entity->host->id : 0,
        .gone = entity->gone,
        .phase = entity->phase,
        .changed_ns = entity->changed_ns,
        .replica = entity->replica,
        .cores = entity->cores,
        .tags = entity->tags != NULL ? (const char *const *)entity->tags : no_tags,
        .slots = slots_of(service_of(orca), entity),
        .pause = service_of(orca)->site->platform.pause,
        .slot_sharing_group = "",
        .started_ns = entity->started_ns,
        .objective_ns = service_of(orca)->config.setup->objective_ns,
    };
    if (entity->job != NULL)
        describe_part(info, entity);
    return info;
}
