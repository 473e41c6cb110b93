/* Counts each input of a job once, however many sites it has run at.
 *
 * A job's lineage is all of its copies: each stay at its own site or at another. Each copy counts
 * what it reads and commits, and no site knows when another's copy stopped. Only the commands of
 * all sites together tell what was counted twice, and what by none. */
#pragma once

#include "orca/pe/stats.h"
#include "orca/site/site.h"
#include "world/model/plan.h"

typedef struct Lineages Lineages;

/* Borrows `plan`. Without sites, nothing is kept or corrected. */
Lineages *lineages_new(const RunPlan *plan);
void lineages_free(Lineages *lineages);

/* Give it, in order of time, at least the commands for which lineages_need() is TRUE. */
void lineages_on_command(Lineages *lineages, int64_t now_ns, const OrcaCommand *command);
gboolean lineages_need(const OrcaCommand *command);

/* What the sinks of one incarnation of a PE took. Logbooks store it as it is. */
typedef struct {
    uint32_t site;
    uint32_t job;
    int64_t ran_ns; /* when it was told to run */
    uint64_t tuples;
} SinkCount;

/* Commits do not tell how many rows a job with commit="at-once" has written. So give it, after the
 * commands, the count of each incarnation of such a job. Any other is ignored. */
void lineages_add_sink_count(Lineages *lineages, SinkCount count);

gboolean lineages_are_known(const Lineages *lineages);

/* The site was killed, and its counts are those of `at_ns`. */
void lineages_lose_site(Lineages *lineages, uint32_t site, int64_t at_ns);

typedef struct {
    int64_t before_ns;
    double tuples;
} ArrivalCount;

/* Adds to each of `counts`, which are in order of time, what had come into a source's log. */
typedef void (*CountArrivals)(const RunPlan *plan, const OrcaVertex *source, const char *job,
                              int64_t origin_ns, GArray *counts);

/* To be added to the books, which stay balanced: offered + replayed = missed. */
typedef struct {
    double offered;
    double replayed; /* and so created */
    double missed;   /* and so lost */
} BooksCorrection;

/* Call one of these two, once. The second is for worlds that move each tuple. */
BooksCorrection lineages_recount(Lineages *lineages, int64_t end_ns, CountArrivals count);
void lineages_correct_books(Lineages *lineages, int64_t end_ns, OrcaBooks *books);

/* Then this records what was missed and duplicated, and warns of rows that are not there once.
 * Returns the tuples that were committed, each counted once. */
uint64_t lineages_record(const Lineages *lineages, int64_t end_ns);
