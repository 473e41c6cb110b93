/* Makes and compares the lists of fields that ports have. A zeroed schema is ready to add to. */
#pragma once

#include "orca/model/graph.h"

/* Borrowed; NULL if there is none, or if `name` is NULL. */
const OrcaField *orca_schema_find(const OrcaSchema *schema, const char *name);

void orca_schema_add(OrcaSchema *schema, const char *name, OrcaFieldType type);

/* Adds the first `count` of `fields`. Even with none, the schema then has its terminator. */
void orca_schema_add_all(OrcaSchema *schema, const OrcaField *fields, uint32_t count);

/* Adds "symbol:text,price:real". A field that the schema has already must keep its type. */
gboolean orca_schema_parse(OrcaSchema *schema, const char *text, GError **error);

/* Keeps only the leading fields that `other` has too, which tuples of both have in one place. */
void orca_schema_narrow(OrcaSchema *schema, const OrcaSchema *other);

/* What orca_schema_parse() reads. Free it with g_free(). */
char *orca_schema_format(const OrcaSchema *schema);

void orca_schema_clear(OrcaSchema *schema);
