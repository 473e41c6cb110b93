/* Reads what an operator did over time. */
#include "analysis/activity.h"

#include "base/each.h"

/* A rate is judged on at least this many tuples, which Poisson noise moves by 3%. */
#define TUPLES_PER_RATE 1000

void activity_load(Store *store, int64_t run_id, const char *application, const char *name,
                   GArray *periods)
{
    g_autoptr(Query) jobs =
        store_query(store, "jobs_of_application", CELLS(cell_int(run_id), cell_text(application)));
    if (!query_next(jobs))
        return;

    g_autoptr(Query) row =
        store_query(store, "activity",
                    CELLS(cell_int(run_id), cell_text(name), cell_text(query_text(jobs, 0))));
    while (query_next(row)) {
        Period period = {.end_s = query_real(row, 0),
                         .span_s = query_real(row, 1),
                         .min_parallelism = (uint32_t)query_int(row, 2),
                         .max_parallelism = (uint32_t)query_int(row, 3),
                         .whole = query_int(row, 4) != 0,
                         .tuples_in = query_real(row, 5),
                         .tuples_out = query_real(row, 6),
                         .busy_s = query_real(row, 7),
                         .cpu_s = query_real(row, 8)};
        g_array_append_val(periods, period);
    }
}

static void cover_rate(ObservedRange *range, double per_s)
{
    range->min_rate_per_s = range->max_rate_per_s > 0 ? MIN(range->min_rate_per_s, per_s) : per_s;
    range->max_rate_per_s = MAX(range->max_rate_per_s, per_s);
}

ObservedRange activity_range(const GArray *periods)
{
    ObservedRange range = {0};
    double tuples = 0;
    double span_s = 0;

    FOR_EACH_VALUE (const Period, period, periods) {
        if (period->tuples_in <= 0)
            continue;
        if (range.max_parallelism == 0 || period->min_parallelism < range.min_parallelism)
            range.min_parallelism = period->min_parallelism;
        range.max_parallelism = MAX(range.max_parallelism, period->max_parallelism);
        if (!period->whole)
            continue;

        tuples += period->tuples_in;
        span_s += period->span_s;
        if (tuples >= TUPLES_PER_RATE) {
            cover_rate(&range, tuples / span_s);
            tuples = 0;
            span_s = 0;
        }
    }
    if (range.max_rate_per_s == 0 && tuples > 0)
        cover_rate(&range, tuples / span_s);
    return range;
}
