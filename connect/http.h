/* A client of HTTP APIs that speak JSON. No message that it gives holds a credential. */
#pragma once

#include "base/json.h"

typedef struct HttpClient HttpClient;

/* What is particular to one API. */
typedef struct {
    const char *title;     /* "Flink" */
    const char *option;    /* that gives its URL: "--url" */
    const char *variables; /* "SPYHOP_FLINK", before _TOKEN and _PASSWORD; or NULL */
    const char *address;   /* what the URL is of: "Flink's web page" */
    const char *example;   /* of such a URL */

    /* What the body of an error says; or NULL. Its first line is quoted. `json` may be NULL. */
    const char *(*cause)(JsonNode *json);

    /* What to do about refused credentials or certificates, unless options give them; or NULL. */
    const char *access_advice;
} HttpApi;

typedef struct HttpOptions HttpOptions;

/* Texts are borrowed, and any may be NULL. Certificates and keys are PEM. */
struct HttpOptions {
    const char *url;
    const char *token_file;
    const char *ca_file;
    const char *cert_file;
    const char *key_file; /* unless the key is in `cert_file` */

    /* In place of those files. */
    const char *token;
    const char *ca;
    const char *cert;
    const char *key;

    const char *server_name; /* that its certificate must have, if not the URL's host */
    const char *proxy;
    gboolean skips_verification;

    /* May change the credentials before each request, and once more if they are refused. FALSE,
     * with an error, if there are none. */
    gboolean (*renew)(HttpOptions *options, gboolean were_refused, GError **error);
    void *data;
};

typedef struct {
    const char *method; /* NULL for GET */
    const char *json;   /* the body; or NULL */
    struct {
        const char *path; /* a file to send in a form; or NULL */
        const char *field;
        const char *type;
    } upload;
    int timeout_s;     /* 0 for the usual */
    gboolean retries;  /* for use before a run: it blocks, and makes a few attempts */
    gboolean must_end; /* it is not abandoned, because its effect would come after we had left */
} HttpRequest;

typedef struct {
    long status;    /* 0 if there was no answer */
    char *text;     /* the body */
    JsonNode *json; /* never NULL when `problem` is */
    char *problem;  /* NULL unless it failed: "GET /jobs: 503 ..." */
    gboolean worth_retrying;
    int64_t retry_after_ns; /* as the server asks; or 0 */
} HttpReply;

enum {
    HTTP_BAD_REQUEST = 400,
    HTTP_UNAUTHORIZED = 401,
    HTTP_FORBIDDEN = 403,
    HTTP_NOT_FOUND = 404,
    HTTP_CONFLICT = 409,
    HTTP_GONE = 410,
    HTTP_UNPROCESSABLE = 422,
    HTTP_TOO_MANY = 429,
    HTTP_SERVER_ERROR = 500,
};

void http_reply_free(HttpReply *reply);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HttpReply, http_reply_free)

/* Takes every SPYHOP_*_TOKEN and SPYHOP_*_PASSWORD out of the environment, so that no child process
 * inherits them. Call it first of all. */
void http_take_secrets(void);

HttpClient *http_new(const HttpApi *api, const HttpOptions *options, GError **error);
void http_free(HttpClient *client);

/* For a client that was made without a URL: a server of our own on loopback. */
void http_set_port(HttpClient *client, int port);

/* Without its user and password. */
const char *http_url(const HttpClient *client);

/* `meanwhile` is called often while a reply is awaited, and abandons the request by returning
 * FALSE. It must not make a request itself. */
void http_set_meanwhile(HttpClient *client, gboolean (*meanwhile)(void *data), void *data);

/* Never NULL. */
HttpReply *http_send(HttpClient *client, HttpRequest request, const char *path_format, ...)
    G_GNUC_PRINTF(3, 4);

#define http_get(client, ...) http_send((client), (HttpRequest){0}, __VA_ARGS__)

/* FALSE, with advice for the user, if the request failed. */
gboolean http_check(const HttpClient *client, const HttpReply *reply, GError **error);

/* For use before a run. NULL, with advice for the user, if all attempts fail. */
HttpReply *http_get_with_retries(HttpClient *client, const char *path, GError **error);

/* Blocks for as long as is due after so many failures in a row. */
void http_back_off(guint failures);
