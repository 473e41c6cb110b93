/* Creates, opens and takes over a controller's journal. */
#include "runtime/wal/journal_state.h"

#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <unistd.h>

#define APPLICATION_ID 0x5350594a /* "SPYJ" */
#define FORMAT_VERSION 2
#define PATIENCE_MS 10000

/* A controller that is running holds a lock for far less. */
#define STUCK_MS 2000

#define FASTEST_COMPRESSION 1

static const char schema[] =
    "CREATE TABLE heading (settings TEXT NOT NULL);"
    "CREATE TABLE generations (generation INTEGER PRIMARY KEY, pid INTEGER NOT NULL,"
    " birth INTEGER NOT NULL);"
    "CREATE TABLE children (number INTEGER PRIMARY KEY, pid INTEGER NOT NULL,"
    " birth INTEGER NOT NULL);"
    "CREATE TABLE segments (first_commit INTEGER PRIMARY KEY, commits BLOB NOT NULL,"
    " plain_size INTEGER);"
    "PRAGMA application_id = " G_STRINGIFY(APPLICATION_ID) ";"
                                                           "PRAGMA user_version = " G_STRINGIFY(
                                                               FORMAT_VERSION) ";";

gboolean journal_set_error(const Journal *journal, GError **error)
{
    return spyhop_run_broke(error, "%s: %s; check that its disk has room and can be written to",
                            journal->path, sqlite3_errmsg(journal->connection));
}

gboolean journal_run_script(const Journal *journal, const char *sql, GError **error)
{
    return sqlite3_exec(journal->connection, sql, NULL, NULL, NULL) == SQLITE_OK ||
           journal_set_error(journal, error);
}

Statement *journal_prepare(const Journal *journal, const char *sql)
{
    Statement *statement = NULL;

    sqlite3_prepare_v2(journal->connection, sql, -1, &statement, NULL);
    return statement;
}

static Journal *connect_to(const char *path)
{
    Journal *journal = g_new0(Journal, 1);

    journal->path = g_canonicalize_filename(path, NULL);
    journal->heading = g_key_file_new();
    journal->deflater =
        G_CONVERTER(g_zlib_compressor_new(G_ZLIB_COMPRESSOR_FORMAT_ZLIB, FASTEST_COMPRESSION));
    journal->inflater = G_CONVERTER(g_zlib_decompressor_new(G_ZLIB_COMPRESSOR_FORMAT_ZLIB));
    sqlite3_open_v2(journal->path, &journal->connection, SQLITE_OPEN_READWRITE, NULL);
    sqlite3_busy_timeout(journal->connection, PATIENCE_MS);
    return journal;
}

static void remove_files(const char *path)
{
    static const char *const endings[] = {"", "-wal", "-shm"};

    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++) {
        g_autofree char *name = g_strconcat(path, endings[i], NULL);

        g_unlink(name);
    }
}

void journal_close(Journal *journal, gboolean remove)
{
    g_autofree char *folder = g_path_get_dirname(journal->path);

    sqlite3_finalize(journal->append);
    sqlite3_finalize(journal->reading);
    sqlite3_close(journal->connection);
    if (remove) {
        remove_files(journal->path);
        g_rmdir(folder);
    }
    g_clear_pointer(&journal->segment, g_byte_array_unref);
    g_object_unref(journal->deflater);
    g_object_unref(journal->inflater);
    g_key_file_unref(journal->heading);
    g_free(journal->path);
    g_free(journal);
}

static gboolean add_process(const Journal *journal, const char *sql, uint32_t number,
                            ProcessId process, GError **error)
{
    g_autoptr(Statement) insert = journal_prepare(journal, sql);

    sqlite3_bind_int64(insert, 1, number);
    sqlite3_bind_int64(insert, 2, process.pid);
    sqlite3_bind_int64(insert, 3, process.start_ticks);
    return sqlite3_step(insert) == SQLITE_DONE || journal_set_error(journal, error);
}

/* A commit is safe from the death of the process as soon as it is written. NORMAL keeps the file
 * sound through that of the machine, which may take the last commits with it. */
static gboolean begin_generation(Journal *journal, GError **error)
{
    journal->owner = process_identify(getpid());
    return journal_run_script(journal, "PRAGMA synchronous = NORMAL", error) &&
           add_process(journal, "INSERT INTO generations VALUES (?, ?, ?)", ++journal->generation,
                       journal->owner, error);
}

static gboolean write_heading(const Journal *journal, const char *settings, GError **error)
{
    g_autoptr(Statement) insert = journal_prepare(journal, "INSERT INTO heading VALUES (?)");

    sqlite3_bind_text(insert, 1, settings, -1, SQLITE_STATIC);
    return sqlite3_step(insert) == SQLITE_DONE || journal_set_error(journal, error);
}

Journal *journal_create(const char *path, GKeyFile *heading, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *settings = g_key_file_to_data(heading, NULL, NULL);

    g_mkdir_with_parents(folder, 0777);
    remove_files(path);

    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0) {
        spyhop_run_broke(error, "%s: %s; choose an --output in a folder that you can write to",
                         path, g_strerror(errno));
        return NULL;
    }
    close(file);

    Journal *journal = connect_to(path);
    g_key_file_load_from_data(journal->heading, settings, (gsize)-1, G_KEY_FILE_NONE, NULL);
    if (journal_run_script(journal, "PRAGMA synchronous = NORMAL; PRAGMA journal_mode = WAL; BEGIN",
                           error) &&
        journal_run_script(journal, schema, error) && write_heading(journal, settings, error) &&
        journal_run_script(journal, "COMMIT", error) && begin_generation(journal, error))
        return journal;
    journal_close(journal, TRUE);
    return NULL;
}

gboolean journal_refuse_damaged(const Journal *journal, GError **error)
{
    return spyhop_bad_input(error,
                            "%s: this is not a controller's journal, or it is damaged; start the "
                            "run again",
                            journal->path);
}

gboolean journal_check_format(const Journal *journal, GError **error)
{
    return journal->format == FORMAT_VERSION ||
           spyhop_bad_input(error,
                            "%s: its format, %d, is %s than this program's, %d; resume with the "
                            "Spyhop that began the run",
                            journal->path, journal->format,
                            journal->format > FORMAT_VERSION ? "newer" : "older", FORMAT_VERSION);
}

static gboolean read_heading(Journal *journal, GError **error)
{
    g_autoptr(Statement) format =
        journal_prepare(journal, "SELECT * FROM pragma_application_id, pragma_user_version");

    if (sqlite3_step(format) != SQLITE_ROW || sqlite3_column_int(format, 0) != APPLICATION_ID)
        return journal_refuse_damaged(journal, error);
    journal->format = sqlite3_column_int(format, 1);
    if (journal->format > FORMAT_VERSION)
        return journal_check_format(journal, error);

    g_autoptr(Statement) newest = journal_prepare(
        journal, "SELECT settings, generation, pid, birth FROM heading, generations "
                 "ORDER BY generation DESC");
    if (sqlite3_step(newest) != SQLITE_ROW ||
        !g_key_file_load_from_data(journal->heading, (const char *)sqlite3_column_text(newest, 0),
                                   (gsize)-1, G_KEY_FILE_NONE, NULL))
        return journal_refuse_damaged(journal, error);
    journal->generation = (uint32_t)sqlite3_column_int64(newest, 1);
    journal->owner = (ProcessId){sqlite3_column_int(newest, 2), sqlite3_column_int64(newest, 3)};

    g_autoptr(Statement) health = journal_prepare(journal, "PRAGMA quick_check(1)");
    return (sqlite3_step(health) == SQLITE_ROW &&
            g_str_equal(sqlite3_column_text(health, 0), "ok")) ||
           journal_refuse_damaged(journal, error);
}

Journal *journal_open(const char *path, GError **error)
{
    Journal *journal = connect_to(path);

    /* Otherwise closing a file that is refused would fold its log into it. */
    sqlite3_db_config(journal->connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    if (read_heading(journal, error))
        return journal;
    journal_close(journal, FALSE);
    return NULL;
}

GKeyFile *journal_heading(const Journal *journal)
{
    return journal->heading;
}

const char *journal_path(const Journal *journal)
{
    return journal->path;
}

uint32_t journal_generation(const Journal *journal)
{
    return journal->generation;
}

ProcessId journal_owner(const Journal *journal)
{
    return journal->owner;
}

static gboolean is_stuck(const char *path)
{
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    sqlite3 *connection = NULL;

    sqlite3_open_v2(absolute, &connection, SQLITE_OPEN_READWRITE, NULL);
    sqlite3_busy_timeout(connection, STUCK_MS);

    int code = sqlite3_exec(connection, "BEGIN IMMEDIATE; ROLLBACK", NULL, NULL, NULL);
    sqlite3_close(connection);
    return code == SQLITE_BUSY;
}

gboolean journal_take_over(Journal *journal, const char *results, GError **error)
{
    if (journal->owner.pid != getpid() && process_is_alive(journal->owner) &&
        (is_stuck(journal->path) || is_stuck(results)))
        process_kill(journal->owner);
    if (begin_generation(journal, NULL))
        return TRUE;
    if (sqlite3_errcode(journal->connection) != SQLITE_CONSTRAINT)
        return journal_set_error(journal, error);
    return spyhop_bad_input(
        error, "%s: another controller has just resumed this run; leave it to it", journal->path);
}

gboolean journal_refuse_fenced(const Journal *journal, GError **error)
{
    return spyhop_run_broke(error,
                            "this controller, of generation %u, is fenced: a later one has resumed "
                            "the run",
                            journal->generation);
}

gboolean journal_lock(Journal *journal, GError **error)
{
    if (!journal_run_script(journal, "BEGIN IMMEDIATE", error))
        return FALSE;

    g_autoptr(Statement) newest =
        journal_prepare(journal, "SELECT max(generation) FROM generations");
    if (sqlite3_step(newest) != SQLITE_ROW)
        return journal_set_error(journal, error);
    return sqlite3_column_int64(newest, 0) == journal->generation ||
           journal_refuse_fenced(journal, error);
}

void journal_unlock(Journal *journal)
{
    journal_run_script(journal, "ROLLBACK", NULL);
}

gboolean journal_note_child(Journal *journal, uint32_t number, ProcessId process, GError **error)
{
    return add_process(journal, "INSERT OR REPLACE INTO children VALUES (?, ?, ?)", number, process,
                       error);
}

ProcessId journal_find_child(Journal *journal, uint32_t number)
{
    g_autoptr(Statement) query =
        journal_prepare(journal, "SELECT pid, birth FROM children WHERE number = ?");

    sqlite3_bind_int64(query, 1, number);
    if (sqlite3_step(query) != SQLITE_ROW)
        return (ProcessId){0};
    return (ProcessId){sqlite3_column_int(query, 0), sqlite3_column_int64(query, 1)};
}

void journal_kill_children(Journal *journal)
{
    g_autoptr(Statement) query = journal_prepare(journal, "SELECT pid, birth FROM children");

    while (sqlite3_step(query) == SQLITE_ROW)
        process_kill((ProcessId){sqlite3_column_int(query, 0), sqlite3_column_int64(query, 1)});
}
