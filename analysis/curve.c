/* Puts several runs' metrics on one grid and measures their distance. */
#include "analysis/curve.h"

#include "base/format.h"

/* A metric in every run: the judged run's bins, then those of each reference run. */
typedef struct {
    const char *subject;
    const char *name;
    double bins[];
} Binned;

static int compare_binned(gconstpointer first, gconstpointer second, G_GNUC_UNUSED gpointer data)
{
    const Binned *a = first;
    const Binned *b = second;
    int order = g_strcmp0(a->subject, b->subject);
    return order != 0 ? order : strcmp(a->name, b->name);
}

static Binned *find_binned(GTree *all_binned, const char *subject, char *name, size_t bin_count)
{
    Binned *binned = g_tree_lookup(all_binned, &(Binned){subject, name});
    if (binned != NULL)
        return binned;

    binned = g_malloc(sizeof(Binned) + bin_count * sizeof(double));
    binned->subject = g_intern_string(subject);
    binned->name = g_intern_string(name);
    for (size_t i = 0; i < bin_count; i++)
        binned->bins[i] = NAN;
    g_tree_insert(all_binned, binned, binned);
    return binned;
}

static void load(Store *store, int64_t run_id, const Grid *grid, GTree *all_binned, size_t position,
                 size_t run_count)
{
    g_autoptr(Query) row =
        store_query(store, "curves",
                    CELLS(cell_int(run_id), cell_real(grid->start_s), cell_real(grid->width_s),
                          cell_real(grid->start_s + grid->width_s * grid->count)));
    while (query_next(row)) {
        g_autofree char *name =
            g_strconcat(query_text(row, 1), query_int(row, 2) ? "/s" : "", NULL);
        Binned *binned = find_binned(all_binned, query_text(row, 0), name, run_count * grid->count);
        size_t bin = (size_t)query_int(row, 3);
        if (bin < grid->count)
            binned->bins[position * grid->count + bin] = query_real(row, 4);
    }
}

/* NaN if there is nothing but zeros to compare. */
static double distance(const double *values, const double *reference, uint32_t count,
                       uint32_t *worst)
{
    double differences = 0;
    double total = 0;
    double largest = -1;

    for (uint32_t i = 0; i < count; i++) {
        double difference = fabs(values[i] - reference[i]);
        if (isnan(difference))
            continue;
        differences += difference;
        total += fabs(reference[i]);
        if (difference > largest) {
            largest = difference;
            *worst = i;
        }
    }
    if (total == 0)
        return differences > 0 ? INFINITY : NAN;
    return differences / total;
}

static double *mean_of(const double *runs, uint32_t run_count, uint32_t count)
{
    double *mean = g_new(double, count);
    for (uint32_t bin = 0; bin < count; bin++) {
        double sum = 0;
        uint32_t present = 0;
        for (size_t run = 0; run < run_count; run++) {
            if (!isnan(runs[run * count + bin])) {
                sum += runs[run * count + bin];
                present++;
            }
        }
        mean[bin] = present > 0 ? sum / present : NAN;
    }
    return mean;
}

static Curve *curve_new(const Binned *binned, uint32_t reference_count, uint32_t count)
{
    const double *references = binned->bins + count;
    Curve *curve = g_new0(Curve, 1);

    curve->subject = or_empty(binned->subject);
    curve->name = binned->name;
    curve->value = g_memdup2(binned->bins, count * sizeof(double));
    curve->reference = mean_of(references, reference_count, count);
    curve->error = distance(curve->value, curve->reference, count, &curve->worst);
    curve->noise = reference_count > 1 ? 0 : NAN;
    for (size_t run = 0; run < reference_count; run++) {
        uint32_t worst = 0;
        curve->noise +=
            distance(references + run * count, curve->reference, count, &worst) / reference_count;
    }
    return curve;
}

static void curve_free(gpointer data)
{
    Curve *curve = data;
    g_free(curve->value);
    g_free(curve->reference);
    g_free(curve);
}

GPtrArray *curves_compare(Store *store, int64_t run_id, const int64_t *reference_ids,
                          uint32_t reference_count, const Grid *grid)
{
    g_autoptr(GTree) all_binned = g_tree_new_full(compare_binned, NULL, NULL, g_free);
    for (uint32_t i = 0; i <= reference_count; i++)
        load(store, i == 0 ? run_id : reference_ids[i - 1], grid, all_binned, i,
             reference_count + 1);

    GPtrArray *curves = g_ptr_array_new_with_free_func(curve_free);
    for (GTreeNode *node = g_tree_node_first(all_binned); node != NULL;
         node = g_tree_node_next(node)) {
        Curve *curve = curve_new(g_tree_node_value(node), reference_count, grid->count);
        if (isnan(curve->error))
            curve_free(curve);
        else
            g_ptr_array_add(curves, curve);
    }
    return curves;
}
