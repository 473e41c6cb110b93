/* Reads the state of jobs from the cluster.
 *
 * The overview of jobs is cheap and current. A job's details are not: they are as large as the job,
 * and the JobManager keeps them for `web.refresh-interval`. So a change that shows in the overview
 * is followed up until the details must be newer than it. */
#include <math.h>

#include "connect/flink/state.h"
#include "scenarios/loader/outline.h"

#define MOST_REPLICAS 32768 /* Flink's own limit */

/* A task that was reported to have failed, and still runs this much later, did not. */
#define LONGEST_DOUBT_MS 90000

static JsonNode *find_by(JsonNode *list, const char *name, const char *text)
{
    for (guint i = 0; text != NULL && i < reply_length(list); i++) {
        if (reply_says(reply_item(list, i), name, text))
            return reply_item(list, i);
    }
    return NULL;
}

/* A jar's vertices have the names that its plan gives them. Our own job keeps the scenario's. */
static gboolean bind_vertices(Flink *flink, Job *job, const RestReply *details)
{
    JsonNode *listed = json_member(details->json, "vertices");
    g_autoptr(GHashTable) ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    OrcaNode *plan = flink_plan_read_live(details->text, "", ids, NULL);

    g_clear_pointer(&plan, orca_node_free);
    for (uint32_t i = 0; i < job->graph->vertex_count; i++) {
        const OrcaVertex *spec = &job->graph->vertices[i];
        g_autofree char *label =
            g_strconcat(spec->feed != NULL ? "Source: " : "", spec->name, NULL);
        const char *id = g_hash_table_lookup(job->attached ? flink->ids : ids, spec->name);
        JsonNode *found =
            job->arrivals != NULL ? find_by(listed, "name", label) : find_by(listed, "id", id);

        if (found == NULL || reply_length(listed) != job->graph->vertex_count) {
            flink_fail(flink,
                       "the graph of job %s is not that of application '%s'; save the reply to "
                       "/jobs/ID and name it in the application's `file`",
                       job->id, job->graph->application);
            return FALSE;
        }
        job->vertices[i].id = g_strdup(reply_text(found, "id"));
        job->vertices[i].label = g_strdup(reply_text(found, "name"));
    }
    job->bound = TRUE;
    return TRUE;
}

static void conclude(Flink *flink, Job *job, const char *state)
{
    if (g_str_equal(state, "FINISHED")) {
        job->finished = TRUE;
        flink_figures_close_job(flink, job, flink_now_ns(flink));
        flink_job_end(flink, job);
        return;
    }
    flink_failures_read(flink, job);
    flink_fail(flink, "job %s is %s, and Flink will not restart it; its web page says why", job->id,
               state);
}

static void stop_running(Flink *flink, Job *job, uint32_t index)
{
    for (uint32_t replica = 0; replica < job->vertices[index].parallelism; replica++) {
        OrcaPeer peer = subtask_at(&job->vertices[index], replica)->peer;

        if (peer.phase == ORCA_PHASE_RUNNING) {
            peer.phase = ORCA_PHASE_STARTING;
            flink_job_set_phase(flink, job, index, replica, peer);
        }
    }
}

static gboolean is_at_work(JsonNode *subtask)
{
    return reply_says(subtask, "status", "RUNNING") || reply_says(subtask, "status", "FINISHED");
}

/* Returns whether any of them has begun to run anew. */
static gboolean take_subtasks(Flink *flink, Job *job, uint32_t index, JsonNode *subtasks)
{
    Vertex *vertex = &job->vertices[index];
    gboolean restarted = FALSE;

    flink_job_resize(flink, job, index, reply_length(subtasks));
    for (uint32_t replica = 0; replica < vertex->parallelism; replica++) {
        JsonNode *entry = reply_item(subtasks, replica);
        Subtask *subtask = subtask_at(vertex, replica);
        double deployed_ms = reply_number(entry, "start-time");
        double age_ms = reply_number(json_member(entry, "status-duration"), "RUNNING");
        OrcaPeer peer = subtask->peer;

        if (!is_at_work(entry)) {
            peer.phase = peer.phase == ORCA_PHASE_RUNNING ? ORCA_PHASE_STARTING : peer.phase;
        } else if (deployed_ms > subtask->deployed_ms) {
            *subtask = (Subtask){.peer = peer, .deployed_ms = deployed_ms};
            subtask->running_ns = flink_now_ns(flink) - (int64_t)fmax(0, age_ms) * NS_PER_MS;
            subtask->deployed_ns =
                flink_now_ns(flink) -
                (int64_t)fmax(age_ms, fmax(0, reply_number(entry, "duration"))) * NS_PER_MS;
            subtask->counting = subtask->running_ns >= job->submitted_ns || !job->attached;
            peer.incarnation++;
            peer.phase = ORCA_PHASE_RUNNING;
            restarted = TRUE;
        } else if (peer.phase != ORCA_PHASE_FAILED || age_ms > subtask->doubted_ms) {
            peer.phase = ORCA_PHASE_RUNNING;
        }
        if (peer.phase != ORCA_PHASE_FAILED)
            subtask->doubted_ms = age_ms + LONGEST_DOUBT_MS;
        if (peer.phase == ORCA_PHASE_RUNNING)
            peer.host = flink_managers_find(flink, reply_text(entry, "taskmanager-id"));
        flink_job_set_phase(flink, job, index, replica, peer);
    }
    if (restarted)
        vertex->listings = 0;
    return restarted;
}

static int64_t last_start_ns(const Job *job)
{
    int64_t last_ns = INT64_MIN;

    for (uint32_t i = 0; i < job->graph->vertex_count; i++) {
        for (uint32_t replica = 0; replica < job->vertices[i].parallelism; replica++) {
            const Subtask *subtask = subtask_at(&job->vertices[i], replica);

            if (subtask->peer.phase != ORCA_PHASE_RUNNING)
                return NEVER_NS;
            last_ns = MAX(last_ns, subtask->running_ns);
        }
    }
    return last_ns;
}

/* `entered_ns` is when the job last became RUNNING, which is before its tasks are deployed. */
static void note_running(Flink *flink, Job *job, gboolean restarted, int64_t entered_ns)
{
    int64_t running_ns = last_start_ns(job);

    job->restarted |= restarted;
    if (running_ns == NEVER_NS)
        return;

    int64_t down_ns = job->has_run && job->down_ns >= 0 ? job->down_ns : NEVER_NS;
    if (!job->has_run || entered_ns > job->ran_ns)
        down_ns = MIN(down_ns, entered_ns);
    if (job->restarted && down_ns < running_ns)
        flink_record(
            flink, (OrcaRecord){.kind = ORCA_RECORD_MEASURE,
                                .job = job->name,
                                .subject = job->graph->vertices[0].name,
                                .name = job->has_run ? FLINK_MEASURE_RESTART : FLINK_MEASURE_DEPLOY,
                                .value = ns_to_seconds(running_ns - down_ns)});
    flink_figures_advance(flink);
    flink->figures.inexact |= job->has_run && job->restarted && job->arrivals == NULL;
    flink->resumed |= job->has_run && job->restarted;
    job->restarted = FALSE;
    job->has_run = TRUE;
    job->ran_ns = running_ns;
    job->down_ns = -1;
}

/* One request for each vertex. */
static void read_vertices(Flink *flink, Job *job, int64_t entered_ns, gboolean with_samples)
{
    uint32_t count = job->graph->vertex_count;
    g_autoptr(GPtrArray) replies = g_ptr_array_new_with_free_func((GDestroyNotify)rest_reply_free);
    g_autofree JsonNode **subtasks = g_new0(JsonNode *, count);
    gboolean restarted = FALSE;

    for (uint32_t i = 0; i < count; i++) {
        RestReply *reply =
            rest_get(flink->rest, "/jobs/%s/vertices/%s", job->id, job->vertices[i].id);

        g_ptr_array_add(replies, reply);
        if (!flink_heard(flink, reply))
            return;
        subtasks[i] = json_member(reply->json, "subtasks");
        if (reply_length(subtasks[i]) == 0 || reply_length(subtasks[i]) > MOST_REPLICAS)
            return;
        restarted |= take_subtasks(flink, job, i, subtasks[i]);
    }
    note_running(flink, job, restarted, entered_ns);
    if (with_samples)
        flink_samples_take(flink, job, subtasks);
}

static gboolean all_at_work(JsonNode *vertex)
{
    JsonNode *tasks = json_member(vertex, "tasks");

    return reply_number(tasks, "RUNNING") + reply_number(tasks, "FINISHED") ==
           reply_number(vertex, "parallelism");
}

static void take_details(Flink *flink, Job *job, const RestReply *details, gboolean with_samples)
{
    static const char *const ends[] = {"FINISHED", "CANCELED", "FAILED", NULL};
    const char *state = reply_text(details->json, "state");
    JsonNode *listed = json_member(details->json, "vertices");
    double now_ms = reply_number(details->json, "now");
    double entered_ms = reply_number(json_member(details->json, "timestamps"), "RUNNING");
    int64_t entered_ns = flink_now_ns(flink) - (int64_t)fmax(0, now_ms - entered_ms) * NS_PER_MS;
    gboolean running = g_str_equal(state, "RUNNING") && reply_length(listed) > 0;
    gboolean whole = running;

    if (isnan(job->failures_ms))
        job->failures_ms = now_ms;
    if (g_strv_contains(ends, state)) {
        conclude(flink, job, state);
        return;
    }
    if (!job->bound && !(running && bind_vertices(flink, job, details)))
        return;

    flink_failures_read(flink, job);
    for (uint32_t i = 0; i < job->graph->vertex_count; i++) {
        JsonNode *vertex = find_by(listed, "id", job->vertices[i].id);

        if (running && vertex == NULL) {
            flink_fail(flink, "job %s has come back with another graph; attach to it again",
                       job->id);
            return;
        }
        if (!running || !all_at_work(vertex)) {
            stop_running(flink, job, i);
            whole = FALSE;
        }
    }
    if (whole || (running && with_samples))
        read_vertices(flink, job, entered_ns, with_samples);
    job->unsettled = job->down_ns >= 0 || now_ms - flink->refresh_ms < job->modified_ms;
}

static void survey(Flink *flink, Job *job, gboolean with_samples)
{
    g_autoptr(RestReply) details = rest_get(flink->rest, "/jobs/%s", job->id);

    if (flink_heard(flink, details))
        take_details(flink, job, details, with_samples);
    for (uint32_t unit = 0; !job->ended && unit < job->graph->unit_count; unit++)
        flink_job_tell_layout(flink, job, unit);
}

static void take_glimpse(Flink *flink, Job *job, JsonNode *entry)
{
    JsonNode *tasks = json_member(entry, "tasks");
    double at_work = reply_number(tasks, "running") + reply_number(tasks, "finished");
    char *glimpse = g_strdup_printf("%s %.0f %.0f %.0f", reply_text(entry, "state"),
                                    reply_number(entry, "last-modification"), at_work,
                                    reply_number(tasks, "total"));

    job->unsettled |= g_strcmp0(glimpse, job->glimpse) != 0;
    job->modified_ms = reply_number(entry, "last-modification");
    g_free(job->glimpse);
    job->glimpse = glimpse;
    if (job->has_run && job->down_ns < 0 && entry != NULL &&
        !reply_says(entry, "state", "RUNNING")) {
        flink_figures_advance(flink);
        job->down_ns = flink_now_ns(flink);
    }
}

void flink_jobs_glance(Flink *flink)
{
    g_autoptr(RestReply) jobs = rest_get(flink->rest, "/jobs/overview");
    g_autoptr(RestReply) cluster =
        flink_heard(flink, jobs) ? rest_get(flink->rest, "/overview") : NULL;

    if (cluster == NULL || !flink_heard(flink, cluster))
        return;
    if (reply_number(cluster->json, "taskmanagers") != flink->manager_count)
        flink_managers_read(flink);

    for (guint i = 0; i < flink->jobs->len; i++) {
        Job *job = flink->jobs->pdata[i];

        if (!job_is_live(job))
            continue;
        take_glimpse(flink, job, find_by(json_member(jobs->json, "jobs"), "jid", job->id));
        if (job->unsettled)
            survey(flink, job, FALSE);
    }
}

void flink_jobs_ask(Flink *flink)
{
    g_autoptr(RestReply) reply = rest_get(flink->rest, "/jobmanager/metrics?get=numRunningJobs");

    for (guint i = 0; i < flink->jobs->len; i++)
        ((Job *)flink->jobs->pdata[i])->asked_ns = flink_now_ns(flink);
    if (flink_heard(flink, reply))
        flink_managers_read(flink);
}

void flink_jobs_read(Flink *flink)
{
    for (guint i = 0; i < flink->jobs->len; i++) {
        if (job_is_live(flink->jobs->pdata[i]))
            survey(flink, flink->jobs->pdata[i], TRUE);
    }
    flink_figures_note_backlog(flink);
}
