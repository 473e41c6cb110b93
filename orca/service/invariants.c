/* What has to hold of a service between steps. */
#include "orca/service/state.h"

static const char *unit_violation(const Unit *unit)
{
    uint32_t running = 0;

    for (guint replica = 0; replica < unit->pes->len; replica++) {
        const Entity *pe = unit->pes->pdata[replica];

        if (pe->gone != (replica >= unit->parallelism))
            return "a unit's PEs are its first `parallelism` replicas, and the rest are gone";
        if (pe->host != NULL && (pe->gone || !g_ptr_array_find(pe->host->pes, pe, NULL)))
            return "a PE that has a host is not gone, and is listed by that host";
        running += pe->phase == ORCA_PHASE_RUNNING;
    }
    return running != unit->running ? "a unit's count of running PEs is right" : NULL;
}

static const char *job_violation(const OrcaService *service, const Job *job, gboolean waiting)
{
    uint32_t rescales = 0;

    if (job->state == JOB_GONE || waiting != (job->state == JOB_WAITING))
        return "a job is in the list of its state";
    if (service->jobs->pdata[job->number] != job ||
        g_hash_table_lookup(service->jobs_by_name, job->entity->name) != job)
        return "a job is found by its name and by its number";
    for (uint32_t unit = 0; unit < job->graph->unit_count; unit++) {
        const char *violation = unit_violation(&job->units[unit]);

        if (violation != NULL)
            return violation;
        rescales += job->units[unit].rescales;
    }
    if (rescales != job->rescales || rescales > service->actions->len)
        return "a job's rescales under way are those of its units";
    return NULL;
}

const char *orca_service_violation(const OrcaService *service)
{
    const char *violation = NULL;

    if (service->events.length > 0 || service->current != NULL)
        return "every event has been delivered";
    FOR_EACH_VALUE (const OrcaRequest, request, service->requests) {
        if (request->kind != ORCA_REQUEST_POLL && request->kind != ORCA_REQUEST_RANK &&
            service_outcome((Orca *)&service->orca, request->action) != ORCA_OUTCOME_PENDING)
            return "each request but a poll is for an action that has no outcome yet";
    }
    FOR_EACH (const Config, config, service->configs) {
        if (config->job != NULL && (config->job->config != config || config->job->state > JOB_LIVE))
            return "a configuration's job is its own, and is not being cancelled";
    }
    for (guint i = 0; violation == NULL && i < service->waiting->len; i++)
        violation = job_violation(service, service->waiting->pdata[i], TRUE);
    for (guint i = 0; violation == NULL && i < service->live->len; i++)
        violation = job_violation(service, service->live->pdata[i], FALSE);
    return violation;
}
