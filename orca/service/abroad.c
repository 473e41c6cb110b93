/* A policy's dealings with other sites: its calls on the envoy, and the news that comes back. */
#include "orca/service/detail.h"
#include "orca/service/state.h"

OrcaAction service_inquire(Orca *orca, const char *name, const char *const *attributes)
{
    Intent intent = service_named_intent(ORCA_REQUEST_INQUIRE, name);

    intent.request.arguments = attributes;
    orca_detail_texts(intent.detail, "attributes", attributes);
    return service_act(service_of(orca), intent);
}

OrcaAction service_withdraw(Orca *orca, const char *name)
{
    return service_act(service_of(orca), service_named_intent(ORCA_REQUEST_WITHDRAW, name));
}

OrcaAction service_honour(Orca *orca, const char *term, bool on)
{
    Intent intent = service_named_intent(ORCA_REQUEST_HONOUR, term);

    intent.request.honoured = on;
    orca_detail_json(intent.detail, "on", on ? "true" : "false");
    return service_act(service_of(orca), intent);
}

OrcaAction service_offload(Orca *orca, OrcaId job, const char *site)
{
    OrcaService *service = service_of(orca);
    Intent intent = {.request = {ORCA_REQUEST_OFFLOAD, .text = site != NULL ? site : ""},
                     .detail = orca_detail_new()};
    const Entity *target = service_target(service, job, ORCA_JOB, &intent);

    orca_detail_text(intent.detail, "to", intent.request.text);
    if (target != NULL)
        intent.request.name = target->name;
    return service_act(service, intent);
}

void service_hear_of_federation(OrcaService *service, const OrcaNotice *notice)
{
    GString *detail = orca_detail_text(orca_detail_new(), "what", notice->name);

    service_raise(service,
                  (OrcaEvent){ORCA_EVENT_FEDERATION, .subject = notice->subject,
                              .name = notice->name, .text = notice->text},
                  orca_detail_text(detail, "text", notice->text));
}

void service_hear_of_suspension(OrcaService *service, const OrcaNotice *notice)
{
    const Job *job = service_job(service, notice->job);

    if (job != NULL)
        service_raise(
            service,
            (OrcaEvent){notice->runs_again ? ORCA_EVENT_JOB_RESUMED : ORCA_EVENT_JOB_SUSPENDED,
                        .subject = job->entity->name, .text = notice->text, .job = job->entity->id},
            orca_detail_text(orca_detail_new(), "reason", notice->text));
}
