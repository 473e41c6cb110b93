/* The host that an operator sees in the flow engine: params and metrics, but no timers or I/O. */
#include "sim/flow/operator_host.h"

#include <math.h>

#include "orca/model/expression.h"
#include "orca/model/state_blob.h"
#include "orca/pe/link.h"
#include "orca/pe/tuple_format.h"

/* What a PE puts before each piece of keyed state. */
#define CHUNK_PREFIX_BYTES 32

static FlowModel *model_of(OrcaOperator *op)
{
    return (FlowModel *)op;
}

static void emit(OrcaOperator *op, uint32_t port, const OrcaTuple *tuple)
{
    FlowModel *model = model_of(op);

    if (port >= model->info.outputs)
        return;
    if (model->counts != NULL)
        model->counts[port]++;
    if (model->outputs != NULL)
        g_byte_array_append(model->outputs[port], (const guint8 *)tuple, tuple->length);
}

static void shed(OrcaOperator *op)
{
    FlowModel *model = model_of(op);

    if (model->counts != NULL)
        model->counts[model->info.outputs]++;
}

static const OrcaSchema *schema_of(OrcaOperator *op, OrcaSide side, uint32_t port)
{
    static OrcaField no_fields;
    static const OrcaSchema empty = {0, &no_fields};
    const OrcaVertex *vertex = model_of(op)->config.vertex;

    if (port >= (side == ORCA_INPUT ? vertex->input_count : vertex->output_count))
        return &empty;
    return &(side == ORCA_INPUT ? vertex->inputs : vertex->outputs)[port];
}

static const OrcaField *fields(OrcaOperator *op, OrcaSide side, uint32_t port)
{
    return schema_of(op, side, port)->fields;
}

/* The run has been probed, so a field that is there has the right type. */
static const OrcaField *field(OrcaOperator *op, OrcaSide side, uint32_t port, const char *name,
                              OrcaFieldType type G_GNUC_UNUSED)
{
    const OrcaField *found = orca_schema_find(schema_of(op, side, port), name);

    if (found == NULL)
        orca_fail(op, "it has no field '%s'; add one upstream", name);
    return found;
}

static void set_text(OrcaOperator *op, OrcaTuple *tuple, const OrcaField *to, const char *text,
                     size_t length)
{
    if (orca_text_room(length) > ORCA_TUPLE_MAX_BYTES - tuple->length)
        orca_fail(op, "a tuple has grown past 1 MiB; send less text");
    else
        orca_tuple_put_text(tuple, to->index, text, length);
}

/* Operators keep the pointer to a draft while they add text, so it has all its room at once. */
static OrcaTuple *draft(OrcaOperator *op, uint32_t port, const OrcaTuple *origin)
{
    FlowModel *model = model_of(op);
    const OrcaSchema *schema = schema_of(op, ORCA_OUTPUT, port);

    if (model->draft == NULL)
        model->draft = g_malloc(ORCA_TUPLE_MAX_BYTES);
    *model->draft = (OrcaTuple){.due_ns = *model->config.now_ns};
    orca_tuple_empty(model->draft, schema);
    if (origin == NULL)
        return model->draft;

    g_autofree OrcaProjection *projection =
        orca_projection_new(schema_of(op, ORCA_INPUT, model->port), schema);
    if (orca_projection_length(projection, origin) > ORCA_TUPLE_MAX_BYTES)
        orca_fail(op, "a tuple has grown past 1 MiB; send less text");
    else
        orca_project(projection, origin, model->draft);
    return model->draft;
}

static const OrcaOperatorInfo *info(OrcaOperator *op)
{
    return &model_of(op)->info;
}

static const OrcaValue *param(OrcaOperator *op, const char *name)
{
    static const OrcaValue none = {.text = ""};
    const OrcaValue *value = orca_params_get(model_of(op)->config.vertex->params, name);

    if (value == NULL)
        orca_fail(op, "it has no param '%s'; add it to its kind's params", name);
    return value != NULL ? value : &none;
}

static int64_t now(OrcaOperator *op)
{
    return *model_of(op)->config.now_ns;
}

static double draw(OrcaOperator *op)
{
    return draw_uniform(&model_of(op)->stream);
}

static double *metric(OrcaOperator *op, const char *name, OrcaMetricType type)
{
    FlowModel *model = model_of(op);

    if (model->metrics == NULL)
        model->metrics = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < model->metrics->len; i++) {
        FlowMetric *known = g_ptr_array_index(model->metrics, i);
        if (g_str_equal(known->name, name))
            return &known->value;
    }

    FlowMetric *added = g_new(FlowMetric, 1);
    *added = (FlowMetric){
        .name = g_intern_string(name),
        .counter = type == ORCA_COUNTER,
        .modelled = flow_kind_models_metric(model->config.vertex->kind, name),
        .value = type == ORCA_COUNTER ? 0 : NAN,
    };
    g_ptr_array_add(model->metrics, added);
    return &added->value;
}

static OrcaCondition *condition(OrcaOperator *op, const char *text, const char **problem)
{
    return orca_conditions_add(&model_of(op)->conditions, text, fields(op, ORCA_INPUT, 0), problem);
}

static void save(OrcaOperator *op, const uint64_t *key, const void *data, size_t size)
{
    FlowModel *model = model_of(op);
    OrcaChunk chunk = {.rule = ORCA_CHUNK_SHARED, .size = (uint32_t)size, .tag = model->tag};
    size_t padded = (size + 7) / 8 * 8;

    if (key != NULL)
        model->saved_bytes += (double)(sizeof chunk + CHUNK_PREFIX_BYTES + padded);
    if (key != NULL || model->blob == NULL)
        return;

    void *room = orca_blob_add(model->blob, &chunk);
    if (size > 0)
        memcpy(room, data, size);
}

static G_GNUC_PRINTF(2, 0) void fail(OrcaOperator *op, const char *format, va_list arguments)
{
    FlowModel *model = model_of(op);

    if (model->failure == NULL)
        model->failure = g_strdup_vprintf(format, arguments);
}

static void set_timer(OrcaOperator *op G_GNUC_UNUSED, uint32_t timer G_GNUC_UNUSED,
                      int64_t at_ns G_GNUC_UNUSED)
{
}

static uint32_t io_open(OrcaOperator *op, OrcaIoKind kind, const char *target G_GNUC_UNUSED)
{
    model_of(op)->writes_file |= kind == ORCA_IO_APPEND || kind == ORCA_IO_TABLE;
    return 0;
}

static void io_write(OrcaOperator *op, uint32_t channel G_GNUC_UNUSED,
                     const void *data G_GNUC_UNUSED, size_t size)
{
    model_of(op)->saved_bytes += model_of(op)->writes_file ? (double)size : 0;
}

static void io_query(OrcaOperator *op G_GNUC_UNUSED, uint32_t channel G_GNUC_UNUSED,
                     uint64_t tag G_GNUC_UNUSED, const char *sql G_GNUC_UNUSED,
                     const char *const *arguments G_GNUC_UNUSED, uint32_t count G_GNUC_UNUSED)
{
}

static void end(OrcaOperator *op G_GNUC_UNUSED)
{
}

const OrcaOperatorHost flow_operator_host = {
    .size = sizeof(OrcaOperatorHost),
    .emit = emit,
    .shed = shed,
    .draft = draft,
    .set_text = set_text,
    .fields = fields,
    .field = field,
    .info = info,
    .param = param,
    .now = now,
    .set_timer = set_timer,
    .random = draw,
    .metric = metric,
    .condition = condition,
    .test = orca_condition_test,
    .save = save,
    .io_open = io_open,
    .io_write = io_write,
    .io_query = io_query,
    .end = end,
    .fail = fail,
};
