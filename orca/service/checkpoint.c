/* A policy's actions on checkpoints, and the events about them. */
#include "orca/service/detail.h"
#include "orca/service/state.h"

OrcaAction service_checkpoint(Orca *orca, OrcaId job)
{
    OrcaService *service = service_of(orca);
    ActionSpec asked = {.request = {.kind = ORCA_REQUEST_CHECKPOINT}};

    service_target(service, job, ORCA_JOB, &asked);
    return service_act(service, asked);
}

OrcaAction service_checkpoint_every(Orca *orca, OrcaId job, int64_t interval_ns)
{
    OrcaService *service = service_of(orca);
    ActionSpec asked = {.request = {ORCA_REQUEST_CHECKPOINT_EVERY, .interval_ns = interval_ns}};

    service_target(service, job, ORCA_JOB, &asked);
    asked.detail = orca_detail_number(orca_detail_new(), "interval_s", ns_to_seconds(interval_ns));
    if (interval_ns < 0 || (interval_ns > 0 && interval_ns < ORCA_MIN_CHECKPOINT_NS))
        asked.refusal = "the interval is too short; use 1 ms or more, or 0 for none";
    return service_act(service, asked);
}

void service_on_checkpoint(OrcaService *service, const OrcaNotice *notice)
{
    const Job *job = service_job(service, notice->job);

    if (job == NULL)
        return;

    gboolean restored = notice->kind == ORCA_NOTICE_RESTORED;
    gboolean failed = !restored && notice->checkpoint.outcome != ORCA_OUTCOME_DONE;
    OrcaEvent event = {
        .kind = restored ? ORCA_EVENT_RESTORED
                : failed ? ORCA_EVENT_CHECKPOINT_FAILED
                         : ORCA_EVENT_CHECKPOINT,
        .epoch = notice->checkpoint.number,
        .subject = job->entity->name,
        .text = notice->text,
        .job = job->entity->id,
        .value = (double)notice->checkpoint.bytes,
        .detected_ns = notice->checkpoint.began_ns,
    };
    GString *detail =
        orca_detail_number(orca_detail_new(), restored ? "age_s" : "duration_s",
                           ns_to_seconds(service->now_ns - notice->checkpoint.began_ns));

    if (failed)
        orca_detail_text(detail, "reason", notice->text);
    else
        orca_detail_number(detail, "bytes", event.value);
    service_raise(service, event, detail);
    if (!failed)
        ((QueuedEvent *)g_queue_peek_tail(&service->events))->event.value = event.value;
}
