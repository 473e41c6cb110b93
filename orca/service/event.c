/* The event queue: stores events, and hands them to the policy one at a time. */
#include "orca/service/detail.h"
#include "orca/service/state.h"

enum {
    UNSCOPED_EVENTS = ORCA_EVENT_START | ORCA_EVENT_TIMER,

    /* A policy that answers each refusal or timer with another would stop time. */
    MAX_EVENTS_AT_ONCE = 100000,
    MORE_PER_ENTITY = 10,
};

/* By the number of the kind's bit. */
static const char *const kind_names[] = {
    "start",
    "job_submitted",
    "job_cancelled",
    "timer",
    "operator_metric",
    "pe_metric",
    "port_metric",
    "epoch",
    "pe_failure",
    "user",
    "host_up",
    "host_down",
    "action_outcome",
    "stream_connected",
    "stream_disconnected",
    "checkpoint",
    "checkpoint_failed",
    "restored",
    "job_suspended",
    "job_resumed",
    "federation",
    "host_notice",
};

const char *orca_event_name(OrcaEventKind kind)
{
    ORCA_CHECK(kind != 0 && kind < 1U << G_N_ELEMENTS(kind_names));
    return kind_names[g_bit_nth_lsf(kind, -1)];
}

void service_record(const OrcaService *service, OrcaRecord record)
{
    OrcaRecorder *recorder = service->config.recorder;

    if (recorder == NULL)
        return;
    record.time_ns = service->now_ns;
    record.site = service->site->name;
    record.orchestrator = service->config.spec->name;
    recorder->record(recorder, &record);
}

static const char *name_of(const OrcaService *service, OrcaId id)
{
    return id != 0 ? ((const Entity *)g_ptr_array_index(service->entities, id))->name : NULL;
}

static char *describe_metric(const OrcaService *service, const OrcaEvent *event)
{
    if (event->kind == ORCA_EVENT_EPOCH)
        return orca_detail_end(NULL);

    GString *detail = orca_detail_text(orca_detail_new(), "job", name_of(service, event->job));
    orca_detail_text(detail, "metric", event->name);
    if (event->kind == ORCA_EVENT_PORT_METRIC)
        orca_detail_number(detail, "port", event->port);
    orca_detail_number(detail, "value", event->value);
    return orca_detail_end(orca_detail_number(detail, "rate_per_s", event->rate_per_s));
}

static void store(OrcaService *service, QueuedEvent *queued)
{
    const OrcaEvent *event = &queued->event;
    g_autofree char *made = queued->detail == NULL ? describe_metric(service, event) : NULL;

    queued->seq = ++service->event_count;
    service_record(service, (OrcaRecord){.kind = ORCA_RECORD_EVENT,
                                         .seq = queued->seq,
                                         .name = orca_event_name(event->kind),
                                         .subject = event->subject,
                                         .job = name_of(service, event->job),
                                         .epoch = event->epoch,
                                         .detail = made != NULL ? made : queued->detail});
}

/* The number of the event in hand. That of a poll is stored only now that it has an effect. */
uint64_t service_cause(OrcaService *service)
{
    ORCA_CHECK(service->current != NULL);
    if (service->current->seq == 0)
        store(service, service->current);
    return service->current->seq;
}

/* Copies the texts of `event`, and takes `detail`, which may be NULL. */
void service_raise(OrcaService *service, OrcaEvent event, GString *detail)
{
    QueuedEvent *queued = g_new0(QueuedEvent, 1);

    event.time_ns = service->now_ns;
    event.subject = g_strdup(event.subject != NULL ? event.subject : "");
    event.name = g_strdup(event.name != NULL ? event.name : "");
    event.text = g_strdup(event.text != NULL ? event.text : "");
    event.value = NAN;
    event.rate_per_s = NAN;
    queued->event = event;
    queued->detail = orca_detail_end(detail);
    g_queue_push_tail(&service->events, queued);
}

void service_queued_event_free(void *data)
{
    QueuedEvent *queued = data;

    g_free((char *)queued->event.subject);
    g_free((char *)queued->event.name);
    g_free((char *)queued->event.text);
    g_free(queued->detail);
    g_free(queued);
}

static gboolean leaves_pe_down(const OrcaEvent *event)
{
    return event->kind == ORCA_EVENT_PE_FAILURE ||
           (event->kind == ORCA_EVENT_ACTION_OUTCOME && event->outcome == ORCA_OUTCOME_FAILED &&
            g_str_equal(event->name, "restart_pe"));
}

static void restart_if_left(OrcaService *service, OrcaId id, guint actions_before)
{
    const Entity *pe = service_entity(service, id);

    if (pe->phase != ORCA_PHASE_FAILED || pe->last_action > actions_before ||
        pe->job->state != JOB_LIVE)
        return;
    if (pe->job->graph->recovery.kind == ORCA_RECOVERY_TERMINATE) {
        service_because(&service->orca, "a PE failed, and its recovery is to terminate");
        service_cancel(&service->orca, pe->job->entity->id);
    } else if (service->restarts_failures) {
        service_because(&service->orca, "it failed");
        service_restart(&service->orca, id);
    }
}

void service_deliver(OrcaService *service, QueuedEvent *queued)
{
    const OrcaPolicy *policy = service->config.policy;
    OrcaEvent *event = &queued->event;
    gboolean wanted = service_match(service, event) || (event->kind & UNSCOPED_EVENTS) != 0;
    guint actions_before = service_action_count(service);

    if (service->failure != NULL)
        return;

    event->keys = (const char *const *)service->keys->pdata;
    service->current = queued;
    if (event->kind == ORCA_EVENT_START || (wanted && policy->event != NULL))
        service_call(service, event);
    if (leaves_pe_down(event) && service->failure == NULL)
        restart_if_left(service, event->pe, actions_before);

    service->current = NULL;
    service_because(&service->orca, "");
    g_ptr_array_set_size(service->call_memory, 0);
}

static void count_burst(OrcaService *service)
{
    if (service->burst_ns != service->now_ns) {
        service->burst_ns = service->now_ns;
        service->burst = 0;
    }
    if (++service->burst > MAX_EVENTS_AT_ONCE + (uint64_t)MORE_PER_ENTITY * service->entities->len)
        service_give_up(&service->orca, "it keeps raising events without letting time pass; wait "
                                        "with a timer before trying an action again");
}

void service_deliver_queued(OrcaService *service)
{
    while (service->failure == NULL && !g_queue_is_empty(&service->events)) {
        QueuedEvent *queued = g_queue_pop_head(&service->events);
        count_burst(service);
        store(service, queued);
        service_deliver(service, queued);
        service_queued_event_free(queued);
    }
}
