/* Answers HTTP requests from the run's database, on a thread and a connection of its own, so that
 * no reader can hold the run up. */
#include "report/watch.h"

#include <fcntl.h>
#include <microhttpd.h>
#include <sys/wait.h>

#include "base/format.h"
#include "report/page.h"
#include "report/prometheus.h"

#define DEFAULT_ADDRESS "127.0.0.1:0"
#define MAX_CONNECTIONS 64U
#define IDLE_S 30U

/* An answer is used again until it is this many times as old as it took to make. */
#define CACHE_FACTOR 10

/* Each open page asks every two seconds. After the run, the server stays this long for them. */
#define LINGER_US (5 * G_TIME_SPAN_SECOND)
#define MAX_STATUS_AGE_US (60 * G_TIME_SPAN_SECOND)
#define POLL_US (20 * G_TIME_SPAN_MILLISECOND)

typedef struct {
    char *text;
    gint64 stale_us;
} Answer;

struct Watch {
    GSocket *socket;
    GInetSocketAddress *bound;
    gboolean on_loopback;
    struct MHD_Daemon *daemon;

    /* The server's thread has these. */
    Store *store;
    int64_t run_id;
    Answer page;
    Answer metrics;
    gboolean is_page_final;

    /* What an attached world last showed. */
    GMutex lock;
    char *status;
    char *problem;
    gint64 shown_us;
    gboolean is_endless;

    _Atomic gint64 leave_us; /* by when every open page will have asked again */
    _Atomic gboolean ended;
};

static enum MHD_Result reply(struct MHD_Connection *connection, unsigned status, const char *type,
                             const char *text)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_MUST_COPY);

    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");

    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result reply_plain(struct MHD_Connection *connection, unsigned status,
                                   const char *text)
{
    return reply(connection, status, "text/plain; charset=utf-8", text);
}

/* Another site could point a name of its own at the loopback address, and then read the page. */
static gboolean names_this_machine(struct MHD_Connection *connection)
{
    const char *host =
        MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_HOST);
    g_autoptr(GSocketConnectable) parsed = g_network_address_parse(or_empty(host), 0, NULL);
    const char *name = parsed ? g_network_address_get_hostname(G_NETWORK_ADDRESS(parsed)) : "";

    return host == NULL || g_hostname_is_ip_address(name) ||
           g_ascii_strcasecmp(name, "localhost") == 0;
}

/* In a process of its own: Graphviz leaks, and must not take a run down if it crashes. */
static char *make_page_data(Watch *watch, GError **error)
{
    g_autofree char *id = g_strdup_printf("%" G_GINT64_FORMAT, watch->run_id);
    const char *argv[] = {"/proc/self/exe", PAGE_PROCESS, "--", store_path(watch->store), id, NULL};
    g_autofree char *line = NULL;
    GPid child = 0;
    int output = -1;

    if (!g_spawn_async_with_pipes(NULL, (char **)argv, NULL, G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL,
                                  &child, NULL, &output, NULL, error))
        return NULL;

    g_autoptr(GIOChannel) channel = g_io_channel_unix_new(output);
    g_io_channel_set_close_on_unref(channel, TRUE);
    g_io_channel_set_encoding(channel, NULL, NULL);
    g_io_channel_read_to_end(channel, &line, NULL, NULL);

    /* A controller that is ending reaps any child, so the output has to tell how it went. */
    waitpid(child, NULL, 0);
    if (line != NULL && g_str_has_suffix(line, "\n"))
        return g_steal_pointer(&line);
    spyhop_run_broke(error, "The page could not be made; see the messages of the run.");
    return NULL;
}

static char *make_metrics(Watch *watch, GError **error)
{
    return prometheus_write(watch->store, watch->run_id, error);
}

static const char *cached(Watch *watch, Answer *answer, char *(*make)(Watch *, GError **),
                          GError **error)
{
    gint64 began_us = g_get_monotonic_time();

    if (answer->text == NULL || began_us >= answer->stale_us) {
        g_free(answer->text);
        answer->text = make(watch, error);
        answer->stale_us = began_us + CACHE_FACTOR * (g_get_monotonic_time() - began_us);
    }
    return answer->text;
}

static const char *data_for_page(Watch *watch, GError **error)
{
    if (watch->is_page_final)
        return watch->page.text;

    watch->leave_us = G_MAXINT64;
    gboolean has_ended = watch->ended;
    if (has_ended)
        watch->page.stale_us = 0;

    const char *text = cached(watch, &watch->page, make_page_data, error);
    watch->is_page_final = has_ended;
    watch->leave_us = g_get_monotonic_time() + LINGER_US;
    return text;
}

void watch_show_status(void *data, const char *metrics, const char *problem)
{
    Watch *watch = data;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&watch->lock);

    g_free(watch->status);
    g_free(watch->problem);
    watch->status = g_strdup(metrics);
    watch->problem = g_strdup(problem);
    watch->shown_us = g_get_monotonic_time();
}

static enum MHD_Result answer_health(Watch *watch, struct MHD_Connection *connection)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&watch->lock);
    gboolean is_stuck =
        watch->status != NULL && g_get_monotonic_time() - watch->shown_us > MAX_STATUS_AGE_US;
    const char *problem = is_stuck ? "the control loop is stuck" : watch->problem;
    g_autofree char *line = g_strconcat(problem != NULL ? problem : "ok", "\n", NULL);

    return reply_plain(connection, problem != NULL ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_OK,
                       line);
}

/* The rows of an endless run are coarse, and are deleted, so its counters would fall. */
static char *current_metrics(Watch *watch, GError **error)
{
    const char *stored =
        watch->is_endless ? "" : cached(watch, &watch->metrics, make_metrics, error);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&watch->lock);

    return stored != NULL ? g_strconcat(stored, watch->status, NULL) : NULL;
}

static enum MHD_Result
answer_request(void *data, struct MHD_Connection *connection, const char *url, const char *method,
               G_GNUC_UNUSED const char *version, G_GNUC_UNUSED const char *upload,
               G_GNUC_UNUSED size_t *upload_size, G_GNUC_UNUSED void **request)
{
    Watch *watch = data;
    g_autoptr(GError) error = NULL;
    g_autofree char *made = NULL;
    const char *text = NULL;
    const char *type = NULL;

    if (!g_str_equal(method, MHD_HTTP_METHOD_GET) && !g_str_equal(method, MHD_HTTP_METHOD_HEAD))
        return reply_plain(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "This server is read-only.\n");
    if (watch->on_loopback && !names_this_machine(connection))
        return reply_plain(connection, MHD_HTTP_FORBIDDEN,
                           "Ask for localhost, or for an address.\n");

    if (g_str_equal(url, "/healthz"))
        return answer_health(watch, connection);
    if (g_str_equal(url, "/metrics")) {
        type = PROMETHEUS_MEDIA_TYPE;
        text = made = current_metrics(watch, &error);
    } else if (g_str_equal(url, "/data")) {
        type = "application/json";
        text = data_for_page(watch, &error);
    } else if (g_str_equal(url, "/")) {
        type = "text/html; charset=utf-8";
        text = data_for_page(watch, &error);
        made = text != NULL ? page_html(text) : NULL;
    } else {
        return reply_plain(connection, MHD_HTTP_NOT_FOUND,
                           "There are only /, /metrics and /healthz.\n");
    }
    if (text == NULL)
        return reply_plain(connection, MHD_HTTP_INTERNAL_SERVER_ERROR, error ? error->message : "");
    return reply(connection, MHD_HTTP_OK, type, made != NULL ? made : text);
}

static GSocketAddress *parse_address(const char *address, GError **error)
{
    const char *colon = strrchr(address, ':');
    g_autofree char *host = g_strndup(address, colon != NULL ? (size_t)(colon - address) : 0);
    GSocketAddress *parsed = NULL;
    guint64 port = 0;

    g_strstrip(g_strdelimit(host, "[]", ' '));
    if (colon != NULL && g_ascii_string_to_unsigned(colon + 1, 10, 0, G_MAXUINT16, &port, NULL))
        parsed = g_inet_socket_address_new_from_string(
            g_str_equal(host, "localhost") ? "127.0.0.1" : host, (guint)port);
    if (parsed == NULL)
        spyhop_bad_input(error, "--watch-at: '%s' will not do; write it like 127.0.0.1:9464",
                         address);
    return parsed;
}

static gboolean listen_at(Watch *watch, const char *address, GError **error)
{
    g_autoptr(GSocketAddress) wanted = parse_address(address, error);
    g_autoptr(GError) cause = NULL;
    if (wanted == NULL)
        return FALSE;

    watch->socket = g_socket_new(g_socket_address_get_family(wanted), G_SOCKET_TYPE_STREAM,
                                 G_SOCKET_PROTOCOL_TCP, &cause);
    if (watch->socket == NULL || !g_socket_bind(watch->socket, wanted, TRUE, &cause) ||
        !g_socket_listen(watch->socket, &cause))
        return spyhop_bad_input(error, "--watch-at: %s; choose another address or port",
                                cause->message);
    watch->bound = G_INET_SOCKET_ADDRESS(g_socket_get_local_address(watch->socket, NULL));
    watch->on_loopback =
        g_inet_address_get_is_loopback(g_inet_socket_address_get_address(watch->bound));
    return TRUE;
}

Watch *watch_new(const char *address, gboolean is_endless, GError **error)
{
    g_autoptr(Watch) watch = g_new0(Watch, 1);

    g_mutex_init(&watch->lock);
    watch->is_endless = is_endless;
    return listen_at(watch, address != NULL ? address : DEFAULT_ADDRESS, error)
               ? g_steal_pointer(&watch)
               : NULL;
}

char *watch_serve(Watch *watch, const char *database, int64_t run_id, GError **error)
{
    watch->run_id = run_id;
    watch->store = store_open(database, STORE_EXISTING, error);
    if (watch->store == NULL)
        return NULL;

    int descriptor = fcntl(g_socket_get_fd(watch->socket), F_DUPFD_CLOEXEC, 0);
    watch->daemon =
        MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, answer_request,
                         watch, MHD_OPTION_LISTEN_SOCKET, descriptor, MHD_OPTION_CONNECTION_LIMIT,
                         MAX_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_S, MHD_OPTION_END);
    if (watch->daemon != NULL)
        return g_socket_connectable_to_string(G_SOCKET_CONNECTABLE(watch->bound));
    spyhop_run_broke(error, "--watch: the server did not start; run without it");
    return NULL;
}

void watch_free(Watch *watch)
{
    watch->ended = TRUE;
    while (g_get_monotonic_time() < watch->leave_us)
        g_usleep(POLL_US);

    g_clear_pointer(&watch->daemon, MHD_stop_daemon);
    g_clear_pointer(&watch->store, store_close);
    g_clear_object(&watch->socket);
    g_clear_object(&watch->bound);
    g_free(watch->page.text);
    g_free(watch->metrics.text);
    g_free(watch->status);
    g_free(watch->problem);
    g_mutex_clear(&watch->lock);
    g_free(watch);
}
