/* The lines between sites, and a meter for each stream that crosses one. */
#include "sim/tuple/tuple.h"

Line *line_get(SimEngine *engine, uint32_t from, uint32_t to)
{
    for (guint i = 0; i < engine->lines->len; i++) {
        Line *line = engine->lines->pdata[i];

        if (line->from == from && line->to == to)
            return line;
    }

    Line *line = g_new(Line, 1);
    *line = (Line){.engine = engine, .from = from, .to = to};
    g_ptr_array_add(engine->lines, line);
    return line;
}

/* An Import has one bridge at a time. */
SimTraffic *crossing_meter(SimEngine *engine, uint32_t site, uint32_t job, uint32_t vertex)
{
    g_autofree char *key = g_strdup_printf("%u %u %u", site, job, vertex);
    SimTraffic *meter = g_hash_table_lookup(engine->meters, key);

    if (meter == NULL) {
        meter = g_new0(SimTraffic, 1);
        g_hash_table_insert(engine->meters, g_steal_pointer(&key), meter);
    }
    return meter;
}

SimTraffic abroad_take_traffic(SimEngine *engine, const OrcaCommand *connection)
{
    SimTraffic *meter = crossing_meter(engine, connection->other_site, connection->other_job,
                                       connection->other_vertex);
    SimTraffic traffic = *meter;

    *meter = (SimTraffic){0};
    return traffic;
}

/* What is on a line waits there until it is whole again. */
void abroad_set_cut(SimEngine *engine, uint32_t from, uint32_t to, gboolean cut)
{
    Line *lines[] = {line_get(engine, from, to), line_get(engine, to, from)};

    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
        lines[i]->cut = cut;
        line_review(lines[i]);
    }
}

static void free_line(void *line)
{
    uplink_clear(&((Line *)line)->uplink);
    g_free(line);
}

void abroad_open(SimEngine *engine)
{
    const OrcaSetup *setup = engine->plan->setup;

    engine->wan = setup->agreements != NULL ? wan_new(setup) : NULL;
    engine->lines = g_ptr_array_new_with_free_func(free_line);
    engine->meters = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

void abroad_close(SimEngine *engine)
{
    g_ptr_array_unref(engine->lines);
    g_hash_table_unref(engine->meters);
    wan_free(engine->wan);
}
