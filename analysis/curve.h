/* Operators' metrics on a common grid of time, and how far those of two runs are apart. */
#pragma once

#include "analysis/store.h"

typedef struct {
    double start_s;
    double width_s;
    uint32_t count;
} Grid;

/* One metric of one operator. Each array has a value for each bin of the grid, NaN for none. */
typedef struct {
    const char *subject; /* "job/operator"; interned, as is the name */
    const char *name;    /* a counter's has "/s" added: its values are rates */
    double *value;       /* in the run that is being compared */
    double *reference;   /* the mean of the runs that it is compared with */

    /* The sum of the absolute differences over the sum of the reference, in the bins that both
     * have. `noise` is the mean of the same for each reference run; NaN if there is only one. */
    double error;
    double noise;
    uint32_t worst; /* the bin with the largest difference */
} Curve;

/* Of Curve, by subject and name. Leaves out what is zero throughout, or missing on one side. */
GPtrArray *curves_compare(Store *store, int64_t run_id, const int64_t *reference_ids,
                          uint32_t reference_count, const Grid *grid);
