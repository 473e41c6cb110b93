/* Collects one step's commands and records, and keeps what they point to until the next step. */
#include "orca/federation/state.h"
#include "orca/site/request.h"

typedef struct {
    void *data;
    GDestroyNotify destroy;
} Garbage;

void envoy_clear_outbox(OrcaEnvoy *envoy)
{
    if (envoy->garbage == NULL) {
        envoy->garbage = g_array_new(FALSE, FALSE, sizeof(Garbage));
        envoy->commands = g_array_new(FALSE, FALSE, sizeof(OrcaEnvoyCommand));
    }
    for (guint i = 0; i < envoy->garbage->len; i++) {
        const Garbage *garbage = &g_array_index(envoy->garbage, Garbage, i);

        garbage->destroy(garbage->data);
    }
    g_array_set_size(envoy->garbage, 0);
    g_array_set_size(envoy->commands, 0);
}

void *envoy_keep(OrcaEnvoy *envoy, void *data, GDestroyNotify destroy)
{
    Garbage garbage = {data, destroy};

    if (data != NULL)
        g_array_append_val(envoy->garbage, garbage);
    return data;
}

void envoy_command(OrcaEnvoy *envoy, OrcaEnvoyCommand command)
{
    g_array_append_val(envoy->commands, command);
}

static void free_request(void *request)
{
    orca_request_clear(request);
    g_free(request);
}

uint32_t envoy_ask_site(OrcaEnvoy *envoy, OrcaRequest request)
{
    OrcaRequest *copy = envoy_keep(envoy, g_new(OrcaRequest, 1), free_request);

    request.action = ++envoy->action_count;
    *copy = orca_request_copy(&request);
    envoy_command(envoy, (OrcaEnvoyCommand){ORCA_ENVOY_ASK_SITE, .request = copy});
    return request.action;
}

static void notify(OrcaEnvoy *envoy, uint32_t orchestrator, OrcaNotice notice)
{
    notice.name = envoy_keep(envoy, g_strdup(notice.name), g_free);
    notice.subject = envoy_keep(envoy, g_strdup(notice.subject), g_free);
    notice.text = envoy_keep(envoy, g_strdup(notice.text), g_free);
    envoy_command(envoy, (OrcaEnvoyCommand){ORCA_ENVOY_NOTIFY, .orchestrator = orchestrator,
                                            .notice = envoy_keep(
                                                envoy, g_memdup2(&notice, sizeof notice), g_free)});
}

void envoy_answer(OrcaEnvoy *envoy, uint32_t orchestrator, uint32_t action, OrcaOutcome outcome,
                  const char *text)
{
    if (action != 0)
        notify(
            envoy, orchestrator,
            (OrcaNotice){ORCA_NOTICE_OUTCOME, .action = action, .outcome = outcome, .text = text});
}

void envoy_record(OrcaEnvoy *envoy, OrcaRecord record)
{
    record.time_ns = envoy->now_ns;
    record.site = site_name(envoy, envoy->site);
    envoy->recorder->record(envoy->recorder, &record);
}

void envoy_figure(OrcaEnvoy *envoy, const char *name, double value)
{
    envoy_record(envoy, (OrcaRecord){ORCA_RECORD_FIGURE, .name = name, .value = value});
}

void envoy_place(OrcaEnvoy *envoy, const char *job, uint32_t owner, gboolean present)
{
    envoy_record(envoy, (OrcaRecord){ORCA_RECORD_PRESENCE, .name = present ? "present" : "absent",
                                     .subject = job, .peer = site_name(envoy, owner)});
}

void envoy_tell(OrcaEnvoy *envoy, const char *what, const char *subject, uint32_t peer,
                const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    envoy_record(envoy, (OrcaRecord){ORCA_RECORD_FEDERATION, .name = what, .subject = subject,
                                     .peer = site_name(envoy, peer), .detail = text});
    for (uint32_t i = 0; i < envoy->orchestrator; i++)
        notify(
            envoy, i,
            (OrcaNotice){ORCA_NOTICE_FEDERATION, .name = what, .subject = subject, .text = text});
}
