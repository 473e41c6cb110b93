/* The service's picture of its jobs and of the site's hosts. */
#include "orca/service/detail.h"
#include "orca/service/state.h"

/* Takes `name`. */
static Entity *entity_new(OrcaService *service, OrcaKind kind, char *name, Job *job, uint32_t index)
{
    Entity *entity = g_new0(Entity, 1);

    entity->id = service->entities->len;
    entity->kind = kind;
    entity->name = name;
    entity->job = job;
    entity->index = index;
    entity->changed_ns = service->now_ns;
    g_ptr_array_add(service->entities, entity);
    return entity;
}

void service_entity_free(void *data)
{
    Entity *entity = data;

    if (entity == NULL)
        return;
    g_clear_pointer(&entity->pes, g_ptr_array_unref);
    g_clear_pointer(&entity->windows, g_ptr_array_unref);
    g_clear_pointer(&entity->scopes, g_ptr_array_unref);
    g_strfreev(entity->tags);
    g_free(entity->memory);
    g_free(entity->held);
    g_free(entity->name);
    g_free(entity);
}

Entity *service_entity(OrcaService *service, OrcaId id)
{
    if (id > 0 && id < service->entities->len)
        return g_ptr_array_index(service->entities, id);
    service_set_problem(service,
                        "id %u is nothing that this policy started; it may only use the "
                        "ids of its own jobs",
                        id);
    return NULL;
}

static Entity *host_numbered(const OrcaService *service, uint32_t number)
{
    return number < service->hosts->len ? g_ptr_array_index(service->hosts, number) : NULL;
}

/* An attached world gives the number of a host that is long gone to a new one. */
static void rename_host(OrcaService *service, Entity *host, const OrcaNotice *notice)
{
    g_hash_table_remove(service->hosts_by_name, host->name);
    g_free(host->name);
    host->name = g_strdup(notice->name);
    host->cores = notice->host.cores;
    g_clear_pointer(&host->memory, g_free);
    host->memory_size = 0;
    g_hash_table_insert(service->hosts_by_name, host->name, host);
}

void service_on_host(OrcaService *service, const OrcaNotice *notice)
{
    Entity *host = host_numbered(service, notice->host.number);

    if (host == NULL) {
        host = entity_new(service, ORCA_HOST, g_strdup(notice->name), NULL, notice->host.number);
        host->pes = g_ptr_array_new();
        host->cores = notice->host.cores;
        host->tags = g_strdupv((char **)notice->host.tags);
        if (service->hosts->len <= notice->host.number)
            g_ptr_array_set_size(service->hosts, (int)notice->host.number + 1);
        g_ptr_array_index(service->hosts, notice->host.number) = host;
        g_hash_table_insert(service->hosts_by_name, host->name, host);
    } else if (!g_str_equal(host->name, notice->name)) {
        rename_host(service, host, notice);
    }
    host->phase = notice->host.up ? ORCA_PHASE_RUNNING : ORCA_PHASE_FAILED;
    host->changed_ns = service->now_ns;
    if (!service->started)
        return;

    OrcaEvent event = {ORCA_EVENT_HOST_UP, .subject = host->name, .host = host->id};
    if (!notice->host.up) {
        event.kind = ORCA_EVENT_HOST_DOWN;
        event.epoch = notice->host.epoch;
        event.detected_ns = MAX(notice->host.detected_ns, service->now_ns);
    }
    service_raise(service, event, NULL);
}

void service_on_host_notice(OrcaService *service, const OrcaNotice *notice)
{
    const Entity *host = g_hash_table_lookup(service->hosts_by_name, notice->name);
    double left_s = ns_to_seconds(MAX(notice->down_ns - service->now_ns, 0));

    if (host == NULL || !service->started)
        return;
    service_raise(service,
                  (OrcaEvent){ORCA_EVENT_HOST_NOTICE, .subject = host->name, .host = host->id},
                  orca_detail_number(orca_detail_new(), "notice_s", left_s));
    ((QueuedEvent *)g_queue_peek_tail(&service->events))->event.value = left_s;
}

static void set_host(Entity *pe, Entity *host)
{
    if (pe->host == host)
        return;
    if (pe->host != NULL)
        g_ptr_array_remove_fast(pe->host->pes, pe);
    if (host != NULL)
        g_ptr_array_add(host->pes, pe);
    pe->host = host;
    pe->scope_version = 0;
}

/* The first replica has no number in its name, so that a rescale renames nothing. */
static void resize_unit(OrcaService *service, Job *job, uint32_t index, uint32_t parallelism)
{
    Unit *unit = &job->units[index];
    const char *name = job->graph->units[index].name;

    for (uint32_t replica = unit->pes->len; replica < parallelism; replica++) {
        char *full = replica == 0 ? g_strdup_printf("%s/%s", job->entity->name, name)
                                  : g_strdup_printf("%s/%s[%u]", job->entity->name, name, replica);
        Entity *pe = entity_new(service, ORCA_PE, full, job, index);
        pe->replica = replica;
        g_ptr_array_add(unit->pes, pe);
    }
    for (uint32_t replica = 0; replica < unit->pes->len; replica++) {
        Entity *pe = g_ptr_array_index(unit->pes, replica);
        pe->gone = replica >= parallelism;
        if (pe->gone) {
            pe->phase = ORCA_PHASE_STOPPED;
            set_host(pe, NULL);
        }
    }
    unit->parallelism = parallelism;
}

void service_on_layout(OrcaService *service, const OrcaNotice *notice)
{
    Job *job = service_job(service, notice->job);

    if (job == NULL || notice->layout.unit >= job->graph->unit_count)
        return;

    Unit *unit = &job->units[notice->layout.unit];
    gboolean changed = notice->layout.count != unit->parallelism;
    if (changed)
        resize_unit(service, job, notice->layout.unit, notice->layout.count);

    unit->running = 0;
    for (uint32_t replica = 0; replica < notice->layout.count; replica++) {
        const OrcaPeStatus *status = &notice->layout.peers[replica];
        Entity *pe = g_ptr_array_index(unit->pes, replica);
        if (pe->phase != status->phase || pe->incarnation != status->incarnation) {
            pe->changed_ns = service->now_ns;
            changed = TRUE;
        }
        if (pe->incarnation != status->incarnation)
            pe->started_ns = service->now_ns;
        pe->phase = status->phase;
        pe->incarnation = status->incarnation;
        set_host(pe, host_numbered(service, status->host));
        unit->running += status->phase == ORCA_PHASE_RUNNING;
    }

    const OrcaUnit *spec = &job->graph->units[notice->layout.unit];
    for (uint32_t i = 0; i < spec->vertex_count; i++)
        job->vertices[spec->vertices[i]].entity->scope_version = 0;
    if (changed)
        unit->changed_ns = job->changed_ns = service->now_ns;
    job->surveyed = FALSE;
}

/* NULL if it is gone: the site's last words about it may still be on their way. */
Job *service_job(const OrcaService *service, uint32_t number)
{
    Job *job = number < service->jobs->len ? g_ptr_array_index(service->jobs, number) : NULL;

    return job != NULL && job->state != JOB_GONE ? job : NULL;
}

static char *next_name(OrcaService *service, Job *job)
{
    char *name = NULL;

    job->ordinal = GPOINTER_TO_UINT(g_hash_table_lookup(service->ordinals, job->base_name));
    do {
        g_free(name);
        job->ordinal++;
        name = job->ordinal == 1 ? g_strdup(job->base_name)
                                 : g_strdup_printf("%s-%u", job->base_name, job->ordinal);
    } while (g_hash_table_contains(service->jobs_by_name, name));
    g_hash_table_insert(service->ordinals, job->base_name, GUINT_TO_POINTER(job->ordinal));
    return name;
}

static void add_vertices(OrcaService *service, Job *job)
{
    const OrcaGraph *graph = job->graph;

    job->vertices = g_new0(Vertex, graph->vertex_count);
    job->stages = g_new0(const OrcaStage *, graph->vertex_count + 1);
    for (uint32_t i = 0; i < graph->vertex_count; i++) {
        Vertex *vertex = &job->vertices[i];
        const OrcaVertex *spec = &graph->vertices[i];
        vertex->entity = entity_new(service, ORCA_OPERATOR, g_strdup(spec->name), job, i);
        vertex->inflows = g_array_new(FALSE, FALSE, sizeof(OrcaInflow));
        vertex->inflow_edges = g_array_new(FALSE, FALSE, sizeof(uint32_t));
        vertex->replicas.rebalances = orca_platform_rebalances(&service->site->platform);
        job->stages[i] = &vertex->stage;
        job->units[spec->unit].costs |= spec->states_cost;
    }

    for (uint32_t i = 0; i < graph->edge_count; i++) {
        const OrcaEdge *edge = &graph->edges[i];
        OrcaInflow inflow = {edge->from, NAN};
        g_array_append_val(job->vertices[edge->to].inflows, inflow);
        g_array_append_val(job->vertices[edge->to].inflow_edges, i);
    }
}

Job *service_job_new(OrcaService *service, const char *base_name, const OrcaSubmission *submission,
                     GError **error)
{
    OrcaGraph *graph = orca_graph_build(service->config.setup->catalog, submission, error);

    if (graph == NULL)
        return NULL;

    Job *job = g_new0(Job, 1);
    job->number = service->jobs->len;
    job->graph = graph;
    job->base_name = g_strdup(base_name);
    job->submitted_ns = job->changed_ns = service->now_ns;
    job->submission = *submission;
    job->submission.params = (const char *const *)g_strdupv((char **)submission->params);
    job->submission.fusion = (const char *const *)g_strdupv((char **)submission->fusion);
    job->entity = entity_new(service, ORCA_JOB, next_name(service, job), job, job->number);
    g_ptr_array_add(service->jobs, job);
    g_hash_table_insert(service->jobs_by_name, job->entity->name, job);

    job->units = g_new0(Unit, graph->unit_count);
    add_vertices(service, job);
    for (uint32_t i = 0; i < graph->unit_count; i++) {
        job->units[i].pes = g_ptr_array_new();
        job->units[i].changed_ns = service->now_ns;
        resize_unit(service, job, i, graph->units[i].parallelism);
    }
    job->composites = g_new(Entity *, graph->composite_count);
    for (uint32_t i = 0; i < graph->composite_count; i++)
        job->composites[i] =
            entity_new(service, ORCA_COMPOSITE, g_strdup(graph->composites[i].name), job, i);
    return job;
}

/* The policy may still hold its memory, in this callback or in that of the job's last event. */
static void retire(OrcaService *service, Entity *entity)
{
    entity->gone = TRUE;
    entity->phase = ORCA_PHASE_STOPPED;
    set_host(entity, NULL);
    service_forget_windows(service, entity);
    if (entity->memory != NULL && entity->kind != ORCA_JOB) {
        g_ptr_array_add(service->step_memory, g_steal_pointer(&entity->memory));
        entity->memory_size = 0;
    }
}

void service_job_end(OrcaService *service, Job *job)
{
    /* A job that never ran leaves its name to the next attempt. */
    if (job->state < JOB_LIVE) {
        g_hash_table_remove(service->jobs_by_name, job->entity->name);
        g_hash_table_insert(service->ordinals, job->base_name, GUINT_TO_POINTER(job->ordinal - 1));
    }
    g_ptr_array_remove(job->state == JOB_WAITING ? service->waiting : service->live, job);
    job->state = JOB_GONE;
    job->changed_ns = service->now_ns;

    retire(service, job->entity);
    for (uint32_t i = 0; i < job->graph->vertex_count; i++) {
        retire(service, job->vertices[i].entity);
        orca_replicas_clear(&job->vertices[i].replicas);
        log_offsets_clear(&job->vertices[i].log);
    }
    for (uint32_t i = 0; i < job->graph->composite_count; i++)
        retire(service, job->composites[i]);
    for (uint32_t i = 0; i < job->graph->unit_count; i++) {
        for (uint32_t replica = 0; replica < job->units[i].pes->len; replica++)
            retire(service, g_ptr_array_index(job->units[i].pes, replica));
    }
}

void service_job_free(void *data)
{
    Job *job = data;

    if (job == NULL)
        return;
    for (uint32_t i = 0; i < job->graph->vertex_count; i++) {
        orca_replicas_clear(&job->vertices[i].replicas);
        log_offsets_clear(&job->vertices[i].log);
        g_array_unref(job->vertices[i].inflows);
        g_array_unref(job->vertices[i].inflow_edges);
    }
    for (uint32_t i = 0; i < job->graph->unit_count; i++)
        g_ptr_array_unref(job->units[i].pes);
    g_strfreev((char **)job->submission.params);
    g_strfreev((char **)job->submission.fusion);
    orca_graph_unref(job->graph);
    g_free(job->vertices);
    g_free(job->units);
    g_free(job->composites);
    g_free(job->stages);
    if (job->detail != NULL)
        g_string_free(job->detail, TRUE);
    g_free(job->base_name);
    g_free(job);
}
