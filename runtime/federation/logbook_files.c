/* Reads the logbook files of sites that ran apart, and merges them in order of time. */
#include "base/each.h"
#include "base/error.h"
#include "runtime/federation/merger.h"
#include "runtime/federation/peers.h"
#include "runtime/sites.h"
#include "runtime/wire/frame.h"

typedef struct {
    const char *path;
    GBytes *content;
    size_t offset;
    uint32_t site;
    gboolean other_copy; /* of the scenario */
    LogEntry *next;
} LogbookFile;

struct Logbooks {
    const Scenario *scenario;
    GArray *files;
    double speed;
    uint64_t *incarnations; /* by site, as any logbook so far has them */
};

static void clear_file(void *data)
{
    LogbookFile *file = data;

    g_clear_pointer(&file->content, g_bytes_unref);
    orca_unpacked_free(file->next);
}

void logbooks_free(Logbooks *logbooks)
{
    g_array_unref(logbooks->files);
    g_free(logbooks->incarnations);
    g_free(logbooks);
}

double logbooks_speed(const Logbooks *logbooks)
{
    return logbooks->speed;
}

/* NULL at the end, where a killed site may have left half a frame; or with `why` set. */
static LogEntry *read_entry(LogbookFile *file, const char **why)
{
    size_t size;
    const char *data = g_bytes_get_data(file->content, &size);
    size_t left = size - file->offset;
    FrameHeader header;
    uint64_t checksum;

    *why = NULL;
    if (left < sizeof header + sizeof checksum)
        return NULL;
    memcpy(&header, data + file->offset, sizeof header);
    if (header.magic != FRAME_MAGIC || header.body_bytes > FRAME_MAX_BYTES)
        *why = "its header is wrong";
    if (*why || header.body_bytes > left - sizeof header - sizeof checksum)
        return NULL;

    size_t length = sizeof header + header.body_bytes;
    g_autoptr(GBytes) frame = g_bytes_new(data + file->offset, length);
    memcpy(&checksum, data + file->offset + length, sizeof checksum);
    if (checksum != log_frame_checksum(frame)) {
        *why = "its checksum is wrong";
        return NULL;
    }

    LogEntry *entry = log_entry_decode(frame, why);
    file->offset += entry ? length + sizeof checksum : 0;
    return entry;
}

static gboolean check_header(Logbooks *logbooks, LogbookFile *file, GError **error)
{
    const LogEntry *header = file->next;
    g_autofree char *fingerprint = logbook_fingerprint(logbooks->scenario->root);

    if (!header || header->kind != LOG_HEADER)
        return spyhop_bad_input(error, "this is not a site's logbook; give the SITE.logbook that "
                                       "`spyhop run --site` left in its run's folder");
    if (!g_str_equal(header->text, SPYHOP_VERSION))
        return spyhop_bad_input(error, "another version of Spyhop wrote it; merge with that one");
    file->site = peers_find_site(logbooks->scenario->setup, header->name, error);
    if (file->site == ORCA_NO_INDEX)
        return FALSE;
    for (const LogbookFile *other = (LogbookFile *)logbooks->files->data; other < file; other++)
        if (other->site == file->site)
            return spyhop_bad_input(error, "%s is of site '%s' too; give one logbook for each site",
                                    other->path, header->name);
    if (logbooks->speed != 0 && logbooks->speed != header->speed)
        return spyhop_bad_input(error, "its site ran at another --speed; give logbooks of one run");
    logbooks->speed = header->speed;
    file->other_copy = !g_str_equal(header->fingerprint, fingerprint);
    return TRUE;
}

/* FALSE if the entry knows some site as another process than an earlier logbook does. */
static gboolean note_incarnations(Logbooks *logbooks, const LogEntry *entry)
{
    size_t size = 0;
    const char *data = entry->incarnations ? g_bytes_get_data(entry->incarnations, &size) : NULL;
    uint64_t incarnation;

    for (size_t site = 0;
         site < MIN(size / sizeof incarnation, logbooks->scenario->setup->sites->len); site++) {
        memcpy(&incarnation, data + site * sizeof incarnation, sizeof incarnation);
        if (logbooks->incarnations[site] == 0)
            logbooks->incarnations[site] = incarnation;
        if (incarnation != 0 && incarnation != logbooks->incarnations[site])
            return FALSE;
    }
    return TRUE;
}

static gboolean open_file(Logbooks *logbooks, LogbookFile *file, GError **error)
{
    g_autoptr(GMappedFile) mapped = g_mapped_file_new(file->path, FALSE, NULL);
    const char *why = NULL;

    if (!mapped)
        return spyhop_bad_input(error, "cannot read this file; give a site's logbook");
    file->content = g_mapped_file_get_bytes(mapped);
    file->next = read_entry(file, &why);
    if (!check_header(logbooks, file, error))
        return FALSE;

    LogbookFile lookahead = *file;
    gboolean same_run = TRUE;
    for (LogEntry *entry; (entry = read_entry(&lookahead, &why)); orca_unpacked_free(entry))
        same_run &= note_incarnations(logbooks, entry);
    if (!same_run)
        return spyhop_bad_input(error, "it is of another run than those before it; give logbooks "
                                       "of one run");
    return !why ||
           spyhop_bad_input(error, "the entry at byte %zu is damaged (%s); copy the file again",
                            lookahead.offset, why);
}

Logbooks *logbooks_open(const Scenario *scenario, char *const *paths, GError **error)
{
    g_autoptr(Logbooks) logbooks = g_new(Logbooks, 1);
    gboolean any_alike = FALSE;

    *logbooks = (Logbooks){scenario, .files = g_array_new(FALSE, FALSE, sizeof(LogbookFile))};
    logbooks->incarnations = g_new0(uint64_t, scenario->setup->sites->len);
    g_array_set_clear_func(logbooks->files, clear_file);
    for (guint i = 0; paths[i]; i++) {
        g_array_append_vals(logbooks->files, &(LogbookFile){.path = paths[i]}, 1);

        LogbookFile *file = &g_array_index(logbooks->files, LogbookFile, i);
        if (!open_file(logbooks, file, error)) {
            g_prefix_error(error, "%s: ", paths[i]);
            return NULL;
        }
        any_alike |= !file->other_copy;
    }
    if (any_alike)
        return g_steal_pointer(&logbooks);
    spyhop_bad_input(error,
                     "%s: no site ran this scenario; give the file and the options, such as "
                     "--seed and --set, that they had",
                     paths[0]);
    return NULL;
}

static LogbookFile *earliest(const Logbooks *logbooks)
{
    LogbookFile *found = NULL;

    FOR_EACH_VALUE (LogbookFile, file, logbooks->files) {
        if (file->next && (!found || file->next->time_ns < found->next->time_ns))
            found = file;
    }
    return found;
}

gboolean logbooks_merge(const RunPlan *plan, void *data, GError **error)
{
    const Logbooks *logbooks = data;
    g_autoptr(Merger) merger = merger_new(plan);
    const char *why = NULL;

    for (LogbookFile *file; (file = earliest(logbooks));) {
        if (file->next->kind == LOG_HEADER && file->other_copy)
            merger_warn(merger, file->site, "scenario_differs",
                        "Site %s ran another version of the scenario, or with other options.",
                        peers_site_name(plan->setup, file->site));
        merger_take(merger, file->site, file->next);
        file->next = read_entry(file, &why);
        if (!plan->progress(plan, merger_now_ns(merger), error))
            return FALSE;
    }
    return merger_finish(merger, error);
}
