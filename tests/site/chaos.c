/* Random requests and failures, with answers that come late and twice. Whatever happens, the
 * constraints hold, every action gets one outcome, and the job can be brought back. */
#include "tests/site/fake_world.h"

enum {
    HOSTS = 6,
    SLOTS = 2,
    MAX_REPLICAS = 7,
    STEPS = 150,
};

static const char *const names[] = {"s", "a", "b"};

static uint32_t pick(GRand *random, uint32_t count)
{
    return (uint32_t)g_rand_int_range(random, 0, (int)count);
}

static void check_constraints(const FakeWorld *world)
{
    gboolean taken[HOSTS][MAX_REPLICAS] = {0};
    int slots[HOSTS] = {0};
    int apart[HOSTS] = {0};

    for (uint32_t pe = 0; pe < orca_site_pe_count(world->site); pe++) {
        OrcaPeView view;
        if (!orca_site_view_pe(world->site, pe, &view))
            continue;

        uint32_t host = view.status.host;
        if (host == ORCA_NO_INDEX) {
            g_assert_cmpint(view.status.phase, !=, ORCA_PHASE_RUNNING);
            continue;
        }
        slots[host] += !taken[host][view.replica];
        taken[host][view.replica] = TRUE;
        apart[host] += view.unit == 1;
        g_assert_cmpint(slots[host], <=, SLOTS);
        g_assert_cmpint(apart[host], <=, 1);
    }
}

static void do_something(FakeWorld *world, GRand *random)
{
    static const OrcaRequestKind kinds[] = {ORCA_REQUEST_STOP_PE, ORCA_REQUEST_RESTART_PE,
                                            ORCA_REQUEST_MOVE_PE, ORCA_REQUEST_RESCALE,
                                            ORCA_REQUEST_RESCALE, ORCA_REQUEST_CONTROL};
    uint32_t unit = pick(random, G_N_ELEMENTS(names));
    const OrcaPeStatus *peers = NULL;
    uint32_t replica = pick(random, orca_site_find_operator(world->site, "A", names[unit], &peers));
    uint32_t host = pick(random, HOSTS);
    OrcaRequest request = {kinds[pick(random, G_N_ELEMENTS(kinds))], .name = "good",
                           .pe = {unit, replica, host}};
    uint32_t parallelism = 1 + pick(random, MAX_REPLICAS);

    if (request.kind == ORCA_REQUEST_RESCALE)
        request = (OrcaRequest){request.kind, .rescale = {unit, parallelism}};
    else if (request.kind == ORCA_REQUEST_CONTROL)
        request = (OrcaRequest){request.kind, .name = "good", .control = {unit, replica}};
    if (pick(random, 25) == 0)
        request = (OrcaRequest){ORCA_REQUEST_DRAIN, .name = host < 3 ? "h2" : "x1"};
    world->mute = g_rand_boolean(random);
    switch (pick(random, 8)) {
    case 0:
        fake_world_crash(world, "A", names[unit], replica);
        break;
    case 1:
        fake_world_step(world, (OrcaInput){ORCA_INPUT_HOST_LOST, .host = host});
        break;
    case 2:
        fake_world_step(world, (OrcaInput){ORCA_INPUT_HOST_UP, .host = host});
        break;
    case 3:
        if (world->answers->len > 0)
            fake_world_step(
                world, g_array_index(world->answers, OrcaInput, pick(random, world->answers->len)));
        break;
    default:
        fake_world_request(world, request);
    }
}

static void restart_what_is_down(FakeWorld *world)
{
    for (uint32_t pe = 0; pe < orca_site_pe_count(world->site); pe++) {
        OrcaPeView view;
        if (orca_site_view_pe(world->site, pe, &view) && view.status.phase != ORCA_PHASE_RUNNING)
            fake_world_request(
                world, (OrcaRequest){ORCA_REQUEST_RESTART_PE, .pe = {view.unit, view.replica}});
    }
}

static void recover(FakeWorld *world, int now_s)
{
    world->mute = FALSE;
    for (uint32_t host = 0; host < HOSTS; host++)
        fake_world_step(world, (OrcaInput){ORCA_INPUT_HOST_UP, .host = host});
    fake_world_wait_until(world, now_s + 10000);
    /* Replicas that drifted apart can fill every slot, so make room first. */
    for (uint32_t unit = 0; unit < G_N_ELEMENTS(names); unit++)
        fake_world_request(world, (OrcaRequest){ORCA_REQUEST_RESCALE, .rescale = {unit, 1}});
    fake_world_wait_until(world, now_s + 20000);
    restart_what_is_down(world);
    fake_world_wait_until(world, now_s + 30000);
}

static void run_with_seed(guint32 seed)
{
    static const char *const pauses[] = {"operator", "job", "moved", "group"};
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autofree char *body = g_strdup_printf(
        "<hosts name='h' count='4' cores='2' slots='2'/>"
        "<hosts name='x' count='2' cores='2' slots='2' boot='7s' idle='5s'/>"
        "<platform pe-start='2s' rescale='4s' pause='%s' restart='%s'/>"
        "<application name='A'><operator name='s' kind='Source' rate='9/s' partitions='4'/>"
        "<operator name='a' kind='Work' input='s' cost='9ms' parallelism='2' exlocate='x'/>"
        "<operator name='b' kind='Work' input='a' cost='5ms'/></application>",
        pauses[seed % 4], seed % 4 < 2 && seed & 4 ? "job" : "pe");
    g_autoptr(FakeWorld) world = fake_world_new(body);
    int now_s = 0;

    g_test_message("seed %u", seed);
    fake_world_submit(world, 0, "A", (OrcaSubmission){0});
    for (int step = 0; step < STEPS; step++) {
        do_something(world, random);
        now_s += (int)pick(random, 4);
        fake_world_wait_until(world, now_s);
        check_constraints(world);
    }

    recover(world, now_s);
    for (guint action = 1; action < world->outcomes->len; action++)
        g_assert_cmpint(g_array_index(world->outcomes, int, action), ==, 1);
    for (size_t unit = 0; unit < G_N_ELEMENTS(names); unit++)
        g_assert_cmpint(fake_world_peer(world, "A", names[unit], 0).phase, ==, ORCA_PHASE_RUNNING);

    OrcaSiteFigures before = fake_world_figures(world);
    fake_world_wait_until(world, now_s + 30001);
    OrcaSiteFigures after = fake_world_figures(world);
    g_assert_cmpfloat(after.replica_seconds - before.replica_seconds, ==, G_N_ELEMENTS(names));
    g_assert_cmpfloat(after.downtime_s, ==, before.downtime_s);
}

static void test_chaos(void)
{
    for (guint32 seed = 0; seed < 400; seed++)
        run_with_seed(seed);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/site/chaos", test_chaos);
    return g_test_run();
}
