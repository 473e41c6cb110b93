/* Each cell ends in a comma, and the end of a row takes the last one back. */
#include "cli/csv.h"

#include <math.h>
#include <string.h>

void csv_text(GString *csv, const char *text)
{
    g_autoptr(GString) cell = g_string_new(text);

    if (cell->len > 0 && strchr("=+-@\t\r", cell->str[0]) != NULL)
        g_string_prepend_c(cell, '\'');
    if (strpbrk(cell->str, "\",;\r\n") != NULL) {
        g_string_replace(cell, "\"", "\"\"", 0);
        g_string_append_c(g_string_prepend_c(cell, '"'), '"');
    }
    g_string_append_c(g_string_append(csv, cell->str), ',');
}

void csv_number(GString *csv, double number)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];

    if (isfinite(number))
        g_string_append(csv, g_ascii_formatd(digits, sizeof digits, "%.15g", number));
    g_string_append_c(csv, ',');
}

void csv_end_row(GString *csv)
{
    csv->str[csv->len - 1] = '\n';
}
