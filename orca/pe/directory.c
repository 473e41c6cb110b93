/* Keeps the jobs, routes and connections that a site's commands describe. */
#include "orca/pe/directory.h"

#include "base/error.h"

struct OrcaDirectory {
    GHashTable *jobs; /* by job_key() */
};

static gint64 job_key(uint32_t site, uint32_t job)
{
    return (gint64)((uint64_t)site << 32 | job);
}

static void free_job(gpointer data)
{
    OrcaJobEntry *entry = data;

    for (uint32_t unit = 0; unit < entry->graph->unit_count; unit++) {
        g_free(entry->routes[unit].peers);
        g_free(entry->routes[unit].shards);
    }
    g_array_unref(entry->connections);
    orca_graph_unref(entry->graph);
    g_free(entry->routes);
    g_free(entry->queued_in);
    g_free(entry->first_in);
    g_free(entry->edges_in);
    g_free(entry->name);
    g_free(entry);
}

OrcaDirectory *orca_directory_new(void)
{
    OrcaDirectory *directory = g_new(OrcaDirectory, 1);

    directory->jobs = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, free_job);
    return directory;
}

void orca_directory_free(OrcaDirectory *directory)
{
    if (directory == NULL)
        return;
    g_hash_table_unref(directory->jobs);
    g_free(directory);
}

static OrcaJobEntry *find(const OrcaDirectory *directory, uint32_t site, uint32_t job)
{
    gint64 key = job_key(site, job);

    return g_hash_table_lookup(directory->jobs, &key);
}

const OrcaJobEntry *orca_directory_job(const OrcaDirectory *directory, uint32_t site, uint32_t job)
{
    return find(directory, site, job);
}

static void index_edges(OrcaJobEntry *entry)
{
    const OrcaGraph *graph = entry->graph;
    g_autofree uint32_t *placed = g_new0(uint32_t, graph->vertex_count);

    entry->queued_in = g_new0(uint32_t, graph->vertex_count);
    entry->first_in = g_new0(uint32_t, graph->vertex_count + 1);
    entry->edges_in = g_new(uint32_t, graph->edge_count);
    for (uint32_t i = 0; i < graph->edge_count; i++) {
        entry->first_in[graph->edges[i].to + 1]++;
        entry->queued_in[graph->edges[i].to] += graph->edges[i].direct ? 0 : 1;
    }
    for (uint32_t vertex = 0; vertex < graph->vertex_count; vertex++)
        entry->first_in[vertex + 1] += entry->first_in[vertex];
    for (uint32_t i = 0; i < graph->edge_count; i++) {
        uint32_t to = graph->edges[i].to;

        entry->edges_in[entry->first_in[to] + placed[to]++] = i;
    }
}

static void add_job(OrcaDirectory *directory, const OrcaCommand *command)
{
    if (find(directory, command->site, command->job) != NULL)
        return;

    OrcaJobEntry *entry = g_new0(OrcaJobEntry, 1);
    gint64 key = job_key(command->site, command->job);
    entry->name = g_strdup(command->name);
    entry->graph = orca_graph_ref(command->graph);
    entry->connections = g_array_new(FALSE, FALSE, sizeof(OrcaConnection));
    entry->routes = g_new0(OrcaRoute, entry->graph->unit_count);
    for (uint32_t unit = 0; unit < entry->graph->unit_count; unit++) {
        OrcaRoute *route = &entry->routes[unit];

        route->parallelism = route->senders = entry->graph->units[unit].parallelism;
        route->peers = g_new(OrcaPeStatus, route->parallelism);
        for (uint32_t replica = 0; replica < route->parallelism; replica++)
            route->peers[replica] =
                (OrcaPeStatus){ORCA_NO_INDEX, 0, ORCA_NO_INDEX, ORCA_PHASE_WAITING};
    }
    index_edges(entry);
    g_hash_table_insert(directory->jobs, g_memdup2(&key, sizeof key), entry);
}

static void set_route(OrcaJobEntry *entry, const OrcaCommand *command)
{
    if (entry == NULL)
        return;
    ORCA_CHECK(command->unit < entry->graph->unit_count &&
               (command->parallelism > 0 || command->generation != 0));

    OrcaRoute *route = &entry->routes[command->unit];
    g_free(route->peers);
    g_free(route->shards);
    route->parallelism = route->senders = command->parallelism;
    route->generation = command->generation;
    route->shards = g_memdup2(command->shards, command->shard_count * sizeof(OrcaShard));
    route->peers = g_memdup2(command->peers, command->parallelism * sizeof(OrcaPeStatus));
    for (uint32_t i = 0; route->generation != 0 && i < route->parallelism; i++)
        route->senders -= orca_peer_works(&route->peers[i]) ? 0 : 1;
}

static void set_connection(OrcaJobEntry *entry, const OrcaConnection *connection, gboolean present)
{
    if (entry == NULL)
        return;
    for (guint i = 0; i < entry->connections->len; i++) {
        if (memcmp(&g_array_index(entry->connections, OrcaConnection, i), connection,
                   offsetof(OrcaConnection, lossy)) == 0) {
            g_array_remove_index(entry->connections, i);
            break;
        }
    }
    if (present)
        g_array_append_vals(entry->connections, connection, 1);
}

static void set_both_sides(OrcaDirectory *directory, const OrcaCommand *command)
{
    gboolean present = command->kind == ORCA_COMMAND_CONNECT;

    set_connection(find(directory, command->site, command->job),
                   &(OrcaConnection){command->other_site, command->other_job, command->other_vertex,
                                     command->vertex, TRUE, command->lossy},
                   present);
    set_connection(find(directory, command->other_site, command->other_job),
                   &(OrcaConnection){command->site, command->job, command->vertex,
                                     command->other_vertex, FALSE, command->lossy},
                   present);
}

gboolean orca_directory_apply(OrcaDirectory *directory, const OrcaCommand *command)
{
    gint64 key = job_key(command->site, command->job);

    switch (command->kind) {
    case ORCA_COMMAND_ADD_JOB:
        add_job(directory, command);
        return TRUE;
    case ORCA_COMMAND_REMOVE_JOB:
        g_hash_table_remove(directory->jobs, &key);
        return TRUE;
    case ORCA_COMMAND_ROUTE:
        set_route(find(directory, command->site, command->job), command);
        return TRUE;
    case ORCA_COMMAND_CONNECT:
    case ORCA_COMMAND_DISCONNECT:
        set_both_sides(directory, command);
        return TRUE;
    default:
        return FALSE;
    }
}
