/* Channels on TCP: lines from whoever connects, and bytes to one peer. */
#include <gio/gio.h>
#include <gio/gnetworking.h>

#include "base/error.h"
#include "io/client.h"
#include "io/lines.h"

/* Further senders wait in the kernel's queue. */
#define MAX_CONNECTIONS 256

/* "port", "host:port" or "[v6]:port". */
static GSocketAddress *resolve(const char *target, GError **error)
{
    g_autofree char *text = g_strdup(target);
    char *mark = strstr(text, IO_SAMPLE_MARK);

    if (mark != NULL)
        *mark = '\0';

    g_autofree char *whole = g_strconcat(strchr(text, ':') != NULL ? "" : "127.0.0.1:", text, NULL);
    g_autoptr(GSocketConnectable) parsed = g_network_address_parse(whole, 0, NULL);

    if (parsed == NULL || g_network_address_get_port(G_NETWORK_ADDRESS(parsed)) == 0) {
        spyhop_run_broke(error, "'%s' is not an address; write PORT or HOST:PORT", text);
        return NULL;
    }

    const char *host = g_network_address_get_hostname(G_NETWORK_ADDRESS(parsed));
    guint16 port = g_network_address_get_port(G_NETWORK_ADDRESS(parsed));
    g_autoptr(GSocketConnectable) peer =
        g_network_address_new(g_str_equal(host, "localhost") ? "127.0.0.1" : host, port);
    g_autoptr(GSocketAddressEnumerator) addresses = g_socket_connectable_enumerate(peer);
    GSocketAddress *address = g_socket_address_enumerator_next(addresses, NULL, NULL);

    if (address == NULL)
        spyhop_run_broke(error, "no host is called '%s'; check its name", host);
    return address;
}

static GSocket *new_socket(GSocketAddress *address, GError **error)
{
    GSocket *socket = g_socket_new(g_socket_address_get_family(address), G_SOCKET_TYPE_STREAM,
                                   G_SOCKET_PROTOCOL_TCP, error);

    if (socket != NULL)
        g_socket_set_blocking(socket, FALSE);
    return socket;
}

static void watch_socket(GArray *descriptors, GSocket *socket, GIOCondition condition)
{
    GPollFD descriptor = {g_socket_get_fd(socket), (gushort)condition, 0};

    g_array_append_val(descriptors, descriptor);
}

static gboolean would_block(const GError *error)
{
    return g_error_matches(error, G_IO_ERROR, G_IO_ERROR_WOULD_BLOCK);
}

/* ---- Listening ---- */

typedef struct {
    GSocket *socket;
    IoLines lines;
} Connection;

typedef struct {
    GSocket *socket;
    GQueue connections; /* the next to be read first */
} Listener;

static void free_connection(void *data)
{
    Connection *connection = data;

    g_object_unref(connection->socket);
    io_lines_clear(&connection->lines);
    g_free(connection);
}

static gboolean open_listener(IoChannel *channel, GError **error)
{
    Listener *listener = channel->state;
    g_autoptr(GSocketAddress) address = resolve(channel->target, error);
    g_autoptr(GError) cause = NULL;

    if (address == NULL)
        return FALSE;
    listener->socket = new_socket(address, &cause);
    if (listener->socket != NULL)
        g_socket_set_listen_backlog(listener->socket, MAX_CONNECTIONS);
    if (listener->socket == NULL || !g_socket_bind(listener->socket, address, TRUE, &cause) ||
        !g_socket_listen(listener->socket, &cause))
        return spyhop_run_broke(error, "%s; choose another port", cause->message);
    return TRUE;
}

static void accept_connections(Listener *listener)
{
    GSocket *socket;

    while (listener->connections.length < MAX_CONNECTIONS &&
           (socket = g_socket_accept(listener->socket, NULL, NULL)) != NULL) {
        Connection *connection = g_new0(Connection, 1);

        g_socket_set_blocking(socket, FALSE);
        connection->socket = socket;
        g_queue_push_tail(&listener->connections, connection);
    }
}

/* A sender that breaks off, or never ends its line, loses only its own connection. */
static IoProgress read_connection(IoChannel *channel, Connection *connection)
{
    char chunk[IO_CHUNK_BYTES];
    g_autoptr(GError) cause = NULL;
    gssize size = g_socket_receive(connection->socket, chunk, sizeof chunk, NULL, &cause);

    if (size < 0)
        return would_block(cause) ? IO_WAITING : IO_DONE;
    if (!io_lines_feed(&connection->lines, channel, chunk, (size_t)size, NULL) || size == 0)
        return IO_DONE;
    return IO_AGAIN;
}

static IoProgress read_connections(IoChannel *channel, GError **error)
{
    Listener *listener = channel->state;
    IoProgress result = IO_WAITING;

    (void)error;
    accept_connections(listener);
    for (guint left = listener->connections.length; left > 0; left--) {
        if (!io_channel_has_room(channel))
            return IO_AGAIN;

        Connection *connection = g_queue_pop_head(&listener->connections);
        IoProgress progress = read_connection(channel, connection);

        if (progress == IO_DONE)
            free_connection(connection);
        else
            g_queue_push_tail(&listener->connections, connection);
        result = progress == IO_AGAIN ? IO_AGAIN : result;
    }
    return result;
}

static void watch_listener(IoChannel *channel, GArray *descriptors)
{
    Listener *listener = channel->state;

    if (listener->connections.length < MAX_CONNECTIONS)
        watch_socket(descriptors, listener->socket, G_IO_IN);
    for (GList *link = listener->connections.head; link != NULL; link = link->next)
        watch_socket(descriptors, ((Connection *)link->data)->socket, G_IO_IN);
}

static void close_listener(IoChannel *channel)
{
    Listener *listener = channel->state;

    g_queue_clear_full(&listener->connections, free_connection);
    g_clear_object(&listener->socket);
}

const IoDriver io_listen_driver = {
    .state_size = sizeof(Listener),
    .open = open_listener,
    .read = read_connections,
    .watch = watch_listener,
    .close = close_listener,
};

/* ---- Sending ---- */

typedef struct {
    GSocket *socket;
    size_t sent; /* of the request in hand */
    gboolean blocked;
} Sender;

static gboolean peer_error(const IoChannel *channel, const GError *cause, GError **error)
{
    return spyhop_run_broke(error, "%s: %s; check that the receiver is listening", channel->target,
                            cause->message);
}

static gboolean open_sender(IoChannel *channel, GError **error)
{
    Sender *sender = channel->state;
    g_autoptr(GSocketAddress) address = resolve(channel->target, error);
    g_autoptr(GError) cause = NULL;

    if (address == NULL)
        return FALSE;
    sender->socket = new_socket(address, &cause);
    if (sender->socket == NULL || (!g_socket_connect(sender->socket, address, NULL, &cause) &&
                                   !g_error_matches(cause, G_IO_ERROR, G_IO_ERROR_PENDING)))
        return peer_error(channel, cause, error);

    /* Writes are already gathered; waiting for more would only add latency. */
    g_socket_set_option(sender->socket, IPPROTO_TCP, TCP_NODELAY, TRUE, NULL);
    return TRUE;
}

/* While the connection is still being made, a send would block, and then reports its failure. */
static IoProgress send_bytes(IoChannel *channel, const IoRequest *request, GError **error)
{
    Sender *sender = channel->state;

    while (sender->sent < request->size) {
        g_autoptr(GError) cause = NULL;
        gssize sent = g_socket_send(sender->socket, request->data + sender->sent,
                                    request->size - sender->sent, NULL, &cause);

        sender->blocked = would_block(cause);
        if (sender->blocked)
            return IO_WAITING;
        if (sent < 0) {
            peer_error(channel, cause, error);
            return IO_FAILED;
        }
        sender->sent += (size_t)sent;
    }
    sender->sent = 0;
    return IO_DONE;
}

static void watch_sender(IoChannel *channel, GArray *descriptors)
{
    const Sender *sender = channel->state;

    if (sender->blocked)
        watch_socket(descriptors, sender->socket, G_IO_OUT);
}

static void close_sender(IoChannel *channel)
{
    Sender *sender = channel->state;

    g_clear_object(&sender->socket);
}

const IoDriver io_connect_driver = {
    .state_size = sizeof(Sender),
    .open = open_sender,
    .write = send_bytes,
    .watch = watch_sender,
    .close = close_sender,
};
