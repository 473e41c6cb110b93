/* A policy's actions that concern other sites, and the events that come back. */
#include "orca/service/detail.h"
#include "orca/service/state.h"

OrcaAction service_inquire(Orca *orca, const char *name, const char *const *attributes)
{
    ActionSpec asked = service_named_action(ORCA_REQUEST_INQUIRE, name);

    asked.request.arguments = attributes;
    orca_detail_texts(asked.detail, "attributes", attributes);
    return service_act(service_of(orca), asked);
}

OrcaAction service_withdraw(Orca *orca, const char *name)
{
    return service_act(service_of(orca), service_named_action(ORCA_REQUEST_WITHDRAW, name));
}

OrcaAction service_honour(Orca *orca, const char *term, bool on)
{
    ActionSpec asked = service_named_action(ORCA_REQUEST_HONOUR, term);

    asked.request.honoured = on;
    orca_detail_json(asked.detail, "on", on ? "true" : "false");
    return service_act(service_of(orca), asked);
}

OrcaAction service_offload(Orca *orca, OrcaId job, const char *site)
{
    OrcaService *service = service_of(orca);
    ActionSpec asked = {.request = {ORCA_REQUEST_OFFLOAD, .text = site != NULL ? site : ""},
                        .detail = orca_detail_new()};
    const Entity *target = service_target(service, job, ORCA_JOB, &asked);

    orca_detail_text(asked.detail, "to", asked.request.text);
    if (target != NULL)
        asked.request.name = target->name;
    return service_act(service, asked);
}

void service_on_federation(OrcaService *service, const OrcaNotice *notice)
{
    GString *detail = orca_detail_text(orca_detail_new(), "what", notice->name);

    service_raise(service,
                  (OrcaEvent){ORCA_EVENT_FEDERATION, .subject = notice->subject,
                              .name = notice->name, .text = notice->text},
                  orca_detail_text(detail, "text", notice->text));
}

void service_on_suspension(OrcaService *service, const OrcaNotice *notice)
{
    const Job *job = service_job(service, notice->job);

    if (job != NULL)
        service_raise(
            service,
            (OrcaEvent){notice->runs_again ? ORCA_EVENT_JOB_RESUMED : ORCA_EVENT_JOB_SUSPENDED,
                        .subject = job->entity->name, .text = notice->text, .job = job->entity->id},
            orca_detail_text(orca_detail_new(), "reason", notice->text));
}
