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
    HTTP_UNAUTHORIZED = 401,
    HTTP_FORBIDDEN = 403,
    HTTP_TOO_MANY = 429,
};

struct HttpClient {
    CURLM *multi;
    const HttpApi *api;
    HttpOptions options;
    char *url;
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

static char *take_secret(const HttpApi *api, const char *suffix)
{
    g_autofree char *variable = g_strconcat(api->variables, suffix, NULL);
    const char *value = g_getenv(variable);
    char *secret = value != NULL && *value != '\0' ? g_strdup(value) : NULL;

    g_unsetenv(variable);
    return secret;
}

/* For every request, because a token on disk may be rotated during a long run. */
static gboolean read_token(HttpClient *client)
{
    char *token = NULL;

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
        return spyhop_bad_input(error, "--url: that is no HTTP address; give that of %s, like %s",
                                client->api->address, client->api->example);

    client->user = g_strdup(g_uri_get_user(uri));
    if (client->password == NULL)
        client->password = g_strdup(g_uri_get_password(uri));
    client->url =
        g_uri_to_string_partial(uri, G_URI_HIDE_USERINFO | G_URI_HIDE_QUERY | G_URI_HIDE_FRAGMENT);
    while (g_str_has_suffix(client->url, "/"))
        client->url[strlen(client->url) - 1] = '\0';
    if (client->password != NULL && client->user == NULL)
        return spyhop_bad_input(error,
                                "%s_PASSWORD is set, but --url names no user; "
                                "write it like https://NAME@host",
                                client->api->variables);
    return TRUE;
}

HttpClient *http_new(const HttpApi *api, const HttpOptions *options, GError **error)
{
    HttpClient *client = g_new0(HttpClient, 1);

    curl_global_init(CURL_GLOBAL_DEFAULT);
    client->multi = curl_multi_init();
    client->api = api;
    client->options = *options;
    client->token = take_secret(api, "_TOKEN");
    client->password = take_secret(api, "_PASSWORD");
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
    if (client->options.ca_file != NULL)
        curl_easy_setopt(curl, CURLOPT_CAINFO, client->options.ca_file);
    if (client->options.cert_file != NULL)
        curl_easy_setopt(curl, CURLOPT_SSLCERT, client->options.cert_file);
    if (client->options.url == NULL)
        curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");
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

static char *problem_of(const HttpClient *client, HttpReply *reply, CURLcode code)
{
    gboolean tls = code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE ||
                   code == CURLE_SSL_CERTPROBLEM;

    if (code != CURLE_OK) {
        reply->status = 0;
        reply->worth_retrying = !tls;
        return g_strdup(curl_easy_strerror(code));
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

HttpReply *http_send(HttpClient *client, HttpRequest request, const char *path_format, ...)
{
    g_autofree char *path = FORMATTED(path_format);

    g_autofree char *url = g_strconcat(client->url, path, NULL);
    HttpReply *reply = g_new0(HttpReply, 1);
    GString *body = g_string_new(NULL);
    CURL *curl = curl_easy_init();
    curl_mime *form = curl_mime_init(curl);
    struct curl_slist *headers = curl_slist_append(NULL, "Expect:");

    read_token(client);
    authenticate(client, curl);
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
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, body);

    CURLcode code = transfer(client, curl, request.must_end);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply->status);
    curl_easy_cleanup(curl);
    curl_mime_free(form);
    curl_slist_free_all(headers);
    reply->text = g_string_free(body, FALSE);

    g_autofree char *problem = problem_of(client, reply, code);
    if (problem != NULL)
        reply->problem =
            g_strdup_printf("%s %.*s: %s", request.method != NULL ? request.method : "GET",
                            (int)strcspn(path, "?"), path, problem);
    return reply;
}

static char *advise(const HttpApi *api, const HttpReply *reply)
{
    if (reply->status == HTTP_UNAUTHORIZED || reply->status == HTTP_FORBIDDEN)
        return g_strdup_printf(
            "give a token with --token-file or %s_TOKEN, or a password with %s_PASSWORD",
            api->variables, api->variables);
    if (reply->status == 0 && !reply->worth_retrying)
        return g_strdup("name its authority's certificate with --ca, and your own with --cert");
    return g_strdup_printf("check that this is the address of %s, and that %s is up", api->address,
                           api->title);
}

HttpReply *http_get_with_retries(HttpClient *client, const char *path, GError **error)
{
    for (guint attempt = 1;; attempt++) {
        g_autoptr(HttpReply) reply = http_get(client, "%s", path);

        if (reply->problem == NULL)
            return g_steal_pointer(&reply);
        if (!reply->worth_retrying || attempt == ATTEMPTS) {
            g_autofree char *advice = advise(client->api, reply);

            spyhop_bad_input(error, "%s: %s; %s", client->url, reply->problem, advice);
            return NULL;
        }
        http_back_off(attempt);
    }
}
