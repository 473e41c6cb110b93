/* What a site tells an orchestrator.
 *
 * Notices are all that the service knows of its world, so a recording of them can replay it, and
 * another system can stand in for the site. Jobs and PEs are named as in requests. Every pointer is
 * borrowed for the call that carries it. */
#pragma once

#include <math.h>

#include <orca/policy.h>

#include "orca/model/sample.h"
#include "orca/site/request.h"

/* Where the PE of one replica of a unit is, and in which phase. */
typedef struct {
    uint32_t pe; /* the site's number for it, which only worlds use */
    uint32_t incarnation;
    uint32_t host; /* or ORCA_NO_INDEX */
    OrcaPhase phase;
} OrcaPeStatus;

/* One partition of a source's log. */
typedef struct {
    double end;
    double committed; /* NaN if only the lag is known, which `end` then is */
} OrcaOffsets;

static inline double orca_offsets_lag(const OrcaOffsets *offsets)
{
    return offsets->end - (isnan(offsets->committed) ? 0 : offsets->committed);
}

/* The newest sample of each replica of one operator. One that has not changed since the last
 * poll, because pushes were lost or its PE is down, still has its old `sampled_ns`. */
typedef struct {
    uint32_t parallelism;
    uint32_t count; /* past `parallelism` are the last samples of replicas that a rescale removed */
    const OrcaSample *samples;

    /* Of a source, in a world that knows its offsets. */
    uint32_t partitions;
    const OrcaOffsets *offsets;
    int64_t offsets_ns;
} OrcaVertexSamples;

typedef struct {
    uint32_t job;
    uint32_t vertex_count;
    const OrcaVertexSamples *vertices;
} OrcaJobSamples;

/* With the members that each has. The numbers are stored in results and logbooks. */
typedef enum {
    ORCA_NOTICE_HOST,      /* name, host; every host is announced before the start */
    ORCA_NOTICE_START,     /* once */
    ORCA_NOTICE_OUTCOME,   /* text, answer */
    ORCA_NOTICE_LAYOUT,    /* job, layout: whenever one changes, before what follows from it */
    ORCA_NOTICE_PE_FAILED, /* job, text (the reason), failure */
    ORCA_NOTICE_METRICS,   /* metrics */
    ORCA_NOTICE_USER,      /* name, text */
    ORCA_NOTICE_STREAM,    /* job, name (the exporter), stream */

    /* From a step log, not from the site. All but the first come before a successor's start. */
    ORCA_NOTICE_SET_ASIDE,           /* callback (which is not to be made), text (why) */
    ORCA_NOTICE_INHERIT_APPLICATION, /* inherited_application */
    ORCA_NOTICE_INHERIT_JOB,         /* inherited: its submission */
    ORCA_NOTICE_INHERIT_ACTION,      /* inherited: it has no outcome yet */
    ORCA_NOTICE_TAKEOVER,            /* takeover: it now stands in for the crashed policy */

    ORCA_NOTICE_CHECKPOINT,  /* job, text (why it failed), checkpoint */
    ORCA_NOTICE_RESTORED,    /* job, checkpoint (number 0 for the job's beginning) */
    ORCA_NOTICE_SUSPENSION,  /* job, subject (its name), text (the reason), runs_again */
    ORCA_NOTICE_FORGOTTEN,   /* job (the site's number), subject: cancelled while evicted */
    ORCA_NOTICE_FEDERATION,  /* name (what happened), subject, text */
    ORCA_NOTICE_HOST_NOTICE, /* name, down_ns: the host is about to go down */

    /* For the federation only. */
    ORCA_NOTICE_SETTINGS, /* job, subject (its name), settings: one has been changed */
    ORCA_NOTICE_HELD,     /* subject (an evicted job), inherited.request: it waits for that job */

    /* From the control loop, before the start, and again if the clock was slow to start. */
    ORCA_NOTICE_DATE, /* date_ns: of time 0, since 1970 in UTC */
} OrcaNoticeKind;

/* How far a service has come. */
typedef struct {
    int64_t wake_ns;
    uint64_t events;
    uint64_t epochs;
    uint32_t actions;
    uint32_t jobs;
} OrcaMark;

typedef struct {
    OrcaNoticeKind kind;
    uint32_t job;
    const char *name;
    const char *text;
    const char *subject;
    union {
        struct {
            uint32_t number;
            uint32_t cores;
            gboolean up;
            const char *const *tags;
            uint64_t epoch; /* of its loss, shared with the PEs that it took down */
            int64_t detected_ns;
        } host;
        /* A submission is done as soon as it is placed, and a cancellation at once. A restart, move
         * or rescale is done when its PEs run again, and a checkpoint when one that began after the
         * request has completed. */
        struct {
            uint32_t action;
            OrcaOutcome outcome;
            const OrcaNode *application; /* for ORCA_REQUEST_LOAD */
        } answer;
        struct {
            uint32_t unit;
            uint32_t count;
            const OrcaPeStatus *peers; /* the unit's replicas */
        } layout;
        struct {
            uint32_t unit;
            uint32_t replica;
            uint32_t host;
            uint64_t epoch; /* one physical event has one number, from 1 */
            int64_t detected_ns;
        } failure;
        struct {
            uint32_t count;
            const OrcaJobSamples *jobs;
        } metrics;
        struct {
            uint32_t vertex; /* an Import */
            gboolean connected;
        } stream;
        struct {
            uint32_t number;
            OrcaOutcome outcome;
            int64_t began_ns;
            uint64_t bytes;
            GBytes *state; /* see orca/model/checkpoint.h; policies are not given it */
        } checkpoint;
        struct {
            const OrcaRequest *request;
            OrcaOutcome outcome;
            int64_t asked_ns;
        } inherited;
        struct {
            const OrcaMark *mark;
            const char *const *ended_jobs; /* their names */
        } takeover;
        struct {
            int64_t interval_ns;
            int32_t priority;
        } settings;

        const OrcaNode *inherited_application;
        uint64_t callback;
        gboolean runs_again;
        int64_t down_ns;
        int64_t date_ns;
    };
} OrcaNotice;
