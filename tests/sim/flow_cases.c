/* Small jobs on which the engines have to agree: each kind of routing, window, overflow and fault.
 * The flow engine has to be right without a warning, or to name what it cannot model. */
#include "tests/sim/flow_run.h"

#define RUN "duration='120s' objective='2s'"
#define PATIENT "duration='120s' objective='20s'"
#define OP(name, kind, input, rest)                                                                \
    "<operator name='" name "' kind='" kind "' input='" input "' " rest "/>"
#define KEYS(keys) SOURCE("arrivals='even' rate='200/s' keys='" keys "'")
#define SERIAL EVEN("200")
#define OTHER(rest) "<operator name='other' kind='Source' arrivals='even' " rest "/>"
#define FILTER(condition) OP("filter", "Filter", "src", "condition='" condition "'")
#define SPLIT(by) OP("split", "Split", "src", "by='" by "'")
#define SUM(input, rest) OP("sum", "Aggregate", input, rest) SINK("sum")
#define TWO_SUMS(first, second)                                                                    \
    APP(KEYS("uniform(5000)") OP("first", "Aggregate", "src", first) SUM("first", second))
#define ALL " by='all' max-parallelism='1'"
#define BRANCH(by, port, other)                                                                    \
    SERIAL SPLIT(by) OP("work", "Work", "split:" port, "cost='7.5ms'") SINK("work split:" other)
#define FAULT(fault) "<faults><" fault "/></faults>"
#define RECOVERS(recovery, operators)                                                              \
    "<application name='A' " recovery ">" operators "</application>"
#define RESUME "recovery='resume' checkpoint='30s'"
#define CRASH(recovery, source, victim)                                                            \
    RECOVERS(recovery, SOURCE("arrivals='even' rate='50/s' " source)                               \
                           WORK("cost='5ms' queue='100'") SINK("work"))                            \
    FAULT("crash at='55s' operator='" victim "'")
#define THREE_HOSTS "<hosts name='h' count='3' cores='8'/>"

typedef struct {
    const char *name;
    const char *body;
    const char *warning; /* a pattern; NULL if the figures must agree, unwarned */
    const char *run;     /* in place of RUN; or NULL */
} Case;

static const Case cases[] = {
    {"split/turn", .body = APP(BRANCH("turn", "0", "1"))},
    {"split/key", .body = APP(BRANCH("key", "0", "1"))},
    {"split/copy", .body = APP(BRANCH("copy", "0", "1"))},
    {"split/switch", .body = APP(BRANCH("switch", "0", "1"))},
    {"split/switch-moved", .body = APP(BRANCH("switch", "1", "0")) EVENT("60s", "port", "split 1")},
    {"split/filter-behind-switch",
     .body = APP(KEYS("uniform(100)") SPLIT("switch")
                     OP("filter", "Filter", "split:1", "condition='key &lt; 25'")
                         SINK("filter split:0")) EVENT("60s", "port", "split 1")},
    {"filter/behind-changed-filter",
     .body = APP(KEYS("uniform(100)") FILTER("key &lt; 50")
                     OP("second", "Filter", "filter", "condition='key &lt; 25'") SINK("second"))
         EVENT("60s", "condition", "filter key >= 25")},

    {"window/filtered-keys",
     .body = APP(KEYS("uniform(100)") FILTER("key &lt; 10") SUM("filter", "window='10s'"))},
    {"window/filtered-zipf",
     .body = APP(KEYS("zipf(50000,1)") FILTER("key > 10") SUM("filter", "window='10s'"))},
    {"window/changed-filter",
     .body = APP(KEYS("uniform(100)") FILTER("key &lt; 50") SUM("filter", "window='10s'"))
         EVENT("60s", "condition", "filter key &lt; 5")},
    {"window/multiplied", .body = APP(SERIAL WORK("selectivity='3'") SUM("work", "window='10s'"))},
    {"window/copied",
     .body = APP(KEYS("uniform(5000)") SPLIT("copy") SUM("split:0 split:1", "window='10s'"))},
    {"window/two-sources",
     .body = APP(KEYS("uniform(100)") OTHER("rate='50/s' keys='uniform(1000)'")
                     SUM("src other", "window='10s'"))},
    {"window/skewed-replicas",
     .body = APP(KEYS("zipf(1000,1.2)") SUM("src", "window='5s' parallelism='4'"))},
    {"window/sliding", .body = APP(SERIAL SUM("src", "window='60s' slide='10s'"))},
    {"window/all", .body = APP(EVEN("1") SUM("src", "window='1s'" ALL))},
    {"window/longer-than-the-run", .body = APP(SERIAL SUM("src", "window='1h'"))},
    {"window/longer-than-the-input",
     .body = APP(SOURCE("rate='200/s' keys='uniform(100)' count='1000'")
                     SUM("src", "window='1h' lateness='0s'"))},
    {"window/behind-a-backlog",
     .body = APP(KEYS("uniform(100)") WORK("cost='10ms'") SUM("work", "window='2s'"))},
    {"window/behind-equal", .run = PATIENT, .body = TWO_SUMS("window='10s'", "window='10s'")},
    {"window/behind-shorter", .run = PATIENT, .body = TWO_SUMS("window='2s'", "window='20s'")},
    {"window/behind-longer", .run = PATIENT, .body = TWO_SUMS("window='10s'", "window='1s'")},
    {"window/all-behind-longer", .run = PATIENT,
     .body = TWO_SUMS("window='10s'", "window='1s'" ALL)},
    {"window/bursts", .body = APP(KEYS("uniform(500)") OP("sum", "Aggregate", "src", "window='10s'")
                                      OP("work", "Work", "sum", "cost='5ms'") SINK("work"))},
    {"window/silence-behind-windows", .run = PATIENT,
     .body = APP(SOURCE("arrivals='even' rate='50/s' retention='1s'")
                     OP("first", "Aggregate", "src", "window='5s'") SUM("first", "window='2s'"))
         FAULT("stall at='58s' for='62s' operator='src' partition='0'")},
    {"window/late-results", .body = TWO_SUMS("window='10s'", "window='10s'")},
    {"window/by-a-field", .run = PATIENT,
     .body = TWO_SUMS("window='5s'" ALL, "window='10s' key='start'")},

    {"drop/terminate", .body = CRASH("recovery='terminate'", "overflow='drop'", "work")},
    {"drop/restart", .body = CRASH("", "overflow='drop'", "src")},
    {"drop/resume-source", .body = CRASH(RESUME, "overflow='drop'", "src")},
    {"drop/resume-work", .body = CRASH(RESUME, "overflow='drop'", "work")},
    {"drop/busy-source",
     .body = APP(SOURCE("arrivals='even' rate='200/s' overflow='drop' cost='10ms'") SINK("src"))},
    {"retention/terminate", .body = CRASH("recovery='terminate'", "retention='10s'", "src")},
    {"retention/restart", .body = CRASH("", "retention='2s'", "src")},
    {"retention/resume", .body = CRASH(RESUME, "retention='10s'", "work")},
    {"retention/resume-replicas",
     .body = CRASH(RESUME, "retention='10s' parallelism='2' partitions='4'", "src")},

    {"replicas/slow-host",
     .body = THREE_HOSTS APP(EVEN("300") WORK("cost='8ms' parallelism='3'") SINK("work"))
         FAULT("slow-host at='20s' host='h2' for='30s' factor='2'")},
    {"replicas/skewed-restart", .body = THREE_HOSTS "<platform restart='job' pe-start='2s'/>" APP(
                                    SOURCE("arrivals='even' rate='300/s' keys='hot(1000,0.15)'")
                                        WORK("cost='11ms' parallelism='3' route='key'")
                                            SINK("work")) FAULT("crash at='30s' operator='work'")},
    {"checkpoint/alignment",
     .body = RECOVERS("recovery='resume' checkpoint='15s'",
                      EVEN("200") OTHER("rate='100/s'")
                          OP("work", "Work", "other", "cost='20ms' queue='500'") SINK("src work"))},
    {"checkpoint/replica-down",
     .body = "<platform failure-detection='20s'/>" RECOVERS(
         "recovery='resume' checkpoint='10s'", EVEN("20") WORK("parallelism='2'") SINK("work"))
         FAULT("crash at='45s' operator='work'")},
    {"checkpoint/skewed-senders",
     .body = RECOVERS("recovery='resume' checkpoint='10s'",
                      KEYS("hot(500,0.6)") WORK("parallelism='3' route='key' queue='50'")
                          OP("next", "Work", "work", "cost='10ms' queue='600'") SINK("next"))},
    {"checkpoint/replica-ahead",
     .body = RECOVERS("recovery='resume' checkpoint='5s'",
                      KEYS("hot(500,0.3)") WORK("cost='9ms' parallelism='2' route='key'")
                          OP("out", "Sink", "work", "queue='200'"))},
    {"checkpoint/fused-join",
     .body = RECOVERS("recovery='resume' checkpoint='15s'",
                      EVEN("100") OTHER("rate='200/s'") WORK("cost='11ms' queue='200' pe='p'")
                          OP("next", "Work", "work other", "cost='1.3ms' queue='500' pe='p'")
                              SINK("next"))},
    {"checkpoint/results-set-aside",
     .body = RECOVERS("recovery='resume' checkpoint='6s' checkpoint-timeout='8s'",
                      EVEN("100") OTHER("rate='50/s'") WORK("cost='15ms' queue='900'")
                          OP("sum", "Aggregate", "other", "window='2s' queue='20'")
                              OP("out", "Sink", "work sum", "queue='200'"))},
    {"rollback/over-a-link",
     .body = "<platform bandwidth='1Gbit/s' failure-detection='1s'/>" THREE_HOSTS RECOVERS(
         RESUME, SOURCE("arrivals='even' rate='50/s' host='h1'") WORK("host='h2'") SINK("work"))
         FAULT("crash at='55s' operator='work'")},
    {"rollback/with-latency",
     .body = "<platform latency='2ms'/>" THREE_HOSTS RECOVERS(
         RESUME, SOURCE("arrivals='even' rate='200/s' host='h1'") WORK("host='h1' queue='100'")
                     OP("out", "Sink", "work", "parallelism='3' queue='100'"))
         FAULT("crash at='55s' operator='work'")},
    {"credits/same-key-groups",
     .body = APP(KEYS("uniform(10000)") WORK("parallelism='2' route='key' queue='50'") OP(
         "next", "Work", "work", "cost='12ms' parallelism='2' route='key'") SINK("next"))},
    {"credits/skewed-senders-of-the-dead",
     .body = "<platform failure-detection='20s'/>" APP(
         KEYS("hot(500,0.3)") WORK("parallelism='3' route='key' queue='200'")
             OP("out", "Sink", "work", "queue='300'")) FAULT("crash at='30s' operator='out'")},
    {"credits/sender-starts-after-a-death",
     .body =
         "<platform failure-detection='10s'/>" APP(EVEN("60") WORK("parallelism='3' queue='50'") OP(
             "out", "Sink", "work",
             "queue='3000'")) "<faults><crash at='30s' operator='work'/><crash at='39s' "
                              "operator='out'/></faults>"},
    {"stall/across-a-step",
     .body = "<trace name='load' shape='step' base='50/s' peak='500/s' at='60s' for='10s' "
             "length='120s'/>" APP(SOURCE("arrivals='even' trace='load'") SINK("src"))
                 FAULT("stall at='30s' for='40s' operator='src' partition='0'")},
    {"service/called-twice",
     .body = "<service name='db' capacity='1'/>" APP(
         EVEN("100") WORK("wait='10ms' calls='db' pe='p' parallelism='2'")
             OP("next", "Work", "work", "wait='15ms' calls='db' pe='p' parallelism='2'")
                 SINK("next"))},
    {"rescale/to-zero-before-a-filter",
     .body = "<platform pause='moved'/>" APP(SERIAL WORK("min-parallelism='0'") OP(
         "filter", "Filter", "work", "condition='key % 2 == 0'") SINK("filter"))
         EVENT("30s", "rescale", "work 0") EVENT("40s", "condition", "filter key % 3 == 0")},
    {"rescale/hung",
     .body = "<platform failure-detection='20s'/>" APP(SERIAL WORK("cost='1ms'") SINK("work"))
         EVENT("32s", "rescale", "work 2") FAULT("hang at='30s' for='12s' operator='work'")},
    {"rescale/dead-peer",
     .body = "<platform failure-detection='20s'/>" APP(SERIAL WORK("cost='1ms'") SINK("work"))
         EVENT("32s", "rescale", "work 2") FAULT("crash at='30s' operator='out'")},
    {"drop/blocked",
     .body = "<platform failure-detection='60s'/>" APP(
         SOURCE("arrivals='even' rate='50/s' overflow='drop'") OTHER("rate='50/s'")
             WORK("queue='10'") SINK("work other")) FAULT("crash at='30s' operator='work'")},

    {"warns/saturated-host",
     .body = "<host name='h' cores='4'/>" APP(EVEN("380") WORK("cost='10ms' parallelism='12'")
                                                  SINK("work")),
     .warning = "'work' waits for cores"},
    {"warns/small-queue",
     .body = APP(SERIAL WORK("cost='exponential(10ms)'")
                     OP("next", "Work", "work", "cost='exponential(10ms)' queue='5'") SINK("next")),
     .warning = "'next' is busy behind a queue so small"},
    {"warns/at-capacity",
     .body = APP(SOURCE("rate='100/s'") WORK("cost='exponential(9.9ms)'") SINK("work")),
     .warning = "'work' runs so close to its capacity"},
    {"warns/late-tuples",
     .body = APP(SOURCE("rate='200/s' keys='uniform(9)' cost='10ms'")
                     OTHER("rate='50/s' keys='uniform(9)'") SUM("src other", "window='2s'")),
     .warning = "'sum' gets tuples that are further out of order"},
    {"warns/window-lag",
     .body = APP(KEYS("hot(500,0.5)") SUM("src", "window='5s' cost='8ms' parallelism='2'")),
     .warning = "'sum' has replicas that lag each other"},
    {"warns/uneven-output",
     .body = APP(SERIAL OP("filter", "Filter", "src", "condition='key % 2 == 0' parallelism='2'")
                     OP("work", "Work", "filter", "cost='20ms'") SINK("work")),
     .warning = "'filter' is held back while its replicas pass on different shares"},
    {"warns/full-link",
     .body = "<platform bandwidth='1Mbit/s'/><hosts name='h' count='2' cores='8'/>" APP(
         SOURCE("rate='100/s' size='1kB' host='h1'") OTHER("rate='100/s' size='1kB' host='h1'")
             OP("out", "Sink", "src other", "host='h2'")),
     .warning = "'src' shares a saturated network link"},
    {"warns/late-drift", .body = APP(EVEN("1000") FILTER("serial &lt; 55000") SINK("filter")),
     .warning = "'filter', but what it passes on changes"},
    {"warns/lost-windows",
     .body = APP(KEYS("uniform(100)") OP("sum", "Aggregate", "src", "window='30s'")
                     OP("filter", "Filter", "sum", "condition='count > 40'") SINK("filter"))
         FAULT("crash at='50s' operator='sum'"),
     .warning = "'filter', but what it passes on depends on how full"},
    {"warns/drift", .body = APP(SERIAL FILTER("key &lt; 300") SINK("filter")),
     .warning = "'filter', but what it passes on changes"},
    {"warns/too-few-examples",
     .body = APP(SOURCE("rate='1000000/s' keys='zipf(10000000,1)'") FILTER("key % 2 == 0")
                     SUM("filter", "window='10s'")),
     .warning = "a window of 'sum' holds, as it has too few"},
};

static const struct {
    const char *name;
    double share;
    double allowance;
} figures[] = {
    {"tuples_delivered", 0.03, 0}, {"tuples_committed", 0.03, 0}, {"tuples_shed", 0.02, 2},
    {"tuples_lost", 0.02, 2},      {"tuples_replayed", 0.02, 2},  {"backlog_peak", 0.05, 5},
    {"slo_violation_s", 0.03, 3},  {"latency_mean_s", 0.15, 0.1},
};

/* 0 if it is absent. */
static double figure_of(Trial *trial, const char *name)
{
    return trial_number(trial,
                        "SELECT total(value) FROM summary WHERE name = %Q AND run_id = (SELECT "
                        "max(run_id) FROM runs)",
                        name);
}

static void test_case(gconstpointer data)
{
    const Case *one = data;
    g_autoptr(Trial) trial = trial_new();
    double found[G_N_ELEMENTS(figures)];
    const char *run = one->run != NULL ? one->run : RUN;

    flow_run(trial, run, one->body);

    const char *warnings =
        trial_rows(trial, "SELECT message FROM warnings WHERE kind GLOB 'flow_*'");
    if (one->warning != NULL) {
        trial_assert_says(warnings, one->warning);
        return;
    }
    g_assert_cmpstr(warnings, ==, "");
    for (size_t i = 0; i < G_N_ELEMENTS(figures); i++)
        found[i] = figure_of(trial, figures[i].name);

    flow_run_on(trial, "tuple", run, one->body);
    for (size_t i = 0; i < G_N_ELEMENTS(figures); i++) {
        double expected = figure_of(trial, figures[i].name);

        if (fabs(found[i] - expected) > figures[i].share * expected + figures[i].allowance)
            g_test_fail_printf("%s: flow %g, tuple %g", figures[i].name, found[i], expected);
    }
}

/* Eleven windows close within the run, and ten keys pass the filter. */
static void test_results(void)
{
    g_autoptr(Trial) trial = trial_new();

    flow_run(trial, RUN,
             APP(SOURCE("rate='200/s' keys='uniform(100)'") FILTER("key &lt; 10")
                     SUM("filter", "window='10s'")));
    assert_figure("tuples_delivered", 110, 0);
    assert_near(flow_total(trial, "sum", "results"), 110, 0.01);
}

/* Every window has two bursts of 500 tuples, and so all of the 100 keys. */
static void test_load_that_changes_within_windows(void)
{
    g_autoptr(Trial) trial = trial_new();
    g_autoptr(GString) rows = g_string_new("time,count\n");

    for (int second = 0; second < 120; second++)
        g_string_append_printf(rows, "%d,%d\n", second, second % 5 == 0 ? 500 : 0);
    trial_write(trial, "load.csv", rows->str);
    flow_run(trial, RUN,
             "<trace name='load' file='load.csv' values='count'/>" APP(
                 SOURCE("trace='load' keys='uniform(100)'") SUM("src", "window='10s'")));
    assert_figure("tuples_delivered", 1100, 0.001);
}

/* About 5 s of tuples cross before the cut. What is sent afterwards stays on the link. */
static void test_partition(gconstpointer fault)
{
    g_autoptr(Trial) trial = trial_new();
    g_autofree char *xml = g_strdup_printf(
        "<scenario duration='30s'><platform failure-detection='2s' metric-push='1s'/>"
        "<link latency='10ms'/><site name='far' lease='6s' refresh='4s'><host name='f1'/>"
        "<source name='raw' type='Raw' class='global' rate='100/s' arrivals='even'/></site>"
        "<site name='home' lease='6s' refresh='4s'><host name='h1'/><inquiry name='q' "
        "type='Raw'/></site>"
        "<cip name='all' grantor='*' grantee='*' default='allow'/>"
        "<faults><partition site='far' at='5s' %s/></faults></scenario>",
        (const char *)fault);
    const char *const names[] = {"tuples_delivered", "tuples_lost", "tuples_pending"};
    double expected[G_N_ELEMENTS(names)];

    trial_sim(trial, xml, "--engine", "tuple", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        expected[i] = trial_figure(trial, names[i]);
    trial_sim(trial, xml, "--engine", "flow", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        g_assert_cmpfloat_with_epsilon(trial_figure(trial, names[i]), expected[i], 5);
}

/* The old replicas' queues are joined end to end, so the oldest tuples of the last wait longest. */
static void test_order_after_a_rescale(void)
{
    const char *body = APP(EVEN("100") WORK("cost='60ms' parallelism='3'") SINK("work"))
        EVENT("50s", "rescale", "work 8");
    g_autoptr(Trial) trial = trial_new();

    flow_run(trial, RUN, body);

    double found = trial_figure(trial, "latency_p99_s");
    flow_run_on(trial, "tuple", RUN, body);
    assert_figure("latency_p99_s", found, 0.05);
}

/* `work` runs again half a second before its host goes down for good, just as a second ends. */
static void test_failure_as_a_second_ends(void)
{
    g_autoptr(Trial) trial = trial_new();

    flow_run(trial, "duration='120s'",
             "<host name='h'/>" APP(SERIAL WORK("") SINK(
                 "work")) "<faults><crash at='93.5s' "
                          "operator='work'/><host-down at='99s' host='h'/></faults>");
    assert_figure("recovery_s", 120 - 93.5, 0);

    /* It runs again at 23 s, and reads 23 s of input again at twice the rate at which more comes.
     */
    flow_run(trial, "duration='120s'",
             RECOVERS(RESUME, EVEN("50") WORK("cost='10ms'") SINK("work"))
                 FAULT("crash at='18s' operator='out'"));
    g_assert_cmpfloat(trial_figure(trial, "recovery_s"), >, 10);
}

/* `work` needs 1.5 replicas for all of the stream. */
static void test_load_of_a_branch(void)
{
    g_autoptr(Trial) trial = trial_new();

    flow_run(trial, RUN, APP(BRANCH("turn", "0", "1")));
    assert_figure("underprovisioned_s", 0, 0);
    flow_run(trial, RUN, APP(BRANCH("copy", "1", "0")));
    assert_figure("underprovisioned_s", 120, 0);
    flow_run(trial, RUN, APP(BRANCH("switch", "0", "1")) EVENT("40s", "port", "split 1"));
    assert_figure("underprovisioned_s", 40, 0.001);
}

/* Half of 200/s and another 50/s need 0.94 replicas. */
static void test_load_behind_a_join(void)
{
    g_autoptr(Trial) trial = trial_new();

    trial_write(trial, "load.csv", "time,rate\n0,0\n10,200\n");
    flow_run(trial, "",
             "<trace name='load' file='load.csv' values='rate'/>" APP(
                 SOURCE("trace='load' arrivals='even'") OTHER("rate='50/s'") SPLIT("turn")
                     OP("work", "Work", "split:0 other", "wait='6.25ms'") SINK("work split:1")));
    assert_figure("underprovisioned_s", 0, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *path = g_strconcat("/flow/", cases[i].name, NULL);
        g_test_add_data_func(path, &cases[i], test_case);
    }
    g_test_add_func("/flow/window/results", test_results);
    g_test_add_func("/flow/window/changing-load", test_load_that_changes_within_windows);
    g_test_add_data_func("/flow/partition/endless", "", test_partition);
    g_test_add_data_func("/flow/partition/within-the-lease", "for='1s'", test_partition);
    g_test_add_data_func("/flow/partition/beyond-the-lease", "for='15s'", test_partition);
    g_test_add_func("/flow/rescale/order", test_order_after_a_rescale);
    g_test_add_func("/flow/recovery/as-a-second-ends", test_failure_as_a_second_ends);
    g_test_add_func("/flow/load/branch", test_load_of_a_branch);
    g_test_add_func("/flow/load/join", test_load_behind_a_join);
    return g_test_run();
}
