/* Evaluates a condition over time: for how long a metric, or a user's signal, was out of bounds. */
#pragma once

#include "analysis/store.h"
#include "orca/model/setup.h"

typedef struct {
    const char *metric;        /* one of these two is NULL */
    const char *signal;        /* SQL: rows of a time and a value, which holds until the next */
    const char *operator_name; /* these two narrow a metric; or NULL */
    const char *job;
    const char *const *after; /* kinds of fault, event and action, or "fault"; or NULL */
    double min;
    double max;
} Condition;

/* Without `after`, the longest time that it was out of bounds at a stretch. With it, the longest
 * that it was still, or again, out of bounds after the last of those had ended. Errors say why
 * there is no value. */
gboolean condition_measure(const Condition *condition, const OrcaSetup *setup, Store *store,
                           int64_t run_id, double *seconds, GError **error);
