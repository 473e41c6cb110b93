/* Makes an empty scenario, whose lists free what is put in them. */
#include "base/owned.h"
#include "orca/federation/cip/agreements.h"
#include "scenarios/loader/loading.h"
#include "traces/trace.h"

static void clear_host(void *data)
{
    OrcaHostSpec *host = data;

    g_free(host->name);
    g_strfreev(host->tags);
}

static void clear_orchestrator(void *data)
{
    OrcaOrchestratorSpec *orchestrator = data;

    g_free(orchestrator->name);
    g_free(orchestrator->policy);
    g_strfreev(orchestrator->params);
    g_ptr_array_unref(orchestrator->applications);
}

static void clear_site(void *data)
{
    OrcaSiteSpec *site = data;

    g_free(site->name);
    g_array_unref(site->hosts);
    g_array_unref(site->orchestrators);
}

static void clear_fault(void *data)
{
    OrcaFaultSpec *fault = data;

    distribution_clear(&fault->every);
    distribution_clear(&fault->duration);
    g_free(fault->job);
    g_free(fault->operator_name);
    g_free(fault->orchestrator);
    g_free(fault->host);
}

static void clear_user_event(void *data)
{
    OrcaUserEventSpec *event = data;

    g_free(event->name);
    g_free(event->value);
    g_free(event->orchestrator);
}

static void clear_external(void *data)
{
    OrcaExternalSpec *external = data;

    g_free(external->name);
    g_strfreev(external->argv);
    g_free(external->output);
    g_free(external->writes);
}

static void clear_service(void *data)
{
    g_free(((OrcaServiceSpec *)data)->name);
}

static void clear_expectation(void *data)
{
    g_strfreev(((ScenarioExpectation *)data)->after);
}

OrcaSiteSpec *scenario_add_site(Scenario *scenario, const char *name)
{
    GArray *sites = scenario->setup->sites;
    OrcaSiteSpec site = {
        .name = g_strdup(name),
        .hosts = ARRAY_OF(OrcaHostSpec, clear_host),
        .orchestrators = ARRAY_OF(OrcaOrchestratorSpec, clear_orchestrator),
    };

    g_array_append_val(sites, site);
    return &g_array_index(sites, OrcaSiteSpec, sites->len - 1);
}

Scenario *scenario_new(void)
{
    Scenario *scenario = g_new0(Scenario, 1);
    OrcaSetup *setup = g_new0(OrcaSetup, 1);

    setup->checks_invariants = g_getenv("SPYHOP_CHECK_INVARIANTS") != NULL;
    setup->catalog = orca_catalog_new();
    setup->applications = g_ptr_array_new();
    setup->sites = ARRAY_OF(OrcaSiteSpec, clear_site);
    setup->faults = ARRAY_OF(OrcaFaultSpec, clear_fault);
    setup->user_events = ARRAY_OF(OrcaUserEventSpec, clear_user_event);
    setup->externals = ARRAY_OF(OrcaExternalSpec, clear_external);
    setup->services = ARRAY_OF(OrcaServiceSpec, clear_service);

    scenario->setup = setup;
    scenario->traces =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)trace_free);
    scenario->graphs = g_ptr_array_new_with_free_func((GDestroyNotify)orca_graph_unref);
    scenario->expectations = ARRAY_OF(ScenarioExpectation, clear_expectation);
    scenario->files = ARRAY_OF(ScenarioFile, NULL);
    scenario->ideal = g_ptr_array_new_with_free_func(g_free);
    scenario->warnings = g_ptr_array_new_with_free_func(g_free);
    return scenario;
}

static void free_setup(OrcaSetup *setup)
{
    g_free(setup->name);
    g_clear_pointer(&setup->agreements, orca_agreements_free);
    orca_catalog_free(setup->catalog);
    g_ptr_array_unref(setup->applications);
    g_array_unref(setup->sites);
    g_array_unref(setup->faults);
    g_array_unref(setup->user_events);
    g_array_unref(setup->externals);
    g_array_unref(setup->services);
    g_free(setup);
}

void scenario_free(Scenario *scenario)
{
    if (scenario == NULL)
        return;
    g_ptr_array_unref(scenario->graphs);
    free_setup(scenario->setup);
    g_free(scenario->folder);
    g_free(scenario->resolved);
    orca_node_free(scenario->root);
    g_hash_table_unref(scenario->traces);
    g_array_unref(scenario->expectations);
    g_array_unref(scenario->files);
    g_ptr_array_unref(scenario->ideal);
    g_ptr_array_unref(scenario->warnings);
    g_free(scenario);
}
