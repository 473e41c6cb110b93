/* Calls the policy for one event, in a way that lets a world blame a crash on that event and keep
 * it from the policy the next time. */
#include "orca/service/state.h"

void orca_service_crash(Orca *orca, const char *text)
{
    service_of(orca)->crashed |= service_of(orca)->failure == NULL;
    service_give_up(orca, text);
}

void orca_service_show_callbacks(OrcaService *service, uint64_t *shown)
{
    service->shown_callback = shown;
    *shown = 0;
}

void service_set_aside(OrcaService *service, const OrcaNotice *notice)
{
    g_hash_table_insert(service->set_aside, g_memdup2(&notice->callback, sizeof notice->callback),
                        g_strdup(notice->text != NULL ? notice->text : "it crashed"));
}

uint64_t service_transaction(Orca *orca)
{
    return service_cause(service_of(orca));
}

static gboolean is_set_aside(OrcaService *service, const OrcaEvent *event)
{
    const char *how = g_hash_table_size(service->set_aside) > 0
                          ? g_hash_table_lookup(service->set_aside, &service->callbacks)
                          : NULL;

    if (how == NULL)
        return FALSE;

    g_autofree char *text = g_strdup_printf("The %s event of '%s' (transaction %" G_GUINT64_FORMAT
                                            ") kept crashing orchestrator %s, "
                                            "and was set aside: %s",
                                            orca_event_name(event->kind), event->subject,
                                            service_cause(service), service->subject, how);
    service_record(
        service,
        (OrcaRecord){.kind = ORCA_RECORD_WARNING, .name = "event_set_aside", .detail = text});
    return TRUE;
}

void service_call(OrcaService *service, const OrcaEvent *event)
{
    const OrcaPolicy *policy = service->config.policy;
    volatile uint64_t *shown = service->shown_callback;

    service->callbacks++;
    if (is_set_aside(service, event))
        return;
    if (shown != NULL)
        *shown = service->callbacks;
    if (event->kind == ORCA_EVENT_START)
        policy->start(&service->orca);
    else
        policy->event(&service->orca, event);
    if (shown != NULL && !service->crashed)
        *shown = 0;
}

OrcaMark orca_service_mark(const OrcaService *service)
{
    return (OrcaMark){orca_service_wake_ns(service), service->event_count, service->epoch,
                      service_action_count(service), service->jobs->len};
}
