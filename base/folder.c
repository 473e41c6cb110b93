/* Removes a folder, deepest entries first. */
#include "base/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glib.h>
#include <glib/gstdio.h>
#include <stdio.h>

#define OPEN_FOLDERS 16

static int remove_entry(const char *path, G_GNUC_UNUSED const struct stat *status,
                        G_GNUC_UNUSED int type, struct FTW *place)
{
    if (place->level > 0)
        (void)remove(path);
    return 0;
}

void folder_empty(const char *path)
{
    nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

void folder_remove(const char *path)
{
    folder_empty(path);
    (void)remove(path);
}

int folder_sync(const char *path)
{
    g_auto(FileDescriptor) descriptor = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    return descriptor < 0 ? -1 : fsync(descriptor);
}

int folder_make_synced(const char *path)
{
    g_autofree char *parent = g_path_get_dirname(path);

    if (g_file_test(path, G_FILE_TEST_EXISTS))
        return 0;
    if (folder_make_synced(parent) != 0 || (g_mkdir(path, 0777) != 0 && errno != EEXIST))
        return -1;
    return folder_sync(parent);
}
