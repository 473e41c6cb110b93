/* A file that a command makes. It appears whole or not at all, and replaces only a file of its
 * kind. */
#pragma once

#include <gio/gio.h>

#include "analysis/store.h"

#define PATCH_MARK "# Tuned by Spyhop"

typedef struct Output Output;

typedef enum {
    OUTPUT_HTML,
    OUTPUT_CSV,
    OUTPUT_JSON,
    OUTPUT_JUNIT,
    OUTPUT_CALIBRATION,
    OUTPUT_FINDING,
    OUTPUT_PATCH,
    OUTPUT_NEW, /* replaces nothing, because users edit it */
} OutputKind;

/* --force, for a Command's `shared_options`. */
extern const GOptionEntry output_options[];

/* Without --force, refuses to replace a file of another kind, or one that a run in `source` has
 * read. `source` itself is never replaced. It may be NULL. */
gboolean output_check(const char *path, OutputKind kind, Store *source, GError **error);

/* The same for one file that the command reads. */
gboolean output_check_input(const char *path, const char *input, GError **error);

/* Checks, and opens. A NULL `path` is standard output. */
Output *output_open(const char *path, OutputKind kind, Store *source, GError **error);

/* Opens, writes and finishes. */
gboolean output_save(const char *path, OutputKind kind, Store *source, const char *text,
                     GError **error);

/* A failure is kept, and output_finish() reports it. */
void output_write(Output *output, const char *text);
gboolean output_finish(Output *output, GError **error);

/* Unless it was finished, an earlier file of that name stays as it was. */
void output_free(Output *output);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Output, output_free)
