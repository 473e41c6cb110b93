/* Priorities under overload: within a site, between sites, and under a shared scheduler. */
#include "tests/federation/sites.h"

/* A job that needs 0.6 of a core. */
#define JOB(name, attributes, overflow)                                                            \
    "<application name='" name "' " attributes "><operator name='in' kind='Source' rate='100/s' "  \
    "arrivals='even' pe='all' overflow='" overflow                                                 \
    "'/><operator name='work' kind='Work' input='in' cost='6ms' pe='all'/>"                        \
    "<operator name='out' kind='Sink' input='work' pe='all'/></application>"

static const char *suspensions(Trial *trial)
{
    return trial_rows(
        trial,
        "SELECT time_s, kind, subject FROM events WHERE kind IN ('job_suspended', 'job_resumed')");
}

/* The loss is detected after 5 s. Low's backlog of 30 s drains at 67 a second. */
static void test_host_loss(const void *engine)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, engine, "120s",
             "<hosts name='h' count='2' cores='1'/>" JOB("High", "priority='2'", "wait")
                 JOB("Low", "priority='1'",
                     "wait") "<faults><host-down host='h1' at='10s' for='35s'/></faults>");
    g_assert_cmpstr(suspensions(trial), ==, "15.0|job_suspended|Low\n45.0|job_resumed|Low\n");
    g_assert_cmpfloat(trial_figure(trial, "tuples_lost"), <=, 1);
    g_assert_cmpfloat(trial_figure(trial, "tuples_pending"), <=, 3);
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "backlog_peak"), 3000, 10);
}

/* Low comes first and takes the only slot. */
static void test_slot_is_given_up(const void *engine)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, engine, "20s",
             "<platform pe-start='1s'/><host name='h' cores='4' slots='1'/>" JOB("Low", "", "wait")
                 JOB("High", "priority='1'", "wait"));
    g_assert_cmpstr(suspensions(trial), ==, "0.0|job_suspended|Low\n");
    g_assert_cmpfloat(trial_figure(trial, "pe_failures"), ==, 0);
    g_assert_cmpstr(trial_rows(trial, "SELECT DISTINCT job FROM metrics WHERE name = 'tuples_in' "
                                      "AND time_s > 10 AND value > 100"),
                    ==, "High\n");
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "tuples_delivered"), 2000, 5);
}

static void test_stranded(void)
{
    for (int lost = 0; lost <= 1; lost++) {
        g_autoptr(Trial) trial = trial_new();
        g_autofree char *body = g_strconcat(
            "<site name='a'><host name='h' cores='1'/>" JOB("High", "priority='1'", "wait")
                JOB("Low", "offload='true'", "wait") "</site><site name='b'/>" OPEN_CIP,
            lost ? "<faults><site-down site='b' at='10s'/></faults>" : "", NULL);

        simulate(trial, "flow", "30s", body);
        g_assert_cmpfloat(
            trial_number(trial, "SELECT count(*) FROM warnings WHERE kind = 'job_stranded'"), ==,
            lost);
    }
}

static void test_equals_share(const void *engine)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, engine, "10s",
             "<host name='h' cores='1'/>" JOB("A", "priority='1'", "wait")
                 JOB("B", "priority='1'", "wait") JOB("C", "priority='0'", "drop"));
    g_assert_cmpstr(suspensions(trial), ==, "0.0|job_suspended|C\n");
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "tuples_shed"), 1000, 2);
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "tuples_delivered"), 10 / 0.006, 5);
}

/* The three need 1.8 of the 2 cores, but no host has room for two of them. */
static void test_hosts_are_not_one_pool(const void *engine)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, engine, "60s",
             "<hosts name='h' count='2' cores='1'/>" JOB("Low", "priority='0'", "drop")
                 JOB("Middle", "priority='1'", "wait") JOB("High", "priority='2'", "wait"));
    g_assert_cmpstr(suspensions(trial), ==, "0.0|job_suspended|Low\n");
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "tuples_delivered"), 12000, 5);
}

static void test_rebalance(const void *engine)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, engine, "120s",
             "<hosts name='h' count='2' cores='1'/>" JOB("A", "priority='1'", "wait")
                 JOB("B", "priority='1'",
                     "wait") "<faults><host-down host='h1' at='10s' for='20s'/></faults>");
    g_assert_cmpstr(suspensions(trial), ==, "");
    g_assert_cmpfloat(trial_figure(trial, "tuples_pending"), <=, 3);
}

static void test_checkpointed_job(const void *engine)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, engine, "150s",
             "<hosts name='h' count='2' cores='1'/>" JOB("High", "priority='2'", "wait")
                 JOB("Low", "priority='1' recovery='resume' checkpoint='4s'",
                     "wait") "<faults><host-down host='h2' at='10s' for='35s'/></faults>");
    g_assert_cmpstr(suspensions(trial), ==, "15.0|job_suspended|Low\n45.0|job_resumed|Low\n");
    g_assert_cmpfloat(trial_figure(trial, "tuples_pending"), <=, 3);
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "tuples_committed"), 14800, 400);
}

#define WORKER(name) "<site name='" name "'><host name='" name "1' cores='1'/>" HEAVY "</site>"
#define HEAVY "<processor name='heavy' takes='T' gives='U' cost='6ms'/>"
#define FEED "<source name='s' type='T' rate='100/s' arrivals='even'/>"

/* The urgent inquiry takes the one place where it can run, and the other moves on. */
static void test_replan(const void *engine)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, engine, "60s",
             "<link latency='10ms'/><link between='home w2' latency='90ms'/>"
             "<site name='w1'><host name='w11' cores='1'/>" HEAVY
             "<processor name='rare' takes='T' gives='V' cost='6ms'/></site>" WORKER(
                 "w2") "<site name='home'>" FEED
                       "<inquiry name='mild' type='U'/><inquiry name='urgent' type='V' "
                       "priority='5' at='20s'/></site>" OPEN_CIP);
    g_assert_cmpstr(
        trial_rows(trial,
                   "SELECT subject, detail FROM federation WHERE kind = 'running' ORDER BY 1"),
        ==, "mild|heavy@w1(s@home)\nmild|heavy@w2(s@home)\nurgent|rare@w1(s@home)\n");
}

/* Planning apart, both take the first of two equal sites. */
static void test_shared_scheduler(void)
{
    for (int shared = 0; shared <= 1; shared++) {
        g_autoptr(Trial) trial = trial_new();
        g_autofree char *body = g_strdup_printf(
            "<link latency='10ms'/>" WORKER("w1")
                WORKER("w2") "<site name='a'>" FEED "<inquiry name='q' type='U' at='1s'/></site>"
                             "<site name='b'><source name='t' type='T' rate='100/s'/><inquiry "
                             "name='q' type='U' at='1s'/></site>"
                             "<organization name='vo' members='w1 w2 a b' %s/>" OPEN_CIP,
            shared ? "scheduler='w1'" : "");

        simulate(trial, "tuple", "10s", body);
        g_assert_cmpfloat(
            trial_number(trial,
                         "SELECT count(DISTINCT site) FROM metrics WHERE operator = 'heavy'"),
            ==, 1 + shared);
    }
}

static void test_offload(const void *engine)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, engine, "100s",
             "<link latency='50ms'/><site name='home'><hosts name='h' count='2' cores='1'/>" JOB(
                 "High", "priority='2'", "wait")
                 JOB("Low", "priority='1' recovery='resume' checkpoint='2s' offload='true'",
                     "wait") "</site>"
                             "<site name='dear'/><site name='cheap'/><site name='closed'/>"
                             "<cip name='d' grantor='dear' grantee='home'><allow ask='offload' "
                             "price-per-core-hour='7200'/></cip>"
                             "<cip name='c' grantor='cheap' grantee='home'><allow ask='offload' "
                             "price-per-core-hour='3600'/></cip>"
                             "<faults><host-down host='h1' at='10s' for='40s'/></faults>");
    g_assert_cmpstr(events_of(trial, "Low"), ==,
                    "15 home guarded\n15 home offloaded\n50 cheap handed_back\n50 home returned\n");
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "federation_cost"), 0.6 * 35, 0.5);
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "tuples_offered"), 20000, 3);
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "tuples_committed"), 9900, 110);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    add_for_both_engines("host-loss", test_host_loss);
    add_for_both_engines("slot-is-given-up", test_slot_is_given_up);
    g_test_add_func("/stranded", test_stranded);
    add_for_both_engines("equals-share", test_equals_share);
    add_for_both_engines("hosts-are-not-one-pool", test_hosts_are_not_one_pool);
    add_for_both_engines("rebalance", test_rebalance);
    add_for_both_engines("checkpointed-job", test_checkpointed_job);
    add_for_both_engines("replan", test_replan);
    add_for_both_engines("offload", test_offload);
    g_test_add_func("/shared-scheduler", test_shared_scheduler);
    return g_test_run();
}
