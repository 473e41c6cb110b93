/* Commits sinks' output, and rolls it back. */
#include "io/committer.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/each.h"
#include "base/error.h"
#include "base/folder.h"
#include "orca/model/checkpoint.h"

#define LOG_NAME ".commits"
#define LOCK_PATIENCE_MS 1000

/* One line of the commit log, which is written before the bytes that it describes. */
typedef struct {
    char *lineage; /* the jobs that started from each other's checkpoints */
    char *writer;  /* one of them */
    uint32_t checkpoint;
    char *path;
    uint64_t offset;
    uint64_t size;
} Entry;

enum {
    ENTRY_FIELDS = 6
};

struct Committer {
    const RunPlan *plan;
    char *folder;
    char *log_path;
    gboolean syncs;
    GHashTable *done; /* "writer checkpoint path" to Entry; NULL until the commit log is read */
};

static void free_entry(void *data)
{
    Entry *entry = data;

    g_free(entry->lineage);
    g_free(entry->writer);
    g_free(entry->path);
    g_free(entry);
}

Committer *committer_new(const RunPlan *plan)
{
    Committer *committer = g_new0(Committer, 1);

    committer->plan = plan;
    committer->folder = g_canonicalize_filename(plan->folder != NULL ? plan->folder : ".", NULL);
    committer->log_path = g_build_filename(committer->folder, LOG_NAME, NULL);
    return committer;
}

Committer *committer_new_durable(const RunPlan *plan, const char *log_path)
{
    Committer *committer = committer_new(plan);

    committer->syncs = TRUE;
    if (log_path != NULL) {
        g_free(committer->log_path);
        committer->log_path = g_canonicalize_filename(log_path, committer->folder);
    }
    return committer;
}

void committer_free(Committer *committer)
{
    if (committer == NULL)
        return;
    g_clear_pointer(&committer->done, g_hash_table_unref);
    g_free(committer->folder);
    g_free(committer->log_path);
    g_free(committer);
}

static gboolean cannot_write(const char *path, GError **error)
{
    return spyhop_run_broke(error,
                            "%s: cannot commit a sink's output: %s; check the path, its "
                            "permissions and the free space",
                            path, g_strerror(errno));
}

static char *format_entry(const Entry *entry)
{
    g_autofree char *lineage = g_strescape(entry->lineage, NULL);
    g_autofree char *path = g_strescape(entry->path, NULL);

    return g_strdup_printf("%s\t%s\t%u\t%" PRIu64 "\t%" PRIu64 "\t%s\n", lineage, entry->writer,
                           entry->checkpoint, entry->offset, entry->size, path);
}

/* Oldest first. A last line without its newline was cut short, before any of its bytes. */
static GPtrArray *read_log(const char *path)
{
    GPtrArray *entries = g_ptr_array_new_with_free_func(free_entry);
    g_autofree char *text = NULL;

    if (!g_file_get_contents(path, &text, NULL, NULL))
        return entries;
    for (char *line = text, *end; (end = strchr(line, '\n')) != NULL; line = end + 1) {
        *end = '\0';

        g_auto(GStrv) fields = g_strsplit(line, "\t", -1);
        if (g_strv_length(fields) != ENTRY_FIELDS)
            continue;

        Entry entry = {g_strcompress(fields[0]),
                       g_strdup(fields[1]),
                       (uint32_t)g_ascii_strtoull(fields[2], NULL, 10),
                       g_strcompress(fields[5]),
                       g_ascii_strtoull(fields[3], NULL, 10),
                       g_ascii_strtoull(fields[4], NULL, 10)};
        g_ptr_array_add(entries, g_memdup2(&entry, sizeof entry));
    }
    return entries;
}

static char *key_of(const Entry *entry)
{
    return g_strdup_printf("%s %u %s", entry->writer, entry->checkpoint, entry->path);
}

/* What this process commits is never asked for again, so only an earlier one's is looked up. */
static const Entry *find_earlier(Committer *committer, const Entry *wanted)
{
    g_autofree char *key = key_of(wanted);

    if (committer->done == NULL) {
        g_autoptr(GPtrArray) entries = read_log(committer->log_path);

        committer->done = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_entry);
        while (entries->len > 0) {
            Entry *entry = g_ptr_array_steal_index(entries, entries->len - 1);

            g_hash_table_replace(committer->done, key_of(entry), entry);
        }
    }
    return g_hash_table_lookup(committer->done, key);
}

static int open_for_writing(const Committer *committer, const char *path, int flags)
{
    g_autofree char *folder = g_path_get_dirname(path);

    if (committer->syncs)
        folder_make_synced(folder);
    else
        g_mkdir_with_parents(folder, 0777);
    return open(path, O_CREAT | O_CLOEXEC | flags, 0666);
}

/* A pipe or a device has nothing to sync. */
static gboolean sync_file(const Committer *committer, int descriptor, const char *path,
                          gboolean is_new)
{
    g_autofree char *folder = g_path_get_dirname(path);

    if (!committer->syncs)
        return TRUE;
    if (fdatasync(descriptor) != 0)
        return errno == EINVAL;
    return !is_new || folder_sync(folder) == 0;
}

static gboolean write_all(int descriptor, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(descriptor, (const char *)data + done, size - done);

        if (written < 0 && errno != EINTR)
            return FALSE;
        done += (size_t)MAX(written, 0);
    }
    return TRUE;
}

/* A full disk or a power cut can leave half a line, which would spoil the next. */
static gboolean cut_torn_line(int descriptor)
{
    off_t size = lseek(descriptor, 0, SEEK_END);
    off_t end = size;
    char last = 0;

    for (; end > 0; end--) {
        if (pread(descriptor, &last, 1, end - 1) != 1)
            return FALSE;
        if (last == '\n')
            break;
    }
    return end == size || ftruncate(descriptor, end) == 0;
}

static gboolean add_to_log(const Committer *committer, const Entry *entry, GError **error)
{
    g_autofree char *line = format_entry(entry);
    g_auto(FileDescriptor) descriptor =
        open_for_writing(committer, committer->log_path, O_RDWR | O_APPEND);
    gboolean is_new = descriptor >= 0 && lseek(descriptor, 0, SEEK_END) == 0;

    return (descriptor >= 0 && cut_torn_line(descriptor) &&
            write_all(descriptor, line, strlen(line)) &&
            sync_file(committer, descriptor, committer->log_path, is_new)) ||
           cannot_write(committer->log_path, error);
}

/* One file's part of a commit. */
typedef struct {
    Entry entry;
    OrcaOutput first;
    GByteArray *rows;
} Batch;

static gboolean append(Committer *committer, Batch *batch, int descriptor, GError **error)
{
    Entry *entry = &batch->entry;
    const Entry *earlier = find_earlier(committer, entry);
    struct stat status;

    if (fstat(descriptor, &status) != 0)
        return cannot_write(entry->path, error);
    entry->offset = (uint64_t)status.st_size;
    if (earlier != NULL && entry->offset >= earlier->offset + earlier->size)
        return TRUE;
    if (earlier != NULL && entry->offset >= earlier->offset) {
        entry->offset = earlier->offset;
        if (ftruncate(descriptor, (off_t)entry->offset) != 0)
            return cannot_write(entry->path, error);
    }

    if (entry->offset == 0 && batch->first.header_size > 0)
        g_byte_array_prepend(batch->rows, batch->first.header, (guint)batch->first.header_size);
    entry->size = batch->rows->len;
    if (earlier == NULL && !add_to_log(committer, entry, error))
        return FALSE;
    return write_all(descriptor, batch->rows->data, batch->rows->len) ||
           cannot_write(entry->path, error);
}

/* The lock is the one that sinks take for a header. */
static gboolean write_batch(Committer *committer, Batch *batch, GError **error)
{
    int descriptor = open_for_writing(committer, batch->entry.path, O_WRONLY | O_APPEND);

    if (descriptor < 0)
        return cannot_write(batch->entry.path, error);
    flock(descriptor, LOCK_EX);

    gboolean written =
        append(committer, batch, descriptor, error) &&
        (sync_file(committer, descriptor, batch->entry.path, batch->entry.offset == 0) ||
         cannot_write(batch->entry.path, error));
    close(descriptor);
    return written;
}

static void clear_batch(void *data)
{
    g_free(((Batch *)data)->entry.path);
    g_byte_array_unref(((Batch *)data)->rows);
}

static gboolean commit(Committer *committer, Entry common, GBytes *blob, GError **error)
{
    g_autoptr(GArray) batches = g_array_new(FALSE, FALSE, sizeof(Batch));
    OrcaOutput output;

    g_array_set_clear_func(batches, clear_batch);
    for (size_t at = 0; orca_blob_next_output(blob, &at, &output);) {
        g_autofree char *path = g_canonicalize_filename(output.path, committer->folder);
        guint index = 0;

        while (index < batches->len &&
               !g_str_equal(g_array_index(batches, Batch, index).entry.path, path))
            index++;
        if (index == batches->len) {
            common.path = g_steal_pointer(&path);
            g_array_append_vals(batches, &(Batch){common, output, g_byte_array_new()}, 1);
        }
        g_byte_array_append(g_array_index(batches, Batch, index).rows, output.rows,
                            (guint)output.rows_size);
    }
    for (guint i = 0; i < batches->len; i++)
        if (!write_batch(committer, &g_array_index(batches, Batch, i), error))
            return FALSE;
    return TRUE;
}

/* Only from the end of the file: nothing that another writer has added is touched. */
static gboolean truncate_entry(const Committer *committer, const Entry *entry)
{
    g_auto(FileDescriptor) descriptor = open(entry->path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    struct stat status;

    if (descriptor < 0 || fstat(descriptor, &status) != 0 ||
        (uint64_t)status.st_size > entry->offset + entry->size)
        return FALSE;
    return (uint64_t)status.st_size <= entry->offset ||
           (ftruncate(descriptor, (off_t)entry->offset) == 0 &&
            sync_file(committer, descriptor, entry->path, FALSE));
}

static gboolean write_log(Committer *committer, const GPtrArray *entries, GError **error)
{
    g_autoptr(GString) text = g_string_new("");
    GFileSetContentsFlags flags =
        G_FILE_SET_CONTENTS_CONSISTENT | (committer->syncs ? G_FILE_SET_CONTENTS_DURABLE : 0);

    FOR_EACH (const Entry, entry, entries) {
        g_autofree char *line = format_entry(entry);

        g_string_append(text, line);
    }
    g_clear_pointer(&committer->done, g_hash_table_unref);
    return g_file_set_contents_full(committer->log_path, text->str, (gssize)text->len, flags, 0666,
                                    NULL) ||
           cannot_write(committer->log_path, error);
}

static void warn_of_duplicates(const Committer *committer, int64_t now_ns, const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *text = g_strdup_printf(
        "A job went back past output that it had committed to %s, which something else has "
        "changed since. Those rows could not be taken back, and are there twice.",
        name);
    OrcaRecord warning = {ORCA_RECORD_WARNING, now_ns, .name = "output_repeated", .detail = text};

    committer->plan->recorder->record(committer->plan->recorder, &warning);
}

static gboolean roll_back(Committer *committer, int64_t now_ns, const Entry *to, gboolean own_only,
                          GError **error)
{
    g_autoptr(GPtrArray) entries = read_log(committer->log_path);
    g_autofree char *stuck = NULL;
    guint count = entries->len;

    for (guint i = entries->len; i-- > 0;) {
        const Entry *entry = entries->pdata[i];

        if (entry->checkpoint <= to->checkpoint || !g_str_equal(entry->lineage, to->lineage) ||
            (own_only && !g_str_equal(entry->writer, to->writer)))
            continue;
        if (!truncate_entry(committer, entry) && stuck == NULL)
            stuck = g_strdup(entry->path);
        g_ptr_array_remove_index(entries, i);
    }
    if (stuck != NULL)
        warn_of_duplicates(committer, now_ns, stuck);
    return entries->len == count || write_log(committer, entries, error);
}

gboolean committer_apply(Committer *committer, int64_t now_ns, const OrcaCommand *command,
                         GError **error)
{
    if (command->kind != ORCA_COMMAND_COMMIT && command->kind != ORCA_COMMAND_ROLL_BACK)
        return TRUE;

    g_autofree char *lineage = g_strdup_printf("%s@%" PRId64, command->text, command->origin_ns);
    g_autofree char *writer = g_strdup_printf("%u.%u", command->site, command->job);
    Entry entry = {lineage, writer, .checkpoint = command->checkpoint};

    if (command->kind == ORCA_COMMAND_COMMIT)
        return commit(committer, entry, command->blob, error);
    return roll_back(committer, now_ns, &entry, command->twinned, error);
}

/* Here and below, a warning is only printed: a replay of the journal would not record it again. */
static gboolean lock_fence(int descriptor, const char *path)
{
    for (int waited_ms = 0; waited_ms < LOCK_PATIENCE_MS; waited_ms++) {
        if (flock(descriptor, LOCK_EX | LOCK_NB) == 0)
            return TRUE;
        g_usleep(G_TIME_SPAN_MILLISECOND);
    }
    g_printerr(
        "spyhop: warning: %s: another site's controller holds this lock, and this site stands "
        "still until it lets go; if that one is frozen, wake it or kill it\n",
        path);
    return TEMP_FAILURE_RETRY(flock(descriptor, LOCK_EX)) == 0;
}

/* The highest token so far is in a file beside the commit log, whose lock is held throughout: a
 * writer that is frozen after it has looked must not write when it wakes. */
gboolean committer_apply_fenced(Committer *committer, int64_t now_ns, const OrcaCommand *command,
                                int64_t fencing_token, GError **error)
{
    g_autofree char *path = g_strconcat(committer->log_path, ".fence", NULL);
    g_auto(FileDescriptor) descriptor = open_for_writing(committer, path, O_RDWR);
    int64_t highest = 0;

    if (descriptor < 0 || !lock_fence(descriptor, path) ||
        pread(descriptor, &highest, sizeof highest, 0) < 0)
        return cannot_write(path, error);
    if (fencing_token < highest) {
        if (command->kind == ORCA_COMMAND_COMMIT)
            g_printerr("spyhop: warning: the rows of checkpoint %u of job %s are dropped, because "
                       "another site has taken the job over\n",
                       command->checkpoint, command->text);
        return TRUE;
    }
    if (fencing_token > highest && (!write_all(descriptor, &fencing_token, sizeof fencing_token) ||
                                    !sync_file(committer, descriptor, path, highest == 0)))
        return cannot_write(path, error);
    return committer_apply(committer, now_ns, command, error);
}

/* As when the same checkpoint has been started from before. */
static void warn_of_later_rows(const Committer *committer, const GPtrArray *entries)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    OrcaRecorder *recorder = committer->plan->recorder;

    for (guint i = entries->len; i-- > 0;) {
        const Entry *last = entries->pdata[i];
        struct stat status;

        if (!g_hash_table_add(seen, last->path) || stat(last->path, &status) != 0 ||
            (uint64_t)status.st_size <= last->offset + last->size)
            continue;

        g_autofree char *text =
            g_strdup_printf("%s has grown since the earlier run. If a run from the same checkpoint "
                            "wrote those rows, "
                            "they will be there twice; start from the run that wrote last.",
                            last->path);
        recorder->record(recorder, &(OrcaRecord){ORCA_RECORD_WARNING, .name = "output_repeated",
                                                 .detail = text});
        g_printerr("spyhop: warning: %s\n", text);
    }
}

gboolean committer_inherit(Committer *committer, const char *folder, gboolean own_files,
                           GError **error)
{
    g_autofree char *path = g_build_filename(folder, LOG_NAME, NULL);
    g_autofree char *inside = g_strconcat(folder, "/", NULL);
    g_autoptr(GPtrArray) entries = read_log(path);

    for (guint i = entries->len; i-- > 0;) {
        Entry *entry = entries->pdata[i];

        g_free(entry->writer);
        entry->writer = g_strdup("earlier");
        if (!own_files && g_str_has_prefix(entry->path, inside))
            g_ptr_array_remove_index(entries, i);
    }
    if (entries->len == 0)
        return TRUE;
    warn_of_later_rows(committer, entries);
    return folder_make_synced(committer->folder) == 0 ? write_log(committer, entries, error)
                                                      : cannot_write(committer->folder, error);
}
