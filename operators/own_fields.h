/* For operators that find their output fields by position. */
#pragma once

#include <orca/operator.h>

static inline const char *field_type_name(OrcaFieldType type)
{
    static const char *const names[] = {":int", ":real", ":text"};

    return names[type];
}

/* Fails the operator if a scenario's `fields` has moved or retyped those that its kind declares. */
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
