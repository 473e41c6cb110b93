/* Runs a user's SQL within bounds.
 *
 * Temporary views that hold one run's rows hide the public views of the same names, and an
 * authorizer refuses any way around them. */
#include "analysis/user_query.h"

#include <sqlite3.h>
#include <time.h>

#include "base/error.h"
#include "base/suggest.h"

#define STEPS_BETWEEN_CLOCK_CHECKS 100000
#define MAX_VALUE_BYTES (16 << 20)
#define NO_TABLE "no such table: "

typedef struct {
    sqlite3 *connection;
    char **views; /* their names */
    char *sql;    /* in lower case */
    sqlite3_stmt *statement;
    double deadline_s;
    int usual_length;
} UserQuery;

static double cpu_time_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static int is_overdue(void *data)
{
    return cpu_time_s() > ((const UserQuery *)data)->deadline_s;
}

static gboolean is_view(const UserQuery *query, const char *name)
{
    for (char **view = query->views; name != NULL && *view != NULL; view++) {
        if (g_ascii_strcasecmp(*view, name) == 0)
            return TRUE;
    }
    return FALSE;
}

static int authorize(void *data, int action, const char *table, G_GNUC_UNUSED const char *column,
                     const char *database, const char *within)
{
    const UserQuery *query = data;

    /* Some pragmas take effect as they are compiled. Writes are refused once they have been. */
    if (action == SQLITE_PRAGMA || action == SQLITE_ATTACH || action == SQLITE_DETACH ||
        action == SQLITE_TRANSACTION || action == SQLITE_SAVEPOINT)
        return SQLITE_DENY;
    if (action != SQLITE_READ || is_view(query, within))
        return SQLITE_OK;

    gboolean has_all_runs =
        g_ascii_strncasecmp(table, "stored_", strlen("stored_")) == 0 ||
        (is_view(query, table) && database != NULL && g_ascii_strcasecmp(database, "main") == 0);
    return has_all_runs ? SQLITE_DENY : SQLITE_OK;
}

/* Takes `sql`, from sqlite3_mprintf(). */
static void execute(const UserQuery *query, char *sql)
{
    sqlite3_exec(query->connection, sql, NULL, NULL, NULL);
    sqlite3_free(sql);
}

/* Were SQLite to merge a view of stored_runs into a query that needs only the row id, it would tell
 * the authorizer of a direct read. An offset keeps it from merging. */
static void narrow_view(const UserQuery *query, const char *view, int64_t run_id)
{
    gboolean of_runs = g_str_equal(view, "runs") || g_str_equal(view, "scenarios");
    execute(query,
            sqlite3_mprintf("CREATE TEMP VIEW \"%w\" AS SELECT * FROM main.\"%w\" "
                            "WHERE run_id = %lld %s",
                            view, view, (sqlite3_int64)run_id, of_runs ? "LIMIT 1 OFFSET 0" : ""));
}

static void user_query_open(UserQuery *query, Store *store, int64_t run_id, const char *sql,
                            double timeout_s)
{
    query->connection = store_connection(store);
    query->views = store_texts(store, "view_names", NULL);

    /* Making a view takes longer than most queries do. The authorizer guards the others. */
    query->sql = g_ascii_strdown(sql, -1);
    for (char **view = query->views; *view != NULL; view++) {
        if (strstr(query->sql, *view) != NULL)
            narrow_view(query, *view, run_id);
    }
    query->deadline_s = cpu_time_s() + timeout_s;
    query->usual_length = sqlite3_limit(query->connection, SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES);
    sqlite3_set_authorizer(query->connection, authorize, query);
    sqlite3_progress_handler(query->connection, STEPS_BETWEEN_CLOCK_CHECKS, is_overdue, query);
}

static void user_query_clear(UserQuery *query)
{
    sqlite3_finalize(query->statement);
    sqlite3_progress_handler(query->connection, 0, NULL, NULL);
    sqlite3_set_authorizer(query->connection, NULL, NULL);
    sqlite3_limit(query->connection, SQLITE_LIMIT_LENGTH, query->usual_length);
    for (char **view = query->views; *view != NULL; view++) {
        if (strstr(query->sql, *view) != NULL)
            execute(query, sqlite3_mprintf("DROP VIEW temp.\"%w\"", *view));
    }
    g_free(query->sql);
    g_strfreev(query->views);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(UserQuery, user_query_clear)

static gboolean refuse_access(GError **error)
{
    return spyhop_bad_input(error, "the query may only read this run's views; write one SELECT "
                                   "on them, by their plain names");
}

static gboolean refuse_sql(const UserQuery *query, int code, GError **error)
{
    const char *cause = sqlite3_errmsg(query->connection);
    if (code == SQLITE_AUTH || g_str_has_prefix(cause, "cannot modify"))
        return refuse_access(error);
    if (!g_str_has_prefix(cause, NO_TABLE))
        return spyhop_bad_input(error, "bad SQL, %s; docs/results.md lists the views and columns",
                                cause);

    const char *typed = cause + strlen(NO_TABLE);
    g_autofree char *fix = suggest_fix(typed, (const char *const *)query->views);
    return spyhop_bad_input(error, "no view '%s'; %s", typed, fix);
}

static gboolean compile(UserQuery *query, const char *sql, int wanted, GError **error)
{
    const char *rest = NULL;
    int code = sqlite3_prepare_v2(query->connection, sql, -1, &query->statement, &rest);
    if (code != SQLITE_OK)
        return refuse_sql(query, code, error);
    if (query->statement == NULL || !sqlite3_stmt_readonly(query->statement) ||
        sqlite3_stmt_isexplain(query->statement))
        return refuse_access(error);

    sqlite3_stmt *second = NULL;
    code = sqlite3_prepare_v2(query->connection, rest, -1, &second, NULL);
    gboolean alone = code == SQLITE_OK && second == NULL;
    sqlite3_finalize(second);
    if (!alone)
        return spyhop_bad_input(error, "there is more than one statement; write one SELECT");

    int columns = sqlite3_column_count(query->statement);
    return columns == wanted || spyhop_bad_input(error, "the query has %d column%s; select %s",
                                                 columns, columns == 1 ? "" : "s",
                                                 wanted == 1 ? "one value" : "a time and a value");
}

gboolean user_query_check(const char *sql, int columns, GError **error)
{
    g_autoptr(Store) empty = store_open(NULL, STORE_CREATE, error);
    if (empty == NULL)
        return FALSE;

    g_auto(UserQuery) query = {0};
    user_query_open(&query, empty, 0, sql, USER_QUERY_TIMEOUT_S);
    return compile(&query, sql, columns, error);
}

static gboolean check_end(const UserQuery *query, int code, double timeout_s, GError **error)
{
    if (code == SQLITE_INTERRUPT)
        return spyhop_bad_input(error, "the query was stopped after %g s", timeout_s);
    return code == SQLITE_DONE ||
           spyhop_bad_input(error, "the query failed: %s", sqlite3_errmsg(query->connection));
}

static gboolean read_number(sqlite3_stmt *statement, int column, double *number)
{
    int type = sqlite3_value_numeric_type(sqlite3_column_value(statement, column));

    *number = type == SQLITE_NULL ? NAN : sqlite3_column_double(statement, column);
    return type == SQLITE_NULL || type == SQLITE_INTEGER || type == SQLITE_FLOAT;
}

GArray *user_query_series(Store *store, int64_t run_id, const char *sql, GError **error)
{
    g_autoptr(GArray) points = g_array_new(FALSE, FALSE, sizeof(SeriesPoint));
    g_auto(UserQuery) query = {0};
    int code = SQLITE_OK;

    user_query_open(&query, store, run_id, sql, USER_QUERY_TIMEOUT_S);
    if (!compile(&query, sql, 2, error))
        return NULL;
    while ((code = sqlite3_step(query.statement)) == SQLITE_ROW) {
        SeriesPoint point;

        if (!read_number(query.statement, 0, &point.time_s) ||
            !read_number(query.statement, 1, &point.value) || isnan(point.time_s)) {
            spyhop_bad_input(error, "the query gave a row that is not a time and a number");
            return NULL;
        }
        g_array_append_val(points, point);
    }
    return check_end(&query, code, USER_QUERY_TIMEOUT_S, error) ? g_steal_pointer(&points) : NULL;
}

gboolean user_query_number(Store *store, int64_t run_id, const char *sql, double timeout_s,
                           double *value, GError **error)
{
    g_auto(UserQuery) query = {0};
    user_query_open(&query, store, run_id, sql, timeout_s);
    if (!compile(&query, sql, 1, error))
        return FALSE;

    int code = sqlite3_step(query.statement);
    if (code == SQLITE_DONE)
        return spyhop_bad_input(error, "the query gave no row");
    if (code == SQLITE_ROW) {
        int type = sqlite3_value_numeric_type(sqlite3_column_value(query.statement, 0));
        if (type != SQLITE_INTEGER && type != SQLITE_FLOAT)
            return spyhop_bad_input(error, "the query gave %s",
                                    type == SQLITE_NULL ? "NULL" : "text, not a number");
        *value = sqlite3_column_double(query.statement, 0);
        code = sqlite3_step(query.statement);
    }
    if (code == SQLITE_ROW)
        return spyhop_bad_input(error, "the query gave more than one row");
    return check_end(&query, code, timeout_s, error);
}
