/* Builds a plugin from one C file. */
#pragma once

#include <glib.h>

/* The path of the library, from the user's cache if nothing that goes into it has changed. The
 * compiler is $CC, or cc. Free it with g_free(). */
char *compile_plugin(const char *source, GError **error);

/* From now on, this process takes each source to stay as it was when it was first compiled. */
void compile_once_only(void);
