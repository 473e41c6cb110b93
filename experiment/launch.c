/* Runs a prepared launch in a world, and stores how it ended. */
#include "experiment/launch.h"

#include "analysis/calibrated_range.h"
#include "base/quantity.h"
#include "experiment/expect.h"
#include "experiment/provenance.h"

volatile sig_atomic_t launch_interrupted;

static void note_interruption(int number)
{
    launch_interrupted = number;
}

void launch_catch_signal(int number, unsigned flags)
{
    sigaction(number, &(struct sigaction){.sa_handler = note_interruption, .sa_flags = (int)flags},
              NULL);
}

/* A second signal of a kind ends the process at once. One that the caller ignores, as nohup does,
 * stays ignored; but a shell ignores SIGINT for all background jobs, which users still send. */
static void listen_for_signals(void)
{
    struct sigaction hangup;

    launch_catch_signal(SIGINT, SA_RESETHAND | SA_RESTART);
    launch_catch_signal(SIGTERM, SA_RESETHAND | SA_RESTART);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler == SIG_DFL)
        launch_catch_signal(SIGHUP, SA_RESETHAND | SA_RESTART);
}

static void show_progress(const Launch *launch, int64_t now_ns)
{
    int64_t duration_ns = launch->plan.setup->duration_ns;

    if (launch->progress != NULL && !orca_setup_is_endless(launch->plan.setup))
        launch->progress((double)now_ns, duration_ns < NEVER_NS ? (double)duration_ns : 0);
}

static gboolean report_progress(const RunPlan *plan, int64_t now_ns, GError **error)
{
    Launch *launch = plan->data;

    if (!writer_advance(launch->writer, now_ns, error))
        return FALSE;
    show_progress(launch, now_ns);
    if (!launch_interrupted)
        return TRUE;

    launch->was_stopped = TRUE;

    g_autofree char *when = quantity_format_roughly(ns_to_seconds(now_ns));
    return spyhop_run_broke(error,
                            "%s: run %" G_GINT64_FORMAT " was interrupted after %s of its "
                            "scenario; its results so far are stored",
                            launch->output, launch->run_id, when);
}

static void record_input(const RunPlan *plan, const char *orchestrator, int64_t now_ns,
                         const OrcaNotice *notice)
{
    input_writer_add(writer_inputs(((Launch *)plan->data)->writer), orchestrator, now_ns, notice);
}

/* None, unless the run is resumed. */
static GHashTable *described_applications(Store *store, int64_t run_id)
{
    GHashTable *names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(Query) row = store_query(store, "described_applications", CELLS(cell_int(run_id)));

    while (query_next(row))
        g_hash_table_add(names, g_strdup(query_text(row, 0)));
    return names;
}

/* A policy can add an application, or give one the params that it lacked. */
static void describe_job(const RunPlan *plan, OrcaGraph *graph)
{
    provenance_write_graph(plan->data, graph);
}

/* Never an existing folder: a deleted database's files must not reach a new run. */
static char *choose_folder(const Store *store, int64_t run_id)
{
    g_autofree char *database = g_canonicalize_filename(store_path(store), NULL);
    g_autofree char *plain = g_strdup_printf("%s.runs/%" G_GINT64_FORMAT, database, run_id);
    char *folder = g_strdup(plain);

    for (guint attempt = 2; g_file_test(folder, G_FILE_TEST_EXISTS); attempt++) {
        g_free(folder);
        folder = g_strdup_printf("%s-%u", plain, attempt);
    }
    return folder;
}

static RunWriter *begin(const Launch *launch, Store *store, const char *world_name, GError **error)
{
    g_autofree char *policy = provenance_policy_name(launch);
    RunHeading heading = {.setup = launch->scenario->setup,
                          .world = world_name,
                          .policy = policy,
                          .label = launch->label,
                          .path = launch->path,
                          .resolved = launch->scenario->resolved,
                          .speed = launch->speed,
                          .resumes = launch->resumed_folder != NULL ? launch->run_id : 0,
                          .site = launch->site,
                          .resolution = launch->resolution};
    return writer_begin(store, &heading, error);
}

static gboolean evaluate(Launch *launch, Store *store, GError **error)
{
    if (isnan(launch->speed))
        calibrated_range_warn(store, launch->run_id, launch->scenario->graphs,
                              launch->plan.recorder);
    if (launch->site == NULL)
        expect_evaluate(launch->scenario, store, launch->run_id, writer_batch(launch->writer));
    return store_check(store, error);
}

static gboolean finish(Launch *launch, Store *store, GError *failure, GError **error)
{
    const char *folder = launch->plan.folder;
    if (!g_file_test(folder, G_FILE_TEST_EXISTS))
        folder = NULL;

    writer_drain(launch->writer, failure == NULL ? &failure : NULL);
    if (failure == NULL && evaluate(launch, store, &failure) &&
        writer_end(launch->writer, "complete", NULL, folder, &failure))
        return TRUE;

    writer_end(launch->writer, launch_interrupted ? "interrupted" : "failed", failure->message,
               folder, NULL);
    g_propagate_error(error, failure);
    return FALSE;
}

gboolean launch_run(Launch *launch, Store *store, const World *world, WorldRun run, void *data,
                    GError **error)
{
    gboolean is_endless = orca_setup_is_endless(launch->plan.setup);

    listen_for_signals();
    g_autoptr(RunWriter) writer = begin(launch, store, world->name, error);
    if (writer == NULL)
        return FALSE;

    launch->writer = writer;
    launch->run_id = writer_run_id(writer);
    g_autofree char *folder = launch->resumed_folder != NULL ? g_strdup(launch->resumed_folder)
                                                             : choose_folder(store, launch->run_id);
    launch->plan.folder = folder;
    launch->plan.recorder = writer_recorder(writer);
    launch->plan.progress = report_progress;
    launch->plan.record_input =
        launch->records_inputs || (!world->simulated && !is_endless) ? record_input : NULL;
    launch->plan.job_added = describe_job;
    launch->described = described_applications(store, launch->run_id);
    provenance_write(launch);

    show_progress(launch, 0);
    GError *failure = NULL;
    if (writer_advance(writer, 0, &failure))
        run(&launch->plan, data, &failure);
    if (is_endless && launch->was_stopped)
        g_clear_error(&failure);

    gboolean complete = finish(launch, store, failure, error);
    launch->writer = NULL;
    launch->plan.folder = NULL;
    launch->plan.recorder = NULL;
    launch->plan.record_input = NULL;
    launch->plan.job_added = NULL;
    g_clear_pointer(&launch->described, g_hash_table_unref);
    return complete;
}

gboolean launch_simulate(Launch *launch, Store *store, const World *world, GError **error)
{
    return launch_run(launch, store, world, world->run, (void *)world->name, error);
}
