/* Reads the logbook files of sites that ran apart, and plays them into one run in order of time. */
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
} Volume;

struct Logbooks {
    const Scenario *scenario;
    GArray *volumes;
    double speed;
    uint64_t *lives; /* by site, as any logbook so far has them */
};

static void clear_volume(void *data)
{
    Volume *volume = data;

    g_clear_pointer(&volume->content, g_bytes_unref);
    orca_unpacked_free(volume->next);
}

void logbooks_free(Logbooks *logbooks)
{
    g_array_unref(logbooks->volumes);
    g_free(logbooks->lives);
    g_free(logbooks);
}

double logbooks_speed(const Logbooks *logbooks)
{
    return logbooks->speed;
}

/* NULL at the end, where a killed site may have left half a frame; or with `why` set. */
static LogEntry *read_entry(Volume *volume, const char **why)
{
    size_t size;
    const char *data = g_bytes_get_data(volume->content, &size);
    size_t left = size - volume->offset;
    FrameHeader header;
    uint64_t checksum;

    *why = NULL;
    if (left < sizeof header + sizeof checksum)
        return NULL;
    memcpy(&header, data + volume->offset, sizeof header);
    if (header.magic != FRAME_MAGIC || header.body_bytes > FRAME_MAX_BYTES)
        *why = "its header is wrong";
    if (*why || header.body_bytes > left - sizeof header - sizeof checksum)
        return NULL;

    size_t length = sizeof header + header.body_bytes;
    g_autoptr(GBytes) frame = g_bytes_new(data + volume->offset, length);
    memcpy(&checksum, data + volume->offset + length, sizeof checksum);
    if (checksum != log_frame_checksum(frame)) {
        *why = "its checksum is wrong";
        return NULL;
    }

    LogEntry *entry = log_entry_decode(frame, why);
    volume->offset += entry ? length + sizeof checksum : 0;
    return entry;
}

static gboolean check_heading(Logbooks *logbooks, Volume *volume, GError **error)
{
    const LogEntry *heading = volume->next;
    g_autofree char *fingerprint = logbook_fingerprint(logbooks->scenario->root);

    if (!heading || heading->kind != LOG_HEADING)
        return spyhop_bad_input(error, "this is not a site's logbook; give the SITE.logbook that "
                                       "`spyhop run --site` left in its run's folder");
    if (!g_str_equal(heading->text, SPYHOP_VERSION))
        return spyhop_bad_input(error, "another version of Spyhop wrote it; merge with that one");
    volume->site = peers_find_site(logbooks->scenario->setup, heading->name, error);
    if (volume->site == ORCA_NO_INDEX)
        return FALSE;
    for (const Volume *other = (Volume *)logbooks->volumes->data; other < volume; other++)
        if (other->site == volume->site)
            return spyhop_bad_input(error, "%s is of site '%s' too; give one logbook for each site",
                                    other->path, heading->name);
    if (logbooks->speed != 0 && logbooks->speed != heading->speed)
        return spyhop_bad_input(error, "its site ran at another --speed; give logbooks of one run");
    logbooks->speed = heading->speed;
    volume->other_copy = !g_str_equal(heading->fingerprint, fingerprint);
    return TRUE;
}

/* FALSE if the entry knows some site as another process than an earlier logbook does. */
static gboolean note_lives(Logbooks *logbooks, const LogEntry *entry)
{
    size_t size = 0;
    const char *data = entry->lives ? g_bytes_get_data(entry->lives, &size) : NULL;
    uint64_t life;

    for (size_t site = 0; site < MIN(size / sizeof life, logbooks->scenario->setup->sites->len);
         site++) {
        memcpy(&life, data + site * sizeof life, sizeof life);
        if (logbooks->lives[site] == 0)
            logbooks->lives[site] = life;
        if (life != 0 && life != logbooks->lives[site])
            return FALSE;
    }
    return TRUE;
}

static gboolean open_volume(Logbooks *logbooks, Volume *volume, GError **error)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(volume->path, FALSE, NULL);
    const char *why = NULL;

    if (!file)
        return spyhop_bad_input(error, "cannot read this file; give a site's logbook");
    volume->content = g_mapped_file_get_bytes(file);
    volume->next = read_entry(volume, &why);
    if (!check_heading(logbooks, volume, error))
        return FALSE;

    Volume trial = *volume;
    gboolean same_run = TRUE;
    for (LogEntry *entry; (entry = read_entry(&trial, &why)); orca_unpacked_free(entry))
        same_run &= note_lives(logbooks, entry);
    if (!same_run)
        return spyhop_bad_input(error, "it is of another run than those before it; give logbooks "
                                       "of one run");
    return !why ||
           spyhop_bad_input(error, "the entry at byte %zu is damaged (%s); copy the file again",
                            trial.offset, why);
}

Logbooks *logbooks_open(const Scenario *scenario, char *const *paths, GError **error)
{
    g_autoptr(Logbooks) logbooks = g_new(Logbooks, 1);
    gboolean any_alike = FALSE;

    *logbooks = (Logbooks){scenario, .volumes = g_array_new(FALSE, FALSE, sizeof(Volume))};
    logbooks->lives = g_new0(uint64_t, scenario->setup->sites->len);
    g_array_set_clear_func(logbooks->volumes, clear_volume);
    for (guint i = 0; paths[i]; i++) {
        g_array_append_vals(logbooks->volumes, &(Volume){.path = paths[i]}, 1);

        Volume *volume = &g_array_index(logbooks->volumes, Volume, i);
        if (!open_volume(logbooks, volume, error)) {
            g_prefix_error(error, "%s: ", paths[i]);
            return NULL;
        }
        any_alike |= !volume->other_copy;
    }
    if (any_alike)
        return g_steal_pointer(&logbooks);
    spyhop_bad_input(error,
                     "%s: no site ran this scenario; give the file and the options, such as "
                     "--seed and --set, that they had",
                     paths[0]);
    return NULL;
}

static Volume *earliest(const Logbooks *logbooks)
{
    Volume *found = NULL;

    for (guint i = 0; i < logbooks->volumes->len; i++) {
        Volume *volume = &g_array_index(logbooks->volumes, Volume, i);

        if (volume->next && (!found || volume->next->time_ns < found->next->time_ns))
            found = volume;
    }
    return found;
}

gboolean logbooks_play(const RunPlan *plan, void *data, GError **error)
{
    const Logbooks *logbooks = data;
    g_autoptr(Assembly) assembly = assembly_new(plan);
    const char *why = NULL;

    for (Volume *volume; (volume = earliest(logbooks));) {
        if (volume->next->kind == LOG_HEADING && volume->other_copy)
            assembly_warn(assembly, volume->site, "scenario_differs",
                          "Site %s ran another version of the scenario, or with other options.",
                          peers_site_name(plan->setup, volume->site));
        assembly_take(assembly, volume->site, volume->next);
        volume->next = read_entry(volume, &why);
        if (!plan->progress(plan, assembly_now_ns(assembly), error))
            return FALSE;
    }
    return assembly_finish(assembly, error);
}
