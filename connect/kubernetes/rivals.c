/* Finds the HorizontalPodAutoscaler or ScaledObject that scales a workload. */
#include "connect/kubernetes/state.h"

static const struct {
    const char *kind;
    const char *prefix;
    const char *plural;
} autoscalers[] = {
    /* First, since it makes an HPA, and deleting that would not help. */
    {"ScaledObject", "/apis/keda.sh/v1alpha1", "scaledobjects"},
    {"HorizontalPodAutoscaler", "/apis/autoscaling/v2", "horizontalpodautoscalers"},
};

/* One listing serves all workloads of a namespace in a reading. */
static const HttpReply *list_autoscalers(Attachment *attachment, const Workload *workload,
                                         size_t row)
{
    GHashTable *lists = ((Kubernetes *)attachment->target_state)->autoscalers;
    g_autofree char *path = g_strdup_printf("%s/namespaces/%s/%s", autoscalers[row].prefix,
                                            workload->namespace, autoscalers[row].plural);
    HttpReply *reply = g_hash_table_lookup(lists, path);

    if (reply != NULL)
        return reply;
    reply = kube_list(attachment->http, reading_request(attachment), path, NULL);

    /* Roles are checked first, so a cluster without KEDA forbids its objects too. */
    g_autoptr(HttpReply) group = reply->status == HTTP_FORBIDDEN
                                     ? http_get(attachment->http, "%s", autoscalers[row].prefix)
                                     : NULL;
    if ((group != NULL ? group : reply)->status == HTTP_NOT_FOUND)
        g_clear_pointer(&reply->problem, g_free);
    g_hash_table_insert(lists, g_steal_pointer(&path), reply);
    return reply;
}

/* KEDA's default kind is Deployment. */
static JsonNode *find_autoscaler(const HttpReply *list, const Workload *workload)
{
    JsonNode *items = json_member(list->json, "items");

    for (guint i = 0; i < json_length(items); i++) {
        JsonNode *target = kube_member(json_item(items, i), "spec.scaleTargetRef");
        const char *kind = json_text(target, "kind");

        if (json_text_is(target, "name", workload->name) &&
            g_ascii_strcasecmp(*kind != '\0' ? kind : "Deployment", workload->resource.kind) == 0)
            return json_item(items, i);
    }
    return NULL;
}

char *kubernetes_find_rival(Attachment *attachment, RunningJob *job)
{
    const Workload *workload = job->state;

    for (size_t row = 0; row < G_N_ELEMENTS(autoscalers); row++) {
        const HttpReply *list = list_autoscalers(attachment, workload, row);
        JsonNode *rival = find_autoscaler(list, workload);

        if (list->problem != NULL && list->status != HTTP_FORBIDDEN)
            attachment_got(attachment, list);
        if (list->problem != NULL)
            return g_strdup_printf("whether a %s scales %s cannot be told (%s); allow that",
                                   autoscalers[row].kind, workload->subject, list->problem);
        if (rival != NULL)
            return g_strdup_printf("the %s '%s' scales %s, and would undo the policy's work; "
                                   "delete it",
                                   autoscalers[row].kind, kube_text(rival, "metadata.name"),
                                   workload->subject);
    }
    return NULL;
}

char *workload_find_consumer_group(Attachment *attachment, const Workload *workload)
{
    JsonNode *object = find_autoscaler(list_autoscalers(attachment, workload, 0), workload);
    JsonNode *triggers = kube_member(object, "spec.triggers");

    for (guint i = 0; i < json_length(triggers); i++) {
        JsonNode *trigger = json_item(triggers, i);

        if (g_str_has_suffix(json_text(trigger, "type"), "kafka"))
            return g_strdup(json_as_text(kube_member(trigger, "metadata.consumerGroup")));
    }
    return NULL;
}
