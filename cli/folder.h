/* Removes a run's working folder. */
#pragma once

/* With all that is in it, as far as it may. Links are removed, never followed. */
void folder_remove(const char *path);
