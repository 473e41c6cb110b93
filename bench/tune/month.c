/* Tries random settings from the ranges that `spyhop tune` searches, on the load that it searches
 * on. Usage: tune-month SPYHOP SCENARIO DATABASE COUNT ALLOWED [KEY=VALUE]... Prints a line for the
 * setting that is given, and one for each drawn setting that ran to its end: its cost, its share
 * outside the objective, and that share with the search's margin. */
#include <stdio.h>

#include "base/folder.h"
#include "experiment/tune/tuning.h"
#include "random/stream.h"

#define BATCH 50

/* One that is so much dearer than the given setting over three days or more is not run on. */
#define TOO_DEAR 1.15
#define FIRST_LIMITED_PART 2

static char **draw_setting(const Ranges *ranges, DrawStream *stream)
{
    g_autoptr(GStrvBuilder) params = g_strv_builder_new();

    FOR_EACH_VALUE (const Axis, axis, ranges->axes) {
        const char *value = axis->values[draw_below(stream, axis->count)];
        g_autofree char *param = g_strconcat(axis->key, "=", value, NULL);

        if (*value != '\0')
            g_strv_builder_add(params, param);
    }
    return g_strv_builder_end(params);
}

static gboolean run_and_print(Tuning *tuning, GArray *trials, GError **error)
{
    if (!trials_run(tuning, trials, 0, error))
        return FALSE;
    FOR_EACH_VALUE (const TuneTrial, trial, trials) {
        if (outcome_is_whole(&trial->outcome))
            printf("%f %f %f\n", outcome_cost(&trial->outcome), outcome_outside(&trial->outcome),
                   outcome_risk(&trial->outcome));
    }
    return fflush(stdout) == 0;
}

static gboolean try_all(Tuning *tuning, guint64 count, char **given, GError **error)
{
    const Contender *contender = &g_array_index(tuning->contenders, Contender, 0);
    DrawStream stream = draw_stream(1, "month", "settings");
    g_autoptr(GArray) first = trials_new();

    store_execute(tuning->store, "make_trials", NULL);
    trials_add(first, scenario_earlier(tuning, contender), g_strdupv(given));
    if (!run_and_print(tuning, first, error))
        return FALSE;

    const TrialOutcome *tuned = trials_outcome(first, 0);
    for (guint64 drawn = 0; drawn < count;) {
        g_autoptr(GArray) trials = trials_new();

        for (; drawn < count && trials->len < BATCH; drawn++) {
            TrialTask *task = trials_add(trials, scenario_earlier(tuning, contender),
                                         draw_setting(contender->ranges, &stream));

            task->max_outside_s = tuning->answer.allowed * tuned->part_s * tuned->part_count;
            for (guint i = FIRST_LIMITED_PART; i < tuned->part_count; i++)
                task->max_costs[i] = TOO_DEAR * tuned->costs[i];
        }
        if (!run_and_print(tuning, trials, error))
            return FALSE;
    }
    return TRUE;
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;

    if (argc < 6) {
        g_printerr("Usage: tune-month SPYHOP SCENARIO DATABASE COUNT ALLOWED [KEY=VALUE]...\n");
        return 2;
    }

    g_autoptr(Tuning) tuning = tuning_new(
        &(TuneQuestion){argv[1], argv[2], .allowed = g_ascii_strtod(argv[5], NULL)}, &error);
    g_autoptr(Store) store = tuning != NULL ? store_open(argv[3], STORE_CREATE, &error) : NULL;
    g_autofree char *folder = store != NULL ? g_dir_make_tmp(NULL, &error) : NULL;
    if (folder != NULL) {
        tuning->store = store;
        tuning->folder = folder;
        try_all(tuning, g_ascii_strtoull(argv[4], NULL, 10), argv + 6, &error);
        folder_remove(folder);
    }
    if (error != NULL)
        g_printerr("%s\n", error->message);
    return error != NULL;
}
