/* A results database, and queries on it by the names that they have in analysis/sql/.
 *
 * The store keeps its first failure: the query that met it gives no more rows, and store_check()
 * reports it. So a reader checks once, before it shows anything. One thread at a time. */
#pragma once

#include "analysis/cell.h"

typedef struct Store Store;

typedef enum {
    STORE_EXISTING,
    STORE_CREATE, /* if the file is missing or empty; it must be writable */
} StoreMode;

/* Refuses, untouched, a file that is not a results database or has a newer format. A NULL `path`
 * is an empty database in memory. */
Store *store_open(const char *path, StoreMode mode, GError **error);
void store_close(Store *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Store, store_close)

/* Removes all runs and sweeps, and numbers them from 1 again. Much cheaper than making a new
 * database. */
void store_clear(Store *store);

const char *store_path(const Store *store); /* as it was given */

/* FALSE if anything has failed since the last check. */
gboolean store_check(Store *store, GError **error);

/* Whether any statement has ever failed, checked or not. */
gboolean store_has_failed(const Store *store);

/* Other processes wait for a transaction, so keep it short. Committing rolls back, and fails, if
 * anything has failed. */
void store_begin(Store *store);
gboolean store_commit(Store *store, GError **error);

typedef struct Query Query;

/* `cells` may be NULL, and are copied. */
Query *store_query(Store *store, const char *name, const Cell *cells);

/* The same for SQL that has been put together from the database's own names. */
Query *store_query_text(Store *store, const char *sql, const Cell *cells);
void query_free(Query *query);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Query, query_free)

gboolean query_next(Query *query);

/* Columns of the present row, from 0. SQL's NULL reads as 0, NaN or NULL. */
int64_t query_int(Query *query, int column);
double query_real(Query *query, int column);
const char *query_text(Query *query, int column); /* until the next row */
GBytes *query_bytes(Query *query, int column);
Cell query_cell(Query *query, int column); /* as it is stored; until the next row */

/* These hold from before the first row to the last. */
int query_width(Query *query);
const char *query_heading(Query *query, int column);

/* The first column of every row, with "" for NULL. Free it with g_strfreev(). */
char **store_texts(Store *store, const char *name, const Cell *cells);

/* The first column of the first row, or NaN. */
double store_number(Store *store, const char *name, const Cell *cells);

/* Runs a statement that gives no rows, and keeps it prepared. `name` must be a literal. */
void store_execute(Store *store, const char *name, const Cell *cells);

/* The same for each statement that the query `name` gives as a row. */
void store_execute_each(Store *store, const char *name, const Cell *cells);

/* For user_query.c, which runs users' SQL. */
struct sqlite3 *store_connection(Store *store);
