/* A client of HTTP APIs that speak JSON. No message that it gives holds a credential. */
#pragma once

#include "base/json.h"

typedef struct HttpClient HttpClient;

/* What is particular to one API. */
typedef struct {
    const char *title;     /* "Flink" */
    const char *variables; /* "SPYHOP_FLINK", before _TOKEN and _PASSWORD */
    const char *address;   /* what the URL is of: "Flink's web page" */
    const char *example;   /* of such a URL */

    /* What the body of an error says; or NULL. Its first line is quoted. `json` may be NULL. */
    const char *(*cause)(JsonNode *json);
} HttpApi;

/* Texts are borrowed, and any may be NULL. */
typedef struct {
    const char *url;
    const char *token_file;
    const char *ca_file;
    const char *cert_file;
} HttpOptions;

typedef struct {
    const char *method; /* NULL for GET */
    const char *json;   /* the body; or NULL */
    struct {
        const char *path; /* a file to send in a form; or NULL */
        const char *field;
        const char *type;
    } upload;
    int timeout_s;     /* 0 for the usual */
    gboolean must_end; /* it is not abandoned, because its effect would come after we had left */
} HttpRequest;

typedef struct {
    long status;    /* 0 if there was no answer */
    char *text;     /* the body */
    JsonNode *json; /* never NULL when `problem` is */
    char *problem;  /* NULL unless it failed: "GET /jobs: 503 ..." */
    gboolean worth_retrying;
} HttpReply;

void http_reply_free(HttpReply *reply);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HttpReply, http_reply_free)

/* Takes the secrets out of the environment, so that no child process inherits them. */
HttpClient *http_new(const HttpApi *api, const HttpOptions *options, GError **error);
void http_free(HttpClient *client);

/* For a client that was made without a URL: a server of our own on loopback. */
void http_set_port(HttpClient *client, int port);

/* Without its user and password. */
const char *http_url(const HttpClient *client);

/* `meanwhile` is called often while a reply is awaited, and abandons the request by returning
 * FALSE. It must not make a request itself. */
void http_set_meanwhile(HttpClient *client, gboolean (*meanwhile)(void *data), void *data);

/* One attempt. Never NULL. */
HttpReply *http_send(HttpClient *client, HttpRequest request, const char *path_format, ...)
    G_GNUC_PRINTF(3, 4);

#define http_get(client, ...) http_send((client), (HttpRequest){0}, __VA_ARGS__)

/* For use before a run. NULL, with advice for the user, if all attempts fail. */
HttpReply *http_get_with_retries(HttpClient *client, const char *path, GError **error);

/* Blocks for as long as is due after so many failures in a row. */
void http_back_off(guint failures);
