/* Composes sources and processors into a job for an inquiry, and chooses a site for each part. */
#pragma once

#include "orca/federation/cip/agreements.h"

/* What discovery tells of one source. It is no record of the results. */
typedef struct {
    OrcaOrigin origin;
    const char *const *tags; /* never NULL */
    double quality;
    double rate_per_s;
    double tuple_bytes;
} OrcaSourceRecord;

/* An operator that a site has installed for inquiries. Lists end with NULL and are never NULL. */
typedef struct {
    const char *name;
    const char *const *takes; /* a type for each input */
    const char *gives;
    const char *const *tags; /* added to those of its inputs */
    double quality;          /* times the lowest of its inputs' */
    double selectivity;
    double cost_s;      /* of CPU per tuple in */
    double tuple_bytes; /* of its output; 0 for the mean of its inputs' */

    /* These two act only on origins of the site where it runs, and only if it has no other. */
    const char *sanitizes; /* its method of sanitizing, such as "anonymous"; or NULL */
    gboolean relabels;     /* its output has `label`, in place of its inputs' */
    OrcaLabel label;
} OrcaProcessor;

/* What a site has reported to the home site. */
typedef struct {
    uint32_t site;
    uint32_t processor_count;
    const OrcaProcessor *processors;
    double free_cores; /* that no job of the inquiry's priority or more is using */
    uint32_t free_hosts;
    double cores_per_host;
} OrcaCapacity;

typedef struct {
    const char *type;
    const char *const *tags; /* the result has all of these; never NULL */
    double quality;          /* at least */
    uint32_t integrity;      /* at least, in the home site's lattice */
    double budget_per_h;     /* in money; INFINITY for none */
    int32_t priority;
    const char *user; /* or NULL */
    OrcaModel model;
} OrcaGoal;

typedef struct {
    const OrcaAgreements *agreements;
    int64_t now_ns;
    uint32_t home;
    OrcaGoal goal;
    uint32_t source_count;
    const OrcaSourceRecord *sources;
    uint32_t capacity_count; /* the home site's is among them */
    const OrcaCapacity *capacities;
} OrcaProblem;

typedef struct {
    uint32_t site;
    const OrcaSourceRecord *source; /* one of these two; they point into the problem */
    const OrcaProcessor *processor;
    uint32_t consumer; /* a later step; ORCA_NO_INDEX for the last, whose output goes home */
    uint32_t port;     /* which of the consumer's `takes` */
    double rate_per_s; /* of its output */
    double tuple_bytes;
    double cores;

    /* By the lend model, which of the hosts that its connected part of the plan borrows, from 0;
     * ORCA_NO_INDEX if it is not on a lent host. */
    uint32_t host;
} OrcaPlanStep;

/* A plan's score is its price an hour, barter included, plus these. A core counts for up to twice
 * as much where few are free, and twice again where a CIP lowers the inquiry's priority. */
#define ORCA_SCORE_PER_GB 0.05       /* that crosses a link in an hour */
#define ORCA_SCORE_PER_FULL_LINK 0.1 /* times the share of a link that it takes */
#define ORCA_SCORE_PER_CORE_H 0.05
#define ORCA_SCORE_PER_LATENCY_S 1.0 /* on the links of the slowest path */

/* A tree of steps, each a source or a processor at one site: producers come before consumers. */
typedef struct {
    uint32_t count;
    OrcaPlanStep *steps;
    double quality;
    OrcaLabel label; /* of the result, at home */
    double price_per_h;
    double wan_bytes_per_s;
    int64_t latency_ns;
    double score; /* what the planner makes least */

    /* By the lend and remote models: steps at home that their sources' site has, and allows. Having
     * fewer of them comes before the score. */
    uint32_t misplaced;
} OrcaPlan;

/* Every site that a source's tuples, or anything derived from them, would pass through is allowed
 * to read it. NULL, with the reason in words, if there is no plan. */
OrcaPlan *orca_plan(const OrcaProblem *problem, GError **error);
void orca_plan_free(OrcaPlan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OrcaPlan, orca_plan_free)
