/* Rescales through the adaptive scheduler, takes checkpoints, and starts and cancels jobs. */
#include "connect/flink/state.h"

enum {
    SLOW_CALL_S = 300, /* an upload, or a jar's main() */
    CLEAN_UP_ATTEMPTS = 4,
    ID_LENGTH = 32,
};

/* A lower bound above the slots that there are would stop the job, so it is never raised. */
static gboolean require(JsonNode *requirements, const char *id, uint32_t parallelism)
{
    JsonNode *bounds = json_member(json_member(requirements, id), "parallelism");
    double lower = json_number(bounds, "lowerBound");

    if (isnan(lower))
        return FALSE;
    json_object_set_int_member(json_as_object(bounds), "lowerBound",
                               (gint64)fmin(lower, parallelism));
    json_object_set_int_member(json_as_object(bounds), "upperBound", parallelism);
    return TRUE;
}

static gboolean is_accepted(Attachment *attachment, const HttpReply *reply)
{
    if (reply->problem != NULL && strstr(reply->problem, "UnsupportedOperationException") != NULL)
        attachment_result(
            attachment, ORCA_RESULT_UNSUPPORTED,
            "the job does not use the adaptive scheduler; set jobmanager.scheduler to adaptive");
    else if (reply->problem != NULL && !reply->worth_retrying)
        attachment_result(attachment, ORCA_RESULT_FAILED, "%s", reply->problem);
    return attachment_got(attachment, reply);
}

static void report_requested(Attachment *attachment, const Job *job, JsonNode *requirements)
{
    g_autofree uint32_t *requested = g_new(uint32_t, job->vertex_count);

    for (uint32_t i = 0; i < job->vertex_count; i++) {
        JsonNode *bounds =
            json_member(json_member(requirements, job->vertices[i].id), "parallelism");

        if (!(json_number(bounds, "upperBound") >= 1))
            return;
        requested[i] = (uint32_t)fmin(json_number(bounds, "upperBound"), G_MAXINT32);
    }
    attachment_report(attachment,
                      (OrcaAttachedInput){ORCA_ATTACHED_REQUESTED, .job = job->core->index,
                                          .requested = requested});
}

/* Another scheduler than the adaptive one has no requirements, which is no failure. */
void flink_read_requested(Flink *flink, const Job *job)
{
    g_autoptr(HttpReply) reply = http_get(flink->http, "/jobs/%s/resource-requirements", job->id);

    if (reply->problem == NULL)
        report_requested(flink->attachment, job, reply->json);
}

void flink_scale(Attachment *attachment, const OrcaCall *call)
{
    const Job *job = flink_job(attachment->target_state, call->job);

    if (job->running != NULL && followed(job->running)->deployment != NULL) {
        flink_deployment_scale(attachment->target_state, job, call);
        return;
    }

    g_autofree char *path = g_strdup_printf("/jobs/%s/resource-requirements", job->id);
    g_autoptr(HttpReply) present = http_get(attachment->http, "%s", path);

    if (!is_accepted(attachment, present))
        return;
    report_requested(attachment, job, present->json);
    for (uint32_t i = 0; i < job->vertex_count; i++) {
        if (call->parallelism[i] != ORCA_NO_INDEX &&
            !require(present->json, job->vertices[i].id, call->parallelism[i])) {
            attachment_result(attachment, ORCA_RESULT_FAILED,
                              "the job's resource requirements leave out a vertex");
            return;
        }
    }

    if (!attachment_may_act(attachment, call->job))
        return;

    g_autofree char *body = json_to_string(present->json, FALSE);
    g_autoptr(HttpReply) reply =
        http_send(attachment->http, (HttpRequest){"PUT", .json = body}, "%s", path);
    is_accepted(attachment, reply);
}

static void begin_checkpoint(Attachment *attachment, const Job *job)
{
    g_autoptr(HttpReply) reply = http_send(attachment->http, (HttpRequest){"POST", .json = "{}"},
                                           "/jobs/%s/checkpoints", job->id);

    if (reply->problem != NULL)
        attachment_result(attachment, ORCA_RESULT_FAILED, "%s", reply->problem);
    else
        attachment_result(attachment, ORCA_RESULT_PENDING, "%.*s", ID_LENGTH,
                          json_text(reply->json, "request-id"));
}

void flink_checkpoint(Attachment *attachment, const OrcaCall *call)
{
    const Job *job = flink_job(attachment->target_state, call->job);

    if (call->operation == NULL) {
        begin_checkpoint(attachment, job);
        return;
    }

    g_autoptr(HttpReply) reply =
        http_get(attachment->http, "/jobs/%s/checkpoints/%s", job->id, call->operation);
    JsonNode *operation = json_member(reply->json, "operation");
    const char *cause = json_text(json_member(operation, "failureCause"), "stack-trace");

    if (reply->problem != NULL)
        attachment_result(attachment,
                          reply->worth_retrying ? ORCA_RESULT_UNANSWERED : ORCA_RESULT_FAILED, "%s",
                          reply->problem);
    else if (!json_text_is(json_member(reply->json, "status"), "id", "COMPLETED"))
        attachment_result(attachment, ORCA_RESULT_PENDING, "%s", call->operation);
    else if (isnan(json_number(operation, "checkpointId")))
        attachment_result(attachment, ORCA_RESULT_FAILED, "%.*s", (int)strcspn(cause, "\n"), cause);
}

gboolean flink_upload(Flink *flink, const char *path, GError **error)
{
    if (g_hash_table_contains(flink->artifacts.jars, path))
        return TRUE;

    g_autoptr(HttpReply) reply =
        http_send(flink->http,
                  (HttpRequest){"POST", .upload = {path, "jarfile", "application/x-java-archive"},
                                .timeout_s = SLOW_CALL_S},
                  "/jars/upload");
    if (reply->problem != NULL)
        return spyhop_run_broke(error, "%s: %s; the cluster must have web.submit.enable on",
                                http_url(flink->http), reply->problem);

    g_autofree char *name = g_path_get_basename(json_text(reply->json, "filename"));
    g_hash_table_insert(flink->artifacts.jars, g_strdup(path),
                        g_uri_escape_string(name, NULL, FALSE));
    return TRUE;
}

static JsonArray *arguments_of(const OrcaNode *application)
{
    const char *text = orca_node_get(application, "arguments");
    JsonArray *arguments = json_array_new();
    g_auto(GStrv) words = NULL;

    if (text != NULL && g_shell_parse_argv(text, NULL, &words, NULL)) {
        for (char **word = words; *word != NULL; word++)
            json_array_add_string_element(arguments, *word);
    }
    return arguments;
}

static char *describe_run(const Flink *flink, Job *job)
{
    gboolean has_jar = orca_node_get(job->core->application, "jar") != NULL;
    const char *main_class =
        has_jar ? orca_node_get(job->core->application, "main-class") : "spyhop.ScenarioJob";
    g_autoptr(JsonObject) body = json_object_new();

    json_object_set_string_member(body, "jobId", job->id);
    if (main_class != NULL)
        json_object_set_string_member(body, "entryClass", main_class);
    json_object_set_array_member(body, "programArgsList",
                                 has_jar ? arguments_of(job->core->application)
                                         : flink_job_arguments(flink, job));

    g_autoptr(JsonNode) root = json_node_init_object(json_node_alloc(), body);
    return json_to_string(root, FALSE);
}

/* We choose the id, so that a job can be cancelled even if the reply is lost. */
static void start_job(Flink *flink, Job *job, const char *jar)
{
    g_autofree char *unique = g_uuid_string_random();

    job->id = g_compute_checksum_for_string(G_CHECKSUM_SHA256, unique, -1);
    job->id[ID_LENGTH] = '\0';

    g_autofree char *body = describe_run(flink, job);
    g_autoptr(HttpReply) reply = http_send(
        flink->http, (HttpRequest){"POST", body, .timeout_s = SLOW_CALL_S, .must_end = TRUE},
        "/jars/%s/run", (const char *)g_hash_table_lookup(flink->artifacts.jars, jar));
    if (reply->problem != NULL) {
        attachment_result(flink->attachment, ORCA_RESULT_FAILED, "%s", reply->problem);
        return;
    }
    attachment_result(flink->attachment, ORCA_RESULT_DONE, "%s", job->id);
    if (job->arrivals != NULL && job->graph->unit_count < job->vertex_count)
        loop_warn(&flink->attachment->loop, 0, "flink_job",
                  "On Flink the fused operators of '%s' are rescaled together, but each has a "
                  "thread of its own.",
                  job->core->name);
}

void flink_submit(Attachment *attachment, const OrcaCall *call)
{
    Flink *flink = attachment->target_state;
    const char *own_jar = orca_node_get(call->job->application, "jar");
    const char *jar = own_jar != NULL ? own_jar : flink->artifacts.jar_path;
    g_autoptr(GError) error = NULL;

    if (own_jar == NULL && !flink_check_graph(call->job->graph, &error))
        attachment_result(attachment, ORCA_RESULT_UNSUPPORTED, "%s", error->message);
    else if (jar == NULL)
        attachment_result(attachment, ORCA_RESULT_FAILED,
                          "the scenario had only jars, so the job for scenarios was not built");
    else if (!flink_upload(flink, jar, &error))
        attachment_result(attachment, ORCA_RESULT_FAILED, "%s", error->message);
    else
        start_job(flink, flink_job(flink, call->job), jar);
}

static HttpReply *cancel(Flink *flink, const char *id)
{
    HttpReply *reply =
        http_send(flink->http, (HttpRequest){.method = "PATCH"}, "/jobs/%s?mode=cancel", id);

    /* It has ended, or it never began. */
    if (reply->status == HTTP_NOT_FOUND || reply->status == HTTP_CONFLICT)
        g_clear_pointer(&reply->problem, g_free);
    return reply;
}

void flink_cancel(Attachment *attachment, const OrcaCall *call)
{
    Flink *flink = attachment->target_state;
    Job *job = flink_job(flink, call->job);

    flink_report_totals(flink, job);

    g_autoptr(HttpReply) reply = cancel(flink, job->id);
    attachment_got(attachment, reply);
}

void flink_clean_up(Flink *flink)
{
    GHashTableIter jars;
    void *jar = NULL;

    for (guint i = 0; i < flink->jobs->len; i++) {
        if (flink->jobs->pdata[i] == NULL)
            continue;

        const char *id = ((const Job *)flink->jobs->pdata[i])->id;
        g_autoptr(HttpReply) reply = cancel(flink, id);
        for (guint attempt = 1; reply->problem != NULL && attempt < CLEAN_UP_ATTEMPTS; attempt++) {
            http_back_off(attempt);
            http_reply_free(reply);
            reply = cancel(flink, id);
        }
        if (reply->problem != NULL)
            g_printerr("%s: %s; cancel job %s yourself\n", http_url(flink->http), reply->problem,
                       id);
    }
    g_hash_table_iter_init(&jars, flink->artifacts.jars);
    while (g_hash_table_iter_next(&jars, NULL, &jar))
        http_reply_free(
            http_send(flink->http, (HttpRequest){.method = "DELETE"}, "/jars/%s", (char *)jar));
}
