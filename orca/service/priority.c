/* Gives a job the priority of the most important job that depends on it, while that one lives. */
#include "orca/service/state.h"

int32_t service_priority(const Job *job)
{
    int32_t priority = job->graph->priority;

    for (guint i = 0; job->config != NULL && i < job->config->consumers->len; i++) {
        const Config *consumer = job->config->consumers->pdata[i];

        if (consumer->job != NULL) {
            int32_t inherited = service_priority(consumer->job);

            priority = MAX(priority, inherited);
        }
    }
    return priority;
}

OrcaNode *service_boosted_application(Job *job)
{
    int32_t priority = service_priority(job);
    char text[sizeof "-2147483648"];

    if (priority == job->graph->priority)
        return NULL;

    OrcaNode *application = orca_node_copy(job->submission.application);
    g_snprintf(text, sizeof text, "%d", priority);
    orca_node_set(application, "priority", text);
    job->priority_boost = (int64_t)priority - job->graph->priority;
    return application;
}

void service_update_priorities(OrcaService *service)
{
    FOR_EACH (const Config, config, service->configs) {
        Job *job = config->job;

        if (job == NULL || job->state == JOB_WAITING || config->consumers->len == 0)
            continue;

        OrcaRequest request = {ORCA_REQUEST_RANK, .job = job->number,
                               .priority = service_priority(job)};
        if (request.priority != job->graph->priority + job->priority_boost)
            g_array_append_val(service->requests, request);
        job->priority_boost = (int64_t)request.priority - job->graph->priority;
    }
}
