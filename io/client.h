/* The inside of reactors and clients. A client has a replica's side and a reactor's side, which
 * meet under its lock. In IO_VIRTUAL one thread plays both. */
#pragma once

/* ThreadSanitizer cannot see GLib's locks. */
#include <pthread.h>

#include "io/batch.h"
#include "io/driver.h"

/* How far a client reads ahead, and how much may wait to be written. */
#define IO_EVENT_BYTES ((size_t)64 << 10)
#define IO_REQUEST_BYTES ((size_t)1 << 20)

#define IO_SAMPLE_MARK "?sample=" /* in a target, before the file that a simulation reads */

typedef enum {
    IO_REQUEST_OPEN, /* its tag is the OrcaIoKind */
    IO_REQUEST_WRITE,
    IO_REQUEST_QUERY,
} IoRequestKind;

struct IoReactor {
    IoMode mode;
    char *folder;
    GPtrArray *scanners; /* IO_VIRTUAL: the clients that scan a folder, oldest first */
    char *refusal;

    /* IO_REAL. The thread holds `lock` while it serves, but not while it waits. */
    GThread *thread;
    int wakeup;
    pthread_mutex_t lock;
    GPtrArray *clients;
    pthread_mutex_t attach_lock; /* guards `attaching`, so that a new client never waits for I/O */
    GPtrArray *attaching;
    int stopping; /* atomic */
};

struct IoClient {
    IoReactor *reactor;
    IoWake wake;
    void *wake_data;

    /* The replica's side. */
    GArray *kinds; /* of OrcaIoKind, by channel */
    IoBatch reading;
    GPtrArray *event_values;
    OrcaIoEvent event;

    /* Shared. */
    pthread_mutex_t lock;
    pthread_cond_t progressed;
    GString *inbox;
    GString *outbox;
    size_t last_request; /* where the outbox's last message begins */
    gboolean busy;       /* a request is not yet served */
    gboolean closing;    /* nobody will read events */
    int congested;       /* atomic */

    /* The reactor's side. */
    GPtrArray *channels;
    IoBatch serving;
    GPtrArray *request_values;
    GString *staged; /* events not yet in the inbox */
    gboolean has_room;
    guint turn; /* the channel that reads first */
};

/* Wakes the I/O thread, which has work. */
void io_reactor_wake(IoReactor *reactor);
void io_reactor_attach(IoReactor *reactor, IoClient *client);
void io_reactor_detach(IoReactor *reactor, IoClient *client);

/* Serves requests and, if `reads`, reads ahead. TRUE if another call would get further at once. */
gboolean io_serve(IoClient *client, gboolean reads);

/* Adds the descriptors that the client waits for. TRUE if it has to be rescanned now and then. */
gboolean io_watch(IoClient *client, GArray *descriptors);
void io_mark_rescan(IoClient *client);
void io_channel_free(void *data);
