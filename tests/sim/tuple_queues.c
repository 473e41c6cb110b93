/* Holds the tuple engine against queueing theory, through whole scenarios. */
#include <gsl/gsl_cdf.h>
#include <gsl/gsl_statistics_double.h>
#include <math.h>

#include "tests/support/trial.h"

#define SEEDS 8

/* Tuples come at 700/s, so a mean cost of 1 ms is a load of 0.7. */
#define LOAD 0.7
#define COST_S 0.001

typedef struct {
    const char *figure;
    double value;
} Answer;

/* Each answer must lie in the 99.9% confidence interval of independent runs, and that interval must
 * be narrow enough to mean something. A percentile is allowed its histogram's 0.8% besides. */
static void check_answers(const char *site, const char *operators, const Answer *answers)
{
    g_autoptr(Trial) trial = trial_new();
    g_autofree char *scenario =
        g_strdup_printf("<scenario name='queue' duration='210s' warmup='10s' resolution='1h'>%s"
                        "<application name='A'>%s</application></scenario>",
                        site, operators);
    double values[3][SEEDS];

    for (int run = 0; run < SEEDS; run++) {
        g_autofree char *seed = g_strdup_printf("%d", run + 1);

        trial_sim(trial, scenario, "--seed", seed, NULL);
        for (int i = 0; answers[i].figure != NULL; i++)
            values[i][run] = trial_figure(trial, answers[i].figure);
    }

    for (int i = 0; answers[i].figure != NULL; i++) {
        double mean = gsl_stats_mean(values[i], 1, SEEDS);
        double error = gsl_stats_sd(values[i], 1, SEEDS) / sqrt(SEEDS);
        double margin = gsl_cdf_tdist_Pinv(0.9995, SEEDS - 1) * error;
        double bucket = g_str_has_prefix(answers[i].figure, "latency_p") ? 0.008 * mean : 0;

        g_test_message("%s: %g +- %g, in theory %g", answers[i].figure, mean, margin,
                       answers[i].value);
        g_assert_cmpfloat(margin, <, 0.1 * answers[i].value);
        g_assert_cmpfloat_with_epsilon(mean, answers[i].value, margin + bucket);
    }
}

static void check_one_server(const char *cost, const Answer *answers)
{
    g_autofree char *operators =
        g_strdup_printf("<operator name='in' kind='Source' rate='700/s'/>"
                        "<operator name='work' kind='Work' input='in' cost='%s'/>"
                        "<operator name='out' kind='Sink' input='work'/>",
                        cost);

    check_answers("<hosts name='h' count='1' cores='8'/>", operators, answers);
}

/* Pollaczek and Khinchine, for a cost whose variance is `spread` times its squared mean. */
static double single_server_mean_s(double spread)
{
    return COST_S * (1 + LOAD * (1 + spread) / (2 * (1 - LOAD)));
}

static void test_exponential_service(void)
{
    double mean_s = COST_S / (1 - LOAD);

    check_one_server("exponential(1ms)", (Answer[]){{"latency_mean_s", mean_s},
                                                    {"latency_p50_s", mean_s * log(2)},
                                                    {"latency_p99_s", mean_s * log(100)},
                                                    {0}});
}

/* Erlang's distribution of the wait in M/D/1, in service times. */
static double constant_service_wait_cdf(double wait)
{
    double sum = 0;

    for (int k = 0; k <= (int)wait; k++)
        sum += pow(LOAD * (k - wait), k) / tgamma(k + 1) * exp(LOAD * (wait - k));
    return (1 - LOAD) * sum;
}

static double constant_service_quantile_s(double share)
{
    double wait = 0;

    while (constant_service_wait_cdf(wait) < share)
        wait += 1e-4;
    return (1 + wait) * COST_S;
}

static void test_constant_service(void)
{
    check_one_server("1ms", (Answer[]){{"latency_mean_s", single_server_mean_s(0)},
                                       {"latency_p50_s", constant_service_quantile_s(0.5)},
                                       {"latency_p99_s", constant_service_quantile_s(0.99)},
                                       {0}});
}

static void test_general_service(void)
{
    check_one_server("gamma(1ms,1.5ms)",
                     (Answer[]){{"latency_mean_s", single_server_mean_s(2.25)}, {0}});
    check_one_server("uniform(0ms,2ms)",
                     (Answer[]){{"latency_mean_s", single_server_mean_s(1.0 / 3)}, {0}});
}

/* The times at the stages are independent (Reich), so their sum has a gamma distribution. */
static void test_tandem(void)
{
    double stage_s = COST_S / (1 - LOAD);

    check_answers("<hosts name='h' count='1' cores='8'/>",
                  "<operator name='in' kind='Source' rate='700/s'/>"
                  "<operator name='a' kind='Work' input='in' cost='exponential(1ms)'/>"
                  "<operator name='b' kind='Work' input='a' cost='exponential(1ms)'/>"
                  "<operator name='c' kind='Work' input='b' cost='exponential(1ms)'/>"
                  "<operator name='out' kind='Sink' input='c'/>",
                  (Answer[]){{"latency_mean_s", 3 * stage_s},
                             {"latency_p50_s", gsl_cdf_gamma_Pinv(0.5, 3, stage_s)},
                             {"latency_p99_s", gsl_cdf_gamma_Pinv(0.99, 3, stage_s)},
                             {0}});
}

/* With so many replicas each tuple has a thread to itself. The mean under processor sharing does
 * not depend on the costs' distribution; first come, first served would give 35% less. */
static void test_processor_sharing(void)
{
    check_answers("<hosts name='h' count='1' cores='1'/>",
                  "<operator name='in' kind='Source' rate='700/s'/>"
                  "<operator name='work' kind='Work' input='in' cost='1ms' parallelism='64'/>"
                  "<operator name='out' kind='Sink' input='work'/>",
                  (Answer[]){{"latency_mean_s", COST_S / (1 - LOAD)}, {0}});
}

/* M/M/2: the servers are the service's, however many replicas call it. */
static void test_shared_service(void)
{
    check_answers("<hosts name='h' count='1' cores='1'/><service name='db' capacity='2'/>",
                  "<operator name='in' kind='Source' rate='700/s'/>"
                  "<operator name='work' kind='Work' input='in' calls='db' wait='exponential(2ms)'"
                  " parallelism='64'/>"
                  "<operator name='out' kind='Sink' input='work'/>",
                  (Answer[]){{"latency_mean_s", 2 * COST_S / (1 - LOAD * LOAD)}, {0}});
}

/* Its four billion links would take terabytes. */
static void test_a_shuffle_too_large_is_refused(void)
{
    g_autoptr(Trial) trial = trial_new();

    /* Checking so many PEs after every step would take minutes. */
    trial->environment = g_environ_unsetenv(trial->environment, "SPYHOP_CHECK_INVARIANTS");
    trial_write(trial, "s.xml",
                "<scenario duration='1s'><application name='A'>"
                "<operator name='in' kind='Source' rate='1/s' parallelism='65536'/>"
                "<operator name='out' kind='Sink' input='in' "
                "parallelism='65536'/></application></scenario>");
    trial_refused(trial, "s.xml:1: 65536 replicas of 'in'*use --engine flow", "sim", "s.xml", NULL);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/tuple/queues/mm1", test_exponential_service);
    g_test_add_func("/tuple/queues/md1", test_constant_service);
    g_test_add_func("/tuple/queues/mg1", test_general_service);
    g_test_add_func("/tuple/queues/tandem", test_tandem);
    g_test_add_func("/tuple/queues/processor-sharing", test_processor_sharing);
    g_test_add_func("/tuple/queues/shared-service", test_shared_service);
    g_test_add_func("/tuple/queues/too-many-links", test_a_shuffle_too_large_is_refused);
    return g_test_run();
}
