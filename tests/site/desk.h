/* Drives a site as a world would, with PEs that answer at once unless told not to, and writes
 * down what happens. */
#pragma once

#include "orca/site/site.h"
#include "tests/support/fixture.h"

typedef struct {
    Scenario *scenario;
    OrcaSite *site;
    int64_t now_ns;
    uint32_t orchestrator; /* on whose behalf requests are made */
    uint32_t job_count;
    gboolean mute;    /* PEs hold their answers back */
    GArray *answers;  /* of OrcaInput */
    GArray *outcomes; /* by action, from 1: how many it has had */
    GString *timeline;
    GPtrArray *blobs; /* by PE: what it last ran with, which is what it retires with */
    OrcaJobSamples polled;
} Desk;

/* `body` is the inside of a <scenario>, whose operators are of the kinds Source and Work. */
Desk *desk_new(const char *body);
void desk_free(Desk *desk);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Desk, desk_free)

void desk_step(Desk *desk, OrcaInput input);
void desk_wait_until(Desk *desk, int seconds);
void desk_request(Desk *desk, OrcaRequest request);
void desk_request_both(Desk *desk, OrcaRequest first, OrcaRequest second);
void desk_submit(Desk *desk, uint32_t application, const char *name, OrcaSubmission how);
OrcaPeer desk_peer(const Desk *desk, const char *job, const char *name, uint32_t replica);
void desk_crash(Desk *desk, const char *job, const char *name, uint32_t replica);

/* The hosts of an operator's replicas, as "h1 h3". */
void desk_expect_hosts(const Desk *desk, const char *job, const char *name, const char *expected);

/* Compares what has happened since the last call; NULL only forgets it. */
void desk_expect(Desk *desk, const char *expected);
OrcaSiteFigures desk_figures(const Desk *desk);
