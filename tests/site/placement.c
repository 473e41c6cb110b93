/* Where PEs go, under each kind of constraint. */
#include "tests/site/fake_world.h"

#define APPLICATION(operators) "<application name='A'>" operators "</application>"
#define SOURCE(name, more) "<operator name='" name "' kind='Source' rate='100/s' " more "/>"
#define WORK(name, more) "<operator name='" name "' kind='Work' input='s' " more "/>"

static FakeWorld *submitted(const char *body)
{
    FakeWorld *world = fake_world_new(body);

    fake_world_submit(world, 0, "A", (OrcaSubmission){0});
    return world;
}

static void test_ties_go_to_fewest_pes_then_name(void)
{
    g_autoptr(FakeWorld) world = submitted("<hosts name='h' count='11' cores='1'/>" APPLICATION(
        SOURCE("s", "") WORK("w", "parallelism='12'")));

    fake_world_expect_hosts(world, "A", "w", "h2 h3 h4 h5 h6 h7 h8 h9 h10 h11 h1 h2");
}

static void test_load_outweighs_count(void)
{
    /* 0.8 of a core, then three times 0.1: all three fit beside each other first. */
    g_autoptr(FakeWorld) world = submitted("<hosts name='h' count='2' cores='1'/>" APPLICATION(
        SOURCE("s", "cost='8ms'") WORK("w", "cost='3ms' parallelism='3'")));

    fake_world_expect_hosts(world, "A", "s", "h1");
    fake_world_expect_hosts(world, "A", "w", "h2 h2 h2");
}

static void test_pools_colocation_and_isolation(void)
{
    g_autoptr(FakeWorld) world = submitted(
        "<hosts name='c' count='2' cores='1'/><hosts name='g' count='2' cores='1' "
        "tags='gpu'/>" APPLICATION("<pool name='gpus' tags='gpu'/>" SOURCE("s", "isolate='true'")
                                       WORK("a", "pool='gpus' parallelism='3'")
                                           WORK("b", "colocate='x'") WORK("c", "colocate='x'")));

    fake_world_expect_hosts(world, "A", "a", "g1 g2 g1");
    fake_world_expect_hosts(world, "A", "s", "c1");
    fake_world_expect_hosts(world, "A", "b", "c2");
    fake_world_expect_hosts(world, "A", "c", "c2");
}

static void test_goes_back_on_a_bad_choice(void)
{
    /* h1 is the first choice for a, but it is the only one for b. */
    g_autoptr(FakeWorld) world = submitted("<hosts name='h' count='2' cores='1'/>" APPLICATION(
        "<pool name='both' hosts='h1 h2'/><pool name='one' hosts='h1'/>" SOURCE("s", "")
            WORK("a", "pool='both' exlocate='x'") WORK("b", "pool='one' exlocate='x'")));

    fake_world_expect_hosts(world, "A", "a", "h2");
    fake_world_expect_hosts(world, "A", "b", "h1");
}

static void test_what_cannot_be_placed_names_its_line(void)
{
    g_autoptr(FakeWorld) world = submitted("<hosts name='h' count='2' cores='1'/>" APPLICATION(
        SOURCE("s", "") "\n\n" WORK("w", "exlocate='x' parallelism='3'")));
    g_autoptr(GError) error = NULL;

    fake_world_expect(world, "0 action 1 refused\n");
    g_assert_cmpuint(orca_site_pe_count(world->site), ==, 0);

    g_autoptr(OrcaSite) empty = orca_site_new(world->scenario->setup, 0, NULL);
    g_assert_null(orca_site_preview(empty, world->scenario->graphs->pdata[0], &error));
    g_assert_nonnull(strstr(error->message, ":3: cannot place replica 2 of 'w'"));
    g_assert_nonnull(strstr(error->message, "exlocated"));
}

static void test_exclusive_jobs_share_no_host(void)
{
    g_autoptr(FakeWorld) world = fake_world_new("<hosts name='h' count='3' cores='1'/>" APPLICATION(
        SOURCE("s", "") WORK("w", "parallelism='2'")));

    fake_world_submit(world, 0, "first", (OrcaSubmission){.exclusive = TRUE});
    fake_world_submit(world, 0, "second", (OrcaSubmission){.exclusive = TRUE, .exclusive_size = 2});
    fake_world_expect_hosts(world, "first", "w", "h1 h1");
    fake_world_expect_hosts(world, "second", "w", "h3 h2");

    fake_world_expect(world, NULL);
    fake_world_submit(world, 0, "third", (OrcaSubmission){0});
    fake_world_request(world, (OrcaRequest){ORCA_REQUEST_CANCEL, .job = 0});
    fake_world_expect(world, "0 action 3 refused\n0 action 4 done\n");
    fake_world_submit(world, 0, "third", (OrcaSubmission){0});
    fake_world_expect_hosts(world, "third", "w", "h1 h1");
}

static void test_a_job_shares_its_slots(void)
{
    g_autoptr(FakeWorld) world =
        submitted("<hosts name='h' count='2' cores='4' slots='2'/>" APPLICATION(
            SOURCE("s", "") WORK("a", "parallelism='4'") WORK("b", "parallelism='3'")));

    fake_world_expect_hosts(world, "A", "a", "h1 h2 h2 h1");
    fake_world_expect_hosts(world, "A", "b", "h1 h2 h2");
    fake_world_expect(world, NULL);
    fake_world_request(world, (OrcaRequest){ORCA_REQUEST_RESCALE, .rescale = {2, 5}});
    fake_world_expect(world, "0 action 2 refused\n");
    fake_world_expect_hosts(world, "A", "b", "h1 h2 h2");
}

static void test_hosts_boot_on_demand_and_are_billed(void)
{
    g_autoptr(FakeWorld) world =
        submitted("<hosts name='base' count='1' cores='2' slots='2' price='3600/h'/>"
                  "<hosts name='spare' count='3' cores='2' price='7200/h' boot='60s' "
                  "idle='30s'/>" APPLICATION(SOURCE("s", "") WORK("w", "parallelism='2'")));

    fake_world_expect(world, NULL);
    fake_world_wait_until(world, 100);
    fake_world_request(world, (OrcaRequest){ORCA_REQUEST_RESCALE, .rescale = {1, 4}});
    fake_world_wait_until(world, 200);
    /* The job goes on working while the host boots. */
    fake_world_expect(world,
                      "160 retire 1.0\n160 retire 1.1\n"
                      "160 run 1.0\n160 run 1.1\n160 run 1.2\n160 run 1.3\n160 action 2 done\n");
    fake_world_expect_hosts(world, "A", "w", "base1 base1 spare1 spare1");

    fake_world_request(world, (OrcaRequest){ORCA_REQUEST_RESCALE, .rescale = {1, 1}});
    fake_world_wait_until(world, 1000);
    OrcaSiteFigures figures = fake_world_figures(world);
    g_assert_cmpfloat(figures.host_seconds, ==, 1000 + (230 - 100));
    g_assert_cmpfloat_with_epsilon(figures.cost, 1000 + 2 * (230 - 100), 1e-9);
    g_assert_cmpfloat(figures.replica_seconds, ==, 1000 + 2 * 160 + 4 * 40 + 800);
}

static void test_hosts_that_boot_have_no_limit_of_slots(void)
{
    g_autoptr(FakeWorld) world =
        submitted("<hosts name='h' count='2' cores='1' boot='10s'/>" APPLICATION(
            SOURCE("s", "") WORK("w", "parallelism='3'")));

    fake_world_expect_hosts(world, "A", "w", "h1 h2 h2");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/placement/ties", test_ties_go_to_fewest_pes_then_name);
    g_test_add_func("/placement/load", test_load_outweighs_count);
    g_test_add_func("/placement/constraints", test_pools_colocation_and_isolation);
    g_test_add_func("/placement/retries", test_goes_back_on_a_bad_choice);
    g_test_add_func("/placement/impossible", test_what_cannot_be_placed_names_its_line);
    g_test_add_func("/placement/exclusive", test_exclusive_jobs_share_no_host);
    g_test_add_func("/placement/slots", test_a_job_shares_its_slots);
    g_test_add_func("/placement/on-demand", test_hosts_boot_on_demand_and_are_billed);
    g_test_add_func("/placement/on-demand-slots", test_hosts_that_boot_have_no_limit_of_slots);
    return g_test_run();
}
