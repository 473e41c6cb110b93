/* StoreSource and StoreSink: tuples from and to a SQLite file that jobs share. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "kinds.h"

#define MAX_VALUES 64

enum {
    SETUP,
    STATEMENT
};

typedef struct {
    uint32_t channel;
    const char *sql;
    uint32_t value_count;
    const OrcaField *values[MAX_VALUES];
    uint64_t rows;    /* that the source's query has given */
    uint64_t emitted; /* before a restart */
} Store;

static void open_store(OrcaOperator *op)
{
    Store *store = op->state;
    const char *setup = orca_operator_param(op, "setup")->text;

    store->sql = orca_operator_param(op, "sql")->text;
    store->channel = orca_io_open(op, ORCA_IO_STORE, orca_operator_param(op, "store")->text);
    if (setup[0] != '\0')
        orca_io_query(op, store->channel, SETUP, setup, NULL, 0);
}

/* ---- StoreSource ---- */

static void open_source(OrcaOperator *op)
{
    const Store *store = op->state;

    if (orca_operator_info(op)->replica > 0) {
        orca_end(op);
        return;
    }
    open_store(op);
    orca_io_query(op, store->channel, STATEMENT, store->sql, NULL, 0);
}

/* False if the value does not fit the field. */
static bool set_field(OrcaOperator *op, OrcaTuple *tuple, const OrcaField *field, const char *value)
{
    char *end = NULL;

    if (field->type == ORCA_FIELD_TEXT) {
        orca_set_text(op, tuple, field, value != NULL ? value : "");
        return true;
    }
    if (field->type == ORCA_FIELD_REAL) {
        orca_set_real(tuple, field, value != NULL ? strtod(value, &end) : NAN);
        return value == NULL || (end != value && *end == '\0');
    }
    orca_set_int(tuple, field, value != NULL ? strtoll(value, &end, 10) : 0);
    return value != NULL && end != value && *end == '\0';
}

static void emit_row(OrcaOperator *op, const OrcaIoEvent *event, uint64_t serial)
{
    OrcaTuple *tuple = orca_draft(op, 0, NULL);

    for (const OrcaField *field = orca_fields(op, ORCA_OUTPUT, 0); field->name != NULL; field++) {
        if (field->index >= event->count ||
            !set_field(op, tuple, field, event->values[field->index])) {
            orca_fail(op,
                      "row %" PRIu64 " has nothing that fits the field '%s'; select one column "
                      "per field, in order",
                      serial + 1, field->name);
            return;
        }
    }
    tuple->serial = serial;
    tuple->key = serial;
    orca_emit(op, 0, tuple);
}

static void take_row(OrcaOperator *op, const OrcaIoEvent *event)
{
    Store *store = op->state;

    if (event->status == ORCA_IO_ERROR)
        orca_fail(op, "%s", event->values[0]);
    else if (event->tag == STATEMENT && event->status == ORCA_IO_END)
        orca_end(op);
    else if (event->tag == STATEMENT && store->rows++ >= store->emitted)
        emit_row(op, event, store->emitted++);
}

/* Replica 0, which reads, always owns key 0. */
static void save(OrcaOperator *op)
{
    const Store *store = op->state;

    if (store->emitted > 0)
        orca_save(op, 0, &store->emitted, sizeof store->emitted);
}

static void restore(OrcaOperator *op, const uint64_t *key, const void *data, size_t size)
{
    Store *store = op->state;

    if (key != NULL && size == sizeof store->emitted)
        memcpy(&store->emitted, data, size);
}

/* ---- StoreSink ---- */

static void open_sink(OrcaOperator *op)
{
    Store *store = op->state;
    const char *name = orca_operator_param(op, "values")->text;

    if (orca_operator_info(op)->inputs > 1) {
        orca_fail(op, "it has one input port; separate its inputs with spaces");
        return;
    }
    while (*(name += strspn(name, ", ")) != '\0') {
        size_t length = strcspn(name, ", ");
        const OrcaField *field = orca_fields(op, ORCA_INPUT, 0);

        while (field->name != NULL &&
               (strlen(field->name) != length || strncmp(field->name, name, length) != 0))
            field++;
        if (field->name == NULL || store->value_count == MAX_VALUES) {
            orca_fail(op, "'%.*s' cannot be a value; list up to %d fields of its input",
                      (int)length, name, MAX_VALUES);
            return;
        }
        store->values[store->value_count++] = field;
        name += length;
    }
    open_store(op);
}

static void process(OrcaOperator *op, uint32_t port, const OrcaTuple *tuple)
{
    const Store *store = op->state;
    const char *arguments[MAX_VALUES];
    char digits[MAX_VALUES][32];

    (void)port;
    for (uint32_t i = 0; i < store->value_count; i++) {
        const OrcaField *field = store->values[i];

        arguments[i] = digits[i];
        if (field->type == ORCA_FIELD_TEXT)
            arguments[i] = orca_get_text(tuple, field);
        else if (field->type == ORCA_FIELD_INT)
            snprintf(digits[i], sizeof digits[i], "%" PRId64, orca_get_int(tuple, field));
        else if (isnan(orca_get_real(tuple, field)))
            arguments[i] = NULL;
        else
            snprintf(digits[i], sizeof digits[i], "%.17g", orca_get_real(tuple, field));
    }
    orca_io_query(op, store->channel, STATEMENT, store->sql, arguments, store->value_count);
}

/* With RETURNING, a statement can count what it really changed. */
static void count_row(OrcaOperator *op, const OrcaIoEvent *event)
{
    if (event->status == ORCA_IO_ERROR)
        orca_fail(op, "%s", event->values[0]);
    else if (event->tag == STATEMENT && event->count > 0 && event->values[0] != NULL)
        *orca_metric(op, event->values[0], ORCA_COUNTER) += 1;
}

static const OrcaParam source_params[] = {
    {"store", ORCA_PARAM_TEXT, NULL, .help = "absolute, or in the run's working folder"},
    {"setup", ORCA_PARAM_TEXT, "", .help = "a statement to run first, such as CREATE TABLE"},
    {"sql", ORCA_PARAM_TEXT, NULL, .help = "a query with one column per field"},
    {0},
};

static const OrcaParam sink_params[] = {
    {"store", ORCA_PARAM_TEXT, NULL, .help = "absolute, or in the run's working folder"},
    {"setup", ORCA_PARAM_TEXT, "", .help = "a statement to run first, such as CREATE TABLE"},
    {"sql", ORCA_PARAM_TEXT, NULL, .help = "the statement to run for each tuple"},
    {"values", ORCA_PARAM_TEXT, "", .help = "the fields for its placeholders, in order"},
    {0},
};

const OrcaOperatorKind store_source_kind = {
    .size = sizeof(OrcaOperatorKind),
    .role = ORCA_ROLE_READER,
    .name = "StoreSource",
    .summary = "Reads the rows of a query on a SQLite file, then ends",
    .params = source_params,
    .fields = "value:text",
    .state_size = sizeof(Store),
    .open = open_source,
    .io = take_row,
    .save = save,
    .restore = restore,
};

const OrcaOperatorKind store_sink_kind = {
    .size = sizeof(OrcaOperatorKind),
    .role = ORCA_ROLE_SINK,
    .name = "StoreSink",
    .summary = "Runs a statement on a SQLite file for each tuple",
    .params = sink_params,
    .state_size = sizeof(Store),
    .open = open_sink,
    .process = process,
    .io = count_row,
};
