/* Compares runs' CIP decisions and wide-area traffic. */
#include "analysis/federation_diff.h"

static void compare_decisions(FederationDiff *federation, Store *store, const int64_t ids[2])
{
    g_autoptr(Query) row =
        store_query(store, "cip_decision_sets", CELLS(cell_int(ids[0]), cell_int(ids[1])));

    while (query_next(row)) {
        gboolean made[2] = {query_int(row, 0) != 0, query_int(row, 1) != 0};

        federation->decision_counts[0] += made[0] ? 1 : 0;
        federation->decision_counts[1] += made[1] ? 1 : 0;
        if (made[0] && made[1]) {
            federation->same_count++;
        } else if (federation->first_difference == NULL) {
            federation->first_run_id = ids[made[0] ? 0 : 1];
            federation->first_time_s = query_real(row, 2);
            federation->first_difference = g_strdup(query_text(row, 3));
        }
    }
}

static void compare_traffic(FederationDiff *federation, Store *store, int64_t run_id,
                            const int64_t *reference_ids, size_t count)
{
    g_autoptr(GString) list = g_string_new("[");
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(list, "%" G_GINT64_FORMAT "%c", reference_ids[i],
                               i + 1 < count ? ',' : ']');

    g_autoptr(Query) row =
        store_query(store, "wan_totals", CELLS(cell_int(run_id), cell_text(list->str)));
    while (query_next(row)) {
        TrafficDiff traffic = {g_intern_string(query_text(row, 0)),
                               g_intern_string(query_text(row, 1)),
                               g_intern_string(query_text(row, 2)),
                               {query_real(row, 3), query_real(row, 4) / (double)count}};
        g_array_append_val(federation->traffic, traffic);
    }
}

FederationDiff *federation_diff_new(Store *store, int64_t run_id, const int64_t *reference_ids,
                                    size_t count)
{
    FederationDiff *federation = g_new0(FederationDiff, 1);

    federation->traffic = g_array_new(FALSE, FALSE, sizeof(TrafficDiff));
    compare_decisions(federation, store, (const int64_t[]){run_id, reference_ids[0]});
    compare_traffic(federation, store, run_id, reference_ids, count);
    return federation;
}

void federation_diff_free(FederationDiff *federation)
{
    g_array_unref(federation->traffic);
    g_free(federation->first_difference);
    g_free(federation);
}
