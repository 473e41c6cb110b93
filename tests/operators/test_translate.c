/* Translate on real tuples. */
#include "tests/operators/job.h"

static const char *translate(Trial *trial, const char *input, const char *input_fields,
                             const char *attributes)
{
    g_autofree char *operators = g_strdup_printf(
        "<operator name='in' kind='FileSource' file='in.csv' header='false' fields='%s'/>"
        "<operator name='map' kind='Translate' input='in' %s/>"
        "<operator name='out' kind='FileSink' input='map' file='out.csv'/>",
        input_fields, attributes);

    trial_write(trial, "in.csv", input);
    job_sim(trial, "10s", operators, "");
    return job_output(trial, "out.csv");
}

static void test_zip_codes(void)
{
    g_autoptr(Trial) trial = trial_new();

    g_assert_cmpstr(
        translate(trial, "2134,3\n70112,4\n", "zip:int,cases:int",
                  "fields='zip9:text,cases:int' rules='zip9 from=zip pad-left=5 pad=9'"),
        ==, "zip9,cases\n021340000,3\n701120000,4\n");
    g_assert_cmpstr(translate(trial, "021341234,ana\n70112-0001,bo\n", "zip:text,name:text",
                              "fields='zip:text' rules='zip prefix=5'"),
                    ==, "zip\n02134\n70112\n");
}

static void test_values(void)
{
    g_autoptr(Trial) trial = trial_new();

    g_assert_cmpstr(
        translate(trial, "1.26,12,\xc3\xa9t\xc3\xa9\n2,many,x\n-0.5,7,y\n", "km:real,n:text,w:text",
                  "fields='dm:int,half:real,n:int,w:text,by:text' rules='dm from=km scale=10; "
                  "half from=km scale=0.5; n; w prefix=2 pad=3 fill=_; by value=a%20b'"),
        ==, "dm,half,n,w,by\n13,0.63,12,\xc3\xa9t_,a b\n-5,-0.25,7,y__,a b\n");
    g_assert_cmpfloat(job_metric(trial, "map", "rejected_tuples"), ==, 1);
    g_assert_cmpfloat(trial_figure(trial, "tuples_filtered"), ==, 1);
}

static void test_bad_rules(void)
{
    static const char *const cases[][2] = {
        {"fields='a:int' rules='a from=b'", "input has no field 'b'"},
        {"fields='n:int' rules='a from=n'", "output has no field 'a'"},
        {"fields='n:text'", "add a rule"},
        {"fields='n:int' rules='n value=x'", "give a number"},
        {"fields='n:int' rules='n pad=0'", "cannot use 'pad'"},
    };
    g_autoptr(Trial) trial = trial_new();

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *operators =
            g_strdup_printf("<operator name='in' kind='Source' rate='1/s' fields='n:int'/>"
                            "<operator name='map' kind='Translate' input='in' %s/>"
                            "<operator name='out' kind='Sink' input='map'/>",
                            cases[i][0]);

        job_write(trial, "10s", operators, "");
        trial_refused(trial, cases[i][1], "sim", "scenario.xml", NULL);
    }
}

static void test_flow(void)
{
    g_autoptr(Trial) trial = trial_new();

    job_write(
        trial, "100s",
        "<operator name='in' kind='Source' rate='10/s' fields='zip:int'/>"
        "<operator name='map' kind='Translate' input='in' fields='zip:text' rules='zip pad=9'/>"
        "<operator name='out' kind='Sink' input='map'/>",
        "");
    trial_ok(trial, "sim", "scenario.xml", "--engine", "flow", NULL);
    g_assert_cmpfloat(trial_figure(trial, "tuples_offered"), >, 900);
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "tuples_delivered"),
                                   trial_figure(trial, "tuples_offered"), 2);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/translate/zip-codes", test_zip_codes);
    g_test_add_func("/translate/values", test_values);
    g_test_add_func("/translate/bad-rules", test_bad_rules);
    g_test_add_func("/translate/flow", test_flow);
    return g_test_run();
}
