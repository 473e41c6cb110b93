/* Timelines of submissions, failures, restarts, rescales, moves, controls and streams. */
#include "base/quantity.h"
#include "orca/model/state_blob.h"
#include "tests/site/fake_world.h"

/* Unit 0 is on h1; unit 1 on h2 and h1. The job runs from 2 s; the clock is left at 100 s. */
static FakeWorld *running(const char *platform)
{
    g_autofree char *body = g_strdup_printf(
        "<hosts name='h' count='2' cores='4'/><platform pe-start='2s' rescale='10s' %s/>"
        "<application name='A'><operator name='s' kind='Source' rate='1/s' partitions='4'/>"
        "<operator name='w' kind='Work' input='s' parallelism='2' max-parallelism='8' "
        "state='600MB'/></application>",
        platform);
    FakeWorld *world = fake_world_new(body);

    fake_world_submit(world, 0, "A", (OrcaSubmission){0});
    fake_world_wait_until(world, 100);
    fake_world_expect(world, "0 action 1 done\n2 run 0.0\n2 run 1.0\n2 run 1.1\n");
    return world;
}

static OrcaRequest rescale(uint32_t unit, uint32_t parallelism)
{
    return (OrcaRequest){ORCA_REQUEST_RESCALE, .rescale = {unit, parallelism}};
}

static OrcaRequest on_pe(OrcaRequestKind kind, uint32_t unit, uint32_t replica)
{
    return (OrcaRequest){kind, .pe = {unit, replica, ORCA_NO_INDEX}};
}

static void test_a_rescale_deals_out_the_state(void)
{
    g_autoptr(FakeWorld) world = running("");

    for (uint32_t replica = 0; replica < 2; replica++) {
        GByteArray *blob = g_byte_array_new();
        for (uint32_t group = 3 * replica; group < 3 * replica + 3; group++)
            orca_blob_add(blob, &(OrcaChunk){ORCA_CHUNK_OWNED, group, 6, .tuples = 1u << group});
        world->blobs->pdata[fake_world_peer(world, "A", "w", replica).pe] =
            g_byte_array_free_to_bytes(blob);
    }
    fake_world_request(world, rescale(1, 3));
    g_assert_cmpuint(fake_world_figures(world).blob_tuples, ==, 63);
    fake_world_wait_until(world, 200);
    fake_world_expect(world, "100 retire 1.0\n100 retire 1.1\n"
                             "110 run 1.0\n110 run 1.1\n110 run 1.2\n110 action 2 done\n");

    for (uint32_t replica = 0; replica < 3; replica++) {
        GBytes *blob = world->blobs->pdata[fake_world_peer(world, "A", "w", replica).pe];
        g_assert_cmpuint(orca_blob_tuples(blob), ==, 3u << (2 * replica));
    }
    OrcaSiteFigures figures = fake_world_figures(world);
    g_assert_cmpfloat(figures.replica_seconds, ==, 3 * 100 + 4 * 100);
    g_assert_cmpfloat(figures.downtime_s, ==, 10);
    g_assert_cmpuint(figures.rescales, ==, 1);
}

static void test_the_pause_grows_with_the_state(void)
{
    g_autoptr(FakeWorld) world = running("restore='10MB/s'");

    fake_world_request(world, rescale(1, 1));
    fake_world_wait_until(world, 200);
    fake_world_expect(world, "100 retire 1.0\n100 retire 1.1\n170 run 1.0\n170 action 2 done\n");
}

static void test_rescales_share_a_pause_of_the_job(void)
{
    g_autoptr(FakeWorld) world = running("pause='job'");

    fake_world_request_both(world, rescale(0, 2), rescale(1, 1));
    fake_world_request(world, rescale(0, 1));
    fake_world_wait_until(world, 200);
    fake_world_expect(
        world, "100 retire 0.0\n100 retire 1.0\n100 retire 1.1\n"
               "110 run 0.0\n110 run 0.1\n110 run 1.0\n110 action 2 done\n110 action 3 done\n"
               "110 retire 0.0\n110 retire 0.1\n110 retire 1.0\n"
               "120 run 0.0\n120 run 1.0\n120 action 4 done\n");
}

static void test_bounds_bind_a_rescale(void)
{
    g_autoptr(FakeWorld) world = running("");

    fake_world_request_both(world, rescale(1, 9), rescale(0, 5));
    fake_world_request_both(world, rescale(1, 0), rescale(1, 2));
    fake_world_expect(world, "100 action 2 refused\n100 action 3 refused\n"
                             "100 action 4 refused\n100 action 5 done\n");
    g_assert_cmpuint(fake_world_figures(world).rescales, ==, 0);
}

static void test_a_lost_host_is_one_epoch(void)
{
    g_autoptr(FakeWorld) world = running("");

    fake_world_step(world, (OrcaInput){ORCA_INPUT_HOST_LOST, .host = 0});
    fake_world_crash(world, "A", "w", 0);
    fake_world_crash(world, "A", "w", 0);
    fake_world_expect(world, "100 h1 down\n100 failed 0.0 epoch 1: host lost\n"
                             "100 failed 1.1 epoch 1: host lost\n100 failed 1.0 epoch 2: crash\n");
    fake_world_expect_hosts(world, "A", "w", "h2 -");

    fake_world_request(world, on_pe(ORCA_REQUEST_RESTART_PE, 1, 1));
    fake_world_wait_until(world, 110);
    fake_world_expect(world, "102 run 1.1\n102 action 2 done\n");
    fake_world_expect_hosts(world, "A", "w", "h2 h2");
    g_assert_cmpuint(fake_world_figures(world).pe_failures, ==, 3);
    g_assert_cmpfloat(fake_world_figures(world).downtime_s, ==, 110 - 95);
}

static void test_a_restart_waits_for_a_host(void)
{
    g_autoptr(FakeWorld) world = running("");

    fake_world_step(world, (OrcaInput){ORCA_INPUT_HOST_LOST, .host = 0});
    fake_world_step(world, (OrcaInput){ORCA_INPUT_HOST_LOST, .host = 1});
    fake_world_expect(world, NULL);
    fake_world_request(world, on_pe(ORCA_REQUEST_RESTART_PE, 0, 0));
    fake_world_wait_until(world, 150);
    fake_world_step(world,
                    (OrcaInput){ORCA_INPUT_HOST_JOINED,
                                .spec = &(OrcaHostSpec){"new", 1, 1, .tags = (char *[]){NULL}}});
    fake_world_wait_until(world, 200);
    fake_world_expect(world, "150 new up\n152 run 0.0\n152 action 2 done\n");
}

static void test_a_failure_can_restart_the_job(void)
{
    g_autoptr(FakeWorld) world = running("restart='job'");

    fake_world_step(world, (OrcaInput){ORCA_INPUT_HOST_LOST, .host = 0});
    fake_world_expect(world, NULL);
    fake_world_request(world, on_pe(ORCA_REQUEST_RESTART_PE, 0, 0));
    fake_world_request(world, on_pe(ORCA_REQUEST_RESTART_PE, 1, 1));
    fake_world_wait_until(world, 200);
    fake_world_expect(world, "102 run 0.0\n102 run 1.0\n102 run 1.1\n"
                             "102 action 2 done\n102 action 3 done\n");
}

static void test_a_rescale_outlives_a_crash(void)
{
    g_autoptr(FakeWorld) world = running("");

    world->mute = TRUE;
    fake_world_request(world, rescale(1, 3));
    fake_world_crash(world, "A", "w", 1);
    world->mute = FALSE;
    fake_world_request(world, on_pe(ORCA_REQUEST_RESTART_PE, 1, 1));
    fake_world_wait_until(world, 200);
    fake_world_expect(world, "100 retire 1.0\n100 retire 1.1\n100 failed 1.1 epoch 1: crash\n"
                             "110 run 1.0\n110 run 1.1\n110 run 1.2\n"
                             "110 action 2 done\n110 action 3 done\n");
}

static void test_stop_move_and_cancel(void)
{
    g_autoptr(FakeWorld) world = running("");

    fake_world_request(world, on_pe(ORCA_REQUEST_STOP_PE, 1, 0));
    fake_world_request(world, on_pe(ORCA_REQUEST_MOVE_PE, 1, 0));
    fake_world_request(world, on_pe(ORCA_REQUEST_MOVE_PE, 1, 1));
    fake_world_wait_until(world, 110);
    fake_world_expect(world, "100 retire 1.0\n100 action 2 done\n100 action 3 refused\n"
                             "100 retire 1.1\n102 run 1.1\n102 action 4 done\n");
    fake_world_expect_hosts(world, "A", "w", "h2 h2");

    fake_world_request(world, on_pe(ORCA_REQUEST_RESTART_PE, 1, 0));
    fake_world_request(world, (OrcaRequest){.kind = ORCA_REQUEST_CANCEL});
    fake_world_request(world, rescale(1, 3));
    fake_world_wait_until(world, 200);
    fake_world_expect(world, "110 action 5 failed\n110 action 6 done\n110 action 7 refused\n");
    g_assert_cmpfloat(fake_world_figures(world).replica_seconds, ==, 3 * 110);
}

static void test_a_control_waits_out_a_rescale(void)
{
    g_autoptr(FakeWorld) world = running("");
    OrcaRequest good = {ORCA_REQUEST_CONTROL, .control = {1, ORCA_NO_INDEX}, .name = "good"};
    OrcaRequest bad = {ORCA_REQUEST_CONTROL, .control = {1, 1}, .name = "bad"};

    fake_world_request(world, bad);
    fake_world_request_both(world, rescale(1, 1), good);
    fake_world_wait_until(world, 200);
    fake_world_expect(world,
                      "100 control 1.1\n100 action 2 refused\n100 retire 1.0\n100 retire 1.1\n"
                      "110 run 1.0\n110 action 3 done\n110 control 1.0\n110 action 4 done\n");

    world->mute = TRUE;
    fake_world_request(world, good);
    fake_world_crash(world, "A", "w", 0);
    fake_world_expect(world,
                      "200 control 1.0\n200 failed 1.0 epoch 1: crash\n200 action 5 failed\n");
}

static void test_an_orchestrator_cannot_touch_anothers_job(void)
{
    g_autoptr(FakeWorld) world = running("");

    fake_world_step(world, (OrcaInput){ORCA_INPUT_ATTACH, .orchestrator = 1});
    fake_world_expect(world, NULL);
    world->orchestrator = 1;
    fake_world_request(world, (OrcaRequest){ORCA_REQUEST_CANCEL, .job = 0});
    fake_world_submit(world, 0, "A", (OrcaSubmission){0});
    fake_world_expect(world, "100 action 2 refused\n100 action 3 refused\n");

    fake_world_step(world, (OrcaInput){ORCA_INPUT_DETACH, .orchestrator = 0});
    fake_world_submit(world, 0, "A", (OrcaSubmission){0});
    fake_world_expect(world, "100 action 4 done\n");
}

static void test_the_stream_that_closes_a_circle_sheds(void)
{
    g_autoptr(FakeWorld) world =
        fake_world_new("<hosts name='h' count='1' cores='1'/><platform pe-start='1s'/>"
                       "<application name='A'><operator name='in' kind='Import' stream='b'/>"
                       "<operator name='out' kind='Export' input='in' stream='a'/></application>"
                       "<application name='B'><operator name='in' kind='Import' stream='a'/>"
                       "<operator name='out' kind='Export' input='in' stream='b'/></application>");

    fake_world_submit(world, 0, "A", (OrcaSubmission){0});
    fake_world_submit(world, 1, "B", (OrcaSubmission){0});
    fake_world_request(world, (OrcaRequest){ORCA_REQUEST_CANCEL, .job = 0});
    fake_world_expect(world,
                      "0 action 1 done\n0 action 2 done\n0 connect 0 to 1\n0 connect 1 to 0 lossy\n"
                      "0 disconnect 0 to 1\n0 disconnect 1 to 0 lossy\n0 action 3 done\n");
}

static void push(FakeWorld *world, int seconds, double tuples, OrcaReading *own)
{
    OrcaPeStatus peer = fake_world_peer(world, "A", "w", 0);
    OrcaSample sample = {.vertex = 1,
                         .sampled_ns = seconds * NS_PER_S,
                         .reading_count = own != NULL,
                         .readings = own};

    sample.values[ORCA_TUPLES_IN] = sample.values[ORCA_QUEUE_SIZE] = tuples;
    fake_world_wait_until(world, seconds);
    orca_site_push(world->site, peer.pe, peer.incarnation, &sample, 1, FALSE);
}

static const OrcaSample *poll_at(FakeWorld *world, int seconds)
{
    fake_world_request(world, (OrcaRequest){ORCA_REQUEST_POLL, .before_ns = seconds * NS_PER_S});
    return world->polled.vertices[1].samples;
}

static void test_counters_run_on_across_a_restart(void)
{
    g_autoptr(FakeWorld) world = running("");

    g_assert_cmpint(poll_at(world, 100)->sampled_ns, <, 0);
    push(world, 102, 1000, &(OrcaReading){g_intern_string("seen"), -1, TRUE, 7});
    push(world, 105, 2000, &(OrcaReading){g_intern_string("seen"), -1, TRUE, 9});
    g_assert_cmpfloat(poll_at(world, 105)->values[ORCA_TUPLES_IN], ==, 1000);
    g_assert_cmpfloat(poll_at(world, 106)->values[ORCA_TUPLES_IN], ==, 2000);

    fake_world_request(world, on_pe(ORCA_REQUEST_RESTART_PE, 1, 0));
    fake_world_wait_until(world, 110);
    push(world, 111, 300, NULL);
    const OrcaSample *sample = poll_at(world, 112);
    g_assert_cmpfloat(sample->values[ORCA_TUPLES_IN], ==, 2300);
    g_assert_cmpfloat(sample->values[ORCA_QUEUE_SIZE], ==, 300);
    g_assert_cmpfloat(sample->readings[0].value, ==, 9);
    g_assert_cmpint(sample->started_ns, ==, 107 * NS_PER_S);

    push(world, 114, 400, &(OrcaReading){g_intern_string("seen"), -1, TRUE, 1});
    g_assert_cmpfloat(poll_at(world, 115)->readings[0].value, ==, 10);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/site/rescale/state", test_a_rescale_deals_out_the_state);
    g_test_add_func("/site/rescale/restore", test_the_pause_grows_with_the_state);
    g_test_add_func("/site/rescale/whole-job", test_rescales_share_a_pause_of_the_job);
    g_test_add_func("/site/rescale/bounds", test_bounds_bind_a_rescale);
    g_test_add_func("/site/rescale/crash", test_a_rescale_outlives_a_crash);
    g_test_add_func("/site/failure/epochs", test_a_lost_host_is_one_epoch);
    g_test_add_func("/site/failure/no-host", test_a_restart_waits_for_a_host);
    g_test_add_func("/site/failure/whole-job", test_a_failure_can_restart_the_job);
    g_test_add_func("/site/stop-move-cancel", test_stop_move_and_cancel);
    g_test_add_func("/site/control", test_a_control_waits_out_a_rescale);
    g_test_add_func("/site/ownership", test_an_orchestrator_cannot_touch_anothers_job);
    g_test_add_func("/site/streams", test_the_stream_that_closes_a_circle_sheds);
    g_test_add_func("/site/metrics", test_counters_run_on_across_a_restart);
    return g_test_run();
}
