/* Before the run: finds the workload that --job names, and describes it as an application. */
#include "base/format.h"
#include "connect/kubernetes/state.h"
#include "scenarios/loader/outline.h"

#define MAX_LISTED 10

void workload_free(void *data)
{
    Workload *workload = data;

    kube_resource_clear(&workload->resource);
    g_free(workload->namespace);
    g_free(workload->name);
    g_free(workload->path);
    g_free(workload->subject);
    g_free(workload->selector);
    g_clear_pointer(&workload->lease, lease_free);
    g_clear_pointer(&workload->group, consumer_group_free);
    g_clear_pointer(&workload->pods, g_array_unref);
    g_free(workload);
}

/* `text` is [NAMESPACE/]KIND/NAME. */
static gboolean locate(Attachment *attachment, Workload *workload, const char *text, GError **error)
{
    const Kubernetes *kubernetes = attachment->target_state;
    g_auto(GStrv) parts = g_strsplit(text, "/", -1);
    guint count = g_strv_length(parts);

    if (count < 2 || count > 3 || *parts[count - 2] == '\0' || !kube_is_name(parts[count - 1]))
        return spyhop_bad_input(
            error, "--job: '%s' names no workload; write it like deployment/orders", text);
    workload->name = g_strdup(parts[count - 1]);
    workload->namespace =
        g_strdup(count == 3                      ? parts[0]
                 : attachment->options.namespace ? attachment->options.namespace
                                                 : kubeconfig_namespace(kubernetes->config));
    if (!kube_is_name(workload->namespace))
        return spyhop_bad_input(error, "--namespace: '%s' is no namespace; correct it",
                                workload->namespace);
    if (!kube_find_resource(attachment->http, parts[count - 2], &workload->resource, error))
        return FALSE;

    const KubeResource *resource = &workload->resource;
    workload->subject = g_strjoin("/", resource->plural, workload->name, NULL);
    workload->path = g_strdup_printf("%s/namespaces/%s/%s", resource->prefix, workload->namespace,
                                     workload->subject);
    workload->lease =
        lease_new(attachment->http, workload->namespace, resource->plural, workload->name);
    return !g_str_equal(resource->group, "flink.apache.org") ||
           spyhop_bad_input(error,
                            "--job: scaling a %s would redeploy the whole job; attach to it with "
                            "--on flink, its --url and the same --job",
                            resource->kind);
}

static gboolean refuse_missing(Attachment *attachment, const Workload *workload, GError **error)
{
    g_autofree char *collection = g_path_get_dirname(workload->path);
    g_autoptr(HttpReply) list = kube_list(attachment->http, (HttpRequest){0}, collection, NULL);
    JsonNode *items = json_member(list->json, "items");
    g_autoptr(GString) names = g_string_new(NULL);

    for (guint i = 0; i < MIN(json_length(items), MAX_LISTED); i++)
        g_string_append_printf(names, " %s", kube_text(json_item(items, i), "metadata.name"));
    return spyhop_bad_input(error, "--job: namespace %s has no %s '%s'; %s%s", workload->namespace,
                            workload->resource.kind, workload->name,
                            names->len > 0 ? "it has:" : "check the name and --namespace",
                            names->str);
}

/* Admission may add sidecars to pods, so their template serves only while there are none. */
static double read_request(Attachment *attachment, const Workload *workload)
{
    const Pod *newest = NULL;

    FOR_EACH_VALUE (const Pod, pod, workload->pods)
        newest = newest == NULL || pod->created_s >= newest->created_s ? pod : newest;
    if (newest != NULL)
        return newest->request;

    g_autoptr(HttpReply) object =
        http_send(attachment->http, reading_request(attachment), "%s", workload->path);
    return pod_spec_request(kube_member(object->json, "spec.template.spec"));
}

static gboolean read_workload(Attachment *attachment, Workload *workload, GError **error)
{
    HttpClient *http = attachment->http;
    g_autoptr(HttpReply) scale =
        http_send(http, reading_request(attachment), "%s/scale", workload->path);

    if (scale->status == HTTP_NOT_FOUND)
        return refuse_missing(attachment, workload, error);
    if (!http_check(http, scale, error))
        return FALSE;
    if (*kube_text(scale->json, "status.selector") == '\0')
        return spyhop_bad_input(error,
                                "--job: the scale of %s has no selector, so its pods cannot be "
                                "found; give its kind a labelSelectorPath, as an HPA needs too",
                                workload->subject);

    g_autoptr(HttpReply) list = workload_list_pods(attachment, workload, scale->json);
    if (!http_check(http, list, error))
        return FALSE;
    workload->replicas = replicas_in_scale(scale->json);
    workload->pods = pods_parse(json_member(list->json, "items"));
    workload->request = read_request(attachment, workload);
    workload->listed_ns = -1;
    if (isnan(workload->request))
        g_ptr_array_add(attachment->warnings,
                        g_strdup_printf("Not every container of %s requests CPU, so policies take "
                                        "one core for its request.",
                                        workload->subject));
    return TRUE;
}

/* `stated` is the group's name if --job gives one. */
static gboolean read_group(Attachment *attachment, Workload *workload, const char *stated,
                           GError **error)
{
    HttpClient *prometheus = attachment->second_http;

    if (prometheus == NULL)
        return stated == NULL ||
               spyhop_bad_input(
                   error, "--job: a consumer group is read from Prometheus; add --prometheus");

    g_autofree char *found =
        stated == NULL ? workload_find_consumer_group(attachment, workload) : NULL;
    workload->group = consumer_group_new(stated ? stated : found ? found : workload->name);
    if (queries_have(attachment->target_state, "lag"))
        return TRUE;

    g_autoptr(HttpReply) reply =
        consumer_group_read(workload->group, prometheus, reading_request(attachment), 0);
    if (!http_check(prometheus, reply, error))
        return FALSE;
    if (workload->group->is_ambiguous)
        return spyhop_bad_input(error, "--job: for %s, " CONSUMER_AMBIGUITY, workload->subject);
    workload->partitions = workload->group->offsets->len;
    workload->topics = workload->group->topics;
    if (workload->partitions > 0 && workload->replicas > workload->partitions)
        g_ptr_array_add(attachment->warnings,
                        g_strdup_printf("%s has %u replicas but only %u partitions, and no policy "
                                        "can ask for more replicas than that.",
                                        workload->subject, workload->replicas,
                                        workload->partitions));
    if (workload->partitions > 0)
        return TRUE;

    g_autofree char *others = consumer_groups_listed(prometheus);
    g_autofree char *problem = g_strdup_printf(
        "Prometheus has no recent " CONSUMER_LAG " of the group '%s' (%s%s); name the group as in "
        "--job %s:GROUP, or give --query lag=PROMQL",
        workload->group->name, *others != '\0' ? "it has " : "it has none of any", others,
        workload->subject);
    if (stated != NULL)
        return spyhop_bad_input(error, "--job: %s", problem);
    g_ptr_array_add(attachment->warnings, g_strconcat(problem, ".", NULL));
    return TRUE;
}

static gboolean check_steering(Attachment *attachment, const Workload *workload, GError **error)
{
    const KubeResource *resource = &workload->resource;

    if (attachment->options.limits.min_parallelism == 0 && workload->partitions == 0 &&
        !queries_have(attachment->target_state, "lag"))
        return spyhop_bad_input(error,
                                "--min-parallelism: without pods only its lag could wake %s, and "
                                "that is not known; give --prometheus and its group, or raise it",
                                workload->subject);
    if (workload->partitions > 0 &&
        attachment->options.limits.min_parallelism > workload->partitions)
        return spyhop_bad_input(error, "--min-parallelism: %s has only %u partitions; lower it",
                                workload->subject, workload->partitions);
    return !attachment->options.limits.apply ||
           (kube_check_access(attachment->http,
                              (KubeAccess){"update", resource->group, resource->plural, "scale",
                                           workload->namespace, workload->name},
                              error) &&
            lease_check_access(workload->lease, error));
}

static void set_number(OrcaNode *node, const char *attribute, double number)
{
    g_autofree char *text = g_strdup_printf("%.9g", number);

    if (number > 0)
        orca_node_set(node, attribute, text);
}

/* A graph has at least one replica, and no more than partitions. The first listing corrects that.
 */
static OrcaNode *application_of(const Attachment *attachment, const Workload *workload)
{
    g_autoptr(Outline) outline =
        outline_new(workload->name, "kubernetes", http_url(attachment->http), 1);
    OrcaNode *op =
        outline_add_operator(outline, outline_application(outline), workload->name, NULL, 1)->node;
    uint32_t most = workload->partitions > 0 ? workload->partitions : MAX_REPLICAS;

    orca_node_set(op, "kind", "Source");

    /* Nothing is simulated, but a source needs a rate, and policies scale only what has a cost. */
    orca_node_set(op, "rate", "0");
    orca_node_set(op, "cost", "1ms");
    set_number(op, "parallelism", CLAMP(workload->replicas, 1, most));
    set_number(op, "max-parallelism", most);
    set_number(op, "partitions", workload->partitions);
    set_number(op, "request", workload->request);
    return outline_finish(outline);
}

OrcaNode *kubernetes_describe(Attachment *attachment, RunningJob *job, GError **error)
{
    Workload *workload = job->state = g_new0(Workload, 1);
    g_auto(GStrv) parts = g_strsplit(job->asked, ":", 2);

    if (!locate(attachment, workload, or_empty(parts[0]), error) ||
        !read_workload(attachment, workload, error) ||
        !read_group(attachment, workload, parts[1], error) ||
        !check_steering(attachment, workload, error))
        return NULL;
    job->id = g_strjoin("/", workload->namespace, workload->subject, NULL);
    job->name = g_strdup(job->id);
    return application_of(attachment, workload);
}
