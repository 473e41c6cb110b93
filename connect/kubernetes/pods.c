/* Reads a workload's scale and pods, and reports them as replicas and their failures.
 *
 * It lists and does not watch: a listing cannot miss an event or go stale unseen, and needs no
 * state that could expire. */
#include "base/quantity.h"
#include "connect/kubernetes/state.h"

/* A workload that has changed is listed this often until it has settled, but not for ever. */
#define EAGER_LIST_NS NS_PER_S
#define MAX_EAGER_NS (120 * NS_PER_S)

gboolean workload_got(Attachment *attachment, const Workload *workload, const HttpReply *reply)
{
    if (reply->status == HTTP_FORBIDDEN || reply->status == HTTP_NOT_FOUND ||
        (reply->status == HTTP_SERVER_ERROR && attachment->running->len > 1)) {
        attachment_trouble(attachment, workload->subject, reply->problem);
        return FALSE;
    }
    return attachment_got(attachment, reply);
}

/* A Scale of zero leaves the member out. */
uint32_t replicas_in_scale(JsonNode *scale)
{
    return (uint32_t)fmin(fmax(json_as_number(kube_member(scale, "spec.replicas")), 0),
                          MAX_REPLICAS);
}

static double cpu_request_in(JsonNode *holder)
{
    const char *request = kube_text(holder, "resources.requests.cpu");

    return quantity_parse_kubernetes(*request != '\0' ? request
                                                      : kube_text(holder, "resources.limits.cpu"));
}

/* As an HPA adds it up: the pod's own, else those of its containers and sidecars. */
double pod_spec_request(JsonNode *spec)
{
    JsonNode *containers = json_member(spec, "containers");
    JsonNode *first = json_member(spec, "initContainers");
    double own = quantity_parse_kubernetes(kube_text(spec, "resources.requests.cpu"));
    double sum = 0;

    for (guint i = 0; i < json_length(containers); i++)
        sum += cpu_request_in(json_item(containers, i));
    for (guint i = 0; i < json_length(first); i++) {
        if (json_text_is(json_item(first, i), "restartPolicy", "Always"))
            sum += cpu_request_in(json_item(first, i));
    }
    return own > 0 ? own : sum > 0 ? sum : NAN;
}

HttpReply *workload_list_pods(Attachment *attachment, Workload *workload, JsonNode *scale)
{
    g_autofree char *path = g_strdup_printf("/api/v1/namespaces/%s/pods", workload->namespace);

    /* An empty selector would match every pod. */
    if (*kube_text(scale, "status.selector") != '\0') {
        g_free(workload->selector);
        workload->selector = g_strdup(kube_text(scale, "status.selector"));
    }
    return kube_list(attachment->http, reading_request(attachment), path, workload->selector);
}

static gboolean has_ended(JsonNode *pod)
{
    const char *phase = kube_text(pod, "status.phase");

    return g_str_equal(phase, "Failed") || g_str_equal(phase, "Succeeded");
}

static Pod parse_pod(JsonNode *item)
{
    JsonNode *conditions = kube_member(item, "status.conditions");
    JsonNode *containers = kube_member(item, "status.containerStatuses");
    Pod pod = {g_strdup(kube_text(item, "metadata.name")),
               fmax(1, kube_time_s(kube_text(item, "metadata.creationTimestamp"))), .ready_s = NAN,
               .is_unplaced = *kube_text(item, "spec.nodeName") == '\0',
               .request = pod_spec_request(json_member(item, "spec"))};

    for (guint i = 0; i < json_length(containers); i++)
        pod.restarts += fmax(0, json_number(json_item(containers, i), "restartCount"));
    for (guint i = 0; i < json_length(conditions); i++) {
        JsonNode *condition = json_item(conditions, i);

        if (json_text_is(condition, "type", "Ready") && json_text_is(condition, "status", "True"))
            pod.ready_s =
                fmax(pod.created_s, kube_time_s(json_text(condition, "lastTransitionTime")));
    }
    return pod;
}

static int compare_pods(const void *left, const void *right)
{
    const Pod *a = left;
    const Pod *b = right;

    if (!isnan(a->ready_s) != !isnan(b->ready_s))
        return isnan(a->ready_s) ? 1 : -1;
    return a->created_s != b->created_s ? (a->created_s > b->created_s ? 1 : -1)
                                        : strcmp(a->name, b->name);
}

static void clear_pod(void *pod)
{
    g_free(((Pod *)pod)->name);
}

static const Pod *find_pod(const GArray *pods, const char *name)
{
    FOR_EACH_VALUE (const Pod, pod, pods) {
        if (g_str_equal(pod->name, name))
            return pod;
    }
    return NULL;
}

/* Those that are being deleted, or have ended, are no replicas. */
GArray *pods_parse(JsonNode *items)
{
    GArray *pods = g_array_new(FALSE, FALSE, sizeof(Pod));

    g_array_set_clear_func(pods, clear_pod);
    for (guint i = 0; i < json_length(items); i++) {
        JsonNode *item = json_item(items, i);

        if (!has_ended(item) && *kube_text(item, "metadata.deletionTimestamp") == '\0' &&
            find_pod(pods, kube_text(item, "metadata.name")) == NULL)
            g_array_append_vals(pods, (Pod[]){parse_pod(item)}, 1);
    }
    g_array_sort(pods, compare_pods);
    return pods;
}

static const char *failure_reason(JsonNode *item)
{
    JsonNode *containers = kube_member(item, "status.containerStatuses");
    const char *reason = kube_text(item, "status.reason");

    for (guint i = 0; *reason == '\0' && i < json_length(containers); i++)
        reason = kube_text(json_item(containers, i), "lastState.terminated.reason");
    return *reason != '\0' ? reason : "a container ended";
}

/* A pod that someone deletes, as a rollout does, has not failed. */
static void report_failures(Attachment *attachment, const OrcaAttachedJob *job, JsonNode *items,
                            const GArray *pods)
{
    const Workload *workload = workload_of(attachment, job);

    for (guint i = 0; i < json_length(items); i++) {
        JsonNode *item = json_item(items, i);
        const Pod *before = find_pod(workload->pods, kube_text(item, "metadata.name"));
        const Pod *now = before != NULL ? find_pod(pods, before->name) : NULL;

        if (before == NULL || *kube_text(item, "metadata.deletionTimestamp") != '\0' ||
            (now != NULL && now->restarts <= before->restarts))
            continue;
        attachment_report(attachment, (OrcaAttachedInput){
                                          ORCA_ATTACHED_FAILURES, .job = job->index, .count = 1,
                                          .failures.items = &(OrcaObservedFailure){
                                              .id = before->name, .reason = failure_reason(item)}});
    }
}

/* The scale says how many replicas there are. A rollout's surplus is left out, and a replica whose
 * pod has yet to be made is pending. */
static void report_replicas(Attachment *attachment, const OrcaAttachedJob *job)
{
    const Workload *workload = workload_of(attachment, job);
    g_autofree OrcaObservedReplica *replicas = g_new0(OrcaObservedReplica, workload->replicas + 1);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    int64_t now_ns = attachment_now_ns(attachment);
    double calendar_s = ns_to_seconds(clock_read_ns(CLOCK_REALTIME));

    for (uint32_t i = 0; i < workload->replicas && i < workload->pods->len; i++) {
        const Pod *pod = &g_array_index(workload->pods, Pod, i);
        double age_s = fmax(0, calendar_s - pod->ready_s);

        replicas[i] =
            (OrcaObservedReplica){pod->name, !isnan(pod->ready_s), pod->created_s + pod->restarts,
                                  now_ns - (int64_t)age_s * NS_PER_S, .pending = pod->is_unplaced};
    }
    for (uint32_t i = workload->pods->len; i < workload->replicas; i++) {
        g_ptr_array_add(names, g_strdup_printf("absent %u", i));
        replicas[i] = (OrcaObservedReplica){names->pdata[names->len - 1], .pending = TRUE};
    }
    attachment_report(attachment,
                      (OrcaAttachedInput){ORCA_ATTACHED_OBSERVED, .job = job->index,
                                          .observed.vertices = &(OrcaObservedVertex){
                                              .count = workload->replicas, .replicas = replicas}});
}

/* The graph has one request, so it holds until a rollout has replaced every pod. */
static void check_request(Attachment *attachment, const Workload *workload)
{
    FOR_EACH_VALUE (const Pod, pod, workload->pods) {
        if (fabs(fmax(pod->request, 0) - fmax(workload->request, 0)) < 1e-6)
            return;
    }
    if (workload->pods->len > 0)
        attachment_outdated(attachment, "the CPU request of %s has changed", workload->subject);
}

void kubernetes_observe_job(Attachment *attachment, const OrcaAttachedJob *job)
{
    Workload *workload = workload_of(attachment, job);
    g_autoptr(HttpReply) scale = http_get(attachment->http, "%s/scale", workload->path);
    g_autoptr(HttpReply) list = workload_got(attachment, workload, scale)
                                    ? workload_list_pods(attachment, workload, scale->json)
                                    : NULL;

    workload->listed_ns = attachment_now_ns(attachment);
    workload->up_to_date = list != NULL && workload_got(attachment, workload, list);
    if (!workload->up_to_date)
        return;
    attachment_trouble(attachment, workload->subject, NULL);

    uint32_t replicas = replicas_in_scale(scale->json);
    GArray *pods = pods_parse(json_member(list->json, "items"));
    report_failures(attachment, job, json_member(list->json, "items"), pods);
    if (replicas != workload->replicas)
        workload->changed_ns = workload->listed_ns;
    workload->replicas = replicas;
    g_array_unref(workload->pods);
    workload->pods = pods;
    attachment_report(attachment, (OrcaAttachedInput){ORCA_ATTACHED_REQUESTED, .job = job->index,
                                                      .requested = &replicas});
    report_replicas(attachment, job);
    check_request(attachment, workload);
}

static gboolean is_settled(const Workload *workload)
{
    uint32_t ready = 0;

    FOR_EACH_VALUE (const Pod, pod, workload->pods)
        ready += isnan(pod->ready_s) ? 0U : 1U;
    return ready == workload->replicas && workload->listed_ns > workload->changed_ns;
}

/* The others are listed with each reading. */
void kubernetes_observe(Attachment *attachment)
{
    const OrcaAttachedJob *job = NULL;

    while (!attachment->is_silent &&
           (job = orca_attached_next_job(attachment->core, job)) != NULL) {
        const Workload *workload = workload_of(attachment, job);
        int64_t now_ns = attachment_now_ns(attachment);

        if (!is_settled(workload) && now_ns < workload->changed_ns + MAX_EAGER_NS &&
            (workload->listed_ns < workload->changed_ns ||
             now_ns >= workload->listed_ns + EAGER_LIST_NS))
            kubernetes_observe_job(attachment, job);
    }
}
