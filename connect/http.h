/* A client of Flink's REST API. Credentials stay in here: no message that it gives holds them. */
#pragma once

#include "base/json.h"
#include "connect/flink/flink.h"

typedef struct Rest Rest;

typedef struct {
    const char *method; /* NULL for GET */
    const char *json;   /* the body; or NULL */
    const char *upload; /* a jar to send as the body; or NULL */
    int timeout_s;      /* 0 for the usual */
    gboolean must_end;  /* it is not abandoned, because its effect would come after we had left */
} RestCall;

typedef struct {
    long status;    /* 0 if there was no answer */
    char *text;     /* the body */
    JsonNode *json; /* never NULL when `problem` is */
    char *problem;  /* NULL unless it failed: "GET /jobs: 503 ..." */
    gboolean worth_retrying;
} RestReply;

void rest_reply_free(RestReply *reply);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RestReply, rest_reply_free)

/* Takes the secrets out of the environment, so that no child process inherits them. */
Rest *rest_new(const char *url, const FlinkOptions *options, GError **error);
void rest_free(Rest *rest);

/* Without its user and password. */
const char *rest_url(const Rest *rest);

/* `meanwhile` is called often while a reply is awaited, and abandons the call by returning FALSE.
 * It must not make a call itself. */
void rest_set_meanwhile(Rest *rest, gboolean (*meanwhile)(void *data), void *data);

/* One attempt. Never NULL. */
RestReply *rest_call(Rest *rest, RestCall call, const char *path_format, ...) G_GNUC_PRINTF(3, 4);

#define rest_get(rest, ...) rest_call((rest), (RestCall){0}, __VA_ARGS__)

/* How long to wait after so many failures in a row. */
int64_t rest_back_off_ns(guint failures);

/* Members of a reply's objects, which may be NULL. What is absent is "", NaN or an empty list.
 * Numbers may be written as text, as Flink writes metrics and NaN. */
const char *reply_text(JsonNode *object, const char *name);
double reply_number(JsonNode *object, const char *name);
guint reply_length(JsonNode *list);
JsonNode *reply_item(JsonNode *list, guint index);

static inline gboolean reply_says(JsonNode *object, const char *name, const char *text)
{
    return g_str_equal(reply_text(object, name), text);
}
