/* Tests the parser of Prometheus's replies, in the shapes that its HTTP API documents. */
#include "tests/traces/sample.h"
#include "traces/prometheus.h"

#define MATRIX(series) "\"data\":{\"resultType\":\"matrix\",\"result\":[" series "]}"
#define REPLY(more, series) "{\"status\":\"success\"," more MATRIX(series) "}"
#define UP(values) "{\"metric\":{\"__name__\":\"up\",\"job\":\"a\"},\"values\":[" values "]}"

static void describe(const PrometheusSeries *series, void *text)
{
    g_autofree char *name = prometheus_series_name(series);

    g_string_append(text, name);
    for (guint i = 0; i < json_length(series->samples); i++) {
        PrometheusSample sample = prometheus_sample(series, i);

        g_string_append_printf(text, " %g:%g", sample.time_s, sample.value);
    }
    g_string_append_c(text, ';');
}

/* `expected` is a glob for the series, then "warned" or the error. */
static void expect(const char *content, const char *expected)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GError) error = NULL;
    PrometheusReader reader = {.on_series = describe, .data = text};

    if (!prometheus_read_file(&reader, sample_file(content, -1), &error))
        g_string_append(text, error->message);
    if (reader.has_warnings)
        g_string_append(text, "warned");
    if (!g_pattern_match_simple(expected, text->str))
        g_assert_cmpstr(text->str, ==, expected);
}

static void test_every_page_is_read(void)
{
    const char *both = "up{job=\"a\"} 0:1;up{job=\"a\"} 15.5:2e+06;";

    expect(REPLY("", UP("[0,\"1\"]")) "\n" REPLY("", UP("[15.5,\"2e+06\"]")) "\n", both);
    expect("[" REPLY("", UP("[0,\"1\"]")) "," REPLY("", UP("[15.5,\"2e+06\"]")) "]", both);
    expect(REPLY("", ""), "");
}

static void test_no_number_reads_as_zero(void)
{
    expect(REPLY("", UP("[0,\"NaN\"],[1,\"+Inf\"],[2,\"n/a\"],[\"3\",4]")),
           "* 0:nan 1:nan 2:nan 3:4;");
}

static void test_warnings_are_passed_on(void)
{
    expect(REPLY("\"warnings\":[\"partial response\"],", UP("[0,\"1\"]")), "* 0:1;warned");
}

static void test_refusals(void)
{
    expect("{\"status\":\"error\",\"errorType\":\"timeout\",\"error\":\"too slow\"}",
           "*:1: the query failed with 'too slow'*");
    expect(REPLY("", "{\"metric\":{},\"value\":[0,\"1\"]}"), "*:1: *instant query*");
    expect(REPLY("", UP("[0,\"1\"],[15]")), "*:1: sample 2 of up{job=\"a\"} is not*");
    expect("{\"jobs\":[]}", "*:1: it holds no result*");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/prometheus/pages", test_every_page_is_read);
    g_test_add_func("/prometheus/numbers", test_no_number_reads_as_zero);
    g_test_add_func("/prometheus/warnings", test_warnings_are_passed_on);
    g_test_add_func("/prometheus/refusals", test_refusals);
    return g_test_run();
}
