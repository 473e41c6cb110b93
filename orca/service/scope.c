/* Decides which scopes an event matches: any value of a filter, and every filter. */
#include "orca/service/state.h"

typedef enum {
    FILTER_APPLICATION,
    FILTER_JOB,
    FILTER_COMPOSITE_TYPE,
    FILTER_COMPOSITE,
    FILTER_OPERATOR_TYPE,
    FILTER_OPERATOR_NAME,
    FILTER_PE,
    FILTER_HOST,
    FILTER_METRIC,
    FILTER_NAME,
    FILTER_COUNT,
} Filter;

enum {
    METRIC_EVENTS = ORCA_EVENT_OPERATOR_METRIC | ORCA_EVENT_PE_METRIC | ORCA_EVENT_PORT_METRIC,
    NAMED_EVENTS =
        ORCA_EVENT_TIMER | ORCA_EVENT_USER | ORCA_EVENT_ACTION_OUTCOME | ORCA_EVENT_FEDERATION,
};

struct Scope {
    uint32_t events;
    char *key;                    /* or NULL */
    char **filters[FILTER_COUNT]; /* NULL where there is none */
    uint32_t builtins;            /* a bit for each that passes the metric filter */
    gboolean own_metrics;         /* some other name may pass it */
};

static gboolean passes(const Scope *scope, Filter filter, const char *value)
{
    return scope->filters[filter] == NULL ||
           g_strv_contains((const char *const *)scope->filters[filter], value);
}

static char **parse_filter(const char *text)
{
    if (text == NULL || *text == '\0')
        return NULL;

    char **values = g_strsplit(text, ",", -1);
    for (char **value = values; *value != NULL; value++)
        g_strstrip(*value);
    return values;
}

static Scope *scope_new(const OrcaScope *given)
{
    const char *texts[FILTER_COUNT] = {
        given->application, given->job,           given->composite_type,
        given->composite,   given->operator_type, given->operator_name,
        given->pe,          given->host,          given->metric,
        given->name,
    };
    Scope *scope = g_new0(Scope, 1);

    scope->events = given->events;
    scope->key = g_strdup(given->key);
    for (int i = 0; i < FILTER_COUNT; i++)
        scope->filters[i] = parse_filter(texts[i]);

    char **metrics = scope->filters[FILTER_METRIC];
    scope->own_metrics = metrics == NULL;
    for (; metrics != NULL && *metrics != NULL; metrics++)
        scope->own_metrics |= !g_strv_contains(orca_builtin_names, *metrics);
    for (int i = 0; i < ORCA_BUILTIN_COUNT; i++)
        scope->builtins |= (uint32_t)passes(scope, FILTER_METRIC, orca_builtin_names[i]) << i;
    return scope;
}

void service_scope_free(void *data)
{
    Scope *scope = data;

    for (int i = 0; i < FILTER_COUNT; i++)
        g_strfreev(scope->filters[i]);
    g_free(scope->key);
    g_free(scope);
}

static void scopes_changed(OrcaService *service)
{
    service->scope_version++;
    service->scope_events = 0;
    for (guint i = 0; i < service->scopes->len; i++)
        service->scope_events |= ((const Scope *)g_ptr_array_index(service->scopes, i))->events;
}

bool service_unsubscribe(Orca *orca, const char *key)
{
    OrcaService *service = service_of(orca);

    for (guint i = 0; key != NULL && i < service->scopes->len; i++) {
        Scope *scope = g_ptr_array_index(service->scopes, i);
        if (g_strcmp0(scope->key, key) == 0) {
            /* The event in hand may list this key. */
            service_lend(service, g_steal_pointer(&scope->key));
            g_ptr_array_remove_index(service->scopes, i);
            scopes_changed(service);
            return true;
        }
    }
    return false;
}

void service_subscribe(Orca *orca, const OrcaScope *given, size_t size)
{
    OrcaService *service = service_of(orca);
    OrcaScope padded = {0};

    memcpy(&padded, given, MIN(size, sizeof padded));
    if (padded.events == 0) {
        service_give_up(orca, "a scope asks for no events; set its `events`");
        return;
    }
    service_expect_polls(service);
    service_unsubscribe(orca, padded.key);

    Scope *scope = scope_new(&padded);
    for (char **name = scope->filters[FILTER_METRIC]; name != NULL && *name != NULL; name++) {
        if (!g_strv_contains(orca_builtin_names, *name))
            service_note_own_metric(service, *name);
    }
    g_ptr_array_add(service->scopes, scope);
    scopes_changed(service);
}

static gboolean passes_composites(const Scope *scope, const OrcaGraph *graph, uint32_t around)
{
    gboolean type = scope->filters[FILTER_COMPOSITE_TYPE] == NULL;
    gboolean instance = scope->filters[FILTER_COMPOSITE] == NULL;

    for (; around != ORCA_NO_INDEX; around = graph->composites[around].parent) {
        type = type || passes(scope, FILTER_COMPOSITE_TYPE, graph->composites[around].type);
        instance = instance || passes(scope, FILTER_COMPOSITE, graph->composites[around].name);
    }
    return type && instance;
}

static gboolean passes_vertex(const Scope *scope, const OrcaGraph *graph, uint32_t index)
{
    const OrcaVertex *vertex = &graph->vertices[index];

    return passes(scope, FILTER_OPERATOR_TYPE, vertex->type) &&
           passes(scope, FILTER_OPERATOR_NAME, vertex->name) &&
           passes_composites(scope, graph, vertex->composite);
}

static gboolean passes_pe_name(const Scope *scope, const Entity *pe)
{
    const Entity *first = g_ptr_array_index(pe->job->units[pe->index].pes, 0);

    if (passes(scope, FILTER_PE, pe->job->graph->units[pe->index].name) ||
        passes(scope, FILTER_PE, first->name) || passes(scope, FILTER_PE, pe->name))
        return TRUE;

    g_autofree char *numbered = g_strdup_printf("%s[%u]", first->name, pe->replica);
    return passes(scope, FILTER_PE, numbered);
}

static gboolean passes_host(const Scope *scope, const Entity *host)
{
    return passes(scope, FILTER_HOST, host != NULL ? host->name : "");
}

static gboolean passes_operator(const Scope *scope, const Entity *op)
{
    const Unit *unit = unit_of(op->job, op->index);

    if (!passes_vertex(scope, op->job->graph, op->index))
        return FALSE;
    for (uint32_t replica = 0; replica < unit->parallelism; replica++) {
        const Entity *pe = g_ptr_array_index(unit->pes, replica);
        if (passes_pe_name(scope, pe) && passes_host(scope, pe->host))
            return TRUE;
    }
    return scope->filters[FILTER_PE] == NULL && scope->filters[FILTER_HOST] == NULL;
}

static gboolean passes_pe(const Scope *scope, const Entity *pe, const Entity *host)
{
    const OrcaUnit *unit = &pe->job->graph->units[pe->index];

    if (!passes_pe_name(scope, pe) || !passes_host(scope, host))
        return FALSE;
    for (uint32_t i = 0; i < unit->vertex_count; i++) {
        if (passes_vertex(scope, pe->job->graph, unit->vertices[i]))
            return TRUE;
    }
    return FALSE;
}

/* `host` is where the event happened; a failed PE may no longer be there. */
static gboolean passes_entity(const Scope *scope, const Entity *entity, const Entity *host)
{
    const Job *job = entity->job;

    if (job == NULL)
        return passes_host(scope, entity);
    if (!passes(scope, FILTER_APPLICATION, job->graph->application))
        return FALSE;
    if (!passes(scope, FILTER_JOB, job->entity->name) &&
        !(job->config != NULL && passes(scope, FILTER_JOB, job->config->id)))
        return FALSE;
    if (entity->kind == ORCA_OPERATOR)
        return passes_operator(scope, entity);
    return entity->kind != ORCA_PE || passes_pe(scope, entity, host);
}

/* Kept per entity, so that an epoch compares no names of operators. */
static const GPtrArray *metric_scopes(const OrcaService *service, Entity *entity)
{
    if (entity->scope_version == service->scope_version)
        return entity->scopes;
    if (entity->scopes == NULL)
        entity->scopes = g_ptr_array_new();

    g_ptr_array_set_size(entity->scopes, 0);
    FOR_EACH (Scope, scope, service->scopes) {
        if ((scope->events & METRIC_EVENTS) != 0 && passes_entity(scope, entity, entity->host))
            g_ptr_array_add(entity->scopes, scope);
    }
    entity->scope_version = service->scope_version;
    return entity->scopes;
}

/* Whether an event of `kind` could match, for a built-in metric or, with -1, for any other. */
gboolean service_watches(OrcaService *service, Entity *entity, OrcaEventKind kind, int builtin)
{
    const GPtrArray *scopes = metric_scopes(service, entity);

    FOR_EACH (const Scope, scope, scopes) {
        if ((scope->events & kind) != 0 &&
            (builtin < 0 ? scope->own_metrics : (scope->builtins >> builtin & 1) != 0))
            return TRUE;
    }
    return FALSE;
}

/* A log's metrics become events only if a scope asks for them by name. */
gboolean service_names_metric(const OrcaService *service, const char *name)
{
    FOR_EACH (const Scope, scope, service->scopes) {
        if (scope->filters[FILTER_METRIC] != NULL && passes(scope, FILTER_METRIC, name))
            return TRUE;
    }
    return FALSE;
}

static Entity *subject_of(const OrcaService *service, const OrcaEvent *event)
{
    OrcaId id = event->op != 0 ? event->op : event->pe;

    id = id != 0 ? id : event->job;
    return g_ptr_array_index(service->entities, id != 0 ? id : event->host);
}

/* Leaves the keys in `service->keys`. */
gboolean service_match(OrcaService *service, const OrcaEvent *event)
{
    Entity *subject = subject_of(service, event);
    const Entity *host = g_ptr_array_index(service->entities, event->host);
    gboolean metric = (event->kind & METRIC_EVENTS) != 0;
    const GPtrArray *scopes = metric ? metric_scopes(service, subject) : service->scopes;
    gboolean matched = FALSE;

    g_ptr_array_set_size(service->keys, 0);
    FOR_EACH (const Scope, scope, scopes) {
        if ((scope->events & event->kind) == 0)
            continue;
        if (metric ? !passes(scope, FILTER_METRIC, event->name)
                   : subject != NULL && !passes_entity(scope, subject, host))
            continue;
        if ((event->kind & NAMED_EVENTS) != 0 && !passes(scope, FILTER_NAME, event->name))
            continue;
        matched = TRUE;
        if (scope->key != NULL)
            g_ptr_array_add(service->keys, scope->key);
    }
    g_ptr_array_add(service->keys, NULL);
    return matched;
}
