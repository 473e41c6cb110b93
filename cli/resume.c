/* Starts a controller, and starts it again, by hand or after a fault. */
#include "cli/resume.h"

#include <errno.h>
#include <unistd.h>

#include "runtime/process/child.h"
#include "runtime/resumption.h"
#include "runtime/sites.h"

typedef struct {
    const Launch *launch;
    RuntimeOptions options;
    char *database;   /* absolute */
    SingleSite *site; /* or NULL */
} RealWorld;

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
    if (watch_settings.address != NULL)
        g_strv_builder_add_many(builder, "--watch-at", watch_settings.address, NULL);
    else if (watch_settings.wanted)
        g_strv_builder_add(builder, "--watch");

    g_auto(GStrv) argv = g_strv_builder_end(builder);
    command_restore_output();
    execv(argv[0], argv);
    g_printerr("spyhop: cannot start %s again: %s; resume the run with `spyhop run --resume`\n",
               argv[0], g_strerror(errno));
    _exit(STATUS_BROKE);
}

static gboolean run_for_real(const RunPlan *plan, void *data, GError **error)
{
    RealWorld *world = data;
    g_autofree char *journal = resume_journal_path(world->database, world->launch->run_id);
    RuntimeOptions options = world->options;

    options.journal = options.grace_ns > 0 || world->site != NULL ? journal : NULL;
    options.restart = restart;
    options.restart_data = world;
    if (world->site != NULL)
        return single_site_run(plan, world->site, &options, error);
    return runtime_run(plan, world->launch->scenario, &options, error);
}

Status resume_launch(Launch *launch, const RuntimeOptions *options, GError **error)
{
    g_autofree char *database = g_canonicalize_filename(launch->output, NULL);
    g_autoptr(SingleSite) site = NULL;
    g_autoptr(StartPoint) start = NULL;

    if ((options->site_name != NULL || options->peers_file != NULL) &&
        (site = single_site_new(launch->scenario, options, error)) == NULL)
        return STATUS_BAD_INPUT;
    if (options->from_checkpoint != NULL &&
        (start = start_point_open(options->from_checkpoint, launch->scenario, error)) == NULL)
        return STATUS_BAD_INPUT;
    if (options->resumption != NULL && !resumption_take_over(options->resumption, database, error))
        return STATUS_BAD_INPUT;

    RealWorld world = {launch, *options, database, site};
    world.options.start = start;
    launch->site = options->site_name;
    launch->speed = options->speed;
    return command_launch(launch, own_world, run_for_real, &world, error);
}

static gboolean check_settings(const LaunchSettings *given, GError **error)
{
    if (given->label || given->seed || given->duration || given->resolution || given->policy ||
        given->calibration || given->params || given->traces || given->sets)
        return spyhop_bad_input(error, "--resume: a run keeps the settings that it began with; "
                                       "give only --output, and change a policy with `ctl swap`");
    return TRUE;
}

Status resume_main(const char *which, GError **error)
{
    const char *output = launch_settings.output != NULL ? launch_settings.output : LAUNCH_OUTPUT;
    g_autofree char *database = g_canonicalize_filename(output, NULL);
    g_autoptr(Store) store =
        check_settings(&launch_settings, error) ? store_open(output, STORE_EXISTING, error) : NULL;
    g_autoptr(Run) run = store != NULL ? resume_find_run(store, database, which, error) : NULL;
    g_autofree char *journal = run != NULL ? resume_journal_path(database, run->id) : NULL;
    g_autoptr(Resumption) resumption = run != NULL ? resumption_open(journal, error) : NULL;

    if (resumption == NULL)
        return STATUS_BAD_INPUT;

    RuntimeOptions options = resumption_options(resumption);
    g_autoptr(Launch) launch =
        command_prepare(run->resolved, run->path, &(LaunchSettings){.output = database}, error);
    if (launch == NULL || !resume_check_inputs(store, run, launch, error) ||
        (options.site_name == NULL && !runtime_check(launch->scenario, &options, error)))
        return STATUS_BAD_INPUT;
    g_clear_pointer(&store, store_close);
    launch->run_id = run->id;
    launch->resumed_folder = resumption_folder(resumption);
    return resume_launch(launch, &options, error);
}
