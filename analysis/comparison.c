/* Chooses which runs to compare, and works out their differences. */
#include "analysis/comparison.h"

#include <gsl/gsl_cdf.h>
#include <gsl/gsl_statistics_double.h>

#include "base/each.h"

#define MAX_BINS 24
#define INPUT_SPAN_S 15.0
#define TWO_SIDED_95 0.975

static gboolean has_sites(const Run *run)
{
    return !isnan(run_figure(run, "federation_cost"));
}

/* Runs with equal keys have the same scenario, traces and policy. */
static char *setup_key_of(Store *store, const Run *run)
{
    g_autoptr(Query) traces = store_query(store, "trace_hashes", CELLS(cell_int(run->id)));
    g_autoptr(Query) site =
        has_sites(run) ? store_query(store, "run_site", CELLS(cell_int(run->id))) : NULL;
    return g_strjoin("\n", run->scenario, run->policy, run->params,
                     site != NULL && query_next(site) ? query_text(site, 0) : "",
                     query_next(traces) ? query_text(traces, 0) : "", NULL);
}

/* Real runs with equal keys are repeats: they differ at most in their seed. */
static char *repeat_key_of(const Run *run, const char *setup_key)
{
    g_autoptr(GRegex) seed = g_regex_new(" seed=\"[0-9]+\"", G_REGEX_RAW, 0, NULL);
    g_autofree char *xml = g_regex_replace_literal(seed, run->resolved, -1, 0, "", 0, NULL);
    return g_strdup_printf("%s\n%s\n%g\n%s", setup_key, run->world, run->speed, xml);
}

static FigureError measure_figure(const Comparison *comparison, const char *name)
{
    g_autofree double *values = g_new(double, comparison->references->len);
    size_t count = 0;
    for (guint i = 0; i < comparison->references->len; i++) {
        values[count] = run_figure(comparison->references->pdata[i], name);
        if (!isnan(values[count]))
            count++;
    }

    FigureError figure = {name, run_figure(comparison->run, name), NAN, NAN, NAN, NAN, NAN, FALSE};
    if (count == 0)
        return figure;
    figure.reference = gsl_stats_mean(values, 1, count);
    double difference = figure.value - figure.reference;
    figure.error = difference == 0 ? 0 : difference / fabs(figure.reference);
    if (count == 1)
        return figure;

    double repeats = (double)count;
    gsl_stats_minmax(&figure.min, &figure.max, values, 1, count);
    figure.deviation = gsl_stats_sd(values, 1, count);
    figure.within_noise = fabs(difference) <= gsl_cdf_tdist_Pinv(TWO_SIDED_95, repeats - 1) *
                                                  figure.deviation * sqrt(1 + 1 / repeats);
    return figure;
}

const FigureError *comparison_figure(const Comparison *comparison, const char *name)
{
    FOR_EACH_VALUE (const FigureError, figure, comparison->figures) {
        if (g_str_equal(figure->name, name))
            return figure;
    }
    return NULL;
}

static void add_figures_of(Comparison *comparison, const Run *run)
{
    FOR_EACH_VALUE (const Figure, known, run->summary) {
        if (comparison_figure(comparison, known->name) == NULL) {
            FigureError figure = measure_figure(comparison, known->name);
            g_array_append_val(comparison->figures, figure);
        }
    }
}

static Comparison *comparison_new(const Run *run, GPtrArray *references)
{
    Comparison *comparison = g_new0(Comparison, 1);
    comparison->run = run;
    comparison->references = g_ptr_array_ref(references);
    comparison->figures = g_array_new(FALSE, FALSE, sizeof(FigureError));
    add_figures_of(comparison, run);
    for (guint i = 0; i < references->len; i++)
        add_figures_of(comparison, references->pdata[i]);
    return comparison;
}

static void comparison_free(gpointer data)
{
    Comparison *comparison = data;
    g_ptr_array_unref(comparison->references);
    g_array_unref(comparison->figures);
    g_clear_pointer(&comparison->curves, g_ptr_array_unref);
    g_clear_pointer(&comparison->decisions[0], g_ptr_array_unref);
    g_clear_pointer(&comparison->decisions[1], g_ptr_array_unref);
    g_clear_pointer(&comparison->pairs, g_array_unref);
    g_clear_pointer(&comparison->inputs, g_ptr_array_unref);
    g_clear_pointer(&comparison->federation, federation_diff_free);
    g_free(comparison);
}

/* Arrays of repeated real runs, in the order of their first. */
static GPtrArray *group_real_runs(Store *store, const GPtrArray *runs)
{
    GPtrArray *groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    FOR_EACH (Run, run, runs) {
        if (run_is_simulated(run) || !run_is_complete(run))
            continue;
        g_autofree char *setup_key = setup_key_of(store, run);
        g_autofree char *key = repeat_key_of(run, setup_key);
        GPtrArray *group = g_hash_table_lookup(by_key, key);
        if (group == NULL) {
            group = g_ptr_array_new();
            g_ptr_array_add(groups, group);
            g_hash_table_insert(by_key, g_steal_pointer(&key), group);
        }
        g_ptr_array_add(group, run);
    }
    return groups;
}

static void pair_with_real_runs(Store *store, const GPtrArray *runs, const GPtrArray *groups,
                                GPtrArray *comparisons)
{
    FOR_EACH (GPtrArray, group, groups) {
        g_autofree char *other_key = setup_key_of(store, group->pdata[0]);
        FOR_EACH (const Run, run, runs) {
            g_autofree char *setup_key = setup_key_of(store, run);
            if (run_is_simulated(run) && run_is_complete(run) && g_str_equal(setup_key, other_key))
                g_ptr_array_add(comparisons, comparison_new(run, group));
        }
    }
}

GPtrArray *comparisons_choose(Store *store, const GPtrArray *runs)
{
    GPtrArray *comparisons = g_ptr_array_new_with_free_func(comparison_free);
    g_autoptr(GPtrArray) groups = group_real_runs(store, runs);
    pair_with_real_runs(store, runs, groups, comparisons);
    if (comparisons->len > 0)
        return comparisons;

    g_autoptr(GPtrArray) baseline = g_ptr_array_new();
    if (groups->len > 0)
        g_ptr_array_add(baseline, ((GPtrArray *)groups->pdata[0])->pdata[0]);
    FOR_EACH (Run, run, runs) {
        if (run_is_complete(run) && baseline->len == 0)
            g_ptr_array_add(baseline, run);
        else if (run_is_complete(run) && run != baseline->pdata[0])
            g_ptr_array_add(comparisons, comparison_new(run, baseline));
    }
    return comparisons;
}

static void find_inputs(Comparison *comparison, Store *store, int64_t reference_id, double step_s)
{
    double end_s = floor(decision_pair_time_s(comparison->first_difference) / step_s) * step_s;
    double width_s = MIN(end_s, ceil(INPUT_SPAN_S / step_s) * step_s);
    if (width_s <= 0)
        return;
    comparison->input_grid = (Grid){end_s - width_s, width_s, 1};
    comparison->inputs =
        curves_compare(store, comparison->run->id, &reference_id, 1, &comparison->input_grid);
}

void comparison_add_details(Comparison *comparison, Store *store, double slack_s)
{
    const GPtrArray *references = comparison->references;
    g_autofree int64_t *ids = g_new0(int64_t, references->len + 1);
    double step_s = comparison->run->resolution_s;
    double duration_s = comparison->run->duration_s;
    for (guint i = 0; i < references->len; i++) {
        const Run *reference = references->pdata[i];
        ids[i] = reference->id;
        step_s = MAX(step_s, reference->resolution_s);
        duration_s = MIN(duration_s, reference->duration_s);
    }

    /* Whole stored periods, so that a bin's growth is that of exactly its width. */
    double width_s = MAX(1, ceil(duration_s / MAX_BINS / step_s)) * step_s;
    comparison->grid = (Grid){0, width_s, (uint32_t)MAX(1, floor(duration_s / width_s))};
    comparison->curves =
        curves_compare(store, comparison->run->id, ids, references->len, &comparison->grid);

    if (has_sites(comparison->run) && has_sites(references->pdata[0]))
        comparison->federation =
            federation_diff_new(store, comparison->run->id, ids, references->len);

    comparison->decisions[0] = decisions_load(store, comparison->run->id);
    comparison->decisions[1] = decisions_load(store, ids[0]);
    comparison->pairs =
        decisions_align(comparison->decisions[0], comparison->decisions[1], slack_s);
    FOR_EACH_VALUE (const DecisionPair, pair, comparison->pairs) {
        if (pair->same)
            comparison->same_count++;
        else if (comparison->first_difference == NULL)
            comparison->first_difference = pair;
    }
    if (comparison->first_difference != NULL)
        find_inputs(comparison, store, ids[0], step_s);
}
