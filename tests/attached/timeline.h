/* Drives the attached core in virtual time against a model of a target, and writes down what
 * happens. Calls take no time. A rescale that the target has slots for takes effect after 5 s.
 *
 * The job is a source `in` with one replica and a sink `out` with two. Metrics are pushed every
 * 10 s, and the core waits for 100 s. Its submission is action 1. */
#pragma once

#include "orca/attached/attached.h"
#include "tests/support/fixture.h"

enum {
    IN,
    OUT,
    VERTICES
};

typedef struct {
    OrcaRecorder recorder;
    Scenario *scenario;
    OrcaAttached *core;
    int64_t now_ns;
    GString *lines;
    GArray *outcomes; /* of int, by action: how many it has had */
    GArray *spent_ns; /* when the core spent of the budget */
    int64_t charged_ns;
    OrcaJobSamples polled;
    GHashTable *figures;
    uint32_t host_count; /* that the policy has been told of, by their numbers */

    /* The model. Tests change these. */
    uint32_t running[VERTICES];
    uint32_t slots; /* for each vertex */
    OrcaCallResult action_result;
    gboolean silent;      /* no call is answered */
    gboolean manual;      /* the test reports the job itself */
    gboolean holds_scale; /* the test ends a SCALE call itself */
    gboolean shows_readings;

    uint32_t wanted[VERTICES];
    int64_t wanted_ns;
    double deployment;
    int64_t deployed_ns;
} Timeline;

/* Attached to a job that has run for an hour. Only `limits` is taken from `config`. */
Timeline *timeline_new(OrcaAttachedConfig config);

/* The policy's own job, whose submission is yet to be made. */
Timeline *timeline_new_own_job(void);
void timeline_free(Timeline *timeline);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Timeline, timeline_free)

void timeline_step(Timeline *timeline, OrcaAttachedInput input);
void timeline_run_until(Timeline *timeline, double seconds);

/* These number the action, and do not let the core call until time runs. */
void timeline_request(Timeline *timeline, OrcaRequest request);
void timeline_submit(Timeline *timeline);
void timeline_rescale(Timeline *timeline, uint32_t vertex, uint32_t parallelism);

/* The target restarts the job at `running`. */
void timeline_restart(Timeline *timeline);

/* Compares what has happened since the last call. */
void timeline_expect(Timeline *timeline, const char *expected);

/* Of the summary, which is there after ORCA_ATTACHED_END, or a measurement. NaN if it is not. */
double timeline_figure(const Timeline *timeline, const char *name);
