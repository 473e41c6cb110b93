/* `spyhop calibrate`: fits costs to real runs. */
#include <stdio.h>

#include "analysis/calibration.h"
#include "base/each.h"
#include "cli/output.h"
#include "cli/summary.h"
#include "experiment/worlds.h"

static char *output;

static const GOptionEntry options[] = {
    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output,
     "Write the calibration here, not only to standard output", "FILE"},
    {0},
};

static gboolean check_runs(const Store *store, const GPtrArray *runs, GError **error)
{
    FOR_EACH (const Run, run, runs) {
        const World *world = world_find(run->world);

        if (run_is_simulated(run))
            return run_refuse(store, run->id, error,
                              "is a simulation, which knows only the costs that it was told; name "
                              "a run from `spyhop run`");
        if (!world->times_tuples)
            return run_refuse(
                store, run->id, error,
                "is of %s, which does not time single tuples; fit its costs with `spyhop twin`",
                world->system != NULL ? world->system : run->world);
        if (run->summary->len == 0)
            return run_refuse(store, run->id, error,
                              "is '%s' and did not get to store its measurements; name another",
                              run->status);
    }
    return TRUE;
}

static Status calibrate(char **arguments, GError **error)
{
    g_autoptr(Store) store = store_open(arguments[0], STORE_EXISTING, error);
    g_autoptr(GPtrArray) runs = store != NULL ? runs_find(store, arguments + 1, error) : NULL;
    if (runs == NULL || !check_runs(store, runs, error) ||
        !output_check(output, OUTPUT_CALIBRATION, store, error))
        return STATUS_BAD_INPUT;
    g_autoptr(Calibration) calibration = calibration_fit(store, runs, error);
    if (calibration == NULL)
        return STATUS_BAD_INPUT;

    g_autofree char *xml = calibration_format(calibration);
    if (output != NULL && !output_save(output, OUTPUT_CALIBRATION, store, xml, error))
        return STATUS_BAD_INPUT;
    fputs(xml, stdout);
    if (output == NULL)
        return STATUS_DONE;

    FOR_EACH (const Run, run, runs)
        summary_print_warnings(store, run, TRUE);
    printf("Use it with: spyhop sim SCENARIO --calibration %s\n", output);
    return STATUS_DONE;
}

const Command calibrate_command = {
    .name = "calibrate",
    .usage = "DB RUN...",
    .summary = "Fit costs to real runs, for --calibration",
    .details = "Runs that cover more rates and parallelisms give a calibration that holds more "
               "widely.\n\nExample:\n  spyhop calibrate results.db 2 3 -o cluster.xml\n",
    .min_arguments = 2,
    .max_arguments = ANY_COUNT,
    .options = options,
    .shared_options = {output_options},
    .run = calibrate,
};
