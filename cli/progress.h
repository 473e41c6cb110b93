/* A progress bar on standard error, if that is a terminal. */
#pragma once

#include <glib.h>

/* A zeroed one shows nothing. */
typedef struct {
    gboolean wanted;
    gboolean drawn;
    double total;
    gint64 began_us;
    gint64 next_us;
} Progress;

/* With a `total` of 0, which is not known, updates are shown as nanoseconds of scenario time. */
void progress_start(Progress *progress, double total);

/* Cheap enough to call all the time. */
void progress_update(Progress *progress, double done);

/* Wipes the bar. */
void progress_stop(Progress *progress);

/* Roughly, for a reader: "0.42s", "3m20s", "87d2h". Free it with g_free(). */
char *progress_format_seconds(double seconds);
