/* Random planning problems, a judge of plans written from docs/inquiries.md, and the best plan by
 * trying every tree at every site. Only the agreements are shared with the planner. */
#pragma once

#include "orca/federation/planner/planner.h"

typedef struct {
    OrcaProblem problem;
    GPtrArray *blocks;
} RandomProblem;

/* Up to 4 sites and 5 processors, with limits, prices, labels and sanitizers. */
RandomProblem *random_problem_small(guint32 seed);

/* A tree of `operators`, each installed at every site, which has `slack` times its share of the
 * cores that they need. */
RandomProblem *random_problem_large(guint32 seed, uint32_t operators, uint32_t sites, double slack);
void random_problem_free(RandomProblem *sample);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RandomProblem, random_problem_free)

typedef struct {
    const char *fault; /* NULL if it is a plan */
    uint32_t misplaced;
    double score;
    double price_per_h;
    double wan_bytes_per_s;
} Judgement;

/* It reads only each step's site, source, processor, consumer and port, and the host of one that
 * states its cores. */
Judgement judge_plan(const OrcaProblem *problem, const OrcaPlanStep *steps, uint32_t count);

/* Has a fault if there is no plan. */
Judgement exhaustive_best(const OrcaProblem *problem);
