/* Works out from its first lines how a delimited file is laid out. */
#pragma once

#include "traces/cells.h"
#include "traces/table.h"

typedef struct {
    uint64_t first_line; /* of data */
    int width;
    int anchor;                /* a column that holds a time or a number in every row of data */
    gboolean starts_with_text; /* so a leading '#' may be data */
    uint64_t title_rows;

    /* Where the header is a row of times: those, and how many columns of labels come first. */
    char **times;
    int label_count;
} Dialect;

/* Free `times` with g_strfreev(). Also sets the table's separator, names and `has_header`. Consumes
 * lines of its input. */
gboolean dialect_detect(Table *table, CellSplitter *splitter, Dialect *dialect, GError **error);

/* Whether the cell is a word like "Total". */
gboolean dialect_is_summary(const char *cell);
