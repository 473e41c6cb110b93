/* The reactor's side of a client: it hands requests to drivers, and lets them read while there is
 * room. */
#include <errno.h>

#include "base/each.h"
#include "base/error.h"
#include "io/client.h"

static const IoDriver *const drivers[] = {
    [ORCA_IO_READ] = &io_read_driver,       [ORCA_IO_SCAN] = &io_scan_driver,
    [ORCA_IO_LISTEN] = &io_listen_driver,   [ORCA_IO_APPEND] = &io_append_driver,
    [ORCA_IO_REPLACE] = &io_replace_driver, [ORCA_IO_CONNECT] = &io_connect_driver,
    [ORCA_IO_STORE] = &io_store_driver,     [ORCA_IO_TABLE] = &io_table_driver,
};

/* ---- For drivers ---- */

gboolean io_channel_has_room(const IoChannel *channel)
{
    return channel->client->has_room && channel->client->staged->len < IO_EVENT_BYTES;
}

void io_channel_give(IoChannel *channel, OrcaIoStatus status, uint64_t tag,
                     const char *const *values, uint32_t count)
{
    io_batch_put(channel->client->staged, (IoMessage){tag, status, channel->id, count, 0}, values);
}

gboolean io_system_error(GError **error, const char *name, const char *verb, const char *fix)
{
    return spyhop_run_broke(error, "%s: cannot %s: %s; %s", name, verb, g_strerror(errno), fix);
}

gboolean io_make_parent(const char *path, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path);

    return g_mkdir_with_parents(folder, 0777) == 0 ||
           io_system_error(error, folder, "make the folder", "choose a place that you can write");
}

/* ---- Channels ---- */

static void finish_channel(IoChannel *channel)
{
    if (channel->state != NULL && channel->driver->close != NULL)
        channel->driver->close(channel);
    g_clear_pointer(&channel->state, g_free);
    channel->finished = TRUE;
}

void io_channel_free(void *data)
{
    IoChannel *channel = data;

    finish_channel(channel);
    g_free(channel->target);
    g_free(channel->path);
    g_free(channel);
}

static void give_error(IoClient *client, uint32_t channel, uint64_t tag, const char *message)
{
    io_batch_put(client->staged, (IoMessage){tag, ORCA_IO_ERROR, channel, 1, 0}, &message);
}

/* Puts a file in the place of the network, which a simulation does not have. */
static gboolean substitute_file(IoChannel *channel, OrcaIoKind *kind, char **file, GError **error)
{
    const char *mark = strstr(channel->target, IO_SAMPLE_MARK);
    IoReactor *reactor = channel->client->reactor;

    if (*kind == ORCA_IO_CONNECT) {
        *kind = ORCA_IO_APPEND;
        *file = g_strdelimit(g_strdup_printf("tcp-%s.out", channel->target), ":/", '-');
    } else if (*kind == ORCA_IO_LISTEN && mark != NULL) {
        *kind = ORCA_IO_READ;
        *file = g_strdup(mark + strlen(IO_SAMPLE_MARK));
    } else if (*kind == ORCA_IO_LISTEN) {
        g_free(reactor->refusal);
        reactor->refusal =
            g_strdup_printf("a simulation cannot listen on '%s'; give the TcpSource a "
                            "sample=\"FILE\" of lines, or use 'spyhop run'",
                            channel->target);
        return spyhop_bad_input(error, "%s", reactor->refusal);
    }
    return TRUE;
}

static gboolean start_channel(IoChannel *channel, OrcaIoKind kind, GError **error)
{
    IoReactor *reactor = channel->client->reactor;
    g_autofree char *file = NULL;

    if ((size_t)kind >= G_N_ELEMENTS(drivers) || channel->target[0] == '\0')
        return spyhop_run_broke(error, "a channel has no kind or no target; give both");
    if (reactor->mode == IO_VIRTUAL && !substitute_file(channel, &kind, &file, error))
        return FALSE;
    if (reactor->mode == IO_VIRTUAL && kind == ORCA_IO_SCAN &&
        !g_ptr_array_find(reactor->scanners, channel->client, NULL))
        g_ptr_array_add(reactor->scanners, channel->client);
    channel->path = g_canonicalize_filename(file != NULL ? file : channel->target, reactor->folder);
    channel->driver = drivers[kind];
    channel->state = g_malloc0(channel->driver->state_size);
    return channel->driver->open(channel, error);
}

static void open_channel(IoClient *client, OrcaIoKind kind, const char *target)
{
    IoChannel *channel = g_new(IoChannel, 1);
    g_autoptr(GError) error = NULL;

    *channel = (IoChannel){client, client->channels->len, client->reactor->mode, g_strdup(target),
                           .rescan = TRUE};
    g_ptr_array_add(client->channels, channel);
    if (!start_channel(channel, kind, &error)) {
        give_error(client, channel->id, 0, error->message);
        finish_channel(channel);
    }
}

/* ---- Serving ---- */

static IoProgress serve_request(IoClient *client, const IoMessage *message, const char *payload)
{
    g_autoptr(GError) error = NULL;
    gboolean writes = message->code == IO_REQUEST_WRITE;

    io_message_values(message, payload, client->request_values);

    IoRequest request = {writes ? 0 : message->tag, payload, message->size, message->count,
                         (const char *const *)client->request_values->pdata};

    if (message->code == IO_REQUEST_OPEN) {
        open_channel(client, (OrcaIoKind)message->tag, request.values[0]);
        return IO_DONE;
    }

    IoChannel *channel =
        message->channel < client->channels->len ? client->channels->pdata[message->channel] : NULL;

    if (channel != NULL && channel->finished && writes)
        return IO_DONE; /* Its failure was reported once. */
    if (channel == NULL || channel->finished ||
        (writes ? channel->driver->write : channel->driver->query) == NULL) {
        give_error(client, message->channel, request.tag,
                   "the channel is not open for that; check the kind given to orca_io_open()");
        return IO_DONE;
    }

    IoProgress progress = writes ? channel->driver->write(channel, &request, &error)
                                 : channel->driver->query(channel, &request, &error);

    if (progress == IO_FAILED) {
        give_error(client, channel->id, request.tag, error->message);
        if (writes)
            finish_channel(channel);
        return IO_DONE;
    }
    if (writes && client->reactor->mode == IO_VIRTUAL)
        io_reactor_rescan(client->reactor);
    return progress;
}

/* Returns the progress of the last request. */
static IoProgress serve_requests(IoClient *client)
{
    IoMessage message;
    const char *payload;

    while ((payload = io_batch_peek(&client->serving, &message)) != NULL) {
        IoProgress progress = serve_request(client, &message, payload);

        if (progress != IO_DONE)
            return progress;
        client->serving.at += sizeof message + message.size;
    }
    return IO_DONE;
}

static gboolean read_channels(IoClient *client)
{
    gboolean again = FALSE;

    client->turn++;
    for (guint i = 0; i < client->channels->len; i++) {
        IoChannel *channel = client->channels->pdata[(client->turn + i) % client->channels->len];
        g_autoptr(GError) error = NULL;

        if (channel->finished || channel->driver->read == NULL)
            continue;

        IoProgress progress = channel->driver->read(channel, &error);

        if (progress == IO_FAILED) {
            give_error(client, channel->id, 0, error->message);
            finish_channel(channel);
        } else if (progress == IO_DONE) {
            io_channel_give(channel, ORCA_IO_END, 0, NULL, 0);
            finish_channel(channel);
        }
        again = again || progress == IO_AGAIN;
    }
    return again;
}

/* Takes new requests. TRUE if that ended the congestion. */
static gboolean collect(IoClient *client, gboolean *reads)
{
    gboolean relieved = FALSE;

    pthread_mutex_lock(&client->lock);
    if (client->serving.at == client->serving.bytes->len) {
        io_batch_swap(&client->serving, &client->outbox);
        relieved = g_atomic_int_compare_and_exchange(&client->congested, TRUE, FALSE);
    }
    client->has_room = client->closing || client->inbox->len < IO_EVENT_BYTES;
    *reads = *reads && client->has_room && !client->closing && !io_client_congested(client);
    pthread_mutex_unlock(&client->lock);
    return relieved;
}

gboolean io_serve(IoClient *client, gboolean reads)
{
    gboolean wakes = collect(client, &reads);
    IoProgress progress = serve_requests(client);
    gboolean again = reads && read_channels(client);

    pthread_mutex_lock(&client->lock);

    gboolean busy = progress != IO_DONE || client->outbox->len > 0;

    /* In IO_VIRTUAL, a request that is served at once needs no wake-up. */
    wakes = wakes || (client->staged->len > 0 && client->inbox->len == 0) ||
            (client->busy && !busy && client->reactor->mode == IO_REAL);
    if (!client->closing)
        g_string_append_len(client->inbox, client->staged->str, (gssize)client->staged->len);
    g_string_truncate(client->staged, 0);
    client->busy = busy;
    client->has_room = client->closing || client->inbox->len < IO_EVENT_BYTES;
    again = ((again || progress == IO_AGAIN) && client->has_room) || (busy && progress == IO_DONE);
    wakes = wakes && !client->closing;
    if (client->closing)
        pthread_cond_signal(&client->progressed);
    pthread_mutex_unlock(&client->lock);

    if (wakes)
        client->wake(client->wake_data);
    return again;
}

gboolean io_watch(IoClient *client, GArray *descriptors)
{
    gboolean reads = client->has_room && !io_client_congested(client);
    gboolean rescans = client->serving.at < client->serving.bytes->len;

    FOR_EACH (IoChannel, channel, client->channels) {
        if (channel->finished)
            continue;
        if (channel->driver->watch != NULL && (reads || channel->driver->read == NULL))
            channel->driver->watch(channel, descriptors);
        rescans = rescans || channel->driver == &io_scan_driver;
    }
    return rescans;
}

void io_mark_rescan(IoClient *client)
{
    for (guint i = 0; i < client->channels->len; i++)
        ((IoChannel *)client->channels->pdata[i])->rescan = TRUE;
}
