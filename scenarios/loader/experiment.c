/* Reads how long a run lasts. */
#include "base/quantity.h"
#include "scenarios/loader/loading.h"
#include "traces/trace.h"

/* The first source that would keep a run without a duration going for ever. */
static const OrcaVertex *endless_source(const Scenario *scenario)
{
    FOR_EACH (const OrcaGraph, graph, scenario->graphs) {
        FOR_EACH_IN (const OrcaVertex, vertex, graph->vertices, graph->vertex_count) {
            const OrcaFeed *feed = vertex->feed;
            gboolean ends = feed != NULL && feed->counted &&
                            (feed->trace != NULL || feed->rate_per_s > 0 || feed->count == 0);

            if (vertex->imports != NULL || (feed != NULL && !ends))
                return vertex;
        }
    }
    return NULL;
}

static gboolean infer_duration(const Scenario *scenario, int64_t *duration_ns, GError **error)
{
    *duration_ns = 0;
    FOR_EACH_CHILD (node, scenario->root, "trace") {
        const Trace *trace = g_hash_table_lookup(scenario->traces, orca_node_get(node, "name"));

        if (!trace_is_endless(trace))
            *duration_ns = MAX(*duration_ns, trace_length_ns(trace));
    }
    if (*duration_ns > 0)
        return TRUE;

    const OrcaVertex *endless = endless_source(scenario);
    *duration_ns = NEVER_NS;
    if (endless != NULL)
        return orca_node_error(scenario->root, error,
                               "the run would never end, because '%s' does not; give the scenario "
                               "a duration, like duration=\"10m\", or use --duration",
                               endless->name);
    if (scenario->graphs->len == 0)
        return orca_node_error(scenario->root, error,
                               "nothing says when the run ends; give the scenario a duration");
    return TRUE;
}

static gboolean read_period(const OrcaNode *node, const char *name, int64_t *ns, GError **error)
{
    if (!orca_read_duration(node, name, ns, error))
        return FALSE;
    if (orca_node_get(node, name) != NULL && *ns == 0)
        return orca_node_blame(node, name, error, "the %s is zero; make it longer", name);
    return TRUE;
}

/* A trace that covers nine tenths of the run is taken to leave the rest for draining. */
static void warn_of_short_traces(Loading *loading)
{
    const Scenario *scenario = loading->scenario;
    double duration_s = ns_to_seconds(scenario->setup->duration_ns);

    FOR_EACH_CHILD (node, scenario->root, "trace") {
        const char *name = orca_node_get(node, "name");
        const Trace *trace = g_hash_table_lookup(scenario->traces, name);
        double length_s = ns_to_seconds(trace_length_ns(trace));

        if (!trace_is_endless(trace) && length_s < 0.9 * duration_s)
            loading_warn(loading, node,
                         "trace '%s' ends %.0f%% of the way through the run, and offers nothing "
                         "after that",
                         name, 100 * length_s / duration_s);
    }
}

gboolean loading_read_times(Loading *loading, GError **error)
{
    const OrcaNode *root = loading->scenario->root;
    OrcaSetup *setup = loading->scenario->setup;

    setup->name = g_strdup(orca_node_get(root, "name"));
    setup->seed = 1;
    setup->resolution_ns = LOADING_DEFAULT_POLL_S * NS_PER_S;
    for (guint site = setup->sites->len; site-- > 0;) {
        const GArray *specs = loading_site(loading, site)->orchestrators;

        if (specs->len > 0)
            setup->resolution_ns = g_array_index(specs, OrcaOrchestratorSpec, 0).poll_ns;
    }

    if (!orca_read_uint64(root, "seed", &setup->seed, error) ||
        !read_period(root, "duration", &setup->duration_ns, error) ||
        !read_period(root, "resolution", &setup->resolution_ns, error) ||
        !read_period(root, "objective", &setup->objective_ns, error) ||
        !orca_read_duration(root, "warmup", &setup->warmup_ns, error))
        return FALSE;
    if (setup->duration_ns == 0 && !infer_duration(loading->scenario, &setup->duration_ns, error))
        return FALSE;

    if (setup->warmup_ns >= setup->duration_ns) {
        loading_warn(loading, root, "the warm-up would take the whole run, so there is none");
        setup->warmup_ns = 0;
    }
    if (setup->duration_ns < NEVER_NS)
        warn_of_short_traces(loading);
    return TRUE;
}
