/* `spyhop hunt`: searches for faults that break a scenario's expectations. */
#include <glib/gstdio.h>
#include <unistd.h>

#include "base/each.h"
#include "base/quantity.h"
#include "cli/hunt_view.h"
#include "cli/launch.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "runtime/process/child.h"

#define DEFAULT_OUTPUT "finding.xml"
#define MAX_FAULTS 32
#define MAX_JOBS 4096
#define MAX_FACTOR 1000

static struct {
    char *budget, *trials, *jobs, *engine, *search_seed;
    char *faults, *kinds, *from, *until, *longest, *factor;
    char **spared, **skipped;
    gboolean invariants_only, blind, tally;
} typed;

static const GOptionEntry options[] = {
    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &launch_settings.output,
     "Write a finding to this scenario file (" DEFAULT_OUTPUT ")", "FILE"},
    TEXT_OPTION("budget", &typed.budget, "Search for this long (1m)", "D"),
    TEXT_OPTION("trials", &typed.trials, "Stop after this many runs", "N"),
    {"jobs", 'j', 0, G_OPTION_ARG_FILENAME, &typed.jobs, "Run this many at once (one per core)",
     "N"},
    TEXT_OPTION("engine", &typed.engine, "Move each tuple (the default), or only their rates",
                "tuple|flow"),
    TEXT_OPTION("faults", &typed.faults, "Add at most this many faults (3)", "N"),
    TEXT_OPTION("kinds", &typed.kinds, "Use only these kinds, such as crash,host-down (all)",
                "LIST"),
    TEXT_OPTION("from", &typed.from, "Begin no fault before this (the warm-up)", "D"),
    TEXT_OPTION("until", &typed.until, "Begin no fault after this (two thirds of the run)", "D"),
    TEXT_OPTION("longest", &typed.longest, "Let no fault last longer (a tenth of the run)",
                "D|forever"),
    TEXT_OPTION("factor", &typed.factor, "Raise a load or slow a host by at most this (4)", "X"),
    LIST_OPTION("spare", &typed.spared, "Never strike this job, operator, host or site", "NAME"),
    LIST_OPTION("skip", &typed.skipped, "Leave out this expectation or invariant", "NAME"),
    {"invariants-only", 0, 0, G_OPTION_ARG_NONE, &typed.invariants_only,
     "Leave out all of the scenario's expectations", NULL},
    {"blind", 0, 0, G_OPTION_ARG_NONE, &typed.blind,
     "Strike at random times, not near actions and failures", NULL},
    {"tally", 0, 0, G_OPTION_ARG_NONE, &typed.tally,
     "Go on after a finding, and count the runs that fail", NULL},
    TEXT_OPTION("search-seed", &typed.search_seed,
                "Search another way through the same scenario (1)", "N"),
    {0},
};

static gboolean read_duration(const char *option, const char *text, int64_t min_ns, int64_t *ns,
                              GError **error)
{
    if (text == NULL)
        return TRUE;
    if (!command_parse_duration(option, text, ns, error))
        return FALSE;
    return *ns >= min_ns ||
           spyhop_bad_input(error, "%s: %s is too short; use 1ms or more", option, text);
}

static gboolean read_options(Hunt *hunt, GError **error)
{
    Bounds *bounds = &hunt->bounds;

    hunt->kind_names = typed.kinds;
    hunt->skipped = typed.skipped;
    hunt->invariants_only = typed.invariants_only;
    hunt->blind = typed.blind;
    hunt->tallies = typed.tally;
    bounds->spared = typed.spared;
    bounds->lasting = g_strcmp0(typed.longest, "forever") == 0;
    if (typed.trials != NULL)
        hunt->budget_ns = NEVER_NS;
    if (!read_duration("--budget", typed.budget, HUNT_RESOLUTION_NS, &hunt->budget_ns, error) ||
        !read_duration("--from", typed.from, 0, &bounds->from_ns, error) ||
        !read_duration("--until", typed.until, HUNT_RESOLUTION_NS, &bounds->until_ns, error) ||
        !read_duration("--longest", bounds->lasting ? NULL : typed.longest, HUNT_RESOLUTION_NS,
                       &bounds->longest_ns, error) ||
        !command_parse_uint("--faults", typed.faults, MAX_FAULTS, &bounds->max_faults, error) ||
        !command_parse_uint("--jobs", typed.jobs, MAX_JOBS, &hunt->jobs, error) ||
        !command_parse_count("--trials", typed.trials, 1, G_MAXINT64, &hunt->max_trials, error) ||
        !command_parse_count("--search-seed", typed.search_seed, 0, G_MAXUINT64, &hunt->seed,
                             error))
        return FALSE;
    if (typed.factor != NULL && !(quantity_parse_number(typed.factor, &bounds->factor, NULL) &&
                                  bounds->factor > 1 && bounds->factor <= MAX_FACTOR))
        return spyhop_bad_input(error,
                                "--factor: '%s' is out of range; use a number above 1, up to %d",
                                typed.factor, MAX_FACTOR);
    return TRUE;
}

static gboolean check_output(const char *path, const Scenario *scenario, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path);

    if (*path == '\0' || g_file_test(path, G_FILE_TEST_IS_DIR) || g_access(folder, W_OK) != 0)
        return spyhop_bad_input(error, "%s: cannot write there; name a file in a folder of yours",
                                path);
    FOR_EACH_VALUE (const ScenarioFile, file, scenario->files) {
        if (!output_check_input(path, file->path, error))
            return FALSE;
    }
    return output_check(path, OUTPUT_FINDING, NULL, error);
}

static void note_left_out(const char *failure)
{
    g_printerr("note: left out, because it fails without any fault added: %s\n", failure);
}

static Status run(char **arguments, GError **error)
{
    const char *path = launch_settings.output != NULL ? launch_settings.output : DEFAULT_OUTPUT;
    const World *world = world_of_engine(typed.engine, error);
    Launch *launch =
        world != NULL ? command_prepare(NULL, arguments[0], &launch_settings, error) : NULL;
    g_autoptr(Hunt) hunt = launch != NULL ? hunt_new(launch, world, child_program()) : NULL;

    if (hunt == NULL || !read_options(hunt, error) || !check_output(path, launch->scenario, error))
        return STATUS_BAD_INPUT;

    hunt->on_left_out = note_left_out;
    hunt->progress = hunt->budget_ns < NEVER_NS ? progress_show : NULL;
    gboolean ok = hunt_run(hunt, error);
    progress_stop();
    if (!ok)
        return STATUS_BROKE;

    hunt_print(hunt, path);
    if (hunt->finding != NULL)
        return hunt_write_finding(hunt, path, error) ? STATUS_UNMET : STATUS_BROKE;
    if (launch_interrupted)
        spyhop_run_broke(error, "%s: the hunt was interrupted", arguments[0]);
    else if (hunt->trials == hunt->inconclusive)
        spyhop_run_broke(error,
                         "%s: no run with a fault came to its end; raise --budget, or use "
                         "--engine flow",
                         arguments[0]);
    return STATUS_DONE;
}

const Command hunt_command = {
    .name = "hunt",
    .usage = "SCENARIO",
    .summary = "Search for faults that break an expectation",
    .details =
        "It adds faults to the scenario until an <expect> or a built-in invariant fails, "
        "shrinks them to the fewest, and writes a scenario that fails the same way. The exit "
        "status is then 1. --spare, --skip, --param, --trace and --set may be repeated.\n\n"
        "Example:\n  spyhop hunt scenarios/autoscale.xml --budget 30s -o finding.xml\n",
    .min_arguments = 1,
    .max_arguments = 1,
    .options = options,
    .shared_options = {launch_scenario_options, output_options},
    .offers_json = TRUE,
    .run = run,
};

static Status serve_trials(char **arguments, GError **error)
{
    const World *world = world_of_engine(arguments[1], error);

    return world != NULL && hunt_serve_trials(arguments[0], world, command_divert_output(), error)
               ? STATUS_DONE
               : STATUS_BROKE;
}

const Command hunt_worker_command = {
    .name = HUNT_WORKER,
    .usage = "SCENARIO ENGINE",
    .min_arguments = 2,
    .max_arguments = 2,
    .run = serve_trials,
};
