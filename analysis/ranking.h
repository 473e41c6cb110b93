/* Ranks a sweep's candidates, and says how sure the ranking is.
 *
 * All candidates run on the same cases. Where there are several traces or windows, each is one
 * sample and its seeds are averaged, because seeds of one trace say nothing about another.
 * Otherwise each seed is one. */
#pragma once

#include "analysis/store.h"

#define RANKING_CONFIDENCE 0.95

/* The start of the name of the candidate that the others are held against. */
#define RANKING_BASELINE "baseline:"

/* A mean and its Student's t interval. `margin` is NaN with fewer than two samples. */
typedef struct {
    double mean;
    double margin;
} Interval;

/* `tests` is how many intervals have to hold together (Bonferroni). */
Interval interval_of(const double *samples, size_t count, size_t tests);

typedef struct {
    const char *candidate; /* interned, as are the names of figures and the bounds */
    guint runs;
    guint failed;  /* broke, are not done, or lack a figure that the ranking needs */
    guint missing; /* of those, the ones that are not done */
    guint unmet;   /* failed an <expect> */
    double excess; /* by how much its means break the bounds, relative to them; 0 if they hold */
    gboolean on_front; /* no other is as good in both cost and objective, and better in one */
    Interval score;
    Interval gap;    /* score minus the best's, sample by sample */
    Interval change; /* the same, minus the baseline's */
    Interval cost;
    Interval objective;
    double lost; /* means */
    double shed;
    double replayed; /* which makes good some or all of those lost */
} Rank;

typedef struct {
    const char *figure;
    const char *bounds; /* "slo_violation_s<=600,tuples_lost<=0", or "" */
    const char *cost_figure;
    const char *objective_figure;
    char *varies_over;     /* "5 seeds", "3 traces, each the mean of 2 seeds" */
    const Rank *baseline;  /* one of the ranks; or NULL */
    gboolean is_of_search; /* its candidates are only those that a search has tried */
    guint runs;            /* these two of all ranks */
    guint missing;
    GArray *ranks; /* best first: those with no failed run, then within bounds, score and cost */
} Ranking;

/* Checks a figure's name, or NULL, and a list of bounds, or "". */
gboolean ranking_check_goal(const char *figure, const char *bounds, GError **error);

/* With no figure, candidates are ranked by cost if there are bounds, else by the objective. */
void ranking_set_goal(Store *store, int64_t sweep_id, const char *figure, const char *bounds);

/* Over one trace of the sweep or, for NULL, all. */
Ranking *ranking_new(Store *store, int64_t sweep_id, const char *stage, const char *trace);

/* Over complete runs under one load, on the seeds that all candidates have, if there are any.
 * `candidates` is a JSON object from each run's id to the name of its candidate. */
Ranking *ranking_of_runs(Store *store, const char *candidates);
void ranking_free(Ranking *ranking);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ranking, ranking_free)

/* Whether the rank is worse than the best beyond doubt. */
gboolean rank_is_behind(const Rank *rank);

/* The answer in a sentence or two. Free it with g_free(). */
char *ranking_verdict(const Ranking *ranking);

/* Such as "out of bounds, Pareto front", or "". Free it with g_free(). */
char *rank_remark(const Rank *rank);

/* A ranking as the columns that JSON and CSV have: numbers for each row, and texts for all. */
typedef struct {
    const char *stage;
    const char *trace; /* NULL for all */
    Ranking *ranking;
} RankingTable;

#define RANKING_NUMBER_COUNT 16
#define RANKING_TEXT_COUNT 6
extern const char *const ranking_number_names[RANKING_NUMBER_COUNT];
extern const char *const ranking_text_names[RANKING_TEXT_COUNT];
double ranking_number(const Ranking *ranking, guint row, size_t column);
const char *ranking_text(const RankingTable *table, size_t column);
