/* `calibrate` recovers the costs that made-up real runs were generated from. */
#include "analysis/calibration.h"
#include "random/stream.h"
#include "tests/analysis/recording.h"

#define COST_S 0.002
#define CONTENTION 0.25
#define WAIT_S 0.05
#define SERVERS 3
#define MAX_REPLICAS 6

static const char scenario[] =
    "<scenario name='shop' duration='2m'><hosts name='h' count='1' cores='8'/>"
    "<service name='db' capacity='100'/><application name='Shop'>"
    "<operator name='orders' kind='Source' rate='30/s' arrivals='even'/>"
    "<operator name='price' kind='Work' input='orders' cost='1us' wait='1us' calls='db' "
    "parallelism='2'/><operator name='out' kind='Sink' input='price'/></application></scenario>";

static void describe_job(Recording *recording)
{
    Batch *batch = writer_batch(recording->writer);
    Cell none = cell_null();
    Cell zero = cell_int(0);
    Cell shop = cell_text("Shop");
    Cell price = cell_text("price");
    Cell out = cell_text("out");

    batch_add(batch, "add_operator",
              CELLS(shop, price, cell_text("Work"), none, none, price, cell_int(2),
                    cell_text("1us"), cell_text("1us"), cell_real(1), cell_text("db"), none, zero,
                    none, zero, none));
    batch_add(batch, "add_operator",
              CELLS(shop, out, cell_text("Sink"), none, none, out, cell_int(1), none, none,
                    cell_real(1), none, none, zero, none, zero, none));
    batch_add(batch, "add_edge", CELLS(shop, cell_text("orders"), zero, price, zero, zero, none));
    batch_add(batch, "add_edge", CELLS(shop, price, zero, out, zero, zero, none));
    recording_record(recording, 0,
                     (OrcaRecord){ORCA_RECORD_EVENT, .seq = 1, .name = "job_submitted", "Shop",
                                  .detail = "{\"application\":\"Shop\"}"});
}

static void change_pe(Recording *recording, double time_s, const char *state)
{
    recording_record(
        recording, time_s,
        (OrcaRecord){ORCA_RECORD_PE, .name = state, .subject = "price", .job = "Shop"});
}

/* A start of 2 s, and a rescale that waits 30 s for a host and then pauses for 7 s. */
static void start_and_rescale(Recording *recording)
{
    change_pe(recording, 0, "starting");
    change_pe(recording, 2, "running");
    recording_record(recording, 270,
                     (OrcaRecord){ORCA_RECORD_ACTION, .seq = 1, 1, "rescale", "price",
                                  .detail = "{\"job\":\"Shop\"}"});
    change_pe(recording, 300, "retiring");
    change_pe(recording, 301, "starting");
    change_pe(recording, 307, "running");
    recording_record(recording, 307,
                     (OrcaRecord){ORCA_RECORD_OUTCOME, .seq = 1, .outcome = ORCA_OUTCOME_DONE});
}

static void measure(Recording *recording, double time_s, const char *name, double value)
{
    recording_record(recording, time_s,
                     (OrcaRecord){ORCA_RECORD_MEASURE, .name = name, .job = "Shop",
                                  .subject = "price", .value = value});
}

/* Two replicas take 30 tuples a second. Later, six keep the service's servers full. */
static void work(Recording *recording, double until_s)
{
    DrawStream stream = draw_stream(1, "test", "costs");
    double totals[MAX_REPLICAS][4] = {{0}};

    for (int time_s = 3; time_s <= until_s; time_s += 3) {
        uint32_t replicas = time_s <= 300 ? 2 : MAX_REPLICAS;
        double tuples = 3 * (replicas == 2 ? 30 : SERVERS / WAIT_S) / replicas;
        double cost_s = COST_S * (1 + CONTENTION * (replicas - 1));
        for (uint32_t replica = 0; replica < replicas; replica++) {
            OrcaSample sample = recording_blank_sample(time_s, replica);
            double *total = totals[replica];
            sample.values[ORCA_TUPLES_IN] = total[0] += tuples;
            sample.values[ORCA_TUPLES_OUT] = total[1] += tuples * 0.4;
            sample.values[ORCA_CPU_S] = total[2] += tuples * cost_s;
            sample.values[ORCA_BUSY_S] = total[3] += replicas == 2 ? tuples * (cost_s + WAIT_S) : 3;
            sample.values[ORCA_PARALLELISM] = replicas;
            recording_sample(recording, "price", &sample);
        }
        for (int i = 0; i < 30; i++) {
            measure(recording, time_s, "cost_s", cost_s * draw_exponential(&stream));
            measure(recording, time_s, "wait_s", WAIT_S);
        }
        measure(recording, time_s, "latency_s", time_s == 9 ? 5 : 300e-6);

        OrcaSample sink = recording_blank_sample(time_s, 0);
        sink.values[ORCA_TUPLES_IN] = 12.0 * time_s;
        sink.values[ORCA_CPU_S] = 12e-6 * time_s;
        sink.values[ORCA_PARALLELISM] = 1;
        recording_sample(recording, "out", &sink);
    }
}

static Recording *real_run(double until_s)
{
    Recording *recording = recording_new();
    recording_begin_real(recording);
    describe_job(recording);
    start_and_rescale(recording);
    work(recording, until_s);
    recording_figure(recording, "rescales", 1);
    recording_end(recording);
    return recording;
}

static Calibration *fit(Recording *recording)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) runs = runs_find(recording->store, (char *[]){NULL}, NULL);
    Calibration *calibration = calibration_fit(recording->store, runs, &error);
    g_assert_no_error(error);
    return calibration;
}

static void test_recovers_the_truth(void)
{
    g_autoptr(Recording) recording = real_run(600);
    g_autoptr(Calibration) calibration = fit(recording);
    const OperatorFit *price = &g_array_index(calibration->operators, OperatorFit, 0);
    const OperatorFit *sink = &g_array_index(calibration->operators, OperatorFit, 1);

    /* 4,000 samples of an exponential give its mean to 1.6%. */
    g_assert_cmpint(price->cost.distribution.kind, ==, DISTRIBUTION_EXPONENTIAL);
    g_assert_cmpfloat_with_epsilon(price->cost.distribution.a, COST_S * 1e9, COST_S * 1e9 * 0.05);
    g_assert_cmpuint(sink->cost.count, ==, 0);

    g_autofree char *xml = calibration_format(calibration);
    trial_assert_says(xml, "<platform latency=\"300us\" pe-start=\"2s\" rescale=\"7s\"/>");
    trial_assert_says(xml, "selectivity=\"0.4\" contention=\"0.25\"*wait=\"50ms\"");
    trial_assert_says(xml, "min-rate=\"30/s\" max-rate=\"60/s\" min-parallelism=\"2\" "
                           "max-parallelism=\"6\"");
    trial_assert_says(xml, "<service name=\"db\" capacity=\"3\"/>");
}

static void test_claims_no_more_than_it_saw(void)
{
    g_autoptr(Recording) recording = real_run(300);
    g_autoptr(Calibration) calibration = fit(recording);
    g_autofree char *xml = calibration_format(calibration);
    trial_assert_says(xml, "contention=\"0\"*db was never saturated");
    g_assert_null(strstr(xml, "<service"));

    trial_write(recording->trial, "fit.xml", xml);
    trial_sim(recording->trial, scenario, "--calibration", "fit.xml", NULL);
}

static void test_keeps_two_humps(void)
{
    g_autoptr(GArray) samples = g_array_new(FALSE, FALSE, sizeof(double));
    for (int i = 0; i < 1000; i++) {
        double ns = i % 10 < 7 ? 1e6 : 21e6;
        g_array_append_val(samples, ns);
    }
    Estimate estimate = estimate_durations(samples);
    g_assert_cmpint(estimate.distribution.kind, ==, DISTRIBUTION_EMPIRICAL);
    g_assert_cmpfloat_with_epsilon(distribution_mean_ns(&estimate.distribution), 7e6, 1);
    distribution_clear(&estimate.distribution);
}

static void test_simulation_uses_it(void)
{
    g_autoptr(Recording) recording = real_run(600);
    Trial *trial = recording->trial;
    const char *warnings = "SELECT message FROM warnings WHERE kind = 'uncalibrated' "
                           "AND message LIKE '%%price%%' AND run_id = %d";

    trial_ok(trial, "calibrate", "results.db", "1", "-o", "fit.xml", NULL);
    trial_sim(trial, scenario, "--calibration", "fit.xml", "--set=scenario.warmup=30s", NULL);
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "latency_mean_s"),
                                   WAIT_S + COST_S * (1 + CONTENTION), 0.0005);
    g_assert_cmpstr(trial_rows(trial, warnings, 2), ==, "");
    trial_ok(trial, "rerun", "results.db", "2", NULL);

    trial_sim(trial, scenario, "--calibration", "fit.xml", "--set=price.parallelism=7",
              "--set=orders.rate=10/s", NULL);
    trial_assert_says(trial_rows(trial, warnings, 3), "of 10, *30 to 60*parallelism of 7, *2 to 6");

    trial_refused(trial, "is a simulation", "calibrate", "results.db", "2", "-o", "fit.xml", NULL);
    trial_refused(trial, "the database itself", "calibrate", "results.db", "1", "-o", "results.db",
                  NULL);
    trial_ok(trial, "calibrate", "results.db", "1", "-o", "fit.xml", NULL);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/calibrate/recovers-the-truth", test_recovers_the_truth);
    g_test_add_func("/calibrate/keeps-two-humps", test_keeps_two_humps);
    g_test_add_func("/calibrate/claims-no-more-than-it-saw", test_claims_no_more_than_it_saw);
    g_test_add_func("/calibrate/simulation-uses-it", test_simulation_uses_it);
    return g_test_run();
}
