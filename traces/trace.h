/* A load trace: a file or a generated shape, after repairs and transformations.
 *
 * A Trace is immutable once open, so threads may share it. Its time starts at 0. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct Trace Trace;

/* The attributes of <trace>, without `name`; NULL-terminated. docs/traces.md explains them. */
const char *const *trace_option_names(void);

/* `options` is name, value, name, value, ..., NULL; a `name` option is ignored. A relative `file`
 * is found in `folder` (NULL: the current one). `where` is the "file:line" that errors in the
 * options name. Refuses a file that leaves a choice open, such as counts or rates. */
Trace *trace_open(const char *const *options, const char *folder, const char *where,
                  GError **error);
void trace_free(Trace *trace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Trace, trace_free)

/* With loop="true" the trace never ends, and length and total are those of one pass. */
gboolean trace_is_endless(const Trace *trace);
int64_t trace_length_ns(const Trace *trace);
double trace_total(const Trace *trace); /* tuples, after scaling */
double trace_peak_per_s(const Trace *trace);

/* The date of time 0, since 1970 in UTC; 0 if the trace has no dates, or is compressed. */
int64_t trace_date_ns(const Trace *trace);

/* The load as consecutive steps of constant rate, from time 0 with no holes. Event logs are
 * binned. */
typedef struct {
    int64_t start_ns;
    int64_t end_ns;
    double tuples;
    double tuples_before; /* in all earlier steps */
} TraceStep;

/* FALSE past the last step, after which the load is zero. */
gboolean trace_step(const Trace *trace, uint64_t index, TraceStep *step);

/* The index of the step that holds `time_ns`, or one that is past the last. */
uint64_t trace_step_index(const Trace *trace, int64_t time_ns);

/* A part of a series, as a trace that begins at 0. It is not for an event log. */
Trace *trace_slice(const Trace *trace, int64_t from_ns, int64_t length_ns);

typedef enum {
    TRACE_COUNTS, /* the number of tuples in each step is exact */
    TRACE_RATES,  /* it is the mean, under Poisson arrivals */
    TRACE_EVENTS, /* each row is a tuple */
} TraceKind;

TraceKind trace_kind(const Trace *trace);

typedef enum {
    TRACE_FIELD_INTEGER,
    TRACE_FIELD_REAL,
    TRACE_FIELD_TEXT,
} TraceFieldType;

typedef struct {
    const char *name; /* as in the file's header; "column3" without one */
    TraceFieldType type;
} TraceField;

/* The columns of an event log; other traces have none. */
const TraceField *trace_fields(const Trace *trace, uint32_t *count);

/* One row of an event log. It borrows from the trace. */
typedef struct {
    gboolean has_key;
    uint64_t key;       /* a whole number as it is; other text, hashed */
    int64_t size_bytes; /* -1 when not given */
    int64_t cost_ns;    /* -1 when not given */
    const char *cells;  /* for trace_row_values() */
} TraceRow;

typedef struct {
    const char *text; /* whatever the type; "" for an empty cell; lives as long as the trace */
    int64_t integer;  /* 0 for an empty cell */
    double real;      /* set for integers too; 0 for an empty cell */
} TraceValue;

/* Fills in one value for each of trace_fields(). */
void trace_row_values(const Trace *trace, const TraceRow *row, TraceValue *values);
