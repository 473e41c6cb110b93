/* The replica's side of a client: it queues requests and takes events, and never waits. */
#include "io/client.h"

#include "base/error.h"

#define CLOSING_GRACE_S 2
#define MAX_WRITE_BYTES ((size_t)1 << 30)

IoClient *io_client_new(IoReactor *reactor, IoWake wake, void *data)
{
    IoClient *client = g_new(IoClient, 1);

    *client = (IoClient){
        .reactor = reactor,
        .wake = wake,
        .wake_data = data,
        .kinds = g_array_new(FALSE, FALSE, sizeof(OrcaIoKind)),
        .reading = {g_string_new(NULL), 0},
        .event_values = g_ptr_array_new(),
        .inbox = g_string_new(NULL),
        .outbox = g_string_new(NULL),
        .channels = g_ptr_array_new_with_free_func(io_channel_free),
        .serving = {g_string_new(NULL), 0},
        .request_values = g_ptr_array_new(),
        .staged = g_string_new(NULL),
    };
    pthread_mutex_init(&client->lock, NULL);
    pthread_cond_init(&client->progressed, NULL);
    io_reactor_attach(reactor, client);
    return client;
}

static void drain(IoClient *client)
{
    struct timespec deadline;

    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += CLOSING_GRACE_S;
    pthread_mutex_lock(&client->lock);
    client->closing = TRUE;
    if (client->reactor->mode == IO_REAL) {
        io_reactor_wake(client->reactor);
        while (client->busy &&
               pthread_cond_timedwait(&client->progressed, &client->lock, &deadline) == 0) {
        }
    }
    pthread_mutex_unlock(&client->lock);
    while (client->reactor->mode == IO_VIRTUAL && io_serve(client, FALSE)) {
    }
}

void io_client_free(IoClient *client)
{
    if (client == NULL)
        return;
    drain(client);
    io_reactor_detach(client->reactor, client);
    g_ptr_array_unref(client->channels);
    g_array_unref(client->kinds);
    g_ptr_array_unref(client->event_values);
    g_ptr_array_unref(client->request_values);
    g_string_free(client->reading.bytes, TRUE);
    g_string_free(client->inbox, TRUE);
    g_string_free(client->outbox, TRUE);
    g_string_free(client->serving.bytes, TRUE);
    g_string_free(client->staged, TRUE);
    pthread_mutex_destroy(&client->lock);
    pthread_cond_destroy(&client->progressed);
    g_free(client);
}

/* Called with the lock held, after a request was added. Releases it. */
static void send_request(IoClient *client)
{
    gboolean was_busy = client->busy;

    client->busy = TRUE;
    if (client->outbox->len > IO_REQUEST_BYTES)
        g_atomic_int_set(&client->congested, TRUE);
    pthread_mutex_unlock(&client->lock);

    if (client->reactor->mode == IO_VIRTUAL)
        io_serve(client, FALSE);
    else if (!was_busy)
        io_reactor_wake(client->reactor);
}

static void request_with_values(IoClient *client, IoMessage message, const char *const *values)
{
    pthread_mutex_lock(&client->lock);
    client->last_request = client->outbox->len;
    io_batch_put(client->outbox, message, values);
    send_request(client);
}

uint32_t io_client_open(IoClient *client, OrcaIoKind kind, const char *target)
{
    IoMessage message = {kind, IO_REQUEST_OPEN, client->kinds->len, 1, 0};
    const char *name = target != NULL ? target : "";

    g_array_append_val(client->kinds, kind);
    request_with_values(client, message, &name);
    if (client->reactor->mode == IO_VIRTUAL)
        client->wake(client->wake_data);
    return message.channel;
}

/* Whether writes may be joined into one system call. A table's header must stay apart. */
static gboolean joins_writes(IoClient *client, uint32_t channel)
{
    if (channel >= client->kinds->len)
        return FALSE;

    OrcaIoKind *kind = &g_array_index(client->kinds, OrcaIoKind, channel);

    if (*kind == ORCA_IO_TABLE) {
        *kind = ORCA_IO_APPEND;
        return FALSE;
    }
    return *kind == ORCA_IO_APPEND || *kind == ORCA_IO_CONNECT;
}

void io_client_write(IoClient *client, uint32_t channel, const void *data, size_t size)
{
    gboolean joins = joins_writes(client, channel);
    IoMessage last = {0};

    ORCA_CHECK(size <= MAX_WRITE_BYTES);
    pthread_mutex_lock(&client->lock);
    if (client->outbox->len > 0)
        memcpy(&last, client->outbox->str + client->last_request, sizeof last);

    /* A write's tag says whether it takes more. */
    if (last.code != IO_REQUEST_WRITE || last.channel != channel || !last.tag ||
        last.size > IO_REQUEST_BYTES) {
        last = (IoMessage){(uint64_t)joins, IO_REQUEST_WRITE, channel, 0, 0};
        client->last_request = client->outbox->len;
        g_string_set_size(client->outbox, client->last_request + sizeof last);
    }
    last.size += (uint32_t)size;
    memcpy(client->outbox->str + client->last_request, &last, sizeof last);
    g_string_append_len(client->outbox, data, (gssize)size);
    send_request(client);
}

void io_client_query(IoClient *client, uint32_t channel, uint64_t tag, const char *sql,
                     const char *const *arguments, uint32_t count)
{
    g_autofree const char **values = g_new(const char *, (size_t)count + 1);

    values[0] = sql != NULL ? sql : "";
    for (uint32_t i = 0; i < count; i++)
        values[i + 1] = arguments[i];
    request_with_values(client, (IoMessage){tag, IO_REQUEST_QUERY, channel, count + 1, 0}, values);
}

static void fetch_events(IoClient *client)
{
    while (client->reactor->mode == IO_VIRTUAL && client->inbox->len == 0 &&
           io_serve(client, TRUE)) {
    }

    pthread_mutex_lock(&client->lock);
    io_batch_swap(&client->reading, &client->inbox);
    pthread_mutex_unlock(&client->lock);

    if (client->reactor->mode == IO_REAL && client->reading.bytes->len >= IO_EVENT_BYTES)
        io_reactor_wake(client->reactor);
}

const OrcaIoEvent *io_client_next(IoClient *client)
{
    IoMessage message;

    if (client->reading.at == client->reading.bytes->len)
        fetch_events(client);

    const char *payload = io_batch_peek(&client->reading, &message);

    if (payload == NULL)
        return NULL;
    client->reading.at += sizeof message + message.size;
    io_message_values(&message, payload, client->event_values);
    client->event = (OrcaIoEvent){(OrcaIoStatus)message.code, message.channel, message.tag,
                                  message.count, (const char *const *)client->event_values->pdata};
    return &client->event;
}

gboolean io_client_congested(const IoClient *client)
{
    return g_atomic_int_get(&client->congested);
}

gboolean io_client_settled(IoClient *client)
{
    pthread_mutex_lock(&client->lock);

    gboolean settled = !client->busy && client->inbox->len == 0;

    pthread_mutex_unlock(&client->lock);
    return settled && client->reading.at == client->reading.bytes->len;
}
