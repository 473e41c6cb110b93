/* A policy's actions as things to compare: what was done, apart from why. */
#pragma once

#include "analysis/store.h"

/* Less than a default poll, so that acting one epoch later counts as a difference. */
#define DECISION_SLACK_S 10

typedef struct {
    double time_s;
    char *orchestrator;
    char *kind;
    char *subject;
    char *what;    /* "rescale price from=2 to=5": equal for equal decisions */
    char *reason;  /* these three are "" if there is none */
    char *numbers; /* what the policy noted: "demand_per_s=120 target=0.7" */
    char *cause;   /* the event that it was handling */
} Decision;

/* `detail` is the action's JSON. `cause` may be NULL. */
Decision *decision_new(double time_s, const char *orchestrator, const char *kind,
                       const char *subject, const char *detail, const char *cause);
void decision_free(Decision *decision);

/* An event in words, for a decision's cause. Free it with g_free(). */
char *decision_describe_event(const char *kind, const char *subject, uint64_t epoch,
                              const char *detail);

/* Of Decision, in time order. */
GPtrArray *decisions_load(Store *store, int64_t run_id);

/* Two decisions that match. A side is NULL if its run did nothing of the kind. */
typedef struct {
    const Decision *sides[2];
    gboolean same;
} DecisionPair;

/* Pairs decisions that are at most `slack_s` apart: equal ones first, then those of one kind and
 * subject. Gives DecisionPair in time order, borrowing the decisions. */
GArray *decisions_align(const GPtrArray *first, const GPtrArray *second, double slack_s);

/* That of its earlier side. */
double decision_pair_time_s(const DecisionPair *pair);
