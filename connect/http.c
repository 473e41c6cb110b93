/* Makes HTTP requests with libcurl, over one connection that is kept open. */
#include "connect/http.h"

#include <curl/curl.h>

#include "base/error.h"
#include "base/format.h"
#include "orca/attached/attached.h"

enum {
    TIMEOUT_S = 10,
    WAIT_MS = 20,
    MAX_REPLY_BYTES = 64 << 20,
    MAX_CAUSE_LENGTH = 300,
    ATTEMPTS = 5,
    MAX_RETRY_AFTER_S = 30,
};

struct HttpClient {
    CURLM *multi;
    const HttpApi *api;
    HttpOptions options;
    char *url;
    char *named_url; /* with the name in its certificate, which `route` leads to it; or NULL */
    struct curl_slist *route;
    char *user;
    char *password;
    char *token;
    gboolean (*meanwhile)(void *data);
    void *data;
};

void http_reply_free(HttpReply *reply)
{
    g_free(reply->text);
    g_clear_pointer(&reply->json, json_node_unref);
    g_free(reply->problem);
    g_free(reply);
}

static GHashTable *secrets_by_variable;

void http_take_secrets(void)
{
    g_auto(GStrv) variables = g_listenv();

    secrets_by_variable = g_hash_table_new(g_str_hash, g_str_equal);
    for (char **name = variables; *name != NULL; name++) {
        if (!g_pattern_match_simple("SPYHOP_*_TOKEN", *name) &&
            !g_pattern_match_simple("SPYHOP_*_PASSWORD", *name))
            continue;

        /* The value is wiped, or /proc would go on showing it. */
        char *value = getenv(*name);
        if (value != NULL && *value != '\0') {
            g_hash_table_insert(secrets_by_variable, g_strdup(*name), g_strdup(value));
            memset(value, 0, strlen(value));
        }
        g_unsetenv(*name);
    }
}

static char *secret_of(const HttpApi *api, const char *suffix)
{
    g_autofree char *variable = g_strconcat(or_empty(api->variables), suffix, NULL);

    return secrets_by_variable != NULL
               ? g_strdup(g_hash_table_lookup(secrets_by_variable, variable))
               : NULL;
}

/* For every request, because a token on disk may be rotated during a long run. */
static gboolean read_token(HttpClient *client)
{
    char *token = NULL;

    if (client->options.token_file == NULL && client->options.token != NULL) {
        g_free(client->token);
        client->token = g_strndup(client->options.token, strcspn(client->options.token, "\r\n"));
    }
    if (client->options.token_file == NULL)
        return TRUE;
    if (!g_file_get_contents(client->options.token_file, &token, NULL, NULL))
        return FALSE;
    g_free(client->token);
    client->token = g_strstrip(token);
    token[strcspn(token, "\r\n")] = '\0';
    return *token != '\0';
}

static gboolean take_url(HttpClient *client, const char *url, GError **error)
{
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_HAS_PASSWORD, NULL);
    const char *scheme = uri != NULL ? g_uri_get_scheme(uri) : "";

    /* The URL is not quoted, since it may hold a password. */
    if ((!g_str_equal(scheme, "http") && !g_str_equal(scheme, "https")) ||
        g_uri_get_host(uri) == NULL || *g_uri_get_host(uri) == '\0')
        return spyhop_bad_input(error, "%s: that is no HTTP address; give that of %s, like %s",
                                client->api->option, client->api->address, client->api->example);

    client->user = g_strdup(g_uri_get_user(uri));
    if (client->password == NULL)
        client->password = g_strdup(g_uri_get_password(uri));
    client->url =
        g_uri_to_string_partial(uri, G_URI_HIDE_USERINFO | G_URI_HIDE_QUERY | G_URI_HIDE_FRAGMENT);
    while (g_str_has_suffix(client->url, "/"))
        client->url[strlen(client->url) - 1] = '\0';
    if (client->password != NULL && client->user == NULL)
        return spyhop_bad_input(error,
                                "%s_PASSWORD is set, but %s names no user; "
                                "write it like https://NAME@host",
                                client->api->variables, client->api->option);
    if (client->options.server_name != NULL) {
        const char *host = g_uri_get_host(uri);
        g_autofree char *route = g_strdup_printf(strchr(host, ':') ? "::[%s]:" : "::%s:", host);

        client->route = curl_slist_append(NULL, route);
        client->named_url = g_uri_join(
            G_URI_FLAGS_NONE, scheme, NULL, client->options.server_name, g_uri_get_port(uri),
            g_str_equal(g_uri_get_path(uri), "/") ? "" : g_uri_get_path(uri), NULL, NULL);
    }
    return TRUE;
}

HttpClient *http_new(const HttpApi *api, const HttpOptions *options, GError **error)
{
    HttpClient *client = g_new0(HttpClient, 1);

    curl_global_init(CURL_GLOBAL_DEFAULT);
    client->multi = curl_multi_init();
    client->api = api;
    client->options = *options;
    client->token = secret_of(api, "_TOKEN");
    client->password = secret_of(api, "_PASSWORD");
    if (options->url == NULL)
        g_clear_pointer(&client->token, g_free);
    if (!read_token(client))
        spyhop_bad_input(error, "%s: it is empty or cannot be read; put the token in it",
                         options->token_file);
    else if (options->url == NULL || take_url(client, options->url, error))
        return client;
    http_free(client);
    return NULL;
}

void http_free(HttpClient *client)
{
    curl_multi_cleanup(client->multi);
    curl_global_cleanup();
    g_free(client->url);
    g_free(client->named_url);
    curl_slist_free_all(client->route);
    g_free(client->user);
    g_free(client->password);
    g_free(client->token);
    g_free(client);
}

void http_set_port(HttpClient *client, int port)
{
    client->url = g_strdup_printf("http://127.0.0.1:%d", port);
}

const char *http_url(const HttpClient *client)
{
    return client->url;
}

void http_set_meanwhile(HttpClient *client, gboolean (*meanwhile)(void *data), void *data)
{
    client->meanwhile = meanwhile;
    client->data = data;
}

void http_back_off(guint failures)
{
    g_usleep((gulong)(orca_back_off_ns(failures) / (NS_PER_S / G_USEC_PER_SEC)));
}

static size_t receive(char *bytes, size_t size, size_t count, void *data)
{
    GString *body = data;

    if (body->len > MAX_REPLY_BYTES)
        return 0;
    g_string_append_len(body, bytes, (gssize)(size * count));
    return size * count;
}

static void authenticate(const HttpClient *client, CURL *curl)
{
    if (client->token != NULL) {
        curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, client->token);
    } else if (client->user != NULL) {
        curl_easy_setopt(curl, CURLOPT_USERNAME, client->user);
        curl_easy_setopt(curl, CURLOPT_PASSWORD, client->password != NULL ? client->password : "");
    }
}

static void set_pem(CURL *curl, CURLoption option, const char *pem)
{
    if (pem != NULL)
        curl_easy_setopt(curl, option,
                         (&(struct curl_blob){(char *)pem, strlen(pem), CURL_BLOB_COPY}));
}

static void set_connection(const HttpClient *client, CURL *curl)
{
    const HttpOptions *options = &client->options;

    if (options->ca_file != NULL)
        curl_easy_setopt(curl, CURLOPT_CAINFO, options->ca_file);
    if (options->ca != NULL)
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(curl, CURLOPT_SSLCERT, options->cert_file);
    curl_easy_setopt(curl, CURLOPT_SSLKEY, options->key_file);
    set_pem(curl, CURLOPT_CAINFO_BLOB, options->ca);
    set_pem(curl, CURLOPT_SSLCERT_BLOB, options->cert);
    set_pem(curl, CURLOPT_SSLKEY_BLOB, options->key);
    curl_easy_setopt(curl, CURLOPT_SSL_VERIFYPEER, options->skips_verification ? 0L : 1L);
    curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, options->skips_verification ? 0L : 2L);
    curl_easy_setopt(curl, CURLOPT_CONNECT_TO, client->route);
    curl_easy_setopt(curl, CURLOPT_PROXY, options->proxy);
    if (options->url == NULL)
        curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");

    /* HTTP/2 would keep a connection on which a request has timed out, though it may be dead. */
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
}

static CURLcode transfer(HttpClient *client, CURL *curl, gboolean must_end)
{
    CURLcode code = CURLE_ABORTED_BY_CALLBACK;
    int running = 1;

    curl_multi_add_handle(client->multi, curl);
    while (curl_multi_perform(client->multi, &running) == CURLM_OK && running > 0 &&
           (client->meanwhile == NULL || client->meanwhile(client->data) || must_end))
        curl_multi_poll(client->multi, NULL, 0, WAIT_MS, NULL);

    const CURLMsg *message = curl_multi_info_read(client->multi, &running);
    if (message != NULL && message->msg == CURLMSG_DONE)
        code = message->data.result;
    curl_multi_remove_handle(client->multi, curl);
    return code;
}

/* A body that is not the API's own is a proxy's, and may quote our headers, so it is left out. */
static char *cause_of(const HttpClient *client, JsonNode *json)
{
    g_autoptr(GString) cause = g_string_new(client->api->cause(json));
    g_autofree char *pair = g_strjoin(":", client->user, client->password, NULL);
    g_autofree char *basic = g_base64_encode((const guchar *)pair, strlen(pair));
    const char *secrets[] = {client->token, basic, client->password};

    for (size_t i = 0; i < G_N_ELEMENTS(secrets); i++) {
        if (secrets[i] != NULL && *secrets[i] != '\0')
            g_string_replace(cause, secrets[i], "***", 0);
    }
    return g_utf8_make_valid(cause->str, (gssize)MIN(strcspn(cause->str, "\n"), MAX_CAUSE_LENGTH));
}

static char *problem_of(const HttpClient *client, HttpReply *reply, CURL *curl, CURLcode code)
{
    const char *location = NULL;
    curl_off_t retry_after_s = 0;
    gboolean tls = code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE ||
                   code == CURLE_SSL_CERTPROBLEM;

    if (code != CURLE_OK) {
        reply->status = 0;
        reply->worth_retrying = !tls;
        return g_strdup(curl_easy_strerror(code));
    }

    curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &retry_after_s);
    reply->retry_after_ns = CLAMP(retry_after_s, 0, G_MAXINT32) * NS_PER_S;
    curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &location);

    /* Credentials are for one server, so a redirect is not followed. */
    g_autoptr(GUri) target =
        location != NULL ? g_uri_parse(location, G_URI_FLAGS_NONE, NULL) : NULL;
    if (target != NULL) {
        g_autofree char *place = g_uri_to_string_partial(
            target, G_URI_HIDE_USERINFO | G_URI_HIDE_QUERY | G_URI_HIDE_FRAGMENT);

        return g_strdup_printf("HTTP %ld, a redirect to %s", reply->status, place);
    }

    g_autofree char *document = g_strdup(*reply->text != '\0' ? reply->text : "{}");
    reply->json = json_parse_text(document, "", NULL);
    if (reply->status / 100 == 2) {
        reply->worth_retrying = TRUE;
        return reply->json != NULL ? NULL : g_strdup("the reply is not JSON");
    }

    g_autofree char *cause = cause_of(client, reply->json);
    reply->worth_retrying = reply->status / 100 == 5 || reply->status == HTTP_TOO_MANY;
    return g_strdup_printf("HTTP %ld%s%s", reply->status, *cause != '\0' ? " " : "", cause);
}

static HttpReply *send_once(HttpClient *client, HttpRequest request, const char *path)
{
    g_autofree char *url =
        g_strconcat(client->named_url != NULL ? client->named_url : client->url, path, NULL);
    HttpReply *reply = g_new0(HttpReply, 1);
    GString *body = g_string_new(NULL);
    CURL *curl = curl_easy_init();
    curl_mime *form = curl_mime_init(curl);
    struct curl_slist *headers = curl_slist_append(NULL, "Expect:");

    read_token(client);
    authenticate(client, curl);
    set_connection(client, curl);
    if (request.upload.path != NULL) {
        curl_mimepart *part = curl_mime_addpart(form);
        curl_mime_name(part, request.upload.field);
        curl_mime_filedata(part, request.upload.path);
        curl_mime_type(part, request.upload.type);
        curl_easy_setopt(curl, CURLOPT_MIMEPOST, form);
    } else if (request.json != NULL) {
        headers = curl_slist_append(headers, "Content-Type: application/json");
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.json);
    }
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request.method);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "spyhop/" SPYHOP_VERSION);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT,
                     (long)(request.timeout_s > 0 ? request.timeout_s : TIMEOUT_S));
    curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, body);

    CURLcode code = transfer(client, curl, request.must_end);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply->status);
    reply->text = g_string_free(body, FALSE);
    reply->problem = problem_of(client, reply, curl, code);
    curl_easy_cleanup(curl);
    curl_mime_free(form);
    curl_slist_free_all(headers);
    return reply;
}

static HttpReply *send_renewed(HttpClient *client, HttpRequest request, const char *path,
                               gboolean were_refused)
{
    HttpOptions *options = &client->options;
    g_autoptr(GError) error = NULL;

    if (options->renew == NULL || options->renew(options, were_refused, &error))
        return send_once(client, request, path);

    HttpReply *reply = g_new(HttpReply, 1);
    *reply = (HttpReply){.text = g_strdup(""), .problem = g_strdup(error->message)};
    return reply;
}

HttpReply *http_send(HttpClient *client, HttpRequest request, const char *path_format, ...)
{
    g_autofree char *path = FORMATTED(path_format);
    HttpReply *reply = send_renewed(client, request, path, FALSE);

    if (reply->status == HTTP_UNAUTHORIZED && client->options.renew != NULL) {
        http_reply_free(reply);
        reply = send_renewed(client, request, path, TRUE);
    }
    for (guint attempt = 1;
         request.retries && reply->problem != NULL && reply->worth_retrying && attempt < ATTEMPTS;
         attempt++) {
        g_usleep((gulong)MIN(reply->retry_after_ns / NS_PER_S, MAX_RETRY_AFTER_S) * G_USEC_PER_SEC);
        http_back_off(attempt);
        http_reply_free(reply);
        reply = send_renewed(client, request, path, FALSE);
    }

    g_autofree char *problem = reply->problem;
    if (problem != NULL)
        reply->problem =
            g_strdup_printf("%s %.*s: %s", request.method != NULL ? request.method : "GET",
                            (int)strcspn(path, "?"), path, problem);
    return reply;
}

static char *advise(const HttpApi *api, const HttpReply *reply)
{
    gboolean is_refused = reply->status == HTTP_UNAUTHORIZED || reply->status == HTTP_FORBIDDEN;
    gboolean is_tls = reply->status == 0 && !reply->worth_retrying;

    if ((is_refused || is_tls) && api->access_advice != NULL)
        return g_strdup(api->access_advice);
    if (is_refused)
        return g_strdup_printf(
            "give a token with --token-file or %s_TOKEN, or a password with %s_PASSWORD",
            api->variables, api->variables);
    if (is_tls)
        return g_strdup("name its authority's certificate with --ca, and your own with --cert");
    if (reply->status / 100 == 3)
        return g_strdup_printf("redirects are not followed, so give %s the final address, or "
                               "credentials if that is a page to sign in on",
                               api->option);
    return g_strdup_printf("check that this is the address of %s, and that %s is up", api->address,
                           api->title);
}

gboolean http_check(const HttpClient *client, const HttpReply *reply, GError **error)
{
    g_autofree char *advice = reply->problem != NULL ? advise(client->api, reply) : NULL;

    return advice == NULL ||
           spyhop_bad_input(error, "%s: %s; %s", client->url, reply->problem, advice);
}

HttpReply *http_get_with_retries(HttpClient *client, const char *path, GError **error)
{
    g_autoptr(HttpReply) reply = http_send(client, (HttpRequest){.retries = TRUE}, "%s", path);

    return http_check(client, reply, error) ? g_steal_pointer(&reply) : NULL;
}
