/* `spyhop hunt`: searches for faults that break a scenario's expectations. */
#include "cli/hunt/hunt.h"

#include <glib/gstdio.h>
#include <unistd.h>

#include "analysis/invariant.h"
#include "base/quantity.h"
#include "base/suggest.h"
#include "cli/expect.h"
#include "orca/model/attributes.h"
#include "sim/sim.h"

#define DEFAULT_OUTPUT "finding.xml"
#define DEFAULT_BUDGET_NS (60 * NS_PER_S)
#define DEFAULT_FAULTS 3
#define DEFAULT_FACTOR 4
#define MOST_FAULTS 32
#define MOST_JOBS 4096
#define HIGHEST_FACTOR 1000

/* A trial may take so many times as long as the run without faults, and this much more. */
#define PATIENCE_FACTOR 100
#define PATIENCE_US ((gint64)30 * G_USEC_PER_SEC)

static struct {
    char *budget, *trials, *jobs, *engine, *search_seed;
    char *faults, *kinds, *from, *until, *longest, *factor;
    char **spared, **skipped;
    gboolean invariants_only, blind, tally;
} typed;

static const GOptionEntry options[] = {
    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &launch_settings.output,
     "Write a finding to this scenario file (" DEFAULT_OUTPUT ")", "FILE"},
    {"budget", 0, 0, G_OPTION_ARG_FILENAME, &typed.budget, "Search for this long (1m)", "D"},
    {"trials", 0, 0, G_OPTION_ARG_FILENAME, &typed.trials, "Stop after this many runs", "N"},
    {"jobs", 'j', 0, G_OPTION_ARG_FILENAME, &typed.jobs, "Run this many at once (one per core)",
     "N"},
    {"engine", 0, 0, G_OPTION_ARG_FILENAME, &typed.engine,
     "Move each tuple (the default), or only their rates", "tuple|flow"},
    {"faults", 0, 0, G_OPTION_ARG_FILENAME, &typed.faults, "Add at most this many faults (3)", "N"},
    {"kinds", 0, 0, G_OPTION_ARG_FILENAME, &typed.kinds,
     "Use only these kinds, such as crash,host-down (all)", "LIST"},
    {"from", 0, 0, G_OPTION_ARG_FILENAME, &typed.from, "Begin no fault before this (the warm-up)",
     "D"},
    {"until", 0, 0, G_OPTION_ARG_FILENAME, &typed.until,
     "Begin no fault after this (two thirds of the run)", "D"},
    {"longest", 0, 0, G_OPTION_ARG_FILENAME, &typed.longest,
     "Let no fault last longer (a tenth of the run)", "D"},
    {"factor", 0, 0, G_OPTION_ARG_FILENAME, &typed.factor,
     "Raise a load or slow a host by at most this (4)", "X"},
    {"spare", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &typed.spared,
     "Never strike this job, operator, host or site", "NAME"},
    {"skip", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &typed.skipped,
     "Leave out this expectation or invariant", "NAME"},
    {"invariants-only", 0, 0, G_OPTION_ARG_NONE, &typed.invariants_only,
     "Leave out all of the scenario's expectations", NULL},
    {"blind", 0, 0, G_OPTION_ARG_NONE, &typed.blind, "Strike at random times, without aiming",
     NULL},
    {"tally", 0, 0, G_OPTION_ARG_NONE, &typed.tally,
     "Go on after a finding, and count the runs that fail", NULL},
    {"search-seed", 0, 0, G_OPTION_ARG_FILENAME, &typed.search_seed,
     "Search another way through the same scenario (1)", "N"},
    {0},
};

static void clear_hunt(Hunt *hunt)
{
    progress_stop(&hunt->progress);
    pack_free(hunt->pack);
    g_clear_pointer(&hunt->root, orca_node_free);
    g_clear_pointer(&hunt->launch, launch_free);
    g_clear_pointer(&hunt->finding, g_array_unref);
    g_ptr_array_unref(hunt->bounds.weapons);
    g_free(hunt->failure.message);
    g_free(hunt->excuse);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Hunt, clear_hunt)

static gboolean read_duration(const char *option, const char *text, int64_t least_ns, int64_t *ns,
                              GError **error)
{
    if (text == NULL)
        return TRUE;
    if (!quantity_parse_duration(text, ns, error)) {
        g_prefix_error(error, "%s: ", option);
        return FALSE;
    }
    return *ns >= least_ns ||
           spyhop_bad_input(error, "%s: %s is too short; use 1ms or more", option, text);
}

static gboolean read_count(const char *option, const char *text, guint64 least, guint64 most,
                           guint64 *count, GError **error)
{
    return text == NULL || command_parse_count(option, text, least, most, count, error);
}

static gboolean check_among(const char *option, const char *what, char **words, GPtrArray *known,
                            GError **error)
{
    g_ptr_array_add(known, NULL);
    for (; words != NULL && *words != NULL; words++) {
        if (g_strv_contains((const char *const *)known->pdata, *words))
            continue;

        g_autofree char *fix = suggest_fix(*words, (const char *const *)known->pdata);
        return spyhop_bad_input(error, "%s: no %s '%s'; %s", option, what, *words, fix);
    }
    return TRUE;
}

static gboolean choose_weapons(Hunt *hunt, GError **error)
{
    g_auto(GStrv) wanted = orca_split_words(typed.kinds);
    g_autoptr(GPtrArray) known = g_ptr_array_new();

    for (const Weapon *weapon = hunt_arsenal; weapon->weight > 0; weapon++) {
        const char *element = orca_fault_types[weapon->kind].element;

        if (weapon->applies != NULL && !weapon->applies(hunt->launch->scenario))
            continue;
        g_ptr_array_add(known, (char *)element);
        if (wanted == NULL || g_strv_contains((const char *const *)wanted, element))
            g_ptr_array_add(hunt->bounds.weapons, (Weapon *)weapon);
    }
    return check_among("--kinds", "kind of fault for this scenario is called", wanted, known,
                       error) &&
           (hunt->bounds.weapons->len > 0 ||
            spyhop_bad_input(error, "--kinds: the list is empty; name one, such as crash"));
}

static gboolean check_skipped(const Scenario *scenario, GError **error)
{
    g_autoptr(GPtrArray) known = g_ptr_array_new();

    for (guint i = 0; i < scenario->expectations->len; i++)
        g_ptr_array_add(known, (char *)expect_name(
                                   &g_array_index(scenario->expectations, ScenarioExpectation, i)));
    for (const char *const *name = invariant_names(); *name != NULL; name++)
        g_ptr_array_add(known, (char *)*name);
    return check_among("--skip", "expectation or invariant", typed.skipped, known, error);
}

/* Only a run shows what its jobs are called. */
static gboolean check_spared(const Scenario *scenario, const Outcome *baseline, GError **error)
{
    g_autoptr(GPtrArray) known = g_ptr_array_new();

    for (guint i = 0; i < scenario->graphs->len; i++) {
        const OrcaGraph *graph = scenario->graphs->pdata[i];

        for (uint32_t v = 0; v < graph->vertex_count; v++)
            g_ptr_array_add(known, graph->vertices[v].name);
    }
    for (guint i = 0; i < scenario->setup->sites->len; i++) {
        const OrcaSiteSpec *site = &g_array_index(scenario->setup->sites, OrcaSiteSpec, i);

        g_ptr_array_add(known, site->name);
        for (guint h = 0; h < site->hosts->len; h++)
            g_ptr_array_add(known, g_array_index(site->hosts, OrcaHostSpec, h).name);
    }
    for (guint i = 0; i < baseline->seats->len; i++) {
        const char *interned = g_array_index(baseline->seats, Spell, i).victim.job;

        if (!g_ptr_array_find(known, interned, NULL))
            g_ptr_array_add(known, (char *)interned);
    }
    return check_among("--spare", "job, operator, host or site", typed.spared, known, error);
}

static gboolean read_options(Hunt *hunt, GError **error)
{
    const int64_t least_ns = NS_PER_S / 1000;
    Bounds *bounds = &hunt->bounds;
    int64_t budget_ns = typed.trials != NULL ? NEVER_NS : DEFAULT_BUDGET_NS;
    guint64 faults = DEFAULT_FAULTS;
    guint64 jobs = g_get_num_processors();
    guint64 seed = 1;

    bounds->from_ns = hunt->launch->scenario->setup->warmup_ns;
    if (!read_duration("--budget", typed.budget, least_ns, &budget_ns, error) ||
        !read_duration("--from", typed.from, 0, &bounds->from_ns, error) ||
        !read_duration("--until", typed.until, least_ns, &bounds->until_ns, error) ||
        !read_duration("--longest", typed.longest, least_ns, &bounds->longest_ns, error) ||
        !read_count("--faults", typed.faults, 1, MOST_FAULTS, &faults, error) ||
        !read_count("--jobs", typed.jobs, 1, MOST_JOBS, &jobs, error) ||
        !read_count("--trials", typed.trials, 1, G_MAXINT64, &hunt->most_trials, error) ||
        !read_count("--search-seed", typed.search_seed, 0, G_MAXUINT64, &seed, error))
        return FALSE;
    if (typed.factor != NULL && !(quantity_parse_number(typed.factor, &bounds->factor, NULL) &&
                                  bounds->factor > 1 && bounds->factor <= HIGHEST_FACTOR))
        return spyhop_bad_input(error,
                                "--factor: '%s' is out of range; use a number above 1, up to %d",
                                typed.factor, HIGHEST_FACTOR);

    /* A fault at time 0 would fail the first submissions, which every run needs. */
    bounds->from_ns = MAX(bounds->from_ns, typed.from != NULL ? 0 : least_ns);
    bounds->most_faults = (guint)faults;
    hunt->jobs = (guint)jobs;
    hunt->deadline_us = hunt->began_us + budget_ns / 1000;
    hunt->stream = draw_fork(draw_stream(hunt->launch->scenario->setup->seed, "", "hunt"), seed);
    return choose_weapons(hunt, error) && check_skipped(hunt->launch->scenario, error);
}

static gboolean check_output(const char *path, const Scenario *scenario, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path);
    GStatBuf output;
    GStatBuf input;

    if (*path == '\0' || g_file_test(path, G_FILE_TEST_IS_DIR) || g_access(folder, W_OK) != 0)
        return spyhop_bad_input(error, "%s: cannot write there; name a file in a folder of yours",
                                path);
    if (g_stat(path, &output) != 0)
        return TRUE;
    for (guint i = 0; i < scenario->files->len; i++) {
        if (g_stat(g_array_index(scenario->files, ScenarioFile, i).path, &input) == 0 &&
            input.st_dev == output.st_dev && input.st_ino == output.st_ino)
            return spyhop_bad_input(error, "%s: the hunt reads this file; name another with -o",
                                    path);
    }

    g_autofree char *text = NULL;
    if (!S_ISREG(output.st_mode) ||
        (output.st_size > 0 &&
         (!g_file_get_contents(path, &text, NULL, NULL) || strstr(text, FINDING_MARK) == NULL)))
        return spyhop_bad_input(error,
                                "%s: it is there already, and is not a finding; remove it, "
                                "or name another with -o",
                                path);
    return TRUE;
}

typedef struct {
    const Hunt *hunt;
    Outcome *outcome;
} Baseline;

static char *plain_scenario(void *data, G_GNUC_UNUSED guint index)
{
    return scenario_format(((Baseline *)data)->hunt->root);
}

static gboolean hear_baseline(void *data, G_GNUC_UNUSED guint index, Outcome *outcome)
{
    ((Baseline *)data)->outcome = outcome;
    return TRUE;
}

static Outcome *run_baseline(Hunt *hunt, GError **error)
{
    Baseline baseline = {hunt, NULL};
    Chase chase = {1, plain_scenario, hear_baseline, &baseline, hunt->deadline_us, G_MAXINT64};
    gint64 began_us = g_get_monotonic_time();
    gboolean sound = pack_run(hunt->pack, &chase, error);
    g_autoptr(Outcome) outcome = baseline.outcome;

    hunt->patience_us = PATIENCE_US + PATIENCE_FACTOR * (g_get_monotonic_time() - began_us);
    if (sound && outcome == NULL)
        spyhop_run_broke(error,
                         "%s: not one run came to its end; raise --budget, shorten "
                         "--duration, or use --engine flow",
                         hunt->launch->path);
    else if (sound && outcome->excuse != NULL)
        spyhop_bad_input(error, "%s", outcome->excuse);
    else if (sound)
        return g_steal_pointer(&outcome);
    return NULL;
}

/* An invariant that the scenario breaks by itself is taken to be broken on purpose. */
static void judge_baseline(Hunt *hunt, const Outcome *baseline)
{
    const Failure *own = NULL;

    for (guint i = baseline->failures->len; i-- > 0;) {
        const Failure *failure = &g_array_index(baseline->failures, Failure, i);

        if (failure->expectation < hunt->own_count || failure->expectation == FAILURE_BROKE) {
            own = failure;
        } else {
            g_printerr("note: left out, because it fails without any fault added: %s\n",
                       failure->message);
            hunt_drop_expectation(hunt, failure->expectation);
        }
    }
    if (own == NULL)
        return;
    hunt->finding = plan_new();
    hunt->failure = (Failure){own->expectation, g_strdup(own->message)};
    hunt->found_us = g_get_monotonic_time();
    hunt->minimal = TRUE;
}

static gboolean settle_bounds(Bounds *bounds, int64_t duration_ns, GError **error)
{
    if (bounds->until_ns < 0)
        bounds->until_ns = bounds->from_ns + (duration_ns - bounds->from_ns) / 3 * 2;
    if (bounds->longest_ns < 0)
        bounds->longest_ns = MAX(duration_ns / 10, NS_PER_S / 1000);
    bounds->until_ns = MIN(bounds->until_ns, duration_ns - 1);
    return bounds->from_ns <= bounds->until_ns ||
           spyhop_bad_input(error, "--from: it is after --until, or after the run's end; lower it");
}

static gboolean search_and_shrink(Hunt *hunt, GError **error)
{
    g_autoptr(Outcome) baseline = run_baseline(hunt, error);
    gint64 budget_us = hunt->deadline_us - hunt->began_us;

    if (baseline == NULL)
        return FALSE;
    judge_baseline(hunt, baseline);
    if (hunt->finding != NULL)
        return TRUE;
    if (!settle_bounds(&hunt->bounds, baseline->duration_ns, error) ||
        !check_spared(hunt->launch->scenario, baseline, error))
        return FALSE;

    if (typed.trials == NULL || typed.budget != NULL)
        progress_start(&hunt->progress, (double)budget_us);
    if (!hunt_search(hunt, g_steal_pointer(&baseline), error))
        return FALSE;
    progress_stop(&hunt->progress);
    hunt->deadline_us = MAX(hunt->deadline_us, g_get_monotonic_time() + budget_us / 2);
    return hunt->finding == NULL || hunt_shrink(hunt, error);
}

static Status run(char **arguments, GError **error)
{
    const char *engine = typed.engine != NULL ? typed.engine : sim_engine_names()[0];
    const char *path = launch_settings.output != NULL ? launch_settings.output : DEFAULT_OUTPUT;
    g_auto(Hunt) hunt = {
        .bounds = {.weapons = g_ptr_array_new(),
                   .until_ns = -1,
                   .longest_ns = -1,
                   .factor = DEFAULT_FACTOR,
                   .spared = typed.spared},
        .blind = typed.blind,
        .tallies = typed.tally,
        .most_trials = G_MAXUINT64,
        .began_us = g_get_monotonic_time(),
    };

    if (!launch_check_engine(engine, error))
        return STATUS_BAD_INPUT;
    hunt.launch = launch_prepare(arguments[0], &launch_settings, error);
    if (hunt.launch == NULL || !read_options(&hunt, error) ||
        !check_output(path, hunt.launch->scenario, error))
        return STATUS_BAD_INPUT;

    hunt_choose_expectations(&hunt, typed.skipped, typed.invariants_only);
    hunt.pack = pack_new(hunt.jobs, hunt.launch->path, engine, error);
    if (hunt.pack == NULL || !search_and_shrink(&hunt, error))
        return STATUS_BROKE;

    hunt_print(&hunt, path, engine);
    if (hunt.finding != NULL)
        return hunt_write_finding(&hunt, path, engine, error) ? STATUS_UNMET : STATUS_BROKE;
    if (pack_interrupted())
        spyhop_run_broke(error, "%s: the hunt was interrupted", arguments[0]);
    else if (hunt.trials == hunt.excused)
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
    .shared_options = {launch_scenario_options},
    .offers_json = TRUE,
    .run = run,
};
