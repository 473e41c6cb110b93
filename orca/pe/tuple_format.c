/* Builds, checks and hashes tuples. */
#include "orca/pe/tuple_format.h"

#include <math.h>

#include "base/hash.h"
#include "orca/pe/link.h"

static OrcaSlot *values_of(OrcaTuple *tuple)
{
    return (OrcaSlot *)(tuple + 1);
}

static uint32_t values_end(const OrcaSchema *schema)
{
    return (uint32_t)(sizeof(OrcaTuple) + schema->count * sizeof(OrcaSlot));
}

gboolean orca_schema_has_text(const OrcaSchema *schema)
{
    for (uint32_t i = 0; i < schema->count; i++)
        if (schema->fields[i].type == ORCA_FIELD_TEXT)
            return TRUE;
    return FALSE;
}

/* Empty texts all point at one run of NULs, just after the fields' values. */
uint32_t orca_schema_length(const OrcaSchema *schema)
{
    return values_end(schema) + (orca_schema_has_text(schema) ? (uint32_t)orca_text_room(0) : 0);
}

void orca_tuple_empty(OrcaTuple *tuple, const OrcaSchema *schema)
{
    tuple->length = orca_schema_length(schema);
    memset(tuple + 1, 0, tuple->length - sizeof *tuple);
    for (uint32_t i = 0; i < schema->count; i++)
        if (schema->fields[i].type == ORCA_FIELD_TEXT)
            values_of(tuple)[i].text.offset = values_end(schema);
}

void orca_tuple_put_text(OrcaTuple *tuple, uint32_t field, const char *text, size_t length)
{
    char *place = (char *)tuple + tuple->length;
    size_t room = orca_text_room(length);

    memcpy(place, text, length);
    memset(place + length, 0, room - length);
    values_of(tuple)[field].text.offset = tuple->length;
    values_of(tuple)[field].text.length = (uint32_t)length;
    tuple->length += (uint32_t)room;
}

OrcaProjection *orca_projection_new(const OrcaSchema *from, const OrcaSchema *to)
{
    OrcaProjection *projection = g_malloc0(sizeof *projection + to->count * sizeof(OrcaField *));

    projection->to = to;
    for (uint32_t i = 0; from != NULL && i < to->count; i++) {
        const OrcaField *source = orca_schema_find(from, to->fields[i].name);
        OrcaFieldType type = to->fields[i].type;

        if (source != NULL &&
            (source->type == type || (source->type == ORCA_FIELD_INT && type == ORCA_FIELD_REAL)))
            projection->sources[i] = source;
    }
    return projection;
}

size_t orca_projection_length(const OrcaProjection *projection, const OrcaTuple *from)
{
    size_t length = orca_schema_length(projection->to);

    for (uint32_t i = 0; i < projection->to->count; i++) {
        const OrcaField *source = projection->sources[i];

        if (source != NULL && source->type == ORCA_FIELD_TEXT)
            length += orca_text_room(orca_slot(from, source)->text.length);
    }
    return length;
}

void orca_project(const OrcaProjection *projection, const OrcaTuple *from, OrcaTuple *to)
{
    *to = *from;
    orca_tuple_empty(to, projection->to);
    for (uint32_t i = 0; i < projection->to->count; i++) {
        const OrcaField *source = projection->sources[i];

        if (source == NULL)
            continue;
        if (source->type == ORCA_FIELD_TEXT)
            orca_tuple_put_text(to, i, orca_get_text(from, source),
                                orca_slot(from, source)->text.length);
        else if (projection->to->fields[i].type == ORCA_FIELD_REAL)
            values_of(to)[i].real = orca_get_real(from, source);
        else
            values_of(to)[i].integer = orca_get_int(from, source);
    }
}

gboolean orca_tuple_is_valid(const OrcaTuple *tuple, size_t size, const OrcaSchema *schema)
{
    if (size < sizeof *tuple || tuple->length > MIN(size, ORCA_TUPLE_MAX_BYTES) ||
        tuple->length < values_end(schema) || tuple->length % sizeof(OrcaSlot) != 0)
        return FALSE;

    for (uint32_t i = 0; i < schema->count; i++) {
        if (schema->fields[i].type != ORCA_FIELD_TEXT)
            continue;

        const OrcaSlot *value = orca_slot(tuple, &schema->fields[i]);
        uint64_t end = (uint64_t)value->text.offset + value->text.length;
        if (end >= tuple->length || ((const char *)tuple)[end] != '\0')
            return FALSE;
    }
    return TRUE;
}

uint64_t orca_tuple_hash(const OrcaTuple *tuple, const OrcaField *field)
{
    OrcaSlot value = *orca_slot(tuple, field);

    if (field->type == ORCA_FIELD_TEXT)
        return hash_bytes(orca_get_text(tuple, field), value.text.length);

    /* Both zeros are one key, and so are all NaNs. */
    if (field->type == ORCA_FIELD_REAL && (value.real == 0 || isnan(value.real)))
        value.integer = isnan(value.real) ? -1 : 0;
    return hash_mix((uint64_t)value.integer);
}
