/* A store of fixed size that keeps what is worth most: value-based retention.
 *
 * An item's value halves with each half-life since it was put. When room is needed, items go in
 * order of their present value per byte, lowest first, whoever owns them. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct OrcaRetention OrcaRetention;

typedef struct {
    uint32_t owner; /* a site; with `name`, it tells items apart */
    const char *name;
    uint64_t bytes;
    double value;         /* at `since_ns` */
    int64_t half_life_ns; /* 0 or NEVER_NS if it keeps its value */
    int64_t since_ns;     /* when it was made, which may be before it is put */
    GBytes *content;      /* or NULL; it need not be `bytes` long */
} OrcaRetained;

void orca_retained_free(OrcaRetained *item);

/* UINT64_MAX for no limit. */
OrcaRetention *orca_retention_new(uint64_t capacity_bytes);
void orca_retention_free(OrcaRetention *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OrcaRetention, orca_retention_free)

/* Copies `item`, in place of any of the same owner and name. Only items that are worth less per
 * byte make room for it, or as much and older; if they are not enough, it returns FALSE and nothing
 * changes. Those that go are added to `evicted`, if that is not NULL, in order, to be freed with
 * orca_retained_free(). */
gboolean orca_retention_put(OrcaRetention *store, const OrcaRetained *item, int64_t now_ns,
                            GPtrArray *evicted);

/* FALSE if there was none. */
gboolean orca_retention_remove(OrcaRetention *store, uint32_t owner, const char *name);

/* These two borrow an item until the store next changes; NULL if there is none. Items are numbered
 * in the order in which they were put. */
const OrcaRetained *orca_retention_find(const OrcaRetention *store, uint32_t owner,
                                        const char *name);
const OrcaRetained *orca_retention_item(const OrcaRetention *store, uint32_t index);

/* Of one owner, or of all for UINT32_MAX. */
uint64_t orca_retention_used_bytes(const OrcaRetention *store, uint32_t owner);
