/* Collects one step's commands, notices and records. */
#include "base/format.h"
#include "orca/federation/component/component.h"

void federation_command(OrcaFederation *federation, OrcaFederationCommand command)
{
    g_array_append_val(federation->commands, command);
}

static void free_request(void *request)
{
    orca_request_clear(request);
    g_free(request);
}

uint32_t federation_ask_site(OrcaFederation *federation, OrcaRequest request)
{
    OrcaRequest *copy = federation_keep(federation, g_new(OrcaRequest, 1), free_request);

    request.action = ++federation->action_count;
    *copy = orca_request_copy(&request);
    federation_command(federation,
                       (OrcaFederationCommand){ORCA_FEDERATION_ASK_SITE, .request = copy});
    return request.action;
}

static void notify(OrcaFederation *federation, uint32_t orchestrator, OrcaNotice notice)
{
    notice.name = federation_keep(federation, g_strdup(notice.name), g_free);
    notice.subject = federation_keep(federation, g_strdup(notice.subject), g_free);
    notice.text = federation_keep(federation, g_strdup(notice.text), g_free);
    federation_command(federation, (OrcaFederationCommand){
                                       ORCA_FEDERATION_NOTIFY, .orchestrator = orchestrator,
                                       .notice = federation_keep(
                                           federation, g_memdup2(&notice, sizeof notice), g_free)});
}

void federation_answer(OrcaFederation *federation, uint32_t orchestrator, uint32_t action,
                       OrcaOutcome outcome, const char *text)
{
    if (action != 0)
        notify(federation, orchestrator,
               (OrcaNotice){ORCA_NOTICE_OUTCOME, .answer = {action, outcome}, .text = text});
}

void federation_record(OrcaFederation *federation, OrcaRecord record)
{
    record.time_ns = federation->now_ns;
    record.site = site_name(federation, federation->site);
    federation->recorder->record(federation->recorder, &record);
}

void federation_warn(OrcaFederation *federation, const char *name, const char *format, ...)
{
    g_autofree char *text = FORMATTED(format);

    federation_record(federation, (OrcaRecord){ORCA_RECORD_WARNING, .name = name, .detail = text});
}

void federation_figure(OrcaFederation *federation, const char *name, double value)
{
    federation_record(federation, (OrcaRecord){ORCA_RECORD_FIGURE, .name = name, .value = value});
}

void federation_record_presence(OrcaFederation *federation, const char *job, uint32_t owner,
                                gboolean present, int64_t origin_ns)
{
    g_autofree char *origin =
        origin_ns >= 0 ? g_strdup_printf("%" G_GINT64_FORMAT, origin_ns) : NULL;

    federation_record(federation,
                      (OrcaRecord){ORCA_RECORD_PRESENCE, .name = present ? "present" : "absent",
                                   .subject = job, .peer = site_name(federation, owner),
                                   .detail = origin});
}

void federation_notify(OrcaFederation *federation, const char *what, const char *subject,
                       uint32_t peer, const char *format, ...)
{
    g_autofree char *text = FORMATTED(format);

    federation_record(federation,
                      (OrcaRecord){ORCA_RECORD_FEDERATION, .name = what, .subject = subject,
                                   .peer = site_name(federation, peer), .detail = text});
    for (uint32_t i = 0; i < federation->orchestrator; i++)
        notify(
            federation, i,
            (OrcaNotice){ORCA_NOTICE_FEDERATION, .name = what, .subject = subject, .text = text});
}
