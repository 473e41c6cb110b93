/* Partners that are half broken, jobs that are steered abroad, frozen controllers, currencies and
 * representatives. */
#include "tests/federation/sites.h"

#define JOB(attributes)                                                                            \
    "<application name='J' recovery='resume' checkpoint='2s' " attributes ">"                      \
    "<operator name='in' kind='Source' rate='10/s' arrivals='even'/>"                              \
    "<operator name='work' kind='Work' input='in' cost='1ms'/>"                                    \
    "<operator name='out' kind='Sink' input='work'/></application>"

#define PLATFORM "<platform failure-detection='2s' metric-push='1s'/><link latency='10ms'/>"

#define INVARIANTS                                                                                 \
    "<expect invariant='one-writer'/><expect invariant='rows-once'/>"                              \
    "<expect invariant='cips-hold'/><expect invariant='jobs-run' within='20s'/>"

static const char *kinds_of(Trial *trial, const char *subject)
{
    return trial_rows(trial, "SELECT site, kind, peer FROM federation WHERE subject = %Q", subject);
}

/* The third site's vote comes before the lease ends, so the job never stops. */
static void test_witness(const void *engine)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(
        trial, engine, "40s",
        PLATFORM "<site name='main' lease='6s'>" JOB(
            "backup='lease'") "</site>"
                              "<site name='spare' reliability='0.99'/><site name='third' "
                              "reliability='0.9'/>" OPEN_CIP
                              "<faults><partition site='spare' at='11s'/></faults>" INVARIANTS);
    g_assert_cmpstr(kinds_of(trial, "J"), ==,
                    "main|guarded|spare\nmain|silent|spare\nmain|guarded|third\n");
    g_assert_cmpfloat(trial_figure(trial, "downtime_s"), ==, 0);
}

/* The last renewal is that of 10 s, so the PEs stop by themselves at 16 s. */
static void test_controller_crash(const void *engine)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, engine, "40s",
             PLATFORM "<site name='main' lease='6s'>" JOB(
                 "backup='lease'") "</site><site name='spare'/>" OPEN_CIP
                                   "<faults><controller-crash site='main' at='11s' "
                                   "for='15s'/></faults>" INVARIANTS);
    g_assert_cmpfloat(trial_figure(trial, "takeovers"), ==, 1);
    g_assert_cmpfloat(trial_number(trial, "SELECT count(*) FROM metrics WHERE job = 'J' AND name = "
                                          "'tuples_in' AND time_s BETWEEN 18 AND 25"),
                      ==, 0);
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "tuples_offered"), 400, 1);
    g_assert_cmpfloat(trial_figure(trial, "tuples_duplicated"), ==, 0);
}

/* The CIP's two cores bound the replicas. The count in the last rule is reached only abroad. */
static void test_steering(const void *engine)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, engine, "30s",
             PLATFORM "<site name='main' lease='6s'>" JOB(
                 "") "<orchestrator poll='1s'><rules>"
                     "<rule on='timer' at='3s'><offload job='J' site='spare'/></rule>"
                     "<rule on='timer' at='6s'><rescale operator='work' to='2'/></rule>"
                     "<rule on='timer' at='9s'><rescale operator='work' to='3'/></rule>"
                     "<rule operator='out' when='tuples_in > 150' cooldown='1h'><offload job='J' "
                     "site='main'/></rule>"
                     "</rules></orchestrator></site><site name='spare'/>"
                     "<cip name='c' grantor='spare' grantee='main'><allow ask='offload' "
                     "cores='2'/></cip>" INVARIANTS);
    g_assert_cmpstr(trial_rows(trial, "SELECT kind, outcome FROM actions WHERE kind <> 'submit'"),
                    ==, "offload|done\nrescale|done\nrescale|refused\noffload|done\n");
    g_assert_cmpstr(trial_rows(trial, "SELECT site, count(*) FROM pes WHERE pe = 'work' AND state "
                                      "= 'running' AND until_s > 29 GROUP BY 1"),
                    ==, "main|2\n");
}

/* The timer fires when the policy is back, with its site, at 15 s. */
static void test_cancel_on_return(const void *engine)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, engine, "20s",
             PLATFORM "<site name='main'>" JOB(
                 "") "<orchestrator><rules><rule on='timer' at='10s'>"
                     "<cancel job='J'/></rule></rules></orchestrator></site><site name='spare'/>"
                     "<faults><site-down site='main' at='5s' for='10s'/></faults>");
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "tuples_offered"), 150, 1.5);
}

/* The spare has one slot, which it promises to J before the more important job asks. */
static void test_room_is_not_promised_twice(void)
{
    for (int pair = 0; pair <= 1; pair++) {
        g_autoptr(Trial) trial = trial_new();
        g_autofree char *body = g_strdup_printf(
            PLATFORM "<site name='main' lease='6s'>" JOB(
                "backup='%s' priority='1'") "<application name='Top' backup='lease' "
                                            "priority='2'><operator name='s' kind='Source' "
                                            "rate='1/s'/></application>"
                                            "</site><site name='spare' reliability='0.99'><host "
                                            "name='s1' slots='1'/></site>"
                                            "<site name='third' reliability='0.9'/>" OPEN_CIP
                                            "<faults><site-down site='main' at='30s'/></faults>",
            pair ? "pair" : "lease");

        simulate(trial, "flow", "45s", body);
        g_assert_cmpstr(
            trial_rows(trial,
                       "SELECT subject, site FROM federation WHERE kind = 'took_over' ORDER BY 1"),
            ==, "J|third\nTop|spare\n");
    }
}

/* The host's loss is detected during the first crash, and its repair comes during the second. */
static void test_crashes_overlap(void)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, "flow", "30s",
             PLATFORM "<site name='main'><host name='m1'/>" JOB(
                 "") "</site><site name='spare'/><faults>"
                     "<host-down host='m1' at='4s' for='4s'/><controller-crash site='main' at='5s' "
                     "for='5s'/>"
                     "<controller-crash site='main' at='7s' for='8s'/></faults>");
    g_assert_cmpstr(trial_rows(trial, "SELECT state FROM hosts WHERE host = 'm1' ORDER BY seq"), ==,
                    "up\ndown\nup\n");
}

static void test_true_cause(void)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, "flow", "40s",
             PLATFORM "<site name='main' lease='6s'>" JOB(
                 "backup='lease'") "</site>"
                                   "<site name='spare'><host name='s1'/></site>" OPEN_CIP
                                   "<faults><host-down host='s1' at='10s'/></faults>");
    trial_assert_says(trial_rows(trial, "SELECT message FROM warnings WHERE kind = 'degraded'"),
                      "relies on site spare, which falls short: its hosts are down");
}

/* The backup runs the job only at 32 s, after a detection and a slow start. */
static void test_jobs_run_can_fail(void)
{
    g_autoptr(Trial) trial = trial_new();

    trial_write(
        trial, "s.xml",
        "<scenario duration='30s'>" PLATFORM "<site name='main' lease='6s'><host name='m1'/>" JOB(
            "backup='lease'") "</site>"
                              "<site name='spare'><platform pe-start='15s'/></site>" OPEN_CIP
                              "<faults><host-down host='m1' at='15s'/></faults><expect "
                              "invariant='jobs-run' within='10s'/></scenario>");
    g_assert_cmpint(trial_run(trial, "sim", "s.xml", NULL), ==, 1);
    trial_assert_says(trial->err, "could have: J, at spare, from 20 s");
    trial_ok(trial, "sim", "s.xml", "--duration", "45s", NULL);
}

static void test_unsafe_lease(void)
{
    g_autoptr(Trial) trial = trial_new();

    trial_write(trial, "s.xml",
                "<scenario duration='9s'>" PLATFORM "<site name='main' lease='2.9s'>" JOB(
                    "backup='pair'") "</site>"
                                     "<site name='spare'/>" OPEN_CIP "</scenario>");
    trial_refused(trial, "s.xml:1: *use a `lease` of 3s or more", "check", "s.xml", NULL);
    trial_ok(trial, "check", "s.xml", "--set", "main.lease=3s", NULL);
    trial_ok(trial, "check", "s.xml", "--set", "J.backup=available", NULL);
}

static void test_exchange_rates(void)
{
    g_autoptr(Trial) trial = trial_new();
    g_autofree char *scenario =
        g_strdup_printf("<scenario><include file='%s'/><currency name='USD' rate='1'/><currency "
                        "name='JPY' rate='0.1'/></scenario>",
                        trial_source(trial, "tests/federation/cases/currencies.xml"));

    trial_sim(trial, scenario, NULL);
    g_assert_cmpfloat(trial_number(trial, "SELECT count(DISTINCT currency) FROM ledger"), ==, 2);
    g_assert_cmpfloat_with_epsilon(
        trial_figure(trial, "federation_cost"),
        trial_number(trial, "SELECT total(amount * iif(currency = 'JPY', 0.1, 1)) FROM ledger"),
        1e-9);
}

static void simulate_represented(Trial *trial, const char *representatives)
{
    g_autofree char *body = g_strdup_printf(
        PLATFORM
        "<site name='door'/><site name='gate'/>"
        "<site name='inner' lease='9s' backups='out'><source name='s' type='T' rate='10/s' "
        "arrivals='even'/>" JOB(
            "backup='lease'") "</site>"
                              "<site name='out' lease='9s'><inquiry name='q' type='T'/></site>"
                              "<organization name='vo' members='door gate inner' "
                              "representative='%s'/>" OPEN_CIP
                              "<faults><site-down site='door' at='10s'/></faults><expect "
                              "invariant='one-writer'/>",
        representatives);

    simulate(trial, "tuple", "40s", body);
    g_assert_cmpstr(trial_rows(trial, "SELECT DISTINCT kind FROM wan_traffic WHERE site || to_site "
                                      "IN ('innerout', 'outinner') ORDER BY 1"),
                    ==, "copy\nstream\n");
}

static void test_representative_is_replaced(void)
{
    g_autoptr(Trial) trial = trial_new();

    simulate_represented(trial, "door gate");
    g_assert_cmpstr(
        trial_rows(trial,
                   "SELECT site, kind, peer FROM federation WHERE subject = 'vo' ORDER BY 1"),
        ==, "inner|represented|gate\nout|represented|gate\n");
    g_assert_cmpfloat(trial_figure(trial, "takeovers"), ==, 0);
    g_assert_cmpfloat_with_epsilon(crossed(trial, "s", 10, 40), 300, 2);
}

static void test_representative_is_lost(void)
{
    g_autoptr(Trial) trial = trial_new();

    simulate_represented(trial, "door");
    g_assert_cmpstr(
        trial_rows(trial,
                   "SELECT site FROM warnings WHERE kind = 'representative_silent' ORDER BY 1"),
        ==, "inner\nout\n");
    g_assert_cmpfloat(crossed(trial, "s", 21, 40), ==, 0);
}

/* The depot lets its friend read the data, and not the stranger, whatever the vault allows. */
static void test_copy_keeps_its_cips(void)
{
    g_autoptr(Trial) trial = trial_new();
    g_autofree char *scenario = g_strdup_printf("<scenario><include file='%s'/><faults><site-down "
                                                "site='depot' at='10s'/></faults></scenario>",
                                                trial_source(trial, "bench/sites/data.xml"));

    trial_sim(trial, scenario, NULL);
    g_assert_cmpstr(
        trial_rows(trial, "SELECT DISTINCT site, to_site FROM wan_traffic WHERE kind = 'stream'"),
        ==, "depot|friend\nvault|friend\n");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    add_for_both_engines("witness", test_witness);
    add_for_both_engines("controller-crash", test_controller_crash);
    add_for_both_engines("steering", test_steering);
    add_for_both_engines("cancel-on-return", test_cancel_on_return);
    g_test_add_func("/room-is-not-promised-twice", test_room_is_not_promised_twice);
    g_test_add_func("/crashes-overlap", test_crashes_overlap);
    g_test_add_func("/true-cause", test_true_cause);
    g_test_add_func("/jobs-run-can-fail", test_jobs_run_can_fail);
    g_test_add_func("/unsafe-lease", test_unsafe_lease);
    g_test_add_func("/exchange-rates", test_exchange_rates);
    g_test_add_func("/representative-is-replaced", test_representative_is_replaced);
    g_test_add_func("/representative-is-lost", test_representative_is_lost);
    g_test_add_func("/copy-keeps-its-cips", test_copy_keeps_its_cips);
    return g_test_run();
}
