/* Queues what sites send on their links, and draws the losses. */
#include "world/model/wan.h"

#include "base/quantity.h"
#include "orca/federation/cip/agreements.h"
#include "random/stream.h"

/* No link is busy past this, so that a latency can still be added. */
static const int64_t latest_ns = NEVER_NS / 2;

/* One direction. */
typedef struct {
    uint64_t key;
    OrcaWanLink link;
    DrawStream losses;
    int64_t free_ns[WAN_KIND_COUNT];
} Direction;

struct Wan {
    const OrcaSetup *setup;
    GHashTable *directions; /* only those that were used: a thousand sites have a million */
};

Wan *wan_new(const OrcaSetup *setup)
{
    Wan *wan = g_new(Wan, 1);

    *wan = (Wan){setup, g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free)};
    return wan;
}

void wan_free(Wan *wan)
{
    if (wan == NULL)
        return;
    g_hash_table_unref(wan->directions);
    g_free(wan);
}

static Direction *direction_of(Wan *wan, uint32_t from, uint32_t to)
{
    const OrcaAgreements *agreements = wan->setup->agreements;
    uint64_t key = (uint64_t)from * orca_agreements_site_count(agreements) + to;
    Direction *direction = g_hash_table_lookup(wan->directions, &key);

    if (direction != NULL)
        return direction;

    g_autofree char *name = g_strconcat(orca_agreements_site(agreements, from)->name, ">",
                                        orca_agreements_site(agreements, to)->name, NULL);
    direction = g_new(Direction, 1);
    *direction = (Direction){key, orca_agreements_link(agreements, from, to),
                             .losses = draw_stream(wan->setup->seed, name, "loss")};
    g_hash_table_insert(wan->directions, &direction->key, direction);
    return direction;
}

int64_t wan_send(Wan *wan, uint32_t from, uint32_t to, WanKind kind, uint64_t bytes, int64_t now_ns)
{
    Direction *direction = direction_of(wan, from, to);
    double sending_ns = direction->link.bytes_per_s > 0
                            ? (double)bytes / direction->link.bytes_per_s * (double)NS_PER_S
                            : 0;
    int64_t start_ns = MAX(direction->free_ns[kind], now_ns);

    direction->free_ns[kind] = start_ns + (int64_t)MIN(sending_ns, (double)(latest_ns - start_ns));
    if (kind != WAN_TUPLES && direction->link.loss > 0 &&
        draw_uniform(&direction->losses) < direction->link.loss)
        return NEVER_NS;
    return direction->free_ns[kind] + direction->link.latency_ns;
}
