/* Picks the series of a table, be they columns or labelled rows, and collects their samples. */
#include "base/strv.h"
#include "traces/load.h"

#include "base/suggest.h"
#include "traces/number.h"

#include <math.h>
#include <string.h>

#define MAX_SERIES 100000
#define MAX_LABEL_TRIALS 4

static const char *const label_names[] = {"series",   "metric", "label", "name",
                                          "instance", "host",   "pod",   "job",
                                          "service",  "_field", NULL};

typedef struct {
    Layout *layout;
    TraceSummary *summary;
    double period_s;    /* of a rate that has no unit of its own */
    const char *wanted; /* the `series` option, when series are rows */
    gboolean wants_whole_name;
    gboolean sums;
    GArray *value_columns; /* of int */
    GArray *label_columns;
    GHashTable *index_of_label; /* the first of its series plus 1, or 0 if it is not wanted */
    GPtrArray *labels;
    GPtrArray *names;
    GPtrArray *series; /* of GArray of Sample */
    GString *label;
} Collector;

static void collector_clear(Collector *collector)
{
    g_array_unref(collector->value_columns);
    g_array_unref(collector->label_columns);
    g_hash_table_unref(collector->index_of_label);
    g_ptr_array_unref(collector->labels);
    g_ptr_array_unref(collector->names);
    g_ptr_array_unref(collector->series);
    g_string_free(collector->label, TRUE);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Collector, collector_clear)

/* Whether `part` stands in `name` between the marks that set labels apart. */
static gboolean has_label(const char *name, const char *part)
{
    size_t length = strlen(part);

    /* Between braces a space belongs to the value: app=my is not app="my app". */
    const char *ends = strchr(part, '=') != NULL && strchr(name, '{') != NULL ? "}," : "{}, ";

    for (const char *at = name; length > 0 && (at = strstr(at, part)) != NULL; at++) {
        if ((at == name || strchr("{,= ", at[-1]) != NULL) && strchr(ends, at[length]) != NULL)
            return TRUE;
    }
    return FALSE;
}

static char *without_quotes(const char *text)
{
    g_autofree char *folded = g_utf8_casefold(text, -1);
    GString *plain = g_string_new(folded);

    g_string_replace(plain, "\"", "", 0);
    return g_string_free(plain, FALSE);
}

/* `wanted` is a whole name, or labels that it must all have: "job=api,code=200". */
static gboolean matches(const char *name, const char *wanted)
{
    g_autofree char *plain_name = without_quotes(name);
    g_autofree char *plain_wanted = without_quotes(wanted);
    g_auto(GStrv) parts = g_strsplit_set(plain_wanted, "{,}", -1);

    for (char **part = parts; *part != NULL; part++) {
        if (*g_strstrip(*part) != '\0' && !has_label(plain_name, *part))
            return FALSE;
    }
    return TRUE;
}

static gboolean is_row_number(const Layout *layout, int column)
{
    const ColumnProfile *profile = &layout->columns[column];

    return column == 0 && layout->table->has_header && layout->table->names->len > 2 &&
           strcmp(table_name(layout->table, 0), "column1") == 0 && profile->falls == 0;
}

/* InfluxDB numbers the tables of a reply, and may have tags that are numbers beside `_value`.
 * Splunk adds the length of its step. */
static gboolean describes_row(const Table *table, int column)
{
    int value = table_find(table, "_value");

    if (g_str_has_prefix(table_name(table, column), "_span"))
        return TRUE;
    return table_find(table, "_time") >= 0 &&
           (value >= 0 ? column != value : column == table_find(table, "table"));
}

static gboolean remove_column(GArray *columns, int column)
{
    for (unsigned i = 0; i < columns->len; i++) {
        if (g_array_index(columns, int, i) == column) {
            g_array_remove_index(columns, i);
            return TRUE;
        }
    }
    return FALSE;
}

/* Adding a sheet's own total to its parts would double the load. */
static void leave_out_total(Collector *collector)
{
    const Table *table = collector->layout->table;
    GArray *columns = collector->value_columns;
    int total = table_find_any(table, WORDS("total", "grand total", "sum"));

    if (collector->sums && columns->len > 1 && remove_column(columns, total))
        context_note(table->context, "the column '%s' was left out of the sum",
                     table_name(table, total));
}

/* The same for rows, such as those that Locust adds for all requests. */
static void leave_out_total_rows(Collector *collector)
{
    guint width = collector->value_columns->len;

    for (guint i = 0; collector->sums && collector->names->len > 1 && i < collector->names->len;
         i++) {
        const char *name = collector->names->pdata[i];

        if (!g_regex_match_simple("^,*(aggregated|(grand )?total|sum),*$", name, G_REGEX_CASELESS,
                                  0))
            continue;
        context_note(collector->layout->table->context, "the series '%s' was left out of the sum",
                     name);
        g_ptr_array_remove_range(collector->series, i * width, width);
        g_ptr_array_remove_index(collector->names, i--);
    }
}

static gboolean choose_values(Collector *collector, const char *option, GError **error)
{
    const Layout *layout = collector->layout;
    const Table *table = layout->table;
    const char *wanted = context_text(table->context, option);
    int column = wanted != NULL ? table_find(table, wanted) : -1;

    if (column >= 0) {
        g_array_append_val(collector->value_columns, column);
        return TRUE;
    }
    if (g_strcmp0(wanted, "sum") == 0) {
        collector->sums = TRUE;
        wanted = NULL;
    }
    for (column = 0; column < (int)table->names->len; column++) {
        if (layout_is_numeric(layout, column) && !is_row_number(layout, column) &&
            !describes_row(table, column) &&
            (wanted == NULL || matches(table_name(table, column), wanted)))
            g_array_append_val(collector->value_columns, column);
    }
    leave_out_total(collector);
    if (collector->value_columns->len > 0)
        return TRUE;
    if (wanted != NULL)
        return table_require(table, option, wanted, &column, error);
    return spyhop_bad_input(error,
                            "%s:1: no column beside the time holds numbers; export the values too, "
                            "or state values=\"events\" if each row is a tuple",
                            table->context->path);
}

static gboolean choose_columns(Collector *collector, GError **error)
{
    const Layout *layout = collector->layout;
    const Table *table = layout->table;
    const char *wanted = context_text(table->context, "series");

    for (int column = 0; column < (int)table->names->len; column++) {
        if (layout_is_text(layout, column) ||
            (column != layout->time_column && strcmp(table_name(table, column), "series") == 0))
            g_array_append_val(collector->label_columns, column);
    }
    if (!context_flag(table->context, "sum", &collector->sums, error))
        return FALSE;
    if (wanted != NULL && context_text(table->context, "column") == NULL &&
        (collector->label_columns->len == 0 || table_find(table, wanted) >= 0))
        return choose_values(collector, "series", error);

    if (g_strcmp0(wanted, "sum") == 0)
        collector->sums = TRUE;
    else
        collector->wanted = wanted;
    return choose_values(collector, "column", error);
}

/* Sets `first` to the index of the current row's first series, or -1 if it is not wanted. */
static gboolean find_series(Collector *collector, int *first, GError **error)
{
    const Table *table = collector->layout->table;
    GString *label = g_string_truncate(collector->label, 0);
    gpointer found = NULL;

    for (unsigned i = 0; i < collector->label_columns->len; i++) {
        g_string_append(label, i > 0 ? "," : "");
        g_string_append(label, table->cells[g_array_index(collector->label_columns, int, i)]);
    }
    if (g_hash_table_lookup_extended(collector->index_of_label, label->str, NULL, &found)) {
        *first = *(int *)found;
        return TRUE;
    }
    if (MAX(collector->labels->len, collector->series->len) >= MAX_SERIES)
        return table_refuse(table, error,
                            "over the limit of %d series; if each row is a tuple, state "
                            "values=\"events\"",
                            MAX_SERIES);

    gboolean is_wanted = collector->wanted == NULL ||
                         (collector->wants_whole_name ? g_str_equal(label->str, collector->wanted)
                                                      : matches(label->str, collector->wanted));
    char *key = g_strdup(label->str);

    *first = is_wanted ? (int)collector->series->len : -1;
    g_ptr_array_add(collector->labels, key);
    g_hash_table_insert(collector->index_of_label, key, g_memdup2(first, sizeof *first));
    if (is_wanted)
        g_ptr_array_add(collector->names, key);
    for (unsigned i = 0; is_wanted && i < collector->value_columns->len; i++)
        g_ptr_array_add(collector->series, g_array_new(FALSE, FALSE, sizeof(Sample)));
    return TRUE;
}

static gboolean read_value(Collector *collector, const char *cell, double *value, GError **error)
{
    const Layout *layout = collector->layout;
    TraceSummary *summary = collector->summary;
    NumberKind kind = number_parse(cell, layout->decimal_mark, value);

    if (kind == NUMBER_MISSING) {
        summary->missing_cells++;
        *value = NAN;
        return TRUE;
    }

    /* While the column is not chosen yet, a cell that cannot be a load is no error. */
    if (collector->value_columns->len > 1 && !collector->sums &&
        (kind == NUMBER_TEXT || *value < 0 || *value > MAX_TRACE_TUPLES / MAX_TRACE_STEPS)) {
        summary->total += kind == NUMBER_TEXT ? 0 : *value;
        *value = 0;
        return TRUE;
    }
    if (kind == NUMBER_TEXT)
        return table_bad_row(layout->table, error,
                             "'%.60s' is not a number; correct it, leave it empty for a gap", cell);
    if (*value < 0)
        return table_bad_row(layout->table, error,
                             "the load %.60s is negative; correct it, leave it empty for a gap",
                             cell);
    if (*value > MAX_TRACE_TUPLES)
        return table_bad_row(layout->table, error,
                             "the load %.60s is over the limit of 9e15; check the column", cell);
    summary->total += *value;
    summary->peak = MAX(summary->peak, *value);
    if (kind == NUMBER_VALUE && collector->period_s != 1)
        *value /= collector->period_s;
    return TRUE;
}

static gboolean collect(Collector *collector, GError **error)
{
    char *const *cells = collector->layout->table->cells;
    Sample sample;
    int first = -1;

    while (layout_next(collector->layout, &sample.time_ns, error)) {
        if ((first < 0 || collector->label_columns->len > 0) &&
            !find_series(collector, &first, error))
            return FALSE;
        if (first < 0)
            continue;
        if (++collector->summary->rows * collector->value_columns->len > MAX_TRACE_STEPS)
            return table_refuse(collector->layout->table, error,
                                "over the limit of %d samples; export a coarser step",
                                MAX_TRACE_STEPS);

        for (unsigned i = 0; i < collector->value_columns->len; i++) {
            int column = g_array_index(collector->value_columns, int, i);

            if (!read_value(collector, cells[column], &sample.value, error)) {
                if (!table_skips_row(collector->layout->table))
                    return FALSE;
                sample.value = NAN;
            }
            g_array_append_val(collector->series->pdata[(unsigned)first + i], sample);
        }
    }
    return *error == NULL;
}

static gboolean collect_again(Collector *collector, GError **error)
{
    TraceSummary *summary = collector->summary;

    g_hash_table_remove_all(collector->index_of_label);
    g_ptr_array_set_size(collector->names, 0);
    g_ptr_array_set_size(collector->labels, 0);
    g_ptr_array_set_size(collector->series, 0);
    summary->rows = summary->missing_cells = 0;
    summary->total = summary->peak = 0;
    collector->layout->rules.has_previous = FALSE;
    return table_rewind(collector->layout->table, error) && collect(collector, error);
}

/* Keeps only the series whose whole name was asked for, though others have it as a part. */
static gboolean prefer_whole_name(Collector *collector, GError **error)
{
    collector->wants_whole_name =
        collector->wanted != NULL && !collector->sums && collector->names->len > 1 &&
        g_ptr_array_find_with_equal_func(collector->names, collector->wanted, g_str_equal, NULL);
    return !collector->wants_whole_name || collect_again(collector, error);
}

/* Text beside the values may be mere remarks. It labels series if rows share times. */
static gboolean labels_are_remarks(const Collector *collector)
{
    g_autoptr(GHashTable) times = g_hash_table_new(g_int64_hash, g_int64_equal);
    const Table *table = collector->layout->table;

    if (collector->names->len < 2 || collector->wanted != NULL || collector->sums)
        return FALSE;
    for (unsigned i = 0; i < collector->label_columns->len; i++) {
        int column = g_array_index(collector->label_columns, int, i);
        g_autofree char *name = g_ascii_strdown(table_name(table, column), -1);

        if (g_strv_contains(label_names, name))
            return FALSE;
    }
    for (unsigned i = 0; i < collector->series->len; i += collector->value_columns->len) {
        const GArray *samples = collector->series->pdata[i];

        for (unsigned j = 0; j < samples->len; j++)
            g_hash_table_add(times, &g_array_index(samples, Sample, j).time_ns);
    }
    return g_hash_table_size(times) > 0.95 * (double)collector->summary->rows;
}

static gboolean drop_remarks(Collector *collector, GError **error)
{
    if (!labels_are_remarks(collector))
        return TRUE;
    g_array_set_size(collector->label_columns, 0);
    return collect_again(collector, error);
}

/* The rows whose time an earlier row of their series has. */
static uint64_t count_repeats(const Collector *collector)
{
    uint64_t repeats = 0;

    for (unsigned i = 0; i < collector->series->len; i += collector->value_columns->len) {
        const GArray *samples = collector->series->pdata[i];
        const Sample *sample = &g_array_index(samples, Sample, 0);
        g_autoptr(GHashTable) times = g_hash_table_new(g_int64_hash, g_int64_equal);
        unsigned rising = 1;

        while (rising < samples->len && sample[rising - 1].time_ns < sample[rising].time_ns)
            rising++;
        for (unsigned j = 0; rising < samples->len && j < samples->len; j++)
            repeats += !g_hash_table_add(times, (gpointer)&sample[j].time_ns);
    }
    return repeats;
}

/* Keeps `column` as a label if it splits the rows into a few series with almost no repeated times.
 */
static gboolean try_label(Collector *collector, int column)
{
    g_autoptr(GError) failure = NULL;
    gboolean was_value = remove_column(collector->value_columns, column);

    g_array_append_val(collector->label_columns, column);
    if (collector->value_columns->len > 0 && collect_again(collector, &failure) &&
        collector->summary->rows >= 2 * (uint64_t)MAX(collector->names->len, 1) &&
        20 * count_repeats(collector) < collector->summary->rows)
        return TRUE;
    g_array_set_size(collector->label_columns, collector->label_columns->len - 1);
    if (was_value)
        g_array_append_val(collector->value_columns, column);
    return FALSE;
}

/* Where many rows share a time, a column of whole numbers, such as a partition or a status code,
 * may be what tells their series apart. */
static gboolean find_numbered_labels(Collector *collector, GError **error)
{
    const Layout *layout = collector->layout;
    int trials = 0;

    if (layout->table->repeats_are_copies ||
        4 * count_repeats(collector) < collector->summary->rows)
        return TRUE;
    for (int column = 0; column < (int)layout->table->names->len && trials < MAX_LABEL_TRIALS;
         column++) {
        if (!layout_is_numeric(layout, column) || layout->columns[column].has_fraction)
            continue;
        trials++;
        if (try_label(collector, column))
            return TRUE;
    }
    return trials == 0 || collect_again(collector, error);
}

static gboolean refuse_nothing_read(Collector *collector, GError **error)
{
    const TraceContext *context = collector->layout->table->context;

    if (collector->wanted == NULL || collector->labels->len == 0)
        return context_refuse(context, "where", error, "no row of '%s' meets it; loosen it",
                              context->path);
    g_autofree char *fix = suggest_fix(collector->wanted, strv_of(collector->labels));
    return context_refuse(context, "series", error, "'%s' has no series '%s'; %s", context->path,
                          collector->wanted, fix);
}

static void ask_which(const Collector *collector, const char *option, GPtrArray *names)
{
    g_autofree char *question =
        g_strdup_printf("which of %u series to use (sum=\"true\" adds them up)", names->len);

    if (names->len > 1 && !collector->sums)
        context_ask(collector->layout->table->context, question, option, strv_of(names));
}

static void name_series(const Collector *collector)
{
    g_autoptr(GPtrArray) columns = g_ptr_array_new();

    for (unsigned i = 0; i < collector->value_columns->len; i++) {
        int column = g_array_index(collector->value_columns, int, i);

        g_ptr_array_add(columns, collector->layout->table->names->pdata[column]);
    }
    ask_which(collector, "column", columns);
    ask_which(collector, "series", collector->names);

    collector->summary->series =
        strv_copy(collector->label_columns->len > 0 ? collector->names : columns);
}

/* A column such as "requests per minute" would offer 60 times its load if taken per second. */
static void ask_period(const Collector *collector)
{
    const Layout *layout = collector->layout;
    int column = g_array_index(collector->value_columns, int, 0);

    if (context_text(layout->table->context, "per") == NULL &&
        !layout->columns[column].has_rate_unit &&
        g_regex_match_simple("(per[ _-]?|/ ?)(min|minute|h|hr|hour|day)\\b|(\\b|_)[rq]pm\\b",
                             table_name(layout->table, column), G_REGEX_CASELESS, 0))
        context_ask(layout->table->context, "whether its rates are per second, against their name",
                    "per", WORDS("1s", "1m", "1h", "1d"));
}

gboolean load_series(Trace *trace, Layout *layout, Values values, GError **error)
{
    TraceContext *context = layout->table->context;
    int64_t period_ns = NS_PER_S;
    g_auto(Collector) collector = {
        .layout = layout,
        .summary = &trace->summary,
        .value_columns = g_array_new(FALSE, FALSE, sizeof(int)),
        .label_columns = g_array_new(FALSE, FALSE, sizeof(int)),
        .index_of_label = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free),
        .labels = g_ptr_array_new_with_free_func(g_free),
        .names = g_ptr_array_new(),
        .series = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref),
        .label = g_string_new(NULL),
    };

    if (!context_forbid(context, WORDS("key", "size", "cost", "cost-unit"),
                        "a series, only to values=\"events\"", error) ||
        (values != VALUES_RATE && !context_forbid(context, WORDS("per"), "counts", error)) ||
        !context_period(context, "per", &period_ns, error))
        return FALSE;
    collector.period_s = ns_to_seconds(period_ns);
    layout->rules.times_are_unique = TRUE;

    if (!choose_columns(&collector, error) || !collect(&collector, error) ||
        !drop_remarks(&collector, error) || !find_numbered_labels(&collector, error) ||
        !prefer_whole_name(&collector, error))
        return FALSE;
    if (trace->summary.rows == 0)
        return refuse_nothing_read(&collector, error);
    leave_out_total_rows(&collector);
    name_series(&collector);
    if (values == VALUES_RATE)
        ask_period(&collector);

    trace->kind = values == VALUES_RATE ? TRACE_RATES : TRACE_COUNTS;
    if (!load_repair(trace, layout, collector.series, values, error))
        return FALSE;

    int64_t from_ns = g_array_index(trace->steps, TraceStep, 0).start_ns;
    int64_t to_ns = g_array_index(trace->steps, TraceStep, trace->steps->len - 1).end_ns;
    if (!layout_window(layout, &from_ns, &to_ns, error))
        return FALSE;
    trace->origin_ns = from_ns;
    load_cut(trace, from_ns, to_ns);
    return TRUE;
}
