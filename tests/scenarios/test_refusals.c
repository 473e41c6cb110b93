/* Bad scenarios are refused with the file, the line, the cause and a fix. */
#include "tests/support/fixture.h"

#define SOURCE "<operator name='s' kind='Source' rate='1/s'/>"
#define APPLICATION "<application name='A'>" SOURCE "</application>"

/* In each of these, the fault is on line 2. */
#define IN_SCENARIO(text) "<scenario duration='1m'>" APPLICATION "\n" text "</scenario>"
#define IN_APPLICATION(text)                                                                       \
    "<scenario duration='1m'><application name='A'>" SOURCE "\n" text "</application></scenario>"
#define WORK(attributes) IN_APPLICATION("<operator name='w' kind='Work' input='s' " attributes "/>")
#define FAULT(text) IN_SCENARIO("<faults>" text "</faults>")

static const char *const cases[][2] = {
    {"<scenario>\n<hosts></scenario>", "malformed XML"},
    {"\n<!DOCTYPE scenario [<!ENTITY a 'b'>]><scenario name='&a;'/>", "DTDs and entities"},
    {"\n<scenario name='&a;'/>", "malformed XML"},
    {"\ntime,count", "not XML"},
    {"\n<senario/>", "did you mean 'scenario'?"},
    {"\n<scenario duration='1m'/>", "nothing to run"},
    {"\n<scenario>" APPLICATION "</scenario>", "never end, because 's'"},
    {"\n<scenario seed='-1' duration='1m'>" APPLICATION "</scenario>", "seed: cannot use"},
    {IN_SCENARIO("<platfrom/>"), "<scenario> has no element <platfrom>; did you mean 'platform'?"},
    {IN_SCENARIO("<hosts name='h'\n cuont='2'/>"), "no attribute 'cuont'; did you mean 'count'?"},
    {IN_SCENARIO("<hosts count='2'/>"), "<hosts> has no name"},
    {IN_SCENARIO("<hosts name='h' count='2e9'/>"), "out of range"},
    {IN_SCENARIO("<hosts name='h' cores='1.5'/>"), "whole number"},
    {IN_SCENARIO("<hosts name='h'/><host name='h1'/>"), "two hosts named 'h1'"},
    {IN_SCENARIO("<platform latency='200'/>"), "latency: '200' has no unit"},
    {IN_SCENARIO("<platform pause='jbo'/>"), "did you mean 'job'?"},
    {IN_SCENARIO("<platform metric-push='0'/>"), "too short"},
    {IN_SCENARIO("<platform>fast</platform>"), "holds the text"},
    {IN_SCENARIO("<include file='absent.xml'/>"), "cannot read 'absent.xml'"},
    {IN_SCENARIO(APPLICATION), "'A' is already defined at test.xml:1"},
    {IN_SCENARIO("<orchestrator applications='B'/>"), "no application 'B'"},
    {IN_SCENARIO("<event at='1s' name='e' orchestrator='x'/>"), "no orchestrator 'x'"},
    {IN_SCENARIO("<expect summary='cost'/>"), "no bound"},
    {IN_SCENARIO("<expect summary='cost' min='2' max='1'/>"), "swap them"},
    {FAULT("<crash operator='s'/>"), "has no time"},
    {FAULT("<crash at='1s' operator='z'/>"), "no operator 'z'"},
    {FAULT("<host-down at='1s' host='h2'/>"), "no host 'h2'; did you mean 'h1'?"},
    {FAULT("<host-down every='0'/>"), "too short"},
    {WORK("csot='1ms'"), "kind Work has no attribute 'csot'; did you mean 'cost'?"},
    {WORK("cost='1'"), "cost: '1' has no unit"},
    {WORK("cost='field(n,1ms)'"), "no numeric field 'n'"},
    {WORK("cost='empirical(absent.txt)'"), "cannot read 'absent.txt'"},
    {WORK("rate='1/s'"), "does not apply to kind Work"},
    {WORK("parallelism='0'"), "out of range"},
    {WORK("parallelism='200' route='key'"), "200 replicas but key-groups is 128"},
    {WORK("parallelism='3' max-parallelism='2'"), "max-parallelism is 2"},
    {WORK("parallelism='1' min-parallelism='2'"), "min-parallelism is 2"},
    {WORK("key='id'"), "no input field 'id'"},
    {WORK("pool='p'"), "no pool 'p'"},
    {WORK("host='h9'"), "no host 'h9'"},
    {WORK("calls='db' wait='1ms'"), "no service 'db'"},
    {WORK("queue='${n}'"), "no param 'n'"},
    {WORK("fields='a:float'"), "no field type 'float'"},
    {IN_APPLICATION("<operator name='w' kind='Wrok' input='s'/>"), "did you mean 'Work'?"},
    {IN_APPLICATION("<operator name='w' kind='Work'/>"), "has no input"},
    {IN_APPLICATION("<operator name='w' kind='Work' input='ss'/>"), "did you mean 's'?"},
    {IN_APPLICATION("<operator name='w' kind='Work' input='s:1'/>"), "no output port 1"},
    {IN_APPLICATION("<operator name='w' kind='Work' input='s s'/>"), "twice"},
    {IN_APPLICATION("<operator name='a b' kind='Reader'/>"), "cannot be a name"},
    {IN_APPLICATION("<operator name='t' kind='Source'/>"), "no rate or trace"},
    {IN_APPLICATION("<operator name='t' kind='Source' trace='x'/>"), "no trace 'x'"},
    {IN_APPLICATION("<operator name='i' kind='Import' subscription='a =='/>"), "value is missing"},
    {IN_APPLICATION(SOURCE), "'s' is used twice"},
    {IN_APPLICATION("<set operator='s' rate='5'/>"), "rate: '5' has no unit"},
    {IN_APPLICATION("<set kind='Sorce' cost='1ms'/>"), "did you mean 'Source'?"},
    {IN_APPLICATION("<operator name='a' kind='Work' input='s c'/>"
                    "<operator name='b' kind='Work' input='a'/>"
                    "<operator name='c' kind='Work' input='b'/>"),
     "cycle: a -> b -> c -> a"},
    {IN_APPLICATION("<operator name='a' kind='Work' input='s' pe='p' parallelism='2'/>"
                    "<operator name='b' kind='Work' input='a' pe='p' parallelism='3'/>"),
     "share PE 'p' but differ in parallelism"},
    {IN_APPLICATION("<operator name='a' kind='Reader' fields='x:int,y:int'/>"
                    "<operator name='b' kind='Reader' fields='y:int,x:int'/>"
                    "<operator name='m' kind='Merge' input='a b'/>"),
     "field 'x' in different places"},
    {IN_APPLICATION("<composite name='C'><instance name='i' type='C'/></composite>"
                    "<instance name='c' type='C'/>"),
     "'C' contains itself"},
    {IN_APPLICATION("<composite name='C' inputs='x' output='x'/>"
                    "<instance name='c' type='C' input='c'/>"
                    "<operator name='w' kind='Work' input='c'/>"),
     "in a cycle"},
    {IN_APPLICATION("<composite name='C' inputs='x y'/><instance name='c' type='C' input='s'/>"),
     "2 input ports but 1 are fed"},
};

static void expect_refused(const char *xml, const char *pattern)
{
    ScenarioOptions options = fixture_options(NULL);
    g_autoptr(GError) error = NULL;
    g_autoptr(Scenario) scenario = scenario_load_text(xml, "test.xml", &options, &error);

    fixture_assert_refused(error, pattern);
    g_assert_null(scenario);
    g_assert_nonnull(strstr(error->message, "; "));
}

static void test_cases(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *pattern = g_strconcat("test.xml:2: *", cases[i][1], NULL);

        expect_refused(cases[i][0], pattern);
    }
}

static void test_deep_elements(void)
{
    g_autoptr(GString) xml = g_string_new(NULL);

    for (int i = 0; i < 100000; i++)
        g_string_append(xml, "<scenario>");
    expect_refused(xml->str, "test.xml:1: past the limits");
}

/* Thirty levels of two instances each would be a billion. */
static void test_multiplying_composites(void)
{
    g_autoptr(GString) xml = g_string_new("<scenario duration='1m'><composite name='C0'/>");

    for (int i = 1; i <= 30; i++)
        g_string_append_printf(xml,
                               "<composite name='C%d'><instance name='a' type='C%d'/>"
                               "<instance name='b' type='C%d'/></composite>",
                               i, i - 1, i - 1);
    g_string_append(xml, "<application name='A'><instance name='c' type='C30'/></application>"
                         "</scenario>");
    expect_refused(xml->str, "over 250000 operators and instances");
}

static void test_multiplying_params(void)
{
    g_autoptr(GString) xml = g_string_new(
        "<scenario duration='1m'><application name='A'><param name='p0' default='x'/>");

    for (int i = 1; i <= 60; i++)
        g_string_append_printf(xml, "<param name='p%d' default='${p%d}${p%d}'/>", i, i - 1, i - 1);
    g_string_append(xml, SOURCE "</application></scenario>");
    expect_refused(xml->str, "expands to over");
}

/* Whatever a slip does to a good scenario, it loads or is refused with its place. */
static void test_fuzz(void)
{
    static const char good[] =
        "<scenario duration='1m' warmup='1s'><hosts name='h' count='2' tags='a'/>"
        "<service name='db' capacity='2'/><application name='A' fusion='auto'>"
        "<param name='n' default='2'/><pool name='p' hosts='h1'/>"
        "<composite name='C' inputs='x' output='t:1; w'><operator name='t' kind='Split' input='x'/>"
        "<operator name='w' kind='Work' input='t' cost='field(a,1ms,3)' calls='db' wait='1ms'/>"
        "</composite><operator name='s' kind='Source' rate='1/s' keys='zipf(9,1)' fields='a:int'/>"
        "<instance name='c' type='C' input='s' parallelism='${n}' pool='p'/>"
        "<operator name='o' kind='Sink' input='c; c:1' key='a'/><set operator='c.*' queue='5'/>"
        "</application><faults><crash at='1s' operator='c.w'/></faults></scenario>";
    static const char slips[] = "0129acnstwx.:;,*/${}() ";
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    ScenarioOptions options = fixture_options(NULL);
    int loaded = 0;

    for (int i = 0; i < 4000; i++) {
        g_autoptr(GString) xml = g_string_new(good);
        g_autoptr(GError) error = NULL;
        const char *value = strstr(good + g_rand_int_range(random, 0, sizeof good - 40), "='") + 2;
        gssize at = value - good + g_rand_int_range(random, 0, (gint32)strcspn(value, "'"));

        g_string_erase(xml, at, g_rand_int_range(random, 0, 2));
        g_string_insert_len(xml, at, slips + g_rand_int_range(random, 0, sizeof slips - 1),
                            g_rand_int_range(random, 0, 2));

        g_autoptr(Scenario) scenario = scenario_load_text(xml->str, "test.xml", &options, &error);
        if (scenario == NULL)
            fixture_assert_refused(error, "test.xml:1: *; ");
        loaded += scenario != NULL;
    }
    g_assert_cmpint(loaded, >, 400);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/refusals/cases", test_cases);
    g_test_add_func("/refusals/deep-elements", test_deep_elements);
    g_test_add_func("/refusals/multiplying-composites", test_multiplying_composites);
    g_test_add_func("/refusals/multiplying-params", test_multiplying_params);
    g_test_add_func("/refusals/fuzz", test_fuzz);
    return g_test_run();
}
