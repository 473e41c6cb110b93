/* Writes CSV that a spreadsheet opens as data. */
#pragma once

#include <glib.h>

/* NULL is an empty cell. Text that would be read as a formula gets a leading apostrophe. */
void csv_text(GString *csv, const char *text);

/* One that is not finite is an empty cell. */
void csv_number(GString *csv, double number);
void csv_end_row(GString *csv);
