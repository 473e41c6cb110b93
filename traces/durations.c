/* Reads one column of a table as durations. */
#include "traces/durations.h"

#include "traces/layout.h"
#include "traces/number.h"

#include <math.h>

#define MAX_SAMPLES 1000000

/* Of several columns of numbers, the one with a unit is taken. Otherwise the user must choose. */
static gboolean choose_column(const Layout *layout, int *chosen, GError **error)
{
    const Table *table = layout->table;
    g_autoptr(GString) names = g_string_new(NULL);
    int candidates = 0;
    int with_unit = 0;

    for (int column = 0; column < (int)table->names->len; column++) {
        const ColumnProfile *profile = &layout->columns[column];
        gboolean has_unit =
            profile->durations > 0 || (layout_unit_in_name(table_name(table, column)) != 0 &&
                                       profile->largest < 5e8 && profile->falls > 0);

        if (profile->numbers + profile->durations <= layout->sampled_rows / 2)
            continue;
        g_string_append_printf(names, "%s%s", candidates++ > 0 ? ", " : "",
                               table_name(table, column));
        with_unit += has_unit;
        if (has_unit || candidates == 1)
            *chosen = column;
    }
    return candidates <= 1 || with_unit == 1 ||
           context_refuse(table->context, "empirical", error,
                          "'%s' has several columns of numbers (%s); write empirical(file,column)",
                          table->context->path, names->str);
}

static gboolean read_column(const Layout *layout, int column, GArray *samples_ns, GError **error)
{
    Table *table = layout->table;
    int64_t named_ns = layout_unit_in_name(table_name(table, column));
    double unit_ns = (double)(named_ns != 0 ? named_ns : NS_PER_S);
    uint64_t missing = 0;

    while (table_next(table, error)) {
        const char *cell = table->cells[column];
        g_autoptr(GError) failure = NULL;
        double value = 0;
        NumberKind kind = number_parse(cell, layout->decimal_mark, &value);
        int64_t ns = 0;

        if (kind == NUMBER_MISSING) {
            missing++;
            continue;
        }
        if (kind == NUMBER_VALUE && value >= 0 && value * unit_ns < 1e18)
            ns = llround(value * unit_ns);
        else if (!quantity_parse_duration(cell, &ns, &failure))
            return table_refuse(table, error, "%s", failure->message);
        if (samples_ns->len == MAX_SAMPLES)
            return table_refuse(table, error, "over %d samples; thin them out", MAX_SAMPLES);
        g_array_append_val(samples_ns, ns);
    }
    context_note_count(table->context, missing, "empty cell was left out",
                       "empty cells were left out");
    layout_note_rows(layout);
    return *error == NULL &&
           (samples_ns->len > 0 ||
            table_refuse(table, error, "there are no samples; put a duration on each line"));
}

static gboolean read_table(TraceContext *context, GArray *samples_ns, GError **error)
{
    g_autoptr(Table) table = table_open(context, TABLE_FOR_DURATIONS, error);
    g_auto(Layout) layout = {0};
    int column = 0;

    if (table == NULL || !layout_detect(&layout, table, -1, 0, error))
        return FALSE;
    if (context->choices->len > 0)
        return table_refuse(table, error,
                            "numbers like 1.234 may be thousands or fractions; save the file with "
                            "commas between its columns");
    return (context_text(context, "column") != NULL
                ? table_option_column(table, "column", &column, error)
                : choose_column(&layout, &column, error)) &&
           read_column(&layout, column, samples_ns, error);
}

GArray *durations_read(const char *path, const char *column, const char *where, GPtrArray *notes,
                       GError **error)
{
    const char *const options[] = {"file", path, column != NULL ? "column" : NULL, column, NULL};
    g_autoptr(GArray) samples_ns = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_auto(TraceContext) context = {0};
    GError *failure = NULL;

    if (!context_init(&context, options, WORDS("file", "column"), NULL, where, &failure) ||
        !read_table(&context, samples_ns, &failure)) {
        g_propagate_error(error, failure);
        return NULL;
    }
    g_ptr_array_extend_and_steal(notes, g_steal_pointer(&context.notes));
    return g_steal_pointer(&samples_ns);
}
