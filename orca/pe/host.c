/* The calls that an operator can make: OrcaOperatorHost of <orca/operator.h>. */
#include <math.h>

#include "orca/model/expression.h"
#include "orca/pe/state.h"

#define MAX_METRICS 10000

static void shed(OrcaOperator *op)
{
    Instance *instance = (Instance *)op;

    if (instance->carrying)
        instance->lane->config.books->shed++;
    instance->carrying = false;
}

const OrcaSchema *orca_instance_input(const Instance *instance, uint32_t port)
{
    static OrcaField no_field;
    static const OrcaSchema no_fields = {0, &no_field};

    return port < instance->vertex->input_count ? &instance->vertex->inputs[port] : &no_fields;
}

static const OrcaSchema *schema_of(const Instance *instance, OrcaSide side, uint32_t port)
{
    if (side == ORCA_OUTPUT && port < instance->output_count)
        return &instance->vertex->outputs[port];
    return orca_instance_input(instance, side == ORCA_INPUT ? port : ORCA_NO_INDEX);
}

/* A draft never moves, so one that can take text has room for the largest tuple from the start.
 * Pages that it does not reach are never touched. */
static void prepare_drafts(Instance *instance)
{
    size_t room = sizeof(OrcaTuple);

    FOR_EACH_IN (const OrcaSchema, schema, instance->vertex->outputs, instance->output_count) {
        room = MAX(room, orca_schema_length(schema));
        if (orca_schema_has_text(schema))
            room = MAX(room, ORCA_TUPLE_MAX_BYTES);
    }
    instance->draft = g_malloc(room);
    instance->draft_maps = g_new0(OrcaProjection *, orca_instance_map_count(instance));
}

static const OrcaProjection *draft_map(Instance *instance, uint32_t port)
{
    OrcaProjection **map = &instance->draft_maps[instance->port * instance->output_count + port];

    if (*map == NULL)
        *map = orca_projection_new(orca_instance_input(instance, instance->port),
                                   &instance->vertex->outputs[port]);
    return *map;
}

static OrcaTuple *draft(OrcaOperator *op, uint32_t port, const OrcaTuple *origin)
{
    Instance *instance = (Instance *)op;

    if (instance->draft == NULL)
        prepare_drafts(instance);

    OrcaTuple *tuple = instance->draft;
    if (port >= instance->output_count) {
        orca_instance_fail(instance, "it drafts for port %u, but has %u; state more `outputs`",
                           port, instance->output_count);
    } else if (origin == tuple) {
        orca_instance_fail(instance, "it drafts from its own draft; pass the input tuple or NULL");
    } else if (origin != NULL) {
        const OrcaProjection *map = draft_map(instance, port);

        if (orca_projection_length(map, origin) <= ORCA_TUPLE_MAX_BYTES) {
            orca_project(map, origin, tuple);
            instance->draft_is_originless = false;
            return tuple;
        }
        orca_instance_fail(instance, "a tuple has grown past 1 MiB; put less text in it");
    }

    uint64_t serial =
        instance->originless_drafts++ * instance->info.parallelism + instance->info.replica;
    *tuple = (OrcaTuple){.due_ns = instance->lane->now_ns, .key = serial, .serial = serial};
    orca_tuple_empty(tuple, schema_of(instance, ORCA_OUTPUT, port));
    tuple->bytes = tuple->length;
    instance->draft_is_originless = true;
    return tuple;
}

static void set_text(OrcaOperator *op, OrcaTuple *tuple, const OrcaField *field, const char *text,
                     size_t length)
{
    Instance *instance = (Instance *)op;

    if (tuple != instance->draft || field == NULL || field->type != ORCA_FIELD_TEXT) {
        orca_instance_fail(instance, "it sets text outside a text field of its draft; use "
                                     "orca_draft() and orca_field()");
    } else if (length > ORCA_TUPLE_MAX_BYTES ||
               tuple->length + orca_text_room(length) > ORCA_TUPLE_MAX_BYTES) {
        orca_instance_fail(instance, "a tuple has grown past 1 MiB; put less text in it");
    } else {
        orca_tuple_put_text(tuple, field->index, text, length);
        if (instance->draft_is_originless)
            tuple->bytes += (uint32_t)length;
    }
}

static const OrcaField *fields(OrcaOperator *op, OrcaSide side, uint32_t port)
{
    return schema_of((Instance *)op, side, port)->fields;
}

static const OrcaField *field(OrcaOperator *op, OrcaSide side, uint32_t port, const char *name,
                              OrcaFieldType type)
{
    static const char *const type_names[] = {"int", "real", "text"};
    const OrcaSchema *schema = schema_of((Instance *)op, side, port);
    const OrcaField *found = orca_schema_find(schema, name);

    if (found != NULL && (found->type == type || (side == ORCA_INPUT && type == ORCA_FIELD_REAL &&
                                                  found->type == ORCA_FIELD_INT)))
        return found;

    g_autoptr(GString) present = g_string_new(schema->count > 0 ? "" : "no fields");
    for (uint32_t i = 0; i < schema->count; i++)
        g_string_append_printf(present, "%s%s:%s", i > 0 ? ", " : "", schema->fields[i].name,
                               type_names[schema->fields[i].type]);
    orca_instance_fail((Instance *)op,
                       "its %s has no %s field '%s' (it has %s); correct the name, or add it to "
                       "`fields`",
                       side == ORCA_INPUT ? "input" : "output",
                       type_names[MIN(type, ORCA_FIELD_TEXT)], name, present->str);
    return NULL;
}

static const OrcaOperatorInfo *info(OrcaOperator *op)
{
    return &((Instance *)op)->info;
}

static const OrcaValue *param(OrcaOperator *op, const char *name)
{
    static const OrcaValue nothing = {.text = ""};
    Instance *instance = (Instance *)op;
    const OrcaParams *params = instance->vertex->params;
    const OrcaValue *value = params != NULL ? orca_params_get(params, name) : NULL;

    if (value != NULL)
        return value;
    orca_instance_fail(instance, "it reads the param '%s'; add that to its kind's params", name);
    return &nothing;
}

static int64_t now(OrcaOperator *op)
{
    return ((Instance *)op)->lane->now_ns;
}

static double draw(OrcaOperator *op)
{
    Instance *instance = (Instance *)op;

    return instance->lane->config.hooks->random(instance->context);
}

static double *metric(OrcaOperator *op, const char *name, OrcaMetricType type)
{
    Instance *instance = (Instance *)op;

    if (instance->metrics == NULL)
        instance->metrics = g_ptr_array_new_with_free_func(g_free);
    FOR_EACH (Metric, known, instance->metrics) {
        if (strcmp(known->name, name) == 0)
            return &known->value;
    }

    if (g_strv_contains(orca_builtin_names, name))
        orca_instance_fail(instance, "'%s' is a built-in metric; choose another name", name);
    if (instance->metrics->len >= MAX_METRICS)
        orca_instance_fail(instance, "it has more than %d metrics; use fewer names", MAX_METRICS);

    Metric *fresh = g_new(Metric, 1);
    *fresh = (Metric){g_intern_string(name), type, type == ORCA_COUNTER ? 0 : NAN};
    g_ptr_array_add(instance->metrics, fresh);
    return &fresh->value;
}

static OrcaCondition *condition(OrcaOperator *op, const char *text, const char **problem)
{
    return orca_conditions_add(&((Instance *)op)->conditions, text, fields(op, ORCA_INPUT, 0),
                               problem);
}

static gboolean use_io(Instance *instance)
{
    const OrcaLaneHooks *hooks = instance->lane->config.hooks;

    if (instance->io == NULL && hooks->io_new != NULL)
        instance->io = hooks->io_new(instance->context);
    instance->io_ready = instance->io != NULL;
    instance->lane->control_due = true;
    return instance->io != NULL;
}

static uint32_t io_open(OrcaOperator *op, OrcaIoKind kind, const char *target)
{
    Instance *instance = (Instance *)op;

    if (orca_instance_precommits(instance, kind))
        return orca_instance_open_precommit(instance, kind, target);
    return use_io(instance) ? instance->lane->config.hooks->io_open(instance->io, kind, target) : 0;
}

static void io_write(OrcaOperator *op, uint32_t channel, const void *data, size_t size)
{
    Instance *instance = (Instance *)op;

    if (!orca_instance_precommit(instance, channel, data, size) && use_io(instance))
        instance->lane->config.hooks->io_write(instance->io, channel, data, size);
}

static void io_query(OrcaOperator *op, uint32_t channel, uint64_t tag, const char *sql,
                     const char *const *arguments, uint32_t count)
{
    Instance *instance = (Instance *)op;

    if (use_io(instance))
        instance->lane->config.hooks->io_query(instance->io, channel, tag, sql, arguments, count);
}

static void end(OrcaOperator *op)
{
    Instance *instance = (Instance *)op;

    if (instance->vertex->kind->role != ORCA_ROLE_READER) {
        orca_instance_fail(instance, "it calls orca_end(), which only a reader may; remove that");
        return;
    }
    instance->exhausted = true;
    instance->lane->control_due = true;
}

G_GNUC_PRINTF(2, 0) static void fail(OrcaOperator *op, const char *format, va_list arguments)
{
    g_autofree char *reason = g_strdup_vprintf(format, arguments);

    orca_instance_fail((Instance *)op, "%s", reason);
}

const OrcaOperatorHost orca_operator_host = {
    .size = sizeof(OrcaOperatorHost),
    .emit = orca_instance_emit,
    .shed = shed,
    .draft = draft,
    .set_text = set_text,
    .fields = fields,
    .field = field,
    .info = info,
    .param = param,
    .now = now,
    .set_timer = orca_instance_set_timer,
    .random = draw,
    .metric = metric,
    .condition = condition,
    .test = orca_condition_test,
    .save = orca_instance_save,
    .io_open = io_open,
    .io_write = io_write,
    .io_query = io_query,
    .end = end,
    .fail = fail,
};
