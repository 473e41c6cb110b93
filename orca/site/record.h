/* What a run has to say for its results. Pointers are borrowed for the call. */
#pragma once

#include <math.h>

#include "orca/site/message.h"

typedef enum {
    ORCA_RECORD_EVENT,   /* seq, name (the kind), subject, epoch, detail */
    ORCA_RECORD_ACTION,  /* seq, name (the kind), subject, cause, outcome, detail */
    ORCA_RECORD_OUTCOME, /* seq of an earlier action, outcome, detail (or NULL) to merge into its */
    ORCA_RECORD_HOLD,    /* subject, detail: why a policy did not act */
    ORCA_RECORD_METRIC,  /* name, value: published by a policy or, with job and subject, by a log */
    ORCA_RECORD_SAMPLE,  /* job, subject (the operator), sample */
    ORCA_RECORD_HOST,    /* subject, name: "booting", "up", "down" or "released" */
    ORCA_RECORD_PE,      /* job, subject (the unit), replica, host, name (its phase, or "gone") */
    ORCA_RECORD_FAULT,   /* name (the kind), subject, value (its seconds, or NaN), detail */
    ORCA_RECORD_FIGURE,  /* name, value: a line of the summary */
    ORCA_RECORD_WARNING, /* name (a stable word), detail (a sentence) */
    ORCA_RECORD_MEASURE, /* job, subject (the operator), name, value, replica: for `calibrate` */

    /* These name the other site, or what someone claimed to be, in `peer`. */
    ORCA_RECORD_DECISION, /* name (what was asked), subject, outcome, detail (the deciding term) */
    ORCA_RECORD_TRAFFIC,  /* name (its kind), subject, value (bytes), seq (tuples): sent to peer */
    /* `peer` owes `host`, a site, `value` of the currency `name` for `subject`. One entry, known by
     * `host` and `seq`, can be recorded by two sites; the first counts. */
    ORCA_RECORD_CHARGE,
    /* name (what happened), subject (an inquiry, a job or data), detail */
    ORCA_RECORD_FEDERATION,
    /* subject (a job of the site `peer`), name: "present" once it runs at this site, "absent" once
     * it has left. A job is present at home until this says otherwise, and for good once dropped.
     */
    ORCA_RECORD_PRESENCE,

    /* How a job is built. Each has job, subject (an operator) and name. An operator's name is its
     * kind, its `host` its unit, its `peer` the application, and its `detail` any composite. */
    ORCA_RECORD_OPERATOR,
    ORCA_RECORD_EDGE,   /* to the operator `name` */
    ORCA_RECORD_OUTLET, /* the stream `name` leaves the job there */
    ORCA_RECORD_INLET,  /* the stream that the site `peer` calls `name` enters there */
} OrcaRecordKind;

typedef struct {
    OrcaRecordKind kind;
    int64_t time_ns;
    const char *site;
    const char *orchestrator; /* or NULL */

    /* Each orchestrator numbers its stored events, and its actions, from 1. The store turns these
     * into numbers that are unique in the run. */
    uint64_t seq;
    uint64_t cause; /* the `seq` of the event that led to an action */

    const char *name;
    const char *subject;
    const char *job;
    const char *host;
    const char *peer;
    uint32_t replica;
    uint64_t epoch; /* 0 for none */
    OrcaOutcome outcome;
    const char *detail; /* a JSON object, except in a warning */
    double value;
    const OrcaSample *sample;
} OrcaRecord;

typedef struct OrcaRecorder OrcaRecorder;

/* An implementation begins with this struct. */
struct OrcaRecorder {
    void (*record)(OrcaRecorder *recorder, const OrcaRecord *record);
    /* It keeps only figures and warnings, so a run may leave other records out, or give them
     * without their detail. The figures are the same either way. */
    gboolean figures_only;
};

/* A line of the summary. */
typedef struct {
    const char *name;
    double value;
} OrcaFigure;

/* Leaves out a figure that is NaN. */
static inline void orca_record_figure(OrcaRecorder *recorder, int64_t now_ns, OrcaFigure figure)
{
    if (!isnan(figure.value))
        recorder->record(recorder, &(OrcaRecord){ORCA_RECORD_FIGURE, now_ns, .name = figure.name,
                                                 .value = figure.value});
}
