/* Follows the site's commands, to know its jobs and hosts and how much room is left. */
#include "orca/federation/local/local.h"

typedef struct {
    double cores;
    uint32_t slots; /* 0 for no limit */
    gboolean up;
} LocalHost;

static void free_job(void *data)
{
    LocalJob *local = data;

    for (uint32_t unit = 0; unit < local->graph->unit_count; unit++)
        g_array_unref(local->peers[unit]);
    g_free(local->peers);
    g_free(local->progress);
    g_clear_pointer(&local->checkpoint, g_bytes_unref);
    orca_request_clear(&local->submitted);
    orca_graph_unref(local->graph);
    g_free(local);
}

double graph_load_cores(const OrcaGraph *graph)
{
    double cores = 0;

    for (uint32_t i = 0; i < graph->vertex_count; i++)
        cores += graph->vertices[i].load_cores;
    return cores;
}

static void add_job(OrcaFederation *federation, const OrcaCommand *command)
{
    LocalJob *local = g_new(LocalJob, 1);
    OrcaGraph *graph = command->graph;

    *local = (LocalJob){
        .number = command->job,
        .orchestrator = command->orchestrator,
        .handle = command->handle,
        .submitted = orca_request_copy(&(OrcaRequest){ORCA_REQUEST_SUBMIT, .name = command->name,
                                                      .submit.submission = *command->submission}),
        .graph = orca_graph_ref(graph),
        .peers = g_new(GArray *, graph->unit_count),
        .priority = graph->priority,
        .cores = graph_load_cores(graph),
        .origin_ns = command->origin_ns,
        .changed_ns = federation->now_ns,
        .progress = g_new0(UnitProgress, graph->unit_count),
    };
    for (uint32_t unit = 0; unit < graph->unit_count; unit++)
        local->peers[unit] = g_array_new(FALSE, FALSE, sizeof(OrcaPeStatus));
    g_ptr_array_add(federation->local_jobs->all, local);
}

static LocalJob *job_numbered(const LocalJobs *jobs, uint32_t number)
{
    FOR_EACH (LocalJob, job, jobs->all) {
        if (job->number == number)
            return job;
    }
    return NULL;
}

LocalJob *local_jobs_find(const OrcaFederation *federation, const char *name)
{
    FOR_EACH (LocalJob, local, federation->local_jobs->all) {
        if (g_str_equal(local->submitted.name, name))
            return local;
    }
    return NULL;
}

static void learn_host(OrcaFederation *federation, const OrcaNotice *notice)
{
    const GArray *stated =
        g_array_index(federation->setup->sites, OrcaSiteSpec, federation->site).hosts;
    GArray *hosts = federation->local_jobs->hosts;
    const OrcaHostSpec *spec = notice->host.number < stated->len
                                   ? &g_array_index(stated, OrcaHostSpec, notice->host.number)
                                   : &(OrcaHostSpec){.speed = 1};

    g_array_set_size(hosts, MAX(hosts->len, notice->host.number + 1));
    g_array_index(hosts, LocalHost, notice->host.number) =
        (LocalHost){notice->host.cores * spec->speed, spec->slots, notice->host.up};
    federation->local_jobs->room_version += notice->host.up ? 1 : 0;
}

static void learn_samples(OrcaFederation *federation, const OrcaNotice *notice)
{
    FOR_EACH_IN (const OrcaJobSamples, samples, notice->metrics.jobs, notice->metrics.count) {
        FOR_EACH (LocalJob, local, federation->local_jobs->all) {
            if (local->orchestrator == federation->orchestrator && local->handle == samples->job)
                progress_on_samples(federation, local, samples);
        }
    }
}

static void on_notice(OrcaFederation *federation, uint32_t orchestrator, const OrcaNotice *notice)
{
    gboolean has_state =
        notice->kind == ORCA_NOTICE_RESTORED ||
        (notice->kind == ORCA_NOTICE_CHECKPOINT && notice->checkpoint.state != NULL);

    if (notice->kind == ORCA_NOTICE_HOST)
        learn_host(federation, notice);
    if (notice->kind == ORCA_NOTICE_METRICS && orchestrator == federation->orchestrator)
        learn_samples(federation, notice);
    FOR_EACH (LocalJob, local, federation->local_jobs->all) {
        if (local->orchestrator != orchestrator || local->handle != notice->job)
            continue;
        progress_on_notice(federation, local, notice);
        if (notice->kind == ORCA_NOTICE_SUSPENSION)
            local->suspended = !notice->runs_again;
        if (notice->kind == ORCA_NOTICE_SETTINGS) {
            local->interval_ns = notice->settings.interval_ns;
            local->priority = notice->settings.priority;
        }
        if (has_state) {
            g_clear_pointer(&local->checkpoint, g_bytes_unref);
            if (notice->checkpoint.state != NULL)
                local->checkpoint = g_bytes_ref(notice->checkpoint.state);
        }
    }
}

void local_jobs_on_command(OrcaFederation *federation, const OrcaCommand *command)
{
    LocalJob *local = job_numbered(federation->local_jobs, command->job);

    if (command->kind == ORCA_COMMAND_NOTIFY) {
        on_notice(federation, command->orchestrator, command->notice);
    } else if (command->kind == ORCA_COMMAND_ADD_JOB) {
        add_job(federation, command);
    } else if (command->kind == ORCA_COMMAND_REMOVE_JOB) {
        g_ptr_array_remove(federation->local_jobs->all, local);
        federation->local_jobs->room_version += command->evicted ? 0 : 1;
    } else if (command->kind == ORCA_COMMAND_ROUTE && local != NULL) {
        g_array_set_size(local->peers[command->unit], 0);
        g_array_append_vals(local->peers[command->unit], command->peers, command->parallelism);
        progress_on_route(federation, local);
    }
}

gboolean local_job_is_running(const LocalJob *local)
{
    return local != NULL && local->running;
}

uint32_t graph_slots(const OrcaGraph *graph, const uint32_t *replicas)
{
    uint32_t slots = 0;

    for (uint32_t group = 0; group < MAX(graph->slot_sharing_groups->len, 1); group++) {
        uint32_t widest = 0;

        for (uint32_t unit = 0; unit < graph->unit_count; unit++) {
            if (graph->units[unit].slot_sharing_group == group)
                widest = MAX(widest, replicas[unit]);
        }
        slots += widest;
    }
    return slots;
}

static uint32_t local_job_slots(const LocalJob *local)
{
    g_autofree uint32_t *replicas = g_new(uint32_t, local->graph->unit_count);

    for (uint32_t unit = 0; unit < local->graph->unit_count; unit++)
        replicas[unit] = local->peers[unit]->len;
    return graph_slots(local->graph, replicas);
}

gboolean local_hosts_are_up(const OrcaFederation *federation)
{
    FOR_EACH_VALUE (const LocalHost, host, federation->local_jobs->hosts) {
        if (!host->up)
            return FALSE;
    }
    return TRUE;
}

int64_t local_jobs_free_slots(const OrcaFederation *federation, int32_t priority)
{
    int64_t slots = 0;

    FOR_EACH_VALUE (const LocalHost, host, federation->local_jobs->hosts)
        slots += !host->up ? 0 : host->slots != 0 ? host->slots : INT32_MAX;
    FOR_EACH (const LocalJob, local, federation->local_jobs->all) {
        if (!local->leaving && !local->suspended && local->priority >= priority)
            slots -= local_job_slots(local);
    }
    return slots;
}

static gboolean runs_on(const LocalJob *local, uint32_t host)
{
    for (uint32_t unit = 0; unit < local->graph->unit_count; unit++) {
        FOR_EACH_VALUE (const OrcaPeStatus, peer, local->peers[unit]) {
            if (peer->host == host)
                return TRUE;
        }
    }
    return FALSE;
}

OrcaCapacity local_jobs_capacity(const OrcaFederation *federation, int32_t priority)
{
    const LocalJobs *jobs = federation->local_jobs;
    OrcaCapacity capacity = {.site = federation->site};

    for (uint32_t host = 0; host < jobs->hosts->len; host++) {
        const LocalHost *entry = &g_array_index(jobs->hosts, LocalHost, host);
        gboolean empty = entry->up;

        FOR_EACH (const LocalJob, local, jobs->all)
            empty = empty && (local->leaving || !runs_on(local, host));
        capacity.free_cores += entry->up ? entry->cores : 0;
        if (empty && (capacity.free_hosts++ == 0 || entry->cores < capacity.cores_per_host))
            capacity.cores_per_host = entry->cores;
    }
    FOR_EACH (const LocalJob, local, jobs->all) {
        if (!local->leaving && !local->suspended && local->priority >= priority)
            capacity.free_cores = MAX(capacity.free_cores - local->cores, 0);
    }
    return capacity;
}

static void open_local_jobs(OrcaFederation *federation)
{
    federation->local_jobs = FEDERATION_NEW(federation, LocalJobs);
    federation->local_jobs->room_version = 1;
    federation->local_jobs->all = federation_new_list(federation, free_job);
    federation->local_jobs->hosts = federation_own(
        federation, g_array_new(FALSE, TRUE, sizeof(LocalHost)), (GDestroyNotify)g_array_unref);
}

const Component local_jobs_component = {.open = open_local_jobs};
