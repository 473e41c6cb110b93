/* Gathers real runs' evidence on each operator, service and the platform, and fits it. */
#include "analysis/calibration.h"

#include "base/each.h"
#include "base/error.h"
#include "base/quantity.h"

#define MIN_SAMPLES 20

/* A service is saturated while this many callers, on average, wait for a server. */
#define SATURATING_QUEUE 0.5

/* Random calls leave a server idle now and then even so; the fuller periods show the capacity. */
#define FULL_QUANTILE 0.75

/* In real time, and as a share of a replica's core. */
#define NEGLIGIBLE_COST_NS 20000
#define NEGLIGIBLE_LOAD 0.05

/* Columns of the statement "calibrated_operators". */
enum {
    APPLICATION,
    NAME,
    SELECTIVITY,
    CONTENTION,
    SERVICE,
    COSTS_BY_FIELD,
    DECLARED_FREE,
    PASSES_TUPLES_ON,
};

/* All the calls to one service in one period of one run. */
typedef struct {
    double in_use;  /* servers */
    double callers; /* served or waiting */
} Occupancy;

typedef struct {
    Store *store;
    const GPtrArray *runs;
    Calibration *calibration;
    GTree *services; /* a name to a GHashTable of "run time" to Occupancy */
} Fitter;

static GArray *new_samples(void)
{
    return g_array_new(FALSE, FALSE, sizeof(double));
}

static void add_sample(GArray *samples, double value)
{
    g_array_append_val(samples, value);
}

/* Each measurement is divided by what contention added at the parallelism of its time. */
static Estimate fit_measured(const Fitter *fitter, const OperatorFit *fit, const char *quantity,
                             GArray *const *periods_by_run, double contention)
{
    g_autoptr(GArray) samples_ns = new_samples();

    for (guint run = 0; run < fitter->runs->len; run++) {
        const GArray *periods = periods_by_run[run];
        g_autoptr(Query) row = store_query(
            fitter->store, "operator_measurements",
            CELLS(cell_int(((const Run *)fitter->runs->pdata[run])->id), cell_text(quantity),
                  cell_text(fit->application), cell_text(fit->name)));
        for (guint at = 0; periods->len > 0 && query_next(row);) {
            while (at + 1 < periods->len &&
                   g_array_index(periods, Period, at).end_s < query_real(row, 0))
                at++;
            const Period *period = &g_array_index(periods, Period, at);
            double others = MAX(period->max_parallelism, 1) - 1;
            if (contention == 0 || period->whole)
                add_sample(samples_ns, fmax(query_real(row, 1), 0) * (double)NS_PER_S /
                                           (1 + contention * others));
        }
    }
    if (samples_ns->len < MIN_SAMPLES)
        g_array_set_size(samples_ns, 0);
    return estimate_durations(samples_ns);
}

/* Counters give the mean, but not the spread. */
static Estimate fit_counted(const GArray *periods, double contention)
{
    g_autoptr(GArray) mean_ns = new_samples();
    double cpu_s = 0;
    double tuples = 0;

    FOR_EACH_VALUE (const Period, period, periods) {
        cpu_s += period->cpu_s / (1 + contention * (MAX(period->max_parallelism, 1) - 1));
        tuples += period->tuples_in;
    }
    if (cpu_s > 0)
        add_sample(mean_ns, cpu_s / tuples * (double)NS_PER_S);
    return estimate_durations(mean_ns);
}

/* By Little's law, servers in use are calls a second times the time of one. */
static void add_calls(Fitter *fitter, const char *service, GArray *const *periods_by_run,
                      double wait_s)
{
    GHashTable *occupancies = g_tree_lookup(fitter->services, service);
    if (occupancies == NULL) {
        occupancies = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
        g_tree_insert(fitter->services, (char *)g_intern_string(service), occupancies);
    }

    for (guint run = 0; run < fitter->runs->len; run++) {
        FOR_EACH_VALUE (const Period, period, periods_by_run[run]) {
            g_autofree char *key = g_strdup_printf("%u %.3f", run, period->end_s);
            if (!period->whole)
                continue;
            if (!g_hash_table_contains(occupancies, key))
                g_hash_table_insert(occupancies, g_strdup(key), g_new0(Occupancy, 1));
            Occupancy *occupancy = g_hash_table_lookup(occupancies, key);
            occupancy->in_use += period->tuples_in * wait_s / period->span_s;
            occupancy->callers += (period->busy_s - period->cpu_s) / period->span_s;
        }
    }
}

/* Autoscalers leave alone what costs nothing. A tiny cost would set them to work, in the
 * simulation, on an operator that they did not touch for real. */
static gboolean is_negligible(const Fitter *fitter, const OperatorFit *fit)
{
    double cost_ns = distribution_mean_ns(&fit->cost.distribution);
    double load =
        cost_ns / (double)NS_PER_S * fit->range.max_rate_per_s / MAX(fit->range.min_parallelism, 1);
    return cost_ns < NEGLIGIBLE_COST_NS * fmax(fitter->calibration->speed, 1) &&
           load < NEGLIGIBLE_LOAD;
}

static void fit_costs(Fitter *fitter, Query *declared, OperatorFit *fit, const GArray *periods,
                      GArray *const *by_run)
{
    /* A cost that comes from each tuple's own field needs no fitting. */
    if (!query_int(declared, COSTS_BY_FIELD)) {
        fit->contention = estimate_contention(periods);
        if (isnan(fit->contention))
            fit->contention = query_real(declared, CONTENTION);
        fit->cost = fit_measured(fitter, fit, "cost_s", by_run, fit->contention);
        if (fit->cost.count == 0)
            fit->cost = fit_counted(periods, fit->contention);
    }
    if (query_int(declared, DECLARED_FREE) && is_negligible(fitter, fit)) {
        distribution_clear(&fit->cost.distribution);
        fit->cost = (Estimate){0};
    }

    fit->wait = fit_measured(fitter, fit, "wait_s", by_run, 0);
    if (query_text(declared, SERVICE) != NULL && fit->wait.count > 0)
        add_calls(fitter, query_text(declared, SERVICE), by_run,
                  distribution_mean_ns(&fit->wait.distribution) / (double)NS_PER_S);
    if (query_int(declared, PASSES_TUPLES_ON))
        fit->selectivity = estimate_selectivity(periods, query_real(declared, SELECTIVITY));
}

static void fit_operator(Fitter *fitter, Query *declared)
{
    g_autoptr(GPtrArray) by_run = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    g_autoptr(GArray) periods = g_array_new(FALSE, FALSE, sizeof(Period));

    FOR_EACH (const Run, run, fitter->runs) {
        GArray *own = g_array_new(FALSE, FALSE, sizeof(Period));
        activity_load(fitter->store, run->id, query_text(declared, APPLICATION),
                      query_text(declared, NAME), own);
        g_array_append_vals(periods, own->data, own->len);
        g_ptr_array_add(by_run, own);
    }

    OperatorFit fit = {.selectivity = NAN, .contention = NAN, .range = activity_range(periods)};
    if (fit.range.max_parallelism == 0)
        return;
    fit.application = g_intern_string(query_text(declared, APPLICATION));
    fit.name = g_intern_string(query_text(declared, NAME));
    fit_costs(fitter, declared, &fit, periods, (GArray *const *)by_run->pdata);
    g_array_append_val(fitter->calibration->operators, fit);
}

static gboolean fit_service(gpointer name, gpointer occupancies, gpointer services)
{
    g_autoptr(GArray) saturated = new_samples();
    ServiceFit fit = {.name = name};

    FOR_EACH_IN_TABLE (const Occupancy, occupancy, occupancies) {
        fit.max_in_use = MAX(fit.max_in_use, occupancy->in_use);
        if (occupancy->callers - occupancy->in_use >= SATURATING_QUEUE * MAX(occupancy->in_use, 1))
            add_sample(saturated, occupancy->in_use);
    }
    fit.capacity =
        saturated->len > 1 ? MAX(1, round(estimate_quantile(saturated, FULL_QUANTILE))) : NAN;
    g_array_append_val((GArray *)services, fit);
    return FALSE;
}

/* Medians: one stall of a busy machine must not become the cost of everything. */
static void fit_platform(const Fitter *fitter)
{
    static const struct {
        const char *attribute;
        const char *statement;
        const char *quantity;
    } sources[] = {
        {"latency", "platform_measurements", "latency_s"},
        {"send-cost", "platform_measurements", "send_cost_s"},
        {"receive-cost", "platform_measurements", "receive_cost_s"},
        {"pe-start", "start_times", NULL},
        {"rescale", "rescale_times", NULL},
    };
    Cell runs = cell_text(fitter->calibration->run_ids);

    for (size_t i = 0; i < G_N_ELEMENTS(sources); i++) {
        const char *quantity = sources[i].quantity;
        g_autoptr(GArray) samples = new_samples();
        g_autoptr(Query) row =
            store_query(fitter->store, sources[i].statement,
                        quantity != NULL ? CELLS(runs, cell_text(quantity)) : CELLS(runs));
        while (query_next(row))
            add_sample(samples, query_real(row, 0));

        PlatformFit fit = {sources[i].attribute, estimate_quantile(samples, 0.5), samples->len};
        if (fit.count > 0)
            g_array_append_val(fitter->calibration->platform, fit);
    }
}

static Calibration *calibration_new(const GPtrArray *runs)
{
    Calibration *calibration = g_new0(Calibration, 1);
    GString *ids = g_string_new("[");

    for (guint i = 0; i < runs->len; i++) {
        const Run *run = runs->pdata[i];
        g_string_append_printf(ids, "%s%" G_GINT64_FORMAT, i > 0 ? ", " : "", run->id);
        calibration->speed = fmax(calibration->speed, run->speed);
    }
    calibration->run_ids = g_string_free(g_string_append_c(ids, ']'), FALSE);
    calibration->platform = g_array_new(FALSE, FALSE, sizeof(PlatformFit));
    calibration->operators = g_array_new(FALSE, FALSE, sizeof(OperatorFit));
    calibration->services = g_array_new(FALSE, FALSE, sizeof(ServiceFit));
    return calibration;
}

static int compare_names(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer data)
{
    return strcmp(a, b);
}

Calibration *calibration_fit(Store *store, const GPtrArray *runs, GError **error)
{
    g_autoptr(Calibration) calibration = calibration_new(runs);
    g_autoptr(GTree) services =
        g_tree_new_full(compare_names, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
    Fitter fitter = {store, runs, calibration, services};

    g_autoptr(Query) declared =
        store_query(store, "calibrated_operators", CELLS(cell_text(calibration->run_ids)));
    while (query_next(declared))
        fit_operator(&fitter, declared);
    g_tree_foreach(services, fit_service, calibration->services);
    fit_platform(&fitter);

    if (!store_check(store, error))
        return NULL;
    if (calibration->operators->len > 0)
        return g_steal_pointer(&calibration);
    spyhop_bad_input(error,
                     "%s: no operator took tuples between two pushes of metrics; calibrate on a "
                     "longer run",
                     store_path(store));
    return NULL;
}

void calibration_free(Calibration *calibration)
{
    FOR_EACH_VALUE (OperatorFit, fit, calibration->operators) {
        distribution_clear(&fit->cost.distribution);
        distribution_clear(&fit->wait.distribution);
    }
    g_array_unref(calibration->platform);
    g_array_unref(calibration->operators);
    g_array_unref(calibration->services);
    g_free(calibration->run_ids);
    g_free(calibration);
}
