/* Finds a run whose controller has died and launches it again, by hand or after a fault. */
#include "cli/resume.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "analysis/run.h"
#include "base/quantity.h"
#include "cli/provenance.h"
#include "cli/report/watch.h"
#include "runtime/process/child.h"
#include "runtime/resumption.h"

/* For the new controller to start and to replay its journal. */
#define SPARE_GRACE_NS (30 * NS_PER_S)

/* A drawn outage is as good as never this many times its mean. */
#define LONGEST_DRAW 20
#define LONGEST_GRACE_NS (NS_PER_S * 86400 * 365)

typedef struct {
    const Launch *launch;
    RuntimeOptions options;
    Viewing viewing;
    char *database; /* absolute */
    int output;     /* the standard output, before anything diverts it */
} RealWorld;

int64_t resume_needed_grace_ns(const Scenario *scenario, double speed)
{
    const GArray *faults = scenario->setup->faults;
    double grace_ns = 0;

    for (guint i = 0; i < faults->len; i++) {
        const OrcaFaultSpec *fault = &g_array_index(faults, OrcaFaultSpec, i);
        double longest = fault->duration.kind == DISTRIBUTION_CONSTANT ? 1 : LONGEST_DRAW;

        if (fault->kind == ORCA_FAULT_CONTROLLER_CRASH)
            grace_ns = MAX(grace_ns, longest * distribution_mean_ns(&fault->duration) / speed +
                                         (double)SPARE_GRACE_NS);
    }
    return (int64_t)MIN(grace_ns, (double)LONGEST_GRACE_NS);
}

static char *journal_of(const char *database, int64_t run_id)
{
    return g_strdup_printf("%s.runs/%" G_GINT64_FORMAT ".journal", database, run_id);
}

/* Nothing of the controller survives but its process id, so whoever waits for the run still does.
 */
static void restart(void *data)
{
    const RealWorld *world = data;
    g_autofree char *number = g_strdup_printf("%" G_GINT64_FORMAT, world->launch->run_id);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

    g_strv_builder_add_many(builder, child_program(), "run", "--resume", "--output",
                            world->database, number, NULL);
    if (command_wants_json())
        g_strv_builder_add(builder, "--json");
    if (world->viewing.address != NULL)
        g_strv_builder_add_many(builder, "--watch-at", world->viewing.address, NULL);
    else if (world->viewing.wanted)
        g_strv_builder_add(builder, "--watch");

    g_auto(GStrv) argv = g_strv_builder_end(builder);
    dup2(world->output, STDOUT_FILENO);
    execv(argv[0], argv);
    g_printerr("spyhop: cannot start %s again: %s; resume the run with `spyhop run --resume`\n",
               argv[0], g_strerror(errno));
    _exit(STATUS_BROKE);
}

static gboolean run_for_real(const RunPlan *plan, void *data, GError **error)
{
    RealWorld *world = data;
    g_autofree char *journal = journal_of(world->database, world->launch->run_id);
    RuntimeOptions options = world->options;

    options.journal = options.grace_ns > 0 ? journal : NULL;
    options.restart = restart;
    options.restart_data = world;
    return runtime_run(plan, world->launch->scenario, &options, error);
}

Status resume_launch(Launch *launch, const RuntimeOptions *options, Viewing viewing, GError **error)
{
    g_autofree char *database = g_canonicalize_filename(launch->output, NULL);
    RealWorld world = {launch, *options, viewing, database,
                       fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)};

    launch->journal = TRUE;
    launch->speed = options->speed;

    Status status =
        watch_launch(viewing.wanted, viewing.address, launch, "real", run_for_real, &world, error);
    close(world.output);
    return status;
}

static gboolean has_journal(const char *database, const Run *run)
{
    g_autofree char *journal = journal_of(database, run->id);

    return g_str_equal(run->world, "real") && !run_is_complete(run) &&
           g_file_test(journal, G_FILE_TEST_EXISTS);
}

static Run *find_run(Store *store, const char *database, const char *which, GError **error)
{
    gboolean is_path = which != NULL && g_file_test(which, G_FILE_TEST_IS_REGULAR);
    g_autofree char *path = is_path ? g_canonicalize_filename(which, NULL) : NULL;
    g_autoptr(GPtrArray) runs =
        runs_find(store, (char *[]){is_path ? NULL : (char *)which, NULL}, error);

    for (guint i = runs != NULL ? runs->len : 0; i > 0; i--) {
        const Run *run = g_ptr_array_index(runs, i - 1);

        if (has_journal(database, run) && (path == NULL || g_str_equal(path, run->path)))
            return g_ptr_array_steal_index(runs, i - 1);
    }
    if (runs != NULL)
        spyhop_bad_input(error,
                         "%s: no such run can be resumed; that takes one that was started with "
                         "--grace, and that has not ended",
                         store_path(store));
    return NULL;
}

/* A policy may have changed: that is found out, and handled, when it retakes its steps. */
static gboolean check_inputs(Store *store, const Run *run, const Launch *launch, GError **error)
{
    g_autoptr(GPtrArray) changed = provenance_changes(store, run->id, launch);

    for (guint i = 0; i < changed->len; i++)
        if (!g_str_has_prefix(changed->pdata[i], "policy "))
            return spyhop_bad_input(error,
                                    "%s has changed since the run began; put it back, and resume "
                                    "again",
                                    (const char *)changed->pdata[i]);
    return store_check(store, error);
}

static gboolean check_settings(const LaunchSettings *given, GError **error)
{
    if (given->label || given->seed || given->duration || given->resolution || given->policy ||
        given->calibration || given->params || given->traces || given->sets)
        return spyhop_bad_input(error, "--resume: a run keeps the settings that it began with; "
                                       "give only --output, and change a policy with `ctl swap`");
    return TRUE;
}

Status resume_main(const char *which, Viewing viewing, GError **error)
{
    const char *output = launch_settings.output != NULL ? launch_settings.output : LAUNCH_OUTPUT;
    g_autofree char *database = g_canonicalize_filename(output, NULL);
    g_autoptr(Store) store =
        check_settings(&launch_settings, error) ? store_open(output, STORE_EXISTING, error) : NULL;
    g_autoptr(Run) run = store != NULL ? find_run(store, database, which, error) : NULL;
    g_autofree char *journal = run != NULL ? journal_of(database, run->id) : NULL;
    g_autoptr(Resumption) resumption = run != NULL ? resumption_open(journal, error) : NULL;

    if (resumption == NULL)
        return STATUS_BAD_INPUT;

    RuntimeOptions options = resumption_options(resumption);
    g_autoptr(Launch) launch =
        launch_prepare_text(run->resolved, run->path, &(LaunchSettings){.output = database}, error);
    if (launch == NULL || !check_inputs(store, run, launch, error) ||
        !runtime_check(launch->scenario, &options, error) ||
        !resumption_take_over(resumption, database, error))
        return STATUS_BAD_INPUT;
    g_clear_pointer(&store, store_close);
    launch->run_id = run->id;
    launch->resumed_folder = resumption_folder(resumption);
    return resume_launch(launch, &options, viewing, error);
}
