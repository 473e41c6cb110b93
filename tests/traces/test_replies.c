/* The same four samples in the replies of several monitoring systems, and in JSON of no known kind.
 */
#include "tests/traces/sample.h"

#define STEPS "0-60:120 60-120:180 120-180:240 180-240:60"

static const char *const files[] = {
    "azure-monitor.json",   "datadog-v1.json",         "datadog-v2.json", "google-monitoring.json",
    "grafana-frames.json",  "influx-annotated.csv",    "influxql.json",   "nested-arrays.json",
    "parallel-arrays.json", "wrapped-prometheus.json",
};

static void test_file(gconstpointer name)
{
    g_autofree char *path =
        g_test_build_filename(G_TEST_DIST, "tests", "fuzz", "corpus", "traces", name, NULL);

    sample_assert_steps(sample_open(NULL, "file", path, "values", "count", NULL), STEPS);
}

/* Tests write ' for ". */
static Trace *open_json(const char *text, const char *option, const char *value)
{
    g_autofree char *json = g_strdelimit(g_strdup(text), "'", '"');

    return sample_open(json, "values", "count", option, value, NULL);
}

static void test_series_stay_apart(void)
{
    static const char *const cases[][2] = {
        {"{'a':{'metric':{},'values':[[0,'1'],[60,'2']]},'b':{'metric':{},'values':[[0,'10'],[60,'"
         "20']]}}",
         "b"},
        {"{'a':{'points':[['0:00',1],['0:01',2]]},'b':{'points':[['0:00',10],['0:01',20]]}}", "b"},
        {"{'series':[{'metric':'m','scope':'pod:a','pointlist':[[0,1],[60,2]]},"
         "{'metric':'m','scope':'pod:b','pointlist':[[0,10],[60,20]]}]}",
         "pod:b"},
        {"{'series':[{'group_tags':['pod:a'],'query_index':0},{'group_tags':['pod:b'],'query_index'"
         ":0}],"
         "'times':[0,60],'values':[[1,2],[10,20]]}",
         "pod:b"},
        {"{'value':[{'name':{'value':'m'},'timeseries':[{'data':[{'timeStamp':0,'total':10,'count':"
         "1,'average':null},"
         "{'timeStamp':60,'total':20,'count':2,'average':null}]}]}]}",
         "aggregation=total"},
        {"{'schema':{'fields':[{'type':'time'},{'name':'pod','type':'string'},{'type':'number'}]},"
         "'data':{'values':[[0,0,60,60],['a','b','a','b'],[1,10,2,20]]}}",
         "pod=b"},
        {"{'columns':['time','pod','n'],'values':[[0,'a',1],[0,'b',10],[60,'a',2],[60,'b',20]]}",
         "pod=b"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        sample_assert_steps(open_json(cases[i][0], "series", cases[i][1]), "0-60:10 60-120:20");
        sample_assert_steps(open_json(cases[i][0], "sum", "true"), "0-60:11 60-120:22");
    }
}

static void test_losses_are_noted(void)
{
    static const char *const cases[][2] = {
        {"{'a':[[0,1],[60,2],[120,3]],'b':[7,8]}", "the array 'b' was not read"},
        {"{'t':0,'n':1,'more':[5,6]}\n{'t':60,'n':1}\n", "the array 'more' was not read"},
        {"{'results':[{'error':'timeout'},{'series':[{'columns':['time','n'],'values':[[0,1]]}]}]}",
         "ended with 'timeout'"},
        {"{'nextPageToken':'x','timeSeries':[{'points':[{'interval':{'endTime':0},'value':{'"
         "doubleValue':1}}]}]}",
         "partial"},
        {"[{'metric':{},'values':[[0,'1']]},{'metric':{},'values':[[0,'2']]}]", "another value"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Trace) trace = open_json(cases[i][0], NULL, NULL);

        sample_assert_noted(trace, cases[i][1]);
    }
}

static void test_bare_values(void)
{
    sample_refused("state step=", "{\"metadata\":{\"gap_seconds\":300},\"data\":[4,3,1]}", "values",
                   "count", NULL);
    sample_assert_steps(open_json("{'data':[4,3,1]}", "step", "5m"), "0-300:4 300-600:3 600-900:1");
    sample_assert_steps(open_json("[4, 3, 1]", "step", "5m"), "0-300:4 300-600:3 600-900:1");
}

static void test_influx_tables(void)
{
    const char *head =
        "#datatype,string,long,dateTime:RFC3339,long,string\n,result,table,_time,_value,";
    g_autofree char *same = g_strconcat(head, "pod\n,,0,2025-06-15T10:00:00Z,1,a\n\n", head,
                                        "pod\n,,1,2025-06-15T10:00:00Z,2,b\n", NULL);
    g_autofree char *other = g_strconcat(head, "pod\n,,0,2025-06-15T10:00:00Z,1,a\n\n", head,
                                         "host\n,,1,2025-06-15T10:00:00Z,2,a\n", NULL);

    sample_assert_steps(sample_open(same, "values", "count", "series", "b", NULL), "0-60:2");
    sample_refused(":6: a second table begins", other, "values", "count", NULL);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        g_autofree char *name = g_strconcat("/replies/", files[i], NULL);

        g_test_add_data_func(name, files[i], test_file);
    }
    g_test_add_func("/replies/series-stay-apart", test_series_stay_apart);
    g_test_add_func("/replies/losses-are-noted", test_losses_are_noted);
    g_test_add_func("/replies/bare-values", test_bare_values);
    g_test_add_func("/replies/influx-tables", test_influx_tables);
    return g_test_run();
}
