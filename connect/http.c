/* Makes REST calls with libcurl, over one connection that is kept open. */
#include "connect/http.h"

#include <curl/curl.h>
#include <math.h>

#include "base/error.h"
#include "runtime/process/clock.h"

enum {
    TIMEOUT_S = 10,
    WAIT_MS = 20,
    LARGEST_REPLY = 64 << 20,
    LONGEST_CAUSE = 300,
    HTTP_TOO_MANY = 429,
};

#define FIRST_BACK_OFF_NS (250 * NS_PER_MS)
#define LONGEST_BACK_OFF_NS (30 * NS_PER_S)

struct Rest {
    CURLM *multi;
    FlinkOptions options;
    char *url;
    char *user;
    char *password;
    char *token;
    gboolean (*meanwhile)(void *data);
    void *data;
};

void rest_reply_free(RestReply *reply)
{
    g_free(reply->text);
    g_clear_pointer(&reply->json, json_node_unref);
    g_free(reply->problem);
    g_free(reply);
}

static char *take_secret(const char *variable)
{
    const char *value = g_getenv(variable);
    char *secret = value != NULL && *value != '\0' ? g_strdup(value) : NULL;

    g_unsetenv(variable);
    return secret;
}

/* For every call, because a token on disk may be rotated during a long run. */
static gboolean read_token(Rest *rest)
{
    char *token = NULL;

    if (rest->options.token_file == NULL)
        return TRUE;
    if (!g_file_get_contents(rest->options.token_file, &token, NULL, NULL))
        return FALSE;
    g_free(rest->token);
    rest->token = g_strstrip(token);
    token[strcspn(token, "\r\n")] = '\0';
    return *token != '\0';
}

static gboolean take_url(Rest *rest, const char *url, GError **error)
{
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_HAS_PASSWORD, NULL);
    const char *scheme = uri != NULL ? g_uri_get_scheme(uri) : "";

    /* The URL is not quoted, since it may hold a password. */
    if ((!g_str_equal(scheme, "http") && !g_str_equal(scheme, "https")) ||
        g_uri_get_host(uri) == NULL || *g_uri_get_host(uri) == '\0')
        return spyhop_bad_input(error, "--url: that is no HTTP address; give that of Flink's web "
                                       "page, like http://localhost:8081");

    rest->user = g_strdup(g_uri_get_user(uri));
    if (rest->password == NULL)
        rest->password = g_strdup(g_uri_get_password(uri));
    rest->url =
        g_uri_to_string_partial(uri, G_URI_HIDE_USERINFO | G_URI_HIDE_QUERY | G_URI_HIDE_FRAGMENT);
    while (g_str_has_suffix(rest->url, "/"))
        rest->url[strlen(rest->url) - 1] = '\0';
    if (rest->password != NULL && rest->user == NULL && rest->options.url != NULL)
        return spyhop_bad_input(error, "SPYHOP_FLINK_PASSWORD is set, but --url names no user; "
                                       "write it like https://NAME@host");
    return TRUE;
}

Rest *rest_new(const char *url, const FlinkOptions *options, GError **error)
{
    Rest *rest = g_new0(Rest, 1);

    curl_global_init(CURL_GLOBAL_DEFAULT);
    rest->multi = curl_multi_init();
    rest->options = *options;
    rest->token = take_secret("SPYHOP_FLINK_TOKEN");
    rest->password = take_secret("SPYHOP_FLINK_PASSWORD");
    if (options->url == NULL)
        g_clear_pointer(&rest->token, g_free);
    if (!read_token(rest))
        spyhop_bad_input(error, "%s: it is empty or cannot be read; put the token in it",
                         options->token_file);
    else if (take_url(rest, url, error))
        return rest;
    rest_free(rest);
    return NULL;
}

void rest_free(Rest *rest)
{
    curl_multi_cleanup(rest->multi);
    curl_global_cleanup();
    g_free(rest->url);
    g_free(rest->user);
    g_free(rest->password);
    g_free(rest->token);
    g_free(rest);
}

const char *rest_url(const Rest *rest)
{
    return rest->url;
}

void rest_set_meanwhile(Rest *rest, gboolean (*meanwhile)(void *data), void *data)
{
    rest->meanwhile = meanwhile;
    rest->data = data;
}

int64_t rest_back_off_ns(guint failures)
{
    return MIN(FIRST_BACK_OFF_NS << MIN(failures - 1, 10), LONGEST_BACK_OFF_NS);
}

static size_t receive(char *bytes, size_t size, size_t count, void *data)
{
    GString *body = data;

    if (body->len > LARGEST_REPLY)
        return 0;
    g_string_append_len(body, bytes, (gssize)(size * count));
    return size * count;
}

static void identify(const Rest *rest, CURL *curl)
{
    if (rest->token != NULL) {
        curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, rest->token);
    } else if (rest->user != NULL) {
        curl_easy_setopt(curl, CURLOPT_USERNAME, rest->user);
        curl_easy_setopt(curl, CURLOPT_PASSWORD, rest->password != NULL ? rest->password : "");
    }
    if (rest->options.ca_file != NULL)
        curl_easy_setopt(curl, CURLOPT_CAINFO, rest->options.ca_file);
    if (rest->options.cert_file != NULL)
        curl_easy_setopt(curl, CURLOPT_SSLCERT, rest->options.cert_file);
    if (rest->options.url == NULL)
        curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");
}

static CURLcode transfer(Rest *rest, CURL *curl, gboolean must_end)
{
    CURLcode code = CURLE_ABORTED_BY_CALLBACK;
    int running = 1;

    curl_multi_add_handle(rest->multi, curl);
    while (curl_multi_perform(rest->multi, &running) == CURLM_OK && running > 0 &&
           (rest->meanwhile == NULL || rest->meanwhile(rest->data) || must_end))
        curl_multi_poll(rest->multi, NULL, 0, WAIT_MS, NULL);

    const CURLMsg *message = curl_multi_info_read(rest->multi, &running);
    if (message != NULL && message->msg == CURLMSG_DONE)
        code = message->data.result;
    curl_multi_remove_handle(rest->multi, curl);
    return code;
}

/* Flink's errors are Java stack traces, in which the last cause says most. Any other body is a
 * proxy's, and may quote our headers, so it is left out. */
static char *cause_of(const Rest *rest, JsonNode *json)
{
    JsonNode *errors = json_member(json, "errors");
    guint count = reply_length(errors);
    const char *trace = count > 0 ? json_as_text(reply_item(errors, count - 1)) : NULL;
    const char *leads[] = {"Caused by: ", "server side:\n"};
    g_autoptr(GString) cause = g_string_new(trace);
    g_autofree char *pair = g_strjoin(":", rest->user, rest->password, NULL);
    g_autofree char *basic = g_base64_encode((const guchar *)pair, strlen(pair));
    const char *secrets[] = {rest->token, basic, rest->password};

    for (size_t i = 0; i < G_N_ELEMENTS(secrets); i++) {
        if (secrets[i] != NULL && *secrets[i] != '\0')
            g_string_replace(cause, secrets[i], "***", 0);
    }

    const char *start = cause->str;
    for (size_t i = 0; i < G_N_ELEMENTS(leads); i++) {
        const char *found = g_strrstr(start, leads[i]);
        start = found != NULL ? found + strlen(leads[i]) : start;
    }
    return g_utf8_make_valid(start, (gssize)MIN(strcspn(start, "\n"), LONGEST_CAUSE));
}

static char *judge(const Rest *rest, RestReply *reply, CURLcode code)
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

    g_autofree char *cause = cause_of(rest, reply->json);
    reply->worth_retrying = reply->status / 100 == 5 || reply->status == HTTP_TOO_MANY;
    return g_strdup_printf("HTTP %ld%s%s", reply->status, *cause != '\0' ? " " : "", cause);
}

RestReply *rest_call(Rest *rest, RestCall call, const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    g_autofree char *path = g_strdup_vprintf(path_format, arguments);
    va_end(arguments);

    g_autofree char *url = g_strconcat(rest->url, path, NULL);
    RestReply *reply = g_new0(RestReply, 1);
    GString *body = g_string_new(NULL);
    CURL *curl = curl_easy_init();
    curl_mime *form = curl_mime_init(curl);
    struct curl_slist *headers = curl_slist_append(NULL, "Expect:");

    read_token(rest);
    identify(rest, curl);
    if (call.upload != NULL) {
        curl_mimepart *part = curl_mime_addpart(form);
        curl_mime_name(part, "jarfile");
        curl_mime_filedata(part, call.upload);
        curl_mime_type(part, "application/x-java-archive");
        curl_easy_setopt(curl, CURLOPT_MIMEPOST, form);
    } else if (call.json != NULL) {
        headers = curl_slist_append(headers, "Content-Type: application/json");
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, call.json);
    }
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, call.method);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "spyhop/" SPYHOP_VERSION);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT,
                     (long)(call.timeout_s > 0 ? call.timeout_s : TIMEOUT_S));
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, body);

    CURLcode code = transfer(rest, curl, call.must_end);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply->status);
    curl_easy_cleanup(curl);
    curl_mime_free(form);
    curl_slist_free_all(headers);
    reply->text = g_string_free(body, FALSE);

    g_autofree char *problem = judge(rest, reply, code);
    if (problem != NULL)
        reply->problem = g_strdup_printf("%s %.*s: %s", call.method != NULL ? call.method : "GET",
                                         (int)strcspn(path, "?"), path, problem);
    return reply;
}

const char *reply_text(JsonNode *object, const char *name)
{
    const char *text = json_as_text(json_member(object, name));

    return text != NULL ? text : "";
}

double reply_number(JsonNode *object, const char *name)
{
    JsonNode *member = json_member(object, name);
    const char *text = json_as_text(member);
    double number = NAN;

    if (text != NULL)
        return quantity_parse_number(text, &number, NULL) ? number : NAN;
    return member != NULL && JSON_NODE_HOLDS_VALUE(member) ? json_node_get_double(member) : NAN;
}

guint reply_length(JsonNode *list)
{
    JsonArray *array = json_as_array(list);

    return array != NULL ? json_array_get_length(array) : 0;
}

JsonNode *reply_item(JsonNode *list, guint index)
{
    return json_array_get_element(json_as_array(list), index);
}
