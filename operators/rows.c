/* Turns lines of text into tuples: each line as it is, or as CSV with a column per field. */
#include "rows.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <strings.h>

#define MAX_ROW_LENGTH ((size_t)512 << 10)
#define MAX_NUMBER_LENGTH 64
#define MAX_TITLE_LINES 20
#define SEPARATORS ",;\t|"

char rows_separator(OrcaOperator *op)
{
    const char *text = orca_operator_param(op, "separator")->text;

    if (strcmp(text, "tab") == 0)
        return '\t';
    if (strlen(text) > 1 || text[0] == '"')
        orca_fail(op, "'%s' cannot separate columns; give one character, or 'tab'", text);
    return text[0];
}

bool rows_are_csv(OrcaOperator *op, const OrcaField *fields)
{
    const char *format = orca_operator_param(op, "format")->text;
    bool one_text =
        fields[0].name != NULL && fields[0].type == ORCA_FIELD_TEXT && fields[1].name == NULL;

    if (strcmp(format, "auto") == 0)
        return !one_text || strcmp(fields[0].name, "line") != 0;
    if (strcmp(format, "lines") == 0 && !one_text)
        orca_fail(op, "format=\"lines\" needs exactly one field, of text; use format=\"csv\"");
    return strcmp(format, "csv") == 0;
}

static void start_text(Rows *rows)
{
    rows->separator = rows->stated;
    rows->wants_header = rows->csv && rows->has_header;
    rows->row.length = 0;
}

void rows_open(Rows *rows, OrcaOperator *op)
{
    rows->fields = orca_fields(op, ORCA_OUTPUT, 0);
    while (rows->fields[rows->field_count].name != NULL)
        rows->field_count++;
    rows->csv = rows_are_csv(op, rows->fields);
    rows->stated = rows_separator(op);
    rows->has_comments = orca_operator_param(op, "comments")->number != 0;
    rows->lines = orca_metric(op, "lines", ORCA_COUNTER);
    rows->bad_rows = orca_metric(op, "bad_rows", ORCA_COUNTER);
    rows->columns = calloc(rows->field_count + 1, sizeof *rows->columns);
    if (rows->columns == NULL) {
        orca_fail(op, "out of memory");
        return;
    }
    for (uint32_t i = 0; i < rows->field_count; i++)
        rows->columns[i] = i;
    start_text(rows);
}

void rows_close(Rows *rows)
{
    free(rows->columns);
    free(rows->row.chars);
    free(rows->cells.chars);
}

/* ---- Cells ---- */

/* Adds the quoted text that `at` is just inside. Returns what follows; NULL if it never closes. */
static const char *add_quoted(Text *cells, const char *at)
{
    const char *quote;

    while ((quote = strchr(at, '"')) != NULL && quote[1] == '"') {
        text_add(cells, at, (size_t)(quote - at) + 1);
        at = quote + 2;
    }
    if (quote == NULL)
        return NULL;
    text_add(cells, at, (size_t)(quote - at));
    return quote + 1;
}

/* False while a quote is open. */
static bool cut(Rows *rows, const char *at, char separator)
{
    rows->cells.length = 0;
    rows->cell_count = 0;
    do {
        while (*at == ' ' && separator != ' ')
            at++;
        if (*at == '"')
            at = add_quoted(&rows->cells, at + 1);
        if (at == NULL)
            return false;

        const char *end = strchrnul(at, separator);
        size_t length = (size_t)(end - at);

        while (length > 0 && (at[length - 1] == ' ' || at[length - 1] == '\t'))
            length--;
        text_add(&rows->cells, at, length);
        text_add(&rows->cells, "", 1);
        rows->cell_count++;
        at = end;
    } while (*at++ != '\0');
    return true;
}

/* A cell that a short row lacks is empty. */
static const char *cell_at(const Rows *rows, uint32_t column)
{
    const char *cell = rows->cells.chars;

    if (column >= rows->cell_count)
        return "";
    for (uint32_t i = 0; i < column; i++)
        cell += strlen(cell) + 1;
    return cell;
}

/* The first field that no cell names; NULL when all have their column. */
static const OrcaField *match_header(Rows *rows)
{
    for (uint32_t i = 0; i < rows->field_count; i++) {
        uint32_t column = 0;

        while (column < rows->cell_count &&
               strcasecmp(cell_at(rows, column), rows->fields[i].name) != 0)
            column++;
        if (column == rows->cell_count)
            return &rows->fields[i];
        rows->columns[i] = column;
    }
    return NULL;
}

/* The separator that cuts the line into most cells. */
static char guess_separator(Rows *rows, const char *line)
{
    char best = SEPARATORS[0];
    uint32_t most = 1;

    for (const char *separator = SEPARATORS; *separator != '\0'; separator++) {
        if (cut(rows, line, *separator) && rows->cell_count > most) {
            best = *separator;
            most = rows->cell_count;
        }
    }
    return best;
}

static void fail_for_header(const Rows *rows, OrcaOperator *op, const char *name)
{
    Text names = {0};

    text_add_string(&names, "");
    for (uint32_t i = 0; i < rows->field_count; i++) {
        text_add_string(&names, i > 0 ? ", " : "");
        text_add_string(&names, rows->fields[i].name);
    }
    orca_fail(op,
              "%s:1: no header has all of the columns %s; name the fields after the columns, or "
              "set header=\"false\" to take them in order",
              name, names.chars);
    free(names.chars);
}

/* Titles and comments may come first, and the header itself may be behind a '#'. */
static void seek_header(Rows *rows, OrcaOperator *op, const char *name, uint64_t number,
                        const char *line)
{
    line += strspn(line, "# ");
    rows->separator = rows->stated;
    if (rows->separator == '\0')
        rows->separator = guess_separator(rows, line);
    rows->wants_header = !cut(rows, line, rows->separator) || match_header(rows) != NULL;
    rows->header_width = rows->cell_count;
    if (rows->wants_header && number == MAX_TITLE_LINES)
        fail_for_header(rows, op, name);
}

/* ---- Tuples ---- */

static bool set_number(const Rows *rows, OrcaTuple *tuple, const OrcaField *field, const char *cell)
{
    char number[MAX_NUMBER_LENGTH];
    char *end = NULL;

    if (snprintf(number, sizeof number, "%s", cell) >= (int)sizeof number)
        return false;
    if (field->type == ORCA_FIELD_INT) {
        errno = 0;
        orca_set_int(tuple, field, strtoll(number, &end, 10));
        return end != number && (*end == '\0' || strcmp(end, ".0") == 0) && errno == 0;
    }

    /* Spreadsheets that write decimal commas separate columns with semicolons. */
    char *comma = rows->separator == ';' ? strchr(number, ',') : NULL;

    if (comma != NULL)
        *comma = '.';

    double value = strtod(number, &end);

    orca_set_real(tuple, field, number[0] == '\0' ? NAN : value);
    return *end == '\0';
}

static void refuse(Rows *rows, OrcaOperator *op, const char *name, const char *cause)
{
    *rows->bad_rows += 1;
    if (rows->strict) {
        orca_fail(op, "%s:%" PRIu64 ": %s; correct it, or set bad-rows=\"skip\"", name,
                  rows->row_line, cause);
    }
}

static bool fill(Rows *rows, OrcaOperator *op, const char *name, OrcaTuple *tuple)
{
    /* An unquoted separator in a cell has shifted all those after it. */
    if (rows->has_header && cell_at(rows, rows->header_width)[0] != '\0') {
        refuse(rows, op, name, "the row has more columns than the header");
        return false;
    }
    for (uint32_t i = 0; i < rows->field_count; i++) {
        const OrcaField *field = &rows->fields[i];
        const char *cell = cell_at(rows, rows->columns[i]);
        char cause[256];

        if (field->type == ORCA_FIELD_TEXT) {
            orca_set_text(op, tuple, field, cell);
        } else if (!set_number(rows, tuple, field, cell)) {
            snprintf(cause, sizeof cause, "%s is '%.64s', which is not a %s", field->name, cell,
                     field->type == ORCA_FIELD_INT ? "whole number" : "number");
            refuse(rows, op, name, cause);
            return false;
        }
    }
    return true;
}

static void emit_row(Rows *rows, OrcaOperator *op, const char *name, const char *text)
{
    OrcaTuple *tuple = orca_draft(op, 0, NULL);

    if (!rows->csv)
        orca_set_text(op, tuple, &rows->fields[0], text);
    else if (!fill(rows, op, name, tuple))
        return;
    tuple->serial = rows->serial++;
    tuple->key = tuple->serial;
    tuple->bytes = (uint32_t)strlen(text) + 1;
    orca_emit(op, 0, tuple);
}

static void take_csv(Rows *rows, OrcaOperator *op, const char *name, const char *line, bool emits)
{
    bool continues = rows->row.length > 0;

    if (rows->separator == '\0' || (rows->interleaved && rows->stated == '\0'))
        rows->separator = guess_separator(rows, line);
    text_add_string(&rows->row, continues ? "\n" : "");
    text_add_string(&rows->row, line);

    bool may_close = !continues || strchr(line, '"') != NULL;

    if (may_close && cut(rows, rows->row.chars, rows->separator)) {
        bool blank = rows->cells.length == rows->cell_count;

        if (emits && !blank)
            emit_row(rows, op, name, rows->row.chars);
        rows->row.length = 0;
    } else if (rows->interleaved || rows->row.length > MAX_ROW_LENGTH) {
        refuse(rows, op, name, "a quote is never closed");
        rows->row.length = 0;
    }
}

void rows_take(Rows *rows, OrcaOperator *op, const char *name, uint64_t number, const char *line,
               bool emits)
{
    *rows->lines += emits;
    if (rows->row.length == 0)
        rows->row_line = number;
    if (!rows->csv) {
        if (emits)
            emit_row(rows, op, name, line);
    } else if (rows->wants_header) {
        seek_header(rows, op, name, number, line);
    } else if (rows->row.length == 0 && line[0] == '#' && rows->has_comments) {
        *orca_metric(op, "comment_rows", ORCA_COUNTER) += emits;
    } else if (rows->row.length > 0 || line[0] != '\0') {
        take_csv(rows, op, name, line, emits);
    }
}

void rows_end(Rows *rows, OrcaOperator *op, const char *name)
{
    if (rows->row.length > 0)
        refuse(rows, op, name, "a quote is never closed");
    else if (rows->wants_header && rows->row_line > 0)
        fail_for_header(rows, op, name);
    rows->row_line = 0;
    start_text(rows);
}
