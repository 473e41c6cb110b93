/* The WAN links between sites, and a meter for each stream that crosses one. */
#include "sim/tuple/tuple.h"

WanLink *wan_link_get(SimEngine *engine, uint32_t from, uint32_t to)
{
    FOR_EACH (WanLink, wan_link, engine->wan_links) {
        if (wan_link->from == from && wan_link->to == to)
            return wan_link;
    }

    WanLink *wan_link = g_new(WanLink, 1);
    *wan_link = (WanLink){.engine = engine, .from = from, .to = to};
    g_ptr_array_add(engine->wan_links, wan_link);
    return wan_link;
}

/* An Import has one bridge at a time. */
SimTraffic *wan_stream_meter(SimEngine *engine, uint32_t site, uint32_t job, uint32_t vertex)
{
    g_autofree char *key = g_strdup_printf("%u %u %u", site, job, vertex);
    SimTraffic *meter = g_hash_table_lookup(engine->meters, key);

    if (meter == NULL) {
        meter = g_new0(SimTraffic, 1);
        g_hash_table_insert(engine->meters, g_steal_pointer(&key), meter);
    }
    return meter;
}

SimTraffic tuple_take_traffic(SimEngine *engine, const OrcaCommand *connection)
{
    SimTraffic *meter = wan_stream_meter(engine, connection->other_site, connection->other_job,
                                         connection->other_vertex);
    SimTraffic traffic = *meter;

    *meter = (SimTraffic){0};
    return traffic;
}

/* What is on a link that is cut waits there until the partition ends. */
void tuple_set_cut(SimEngine *engine, uint32_t from, uint32_t to, gboolean cut)
{
    WanLink *wan_links[] = {wan_link_get(engine, from, to), wan_link_get(engine, to, from)};

    for (size_t i = 0; i < G_N_ELEMENTS(wan_links); i++) {
        wan_links[i]->cut = cut;
        wan_link_update(wan_links[i]);
    }
}

static void free_wan_link(void *wan_link)
{
    uplink_clear(&((WanLink *)wan_link)->uplink);
    g_free(wan_link);
}

void tuple_wan_open(SimEngine *engine)
{
    const OrcaSetup *setup = engine->plan->setup;

    engine->wan = setup->agreements != NULL ? wan_new(setup) : NULL;
    engine->wan_links = g_ptr_array_new_with_free_func(free_wan_link);
    engine->meters = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

void tuple_wan_close(SimEngine *engine)
{
    g_ptr_array_unref(engine->wan_links);
    g_hash_table_unref(engine->meters);
    wan_free(engine->wan);
}
