/* Runs parts of a large simulation that cannot affect each other one after another, a slice of time
 * each, so that a part's memory stays in the cache. No result depends on this.
 *
 * An island is a connected part of a job that shares nothing and has nothing urgent to report to
 * the world. It has a calendar of its own, and catches up after the main one has run. */
#include "sim/tuple/tuple.h"

/* With fewer, everything fits in the cache anyway. */
#define MIN_UNITS 64

/* It divides a second, so that no island passes an inspection. */
#define SLICE_NS (NS_PER_S / 4)

static uint32_t root_of(uint32_t *parents, uint32_t unit)
{
    while (parents[unit] != unit)
        unit = parents[unit] = parents[parents[unit]];
    return unit;
}

/* An operator that uses I/O has an io() callback, if only for the errors. */
static gboolean is_independent(const OrcaVertex *vertex)
{
    return vertex->imports == NULL && vertex->exports == NULL && vertex->service == ORCA_NO_INDEX &&
           vertex->kind->io == NULL && vertex->kind->role != ORCA_ROLE_READER &&
           (vertex->feed == NULL || !vertex->feed->counted);
}

/* A failure on an island is reported up to a slice late, which its detection has to cover. */
static gboolean allows_islands(const SimEngine *engine, const Job *job)
{
    const OrcaPlatform *platform = &engine->sites[job->site].spec->platform;

    return job->entry->graph->recovery.kind != ORCA_RECOVERY_RESUME &&
           !orca_platform_rebalances(platform) && engine->unit_count >= MIN_UNITS &&
           platform->detection_ns >= SLICE_NS && platform->latency_ns == 0 &&
           platform->bandwidth_bytes_per_s == 0;
}

void islands_find(SimEngine *engine, Job *job)
{
    const OrcaGraph *graph = job->entry->graph;
    uint32_t *roots = job->island_of = g_new(uint32_t, graph->unit_count);
    g_autofree gboolean *tied = g_new0(gboolean, graph->unit_count);

    engine->unit_count += graph->unit_count;
    job->islands = g_new0(Calendar, graph->unit_count);
    for (uint32_t unit = 0; unit < graph->unit_count; unit++)
        roots[unit] = unit;
    for (uint32_t i = 0; i < graph->edge_count; i++) {
        uint32_t from = root_of(roots, graph->vertices[graph->edges[i].from].unit);
        uint32_t to = root_of(roots, graph->vertices[graph->edges[i].to].unit);

        roots[MAX(from, to)] = MIN(from, to);
    }
    for (uint32_t unit = 0; unit < graph->unit_count; unit++)
        roots[unit] = root_of(roots, unit);
    for (uint32_t i = 0; i < graph->vertex_count; i++)
        tied[roots[graph->vertices[i].unit]] |= !is_independent(&graph->vertices[i]);

    for (uint32_t unit = 0; unit < graph->unit_count; unit++) {
        if (roots[unit] == unit && !tied[unit] && allows_islands(engine, job)) {
            calendar_init(&job->islands[unit]);
            engine->island_count++;
        }
    }
}

void islands_free(SimEngine *engine, Job *job)
{
    uint32_t count = job->entry->graph->unit_count;

    for (uint32_t unit = 0; unit < count; unit++) {
        engine->island_count -= job->islands[unit].nodes != NULL ? 1 : 0;
        calendar_clear(&job->islands[unit]);
    }
    engine->unit_count -= count;
    g_free(job->islands);
    g_free(job->island_of);
}

Calendar *island_calendar(SimEngine *engine, const Job *job, uint32_t unit)
{
    Calendar *own = &job->islands[job->island_of[unit]];

    return own->nodes != NULL ? own : &engine->calendar;
}

void island_dissolve(const Process *process)
{
    SimEngine *engine = process->workers[0].engine;
    Calendar *calendar = island_calendar(engine, process->job, process->unit);

    if (calendar != &engine->calendar) {
        calendar_absorb(&engine->calendar, calendar);
        engine->island_count--;
    }
}

static void catch_up(SimEngine *engine, const Job *job, int64_t from_ns, int64_t until_ns)
{
    FOR_EACH_IN (const Calendar, island, job->islands, job->entry->graph->unit_count) {
        if (island->nodes != NULL && calendar_next_ns(island) < until_ns) {
            engine->now_ns = from_ns;
            tuple_run_until(engine, island, until_ns);
        }
    }
}

static gint by_time(gconstpointer a, gconstpointer b)
{
    int64_t first_ns = ((const BacklogChange *)a)->at_ns;
    int64_t second_ns = ((const BacklogChange *)b)->at_ns;

    return (first_ns > second_ns) - (first_ns < second_ns);
}

/* Puts all calendars' changes back in the order of time. */
static void find_backlog_peak(SimEngine *engine, uint64_t backlog, int64_t from_ns)
{
    GArray *changes = engine->backlog_changes;
    OrcaStats *stats = &engine->stats;

    g_array_sort(changes, by_time);
    g_array_append_vals(changes, &(BacklogChange){engine->now_ns, 0}, 1);
    FOR_EACH_VALUE (const BacklogChange, change, changes) {
        if (change->at_ns > MAX(from_ns, stats->warmup_ns))
            stats->backlog_peak = MAX(stats->backlog_peak, backlog);
        backlog += (uint64_t)change->tuples;
        from_ns = change->at_ns;
    }
    g_array_set_size(changes, 0);
}

void islands_run_until(SimEngine *engine, int64_t until_ns)
{
    int64_t from_ns = engine->now_ns;
    uint64_t backlog = engine->noted_backlog = engine->backlog;

    if (engine->island_count == 0) {
        tuple_run_until(engine, &engine->calendar, until_ns);
        return;
    }
    tuple_run_until(engine, &engine->calendar, MIN(until_ns, (from_ns / SLICE_NS + 1) * SLICE_NS));
    if (engine->now_ns == from_ns)
        return;

    /* The main calendar may have stopped within an instant. What is left of that has to wait. */
    int64_t reached_ns = engine->now_ns;
    uint64_t unnoted = engine->backlog - engine->noted_backlog;
    Worker *first_ready = g_steal_pointer(&engine->first_ready);
    Worker **last_ready = engine->last_ready;
    engine->last_ready = &engine->first_ready;
    engine->backlog -= unnoted;

    FOR_EACH_IN (const Site, site, engine->sites, engine->site_count)
        FOR_EACH (const Job, job, site->jobs)
            if (job != NULL)
                catch_up(engine, job, from_ns, reached_ns);
    find_backlog_peak(engine, backlog, from_ns);

    engine->backlog += unnoted;
    engine->first_ready = first_ready;
    engine->last_ready = last_ready;
}
