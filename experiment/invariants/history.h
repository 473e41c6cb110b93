/* What happened in a run with sites, read back from its results. The invariants that need the
 * agreements judge this, and nothing that the sites themselves believed. */
#pragma once

#include "analysis/store.h"
#include "base/each.h"
#include "orca/federation/inventory/inventory.h"
#include "scenarios/loader/scenario.h"

/* Texts are never NULL. `invariant_history` in analysis/sql/expect.sql says what each holds. */
typedef struct {
    uint32_t site;
    uint32_t peer; /* or ORCA_NO_INDEX */
    const char *kind;
    const char *subject;
    const char *detail;
    double from_s;
    double until_s;
} Fact;

typedef enum {
    FACTS_FAULTS,
    FACTS_ACTIONS,
    FACTS_PES,
    FACTS_STAYS, /* the times for which a site ran another's job as its writer */
    FACTS_BACKUPS,
    FACTS_SUSPENSIONS,
    FACTS_TRAFFIC,
    FACTS_COUNT,
} Facts;

typedef struct {
    const Scenario *scenario;
    const OrcaAgreements *agreements;
    GPtrArray *inventories;     /* by site */
    GArray *facts[FACTS_COUNT]; /* each of Fact, in order of time */
    GStringChunk *texts;
    double duration_s;
    double resolution_s;
    double within_s; /* that recovery may take */
} History;

History *history_read(const Scenario *scenario, Store *store, int64_t run_id);
void history_free(History *history);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(History, history_free)

static inline gboolean fact_is(const Fact *fact, const char *kind)
{
    return g_str_equal(fact->kind, kind);
}

static inline gboolean fact_overlaps(const Fact *fact, double from_s, double until_s)
{
    return fact->from_s < until_s && fact->until_s > from_s;
}

static inline const char *history_site(const History *history, uint32_t site)
{
    return orca_agreements_site(history->agreements, site)->name;
}

/* Whether the PE is of the job that the action submitted, at its own site or another. */
gboolean history_is_of_job(const History *history, const Fact *pe, const Fact *submission);

/* NULL if its application has parameters without defaults. */
const OrcaGraph *history_graph(const History *history, const Fact *submission);

/* By the CIPs of that time, less what the owner's policies had withdrawn. */
OrcaDecision history_decide(const History *history, OrcaQuestion question, double at_s);

/* Whether `site` lets the job's operators run there. `cores` is set to the tightest limit. */
gboolean history_may_run(const History *history, const Fact *submission, uint32_t site,
                         OrcaAsk role, double at_s, double *cores);

/* cips_hold.c and jobs_run.c */
void find_breaches(const History *history, GStrvBuilder *broken);
void find_idle_jobs(const History *history, GStrvBuilder *broken);
