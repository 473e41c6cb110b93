/* FileSink and TcpSink: a line or a CSV row per tuple. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "kinds.h"
#include "rows.h"

typedef struct {
    const OrcaField *fields;
    uint32_t channel;
    bool csv;
    char separator[2];
    Text line;
    double *written_bytes;
} Writer;

/* Quotes whatever a reader would otherwise cut, trim or take for a comment. */
static void add_text(Writer *writer, const char *text)
{
    size_t length = strlen(text);
    bool quoted = strpbrk(text, "\"\r\n") != NULL || strchr(text, writer->separator[0]) != NULL ||
                  (length > 0 && (strchr(" #", text[0]) || strchr(" \t", text[length - 1])));

    if (!writer->csv || !quoted) {
        text_add(&writer->line, text, length);
        return;
    }
    text_add_string(&writer->line, "\"");
    for (; *text != '\0'; text++) {
        text_add(&writer->line, text, 1);
        text_add(&writer->line, text, *text == '"');
    }
    text_add_string(&writer->line, "\"");
}

static void add_integer(Writer *writer, int64_t value)
{
    char digits[32];

    snprintf(digits, sizeof digits, "%" PRId64, value);
    text_add_string(&writer->line, digits);
}

/* 0.1 stays "0.1", and every number reads back as itself. NaN is an empty cell. */
static void add_real(Writer *writer, double value)
{
    char digits[32];

    if (isnan(value))
        return;
    snprintf(digits, sizeof digits, "%.15g", value);
    if (strtod(digits, NULL) != value)
        snprintf(digits, sizeof digits, "%.17g", value);
    text_add_string(&writer->line, digits);
}

static void send_line(OrcaOperator *op)
{
    Writer *writer = op->state;

    text_add_string(&writer->line, "\n");
    orca_io_write(op, writer->channel, writer->line.chars, writer->line.length);
    writer->line.length = 0;
}

static void process(OrcaOperator *op, uint32_t port, const OrcaTuple *tuple)
{
    Writer *writer = op->state;

    (void)port;
    if (writer->fields[0].name == NULL) {
        add_integer(writer, (int64_t)tuple->serial);
        text_add_string(&writer->line, writer->separator);
        add_integer(writer, (int64_t)tuple->key);
    }
    for (const OrcaField *field = writer->fields; field->name != NULL; field++) {
        text_add_string(&writer->line, field != writer->fields ? writer->separator : "");
        if (field->type == ORCA_FIELD_TEXT)
            add_text(writer, orca_get_text(tuple, field));
        else if (field->type == ORCA_FIELD_INT)
            add_integer(writer, orca_get_int(tuple, field));
        else
            add_real(writer, orca_get_real(tuple, field));
    }
    *writer->written_bytes += (double)writer->line.length + 1;
    send_line(op);
}

static void send_header(OrcaOperator *op)
{
    Writer *writer = op->state;

    if (writer->fields[0].name == NULL) {
        text_add_string(&writer->line, "serial");
        text_add_string(&writer->line, writer->separator);
        text_add_string(&writer->line, "key");
    }
    for (const OrcaField *field = writer->fields; field->name != NULL; field++) {
        text_add_string(&writer->line, field != writer->fields ? writer->separator : "");
        add_text(writer, field->name);
    }
    send_line(op);
}

static void start(OrcaOperator *op, OrcaIoKind kind, const char *setting)
{
    Writer *writer = op->state;

    writer->fields = orca_fields(op, ORCA_INPUT, 0);
    writer->csv = rows_are_csv(op, writer->fields);
    writer->separator[0] = rows_separator(op);
    if (writer->separator[0] == '\0')
        writer->separator[0] = ',';
    writer->written_bytes = orca_metric(op, "written_bytes", ORCA_COUNTER);
    if (orca_operator_info(op)->inputs > 1) {
        orca_fail(op, "it has one input port; separate its inputs with spaces");
        return;
    }

    bool has_header = writer->csv && orca_operator_param(op, "header")->number != 0;

    writer->channel = orca_io_open(op, has_header && kind == ORCA_IO_APPEND ? ORCA_IO_TABLE : kind,
                                   orca_operator_param(op, setting)->text);
    if (has_header)
        send_header(op);
}

static void open_file(OrcaOperator *op)
{
    start(op, ORCA_IO_APPEND, "file");
}

static void open_tcp(OrcaOperator *op)
{
    start(op, ORCA_IO_CONNECT, "connect");
}

static void fail_on_error(OrcaOperator *op, const OrcaIoEvent *event)
{
    if (event->status == ORCA_IO_ERROR)
        orca_fail(op, "%s", event->values[0]);
}

static void close_writer(OrcaOperator *op)
{
    Writer *writer = op->state;

    free(writer->line.chars);
}

static const OrcaParam file_params[] = {
    {"file", ORCA_PARAM_TEXT, NULL, .help = "absolute, or in the run's working folder"},
    {"header", ORCA_PARAM_BOOLEAN, "true", .help = "a new CSV file begins with the field names"},
    ROWS_FORMAT_PARAMS,
    {0},
};

static const OrcaParam tcp_params[] = {
    {"connect", ORCA_PARAM_TEXT, NULL, .help = "PORT on loopback, or HOST:PORT"},
    {"header", ORCA_PARAM_BOOLEAN, "false", .help = "a connection begins with the field names"},
    ROWS_FORMAT_PARAMS,
    {0},
};

const OrcaOperatorKind file_sink_kind = {
    .size = sizeof(OrcaOperatorKind),
    .role = ORCA_ROLE_SINK,
    .name = "FileSink",
    .summary = "Adds a line or a CSV row to a file for each tuple",
    .params = file_params,
    .state_size = sizeof(Writer),
    .open = open_file,
    .process = process,
    .io = fail_on_error,
    .close = close_writer,
};

const OrcaOperatorKind tcp_sink_kind = {
    .size = sizeof(OrcaOperatorKind),
    .role = ORCA_ROLE_SINK,
    .name = "TcpSink",
    .summary = "Sends a line or a CSV row to a port for each tuple",
    .params = tcp_params,
    .state_size = sizeof(Writer),
    .open = open_tcp,
    .process = process,
    .io = fail_on_error,
    .close = close_writer,
};
