/* Removes a folder, deepest entries first. */
#include "base/folder.h"

#include <ftw.h>
#include <glib.h>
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
