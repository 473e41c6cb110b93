/* Warnings that cannot wait for the end of a run. Main thread only. */
#pragma once

#include <glib.h>

/* Prints it on standard error. */
void warn_at_once(const char *text);

/* Whether it has been printed to the file or terminal that `descriptor` writes to. */
gboolean warn_was_shown(const char *text, int descriptor);
