/* The inside of the planner.
 *
 * It works from the sources up. For each processor at each site it keeps a beam of candidates: ways
 * to feed it, none of which is at least as good as another in every respect. */
#pragma once

#include "base/each.h"
#include "orca/federation/planner/planner.h"

enum {
    MAX_LOCATIONS = 1024,
    MAX_TAGS = 64
};

/* Which locations may read a stream. A location is a site that has a useful processor, or home. */
typedef struct {
    uint64_t bits[MAX_LOCATIONS / 64];
} Readers;

/* A source in one state of sanitizing. */
typedef struct {
    uint32_t number;
    const OrcaSourceRecord *source;
    OrcaOrigin origin;
    OrcaDecision *decisions; /* by location */
    OrcaLabel home_label;
    gboolean deliverable; /* the inquiry's user may have it, and it has the integrity */
} Variant;

/* Variants of one site's sources that flow together. Equal source sets are the same pointer. */
typedef struct {
    Readers readers;
    OrcaLabel home_label;
    const Variant *refused; /* one that is not deliverable; or NULL */
    uint32_t count;
    const Variant *variants[];
} SourceSet;

/* What a candidate takes of something that is limited. */
typedef enum {
    USE_CORES,   /* of a site's free cores */
    USE_GRANTED, /* of the cores that its CIPs grant */
    USE_LENT,    /* of the hosts that it can lend */
    USE_HOST,    /* of one such host; only listed for a step that is too large for it */
    USE_LINK,    /* of a link, one way */
    USE_SHARE,   /* of the bandwidth that CIPs grant the home site, or the next site on the way */
} UseKind;

typedef struct {
    UseKind kind;
    uint32_t site;
    uint32_t peer;
    double amount;
    double limit;
} Use;

/* A source, or a processor at one site. */
typedef struct {
    uint32_t site;
    uint32_t location; /* ORCA_NO_INDEX for a source at a site that is not one */
    const OrcaSourceRecord *source;
    const OrcaProcessor *processor;
    const OrcaCapacity *capacity;
    OrcaDecision run; /* whether, and on what terms, the home site may run it there */
    gboolean useful;  /* it could lead to the goal */
    uint32_t port_count;
    GPtrArray **feeders;   /* of Producer, by port */
    uint32_t family;       /* processors of one name are one family */
    uint64_t bit;          /* a source's own; a family's if it is on a cycle; else 0 */
    GPtrArray *candidates; /* of Candidate, borrowed */
} Producer;

/* A tree of steps, or the trees that feed the first ports of a step that is yet to be added. */
typedef struct Candidate {
    const Producer *producer;        /* NULL if the step is yet to be added */
    const struct Candidate *input;   /* on the last port */
    const struct Candidate *earlier; /* has those on the ports before */

    uint32_t owner;          /* of all its sources; or ORCA_NO_INDEX */
    gboolean at_owner;       /* all its steps are at that site */
    const SourceSet *unsent; /* its sources that have not yet left the site where it is; or NULL */
    gboolean foreign;        /* its last step needs permission to run */
    gboolean lent;           /* its last step is on a lent host, which is yet to be paid for */
    const Variant *refused;
    const Producer *forbidden; /* a step that no CIP lets run, when that is waived */
    OrcaLabel label;
    uint64_t tags;     /* of the goal's */
    uint64_t sources;  /* the `bit` of each source in it */
    uint64_t families; /* the `bit` of each processor in it */

    uint32_t misplaced; /* steps at home that the model wants at the source, where they could be */
    double quality;
    double rate_per_s;
    double tuple_bytes;
    double cores; /* of its own step */
    double cost;  /* the score, but for latency */
    double money_per_h;
    double wan_bytes_per_s;
    int64_t latency_ns;

    double rank; /* within a beam, the lowest is kept */
    uint32_t use_count;
    Use *uses; /* in order */
    Readers readers;
} Candidate;

/* Constraints that are set aside, to find out which of them rules out every plan. */
typedef enum {
    WAIVE_BUDGET = 1 << 0,
    WAIVE_ROOM = 1 << 1,
    WAIVE_QUALITY = 1 << 2,
    WAIVE_RUN = 1 << 3,
    WAIVE_READ = 1 << 4,
    WAIVE_TAGS = 1 << 5,
    WAIVE_ALL = (1 << 6) - 1,
} Waiver;

typedef struct {
    OrcaProblem problem;
    GPtrArray *producers; /* of Producer: all of them */
    GPtrArray *order; /* of GPtrArray of Producer: each group is fed by itself and earlier ones */
    GPtrArray *final_producers;  /* of Producer: those whose output can be the result */
    GArray *locations;           /* of site numbers; home is the first */
    gboolean repeats_input_type; /* a processor takes one type twice */
    uint32_t port_count;
    uint32_t width; /* of a beam */
    GHashTable *variants;
    GHashTable *source_sets;
    GHashTable *links;

    /* Of one pass */
    uint32_t waived;
    gboolean
        weighs_uses;    /* a candidate is only better than another if it uses no more of anything */
    double penalty;     /* on using up what is limited */
    gboolean contended; /* a limit has turned a candidate down */
    gboolean overflowed;   /* a beam has been full */
    GPtrArray *candidates; /* owns them */
} Planner;

/* ---- producers.c ---- */

Planner *planner_new(const OrcaProblem *problem);
void planner_free(Planner *planner);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Planner, planner_free)

static inline uint32_t planner_site_at(const Planner *planner, uint32_t location)
{
    return g_array_index(planner->locations, uint32_t, location);
}

/* ---- source_sets.c ---- */

void planner_free_variant(void *variant);
const SourceSet *planner_source_set_of(Planner *planner, const OrcaSourceRecord *source);
const SourceSet *planner_join_source_sets(Planner *planner, const SourceSet *a, const SourceSet *b);
const SourceSet *planner_sanitize(Planner *planner, const SourceSet *source_set,
                                  const OrcaProcessor *processor);

/* ---- beam.c ---- */

typedef struct {
    Planner *planner;
    gboolean away;    /* its candidates have yet to get home */
    GPtrArray *items; /* of Candidate, by rank */
} Beam;

Beam planner_beam(Planner *planner, uint32_t site);

/* Keeps a copy of `candidate`, which has its own uses and the `more`, if it is within all limits
 * and good enough. */
void planner_offer(Beam *beam, Candidate *candidate, const Use *more, uint32_t more_count);

/* Ends the beam. Its candidates last for the pass; the caller owns the array. */
GPtrArray *planner_close(Beam *beam);
void planner_free_candidate(void *candidate);

double planner_score(const Candidate *candidate);
gboolean planner_exceeds(double amount, double limit);

/* ---- lent_hosts.c ---- */

/* The hosts that one connected part of a plan borrows. */
typedef struct {
    GArray *loads; /* of double: the cores in use on each */
    double max_hosts;
    double price_per_h; /* of one */
    double money_per_h;
} LentHosts;

/* Finds the candidate's last step a host. Steps come consumer first, and then by port. */
uint32_t planner_borrow(LentHosts *lent_hosts, const Candidate *candidate);

/* For all of the candidate's lent steps. Free its `loads`. */
LentHosts planner_lent_hosts(const Candidate *candidate);

/* What a price takes of a budget: nothing if it is barter. */
static inline double in_money(const OrcaDecision *decision, double price)
{
    return strcmp(decision->currency, "barter") == 0 ? 0 : price * decision->exchange_rate;
}

/* ---- search.c ---- */

/* One pass. The result, at home, has the last step as its input, and lasts until the next pass. */
const Candidate *planner_search(Planner *planner);

/* ---- planner.c, diagnose.c ---- */

/* The best of as many passes as it takes; NULL if none finds a plan. */
OrcaPlan *planner_solve(Planner *planner);

/* Why there is no plan. Free it with g_free(). */
char *planner_diagnose(Planner *planner);

static inline double gb_per_h(double bytes_per_s)
{
    return bytes_per_s * 3600 / 1e9;
}
