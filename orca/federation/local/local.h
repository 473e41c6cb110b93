/* This site as the federation sees it: all its jobs, the federation's own, and its store. */
#pragma once

#include "orca/federation/component/component.h"
#include "orca/federation/local/retention.h"

extern const Component local_jobs_component, managed_jobs_component, storage_component,
    segments_component;

/* What one unit of a job had done by its last sample. */
typedef struct {
    int64_t at_ns;
    double busy_s;
    double work_s; /* that its tuples should take, by the stated costs */
    gboolean slow;
} UnitProgress;

/* jobs.c: every job of the site, whoever submitted it. */
typedef struct {
    uint32_t number;
    uint32_t orchestrator;
    uint32_t handle;       /* that orchestrator's own number for it */
    OrcaRequest submitted; /* its name and submission */
    OrcaGraph *graph;
    GArray **peers; /* of OrcaPeStatus, by unit */
    int32_t priority;
    double cores;
    gboolean leaving;    /* it has been cancelled, so its room counts as free */
    gboolean suspended;  /* for want of room */
    GBytes *checkpoint;  /* its newest; or NULL */
    int64_t origin_ns;   /* when its sources' logs began */
    int64_t interval_ns; /* between checkpoints, if that was changed here; else 0 */

    /* progress.c */
    gboolean running;
    int64_t changed_ns; /* when that last did */
    int64_t ran_ns;     /* until then */
    int64_t unrun_ns;   /* the total time that it seemed to run, with a failure not yet detected */
    UnitProgress *progress;
    double tuples_read; /* by its first operator, as last polled */
    gboolean finished;  /* it has worked off all of its input, as last polled */
} LocalJob;

typedef struct LocalJobs {
    GPtrArray *all; /* oldest first */
    GArray *hosts;
    uint32_t room_version; /* rises when a host comes up or a job ends; never 0 */
} LocalJobs;

void local_jobs_on_command(OrcaFederation *federation, const OrcaCommand *command);
LocalJob *local_jobs_find(const OrcaFederation *federation, const char *name);
gboolean local_job_is_running(const LocalJob *local);
OrcaCapacity local_jobs_capacity(const OrcaFederation *federation, int32_t priority);
double graph_load_cores(const OrcaGraph *graph);
uint32_t graph_slots(const OrcaGraph *graph, const uint32_t *replicas); /* by unit */
gboolean local_hosts_are_up(const OrcaFederation *federation);

/* Of the hosts that are up, less those of jobs of at least this priority. It may be negative. */
int64_t local_jobs_free_slots(const OrcaFederation *federation, int32_t priority);

/* progress.c: how a job of this site is doing. */

extern const char slow_hosts[]; /* one of the causes below */

void progress_on_route(const OrcaFederation *federation, LocalJob *local);
void progress_on_notice(const OrcaFederation *federation, LocalJob *local,
                        const OrcaNotice *notice);
void progress_on_samples(const OrcaFederation *federation, LocalJob *local,
                         const OrcaJobSamples *samples);
gboolean local_job_lacks_host(const LocalJob *local);

/* Why it falls short, as something that this site does or has; NULL if it does not. */
const char *local_job_shortfall(OrcaFederation *federation, const LocalJob *local);

/* managed_jobs.c: the jobs that the federation itself has submitted. */
typedef struct {
    char *name;
    uint32_t handle;
    uint32_t action;      /* its submission, until that is answered */
    OrcaRequest deferred; /* that submission, while it is not to start yet; else its name is NULL */
    char *refusal;
    gboolean can_wait; /* it works on stored data, and so for one plan only */
    OrcaGraph *graph;
    GArray *priorities; /* of int32_t, one for each user */
} ManagedJob;

typedef struct ManagedJobs {
    GPtrArray *all;
    uint32_t handle_count;
    int64_t poll_ns;
    gboolean watched; /* in this pass: someone wants every push of metrics */
} ManagedJobs;

/* Uses the job of this name or, if there is none, submits it. Each call needs a release. */
ManagedJob *managed_jobs_use(OrcaFederation *federation, OrcaRequest request, int32_t priority,
                             GError **error);
/* The same, but one that is new waits for managed_job_start(). */
ManagedJob *managed_jobs_prepare(OrcaFederation *federation, OrcaRequest request, int32_t priority,
                                 GError **error);
void managed_job_start(OrcaFederation *federation, ManagedJob *managed);
int64_t managed_jobs_poll_period_ns(const OrcaFederation *federation);
void managed_jobs_release(OrcaFederation *federation, ManagedJob *managed, int32_t priority);
void managed_jobs_on_notice(OrcaFederation *federation, const OrcaNotice *notice);

/* NULL until it is placed. */
LocalJob *managed_job_local(const OrcaFederation *federation, const ManagedJob *managed);

/* data_copies.c */

void data_copy_free(void *copy);
DataCopy *data_copy_of(OrcaFederation *federation, uint32_t owner, const char *name); /* or NULL */

/* One of the site's own or a copy; NULL if there is none. */
const OrcaSource *find_source(const OrcaFederation *federation, const char *name);

/* storage.c */
typedef struct Storage {
    OrcaRetention *store;
    gboolean *made; /* by source: its data has appeared */
    gboolean wiped;
    GPtrArray *streams; /* segments.c */
} Storage;

gboolean storage_holds(const OrcaFederation *federation, const OrcaSource *data);
gboolean storage_put(OrcaFederation *federation, const OrcaRetained *item);
OrcaRetained storage_item(const OrcaFederation *federation, const OrcaSource *data);
gboolean source_is_available(const OrcaFederation *federation, const OrcaSource *source);

/* segments.c: <data> with a `segment`, which is written as its stream comes. */

/* By their numbers in the stream, from 0. */
typedef struct {
    uint64_t first;
    uint64_t end;
} TupleRange;

void segments_on_command(OrcaFederation *federation, const OrcaCommand *command);
gboolean segments_are_written_by(const OrcaFederation *federation, const ManagedJob *managed);
TupleRange segments_readable(const OrcaFederation *federation, const OrcaSource *data);
const char *segments_writer(const OrcaFederation *federation, const OrcaSource *data); /* a job */
