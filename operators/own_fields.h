/* Checks a scenario's `fields` against what an operator gives. */
#pragma once

#include <orca/operator.h>

static inline const char *field_type_name(OrcaFieldType type)
{
    static const char *const names[] = {":int", ":real", ":text"};

    return names[type];
}

/* For an operator that finds its output fields by position. Fails it if `fields` has moved or
 * retyped those that its kind declares. */
static inline void keep_own_fields(OrcaOperator *op, const OrcaOperatorKind *kind)
{
    const OrcaField *field = orca_fields(op, ORCA_OUTPUT, 0);

    for (const char *at = kind->fields; *at != '\0'; at += *at == ',', field++) {
        size_t length = strcspn(at, ":");
        const char *type = field->name != NULL ? field_type_name(field->type) : NULL;

        if (type == NULL || strlen(field->name) != length ||
            strncmp(at, field->name, length) != 0 ||
            strncmp(at + length, type, strlen(type)) != 0) {
            orca_fail(op, "kind %s has fields of its own (%s); remove `fields`", kind->name,
                      kind->fields);
            return;
        }
        at += strcspn(at, ",");
    }
}

static inline const OrcaField *field_named(const OrcaField *fields, const char *name)
{
    while (fields->name != NULL && strcmp(fields->name, name) != 0)
        fields++;
    return fields->name != NULL ? fields : NULL;
}

/* For an operator that passes tuples on. `fields` may drop fields or add empty ones. But one with
 * another type, or in place of one that is dropped, is a slip that would empty it without a word.
 */
static inline void keep_port_fields(OrcaOperator *op, uint32_t port)
{
    const OrcaField *inputs = orca_fields(op, ORCA_INPUT, 0);
    const OrcaField *outputs = orca_fields(op, ORCA_OUTPUT, port);
    const OrcaField *dropped = inputs;

    while (dropped->name != NULL && field_named(outputs, dropped->name) != NULL)
        dropped++;
    for (const OrcaField *output = outputs; output->name != NULL; output++) {
        const OrcaField *input = field_named(inputs, output->name);

        if (input != NULL ? input->type == output->type : dropped->name == NULL)
            continue;
        input = input != NULL ? input : dropped;
        orca_fail(op,
                  "`fields` has %s%s, but its input has %s%s; correct that, or convert it with a "
                  "Translate",
                  output->name, field_type_name(output->type), input->name,
                  field_type_name(input->type));
        return;
    }
}

static inline void keep_input_fields(OrcaOperator *op)
{
    for (uint32_t port = 0; port < orca_operator_info(op)->outputs; port++)
        keep_port_fields(op, port);
}
