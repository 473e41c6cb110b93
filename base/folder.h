/* Makes folders durably, and removes what it can of them. Links are removed, never followed. */
#pragma once

#include <glib.h>
#include <unistd.h>

typedef int FileDescriptor;
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(FileDescriptor, close, -1)

void folder_remove(const char *path);

/* Removes what is in the folder, and leaves the folder. */
void folder_empty(const char *path);

/* Waits until the folder's list of files is on disk. 0, or -1 with errno. */
int folder_sync(const char *path);

/* Makes it and any missing parents, so that they outlast a power cut. 0, or -1 with errno. */
int folder_make_synced(const char *path);
