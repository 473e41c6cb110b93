/* Finds a delimited file's separator, its header and where its data begin. */
#include "traces/dialect.h"

#include "base/each.h"
#include "base/owned.h"
#include "traces/layout.h"
#include "traces/number.h"

#include <math.h>
#include <string.h>

#define SAMPLE_LINES 200
#define SAMPLE_BYTES ((size_t)1 << 21)

typedef struct {
    uint64_t number;
    char *text;
    char **cells; /* without a leading '#' or empty cells at the end */
    int count;
    gboolean is_comment;
} Line;

static void clear_line(gpointer data)
{
    Line *line = data;

    g_free(line->text);
    g_strfreev(line->cells);
}

static const char *cell_at(const Line *line, int column)
{
    return column < line->count ? line->cells[column] : "";
}

static gboolean is_datum(const char *cell)
{
    return number_is_plausible(cell) || timestamp_kind(cell) != TIMESTAMP_INVALID;
}

static gboolean is_dated(const char *cell)
{
    TimestampKind kind = timestamp_kind(cell);

    return kind == TIMESTAMP_DATE || kind == TIMESTAMP_CLOCK;
}

gboolean dialect_is_summary(const char *cell)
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

static gboolean read_sample(Table *table, GArray *lines, GError **error)
{
    GError *failure = NULL;
    size_t length = 0;
    char *text;

    for (size_t bytes = 0; lines->len < SAMPLE_LINES && bytes < SAMPLE_BYTES &&
                           (text = input_line(table->input, &length, &failure)) != NULL;) {
        const char *hint = text + (*text == '"');
        Line line = {.number = input_line_number(table->input)};

        if (lines->len == 0 && g_ascii_strncasecmp(hint, "sep=", 4) == 0) {
            table->separator = hint[4];
        } else if (g_ascii_strncasecmp(text, "#fields", 7) == 0 && strspn(text + 7, ":\t") > 0) {
            /* W3C's and Zeek's logs name their columns so. */
            line.text = g_strdup(text + 7 + strspn(text + 7, ": \t"));
            g_array_append_val(lines, line);
        } else if (text[strspn(text, " \t")] != '\0' && !g_str_has_prefix(text, "```")) {
            line.is_comment = text[strspn(text, " ")] == '#';
            line.text = g_strdup(line.is_comment ? text + strspn(text, " #") : text);
            g_array_append_val(lines, line);
            bytes += length;
        }
    }
    return error_pass_on(error, failure);
}

/* The index of the line that closes the quote left open in line `open`; `open` if none does. */
static unsigned find_closing(const GArray *lines, unsigned open)
{
    for (unsigned i = open + 1; i < lines->len; i++) {
        gboolean is_odd = FALSE;

        for (const char *at = g_array_index(lines, Line, i).text; *at != '\0'; at++)
            is_odd ^= *at == '"';
        if (is_odd)
            return i;
    }
    return open;
}

static void split_sample(Table *table, CellSplitter *splitter, GArray *lines, char separator)
{
    for (unsigned i = 0, next_record = 0; i < lines->len; i++) {
        Line *line = &g_array_index(lines, Line, i);
        g_autofree char *copy = g_strdup(i < next_record ? "" : line->text);
        int count = cell_splitter_split(splitter, copy, strlen(copy), separator, table->cells,
                                        MAX_TABLE_COLUMNS);

        /* A quoted cell may go on in the next line; the cells before it are still evidence. */
        if (count == CELLS_OPEN_QUOTE) {
            next_record = line->is_comment ? 0 : find_closing(lines, i) + 1;
            g_free(copy);
            copy = g_strconcat(line->text, "\"", NULL);
            count = cell_splitter_split(splitter, copy, strlen(copy), separator, table->cells,
                                        MAX_TABLE_COLUMNS);
        }
        while (count > 0 && *table->cells[count - 1] == '\0')
            count--;
        line->count = MAX(count, 0);
        table->cells[line->count] = NULL;
        g_strfreev(line->cells);
        line->cells = g_strdupv(table->cells);
    }
}

static unsigned count_where(const GArray *lines, int column, gboolean (*test)(const char *))
{
    unsigned count = 0;

    FOR_EACH_VALUE (const Line, line, lines)
        count += !line->is_comment && column < line->count && test(line->cells[column]);
    return count;
}

static gboolean is_any_cell(G_GNUC_UNUSED const char *cell)
{
    return TRUE;
}

/* In "1;\t2" the tab is only padding. */
static gboolean ends_with_separator(const Line *line)
{
    const char *first = cell_at(line, 0);

    return line->count > 1 && *first != '\0' && strchr(",;|", first[strlen(first) - 1]) != NULL;
}

/* A line scores for yielding a date, and less for yielding only a number. */
static unsigned score_sample(const GArray *lines)
{
    unsigned score = 0;

    FOR_EACH_VALUE (const Line, line, lines) {
        unsigned best = 0;

        for (int column = 0; !line->is_comment && column < line->count && best < 2; column++) {
            if (is_datum(line->cells[column]))
                best = is_dated(line->cells[column]) ? 2 : 1;
        }
        score += best > 0 && !ends_with_separator(line) ? 2 * best + (line->count > 1) : 0;
    }
    return score;
}

static gboolean choose_separator(Table *table, CellSplitter *splitter, GArray *lines,
                                 GError **error)
{
    const char *given = context_text(table->context, "separator");
    unsigned best_score = 0;
    gboolean has_split = FALSE;

    if (given != NULL && (strcmp(given, "tab") == 0 || strcmp(given, "\\t") == 0))
        given = "\t";
    if (given != NULL && strcmp(given, "space") == 0)
        given = " ";
    if (given != NULL && (strlen(given) != 1 || *given == '"'))
        return context_refuse(table->context, "separator", error,
                              "cannot split at '%s'; give one character, tab or space", given);
    if (given != NULL)
        table->separator = *given;
    if (table->separator != '\0')
        return TRUE;

    /* Commas and spaces also occur within numbers and dates, so they must do better to win. */
    table->separator = ',';
    for (const char *candidate = "\t;|, "; *candidate != '\0'; candidate++) {
        split_sample(table, splitter, lines, *candidate);

        unsigned score = score_sample(lines);
        gboolean occurs = FALSE;
        for (unsigned i = 0; i < lines->len; i++)
            occurs |= strchr(g_array_index(lines, Line, i).text, *candidate) != NULL;
        if (*candidate == ' ')
            score = has_split || table->purpose == TABLE_FOR_DURATIONS ? 0 : score * 3 / 4;
        if (score > best_score && (occurs || *candidate == ',')) {
            best_score = score;
            table->separator = *candidate;
            has_split = 2 * count_where(lines, 1, is_any_cell) > lines->len;
        }
    }
    return TRUE;
}

static void choose_anchor(const GArray *lines, Dialect *dialect)
{
    unsigned best_score = 0;
    int width = 0;

    for (unsigned i = 0; i < lines->len; i++)
        width = MAX(width, g_array_index(lines, Line, i).count);
    for (int column = 0; column < width; column++) {
        unsigned score =
            count_where(lines, column, is_datum) + count_where(lines, column, is_dated);

        if (score > best_score) {
            best_score = score;
            dialect->anchor = column;
        }
    }
    dialect->starts_with_text =
        2 * count_where(lines, 0, is_datum) < count_where(lines, dialect->anchor, is_datum);
}

/* A first row with a mistyped time or duration is data too: skipping it would hide the typo. */
static gboolean is_data(const Table *table, const Line *line, const Dialect *dialect)
{
    const char *anchor = cell_at(line, dialect->anchor);
    double value;

    if (line->is_comment)
        return FALSE;
    if (table->purpose == TABLE_FOR_DURATIONS &&
        (g_ascii_isdigit(*anchor) || g_ascii_isdigit(*cell_at(line, 0))))
        return TRUE;
    if (!is_datum(anchor))
        return g_ascii_isdigit(*anchor) && line->count > 1 &&
               number_is_plausible(line->cells[dialect->anchor == 0 ? line->count - 1 : 0]);
    return dialect->starts_with_text || g_ascii_isdigit(*line->cells[0]) ||
           is_datum(line->cells[0]) || number_parse(line->cells[0], '.', &value) == NUMBER_MISSING;
}

/* Among titles, export details and units, the header is as wide as the data and names a time or its
 * unit. */
static int score_header(const Table *table, const Line *line, const Dialect *dialect, int width)
{
    g_autofree char *anchor = g_ascii_strdown(cell_at(line, dialect->anchor), -1);
    int filled = 0;

    if (line->count < width || (line->is_comment && width == 1 && strchr(anchor, ' ') != NULL))
        return 0;
    for (int column = 0; column < line->count; column++) {
        if (is_dated(line->cells[column]))
            return 0;
        filled += strchr("([", *line->cells[column]) == NULL;
    }
    return 2 * filled +
           (strstr(anchor, "time") != NULL || strstr(anchor, "date") != NULL ||
            (table->purpose == TABLE_FOR_DURATIONS &&
             layout_unit_in_name(cell_at(line, dialect->anchor)) != 0)) +
           (line->is_comment ? 0 : 4);
}

static void name_columns(Table *table, const Line *header, int width)
{
    for (int column = 0; column < width; column++) {
        const char *name = header != NULL ? cell_at(header, column) : "";

        g_ptr_array_add(table->names,
                        *name != '\0' ? g_strdup(name) : g_strdup_printf("column%d", column + 1));
    }
    table->has_header = header != NULL;
}

static gboolean find_data(Table *table, const GArray *lines, Dialect *dialect, GError **error)
{
    const Line *line = (const Line *)(void *)lines->data;
    const Line *header = NULL;
    unsigned first = 0;
    int widest = 0;
    int narrowest = MAX_TABLE_COLUMNS;
    int best_score = 1;

    while (first < lines->len && !is_data(table, &line[first], dialect))
        first++;
    /* "Exported,2024-03-01" passes for data where rows start with text, but a header follows it. */
    for (unsigned i = first + 1; i + 1 < MIN(lines->len, first + 8); i++) {
        if (line[i].count > line[first].count && !is_data(table, &line[i], dialect) &&
            !line[i].is_comment && is_data(table, &line[i + 1], dialect))
            first = i + 1;
    }
    if (first == lines->len)
        return table_refuse(table, error,
                            "found no row with a time or a number (in up to %d columns); check "
                            "that the export has data, or state its separator",
                            MAX_TABLE_COLUMNS);

    for (unsigned i = first; i < lines->len; i++) {
        if (is_data(table, &line[i], dialect)) {
            widest = MAX(widest, line[i].count);
            narrowest = MIN(narrowest, line[i].count);
        }
    }
    for (unsigned i = 0; i < first; i++) {
        int score = score_header(table, &line[i], dialect, MIN(narrowest, 2));

        if (score >= best_score) {
            best_score = score;
            header = &line[i];
        }
        dialect->title_rows += !line[i].is_comment && line[i].count > 0;
    }
    dialect->title_rows -= header != NULL && !header->is_comment;
    dialect->first_line = line[first].number;

    /* "date time value" split at blanks has a column more than its header. */
    if (header != NULL && header->count < narrowest &&
        (table->separator == ' ' || header->is_comment))
        header = NULL;
    dialect->width = header != NULL ? header->count : widest;
    name_columns(table, header, dialect->width);
    return TRUE;
}

/* The column where a header's times begin: dates, or numbers that rise evenly. 0 if it has none. */
static int find_times(const Line *line, int *end)
{
    int first = 1;
    double before[2] = {0};

    *end = line->count - (line->count > 0 && !is_datum(line->cells[line->count - 1]));
    while (first < *end && !is_datum(line->cells[first]))
        first++;
    if (line->is_comment || *end - first < 3 || is_datum(line->cells[0]))
        return 0;
    for (int column = first; column < *end; column++) {
        double value = 0;

        if (is_dated(line->cells[first]) && is_dated(line->cells[column]))
            continue;
        if (number_parse(line->cells[column], '.', &value) != NUMBER_VALUE ||
            (column > first && value <= before[1]) ||
            (column > first + 1 && fabs(value - 2 * before[1] + before[0]) > 1e-6))
            return 0;
        before[0] = before[1];
        before[1] = value;
    }
    return first;
}

/* Takes a table that has a series on each row, behind its labels, and a time atop each column. */
static gboolean find_times_as_columns(Table *table, const GArray *lines, Dialect *dialect)
{
    const Line *header = (const Line *)(void *)lines->data;
    const Line *last = header + lines->len;
    gboolean names_labels = FALSE; /* rather than has the same as the next row */
    int end = 0;

    while (header + 1 < last && (header->is_comment || header->count < 3))
        header++;

    int first = header + 1 < last ? find_times(header, &end) : 0;
    if (first == 0 || table->purpose != TABLE_FOR_LOAD || is_dated(cell_at(header + 1, first)) ||
        (end < header->count && !dialect_is_summary(header->cells[end])))
        return FALSE;
    for (int column = 0; column < first; column++) {
        if (is_datum(cell_at(header + 1, column)))
            return FALSE;
        names_labels |= strcmp(header->cells[column], cell_at(header + 1, column)) != 0;
    }
    if (!names_labels)
        return FALSE;

    /* In "minute,1,2,3" the first cell names the times, not the labels below it. */
    gboolean names_unit = first == 1 && layout_unit_in_name(header->cells[0]) != 0;
    if (first == 1)
        g_ptr_array_add(table->names, g_strdup("series"));
    else
        name_columns(table, header, first);
    g_ptr_array_add(table->names, g_strdup(names_unit ? header->cells[0] : "time"));
    g_ptr_array_add(table->names, g_strdup("value"));

    dialect->times = g_new0(char *, (size_t)(end - first) + 1);
    for (int column = first; column < end; column++)
        dialect->times[column - first] = g_strdup(header->cells[column]);
    dialect->label_count = first;
    dialect->width = header->count;
    dialect->first_line = header[1].number;
    dialect->anchor = first;
    dialect->starts_with_text = TRUE;
    table->times_are_columns = TRUE;
    return TRUE;
}

gboolean dialect_detect(Table *table, CellSplitter *splitter, Dialect *dialect, GError **error)
{
    g_autoptr(GArray) lines = ARRAY_OF(Line, clear_line);

    if (!read_sample(table, lines, error) || !choose_separator(table, splitter, lines, error))
        return FALSE;
    split_sample(table, splitter, lines, table->separator);
    if (lines->len > 0 && find_times_as_columns(table, lines, dialect))
        return TRUE;
    choose_anchor(lines, dialect);
    return find_data(table, lines, dialect, error);
}
