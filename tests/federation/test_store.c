/* Streams that are written into a site's store, kept by their value, and read back. */
#include "tests/federation/sites.h"

/* A segment has 100 tuples, and takes 100 kB. */
#define LOG(attributes)                                                                            \
    "<data name='log' type='Log' class='global' segment='10s' rate='10/s' arrivals='even' "        \
    "size='1kB' " attributes "/>"

static const char *evictions(Trial *trial)
{
    return trial_rows(
        trial, "SELECT printf('%%d %%s', time_s, subject) FROM federation WHERE kind = 'evicted'");
}

/* Per byte, `fixed` is worth 3 and a segment 4, 2 and 1 at the ages of 0, 10 and 20 s. */
static void test_least_value_goes(const void *engine)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, engine, "45s",
             "<site name='a' store='350kB'>" LOG(
                 "value='4' half-life='10s'") "<data name='fixed' type='Fixed' count='100' "
                                              "size='1kB' rate='1/s' value='3'/></site>");
    g_assert_cmpstr(evictions(trial), ==, "30 log#1\n40 log#2\n");
}

/* As above, but `fixed` is worth 1.5 and so goes before a segment of 10 s. */
static void test_outranks_data(const void *engine)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, engine, "35s",
             "<site name='a' store='250kB'>" LOG(
                 "value='4' half-life='10s'") "<data name='fixed' type='Fixed' count='100' "
                                              "size='1kB' rate='1/s' value='1.5'/></site>");
    g_assert_cmpstr(evictions(trial), ==, "20 fixed\n30 log#1\n");
}

#define READER(site)                                                                               \
    "<site name='b' lease='3s' refresh='2s'><inquiry name='q' type='Log' at='55s' stream='old'/>"  \
    "<application name='Use'><operator name='in' kind='Import' stream='old'/>"                     \
    "<operator name='out' kind='" site " input='in'/></application></site>" OPEN_CIP

/* At 55 s the store has what came from 30 to 50 s. */
static void test_read_back(const void *engine)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, engine, "90s",
             "<site name='a' store='250kB'>" LOG("") "</site>" READER("Sink'"));
    g_assert_cmpfloat_with_epsilon(crossed(trial, "*", 0, 90), 200, 1);
}

#define WRITER(store)                                                                              \
    "<platform failure-detection='1s' metric-push='1s'/><site name='a' lease='3s' " store ">"      \
    "<host name='h'/>" LOG("count='400' keys='uniform(1000)'") "</site>"
#define FAULTS                                                                                     \
    "<faults><host-down host='h' at='5s' for='2s'/><partition site='a' at='60s' "                  \
    "for='10s'/></faults>"

/* What is left of a stream is its end, through a crash of the writer and a cut during the read. */
static void test_same_tuples(void)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, "tuple", "120s", WRITER("") READER("FileSink' file='read.csv'"));
    simulate(trial, "tuple", "120s",
             WRITER("store='250kB'") READER("FileSink' file='read.csv'") FAULTS);

    /* The first segment ends 10 s after the restart, with 170 tuples, and makes way for the rest.
     */
    g_assert_cmpstr(strchr(trial_read(trial, "results.db.runs/2/read.csv"), '\n'), ==,
                    strstr(trial_read(trial, "results.db.runs/1/read.csv"), "\n170,"));
    g_assert_cmpfloat(trial_number(trial, "SELECT count(*) FROM federation WHERE kind = 'silent'"),
                      ==, 1);
}

#define READ(lease, data, consumer, faults)                                                        \
    "<link latency='20ms'/><platform failure-detection='2s'/><site name='a' store='650kB' "        \
    "lease='" lease "'>"                                                                           \
    "<data name='d' type='T' class='global' size='100B' rate='100/s' arrivals='even' " data        \
    "/></site>"                                                                                    \
    "<site name='b' lease='" lease                                                                 \
    "'><inquiry name='q' type='T' at='65s' stream='s'/><application name='Use'>"                   \
    "<operator name='in' kind='Import' stream='s'/><operator name='out' kind='Sink' "              \
    "input='in' " consumer "/>"                                                                    \
    "</application></site>" OPEN_CIP "<faults>" faults "</faults>"

/* Stored data can wait, so a stall sheds none of it, and a new plan repeats none. */
static void test_read_once(const void *engine)
{
    static const char *const scenarios[] = {
        READ("60s", "count='4000'", "", "<partition site='a' at='70s' for='30s'/>"),
        READ("6s", "count='4000'", "cost='25ms'", ""),
        READ("6s", "count='4000'", "", "<controller-crash site='a' at='80s' for='20s'/>"),
        READ("6s", "count='4000'", "cost='25ms'", "<partition site='a' at='90s' for='10s'/>"),
    };

    for (size_t i = 0; i < G_N_ELEMENTS(scenarios); i++) {
        g_autoptr(Trial) trial = trial_new();

        simulate(trial, engine, "250s", scenarios[i]);
        g_assert_cmpfloat_with_epsilon(trial_figure(trial, "tuples_delivered"), 4000,
                                       g_str_equal(engine, "flow") ? 2 : 0.5);
    }
}

static void test_evicted_meanwhile(void)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, "tuple", "150s",
             READ("6s", "segment='10s'", "", "<partition site='a' at='80s' for='20s'/>"));
    trial_assert_says(warnings_of(trial, "read_interrupted"), "Inquiry q misses * tuples of d@a");
}

static void test_export(const void *engine)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, engine, "35s",
             "<site name='a' store='250kB'><application name='A'>"
             "<operator name='in' kind='Source' rate='10/s' arrivals='even' size='1kB'/>"
             "<operator name='out' kind='Export' input='in' stream='s'/></application>"
             "<data name='log' type='Log' application='A' stream='s' segment='10s'/></site>");
    g_assert_cmpstr(evictions(trial), ==, "30 log#1\n");
    trial_assert_says(warnings_of(trial, "not_stored"), "log take room, but hold no tuples");
}

/* How far each partition has got is not known. */
static void test_partitions_interrupted(void)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, "tuple", "160s",
             READ("6s", "count='2000'", "", "<partition site='a' at='70s' for='20s'/>"));
    g_assert_cmpstr(warnings_of(trial, "read_interrupted"), ==, "");
    simulate(
        trial, "tuple", "160s",
        READ("6s", "count='2000' partitions='4'", "", "<partition site='a' at='70s' for='20s'/>"));
    trial_assert_says(warnings_of(trial, "read_interrupted"), "A read of d goes on at");
}

#define TRACED(faults)                                                                             \
    "<trace name='t' shape='step' base='5/s' peak='10/s' at='5s' length='20s'/><site name='a'>"    \
    "<data name='log' type='Log' segment='10s' trace='t'/></site><faults>" faults "</faults>"

static void test_spike_on_trace(void)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, "flow", "15s", TRACED(""));
    g_assert_cmpstr(warnings_of(trial, "not_stored"), ==, "");
    simulate(trial, "flow", "15s", TRACED("<load-spike at='2s' for='2s' factor='2'/>"));
    trial_assert_says(warnings_of(trial, "not_stored"), "lacks what a load spike adds");
}

static void test_refusals(void)
{
    static const char *const cases[][2] = {
        {LOG("backup='true'"), "cannot be copied"},
        {LOG("partitions='2'"), "an unbroken part of one log"},
        {LOG("parallelism='2'"), "an unbroken part of one log"},
        {LOG("retention='1s'"), "an unbroken part of one log"},
        {LOG("overflow='drop'"), "an unbroken part of one log"},
        {"<data name='d' type='D' rate='1/s'/>", "state its `count` of tuples, or a `segment`"},
        {"<data name='d' type='D' rate='1/s' segment='0s'/>", "100ms or more"},
        {"<data name='d' type='D' application='A' stream='s'/>", "stored in segments"},
        {"<source name='d' type='D' rate='1/s' segment='1s'/>", "only <data> is stored"},
    };
    g_autoptr(Trial) trial = trial_new();

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *scenario = g_strdup_printf(
            "<scenario duration='1s'><site name='a'>%s</site></scenario>", cases[i][0]);

        trial_write(trial, "s.xml", scenario);
        trial_refused(trial, cases[i][1], "check", "s.xml", NULL);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    add_for_both_engines("least-value-goes", test_least_value_goes);
    add_for_both_engines("outranks-data", test_outranks_data);
    add_for_both_engines("read-back", test_read_back);
    add_for_both_engines("export", test_export);
    g_test_add_func("/tuple/same-tuples", test_same_tuples);
    add_for_both_engines("read-once", test_read_once);
    g_test_add_func("/tuple/evicted-meanwhile", test_evicted_meanwhile);
    g_test_add_func("/tuple/partitions-interrupted", test_partitions_interrupted);
    g_test_add_func("/flow/spike-on-trace", test_spike_on_trace);
    g_test_add_func("/refusals", test_refusals);
    return g_test_run();
}
