/* The target for the CSV that FileSource and TcpSource read, under a host that keeps nothing. */
#include "tests/fuzz/targets.h"

#include "operators/rows.h"

#include <math.h>

static const OrcaField fields[] = {
    {"name", ORCA_FIELD_TEXT, 0},
    {"price", ORCA_FIELD_REAL, 1},
    {"count", ORCA_FIELD_INT, 2},
    {0},
};

static void emit(OrcaOperator *op, uint32_t port, const OrcaTuple *tuple)
{
    g_assert_true(op != NULL && port == 0 && !isinf(orca_get_real(tuple, &fields[1])));
}

static OrcaTuple *draft(G_GNUC_UNUSED OrcaOperator *op, G_GNUC_UNUSED uint32_t port,
                        G_GNUC_UNUSED const OrcaTuple *origin)
{
    static OrcaTuple room[4];

    return memset(room, 0, sizeof room);
}

static void set_text(G_GNUC_UNUSED OrcaOperator *op, G_GNUC_UNUSED OrcaTuple *tuple,
                     const OrcaField *field, const char *text, size_t length)
{
    g_assert_true(field == fields && strlen(text) == length);
}

static const OrcaField *get_fields(G_GNUC_UNUSED OrcaOperator *op, G_GNUC_UNUSED OrcaSide side,
                                   G_GNUC_UNUSED uint32_t port)
{
    return fields;
}

static const OrcaValue *param(G_GNUC_UNUSED OrcaOperator *op, const char *name)
{
    static OrcaValue value;

    value = (OrcaValue){strcmp(name, "format") == 0 ? "csv" : "", .number = 1};
    return &value;
}

static double *metric(G_GNUC_UNUSED OrcaOperator *op, G_GNUC_UNUSED const char *name,
                      G_GNUC_UNUSED OrcaMetricType type)
{
    static double value;

    return &value;
}

G_GNUC_PRINTF(2, 0)
static void fail(G_GNUC_UNUSED OrcaOperator *op, const char *format, va_list arguments)
{
    g_free(g_strdup_vprintf(format, arguments));
}

void fuzz_rows(const char *data, size_t size)
{
    static const OrcaOperatorHost host = {
        sizeof host,          emit,           .draft = draft,   .set_text = set_text,
        .fields = get_fields, .param = param, .metric = metric, .fail = fail};
    OrcaOperator op = {.host = &host};
    Rows rows = {
        .has_header = size % 4 != 0, .strict = size % 3 == 0, .interleaved = size % 5 == 0};
    g_auto(GStrv) lines = g_strsplit(data, "\n", -1);

    rows_open(&rows, &op);
    for (uint64_t i = 0; lines[i] != NULL; i++)
        rows_take(&rows, &op, "fuzz", i + 1, lines[i], true);
    rows_end(&rows, &op, "fuzz");
    rows_close(&rows);
}
