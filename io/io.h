/* The asynchronous host services of <orca/operator.h>: files, folders, TCP and SQLite stores.
 *
 * A world makes one reactor, and an I/O client for each replica that opens a channel. The replica
 * pulls events when it is free, and a client reads only a little ahead, so back-pressure reaches
 * the file or the socket and memory stays bounded. */
#pragma once

#include <glib.h>
#include <orca/operator.h>

typedef struct IoReactor IoReactor;
typedef struct IoClient IoClient;

typedef enum {
    /* No thread: each request is carried out inside the call, so it takes no virtual time. There
     * is no network: CONNECT appends to the file "tcp-HOST-PORT.out", and LISTEN reads the file
     * that its target names as "PORT?sample=FILE", or else is refused. */
    IO_VIRTUAL,

    /* One thread, started with the first client, does all the waiting. */
    IO_REAL,
} IoMode;

/* Look at the client again: it may have an event, be settled, or be congested no more. It must not
 * call the client. IO_VIRTUAL calls it from inside any function here, IO_REAL from the I/O
 * thread. */
typedef void (*IoWake)(void *data);

/* `folder` is where relative paths begin. It is made when it is first written to. */
IoReactor *io_reactor_new(IoMode mode, const char *folder);

/* After its clients. */
void io_reactor_free(IoReactor *reactor);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(IoReactor, io_reactor_free)

/* Something other than a client changed files, such as an external command: scanners look again. */
void io_reactor_rescan(IoReactor *reactor);

/* Fails, as bad input, once an IO_VIRTUAL reactor has refused a channel. The run should end. */
gboolean io_reactor_check(const IoReactor *reactor, GError **error);

/* One thread at a time may use a client. Until io_client_free(), no call on it blocks in
 * IO_REAL. */
IoClient *io_client_new(IoReactor *reactor, IoWake wake, void *data);

/* Gives pending writes a moment to finish, then closes every channel. No wake follows. */
void io_client_free(IoClient *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(IoClient, io_client_free)

/* As orca_io_open(), orca_io_write() and orca_io_query(). Every failure is an ERROR event. */
uint32_t io_client_open(IoClient *client, OrcaIoKind kind, const char *target);
void io_client_write(IoClient *client, uint32_t channel, const void *data, size_t size);
void io_client_query(IoClient *client, uint32_t channel, uint64_t tag, const char *sql,
                     const char *const *arguments, uint32_t count);

/* The next event, valid until the next call of this function. After NULL, wait for a wake. */
const OrcaIoEvent *io_client_next(IoClient *client);

/* Too much is waiting to be written: give the replica events, but no tuples. Takes no lock. */
gboolean io_client_congested(const IoClient *client);

/* Every write and query is done, and its events were taken. Wait for this before finish(), and
 * again before the final punctuation. */
gboolean io_client_settled(IoClient *client);
