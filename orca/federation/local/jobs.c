/* Follows the site's commands, to know its jobs and hosts and how much room is left. */
#include "orca/federation/component/component.h"
#include "orca/site/request.h"

typedef struct {
    double cores;
    gboolean up;
} Machine;

struct Roster {
    GPtrArray *tenants; /* oldest first */
    GArray *machines;
};

static void free_tenant(void *data)
{
    Tenant *tenant = data;

    for (uint32_t unit = 0; unit < tenant->graph->unit_count; unit++)
        g_array_unref(tenant->peers[unit]);
    g_free(tenant->peers);
    g_clear_pointer(&tenant->checkpoint, g_bytes_unref);
    orca_request_clear(&tenant->submitted);
    orca_graph_unref(tenant->graph);
    g_free(tenant);
}

static void add_tenant(Roster *roster, const OrcaCommand *command)
{
    Tenant *tenant = g_new(Tenant, 1);
    OrcaGraph *graph = command->graph;

    *tenant = (Tenant){
        .number = command->job,
        .orchestrator = command->orchestrator,
        .handle = command->handle,
        .submitted = orca_request_copy(&(OrcaRequest){ORCA_REQUEST_SUBMIT, .name = command->name,
                                                      .submission = *command->submission}),
        .graph = orca_graph_ref(graph),
        .peers = g_new(GArray *, graph->unit_count),
        .priority = graph->priority,
        .origin_ns = command->origin_ns,
    };
    for (uint32_t unit = 0; unit < graph->unit_count; unit++)
        tenant->peers[unit] = g_array_new(FALSE, FALSE, sizeof(OrcaPeer));
    for (uint32_t vertex = 0; vertex < graph->vertex_count; vertex++)
        tenant->cores += graph->vertices[vertex].load_cores;
    g_ptr_array_add(roster->tenants, tenant);
}

static Tenant *tenant_numbered(const Roster *roster, uint32_t number)
{
    for (guint i = 0; i < roster->tenants->len; i++) {
        if (((const Tenant *)roster->tenants->pdata[i])->number == number)
            return roster->tenants->pdata[i];
    }
    return NULL;
}

Tenant *roster_find(const OrcaFederation *federation, const char *name)
{
    for (guint i = 0; i < federation->roster->tenants->len; i++) {
        Tenant *tenant = federation->roster->tenants->pdata[i];

        if (g_str_equal(tenant->submitted.name, name))
            return tenant;
    }
    return NULL;
}

static void learn_host(OrcaFederation *federation, const OrcaNotice *notice)
{
    const GArray *stated =
        g_array_index(federation->setup->sites, OrcaSiteSpec, federation->site).hosts;
    GArray *machines = federation->roster->machines;
    double speed =
        notice->host < stated->len ? g_array_index(stated, OrcaHostSpec, notice->host).speed : 1;

    g_array_set_size(machines, MAX(machines->len, notice->host + 1));
    g_array_index(machines, Machine, notice->host) = (Machine){notice->cores * speed, notice->up};
}

static void hear_notice(OrcaFederation *federation, uint32_t orchestrator, const OrcaNotice *notice)
{
    if (notice->kind == ORCA_NOTICE_HOST)
        learn_host(federation, notice);
    for (guint i = 0; i < federation->roster->tenants->len; i++) {
        Tenant *tenant = federation->roster->tenants->pdata[i];

        if (tenant->orchestrator != orchestrator || tenant->handle != notice->job)
            continue;
        if (notice->kind == ORCA_NOTICE_SUSPENSION)
            tenant->suspended = !notice->up;
        if (notice->kind == ORCA_NOTICE_CHECKPOINT && notice->state != NULL) {
            g_clear_pointer(&tenant->checkpoint, g_bytes_unref);
            tenant->checkpoint = g_bytes_ref(notice->state);
        }
    }
}

void roster_hear(OrcaFederation *federation, const OrcaCommand *command)
{
    Tenant *tenant = tenant_numbered(federation->roster, command->job);

    if (command->kind == ORCA_COMMAND_NOTIFY) {
        hear_notice(federation, command->orchestrator, command->notice);
    } else if (command->kind == ORCA_COMMAND_ADD_JOB) {
        add_tenant(federation->roster, command);
    } else if (command->kind == ORCA_COMMAND_REMOVE_JOB) {
        g_ptr_array_remove(federation->roster->tenants, tenant);
    } else if (command->kind == ORCA_COMMAND_ROUTE && tenant != NULL) {
        g_array_set_size(tenant->peers[command->unit], 0);
        g_array_append_vals(tenant->peers[command->unit], command->peers, command->parallelism);
    }
}

const GPtrArray *roster_tenants(const OrcaFederation *federation)
{
    return federation->roster->tenants;
}

gboolean tenant_is_running(const Tenant *tenant)
{
    for (uint32_t unit = 0; tenant != NULL && unit < tenant->graph->unit_count; unit++) {
        const GArray *peers = tenant->peers[unit];

        for (guint i = 0; i < peers->len; i++) {
            if (g_array_index(peers, OrcaPeer, i).phase != ORCA_PHASE_RUNNING)
                return FALSE;
        }
        if (peers->len == 0)
            return FALSE;
    }
    return tenant != NULL;
}

static gboolean sits_on(const Tenant *tenant, uint32_t host)
{
    for (uint32_t unit = 0; unit < tenant->graph->unit_count; unit++) {
        for (guint i = 0; i < tenant->peers[unit]->len; i++) {
            if (g_array_index(tenant->peers[unit], OrcaPeer, i).host == host)
                return TRUE;
        }
    }
    return FALSE;
}

OrcaCapacity roster_capacity(const OrcaFederation *federation, int32_t priority)
{
    const Roster *roster = federation->roster;
    OrcaCapacity capacity = {.site = federation->site};

    for (uint32_t host = 0; host < roster->machines->len; host++) {
        const Machine *machine = &g_array_index(roster->machines, Machine, host);
        gboolean empty = machine->up;

        for (guint i = 0; empty && i < roster->tenants->len; i++) {
            const Tenant *tenant = roster->tenants->pdata[i];

            empty = tenant->leaving || !sits_on(tenant, host);
        }
        capacity.free_cores += machine->up ? machine->cores : 0;
        if (empty && (capacity.free_hosts++ == 0 || machine->cores < capacity.cores_per_host))
            capacity.cores_per_host = machine->cores;
    }
    for (guint i = 0; i < roster->tenants->len; i++) {
        const Tenant *tenant = roster->tenants->pdata[i];

        if (!tenant->leaving && !tenant->suspended && tenant->priority >= priority)
            capacity.free_cores = MAX(capacity.free_cores - tenant->cores, 0);
    }
    return capacity;
}

static void open_roster(OrcaFederation *federation)
{
    federation->roster = g_new(Roster, 1);
    federation->roster->tenants = g_ptr_array_new_with_free_func(free_tenant);
    federation->roster->machines = g_array_new(FALSE, TRUE, sizeof(Machine));
}

static void close_roster(OrcaFederation *federation)
{
    g_ptr_array_unref(federation->roster->tenants);
    g_array_unref(federation->roster->machines);
    g_free(federation->roster);
}

const FederationPart roster_part = {.open = open_roster, .close = close_roster};
