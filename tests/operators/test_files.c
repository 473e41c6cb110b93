/* Sources and sinks on files, folders and stores. */
#include "tests/operators/job.h"

#define FIELDS "fields='name:text,price:real,count:int'"
#define OUT "<operator name='out' kind='FileSink' input='in' file='out.csv'/>"
#define COPY "<operator name='in' kind='FileSource' file='in.csv' " FIELDS "/>" OUT
#define CLEAN "name,price,count\n\"a, \"\"b\"\"\",1.5,2\n\"two\nlines\",,-3\n\xc3\xa9,0.1,0\n"

static void test_messy_files(void)
{
    static const char *const forms[] = {
        CLEAN,
        "\xef\xbb\xbfReport\r\n\r\n# COUNT ; Name ; other ; PRICE\r\n2 ; \"a, \"\"b\"\"\" ;x; "
        "1,5\r\n"
        ";;;\r\n-3;\"two\r\nlines\"\r\n# note\r\n0;\xe9;;0,1",
        "name\tprice\tcount\r\"a, \"\"b\"\"\"\t1.5\t2\r\"two\rlines\"\t\t-3\r\xc3\xa9\t1e-1\t0\r",
    };
    g_autoptr(Trial) trial = trial_new();

    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
        trial_write(trial, "in.csv", forms[i]);
        job_sim(trial, "10s", COPY, "");
        g_assert_cmpstr(job_output(trial, "out.csv"), ==, CLEAN);
    }
}

static void test_rows_behind_a_hash(void)
{
    const char *tags = "tag,n\n#flink,1\nplain,2\n#kafka,3\n";
    g_autoptr(Trial) trial = trial_new();

    trial_write(trial, "in.csv", tags);
    job_sim(trial, "20s",
            "<operator name='in' kind='FileSource' file='in.csv' fields='tag:text,n:int' "
            "comments='false'/>" OUT,
            "");
    g_assert_cmpstr(job_output(trial, "out.csv"), ==,
                    "tag,n\n\"#flink\",1\nplain,2\n\"#kafka\",3\n");
    job_sim(trial, "20s",
            "<operator name='in' kind='FileSource' file='in.csv' fields='tag:text,n:int'/>" OUT,
            "");
    g_assert_cmpstr(job_output(trial, "out.csv"), ==, "tag,n\nplain,2\n");
    g_assert_cmpfloat(job_metric(trial, "in", "comment_rows"), ==, 2);
}

static void test_bad_rows(void)
{
    static const char *const cases[][2] = {
        {"name,price,count\na,1,1\nb,cheap,1\n", "in.csv:3: price is 'cheap'"},
        {"name,price,count\na,1,1\nb,1,234,1\n", "in.csv:3: the row has more columns"},
        {"name,price,count\na,1,1\n\"b,1,1\nc,1,1\n", "in.csv:3: a quote is never closed"},
        {"name,cost,count\na,1,1\n", "in.csv:1: no header has all of the columns"},
    };
    g_autoptr(Trial) trial = trial_new();

    job_write(trial, "20s", COPY, "<orchestrator><rules restart='false'/></orchestrator>");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        trial_write(trial, "in.csv", cases[i][0]);
        trial_run(trial, "sim", "scenario.xml", NULL);
        trial_assert_says(trial_rows(trial, "SELECT detail FROM events WHERE kind = 'pe_failure' "
                                            "AND run_id = (SELECT max(run_id) FROM runs)"),
                          cases[i][1]);
    }

    trial_write(trial, "in.csv", cases[0][0]);
    trial_ok(trial, "sim", "scenario.xml", "--set", "in.bad-rows=skip", NULL);
    g_assert_cmpstr(job_output(trial, "out.csv"), ==, "name,price,count\na,1,1\n");
    g_assert_cmpfloat(job_metric(trial, "in", "bad_rows"), ==, 1);
}

static void test_move_keeps_place(void)
{
    g_autoptr(Trial) trial = trial_new();
    g_autoptr(GString) rows = g_string_new("name,price,count\n");

    for (int i = 0; i < 100; i++) {
        g_string_append_printf(rows, "a,1,%d\n", i);
    }
    trial_write(trial, "in.csv", rows->str);
    job_write(trial, "3m", COPY,
              "<orchestrator><rules><rule on='timer' at='30s'><move operator='in'/></rule>"
              "<rule on='timer' at='60s'><move operator='out'/></rule></rules></orchestrator>");
    trial_ok(trial, "sim", "scenario.xml", "--set", "in.wait=1s", NULL);
    g_assert_cmpfloat(trial_number(trial, "SELECT count(*) FROM actions WHERE outcome = 'done' "
                                          "AND kind LIKE 'move%%'"),
                      ==, 2);
    g_assert_cmpstr(job_output(trial, "out.csv"), ==, rows->str);
}

/* Two files with different headers grow in turn. */
static void test_sink_on_its_own_input(void)
{
    static const char *const cases[][2] = {
        {"kind='FileSource' file='inbox/in.csv'", "inbox/in.csv"},
        {"kind='FileSource' file='inbox/in.csv'", "inbox/../inbox/in.csv"},
        {"kind='DirectorySource' directory='inbox'", "inbox/new.csv"},
    };
    g_autoptr(Trial) trial = trial_new();

    trial_write(trial, "inbox/in.csv", CLEAN);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *operators =
            g_strdup_printf("<operator name='in' %s/><operator name='on' kind='Merge' input='in'/>"
                            "<operator name='out' kind='FileSink' input='on' file='%s'/>",
                            cases[i][0], trial_path(trial, cases[i][1]));

        job_write(trial, "10s", operators, "");
        trial_refused(trial, "scenario.xml:*'out' would append to *, which 'in' reads", "sim",
                      "scenario.xml", NULL);
    }
    g_assert_cmpstr(trial_read(trial, "inbox/in.csv"), ==, CLEAN);
}

static void test_directory(void)
{
    g_autoptr(Trial) trial = trial_new();
    g_autofree char *operators = g_strdup_printf(
        "<operator name='a' kind='FileSource' file='a.csv' fields='x:int,y:int' wait='10s'/>"
        "<operator name='b' kind='FileSource' file='a.csv' fields='y:int,x:int' wait='13s'/>"
        "<operator name='to-a' kind='FileSink' input='a' file='%s'/>"
        "<operator name='to-b' kind='FileSink' input='b' file='%s' separator=';'/>"
        "<operator name='in' kind='DirectorySource' directory='inbox' fields='x:int,y:int'/>" OUT,
        trial_path(trial, "inbox/a"), trial_path(trial, "inbox/b"));

    trial_write(trial, "a.csv", "x,y\n1,2\n3.0,4\n");
    job_write(trial, "1m", operators, "");
    trial_refused(trial, "scenario.xml:3: *inbox", "sim", "scenario.xml", NULL);

    g_assert_cmpint(g_mkdir_with_parents(trial_path(trial, "inbox"), 0700), ==, 0);
    trial_ok(trial, "sim", "scenario.xml", NULL);
    g_assert_cmpstr(job_output(trial, "out.csv"), ==, "x,y\n1,2\n1,2\n3,4\n3,4\n");
}

static void test_tcp_in_simulation(void)
{
    g_autoptr(Trial) trial = trial_new();

    trial_write(trial, "sample.txt", "one, \"two\n\nthree\n");
    job_write(trial, "10s",
              "<operator name='in' kind='TcpSource' listen='9'/>"
              "<operator name='out' kind='TcpSink' input='in' connect='localhost:9'/>",
              "");
    trial_refused(trial, "a simulation cannot listen", "sim", "scenario.xml", NULL);
    trial_ok(trial, "sim", "scenario.xml", "--set", "in.sample=sample.txt", NULL);
    g_assert_cmpstr(job_output(trial, "tcp-localhost-9.out"), ==, "one, \"two\n\nthree\n");
}

static void test_store(void)
{
    g_autoptr(Trial) trial = trial_new();

    trial_write(trial, "in.csv", CLEAN);
    job_sim(trial, "1m",
            "<operator name='file' kind='FileSource' file='in.csv' " FIELDS "/>"
            "<operator name='keep' kind='StoreSink' input='file' store='s.db' "
            " setup='CREATE TABLE t (n INT, name, price REAL)' values='count, name, price'"
            " sql=\"INSERT INTO t VALUES (?, ?, ?) RETURNING iif(n > 0, 'positive', NULL)\"/>",
            "<application name='Later'><operator name='in' kind='StoreSource' store='s.db' "
            "sql='SELECT name, price, n FROM t' " FIELDS "/>" OUT "</application>"
            "<orchestrator><rules submit='none'><rule on='start'><submit application='App'/></rule>"
            "<rule on='timer' at='9s'><submit application='Later'/></rule></rules></orchestrator>");
    g_assert_cmpstr(job_output(trial, "out.csv"), ==, CLEAN);
    g_assert_cmpfloat(job_metric(trial, "keep", "positive"), ==, 1);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/files/messy", test_messy_files);
    g_test_add_func("/files/rows-behind-a-hash", test_rows_behind_a_hash);
    g_test_add_func("/files/bad-rows", test_bad_rows);
    g_test_add_func("/files/move-keeps-place", test_move_keeps_place);
    g_test_add_func("/files/sink-on-its-own-input", test_sink_on_its_own_input);
    g_test_add_func("/files/directory", test_directory);
    g_test_add_func("/files/tcp-in-simulation", test_tcp_in_simulation);
    g_test_add_func("/files/store", test_store);
    return g_test_run();
}
