/* Works out, from mean costs alone, how busy an application's threads, hosts and services are. */
#pragma once

#include "orca/model/graph.h"
#include "orca/model/setup.h"

typedef struct {
    double mean_per_s; /* input of all replicas together */
    double peak_per_s; /* were all traces to peak at once */

    /* The share of its time that the busiest replica's thread works, with the operators fused into
     * the same thread. Over 1, it falls behind. */
    double mean_busy;
    double peak_busy;
} OperatorLoad;

typedef struct {
    guint pes;
    double mean_cores;
    double peak_cores;
} HostLoad;

typedef struct {
    OperatorLoad *operators; /* by vertex */
    HostLoad *hosts;         /* by host */
    double *mean_servers;    /* by service: how many are in use */
    double *peak_servers;
    GPtrArray *overloads; /* of text: each operator, host and service that cannot keep up */
} Capacity;

/* `placement` is that of orca_site_preview() for `site`. */
Capacity *capacity_new(const OrcaSetup *setup, GHashTable *traces, const OrcaSiteSpec *site,
                       const OrcaGraph *graph, const GArray *placement);
void capacity_free(Capacity *capacity);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Capacity, capacity_free)
