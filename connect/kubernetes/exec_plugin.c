/* Gets credentials from a kubeconfig's exec plugin, and again when they expire or are refused. */
#include <gio/gio.h>
#include <unistd.h>

#include "base/error.h"
#include "base/format.h"
#include "connect/kubernetes/credentials.h"

enum {
    TIMEOUT_S = 30,
    SIGN_IN_TIMEOUT_S = 300,
    EXPIRY_MARGIN_S = 10,
};

static char *describe_request(const Kubeconfig *config, gboolean is_interactive)
{
    const HttpOptions *http = &config->http;
    g_autoptr(JsonBuilder) builder = json_builder_begin_object(json_builder_new());
    g_autofree char *ca =
        http->ca != NULL ? g_base64_encode((const guchar *)http->ca, strlen(http->ca)) : NULL;

    json_add_text(builder, "apiVersion", config->plugin.api_version);
    json_add_text(builder, "kind", "ExecCredential");
    json_open_object(builder, "spec");
    json_add_boolean(builder, "interactive", is_interactive);
    if (config->plugin.wants_cluster) {
        json_open_object(builder, "cluster");
        json_add_text(builder, "server", http->url);
        json_add_text(builder, "tls-server-name", http->server_name);
        json_add_boolean(builder, "insecure-skip-tls-verify", http->skips_verification);
        json_add_text(builder, "certificate-authority-data", ca);
        json_add_text(builder, "proxy-url", http->proxy);
        json_builder_end_object(builder);
    }
    json_builder_end_object(json_builder_end_object(builder));

    g_autoptr(JsonNode) root = json_builder_get_root(builder);
    return json_to_string(root, FALSE);
}

static void keep_result(G_GNUC_UNUSED GObject *process, GAsyncResult *result, void *kept)
{
    *(GAsyncResult **)kept = g_object_ref(result);
}

static gboolean cancel(void *cancellable)
{
    g_cancellable_cancel(cancellable);
    return G_SOURCE_REMOVE;
}

/* In a main context of its own, since this is called in the middle of the control loop's work. */
static char *read_output(GSubprocess *process, guint timeout_s, GError **error)
{
    g_autoptr(GMainContext) context = g_main_context_new();
    g_autoptr(GCancellable) cancellable = g_cancellable_new();
    g_autoptr(GSource) timeout = g_timeout_source_new_seconds(timeout_s);
    g_autoptr(GAsyncResult) result = NULL;
    char *output = NULL;

    g_source_set_callback(timeout, cancel, cancellable, NULL);
    g_source_attach(timeout, context);
    g_main_context_push_thread_default(context);
    g_subprocess_communicate_utf8_async(process, NULL, cancellable, keep_result, &result);
    while (result == NULL)
        g_main_context_iteration(context, TRUE);
    g_main_context_pop_thread_default(context);
    if (g_cancellable_is_cancelled(cancellable)) {
        g_subprocess_force_exit(process);
        spyhop_bad_input(error, "it had not ended after %u s", timeout_s);
    } else if (g_subprocess_communicate_utf8_finish(process, result, &output, NULL, error) &&
               !g_spawn_check_wait_status(g_subprocess_get_status(process), error)) {
        g_clear_pointer(&output, g_free);
    }
    return output;
}

/* Only its first run, which is before Spyhop's own, may ask a user to sign in. */
static JsonNode *run_plugin(const Kubeconfig *config, GError **error)
{
    const ExecPlugin *plugin = &config->plugin;
    gboolean is_interactive =
        plugin->may_use_terminal && plugin->credential == NULL && isatty(STDIN_FILENO);
    g_autofree char *request = describe_request(config, is_interactive);
    g_autoptr(GSubprocessLauncher) launcher = g_subprocess_launcher_new(
        G_SUBPROCESS_FLAGS_STDOUT_PIPE | (is_interactive ? G_SUBPROCESS_FLAGS_STDIN_INHERIT : 0));

    g_subprocess_launcher_set_environ(launcher, plugin->environment);
    g_subprocess_launcher_setenv(launcher, "KUBERNETES_EXEC_INFO", request, TRUE);

    g_autoptr(GSubprocess) process =
        g_subprocess_launcher_spawnv(launcher, (const char *const *)plugin->command, error);
    g_autofree char *output =
        process ? read_output(process, is_interactive ? SIGN_IN_TIMEOUT_S : TIMEOUT_S, error)
                : NULL;
    if (process == NULL && plugin->install_hint != NULL)
        g_printerr("%s\n", plugin->install_hint);
    if (output == NULL)
        return NULL;

    /* The parser's message might quote a secret. */
    g_autoptr(JsonNode) credential = json_parse_text(output, "", NULL);
    if (*kube_text(credential, "status.token") != '\0' ||
        *kube_text(credential, "status.clientKeyData") != '\0')
        return g_steal_pointer(&credential);
    spyhop_bad_input(error, "it printed no ExecCredential with a token or a key");
    return NULL;
}

gboolean exec_plugin_renew(HttpOptions *options, gboolean were_refused, GError **error)
{
    Kubeconfig *config = options->data;
    ExecPlugin *plugin = &config->plugin;
    double expiry_s = kube_time_s(kube_text(plugin->credential, "status.expirationTimestamp"));
    gboolean has_expired = (double)g_get_real_time() / G_USEC_PER_SEC + EXPIRY_MARGIN_S > expiry_s;

    if (plugin->credential == NULL || were_refused || has_expired) {
        JsonNode *credential = run_plugin(config, error);

        if (credential == NULL) {
            g_prefix_error(error, "the exec plugin %s failed: ", plugin->command[0]);
            return FALSE;
        }
        g_clear_pointer(&plugin->credential, json_node_unref);
        plugin->credential = credential;
    }

    const char *key = json_as_text(kube_member(plugin->credential, "status.clientKeyData"));
    options->token = json_as_text(kube_member(plugin->credential, "status.token"));
    options->key = key != NULL ? key : config->http.key;
    options->cert = key != NULL ? kube_text(plugin->credential, "status.clientCertificateData")
                                : config->http.cert;
    return TRUE;
}
