/* The target's hosts, and the failures of them and of replicas as events. */
#include "orca/attached/state.h"

/* A job may run again elsewhere before the host that failed it is taken off the list. */
#define SUSPECT_NS (120 * NS_PER_S)

/* Each TaskManager has a new name. After this, one that has gone gives its number to another. */
#define REMEMBERED_NS (3600 * NS_PER_S)

uint32_t attached_find_host(const OrcaAttached *attached, const char *name)
{
    for (uint32_t host = 0; host < attached->hosts->len; host++) {
        if (g_strcmp0(host_at(attached, host)->name, name) == 0)
            return host;
    }
    return ORCA_NO_INDEX;
}

static void notify_of_host(OrcaAttached *attached, uint32_t orchestrator, uint32_t number)
{
    static const char *const no_tags[] = {NULL};
    const Host *host = host_at(attached, number);
    gboolean up = host->state != HOST_LOST;

    attached_notify(attached, orchestrator,
                    (OrcaNotice){ORCA_NOTICE_HOST, .name = host->name,
                                 .host = {number, up ? host->cores : 0, up, no_tags, host->epoch,
                                          attached->now_ns}});
}

void attached_start_orchestrator(OrcaAttached *attached, uint32_t orchestrator)
{
    ORCA_CHECK(orchestrator == attached->orchestrator_count);
    attached->orchestrator_count++;
    for (uint32_t host = 0; host < attached->hosts->len; host++)
        notify_of_host(attached, orchestrator, host);
    attached_notify(attached, orchestrator, (OrcaNotice){.kind = ORCA_NOTICE_START});
}

static void fail_replicas_on(OrcaAttached *attached, Job *job, uint32_t host, const char *reason)
{
    for (uint32_t i = 0; is_live(job) && i < job->graph->vertex_count; i++) {
        for (uint32_t replica = 0; replica < job->vertices[i].parallelism; replica++) {
            if (replica_at(&job->vertices[i], replica)->status.host == host)
                attached_fail_replica(attached, job, job->graph->vertices[i].unit, replica,
                                      host_at(attached, host)->epoch, reason);
        }
    }
}

/* As on a site of our own, a host that is released is no event for a policy. */
static void set_state(OrcaAttached *attached, uint32_t number, HostState state, const char *loss)
{
    static const char *const names[] = {
        [HOST_UP] = "up", [HOST_LOST] = "down", [HOST_RELEASED] = "released"};
    Host *host = host_at(attached, number);

    if (host->state == state)
        return;
    host->state = state;
    host->changed_ns = attached->now_ns;
    host->epoch = state == HOST_LOST ? ++attached->failure_epoch : 0;
    attached_record(attached,
                    (OrcaRecord){ORCA_RECORD_HOST, .subject = host->name, .name = names[state]});
    for (uint32_t i = 0; state != HOST_RELEASED && i < attached->orchestrator_count; i++)
        notify_of_host(attached, i, number);
    for (guint i = 0; state == HOST_LOST && i < attached->jobs->len; i++)
        fail_replicas_on(attached, attached->jobs->pdata[i], number, loss);
}

static gboolean has_replicas(const OrcaAttached *attached, uint32_t host, gboolean finished_count)
{
    for (const Job *job = NULL; (job = orca_attached_next_job(attached, job)) != NULL;) {
        FOR_EACH_IN (const Vertex, vertex, job->vertices, job->graph->vertex_count) {
            for (uint32_t i = 0; i < vertex->parallelism; i++) {
                if (replica_at(vertex, i)->status.host == host &&
                    (finished_count || !replica_at(vertex, i)->finished))
                    return TRUE;
            }
        }
    }
    return FALSE;
}

static gboolean is_idle(const OrcaAttached *attached, uint32_t host)
{
    return !has_replicas(attached, host, FALSE) &&
           attached->now_ns >= host_at(attached, host)->suspect_ns;
}

static gboolean is_long_gone(const OrcaAttached *attached, uint32_t host)
{
    return host_at(attached, host)->state != HOST_UP &&
           attached->now_ns - host_at(attached, host)->changed_ns > REMEMBERED_NS &&
           !has_replicas(attached, host, TRUE);
}

static uint32_t add_host(OrcaAttached *attached, const char *name, const gboolean *listed)
{
    uint32_t host = 0;

    while (host < attached->hosts->len && (listed[host] || !is_long_gone(attached, host)))
        host++;
    if (host < attached->hosts->len)
        g_free(host_at(attached, host)->name);
    else
        g_array_set_size(attached->hosts, host + 1);
    *host_at(attached, host) = (Host){g_strdup(name), .state = HOST_RELEASED};
    return host;
}

static void record_slots(const OrcaAttached *attached, double slots)
{
    g_autofree char *name = g_strconcat(attached->config.name, ORCA_MEASURE_SLOTS, NULL);

    attached_record(attached, (OrcaRecord){ORCA_RECORD_MEASURE, .name = name, .value = slots});
}

void attached_take_hosts(OrcaAttached *attached, const OrcaAttachedInput *input)
{
    g_autofree gboolean *listed = g_new0(gboolean, attached->hosts->len + input->count);
    const char *loss = input->hosts.loss;

    FOR_EACH_IN (const OrcaObservedHost, seen, input->hosts.items, input->count) {
        uint32_t host = attached_find_host(attached, seen->name);

        if (host == ORCA_NO_INDEX)
            host = add_host(attached, seen->name, listed);
        if (seen->slots > 0 && host_at(attached, host)->state == HOST_RELEASED)
            record_slots(attached, seen->slots);
        listed[host] = TRUE;
        host_at(attached, host)->cores = seen->cores;
        set_state(attached, host, seen->loss != NULL ? HOST_LOST : HOST_UP, seen->loss);
    }
    for (uint32_t host = 0; host < attached->hosts->len; host++) {
        if (listed[host] || host_at(attached, host)->state != HOST_UP)
            continue;

        gboolean is_lost = loss != NULL && !(input->hosts.releases_idle && is_idle(attached, host));
        set_state(attached, host, is_lost ? HOST_LOST : HOST_RELEASED, loss);
    }
}

static void fail_all(OrcaAttached *attached, Job *job, const char *reason)
{
    for (uint32_t unit = 0; unit < job->graph->unit_count; unit++) {
        for (uint32_t replica = 0; replica < parallelism_of(job, unit); replica++)
            attached_fail_replica(attached, job, unit, replica, attached->failure_epoch, reason);
    }
}

void attached_take_failures(OrcaAttached *attached, Job *job, const OrcaAttachedInput *input)
{
    uint32_t host = attached_find_host(attached, input->failures.host);

    /* The loss of a host has been told already, for every replica on it. */
    if (host != ORCA_NO_INDEX && host_at(attached, host)->state == HOST_LOST)
        return;
    if (host != ORCA_NO_INDEX)
        host_at(attached, host)->suspect_ns = attached->now_ns + SUSPECT_NS;
    attached->failure_epoch++;
    FOR_EACH_IN (const OrcaObservedFailure, seen, input->failures.items, input->count) {
        ORCA_CHECK(seen->vertex == ORCA_NO_INDEX || seen->vertex < job->graph->vertex_count);
        if (seen->vertex == ORCA_NO_INDEX)
            fail_all(attached, job, seen->reason);
        else
            attached_fail_replica(
                attached, job, job->graph->vertices[seen->vertex].unit,
                attached_find_replica(&job->vertices[seen->vertex], seen->id, seen->replica),
                attached->failure_epoch, seen->reason);
    }
}
