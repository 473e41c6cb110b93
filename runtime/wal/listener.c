/* Sockets whose messages are written down before they are handled, and whose answers wait for the
 * next commit. */
#include "runtime/wal/state.h"

/* So that a flood cannot keep the control loop waiting. */
#define MAX_AT_ONCE 256

#define GOODBYE_LINGER_MS 500

struct Listener {
    WriteAheadLog *wal;
    uint32_t number;
    Network *network;
    void *socket;
    OnMessage on_message;
    void *data;
    guint watch;
};

static void append_frame(const Listener *listener, const Delivery *delivery)
{
    GByteArray *entry = g_byte_array_new();
    guint8 route_size = (guint8)g_bytes_get_size(delivery->route);

    g_byte_array_append(entry, &route_size, 1);
    g_byte_array_append(entry, g_bytes_get_data(delivery->route, NULL), route_size);
    if (delivery->message)
        g_byte_array_append(entry, g_bytes_get_data(delivery->frame, NULL),
                            (guint)g_bytes_get_size(delivery->frame));

    g_autoptr(GBytes) bytes = g_byte_array_free_to_bytes(entry);
    wal_append(listener->wal, WAL_FRAME, listener->number, bytes);
}

static void handle(const Listener *listener, const Delivery *delivery)
{
    Connection from = {listener, .route = delivery->route};

    if (delivery->message)
        listener->on_message(listener->data, &from, delivery->message);
    else
        connection_send(&from,
                        &(Message){MESSAGE_REFUSED, .text = "that was no message of this version"});
}

gboolean wal_replay_frame(WriteAheadLog *wal, uint32_t number, GBytes *entry)
{
    size_t size = 0;
    const guint8 *data = g_bytes_get_data(entry, &size);
    g_auto(Delivery) delivery = {0};
    const char *why = NULL;

    if (number >= wal->listeners->len || size == 0 || data[0] >= size)
        return FALSE;
    delivery.route = g_bytes_new(data + 1, data[0]);
    delivery.frame = g_bytes_new(data + 1 + data[0], size - 1 - data[0]);
    delivery.message = message_decode(delivery.frame, &why);
    handle(wal->listeners->pdata[number], &delivery);
    return TRUE;
}

void listener_receive(Listener *listener)
{
    g_auto(Delivery) delivery = {0};

    for (int i = 0;
         i < MAX_AT_ONCE && message_receive(listener->network, listener->socket, 0, &delivery);
         i++) {
        if (!delivery.route)
            continue;
        if (wal_is_writing(listener->wal))
            append_frame(listener, &delivery);
        handle(listener, &delivery);
    }
}

static gboolean on_readable(void *listener)
{
    listener_receive(listener);
    return G_SOURCE_CONTINUE;
}

Listener *wal_listen(WriteAheadLog *wal, Network *network, void *socket, OnMessage on_message,
                     void *data)
{
    Listener *listener = g_new(Listener, 1);

    *listener = (Listener){wal,
                           wal->listeners->len,
                           network,
                           socket,
                           on_message,
                           data,
                           .watch = network_watch(socket, on_readable, listener)};
    g_ptr_array_add(wal->listeners, listener);
    return listener;
}

void wal_close_listeners(WriteAheadLog *wal)
{
    while (wal->listeners->len > 0) {
        g_autofree Listener *listener = g_ptr_array_steal_index(wal->listeners, 0);

        g_source_remove(listener->watch);
        network_close(listener->socket, GOODBYE_LINGER_MS);
    }
}

typedef struct {
    void *socket;
    GBytes *route;
    GBytes *frame;
} Outgoing;

static void send_outgoing(void *data)
{
    const Outgoing *outgoing = data;

    message_send_frame(outgoing->socket, outgoing->route, outgoing->frame);
}

static void free_outgoing(void *data)
{
    Outgoing *outgoing = data;

    g_bytes_unref(outgoing->route);
    g_bytes_unref(outgoing->frame);
    g_free(outgoing);
}

void connection_send_frame(const Connection *connection, MessageKind kind, GBytes *frame)
{
    if (!connection->route)
        return;
    if (connection->resend && resend_covers(kind))
        resend_keep(connection->resend, frame);
    if (g_bytes_get_size(connection->route) == 0)
        return;

    const Listener *listener = connection->listener;
    Outgoing outgoing = {listener->socket, g_bytes_ref(connection->route), g_bytes_ref(frame)};
    wal_at_most_once(listener->wal, send_outgoing, g_memdup2(&outgoing, sizeof outgoing),
                     free_outgoing);
}

void connection_send(const Connection *connection, const Message *message)
{
    g_autoptr(GBytes) frame = connection->route ? message_encode(message) : NULL;

    connection_send_frame(connection, message->kind, frame);
}

void connection_set(Connection *connection, const Connection *to)
{
    g_clear_pointer(&connection->route, g_bytes_unref);
    if (to)
        *connection = (Connection){to->listener, .route = g_bytes_ref(to->route)};
}

gboolean connection_is(const Connection *connection, const Connection *other)
{
    return connection->route && connection->listener == other->listener &&
           g_bytes_equal(connection->route, other->route);
}
