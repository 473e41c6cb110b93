/* Carries rates from a graph's sources to all of its operators. */
#include "base/quantity.h"
#include "orca/model/build.h"

#define MAX_RATE_PER_S 1e100 /* so that no product with a cost overflows */

static gboolean splits_by(const OrcaVertex *vertex, const char *mode)
{
    const OrcaValue *by =
        g_str_equal(vertex->kind->name, "Split") ? orca_params_get(vertex->params, "by") : NULL;

    return by != NULL && g_str_equal(by->text, mode);
}

static double even_gain(const OrcaVertex *vertex, double selectivity)
{
    return splits_by(vertex, "copy") ? 1 : selectivity / vertex->output_count;
}

double orca_port_gain(const OrcaVertex *vertex, uint32_t port, uint32_t switched_to)
{
    return splits_by(vertex, "switch") ? port == switched_to
                                       : even_gain(vertex, vertex->selectivity);
}

static void propagate(const OrcaGraph *graph, gboolean calibrated, const uint32_t *switches,
                      double *input_per_s)
{
    for (uint32_t v = 0; v < graph->vertex_count; v++) {
        const OrcaVertex *vertex = &graph->vertices[v];

        if (vertex->feed == NULL)
            input_per_s[v] = vertex->imports != NULL ? vertex->imports->rate_per_s : 0;
    }
    FOR_EACH_IN (const OrcaEdge, edge, graph->edges, graph->edge_count) {
        const OrcaVertex *from = &graph->vertices[edge->from];
        uint32_t switched_to = switches != NULL ? switches[edge->from] : 0;
        double gain = calibrated ? orca_port_gain(from, edge->from_port, switched_to)
                                 : even_gain(from, from->declared_selectivity);
        double edge_per_s = input_per_s[edge->from] * gain;

        input_per_s[edge->to] = MIN(input_per_s[edge->to] + edge_per_s, MAX_RATE_PER_S);
    }
}

void orca_graph_propagate_rates(const OrcaGraph *graph, const uint32_t *switches,
                                double *input_per_s)
{
    propagate(graph, TRUE, switches, input_per_s);
}

/* Placement and fusion ignore the calibration, so that they are the same in every world. A
 * switch can be moved, so they count on an equal share at each of its ports. */
void build_estimate_loads(Build *build)
{
    OrcaGraph *graph = build->graph;
    g_autofree double *input_per_s = g_new0(double, graph->vertex_count);

    for (uint32_t v = 0; v < graph->vertex_count; v++) {
        const OrcaFeed *feed = graph->vertices[v].feed;

        if (feed != NULL)
            input_per_s[v] = feed->trace != NULL ? build_operator(build, v)->trace->mean_per_s
                                                 : feed->rate_per_s;
    }
    propagate(graph, FALSE, NULL, input_per_s);
    for (uint32_t v = 0; v < graph->vertex_count; v++) {
        graph->vertices[v].rate_per_s = input_per_s[v];
        graph->vertices[v].load_cores =
            input_per_s[v] * build_operator(build, v)->cost_ns / (double)NS_PER_S;
    }
}
