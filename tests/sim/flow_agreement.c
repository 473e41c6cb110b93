/* The two engines on seeded random jobs with faults and rescales. bench/flow has many more, under
 * closed-loop policies and on saturated hosts, where the engines are known to differ more. */
#include "random/stream.h"
#include "tests/sim/flow_run.h"

#define SCENARIOS 12
#define DURATION_S 300
#define QUEUE 100

static unsigned pick(DrawStream *stream, unsigned low, unsigned high)
{
    return low + (unsigned)draw_below(stream, high - low + 1);
}

static void add_worker(GString *xml, DrawStream *stream, unsigned index)
{
    static const char *const traits[] = {
        "",          "", "route='key' key-groups='8'", "selectivity='0.5'", "selectivity='1.25'",
        "wait='1ms'"};
    unsigned parallelism = pick(stream, 1, 3);

    g_string_append_printf(xml,
                           "<operator name='op%u' kind='Work' input='op%u' queue='%d' "
                           "parallelism='%u' cost='%uus' %s/>",
                           index, index - 1, QUEUE, parallelism,
                           pick(stream, 500, 2500) * parallelism,
                           traits[pick(stream, 0, G_N_ELEMENTS(traits) - 1)]);
}

static char *random_body(DrawStream *stream)
{
    GString *xml = g_string_new(NULL);

    g_string_append_printf(xml,
                           "<hosts name='h' count='3' cores='%u'/>"
                           "<platform pe-start='2s' rescale='8s' pause='%s'/>",
                           pick(stream, 4, 8), pick(stream, 0, 1) ? "job" : "operator");
    g_string_append_printf(xml,
                           "<application name='A'><operator name='op0' kind='Source' "
                           "arrivals='even' rate='%u/s' keys='zipf(100,0.5)'/>",
                           pick(stream, 300, 700));
    add_worker(xml, stream, 1);
    add_worker(xml, stream, 2);
    g_string_append(xml, SINK("op2") "</application>");
    g_string_append_printf(xml, "<event at='%us' name='rescale' value='op1 4'/>",
                           pick(stream, 50, 99));
    g_string_append_printf(xml, "<event at='%us' name='rescale' value='op2 4'/>",
                           pick(stream, 110, 150));
    g_string_append_printf(xml, "<faults><crash at='%us' operator='op%u'/>", pick(stream, 10, 40),
                           pick(stream, 0, 2));
    g_string_append_printf(xml, "<host-down at='%us' host='h%u' for='20s'/></faults>",
                           pick(stream, 180, 220), pick(stream, 1, 3));
    return g_string_free(xml, FALSE);
}

static const struct {
    const char *name;
    const char *metric; /* of the operator `name`; NULL for a figure of the summary */
    double share;
    double allowance;
} measures[] = {
    {"tuples_offered", NULL, 0, 0},
    {"tuples_delivered", NULL, 0.01, 0},
    {"tuples_lost", NULL, 0.1, QUEUE},
    {"backlog_peak", NULL, 0.05, 4 * QUEUE},
    {"slo_violation_s", NULL, 0, 0.02 * DURATION_S},
    {"latency_mean_s", NULL, 0.1, 0.05},
    {"latency_p99_s", NULL, 0.1, 0},
    {"op1", "tuples_out", 0.01, 0},
    {"op2", "cpu_s", 0.01, 0},
    {"op2", "busy_s", 0.1, 0},
    {"op0", "blocked_s", 0.15, 5},
};

static double measure(Trial *trial, size_t i)
{
    return measures[i].metric != NULL ? flow_total(trial, measures[i].name, measures[i].metric)
                                      : trial_figure(trial, measures[i].name);
}

static void test_agreement(gconstpointer seed)
{
    const char *attributes =
        "duration='" G_STRINGIFY(DURATION_S) "s' objective='2s' resolution='30s'";
    DrawStream stream = draw_stream(GPOINTER_TO_UINT(seed), "flow", "agreement");
    g_autofree char *body = random_body(&stream);
    g_autoptr(Trial) trial = trial_new();
    double expected[G_N_ELEMENTS(measures)];

    g_test_message("%s", body);
    flow_run_on(trial, "tuple", attributes, body);
    for (size_t i = 0; i < G_N_ELEMENTS(measures); i++)
        expected[i] = measure(trial, i);

    flow_run_on(trial, "flow", attributes, body);
    for (size_t i = 0; i < G_N_ELEMENTS(measures); i++) {
        double found = measure(trial, i);
        if (fabs(found - expected[i]) > MAX(measures[i].share * expected[i], measures[i].allowance))
            g_test_fail_printf("%s %s: flow %g, tuple %g", measures[i].name,
                               measures[i].metric != NULL ? measures[i].metric : "", found,
                               expected[i]);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (unsigned seed = 1; seed <= SCENARIOS; seed++) {
        g_autofree char *path = g_strdup_printf("/flow/agreement/%u", seed);
        g_test_add_data_func(path, GUINT_TO_POINTER(seed), test_agreement);
    }
    return g_test_run();
}
