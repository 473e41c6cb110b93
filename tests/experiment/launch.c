/* Launching, replaying and reporting a run, through the libraries and without the program. */
#include "experiment/launch.h"

#include "analysis/capacity.h"
#include "analysis/run.h"
#include "base/quantity.h"
#include "experiment/replay.h"
#include "orca/site/site.h"
#include "report/junit.h"
#include "report/prometheus.h"
#include "sim/sim.h"
#include "tests/support/trial.h"

/* 10 tuples a second for a minute, of 150 ms each: one replica cannot keep up. */
static const char shop[] =
    "<scenario name='shop' duration='1m'><hosts name='h' count='1' cores='8'/>"
    "<application name='A'><operator name='in' kind='Source' rate='10/s' arrivals='even'/>"
    "<operator name='out' kind='Sink' input='in' cost='150ms' max-parallelism='8'/></application>"
    "<orchestrator policy='ds2' poll='10s'/><expect summary='rescales' max='0'/></scenario>";

static Launch *prepare(const char *xml, const char *policy)
{
    g_autoptr(GError) error = NULL;
    Launch *launch =
        launch_prepare_text(xml, "test.xml", &(LaunchSettings){.policy = (char *)policy}, &error);

    g_assert_no_error(error);
    return launch;
}

static Run *simulate(Store *store)
{
    g_autoptr(Launch) launch = prepare(shop, NULL);

    launch->records_inputs = TRUE;
    g_assert_true(launch_simulate(launch, store, world_of_engine(NULL, NULL), NULL));
    return run_load(store, launch->run_id, NULL);
}

static void test_worlds(void)
{
    guint simulated = 0;

    for (const World *world = worlds; world->name != NULL; world++) {
        g_assert_true(world_find(world->name) == world);
        g_assert_cmpint(world->simulated, ==, g_strv_contains(sim_engine_names(), world->name));
        g_assert_true(world->run != NULL || world == own_world);
        simulated += world->simulated;
    }
    g_assert_cmpuint(simulated, ==, g_strv_length((char **)sim_engine_names()));
    g_assert_false(world_find("from-a-later-version")->times_tuples);
    g_assert_null(world_of_engine("real", NULL));
}

static void test_a_cleared_store_is_as_new(void)
{
    g_autoptr(Store) store = store_open(NULL, STORE_CREATE, NULL);
    g_autoptr(Run) first = simulate(store);
    g_autofree char *metrics = prometheus_write(store, first->id, NULL);

    store_clear(store);
    g_assert_cmpfloat(store_number(store, "run_count", NULL), ==, 0);

    g_autoptr(Run) second = simulate(store);
    g_autofree char *metrics_again = prometheus_write(store, second->id, NULL);
    g_assert_cmpint(second->id, ==, 1);
    g_assert_cmpstr(second->digest, ==, first->digest);
    g_assert_cmpstr(metrics_again, ==, metrics);
}

static gboolean replay_differs(Store *store, const char *policy)
{
    g_autoptr(Launch) launch = prepare(shop, policy);
    ReplaySource source = {store, 1, &launch->plan, 60 * NS_PER_S, .verbatim = policy == NULL};
    g_auto(Replay) replay = {0};

    g_assert_true(replay_run(&source, &replay, NULL));
    return replay.differs;
}

static void test_replay(void)
{
    g_autoptr(Store) store = store_open(NULL, STORE_CREATE, NULL);
    g_autoptr(Run) run = simulate(store);

    g_assert_cmpfloat(run_figure(run, "rescales"), >, 0);
    g_assert_false(replay_differs(store, NULL));
    g_assert_true(replay_differs(store, "static"));
}

static void test_reports(void)
{
    g_autoptr(Store) store = store_open(NULL, STORE_CREATE, NULL);
    g_autoptr(Run) run = simulate(store);
    g_autoptr(GPtrArray) runs = runs_find(store, (char *[]){NULL}, NULL);
    g_autofree char *metrics = prometheus_write(store, run->id, NULL);
    g_autofree char *junit = junit_write(store, runs);

    trial_assert_says(metrics, "# TYPE spyhop_tuples_in_total counter\n*operator=\"out\"");
    trial_assert_says(junit, "tests=\"2\" failures=\"1\"*expected at most 0");
}

/* The first run fills the cache of hashes. The second finds an entry for an older file. */
static void test_the_program_is_named_by_its_sha256(void)
{
    g_autoptr(Trial) trial = trial_new();
    g_autoptr(GMappedFile) program = g_mapped_file_new(trial_built(trial, "spyhop"), FALSE, NULL);
    g_autoptr(GBytes) bytes = g_mapped_file_get_bytes(program);
    g_autofree char *hash = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, bytes);

    trial->environment =
        g_environ_setenv(trial->environment, "XDG_CACHE_HOME", trial_path(trial, "cache"), TRUE);
    trial_sim(trial, shop, "--set", "expect.max=9", NULL);

    g_autoptr(GDir) cache = g_dir_open(trial_path(trial, "cache/spyhop/hashes"), 0, NULL);
    g_autofree char *stale = g_strdup_printf("1 2.3 %064d", 0);
    for (const char *name; (name = g_dir_read_name(cache)) != NULL;) {
        g_autofree char *entry = g_strconcat("cache/spyhop/hashes/", name, NULL);

        g_assert_true(g_file_set_contents_full(trial_path(trial, entry), stale, -1,
                                               G_FILE_SET_CONTENTS_NONE, 0600, NULL));
    }
    for (int i = 0; i < 2; i++)
        trial_sim(trial, shop, "--set", "expect.max=9", NULL);
    g_assert_cmpfloat(
        trial_number(trial, "SELECT count(*) FROM inputs WHERE role = 'program' AND hash = %Q",
                     hash),
        ==, 3);
}

/* 40 tuples a second, of 10 ms each. */
static void test_capacity_counts_an_import(void)
{
    g_autoptr(Launch) launch = prepare(
        "<scenario name='s' duration='1m'><hosts name='h' count='1'/><application name='A'>"
        "<operator name='in' kind='Import' stream='x' application='B' rate='40/s'/>"
        "<operator name='out' kind='Sink' input='in' cost='10ms'/></application></scenario>",
        NULL);
    const OrcaSetup *setup = launch->scenario->setup;
    OrcaGraph *graph = launch->scenario->graphs->pdata[0];
    g_autoptr(OrcaSite) empty = orca_site_new(setup, 0, NULL);
    g_autoptr(GArray) placement = orca_site_preview(empty, graph, NULL);
    g_autoptr(Capacity) capacity =
        capacity_new(setup, launch->scenario->traces, &g_array_index(setup->sites, OrcaSiteSpec, 0),
                     graph, placement);

    g_assert_cmpfloat_with_epsilon(capacity->operators[1].mean_busy, 0.4, 1e-9);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/launch/worlds", test_worlds);
    g_test_add_func("/launch/cleared-store", test_a_cleared_store_is_as_new);
    g_test_add_func("/launch/replay", test_replay);
    g_test_add_func("/launch/reports", test_reports);
    g_test_add_func("/launch/program-hash", test_the_program_is_named_by_its_sha256);
    g_test_add_func("/launch/capacity", test_capacity_counts_an_import);
    return g_test_run();
}
