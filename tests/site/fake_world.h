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
} FakeWorld;

/* `body` is the inside of a <scenario>, whose operators are of the kinds Source and Work. */
FakeWorld *fake_world_new(const char *body);
void fake_world_free(FakeWorld *world);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FakeWorld, fake_world_free)

void fake_world_step(FakeWorld *world, OrcaInput input);
void fake_world_wait_until(FakeWorld *world, int seconds);
void fake_world_request(FakeWorld *world, OrcaRequest request);
void fake_world_request_both(FakeWorld *world, OrcaRequest first, OrcaRequest second);
void fake_world_submit(FakeWorld *world, uint32_t application, const char *name,
                       OrcaSubmission how);
OrcaPeStatus fake_world_peer(const FakeWorld *world, const char *job, const char *name,
                             uint32_t replica);
void fake_world_crash(FakeWorld *world, const char *job, const char *name, uint32_t replica);

/* The hosts of an operator's replicas, as "h1 h3". */
void fake_world_expect_hosts(const FakeWorld *world, const char *job, const char *name,
                             const char *expected);

/* Compares what has happened since the last call; NULL only forgets it. */
void fake_world_expect(FakeWorld *world, const char *expected);
OrcaSiteFigures fake_world_figures(const FakeWorld *world);
