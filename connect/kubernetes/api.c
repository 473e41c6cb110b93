/* Lists objects page by page, finds kinds by discovery, and asks what is allowed. */
#include <math.h>

#include "base/error.h"
#include "base/format.h"
#include "connect/kubernetes/credentials.h"

enum {
    PAGE_ITEMS = 200,
    MAX_LISTINGS = 3,
    MAX_NAME_LENGTH = 253,
};

JsonNode *kube_member(JsonNode *object, const char *path)
{
    g_auto(GStrv) names = g_strsplit(path, ".", -1);

    for (char **name = names; *name != NULL; name++)
        object = json_member(object, *name);
    return object;
}

const char *kube_text(JsonNode *object, const char *path)
{
    return or_empty(json_as_text(kube_member(object, path)));
}

double kube_time_s(const char *text)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(text, NULL);

    return time != NULL ? (double)g_date_time_to_unix(time) : NAN;
}

gboolean kube_is_name(const char *text)
{
    return g_ascii_isalnum(*text) && strlen(text) <= MAX_NAME_LENGTH &&
           text[strspn(text, G_CSET_a_2_z G_CSET_DIGITS "-.")] == '\0';
}

static const char *cause_of(JsonNode *json)
{
    return json_text_is(json, "kind", "Status") ? json_text(json, "message") : NULL;
}

HttpClient *kube_connect(Kubeconfig *config, GError **error)
{
    static const HttpApi api = {"Kubernetes",
                                "the kubeconfig's server",
                                NULL,
                                "the API server",
                                "https://10.0.0.1:6443",
                                cause_of,
                                "check the kubeconfig's credentials with kubectl, and the roles in "
                                "docs/kubernetes.md"};

    return http_new(&api, &config->http, error);
}

static HttpReply *list_once(HttpClient *http, HttpRequest request, const char *path,
                            const char *selector)
{
    g_autofree char *labels = g_uri_escape_string(or_empty(selector), NULL, FALSE);
    g_autoptr(JsonArray) items = json_array_new();
    g_autofree char *next = g_strdup("");

    for (;;) {
        g_autoptr(HttpReply) page =
            http_send(http, request, "%s?limit=%d&labelSelector=%s&continue=%s", path, PAGE_ITEMS,
                      labels, next);
        JsonNode *listed = json_member(page->json, "items");

        if (page->problem != NULL || json_as_object(page->json) == NULL)
            return g_steal_pointer(&page);
        for (guint i = 0; i < json_length(listed); i++)
            json_array_add_element(items, json_node_ref(json_item(listed, i)));
        g_free(next);
        next = g_uri_escape_string(kube_text(page->json, "metadata.continue"), NULL, FALSE);
        if (*next == '\0') {
            json_object_set_array_member(json_as_object(page->json), "items",
                                         g_steal_pointer(&items));
            return g_steal_pointer(&page);
        }
    }
}

/* The server forgets the version that a listing is of after a while, and it must begin again. */
HttpReply *kube_list(HttpClient *http, HttpRequest request, const char *path, const char *selector)
{
    HttpReply *reply = list_once(http, request, path, selector);

    for (int listings = 1; reply->status == HTTP_GONE && listings < MAX_LISTINGS; listings++) {
        http_reply_free(reply);
        reply = list_once(http, request, path, selector);
    }
    return reply;
}

static gboolean is_called(JsonNode *resource, const char *word)
{
    JsonNode *short_names = json_member(resource, "shortNames");
    gboolean found = g_ascii_strcasecmp(json_text(resource, "name"), word) == 0 ||
                     g_ascii_strcasecmp(json_text(resource, "kind"), word) == 0;

    for (guint i = 0; i < json_length(short_names); i++)
        found |= g_strcmp0(json_as_text(json_item(short_names, i)), word) == 0;
    return found && strchr(json_text(resource, "name"), '/') == NULL;
}

/* A group that does not answer is passed over, as kubectl does. */
static void search_group(HttpClient *http, const char *group, const char *version, const char *word,
                         KubeResource *found, gboolean *scales)
{
    g_autofree char *prefix = *group != '\0' ? g_strdup_printf("/apis/%s/%s", group, version)
                                             : g_strdup_printf("/api/%s", version);
    g_autoptr(HttpReply) reply = http_get(http, "%s", prefix);
    JsonNode *resources = json_member(reply->json, "resources");

    for (guint i = 0; i < json_length(resources) && found->kind == NULL; i++) {
        JsonNode *resource = json_item(resources, i);
        g_autofree char *scale = g_strconcat(json_text(resource, "name"), "/scale", NULL);

        if (!is_called(resource, word))
            continue;
        *found =
            (KubeResource){g_strdup(prefix), g_strdup(group), g_strdup(json_text(resource, "name")),
                           g_strdup(json_text(resource, "kind"))};
        for (guint k = 0; k < json_length(resources); k++)
            *scales |= json_text_is(json_item(resources, k), "name", scale);
    }
}

gboolean kube_find_resource(HttpClient *http, const char *word, KubeResource *resource,
                            GError **error)
{
    g_auto(GStrv) parts = g_strsplit(word, ".", 2);
    g_autoptr(HttpReply) reply = http_get_with_retries(http, "/apis", error);
    gboolean scales = FALSE;

    if (reply == NULL)
        return FALSE;

    /* The server lists its groups in the order of their priority. */
    JsonNode *groups = json_member(reply->json, "groups");
    if (parts[1] == NULL)
        search_group(http, "", "v1", parts[0], resource, &scales);
    for (guint i = 0; i < json_length(groups) && resource->kind == NULL; i++) {
        JsonNode *group = json_item(groups, i);

        if (parts[1] == NULL || json_text_is(group, "name", parts[1]))
            search_group(http, json_text(group, "name"),
                         kube_text(group, "preferredVersion.version"), parts[0], resource, &scales);
    }
    if (resource->kind == NULL)
        return spyhop_bad_input(error, "--job: %s has no kind '%s'; see kubectl api-resources",
                                http_url(http), word);
    return scales || spyhop_bad_input(error,
                                      "--job: a %s has no scale subresource; name a Deployment, a "
                                      "StatefulSet or another kind that has one",
                                      resource->kind);
}

void kube_resource_clear(KubeResource *resource)
{
    g_free(resource->prefix);
    g_free(resource->group);
    g_free(resource->plural);
    g_free(resource->kind);
}

char *kube_find_group(HttpClient *http, const char *group, GError **error)
{
    g_autoptr(HttpReply) reply = http_send(http, (HttpRequest){.retries = TRUE}, "/apis/%s", group);

    if (reply->status == HTTP_NOT_FOUND)
        spyhop_bad_input(error, "%s does not serve %s; install an adapter for it", http_url(http),
                         group);
    else if (http_check(http, reply, error))
        return g_strconcat("/apis/", kube_text(reply->json, "preferredVersion.groupVersion"), NULL);
    return NULL;
}

gboolean kube_check_access(HttpClient *http, KubeAccess access, GError **error)
{
    g_autoptr(JsonBuilder) builder = json_builder_begin_object(json_builder_new());

    json_open_object(builder, "spec");
    json_open_object(builder, "resourceAttributes");
    json_add_text(builder, "verb", access.verb);
    json_add_text(builder, "group", access.group);
    json_add_text(builder, "resource", access.plural);
    json_add_text(builder, "subresource", access.subresource);
    json_add_text(builder, "namespace", access.namespace);
    json_add_text(builder, "name", access.name);
    json_builder_end_object(json_builder_end_object(json_builder_end_object(builder)));

    g_autoptr(JsonNode) review = json_builder_get_root(builder);
    g_autofree char *body = json_to_string(review, FALSE);
    g_autoptr(HttpReply) reply =
        http_send(http, (HttpRequest){"POST", body, .retries = TRUE},
                  "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews");
    return json_as_number(kube_member(reply->json, "status.allowed")) != 0 ||
           spyhop_bad_input(error,
                            "%s: this user may not %s %s%s%s in namespace %s; add that to its "
                            "role, or leave out --apply",
                            http_url(http), access.verb, access.plural,
                            access.subresource != NULL ? "/" : "", or_empty(access.subresource),
                            access.namespace);
}
