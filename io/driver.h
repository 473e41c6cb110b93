/* What each kind of channel implements. Drivers run on the reactor's side, one call at a time. */
#pragma once

#include "io/io.h"

typedef struct IoChannel IoChannel;

typedef enum {
    IO_DONE,    /* the request is served; or the channel has nothing more to read, ever */
    IO_AGAIN,   /* call again as soon as there is room for events */
    IO_WAITING, /* call again when a watched descriptor is ready, or at the next rescan */
    IO_FAILED,  /* with an error that reads "cause; fix" */
} IoProgress;

/* A write's data, or a query's statement followed by its arguments. */
typedef struct {
    uint64_t tag;
    const char *data;
    size_t size;
    uint32_t count;
    const char *const *values;
} IoRequest;

/* Members that a kind has no use for are NULL. A request is repeated until DONE or FAILED. */
typedef struct {
    size_t state_size;
    gboolean (*open)(IoChannel *channel, GError **error);
    IoProgress (*read)(IoChannel *channel, GError **error);
    IoProgress (*write)(IoChannel *channel, const IoRequest *request, GError **error);
    IoProgress (*query)(IoChannel *channel, const IoRequest *request, GError **error);
    void (*watch)(IoChannel *channel, GArray *descriptors); /* adds GPollFD */
    void (*close)(IoChannel *channel);                      /* also after a failed open() */
} IoDriver;

struct IoChannel {
    IoClient *client;
    uint32_t id;
    IoMode mode;
    char *target; /* as the operator wrote it */
    char *path;   /* the same, found from the working folder */
    const IoDriver *driver;
    void *state;       /* zeroed */
    gboolean finished; /* it has ended or failed, and is closed */
    gboolean rescan;   /* time has passed, or files have changed; its driver clears this */
};

extern const IoDriver io_read_driver;
extern const IoDriver io_scan_driver;
extern const IoDriver io_append_driver;
extern const IoDriver io_table_driver;
extern const IoDriver io_replace_driver;
extern const IoDriver io_listen_driver;
extern const IoDriver io_connect_driver;
extern const IoDriver io_store_driver;

/* Whether the client wants more events now. */
gboolean io_channel_has_room(const IoChannel *channel);

void io_channel_give(IoChannel *channel, OrcaIoStatus status, uint64_t tag,
                     const char *const *values, uint32_t count);

/* Makes the folder that `path` is in. */
gboolean io_make_parent(const char *path, GError **error);

/* Sets "`name`: cannot `verb`: what errno says; `fix`", and returns FALSE. */
gboolean io_system_error(GError **error, const char *name, const char *verb, const char *fix);
