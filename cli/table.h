/* Text for people: aligned tables, readable numbers, and colour on a terminal. */
#pragma once

#include <glib.h>

typedef enum {
    STYLE_PLAIN,
    STYLE_HEADING,
    STYLE_GOOD,
    STYLE_WARNING,
    STYLE_BAD,
} Style;

/* Prints to standard output; in colour only on a terminal, and never under NO_COLOR. */
void style_print(Style style, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* "1,522,111", "12.35" or "0.00417"; "-" for NaN. Free it with g_free(). */
char *style_number(double number);

typedef struct Table Table;

/* One letter per column, 'l' or 'r' for its alignment; the last stands for all further ones. */
Table *table_new(const char *alignments);
void table_free(Table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)

/* Starts a row with these texts, which end with NULL. */
void table_texts(Table *table, Style style, ...) G_GNUC_NULL_TERMINATED;
#define table_headings(table, ...) table_texts(table, STYLE_HEADING, __VA_ARGS__)

/* Starts a row, which the calls below fill from the left. */
void table_row(Table *table, Style style);
void table_cell(Table *table, const char *format, ...) G_GNUC_PRINTF(2, 3);
void table_number(Table *table, double number);

/* Once it is filled: narrows the widest columns that are aligned left, whose texts then wrap. */
void table_fit(Table *table, guint max_width);

/* To standard output, indented by two spaces. */
void table_print(const Table *table);
