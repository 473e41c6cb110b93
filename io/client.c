/* The replica's side of a desk: it queues requests and takes events, and never waits. */
#include "io/client.h"

#include "base/error.h"

#define CLOSING_GRACE_S 2
#define LARGEST_WRITE ((size_t)1 << 30)

IoClient *io_client_new(IoReactor *hub, IoWake wake, void *data)
{
    IoClient *desk = g_new(IoClient, 1);

    *desk = (IoClient){
        .hub = hub,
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
    pthread_mutex_init(&desk->lock, NULL);
    pthread_cond_init(&desk->progressed, NULL);
    io_reactor_attach(hub, desk);
    return desk;
}

static void drain(IoClient *desk)
{
    struct timespec deadline;

    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += CLOSING_GRACE_S;
    pthread_mutex_lock(&desk->lock);
    desk->closing = TRUE;
    if (desk->hub->mode == IO_REAL) {
        io_reactor_ring(desk->hub);
        while (desk->busy &&
               pthread_cond_timedwait(&desk->progressed, &desk->lock, &deadline) == 0) {
        }
    }
    pthread_mutex_unlock(&desk->lock);
    while (desk->hub->mode == IO_VIRTUAL && io_serve(desk, FALSE)) {
    }
}

void io_client_free(IoClient *desk)
{
    if (desk == NULL) {
        return;
    }
    drain(desk);
    io_reactor_detach(desk->hub, desk);
    g_ptr_array_unref(desk->channels);
    g_array_unref(desk->kinds);
    g_ptr_array_unref(desk->event_values);
    g_ptr_array_unref(desk->request_values);
    g_string_free(desk->reading.bytes, TRUE);
    g_string_free(desk->inbox, TRUE);
    g_string_free(desk->outbox, TRUE);
    g_string_free(desk->serving.bytes, TRUE);
    g_string_free(desk->staged, TRUE);
    pthread_mutex_destroy(&desk->lock);
    pthread_cond_destroy(&desk->progressed);
    g_free(desk);
}

/* Called with the lock held, after a request was added. Releases it. */
static void send_request(IoClient *desk)
{
    gboolean was_busy = desk->busy;

    desk->busy = TRUE;
    if (desk->outbox->len > IO_REQUEST_BYTES) {
        g_atomic_int_set(&desk->congested, TRUE);
    }
    pthread_mutex_unlock(&desk->lock);

    if (desk->hub->mode == IO_VIRTUAL) {
        io_serve(desk, FALSE);
    } else if (!was_busy) {
        io_reactor_ring(desk->hub);
    }
}

static void request_with_values(IoClient *desk, IoRecord record, const char *const *values)
{
    pthread_mutex_lock(&desk->lock);
    desk->last_request = desk->outbox->len;
    io_records_put(desk->outbox, record, values);
    send_request(desk);
}

uint32_t io_client_open(IoClient *desk, OrcaIoKind kind, const char *target)
{
    IoRecord record = {kind, IO_REQUEST_OPEN, desk->kinds->len, 1, 0};
    const char *name = target != NULL ? target : "";

    g_array_append_val(desk->kinds, kind);
    request_with_values(desk, record, &name);
    if (desk->hub->mode == IO_VIRTUAL) {
        desk->wake(desk->wake_data);
    }
    return record.channel;
}

/* Whether writes may be joined into one system call. A table's heading must stay apart. */
static gboolean joins_writes(IoClient *desk, uint32_t channel)
{
    if (channel >= desk->kinds->len) {
        return FALSE;
    }

    OrcaIoKind *kind = &g_array_index(desk->kinds, OrcaIoKind, channel);

    if (*kind == ORCA_IO_TABLE) {
        *kind = ORCA_IO_APPEND;
        return FALSE;
    }
    return *kind == ORCA_IO_APPEND || *kind == ORCA_IO_CONNECT;
}

void io_client_write(IoClient *desk, uint32_t channel, const void *data, size_t size)
{
    gboolean joins = joins_writes(desk, channel);
    IoRecord last = {0};

    ORCA_CHECK(size <= LARGEST_WRITE);
    pthread_mutex_lock(&desk->lock);
    if (desk->outbox->len > 0) {
        memcpy(&last, desk->outbox->str + desk->last_request, sizeof last);
    }

    /* A write's tag says whether it takes more. */
    if (last.code != IO_REQUEST_WRITE || last.channel != channel || !last.tag ||
        last.size > IO_REQUEST_BYTES) {
        last = (IoRecord){(uint64_t)joins, IO_REQUEST_WRITE, channel, 0, 0};
        desk->last_request = desk->outbox->len;
        g_string_set_size(desk->outbox, desk->last_request + sizeof last);
    }
    last.size += (uint32_t)size;
    memcpy(desk->outbox->str + desk->last_request, &last, sizeof last);
    g_string_append_len(desk->outbox, data, (gssize)size);
    send_request(desk);
}

void io_client_query(IoClient *desk, uint32_t channel, uint64_t tag, const char *sql,
                     const char *const *arguments, uint32_t count)
{
    g_autofree const char **values = g_new(const char *, (size_t)count + 1);

    values[0] = sql != NULL ? sql : "";
    for (uint32_t i = 0; i < count; i++) {
        values[i + 1] = arguments[i];
    }
    request_with_values(desk, (IoRecord){tag, IO_REQUEST_QUERY, channel, count + 1, 0}, values);
}

static void fetch_events(IoClient *desk)
{
    while (desk->hub->mode == IO_VIRTUAL && desk->inbox->len == 0 && io_serve(desk, TRUE)) {
    }

    pthread_mutex_lock(&desk->lock);
    io_records_swap(&desk->reading, &desk->inbox);
    pthread_mutex_unlock(&desk->lock);

    if (desk->hub->mode == IO_REAL && desk->reading.bytes->len >= IO_EVENT_BYTES) {
        io_reactor_ring(desk->hub);
    }
}

const OrcaIoEvent *io_client_next(IoClient *desk)
{
    IoRecord record;

    if (desk->reading.at == desk->reading.bytes->len) {
        fetch_events(desk);
    }

    const char *payload = io_records_peek(&desk->reading, &record);

    if (payload == NULL) {
        return NULL;
    }
    desk->reading.at += sizeof record + record.size;
    io_records_values(&record, payload, desk->event_values);
    desk->event = (OrcaIoEvent){(OrcaIoStatus)record.code, record.channel, record.tag, record.count,
                                (const char *const *)desk->event_values->pdata};
    return &desk->event;
}

gboolean io_client_congested(const IoClient *desk)
{
    return g_atomic_int_get(&desk->congested);
}

gboolean io_client_settled(IoClient *desk)
{
    pthread_mutex_lock(&desk->lock);

    gboolean settled = !desk->busy && desk->inbox->len == 0;

    pthread_mutex_unlock(&desk->lock);
    return settled && desk->reading.at == desk->reading.bytes->len;
}
