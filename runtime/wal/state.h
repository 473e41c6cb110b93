/* The inside of a write-ahead log. */
#pragma once

#include "runtime/wal/wal.h"

struct WriteAheadLog {
    Journal *journal; /* NULL if the run cannot be resumed */
    const WalHooks *hooks;
    void *data;
    GPtrArray *listeners;
    GPtrArray *inputs;
    GPtrArray *children;

    int64_t real_ns;
    GByteArray *entries; /* since the last commit, as are both queues */
    GQueue at_most_once;
    GQueue at_least_once;
    gboolean syncs;      /* at the next commit */
    size_t input_offset; /* of the input in hand, in its commit */
    uint64_t effect_count;
    int64_t absent_until_real_ns; /* a fault keeps the controller down until then */

    GBytes *replayed; /* the commit in hand; NULL unless it is replaying */
    size_t offset;
    uint64_t check;
};

static inline gboolean wal_is_writing(const WriteAheadLog *wal)
{
    return wal->journal && !wal->replayed;
}

/* wal.c. Prints the error and exits. Nothing may be done or tidied up: the run belongs to another
 * controller now, or to the next. */
G_GNUC_NORETURN void wal_give_way(const GError *error);

/* children.c */
void wal_free_child(void *data);
void wal_replay_child(WriteAheadLog *wal, uint32_t number, GBytes *status);
void wal_adopt_children(WriteAheadLog *wal, guint count);

/* Kills those that a real crash would. */
void wal_abandon_children(WriteAheadLog *wal);

/* inputs.c */
gboolean wal_replay_input(const WriteAheadLog *wal, uint32_t number, GBytes *bytes);

/* listener.c */
void listener_receive(Listener *listener);
gboolean wal_replay_frame(WriteAheadLog *wal, uint32_t number, GBytes *entry);
