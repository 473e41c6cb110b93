/* Opens operators with hooks that do nothing, to find bad settings. */
#include "orca/pe/probe.h"

#include "orca/pe/state.h"

/* No hook uses its arguments. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

static void *attach(void *world, uint32_t vertex, gboolean *charged)
{
    return NULL;
}

static double draw(void *op)
{
    return 0.5;
}

static void hold(void *op, gboolean held)
{
}

static void send_nowhere(void *world, OrcaLink *link, const OrcaMessage *message)
{
}

static const OrcaLaneHooks hooks = {
    .attach = attach,
    .random = draw,
    .hold = hold,
    .send = send_nowhere,
};

static gboolean probe_lane(const OrcaLaneConfig *config, GError **error)
{
    OrcaLane *lane = orca_lane_new(config);

    orca_lane_run(lane, 0, NULL);

    gboolean valid = lane->failure == NULL;
    if (!valid) {
        const OrcaVertex *vertex = &lane->graph->vertices[lane->failed_vertex];

        spyhop_bad_input(error, "%s:%ld: %s", vertex->file, vertex->line, lane->failure);
    }
    orca_lane_free(lane);
    return valid;
}

gboolean orca_probe(OrcaGraph *graph, GError **error)
{
    g_autoptr(OrcaDirectory) directory = orca_directory_new();
    OrcaStats stats;
    OrcaLaneConfig config = {
        .hooks = &hooks, .directory = directory, .stats = &stats, .books = &stats.books};
    gboolean valid = TRUE;

    orca_stats_init(&stats, 0, 0);
    orca_directory_apply(
        directory,
        &(OrcaCommand){.kind = ORCA_COMMAND_ADD_JOB, .name = graph->application, .graph = graph});
    for (config.unit = 0; valid && config.unit < graph->unit_count; config.unit++) {
        const OrcaUnit *unit = &graph->units[config.unit];

        config.parallelism = unit->parallelism;
        for (config.lane = 0; valid && config.lane < unit->lane_count; config.lane++)
            valid = probe_lane(&config, error);
    }
    orca_stats_clear(&stats);
    return valid;
}
