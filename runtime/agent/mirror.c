/* Gets the scenario's files onto a host that may share no file system with the controller. The
 * copies keep their paths under one root, so that relative names still work. */
#include "runtime/agent/agent.h"

#include "base/error.h"

#include <gio/gio.h>
#include <glib/gstdio.h>

#include "base/each.h"

struct Mirror {
    const Bootstrap *bootstrap;
    char *root;
    char *scenario_folder;
    uint32_t next;
    FILE *partial; /* the copy of file `next`, while it arrives */
    uint64_t offset;
};

/* Where a path of the controller's lies here. */
static char *mirror_path(const Mirror *mirror, const char *path)
{
    g_autofree char *plain = g_canonicalize_filename(path, "/");

    return g_build_filename(mirror->root, plain, NULL);
}

Mirror *mirror_new(const Bootstrap *bootstrap, const char *folder)
{
    Mirror *mirror = g_new0(Mirror, 1);

    mirror->bootstrap = bootstrap;
    mirror->root = g_build_filename(folder, "files", NULL);
    mirror->scenario_folder = mirror_path(mirror, bootstrap->scenario_folder);
    g_mkdir_with_parents(mirror->scenario_folder, 0700);
    return mirror;
}

void mirror_free(Mirror *mirror)
{
    if (mirror->partial)
        fclose(mirror->partial);
    g_free(mirror->root);
    g_free(mirror->scenario_folder);
    g_free(mirror);
}

const char *mirror_scenario_folder(const Mirror *mirror)
{
    return mirror->scenario_folder;
}

static gboolean has_hash(const char *path, const char *hash)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
    g_autofree char *found = NULL;

    if (file)
        found = g_compute_checksum_for_data(G_CHECKSUM_SHA256,
                                            (const guchar *)g_mapped_file_get_contents(file),
                                            g_mapped_file_get_length(file));
    return found && g_str_equal(found, hash);
}

static gboolean cannot_write(const char *path, GError **error)
{
    return spyhop_run_broke(error, "%s: %s; set TMPDIR to a folder with room", path,
                            g_strerror(errno));
}

static gboolean take_chunk(Mirror *mirror, const Message *chunk, GError **error)
{
    const ScenarioFile *file = &mirror->bootstrap->files[mirror->next];
    g_autofree char *copy = mirror_path(mirror, file->path);
    size_t size = 0;
    const void *data = chunk->bytes ? g_bytes_get_data(chunk->bytes, &size) : NULL;

    if (size > 0 && fwrite(data, 1, size, mirror->partial) != size)
        return cannot_write(copy, error);
    mirror->offset += size;
    if (!chunk->flag)
        return TRUE;
    if (fclose(g_steal_pointer(&mirror->partial)) != 0)
        return cannot_write(copy, error);
    if (!has_hash(copy, file->hash))
        return spyhop_run_broke(error,
                                "%s: its hash is not the one that the run began with; "
                                "leave a run's files alone until it ends",
                                file->path);
    mirror->next++;
    return TRUE;
}

/* A file that is already here, as on a shared file system, is linked and not copied. */
static gboolean begin_file(Mirror *mirror, GError **error)
{
    const ScenarioFile *file = &mirror->bootstrap->files[mirror->next];
    g_autofree char *copy = mirror_path(mirror, file->path);
    g_autofree char *folder = g_path_get_dirname(copy);

    g_mkdir_with_parents(folder, 0700);
    if (!has_hash(copy, file->hash)) {
        g_unlink(copy);
        if (!has_hash(file->path, file->hash) || symlink(file->path, copy) != 0) {
            mirror->offset = 0;
            mirror->partial = fopen(copy, "wbe");
            return mirror->partial ? TRUE : cannot_write(copy, error);
        }
    }
    mirror->next++;
    return TRUE;
}

gboolean mirror_advance(Mirror *mirror, const Message *chunk, void *uplink, gboolean *complete,
                        GError **error)
{
    if (chunk && mirror->partial && !take_chunk(mirror, chunk, error))
        return FALSE;
    while (!mirror->partial && mirror->next < mirror->bootstrap->file_count)
        if (!begin_file(mirror, error))
            return FALSE;
    *complete = !mirror->partial;
    if (mirror->partial)
        message_send(uplink, NULL,
                     &(Message){MESSAGE_FETCH, .number = mirror->next, .offset = mirror->offset});
    return TRUE;
}

void mirror_relocate(const Mirror *mirror, OrcaNode *node)
{
    FOR_EACH_VALUE (OrcaAttribute, attribute, node->attributes) {
        g_autofree char *copy = NULL;

        if (!g_path_is_absolute(attribute->value))
            continue;
        copy = mirror_path(mirror, attribute->value);
        if (g_file_test(copy, G_FILE_TEST_IS_REGULAR) ||
            g_str_equal(attribute->value, mirror->bootstrap->scenario_folder)) {
            g_free(attribute->value);
            attribute->value = g_steal_pointer(&copy);
        }
    }
    FOR_EACH (OrcaNode, child, node->children)
        mirror_relocate(mirror, child);
}
