/* A file that a command makes from a database. It appears whole or not at all. */
#pragma once

#include <gio/gio.h>

#include "analysis/store.h"

typedef struct Output Output;

/* A NULL `path` is standard output. Refuses to overwrite the database itself. */
Output *output_open(const char *path, const Store *source, GError **error);

/* A failure sticks, and output_finish() reports it. */
void output_write(Output *output, const char *text);
gboolean output_finish(Output *output, GError **error);

/* Unless it was finished, an earlier file of that name stays as it was. */
void output_free(Output *output);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Output, output_free)
