/* Lists the invariants. Each names what breaks it, by a query in analysis/sql/expect.sql or from
 * the run's history. */
#include "experiment/invariants/invariant.h"

#include "base/each.h"
#include "base/error.h"
#include "base/quantity.h"
#include "experiment/invariants/history.h"

/* Rounds of detecting, deciding and starting that recovery may take. */
#define ROUNDS 2

/* Among sites it may also take this many leases and refresh intervals: to notice a silence, to
 * leave a site that falls short and to reach the next, and to ask a site again that has refused. */
#define LEASES 3
#define REFRESH_INTERVALS 2

typedef struct {
    const char *name;
    const char *meaning;
    /* One of these three is not NULL. A quiet end: no fault in the run's last `within_s`. */
    const char *of_quiet_end;
    const char *of_whole_run;
    void (*of_history)(const History *history, GStrvBuilder *broken);
} Invariant;

static const Invariant invariants[] = {
    {"pes-recover", "PEs left down", .of_quiet_end = "invariant_pes_recover"},
    {"actions-end", "actions without an outcome", .of_quiet_end = "invariant_actions_end"},
    {"tuples-move", "stuck operators", .of_quiet_end = "invariant_tuples_move"},
    {"one-writer", "jobs with two writers", .of_whole_run = "invariant_one_writer"},
    {"rows-once", "outputs with rows twice or missing", .of_whole_run = "invariant_rows_once"},
    {"cips-hold", "uses that no CIP allows", .of_history = find_breaches},
    {"jobs-run", "jobs that ran nowhere, and could have", .of_history = find_idle_jobs},
};

const char *const *invariant_names(void)
{
    static const char *names[G_N_ELEMENTS(invariants) + 1];

    for (size_t i = 0; i < G_N_ELEMENTS(invariants); i++)
        names[i] = invariants[i].name;
    return names;
}

static const Invariant *find(const char *name)
{
    for (size_t i = 0;; i++) {
        ORCA_CHECK(i < G_N_ELEMENTS(invariants));
        if (g_str_equal(invariants[i].name, name))
            return &invariants[i];
    }
}

const char *invariant_meaning(const char *name)
{
    return find(name)->meaning;
}

static int64_t round_ns(const OrcaSiteSpec *site)
{
    const OrcaPlatform *platform = &site->platform;
    int64_t boot_ns = 0;
    int64_t poll_ns = 0;

    FOR_EACH_VALUE (const OrcaHostSpec, host, site->hosts)
        boot_ns = MAX(boot_ns, host->boot_ns);
    FOR_EACH_VALUE (const OrcaOrchestratorSpec, orchestrator, site->orchestrators)
        poll_ns = MAX(poll_ns, orchestrator->poll_ns);
    return platform->detection_ns + platform->push_ns + poll_ns + boot_ns + platform->pe_start_ns +
           platform->rescale_ns;
}

static int64_t site_timeout_ns(const OrcaSetup *setup)
{
    int64_t longest_ns = 0;

    FOR_EACH_VALUE (const OrcaSiteSpec, site, setup->sites)
        longest_ns = MAX(longest_ns, round_ns(site));
    return ROUNDS * MIN(longest_ns, NEVER_NS / ROUNDS);
}

static double federation_timeout_s(const History *history)
{
    double longest_s = 0;

    FOR_EACH (const OrcaInventory, site, history->inventories)
        longest_s = fmax(longest_s, LEASES * ns_to_seconds(site->lease_ns) +
                                        REFRESH_INTERVALS * ns_to_seconds(site->refresh_ns));
    return longest_s;
}

static char **find_broken(const Invariant *invariant, const Scenario *scenario, int64_t within_ns,
                          Store *store, int64_t run_id)
{
    double within_s = ns_to_seconds(within_ns >= 0 ? within_ns : site_timeout_ns(scenario->setup));
    g_autoptr(GStrvBuilder) broken = g_strv_builder_new();

    if (invariant->of_whole_run != NULL)
        return store_texts(store, invariant->of_whole_run, CELLS(cell_int(run_id)));
    if (invariant->of_quiet_end != NULL) {
        double since_s = store_number(store, "invariant_quiet_since",
                                      CELLS(cell_int(run_id), cell_real(within_s)));

        if (!isnan(since_s))
            return store_texts(store, invariant->of_quiet_end,
                               CELLS(cell_int(run_id), cell_real(since_s)));
    } else if (scenario->setup->agreements != NULL) {
        g_autoptr(History) history = history_read(scenario, store, run_id);

        history->within_s = within_s + (within_ns >= 0 ? 0 : federation_timeout_s(history));
        invariant->of_history(history, broken);
    }
    return g_strv_builder_end(broken);
}

int64_t invariant_count(const char *name, const Scenario *scenario, int64_t within_ns, Store *store,
                        int64_t run_id, char **first)
{
    g_auto(GStrv) broken = find_broken(find(name), scenario, within_ns, store, run_id);

    *first = g_strdup(broken[0]);
    return g_strv_length(broken);
}
