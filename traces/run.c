/* Reads the load or the failures of a finished run from a results database, through its views. */
#include "base/format.h"
#include "base/strv.h"
#include "traces/table.h"

#include "base/database.h"
#include "traces/traces_resources.h"

#include <sqlite3.h>

#define BUSY_TIMEOUT_MS 10000

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3, sqlite3_close)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

static sqlite3_stmt *prepare(sqlite3 *database, const char *name)
{
    g_autofree char *path = g_strconcat("/spyhop/traces/sql/", name, NULL);
    g_autoptr(GBytes) text = g_resource_lookup_data(traces_get_resource(), path, 0, NULL);
    sqlite3_stmt *statement = NULL;

    sqlite3_prepare_v2(database, g_bytes_get_data(text, NULL), -1, &statement, NULL);
    return statement;
}

static gboolean refuse(const Table *table, sqlite3 *database, GError **error)
{
    return table_refuse(
        table, error,
        "cannot read it as Spyhop's results (%s); give a database that sim or run wrote",
        sqlite3_errmsg(database));
}

static gboolean choose_run(Table *table, sqlite3 *database, gint64 *run, GError **error)
{
    g_autoptr(sqlite3_stmt) runs = prepare(database, "choose.sql");
    g_autoptr(GPtrArray) ids = g_ptr_array_new_with_free_func(g_free);
    int chosen = 0;

    if (runs == NULL)
        return refuse(table, database, error);
    while (sqlite3_step(runs) == SQLITE_ROW)
        g_ptr_array_add(ids, g_strdup_printf("%lld", sqlite3_column_int64(runs, 0)));
    if (ids->len == 0)
        return table_refuse(table, error, "it holds no complete run; let one finish first");

    const char *const *answers = strv_of(ids);
    if (context_text(table->context, "run") == NULL && answers[1] != NULL)
        context_ask(table->context, "which of its runs to replay", "run", answers);
    if (!context_word(table->context, "run", answers, &chosen, error))
        return FALSE;
    *run = g_ascii_strtoll(answers[chosen], NULL, 10);
    return TRUE;
}

static gboolean store_rows(Table *table, sqlite3_stmt *rows)
{
    int columns = sqlite3_column_count(rows);
    int status;

    for (int column = 0; column < columns; column++)
        g_ptr_array_add(table->names, g_strdup(sqlite3_column_name(rows, column)));
    while ((status = sqlite3_step(rows)) == SQLITE_ROW) {
        for (int column = 0; column < columns; column++) {
            const char *text = (const char *)sqlite3_column_text(rows, column);

            table_store(table, or_empty(text));
        }
    }
    return status == SQLITE_DONE;
}

gboolean table_open_run(Table *table, GError **error)
{
    g_autoptr(sqlite3) database = NULL;
    g_autofree char *uri = database_uri(table->context->path, TRUE);
    gint64 run = 0;

    table->format = "run";
    table->implied_values = "counter";
    if (sqlite3_open_v2(uri, &database, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, NULL) != SQLITE_OK)
        return refuse(table, database, error);
    sqlite3_busy_timeout(database, BUSY_TIMEOUT_MS);
    if (!choose_run(table, database, &run, error))
        return FALSE;

    g_autoptr(sqlite3_stmt) rows =
        prepare(database, table->purpose == TABLE_FOR_LOAD ? "load.sql" : "failures.sql");
    if (rows == NULL || sqlite3_bind_int64(rows, 1, run) != SQLITE_OK || !store_rows(table, rows))
        return refuse(table, database, error);
    return TRUE;
}
