/* spyhop graph: says how an application file was understood. */
#include <math.h>
#include <stdio.h>

#include "base/each.h"
#include "base/format.h"
#include "base/suggest.h"
#include "cli/command.h"
#include "cli/table.h"
#include "experiment/launch.h"
#include "report/drawing.h"

typedef struct {
    guint operators; /* without imports and exports */
    guint imports;
    guint exports;
    guint edges;
    guint composites;
    guint pools;
    guint pes;
    gboolean pes_unknown;
} Counts;

static struct {
    char *format;
    char **sets;
} settings;

static const GOptionEntry options[] = {
    TEXT_OPTION("format", &settings.format, "Print text, dot, svg, or xml (our own format)",
                "FORMAT"),
    LIST_OPTION("set", &settings.sets, "Change an attribute or a param", "NAME.ATTRIBUTE=VALUE"),
    {0},
};

static const char *format_of(const OrcaNode *application)
{
    const char *format = orca_node_get(application, "format");

    return format != NULL ? format : "spyhop";
}

static gboolean is_stream_end(const OrcaVertex *vertex)
{
    return vertex->imports != NULL || vertex->exports != NULL;
}

static void add_counts(Counts *counts, const OrcaNode *application, const OrcaGraph *graph)
{
    const char *format = format_of(application);

    for (uint32_t i = 0; i < graph->vertex_count; i++) {
        counts->operators += !is_stream_end(&graph->vertices[i]);
        counts->imports += graph->vertices[i].imports != NULL;
        counts->exports += graph->vertices[i].exports != NULL;
    }
    counts->edges += graph->edge_count;
    FOR_EACH_CHILD (edge, application, "feedback")
        counts->edges++;
    FOR_EACH_CHILD (pool, application, "pool")
        counts->pools++;
    counts->composites += graph->composite_count;

    /* In ADL, an import or an export is never a PE by itself. */
    counts->pes_unknown |= strcmp(format, "spyhop") != 0 && strcmp(format, "adl-3") != 0;
    for (uint32_t i = 0; i < graph->unit_count; i++)
        counts->pes += strcmp(format, "spyhop") == 0 || graph->units[i].vertex_count > 1 ||
                       !is_stream_end(&graph->vertices[graph->units[i].vertices[0]]);
}

static void build_counts(JsonBuilder *json, const Counts *counts)
{
    json_add_number(json, "operators", counts->operators);
    json_add_number(json, "edges", counts->edges);
    json_add_number(json, "pes", counts->pes_unknown ? NAN : (double)counts->pes);
    json_add_number(json, "imports", counts->imports);
    json_add_number(json, "exports", counts->exports);
    json_add_number(json, "composites", counts->composites);
    json_add_number(json, "pools", counts->pools);
}

static void build_vertex(JsonBuilder *json, const OrcaGraph *graph, const OrcaVertex *vertex)
{
    const OrcaUnit *unit = &graph->units[vertex->unit];

    json_builder_begin_object(json);
    json_add_text(json, "name", vertex->name);
    json_add_text(json, "kind", vertex->kind->name);
    json_add_text(json, "type", vertex->type);
    json_add_text(json, "pe", unit->name);
    json_add_text(json, "pool", graph->pools[unit->pool].name);
    json_add_number(json, "parallelism", unit->parallelism);
    json_open_array(json, "feeds");
    for (uint32_t i = 0; i < vertex->edge_count; i++)
        json_builder_add_string_value(
            json, graph->vertices[graph->edges[vertex->first_edge + i].to].name);
    json_builder_end_object(json_builder_end_array(json));
}

static void print_json(const Scenario *scenario)
{
    g_autoptr(JsonBuilder) json = json_builder_begin_object(json_builder_new());
    Counts all = {0};

    FOR_EACH (const OrcaGraph, graph, scenario->graphs)
        add_counts(&all, drawing_application(scenario, graph), graph);
    build_counts(json, &all);

    json_open_array(json, "applications");
    FOR_EACH (const OrcaGraph, graph, scenario->graphs) {
        json_builder_begin_object(json);
        json_add_text(json, "name", graph->application);
        json_add_text(json, "format", format_of(drawing_application(scenario, graph)));
        json_open_array(json, "nodes");
        for (uint32_t v = 0; v < graph->vertex_count; v++)
            build_vertex(json, graph, &graph->vertices[v]);
        json_builder_end_object(json_builder_end_array(json));
    }
    command_print_json(json_builder_end_object(json_builder_end_array(json)));
}

static void describe(GString *text, const char *label, const char *value)
{
    if (value != NULL)
        g_string_append_printf(text, "%s%s%s", text->len > 0 ? ", " : "", label, value);
}

static void describe_list(GString *text, const char *label, char *const *values)
{
    for (; values != NULL && *values != NULL; values++)
        describe(text, label, *values);
}

static void describe_vertex(GString *text, const OrcaGraph *graph, const OrcaVertex *vertex)
{
    const OrcaUnit *unit = &graph->units[vertex->unit];
    const OrcaStreamEnd *end = vertex->imports != NULL ? vertex->imports : vertex->exports;

    describe(text, "by key", vertex->keyed ? "" : NULL);
    describe(text, "PE ", unit->vertex_count > 1 ? unit->name : NULL);
    describe(text, "pool ", unit->pool > 0 ? graph->pools[unit->pool].name : NULL);
    describe(text, "host ", unit->host);
    describe(text, "co-located", unit->colocation_group != ORCA_NO_INDEX ? "" : NULL);
    describe_list(text, "ex-located ", unit->exlocate);
    describe(text, "isolated", unit->isolate ? "" : NULL);
    if (end != NULL) {
        describe(text, "stream ", end->stream_id);
        describe(text, "of ", end->application);
        describe(text, "", end->subscription);
        describe_list(text, "", end->properties);
    }
}

static void print_graph(const OrcaNode *application, const OrcaGraph *graph)
{
    g_autoptr(Table) table = table_new("llrl");
    Counts counts = {0};

    add_counts(&counts, application, graph);
    style_print(STYLE_HEADING, "Application %s (%s)\n", graph->application, format_of(application));
    printf("  operators %u, imports %u, exports %u, edges %u, composites %u, ", counts.operators,
           counts.imports, counts.exports, counts.edges, counts.composites);
    if (counts.pes_unknown)
        printf("PEs not stated\n\n");
    else
        printf("PEs %u\n\n", counts.pes);

    table_headings(table, "operator", "kind", "replicas", "feeds", "", NULL);
    FOR_EACH_IN (const OrcaVertex, vertex, graph->vertices, graph->vertex_count) {
        g_autoptr(GString) feeds = g_string_new(NULL);
        g_autoptr(GString) details = g_string_new(NULL);

        for (uint32_t i = 0; i < vertex->edge_count; i++)
            describe(feeds, "", graph->vertices[graph->edges[vertex->first_edge + i].to].name);
        describe_vertex(details, graph, vertex);
        table_texts(table, STYLE_PLAIN, vertex->name, vertex->type, NULL);
        table_cell(table, "%u", graph->units[vertex->unit].parallelism);
        table_cell(table, "%s", feeds->str);
        table_cell(table, "%s", details->str);
    }
    table_print(table);
}

static gboolean print(const Scenario *scenario, const char *format, GError **error)
{
    static const char *const formats[] = {"text", "dot", "svg", "xml", NULL};

    if (!suggest_check("--format: no format", format, formats, error))
        return FALSE;
    if (strcmp(format, "dot") == 0 || strcmp(format, "svg") == 0)
        return drawing_print(scenario, strcmp(format, "svg") == 0, error);

    for (guint i = 0; i < scenario->graphs->len; i++) {
        const OrcaGraph *graph = scenario->graphs->pdata[i];
        const OrcaNode *application = drawing_application(scenario, graph);
        g_autofree char *xml = strcmp(format, "xml") == 0 ? scenario_format(application) : NULL;

        printf("%s%s", i > 0 ? "\n" : "", or_empty(xml));
        if (xml == NULL)
            print_graph(application, graph);
    }
    return TRUE;
}

static Status show_graph(char **arguments, GError **error)
{
    const char *format = settings.format;
    ScenarioOptions loading = {.sets = (const char *const *)settings.sets,
                               .find_kinds = launch_find_kinds};
    g_autoptr(Scenario) scenario = scenario_load_graphs(arguments[0], &loading, error);

    if (scenario == NULL)
        return STATUS_BAD_INPUT;
    if (command_wants_json() && format != NULL)
        return command_refuse(error, "--json and --format both choose the output; give one");
    if (scenario->graphs->len == 0) {
        orca_node_error(scenario->root, error, "%s",
                        scenario->setup->applications->len == 0
                            ? "there is no application; add one"
                            : "a param has no default; give it with --set APPLICATION.PARAM=VALUE");
        return STATUS_BAD_INPUT;
    }

    if (scenario->graphs->len < scenario->setup->applications->len)
        g_printerr("warning: applications with a param that has no default are left out\n");
    for (guint i = 0; i < scenario->warnings->len; i++)
        g_printerr("warning: %s\n", (const char *)scenario->warnings->pdata[i]);
    if (command_wants_json())
        print_json(scenario);
    else if (!print(scenario, format != NULL ? format : "text", error))
        return STATUS_BAD_INPUT;
    return STATUS_DONE;
}

const Command graph_command = {
    .name = "graph",
    .usage = "FILE",
    .summary = "Show how an application file was understood, as text or as a drawing",
    .details = "FILE is a scenario, an application, an orchestrator's descriptor, an IBM Streams\n"
               "ADL file or a Flink plan.\n\n"
               "Example:\n  spyhop graph Main.adl --format svg > main.svg\n",
    .min_arguments = 1,
    .max_arguments = 1,
    .options = options,
    .offers_json = TRUE,
    .run = show_graph,
};
