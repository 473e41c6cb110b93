/* Removes folders, as far as it may. Links are removed, never followed. */
#pragma once

void folder_remove(const char *path);

/* Removes what is in the folder, and leaves the folder. */
void folder_empty(const char *path);
