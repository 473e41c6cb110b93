/* What the reader of kubeconfig files hands to the client. Private to this folder. */
#pragma once

#include "connect/kubernetes/api.h"

/* A program that prints an ExecCredential. */
typedef struct {
    GStrv command; /* NULL if there is none */
    GStrv environment;
    const char *api_version;
    const char *install_hint;
    gboolean may_use_terminal;
    gboolean wants_cluster;

    JsonNode *credential; /* its last; or NULL */
} ExecPlugin;

struct Kubeconfig {
    GPtrArray *files; /* of YamlNode: each file's documents, with its path as their `text` */
    GStringChunk *texts;
    const char *namespace;
    HttpOptions http;
    ExecPlugin plugin;
};

/* HttpOptions' `renew`, whose `data` is the Kubeconfig. */
gboolean exec_plugin_renew(HttpOptions *options, gboolean were_refused, GError **error);
