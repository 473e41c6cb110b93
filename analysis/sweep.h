/* A sweep's record in the database: its points, and which of them are finished. */
#pragma once

#include "analysis/store.h"

/* One run that a sweep wants. The candidate is what is ranked; the rest is the case that it runs
 * on. */
typedef struct {
    const char *stage; /* "grid", or for a search "tuning" and "check" */
    const char *candidate;
    const char *trace;  /* "" for the scenario's own */
    const char *window; /* "" for all of it */
    const char *seed;
} SweepPoint;

/* Finds the sweep with this definition, or adds it. `inputs` is lines of "hash path"; a sweep that
 * began with others is refused. Returns its id, or 0. */
int64_t sweep_open(Store *store, const char *definition, const char *inputs, GError **error);

/* Within a transaction. Adds the point if it is new, and returns its number. */
int64_t sweep_add_point(Store *store, int64_t sweep_id, const SweepPoint *point, gboolean *done);

/* The status of the newest run in another database; NULL if it has none. Free it with g_free(). */
char *sweep_peek_status(const char *path);

/* Copies the run in the database at `path`, if it is not NULL, and finishes the point, in one
 * transaction: so a sweep that is killed neither loses nor repeats it. `failure` is NULL for a run
 * that completed. */
gboolean sweep_finish(Store *store, int64_t point, const char *path, const char *failure,
                      GError **error);
