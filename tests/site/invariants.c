/* Each rule of the site's checker can fail, and a step does not go on past one that has. */
#include "orca/site/state.h"
#include "tests/site/fake_world.h"
#include "tests/support/corrupt.h"

#define caught(...) expect_caught(orca_site_violation(site), __VA_ARGS__)

/* The source and the second worker are on h1, and the first worker on h2. */
static FakeWorld *running(void)
{
    FakeWorld *world =
        fake_world_new("<hosts name='h' count='2' cores='4' slots='2'/>"
                       "<application name='A'><operator name='s' kind='Source' rate='1/s'/>"
                       "<operator name='w' kind='Work' input='s' parallelism='2'/></application>");

    fake_world_submit(world, 0, "A", (OrcaSubmission){0});
    fake_world_wait_until(world, 100);
    return world;
}

static void test_each_rule_can_fail(void)
{
    g_autoptr(FakeWorld) world = running();
    OrcaSite *site = world->site;
    Job *job = site->jobs->pdata[0];
    Pe *pe = job_pe(job, 0, 0);
    Host *host = pe->host;
    Job other = {0};
    g_autoptr(GBytes) state = g_bytes_new("", 0);

    g_assert_cmpuint(host->pes->len, ==, 2);
    caught(pe->host, NULL, "lists only");
    caught(host->owner, &other, "exclusive");
    caught(job->graph->units[0].isolate, TRUE, "isolated");
    caught(host->up, FALSE, "is down");
    caught(host->by_load, NULL, "placement tries");
    caught(host->load_microcores, host->load_microcores + 1, "load");
    caught(host->slots_used, host->slots_used - 1, "slots");
    caught(site->pes->pdata[0], NULL, "by its number");
    caught(pe->member, FALSE, "members");
    caught(pe->awaited, TRUE, "waits");
    caught(host->allocation, ALLOCATION_BOOTING, "paid for");
    caught(pe->blob, state, "no state");
    caught(job->units[0].changed, TRUE, "announced");
    caught(pe->phase, ORCA_PHASE_FAILED, "idle");
    caught(pe->finished, TRUE, "unfinished");
    caught(job->submitted.name, "B", "by its name");
    caught(site->meters.replicas, 2, "metered");
    caught(site->meters.hosts, 1, "metered");
    caught(site->meters.jobs_down, 1, "downtime");
    caught(site->unfinished_pes, 2, "site's count");
}

static void test_a_step_aborts(void)
{
    if (g_test_subprocess()) {
        FakeWorld *world = running();

        world->scenario->setup->checks_invariants = TRUE;
        world->site->meters.replicas++;
        fake_world_step(world, (OrcaInput){.kind = ORCA_INPUT_TICK});
        return;
    }
    g_test_trap_subprocess(NULL, 0, 0);
    g_test_trap_assert_failed();
    g_test_trap_assert_stderr("*are metered*");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/site/invariants/rules", test_each_rule_can_fail);
    g_test_add_func("/site/invariants/step", test_a_step_aborts);
    return g_test_run();
}
