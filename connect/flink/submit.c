/* Starts jobs from jars, and cancels those that it started. */
#include "base/error.h"
#include "connect/flink/state.h"

enum {
    SLOW_CALL_S = 300, /* an upload, or a jar's main() */
    HTTP_NOT_FOUND = 404,
    HTTP_CONFLICT = 409,
    CLEAN_UP_ATTEMPTS = 4,
};

gboolean flink_submit_upload(Flink *flink, const char *path, GError **error)
{
    if (g_hash_table_contains(flink->jars, path))
        return TRUE;

    g_autoptr(RestReply) reply = rest_call(
        flink->rest, (RestCall){"POST", .upload = path, .timeout_s = SLOW_CALL_S}, "/jars/upload");
    if (reply->problem != NULL)
        return spyhop_run_broke(error, "%s: %s; the cluster must have web.submit.enable on",
                                rest_url(flink->rest), reply->problem);

    g_autofree char *name = g_path_get_basename(reply_text(reply->json, "filename"));
    g_hash_table_insert(flink->jars, g_strdup(path), g_uri_escape_string(name, NULL, FALSE));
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

static char *describe_run(const Flink *flink, Job *job, const char *id)
{
    gboolean has_jar = orca_node_get(job->application, "jar") != NULL;
    const char *main_class =
        has_jar ? orca_node_get(job->application, "main-class") : "spyhop.ScenarioJob";
    g_autoptr(JsonObject) body = json_object_new();

    json_object_set_string_member(body, "jobId", id);
    if (main_class != NULL)
        json_object_set_string_member(body, "entryClass", main_class);
    json_object_set_array_member(body, "programArgsList",
                                 has_jar ? arguments_of(job->application)
                                         : flink_recipe_write(flink, job));

    g_autoptr(JsonNode) root = json_node_init_object(json_node_alloc(), body);
    return json_to_string(root, FALSE);
}

static gboolean has_fused_operators(const OrcaGraph *graph)
{
    return graph->unit_count < graph->vertex_count;
}

/* We choose the id, so that a job can be cancelled even if the reply is lost. A submission is not
 * tried again, since a jar's main() may do anything. */
static char *start_job(Flink *flink, Job *job)
{
    const char *jar = orca_node_get(job->application, "jar");
    g_autofree char *unique = g_uuid_string_random();
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, unique, -1);
    g_autoptr(GError) error = NULL;

    jar = jar != NULL ? jar : flink->jar_path;
    if (jar == NULL)
        return g_strdup("the scenario had only jars, so the job for scenarios was not built");
    if (!flink_submit_upload(flink, jar, &error))
        return g_strdup(error->message);

    hash[FLINK_ID_LENGTH] = '\0';
    g_ptr_array_add(flink->started, g_strdup(hash));

    g_autofree char *body = describe_run(flink, job, hash);
    g_autoptr(RestReply) reply =
        rest_call(flink->rest, (RestCall){"POST", body, .timeout_s = SLOW_CALL_S, .must_end = TRUE},
                  "/jars/%s/run", (const char *)g_hash_table_lookup(flink->jars, jar));
    if (reply->problem != NULL)
        return g_strdup(reply->problem);

    if (job->arrivals != NULL && has_fused_operators(job->graph))
        flink_warn(flink, "flink_job",
                   "On Flink the fused operators of '%s' are rescaled together, but each has a "
                   "thread of its own.",
                   job->name);
    job->id = g_steal_pointer(&hash);
    return NULL;
}

void flink_submit_send(Flink *flink, Order *order)
{
    Job *job = order->job;
    g_autofree char *problem = NULL;

    order->sent = TRUE;
    if (job->attached)
        job->id = g_strdup(flink->job_id);
    else
        problem = start_job(flink, job);

    if (problem != NULL) {
        job->ended = TRUE;
        flink_warn(flink, "flink_job", "Job '%s' could not be submitted: %s", job->name, problem);
        flink_orders_answer(flink, order, ORCA_OUTCOME_FAILED, "%s", problem);
        return;
    }
    flink_job_begin(flink, job);
    flink_orders_answer(flink, order, ORCA_OUTCOME_DONE, "Flink's job %s", job->id);
}

static RestReply *cancel(Flink *flink, const char *id)
{
    RestReply *reply =
        rest_call(flink->rest, (RestCall){.method = "PATCH"}, "/jobs/%s?mode=cancel", id);

    /* It has ended, or it never began. */
    if (reply->status == HTTP_NOT_FOUND || reply->status == HTTP_CONFLICT)
        g_clear_pointer(&reply->problem, g_free);
    return reply;
}

void flink_submit_cancel(Flink *flink, Order *order)
{
    Job *job = order->job;

    if (job_is_live(job)) {
        flink_figures_close_job(flink, job, flink_now_ns(flink));

        g_autoptr(RestReply) reply = cancel(flink, job->id);
        if (!flink_heard(flink, reply))
            return;
        flink_job_end(flink, job);
    }
    flink_orders_answer(flink, order, ORCA_OUTCOME_DONE, NULL);
}

void flink_submit_clean_up(Flink *flink)
{
    GHashTableIter jars;
    void *jar = NULL;

    for (guint i = 0; i < flink->started->len; i++) {
        const char *id = flink->started->pdata[i];
        g_autoptr(RestReply) reply = cancel(flink, id);

        for (guint attempt = 1; reply->problem != NULL && attempt < CLEAN_UP_ATTEMPTS; attempt++) {
            g_usleep((gulong)(rest_back_off_ns(attempt) / NS_PER_US));
            rest_reply_free(reply);
            reply = cancel(flink, id);
        }
        if (reply->problem != NULL)
            g_printerr("%s: %s; cancel job %s yourself\n", rest_url(flink->rest), reply->problem,
                       id);
    }
    g_hash_table_iter_init(&jars, flink->jars);
    while (g_hash_table_iter_next(&jars, NULL, &jar))
        rest_reply_free(
            rest_call(flink->rest, (RestCall){.method = "DELETE"}, "/jars/%s", (char *)jar));
}
