/* The round values that a search may give each param of a policy. */
#pragma once

#include "experiment/sweep/grid.h"
#include "plugins/policy.h"
#include "scenarios/manifest/manifest.h"

#define NO_POSITION G_MAXUINT

typedef struct {
    GArray *axes;    /* of Axis */
    GArray *current; /* by axis: the position of the value that the param has, or NO_POSITION */
} Ranges;

typedef struct {
    const Policy *policy;     /* with its params bound */
    const Manifest *manifest; /* only what this can say is searched; or NULL */
    char **typed;       /* "KEY=VALUES", in place of the policy's own range for KEY; or NULL */
    double peak;        /* the replicas that the peak load needs; NaN if that is not known */
    double utilization; /* the share of its request that a replica uses when it is always busy */
} RangeSources;

/* Passes over the typed params that the policy lacks. */
Ranges *ranges_new(const RangeSources *sources, GError **error);
void ranges_free(Ranges *ranges);

/* The declaration of KEY in "KEY=VALUES", with or without the policy's prefix; or NULL. */
const OrcaParam *ranges_find_param(const OrcaPolicy *policy, const char *entry);

/* Whether "KEY=VALUES" has just one. */
gboolean ranges_is_single(const char *entry);

static inline guint ranges_current(const Ranges *ranges, guint axis)
{
    return g_array_index(ranges->current, guint, axis);
}
