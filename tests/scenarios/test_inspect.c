/* The commands `check` and `graph`, and the shipped scenarios against the published schema. */
#include <libxml/xmlschemas.h>

#include "orca/model/graph.h"
#include "scenarios/loader/schema.h"
#include "tests/support/trial.h"

static void write_job(Trial *trial, const char *world, const char *source, const char *work)
{
    g_autofree char *xml = g_strdup_printf(
        "<scenario duration='2m'>%s<application name='A'>\n"
        "<operator name='s' kind='Source' %s/>\n<operator name='w' kind='Work' input='s' %s/>\n"
        "<operator name='out' kind='Sink' input='w'/></application></scenario>",
        world, source, work);

    trial_write(trial, "s.xml", xml);
}

/* 100/s on average and 150/s at the peak, for 8 ms on a host of speed 1 or 4 ms at speed 2. */
static void test_load_against_capacity(void)
{
    g_autoptr(Trial) trial = trial_new();

    trial_write(trial, "load.csv", "0,3000\n60,9000\n");
    write_job(trial,
              "<hosts name='h' cores='4'/><trace name='load' file='load.csv' values='count'/>",
              "trace='load'", "cost='8ms'");
    trial_ok(trial, "check", "s.xml", NULL);
    trial_assert_says(trial->out, "w *Work *100 *150 *80% *120% *h1\n*h1 *4 *0.80 *1.20 *3\n"
                                  "*operator 'w' is overloaded at the peak, at 120%"
                                  "*Left ideal*latency*cost (s, out)");
    trial_ok(trial, "check", "s.xml", "--set", "h.speed=2", "--json", NULL);
    trial_assert_says(trial->out, "\"name\":\"w\"*\"mean_busy\":0.4*\"overloads\":[]");
    g_assert_false(trial_has(trial, "results.db"));
}

/* With 128 groups, some of 110 replicas own two, so they carry what 64 would. */
static void test_key_groups(void)
{
    g_autoptr(Trial) trial = trial_new();

    write_job(trial, "", "rate='32000/s'", "cost='1ms' route='key' parallelism='110'");
    trial_ok(trial, "check", "s.xml", NULL);
    trial_assert_says(trial->out, "w *110 *32,000 *50% *50%");
}

static void test_shared_service(void)
{
    g_autoptr(Trial) trial = trial_new();

    write_job(trial, "<service name='db' capacity='2'/>", "rate='300/s'",
              "wait='10ms' calls='db' parallelism='6'");
    trial_ok(trial, "check", "s.xml", NULL);
    trial_assert_says(trial->out, "service 'db' is overloaded on average, at 150%");
}

static void test_impossible_placement(void)
{
    g_autoptr(Trial) trial = trial_new();

    write_job(trial, "<hosts name='h' count='2'/>", "rate='1/s'", "parallelism='3' exlocate='x'");
    trial_refused(trial, "s.xml:3: *; ", "check", "s.xml", NULL);
}

static void test_drawings(void)
{
    g_autoptr(Trial) trial = trial_new();

    /* An application alone, whose trace only a scenario would define. */
    trial_write(trial, "a.xml",
                "<application><operator name='s' kind='Source' trace='load'/>"
                "<operator name='a&lt;b&gt;&amp;lt' kind='Sink' input='s'/></application>");
    trial_ok(trial, "graph", "a.xml", "--json", NULL);
    trial_assert_says(trial->out, "{\"operators\":2,\"edges\":1,\"pes\":2,");
    trial_ok(trial, "graph", "a.xml", "--format", "dot", NULL);
    trial_assert_says(trial->out, "digraph*\"a/s\" -> \"a/a<b>&lt\"");

    /* Graphviz and its font libraries keep memory until the process ends. */
    trial->environment =
        g_environ_setenv(trial->environment, "LSAN_OPTIONS", "detect_leaks=0", TRUE);
    trial_ok(trial, "graph", "a.xml", "--format", "svg", NULL);
    trial_assert_says(trial->out, "<svg*>a&lt;b&gt;&amp;lt</text>*</svg>");
    trial_refused(trial, "did you mean 'svg'?", "graph", "a.xml", "--format", "sgv", NULL);
}

static void test_schema_has_every_operator_attribute(void)
{
    for (size_t i = 0; orca_operator_attribute(i) != NULL; i++) {
        if (!schema_declares("operator", orca_operator_attribute(i)))
            g_error("scenario.xsd lacks '%s'", orca_operator_attribute(i));
    }
}

/* With libxml2 alone, as a user's editor would. */
static void test_shipped_scenarios(void)
{
    g_autoptr(Trial) trial = trial_new();
    g_autoptr(GDir) folder = g_dir_open(trial_source(trial, "scenarios"), 0, NULL);
    xmlSchemaParserCtxt *parser =
        xmlSchemaNewParserCtxt(trial_source(trial, "scenarios/scenario.xsd"));
    xmlSchema *schema = xmlSchemaParse(parser);
    xmlSchemaValidCtxt *validator = xmlSchemaNewValidCtxt(schema);
    int count = 0;

    for (const char *name; (name = g_dir_read_name(folder)) != NULL;) {
        g_autofree char *path = g_build_filename(trial_source(trial, "scenarios"), name, NULL);

        if (!g_str_has_suffix(name, ".xml"))
            continue;
        g_assert_cmpint(xmlSchemaValidateFile(validator, path, 0), ==, 0);
        trial_ok(trial, "check", path, NULL);
        count++;
    }
    g_assert_cmpint(count, >, 0);
    xmlSchemaFreeValidCtxt(validator);
    xmlSchemaFree(schema);
    xmlSchemaFreeParserCtxt(parser);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/check/load-against-capacity", test_load_against_capacity);
    g_test_add_func("/check/key-groups", test_key_groups);
    g_test_add_func("/check/shared-service", test_shared_service);
    g_test_add_func("/check/impossible-placement", test_impossible_placement);
    g_test_add_func("/graph/drawings", test_drawings);
    g_test_add_func("/schema/operator-attributes", test_schema_has_every_operator_attribute);
    g_test_add_func("/schema/shipped-scenarios", test_shipped_scenarios);
    return g_test_run();
}
