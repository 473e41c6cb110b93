/* Rolls metrics up into one row for each series and window. */
#include "analysis/rollup.h"

#include "base/each.h"
#include "base/quantity.h"

/* The built-in metrics, then the rate of offered tuples: a counter alone would hide its peaks. */
#define OFFERED_PER_S ORCA_BUILTIN_COUNT
#define SAMPLE_WIDTH (ORCA_BUILTIN_COUNT + 1)
#define CELLS_PER_GAUGE 3

typedef struct {
    double last;
    double sum;
    double min;
    double max;
    uint32_t count;
} Spread;

typedef struct {
    const char *site;
    const char *job;
    const char *operator_name;
    const char *name; /* NULL for the built-in metrics */
    int64_t replica;  /* -1 for none, as for `port` */
    int32_t port;
} SeriesKey;

typedef struct {
    SeriesKey key;
    int64_t number;
    gboolean open;
    int64_t end_ns; /* of the window that holds the last sample */
    int64_t last_ns;
    double last_offered;
    uint32_t width;
    uint32_t counters; /* this many of `spreads` are counters, and come first */
    Spread spreads[];
} Series;

struct Rollup {
    Batch *batch;
    Resolution resolution;
    void (*add_row)(Batch *batch, const char *statement, const Cell *cells);
    int64_t first_series;
    GHashTable *series;
    GPtrArray *active; /* the open series, in the order in which they opened */
    int64_t window_ns;
    int64_t resize_at_ns;
};

static guint hash_text(const char *text)
{
    return text != NULL ? g_str_hash(text) : 0;
}

static guint hash_key(gconstpointer data)
{
    const SeriesKey *key = data;
    guint names = (hash_text(key->job) * 8191 + hash_text(key->operator_name)) * 8191;
    return (names + hash_text(key->name) + (guint)key->port) * 524287 + (guint)key->replica;
}

static gboolean keys_equal(gconstpointer first, gconstpointer second)
{
    const SeriesKey *a = first;
    const SeriesKey *b = second;
    return a->replica == b->replica && a->port == b->port && g_strcmp0(a->job, b->job) == 0 &&
           g_strcmp0(a->operator_name, b->operator_name) == 0 && g_strcmp0(a->name, b->name) == 0 &&
           g_strcmp0(a->site, b->site) == 0;
}

Rollup *rollup_new(Batch *batch, const Resolution *resolution)
{
    Rollup *rollup = g_new0(Rollup, 1);
    rollup->batch = batch;
    rollup->add_row = batch_add_digested;
    rollup->resolution = *resolution;
    rollup->series = g_hash_table_new_full(hash_key, keys_equal, g_free, NULL);
    rollup->active = g_ptr_array_new();
    rollup->window_ns = resolution_window_ns(resolution, 0, 1);
    return rollup;
}

Rollup *rollup_new_derived(Batch *batch, const Resolution *resolution)
{
    Rollup *rollup = rollup_new(batch, resolution);

    rollup->add_row = batch_add;
    rollup->first_series = G_MAXINT32 / 2;
    return rollup;
}

void rollup_free(Rollup *rollup)
{
    g_hash_table_unref(rollup->series);
    g_ptr_array_unref(rollup->active);
    g_free(rollup);
}

static Series *find_series(Rollup *rollup, const SeriesKey *key, uint32_t width, uint32_t counters)
{
    Series *series = g_hash_table_lookup(rollup->series, key);
    if (series != NULL)
        return series;

    series = g_malloc0(sizeof(Series) + width * sizeof(Spread));
    series->key = (SeriesKey){.site = g_intern_string(key->site),
                              .job = g_intern_string(key->job),
                              .operator_name = g_intern_string(key->operator_name),
                              .name = g_intern_string(key->name),
                              .replica = key->replica,
                              .port = key->port};
    series->number = rollup->first_series + g_hash_table_size(rollup->series);
    series->last_ns = -1;
    series->last_offered = NAN;
    series->width = width;
    series->counters = counters;
    g_hash_table_add(rollup->series, series);
    rollup->add_row(rollup->batch, "add_series",
                    CELLS(cell_int(series->number), cell_text(key->site), cell_text(key->job),
                          cell_text(key->operator_name),
                          cell_int_if(key->replica >= 0, key->replica), cell_text(key->name),
                          cell_int_if(key->port >= 0, key->port), cell_int(counters > 0)));
    return series;
}

static Cell *put_gauge(Cell *cell, const Spread *spread)
{
    gboolean varied = spread->count > 0 && spread->min < spread->max;
    double steady = spread->count > 0 ? spread->last : NAN;

    *cell++ = cell_real(varied ? spread->sum / spread->count : steady);
    *cell++ = cell_real(varied ? spread->min : NAN);
    *cell++ = cell_real(varied ? spread->max : NAN);
    return cell;
}

static void write_row(Rollup *rollup, Series *series)
{
    Cell cells[2 + SAMPLE_WIDTH * CELLS_PER_GAUGE + 1];
    Cell *cell = cells;

    *cell++ = cell_int(series->number);
    *cell++ = cell_int(series->last_ns);
    for (uint32_t i = 0; i < series->width; i++) {
        const Spread *spread = &series->spreads[i];
        if (i < series->counters)
            *cell++ = cell_real(spread->count > 0 ? spread->last : NAN);
        else
            cell = put_gauge(cell, spread);
    }

    gboolean is_reading = series->key.name != NULL;
    if (is_reading && series->counters > 0) {
        *cell++ = cell_null();
        *cell++ = cell_null();
    }
    *cell = (Cell){.type = CELL_END};
    rollup->add_row(rollup->batch, is_reading ? "add_reading" : "add_sample", cells);
    memset(series->spreads, 0, series->width * sizeof(Spread));
}

/* Closes the series that have fallen silent, whose window ended before `before_ns`. */
static void close_series(Rollup *rollup, int64_t before_ns)
{
    guint kept = 0;
    FOR_EACH (Series, series, rollup->active) {
        if (series->end_ns >= before_ns) {
            rollup->active->pdata[kept++] = series;
        } else {
            write_row(rollup, series);
            series->open = FALSE;
        }
    }
    g_ptr_array_set_size(rollup->active, (gint)kept);
}

/* Once a window. Windows only grow, so that a chart does not flicker between two resolutions. */
static void resize_window(Rollup *rollup, int64_t now_ns)
{
    int64_t wanted_ns = resolution_window_ns(&rollup->resolution, now_ns, rollup->active->len);
    close_series(rollup, now_ns - 2 * rollup->window_ns);
    rollup->window_ns = MAX(rollup->window_ns, wanted_ns);
    rollup->resize_at_ns = (now_ns + rollup->window_ns - 1) / rollup->window_ns * rollup->window_ns;
}

static void spread_add(Spread *spread, double value)
{
    if (!isfinite(value))
        return;
    spread->min = spread->count == 0 ? value : MIN(spread->min, value);
    spread->max = spread->count == 0 ? value : MAX(spread->max, value);
    spread->last = value;
    spread->sum += value;
    spread->count++;
}

/* A window includes its end and not its start, as the period that a push describes does. */
static void add_values(Rollup *rollup, Series *series, int64_t time_ns, const double *values)
{
    if (time_ns < series->last_ns)
        return;
    if (time_ns > rollup->resize_at_ns)
        resize_window(rollup, time_ns);

    if (!series->open)
        g_ptr_array_add(rollup->active, series);
    else if (time_ns > series->end_ns)
        write_row(rollup, series);
    if (!series->open || time_ns > series->end_ns)
        series->end_ns = (time_ns + rollup->window_ns - 1) / rollup->window_ns * rollup->window_ns;

    series->open = TRUE;
    series->last_ns = time_ns;
    for (uint32_t i = 0; i < series->width; i++)
        spread_add(&series->spreads[i], values[i]);
}

static void add_reading(Rollup *rollup, const SeriesKey *key, int64_t time_ns, gboolean counter,
                        double value)
{
    if (isfinite(value))
        add_values(rollup, find_series(rollup, key, 1, counter ? 1 : 0), time_ns, &value);
}

static double offered_per_s(Series *series, const OrcaSample *sample)
{
    double offered = sample->values[ORCA_TUPLES_OFFERED];
    double before = series->last_offered;
    int64_t since_ns = series->last_ns;

    if (sample->sampled_ns <= since_ns)
        return NAN;
    if (since_ns < 0) {
        /* A first sample tells a rate only if nothing can have been offered before it began. */
        before = sample->started_ns == 0 ? 0 : NAN;
        since_ns = 0;
    }
    series->last_offered = offered;
    /* A job of the same name has begun to count anew. */
    if (offered < before)
        return NAN;
    return (offered - before) / ns_to_seconds(sample->sampled_ns - since_ns);
}

void rollup_add_sample(Rollup *rollup, const OrcaRecord *record)
{
    const OrcaSample *sample = record->sample;
    SeriesKey key = {record->site, record->job, record->subject, NULL, sample->replica, -1};
    if (sample->sampled_ns < 0)
        return;

    Series *series = find_series(rollup, &key, SAMPLE_WIDTH, ORCA_COUNTER_COUNT);
    double values[SAMPLE_WIDTH];
    memcpy(values, sample->values, sizeof sample->values);
    values[OFFERED_PER_S] = offered_per_s(series, sample);
    add_values(rollup, series, sample->sampled_ns, values);

    FOR_EACH_IN (const OrcaReading, reading, sample->readings, sample->reading_count) {
        key.name = reading->name;
        key.port = reading->port;
        add_reading(rollup, &key, sample->sampled_ns, reading->counter, reading->value);
    }
}

void rollup_add_published(Rollup *rollup, const OrcaRecord *record)
{
    const char *publisher = record->subject != NULL ? record->subject : record->orchestrator;
    SeriesKey key = {record->site, record->job, publisher, record->name, -1, -1};
    add_reading(rollup, &key, record->time_ns, FALSE, record->value);
}

void rollup_finish(Rollup *rollup)
{
    close_series(rollup, INT64_MAX);
}

int64_t rollup_window_ns(const Rollup *rollup)
{
    return rollup->window_ns;
}
