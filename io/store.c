/* The channel on a SQLite file that replicas and jobs share. */
#include <sqlite3.h>

#include "base/error.h"
#include "io/driver.h"

#define BUSY_TIMEOUT_MS 10000
#define SETUP_PAUSE_MS 5
#define MAX_STATEMENTS 64

typedef struct {
    sqlite3 *db;
    GHashTable *statements; /* by their text */
    sqlite3_stmt *running;  /* a query that ran out of room for its rows */
    GPtrArray *row;
} Store;

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

/* Readers must not hold up the writer. SQLite does not wait by itself when two connections both
 * try to change the journal mode. */
static int use_write_ahead_log(const IoChannel *channel, sqlite3 *db)
{
    int status = SQLITE_BUSY;

    for (int waited_ms = 0; waited_ms < BUSY_TIMEOUT_MS; waited_ms += SETUP_PAUSE_MS) {
        status = sqlite3_exec(db, "PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL", NULL, NULL,
                              NULL);
        if (status != SQLITE_BUSY || channel->mode == IO_VIRTUAL)
            break;
        sqlite3_sleep(SETUP_PAUSE_MS);
    }

    /* This much syncing keeps the file whole through a power cut. */
    if (status == SQLITE_OK && channel->mode == IO_REAL)
        status = sqlite3_exec(db, "PRAGMA synchronous = NORMAL", NULL, NULL, NULL);
    return status;
}

static gboolean open_store(IoChannel *channel, GError **error)
{
    Store *store = channel->state;

    store->statements = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, finalize);
    store->row = g_ptr_array_new();
    if (!io_make_parent(channel->path, error))
        return FALSE;

    /* In a simulation, whoever holds a lock runs on this thread, so waiting cannot help. */
    int timeout_ms = channel->mode == IO_REAL ? BUSY_TIMEOUT_MS : 0;

    if (sqlite3_open(channel->path, &store->db) != SQLITE_OK ||
        sqlite3_busy_timeout(store->db, timeout_ms) != SQLITE_OK ||
        use_write_ahead_log(channel, store->db) != SQLITE_OK) {
        return spyhop_run_broke(error, "%s: %s; name a SQLite file that you can write",
                                channel->path, sqlite3_errmsg(store->db));
    }
    return TRUE;
}

static sqlite3_stmt *prepare(Store *store, const char *sql, GError **error)
{
    sqlite3_stmt *statement = g_hash_table_lookup(store->statements, sql);
    const char *rest = NULL;

    if (statement != NULL)
        return statement;
    if (sqlite3_prepare_v2(store->db, sql, -1, &statement, &rest) != SQLITE_OK) {
        spyhop_run_broke(error, "%s; correct '%s'", sqlite3_errmsg(store->db), sql);
        return NULL;
    }
    if (statement == NULL || rest[strspn(rest, "; \t\r\n")] != '\0') {
        sqlite3_finalize(statement);
        spyhop_run_broke(error, "'%s' is not one statement; send one per query", sql);
        return NULL;
    }
    if (g_hash_table_size(store->statements) == MAX_STATEMENTS)
        g_hash_table_remove_all(store->statements);
    g_hash_table_insert(store->statements, g_strdup(sql), statement);
    return statement;
}

static gboolean start_query(Store *store, const IoRequest *request, GError **error)
{
    sqlite3_stmt *statement = prepare(store, request->values[0], error);
    int given = (int)request->count - 1;

    if (statement == NULL)
        return FALSE;
    if (sqlite3_bind_parameter_count(statement) != given) {
        return spyhop_run_broke(error, "'%s' got %d arguments; give one per placeholder",
                                request->values[0], given);
    }

    /* The request stays where it is until it is done. */
    for (int i = 1; i <= given; i++)
        sqlite3_bind_text(statement, i, request->values[i], -1, SQLITE_STATIC);
    store->running = statement;
    return TRUE;
}

static void give_row(IoChannel *channel, uint64_t tag)
{
    Store *store = channel->state;

    g_ptr_array_set_size(store->row, sqlite3_column_count(store->running));
    for (guint i = 0; i < store->row->len; i++)
        store->row->pdata[i] = (void *)sqlite3_column_text(store->running, (int)i);
    io_channel_give(channel, ORCA_IO_DATA, tag, (const char *const *)store->row->pdata,
                    store->row->len);
}

static IoProgress query(IoChannel *channel, const IoRequest *request, GError **error)
{
    Store *store = channel->state;
    int status;

    if (!io_channel_has_room(channel))
        return IO_AGAIN;
    if (store->running == NULL && !start_query(store, request, error)) {
        g_prefix_error(error, "%s: ", channel->path);
        return IO_FAILED;
    }
    while ((status = sqlite3_step(store->running)) == SQLITE_ROW) {
        give_row(channel, request->tag);

        /* A statement that writes holds the lock until it ends, so it never pauses. */
        if (!io_channel_has_room(channel) && sqlite3_stmt_readonly(store->running))
            return IO_AGAIN;
    }
    if (status == SQLITE_DONE) {
        io_channel_give(channel, ORCA_IO_END, request->tag, NULL, 0);
    } else {
        spyhop_run_broke(error, "%s: %s; check '%s'", channel->path, sqlite3_errmsg(store->db),
                         request->values[0]);
    }
    sqlite3_reset(g_steal_pointer(&store->running));
    return status == SQLITE_DONE ? IO_DONE : IO_FAILED;
}

static void close_store(IoChannel *channel)
{
    Store *store = channel->state;

    g_hash_table_unref(store->statements);
    g_ptr_array_unref(store->row);
    sqlite3_close(store->db);
}

const IoDriver io_store_driver = {
    .state_size = sizeof(Store),
    .open = open_store,
    .query = query,
    .close = close_store,
};
