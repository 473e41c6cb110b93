/* Opens or creates a results database, and runs named statements on it. */
#include "analysis/store.h"

#include <errno.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/sql.h"
#include "base/database.h"
#include "base/each.h"
#include "base/error.h"
#include "base/format.h"

#define APPLICATION_ID 0x53505948 /* "SPYH" */
#define FORMAT_VERSION 2
#define HEADER_BYTES 100
#define BUSY_TIMEOUT_MS 60000
#define RETRY_MS 5

struct Store {
    sqlite3 *connection;
    char *path;
    GHashTable *prepared; /* a name's address to its sqlite3_stmt */
    GError *error;
    gboolean has_failed;
};

struct Query {
    Store *store;
    sqlite3_stmt *statement; /* NULL once it has no more rows */
};

static gboolean refuse_other_file(const char *path, GError **error)
{
    return spyhop_bad_input(error, "%s: this is not a Spyhop results database; name another file",
                            path);
}

static void explain(const Store *store, int code, GError **error)
{
    const char *path = store->path;
    const char *cause = sqlite3_errmsg(store->connection);

    switch (code) {
    case SQLITE_NOTADB:
        refuse_other_file(path, error);
        break;
    case SQLITE_CORRUPT:
        spyhop_bad_input(error, "%s: the database is damaged; restore it or name another file",
                         path);
        break;
    case SQLITE_CANTOPEN:
    case SQLITE_READONLY:
        spyhop_bad_input(error, "%s: %s; check that its folder exists and that you may write there",
                         path, cause);
        break;
    case SQLITE_FULL:
    case SQLITE_IOERR:
        spyhop_run_broke(error, "%s: %s; make room on its disk or name another file", path, cause);
        break;
    case SQLITE_BUSY:
        spyhop_run_broke(error, "%s: another program has kept it locked for %d s; close that one",
                         path, BUSY_TIMEOUT_MS / 1000);
        break;
    default:
        spyhop_run_broke(error, "%s: %s; try with a new database", path, cause);
    }
}

static gboolean succeeded(Store *store, int code)
{
    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
        return TRUE;
    store->has_failed = TRUE;
    if (store->error == NULL)
        explain(store, code, &store->error);
    return FALSE;
}

static void run_script(Store *store, const char *sql)
{
    if (store->error == NULL)
        succeeded(store, sqlite3_exec(store->connection, sql, NULL, NULL, NULL));
}

void store_clear(Store *store)
{
    g_auto(GStrv) script = store_texts(store, "clearing_script", NULL);

    run_script(store, script[0]);
}

gboolean store_check(Store *store, GError **error)
{
    return error_pass_on(error, g_steal_pointer(&store->error));
}

gboolean store_has_failed(const Store *store)
{
    return store->has_failed;
}

void store_begin(Store *store)
{
    run_script(store, "BEGIN IMMEDIATE");
}

gboolean store_commit(Store *store, GError **error)
{
    run_script(store, "COMMIT");
    if (!sqlite3_get_autocommit(store->connection))
        sqlite3_exec(store->connection, "ROLLBACK", NULL, NULL, NULL);
    return store_check(store, error);
}

static sqlite3_stmt *prepare(Store *store, const char *sql)
{
    sqlite3_stmt *statement = NULL;
    succeeded(store, sqlite3_prepare_v2(store->connection, sql, -1, &statement, NULL));
    return statement;
}

static void bind(sqlite3_stmt *statement, const Cell *cells, sqlite3_destructor_type lifetime)
{
    int position = 0;
    for (const Cell *cell = cells; cell != NULL && cell->type != CELL_END; cell++) {
        position++;
        if (cell->type == CELL_INT)
            sqlite3_bind_int64(statement, position, cell->integer);
        else if (cell->type == CELL_REAL)
            sqlite3_bind_double(statement, position, cell->real);
        else if (cell->type == CELL_TEXT)
            sqlite3_bind_text(statement, position, cell->data, (int)cell->size, lifetime);
        else if (cell->type == CELL_BLOB)
            sqlite3_bind_blob(statement, position, cell->data, (int)cell->size, lifetime);
        else
            sqlite3_bind_null(statement, position);
    }
    ORCA_CHECK(position == sqlite3_bind_parameter_count(statement));
}

static void execute(Store *store, const char *key, const char *sql, const Cell *cells)
{
    if (store->error != NULL)
        return;
    sqlite3_stmt *statement = g_hash_table_lookup(store->prepared, key);
    if (statement == NULL) {
        statement = prepare(store, sql != NULL ? sql : sql_statement(key));
        if (statement == NULL)
            return;
        g_hash_table_insert(store->prepared, (gpointer)key, statement);
    }
    bind(statement, cells, SQLITE_STATIC);
    succeeded(store, sqlite3_step(statement));
    sqlite3_reset(statement);
}

void store_execute(Store *store, const char *name, const Cell *cells)
{
    execute(store, name, NULL, cells);
}

void store_execute_each(Store *store, const char *name, const Cell *cells)
{
    g_auto(GStrv) statements = store_texts(store, name, NULL);

    for (char **sql = statements; *sql != NULL; sql++)
        execute(store, g_intern_string(*sql), *sql, cells);
}

Query *store_query(Store *store, const char *name, const Cell *cells)
{
    return store_query_text(store, sql_statement(name), cells);
}

Query *store_query_text(Store *store, const char *sql, const Cell *cells)
{
    Query *query = g_new0(Query, 1);
    query->store = store;
    if (store->error == NULL)
        query->statement = prepare(store, sql);
    if (query->statement != NULL)
        bind(query->statement, cells, SQLITE_TRANSIENT);
    return query;
}

void query_free(Query *query)
{
    sqlite3_finalize(query->statement);
    g_free(query);
}

gboolean query_next(Query *query)
{
    if (query->statement == NULL)
        return FALSE;
    int code = sqlite3_step(query->statement);
    if (code == SQLITE_ROW)
        return TRUE;
    succeeded(query->store, code);
    sqlite3_finalize(g_steal_pointer(&query->statement));
    return FALSE;
}

int64_t query_int(Query *query, int column)
{
    return sqlite3_column_int64(query->statement, column);
}

double query_real(Query *query, int column)
{
    if (sqlite3_column_type(query->statement, column) == SQLITE_NULL)
        return NAN;
    return sqlite3_column_double(query->statement, column);
}

const char *query_text(Query *query, int column)
{
    return (const char *)sqlite3_column_text(query->statement, column);
}

GBytes *query_bytes(Query *query, int column)
{
    const void *data = sqlite3_column_blob(query->statement, column);
    return g_bytes_new(data, (gsize)sqlite3_column_bytes(query->statement, column));
}

Cell query_cell(Query *query, int column)
{
    switch (sqlite3_column_type(query->statement, column)) {
    case SQLITE_INTEGER:
        return cell_int(query_int(query, column));
    case SQLITE_FLOAT:
        return cell_real(query_real(query, column));
    default:
        return cell_text(query_text(query, column));
    }
}

int query_width(Query *query)
{
    return sqlite3_column_count(query->statement);
}

const char *query_heading(Query *query, int column)
{
    return sqlite3_column_name(query->statement, column);
}

char **store_texts(Store *store, const char *name, const Cell *cells)
{
    g_autoptr(Query) query = store_query(store, name, cells);
    g_autoptr(GStrvBuilder) texts = g_strv_builder_new();

    while (query_next(query))
        g_strv_builder_add(texts, or_empty(query_text(query, 0)));
    return g_strv_builder_end(texts);
}

double store_number(Store *store, const char *name, const Cell *cells)
{
    g_autoptr(Query) query = store_query(store, name, cells);
    return query_next(query) ? query_real(query, 0) : NAN;
}

/* SQLite would take a very short file for an empty database, and would write to a device. */
static gboolean check_file(const char *path, StoreMode mode, GError **error)
{
    struct stat status;
    if (stat(path, &status) != 0) {
        if (mode == STORE_CREATE && errno == ENOENT)
            return TRUE;
        return spyhop_bad_input(error, "%s: %s; name a database that `sim` or `run` wrote", path,
                                g_strerror(errno));
    }
    if (!S_ISREG(status.st_mode) || (status.st_size > 0 && status.st_size < HEADER_BYTES))
        return refuse_other_file(path, error);
    return TRUE;
}

/* Whether there is nothing in it yet. Anything else that is not ours is a failure. */
static gboolean is_blank(Store *store)
{
    g_autoptr(Query) format = store_query(store, "format", NULL);
    if (!query_next(format))
        return FALSE;

    int64_t application = query_int(format, 0);
    int64_t version = query_int(format, 1);
    if (application == 0 && version == 0 && query_int(format, 2) == 0)
        return TRUE;
    if (application != APPLICATION_ID || version < 1)
        refuse_other_file(store->path, &store->error);
    else if (version > FORMAT_VERSION)
        spyhop_bad_input(&store->error,
                         "%s: its format, %" G_GINT64_FORMAT ", is newer than this program's, %d; "
                         "use a newer Spyhop or name another file",
                         store->path, version, FORMAT_VERSION);
    return FALSE;
}

static gboolean is_outdated(Store *store)
{
    g_autoptr(Query) format = store_query(store, "format", NULL);
    return query_next(format) && query_int(format, 1) < FORMAT_VERSION;
}

static void drop_views(Store *store)
{
    g_autoptr(GString) script = g_string_new(NULL);
    g_autoptr(Query) names =
        store_query(store, "own_views", CELLS(cell_text(sql_file("views.sql"))));

    while (query_next(names))
        g_string_append_printf(script, "DROP VIEW %s;", query_text(names, 0));
    run_script(store, script->str);
}

/* Creates the tables and views, or brings a database of format 1 up to date. */
static gboolean create_schema(Store *store, GError **error)
{
    /* Another process may get there first, so look again under the lock. */
    store_begin(store);
    if (is_blank(store))
        run_script(store, sql_file("tables.sql"));
    if (is_outdated(store)) {
        g_autofree char *stamp = g_strdup_printf(
            "PRAGMA application_id = %d; PRAGMA user_version = %d", APPLICATION_ID, FORMAT_VERSION);
        drop_views(store);
        run_script(store, sql_file("sites.sql"));
        run_script(store, sql_file("views.sql"));
        run_script(store, stamp);
    }
    return store_commit(store, error);
}

/* With a write-ahead log, someone's long query never holds up a run. The switch to it ignores the
 * busy timeout when two processes try at once. */
static void prepare_to_write(Store *store)
{
    int code = SQLITE_BUSY;
    gint64 deadline_us = g_get_monotonic_time() + (gint64)BUSY_TIMEOUT_MS * 1000;
    while (store->error == NULL && code == SQLITE_BUSY && g_get_monotonic_time() < deadline_us) {
        code = sqlite3_exec(store->connection, "PRAGMA journal_mode = WAL", NULL, NULL, NULL);
        if (code == SQLITE_BUSY)
            sqlite3_sleep(RETRY_MS);
    }
    succeeded(store, code);
    run_script(store, "PRAGMA synchronous = NORMAL");
}

static void finalize(gpointer statement)
{
    sqlite3_finalize(statement);
}

Store *store_open(const char *path, StoreMode mode, GError **error)
{
    if (path != NULL && !check_file(path, mode, error))
        return NULL;

    g_autoptr(Store) store = g_new0(Store, 1);
    store->path = g_strdup(path != NULL ? path : "(memory)");
    store->prepared = g_hash_table_new_full(NULL, NULL, NULL, finalize);

    /* Readers too ask to write, if they may, because that lets the last one out remove the log. */
    g_autofree char *name =
        path != NULL ? database_uri(path, mode == STORE_EXISTING) : g_strdup(":memory:");
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_URI;
    if (mode == STORE_CREATE)
        flags |= SQLITE_OPEN_CREATE;
    if (succeeded(store, sqlite3_open_v2(name, &store->connection, flags, NULL)))
        sqlite3_busy_timeout(store->connection, BUSY_TIMEOUT_MS);

    if (is_blank(store) || (mode == STORE_CREATE && is_outdated(store))) {
        if (mode == STORE_EXISTING)
            refuse_other_file(store->path, &store->error);
        else if (!create_schema(store, error))
            return NULL;
    }
    if (mode == STORE_CREATE)
        prepare_to_write(store);
    return store_check(store, error) ? g_steal_pointer(&store) : NULL;
}

void store_close(Store *store)
{
    g_hash_table_unref(store->prepared);
    sqlite3_close(store->connection);
    g_clear_error(&store->error);
    g_free(store->path);
    g_free(store);
}

const char *store_path(const Store *store)
{
    return store->path;
}

sqlite3 *store_connection(Store *store)
{
    return store->connection;
}
