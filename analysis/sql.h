/* The SQL that is compiled in from analysis/sql/. Texts live as long as the program. */
#pragma once

/* A whole file, such as "tables.sql". */
const char *sql_file(const char *name);

/* What follows the line "-- name: NAME" in any of the files. */
const char *sql_statement(const char *name);
