/* Runs a scenario in the flow engine as a search does: in this process, keeping only its figures.
 * Usage: flow-trial SCENARIO POLICY DURATION [PARAM=VALUE]... Prints the figures and the CPU time,
 * without that of loading, as JSON. */
#include <stdio.h>
#include <time.h>

#include "experiment/launch.h"
#include "sim/sim.h"

static void print_figure(G_GNUC_UNUSED OrcaRecorder *recorder, const OrcaRecord *record)
{
    if (record->kind == ORCA_RECORD_FIGURE)
        printf("\"%s\": %.17g, ", record->name, record->value);
}

static gboolean go_on(G_GNUC_UNUSED const RunPlan *plan, G_GNUC_UNUSED int64_t now_ns,
                      G_GNUC_UNUSED GError **error)
{
    return TRUE;
}

static gboolean run(Launch *launch, GError **error)
{
    clock_t began = clock();

    launch->plan.folder = g_get_tmp_dir();
    launch->plan.recorder = &(OrcaRecorder){.record = print_figure, .figures_only = TRUE};
    launch->plan.progress = go_on;
    printf("{");

    gboolean complete = sim_run(&launch->plan, "flow", error);
    printf("\"cpu_s\": %f}\n", (double)(clock() - began) / CLOCKS_PER_SEC);
    launch->plan.recorder = NULL;
    return complete;
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;

    if (argc < 4) {
        g_printerr("Usage: flow-trial SCENARIO POLICY DURATION [PARAM=VALUE]...\n");
        return 2;
    }

    LaunchSettings settings = {.policy = argv[2], .duration = argv[3], .params = argv + 4};
    g_autoptr(Launch) launch = launch_prepare(argv[1], &settings, &error);
    if (launch != NULL && run(launch, &error))
        return 0;
    g_printerr("%s\n", error->message);
    return 1;
}
