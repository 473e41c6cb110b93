/* Kubernetes as a target: scales workloads through their scale subresource, under a Lease. */
#include "connect/kubernetes/state.h"
#include "connect/prometheus.h"

enum {
    MAX_CONFLICTS = 5,
    MAX_WRITE_S = 10,
};

static gboolean open_kubernetes(Attachment *attachment, GError **error)
{
    const AttachOptions *options = &attachment->options;
    Kubernetes *kubernetes = attachment->target_state = g_new0(Kubernetes, 1);
    HttpOptions prometheus = options->http;

    kubernetes->queries = g_array_new(FALSE, TRUE, sizeof(MetricQuery));
    g_array_set_clear_func(kubernetes->queries, query_clear);
    kubernetes->autoscalers =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)http_reply_free);
    if (options->jobs == NULL)
        return spyhop_bad_input(error,
                                "--job: it is missing; name a workload, like deployment/orders");
    if (options->http.url != NULL)
        return spyhop_bad_input(error, "--url: a kubeconfig says where Kubernetes is; use "
                                       "--kubeconfig, and --prometheus for Prometheus");
    if (options->prometheus == NULL && (prometheus.token_file != NULL ||
                                        prometheus.ca_file != NULL || prometheus.cert_file != NULL))
        return spyhop_bad_input(error,
                                "--token-file, --ca and --cert are for --prometheus here; put "
                                "the cluster's credentials in a kubeconfig");

    prometheus.url = options->prometheus;
    kubernetes->config = kubeconfig_read(options->kubeconfig, options->context, error);
    return kubernetes->config != NULL &&
           (attachment->http = kube_connect(kubernetes->config, error)) != NULL &&
           (prometheus.url == NULL ||
            (attachment->second_http = prometheus_connect(&prometheus, error)) != NULL) &&
           queries_parse(attachment, error);
}

static void free_kubernetes(void *data)
{
    Kubernetes *kubernetes = data;

    g_clear_pointer(&kubernetes->config, kubeconfig_free);
    g_array_unref(kubernetes->queries);
    g_hash_table_unref(kubernetes->autoscalers);
    g_free(kubernetes);
}

static Claim claim(Attachment *attachment, RunningJob *job, const char *budget)
{
    return lease_claim(((Workload *)job->state)->lease, attachment, budget);
}

static void release(Attachment *attachment, RunningJob *job)
{
    lease_release(((Workload *)job->state)->lease, attachment);
}

static gboolean is_accepted(Attachment *attachment, const HttpReply *reply)
{
    if (reply->problem != NULL && !reply->worth_retrying && reply->status != HTTP_UNAUTHORIZED)
        attachment_result(attachment, ORCA_RESULT_FAILED, "%s", reply->problem);
    return attachment_got(attachment, reply);
}

/* The write names the version that was read before the Lease was renewed. So even if it is held up
 * until another steerer has taken over, it cannot undo what that one, or anyone, has done since.
 * NULL if none was needed or allowed. */
static HttpReply *write_scale(Attachment *attachment, const OrcaCall *call)
{
    Workload *workload = workload_of(attachment, call->job);
    g_autoptr(HttpReply) read = http_get(attachment->http, "%s/scale", workload->path);
    uint32_t present = replicas_in_scale(read->json);
    uint32_t wanted = call->parallelism[0];

    if (!is_accepted(attachment, read))
        return NULL;
    attachment_report(attachment,
                      (OrcaAttachedInput){ORCA_ATTACHED_REQUESTED, .job = call->job->index,
                                          .requested = &present});
    if (present == wanted || !attachment_may_act(attachment, call->job))
        return NULL;

    g_autoptr(JsonBuilder) builder = json_builder_begin_object(json_builder_new());
    json_open_object(builder, "metadata");
    json_add_text(builder, "name", workload->name);
    json_add_text(builder, "resourceVersion", kube_text(read->json, "metadata.resourceVersion"));
    json_open_object(json_builder_end_object(builder), "spec");
    json_add_number(builder, "replicas", wanted);
    json_add_text(json_builder_end_object(builder), "apiVersion", "autoscaling/v1");
    json_add_text(builder, "kind", "Scale");

    g_autoptr(JsonNode) scale = json_builder_get_root(json_builder_end_object(builder));
    g_autofree char *body = json_to_string(scale, FALSE);
    int timeout_s = MIN(lease_seconds_left(workload->lease), MAX_WRITE_S);
    if (timeout_s > 0)
        return http_send(attachment->http, (HttpRequest){"PUT", body, .timeout_s = timeout_s},
                         "%s/scale?timeout=%ds", workload->path, timeout_s);
    attachment_result(attachment, ORCA_RESULT_UNANSWERED, "renewing the Lease took too long");
    return NULL;
}

/* Its controller's updates of the status conflict too, and are no reason to give up. */
static void scale(Attachment *attachment, const OrcaCall *call)
{
    g_hash_table_remove_all(((Kubernetes *)attachment->target_state)->autoscalers);

    HttpReply *reply = write_scale(attachment, call);
    for (int i = 1; reply != NULL && reply->status == HTTP_CONFLICT && i < MAX_CONFLICTS; i++) {
        http_reply_free(reply);
        reply = write_scale(attachment, call);
    }
    if (reply != NULL && reply->status == HTTP_CONFLICT)
        attachment_got(attachment, reply);
    else if (reply != NULL)
        is_accepted(attachment, reply);
    g_clear_pointer(&reply, http_reply_free);
    workload_of(attachment, call->job)->changed_ns = attachment_now_ns(attachment);
}

/* metrics-server and the usual Prometheus have nothing new more often. */
static const char *const platform[] = {"pause", "group", "metric-push", "15s", NULL};

const TargetDriver kubernetes_target = {
    .name = "kubernetes",
    .title = "Kubernetes",
    .metrics = &kubernetes_metrics,
    .open = open_kubernetes,
    .describe = kubernetes_describe,
    .free = free_kubernetes,
    .free_job = workload_free,
    .platform = platform,
    .find_rival = kubernetes_find_rival,
    .claim = claim,
    .release = release,
    .observe = kubernetes_observe,
    .observe_job = kubernetes_observe_job,
    .scale = scale,
};
