/* Numbers as people and dashboards write them: "1.234,5", "1.2 K", "30 req/s". */
#pragma once

#include <glib.h>

typedef enum {
    NUMBER_VALUE,
    NUMBER_RATE,    /* it had a unit such as "/min", and is now per second */
    NUMBER_MISSING, /* empty, NaN, infinite, "n/a" or a spreadsheet's error */
    NUMBER_TEXT,
} NumberKind;

/* `decimal_mark` is '.' or ','; the other one may group thousands. */
NumberKind number_parse(const char *text, char decimal_mark, double *value);

/* What a cell shows about its file's decimal mark. */
typedef enum {
    MARK_IS_POINT = 1 << 0,
    MARK_IS_COMMA = 1 << 1,
    MARK_LONE_POINT = 1 << 2, /* "1.234" fits both */
    MARK_LONE_COMMA = 1 << 3,
} MarkEvidence;

unsigned number_mark_evidence(const char *text);

/* Whether it is a number under either mark. */
gboolean number_is_plausible(const char *text);
