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
} Way;

struct Wan {
    const OrcaSetup *setup;
    GHashTable *ways; /* only those that were used: a thousand sites have a million */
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
    g_hash_table_unref(wan->ways);
    g_free(wan);
}

static Way *way_of(Wan *wan, uint32_t from, uint32_t to)
{
    const OrcaAgreements *agreements = wan->setup->agreements;
    uint64_t key = (uint64_t)from * orca_agreements_site_count(agreements) + to;
    Way *way = g_hash_table_lookup(wan->ways, &key);

    if (way != NULL)
        return way;

    g_autofree char *name = g_strconcat(orca_agreements_site(agreements, from)->name, ">",
                                        orca_agreements_site(agreements, to)->name, NULL);
    way = g_new(Way, 1);
    *way = (Way){key, orca_agreements_link(agreements, from, to),
                 .losses = draw_stream(wan->setup->seed, name, "loss")};
    g_hash_table_insert(wan->ways, &way->key, way);
    return way;
}

int64_t wan_send(Wan *wan, uint32_t from, uint32_t to, WanKind kind, uint64_t bytes, int64_t now_ns)
{
    Way *way = way_of(wan, from, to);
    double sending_ns =
        way->link.bytes_per_s > 0 ? (double)bytes / way->link.bytes_per_s * (double)NS_PER_S : 0;
    int64_t start_ns = MAX(way->free_ns[kind], now_ns);

    way->free_ns[kind] = start_ns + (int64_t)MIN(sending_ns, (double)(latest_ns - start_ns));
    if (kind != WAN_TUPLES && way->link.loss > 0 && draw_uniform(&way->losses) < way->link.loss)
        return NEVER_NS;
    return way->free_ns[kind] + way->link.latency_ns;
}
