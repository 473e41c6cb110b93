/* The project's error domain and its assertion. */
#include "base/error.h"

#include "base/format.h"

#include <stdlib.h>

G_DEFINE_QUARK(spyhop_error, spyhop_error)

void orca_check_failed(const char *file, int line, const char *condition)
{
    g_printerr("%s:%d: internal check failed: %s; this is a bug in Spyhop, please report it\n",
               file, line, condition);
    abort();
}

gboolean spyhop_bad_input(GError **error, const char *format, ...)
{
    g_autofree char *message = FORMATTED(format);

    g_propagate_error(error, g_error_new_literal(SPYHOP_ERROR, SPYHOP_ERROR_INPUT, message));
    return FALSE;
}

gboolean spyhop_run_broke(GError **error, const char *format, ...)
{
    g_autofree char *message = FORMATTED(format);

    g_propagate_error(error, g_error_new_literal(SPYHOP_ERROR, SPYHOP_ERROR_RUN, message));
    return FALSE;
}
