/* The inside of a write-ahead log. */
#pragma once

#include "runtime/wal/wal.h"

struct WriteAheadLog {
    Journal *journal; /* NULL if the run cannot be resumed */
    const WalHooks *hooks;
    void *data;
    GPtrArray *listeners;
    GPtrArray *children;

    int64_t real_ns;
    GByteArray *entries; /* since the last commit, as are both queues */
    GQueue at_most_once;
    GQueue at_least_once;
    uint64_t effect_count;
    int64_t absent_until_real_ns;

    GBytes *replayed; /* the commit in hand; NULL unless it is replaying */
    size_t offset;
    uint64_t check;
};

static inline gboolean wal_is_writing(const WriteAheadLog *wal)
{
    return wal->journal && !wal->replayed;
}

/* children.c */
void wal_free_child(void *data);
void wal_replay_child(WriteAheadLog *wal, uint32_t number, GBytes *status);
void wal_adopt_children(WriteAheadLog *wal);

/* Kills those that a real crash would. */
void wal_abandon_children(WriteAheadLog *wal);

/* listener.c */
void listener_receive(Listener *listener);
gboolean wal_replay_frame(WriteAheadLog *wal, uint32_t number, GBytes *entry);
