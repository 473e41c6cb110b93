/* Where a file has its times, and what is asked when it does not show that. */
#include "tests/traces/sample.h"

#include "traces/timestamp.h"

static void assert_time(const char *content, const char *column, double span_s)
{
    g_autoptr(Trace) trace = sample_open(content, "values", "events", NULL);
    const TraceSummary *summary = trace_summary(trace);

    g_assert_cmpstr(summary->time_column, ==, column);
    g_assert_cmpint(summary->last_ns - summary->first_ns, ==, SECONDS(span_s));
}

static void test_evidence(void)
{
    assert_time("timeStamp,elapsed,label,bytes\n1750000000000,420,a,512\n1750000000500,95,a,498\n"
                "1750000002500,3100,a,505\n",
                "timeStamp", 2.5);
    assert_time("time,sent\n420,1750000000\n95,1750000001\n130,1750000004\n", "sent", 4);
    assert_time("offset,created\n7,1750000000\n8,1750000003\n9,1750000004\n", "created", 4);
    assert_time("bytes,time\n1750000000,0\n1750000900,60\n1750001000,120\n", "time", 120);
    sample_refused("time=\"time_ms\" or time=\"arrival\"", "arrival,time_ms\n0,42\n3,9\n4,13\n",
                   "values", "events", NULL);
    assert_time("tick,n\n0,5\n10,3\n20,9\n", "tick", 20);
}

static void test_counters_as_large_as_dates(void)
{
    static const char *const cases[][2] = {
        {"Time (s),n", NULL},
        {"sec,bytes_total", NULL},
        {"elapsed_s,records_in_total", NULL},
        {"offset,bytes_total", NULL},
        {"sec,offset", NULL},
        {"sec,n", "time=\"sec\" or time=\"n\""},
        {"tick,n", "time=\"n\" or time=\"tick\""},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text =
            g_strconcat(cases[i][0], "\n0,800000000\n10,800000500\n20,800001000\n", NULL);

        if (cases[i][1] != NULL)
            sample_refused(cases[i][1], text, "values", "counter", NULL);
        else
            sample_assert_steps(sample_open(text, "values", "counter", NULL), "0-10:500 10-20:500");
    }
    sample_assert_steps(
        sample_open("1750000000,0\n1750000010,500\n1750000020,1000\n", "values", "counter", NULL),
        "0-10:500 10-20:500");
}

static void test_units_in_names(void)
{
    assert_time("time of day (s),n\n0,5\n60,3\n", "time of day (s)", 60);
    assert_time("time_of_day\n0\n60\n", "time_of_day", 60);
    assert_time("time [ms] on day 1,n\n0,5\n60,3\n", "time [ms] on day 1", 0.06);
    assert_time("day_seconds\n0\n60\n", "day_seconds", 60);
    assert_time("time (minute of hour),n\n0,5\n2,3\n", "time (minute of hour)", 120);
}

static void test_padded_separators(void)
{
    for (const char *const *text =
             WORDS("Timestamp;\tn;\tsent\n1750000000;\t2;\t4.0\n1750000300;\t3;\t1.0\n",
                   "Timestamp,\tn,\tsent\n1750000000,\t2,\t4.0\n1750000300,\t3,\t1.0\n");
         *text != NULL; text++)
        sample_assert_steps(sample_open(*text, "values", "count", "sum", "true", NULL),
                            "0-300:6 300-600:4");
}

static void test_no_times(void)
{
    const char *falls = "cpu_share,orders\n41.5,300\n38.2,120\n66.9,480\n";
    const char *rises = "cpu_share,orders\n31.5,300\n38.2,120\n66.9,480\n";
    const char *steps = "0-60:300 60-120:120 120-180:480";

    sample_refused("time=\"none\" or time=\"cpu_share\"", falls, "values", "count", NULL);
    sample_refused("time=\"cpu_share\" or time=\"none\"", rises, "values", "count", NULL);
    sample_refused("state step=", "n\n300\n120\n480\n", "values", "count", NULL);
    sample_assert_steps(
        sample_open(falls, "values", "count", "column", "orders", "step", "1m", NULL), steps);
    sample_assert_steps(sample_open(rises, "values", "count", "column", "orders", "step", "1m",
                                    "time", "none", NULL),
                        steps);
    sample_assert_steps(sample_open("300\n120\n480\n", "values", "count", "step", "1m", NULL),
                        steps);
}

static void test_two_digit_years(void)
{
    const char *text = "Date,Time,n\n25/06/13,23:00:00,10\n25/06/14,00:00:00,20\n";

    sample_refused("state dates=\"day-first\" or dates=\"year-first\"", text, "values", "count",
                   NULL);
    sample_refused("dates=\"day-first\" or dates=\"month-first\" or dates=\"year-first\"",
                   "t,n\n01/02/03,1\n01/02/04,1\n", "values", "count", NULL);
    sample_refused("state dates=\"year-first\"", "t,n\n31/01/24,1\n32/01/24,1\n", "values", "count",
                   NULL);
    sample_assert_steps(sample_open(text, "values", "count", "dates", "year-first", NULL),
                        "0-3600:10 3600-7200:20");
    assert_time("t\n01/30/24\n01/31/24\n", "t", 86400);
}

static void test_times_as_columns(void)
{
    const char *minutes =
        "Owner,Function,Trigger,1,2,3,4,5,6\nteamA,resize,queue,10,20,30,20,10,10\n"
        "teamB,notify,http,0,5,5,5,5,0\n";
    const char *steps = "0-60:1 60-120:7 120-180:2";

    sample_refused("state time-unit=", minutes, "values", "count", "sum", "true", NULL);
    sample_assert_steps(
        sample_open(minutes, "values", "count", "sum", "true", "time-unit", "m", NULL),
        "0-60:10 60-120:25 120-180:35 180-240:25 240-300:15 300-360:10");
    sample_assert_steps(sample_open("minute,1,2,3\norders,1,7,2\n", "values", "count", NULL),
                        steps);
    sample_assert_steps(
        sample_open("Orders\npod,10:00,10:01,10:02,Total\na,1,3,,4\nb,0,4,2,6\nTotal,1,7,2,10\n",
                    "values", "count", "sum", "true", NULL),
        steps);

    /* Here the header numbers partitions. */
    sample_assert_steps(sample_open("Time,0,1,2\n2024-01-31 10:00,1,0,0\n2024-01-31 10:01,3,3,1\n"
                                    "2024-01-31 10:02,0,0,2\n",
                                    "values", "count", "sum", "true", NULL),
                        steps);
}

static void test_stated_time_format(void)
{
    const char *compact = "081109 203615 148 INFO a\n\tat b\n081111 203616 9 WARN c d e\n";
    const char *epoch = "web | {\"ts\":1761019822.25}\nweb | {\"n\":1,\"ts\":1761019824}\n";
    g_autoptr(Trace) dated = sample_open(compact, "time-format", "%y%m%d %H%M%S", NULL);

    /* `date -u -d '2008-11-09 20:36:15' +%s` prints 1226262975. */
    g_assert_cmpint(trace_summary(dated)->first_ns, ==, 1226262975 * NS_PER_S);
    g_assert_cmpint(trace_summary(dated)->last_ns, ==, (1226262975 + 2 * 86400 + 1) * NS_PER_S);

    g_autoptr(Trace) counted = sample_open(epoch, "time-format", "\"ts\":%s", NULL);
    g_assert_cmpint(trace_summary(counted)->first_ns, ==, 1761019822250 * (NS_PER_S / 1000));
    g_assert_cmpuint(trace_summary(counted)->rows, ==, 2);

    sample_refused("has no time like '%F'", compact, "time-format", "%F", NULL);
    sample_refused("if it is a log, state its time-format", epoch, NULL);
    sample_refused("XML and HTML are not read", "<?xml version='1.0'?>\n<testResults/>", NULL);
}

static void test_fields_directive(void)
{
    const char *const *logs =
        WORDS("#Version: 1.0\n#Fields: date time method bytes\n2015-01-13 00:32:17 GET 7\n"
              "2015-01-13 00:32:19 PUT 9\n",
              "#path\tconn\n#fields\tts\tmethod\tbytes\n#types\ttime\tstring\tcount\n"
              "1320279554.5\tGET\t7\n1320279556.5\tPUT\t9\n");

    for (; *logs != NULL; logs++) {
        g_autoptr(Trace) log =
            sample_open(*logs, "values", "count", "column", "bytes", "where", "method=PUT", NULL);

        g_assert_cmpfloat(trace_summary(log)->total, ==, 9);
    }
}

static void test_plain_logs(void)
{
    const char *text = "2025-06-15 10:00:00,120 INFO order accepted\n"
                       "2025-06-15 10:00:02,015 WARN retrying, attempt 2, of 5\n"
                       "\tat Shop.retry(Shop.java:12)\n"
                       "2025-06-15 10:00:04,900 INFO order accepted\n";
    g_autoptr(Trace) log = sample_open(text, "where", "level=INFO", NULL);
    g_autofree char *first = timestamp_format(trace_summary(log)->first_ns);

    g_assert_cmpstr(first, ==, "2025-06-15T10:00:00.12Z");
    g_assert_cmpuint(trace_summary(log)->rows, ==, 2);
    sample_assert_noted(log, "1 line without a time");
    assert_time(text, "time", 4.78);
    assert_time("[Sun Dec 04 04:47:44 2005] [notice] ok\n[Sun Dec 04 04:47:50 2005] [error] no\n",
                "time", 6);
    assert_time("2025-06-15T10:00:00Z: up, at last\n2025-06-15T12:00:01+02:00: down \"again\n",
                "time", 1);

    assert_time("Dec 31 23:59:58 web sshd[1]: up\nJan  2 00:00:01 web cron[2]: run\n", "time",
                86403);
    assert_time("Jan 30 23:59:58 2024 INFO up\nJan 30 23:59:59 2025 INFO up\n", "time",
                366 * 86400 + 1);

    assert_time(
        "Feb  5 23:59:58 10.0.0.1 haproxy[1]: up\nFeb  8 00:00:01 10.0.0.1 haproxy[1]: up\n",
        "time", 2 * 86400 + 3);
    assert_time("I0517 15:04:22.5 1 a.go:2] up\nE0520 15:04:23.75 1 a.go:9] down\n", "time",
                3 * 86400 + 1.25);
    assert_time(
        "level=info ts=\"2025-06-15T10:00:00Z\" n=1\nlevel=warn ts=\"2025-06-15T10:00:07Z\" n=2\n",
        "time", 7);
    assert_time("[pid: 1] 10.0.0.1 [Sun Mar 13 22:49:12 2016] GET /\n"
                "[pid: 1] 10.0.0.1 [Wed Mar 16 22:49:13 2016] GET /\n",
                "time", 3 * 86400 + 1);

    assert_time("Exported [2025-06-15 10:00:00]\ntime n\n0 1\n60 2\n", "time", 60);

    assert_time("Oct 30 12:00:00 web a: b\nJul 30 12:00:00 web a: b\n", "time", 273 * 86400);

    const char *spring = "Feb 28 12:00:00 web a: b\nMar  1 12:00:00 web a: b\n";
    g_autoptr(Trace) dated = sample_open(spring, "year", "2025", NULL);

    g_assert_cmpint(trace_summary(dated)->last_ns - trace_summary(dated)->first_ns, ==,
                    SECONDS(86400));
    sample_refused(":2: the log has no year", spring, NULL);

    assert_time("\033[32m2025-06-15 10:00:00\033[0m up\n2025-06-15 10:00:07 down\n", "time", 7);
    sample_refused(":2: cannot read the time",
                   "2025-06-15 10:00:00 INFO a\n2025-06-31 10:00:00 INFO b\n", NULL);

    /* These are tables. */
    for (const char *const *table =
             WORDS("2025-06-15 10:00:00,120\n2025-06-15 10:01:00,5\n",
                   "2025-06-15 10:00:00 api 120\n2025-06-15 10:01:00 api 5\n");
         *table != NULL; table++)
        sample_assert_steps(sample_open(*table, "values", "count", NULL), "0-60:120 60-120:5");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/times/evidence", test_evidence);
    g_test_add_func("/times/large-counters", test_counters_as_large_as_dates);
    g_test_add_func("/times/units-in-names", test_units_in_names);
    g_test_add_func("/times/padded-separators", test_padded_separators);
    g_test_add_func("/times/none", test_no_times);
    g_test_add_func("/times/two-digit-years", test_two_digit_years);
    g_test_add_func("/times/as-columns", test_times_as_columns);
    g_test_add_func("/times/plain-logs", test_plain_logs);
    g_test_add_func("/times/stated-time-format", test_stated_time_format);
    g_test_add_func("/times/fields-directive", test_fields_directive);
    return g_test_run();
}
