/* Any trace file as rows of text cells under named columns. Each format is a reader behind it. */
#pragma once

#include "traces/context.h"
#include "traces/input.h"

#define MAX_TABLE_COLUMNS 4096

typedef struct Table Table;

typedef enum {
    TABLE_FOR_LOAD,
    TABLE_FOR_FAILURES,
    TABLE_FOR_DURATIONS,
} TablePurpose;

struct Table {
    TraceContext *context;
    TablePurpose purpose;
    const char *format;
    GPtrArray *names; /* of char *, one for each column */
    gboolean has_header;
    const char *implied_values;  /* the `values` option that the format implies, if any */
    gboolean repeats_are_copies; /* pages of one reply overlap */
    gboolean lacks_page;         /* every page so far announces another */
    gboolean times_are_columns;  /* in the file; here each of its cells is a row */
    gboolean skips_bad_rows;
    char separator;

    /* The current row: a trimmed cell for each column, valid until the next row. */
    char **cells;
    uint64_t line;
    uint64_t skipped_rows;   /* titles, totals and repeated headers */
    uint64_t commented_rows; /* comments that look like data */
    uint64_t repaired_rows;
    uint64_t untimed_lines; /* of a log */
    uint64_t rows;
    uint64_t bad_rows; /* that were skipped */
    uint64_t last_bad_row;
    char *first_problem;
    gboolean is_skipping;

    /* For the readers. */
    Input *input;
    char *converted_path; /* of a temporary file that is read instead; or NULL */
    gboolean (*next)(Table *table, GError **error);
    void *state;
    GDestroyNotify free_state;
    GStringChunk *stored_text;
    GPtrArray *stored_cells;
    GArray *stored_lines; /* of unsigned, for each row, if the file has lines */
    size_t stored_next;
};

/* Detects the format from the content, unless the `format` option gives it. */
Table *table_open(TraceContext *context, TablePurpose purpose, GError **error);
void table_close(Table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_close)

/* FALSE at the end, or with `error` set. */
gboolean table_next(Table *table, GError **error);

gboolean table_rewind(Table *table, GError **error);

static inline const char *table_name(const Table *table, int column)
{
    return table->names->pdata[column];
}

/* The column with this name in any letter case, or this number counted from 1; -1 if none. */
int table_find(const Table *table, const char *name);

/* The first of `names` that is a column, however its words are joined; -1 if none. */
int table_find_any(const Table *table, const char *const *names);

/* Finds the column called `name`, or sets an error about `option`. */
gboolean table_require(const Table *table, const char *option, const char *name, int *column,
                       GError **error);

/* Finds the column that `option` names; leaves `column` alone when the option is absent. */
gboolean table_option_column(const Table *table, const char *option, int *column, GError **error);

/* Sets an error at the current row. Returns FALSE. */
gboolean table_refuse(const Table *table, GError **error, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* The same for a problem that spoils only this row. Under bad-rows="skip" it sets no error but
 * counts the row, and table_skips_row() then says so, once. */
gboolean table_bad_row(Table *table, GError **error, const char *format, ...) G_GNUC_PRINTF(3, 4);
gboolean table_skips_row(Table *table);

/* For readers of whole documents, which keep their rows in memory: appends a cell. */
void table_store(Table *table, const char *cell);
void table_store_number(Table *table, double value);
void table_set_names(Table *table, const char *const *names);

/* The readers. Each sets `format`, `names` and, unless it stores its rows, `next`. */
gboolean table_open_delimited(Table *table, GError **error);
gboolean table_open_json(Table *table, GError **error);
gboolean table_open_json_lines(Table *table, GError **error);
gboolean table_open_web_log(Table *table, GError **error);
gboolean table_open_plain_log(Table *table, GError **error);
gboolean table_open_run(Table *table, GError **error);

/* Sets `converted_path` if the file's first bytes, `head`, are those of xlsx or Parquet. */
gboolean table_convert(Table *table, const char *head, GError **error);

/* Moves past blank lines, comments and the fences of a code block. */
const char *table_skip_comments(const char *text);

gboolean table_is_json(const char *start);
gboolean table_is_json_lines(const char *start);
gboolean table_is_web_log(const char *start);
gboolean table_is_plain_log(const char *start);
