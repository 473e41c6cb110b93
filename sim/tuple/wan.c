/* The WAN links between sites, and a meter and a shaper for each stream that crosses one. */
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

static WanLink *shaper_get(SimEngine *engine, uint32_t from, WanShaper shaper)
{
    FOR_EACH (WanLink, known, engine->wan_links) {
        if (known->from == from && known->shaper.grantee == shaper.grantee &&
            known->shaper.bytes_per_s == shaper.bytes_per_s)
            return known;
    }

    WanLink *added = g_new(WanLink, 1);
    *added = (WanLink){.engine = engine, .from = from, .to = ORCA_NO_INDEX, .shaper = shaper};
    g_ptr_array_add(engine->wan_links, added);
    return added;
}

/* An Import has one bridge at a time. */
WanStream *wan_stream_get(SimEngine *engine, uint32_t site, uint32_t job, uint32_t vertex)
{
    g_autofree char *key = g_strdup_printf("%u %u %u", site, job, vertex);
    WanStream *stream = g_hash_table_lookup(engine->wan_streams, key);

    if (stream == NULL) {
        stream = g_new0(WanStream, 1);
        g_hash_table_insert(engine->wan_streams, g_steal_pointer(&key), stream);
    }
    return stream;
}

static WanStream *stream_of(SimEngine *engine, const OrcaCommand *connection)
{
    return wan_stream_get(engine, connection->other_site, connection->other_job,
                          connection->other_vertex);
}

void tuple_join_wan(SimEngine *engine, const OrcaCommand *connection, Wan *wan, WanShaper shaper)
{
    engine->wan = wan;
    stream_of(engine, connection)->shaper =
        shaper.bytes_per_s > 0 ? shaper_get(engine, connection->site, shaper) : NULL;
}

WanTraffic tuple_take_traffic(SimEngine *engine, const OrcaCommand *connection)
{
    WanStream *stream = stream_of(engine, connection);

    if (connection->kind != ORCA_COMMAND_DISCONNECT)
        return wan_meter_read(&stream->meter, engine->now_ns);
    stream->bridges++;
    return wan_meter_read(&stream->meter, NEVER_NS);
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

static void free_stream(void *stream)
{
    wan_meter_clear(&((WanStream *)stream)->meter);
    g_free(stream);
}

void tuple_wan_open(SimEngine *engine)
{
    engine->wan_links = g_ptr_array_new_with_free_func(free_wan_link);
    engine->wan_streams = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_stream);
}

void tuple_wan_close(SimEngine *engine)
{
    g_ptr_array_unref(engine->wan_links);
    g_hash_table_unref(engine->wan_streams);
}
