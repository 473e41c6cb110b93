/* Failure traces, and the rule that maps their machines onto hosts. */
#include "tests/traces/sample.h"

#include "traces/failures.h"

#define INTERVALS "host,start,end\na,10,20\nb,10,30\nc,50,\nd,90,100\n"

static GArray *map(const char *content, const char *const *hosts, uint64_t seed, const char *option,
                   const char *value)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(FailureTrace) trace = failure_trace_open(
        WORDS("file", sample_file(content, -1), option, value), NULL, "s.xml:7", &error);

    g_assert_no_error(error);
    return failure_trace_outages(trace, hosts, seed, NEVER_NS);
}

static void assert_outages(const char *content, const char *expected)
{
    const char *const *hosts = WORDS("a", "b", "c");
    g_autoptr(GArray) outages = map(content, hosts, 1, "map", "name");
    g_autoptr(GString) text = g_string_new(NULL);

    for (unsigned i = 0; i < outages->len; i++) {
        const HostOutage *outage = &g_array_index(outages, HostOutage, i);

        g_string_append_printf(text, "%s:%g-%g ", hosts[outage->host],
                               ns_to_seconds(outage->down_ns),
                               outage->up_ns == NEVER_NS ? 0 : ns_to_seconds(outage->up_ns));
    }
    g_assert_cmpstr(text->str, ==, expected);
}

static void test_bare_durations(void)
{
    const char *bare = "host,start,duration\na,2024-01-31 12:00,2\n";
    g_autoptr(GError) error = NULL;
    g_autoptr(GArray) outages = map(bare, WORDS("a"), 1, "duration-unit", "1m");

    g_assert_cmpint(g_array_index(outages, HostOutage, 0).up_ns, ==, SECONDS(120));
    g_assert_null(failure_trace_open(WORDS("file", sample_file(bare, -1)), NULL, "s:7", &error));
    g_assert_true(g_pattern_match_simple("*duration-unit=*", error->message));
}

static void test_unknown_machines(void)
{
    g_autoptr(FailureTrace) trace = failure_trace_open(
        WORDS("file", sample_file(INTERVALS, -1), "map", "name"), NULL, "s:7", NULL);

    g_assert_cmpstr(failure_trace_unknown_machine(trace, WORDS("a", "b", "d")), ==, "c");
    g_assert_null(failure_trace_unknown_machine(trace, WORDS("a", "b", "c", "d", "e")));
}

static void test_forms(void)
{
    const char *expected = "a:10-20 b:10-30 c:50-0 ";

    assert_outages(INTERVALS, expected);
    assert_outages("server,startedAt,endedAt\na,10,20\nb,10,30\nc,50,\n", expected);
    assert_outages("host,date,start,end\na,2024-01-31,23:59,00:01\nb,2024-02-02,00:00,00:01\n",
                   "a:0-120 b:86460-86520 ");
    assert_outages("host,start,Duration (min)\na,2024-01-31 12:00,2\n", "a:0-120 ");
    assert_outages("host,start,duration\na,2024-01-31 12:00,00:02:00\n", "a:0-120 ");
    assert_outages("Node;Start;Duration\na;10;10s\nb;10;20\nc;50;\n", expected);
    assert_outages("time,host,event\n50,c,DOWN\n10,a,down\n10,b,down\n20,a,up\n30,b,up\n",
                   expected);
    assert_outages("[{\"host\":\"a\",\"start\":10,\"end\":20},{\"host\":\"b\",\"start\":10,\"end\":"
                   "30},{\"host\":\"c\",\"start\":50,\"end\":null}]",
                   expected);
}

static void test_overlaps(void)
{
    assert_outages("time,host,event\n1,a,down\n2,a,down\n3,a,up\n4,a,up\n", "a:1-4 ");
    assert_outages("time,host,event\n1,a,down\n2,a,down\n3,a,up\n", "a:1-3 ");
    assert_outages("host,start,end\na,1,5\na,2,3\na,5,6\n", "a:1-6 ");
}

static void test_simultaneous_stay_together(void)
{
    unsigned hosts_seen = 0;

    for (uint64_t seed = 0; seed < 40; seed++) {
        g_autoptr(GArray) outages = map(INTERVALS, WORDS("h1", "h2", "h3", "h4"), seed, NULL, NULL);
        const HostOutage *outage = &g_array_index(outages, HostOutage, 0);

        g_assert_cmpuint(outages->len, ==, 4);
        g_assert_true(outage[0].down_ns == SECONDS(10) && outage[1].down_ns == SECONDS(10));
        g_assert_cmpuint(outage[0].host, !=, outage[1].host);
        hosts_seen |= 1U << outage[2].host;
    }
    g_assert_cmpuint(hosts_seen, ==, 15);
}

/* Each machine fails once, briefly, so hosts times intensity outages are due. */
static void test_intensity(void)
{
    const char *brief = "host,start,end\na,10,10.001\nb,400,400.001\nc,900,900.001\n";
    const char *const *hosts = WORDS("h1", "h2", "h3", "h4", "h5", "h6");
    g_autoptr(GArray) half = map(brief, hosts, 1, "intensity", "0.5");
    g_autoptr(GArray) triple = map(brief, hosts, 1, "intensity", "3");
    g_autoptr(GArray) looped = map(brief, WORDS("h1"), 1, "loop", "5");

    g_assert_cmpuint(half->len, ==, 3);
    g_assert_cmpuint(triple->len, ==, 18);
    g_assert_cmpuint(looped->len, ==, 5);
}

static void test_intervals_of_uptime(void)
{
    const char *path = sample_file("node_id\tevent_type\tevent_start_time\tevent_stop_time\n"
                                   "7\t0\t0\t600\n7\t1\t600\t90000\n7\t0\t90000\t90300\n"
                                   "8\t1\t0\t50000\n8\t0\t50000\t50900\n",
                                   -1);
    g_autoptr(FailureTrace) trace = failure_trace_open(
        WORDS("file", path, "down", "0", "up", "1", "map", "name"), NULL, "s:7", NULL);
    g_autoptr(GArray) outages = failure_trace_outages(trace, WORDS("7", "8"), 1, NEVER_NS);
    const int lengths_s[] = {600, 900, 300};

    g_assert_cmpuint(outages->len, ==, 3);
    for (unsigned i = 0; i < outages->len; i++) {
        const HostOutage *outage = &g_array_index(outages, HostOutage, i);

        g_assert_cmpint(outage->up_ns - outage->down_ns, ==, SECONDS(lengths_s[i]));
    }
    g_assert_null(failure_trace_open(WORDS("file", path), NULL, "s:7", NULL));
    assert_outages("host,state,start,end\na,up,0,10\na,down,10,20\nb,repaired,30,40\n",
                   "a:10-20 b:30-40 ");
}

static void test_names_of_several_columns(void)
{
    const char *path = sample_file(
        "cluster,node,start,end\neast,1,10,70\nwest,1,30,45\neast,,80,90\nwest,2,100,160\n", -1);
    g_autoptr(FailureTrace) trace = failure_trace_open(
        WORDS("file", path, "host", "cluster,node", "map", "name"), NULL, "s:7", NULL);
    g_autoptr(GArray) outages =
        failure_trace_outages(trace, WORDS("east/1", "west/1", "west/2"), 1, NEVER_NS);

    g_assert_cmpuint(outages->len, ==, 3);
    for (unsigned i = 0; i < outages->len; i++)
        g_assert_cmpuint(g_array_index(outages, HostOutage, i).host, ==, i);
    g_assert_true(g_str_has_prefix(failure_trace_summary(trace)->notes[0], "1 row lacks a part"));
}

static void test_bad_rows(void)
{
    g_autoptr(GArray) outages = map("host,start,end\na,10,20\n,20,30\na,50,40\na,60,70\na,80,90\n",
                                    WORDS("h"), 1, "bad-rows", "skip");

    g_assert_cmpuint(outages->len, ==, 3);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/failures/forms", test_forms);
    g_test_add_func("/failures/overlaps", test_overlaps);
    g_test_add_func("/failures/simultaneous-stay-together", test_simultaneous_stay_together);
    g_test_add_func("/failures/intensity", test_intensity);
    g_test_add_func("/failures/bare-durations", test_bare_durations);
    g_test_add_func("/failures/unknown-machines", test_unknown_machines);
    g_test_add_func("/failures/intervals-of-uptime", test_intervals_of_uptime);
    g_test_add_func("/failures/names-of-several-columns", test_names_of_several_columns);
    g_test_add_func("/failures/bad-rows", test_bad_rows);
    return g_test_run();
}
