/* Splits records with libcsv, or several times faster where there is no quote to interpret. */
#include "traces/cells.h"

#include <csv.h>
#include <string.h>

struct CellSplitter {
    struct csv_parser parser;
    GString *text; /* the cells so far, each with its terminator */
    int count;
    gboolean skips_empty;
    gboolean row_ended;
};

CellSplitter *cell_splitter_new(void)
{
    CellSplitter *splitter = g_new0(CellSplitter, 1);

    csv_init(&splitter->parser, 0);
    splitter->text = g_string_new(NULL);
    return splitter;
}

void cell_splitter_free(CellSplitter *splitter)
{
    csv_free(&splitter->parser);
    g_string_free(splitter->text, TRUE);
    g_free(splitter);
}

static inline char *trim(char *start, char *end)
{
    while (start < end && (*start == ' ' || *start == '\t'))
        start++;
    while (end > start && (end[-1] == ' ' || end[-1] == '\t'))
        end--;
    *end = '\0';
    return start;
}

static void take_cell(void *cell, size_t length, void *data)
{
    CellSplitter *splitter = data;

    if (length == 0 && splitter->skips_empty)
        return;
    if (length > 0)
        g_string_append_len(splitter->text, cell, (gssize)length);
    g_string_append_c(splitter->text, '\0');
    splitter->count++;
}

static void take_row_end(G_GNUC_UNUSED int terminator, void *data)
{
    ((CellSplitter *)data)->row_ended = TRUE;
}

static int split_quoted(CellSplitter *splitter, char *line, size_t length, char separator,
                        char **cells, int limit)
{
    g_string_truncate(splitter->text, 0);
    splitter->count = 0;
    splitter->skips_empty = separator == ' ';
    splitter->row_ended = FALSE;
    csv_set_delim(&splitter->parser, (unsigned char)separator);
    csv_parse(&splitter->parser, line, length, take_cell, take_row_end, splitter);
    csv_parse(&splitter->parser, "\n", 1, take_cell, take_row_end, splitter);
    csv_fini(&splitter->parser, NULL, NULL, NULL);

    if (!splitter->row_ended)
        return CELLS_OPEN_QUOTE;
    if (splitter->count > limit || splitter->text->len > length + 1)
        return CELLS_TOO_MANY;

    memcpy(line, splitter->text->str, splitter->text->len);
    for (int i = 0; i < splitter->count; i++) {
        char *end = line + strlen(line);

        cells[i] = trim(line, end);
        line = end + 1;
    }
    return splitter->count;
}

int cell_splitter_split(CellSplitter *splitter, char *line, size_t length, char separator,
                        char **cells, int limit)
{
    char *line_end = line + length;
    int count = 0;

    if (memchr(line, '"', length) != NULL)
        return split_quoted(splitter, line, length, separator, cells, limit);

    for (char *start = line; start <= line_end;) {
        char *end = *start == separator ? start : strchrnul(start, separator);

        if (count == limit)
            return CELLS_TOO_MANY;
        cells[count] = trim(start, end);
        count += separator != ' ' || *cells[count] != '\0';
        start = end + 1;
    }
    return count;
}
