/* Prints aligned tables, readable numbers and colour. */
#include "cli/table.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/each.h"
#include "base/format.h"

#define GAP 2
#define MIN_WRAPPED_WIDTH 10

typedef struct {
    Style style;
    GPtrArray *cells;
} Row;

struct Table {
    char *alignments;
    GArray *rows;
    GArray *widths; /* of guint, by column */
};

static const char *const escapes[] = {
    [STYLE_HEADING] = "\033[1m",
    [STYLE_GOOD] = "\033[32m",
    [STYLE_WARNING] = "\033[33m",
    [STYLE_BAD] = "\033[31m",
};

static gboolean uses_colour(void)
{
    const char *no_colour = g_getenv("NO_COLOR");
    return (no_colour == NULL || *no_colour == '\0') && g_strcmp0(g_getenv("TERM"), "dumb") != 0 &&
           isatty(STDOUT_FILENO);
}

void style_print(Style style, const char *format, ...)
{
    g_autofree char *text = FORMATTED(format);
    if (style != STYLE_PLAIN && uses_colour())
        printf("%s%s\033[0m", escapes[style], text);
    else
        fputs(text, stdout);
}

char *style_number(double number)
{
    if (isnan(number))
        return g_strdup("-");
    if (fabs(number) >= 1e18 || (fabs(number) < 1000 && number != floor(number)))
        return g_strdup_printf("%.4g", number);

    GString *text = g_string_new(NULL);
    g_string_printf(text, "%.0f", number + 0.0);
    gssize first_digit = number < 0 ? 1 : 0;
    for (gssize at = (gssize)text->len - 3; at > first_digit; at -= 3)
        g_string_insert_c(text, at, ',');
    return g_string_free(text, FALSE);
}

static guint width_of_character(gunichar character)
{
    return g_unichar_iszerowidth(character) ? 0 : g_unichar_iswide(character) ? 2 : 1;
}

static guint width_of(const char *text)
{
    guint width = 0;
    for (const char *at = text; *at != '\0'; at = g_utf8_next_char(at))
        width += width_of_character(g_utf8_get_char(at));
    return width;
}

Table *table_new(const char *alignments)
{
    Table *table = g_new(Table, 1);
    table->alignments = g_strdup(alignments);
    table->rows = g_array_new(FALSE, FALSE, sizeof(Row));
    table->widths = g_array_new(FALSE, TRUE, sizeof(guint));
    return table;
}

void table_free(Table *table)
{
    FOR_EACH_VALUE (const Row, row, table->rows)
        g_ptr_array_unref(row->cells);
    g_array_unref(table->rows);
    g_array_unref(table->widths);
    g_free(table->alignments);
    g_free(table);
}

void table_row(Table *table, Style style)
{
    Row row = {.style = style, .cells = g_ptr_array_new_with_free_func(g_free)};
    g_array_append_val(table->rows, row);
}

void table_cell(Table *table, const char *format, ...)
{
    g_autofree char *raw = FORMATTED(format);

    /* A name from a file must not move the cursor. */
    char *text = g_utf8_make_valid(raw, -1);
    for (char *at = text; *at != '\0'; at++) {
        if (g_ascii_iscntrl(*at))
            *at = ' ';
    }

    GPtrArray *cells = g_array_index(table->rows, Row, table->rows->len - 1).cells;
    g_ptr_array_add(cells, text);
    if (table->widths->len < cells->len)
        g_array_set_size(table->widths, cells->len);
    guint *width = &g_array_index(table->widths, guint, cells->len - 1);
    *width = MAX(*width, width_of(text));
}

void table_number(Table *table, double number)
{
    g_autofree char *text = style_number(number);
    table_cell(table, "%s", text);
}

void table_texts(Table *table, Style style, ...)
{
    va_list arguments;
    va_start(arguments, style);
    table_row(table, style);
    for (const char *text; (text = va_arg(arguments, const char *)) != NULL;)
        table_cell(table, "%s", text);
    va_end(arguments);
}

void table_fit(Table *table, guint max_width)
{
    size_t last_alignment = strlen(table->alignments) - 1;
    guint *widths = (guint *)(void *)table->widths->data;
    guint total = 0;

    for (guint column = 0; column < table->widths->len; column++)
        total += GAP + widths[column];
    for (; total > max_width; total--) {
        guint *widest = &(guint){MIN_WRAPPED_WIDTH};

        for (guint column = 0; column < table->widths->len; column++) {
            if (table->alignments[MIN(column, last_alignment)] == 'l' && widths[column] > *widest)
                widest = &widths[column];
        }
        (*widest)--;
    }
}

/* As much of the text as fits, up to a space if there is one. It moves `rest` past that. */
static char *take_line(const char **rest, guint width)
{
    const char *start = *rest;
    const char *end = start;
    const char *space = NULL;

    for (guint used = 0; *end != '\0'; end = g_utf8_next_char(end)) {
        space = *end == ' ' ? end : space;
        used += width_of_character(g_utf8_get_char(end));
        if (used > width)
            break;
    }
    end = *end != '\0' && space != NULL ? space : end;
    *rest = end + strspn(end, " ");
    return g_strndup(start, (gsize)(end - start));
}

static void print_row(const Table *table, const Row *row)
{
    size_t last_alignment = strlen(table->alignments) - 1;
    g_autofree const char **rests = g_memdup2(row->cells->pdata, row->cells->len * sizeof *rests);

    for (gboolean goes_on = TRUE; goes_on;) {
        g_autoptr(GString) line = g_string_new(NULL);

        goes_on = FALSE;
        for (guint column = 0; column < row->cells->len; column++) {
            guint width = g_array_index(table->widths, guint, column);
            g_autofree char *text = take_line(&rests[column], width);
            int padding = (int)(width - width_of(text));
            gboolean is_right = table->alignments[MIN(column, last_alignment)] == 'r';

            g_string_append_printf(line, "%*s%s%*s", GAP + (is_right ? padding : 0), "", text,
                                   is_right ? 0 : padding, "");
            goes_on |= *rests[column] != '\0';
        }
        style_print(row->style, "%s\n", g_strchomp(line->str));
    }
}

void table_print(const Table *table)
{
    FOR_EACH_VALUE (const Row, row, table->rows)
        print_row(table, row);
}
