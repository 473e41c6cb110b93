/* A policy, the service and a real site, in a world where the test decides what the metrics say.
 *
 *     g_autoptr(Rig) rig = rig_new("<application ...>", "ds2", "target=0.5", NULL);
 *     *rig_flow(rig, "work") = (RigFlow){.in = 100, .out = 100, .capacity = 50};
 *     rig_run(rig, 60);
 *     rig_expect(rig, "!rescale", "30 !rescale work\n");
 *
 * PEs start and retire at once, unless the scenario's <platform> says otherwise. */
#pragma once

#include "orca/service/service.h"
#include "orca/site/site.h"
#include "plugins/policy.h"
#include "scenarios/loader/scenario.h"

/* What an operator reports, over all of its replicas. Rates are per second. */
typedef struct {
    double in;
    double out;
    double offered;  /* 0: the same as `in` */
    double capacity; /* of one replica; 0: it is never busy */
    double hot;      /* the share that replica 0 gets; 0: an even one */
    double blocked;
    double backlog;
    double queue;
    gboolean silent; /* its pushes are lost */
} RigFlow;

typedef struct Rig Rig;

struct Rig {
    OrcaRecorder recorder;

    /* With a NULL policy, these stand in for it. Set them before the first rig_run(). */
    void (*start)(Orca *orca, Rig *rig);
    void (*event)(Orca *orca, const OrcaEvent *event, Rig *rig);
    GString *seen; /* for them to write in */
    OrcaId ids[8]; /* and to keep ids in */

    GPtrArray *records; /* of text: "30 pe_failure Job/work", "30 !rescale work", "30 ~ work" */
    GPtrArray *details; /* the JSON of each */
    GError *error;      /* of the step that failed, if `may_fail` */
    gboolean may_fail;
    uint64_t polls;
    int64_t now_ns;

    Scenario *scenario;
    OrcaSite *site;
    OrcaService *service;
    Policy *policy;
    OrcaPolicy stand_in;
    GHashTable *flows;
    GHashTable *counters;
    GQueue inputs;
    GQueue notices;
    const OrcaNotice *polled; /* valid until the site steps again */
    int64_t period_ns;        /* of pushes */
    int64_t push_ns;
    gboolean attached;
    void (*called)(Orca *orca, Rig *rig);
};

/* `body` goes inside <scenario>, which has four hosts unless it names its own. The further
 * arguments are the policy's params. */
Rig *rig_new(const char *body, const char *policy, ...) G_GNUC_NULL_TERMINATED;
void rig_free(Rig *rig);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rig, rig_free)

/* Runs everything up to and including `until_s`. */
void rig_run(Rig *rig, double until_s);

/* Calls `function` inside a callback of the stand-in policy, now. */
void rig_call(Rig *rig, void (*function)(Orca *orca, Rig *rig));

/* An operator without a flow pushes nothing. */
RigFlow *rig_flow(Rig *rig, const char *name);

/* Pushes one sample by hand, now, with NaN for every other metric. */
void rig_push(Rig *rig, const char *name, uint32_t replica, const char *metric, double value);

void rig_crash(Rig *rig, const char *name, uint32_t replica);
void rig_input(Rig *rig, OrcaInput input);
void rig_notify(Rig *rig, OrcaNotice notice);
uint32_t rig_parallelism(Rig *rig, const char *name);

/* The records whose kind is among the space-separated `kinds`, one a line; "~" is a hold. */
char *rig_timeline(const Rig *rig, const char *kinds);

#define rig_expect(rig, kinds, expected)                                                           \
    do {                                                                                           \
        g_autofree char *timeline_ = rig_timeline(rig, kinds);                                     \
        g_assert_cmpstr(timeline_, ==, expected);                                                  \
    } while (0)

/* The detail of the last record that has `part` in it. */
const char *rig_detail(const Rig *rig, const char *part);
