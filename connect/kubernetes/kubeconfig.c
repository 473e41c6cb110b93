/* Reads kubeconfig files, or the service account of the pod that this runs in. */
#include "base/each.h"
#include "base/error.h"
#include "base/format.h"
#include "connect/kubernetes/credentials.h"
#include "scenarios/manifest/yaml_tree.h"
#include "traces/input.h"

#define SERVICE_ACCOUNT "/var/run/secrets/kubernetes.io/serviceaccount"

#define MAX_FILE_BYTES ((size_t)16 << 20)

static char *read_text(const char *path, GError **error)
{
    g_autoptr(Input) input = input_open(path, error);

    return input != NULL ? input_rest(input, MAX_FILE_BYTES, error) : NULL;
}

/* Takes `text`, and gives a copy that lasts as long as `config`. */
static const char *keep(Kubeconfig *config, char *text)
{
    const char *kept = g_string_chunk_insert(config->texts, text);

    g_free(text);
    return kept;
}

static const char *text_or_null(const YamlNode *node, const char *key)
{
    const char *text = yaml_tree_text(node, key);

    return *text != '\0' ? text : NULL;
}

static const char *file_of(const YamlNode *node)
{
    while (node->parent != NULL)
        node = node->parent;
    return node->text;
}

static G_GNUC_PRINTF(3, 4) gboolean
    blame(const YamlNode *node, GError **error, const char *format, ...)
{
    g_autofree char *text = FORMATTED(format);

    return spyhop_bad_input(error, "%s:%ld: %s", file_of(node), node->line, text);
}

/* A relative path begins at the file that has it. */
static const char *path_in(Kubeconfig *config, const YamlNode *node, const char *key)
{
    const char *path = text_or_null(node, key);

    if (path == NULL)
        return NULL;

    g_autofree char *file = g_canonicalize_filename(file_of(node), NULL);
    g_autofree char *folder = g_path_get_dirname(file);
    return keep(config, g_canonicalize_filename(path, folder));
}

static const char *decoded(Kubeconfig *config, const YamlNode *node, const char *key)
{
    const char *encoded = text_or_null(node, key);
    gsize length = 0;
    g_autofree guchar *bytes = encoded != NULL ? g_base64_decode(encoded, &length) : NULL;

    return bytes != NULL ? g_string_chunk_insert_len(config->texts, (char *)bytes, (gssize)length)
                         : NULL;
}

static gboolean add_file(Kubeconfig *config, const char *path, GError **error)
{
    g_autofree char *text = read_text(path, error);
    YamlNode *documents = text != NULL ? yaml_tree_parse(text, path, error) : NULL;

    if (documents == NULL)
        return FALSE;
    documents->text = g_strdup(path);
    g_ptr_array_add(config->files, documents);
    return TRUE;
}

/* Files that $KUBECONFIG lists need not all be there. */
static gboolean add_default_files(Kubeconfig *config, GError **error)
{
    g_autofree char *own = g_build_filename(g_get_home_dir(), ".kube", "config", NULL);
    const char *listed = or_empty(g_getenv("KUBECONFIG"));
    g_auto(GStrv) paths = g_strsplit(*listed != '\0' ? listed : own, ":", -1);

    for (char **path = paths; *path != NULL; path++) {
        if (g_file_test(*path, G_FILE_TEST_EXISTS) && !add_file(config, *path, error))
            return FALSE;
    }
    return TRUE;
}

static const YamlNode *top_member(const YamlNode *documents, const char *key)
{
    return documents->children->len > 0 ? yaml_tree_member(documents->children->pdata[0], key)
                                        : NULL;
}

/* The entry of that name in "clusters", "users" or "contexts". The first file that has one wins. */
static const YamlNode *find_entry(const Kubeconfig *config, const char *kind, const char *name,
                                  const YamlNode *asker, GError **error)
{
    g_autofree char *plural = g_strconcat(kind, "s", NULL);
    g_autoptr(GString) names = g_string_new(NULL);

    FOR_EACH (const YamlNode, documents, config->files) {
        const YamlNode *list = top_member(documents, plural);

        for (guint i = 0; list != NULL && i < list->children->len; i++) {
            const YamlNode *entry = list->children->pdata[i];

            if (g_str_equal(yaml_tree_text(entry, "name"), name))
                return yaml_tree_member(entry, kind) ? yaml_tree_member(entry, kind) : entry;
            g_string_append_printf(names, " '%s'", yaml_tree_text(entry, "name"));
        }
    }
    blame(asker, error, "there is no %s '%s'; %s%s", kind, name,
          names->len > 0 ? "use one of" : "add it", names->str);
    return NULL;
}

static gboolean read_ca_file(Kubeconfig *config, const char *path, GError **error)
{
    char *pem = read_text(path, error);

    config->http.ca = pem != NULL ? keep(config, pem) : NULL;
    return pem != NULL;
}

static gboolean read_cluster(Kubeconfig *config, const YamlNode *cluster, GError **error)
{
    HttpOptions *http = &config->http;
    const char *ca_file = path_in(config, cluster, "certificate-authority");

    http->url = text_or_null(cluster, "server");
    http->ca = decoded(config, cluster, "certificate-authority-data");
    http->server_name = text_or_null(cluster, "tls-server-name");
    http->proxy = text_or_null(cluster, "proxy-url");
    http->skips_verification =
        g_ascii_strcasecmp(yaml_tree_text(cluster, "insecure-skip-tls-verify"), "true") == 0;
    if (http->url == NULL)
        return blame(cluster, error, "the cluster has no server; give its URL");
    return http->ca != NULL || ca_file == NULL || read_ca_file(config, ca_file, error);
}

static gboolean read_plugin(Kubeconfig *config, const YamlNode *exec, GError **error)
{
    ExecPlugin *plugin = &config->plugin;
    const char *program = yaml_tree_text(exec, "command");
    const YamlNode *arguments = yaml_tree_member(exec, "args");
    const YamlNode *variables = yaml_tree_member(exec, "env");
    g_autoptr(GStrvBuilder) command = g_strv_builder_new();

    plugin->api_version = text_or_null(exec, "apiVersion");
    if (*program == '\0' || plugin->api_version == NULL)
        return blame(exec, error, "exec lacks its command or its apiVersion; add it");
    g_strv_builder_add(command, strchr(program, '/') ? path_in(config, exec, "command") : program);
    for (guint i = 0; arguments != NULL && i < arguments->children->len; i++)
        g_strv_builder_add(command, or_empty(((YamlNode *)arguments->children->pdata[i])->text));
    plugin->command = g_strv_builder_end(command);
    plugin->environment = g_get_environ();
    for (guint i = 0; variables != NULL && i < variables->children->len; i++) {
        const YamlNode *variable = variables->children->pdata[i];
        const char *name = yaml_tree_text(variable, "name");

        if (*name == '\0' || strchr(name, '=') != NULL)
            return blame(variable, error, "this is no variable; give it a name without '='");
        plugin->environment =
            g_environ_setenv(plugin->environment, name, yaml_tree_text(variable, "value"), TRUE);
    }
    plugin->install_hint = text_or_null(exec, "installHint");
    plugin->may_use_terminal = !g_str_equal(yaml_tree_text(exec, "interactiveMode"), "Never");
    plugin->wants_cluster = g_str_equal(yaml_tree_text(exec, "provideClusterInfo"), "true");
    config->http.renew = exec_plugin_renew;
    config->http.data = config;
    return TRUE;
}

/* Passing over one of these would have us act as someone other than the file means. */
static gboolean read_user(Kubeconfig *config, const YamlNode *user, GError **error)
{
    static const char *const unsupported[] = {"auth-provider", "username",  "as",
                                              "as-uid",        "as-groups", NULL};
    HttpOptions *http = &config->http;
    const YamlNode *exec = yaml_tree_member(user, "exec");

    FOR_EACH (const YamlNode, member, user->children) {
        if (g_strv_contains(unsupported, or_empty(member->key)) &&
            (member->children->len > 0 || *or_empty(member->text) != '\0'))
            return blame(member, error,
                         "Spyhop does not support `%s`; use a token, a client certificate or exec",
                         member->key);
    }
    http->token = text_or_null(user, "token");
    http->token_file = path_in(config, user, "tokenFile");
    http->cert = decoded(config, user, "client-certificate-data");
    http->key = decoded(config, user, "client-key-data");
    http->cert_file = http->cert == NULL ? path_in(config, user, "client-certificate") : NULL;
    http->key_file = http->key == NULL ? path_in(config, user, "client-key") : NULL;
    if (exec == NULL || exec->kind != YAML_TREE_MAPPING || http->token != NULL ||
        http->token_file != NULL)
        return TRUE;
    return read_plugin(config, exec, error);
}

static gboolean read_context(Kubeconfig *config, const char *name, GError **error)
{
    const YamlNode *asker = config->files->pdata[0];

    FOR_EACH (const YamlNode, documents, config->files) {
        const YamlNode *current = top_member(documents, "current-context");

        if (name == NULL && current != NULL && *or_empty(current->text) != '\0') {
            name = current->text;
            asker = current;
        }
    }
    if (name == NULL)
        return blame(asker, error, "it has no current-context; choose one with --context");

    const YamlNode *context = find_entry(config, "context", name, asker, error);
    const YamlNode *cluster =
        context ? find_entry(config, "cluster", yaml_tree_text(context, "cluster"), context, error)
                : NULL;
    if (cluster == NULL || !read_cluster(config, cluster, error))
        return FALSE;
    config->namespace = text_or_null(context, "namespace");
    if (text_or_null(context, "user") == NULL)
        return TRUE;

    const YamlNode *user =
        find_entry(config, "user", yaml_tree_text(context, "user"), context, error);
    return user != NULL && read_user(config, user, error);
}

static gboolean read_service_account(Kubeconfig *config, GError **error)
{
    const char *host = g_getenv("KUBERNETES_SERVICE_HOST");
    const char *port = g_getenv("KUBERNETES_SERVICE_PORT");

    if (host == NULL || port == NULL)
        return spyhop_bad_input(error, "--kubeconfig: there is no $KUBECONFIG or ~/.kube/config, "
                                       "and this is no pod; name the file");

    char *namespace = read_text(SERVICE_ACCOUNT "/namespace", error);
    if (namespace == NULL)
        return FALSE;
    config->namespace = keep(config, g_strstrip(namespace));
    config->http.url =
        keep(config,
             g_strdup_printf(strchr(host, ':') ? "https://[%s]:%s" : "https://%s:%s", host, port));
    config->http.token_file = SERVICE_ACCOUNT "/token";
    return read_ca_file(config, SERVICE_ACCOUNT "/ca.crt", error);
}

Kubeconfig *kubeconfig_read(const char *path, const char *context, GError **error)
{
    g_autoptr(Kubeconfig) config = g_new0(Kubeconfig, 1);

    config->files = g_ptr_array_new_with_free_func((GDestroyNotify)yaml_tree_free);
    config->texts = g_string_chunk_new(1024);
    if (!(path != NULL ? add_file(config, path, error) : add_default_files(config, error)))
        return NULL;
    if (config->files->len == 0 && context != NULL) {
        spyhop_bad_input(error, "--context: there is no kubeconfig; name one with --kubeconfig");
        return NULL;
    }
    if (!(config->files->len > 0 ? read_context(config, context, error)
                                 : read_service_account(config, error)))
        return NULL;
    return g_steal_pointer(&config);
}

void kubeconfig_free(Kubeconfig *config)
{
    g_ptr_array_unref(config->files);
    g_string_chunk_free(config->texts);
    g_strfreev(config->plugin.command);
    g_strfreev(config->plugin.environment);
    g_clear_pointer(&config->plugin.credential, json_node_unref);
    g_free(config);
}

const char *kubeconfig_namespace(const Kubeconfig *config)
{
    return config->namespace != NULL ? config->namespace : "default";
}
