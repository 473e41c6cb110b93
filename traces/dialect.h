/* Works out from its first lines how a delimited file is laid out. */
#pragma once

#include "traces/cells.h"
#include "traces/table.h"

typedef struct {
    uint64_t first_line;       /* of data */
    int anchor;                /* a column that holds a time or a number in every row of data */
    gboolean starts_with_text; /* so a leading '#' may be data */
    uint64_t title_rows;
} Dialect;

/* Also sets the table's separator, names and `has_header`. Consumes lines of its input. */
gboolean dialect_detect(Table *table, CellSplitter *splitter, Dialect *dialect, GError **error);
