/* What is known of one stored run, without its time series and events. */
#pragma once

#include "analysis/store.h"

typedef struct {
    const char *name; /* interned */
    double value;
} Figure;

typedef struct {
    int64_t id;
    char *scenario;
    char *world;
    char *policy;
    char *params; /* those that were given, as "a=1 b=2" */
    char *seed;
    char *status;
    char *digest;   /* NULL unless it is complete */
    char *path;     /* of the scenario */
    char *resolved; /* the scenario's XML, with its includes and options merged in */
    char *folder;   /* NULL if it used none */
    double duration_s;
    double warmup_s;
    double resolution_s;
    double wall_s;
    double speed;    /* NaN for a simulation */
    GArray *summary; /* of Figure, in the order for showing */
} Run;

Run *run_load(Store *store, int64_t id, GError **error);

/* By what a user typed: a number, or "last". */
Run *run_find(Store *store, const char *typed, GError **error);

/* The runs that were named, or all if the NULL-terminated `typed` is empty. */
GPtrArray *runs_find(Store *store, char *const *typed, GError **error);

/* With their files. Removes none if one is still going on. */
gboolean runs_remove(Store *store, const GPtrArray *runs, GError **error);

void run_free(Run *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Run, run_free)

/* NaN if the run has no such figure. */
double run_figure(const Run *run, const char *name);

gboolean run_is_simulated(const Run *run);
gboolean run_is_complete(const Run *run);

/* Whether it is stored as running, though its process on this machine is gone. */
gboolean run_was_killed(Store *store, const Run *run);

/* Sets the error "DATABASE: run N ...". Returns FALSE. */
gboolean run_refuse(const Store *store, int64_t run_id, GError **error, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
