/* Puts each replica's rows into bins, and joins the replicas of an operator. */
#include "analysis/timeline.h"

#include "analysis/offered.h"

#define MIN_BINS 24
#define MAX_BINS 3000

/* Between two samples, in stored periods. Up to this, it is only a real run's jitter. */
#define MAX_COUNTER_GAP 2.0
#define MAX_GAUGE_GAP 1.5

/* Columns of the statements "operator_lines" and "replica_lines". */
enum {
    SITE,
    JOB,
    OPERATOR,
    NAME,
    REPLICA,
    COUNTER,
    TIME,
    VALUE,
    PEAK,
};

typedef enum {
    JOIN_MEAN,
    JOIN_SUM,
    JOIN_HIGHEST,
} Join;

/* A counter's growth and the seconds that it covers, or a gauge's sum and its number of rows. */
typedef struct {
    double sum;
    double weight;
    double peak;
} Bin;

/* An operator's parallelism in one bin; all 0 if it is not known. */
typedef struct {
    double mean;
    double least;
    double most;
} Size;

typedef struct {
    Store *store;
    const Run *run;
    Timeline *timeline;
    double period_s;
    Line *line;
    Bin *joined;
    Bin *own;    /* of the replica that is being read */
    Size *sizes; /* NULL until a line that adds up has a second replica */
    int64_t replica;
    double last_s;
    double last_value;
    gboolean is_pruned; /* so a counter's first row does not follow on zero */
} Reader;

static Join join_of(const char *name)
{
    static const char *const summed[] = {"offered_per_s", "backlog", "queue_size", NULL};

    if (g_strv_contains(summed, name))
        return JOIN_SUM;
    return g_str_equal(name, "latency_p99_s") ? JOIN_HIGHEST : JOIN_MEAN;
}

/* A bin includes its end and not its start, as a stored period does. */
static uint32_t bin_of(const Grid *grid, double time_s)
{
    return (uint32_t)CLAMP(ceil(time_s / grid->width_s - 1e-9) - 1, 0, grid->count - 1);
}

static void add_growth(Reader *reader, double time_s, double value)
{
    const Grid *grid = &reader->timeline->grid;
    gboolean follows = time_s - reader->last_s < MAX_COUNTER_GAP * reader->period_s;
    double from_s = follows ? reader->last_s : fmax(0, time_s - reader->period_s);
    double growth = value - reader->last_value;

    for (uint32_t i = bin_of(grid, from_s); i <= bin_of(grid, time_s); i++) {
        double span_s = fmin(time_s, (i + 1) * grid->width_s) - fmax(from_s, i * grid->width_s);
        if (span_s > 1e-6 * reader->period_s) {
            reader->own[i].sum += growth * span_s / (time_s - from_s);
            reader->own[i].weight += span_s;
        }
    }
}

static void bin_add(Bin *bin, double value, double peak)
{
    bin->peak = bin->weight > 0 ? fmax(bin->peak, peak) : peak;
    bin->sum += value;
    bin->weight++;
}

static void add_gauge(Reader *reader, double time_s, double value, double peak)
{
    uint32_t i = bin_of(&reader->timeline->grid, time_s);

    if (i > 0 && reader->own[i - 1].weight == 0 &&
        time_s - reader->last_s < MAX_GAUGE_GAP * reader->period_s)
        bin_add(&reader->own[i - 1], value, peak);
    bin_add(&reader->own[i], value, peak);
}

static void join_gauge(Bin *joined, Join join, double mean, double peak)
{
    if (joined->weight == 0 || join == JOIN_MEAN) {
        bin_add(joined, mean, peak);
    } else if (join == JOIN_SUM) {
        joined->sum += mean;
        joined->peak += peak;
    } else {
        joined->sum = fmax(joined->sum, mean);
        joined->peak = fmax(joined->peak, peak);
    }
}

static Size *load_sizes(const Reader *reader)
{
    const Grid *grid = &reader->timeline->grid;
    const Line *line = reader->line;
    Size *sizes = g_new0(Size, grid->count);
    g_autoptr(Query) row =
        store_query(reader->store, "operator_sizes",
                    CELLS(cell_int(reader->run->id), cell_text(line->site), cell_text(line->job),
                          cell_text(line->operator_name), cell_real(grid->width_s)));

    while (query_next(row))
        sizes[MIN(query_int(row, 0), grid->count - 1)] =
            (Size){query_real(row, 1), query_real(row, 2), query_real(row, 3)};
    return sizes;
}

/* A replica that came or went counts for the time that it was there. What it held at its peak,
 * the others may have held before or after, so that is not added. */
static void discount(Bin *own, Size size, int64_t replica)
{
    if ((double)replica < size.least || size.most == 0)
        return;
    own->sum *=
        (double)replica < size.most ? (size.mean - size.least) / (size.most - size.least) : 0;
    own->peak = 0;
}

static void end_replica(Reader *reader)
{
    Join join = join_of(reader->line->name);

    if (join == JOIN_SUM && reader->replica > 0 && reader->sizes == NULL)
        reader->sizes = load_sizes(reader);
    for (uint32_t i = 0; i < reader->timeline->grid.count; i++) {
        Bin *joined = &reader->joined[i];
        Bin own = reader->own[i];

        reader->own[i] = (Bin){0};
        if (reader->sizes != NULL)
            discount(&own, reader->sizes[i], reader->replica);
        if (reader->line->counter)
            *joined = (Bin){joined->sum + own.sum, fmax(joined->weight, own.weight), NAN};
        else if (own.weight > 0)
            join_gauge(joined, join, own.sum / own.weight, own.peak);
    }
}

static void end_line(Reader *reader)
{
    uint32_t count = reader->timeline->grid.count;
    Line *line = reader->line;

    end_replica(reader);
    line->mean = g_new(double, count);
    line->peak = g_new(double, count);
    for (uint32_t i = 0; i < count; i++) {
        Bin joined = reader->joined[i];

        reader->joined[i] = (Bin){0};
        line->mean[i] = joined.weight > 0 ? joined.sum / joined.weight : NAN;
        line->peak[i] = joined.weight > 0 ? joined.peak : NAN;
        if (line->peak[i] < line->mean[i])
            line->peak[i] = line->mean[i];
    }
    if (g_str_equal(line->name, "offered_per_s") && !line->counter && line->job != NULL)
        offered_fill_line(reader->store, reader->run, &reader->timeline->grid, line);
    g_clear_pointer(&reader->sizes, g_free);
    g_ptr_array_add(reader->timeline->lines, line);
}

static gboolean continues(const Line *line, Query *row)
{
    return line != NULL && (line->replica < 0 || line->replica == query_int(row, REPLICA)) &&
           line->counter == query_int(row, COUNTER) &&
           g_strcmp0(line->name, query_text(row, NAME)) == 0 &&
           g_strcmp0(line->operator_name, query_text(row, OPERATOR)) == 0 &&
           g_strcmp0(line->job, query_text(row, JOB)) == 0 &&
           g_strcmp0(line->site, query_text(row, SITE)) == 0;
}

static void read_row(Reader *reader, Query *row, TimelineScope scope)
{
    int64_t replica = query_int(row, REPLICA);
    gboolean same_line = continues(reader->line, row);

    if (!same_line) {
        Line line = {.site = g_intern_string(query_text(row, SITE)),
                     .job = g_intern_string(query_text(row, JOB)),
                     .operator_name = g_intern_string(query_text(row, OPERATOR)),
                     .name = g_intern_string(query_text(row, NAME)),
                     .replica = scope == TIMELINE_REPLICAS ? replica : -1,
                     .counter = query_int(row, COUNTER) != 0};
        if (reader->line != NULL)
            end_line(reader);
        reader->line = g_memdup2(&line, sizeof line);
    } else if (replica != reader->replica) {
        end_replica(reader);
    }
    if (!same_line || replica != reader->replica) {
        reader->replica = replica;
        reader->last_s = -INFINITY;
        reader->last_value = 0;
    }

    double time_s = query_real(row, TIME);
    double value = query_real(row, VALUE);
    if (reader->line->counter && !(reader->is_pruned && isinf(reader->last_s)))
        add_growth(reader, time_s, value);
    else if (!reader->line->counter)
        add_gauge(reader, time_s, value, query_real(row, PEAK));
    reader->last_s = time_s;
    reader->last_value = value;
}

static void line_free(gpointer data)
{
    Line *line = data;

    g_free(line->mean);
    g_free(line->peak);
    g_free(line);
}

Timeline *timeline_load(Store *store, const Run *run, TimelineScope scope, guint max_values)
{
    gboolean by_replica = scope == TIMELINE_REPLICAS;
    const Cell *cells = CELLS(cell_int(run->id));
    double width = store_number(store, by_replica ? "replica_width" : "operator_width", cells);
    double period_s = run->resolution_s > 0 ? run->resolution_s : 1;
    double periods = fmax(1, ceil(run->duration_s / period_s - 1e-9));
    double max_bins = CLAMP(floor(max_values / fmax(width, 1)), MIN_BINS, MAX_BINS);
    double periods_per_bin = ceil(periods / max_bins);

    Timeline *timeline = g_new(Timeline, 1);
    timeline->grid =
        (Grid){0, periods_per_bin * period_s, (uint32_t)ceil(periods / periods_per_bin)};
    timeline->lines = g_ptr_array_new_with_free_func(line_free);

    g_autofree Bin *joined = g_new0(Bin, timeline->grid.count);
    g_autofree Bin *own = g_new0(Bin, timeline->grid.count);
    Reader reader = {.store = store,
                     .run = run,
                     .timeline = timeline,
                     .period_s = period_s,
                     .joined = joined,
                     .own = own,
                     .is_pruned = run_figure(run, "pruned_s") > 0};
    g_autoptr(Query) row =
        store_query(store, by_replica ? "replica_lines" : "operator_lines", cells);
    while (query_next(row))
        read_row(&reader, row, scope);
    if (reader.line != NULL)
        end_line(&reader);
    return timeline;
}

void timeline_free(Timeline *timeline)
{
    g_ptr_array_unref(timeline->lines);
    g_free(timeline);
}
