/* Chooses how finely a run's metrics are sampled and stored, so that its size has a bound. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* How much of an endless run is kept. */
#define ENDLESS_KEPT_NS (INT64_C(7) * 86400 * 1000000000)

typedef struct {
    int64_t given_ns;    /* the user's choice, which holds whatever it costs; or 0 */
    int64_t push_ns;     /* nothing is finer than this */
    int64_t duration_ns; /* NEVER_NS if it is not known */
    gboolean is_endless;
} Resolution;

/* The period that one stored row covers, at `now_ns` in a run that has `width` series. */
int64_t resolution_window_ns(const Resolution *resolution, int64_t now_ns, uint64_t width);

/* How often the world is to hand over samples, in a run that starts with `width` series. A row's
 * minimum, mean and maximum are of these. */
int64_t resolution_sampling_ns(const Resolution *resolution, uint64_t width);
