/* Chooses the reader for a file, and finds columns by name. */
#include "traces/table.h"

#include "base/file.h"
#include "base/format.h"
#include "base/strv.h"
#include "base/suggest.h"

#include <glib/gstdio.h>
#include <stdio.h>
#include <string.h>

#define DATABASE_MAGIC "SQLite format 3"

typedef struct {
    const char *name;
    gboolean (*recognizes)(const char *start); /* or NULL */
    gboolean (*open)(Table *table, GError **error);
} Format;

/* Tried in this order, as far as "csv", which takes any file. The rest are other names for these.
 */
static const Format formats[] = {
    {"jsonl", table_is_json_lines, table_open_json_lines},
    {"json", table_is_json, table_open_json},
    {"weblog", table_is_web_log, table_open_web_log},
    {"log", table_is_plain_log, table_open_plain_log},
    {"csv", NULL, table_open_delimited},
    {"tsv", NULL, table_open_delimited},
    {"grafana", NULL, table_open_delimited},
    {"prometheus", NULL, table_open_json},
    {"cloudwatch", NULL, table_open_json},
};

static gboolean open_input(Table *table, GError **error)
{
    const char *path = table->context->path;

    input_free(table->input);
    table->input =
        input_open_as(table->converted_path != NULL ? table->converted_path : path, path, error);
    return table->input != NULL;
}

const char *table_skip_comments(const char *text)
{
    text += strspn(text, " \t\n");
    while (*text == '#' || g_str_has_prefix(text, "//") || g_str_has_prefix(text, "```")) {
        text += strcspn(text, "\n");
        text += strspn(text, " \t\n");
    }
    return text;
}

/* A log whose words were picked out as columns is still read as a table. */
static gboolean expects_columns(const TraceContext *context)
{
    for (const char *const *name = WORDS("time", "key", "size", "cost", "where"); *name != NULL;
         name++) {
        const char *value = context_text(context, *name);

        if (value != NULL && (g_str_has_prefix(value, "column") || g_ascii_isdigit(*value)))
            return TRUE;
    }
    return context_text(context, "separator") != NULL || context_text(context, "column") != NULL;
}

static gboolean open_text(Table *table, GError **error)
{
    const char *names[G_N_ELEMENTS(formats) + 1] = {0};
    int format = -1;

    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        names[i] = formats[i].name;
    if (!context_word(table->context, "format", names, &format, error) ||
        !context_forbid(table->context, WORDS("run"), "a file that is not a results database",
                        error))
        return FALSE;

    if (!open_input(table, error))
        return FALSE;

    const char *start = input_start(table->input);
    start += strspn(start, " \t\n");
    if (*start == '\0')
        return table_refuse(table, error, "the file is empty; export it again");
    if (context_text(table->context, "time-format") != NULL)
        return table_open_plain_log(table, error);
    if (format < 0 &&
        (g_str_has_prefix(start, "<?xml") || !g_ascii_strncasecmp(start, "<!doctype", 9)))
        return table_refuse(table, error,
                            "XML and HTML are not read; export CSV or JSON (in JMeter, set "
                            "jmeter.save.saveservice.output_format=csv)");
    for (int i = 0; format < 0; i++) {
        if (formats[i].open == table_open_plain_log &&
            (table->purpose != TABLE_FOR_LOAD || expects_columns(table->context)))
            continue;
        if (formats[i].recognizes == NULL || formats[i].recognizes(table_skip_comments(start)))
            format = i;
    }
    return formats[format].open(table, error);
}

static gboolean next_stored(Table *table, G_GNUC_UNUSED GError **error)
{
    size_t width = table->names->len;

    if (width == 0 || table->stored_next + width > table->stored_cells->len)
        return FALSE;
    memcpy(table->cells, table->stored_cells->pdata + table->stored_next, width * sizeof(char *));
    table->stored_next += width;
    if (table->stored_next / width <= table->stored_lines->len)
        table->line = g_array_index(table->stored_lines, unsigned, table->stored_next / width - 1);
    return TRUE;
}

Table *table_open(TraceContext *context, TablePurpose purpose, GError **error)
{
    g_autoptr(Table) table = g_new(Table, 1);
    char head[sizeof DATABASE_MAGIC + 1] = "";

    *table = (Table){
        .context = context,
        .purpose = purpose,
        .names = g_ptr_array_new_with_free_func(g_free),
        .has_header = TRUE,
        .cells = g_new0(char *, MAX_TABLE_COLUMNS + 1),
        .line = 1,
        .next = next_stored,
        .stored_text = g_string_chunk_new(1 << 16),
        .stored_cells = g_ptr_array_new(),
        .stored_lines = g_array_new(FALSE, FALSE, sizeof(unsigned)),
    };
    file_read_head(context->path, head, sizeof head);
    if (!context_word(context, "bad-rows", WORDS("fail", "skip"), &table->skips_bad_rows, error) ||
        !table_convert(table, head, error) ||
        !(strcmp(head, DATABASE_MAGIC) == 0 ? table_open_run : open_text)(table, error) ||
        !table_rewind(table, error))
        return NULL;
    return g_steal_pointer(&table);
}

void table_close(Table *table)
{
    if (table->free_state != NULL)
        table->free_state(table->state);
    input_free(table->input);
    if (table->converted_path != NULL)
        (void)g_unlink(table->converted_path);
    g_free(table->converted_path);
    g_free(table->first_problem);
    g_ptr_array_unref(table->names);
    g_ptr_array_unref(table->stored_cells);
    g_array_unref(table->stored_lines);
    g_string_chunk_free(table->stored_text);
    g_free(table->cells);
    g_free(table);
}

gboolean table_rewind(Table *table, GError **error)
{
    table->stored_next = 0;
    table->skipped_rows = 0;
    table->commented_rows = 0;
    table->repaired_rows = 0;
    table->untimed_lines = 0;
    table->rows = table->bad_rows = table->last_bad_row = 0;
    return table->next == next_stored || open_input(table, error);
}

gboolean table_next(Table *table, GError **error)
{
    do {
        table->rows++;
        if (table->next(table, error))
            return TRUE;
    } while (table_skips_row(table));

    table->rows--;
    if (2 * table->bad_rows > table->rows && error != NULL && *error == NULL)
        spyhop_bad_input(
            error,
            "%s: most rows are bad, which is too many to skip; check the columns, or correct %s",
            table->context->path, table->first_problem);
    return FALSE;
}

int table_find(const Table *table, const char *name)
{
    g_autofree char *wanted = g_strstrip(g_utf8_casefold(name, -1));
    guint64 number = 0;

    for (int column = 0; column < (int)table->names->len; column++) {
        g_autofree char *folded = g_utf8_casefold(table_name(table, column), -1);

        if (strcmp(folded, wanted) == 0)
            return column;
    }
    if (table->names->len > 0 &&
        g_ascii_string_to_unsigned(wanted, 10, 1, table->names->len, &number, NULL))
        return (int)number - 1;
    return -1;
}

/* "startedAt" and "Started at" are both started_at. */
static gboolean has_same_letters(const char *one, const char *other)
{
    for (;; one++, other++) {
        one += strspn(one, " _-()[]");
        other += strspn(other, " _-()[]");
        if (*one == '\0' || g_ascii_tolower(*one) != g_ascii_tolower(*other))
            return *one == *other;
    }
}

int table_find_any(const Table *table, const char *const *names)
{
    for (; *names != NULL; names++) {
        for (int column = 0; column < (int)table->names->len; column++) {
            if (has_same_letters(table_name(table, column), *names))
                return column;
        }
    }
    return -1;
}

gboolean table_require(const Table *table, const char *option, const char *name, int *column,
                       GError **error)
{
    *column = table_find(table, name);
    if (*column >= 0)
        return TRUE;

    g_autofree char *fix = suggest_fix(name, strv_of(table->names));
    return context_refuse(table->context, option, error, "'%s' has no column '%s'; %s",
                          table->context->path, name, fix);
}

gboolean table_option_column(const Table *table, const char *option, int *column, GError **error)
{
    const char *name = context_text(table->context, option);

    return name == NULL || table_require(table, option, name, column, error);
}

gboolean table_refuse(const Table *table, GError **error, const char *format, ...)
{
    gboolean is_record = table->next == next_stored && table->stored_next > 0 && table->line == 1;
    g_autofree char *message = FORMATTED(format);

    /* A cell that was cut to fit the message may end within a character. */
    g_autofree char *valid = g_utf8_make_valid(message, -1);
    g_autofree char *record =
        is_record ? g_strdup_printf("record %zu: ", table->stored_next / table->names->len) : NULL;
    gboolean may_be_log = table->purpose == TABLE_FOR_LOAD && table->separator != '\0' &&
                          (table->names->len == 0 || (!table->has_header && table->names->len > 3));
    return spyhop_bad_input(error, "%s:%" G_GUINT64_FORMAT ": %s%s%s", table->context->path,
                            table->line, is_record ? record : "", valid,
                            may_be_log ? "; if it is a log, state its time-format" : "");
}

gboolean table_bad_row(Table *table, GError **error, const char *format, ...)
{
    g_autofree char *message = FORMATTED(format);

    if (!table->skips_bad_rows)
        return table_refuse(table, error, "%s%s", message,
                            table->purpose != TABLE_FOR_DURATIONS ? ", or set bad-rows=\"skip\""
                                                                  : "");
    if (table->bad_rows == 0) {
        g_autofree char *cause = g_utf8_make_valid(message, (gssize)strcspn(message, ";"));

        g_free(table->first_problem);
        table->first_problem =
            g_strdup_printf("line %" G_GUINT64_FORMAT " (%s)", table->line, cause);
    }
    table->bad_rows += table->last_bad_row != table->rows;
    table->last_bad_row = table->rows;
    table->is_skipping = TRUE;
    return FALSE;
}

gboolean table_skips_row(Table *table)
{
    gboolean is_skipping = table->is_skipping;

    table->is_skipping = FALSE;
    return is_skipping;
}

void table_store(Table *table, const char *cell)
{
    g_ptr_array_add(table->stored_cells, g_string_chunk_insert(table->stored_text, cell));
}

void table_store_number(Table *table, double value)
{
    static const char *const precisions[] = {"%.15g", "%.16g", "%.17g"};
    char text[G_ASCII_DTOSTR_BUF_SIZE];

    /* The shortest that reads back: 1599658195.474 must not become 1599658195.4739999. */
    for (size_t i = 0; i < G_N_ELEMENTS(precisions); i++) {
        if (g_ascii_strtod(g_ascii_formatd(text, sizeof text, precisions[i], value), NULL) == value)
            break;
    }
    table_store(table, text);
}

void table_set_names(Table *table, const char *const *names)
{
    g_ptr_array_set_size(table->names, 0);
    for (; *names != NULL; names++)
        g_ptr_array_add(table->names, g_strdup(*names));
}
