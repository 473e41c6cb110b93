/* Each rule of the service's checker can fail, and a step does not go on past one that has. */
#include "orca/service/state.h"
#include "tests/support/corrupt.h"
#include "tests/support/rig.h"

#define caught(...) expect_caught(orca_service_violation(service), __VA_ARGS__)

static void start(Orca *orca, G_GNUC_UNUSED Rig *rig)
{
    orca_configure(orca, (OrcaConfig){"A", .application = "A"});
    orca_submit(orca, "A");
}

static Rig *running(void)
{
    Rig *rig =
        rig_new("<application name='A'><operator name='s' kind='Source' rate='1/s'/></application>",
                NULL, NULL);

    rig->start = start;
    rig_run(rig, 10);
    return rig;
}

static void test_each_rule_can_fail(void)
{
    g_autoptr(Rig) rig = running();
    OrcaService *service = rig->service;
    Job *job = service->live->pdata[0];
    Entity *pe = job->units[0].pes->pdata[0];
    QueuedEvent queued = {0};
    OrcaRequest poll = {.kind = ORCA_REQUEST_POLL};

    caught(service->current, &queued, "delivered");
    caught(job->config, NULL, "configuration");
    caught(job->state, JOB_WAITING, "list of its state");
    caught(service->jobs->pdata[0], NULL, "by its number");
    caught(pe->gone, TRUE, "the rest are gone");
    caught(pe->host->pes->pdata[0], NULL, "listed by that host");
    caught(pe->phase, ORCA_PHASE_FAILED, "running");
    caught(job->rescales, 1, "rescales");

    g_array_prepend_val(service->requests, poll);
    caught(g_array_index(service->requests, OrcaRequest, 0).kind, ORCA_REQUEST_CANCEL, "outcome");
}

static void test_a_step_aborts(void)
{
    if (g_test_subprocess()) {
        Rig *rig = running();
        OrcaRequests requests;

        rig->scenario->setup->checks_invariants = TRUE;
        ((Job *)rig->service->live->pdata[0])->rescales++;
        orca_service_step(rig->service, rig->now_ns, NULL, &requests, NULL);
        return;
    }
    g_test_trap_subprocess(NULL, 0, 0);
    g_test_trap_assert_failed();
    g_test_trap_assert_stderr("*rescales under way*");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/service/invariants/rules", test_each_rule_can_fail);
    g_test_add_func("/service/invariants/step", test_a_step_aborts);
    return g_test_run();
}
