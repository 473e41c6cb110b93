/* A job under Flink's Kubernetes operator, which would undo a rescale through the REST API at its
 * next upgrade, and keeps its autoscaler's settings from the JobManager. So both go through the
 * FlinkDeployment, as they do for the operator's own autoscaler. */
#include "connect/flink/state.h"

#define GROUP "flink.apache.org"
#define PLURAL "flinkdeployments"
#define OVERRIDES "pipeline.jobvertex-parallelism-overrides"
#define MAX_WRITE_S 10

static gboolean connect_once(Flink *flink, GError **error)
{
    Attachment *attachment = flink->attachment;

    if (flink->kubeconfig != NULL)
        return TRUE;
    flink->kubeconfig =
        kubeconfig_read(attachment->options.kubeconfig, attachment->options.context, error);
    return flink->kubeconfig != NULL &&
           (attachment->second_http = kube_connect(flink->kubeconfig, error)) != NULL;
}

char *flink_deployment_find(Flink *flink, RunningJob *job, GError **error)
{
    const AttachOptions *options = &flink->attachment->options;
    const char *name = job->asked + strlen(FLINK_DEPLOYMENT);

    if (!connect_once(flink, error))
        return NULL;

    HttpClient *http = flink->attachment->second_http;
    const char *namespace =
        options->namespace != NULL ? options->namespace : kubeconfig_namespace(flink->kubeconfig);
    if (!kube_is_name(name) || !kube_is_name(namespace)) {
        spyhop_bad_input(error, "--job: '%s' in '%s' names no object; correct it", name, namespace);
        return NULL;
    }
    followed(job)->deployment =
        g_strdup_printf("/apis/" GROUP "/v1beta1/namespaces/%s/" PLURAL "/%s", namespace, name);
    followed(job)->lease = lease_new(http, namespace, PLURAL, name);

    g_autoptr(HttpReply) reply = http_get_with_retries(http, followed(job)->deployment, error);
    if (reply == NULL ||
        (options->limits.apply &&
         !(kube_check_access(http, (KubeAccess){"update", GROUP, PLURAL, NULL, namespace, name},
                             error) &&
           lease_check_access(followed(job)->lease, error))))
        return NULL;
    return g_strdup(kube_text(reply->json, "status.jobStatus.jobId"));
}

/* A key may be written whole, or nested at any of its dots. NULL if it is not there. */
static JsonNode *find_setting(JsonNode *settings, const char *key)
{
    JsonNode *found = json_member(settings, key);

    for (const char *dot = key; found == NULL && (dot = strchr(dot + 1, '.')) != NULL;) {
        g_autofree char *start = g_strndup(key, (gsize)(dot - key));

        if (json_member(settings, start) != NULL)
            found = find_setting(json_member(settings, start), dot + 1);
    }
    return found;
}

/* Even with scaling turned off, it goes on applying the overrides that it has stored. */
char *flink_deployment_find_rival(Flink *flink, const RunningJob *job)
{
    Attachment *attachment = flink->attachment;
    g_autoptr(HttpReply) reply =
        http_send(attachment->second_http, (HttpRequest){.retries = attachment->core == NULL}, "%s",
                  followed(job)->deployment);
    JsonNode *settings = kube_member(reply->json, "spec.flinkConfiguration");
    JsonNode *enabled = find_setting(settings, "job.autoscaler.enabled");

    if (reply->worth_retrying)
        attachment_got(attachment, reply);
    if (reply->problem != NULL)
        return g_strdup_printf("its FlinkDeployment cannot be read (%s); allow that",
                               reply->problem);
    if (enabled == NULL)
        enabled = find_setting(settings, "kubernetes.operator.job.autoscaler.enabled");
    if (json_as_number(enabled) != 1 &&
        (json_as_text(enabled) == NULL || g_ascii_strcasecmp(json_as_text(enabled), "true") != 0))
        return NULL;
    return g_strdup_printf("the autoscaler of %s is on, and would undo the policy's work; set "
                           "job.autoscaler.enabled to false",
                           job->asked);
}

/* Every vertex gets one, since the operator restarts the job for an override that is removed. */
static char *format_overrides(const Job *job, const OrcaCall *call)
{
    GString *text = g_string_new(NULL);

    for (uint32_t i = 0; i < job->vertex_count; i++) {
        const OrcaAttachedVertex *vertex = &job->core->vertices[i];
        uint32_t unchanged = vertex->sent->len > 0
                                 ? g_array_index(vertex->sent, uint32_t, vertex->sent->len - 1)
                             : vertex->requested != ORCA_NO_INDEX ? vertex->requested
                                                                  : vertex->parallelism;

        g_string_append_printf(text, "%s%s:%u", i > 0 ? "," : "", job->vertices[i].id,
                               call->parallelism[i] != ORCA_NO_INDEX ? call->parallelism[i]
                                                                     : unchanged);
    }
    return g_string_free(text, FALSE);
}

/* A conflict leaves the call unanswered, so it is made again from a new reading. */
void flink_deployment_scale(Flink *flink, const Job *job, const OrcaCall *call)
{
    Attachment *attachment = flink->attachment;
    const Followed *own = followed(job->running);
    g_autoptr(HttpReply) read = http_get(attachment->second_http, "%s", own->deployment);
    JsonObject *spec = json_as_object(json_member(read->json, "spec"));
    g_autofree char *overrides = format_overrides(job, call);

    if (!attachment_got(attachment, read) || !attachment_may_act(attachment, call->job))
        return;

    int timeout_s = MIN(lease_seconds_left(own->lease), MAX_WRITE_S);
    if (spec == NULL || timeout_s == 0) {
        attachment_result(attachment, ORCA_RESULT_UNANSWERED, "the API server is slow or faulty");
        return;
    }
    if (json_as_object(json_object_get_member(spec, "flinkConfiguration")) == NULL)
        json_object_set_object_member(spec, "flinkConfiguration", json_object_new());

    JsonNode *settings = json_object_get_member(spec, "flinkConfiguration");
    if (find_setting(settings, OVERRIDES) != NULL)
        json_node_init_string(find_setting(settings, OVERRIDES), overrides);
    else
        json_object_set_string_member(json_as_object(settings), OVERRIDES, overrides);

    g_autofree char *body = json_to_string(read->json, FALSE);
    g_autoptr(HttpReply) reply =
        http_send(attachment->second_http, (HttpRequest){"PUT", body, .timeout_s = timeout_s}, "%s",
                  own->deployment);
    if (reply->problem != NULL && !reply->worth_retrying && reply->status != HTTP_CONFLICT)
        attachment_result(attachment, ORCA_RESULT_FAILED, "%s", reply->problem);
    attachment_got(attachment, reply);
}
