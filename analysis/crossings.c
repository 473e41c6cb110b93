/* Compares runs' CIP decisions and wide-area traffic. */
#include "analysis/crossings.h"

static void compare_decisions(Crossings *crossings, Store *store, const int64_t ids[2])
{
    g_autoptr(Query) row =
        store_query(store, "cip_decision_sets", CELLS(cell_int(ids[0]), cell_int(ids[1])));

    while (query_next(row)) {
        gboolean made[2] = {query_int(row, 0) != 0, query_int(row, 1) != 0};

        crossings->decision_counts[0] += made[0] ? 1 : 0;
        crossings->decision_counts[1] += made[1] ? 1 : 0;
        if (made[0] && made[1]) {
            crossings->same_count++;
        } else if (crossings->first_difference == NULL) {
            crossings->first_run_id = ids[made[0] ? 0 : 1];
            crossings->first_time_s = query_real(row, 2);
            crossings->first_difference = g_strdup(query_text(row, 3));
        }
    }
}

static void clear_crossing(gpointer data)
{
    Crossing *crossing = data;
    g_free(crossing->from);
    g_free(crossing->to);
    g_free(crossing->kind);
}

static void compare_traffic(Crossings *crossings, Store *store, int64_t run_id,
                            const int64_t *reference_ids, size_t count)
{
    g_autoptr(GString) list = g_string_new("[");
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(list, "%" G_GINT64_FORMAT "%c", reference_ids[i],
                               i + 1 < count ? ',' : ']');

    g_autoptr(Query) row =
        store_query(store, "wan_totals", CELLS(cell_int(run_id), cell_text(list->str)));
    while (query_next(row)) {
        Crossing crossing = {g_strdup(query_text(row, 0)),
                             g_strdup(query_text(row, 1)),
                             g_strdup(query_text(row, 2)),
                             {query_real(row, 3), query_real(row, 4) / (double)count}};
        g_array_append_val(crossings->traffic, crossing);
    }
}

Crossings *crossings_compare(Store *store, int64_t run_id, const int64_t *reference_ids,
                             size_t count)
{
    Crossings *crossings = g_new0(Crossings, 1);

    crossings->traffic = g_array_new(FALSE, FALSE, sizeof(Crossing));
    g_array_set_clear_func(crossings->traffic, clear_crossing);
    compare_decisions(crossings, store, (const int64_t[]){run_id, reference_ids[0]});
    compare_traffic(crossings, store, run_id, reference_ids, count);
    return crossings;
}

void crossings_free(Crossings *crossings)
{
    g_array_unref(crossings->traffic);
    g_free(crossings->first_difference);
    g_free(crossings);
}
