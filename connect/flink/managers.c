/* TaskManagers as hosts, and the failures of them and of tasks as events. */
#include <math.h>

#include "connect/flink/state.h"

enum {
    LONGEST_REASON = 200,
    MOST_FAILURES = 20,
};

static Manager *manager_at(const Flink *flink, uint32_t host)
{
    return &g_array_index(flink->managers, Manager, host);
}

uint32_t flink_managers_find(const Flink *flink, const char *name)
{
    for (uint32_t host = 0; host < flink->managers->len; host++) {
        if (g_str_equal(manager_at(flink, host)->name, name))
            return host;
    }
    return ORCA_NO_INDEX;
}

/* Each incarnation fails once, however many reports there are of it. */
static void fail_subtask(Flink *flink, Job *job, uint32_t index, uint32_t replica, uint64_t epoch,
                         const char *reason)
{
    uint32_t unit = job->graph->vertices[index].unit;
    uint32_t first = job->graph->units[unit].vertices[0];
    OrcaPeer peer = subtask_at(&job->vertices[first], replica)->peer;

    if (peer.phase == ORCA_PHASE_FAILED)
        return;
    peer.phase = ORCA_PHASE_FAILED;
    flink_job_set_phase(flink, job, first, replica, peer);
    flink_job_tell_layout(flink, job, unit);
    job->unsettled = TRUE;
    flink->figures.site.pe_failures += flink_now_ns(flink) >= flink->plan->setup->warmup_ns;
    flink_notify(flink, job->owner,
                 &(OrcaNotice){ORCA_NOTICE_PE_FAILED, .job = job->number, .text = reason,
                               .failure = {unit, replica, peer.host, epoch, flink_now_ns(flink)}});
}

static void tell(Flink *flink, uint32_t host, gboolean up, uint32_t cores)
{
    static const char *const no_tags[] = {NULL};
    Manager *manager = manager_at(flink, host);

    manager->up = up;
    manager->epoch = up ? 0 : ++flink->failure_epoch;
    flink_record(flink, (OrcaRecord){.kind = ORCA_RECORD_HOST,
                                     .subject = manager->name,
                                     .name = up ? "up" : "down"});
    flink_notify_all(flink, &(OrcaNotice){ORCA_NOTICE_HOST, .name = manager->name,
                                          .host = {host, cores, up, no_tags, manager->epoch,
                                                   flink_now_ns(flink)}});
}

static void lose(Flink *flink, uint32_t host)
{
    tell(flink, host, FALSE, 0);
    for (guint i = 0; i < flink->jobs->len; i++) {
        Job *job = flink->jobs->pdata[i];

        for (uint32_t v = 0; job_is_live(job) && v < job->graph->vertex_count; v++) {
            for (uint32_t replica = 0; replica < job->vertices[v].parallelism; replica++) {
                if (subtask_at(&job->vertices[v], replica)->peer.host == host)
                    fail_subtask(flink, job, v, replica, manager_at(flink, host)->epoch,
                                 "its TaskManager was lost");
            }
        }
    }
}

void flink_managers_read(Flink *flink)
{
    g_autoptr(RestReply) reply = rest_get(flink->rest, "/taskmanagers");
    g_autoptr(GHashTable) listed = g_hash_table_new(g_str_hash, g_str_equal);

    if (!flink_heard(flink, reply))
        return;

    JsonNode *managers = json_member(reply->json, "taskmanagers");
    flink->manager_count = reply_length(managers);
    for (guint i = 0; i < reply_length(managers); i++) {
        JsonNode *entry = reply_item(managers, i);
        const char *name = reply_text(entry, "id");
        double cores = reply_number(json_member(entry, "hardware"), "cpuCores");
        uint32_t host = flink_managers_find(flink, name);

        if (host == ORCA_NO_INDEX) {
            host = flink->managers->len;
            g_array_append_vals(flink->managers, &(Manager){.name = g_strdup(name)}, 1);
        }
        if (!manager_at(flink, host)->up)
            tell(flink, host, TRUE, (uint32_t)fmin(fmax(1, cores), G_MAXUINT16));
        g_hash_table_add(listed, (char *)name);
    }
    for (uint32_t host = 0; host < flink->managers->len; host++) {
        const Manager *manager = manager_at(flink, host);

        if (manager->up && !g_hash_table_contains(listed, manager->name))
            lose(flink, host);
    }
}

/* A task is named like "Source: orders (2/4) - execution #0". Vertices may share a name, and then
 * the one that had this replica on the named TaskManager is taken. */
static gboolean find_task(const Flink *flink, const Job *job, JsonNode *entry, uint32_t *index,
                          uint32_t *replica)
{
    const char *task = reply_text(entry, "taskName");
    const char *bracket = g_strrstr(task, " (");
    uint32_t host = flink_managers_find(flink, reply_text(entry, "taskManagerId"));
    gboolean found = FALSE;

    if (bracket == NULL)
        return FALSE;
    *replica = (uint32_t)g_ascii_strtoull(bracket + 2, NULL, 10) - 1;

    g_autofree char *label = g_strndup(task, (gsize)(bracket - task));
    for (uint32_t v = 0; v < job->graph->vertex_count; v++) {
        const Vertex *vertex = &job->vertices[v];

        if (g_strcmp0(vertex->label, label) == 0 && *replica < vertex->parallelism &&
            (!found || subtask_at(vertex, *replica)->peer.host == host)) {
            *index = v;
            found = TRUE;
        }
    }
    return found;
}

/* A failure that names no task, such as that of a checkpoint, is one of them all. */
static void tell_failure(Flink *flink, Job *job, JsonNode *entry, uint64_t epoch, gboolean is_root)
{
    const char *trace = reply_text(entry, "stacktrace");
    g_autofree char *reason =
        g_utf8_make_valid(trace, (gssize)MIN(strcspn(trace, "\n"), LONGEST_REASON));
    uint32_t index = 0;
    uint32_t replica = 0;

    if (find_task(flink, job, entry, &index, &replica)) {
        fail_subtask(flink, job, index, replica, epoch, reason);
        return;
    }
    for (index = 0; is_root && index < job->graph->vertex_count; index++) {
        for (replica = 0; replica < job->vertices[index].parallelism; replica++)
            fail_subtask(flink, job, index, replica, epoch, reason);
    }
}

void flink_failures_read(Flink *flink, Job *job)
{
    g_autoptr(RestReply) reply =
        rest_get(flink->rest, "/jobs/%s/exceptions?maxExceptions=%d", job->id, MOST_FAILURES);

    if (!flink_heard(flink, reply))
        return;

    /* The newest comes first. Those from before we attached are history. */
    JsonNode *entries = json_member(json_member(reply->json, "exceptionHistory"), "entries");
    for (guint i = reply_length(entries); i-- > 0;) {
        JsonNode *entry = reply_item(entries, i);
        JsonNode *others = json_member(entry, "concurrentExceptions");
        uint32_t host = flink_managers_find(flink, reply_text(entry, "taskManagerId"));

        if (!(reply_number(entry, "timestamp") > job->failures_ms))
            continue;
        job->failures_ms = reply_number(entry, "timestamp");

        /* The loss of a TaskManager has been told already, for every task on it. */
        if (host != ORCA_NO_INDEX && !manager_at(flink, host)->up)
            continue;
        uint64_t epoch = ++flink->failure_epoch;
        tell_failure(flink, job, entry, epoch, TRUE);
        for (guint k = 0; k < reply_length(others); k++)
            tell_failure(flink, job, reply_item(others, k), epoch, FALSE);
    }
}
