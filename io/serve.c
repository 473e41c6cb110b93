/* The hub's side of a desk: it hands requests to drivers, and lets them read while there is room.
 */
#include <errno.h>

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
    return channel->desk->has_room && channel->desk->staged->len < IO_EVENT_BYTES;
}

void io_channel_give(IoChannel *channel, OrcaIoStatus status, uint64_t tag,
                     const char *const *values, uint32_t count)
{
    io_records_put(channel->desk->staged, (IoRecord){tag, status, channel->id, count, 0}, values);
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
    if (channel->state != NULL && channel->driver->close != NULL) {
        channel->driver->close(channel);
    }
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

static void give_error(IoClient *desk, uint32_t channel, uint64_t tag, const char *message)
{
    io_records_put(desk->staged, (IoRecord){tag, ORCA_IO_ERROR, channel, 1, 0}, &message);
}

/* Puts a file in the place of the network, which a simulation does not have. */
static gboolean stand_in(IoChannel *channel, OrcaIoKind *kind, char **file, GError **error)
{
    const char *mark = strstr(channel->target, IO_SAMPLE_MARK);
    IoReactor *hub = channel->desk->hub;

    if (*kind == ORCA_IO_CONNECT) {
        *kind = ORCA_IO_APPEND;
        *file = g_strdelimit(g_strdup_printf("tcp-%s.out", channel->target), ":/", '-');
    } else if (*kind == ORCA_IO_LISTEN && mark != NULL) {
        *kind = ORCA_IO_READ;
        *file = g_strdup(mark + strlen(IO_SAMPLE_MARK));
    } else if (*kind == ORCA_IO_LISTEN) {
        g_free(hub->refusal);
        hub->refusal = g_strdup_printf("a simulation cannot listen on '%s'; give the TcpSource a "
                                       "sample=\"FILE\" of lines, or use 'spyhop run'",
                                       channel->target);
        return spyhop_bad_input(error, "%s", hub->refusal);
    }
    return TRUE;
}

static gboolean start_channel(IoChannel *channel, OrcaIoKind kind, GError **error)
{
    IoReactor *hub = channel->desk->hub;
    g_autofree char *file = NULL;

    if ((size_t)kind >= G_N_ELEMENTS(drivers) || channel->target[0] == '\0') {
        return spyhop_run_broke(error, "a channel has no kind or no target; give both");
    }
    if (hub->mode == IO_VIRTUAL && !stand_in(channel, &kind, &file, error)) {
        return FALSE;
    }
    if (hub->mode == IO_VIRTUAL && kind == ORCA_IO_SCAN &&
        !g_ptr_array_find(hub->scanners, channel->desk, NULL)) {
        g_ptr_array_add(hub->scanners, channel->desk);
    }
    channel->path = g_canonicalize_filename(file != NULL ? file : channel->target, hub->folder);
    channel->driver = drivers[kind];
    channel->state = g_malloc0(channel->driver->state_size);
    return channel->driver->open(channel, error);
}

static void open_channel(IoClient *desk, OrcaIoKind kind, const char *target)
{
    IoChannel *channel = g_new(IoChannel, 1);
    g_autoptr(GError) error = NULL;

    *channel =
        (IoChannel){desk, desk->channels->len, desk->hub->mode, g_strdup(target), .rescan = TRUE};
    g_ptr_array_add(desk->channels, channel);
    if (!start_channel(channel, kind, &error)) {
        give_error(desk, channel->id, 0, error->message);
        finish_channel(channel);
    }
}

/* ---- Serving ---- */

static IoProgress serve_request(IoClient *desk, const IoRecord *record, const char *payload)
{
    g_autoptr(GError) error = NULL;
    gboolean writes = record->code == IO_REQUEST_WRITE;

    io_records_values(record, payload, desk->request_values);

    IoRequest request = {writes ? 0 : record->tag, payload, record->size, record->count,
                         (const char *const *)desk->request_values->pdata};

    if (record->code == IO_REQUEST_OPEN) {
        open_channel(desk, (OrcaIoKind)record->tag, request.values[0]);
        return IO_DONE;
    }

    IoChannel *channel =
        record->channel < desk->channels->len ? desk->channels->pdata[record->channel] : NULL;

    if (channel != NULL && channel->finished && writes) {
        return IO_DONE; /* Its failure was reported once. */
    }
    if (channel == NULL || channel->finished ||
        (writes ? channel->driver->write : channel->driver->query) == NULL) {
        give_error(desk, record->channel, request.tag,
                   "the channel is not open for that; check the kind given to orca_io_open()");
        return IO_DONE;
    }

    IoProgress progress = writes ? channel->driver->write(channel, &request, &error)
                                 : channel->driver->query(channel, &request, &error);

    if (progress == IO_FAILED) {
        give_error(desk, channel->id, request.tag, error->message);
        if (writes) {
            finish_channel(channel);
        }
        return IO_DONE;
    }
    if (writes && desk->hub->mode == IO_VIRTUAL) {
        io_reactor_rescan(desk->hub);
    }
    return progress;
}

/* Returns how the last request fared. */
static IoProgress serve_requests(IoClient *desk)
{
    IoRecord record;
    const char *payload;

    while ((payload = io_records_peek(&desk->serving, &record)) != NULL) {
        IoProgress progress = serve_request(desk, &record, payload);

        if (progress != IO_DONE) {
            return progress;
        }
        desk->serving.at += sizeof record + record.size;
    }
    return IO_DONE;
}

static gboolean read_channels(IoClient *desk)
{
    gboolean again = FALSE;

    desk->turn++;
    for (guint i = 0; i < desk->channels->len; i++) {
        IoChannel *channel = desk->channels->pdata[(desk->turn + i) % desk->channels->len];
        g_autoptr(GError) error = NULL;

        if (channel->finished || channel->driver->read == NULL) {
            continue;
        }

        IoProgress progress = channel->driver->read(channel, &error);

        if (progress == IO_FAILED) {
            give_error(desk, channel->id, 0, error->message);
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
static gboolean collect(IoClient *desk, gboolean *reads)
{
    gboolean relieved = FALSE;

    pthread_mutex_lock(&desk->lock);
    if (desk->serving.at == desk->serving.bytes->len) {
        io_records_swap(&desk->serving, &desk->outbox);
        relieved = g_atomic_int_compare_and_exchange(&desk->congested, TRUE, FALSE);
    }
    desk->has_room = desk->closing || desk->inbox->len < IO_EVENT_BYTES;
    *reads = *reads && desk->has_room && !desk->closing && !io_client_congested(desk);
    pthread_mutex_unlock(&desk->lock);
    return relieved;
}

gboolean io_serve(IoClient *desk, gboolean reads)
{
    gboolean news = collect(desk, &reads);
    IoProgress progress = serve_requests(desk);
    gboolean again = reads && read_channels(desk);

    pthread_mutex_lock(&desk->lock);

    gboolean busy = progress != IO_DONE || desk->outbox->len > 0;

    /* In IO_VIRTUAL, a request that is served at once is no news. */
    news = news || (desk->staged->len > 0 && desk->inbox->len == 0) ||
           (desk->busy && !busy && desk->hub->mode == IO_REAL);
    if (!desk->closing) {
        g_string_append_len(desk->inbox, desk->staged->str, (gssize)desk->staged->len);
    }
    g_string_truncate(desk->staged, 0);
    desk->busy = busy;
    desk->has_room = desk->closing || desk->inbox->len < IO_EVENT_BYTES;
    again = ((again || progress == IO_AGAIN) && desk->has_room) || (busy && progress == IO_DONE);
    news = news && !desk->closing;
    if (desk->closing) {
        pthread_cond_signal(&desk->progressed);
    }
    pthread_mutex_unlock(&desk->lock);

    if (news) {
        desk->wake(desk->wake_data);
    }
    return again;
}

gboolean io_watch(IoClient *desk, GArray *descriptors)
{
    gboolean reads = desk->has_room && !io_client_congested(desk);
    gboolean rescans = desk->serving.at < desk->serving.bytes->len;

    for (guint i = 0; i < desk->channels->len; i++) {
        IoChannel *channel = desk->channels->pdata[i];

        if (channel->finished) {
            continue;
        }
        if (channel->driver->watch != NULL && (reads || channel->driver->read == NULL)) {
            channel->driver->watch(channel, descriptors);
        }
        rescans = rescans || channel->driver == &io_scan_driver;
    }
    return rescans;
}

void io_mark_rescan(IoClient *desk)
{
    for (guint i = 0; i < desk->channels->len; i++) {
        ((IoChannel *)desk->channels->pdata[i])->rescan = TRUE;
    }
}
