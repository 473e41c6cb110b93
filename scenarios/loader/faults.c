/* Reads faults: set, drawn, or replayed from a trace of real failures. */
#include "orca/model/faults.h"
#include "base/quantity.h"
#include "base/strv.h"
#include "scenarios/loader/loading.h"
#include "traces/failures.h"

enum {
    MIN_MEAN_GAP_NS = 1000000,
    MAX_REPLICA = 65535,
    MAX_SPIKE = 1000,
};

/* A policy can add an application of its own, so a named job may have an operator that is not known
 * yet. */
static gboolean check_operator(Loading *loading, const OrcaFaultSpec *fault, GError **error)
{
    const Scenario *scenario = loading->scenario;
    const char *name = fault->operator_name;
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    FOR_EACH (const OrcaGraph, graph, scenario->graphs) {
        if (orca_graph_find(graph, name) != ORCA_NO_INDEX)
            return TRUE;
        for (uint32_t v = 0; v < graph->vertex_count; v++)
            g_ptr_array_add(names, graph->vertices[v].name);
    }
    FOR_EACH_CHILD (application, scenario->root, "application") {
        if (scenario->graphs->len < scenario->setup->applications->len &&
            loading_has_operator(scenario->root, application, name))
            return TRUE;
    }
    if (fault->job != NULL && orca_node_child(scenario->root, "application", fault->job) == NULL) {
        loading_warn(loading, fault->node, "no application here has an operator '%s'", name);
        return TRUE;
    }

    return orca_node_unknown(fault->node, "operator", "operator", name, strv_of(names), error);
}

static gboolean check_spike(const Loading *loading, const OrcaFaultSpec *fault, GError **error)
{
    const GPtrArray *graphs = loading->scenario->graphs;
    gboolean on_source = FALSE;
    gboolean on_other = FALSE;

    if (fault->factor < 1 || fault->factor > MAX_SPIKE)
        return orca_node_blame(fault->node, "factor", error,
                               "a spike's factor is out of range; use 1 to %d", MAX_SPIKE);
    if (fault->duration.kind != DISTRIBUTION_NONE && fault->duration.kind != DISTRIBUTION_CONSTANT)
        return orca_node_blame(fault->node, "for", error,
                               "a spike's length cannot be drawn; write a duration, like 2m");
    for (guint i = 0; fault->operator_name != NULL && i < graphs->len; i++) {
        const OrcaGraph *graph = graphs->pdata[i];
        uint32_t vertex = orca_graph_find(graph, fault->operator_name);

        if (vertex != ORCA_NO_INDEX)
            *(graph->vertices[vertex].feed != NULL ? &on_source : &on_other) = TRUE;
    }
    return on_source || !on_other ||
           orca_node_blame(fault->node, "operator", error,
                           "'%s' is not a Source; name one, or none for all", fault->operator_name);
}

static gboolean check_stall(const Loading *loading, const OrcaFaultSpec *fault, GError **error)
{
    const OrcaVertex *named = NULL;

    if (!orca_require(fault->node, "operator", error) ||
        !orca_require(fault->node, "partition", error))
        return FALSE;
    FOR_EACH (const OrcaGraph, graph, loading->scenario->graphs) {
        uint32_t vertex = orca_graph_find(graph, fault->operator_name);

        if (vertex == ORCA_NO_INDEX)
            continue;
        named = &graph->vertices[vertex];
        if (named->feed != NULL && fault->partition < named->feed->partitions)
            return TRUE;
    }
    if (named != NULL && named->feed == NULL)
        return orca_node_blame(fault->node, "operator", error,
                               "'%s' is not a Source, so it has no partitions; name one",
                               named->name);
    return named == NULL ||
           orca_node_blame(fault->node, "partition", error,
                           "'%s' has no such partition; use 0 to %u, or state more `partitions`",
                           named->name, named->feed->partitions - 1);
}

static gboolean check_orchestrator(const Loading *loading, const OrcaFaultSpec *fault,
                                   GError **error)
{
    const GArray *specs =
        g_array_index(loading->scenario->setup->sites, OrcaSiteSpec, fault->site).orchestrators;
    g_autofree const char **names = g_new0(const char *, specs->len + 1);

    for (guint i = 0; i < specs->len; i++)
        names[i] = g_array_index(specs, OrcaOrchestratorSpec, i).name;
    return g_strv_contains(names, fault->orchestrator) ||
           orca_node_unknown(fault->node, "orchestrator", "orchestrator", fault->orchestrator,
                             names, error);
}

static gboolean check_fault(Loading *loading, const OrcaFaultSpec *fault, GError **error)
{
    const OrcaNode *node = fault->node;
    gboolean drawn = fault->every.kind != DISTRIBUTION_NONE;
    const OrcaFaultType *type = &orca_fault_types[fault->kind];

    if (!drawn && orca_node_get(node, "at") == NULL)
        return orca_node_error(node, error,
                               "<%s> has no time; add at=\"10m\" or every=\"exponential(1h)\"",
                               node->element);
    if (!drawn && orca_node_get(node, "until") != NULL)
        return orca_node_blame(node, "until", error,
                               "`until` ends the repeats of `every`; for a length, use `for`");
    if (drawn && distribution_mean_ns(&fault->every) < MIN_MEAN_GAP_NS)
        return orca_node_blame(node, "every", error, "`every` is too short; use 1ms or more");
    if (!drawn && type->target == ORCA_TARGET_PE && fault->operator_name == NULL &&
        fault->job == NULL)
        return orca_require(node, "operator", error);
    if (!drawn && type->target == ORCA_TARGET_HOST && fault->host == NULL)
        return orca_require(node, "host", error);
    if (fault->orchestrator != NULL && !check_orchestrator(loading, fault, error))
        return FALSE;
    if (type->needs_length && fault->duration.kind == DISTRIBUTION_NONE)
        return orca_require(node, "for", error);
    if (type->target == ORCA_TARGET_LOAD && !check_spike(loading, fault, error))
        return FALSE;

    if (type->target == ORCA_TARGET_PARTITION && !check_stall(loading, fault, error))
        return FALSE;
    if (fault->at_ns >= loading->scenario->setup->duration_ns)
        loading_warn(loading, node, "this <%s> comes after the end of the run", node->element);
    return loading_check_host(loading, node, "host", fault->host, error) &&
           (fault->operator_name == NULL || check_operator(loading, fault, error));
}

OrcaFaultSpec *loading_add_fault(Loading *loading, OrcaFaultKind kind, const OrcaNode *node)
{
    GArray *faults = loading->scenario->setup->faults;
    OrcaFaultSpec fault = {
        .kind = kind,
        .until_ns = NEVER_NS,
        .replica = ORCA_NO_INDEX,
        .factor = 1,
        .other_site = ORCA_NO_INDEX,
        .node = node,
    };

    g_array_append_val(faults, fault);
    return &g_array_index(faults, OrcaFaultSpec, faults->len - 1);
}

static gboolean read_fault(Loading *loading, OrcaFaultKind kind, const OrcaNode *node,
                           GError **error)
{
    OrcaFaultSpec *fault = loading_add_fault(loading, kind, node);

    fault->job = g_strdup(orca_node_get(node, "job"));
    fault->operator_name = g_strdup(orca_node_get(node, "operator"));
    fault->host = g_strdup(orca_node_get(node, "host"));
    fault->orchestrator = g_strdup(orca_node_get(node, "orchestrator"));
    return orca_read_duration(node, "at", &fault->at_ns, error) &&
           orca_read_duration(node, "until", &fault->until_ns, error) &&
           orca_read_distribution(node, "every", &fault->every, error) &&
           orca_read_distribution(node, "for", &fault->duration, error) &&
           orca_read_count(node, "replica", 0, MAX_REPLICA, &fault->replica, error) &&
           orca_read_count(node, "partition", 0, UINT16_MAX, &fault->partition, error) &&
           orca_read_duration(node, "notice", &fault->notice_ns, error) &&
           orca_read_number(node, "factor", 1e-6, 1e6, &fault->factor, error) &&
           loading_place_fault(loading, fault, error) && check_fault(loading, fault, error) &&
           loading_imply_faults(loading, error);
}

/* One whose PE is not running at its time is reported by the run as missed. */
static void add_crashes(Loading *loading, const FailureTrace *trace, const OrcaNode *node,
                        int64_t until_ns)
{
    g_autoptr(GArray) crashes = failure_trace_crashes(trace, until_ns);

    FOR_EACH_VALUE (const PeCrash, crash, crashes) {
        OrcaFaultSpec *fault = loading_add_fault(loading, ORCA_FAULT_CRASH, node);

        fault->at_ns = crash->at_ns;
        fault->job = g_strdup(crash->job);
        fault->operator_name = g_strdup(crash->operator_name);
        fault->replica = crash->replica;
        loading_place_fault(loading, fault, NULL);
        if (crash->held_ns > 0)
            fault->duration =
                (Distribution){.kind = DISTRIBUTION_CONSTANT, .a = (double)crash->held_ns};
    }
}

static void add_outages(Loading *loading, const FailureTrace *trace, const OrcaNode *node,
                        int64_t notice_ns)
{
    const OrcaSetup *setup = loading->scenario->setup;
    g_autofree const char **names = loading_host_names(loading);

    const char *unknown = failure_trace_unknown_machine(trace, names);
    if (unknown != NULL)
        g_ptr_array_add(loading->scenario->warnings,
                        g_strdup_printf("failures: those of '%s' are left out, like any on a "
                                        "machine that is not a host; map=\"shuffle\" keeps them",
                                        unknown));

    int64_t until_ns =
        setup->duration_ns != NEVER_NS ? setup->duration_ns : failure_trace_length_ns(trace) + 1;
    g_autoptr(GArray) outages = failure_trace_outages(trace, names, setup->seed, until_ns);
    FOR_EACH_VALUE (const HostOutage, outage, outages) {
        OrcaFaultSpec *fault = loading_add_fault(loading, ORCA_FAULT_HOST_DOWN, node);

        fault->at_ns = outage->down_ns;
        fault->notice_ns = notice_ns;
        fault->host = g_strdup(names[outage->host]);
        fault->site = GPOINTER_TO_UINT(g_hash_table_lookup(loading->hosts, fault->host));
        if (outage->up_ns != NEVER_NS)
            fault->duration = (Distribution){.kind = DISTRIBUTION_CONSTANT,
                                             .a = (double)(outage->up_ns - outage->down_ns)};
    }
    add_crashes(loading, trace, node, until_ns);
}

/* All but `notice`, which is not about the file. */
static const char **failure_options(const OrcaNode *node)
{
    const char **options = loading_trace_options(node);
    const char **kept = options;

    for (const char **option = options; *option != NULL; option += 2) {
        if (!g_str_equal(*option, "notice")) {
            *kept++ = option[0];
            *kept++ = option[1];
        }
    }
    *kept = NULL;
    return options;
}

static gboolean open_failures(Loading *loading, const OrcaNode *parent, GError **error)
{
    FOR_EACH_CHILD (node, parent, "failures") {
        g_autofree const char **options = failure_options(node);
        g_autofree char *place = orca_node_place(node, NULL);
        FailureTrace *trace = failure_trace_open(options, loading->scenario->folder, place, error);

        if (trace == NULL)
            return FALSE;
        g_ptr_array_add(loading->failures, trace);
        g_ptr_array_add(loading->failure_nodes, node);
        loading_note_file(loading, "failures", orca_node_get(node, "name"),
                          orca_node_get(node, "file"), failure_trace_summary(trace)->hash);
        for (char **note = failure_trace_summary(trace)->notes; *note != NULL; note++)
            g_ptr_array_add(loading->scenario->warnings, g_strconcat("failures: ", *note, NULL));
    }
    return TRUE;
}

gboolean loading_open_failures(Loading *loading, GError **error)
{
    FOR_EACH_CHILD (faults, loading->scenario->root, "faults") {
        if (!open_failures(loading, faults, error))
            return FALSE;
    }
    return open_failures(loading, loading->scenario->root, error);
}

gboolean loading_read_faults(Loading *loading, GError **error)
{
    FOR_EACH_CHILD (faults, loading->scenario->root, "faults") {
        FOR_EACH (const OrcaNode, node, faults->children) {
            for (guint kind = 0; kind < ORCA_FAULT_KIND_COUNT; kind++) {
                if (orca_node_is(node, orca_fault_types[kind].element) &&
                    !read_fault(loading, (OrcaFaultKind)kind, node, error))
                    return FALSE;
            }
        }
    }
    for (guint i = 0; i < loading->failures->len; i++) {
        const OrcaNode *node = loading->failure_nodes->pdata[i];
        int64_t notice_ns = 0;

        if (!orca_read_duration(node, "notice", &notice_ns, error))
            return FALSE;
        add_outages(loading, loading->failures->pdata[i], node, notice_ns);
    }
    return TRUE;
}
