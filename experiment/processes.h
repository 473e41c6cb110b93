/* Runs programs on this machine, a set number at a time. */
#pragma once

#include <glib.h>

#define SIGNALLED 128 /* an exit status is this plus the signal, as in a shell */

typedef struct {
    char **argv;
    char *log; /* the file that takes its standard error */
} Process;

/* An array of Process that owns their members. */
GArray *processes_new(void);

typedef struct {
    const GArray *processes;
    guint jobs;         /* 0 for one per core */
    gint64 deadline_us; /* on the monotonic clock: none starts after it; 0 for no deadline */
    gboolean (*ended)(void *data, guint index, int exit_status, GError **error);
    void *data;
} ProcessBatch;

/* Kills those that run once `ended` fails or `launch_interrupted` is set. Only the first is a
 * failure. */
gboolean processes_run(const ProcessBatch *batch, GError **error);

/* The end of its log, or else how it ended. Free it with g_free(). */
char *process_describe_failure(const char *log_path, int exit_status);
