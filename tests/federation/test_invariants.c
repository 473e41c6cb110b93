/* Each of the federation's invariants can fail.
 *
 * The step is wrapped when linking. After each step of a run that uses every component, the test
 * corrupts one member at a time, asks the checker, and puts the member back. */
#include "orca/federation/backup/hosted_job.h"
#include "orca/federation/federation.h"
#include "orca/federation/inquiry/inquiry.h"
#include "plugins/policy.h"
#include "sim/sim.h"
#include "tests/support/fixture.h"

/* The backup site takes over during the partition, and a second inquiry waits for its turn. */
static const char scenario_xml[] =
    "<scenario duration='60s'><link latency='100ms'/>"
    "<site name='main' lease='9s' refresh='5s' store='1MB'>"
    "<application name='J' backup='lease'><operator name='in' kind='Source' rate='10/s'/>"
    "<operator name='out' kind='Sink' input='in'/></application>"
    "<source name='s' type='T' rate='10/s' size='1kB'/>"
    "<data name='d' type='D' count='10' size='1kB' rate='10/s'/></site>"
    "<site name='spare'><inquiry name='q' type='T' at='1s'/><inquiry name='r' type='T' at='1s'/>"
    "</site><organization name='vo' members='main spare' accounting='spare' scheduler='spare'/>"
    "<cip name='c' grantor='vo' grantee='*' default='allow'>"
    "<allow ask='read' quota='100%' price-per-gb='1'/></cip>"
    "<faults><partition site='main' at='20s' for='20s'/></faults></scenario>";

enum {
    RULE_COUNT = 22
};

static GHashTable *broken; /* the rules that the checker has named */
static gboolean leaves_corrupt;

static void expect(const OrcaFederation *federation, const char *rule)
{
    g_assert_cmpstr(orca_federation_violation(federation), ==, rule);
    g_hash_table_add(broken, (char *)rule);
}

#define CORRUPT(member, value, rule)                                                               \
    do {                                                                                           \
        __typeof__(member) saved = (member);                                                       \
        (member) = (value);                                                                        \
        expect(federation, rule);                                                                  \
        (member) = saved;                                                                          \
    } while (0)

static void corrupt_fragments(OrcaFederation *federation)
{
    FOR_EACH (Fragment, fragment, federation->fragments->all) {
        Outlet *outlet = fragment->outlet;

        CORRUPT(fragment->until_ns, federation->now_ns, "a fragment ends with its lease");
        FOR_EACH_VALUE (JobUse, use, fragment->uses)
            CORRUPT(use->managed, NULL, "a fragment's jobs exist");
        if (outlet == NULL)
            continue;
        CORRUPT(outlet->closed_ns, 0, "a fragment's outlet is open and metered");
        CORRUPT(fragment->outlet, NULL, "an open outlet has one fragment");
        CORRUPT(outlet->unbilled_bytes, outlet->bytes + 1, "no more is billed than was sent");
    }
}

static void corrupt_inquiries(OrcaFederation *federation)
{
    FOR_EACH (ActiveInquiry, active, federation->inquiries->all)
        CORRUPT(active->plan_id, active->plan_id == 0 ? 1 : 0,
                "an inquiry has fragments exactly when it has a plan");
    FOR_EACH (Turn, turn, federation->vo_scheduler->queue) {
        if (!turn->granted)
            CORRUPT(turn->granted, TRUE, "a scheduler grants one turn at a time");
    }
}

static void corrupt_protected_job(OrcaFederation *federation, ProtectedJob *job)
{
    CORRUPT(job->action, job->action == 0 ? 1 : 0,
            "a job awaits its site exactly while it is evicted or reinstated");
    CORRUPT(job->lease_until_ns, NEVER_NS, "a job's lease is at most one lease period long");
    if (job->state != JOB_HOME || job->lease != LEASE_STANDBY)
        return;
    CORRUPT(job->backup_site, ORCA_NO_INDEX, "a job has a lease exactly when it has a backup site");
    CORRUPT(job->lease_until_ns, federation->now_ns,
            "a job that could be taken over stops with its lease");
    CORRUPT(job->lease, LEASE_HOSTING, "a leased job does not run at two sites");

    ProtectedJob offloaded = *job;

    offloaded.role = ORCA_ASK_OFFLOAD;
    offloaded.want = WANT_RUN;
    CORRUPT(*job, offloaded, "an offloaded job does not run at home");
}

static void corrupt_hosted_job(OrcaFederation *federation, HostedJob *hosted)
{
    ManagedJob unlisted = {0};

    if (hosted->managed == NULL)
        return;
    CORRUPT(hosted->state, HOSTED_READY,
            "a hosted job is submitted exactly while it is said to run");
    CORRUPT(hosted->managed, &unlisted, "a hosted job's job exists");
    CORRUPT(federation->down[SERVICE_SITE], TRUE, "a site that is down hosts nothing");
}

static void corrupt_the_rest(OrcaFederation *federation)
{
    Accounts *accounts = federation->accounts;

    CORRUPT(federation->wake_ns, federation->now_ns - 1, "no timer is in the past");
    FOR_EACH (Unacked, unacked, federation->messaging->unacked)
        CORRUPT(unacked->resend_ns, federation->now_ns,
                "an unacknowledged message will be sent again");
    FOR_EACH (ManagedJob, managed, federation->managed_jobs->all)
        CORRUPT(managed->priorities->len, managed->priorities->len + 1,
                "a managed job counts its users, and has one");
    if (orca_retention_item(federation->storage->store, 0) != NULL)
        CORRUPT(federation->inventory->store_bytes, 1, "the store holds no more than its size");
    FOR_EACH (Claim, claim, accounts->claims)
        CORRUPT(claim->held_until_ns, NEVER_NS, "a claim is at most one lease period long");
    if (accounts->charges->len > 0)
        CORRUPT(accounts->charge_count, accounts->charge_count + 1,
                "unconfirmed charges are the latest, with no gap");
}

void __real_orca_federation_step(OrcaFederation *federation, const OrcaFederationInput *input,
                                 OrcaFederationCommands *commands);

void __wrap_orca_federation_step(OrcaFederation *federation, const OrcaFederationInput *input,
                                 OrcaFederationCommands *commands)
{
    __real_orca_federation_step(federation, input, commands);
    g_assert_null(orca_federation_violation(federation));
    if (!federation->started || federation->wake_ns == federation->now_ns)
        return;
    if (leaves_corrupt) {
        FOR_EACH (ProtectedJob, job, federation->protected_jobs->all)
            job->lease_until_ns = NEVER_NS;
        return;
    }
    corrupt_fragments(federation);
    corrupt_inquiries(federation);
    FOR_EACH (ProtectedJob, job, federation->protected_jobs->all)
        corrupt_protected_job(federation, job);
    FOR_EACH (HostedJob, hosted, federation->hosted_jobs->all)
        corrupt_hosted_job(federation, hosted);
    corrupt_the_rest(federation);
}

static void ignore(G_GNUC_UNUSED OrcaRecorder *recorder, G_GNUC_UNUSED const OrcaRecord *record)
{
}

static gboolean go_on(G_GNUC_UNUSED const RunPlan *plan, G_GNUC_UNUSED int64_t now_ns,
                      G_GNUC_UNUSED GError **error)
{
    return TRUE;
}

static void pass_on(OrcaOperator *op, G_GNUC_UNUSED uint32_t port, const OrcaTuple *tuple)
{
    orca_emit(op, 0, tuple);
}

static void discard(G_GNUC_UNUSED OrcaOperator *op, G_GNUC_UNUSED uint32_t port,
                    G_GNUC_UNUSED const OrcaTuple *tuple)
{
}

#define KIND(...) (&(const OrcaOperatorKind){sizeof(OrcaOperatorKind), __VA_ARGS__})

static const OrcaOperatorKind *const kinds[] = {
    KIND(ORCA_ROLE_SOURCE, "Source", .process = pass_on),
    KIND(ORCA_ROLE_SINK, "Sink", .process = discard),
    KIND(.name = "Import", .process = pass_on),
    KIND(.name = "Export", .process = pass_on),
    NULL,
};

static void simulate(void)
{
    g_autoptr(Scenario) scenario = fixture_scenario(scenario_xml, kinds);
    g_autoptr(GError) error = NULL;

    scenario->setup->checks_invariants = TRUE;
    sim_run(&(RunPlan){scenario->setup, scenario->traces, g_get_tmp_dir(),
                       &(OrcaRecorder){.record = ignore}, .progress = go_on},
            "tuple", &error);
    g_assert_no_error(error);
}

static void test_every_rule_can_fail(void)
{
    broken = g_hash_table_new(g_str_hash, g_str_equal);
    simulate();
    g_assert_cmpuint(g_hash_table_size(broken), ==, RULE_COUNT);
    g_hash_table_unref(broken);
}

static void test_step_aborts(void)
{
    if (g_test_subprocess()) {
        leaves_corrupt = TRUE;
        simulate();
        return;
    }
    g_test_trap_subprocess(NULL, 0, 0);
    g_test_trap_assert_failed();
    g_test_trap_assert_stderr("*internal check failed: a job's lease is at most one lease period*");
}

static void start(Orca *orca)
{
    orca_submit_all(orca);
}

int main(int argc, char **argv)
{
    static const OrcaPolicy policy = {.size = sizeof policy, .name = "static", .start = start};

    g_test_init(&argc, &argv, NULL);
    policy_offer(&policy);
    g_test_add_func("/invariants/every-rule-can-fail", test_every_rule_can_fail);
    g_test_add_func("/invariants/step-aborts", test_step_aborts);
    return g_test_run();
}
