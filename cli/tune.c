/* `spyhop tune`: reads the question, makes twins of manifests, and tunes each scenario. */
#include <errno.h>
#include <glib/gstdio.h>

#include "base/order.h"
#include "base/quantity.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "cli/tune_view.h"
#include "cli/twin_make.h"
#include "runtime/process/child.h"
#include "scenarios/loader/manifests.h"

#define MAX_JOBS 10000
#define DEFAULT_KEEP "99.5%"
#define DEFAULT_BUDGET_NS (120 * NS_PER_S)
#define DEFAULT_DAYS "30"

static LaunchSettings settings;
static TwinSettings twin_settings;

static struct {
    char *today;
    char *objective;
    char *keep;
    char *budget;
    char *patch;
    char *jobs;
} given;

static const GOptionEntry options[] = {
    TEXT_OPTION("objective", &given.objective, "The latency to keep (the scenario's, else 1m)",
                "D"),
    TEXT_OPTION("keep", &given.keep, "For this share of the time (" DEFAULT_KEEP ")", "PERCENT"),
    TEXT_OPTION("budget", &given.budget, "Take about this much wall time (2m)", "D"),
    TEXT_OPTION("patch", &given.patch, "Write the changed manifests here", "FILE"),
    TEXT_OPTION("today", &given.today, "Your present policy or manifest, if not the scenario's",
                "NAME|FILE"),
    TEXT_OPTION("policy", &settings.policy, "Search these policies, instead of today's",
                "NAME|FILE,..."),
    LIST_OPTION("param", &settings.params, "Try only these values of a param", "KEY=VALUES"),
    LIST_OPTION("trace", &settings.traces, "As for sim", "NAME=FILE"),
    LIST_OPTION("set", &settings.sets, "As for sim", "NAME.ATTRIBUTE=VALUE"),
    TEXT_OPTION("seed", &settings.seed, "As for sim", "N"),
    TEXT_OPTION("duration", &settings.duration, "As for sim", "D"),
    TEXT_OPTION("calibration", &settings.calibration, "As for sim", "FILE"),
    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &settings.output,
     "Add the runs to this database (" LAUNCH_OUTPUT ")", "DB"},
    {"jobs", 'j', 0, G_OPTION_ARG_FILENAME, &given.jobs, "Trials at a time (one per core)", "N"},
    {0},
};

static const GOptionEntry twin_options[] = {
    TEXT_OPTION("prometheus", &twin_settings.prometheus,
                "Read the history of the manifests' workloads here", "URL"),
    TEXT_OPTION("days", &twin_settings.days, "Of history (" DEFAULT_DAYS ")", "N"),
    TEXT_OPTION("from", &twin_settings.from, "As for twin", "DATE"),
    TEXT_OPTION("to", &twin_settings.to, "As for twin", "DATE"),
    TEXT_OPTION("step", &twin_settings.step, "As for twin", "D"),
    TEXT_OPTION("price", &twin_settings.price, "Of a pod or a TaskManager, like 0.04/h", "PRICE"),
    TEXT_OPTION("restart", &twin_settings.restart, "As for twin", "D"),
    TEXT_OPTION("cost", &twin_settings.cost, "As for twin", "D"),
    TEXT_OPTION("namespace", &twin_settings.namespace, "As for twin", "NAME"),
    TEXT_OPTION("group", &twin_settings.group, "As for twin", "NAME"),
    LIST_OPTION("query", &twin_settings.queries, "As for twin", "NAME=PROMQL"),
    TEXT_OPTION("plan", &twin_settings.plan, "As for twin", "FILE"),
    TEXT_OPTION("slots", &twin_settings.slots, "As for twin", "N"),
    TEXT_OPTION("boot", &twin_settings.boot, "As for twin", "D"),
    PROMETHEUS_OPTIONS,
    {0},
};

static gboolean parse_keep(const char *text, double *allowed, GError **error)
{
    g_autofree char *number = g_strndup(text, strcspn(text, "%"));
    double percent = 0;

    if (!g_str_has_suffix(text, "%") || !quantity_parse_number(number, &percent, NULL) ||
        percent < 50 || percent > 100)
        return spyhop_bad_input(
            error, "--keep: '%s' is no share from 50%% to 100%%; write it like 99.5%%", text);
    *allowed = round((100 - percent) * 1e9) / 1e11;
    return TRUE;
}

static gboolean check_arguments(char **arguments, GError **error)
{
    for (char **path = arguments; *path != NULL; path++) {
        if (scenario_is_manifest(*path) && twin_settings.prometheus == NULL)
            return spyhop_bad_input(error,
                                    "%s: a manifest does not say what its load is; add "
                                    "--prometheus URL, or give a scenario and --today %s",
                                    *path, *path);
        if (!scenario_is_manifest(*path) && twin_settings.prometheus != NULL)
            return spyhop_bad_input(
                error, "%s: with --prometheus, give manifests that end in .yaml", *path);
    }
    for (const GOptionEntry *option = twin_options; option->long_name != NULL; option++) {
        if (twin_settings.prometheus == NULL && *(void **)option->arg_data != NULL)
            return spyhop_bad_input(
                error, "--%s: it is for a manifest's history; add --prometheus, or leave it out",
                option->long_name);
    }
    if (arguments[1] != NULL && (twin_settings.group != NULL || twin_settings.plan != NULL ||
                                 twin_settings.queries != NULL))
        return spyhop_bad_input(error, "--group, --plan and --query are of one job; make each twin "
                                       "with `spyhop twin`, and tune those");
    return TRUE;
}

static gboolean read_question(TuneQuestion *question, GError **error)
{
    int64_t budget_ns = DEFAULT_BUDGET_NS;

    *question = (TuneQuestion){child_program(), .settings = settings, .today = given.today,
                               .objective = given.objective, .report = progress_say};
    if (!parse_keep(given.keep != NULL ? given.keep : DEFAULT_KEEP, &question->allowed, error) ||
        !command_parse_duration("--budget", given.budget, &budget_ns, error))
        return FALSE;
    question->budget_s = ns_to_seconds(MIN(budget_ns, NEVER_NS / 2));
    return command_parse_uint("--jobs", given.jobs, MAX_JOBS, &question->jobs, error);
}

/* Beside the database, whose runs need it. An earlier twin is never replaced. */
static char *choose_twin_path(const char *manifest, GError **error)
{
    g_autofree char *folder = g_strconcat(settings.output, ".twins", NULL);
    g_autofree char *file = g_path_get_basename(manifest);
    g_autofree char *stem = strchr(file, '#') != NULL
                                ? g_strdup(strchr(file, '#') + 1)
                                : g_strndup(file, (gsize)(strrchr(file, '.') - file));
    char *path = g_strdup_printf("%s/%s.xml", folder, stem);

    for (guint attempt = 2; g_file_test(path, G_FILE_TEST_EXISTS); attempt++) {
        g_free(path);
        path = g_strdup_printf("%s/%s-%u.xml", folder, stem, attempt);
    }
    if (g_mkdir(folder, 0777) != 0 && errno != EEXIST) {
        spyhop_bad_input(error, "%s: %s; name a database in a folder of yours", folder,
                         g_strerror(errno));
        g_clear_pointer(&path, g_free);
    }
    return path;
}

static gboolean make_twin(const char *manifest, TuneQuestion *question, GPtrArray *paths,
                          GError **error)
{
    char *path = choose_twin_path(manifest, error);
    TwinSettings wanted = twin_settings;

    if (path == NULL)
        return FALSE;
    g_ptr_array_add(paths, path);
    if (wanted.days == NULL && wanted.from == NULL)
        wanted.days = DEFAULT_DAYS;
    progress_say("reading the history");

    g_autoptr(Twin) twin = twin_of_manifest(manifest, &wanted, path, error);
    if (twin == NULL)
        return FALSE;
    progress_stop();
    FOR_EACH (const char, warning, twin->warnings)
        fprintf(stderr, "Warning: %s\n", warning);
    question->path = path;
    question->twin_error =
        twin->replay.twin.replica_seconds / twin->replay.history.replica_seconds - 1;
    return TRUE;
}

static gboolean check_patch(const Tuning *tuning, const char *argument, GError **error)
{
    if (given.patch == NULL)
        return TRUE;
    if (!tuning_has_manifest(tuning))
        return spyhop_bad_input(
            error,
            "--patch: no policy that is searched is a manifest; give yours with --today FILE.yaml");
    for (const char *const *input = tuning_inputs(tuning); *input != NULL; input++) {
        if (!output_check_input(given.patch, *input, error))
            return FALSE;
    }
    return output_check_input(given.patch, argument, error) &&
           output_check(given.patch, OUTPUT_PATCH, NULL, error);
}

static gboolean prepare(char **arguments, GPtrArray *tunings, GPtrArray *paths, GError **error)
{
    gint64 began_us = g_get_monotonic_time();
    guint count = g_strv_length(arguments);
    g_autofree TuneQuestion *questions = g_new(TuneQuestion, count);

    for (guint i = 0; i < count; i++) {
        if (!read_question(&questions[i], error))
            return FALSE;
        questions[i].path = arguments[i];
        if (twin_settings.prometheus != NULL &&
            !make_twin(arguments[i], &questions[i], paths, error))
            return FALSE;
    }
    for (guint i = 0; i < count; i++) {
        questions[i].budget_s /= count;
        questions[i].spent_s = (double)(g_get_monotonic_time() - began_us) / G_USEC_PER_SEC / count;

        Tuning *tuning = tuning_new(&questions[i], error);
        if (tuning == NULL)
            return FALSE;
        g_ptr_array_add(tunings, tuning);
        if (!check_patch(tuning, arguments[i], error))
            return FALSE;
    }
    return TRUE;
}

/* Costs in different units cannot be compared, so money comes first. */
static int compare_savings(const void *left, const void *right)
{
    const TuneAnswer *answers[] = {*(void *const *)left, *(void *const *)right};
    double rates[2];

    for (int i = 0; i < 2; i++)
        rates[i] = answer_advises_change(answers[i])
                       ? answers[i]->saving.mean / (double)(answers[i]->to_ns - answers[i]->from_ns)
                       : 0;
    if ((answers[0]->cost_kind == COST_MONEY) != (answers[1]->cost_kind == COST_MONEY))
        return answers[0]->cost_kind == COST_MONEY ? -1 : 1;
    return COMPARE(rates[1], rates[0]);
}

static gboolean answer_all(char **arguments, GPtrArray *tunings, GPtrArray *paths,
                           GPtrArray *answers, GError **error)
{
    if (!check_arguments(arguments, error) || !prepare(arguments, tunings, paths, error))
        return FALSE;

    g_autoptr(Store) store = store_open(settings.output, STORE_CREATE, error);
    if (store == NULL || !output_check(given.patch, OUTPUT_PATCH, store, error))
        return FALSE;
    FOR_EACH (Tuning, tuning, tunings) {
        const TuneAnswer *answer = tuning_run(tuning, store, error);

        if (answer == NULL)
            return FALSE;
        g_ptr_array_add(answers, (void *)answer);
    }
    g_ptr_array_sort(answers, compare_savings);
    return tune_save(answers, given.patch, store, error);
}

static Status tune_main(char **arguments, GError **error)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) tunings = g_ptr_array_new_with_free_func((GDestroyNotify)tuning_free);
    g_autoptr(GPtrArray) answers = g_ptr_array_new();
    Status status = STATUS_DONE;

    if (settings.output == NULL)
        settings.output = LAUNCH_OUTPUT;
    if (command_wants_json())
        command_divert_output();

    gboolean is_answered = answer_all(arguments, tunings, paths, answers, error);
    progress_stop();
    if (!is_answered)
        return STATUS_BROKE;
    (command_wants_json() ? tune_print_json : tune_print)(answers, given.patch);
    FOR_EACH (const TuneAnswer, answer, answers)
        status = answer->verdict == TUNE_UNMET ? STATUS_UNMET : status;
    return status;
}

const Command tune_command = {
    .name = "tune",
    .usage = "SCENARIO... | MANIFEST... --prometheus URL",
    .summary = "Find the cheapest settings that keep a latency objective",
    .details =
        "VALUES is one value, a list, or a range such as 0.5..0.9. Tune a scenario again to search "
        "on.\n\n"
        "Examples:\n"
        "  spyhop tune orders.xml --objective 1m --keep 99.5%\n"
        "  spyhop tune scaledobject.yaml --prometheus http://localhost:9090 --patch new.yaml\n",
    .min_arguments = 1,
    .max_arguments = ANY_COUNT,
    .options = options,
    .shared_options = {twin_options, output_options},
    .offers_json = TRUE,
    .run = tune_main,
};

static Status serve_trial(char **arguments, GError **error)
{
    return trial_serve(arguments[0], error) ? STATUS_DONE : STATUS_BROKE;
}

const Command tune_trial_command = {
    .name = TUNE_TRIAL,
    .usage = "FILE",
    .min_arguments = 1,
    .max_arguments = 1,
    .run = serve_trial,
};
