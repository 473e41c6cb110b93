/* The channel that reads each file of a folder, in order of name, as it appears or changes. */
#include <sys/stat.h>

#include "base/error.h"
#include "base/quantity.h"
#include "io/lines.h"

/* A file that is still being written keeps changing; one that is moved in whole does not. */
typedef struct {
    uint64_t inode;
    int64_t size;
    int64_t changed_ns;
} Version;

typedef struct {
    char *name;
    Version seen; /* at the last look */
    Version read;
    uint64_t offset; /* where to go on if it only grows; zero if that cannot be done */
    uint64_t lines;
    uint64_t look; /* the last that found it */
} Entry;

typedef struct {
    GHashTable *entries; /* by name */
    GPtrArray *due;      /* of Entry, the last name first */
    Entry *current;
    IoTextFile file;
    uint64_t look;
} Scanner;

static void free_entry(void *data)
{
    Entry *entry = data;

    g_free(entry->name);
    g_free(entry);
}

/* A folder of the run's own may come later. Any other that is missing is a mistake. */
static gboolean open_scanner(IoChannel *channel, GError **error)
{
    Scanner *scanner = channel->state;

    scanner->entries = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_entry);
    scanner->due = g_ptr_array_new();
    if (g_path_is_absolute(channel->target) && !g_file_test(channel->path, G_FILE_TEST_IS_DIR)) {
        return spyhop_run_broke(error, "%s: no such folder; make it, or check the path",
                                channel->path);
    }
    return TRUE;
}

static gboolean same_version(const Version *a, const Version *b)
{
    return a->inode == b->inode && a->size == b->size && a->changed_ns == b->changed_ns;
}

static gboolean is_unfinished(const char *name)
{
    return name[0] == '.' || g_str_has_suffix(name, ".tmp") || g_str_has_suffix(name, ".part");
}

static void look_at(IoChannel *channel, const char *name)
{
    Scanner *scanner = channel->state;
    g_autofree char *path = g_build_filename(channel->path, name, NULL);
    struct stat status;

    if (is_unfinished(name) || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return;

    Entry *entry = g_hash_table_lookup(scanner->entries, name);
    Version version = {status.st_ino, status.st_size,
                       status.st_mtim.tv_sec * NS_PER_S + status.st_mtim.tv_nsec};

    if (entry == NULL) {
        entry = g_new0(Entry, 1);
        entry->name = g_strdup(name);
        g_hash_table_insert(scanner->entries, entry->name, entry);
    }

    gboolean at_rest = channel->mode == IO_VIRTUAL || same_version(&version, &entry->seen);

    if (version.inode != entry->read.inode || version.size < (int64_t)entry->offset)
        entry->offset = 0;
    if (at_rest && !same_version(&version, &entry->read))
        g_ptr_array_add(scanner->due, entry);
    entry->seen = version;
    entry->look = scanner->look;
}

static gboolean is_gone(void *name, void *entry, void *scanner)
{
    (void)name;
    return ((Entry *)entry)->look != ((Scanner *)scanner)->look;
}

static int compare_backwards(const void *a, const void *b)
{
    return strcmp((*(Entry *const *)b)->name, (*(Entry *const *)a)->name);
}

static gboolean look(IoChannel *channel, GError **error)
{
    Scanner *scanner = channel->state;
    g_autoptr(GError) cause = NULL;
    g_autoptr(GDir) listing = g_dir_open(channel->path, 0, &cause);
    const char *name;

    if (listing == NULL) {
        return g_error_matches(cause, G_FILE_ERROR, G_FILE_ERROR_NOENT) ||
               spyhop_run_broke(error, "%s; name a folder that you can read", cause->message);
    }
    scanner->look++;
    while ((name = g_dir_read_name(listing)) != NULL)
        look_at(channel, name);
    g_hash_table_foreach_remove(scanner->entries, is_gone, scanner);
    g_ptr_array_sort(scanner->due, compare_backwards);
    return TRUE;
}

/* Leaves `current` NULL if the file has been taken away meanwhile. */
static gboolean start_file(IoChannel *channel, GError **error)
{
    Scanner *scanner = channel->state;
    Entry *entry = g_ptr_array_steal_index(scanner->due, scanner->due->len - 1);
    g_autofree char *path = g_build_filename(channel->path, entry->name, NULL);

    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return TRUE;
    if (!io_text_open(&scanner->file, path, entry->offset, error))
        return FALSE;
    scanner->file.lines.count = entry->offset > 0 ? entry->lines : 0;
    scanner->file.lines.name = entry->name;
    scanner->current = entry;
    return TRUE;
}

static void end_file(Scanner *scanner)
{
    Entry *entry = g_steal_pointer(&scanner->current);

    entry->read = entry->seen;
    entry->offset = text_resume_offset(scanner->file.text);
    entry->lines = scanner->file.lines.count;
    io_text_close(&scanner->file);
}

static IoProgress scan(IoChannel *channel, GError **error)
{
    Scanner *scanner = channel->state;

    for (;;) {
        if (scanner->current != NULL) {
            IoProgress progress = io_text_read(&scanner->file, channel, error);

            if (progress != IO_DONE)
                return progress;
            end_file(scanner);
        } else if (scanner->due->len > 0) {
            if (!start_file(channel, error))
                return IO_FAILED;
        } else if (channel->rescan) {
            channel->rescan = FALSE;
            if (!look(channel, error))
                return IO_FAILED;
        } else {
            return IO_WAITING;
        }
    }
}

static void close_scanner(IoChannel *channel)
{
    Scanner *scanner = channel->state;

    io_text_close(&scanner->file);
    g_ptr_array_unref(scanner->due);
    g_hash_table_unref(scanner->entries);
}

const IoDriver io_scan_driver = {
    .state_size = sizeof(Scanner),
    .open = open_scanner,
    .read = scan,
    .close = close_scanner,
};
