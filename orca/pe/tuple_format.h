/* The layout of tuples in memory: empty ones, text, keys, and copying fields by name. */
#pragma once

#include "orca/model/fields.h"

/* How to make a tuple of one schema from a tuple of another. */
typedef struct {
    const OrcaSchema *to;
    const OrcaField *sources[]; /* by field of `to`; NULL leaves it empty */
} OrcaProjection;

/* Borrows both schemas; `from` may be NULL. Free it with g_free(). */
OrcaProjection *orca_projection_new(const OrcaSchema *from, const OrcaSchema *to);

/* The length of what orca_project() writes. */
size_t orca_projection_length(const OrcaProjection *projection, const OrcaTuple *from);
void orca_project(const OrcaProjection *projection, const OrcaTuple *from, OrcaTuple *to);

gboolean orca_schema_has_text(const OrcaSchema *schema);

/* The length of a tuple whose fields are empty. */
uint32_t orca_schema_length(const OrcaSchema *schema);

/* Sets the length, and empties every field. */
void orca_tuple_empty(OrcaTuple *tuple, const OrcaSchema *schema);

/* What a text of `length` bytes adds to a tuple. */
static inline size_t orca_text_room(size_t length)
{
    return (length + 8) & ~(size_t)7;
}

/* The caller has made sure of the room. */
void orca_tuple_put_text(OrcaTuple *tuple, uint32_t field, const char *text, size_t length);

/* Whether a tuple from outside fits in `size` bytes and can be read as `schema` says. */
gboolean orca_tuple_is_valid(const OrcaTuple *tuple, size_t size, const OrcaSchema *schema);

/* The key that a field gives: the same on every machine. */
uint64_t orca_tuple_hash(const OrcaTuple *tuple, const OrcaField *field);
