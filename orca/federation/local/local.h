/* This site as the federation sees it: all its jobs, the federation's own, and its store. */
#pragma once

#include "orca/federation/component/component.h"
#include "orca/federation/local/retention.h"

extern const Component local_jobs_component, managed_jobs_component, storage_component;

/* jobs.c: every job of the site, whoever submitted it. */
typedef struct {
    uint32_t number;
    uint32_t orchestrator;
    uint32_t handle;
    OrcaRequest submitted; /* its name and submission */
    OrcaGraph *graph;
    GArray **peers; /* of OrcaPeStatus, by unit */
    int32_t priority;
    double cores;
    gboolean leaving;
    gboolean suspended; /* for want of room */
    GBytes *checkpoint; /* its newest; or NULL */
    int64_t origin_ns;  /* when its sources' logs began */
} LocalJob;

typedef struct LocalJobs {
    GPtrArray *all; /* oldest first */
    GArray *hosts;
} LocalJobs;

void local_jobs_on_command(OrcaFederation *federation, const OrcaCommand *command);
LocalJob *local_jobs_find(const OrcaFederation *federation, const char *name);
gboolean local_job_is_running(const LocalJob *local);
OrcaCapacity local_jobs_capacity(const OrcaFederation *federation, int32_t priority);
double graph_load_cores(const OrcaGraph *graph);

/* managed_jobs.c: the jobs that the federation itself has submitted. */
typedef struct {
    char *name;
    uint32_t handle;
    uint32_t action; /* its submission, until that is answered */
    char *refusal;
    OrcaGraph *graph;
    GArray *priorities; /* of int32_t, one for each user */
} ManagedJob;

typedef struct ManagedJobs {
    GPtrArray *all;
    uint32_t handle_count;
} ManagedJobs;

/* Uses the job of this name or, if there is none, submits it. Each call needs a release. */
ManagedJob *managed_jobs_use(OrcaFederation *federation, OrcaRequest request, int32_t priority,
                             GError **error);
void managed_jobs_release(OrcaFederation *federation, ManagedJob *managed, int32_t priority);
void managed_jobs_on_notice(OrcaFederation *federation, const OrcaNotice *notice);

/* NULL until it is placed. */
LocalJob *managed_job_local(const OrcaFederation *federation, const ManagedJob *managed);

/* storage.c */
typedef struct Storage {
    OrcaRetention *store;
    gboolean *made; /* by source: its data has appeared */
    gboolean wiped;
} Storage;

gboolean storage_holds(const OrcaFederation *federation, const OrcaSource *data);
gboolean storage_put(OrcaFederation *federation, const OrcaRetained *item);
OrcaRetained storage_item(const OrcaFederation *federation, const OrcaSource *data);
gboolean source_is_available(const OrcaFederation *federation, const OrcaSource *source);
