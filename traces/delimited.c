/* Reads the rows of CSV, TSV and similar files, passing over what is not data. */
#include "traces/dialect.h"

#include "traces/timestamp.h"

#include <string.h>

#define RECORD_LINE_LIMIT 200

typedef struct {
    Dialect dialect;
    CellSplitter *splitter;
    GString *record; /* one whose quoted cell spans lines */
    int fewest_cells;
} Delimited;

static void free_delimited(gpointer data)
{
    Delimited *reader = data;

    cell_splitter_free(reader->splitter);
    g_string_free(reader->record, TRUE);
    g_free(reader);
}

static int split(Table *table, char *text, size_t length)
{
    const Delimited *reader = table->state;

    return cell_splitter_split(reader->splitter, text, length, table->separator, table->cells,
                               TABLE_COLUMN_LIMIT);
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
        if (line == NULL || lines > RECORD_LINE_LIMIT || record->len > INPUT_LINE_LIMIT_BYTES) {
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
                     TABLE_COLUMN_LIMIT);
    return count;
}

static gboolean is_summary_word(const char *cell)
{
    static const char *const words[] = {"total", "sum",     "grand total", "subtotal", "average",
                                        "mean",  "overall", "gesamt",      "summe"};

    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        size_t length = strlen(words[i]);

        if (g_ascii_strncasecmp(cell, words[i], length) == 0 &&
            !g_ascii_isalpha(cell[length + (g_ascii_tolower(cell[length]) == 's')]))
            return TRUE;
    }
    return FALSE;
}

/* Whether the row is blank, a total or the header again. */
static gboolean is_not_data(Table *table, int count)
{
    const Dialect *dialect = &((Delimited *)table->state)->dialect;
    const char *anchor = dialect->anchor < count ? table->cells[dialect->anchor] : "";
    gboolean is_blank = TRUE;
    gboolean is_summary = FALSE;

    if (G_LIKELY(g_ascii_isdigit(*anchor) &&
                 (dialect->starts_with_text || *table->cells[0] <= '9')))
        return FALSE;
    for (int column = 0; column < count; column++) {
        is_blank = is_blank && *table->cells[column] == '\0';
        is_summary = is_summary || is_summary_word(table->cells[column]);
    }
    if (is_blank)
        return TRUE;
    if (timestamp_kind(anchor) == TIMESTAMP_DATE)
        return FALSE;

    gboolean is_header = dialect->anchor < (int)table->names->len &&
                         g_ascii_strcasecmp(anchor, table_name(table, dialect->anchor)) == 0;
    table->skipped_rows += is_summary || is_header;
    return is_summary || is_header;
}

static gboolean fit_to_columns(Table *table, int count, GError **error)
{
    Delimited *reader = table->state;
    int width = (int)table->names->len;

    for (int column = width; column < count; column++) {
        if (*table->cells[column] != '\0')
            return table_refuse(table, error,
                                "the row has %d cells but the table has %d columns; name every "
                                "column, and put quotes around cells that hold a '%c'",
                                count, width, table->separator);
    }
    if (count < MIN(width, reader->fewest_cells)) {
        if (input_lacks_line_end(table->input) && table->line > reader->dialect.first_line)
            return table_refuse(
                table, error,
                "the file is cut off within this row; export it again, or remove the row");
        reader->fewest_cells = count;
    }
    for (int column = count; column < width; column++)
        table->cells[column] = "";
    return TRUE;
}

static gboolean is_comment(const Table *table, const char *line)
{
    const Dialect *dialect = &((Delimited *)table->state)->dialect;

    while (*line == ' ')
        line++;
    if (*line == '#')
        return !dialect->starts_with_text || line[1] == ' ' ||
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
        if (!is_not_data(table, count))
            return fit_to_columns(table, count, error);
    }
    return FALSE;
}

gboolean table_open_delimited(Table *table, GError **error)
{
    Delimited *reader = g_new0(Delimited, 1);

    reader->splitter = cell_splitter_new();
    reader->record = g_string_new(NULL);
    reader->fewest_cells = TABLE_COLUMN_LIMIT;
    table->state = reader;
    table->free_state = free_delimited;
    table->next = next_row;
    if (!dialect_detect(table, reader->splitter, &reader->dialect, error))
        return FALSE;

    table->format = table->separator == '\t' ? "tsv" : "csv";
    reading_note_count(table->reading, reader->dialect.title_rows, "row above the data was skipped",
                       "rows above the data were skipped");
    return TRUE;
}
