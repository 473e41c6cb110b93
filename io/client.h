/* The inside of hubs and desks. A desk has a replica's side and a hub's side, which meet under
 * its lock. In IO_VIRTUAL one thread plays both. */
#pragma once

/* ThreadSanitizer cannot see GLib's locks. */
#include <pthread.h>

#include "io/driver.h"
#include "io/records.h"

/* How far a desk reads ahead, and how much may wait to be written. */
#define IO_EVENT_BYTES ((size_t)64 << 10)
#define IO_REQUEST_BYTES ((size_t)1 << 20)

#define IO_SAMPLE_MARK "?sample="

typedef enum {
    IO_REQUEST_OPEN, /* its tag is the OrcaIoKind */
    IO_REQUEST_WRITE,
    IO_REQUEST_QUERY,
} IoRequestKind;

struct IoReactor {
    IoMode mode;
    char *folder;
    GPtrArray *scanners; /* IO_VIRTUAL: the desks that scan a folder, oldest first */
    char *refusal;

    /* IO_REAL. The thread holds `lock` while it serves, but not while it waits. */
    GThread *thread;
    int bell;
    pthread_mutex_t lock;
    GPtrArray *desks;
    pthread_mutex_t door; /* guards `newcomers`, so that making a desk never waits for I/O */
    GPtrArray *newcomers;
    int stopping; /* atomic */
};

struct IoClient {
    IoReactor *hub;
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
    size_t last_request; /* where the outbox's last record begins */
    gboolean busy;       /* a request is not yet served */
    gboolean closing;    /* nobody will read events */
    int congested;       /* atomic */

    /* The hub's side. */
    GPtrArray *channels;
    IoBatch serving;
    GPtrArray *request_values;
    GString *staged; /* events not yet in the inbox */
    gboolean has_room;
    guint turn; /* the channel that reads first */
};

/* Tells the I/O thread that there is work. */
void io_reactor_ring(IoReactor *hub);
void io_reactor_attach(IoReactor *hub, IoClient *desk);
void io_reactor_detach(IoReactor *hub, IoClient *desk);

/* Serves requests and, if `reads`, reads ahead. TRUE if another call would get further at once. */
gboolean io_serve(IoClient *desk, gboolean reads);

/* Adds the descriptors that the desk waits for. TRUE if it has to be rescanned now and then. */
gboolean io_watch(IoClient *desk, GArray *descriptors);
void io_mark_rescan(IoClient *desk);
void io_channel_free(void *data);
