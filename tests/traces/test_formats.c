/* One series, saved in many ways, must always be the same trace; broken files must be refused. */
#include "tests/traces/sample.h"

#include "traces/durations.h"
#include "traces/timestamp.h"

#include <string.h>

#define CLEAN "time,value\n0,1500\n60,2.5\n120,30\n"
#define STEPS "0-60:1500 60-120:2.5 120-180:30"

/* NOLINTBEGIN(bugprone-suspicious-missing-comma): long files span several literals. */
static const char *const spellings[] = {
    CLEAN,
    "time,value\r\n0,1500\r\n60,2.5\r\n120,30",
    "time,value\r0,1500\r60,2.5\r120,30\r",
    "0,1500\n60,2.5\n120,30\n",
    "# exported by hand\n# time,value\n0,1500\n# lunch\n60,2.5\n\n  \n120,30\n",
    "VALUE , Time \n 1500 , 0\n2.5,60\n30,120\n",
    "Zeit;H\xf6he\n0;1.500\n60;2,5\n120;30\n",
    "\"time\",\"value\"\n\"0\",\"1,500\"\n\"60\",\"2.5\"\n\"120\",\"30\"\n",
    "time\tvalue\n0\t1 500\n60\t2.5\n120\t3e1\n",
    "time|value|\n0|1500|\n60|2.5|\n120|30|\n||\n",
    "0   1500\n60  2.5\n120 30\n",
    "Orders, by "
    "minute\nExported,2024-03-01\n\ntime,value\n(s),(count)\n0,1500\n60,2.5\n120,30\nTotal,1532."
    "5\n",
    "time,value,remark\n0,1500,\"two\nlines\"\n60,2.5\n120,30,late\n",
    "time,value\n0,1500\ntime,value\n60,2.5\n120,30\n",
    "\xef\xbb\xbfsep=;\n\"Time\";\"orders\"\n2024-01-31 12:00:00;1.50 K\n2024-01-31 "
    "12:01:00;2.5\n2024-01-31 12:02:00;30\n",
    "date,time,n\n31-JAN-2024,23:59,1500\n01-FEB-2024,00:00,2.5\n01-FEB-2024,00:01,30\n",
    "t,n\n1/31/2024 11:59 PM,1500\n2/1/2024 12:00 AM,2.5\n2/1/2024 12:01 AM,30\n",
    "t,n\n23:59,1500\n00:00,2.5\n00:01,30\n",
    "minute,n\n0,1500\n1,2.5\n2,30\n",
    "t,n\n0s,1500\n1m,2.5\n2m,30\n",
    "t,n\n1700000000000,1500\n1700000060000,2.5\n1700000120000,30\n",
    "t,n\n1700000000000000,1500\n1700000060000000,2.5\n1700000120000000,30\n",
    "t,n\n1700000000000000000,1500\n1700000060000000000,2.5\n1700000120000000000,30\n",
    "t,n\n202401312359,1500\n202402010000,2.5\n202402010001,30\n",
    ",time,value\n0,0,1500\n1,60,2.5\n2,120,30\n",
    "{\"ts\":0,\"m\":{\"n\":1500}}\n{\"m\":{\"n\":2.5},\"ts\":60}\n\n{\"ts\":120,\"m\":{\"n\":"
    "\"30\"}}\n",
    "[{\"time\":0,\"n\":1500},{\"time\":60,\"n\":2.5},{\"time\":120,\"n\":30}]",
    "[[0,1500],[60,2.5],[120,30]]",
    "[0,1500]\n[60,2.5]\n[120,30]\n",
    "```json\n[[0,1500],\n[60,2.5],[120,30]]\n```\n",
    "// "
    "orders\n{\"t\":0,\"metric\":\"a\",\"values\":1500}\n{\"t\":60,\"metric\":\"a\",\"values\":2.5}"
    "\n"
    "{\"t\":120,\"metric\":\"a\",\"values\":30}\n",
    "{\"errors\":[{\"why\":1}],\"by\":{\"buckets\":[[0,1500],[60,2.5],[120,30]]}}",
    "time,remark,value\n0,\"two\nlines, or so\",1500\n60,,2.5\n120,,30\n",
    " t   | n\n-----+------\n 0   | 1500\n 60  | 2.5\n 120 | 30\n(3 rows)\n",
    "#datatype,string,dateTime,dateTime,double\n,result,_start,_time,_value\n"
    ",,2024-01-31T00:00:00Z,2024-01-31T12:00:00Z,1500\n"
    ",,2024-01-31T00:00:00Z,2024-01-31T12:01:00Z,2.5\n"
    ",,2024-01-31T00:00:00Z,2024-01-31T12:02:00Z,30\n",
    "{\"points\":[[0,1500],[60,2.5],[120,30]]}",
    "{\"data\":{\"resultType\":\"matrix\",\"result\":[{\"metric\":{},\"values\":[[0.1,\"1500\"],["
    "60.1,\"2.5\"],[120.1,\"30\"]]}]}}",
    "{\"MetricDataResults\":[{\"Id\":\"a\",\"Timestamps\":[120,60],\"Values\":[30,2.5]}]}\n{"
    "\"MetricDataResults\":[{\"Id\":\"a\",\"Timestamps\":[60,0],\"Values\":[2.5,1500]}]}\n",
};
/* NOLINTEND(bugprone-suspicious-missing-comma) */

static void test_spelling(gconstpointer content)
{
    sample_assert_steps(sample_open(content, "values", "count", NULL), STEPS);
}

static Trace *open_bytes(const void *data, gsize length, GError **error)
{
    return trace_open(WORDS("file", sample_file(data, (gssize)length), "values", "count"), NULL,
                      "s.xml:7", error);
}

static void test_utf16(void)
{
    for (const char *const *encoding = WORDS("UTF-16", "UTF-16LE", "UTF-16BE"); *encoding != NULL;
         encoding++) {
        gsize length = 0;
        g_autofree char *wide = g_convert(CLEAN, -1, *encoding, "UTF-8", NULL, &length, NULL);

        sample_assert_steps(open_bytes(wide, length, NULL), STEPS);
    }
}

static void test_gzip(void)
{
    g_autoptr(GByteArray) joined = g_bytes_unref_to_array(sample_gzip("time,value\n0,1500\n"));
    g_autoptr(GBytes) second = sample_gzip("60,2.5\n120,30\n");
    g_autoptr(GError) error = NULL;

    g_byte_array_append(joined, g_bytes_get_data(second, NULL), g_bytes_get_size(second));
    sample_assert_steps(open_bytes(joined->data, joined->len, NULL), STEPS);

    g_assert_null(open_bytes(joined->data, joined->len - 6, &error));
    g_assert_nonnull(strstr(error->message, "cut off"));

    /* The checksum is the last word but one. */
    joined->data[joined->len - 8] ^= 1;
    g_assert_null(open_bytes(joined->data, joined->len, NULL));
}

static void test_bytes_after_gzip(void)
{
    g_autoptr(GByteArray) file =
        g_bytes_unref_to_array(sample_gzip("time,value\n0,1500\n60,2.5\n120,30\n"));

    g_byte_array_append(file, (const guint8 *)"\0\0\0", 3);
    sample_assert_steps(open_bytes(file->data, file->len, NULL), STEPS);
    for (const char *byte = "180,5\n"; *byte != '\0'; byte++) {
        g_byte_array_append(file, (const guint8 *)byte, 1);
        g_assert_null(open_bytes(file->data, file->len, NULL));
    }
}

static void test_byte_that_windows_lacks(void)
{
    sample_assert_steps(sample_open("time,a,caf\xe9 \x81\x80\n0,1,5\n60,1,7\n", "values", "count",
                                    "column", "caf\xc3\xa9 \xc2\x81\xe2\x82\xac", NULL),
                        "0-60:5 60-120:7");
}

static void test_mistyped_first_duration(void)
{
    for (const char *const *text =
             WORDS("500mss\n7ms\n9ms\n", "wait\n500mss\n7ms\n9ms\n", "a,500mss\nb,7ms\nc,9ms\n");
         *text != NULL; text++) {
        g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
        g_autoptr(GError) error = NULL;

        g_assert_null(durations_read(sample_file(*text, -1), NULL, "test", notes, &error));
        g_assert_nonnull(strstr(error->message, "500mss"));
    }
}

static char *packed_path(const char *name)
{
    return g_test_build_filename(G_TEST_DIST, "tests", "traces", "packed", name, NULL);
}

/* Each was packed in two parts, which were joined. */
static void test_other_packing(void)
{
    for (const char *const *name = WORDS("joined.csv.xz", "joined.csv.zst", "joined.csv.bz2");
         *name != NULL; name++) {
        g_autofree char *path = packed_path(*name);
        g_autofree char *bytes = NULL;
        gsize length = 0;

        g_assert_true(g_file_get_contents(path, &bytes, &length, NULL));
        sample_assert_steps(open_bytes(bytes, length, NULL), STEPS);
        g_assert_null(open_bytes(bytes, length - 6, NULL));
    }
}

static void test_converted(void)
{
    static const char *const cases[][3] = {
        {"load.xlsx", "xlsx2csv", "xlsx workbook; install xlsx2csv"},
        {"load.parquet", "duckdb", "Parquet; install duckdb"},
    };
    g_autofree char *folders = g_strdup(g_getenv("PATH"));

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *path = packed_path(cases[i][0]);
        g_autofree char *program = g_find_program_in_path(cases[i][1]);

        if (program != NULL)
            sample_assert_steps(sample_open(NULL, "file", path, "values", "count", NULL), STEPS);
        g_setenv("PATH", "/nowhere", TRUE);
        sample_refused(cases[i][2], NULL, "file", path, NULL);
        g_setenv("PATH", folders, TRUE);
    }
}

static void test_bad_rows(void)
{
    static const char *const cases[] = {
        "t,n\n0,1\n60,-3\n120,2\n180,4\n",
        "t,n\n0,1\n60,some\n120,2\n180,4\n",
        "t,n\n0,1\n,7\n120,2\n180,4\n",
        "t,n\n0,1\n60,1,400\n120,2\n180,4\n",
        "{\"t\":0,\"n\":1}\n\n{\"t\":6\n{\"t\":120,\"n\":2}\n{\"t\":180,\"n\":4}\n",
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        Trace *trace = sample_open(cases[i], "values", "count", "bad-rows", "skip", NULL);

        sample_refused(":3: ", cases[i], "values", "count", NULL);
        sample_assert_noted(trace, "1 bad row was skipped: line 3");
        sample_assert_steps(trace, "0-60:1 60-120:0 120-180:2 180-240:4");
    }
    sample_refused("bad-rows=\"skip\"", cases[0], "values", "count", NULL);
    sample_refused("most rows are bad", "t,n\n0,1\n60,-3\n120,-2\n", "values", "count", "bad-rows",
                   "skip", NULL);
}

static void test_limits(void)
{
    g_autofree char *long_line = g_strnfill(3 << 20, '1');
    g_autofree char *deep = g_strnfill(100000, '[');
    g_autofree char *blank = g_strnfill(40 << 20, '\n');
    g_autoptr(GError) error = NULL;

    sample_refused(":1: the line is longer than the limit", long_line, NULL);
    sample_refused(":1: nested deeper than the limit", deep, NULL);

    blank[0] = '1';
    g_autoptr(GBytes) bomb = sample_gzip(blank);
    g_assert_null(open_bytes(g_bytes_get_data(bomb, NULL), g_bytes_get_size(bomb), &error));
    g_assert_nonnull(strstr(error->message, "unpacks to over"));
}

static void test_refusals(void)
{
    static const char *const cases[][2] = {
        {":1: the file is empty", ""},
        {":1: found no row", "time,value\n"},
        {":3: the load -4 is negative", "t,n\n0,1\n60,-4\n"},
        {":3: 'about 4' is not a number", "t,n\n0,1\n60,about 4\n120,3\n"},
        {":3: the file is cut off", "t,n\n2024-01-01 00:00,1\n2024-01-01 00:0"},
        {":3: a quote is never closed", "t,n\n0,1\n60,\"4\n"},
        {":3: the row has 3 cells", "t,n\n0,1\n60,1,400\n"},
        {":1: cannot read the time", "2024-02-30,1\n2024-03-01,2\n2024-03-02,2\n"},
        {":1: no column beside the time holds numbers",
         "[{\"metric\":{},\"values\":[[1,\"NaN\"],[2,\"NaN\"]]}]"},
        {":2: the JSON is cut off", "[{\"t\":0,\"n\":1},\n{\"t\":6"},
        {":2: the JSON is malformed", "[{\"t\":0,\"n\":1},\n{\"t\" 6}]"},
        {":4: the load -5",
         "[{\"metric\":{},\"values\":[\n[1,\"1\"],\n[2,\n\"-5\"\n],\n[3,\"1\"]]}]"},
        {":3: the load -5", "# n\n[{\"t\":0,\"n\":1},\n{\"t\":6,\"n\":-5},\n{\"t\":9,\"n\":1}]"},
        {":1: record 2: the load -5", "[[0,1],[6,-5]]"},
        {"join the date", "year,month,day,n\n2024,1,31,1\n2024,2,1,1\n"},
        {":1: the reply is empty", "{\"data\":{\"resultType\":\"matrix\",\"result\":[]}}"},
        {"failed with 'timeout'",
         "{\"status\":\"error\",\"errorType\":\"x\",\"error\":\"timeout\"}"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        sample_refused(cases[i][0], cases[i][1], "values", "count", NULL);
    sample_refused("s.xml:7: unknown option 'scael'; did you mean 'scale'", CLEAN, "scael", "2",
                   NULL);
    sample_refused("s.xml:7: column: *did you mean 'value'", CLEAN, "column", "valeu", NULL);
    sample_refused("s.xml:7: no such file", NULL, "file", "/no/such.csv", NULL);
}

static void test_open_choices(void)
{
    const char *dates = "t,n\n01/02/2024,1\n01/03/2024,2\n";
    const char *marks = "t;n\n0;1.234\n60;2.345\n";

    sample_refused("s.xml:7: *values=\"count\" or values=\"rate\"", CLEAN, NULL);
    sample_refused("dates=\"day-first\" or dates=\"month-first\"", dates, "values", "count", NULL);
    sample_assert_steps(sample_open(dates, "values", "count", "dates", "month-first", NULL),
                        "0-86400:1 86400-172800:2");
    sample_refused("decimal=\"point\" or", marks, "values", "count", NULL);
    sample_assert_steps(sample_open(marks, "values", "count", "decimal", "comma", NULL),
                        "0-60:1234 60-120:2345");
    sample_refused("time=\"column2\" or time=\"column1\"", "60,1\n0,2\n", "values", "count", NULL);
    sample_assert_steps(sample_open("1700000060,1\n1700000000,2\n", "values", "count", NULL),
                        "0-60:2 60-120:1");
    sample_refused("time-unit=\"spreadsheet\"", "date,n\n45322.5,1\n45323,2\n", "values", "count",
                   NULL);
}

/* The 13th, which settles the order, comes long after the rows that are sampled. */
static void test_late_evidence(void)
{
    g_autoptr(GString) text = g_string_new("t,n\n");

    for (int minute = 0; minute < 13 * 1440; minute++)
        g_string_append_printf(text, "01/%02d/2024 %02d:%02d,1\n", 1 + minute / 1440,
                               minute / 60 % 24, minute % 60);

    g_autoptr(Trace) trace = sample_open(text->str, "values", "count", NULL);
    g_assert_cmpint(trace_length_ns(trace), ==, SECONDS(13 * 86400));
}

static void test_series_choice(void)
{
    const char *wide = "Time,api,web\n0,1,10\n60,2,20\n";
    const char *tall = "Series;Time;Value\napi;0;1\napi;60;2\nweb;0;10\nweb;60;20\n";
    const char *labelled =
        "[{\"metric\":{\"job\":\"api\",\"code\":\"200\"},\"values\":[[0,\"1\"],[60,\"2\"]]},"
        "{\"metric\":{\"job\":\"api\",\"code\":\"500\"},\"values\":[[60,\"5\"],[120,\"6\"]]},"
        "{\"metric\":{\"job\":\"api2\",\"code\":\"200\"},\"values\":[[0,\"70\"],[60,\"80\"]]}]";

    sample_refused("column=\"api\" or column=\"web\"", wide, "values", "count", NULL);
    sample_refused("series=\"api\" or series=\"web\"", tall, "values", "count", NULL);
    sample_refused("which of 2 series", labelled, "values", "count", "series", "job=api", NULL);
    for (const char *const *text = WORDS(wide, tall); *text != NULL; text++) {
        sample_assert_steps(sample_open(*text, "values", "count", "series", "WEB", NULL),
                            "0-60:10 60-120:20");
        sample_assert_steps(sample_open(*text, "values", "count", "sum", "true", NULL),
                            "0-60:11 60-120:22");
    }
    sample_assert_steps(
        sample_open(labelled, "values", "count", "series", "job=api", "sum", "true", NULL),
        "0-60:1 60-120:7 120-180:6");
    sample_assert_steps(
        sample_open(labelled, "values", "count", "series", "code=200,job=api", NULL),
        "0-60:1 60-120:2");
}

static void test_numbered_series(void)
{
    const char *rates = "time,partition,n\n0,0,5\n0,1,1\n10,0,6\n10,1,3\n";

    sample_refused("series=\"0\" or series=\"1\"", rates, "values", "rate", "column", "n", NULL);
    sample_assert_steps(sample_open(rates, "values", "rate", "sum", "true", NULL),
                        "0-10:60 10-20:90");
    sample_assert_steps(sample_open(rates, "values", "counter", "sum", "true", NULL), "0-10:3");
    sample_assert_steps(sample_open(rates, "values", "count", "column", "n", "series", "1", NULL),
                        "0-10:1 10-20:3");
}

static void test_similar_series(void)
{
    const char *apps = "[{\"metric\":{\"app\":\"my\"},\"values\":[[0,\"1\"]]},"
                       "{\"metric\":{\"app\":\"my app\"},\"values\":[[0,\"5\"]]}]";
    Trace *api = sample_open("t,name,n\n0,api,1\n0,api v2,10\n60,api,2\n60,api v2,20\n", "values",
                             "count", "series", "api", NULL);

    g_assert_cmpuint(trace_summary(api)->rows, ==, 2);
    g_assert_cmpfloat(trace_summary(api)->total, ==, 3);
    sample_assert_steps(api, "0-60:1 60-120:2");
    sample_assert_steps(
        sample_open(apps, "values", "count", "series", "app=my", "sum", "true", NULL), "0-60:1");
    sample_assert_steps(
        sample_open("t,a,b,Total\n0,1,2,3\n60,2,2,4\n", "values", "count", "sum", "true", NULL),
        "0-60:3 60-120:4");
    sample_refused("series=\"a\" or series=\"b\"", "{\"a\":[[0,9],[6,2]],\"b\":[[0,3],[6,4]]}",
                   "values", "count", NULL);
}

static void assert_noted(const char *content, const char *note)
{
    g_autoptr(Trace) trace = sample_open(content, "values", "count", NULL);

    sample_assert_noted(trace, note);
}

static void test_losses_are_noted(void)
{
    assert_noted("t,n\n0,1\n#60,2\n120,3\n", "1 row behind a #");
    assert_noted("{\"NextToken\":\"x\",\"MetricDataResults\":[{\"Id\":\"a\",\"Timestamps\":[0],"
                 "\"Values\":[1]}]}",
                 "partial");
}

static void test_hours(void)
{
    sample_assert_steps(
        sample_open("date,hour,n\n2024-01-31,23,1\n2024-02-01,0,2\n", "values", "count", NULL),
        "0-3600:1 3600-7200:2");
}

static void test_web_log(void)
{
    g_autoptr(Trace) log =
        sample_open("# shop\na - - [31/Jan/2024:12:00:00 +0000] \"GET /\" HTTP/1.0\" 404 7\n",
                    "size", "bytes", "where", "status=404,bytes=7", NULL);

    g_assert_cmpstr(trace_summary(log)->format, ==, "weblog");
    g_assert_cmpuint(trace_summary(log)->rows, ==, 1);
}

static void test_units_settle_rates(void)
{
    sample_assert_steps(sample_open("t,n\n0,30 req/s\n10,1.2K req/s\n20,120 ops/min\n", NULL),
                        "0-10:300 10-20:12000 20-30:20");
    sample_refused("per=\"1m\"", "t,requests per minute\n0,60\n60,120\n", "values", "rate", NULL);
}

/* `date -u -d '2024-01-31 13:05:09' +%s` prints 1706706309. */
static void test_times(void)
{
    const char *const *texts = WORDS(
        "2024-01-31T13:05:09Z", "2024-01-31 14:05:09+01:00", "2024/01/31 08:05:09 EST",
        "31/Jan/2024:05:05:09 -0800", "Jan 31, 2024 1:05:09 PM", "Wed, 31 Jan 2024 13:05:09 GMT",
        "Wed Jan 31 13:05:09 UTC 2024", "31.01.24 13:05:09", "31 January 2024 13:05:09.000",
        "20240131T130509Z", "2024-01-31 13:05:09 +0000 UTC", "1706706309", "1.706706309e9");

    for (; *texts != NULL; texts++) {
        TimestampRules rules = TIMESTAMP_RULES_INIT;
        int64_t ns = 0;

        g_test_message("%s", *texts);
        g_assert_cmpint(timestamp_parse(&rules, *texts, &ns), !=, TIMESTAMP_INVALID);
        g_assert_cmpint(ns, ==, 1706706309 * NS_PER_S);
    }
}

static void test_time_zones(void)
{
    const char *spring = "t,n\n2024-03-31T01:59+01:00,1\n2024-03-31T03:00+02:00,2\n";
    const char *autumn =
        "t,n\n2024-10-27 01:00,1\n2024-10-27 02:00,2\n2024-10-27 02:00,3\n2024-10-27 03:00,4\n";

    sample_assert_steps(sample_open(spring, "values", "count", NULL), "0-60:1 60-120:2");
    sample_assert_steps(
        sample_open(autumn, "values", "count", "timezone", "CET-1CEST,M3.5.0,M10.5.0/3", NULL),
        "0-3600:1 3600-7200:2 7200-10800:3 10800-14400:4");
    sample_refused("unknown zone", autumn, "values", "count", "timezone", "Europe/Berlim", NULL);
}

static void test_what_a_sum_leaves_out(void)
{
    const char *with_total = "t,Type,Name,n\n0,GET,/a,1\n0,GET,/b,2\n0,,Aggregated,3\n"
                             "60,GET,/a,2\n60,GET,/b,2\n60,,Aggregated,4\n";
    const char *const tables[] = {
        with_total,
        "t,Type,Name,n\n0,,Aggregated,3\n60,,Aggregated,4\n",
        "_time,a,b,_span\n0,1,2,60\n60,2,2,60\n",
    };

    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        sample_assert_steps(sample_open(tables[i], "values", "count", "sum", "true", NULL),
                            "0-60:3 60-120:4");
}

static void test_date_within_a_message(void)
{
    sample_refused("which column holds the times",
                   "00:00:00.123 INFO placed 2025-12-10 10:00:00\n00:00:01.123 INFO placed "
                   "2025-12-11 10:00:00\n"
                   "00:00:02.123 INFO placed 2025-12-12 10:00:00\n",
                   "values", "events", NULL);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
        g_autofree char *name = g_strdup_printf("/formats/spelling/%zu", i);

        g_test_add_data_func(name, spellings[i], test_spelling);
    }
    g_test_add_func("/formats/utf16", test_utf16);
    g_test_add_func("/formats/gzip", test_gzip);
    g_test_add_func("/formats/bytes-after-gzip", test_bytes_after_gzip);
    g_test_add_func("/formats/byte-that-windows-lacks", test_byte_that_windows_lacks);
    g_test_add_func("/formats/mistyped-first-duration", test_mistyped_first_duration);
    g_test_add_func("/formats/other-packing", test_other_packing);
    g_test_add_func("/formats/converted", test_converted);
    g_test_add_func("/formats/bad-rows", test_bad_rows);
    g_test_add_func("/formats/limits", test_limits);
    g_test_add_func("/formats/refusals", test_refusals);
    g_test_add_func("/formats/open-choices", test_open_choices);
    g_test_add_func("/formats/late-evidence", test_late_evidence);
    g_test_add_func("/formats/series-choice", test_series_choice);
    g_test_add_func("/formats/numbered-series", test_numbered_series);
    g_test_add_func("/formats/similar-series", test_similar_series);
    g_test_add_func("/formats/losses-are-noted", test_losses_are_noted);
    g_test_add_func("/formats/hours", test_hours);
    g_test_add_func("/formats/web-log", test_web_log);
    g_test_add_func("/formats/units-settle-rates", test_units_settle_rates);
    g_test_add_func("/formats/times", test_times);
    g_test_add_func("/formats/time-zones", test_time_zones);
    g_test_add_func("/formats/what-a-sum-leaves-out", test_what_a_sum_leaves_out);
    g_test_add_func("/formats/date-within-a-message", test_date_within_a_message);
    return g_test_run();
}
