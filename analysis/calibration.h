/* Costs fitted to real runs, and the file that holds them. */
#pragma once

#include "analysis/estimate.h"
#include "analysis/run.h"

/* A number is NaN, and an estimate has no distribution, where the runs give no evidence. Names
 * are interned. */
typedef struct {
    const char *application;
    const char *name;
    Estimate cost; /* of a lone replica on a host of speed 1 */
    Estimate wait;
    double selectivity;
    double contention;
    ObservedRange range;
} OperatorFit;

typedef struct {
    const char *name;
    double capacity;   /* NaN if it was never saturated */
    double max_in_use; /* servers, on average over a period */
} ServiceFit;

typedef struct {
    const char *attribute; /* of <platform> */
    double seconds;
    size_t count;
} PlatformFit;

typedef struct {
    char *run_ids;     /* as a JSON array */
    double speed;      /* the highest of the runs' */
    GArray *platform;  /* of PlatformFit */
    GArray *operators; /* of OperatorFit */
    GArray *services;  /* of ServiceFit */
} Calibration;

/* From an array of Run, all real. Fails if no tuple moved in them. */
Calibration *calibration_fit(Store *store, const GPtrArray *runs, GError **error);
void calibration_free(Calibration *calibration);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Calibration, calibration_free)

/* The file for --calibration, with the evidence in comments. Free it with g_free(). */
char *calibration_format(const Calibration *calibration);
