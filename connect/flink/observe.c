/* Reads the state of jobs and TaskManagers from the cluster.
 *
 * The overview of jobs is cheap and current. A job's details are not: they are as large as the job,
 * and the JobManager keeps them for `web.refresh-interval`. So a change that shows in the overview
 * is followed up until the details must be newer than it. */
#include "connect/flink/state.h"
#include "scenarios/loader/outline.h"

enum {
    MAX_REPLICAS = 32768, /* Flink's own limit */
    MAX_REASON_LENGTH = 200,
    MAX_FAILURES = 20,
};

void flink_observe_hosts(Flink *flink)
{
    g_autoptr(HttpReply) reply = http_get(flink->http, "/taskmanagers");
    JsonNode *managers = json_member(reply->json, "taskmanagers");
    g_autofree OrcaObservedHost *hosts = g_new0(OrcaObservedHost, json_length(managers));

    if (!attachment_got(flink->attachment, reply))
        return;
    for (guint i = 0; i < json_length(managers); i++) {
        double cores = json_number(json_member(json_item(managers, i), "hardware"), "cpuCores");

        hosts[i].name = json_text(json_item(managers, i), "id");
        hosts[i].cores = (uint32_t)fmin(fmax(1, cores), G_MAXUINT16);
        hosts[i].slots = json_number(json_item(managers, i), "slotsNumber");
    }
    flink->manager.task_managers = json_length(managers);
    attachment_report(
        flink->attachment,
        (OrcaAttachedInput){ORCA_ATTACHED_HOSTS, .count = json_length(managers),
                            .hosts = {hosts, "its TaskManager was lost", flink->cluster == NULL}});
}

/* A task is named like "Source: orders (2/4) - execution #0". Vertices may share a name, and then
 * the one that had this replica on the named TaskManager is taken. The caller frees the reason. */
static OrcaObservedFailure failure_of(const Job *job, JsonNode *entry)
{
    const char *task = json_text(entry, "taskName");
    const char *trace = json_text(entry, "stacktrace");
    const char *bracket = g_strrstr(task, " (");
    OrcaObservedFailure failure = {
        ORCA_NO_INDEX,
        .reason = g_utf8_make_valid(trace, (gssize)MIN(strcspn(trace, "\n"), MAX_REASON_LENGTH))};

    if (bracket == NULL)
        return failure;
    failure.replica = (uint32_t)g_ascii_strtoull(bracket + 2, NULL, 10) - 1;

    g_autofree char *label = g_strndup(task, (gsize)(bracket - task));
    for (uint32_t i = 0; i < job->vertex_count; i++) {
        JsonNode *subtask =
            json_item(json_member(job->vertices[i].details, "subtasks"), failure.replica);

        if (g_strcmp0(job->vertices[i].label, label) == 0 &&
            failure.replica < parallelism_of(job, i) &&
            (failure.vertex == ORCA_NO_INDEX ||
             json_text_is(subtask, "taskmanager-id", json_text(entry, "taskManagerId"))))
            failure.vertex = i;
    }
    return failure;
}

/* A root cause that names no task, such as the failure of a checkpoint, is one of them all. */
static void report_failure(Flink *flink, const Job *job, JsonNode *root)
{
    JsonNode *others = json_member(root, "concurrentExceptions");
    g_autofree OrcaObservedFailure *failures = g_new(OrcaObservedFailure, json_length(others) + 1);
    g_autoptr(GPtrArray) reasons = g_ptr_array_new_with_free_func(g_free);
    uint32_t count = 0;

    for (guint i = 0; i <= json_length(others); i++) {
        failures[count] = failure_of(job, i == 0 ? root : json_item(others, i - 1));
        g_ptr_array_add(reasons, (char *)failures[count].reason);
        count += i == 0 || failures[count].vertex != ORCA_NO_INDEX;
    }
    attachment_report(
        flink->attachment,
        (OrcaAttachedInput){ORCA_ATTACHED_FAILURES, .job = job->core->index, .count = count,
                            .failures = {failures, json_text(root, "taskManagerId")}});
}

static void read_failures(Flink *flink, Job *job)
{
    g_autoptr(HttpReply) reply =
        http_get(flink->http, "/jobs/%s/exceptions?maxExceptions=%d", job->id, MAX_FAILURES);
    JsonNode *entries = json_member(json_member(reply->json, "exceptionHistory"), "entries");

    if (!attachment_got(flink->attachment, reply))
        return;

    /* The newest comes first. */
    for (guint i = json_length(entries); i-- > 0;) {
        double failed_ms = json_number(json_item(entries, i), "timestamp");

        if (failed_ms > job->failures_ms) {
            job->failures_ms = failed_ms;
            report_failure(flink, job, json_item(entries, i));
        }
    }
}

/* A jar's vertices have the names that its plan gives them. Our own job keeps the scenario's. */
static gboolean bind_vertices(Flink *flink, Job *job, const HttpReply *details)
{
    JsonNode *listed = json_member(details->json, "vertices");
    g_autoptr(GHashTable) ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    OrcaNode *plan = flink_plan_read(details->text, "", ids, NULL);

    g_clear_pointer(&plan, orca_node_free);
    for (uint32_t i = 0; i < job->vertex_count; i++) {
        const OrcaVertex *spec = &job->graph->vertices[i];
        g_autofree char *label =
            g_strconcat(spec->feed != NULL ? "Source: " : "", spec->name, NULL);
        const char *id = g_hash_table_lookup(
            job->running != NULL ? followed(job->running)->vertex_ids : ids, spec->name);
        JsonNode *found = job->arrivals != NULL ? flink_find(listed, "name", label)
                                                : flink_find(listed, "id", id);

        if (found == NULL || json_length(listed) != job->vertex_count) {
            attachment_fail(
                flink->attachment,
                "the graph of job %s is not that of application '%s'; save the reply to "
                "/jobs/ID and name it in the application's `file`",
                job->id, job->graph->application);
            return FALSE;
        }
        job->vertices[i].id = g_strdup(json_text(found, "id"));
        job->vertices[i].label = g_strdup(json_text(found, "name"));
    }
    return TRUE;
}

/* An upgrade ends a job, and starts another of the same name. */
static gboolean may_return(const Flink *flink, const Job *job)
{
    return job->running != NULL && (orca_setup_is_endless(flink->attachment->scenario->setup) ||
                                    followed(job->running)->deployment != NULL);
}

static void set_away(Flink *flink, Job *job, const char *why)
{
    g_autofree char *subject = g_strdup_printf("job '%s'", job->running->name);

    job->is_away = why != NULL;
    attachment_trouble(flink->attachment, subject, why);
}

static void look_for_successor(Flink *flink, Job *job, JsonNode *jobs)
{
    JsonNode *successor = NULL;
    guint count = 0;

    for (guint i = 0; i < json_length(jobs); i++) {
        JsonNode *entry = json_item(jobs, i);

        if (json_text_is(entry, "name", job->running->name) &&
            json_text_is(entry, "state", "RUNNING")) {
            successor = entry;
            count++;
        }
    }
    if (count != 1)
        return;
    g_free(job->id);
    job->id = g_uri_escape_string(json_text(successor, "jid"), NULL, FALSE);
    job->unsettled = TRUE;
    set_away(flink, job, NULL);
}

static void conclude(Flink *flink, Job *job, const char *state)
{
    if (may_return(flink, job)) {
        set_away(flink, job, "it has ended, and is taken up when one of its name runs");
        return;
    }
    if (g_str_equal(state, "FINISHED")) {
        job->finished = TRUE;
        flink_report_totals(flink, job);
        attachment_report(flink->attachment,
                          (OrcaAttachedInput){ORCA_ATTACHED_FINISHED, .job = job->core->index});
        return;
    }
    read_failures(flink, job);
    attachment_fail(flink->attachment,
                    "job %s is %s, and Flink will not restart it; its web page says why", job->id,
                    state);
}

static OrcaObservedReplica take_subtask(Vertex *vertex, uint32_t replica, JsonNode *entry,
                                        int64_t now_ns)
{
    double deployed_ms = json_number(entry, "start-time");
    double running_ms = fmax(0, json_number(json_member(entry, "status-duration"), "RUNNING"));
    double age_ms = fmax(running_ms, json_number(entry, "duration"));
    gboolean running =
        json_text_is(entry, "status", "RUNNING") || json_text_is(entry, "status", "FINISHED");

    if (running && deployed_ms > subtask_at(vertex, replica)->deployed_ms) {
        *subtask_at(vertex, replica) =
            (Subtask){deployed_ms, .deployed_ns = now_ns - (int64_t)age_ms * NS_PER_MS};
        vertex->listings = 0;
    }
    return (OrcaObservedReplica){NULL,
                                 running,
                                 deployed_ms,
                                 now_ns - (int64_t)running_ms * NS_PER_MS,
                                 json_text(entry, "taskmanager-id"),
                                 .finished = json_text_is(entry, "status", "FINISHED")};
}

/* The caller frees the replicas. */
static gboolean read_vertex(Flink *flink, const Job *job, Vertex *vertex, OrcaObservedVertex *seen)
{
    g_autoptr(HttpReply) reply = http_get(flink->http, "/jobs/%s/vertices/%s", job->id, vertex->id);
    JsonNode *subtasks = json_member(reply->json, "subtasks");
    guint count = json_length(subtasks);

    if (!attachment_got(flink->attachment, reply) || count == 0 || count > MAX_REPLICAS)
        return FALSE;
    g_clear_pointer(&vertex->details, json_node_unref);
    vertex->details = g_steal_pointer(&reply->json);
    g_array_set_size(vertex->subtasks, MAX(count, vertex->subtasks->len));

    OrcaObservedReplica *replicas = g_new(OrcaObservedReplica, count);
    for (guint i = 0; i < count; i++)
        replicas[i] =
            take_subtask(vertex, i, json_item(subtasks, i), attachment_now_ns(flink->attachment));
    *seen = (OrcaObservedVertex){.count = count, .replicas = replicas};
    return TRUE;
}

static gboolean all_tasks_run(JsonNode *vertex)
{
    JsonNode *tasks = json_member(vertex, "tasks");

    return json_number(tasks, "RUNNING") + json_number(tasks, "FINISHED") ==
           json_number(vertex, "parallelism");
}

/* Each vertex takes a request, so while some tasks do not run they are read only for `metrics`. */
static void take_details(Flink *flink, Job *job, const HttpReply *details, gboolean for_metrics)
{
    static const char *const ends[] = {"FINISHED", "CANCELED", "FAILED", NULL};
    const char *state = json_text(details->json, "state");
    JsonNode *listed = json_member(details->json, "vertices");
    double now_ms = json_number(details->json, "now");
    double deployed_ms = json_number(json_member(details->json, "timestamps"), "RUNNING");
    int64_t deployed_ns =
        attachment_now_ns(flink->attachment) - (int64_t)fmax(0, now_ms - deployed_ms) * NS_PER_MS;
    gboolean running = g_str_equal(state, "RUNNING") && json_length(listed) > 0;
    gboolean all_run = running;
    g_autofree OrcaObservedVertex *seen = g_new0(OrcaObservedVertex, job->vertex_count);

    if (isnan(job->failures_ms))
        job->failures_ms = now_ms;
    if (g_strv_contains(ends, state)) {
        conclude(flink, job, state);
        return;
    }
    if (job->vertices[0].id == NULL && !(running && bind_vertices(flink, job, details)))
        return;

    read_failures(flink, job);
    for (uint32_t i = 0; i < job->vertex_count; i++) {
        JsonNode *vertex = flink_find(listed, "id", job->vertices[i].id);

        if (running && (vertex == NULL || json_length(listed) != job->vertex_count)) {
            job->up_to_date = FALSE;
            attachment_outdated(flink->attachment, "job %s has come back with another graph",
                                job->id);
            return;
        }
        seen[i].stopping = !running || !all_tasks_run(vertex);
        all_run &= !seen[i].stopping;
    }

    job->up_to_date = all_run || (running && for_metrics);
    for (uint32_t i = 0; job->up_to_date && i < job->vertex_count; i++)
        job->up_to_date = read_vertex(flink, job, &job->vertices[i], &seen[i]);
    job->unsettled = now_ms - flink->manager.refresh_ms < job->modified_ms;
    attachment_report(flink->attachment,
                      (OrcaAttachedInput){ORCA_ATTACHED_OBSERVED, .job = job->core->index,
                                          .observed = {seen, FALSE, job->unsettled, deployed_ns}});
    for (uint32_t i = 0; i < job->vertex_count; i++)
        g_free((OrcaObservedReplica *)seen[i].replicas);
}

static void read_details(Flink *flink, Job *job, gboolean for_metrics)
{
    g_autoptr(HttpReply) details = job->is_away ? NULL : http_get(flink->http, "/jobs/%s", job->id);

    job->up_to_date = FALSE;
    if (details != NULL && details->status == HTTP_NOT_FOUND && may_return(flink, job))
        set_away(flink, job,
                 "Flink does not have it, and it is taken up when one of its name runs");
    else if (details != NULL && attachment_got(flink->attachment, details))
        take_details(flink, job, details, for_metrics);
}

void flink_observe_job(Attachment *attachment, const OrcaAttachedJob *core)
{
    Flink *flink = attachment->target_state;
    Job *job = flink_job(flink, core);

    read_details(flink, job, TRUE);
    if (job->up_to_date && attachment->options.limits.apply)
        flink_read_requested(flink, job);
}

static void take_overview(Flink *flink, Job *job, JsonNode *entry)
{
    JsonNode *tasks = json_member(entry, "tasks");
    gboolean down = job->is_away || (entry != NULL && !json_text_is(entry, "state", "RUNNING"));
    char *overview = g_strdup_printf("%s %.0f %.0f %.0f", json_text(entry, "state"),
                                     json_number(entry, "last-modification"),
                                     json_number(tasks, "running") + json_number(tasks, "finished"),
                                     json_number(tasks, "total"));

    job->unsettled |= g_strcmp0(overview, job->overview) != 0 || job->core->down_ns >= 0;
    job->modified_ms = json_number(entry, "last-modification");
    g_free(job->overview);
    job->overview = overview;
    attachment_report(flink->attachment,
                      (OrcaAttachedInput){ORCA_ATTACHED_OBSERVED, .job = job->core->index,
                                          .observed = {.down = down, .unsettled = job->unsettled}});
    if (job->unsettled)
        read_details(flink, job, FALSE);
}

void flink_observe(Attachment *attachment)
{
    Flink *flink = attachment->target_state;
    g_autoptr(HttpReply) jobs = http_get(flink->http, "/jobs/overview");
    g_autoptr(HttpReply) cluster =
        attachment_got(attachment, jobs) ? http_get(flink->http, "/overview") : NULL;
    const OrcaAttachedJob *core = NULL;

    if (cluster == NULL || !attachment_got(attachment, cluster))
        return;
    if (json_number(cluster->json, "taskmanagers") != flink->manager.task_managers)
        flink_observe_hosts(flink);
    while ((core = orca_attached_next_job(attachment->core, core)) != NULL) {
        Job *job = flink_job(flink, core);

        if (job->is_away)
            look_for_successor(flink, job, json_member(jobs->json, "jobs"));
        take_overview(flink, job, flink_find(json_member(jobs->json, "jobs"), "jid", job->id));
    }
}
