/* What an orchestrator and its site say to each other.
 *
 * This is all that the service knows of its world, so a journal of the notices that it got can
 * replay it, and a foreign engine can stand in for the site. A job is named by the number that its
 * orchestrator gave it; a PE by job, unit and replica. Every pointer is borrowed for the call that
 * carries it. */
#pragma once

#include <orca/policy.h>

#include "orca/model/graph.h"
#include "orca/model/sample.h"

typedef enum {
    ORCA_REQUEST_SUBMIT,     /* job, name, submission, text (the name that was asked for), state */
    ORCA_REQUEST_CANCEL,     /* job */
    ORCA_REQUEST_STOP_PE,    /* job, unit, replica: its state and queue are kept */
    ORCA_REQUEST_RESTART_PE, /* job, unit, replica: one that is running loses both */
    ORCA_REQUEST_MOVE_PE,    /* job, unit, replica, host (ORCA_NO_INDEX for any other) */
    ORCA_REQUEST_RESCALE,    /* job, unit, parallelism */
    ORCA_REQUEST_CONTROL,    /* job, vertex, replica (ORCA_NO_INDEX for all), name, text */
    ORCA_REQUEST_POLL,       /* as_of_ns; not an action, and answered by ORCA_NOTICE_METRICS */

    /* The world carries these out itself; they never reach orca_site_step(). */
    ORCA_REQUEST_EXTERNAL, /* name of a <command>, arguments */
    ORCA_REQUEST_LOAD,     /* name: a file that holds an application */
    ORCA_REQUEST_STATUS,   /* name: a file in the working folder, atomically replaced by text */

    /* For the site again, about a job that resumes. */
    ORCA_REQUEST_CHECKPOINT,       /* job: done when one that begins after this has completed */
    ORCA_REQUEST_CHECKPOINT_EVERY, /* job, as_of_ns (the interval; 0 for none) */

    /* From a policy to its site's envoy. */
    ORCA_REQUEST_INQUIRE,  /* name, arguments ("attribute=value") */
    ORCA_REQUEST_WITHDRAW, /* name */
    ORCA_REQUEST_HONOUR,   /* name (a CIP or a term), on */
    ORCA_REQUEST_OFFLOAD,  /* job, name, text (a site; "" for any) */

    /* From the envoy to the site. The last two are about any orchestrator's job. */
    ORCA_REQUEST_RANK,      /* job, priority */
    ORCA_REQUEST_EVICT,     /* name, text (the reason) */
    ORCA_REQUEST_REINSTATE, /* name, state, as_of_ns */
} OrcaRequestKind;

typedef struct {
    OrcaRequestKind kind;
    uint32_t action; /* from 1; each is answered by exactly one ORCA_NOTICE_OUTCOME */
    uint32_t job;    /* from 0, never reused */
    uint32_t unit;
    uint32_t vertex;
    uint32_t replica;
    uint32_t parallelism;
    uint32_t host;
    int64_t as_of_ns; /* a poll sees what was pushed before this instant, not at it */
    const char *name;
    const char *text;
    const char *const *arguments;
    OrcaSubmission submission;

    /* A checkpoint to start from, or NULL. What came into its sources' logs before `as_of_ns`, or
     * before it was taken, counts as offered to an earlier job. */
    GBytes *state;
    uint64_t transaction; /* of the event that caused the action */
    int32_t priority;
    gboolean on;
} OrcaRequest;

/* One replica of a unit. */
typedef struct {
    uint32_t pe; /* the site's number for it, which only worlds use */
    uint32_t incarnation;
    uint32_t host; /* or ORCA_NO_INDEX */
    OrcaPhase phase;
} OrcaPeer;

/* The newest sample of each replica of one operator. One that has not changed since the last
 * poll, because pushes were lost or its PE is down, still has its old `sampled_ns`. */
typedef struct {
    uint32_t parallelism;
    uint32_t count; /* past `parallelism` are the last samples of replicas that a rescale removed */
    const OrcaSample *samples;
} OrcaVertexSamples;

typedef struct {
    uint32_t job;
    uint32_t vertex_count;
    const OrcaVertexSamples *vertices;
} OrcaJobSamples;

typedef enum {
    ORCA_NOTICE_HOST,      /* host, name, cores, tags, up; all are told before the start */
    ORCA_NOTICE_START,     /* once */
    ORCA_NOTICE_OUTCOME,   /* action, outcome, text; application, for ORCA_REQUEST_LOAD */
    ORCA_NOTICE_LAYOUT,    /* job, unit, peers: whenever one changes, before what follows from it */
    ORCA_NOTICE_PE_FAILED, /* job, unit, replica, host, text (the reason), epoch, detected_ns */
    ORCA_NOTICE_METRICS,   /* jobs */
    ORCA_NOTICE_USER,      /* name, text */
    ORCA_NOTICE_STREAM,    /* job, vertex (an Import), name (the exporter), up (connected) */

    /* From a docket, not from the site. All but the first come before a successor's start. */
    ORCA_NOTICE_SET_ASIDE,           /* epoch (a callback that is not to be made), text (why) */
    ORCA_NOTICE_INHERIT_APPLICATION, /* application */
    ORCA_NOTICE_INHERIT_JOB,         /* request, outcome and detected_ns of its submission */
    ORCA_NOTICE_INHERIT_ACTION,      /* request: it has no outcome yet */
    ORCA_NOTICE_TAKEOVER,            /* mark, tags (the names of jobs that are gone) */
    /* job, checkpoint, outcome, text, as_of_ns (when it began); bytes and state if it is done */
    ORCA_NOTICE_CHECKPOINT,
    ORCA_NOTICE_RESTORED, /* job, checkpoint (0 for the job's beginning), as_of_ns, bytes */

    ORCA_NOTICE_SUSPENSION, /* job, subject (its name), up (it runs again), text (the reason) */
    ORCA_NOTICE_FORGOTTEN,  /* subject: a job was cancelled while it was evicted */
    ORCA_NOTICE_FEDERATION, /* name (what happened), subject, text; from the envoy */
} OrcaNoticeKind;

/* How far a service has come. */
typedef struct {
    int64_t wake_ns;
    uint64_t events;
    uint64_t epochs;
    uint32_t actions;
    uint32_t jobs;
} OrcaMark;

/* A submission is done as soon as it is placed, and a cancellation at once. A restart, move or
 * rescale is done when its PEs run again. */
typedef struct {
    OrcaNoticeKind kind;
    uint32_t action;
    OrcaOutcome outcome;
    uint32_t job;
    uint32_t unit;
    uint32_t vertex;
    uint32_t replica;
    uint32_t host;
    uint32_t cores;
    gboolean up;
    uint64_t epoch; /* of failures: one physical event, one number, from 1; a lost host's too */
    int64_t detected_ns;
    const char *name;
    const char *text;
    const char *const *tags;
    const OrcaNode *application;
    uint32_t count; /* of `peers` or `jobs` */
    const OrcaPeer *peers;
    const OrcaJobSamples *jobs;
    uint32_t checkpoint;
    int64_t as_of_ns;
    uint64_t bytes;
    GBytes *state; /* see orca/model/checkpoint.h; a policy's own process is not sent it */
    const OrcaRequest *request;
    const OrcaMark *mark;
    const char *subject;
} OrcaNotice;
