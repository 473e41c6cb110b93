/* SPDX-License-Identifier: MIT
 *
 * Write an operator: a table of callbacks that runs unchanged in simulation and for real.
 *
 * Each replica has its own OrcaOperator, and its callbacks never overlap. An operator owns no
 * thread, clock, global variable or blocking call; it asks the host for time, random numbers and
 * I/O. Call the functions below only from inside a callback. Pointers that the host passes in are
 * borrowed until the callback returns. */
#ifndef ORCA_OPERATOR_H
#define ORCA_OPERATOR_H

#include <stdarg.h>
#include <string.h>

#include "plugin.h"

/* ---- Tuples ---- */

typedef enum {
    ORCA_FIELD_INT,
    ORCA_FIELD_REAL,
    ORCA_FIELD_TEXT,
} OrcaFieldType;

/* This header is followed by one 8-byte slot per field, then by the text of text fields. */
typedef struct {
    int64_t due_ns;  /* when its source should have sent it; latency and windows count from here */
    uint64_t key;    /* decides the replica where tuples are routed by key */
    uint64_t serial; /* its place in its source's log; the same in every world */
    uint32_t bytes;  /* its size on the network */
    uint32_t length; /* its size in memory, header included; a multiple of 8 */
} OrcaTuple;

_Static_assert(sizeof(OrcaTuple) == 32, "plugin ABI");

typedef union {
    int64_t integer;
    double real;
    struct {
        uint32_t offset; /* from the start of the tuple */
        uint32_t length; /* without the NUL that follows */
    } text;
} OrcaSlot;

/* A field of the tuples on one port. */
typedef struct {
    const char *name;
    OrcaFieldType type;
    uint32_t index;
} OrcaField;

static inline const OrcaSlot *orca_slot(const OrcaTuple *tuple, const OrcaField *field)
{
    return (const OrcaSlot *)(tuple + 1) + field->index;
}

/* Of an int field. */
static inline int64_t orca_get_int(const OrcaTuple *tuple, const OrcaField *field)
{
    return orca_slot(tuple, field)->integer;
}

/* Of a real or an int field. */
static inline double orca_get_real(const OrcaTuple *tuple, const OrcaField *field)
{
    const OrcaSlot *slot = orca_slot(tuple, field);

    return field->type == ORCA_FIELD_INT ? (double)slot->integer : slot->real;
}

/* Of a text field. */
static inline const char *orca_get_text(const OrcaTuple *tuple, const OrcaField *field)
{
    return (const char *)tuple + orca_slot(tuple, field)->text.offset;
}

/* ---- Input and output ---- */

/* Relative paths are in the run's working folder. */
typedef enum {
    ORCA_IO_READ,    /* a file: one DATA per line, then END */
    ORCA_IO_SCAN,    /* a folder: one DATA per line of each file that is or appears in it */
    ORCA_IO_LISTEN,  /* "[address:]port", loopback by default: one DATA per line received */
    ORCA_IO_APPEND,  /* a file: each write is added to it */
    ORCA_IO_REPLACE, /* a file: each write atomically becomes its whole content */
    ORCA_IO_CONNECT, /* "host:port": each write is sent */
    ORCA_IO_STORE,   /* a SQLite file: each query gives one DATA per row, then END */
    ORCA_IO_TABLE,   /* as APPEND, but the first write is a heading, kept only in an empty file */
} OrcaIoKind;

typedef enum {
    ORCA_IO_DATA,
    ORCA_IO_END,
    ORCA_IO_ERROR, /* the one value says what went wrong */
} OrcaIoStatus;

typedef struct {
    OrcaIoStatus status;
    uint32_t channel;
    uint64_t tag; /* the query's; for a line, its number in its file or connection, from 1 */
    uint32_t count;
    const char *const *values; /* a line (SCAN: then its file's name), or a row, NULLs included */
} OrcaIoEvent;

/* ---- The operator and its host ---- */

typedef struct OrcaOperatorHost OrcaOperatorHost;

typedef struct {
    const OrcaOperatorHost *host;
    void *state; /* `state_size` bytes, zeroed before open() */
} OrcaOperator;

typedef enum {
    ORCA_ROLE_TRANSFORM, /* inputs and outputs */
    ORCA_ROLE_SOURCE,    /* process() gets each tuple of its `rate` or `trace` */
    ORCA_ROLE_READER,    /* no input: emits from timer() or io() */
    ORCA_ROLE_SINK,      /* no output: what it takes counts as delivered */
} OrcaRole;

typedef enum {
    /* It keeps state per key, so its replicas are always fed by key. */
    ORCA_KEYED = 1 << 0,
    /* Its output has the input's fields, followed by `fields`. */
    ORCA_EXTENDS = 1 << 1,
} OrcaOperatorFlags;

typedef struct OrcaFlow OrcaFlow;

/* A question to one replica from an engine that moves rates, not tuples, and the answer. */
struct OrcaFlow {
    uint32_t size;
    double in_per_s;
    double taken; /* tuples since the last question: what counters are to be moved on by */

    /* Sets `selectivity` and `shed_share` to what process() does to example tuples in the
     * operator's present shared state. False, and changes nothing, if there are none. */
    bool (*try_examples)(OrcaOperator *op, OrcaFlow *flow);
    /* How many different keys to expect among so many of this replica's tuples. */
    double (*distinct_keys)(OrcaOperator *op, double tuples);

    double *selectivity; /* by output port; they begin as equal parts of the declared one */
    double shed_share;
    double delay_s;  /* how late its results are, apart from `cost` and `wait` */
    bool aggregates; /* it keeps its input and makes results, whose number depends on `in_per_s` */

    /* Not in 0.1.0; check `size`. If it aggregates windows of due time, they end at the multiples
     * of this. `in_per_s` is then per second of due time, which a backlog does not change. */
    int64_t period_ns;
    /* The chance that there is any input in a span in which so many tuples are expected. */
    double (*any_input)(OrcaOperator *op, double tuples);
    double idle_s; /* a silence of one to two of these closes its windows; 0 for never */
};

/* Every callback may be NULL. */
struct OrcaOperatorKind {
    uint32_t size; /* sizeof(OrcaOperatorKind) */
    OrcaRole role;
    const char *name; /* what a scenario writes as `kind` */
    const char *summary;
    const OrcaParam *params;
    uint32_t flags;
    uint32_t outputs;   /* output ports, unless the scenario states `outputs`; 0 means 1 */
    const char *fields; /* of its output: "symbol:text,price:real". NULL: those of its input */
    size_t state_size;

    /* Look up parameters, fields and metrics here. It also runs once before the run, without I/O,
     * so that orca_fail() reports a bad setting as bad input. */
    void (*open)(OrcaOperator *op);
    void (*process)(OrcaOperator *op, uint32_t port, const OrcaTuple *tuple);
    void (*timer)(OrcaOperator *op, uint32_t timer);
    void (*io)(OrcaOperator *op, const OrcaIoEvent *event);

    /* A policy's control command. Returns false to refuse it. */
    bool (*control)(OrcaOperator *op, const char *command, const char *argument);

    /* Every input has ended. Emit what is left; the host then sends the final punctuation. */
    void (*finish)(OrcaOperator *op);

    /* save() writes all state with orca_save() and orca_save_shared(), and changes none of it.
     * restore() gets each piece back after open(), possibly in another replica; `key` is NULL for
     * a shared piece. Timers are not saved: set them again. */
    void (*save)(OrcaOperator *op);
    void (*restore)(OrcaOperator *op, const uint64_t *key, const void *data, size_t size);

    /* Frees what open() allocated. It may not call the host. */
    void (*close)(OrcaOperator *op);

    /* Stands in for process(), timer() and io() in the flow engine: answers for the stream as a
     * whole, and updates the metrics that `flow_metrics` lists, as in "share,shed_tuples". It is
     * asked again after control(). Without it, the declared selectivity is used. */
    void (*flow)(OrcaOperator *op, OrcaFlow *flow);
    const char *flow_metrics;
};

/* Once per library: ORCA_OPERATORS(&first_kind, &second_kind); */
#define ORCA_OPERATORS(...)                                                                        \
    static const OrcaOperatorKind *const orca_plugin_operators[] = {__VA_ARGS__, NULL};            \
    ORCA_EXPORT const OrcaPlugin orca_plugin = {sizeof(OrcaPlugin), ORCA_ABI, NULL,                \
                                                orca_plugin_operators}

typedef enum {
    ORCA_INPUT,
    ORCA_OUTPUT,
} OrcaSide;

typedef enum {
    ORCA_COUNTER, /* only grows, so policies can ask for its rate */
    ORCA_GAUGE,
} OrcaMetricType;

typedef struct {
    const char *job;
    const char *name;
    uint32_t replica;
    uint32_t parallelism;
    uint32_t inputs;
    uint32_t outputs;
} OrcaOperatorInfo;

typedef struct OrcaCondition OrcaCondition;

/* The host is the engine that runs the operator, not a machine. Use the functions that follow,
 * which say what each member does. */
struct OrcaOperatorHost {
    uint32_t size;
    void (*emit)(OrcaOperator *op, uint32_t port, const OrcaTuple *tuple);
    void (*shed)(OrcaOperator *op);
    OrcaTuple *(*draft)(OrcaOperator *op, uint32_t port, const OrcaTuple *origin);
    void (*set_text)(OrcaOperator *op, OrcaTuple *draft, const OrcaField *field, const char *text,
                     size_t length);
    const OrcaField *(*fields)(OrcaOperator *op, OrcaSide side, uint32_t port);
    const OrcaField *(*field)(OrcaOperator *op, OrcaSide side, uint32_t port, const char *name,
                              OrcaFieldType type);
    const OrcaOperatorInfo *(*info)(OrcaOperator *op);
    const OrcaValue *(*param)(OrcaOperator *op, const char *name);
    int64_t (*now)(OrcaOperator *op);
    void (*set_timer)(OrcaOperator *op, uint32_t timer, int64_t at_ns);
    double (*random)(OrcaOperator *op);
    double *(*metric)(OrcaOperator *op, const char *name, OrcaMetricType type);
    OrcaCondition *(*condition)(OrcaOperator *op, const char *text, const char **problem);
    bool (*test)(const OrcaCondition *condition, const OrcaTuple *tuple);
    void (*save)(OrcaOperator *op, const uint64_t *key, const void *data, size_t size);
    uint32_t (*io_open)(OrcaOperator *op, OrcaIoKind kind, const char *target);
    void (*io_write)(OrcaOperator *op, uint32_t channel, const void *data, size_t size);
    void (*io_query)(OrcaOperator *op, uint32_t channel, uint64_t tag, const char *sql,
                     const char *const *arguments, uint32_t count);
    void (*end)(OrcaOperator *op);
    void (*fail)(OrcaOperator *op, const char *format, va_list arguments);
};

/* Sends a tuple that has the port's fields. Never blocks. Borrows `tuple` until it returns. */
static inline void orca_emit(OrcaOperator *op, uint32_t port, const OrcaTuple *tuple)
{
    op->host->emit(op, port, tuple);
}

/* Counts the tuple in process() as shed. One that is simply not passed on counts as filtered. */
static inline void orca_shed(OrcaOperator *op)
{
    op->host->shed(op);
}

/* Starts a tuple for an output port, valid until this operator's next draft. It has the header of
 * `origin`, the tuple in process(), and those of its fields that the port has too. With a NULL
 * `origin` it is due now and its fields are empty. */
static inline OrcaTuple *orca_draft(OrcaOperator *op, uint32_t port, const OrcaTuple *origin)
{
    return op->host->draft(op, port, origin);
}

static inline void orca_set_int(OrcaTuple *draft, const OrcaField *field, int64_t value)
{
    ((OrcaSlot *)(draft + 1))[field->index].integer = value;
}

static inline void orca_set_real(OrcaTuple *draft, const OrcaField *field, double value)
{
    ((OrcaSlot *)(draft + 1))[field->index].real = value;
}

/* Copies `text`. A tuple that grows past 1 MiB fails the PE. */
static inline void orca_set_text(OrcaOperator *op, OrcaTuple *draft, const OrcaField *field,
                                 const char *text)
{
    op->host->set_text(op, draft, field, text, strlen(text));
}

/* All fields of a port, ending with one whose name is NULL. Valid until close(). */
static inline const OrcaField *orca_fields(OrcaOperator *op, OrcaSide side, uint32_t port)
{
    return op->host->fields(op, side, port);
}

/* One field, valid until close(). If the port has none of this name and type (an int input passes
 * for a real), the operator fails with a message that says so, and the result is NULL. */
static inline const OrcaField *orca_field(OrcaOperator *op, OrcaSide side, uint32_t port,
                                          const char *name, OrcaFieldType type)
{
    return op->host->field(op, side, port, name, type);
}

/* Valid until close(). */
static inline const OrcaOperatorInfo *orca_operator_info(OrcaOperator *op)
{
    return op->host->info(op);
}

/* One of the kind's `params`. Valid until close(). */
static inline const OrcaValue *orca_operator_param(OrcaOperator *op, const char *name)
{
    return op->host->param(op, name);
}

static inline int64_t orca_operator_now(OrcaOperator *op)
{
    return op->host->now(op);
}

/* Calls timer() once, at `at_ns` or as soon after as the replica is free. Setting the same timer
 * again moves it; a negative time cancels it. */
static inline void orca_set_timer(OrcaOperator *op, uint32_t timer, int64_t at_ns)
{
    op->host->set_timer(op, timer, at_ns);
}

/* In [0, 1), from this replica's own stream of the run's seed. */
static inline double orca_operator_random(OrcaOperator *op)
{
    return op->host->random(op);
}

/* Creates or finds a metric, at any time. Write to the result, which is valid until close(). A
 * counter starts at zero; a gauge is missing until it is set, and while it is NaN. */
static inline double *orca_metric(OrcaOperator *op, const char *name, OrcaMetricType type)
{
    return op->host->metric(op, name, type);
}

/* Compiles a condition over the fields of input port 0, `key` and `serial`, such as
 * `price > 10 && symbol in ["A", "B"]`. Valid until close(). Returns NULL, and says why in
 * `problem`, if it cannot. */
static inline OrcaCondition *orca_condition(OrcaOperator *op, const char *text,
                                            const char **problem)
{
    return op->host->condition(op, text, problem);
}

static inline bool orca_test(OrcaOperator *op, const OrcaCondition *condition,
                             const OrcaTuple *tuple)
{
    return op->host->test(condition, tuple);
}

/* In save(): state that follows `key` to whichever replica owns it next. */
static inline void orca_save(OrcaOperator *op, uint64_t key, const void *data, size_t size)
{
    op->host->save(op, &key, data, size);
}

/* In save(): state that is the same in all replicas, such as a setting changed by control(). */
static inline void orca_save_shared(OrcaOperator *op, const void *data, size_t size)
{
    op->host->save(op, NULL, data, size);
}

/* Returns a channel. What it reads, and any error, arrives in io() when the replica is free. */
static inline uint32_t orca_io_open(OrcaOperator *op, OrcaIoKind kind, const char *target)
{
    return op->host->io_open(op, kind, target);
}

/* Copies `data`. */
static inline void orca_io_write(OrcaOperator *op, uint32_t channel, const void *data, size_t size)
{
    op->host->io_write(op, channel, data, size);
}

/* Runs one statement on a store, with `arguments` bound to its placeholders. A replica's queries
 * run in order. */
static inline void orca_io_query(OrcaOperator *op, uint32_t channel, uint64_t tag, const char *sql,
                                 const char *const *arguments, uint32_t count)
{
    op->host->io_query(op, channel, tag, sql, arguments, count);
}

/* A reader has nothing more to emit: the host sends the final punctuation. */
static inline void orca_end(OrcaOperator *op)
{
    op->host->end(op);
}

/* Fails the PE when the callback returns. Word it as "cause; fix". */
static inline ORCA_PRINTF(2, 3) void orca_fail(OrcaOperator *op, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    op->host->fail(op, format, arguments);
    va_end(arguments);
}

#endif
