/* `spyhop sweep`: reads the values to combine, and runs the sweep. */
#include "cli/output.h"
#include "cli/progress.h"
#include "cli/sweep_view.h"
#include "runtime/process/child.h"

#define MAX_JOBS 10000

/* Each "--param" belongs to the "--policy" before it, so their order is kept. */
static GPtrArray *policy_words;

static struct {
    char *output;
    char **sets;
    char **traces;
    char **windows;
    char *window_count;
    char *seeds;
    char *seed_count;
    char *engine;
    char *duration;
    char *calibration;
    char *resolution;
    char *rank_by;
    char *baseline;
    char *minimize;
    char **bounds;
    char *candidates;
    char *jobs;
    char *on;
    char *csv;
} given;

static gboolean note_word(const char *option, const char *value, G_GNUC_UNUSED void *data,
                          G_GNUC_UNUSED GError **error)
{
    if (policy_words == NULL)
        policy_words = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(policy_words, g_strdup(option));
    g_ptr_array_add(policy_words, g_strdup(value));
    return TRUE;
}

#define ORDERED G_OPTION_FLAG_FILENAME, G_OPTION_ARG_CALLBACK, (void *)note_word
#define ONE(member) 0, G_OPTION_ARG_FILENAME, &given.member
#define MANY(member) 0, G_OPTION_ARG_FILENAME_ARRAY, &given.member

static const GOptionEntry options[] = {
    {"output", 'o', ONE(output), "Add the runs to this database (results.db)", "DB"},
    {"policy", 0, ORDERED, "Policies to compare", "NAME|FILE,..."},
    {"param", 0, ORDERED, "Values of a param of the --policy before it", "KEY=VALUES"},
    {"set", 0, MANY(sets), "Values of any attribute of the scenario", "NAME.ATTRIBUTE=VALUES"},
    {"trace", 0, MANY(traces), "Files for a trace", "NAME=FILE,..."},
    {"windows", 0, ONE(window_count), "Cut each trace into this many equal parts", "N"},
    {"window", 0, MANY(windows), "Or take this part; may be repeated", "FROM..TO"},
    {"seeds", 0, ONE(seed_count), "This many seeds (5 with one load, else 1)", "N"},
    {"seed", 0, ONE(seeds), "Or these", "N,..."},
    {"engine", 0, ONE(engine), "As for sim", "tuple|flow"},
    {"duration", 0, ONE(duration), "As for sim", "D"},
    {"calibration", 0, ONE(calibration), "As for sim", "FILE"},
    {"resolution", 0, ONE(resolution), "As for sim", "D"},
    {"rank-by", 0, ONE(rank_by), "Rank by this summary figure, lowest first", "FIGURE"},
    {"baseline", 0, ONE(baseline), "Hold all against this policy, or the scenario's own",
     "NAME|FILE|scenario"},
    {"minimize", 0, ONE(minimize), "The same, but search the values instead of trying all",
     "FIGURE"},
    {"subject-to", 0, MANY(bounds),
     "A bound on a figure's mean, such as 10m or 0.5%; may be repeated", "'FIGURE<=N'"},
    {"candidates", 0, ONE(candidates), "How many a search may try per policy (half of them)", "N"},
    {"jobs", 'j', ONE(jobs), "Runs at a time (one per core)", "N"},
    {"on", 0, ONE(on), "Where the runs go", "local|slurm"},
    {"csv", 0, ONE(csv), "Also write the rankings here", "FILE"},
    {0},
};

static gboolean add_spaces(Sweep *sweep, Space space, const char *policies, GError **error)
{
    g_auto(GStrv) names = policies != NULL ? g_strsplit(policies, ",", -1) : NULL;

    for (guint i = 0; i < (names != NULL ? MAX(g_strv_length(names), 1) : 1); i++) {
        space.policy = names != NULL ? g_strdup(names[i]) : NULL;
        space.axes = axes_new();
        g_array_append_val(sweep->spaces, space);
        for (char **set = given.sets; set != NULL && *set != NULL; set++) {
            if (!axis_add(space.axes, "--set", *set, error))
                return FALSE;
        }
    }
    return TRUE;
}

static gboolean read_spaces(Sweep *sweep, Space space, GError **error)
{
    guint count = policy_words != NULL ? policy_words->len : 0;
    guint first = sweep->spaces->len; /* of those that the next param belongs to */

    if ((count == 0 || g_str_equal(policy_words->pdata[0], "--param")) &&
        !add_spaces(sweep, space, NULL, error))
        return FALSE;
    for (guint word = 0; word < count; word += 2) {
        const char *value = policy_words->pdata[word + 1];
        if (g_str_equal(policy_words->pdata[word], "--policy")) {
            if (word > 0 && g_array_index(sweep->spaces, Space, first).policy == NULL)
                return spyhop_bad_input(error, "--param comes before any --policy; put each after "
                                               "the --policy that it belongs to");
            first = sweep->spaces->len;
            if (!add_spaces(sweep, space, value, error))
                return FALSE;
            continue;
        }
        for (guint i = first; i < sweep->spaces->len; i++) {
            if (!axis_add(g_array_index(sweep->spaces, Space, i).axes, "--param", value, error))
                return FALSE;
        }
    }
    return TRUE;
}

/* It keeps the scenario's own value of each attribute that varies. */
static gboolean add_baseline(Sweep *sweep, Space space, GError **error)
{
    if (space.scenario_named)
        return spyhop_bad_input(error, "--baseline: it is of one scenario; make a sweep for each");
    if (strchr(given.baseline, ',') != NULL)
        return spyhop_bad_input(error, "--baseline: '%s' is a list; give one policy",
                                given.baseline);
    space.is_baseline = TRUE;
    if (!add_spaces(sweep, space, g_str_equal(given.baseline, "scenario") ? NULL : given.baseline,
                    error))
        return FALSE;

    GArray *axes = g_array_index(sweep->spaces, Space, sweep->spaces->len - 1).axes;
    for (guint i = axes->len; i-- > 0;) {
        if (g_array_index(axes, Axis, i).count > 1)
            g_array_remove_index(axes, i);
    }
    return TRUE;
}

static gboolean read_seeds(Sweep *sweep, GError **error)
{
    g_autoptr(GArray) axes = axes_new();
    g_autofree char *list = g_strconcat("seed=", given.seeds, NULL);
    guint64 seed = 0;

    if (!axis_add(axes, "--seed", list, error))
        return FALSE;
    sweep->seeds = g_strdupv(g_array_index(axes, Axis, 0).values);
    for (char **text = sweep->seeds; *text != NULL; text++) {
        if (!command_parse_count("--seed", *text, 0, G_MAXUINT64, &seed, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean read_cases(Sweep *sweep, GError **error)
{
    if ((given.windows != NULL && given.window_count != NULL) ||
        (given.seeds != NULL && given.seed_count != NULL))
        return spyhop_bad_input(error, "windows or seeds are both listed and counted; give one");
    sweep->windows = given.windows;
    sweep->window_count = given.windows != NULL ? g_strv_length(given.windows) : 0;
    if (given.seeds != NULL && !read_seeds(sweep, error))
        return FALSE;
    for (char **trace = given.traces; trace != NULL && *trace != NULL; trace++) {
        if (!axis_add(sweep->trace_axes, "--trace", *trace, error))
            return FALSE;
    }
    return command_parse_uint("--windows", given.window_count, MAX_RUNS, &sweep->window_count,
                              error) &&
           command_parse_uint("--seeds", given.seed_count, MAX_RUNS, &sweep->seed_count, error);
}

static gboolean read_options(Sweep *sweep, char **scenarios, GError **error)
{
    sweep->searches = given.minimize != NULL;
    sweep->figure = sweep->searches ? given.minimize : given.rank_by;
    sweep->bounds = given.bounds != NULL ? g_strjoinv(",", given.bounds) : g_strdup("");
    sweep->on_slurm = g_strcmp0(given.on, "slurm") == 0;
    choice_add(sweep->common, "--engine", given.engine);
    choice_add(sweep->common, "--duration", given.duration);
    choice_add(sweep->common, "--calibration", given.calibration);
    choice_add(sweep->common, "--resolution", given.resolution);

    if (given.on != NULL && !sweep->on_slurm && !g_str_equal(given.on, "local"))
        return spyhop_bad_input(error, "--on: no place '%s'; use local or slurm", given.on);
    for (char **path = scenarios; *path != NULL; path++) {
        if (!read_spaces(sweep, (Space){*path, .scenario_named = scenarios[1] != NULL}, error))
            return FALSE;
    }
    if (given.baseline != NULL &&
        !add_baseline(sweep, (Space){*scenarios, .scenario_named = scenarios[1] != NULL}, error))
        return FALSE;
    return world_of_engine(given.engine, error) != NULL && read_cases(sweep, error) &&
           command_parse_uint("--candidates", given.candidates, MAX_RUNS, &sweep->budget, error) &&
           command_parse_uint("--jobs", given.jobs, MAX_JOBS, &sweep->jobs, error) &&
           ranking_check_goal(sweep->figure, sweep->bounds, error);
}

/* Before any run is made. */
static gboolean check_csv(const Sweep *sweep, Store *store, GError **error)
{
    FOR_EACH_IN_TABLE (const char, path, sweep->input_paths) {
        if (given.csv != NULL && !output_check_input(given.csv, path, error))
            return FALSE;
    }
    return output_check(given.csv, OUTPUT_CSV, store, error);
}

static void log_progress(double done, double total)
{
    g_autofree char *text =
        g_strdup_printf("%.0f of %.0f runs%s", done, total,
                        given.minimize != NULL ? " of this round of the search" : "");

    progress_say(text);
}

static Status sweep_main(char **arguments, GError **error)
{
    g_autoptr(Sweep) sweep = sweep_new(child_program());

    if (command_wants_json())
        command_divert_output();
    if (!read_options(sweep, arguments, error) || !sweep_plan(sweep, error))
        return STATUS_BAD_INPUT;

    g_autoptr(Store) store =
        store_open(given.output != NULL ? given.output : LAUNCH_OUTPUT, STORE_CREATE, error);
    if (store == NULL || !check_csv(sweep, store, error))
        return STATUS_BAD_INPUT;

    sweep->progress = progress_has_terminal() ? progress_show : log_progress;
    gboolean whole = sweep_execute(sweep, store, error);
    progress_stop();
    return whole ? sweep_show(sweep, given.csv, error) : STATUS_BROKE;
}

const Command sweep_command = {
    .name = "sweep",
    .usage = "SCENARIO...",
    .summary = "Rank policies and settings over traces and seeds",
    .details = "VALUES is a list, or a range such as 0.5..0.9/0.1. Give the same command again to "
               "resume.\n\nExample:\n"
               "  spyhop sweep shop.xml --engine flow --trace load=may.csv,june.csv \\\n"
               "      --policy hpa,keda --policy ds2 --param target=0.5..0.9/0.1\n",
    .min_arguments = 1,
    .max_arguments = ANY_COUNT,
    .options = options,
    .shared_options = {output_options},
    .offers_json = TRUE,
    .run = sweep_main,
};
