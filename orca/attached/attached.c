/* Takes each input to the part that it is for, and gathers the commands. */
#include "base/format.h"
#include "orca/attached/state.h"

void *attached_keep(OrcaAttached *attached, void *memory)
{
    g_ptr_array_add(attached->step_memory, memory);
    return memory;
}

void attached_command(OrcaAttached *attached, OrcaAttachedCommand command)
{
    g_array_append_val(attached->commands, command);
}

void attached_notify(OrcaAttached *attached, uint32_t orchestrator, OrcaNotice notice)
{
    ORCA_CHECK(orchestrator < attached->orchestrator_count);
    attached_command(attached,
                     (OrcaAttachedCommand){ORCA_ATTACHED_NOTIFY, orchestrator, .notice = notice});
}

void attached_record(const OrcaAttached *attached, OrcaRecord record)
{
    record.site = attached->site->name;
    if (record.time_ns == 0)
        record.time_ns = attached->now_ns;
    attached->config.recorder->record(attached->config.recorder, &record);
}

void attached_warn(const OrcaAttached *attached, const char *kind, const char *format, ...)
{
    g_autofree char *text = FORMATTED(format);

    g_autofree char *name = g_strjoin("_", attached->config.name, kind, NULL);
    attached_record(attached, (OrcaRecord){ORCA_RECORD_WARNING, .name = name, .detail = text});
}

static void clear_host(void *host)
{
    g_free(((Host *)host)->name);
}

static void free_action(void *action)
{
    g_free(((Action *)action)->operation);
    g_free(action);
}

OrcaAttached *orca_attached_new(const OrcaAttachedConfig *config)
{
    OrcaAttached *attached = g_new(OrcaAttached, 1);

    ORCA_CHECK(config->setup->sites->len == 1);
    *attached = (OrcaAttached){
        .config = *config,
        .site = &g_array_index(config->setup->sites, OrcaSiteSpec, 0),
        .hosts = g_array_new(FALSE, FALSE, sizeof(Host)),
        .jobs = g_ptr_array_new_with_free_func((GDestroyNotify)attached_job_free),
        .actions = g_ptr_array_new_with_free_func(free_action),
        .calls = {.observed_ns = -NEVER_NS, .read_ns = NEVER_NS},
        .figures = {.backlog_peak = NAN,
                    .offered = NAN,
                    .delivered = NAN,
                    .latencies = g_array_new(FALSE, FALSE, sizeof(OrcaLatencyBucket))},
        .commands = g_array_new(FALSE, FALSE, sizeof(OrcaAttachedCommand)),
        .step_memory = g_ptr_array_new_with_free_func(g_free),
    };
    g_array_set_clear_func(attached->hosts, clear_host);
    return attached;
}

void orca_attached_free(OrcaAttached *attached)
{
    g_array_unref(attached->hosts);
    g_ptr_array_unref(attached->jobs);
    g_ptr_array_unref(attached->actions);
    g_free((uint32_t *)attached->calls.call.parallelism);
    g_array_unref(attached->figures.latencies);
    g_array_unref(attached->commands);
    g_ptr_array_unref(attached->step_memory);
    g_free(attached);
}

static Job *job_of(const OrcaAttached *attached, const OrcaAttachedInput *input)
{
    ORCA_CHECK(input->job < attached->jobs->len && is_live(attached->jobs->pdata[input->job]));
    return attached->jobs->pdata[input->job];
}

OrcaAttachedCommands orca_attached_step(OrcaAttached *attached, const OrcaAttachedInput *input)
{
    ORCA_CHECK(input->now_ns >= attached->now_ns);
    g_array_set_size(attached->commands, 0);
    g_ptr_array_set_size(attached->step_memory, 0);
    attached_count_time(attached, input->now_ns);
    attached->now_ns = input->now_ns;

    switch (input->kind) {
    case ORCA_ATTACHED_TICK:
        attached_call_if_due(attached);
        break;
    case ORCA_ATTACHED_ATTACH:
        attached_start_orchestrator(attached, input->orchestrator);
        break;
    case ORCA_ATTACHED_REQUESTS:
        for (uint32_t i = 0; i < input->count; i++)
            attached_take_request(attached, input->orchestrator, &input->requests[i]);
        break;
    case ORCA_ATTACHED_CALL_ENDED:
        attached_call_ended(attached, input);
        break;
    case ORCA_ATTACHED_HOSTS:
        attached_take_hosts(attached, input);
        break;
    case ORCA_ATTACHED_OBSERVED:
        attached_job_observe(attached, job_of(attached, input), input);
        break;
    case ORCA_ATTACHED_REQUESTED:
        attached_take_requested(attached, job_of(attached, input), input->requested);
        break;
    case ORCA_ATTACHED_CLAIM:
        attached_take_claim(attached, job_of(attached, input), input);
        break;
    case ORCA_ATTACHED_FAILURES:
        attached_take_failures(attached, job_of(attached, input), input);
        break;
    case ORCA_ATTACHED_SAMPLES:
        attached_take_samples(attached, job_of(attached, input), input);
        break;
    case ORCA_ATTACHED_TOTALS:
        attached_take_totals(attached, job_of(attached, input), input);
        break;
    case ORCA_ATTACHED_FINISHED:
        attached_job_end(attached, job_of(attached, input));
        break;
    case ORCA_ATTACHED_END:
        attached_record_figures(attached);
        break;
    }
    return (OrcaAttachedCommands){attached->commands->len,
                                  (const OrcaAttachedCommand *)(void *)attached->commands->data};
}

const Job *orca_attached_next_job(const OrcaAttached *attached, const Job *job)
{
    for (guint i = job != NULL ? job->index + 1 : 0; i < attached->jobs->len; i++) {
        if (is_live(attached->jobs->pdata[i]))
            return attached->jobs->pdata[i];
    }
    return NULL;
}

/* As in the other worlds, a run that starts its own jobs lasts for its duration if it has one. */
gboolean orca_attached_drained(const OrcaAttached *attached)
{
    return attached->any_job_began && attached->actions->len == 0 &&
           orca_attached_next_job(attached, NULL) == NULL &&
           (attached->config.setup->duration_ns == NEVER_NS || attached->config.jobs != NULL);
}
