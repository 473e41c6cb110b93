/* Checks a scenario's `fields` against what an operator gives. */
#pragma once

#include <ctype.h>

#include <orca/operator.h>

static inline const char *field_type_name(OrcaFieldType type)
{
    static const char *const names[] = {":int", ":real", ":text"};

    return names[type];
}

/* For an operator that finds its output fields by position. Fails it if `fields` has moved or
 * retyped those that its kind declares. */
static inline void check_own_fields(OrcaOperator *op, const OrcaOperatorKind *kind)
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

/* Whether two names differ only in their letter case, or in two letters or fewer at one place. */
static inline bool is_near_miss(const char *one, const char *other)
{
    size_t left = strlen(one);
    size_t right = strlen(other);
    size_t same = 0;

    for (; left > 0 && right > 0 &&
           tolower((unsigned char)one[left - 1]) == tolower((unsigned char)other[right - 1]);
         same++) {
        left--;
        right--;
    }
    for (; left > 0 && right > 0 &&
           tolower((unsigned char)*one++) == tolower((unsigned char)*other++);
         same++) {
        left--;
        right--;
    }
    return left <= 2 && right <= 2 && same > left && same > right;
}

/* For an operator that passes tuples on. `fields` may drop fields or add empty ones. But one with
 * another type, or a near miss of one that is dropped, is a slip that would empty it unnoticed. */
static inline void check_port_fields(OrcaOperator *op, uint32_t port)
{
    const OrcaField *inputs = orca_fields(op, ORCA_INPUT, 0);
    const OrcaField *outputs = orca_fields(op, ORCA_OUTPUT, port);

    for (const OrcaField *input = inputs; input->name != NULL; input++) {
        const OrcaField *kept = field_named(outputs, input->name);

        for (const OrcaField *output = outputs; output->name != NULL; output++) {
            if (kept != NULL ? output != kept || output->type == input->type
                             : !is_near_miss(input->name, output->name) ||
                                   field_named(inputs, output->name) != NULL)
                continue;
            orca_fail(op,
                      "`fields` has %s%s, but its input has %s%s; correct that, or convert it with "
                      "a Translate",
                      output->name, field_type_name(output->type), input->name,
                      field_type_name(input->type));
            return;
        }
    }
}

static inline void check_input_fields(OrcaOperator *op)
{
    for (uint32_t port = 0; port < orca_operator_info(op)->outputs; port++)
        check_port_fields(op, port);
}
