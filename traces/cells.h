/* Splits one record of delimited text into trimmed cells. */
#pragma once

#include <glib.h>

#define CELLS_OPEN_QUOTE (-1)
#define CELLS_TOO_MANY (-2)

typedef struct CellSplitter CellSplitter;

CellSplitter *cell_splitter_new(void);
void cell_splitter_free(CellSplitter *splitter);

/* Returns the number of cells, at most `limit`, or one of the codes above. A space as `separator`
 * stands for any run of blanks. Cells live in `line`, which is overwritten unless a quote is left
 * open. */
int cell_splitter_split(CellSplitter *splitter, char *line, size_t length, char separator,
                        char **cells, int limit);
