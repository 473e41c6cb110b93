/* Lists the invariants. Each is a query in sql/expect.sql that names what breaks it. */
#include "analysis/invariant.h"

#include "base/each.h"
#include "base/error.h"
#include "base/quantity.h"

/* Rounds of detecting, deciding and starting that recovery may take. */
#define ROUNDS 2

typedef struct {
    const char *name;
    const char *statement;
    const char *meaning;
} Invariant;

static const Invariant invariants[] = {
    {"pes-recover", "invariant_pes_recover", "PEs left down"},
    {"actions-end", "invariant_actions_end", "actions without an outcome"},
    {"tuples-move", "invariant_tuples_move", "stuck operators"},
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

int64_t invariant_timeout_ns(const OrcaSetup *setup)
{
    int64_t longest_ns = 0;

    FOR_EACH_VALUE (const OrcaSiteSpec, site, setup->sites)
        longest_ns = MAX(longest_ns, round_ns(site));
    return ROUNDS * MIN(longest_ns, NEVER_NS / ROUNDS);
}

int64_t invariant_count(const char *name, int64_t timeout_ns, Store *store, int64_t run_id,
                        char **first)
{
    double timeout_s = ns_to_seconds(timeout_ns);
    double since_s =
        store_number(store, "invariant_quiet_since", CELLS(cell_int(run_id), cell_real(timeout_s)));

    *first = NULL;
    if (isnan(since_s))
        return 0;

    g_auto(GStrv) broken =
        store_texts(store, find(name)->statement, CELLS(cell_int(run_id), cell_real(since_s)));
    *first = g_strdup(broken[0]);
    return g_strv_length(broken);
}
