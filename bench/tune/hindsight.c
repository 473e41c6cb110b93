/* Simulates every plan of a small case, and prints the cheapest that keeps its bound.
 * Usage: tune-hindsight SCENARIO STEP_S FEWEST MOST ALLOWED_S
 * A plan has one size in the warm-up, and may change it at its end and after each step. Replicas
 * that join the others are asked for in time to do so then. */
#include <stdio.h>

#include "base/quantity.h"
#include "experiment/launch.h"
#include "sim/sim.h"

#define MAX_STEPS 16

typedef struct {
    OrcaRecorder recorder;
    double cost;
    double outside_s;
} Figures;

static void take_figure(OrcaRecorder *recorder, const OrcaRecord *record)
{
    if (record->kind == ORCA_RECORD_FIGURE && g_str_equal(record->name, "replica_seconds"))
        ((Figures *)recorder)->cost = record->value;
    if (record->kind == ORCA_RECORD_FIGURE && g_str_equal(record->name, "slo_violation_s"))
        ((Figures *)recorder)->outside_s = record->value;
}

static gboolean go_on(G_GNUC_UNUSED const RunPlan *plan, G_GNUC_UNUSED int64_t now_ns,
                      G_GNUC_UNUSED GError **error)
{
    return TRUE;
}

static Figures simulate(Launch *launch, const int64_t *sizes, int64_t count, int64_t step_s)
{
    OrcaOrchestratorSpec *spec = launch->specs->pdata[0];
    const OrcaPlatform *platform =
        &g_array_index(launch->plan.setup->sites, OrcaSiteSpec, 0).platform;
    int64_t from_s = launch->plan.setup->warmup_ns / NS_PER_S;
    g_autoptr(GString) plan = g_string_new("");
    Figures figures = {.recorder = {take_figure, .figures_only = TRUE}};

    g_string_printf(plan, "plan=0s=%" G_GINT64_FORMAT, sizes[0]);
    for (int64_t i = 1; i < count; i++) {
        int64_t lead_ns = sizes[i] > sizes[i - 1] && orca_platform_rebalances(platform)
                              ? platform->pe_start_ns
                              : 0;

        if (sizes[i] != sizes[i - 1])
            g_string_append_printf(plan, ",%" G_GINT64_FORMAT "s=%" G_GINT64_FORMAT,
                                   from_s + (i - 1) * step_s - lead_ns / NS_PER_S, sizes[i]);
    }
    g_strfreev(spec->params);
    spec->params = g_strdupv((char *[]){plan->str, "cycle=0", NULL});
    launch->plan.recorder = &figures.recorder;
    ORCA_CHECK(sim_run(&launch->plan, "flow", NULL));
    launch->plan.recorder = NULL;
    return figures;
}

/* Counts up like an odometer. FALSE once it has gone round. */
static gboolean next_plan(int64_t *sizes, int64_t count, int64_t fewest, int64_t most)
{
    for (int64_t i = 0; i < count; i++) {
        if (++sizes[i] <= most)
            return TRUE;
        sizes[i] = fewest;
    }
    return FALSE;
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Launch) launch =
        argc == 6 ? launch_prepare(argv[1], &(LaunchSettings){.policy = "schedule"}, &error) : NULL;

    if (launch == NULL) {
        g_printerr("%s\n", error != NULL
                               ? error->message
                               : "Usage: tune-hindsight SCENARIO STEP_S FEWEST MOST ALLOWED_S");
        return 2;
    }

    int64_t step_s = g_ascii_strtoll(argv[2], NULL, 10);
    int64_t fewest = g_ascii_strtoll(argv[3], NULL, 10);
    int64_t count =
        1 + (launch->plan.setup->duration_ns - launch->plan.setup->warmup_ns) / NS_PER_S / step_s;
    int64_t sizes[MAX_STEPS];
    double least = INFINITY;
    g_autofree char *best = g_strdup("");

    ORCA_CHECK(count <= MAX_STEPS);
    for (int i = 0; i < MAX_STEPS; i++)
        sizes[i] = fewest;
    launch->plan.folder = g_get_tmp_dir();
    launch->plan.progress = go_on;
    do {
        double planned = 0;

        /* A plan pays for at least the smaller of two sizes while it changes between them. */
        for (int64_t i = 1; i < count; i++)
            planned += (double)(MIN(sizes[i - 1], sizes[i]) * step_s);

        Figures figures =
            planned < least ? simulate(launch, sizes, count, step_s) : (Figures){.cost = INFINITY};
        if (figures.outside_s <= g_ascii_strtod(argv[5], NULL) && figures.cost < least) {
            least = figures.cost;
            g_free(best);
            best = g_strdup(((const OrcaOrchestratorSpec *)launch->specs->pdata[0])->params[0]);
        }
    } while (next_plan(sizes, count, fewest, g_ascii_strtoll(argv[4], NULL, 10)));
    printf("%f %s\n", least, best);
    return 0;
}
