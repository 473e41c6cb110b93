/* spyhop check: validates a scenario, and explains its placement, its load and which costs it
 * leaves out. */
#include <stdio.h>

#include "analysis/capacity.h"
#include "base/each.h"
#include "base/quantity.h"
#include "base/strv.h"
#include "cli/launch.h"
#include "cli/table.h"
#include "experiment/provenance.h"
#include "orca/site/site.h"

#define MAX_HOSTS_NAMED 6

typedef struct {
    const Scenario *scenario;
    const OrcaSiteSpec *site;
    const OrcaGraph *graph;
    const Capacity *capacity;
    const uint32_t **hosts; /* by unit: those of its replicas */
} PlacedGraph;

static const OrcaHostSpec *host_at(const PlacedGraph *placed, uint32_t host)
{
    return &g_array_index(placed->site->hosts, OrcaHostSpec, host);
}

static const char *placed_on(const PlacedGraph *placed, uint32_t unit, uint32_t replica)
{
    uint32_t host = placed->hosts[unit][replica];

    return host != ORCA_NO_INDEX ? host_at(placed, host)->name : "(pending)";
}

static Style style_of(double mean, double peak)
{
    return mean >= 1 ? STYLE_BAD : peak >= 1 ? STYLE_WARNING : STYLE_PLAIN;
}

static void add_hosts_cell(Table *table, const PlacedGraph *placed, uint32_t unit)
{
    uint32_t replicas = placed->graph->units[unit].parallelism;
    g_autoptr(GString) names = g_string_new(NULL);

    for (uint32_t i = 0; i < MIN(replicas, MAX_HOSTS_NAMED); i++)
        g_string_append_printf(names, "%s%s", i > 0 ? " " : "", placed_on(placed, unit, i));
    table_cell(table, "%s%s", names->str, replicas > MAX_HOSTS_NAMED ? " ..." : "");
}

static void print_operators(const PlacedGraph *placed)
{
    g_autoptr(Table) table = table_new("lllrrrrrl");

    table_headings(table, "operator", "kind", "PE", "replicas", "mean in/s", "peak in/s",
                   "mean busy", "peak busy", "hosts", NULL);
    for (uint32_t v = 0; v < placed->graph->vertex_count; v++) {
        const OrcaVertex *vertex = &placed->graph->vertices[v];
        const OrcaUnit *unit = &placed->graph->units[vertex->unit];
        const OperatorLoad *load = &placed->capacity->operators[v];

        table_texts(table, style_of(load->mean_busy, load->peak_busy), vertex->name, vertex->type,
                    unit->name, NULL);
        table_cell(table, "%u", unit->parallelism);
        table_number(table, load->mean_per_s);
        table_number(table, load->peak_per_s);
        if (orca_vertex_is_free(vertex) && load->peak_busy == 0) {
            table_cell(table, "free");
            table_cell(table, "free");
        } else {
            table_cell(table, "%.0f%%", 100 * load->mean_busy);
            table_cell(table, "%.0f%%", 100 * load->peak_busy);
        }
        add_hosts_cell(table, placed, vertex->unit);
    }
    table_print(table);
}

static void add_usage(Table *table, const char *name, guint size, double mean, double peak)
{
    table_texts(table, style_of(mean / size, peak / size), name, NULL);
    table_cell(table, "%u", size);
    table_cell(table, "%.2f", mean);
    table_cell(table, "%.2f", peak);
}

static void print_hosts_and_services(const PlacedGraph *placed)
{
    const GArray *services = placed->scenario->setup->services;
    const Capacity *capacity = placed->capacity;
    g_autoptr(Table) hosts = table_new("lr");
    g_autoptr(Table) shared = table_new("lr");

    table_headings(hosts, "host", "cores", "mean in use", "peak in use", "PEs", NULL);
    for (guint i = 0; i < placed->site->hosts->len; i++) {
        if (capacity->hosts[i].pes == 0)
            continue;
        add_usage(hosts, host_at(placed, i)->name, host_at(placed, i)->cores,
                  capacity->hosts[i].mean_cores, capacity->hosts[i].peak_cores);
        table_cell(hosts, "%u", capacity->hosts[i].pes);
    }
    printf("\n");
    table_print(hosts);
    if (services->len == 0)
        return;

    table_headings(shared, "service", "servers", "mean in use", "peak in use", NULL);
    for (guint i = 0; i < services->len; i++) {
        const OrcaServiceSpec *service = &g_array_index(services, OrcaServiceSpec, i);

        add_usage(shared, service->name, service->capacity, capacity->mean_servers[i],
                  capacity->peak_servers[i]);
    }
    printf("\n");
    table_print(shared);
}

static void build_operator(JsonBuilder *json, const PlacedGraph *placed, uint32_t v)
{
    const OrcaVertex *vertex = &placed->graph->vertices[v];
    const OrcaUnit *unit = &placed->graph->units[vertex->unit];
    const OperatorLoad *load = &placed->capacity->operators[v];

    json_builder_begin_object(json);
    json_add_text(json, "application", placed->graph->application);
    json_add_text(json, "name", vertex->name);
    json_add_text(json, "pe", unit->name);
    json_add_number(json, "mean_in_per_s", load->mean_per_s);
    json_add_number(json, "peak_in_per_s", load->peak_per_s);
    json_add_number(json, "mean_busy", load->mean_busy);
    json_add_number(json, "peak_busy", load->peak_busy);
    json_add_boolean(json, "free", orca_vertex_is_free(vertex));
    json_open_array(json, "hosts");
    for (uint32_t i = 0; i < unit->parallelism; i++)
        json_builder_add_string_value(json, placed_on(placed, vertex->unit, i));
    json_builder_end_object(json_builder_end_array(json));
}

/* The first site whose orchestrators may submit it. */
static uint32_t site_of(const Scenario *scenario, const OrcaGraph *graph)
{
    const GArray *sites = scenario->setup->sites;

    for (uint32_t site = 0; site < sites->len; site++) {
        if (provenance_may_submit(&g_array_index(sites, OrcaSiteSpec, site), graph->application))
            return site;
    }
    return 0;
}

/* `json` is NULL for text. */
static gboolean show_graph(const Scenario *scenario, OrcaGraph *graph, JsonBuilder *json,
                           GPtrArray *overloads, GError **error)
{
    uint32_t number = site_of(scenario, graph);
    const OrcaSiteSpec *site = &g_array_index(scenario->setup->sites, OrcaSiteSpec, number);
    g_autoptr(OrcaSite) empty = orca_site_new(scenario->setup, number, NULL);
    g_autoptr(GArray) placement = orca_site_preview(empty, graph, error);

    if (placement == NULL)
        return FALSE;

    g_autoptr(Capacity) capacity =
        capacity_new(scenario->setup, scenario->traces, site, graph, placement);
    g_autofree const uint32_t **hosts = g_new(const uint32_t *, graph->unit_count);
    PlacedGraph placed = {scenario, site, graph, capacity, hosts};
    for (uint32_t i = 0, first = 0; i < graph->unit_count; first += graph->units[i++].parallelism)
        hosts[i] = &g_array_index(placement, uint32_t, first);
    FOR_EACH (const char, overload, capacity->overloads)
        g_ptr_array_add(overloads, g_strdup(overload));

    for (uint32_t v = 0; json != NULL && v < graph->vertex_count; v++)
        build_operator(json, &placed, v);
    if (json == NULL) {
        style_print(STYLE_HEADING, "\nApplication %s, as first placed%s\n", graph->application,
                    scenario->graphs->len > 1 ? " on empty hosts" : "");
        print_operators(&placed);
        print_hosts_and_services(&placed);
    }
    return TRUE;
}

static void print_site(const OrcaSiteSpec *site)
{
    if (site->node != NULL)
        printf("  site %s, hosts %u\n", site->name, site->hosts->len);
    FOR_EACH_VALUE (const OrcaOrchestratorSpec, spec, site->orchestrators) {
        g_autofree char *poll = quantity_format_duration(spec->poll_ns);

        printf("  %s%s: policy %s, polling every %s\n", site->node != NULL ? "  " : "", spec->name,
               spec->policy, poll);
    }
}

static void print_heading(const Scenario *scenario)
{
    const OrcaSetup *setup = scenario->setup;
    guint hosts = 0;
    g_autofree char *duration = setup->duration_ns != NEVER_NS
                                    ? quantity_format_duration(setup->duration_ns)
                                    : g_strdup("until its sources end");

    FOR_EACH_VALUE (const OrcaSiteSpec, site, setup->sites)
        hosts += site->hosts->len;
    style_print(STYLE_GOOD, "Scenario %s is valid.\n", setup->name);
    printf("  duration %s, hosts %u, faults %u, expectations %u\n", duration, hosts,
           setup->faults->len, scenario->expectations->len);
    for (guint i = 0; i < setup->sites->len; i++)
        print_site(&g_array_index(setup->sites, OrcaSiteSpec, i));
}

static GPtrArray *list_unchecked(const Scenario *scenario)
{
    const GPtrArray *applications = scenario->setup->applications;
    GPtrArray *names = g_ptr_array_new();

    for (guint i = 0, built = 0; i < applications->len; i++) {
        const char *name = orca_node_get(applications->pdata[i], "name");

        if (built < scenario->graphs->len &&
            strcmp(((const OrcaGraph *)scenario->graphs->pdata[built])->application, name) == 0)
            built++;
        else
            g_ptr_array_add(names, (char *)name);
    }
    return names;
}

static void show_list(JsonBuilder *json, const char *member, Style style, const char *heading,
                      GPtrArray *lines)
{
    if (json != NULL) {
        json_add_texts(json, member, strv_of(lines));
    } else if (lines->len > 0) {
        style_print(style, "\n%s\n", heading);
        for (guint i = 0; i < lines->len; i++)
            printf("  %s\n", (const char *)lines->pdata[i]);
    }
}

static Status check(char **arguments, GError **error)
{
    g_autoptr(Launch) launch = command_prepare(NULL, arguments[0], &launch_settings, error);

    if (launch == NULL)
        return STATUS_BAD_INPUT;

    const Scenario *scenario = launch->scenario;
    g_autoptr(JsonBuilder) json = command_wants_json() ? json_builder_new() : NULL;
    g_autoptr(GPtrArray) overloads = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) unchecked = list_unchecked(scenario);
    if (json != NULL) {
        json_builder_begin_object(json);
        json_add_text(json, "scenario", scenario->setup->name);
        json_open_array(json, "operators");
    } else {
        print_heading(scenario);
    }

    for (guint i = 0; i < scenario->graphs->len; i++) {
        if (!show_graph(scenario, scenario->graphs->pdata[i], json, overloads, error))
            return STATUS_BAD_INPUT;
    }
    if (json != NULL)
        json_builder_end_array(json);

    show_list(json, "overloads", STYLE_BAD, "Over capacity, unless the policy acts:", overloads);
    show_list(json, "ideal", STYLE_HEADING, "Left ideal, because not stated:", scenario->ideal);
    show_list(json, "unchecked", STYLE_WARNING,
              "Not checked until a policy gives their params, or --set APPLICATION.PARAM=VALUE:",
              unchecked);
    show_list(json, "warnings", STYLE_WARNING, "Warnings:", scenario->warnings);
    if (json != NULL)
        command_print_json(json_builder_end_object(json));
    return STATUS_DONE;
}

const Command check_command = {
    .name = "check",
    .usage = "SCENARIO",
    .summary = "Validate a scenario, and show its placement and its load against capacity",
    .details = "Loads come from mean costs, stated selectivities and the first parallelism.\n"
               "Nothing is run or written.\n\n"
               "Example:\n  spyhop check scenarios/autoscale.xml --set load.scale=10\n",
    .min_arguments = 1,
    .max_arguments = 1,
    .shared_options = {launch_scenario_options},
    .offers_json = TRUE,
    .run = check,
};
