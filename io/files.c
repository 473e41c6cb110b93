/* Channels on one file: read it, add to it, or replace it. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/lines.h"

#define WRITE_FIX "check the path, its permissions and the free space"

static gboolean open_reader(IoChannel *channel, GError **error)
{
    return io_text_open(channel->state, channel->path, 0, error);
}

static IoProgress read_lines(IoChannel *channel, GError **error)
{
    return io_text_read(channel->state, channel, error);
}

static void close_reader(IoChannel *channel)
{
    io_text_close(channel->state);
}

const IoDriver io_read_driver = {
    .state_size = sizeof(IoTextFile),
    .open = open_reader,
    .read = read_lines,
    .close = close_reader,
};

typedef struct {
    int descriptor;
    gboolean has_header;
} Appender;

static gboolean open_appender(IoChannel *channel, GError **error)
{
    Appender *appender = channel->state;

    appender->descriptor = -1;
    if (!io_make_parent(channel->path, error))
        return FALSE;
    appender->descriptor = open(channel->path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    return appender->descriptor >= 0 || io_system_error(error, channel->path, "write", WRITE_FIX);
}

static gboolean write_all(int descriptor, const IoRequest *request)
{
    for (size_t done = 0; done < request->size;) {
        ssize_t written = write(descriptor, request->data + done, request->size - done);

        if (written < 0 && errno != EINTR)
            return FALSE;
        done += (size_t)MAX(written, 0);
    }
    return TRUE;
}

static IoProgress append(IoChannel *channel, const IoRequest *request, GError **error)
{
    const Appender *appender = channel->state;

    if (!write_all(appender->descriptor, request)) {
        io_system_error(error, channel->path, "write", WRITE_FIX);
        return IO_FAILED;
    }
    return IO_DONE;
}

/* Replicas in other processes may be about to write the same header, hence the lock. */
static IoProgress append_to_table(IoChannel *channel, const IoRequest *request, GError **error)
{
    Appender *appender = channel->state;
    IoProgress progress = IO_DONE;
    struct stat status;

    if (appender->has_header)
        return append(channel, request, error);
    appender->has_header = TRUE;
    flock(appender->descriptor, LOCK_EX);
    if (fstat(appender->descriptor, &status) != 0 || status.st_size == 0)
        progress = append(channel, request, error);
    flock(appender->descriptor, LOCK_UN);
    return progress;
}

static void close_appender(IoChannel *channel)
{
    const Appender *appender = channel->state;

    if (appender->descriptor >= 0)
        close(appender->descriptor);
}

const IoDriver io_append_driver = {
    .state_size = sizeof(Appender),
    .open = open_appender,
    .write = append,
    .close = close_appender,
};

const IoDriver io_table_driver = {
    .state_size = sizeof(Appender),
    .open = open_appender,
    .write = append_to_table,
    .close = close_appender,
};

static gboolean open_replacer(IoChannel *channel, GError **error)
{
    return io_make_parent(channel->path, error);
}

/* The draft is hidden, so that a scanner of the folder never takes it for input. */
static IoProgress replace(IoChannel *channel, const IoRequest *request, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(channel->path);
    g_autofree char *draft = g_build_filename(folder, ".spyhop-XXXXXX", NULL);
    int descriptor = g_mkstemp_full(draft, O_WRONLY | O_CLOEXEC, 0666);
    gboolean written = descriptor >= 0 && write_all(descriptor, request);

    if (descriptor >= 0 && close(descriptor) != 0)
        written = FALSE;
    if (!written || rename(draft, channel->path) != 0) {
        io_system_error(error, channel->path, "replace it", WRITE_FIX);
        unlink(draft);
        return IO_FAILED;
    }
    return IO_DONE;
}

const IoDriver io_replace_driver = {
    .state_size = 1,
    .open = open_replacer,
    .write = replace,
};
