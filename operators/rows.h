/* Turns lines of text into tuples: each line as it is, or as CSV with a column per field. */
#pragma once

#include <orca/operator.h>

#include "text.h"

#define ROWS_FORMAT_PARAMS                                                                         \
    {"format", ORCA_PARAM_CHOICE, "auto", "auto is lines for the one field 'line', else csv",      \
     .choices = "auto,lines,csv"},                                                                 \
    {                                                                                              \
        "separator", ORCA_PARAM_TEXT, "", .help = "one character, or 'tab'"                        \
    }

typedef struct {
    const OrcaField *fields;
    uint32_t field_count;
    bool csv;
    bool has_header;   /* each file names its columns */
    bool has_comments; /* a row that begins with '#' is skipped */
    bool strict;       /* a bad row fails the operator */
    bool interleaved;  /* lines come from several senders, so a row cannot span them */
    char stated;       /* the separator that the user gave; or NUL */
    char separator;    /* NUL until it is known */
    bool wants_header; /* the present file's has not come yet */
    uint32_t header_width;
    uint32_t *columns; /* by field */
    Text row;          /* holds lines while a quote is open */
    uint64_t row_line;
    Text cells; /* each ends with NUL */
    uint32_t cell_count;
    uint64_t serial;
    double *lines;
    double *bad_rows;
} Rows;

/* Reads `format`, `separator` and `comments`. Set `has_header`, `strict` and `interleaved` before.
 */
void rows_open(Rows *rows, OrcaOperator *op);

/* Takes line `number` of the text called `name`. Unless `emits`, it only keeps its place. */
void rows_take(Rows *rows, OrcaOperator *op, const char *name, uint64_t number, const char *line,
               bool emits);

/* The text has ended: reports an open quote or a missing header, and gets ready for the next. */
void rows_end(Rows *rows, OrcaOperator *op, const char *name);
void rows_close(Rows *rows);

/* The `separator` setting, or NUL if there is none. */
char rows_separator(OrcaOperator *op);

/* What the `format` setting means for these fields. */
bool rows_are_csv(OrcaOperator *op, const OrcaField *fields);
