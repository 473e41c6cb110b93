/* Polls for metrics, and turns each answer into an epoch of events. */
#include "orca/service/state.h"

enum {
    POLLED_EVENTS = ORCA_EVENT_OPERATOR_METRIC | ORCA_EVENT_PE_METRIC | ORCA_EVENT_PORT_METRIC |
                    ORCA_EVENT_EPOCH,

    /* One push may be late without the metric going missing. */
    STALE_AFTER_PUSHES = 2,
};

static const OrcaBuiltin input_metrics[] = {ORCA_TUPLES_IN, ORCA_BYTES_IN, ORCA_FINAL_PUNCTUATIONS,
                                            ORCA_QUEUE_SIZE};
static const OrcaBuiltin output_metrics[] = {ORCA_TUPLES_OUT, ORCA_BYTES_OUT};

gboolean service_polls(const OrcaService *service)
{
    return service->started &&
           (service->reads_metrics || (service->scope_events & POLLED_EVENTS) != 0);
}

static void skip_past_polls(OrcaService *service)
{
    if (service->poll_at_ns <= service->now_ns)
        service->poll_at_ns +=
            ((service->now_ns - service->poll_at_ns) / service->poll_ns + 1) * service->poll_ns;
}

/* Call before anything that may turn polling on. Polls keep their times while nobody looks. */
void service_expect_polls(OrcaService *service)
{
    if (!service_polls(service))
        skip_past_polls(service);
}

int64_t service_poll(Orca *orca, int64_t period_ns)
{
    OrcaService *service = service_of(orca);

    if (period_ns > 0) {
        service->poll_ns = MIN(period_ns, NEVER_NS);
        service->poll_at_ns = MIN(service->now_ns + service->poll_ns, NEVER_NS);
    }
    return service->poll_ns;
}

void service_ask_metrics(OrcaService *service)
{
    /* A tick that comes late asks for the last poll that was due. */
    skip_past_polls(service);

    OrcaRequest request = {ORCA_REQUEST_POLL, .before_ns = service->poll_at_ns - service->poll_ns};
    service->polled_ns = request.before_ns;
    g_array_append_val(service->requests, request);
}

/* Delivers a metric as an event, if some scope asks for it. */
static void offer(OrcaService *service, Entity *entity, OrcaEventKind kind, MetricKey key)
{
    if (entity->gone || !service_watches(service, entity, kind, key.builtin))
        return;

    Total total = service_total(entity, ORCA_ALL_REPLICAS, &key);
    if (isnan(total.value))
        return;

    QueuedEvent queued = {
        .event = {.kind = kind,
                  .time_ns = service->epoch_ns,
                  .epoch = service->epoch,
                  .subject = entity->name,
                  .name = key.name,
                  .text = "",
                  .job = entity->job->entity->id,
                  .op = entity->kind == ORCA_OPERATOR ? entity->id : 0,
                  .pe = entity->kind == ORCA_PE ? entity->id : 0,
                  .host = entity->host != NULL ? entity->host->id : 0,
                  .port = (uint32_t)MAX(key.port, 0),
                  .value = total.value,
                  .rate_per_s = total.rate_per_s},
    };
    service_deliver(service, &queued);
}

static void offer_builtins(OrcaService *service, Entity *entity, OrcaEventKind kind)
{
    for (int i = 0; i < ORCA_BUILTIN_COUNT; i++)
        offer(service, entity, kind, (MetricKey){orca_builtin_names[i], i, -1});
}

/* Replicas create their own metrics at different times. */
static void offer_own(OrcaService *service, const Vertex *vertex)
{
    if (!service_watches(service, vertex->entity, ORCA_EVENT_OPERATOR_METRIC, -1))
        return;

    g_autoptr(GPtrArray) names = g_ptr_array_new();
    FOR_EACH_IN (const Replica, replica, vertex->replicas.items, vertex->replicas.count) {
        for (const OwnMeter *own = replica->own; own < replica->own + replica->own_count; own++) {
            if (own->port < 0 && !g_ptr_array_find(names, own->name, NULL))
                g_ptr_array_add(names, (char *)own->name);
        }
    }
    for (const char *const *name = log_metric_names; *name != NULL; name++) {
        if (service_names_metric(service, *name) &&
            !orca_replicas_have_metric(&vertex->replicas, *name))
            g_ptr_array_add(names, (char *)*name);
    }
    for (guint i = 0; i < names->len; i++)
        offer(service, vertex->entity, ORCA_EVENT_OPERATOR_METRIC,
              (MetricKey){g_ptr_array_index(names, i), -1, -1});
}

static void offer_ports(OrcaService *service, Entity *op, uint32_t ports,
                        const OrcaBuiltin *metrics, size_t count)
{
    for (uint32_t port = 0; port < ports; port++) {
        for (size_t i = 0; i < count; i++)
            offer(service, op, ORCA_EVENT_PORT_METRIC,
                  (MetricKey){orca_builtin_names[metrics[i]], (int)metrics[i], (int32_t)port});
    }
}

static void offer_job(OrcaService *service, const Job *job)
{
    const OrcaGraph *graph = job->graph;

    for (uint32_t i = 0; i < graph->vertex_count; i++) {
        Entity *op = job->vertices[i].entity;
        if ((service->scope_events & ORCA_EVENT_OPERATOR_METRIC) != 0) {
            offer_builtins(service, op, ORCA_EVENT_OPERATOR_METRIC);
            offer_own(service, &job->vertices[i]);
        }
        if ((service->scope_events & ORCA_EVENT_PORT_METRIC) != 0) {
            offer_ports(service, op, graph->vertices[i].input_count, input_metrics,
                        G_N_ELEMENTS(input_metrics));
            offer_ports(service, op, graph->vertices[i].output_count, output_metrics,
                        G_N_ELEMENTS(output_metrics));
        }
    }
    if ((service->scope_events & ORCA_EVENT_PE_METRIC) == 0)
        return;
    for (const Unit *unit = job->units; unit < job->units + graph->unit_count; unit++) {
        for (uint32_t replica = 0; replica < unit->parallelism; replica++)
            offer_builtins(service, g_ptr_array_index(unit->pes, replica), ORCA_EVENT_PE_METRIC);
    }
}

static gboolean is_running(const void *data, uint32_t replica)
{
    const Unit *unit = data;

    return replica < unit->parallelism &&
           ((const Entity *)g_ptr_array_index(unit->pes, replica))->phase == ORCA_PHASE_RUNNING;
}

static void take_job(const OrcaService *service, Job *job, const OrcaJobSamples *samples)
{
    int64_t oldest_ns = service->polled_ns - STALE_AFTER_PUSHES * service->site->platform.push_ns;
    uint32_t count = samples != NULL ? samples->vertex_count : 0;

    for (uint32_t i = 0; i < job->graph->vertex_count; i++) {
        const Unit *unit = unit_of(job, i);
        OrcaVertexSamples none = {.parallelism = unit->parallelism};
        const OrcaVertexSamples *own = i < count ? &samples->vertices[i] : &none;

        if (own->partitions == 0 || own->offsets_ns < oldest_ns)
            log_offsets_clear(&job->vertices[i].log);
        else
            log_offsets_take(&job->vertices[i].log, own);
        orca_replicas_take(&job->vertices[i].replicas, own, oldest_ns, is_running, unit);
    }
    job->surveyed = FALSE;
    job->epoch = service->epoch;
}

void service_take_metrics(OrcaService *service, const OrcaNotice *notice)
{
    /* An answer that comes after a later poll's has no time of its own left. */
    service->epoch_ns =
        service->polled_ns > service->epoch_ns ? service->polled_ns : service->now_ns;
    service->epoch++;
    for (uint32_t i = 0; i < notice->metrics.count; i++) {
        Job *job = service_job(service, notice->metrics.jobs[i].job);
        if (job != NULL)
            take_job(service, job, &notice->metrics.jobs[i]);
    }
    FOR_EACH (Job, job, service->live) {
        if (job->epoch != service->epoch)
            take_job(service, job, NULL);
    }
    if (!service->started)
        return;
    service_extend_windows(service);
    service_check_metric_names(service);

    gboolean by_metric = (service->scope_events & POLLED_EVENTS & ~(uint32_t)ORCA_EVENT_EPOCH) != 0;
    for (guint i = 0; by_metric && i < service->live->len; i++)
        offer_job(service, g_ptr_array_index(service->live, i));

    QueuedEvent end = {
        .event = {.kind = ORCA_EVENT_EPOCH,
                  .time_ns = service->epoch_ns,
                  .epoch = service->epoch,
                  .subject = service->subject,
                  .name = "",
                  .text = "",
                  .value = NAN,
                  .rate_per_s = NAN},
    };
    service_deliver(service, &end);
}
