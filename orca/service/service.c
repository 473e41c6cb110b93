/* The service's step: a notice or a tick goes in, the policy runs, requests come out. */
#include "orca/service/detail.h"
#include "orca/service/state.h"

static void init_tables(OrcaService *service)
{
    service->owned = owned_list_new();
    service->entities = owned_array(service->owned, service_entity_free);
    g_ptr_array_add(service->entities, NULL);
    service->hosts = owned_array(service->owned, NULL);
    service->hosts_by_name = owned_index(service->owned);
    service->jobs = owned_array(service->owned, service_job_free);
    service->live = owned_array(service->owned, NULL);
    service->jobs_by_name = owned_index(service->owned);
    service->ordinals = owned_index(service->owned);
    service->application_names = owned_array(service->owned, NULL);
    g_ptr_array_add(service->application_names, NULL);
    service->applications = owned_index(service->owned);
    service->configs = owned_array(service->owned, service_config_free);
    service->configs_by_id = owned_index(service->owned);
    service->waiting = owned_array(service->owned, NULL);
    service->scopes = owned_array(service->owned, service_scope_free);
    service->keys = owned_array(service->owned, NULL);
    service->timers = g_sequence_new(g_free);
    service->timers_by_name = owned_index(service->owned);
    service->set_aside = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free);
    service->windows = owned_array(service->owned, NULL);
    service->own_metrics = owned_array(service->owned, g_free);
    service->checked_epochs = owned_index(service->owned);
    service->actions = g_array_new(FALSE, FALSE, sizeof(Action));
    service->warnings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    service->words = g_string_new("");
    service->notes = g_array_new(FALSE, FALSE, sizeof(Note));
    service->requests = g_array_new(FALSE, FALSE, sizeof(OrcaRequest));
    g_array_set_clear_func(service->requests, (GDestroyNotify)orca_request_clear);
    service->step_memory = owned_array(service->owned, g_free);
    service->call_memory = owned_array(service->owned, g_free);
}

OrcaService *orca_service_new(const OrcaServiceConfig *config)
{
    OrcaService *service = g_new0(OrcaService, 1);
    const OrcaOrchestratorSpec *spec = config->spec;

    ORCA_CHECK(spec->poll_ns > 0);
    service->orca = (Orca){&service_host, g_malloc0(config->policy->state_size), config->policy};
    service->config = *config;
    service->site = &g_array_index(config->setup->sites, OrcaSiteSpec, config->site);
    service->subject = spec->name != NULL ? spec->name : "";
    service->poll_ns = spec->poll_ns;
    service->jobs_wake_ns = NEVER_NS;
    service->timer_wake_ns = NEVER_NS;
    service->scope_version = 1;
    init_tables(service);
    for (guint i = 0; i < spec->applications->len; i++)
        service_offer_application(service, g_ptr_array_index(spec->applications, i));
    return service;
}

void orca_service_free(OrcaService *service)
{
    if (service == NULL)
        return;
    if (service->started && service->config.policy->close != NULL)
        service->config.policy->close(&service->orca);

    g_array_unref(service->owned);
    g_hash_table_unref(service->set_aside);
    g_hash_table_unref(service->warnings);
    for (guint i = 0; i < service->actions->len; i++)
        g_free(g_array_index(service->actions, Action, i).subject);
    g_array_unref(service->actions);
    g_array_unref(service->notes);
    g_array_unref(service->requests);
    g_queue_clear_full(&service->events, service_queued_event_free);
    g_sequence_free(service->timers);
    g_string_free(service->words, TRUE);
    g_free(service->held);
    g_free(service->problem);
    g_free(service->failure);
    g_free(service->orca.state);
    g_free(service);
}

static void start(OrcaService *service, G_GNUC_UNUSED const OrcaNotice *notice)
{
    if (service->started)
        return;
    service->started = TRUE;
    service->poll_at_ns = service->now_ns + service->poll_ns;
    service_raise(service, (OrcaEvent){ORCA_EVENT_START, .subject = service->subject}, NULL);
    service_announce_inheritance(service);
}

static void on_date(OrcaService *service, const OrcaNotice *notice)
{
    service->date_ns = notice->date_ns;
}

static void on_failure(OrcaService *service, const OrcaNotice *notice)
{
    const Job *job = service_job(service, notice->job);

    if (job == NULL || notice->failure.unit >= job->graph->unit_count ||
        notice->failure.replica >= job->units[notice->failure.unit].pes->len)
        return;

    const Entity *pe =
        g_ptr_array_index(job->units[notice->failure.unit].pes, notice->failure.replica);
    const Entity *host = notice->failure.host < service->hosts->len
                             ? g_ptr_array_index(service->hosts, notice->failure.host)
                             : NULL;
    GString *detail = orca_detail_text(orca_detail_new(), "job", job->entity->name);
    orca_detail_number(detail, "replica", pe->replica);
    if (host != NULL)
        orca_detail_text(detail, "host", host->name);
    orca_detail_text(detail, "reason", notice->text);
    orca_detail_number(detail, "detected_s", ns_to_seconds(notice->failure.detected_ns));
    service_raise(service,
                  (OrcaEvent){ORCA_EVENT_PE_FAILURE, .epoch = notice->failure.epoch,
                              .subject = pe->name, .text = notice->text, .job = job->entity->id,
                              .pe = pe->id, .host = host != NULL ? host->id : 0,
                              .detected_ns = notice->failure.detected_ns},
                  detail);
}

static void on_user_event(OrcaService *service, const OrcaNotice *notice)
{
    service_raise(service,
                  (OrcaEvent){ORCA_EVENT_USER, .subject = notice->name, .name = notice->name,
                              .text = notice->text},
                  orca_detail_text(orca_detail_new(), "value", notice->text));
}

static void on_stream(OrcaService *service, const OrcaNotice *notice)
{
    const Job *job = service_job(service, notice->job);

    if (job == NULL || notice->stream.vertex >= job->graph->vertex_count)
        return;

    const Entity *op = job->vertices[notice->stream.vertex].entity;
    GString *detail = orca_detail_text(orca_detail_new(), "job", job->entity->name);
    service_raise(service,
                  (OrcaEvent){notice->stream.connected ? ORCA_EVENT_STREAM_CONNECTED
                                                       : ORCA_EVENT_STREAM_DISCONNECTED,
                              .subject = op->name, .name = notice->name, .job = job->entity->id,
                              .op = op->id},
                  orca_detail_text(detail, "exporter", notice->name));
}

static void (*const handlers[])(OrcaService *service, const OrcaNotice *notice) = {
    [ORCA_NOTICE_HOST] = service_on_host,
    [ORCA_NOTICE_HOST_NOTICE] = service_on_host_notice,
    [ORCA_NOTICE_DATE] = on_date,
    [ORCA_NOTICE_START] = start,
    [ORCA_NOTICE_OUTCOME] = service_conclude,
    [ORCA_NOTICE_LAYOUT] = service_on_layout,
    [ORCA_NOTICE_PE_FAILED] = on_failure,
    [ORCA_NOTICE_METRICS] = service_take_metrics,
    [ORCA_NOTICE_USER] = on_user_event,
    [ORCA_NOTICE_STREAM] = on_stream,
    [ORCA_NOTICE_CHECKPOINT] = service_on_checkpoint,
    [ORCA_NOTICE_RESTORED] = service_on_checkpoint,
    [ORCA_NOTICE_SUSPENSION] = service_on_suspension,
    [ORCA_NOTICE_FEDERATION] = service_on_federation,
    [ORCA_NOTICE_SET_ASIDE] = service_set_aside,
    [ORCA_NOTICE_INHERIT_APPLICATION] = service_inherit_application,
    [ORCA_NOTICE_INHERIT_JOB] = service_inherit_job,
    [ORCA_NOTICE_INHERIT_ACTION] = service_inherit_action,
    [ORCA_NOTICE_TAKEOVER] = service_take_over,
};

static void tick(OrcaService *service)
{
    int64_t due_ns = orca_service_wake_ns(service);

    if (due_ns > service->now_ns)
        return;
    if (orca_service_next_poll_ns(service) == due_ns)
        service_ask_metrics(service);
    else if (service->jobs_wake_ns == due_ns)
        service_advance_jobs(service, TRUE);
    else
        service_fire_timer(service);
}

gboolean orca_service_step(OrcaService *service, int64_t now_ns, const OrcaNotice *notice,
                           OrcaRequests *requests, GError **error)
{
    service->now_ns = MAX(service->now_ns, now_ns);
    g_array_set_size(service->requests, 0);
    g_ptr_array_set_size(service->step_memory, 0);

    if (notice == NULL)
        tick(service);
    else if ((size_t)notice->kind < G_N_ELEMENTS(handlers) && handlers[notice->kind] != NULL)
        handlers[notice->kind](service, notice);
    service_deliver_queued(service);

    if (service->failure != NULL) {
        g_autofree char *when = quantity_format_duration(service->now_ns);
        *requests = (OrcaRequests){0};
        return spyhop_run_broke(error, "policy '%s' at %s: %s", service->config.policy->name, when,
                                service->failure);
    }
    if (service->config.setup->checks_invariants)
        ORCA_CHECK_INVARIANTS(orca_service_violation(service));
    *requests = (OrcaRequests){service->requests->len, (OrcaRequest *)service->requests->data};
    return TRUE;
}

int64_t orca_service_wake_ns(const OrcaService *service)
{
    return MIN(orca_service_next_poll_ns(service),
               MIN(service->jobs_wake_ns, service->timer_wake_ns));
}

int64_t orca_service_next_poll_ns(const OrcaService *service)
{
    return service_polls(service) ? MIN(service->poll_at_ns, NEVER_NS) : NEVER_NS;
}
