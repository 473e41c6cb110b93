/* Real files through the program, against facts that were computed independently of it. */
#include "tests/support/trial.h"

#include "base/quantity.h"
#include "traces/summary.h"

#include <json-glib/json-glib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define NOBODY 65534

typedef struct {
    const char *file;
    const char *option;
    const char *summary; /* members of `trace --json` */
} Case;

static const Case cases[] = {
    {"load/worldcup98_day10.csv", NULL, "rows=1441 total=1522111 step_s=60"},
    {"load/worldcup98_per_minute.csv", NULL, "rows=125300 total=1352804107 peak=229426 gaps=7"},
    {"load/nab_nyc_taxi.csv", NULL, "rows=10320 total=156219716 step_s=1800"},
    {"load/nab_Twitter_volume_IBM.csv", NULL, "rows=15893 total=69774 step_s=300"},
    {"load/nab_elb_request_count_8c0756.csv", NULL, "rows=4032 total=249327 gaps=8"},
    {"load/nab_machine_temperature_system_failure.csv", NULL,
     "rows=22695 total=1950101.877 repeats=12 steps_back=1"},
    {"load/dsp_wiki_en_5min.csv", NULL, "rows=6048 total=678019853.059"},
    {"load/demeter_ADS_3D_1S.psv", NULL, "rows=64800 total=923792174 step_s=1"},
    {"events/azure_llm_2023_code.csv", NULL, "rows=8819"},
    {"events/azure_llm_2023_code.csv", "--column=GeneratedTokens", "total=245896"},
    {"events/ibm_TradesAndQuotes.csv.gz", NULL, "rows=29999"},
    {"events/ibm_TradesAndQuotes.csv.gz", "--where=Type=Trade", "rows=6587"},
    {"events/ibm_TradesAndQuotes.csv.gz", "--where=Type=Trade,Price=", "rows=16"},
    {"events/elastic_apache_combined.log", NULL, "rows=2000"},
    {"failures/infinitehbd_fault_trace.json", NULL, "rows=1168 faults=584 machines=231 overlaps=2"},
    {"failures/google2011_machine_events.csv.gz", NULL, "rows=37780 machines=12583 faults=8957"},
    {"exports/prom_kayenta_rangeQueryWithTags.json", NULL, "rows=57 total=256"},
    {"exports/prom_redhat_up_bare_result.json", NULL, "rows=6839 total=6466 series=9"},
    {"exports/cloudwatch_grafana_multiple-outputs-query-a.json", NULL,
     "rows=11 total=1.799 series=2 repeats=5"},
    {"exports/cloudwatch_awscli_doc_example.json", NULL, "rows=1 total=96.85"},
};

static void test_summary(gconstpointer data)
{
    const Case *known = data;
    g_autoptr(Trial) trial = trial_new();
    g_auto(GStrv) summary = g_strsplit_set(known->summary, " =", -1);
    const char *path = trial_shared(trial, known->file);

    if (path == NULL)
        return;
    trial_ok(trial, "trace", path, "--json", known->option, NULL);

    g_autoptr(JsonNode) reply = json_from_string(trial->out, NULL);
    for (char **fact = summary; *fact != NULL; fact += 2) {
        JsonNode *node = json_object_get_member(json_node_get_object(reply), fact[0]);
        double value = JSON_NODE_HOLDS_ARRAY(node)
                           ? json_array_get_length(json_node_get_array(node))
                           : json_node_get_double(node);

        g_assert_cmpfloat_with_epsilon(value, g_ascii_strtod(fact[1], NULL), 0.0005);
    }
}

static const char *scenario_of(Trial *trial, const char *head, const char *path,
                               const char *options, const char *rest)
{
    char *text = g_strdup_printf(
        "<scenario name='t' %s><trace name='load' file='%s' %s/><application name='A'>"
        "<operator name='in' kind='Source' trace='load'/><operator name='out' kind='Sink' "
        "input='in'/>"
        "</application>%s</scenario>",
        head, path, options, rest);

    g_ptr_array_add(trial->strings, text);
    return text;
}

#define HOST "<hosts name='h' count='1' cores='2'/>"

static const Case loads[] = {
    {"load/worldcup98_day10.csv", "values='count' scale='0.01' compress='60'", "15221"},
    {"events/azure_llm_2023_code.csv", "values='events' size='ContextTokens'", "8819"},
    {"events/ibm_TradesAndQuotes.csv.gz", "key='RIC' where='Type=Trade,Price>0' loop='3'", "19713"},
    {"events/elastic_apache_combined.log", "key='host' size='bytes' compress='100'", "2000"},
    {"exports/prom_redhat_up_bare_result.json", "values='count' sum='true'", "6466"},
    {"exports/cloudwatch_awscli_doc_example.json", "values='count' scale='100'", "9685"},
};

static void test_drives_simulation(gconstpointer data)
{
    const Case *known = data;
    g_autoptr(Trial) trial = trial_new();
    const char *path = trial_shared(trial, known->file);

    if (path == NULL)
        return;
    trial_sim(trial, scenario_of(trial, "", path, known->option, HOST), NULL);
    g_assert_cmpfloat(trial_figure(trial, "tuples_offered"), ==,
                      g_ascii_strtod(known->summary, NULL));
}

/* Of its 584 faults, two begin on a host that is already down. */
static void test_failures_drive_simulation(void)
{
    g_autoptr(Trial) trial = trial_new();
    const char *path = trial_shared(trial, "failures/infinitehbd_fault_trace.json");

    if (path == NULL)
        return;

    g_autofree char *rest =
        g_strdup_printf("<hosts name='h' count='400' cores='2'/><faults><failures file='%s' "
                        "compress='1000'/></faults>",
                        path);
    trial_write(trial, "load.csv", "0,5\n60,5\n");
    trial_sim(trial, scenario_of(trial, "duration='9h'", "load.csv", "values='count'", rest), NULL);
    g_assert_cmpfloat(
        trial_number(trial, "SELECT count(DISTINCT subject) FROM faults WHERE kind = 'host_down'"),
        ==, 231);
}

static void test_empty_reply(void)
{
    g_autoptr(Trial) trial = trial_new();
    const char *path = trial_shared(trial, "exports/prom_kayenta_rangeQueryEmpty.json");

    if (path != NULL)
        trial_refused(trial, "Empty.json:1: the reply is empty", "trace", path, NULL);
}

static void test_open_choice(void)
{
    g_autoptr(Trial) trial = trial_new();

    trial_write(trial, "load.csv", "time,a,b\n0,1,2\n60,3,4\n");
    trial_ok(trial, "trace", "load.csv", NULL);
    trial_assert_says(trial->out, "--values count*--column b*<trace name=");
    trial_write(trial, "s.xml", scenario_of(trial, "", "load.csv", "values='count'", HOST));
    trial_refused(trial, "s.xml:1:*column=\"a\" or column=\"b\"", "sim", "s.xml", NULL);
    g_assert_false(trial_has(trial, "results.db"));
}

static void test_run_is_a_trace(void)
{
    const char *hosts = "<hosts name='h' count='3' cores='2'/>";
    g_autofree char *first = g_strconcat(hosts,
                                         "<faults><host-down at='40s' host='h3' for='30s'/>"
                                         "<crash at='15s' operator='out' for='8s'/></faults>",
                                         NULL);
    g_autofree char *second =
        g_strconcat(hosts, "<faults><failures file='first.db'/></faults>", NULL);
    g_autoptr(Trial) trial = trial_new();

    trial_write(trial, "load.csv", "0,600\n60,1200\n");
    trial_sim(trial, scenario_of(trial, "", "load.csv", "values='count'", first), "-o", "first.db",
              NULL);
    trial_sim(trial, scenario_of(trial, "", "first.db", "", second), NULL);
    g_assert_cmpfloat(trial_figure(trial, "tuples_offered"), ==, 1800);
    g_assert_cmpstr(
        trial_rows(trial,
                   "SELECT subject, time_s, duration_s FROM faults WHERE kind = 'host_down'"),
        ==, "h3|40.0|30.0\n");
    g_assert_cmpstr(
        trial_rows(trial, "SELECT subject, time_s, duration_s FROM faults WHERE kind = 'crash'"),
        ==, "out|15.0|8.0\n");
}

static void test_run_in_a_read_only_folder(void)
{
    g_autoptr(Trial) trial = trial_new();
    g_autoptr(GError) error = NULL;
    gboolean is_root = getuid() == 0;

    trial_write(trial, "load.csv", "0,600\n60,1200\n");
    trial_sim(trial, scenario_of(trial, "", "load.csv", "values='count'", ""), NULL);

    const char *const options[] = {"file", trial_path(trial, "results.db"), NULL};
    g_assert_cmpint(chmod(options[1], 0444), ==, 0);
    g_assert_cmpint(chmod(trial->folder, 0555), ==, 0);
    g_assert_true(!is_root || setresuid(NOBODY, NOBODY, 0) == 0);

    g_autoptr(Trace) trace = trace_inspect(options, "test", &error);
    g_assert_true(!is_root || setresuid(0, 0, 0) == 0);
    g_assert_cmpint(chmod(trial->folder, 0700), ==, 0);
    g_assert_no_error(error);
    g_assert_cmpint(trace_length_ns(trace), ==, 120 * NS_PER_S);
}

static void add_cases(const char *group, const Case *list, size_t count, GTestDataFunc test)
{
    for (size_t i = 0; i < count; i++) {
        g_autofree char *name = g_strdup_printf("/real/%s/%zu/%s", group, i, list[i].file);

        g_test_add_data_func(name, &list[i], test);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    add_cases("facts", cases, G_N_ELEMENTS(cases), test_summary);
    add_cases("drives", loads, G_N_ELEMENTS(loads), test_drives_simulation);
    g_test_add_func("/real/failures-drive-simulation", test_failures_drive_simulation);
    g_test_add_func("/real/empty-reply", test_empty_reply);
    g_test_add_func("/real/open-choice", test_open_choice);
    g_test_add_func("/real/run-is-a-trace", test_run_is_a_trace);
    g_test_add_func("/real/run-in-a-read-only-folder", test_run_in_a_read_only_folder);
    return g_test_run();
}
