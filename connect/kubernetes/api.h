/* A client of Kubernetes' API server: where it is, who we are, and what it serves. */
#pragma once

#include "connect/http.h"

/* The credentials that an HttpClient borrows. */
typedef struct Kubeconfig Kubeconfig;

/* As kubectl does: from `path`, else $KUBECONFIG, else ~/.kube/config, else the pod's service
 * account. Either argument may be NULL. */
Kubeconfig *kubeconfig_read(const char *path, const char *context, GError **error);
void kubeconfig_free(Kubeconfig *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Kubeconfig, kubeconfig_free)

/* The context's, or "default". */
const char *kubeconfig_namespace(const Kubeconfig *config);

HttpClient *kube_connect(Kubeconfig *config, GError **error);

/* All pages, as one reply whose "items" has them all. `selector` is of labels, or NULL. */
HttpReply *kube_list(HttpClient *http, HttpRequest request, const char *path, const char *selector);

/* A kind of object that has a scale subresource. */
typedef struct {
    char *prefix; /* "/apis/apps/v1" */
    char *group;  /* "apps"; "" for the core group */
    char *plural; /* "deployments" */
    char *kind;   /* "Deployment" */
} KubeResource;

/* `word` is as kubectl takes it: deployment, deploy, Deployment or deployments.apps. */
gboolean kube_find_resource(HttpClient *http, const char *word, KubeResource *resource,
                            GError **error);
void kube_resource_clear(KubeResource *resource);

/* "/apis/GROUP/VERSION", with the version that the server prefers. Free it with g_free(). */
char *kube_find_group(HttpClient *http, const char *group, GError **error);

/* What is to be allowed. `subresource` and `name` may be NULL. */
typedef struct {
    const char *verb;
    const char *group;
    const char *plural;
    const char *subresource;
    const char *namespace;
    const char *name;
} KubeAccess;

/* FALSE, with the rule that is missing, if the server says that it is not allowed. */
gboolean kube_check_access(HttpClient *http, KubeAccess access, GError **error);

/* The member at a path with dots; or NULL. */
JsonNode *kube_member(JsonNode *object, const char *path);

/* Its text, or "". */
const char *kube_text(JsonNode *object, const char *path);

/* Unix seconds of a time such as "2026-01-31T12:00:00Z"; NaN for anything else. */
double kube_time_s(const char *text);

/* Whether it can name a namespace or an object, and so needs no escaping in a path. */
gboolean kube_is_name(const char *text);
