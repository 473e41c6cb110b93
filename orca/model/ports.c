/* Counts an operator's ports and infers their fields from its producers and its kind. */
#include "orca/model/attributes.h"
#include "orca/model/build.h"
#include "orca/model/fields.h"

static gboolean check_producer(const Build *build, const BuildOperator *op, const BuildInput *input,
                               GError **error)
{
    const OrcaVertex *from = &build->graph->vertices[input->from->vertex];

    if (from->output_count == 0 || from->exports != NULL)
        return orca_node_blame(op->node, "input", error,
                               "'%s' is of kind %s and has no output; read from its input instead",
                               from->name, from->kind->name);
    if (input->from_port >= from->output_count)
        return orca_node_blame(op->node, "input", error,
                               "'%s' has no output port %u; it has %u, numbered from 0", from->name,
                               input->from_port, from->output_count);
    return TRUE;
}

/* A field that both streams have, but in different places, would be dropped silently. */
static gboolean merge(OrcaSchema *port, const OrcaSchema *other, const BuildOperator *op,
                      const OrcaVertex *vertex, GError **error)
{
    for (uint32_t i = 0; vertex->kind->role != ORCA_ROLE_SINK && i < port->count; i++) {
        const OrcaField *counterpart = orca_schema_find(other, port->fields[i].name);

        if (counterpart != NULL &&
            (counterpart->index != i || counterpart->type != port->fields[i].type))
            return orca_node_blame(
                op->node, "input", error,
                "the inputs of '%s' have field '%s' in different places or "
                "types; make them agree, or put ';' between them for a port each",
                op->path, counterpart->name);
    }
    orca_schema_narrow(port, other);
    return TRUE;
}

static gboolean infer_inputs(const Build *build, BuildOperator *op, OrcaVertex *vertex,
                             GError **error)
{
    FOR_EACH_VALUE (const BuildInput, input, op->inputs) {
        OrcaSchema *port = &vertex->inputs[input->to_port];

        if (!check_producer(build, op, input, error))
            return FALSE;

        const OrcaSchema *offered =
            &build->graph->vertices[input->from->vertex].outputs[input->from_port];
        if (port->fields == NULL)
            orca_schema_add_all(port, offered->fields, offered->count);
        else if (!merge(port, offered, op, vertex, error))
            return FALSE;
        if (op->trace == NULL)
            op->trace = input->from->trace;
    }
    return TRUE;
}

/* A source's log, or the streams of other jobs. A kind that passes its tuples on gets them with
 * the stated fields already in place. */
static gboolean make_external_input(const BuildOperator *op, OrcaVertex *vertex, GError **error)
{
    const char *stated = orca_node_get(op->node, "fields");
    OrcaSchema *port = &vertex->inputs[0];

    orca_schema_add_all(port, NULL, 0);
    if (vertex->feed != NULL && op->trace != NULL) {
        orca_schema_add_all(port, op->trace->fields, op->trace->field_count);
        vertex->feed->column_count = port->count;
        if (op->trace->has_costs) {
            vertex->feed->cost_field = port->count;
            orca_schema_add(port, "cost_ns", ORCA_FIELD_INT);
        }
    }
    return stated == NULL || vertex->kind->fields != NULL ||
           orca_schema_parse(port, stated, error) ||
           orca_attribute_failed(op->node, "fields", error);
}

static gboolean infer_output(const OrcaVertex *vertex, const char *stated, OrcaSchema *port,
                             GError **error)
{
    const char *own = stated != NULL ? stated : vertex->kind->fields;

    orca_schema_add_all(port, NULL, 0);
    if (vertex->input_count > 0 && (own == NULL || (vertex->kind->flags & ORCA_EXTENDS) != 0)) {
        orca_schema_add_all(port, vertex->inputs[0].fields, vertex->inputs[0].count);
        for (uint32_t i = 1; i < vertex->input_count; i++)
            orca_schema_narrow(port, &vertex->inputs[i]);
    }
    return own == NULL || orca_schema_parse(port, own, error);
}

static gboolean infer_outputs(const BuildOperator *op, OrcaVertex *vertex, GError **error)
{
    const char *fields = orca_node_get(op->node, "fields");
    gboolean external_input = vertex->feed != NULL || vertex->imports != NULL;
    gboolean stated = fields != NULL && !(external_input && vertex->kind->fields == NULL);
    g_auto(GStrv) lists = g_strsplit(stated ? fields : "", ";", -1);
    guint list_count = g_strv_length(lists);

    if (list_count > 1 && list_count != vertex->output_count)
        return orca_node_blame(op->node, "fields", error,
                               "`fields` has %u lists for %u outputs; give one list, or one each",
                               list_count, vertex->output_count);

    for (uint32_t i = 0; i < vertex->output_count; i++) {
        if (!infer_output(vertex, lists[list_count > 1 ? i : 0], &vertex->outputs[i], error))
            return orca_attribute_failed(op->node, "fields", error);
    }
    return TRUE;
}

static gboolean count_ports(const BuildOperator *op, OrcaVertex *vertex, GError **error)
{
    const OrcaOperatorKind *kind = vertex->kind;
    gboolean external_input = vertex->feed != NULL || vertex->imports != NULL;
    gboolean takes_input = !external_input && kind->role != ORCA_ROLE_READER;
    uint32_t outputs = kind->outputs > 1 ? MAX(kind->outputs, op->used_outputs) : 1;

    if (takes_input && op->input_ports == 0)
        return orca_node_error(op->node, error, "'%s' has no input; add input=\"OPERATOR\"",
                               op->path);
    if (!takes_input && op->input_ports > 0)
        return orca_node_blame(op->node, "input", error, "kind %s takes no input; remove `input`",
                               kind->name);
    if (!orca_read_count(op->node, "outputs", 1, MAX_PORTS, &outputs, error))
        return FALSE;

    if (vertex->exports != NULL)
        outputs = 1;
    else if (kind->role == ORCA_ROLE_SINK)
        outputs = 0;
    vertex->input_count = external_input ? 1 : op->input_ports;
    vertex->output_count = outputs;
    vertex->inputs = g_new0(OrcaSchema, vertex->input_count);
    vertex->outputs = g_new0(OrcaSchema, vertex->output_count);
    return TRUE;
}

static gboolean check_key(const BuildOperator *op, const OrcaVertex *vertex, GError **error)
{
    for (uint32_t i = 0; vertex->key_field != NULL && i < vertex->input_count; i++) {
        const OrcaSchema *port = &vertex->inputs[i];

        if (orca_schema_find(port, vertex->key_field) != NULL)
            continue;

        g_autofree const char **names = g_new0(const char *, port->count + 1);
        for (uint32_t field = 0; field < port->count; field++)
            names[field] = port->fields[field].name;
        return orca_node_unknown(op->node, "key", "input field", vertex->key_field, names, error);
    }
    return TRUE;
}

gboolean build_read_ports(Build *build, BuildOperator *op, GError **error)
{
    OrcaVertex *vertex = &build->graph->vertices[op->vertex];
    gboolean external_input = vertex->feed != NULL || vertex->imports != NULL;

    return count_ports(op, vertex, error) &&
           (external_input ? make_external_input(op, vertex, error)
                           : infer_inputs(build, op, vertex, error)) &&
           infer_outputs(op, vertex, error) && check_key(op, vertex, error);
}
