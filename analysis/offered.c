/* Replicas' rates do not add up when partitions move between them, but their counts do. These are
 * added between the rows of the first replica, which is there throughout. */
#include "analysis/offered.h"

/* Rows of one push, in a real run, are at most this far apart. */
#define MAX_JITTER_S 2.0

/* Columns of the statement "offered_counts". */
enum {
    REPLICA,
    TIME,
    COUNT,
    LEAST_PARALLELISM,
};

/* From one row of the first replica to its next. */
typedef struct {
    double from_s;
    double to_s;
    double tuples; /* NaN if a job of the same name began to count anew */
    double least_parallelism;
} Stretch;

static double overlap_s(const Stretch *stretch, double from_s, double to_s)
{
    return fmax(0, fmin(stretch->to_s, to_s) - fmax(stretch->from_s, from_s));
}

/* Adds what another replica counted, over the time since its last row or, if it has been away,
 * since then. `first` is the first stretch that this may reach, and is moved on. */
static void add_share(GArray *stretches, guint *first, int64_t replica, Stretch share,
                      double jitter_s)
{
    Stretch *all = (Stretch *)stretches->data;

    while (*first < stretches->len && all[*first].to_s <= share.from_s)
        ++*first;
    for (guint i = *first; i < stretches->len && all[i].to_s < share.to_s - jitter_s; i++) {
        if (all[i].least_parallelism <= (double)replica)
            share.from_s = all[i].to_s;
    }
    for (guint i = *first; i < stretches->len && all[i].from_s < share.to_s; i++) {
        double covered_s = overlap_s(&all[i], share.from_s, share.to_s);

        if (covered_s > 0)
            all[i].tuples += share.tuples * covered_s / (share.to_s - share.from_s);
    }
}

/* Gives whether the source ever had a second replica. */
static gboolean read_stretches(Query *row, double jitter_s, GArray *stretches)
{
    int64_t replica = -1;
    double last_s = 0;
    double last_count = 0;
    guint first = 0;

    while (query_next(row)) {
        if (query_int(row, REPLICA) != replica) {
            replica = query_int(row, REPLICA);
            last_s = last_count = 0;
            first = 0;
        }

        double growth = query_real(row, COUNT) - last_count;
        Stretch stretch = {last_s, query_real(row, TIME), growth >= 0 ? growth : NAN,
                           query_real(row, LEAST_PARALLELISM)};
        if (replica == 0)
            g_array_append_val(stretches, stretch);
        else
            add_share(stretches, &first, replica, stretch, jitter_s);
        last_s = stretch.to_s;
        last_count = query_real(row, COUNT);
    }
    return replica > 0;
}

void offered_fill_line(Store *store, const Run *run, const Grid *grid, Line *line)
{
    g_autoptr(GArray) stretches = g_array_new(FALSE, FALSE, sizeof(Stretch));
    g_autoptr(Query) row = store_query(store, "offered_counts",
                                       CELLS(cell_int(run->id), cell_text(line->site),
                                             cell_text(line->job), cell_text(line->operator_name)));
    gboolean is_shared = read_stretches(row, fmin(MAX_JITTER_S, run->resolution_s / 2), stretches);
    const Stretch *all = (const Stretch *)stretches->data;

    /* When the first stretch began is not known, unless the job was there from the start. */
    guint first = stretches->len > 0 && all[0].to_s <= run->resolution_s ? 0 : 1;
    for (uint32_t bin = 0; bin < grid->count; bin++) {
        double from_s = bin * grid->width_s;
        double tuples = 0;
        double seconds = 0;
        double peak = NAN;

        while (first < stretches->len && all[first].to_s <= from_s)
            first++;
        for (guint i = first; i < stretches->len && all[i].from_s < from_s + grid->width_s; i++) {
            double covered_s = overlap_s(&all[i], from_s, from_s + grid->width_s);
            double per_s = all[i].tuples / (all[i].to_s - all[i].from_s);

            if (isfinite(per_s) && covered_s > 1e-6 * grid->width_s) {
                tuples += per_s * covered_s;
                seconds += covered_s;
                peak = fmax(peak, per_s);
            }
        }
        if (seconds > 0)
            line->mean[bin] = tuples / seconds;
        /* Only the samples of a sole replica tell the peaks within a row. */
        line->peak[bin] = fmax(line->mean[bin], is_shared ? peak : fmax(peak, line->peak[bin]));
    }
}
