/* Reads the rows of CSV, TSV and similar files, passing over what is not data. */
#include "traces/dialect.h"

#include "traces/timestamp.h"

#include <string.h>

#define MAX_RECORD_LINES 200

typedef struct {
    Dialect dialect;
    CellSplitter *splitter;
    GString *record; /* one whose quoted cell spans lines */
    int min_cells;

    /* Where times are columns: the cells of the file's row, and how many are left to give. */
    char **values;
    int values_left;
    int time_count;
} Delimited;

static void free_delimited(gpointer data)
{
    Delimited *reader = data;

    cell_splitter_free(reader->splitter);
    g_string_free(reader->record, TRUE);
    g_strfreev(reader->dialect.times);
    g_free(reader->values);
    g_free(reader);
}

static int split(Table *table, char *text, size_t length)
{
    const Delimited *reader = table->state;

    return cell_splitter_split(reader->splitter, text, length, table->separator, table->cells,
                               MAX_TABLE_COLUMNS);
}

/* Returns the number of cells, or a negative one with `error` set. */
static int split_record(Table *table, char *line, size_t length, GError **error)
{
    GString *record = ((Delimited *)table->state)->record;
    int count = split(table, line, length);

    if (count == CELLS_OPEN_QUOTE)
        g_string_assign(record, line);
    for (int lines = 1; count == CELLS_OPEN_QUOTE; lines++) {
        line = input_line(table->input, &length, NULL);
        if (line == NULL || lines > MAX_RECORD_LINES || record->len > MAX_LINE_BYTES) {
            table_refuse(
                table, error,
                "a quote is never closed; close it, or export the file again if it is cut off");
            return count;
        }
        g_string_append_c(record, '\n');
        g_string_append(record, line);
        count = split(table, record->str, record->len);
    }
    if (count == CELLS_TOO_MANY)
        table_refuse(table, error, "the row has more than the limit of %d columns; export fewer",
                     MAX_TABLE_COLUMNS);
    return count;
}

/* Whether the row is blank or a total. */
static gboolean is_not_data(Table *table, int count)
{
    const Dialect *dialect = &((Delimited *)table->state)->dialect;
    const char *anchor = dialect->anchor < count ? table->cells[dialect->anchor] : "";
    gboolean is_blank = TRUE;
    gboolean is_summary = FALSE;

    if (G_LIKELY(g_ascii_isdigit(*anchor) && table->purpose != TABLE_FOR_DURATIONS &&
                 (dialect->starts_with_text || *table->cells[0] <= '9')))
        return FALSE;
    for (int column = 0; column < count; column++) {
        is_blank = is_blank && *table->cells[column] == '\0';
        is_summary = is_summary || dialect_is_summary(table->cells[column]);
    }
    if (is_blank)
        return TRUE;
    if (timestamp_kind(anchor) == TIMESTAMP_DATE)
        return FALSE;

    table->skipped_rows += is_summary ? 1 : 0;
    return is_summary;
}

static gboolean is_header(const Table *table, int count)
{
    int anchor = ((Delimited *)table->state)->dialect.anchor;

    return anchor < MIN(count, (int)table->names->len) && !g_ascii_isdigit(*table->cells[anchor]) &&
           g_ascii_strcasecmp(table->cells[anchor], table_name(table, anchor)) == 0;
}

/* Rows below another header would be read under the wrong names. */
static gboolean skip_header(Table *table, int count, GError **error)
{
    for (int column = 0; column < MIN(count, (int)table->names->len); column++) {
        const char *cell = table->cells[column];

        if (*cell != '\0' &&
            g_ascii_strcasecmp(cell + strspn(cell, "\ufeff"), table_name(table, column)) != 0)
            return table_refuse(table, error,
                                "a second table begins, with '%.60s' in place of '%s'; save each "
                                "in a file of its own",
                                cell, table_name(table, column));
    }
    table->skipped_rows++;
    return TRUE;
}

static gboolean fit_to_columns(Table *table, int count, GError **error)
{
    Delimited *reader = table->state;
    int width = reader->dialect.width;

    for (int column = width; column < count; column++) {
        if (*table->cells[column] != '\0')
            return table_bad_row(table, error,
                                 "the row has %d cells but the table has %d columns; name every "
                                 "column, and put quotes around cells that hold a '%c'",
                                 count, width, table->separator);
    }
    if (count < MIN(width, reader->min_cells)) {
        if (input_lacks_line_end(table->input) && table->line > reader->dialect.first_line)
            return table_bad_row(
                table, error,
                "the file is cut off within this row; export it again, remove the row");
        reader->min_cells = count;
    }
    for (int column = count; column < width; column++)
        table->cells[column] = "";
    return TRUE;
}

static gboolean is_influx_annotation(const char *line)
{
    return g_str_has_prefix(line, "#group,") || g_str_has_prefix(line, "#datatype,") ||
           g_str_has_prefix(line, "#default,");
}

static gboolean is_comment(const Table *table, const char *line)
{
    const Dialect *dialect = &((Delimited *)table->state)->dialect;

    while (*line == ' ')
        line++;
    if (*line == '#')
        return !dialect->starts_with_text || is_influx_annotation(line) || line[1] == ' ' ||
               strchr(line, table->separator) == NULL;
    return *line == '`' && g_str_has_prefix(line, "```");
}

/* The rules and the count of rows that psql and mysql print around a table. */
static gboolean is_frame(const char *line)
{
    if (*line == '(')
        return g_regex_match_simple("^\\(\\d+ rows?\\)$", line, G_REGEX_RAW, 0);
    return (*line == '+' || *line == '-') && strstr(line, "---") != NULL &&
           line[strspn(line, "+-| ")] == '\0';
}

static gboolean next_row(Table *table, GError **error)
{
    const Delimited *reader = table->state;
    size_t length = 0;
    char *line;

    while ((line = input_line(table->input, &length, error)) != NULL) {
        table->line = input_line_number(table->input);
        if (is_comment(table, line) || (*line == '#' && table->line < reader->dialect.first_line)) {
            const char *separator = strchr(line, table->separator);

            table->commented_rows += separator != NULL && g_ascii_isdigit(separator[1]);
            continue;
        }
        if (table->line < reader->dialect.first_line || is_frame(line))
            continue;

        int count = split_record(table, line, length, error);
        if (count < 0)
            return FALSE;
        if (is_header(table, count)) {
            if (!skip_header(table, count, error))
                return FALSE;
        } else if (!is_not_data(table, count)) {
            return fit_to_columns(table, count, error);
        }
    }
    return FALSE;
}

/* Where times are columns, each value becomes a row: its labels, its time and itself. */
static gboolean next_value(Table *table, GError **error)
{
    Delimited *reader = table->state;
    const Dialect *dialect = &reader->dialect;

    if (input_line_number(table->input) == 0)
        reader->values_left = 0;
    while (reader->values_left == 0) {
        if (!next_row(table, error))
            return FALSE;
        if (table->line > dialect->first_line && dialect_is_summary(table->cells[0])) {
            table->skipped_rows++;
            continue;
        }
        reader->values_left = reader->time_count;
        memcpy(reader->values, table->cells + dialect->label_count,
               (size_t)reader->time_count * sizeof(char *));
    }

    int index = reader->time_count - reader->values_left--;
    table->cells[dialect->label_count] = dialect->times[index];
    table->cells[dialect->label_count + 1] = reader->values[index];
    return TRUE;
}

gboolean table_open_delimited(Table *table, GError **error)
{
    Delimited *reader = g_new0(Delimited, 1);

    reader->splitter = cell_splitter_new();
    reader->record = g_string_new(NULL);
    reader->min_cells = MAX_TABLE_COLUMNS;
    table->state = reader;
    table->free_state = free_delimited;
    table->next = next_row;
    if (!dialect_detect(table, reader->splitter, &reader->dialect, error))
        return FALSE;

    if (table->times_are_columns) {
        reader->time_count = (int)g_strv_length(reader->dialect.times);
        reader->values = g_new(char *, (size_t)reader->time_count);
        table->next = next_value;
        context_note(table->context, "the header was read as times, and each row as a series");
    }
    table->format = table->separator == '\t' ? "tsv" : "csv";
    context_note_count(table->context, reader->dialect.title_rows, "row above the data was skipped",
                       "rows above the data were skipped");
    return TRUE;
}
