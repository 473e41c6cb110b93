/* Connects exported streams to the imports that ask for them, as jobs come and go. */
#include "orca/site/state.h"

typedef struct {
    const Job *job;
    uint32_t vertex;
} End;

typedef struct {
    End from;
    End to;
    gboolean lossy;
} Connection;

GArray *streams_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(Connection));
}

static const OrcaVertex *vertex_of(End end)
{
    return &end.job->graph->vertices[end.vertex];
}

static gboolean same_end(End a, End b)
{
    return a.job == b.job && a.vertex == b.vertex;
}

/* Whether back-pressure at `goal` can reach back to `start`. Jobs can share a graph, so a visit
 * is marked by the job's own entry for the vertex. */
static gboolean reaches(const OrcaSite *site, End start, End goal)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) open = g_array_new(FALSE, FALSE, sizeof(End));

    g_array_append_val(open, start);
    for (guint at = 0; at < open->len; at++) {
        End end = g_array_index(open, End, at);
        const OrcaVertex *vertex = vertex_of(end);

        if (same_end(end, goal))
            return TRUE;
        if (!g_hash_table_add(seen, &end.job->views[end.vertex]))
            continue;
        for (uint32_t i = 0; i < vertex->edge_count; i++) {
            End next = {end.job, end.job->graph->edges[vertex->first_edge + i].to};
            g_array_append_val(open, next);
        }
        for (guint i = 0; vertex->exports != NULL && i < site->connections->len; i++) {
            const Connection *connection = &g_array_index(site->connections, Connection, i);
            if (!connection->lossy && same_end(connection->from, end))
                g_array_append_val(open, connection->to);
        }
    }
    return FALSE;
}

static void announce(OrcaSite *site, const Connection *connection, gboolean up)
{
    const Job *importer = connection->to.job;
    char *exporter = g_strdup_printf("%s/%s", connection->from.job->submitted.name,
                                     vertex_of(connection->from)->name);

    outbox_record(site, (OrcaRecord){ORCA_RECORD_OUTLET, .name = exporter,
                                     .job = connection->from.job->submitted.name,
                                     .subject = vertex_of(connection->from)->name});
    outbox_record(site, (OrcaRecord){ORCA_RECORD_INLET, .name = exporter, .peer = site->spec->name,
                                     .job = importer->submitted.name,
                                     .subject = vertex_of(connection->to)->name});
    outbox_command(site, (OrcaCommand){.kind = up ? ORCA_COMMAND_CONNECT : ORCA_COMMAND_DISCONNECT,
                                       .job = connection->from.job->number,
                                       .vertex = connection->from.vertex,
                                       .other_site = site->number,
                                       .other_job = importer->number,
                                       .other_vertex = connection->to.vertex,
                                       .lossy = connection->lossy});
    outbox_notify(site, importer->orchestrator,
                  (OrcaNotice){.kind = ORCA_NOTICE_STREAM,
                               .job = importer->handle,
                               .name = outbox_keep(site, exporter, g_free),
                               .stream = {connection->to.vertex, up}});
}

/* A circle of full queues would wait on itself for ever, so the connection that closes one sheds.
 */
static void connect_jobs(OrcaSite *site, const Job *exporter, const Job *importer)
{
    for (End from = {exporter, 0}; from.vertex < exporter->graph->vertex_count; from.vertex++) {
        if (vertex_of(from)->exports == NULL)
            continue;
        for (End to = {importer, 0}; to.vertex < importer->graph->vertex_count; to.vertex++) {
            if (vertex_of(to)->imports == NULL ||
                !orca_streams_match(exporter->graph, from.vertex, importer->graph, to.vertex))
                continue;

            Connection made = {from, to, vertex_of(to)->imports->drops || reaches(site, to, from)};
            g_array_append_val(site->connections, made);
            announce(site, &made, TRUE);
        }
    }
}

static gboolean imports_or_exports(const OrcaGraph *graph)
{
    for (uint32_t i = 0; i < graph->vertex_count; i++) {
        if (graph->vertices[i].imports != NULL || graph->vertices[i].exports != NULL)
            return TRUE;
    }
    return FALSE;
}

void streams_connect(OrcaSite *site, Job *job)
{
    if (!imports_or_exports(job->graph))
        return;
    g_ptr_array_add(site->streaming_jobs, job);
    FOR_EACH (const Job, other, site->streaming_jobs) {
        connect_jobs(site, other, job);
        if (other != job)
            connect_jobs(site, job, other);
    }
}

void streams_disconnect(OrcaSite *site, const Job *job)
{
    guint kept = 0;

    if (!g_ptr_array_remove(site->streaming_jobs, (void *)job))
        return;
    for (guint i = 0; i < site->connections->len; i++) {
        Connection connection = g_array_index(site->connections, Connection, i);
        if (connection.from.job == job || connection.to.job == job)
            announce(site, &connection, FALSE);
        else
            g_array_index(site->connections, Connection, kept++) = connection;
    }
    g_array_set_size(site->connections, kept);
}
