/* The write-ahead log, which lets a controller be killed and resumed.
 *
 * A controller is a function of its inputs: messages, the clock, the ends of its children and a few
 * files. With a grace period, all of that is committed to its journal before anything that follows
 * from it leaves the process. A successor runs the same code over the journal with its effects
 * muted, and so has the same state. Without a journal these calls just do their job.
 *
 * So the controller's code must not read a clock, a file or a socket, start a process or set a
 * GLib timer, except through here. */
#pragma once

#include "runtime/wal/journal.h"
#include "runtime/wire/resend_buffer.h"

typedef struct WriteAheadLog WriteAheadLog;

/* The journal stores these numbers. */
typedef enum {
    WAL_PAUSE = 0,      /* the end of a wait, or of a call of wal_receive() */
    WAL_READ = 1,       /* number: 0 if there was nothing to read */
    WAL_FRAME = 2,      /* number: a listener; bytes: the route's size, the route and the frame */
    WAL_CHILD = 3,      /* number: a child that has ended; bytes: its wait status */
    WAL_OUTCOME = 4,    /* number: an external request; bytes: the notice of its outcome */
    WAL_GENERATION = 5, /* number: that of a controller that has resumed */
    WAL_INPUT = 6,      /* number: a WalInput; bytes: what it was given */
} WalEntryKind;

/* What a log with a journal needs of its controller. */
typedef struct {
    void (*replay_outcome)(void *data, uint32_t number, GBytes *notice);
    void (*resume)(void *data, uint32_t generation);
    uint64_t (*check)(void *data);         /* sums up its state, to show that a replay is true */
    gboolean (*keeps_waiting)(void *data); /* while a fault keeps it away */
    void (*crash)(void *data);             /* replaces this process by a successor */
    void (*committed)(void *data, gboolean last); /* in a replay too */
} WalHooks;

/* wal.c */
WriteAheadLog *wal_new(void);

/* Once the listeners are open, and before anything is received. Takes `journal`. */
void wal_begin(WriteAheadLog *wal, Journal *journal, const WalHooks *hooks, void *data);

/* From here on the run cannot be resumed, and effects are immediate. */
void wal_end(WriteAheadLog *wal);
void wal_free(WriteAheadLog *wal);

gboolean wal_is_replaying(const WriteAheadLog *wal);

/* The real clock. With a journal it stands still between two inputs. */
int64_t wal_real_ns(const WriteAheadLog *wal);

/* Commits, carries out what was put off, and takes what comes, until then at the latest. */
void wal_wait(WriteAheadLog *wal, int64_t until_real_ns);

/* In the middle of other work: takes the messages that have come. */
void wal_receive(WriteAheadLog *wal);

/* Writes an input down, before the caller acts on it. `bytes` may be NULL. */
void wal_append(WriteAheadLog *wal, WalEntryKind kind, uint32_t number, GBytes *bytes);

/* What `find` gives, which may be NULL, or gave when the run first came here. */
GBytes *wal_read(WriteAheadLog *wal, GBytes *(*find)(const void *data), const void *data);

/* `found`, or what it was when the run first came here. */
int64_t wal_read_number(WriteAheadLog *wal, int64_t found);

/* A way in for what a callback of the main context has received. A successor must add the same
 * ones in the same order. The log owns it. */
typedef struct WalInput WalInput;
WalInput *wal_add_input(WriteAheadLog *wal, void (*take)(void *data, GBytes *bytes), void *data);

/* Writes `bytes` down, and has them taken. */
void wal_take(const WalInput *input, GBytes *bytes);

/* The next commit is on disk before its effects leave the process. */
void wal_sync(WriteAheadLog *wal);

/* Where the journal has `part` of the input in hand; with a `size` of 0 if it does not. */
JournalSpan wal_find(const WriteAheadLog *wal, GBytes *part);

/* After the next commit. A replay must decide the same from what `blank` leaves. */
void wal_blank(WriteAheadLog *wal, JournalSpan span, void (*blank)(void *data, size_t size));

/* Calls `effect` after the next commit, and never in a replay. Then frees `data`, if asked to. */
void wal_at_most_once(WriteAheadLog *wal, void (*effect)(void *data), void *data,
                      GDestroyNotify free_data);

/* The same for an effect that must not be lost and can safely be repeated: a successor does it
 * again if it may have been cut short, and a fenced controller never does. */
void wal_at_least_once(WriteAheadLog *wal, void (*effect)(void *data), void *data,
                       GDestroyNotify free_data);

/* Takes `path`. The file goes once what was read from it is committed. */
void wal_remove_file(WriteAheadLog *wal, char *path);

/* A fault: after the next commit the controller is gone, until that real time. */
void wal_crash(WriteAheadLog *wal, int64_t until_real_ns);

/* children.c */

/* As child_start(). One that `outlives` is adopted by a successor; any other has ended for it. */
Child *wal_start_child(WriteAheadLog *wal, const ChildSpec *spec, GError **error);

/* listener.c */

typedef struct Listener Listener;

/* A peer of a listener. */
typedef struct {
    const Listener *listener;
    GBytes *route;        /* NULL for none; empty while the peer has yet to reconnect */
    ResendBuffer *resend; /* keeps what is sent; or NULL */
} Connection;

typedef void (*OnMessage)(void *data, const Connection *from, const Message *message);

/* Takes a ROUTER socket, and serves it from the default main context. A successor must open the
 * same listeners in the same order. */
Listener *wal_listen(WriteAheadLog *wal, Network *network, void *socket, OnMessage on_message,
                     void *data);
void wal_close_listeners(WriteAheadLog *wal);

void connection_send(const Connection *connection, const Message *message);
void connection_send_frame(const Connection *connection, MessageKind kind, GBytes *frame);

/* Makes it a copy of `to`, or for NULL no connection. */
void connection_set(Connection *connection, const Connection *to);
gboolean connection_is(const Connection *connection, const Connection *other);
