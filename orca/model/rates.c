/* Carries rates from a graph's sources to all of its operators. */
#include "base/quantity.h"
#include "orca/model/build.h"

#define HIGHEST_RATE_PER_S 1e100 /* so that no product with a cost overflows */

static void propagate(const OrcaGraph *graph, gboolean calibrated, double *input_per_s)
{
    for (uint32_t v = 0; v < graph->vertex_count; v++) {
        const OrcaVertex *vertex = &graph->vertices[v];

        if (vertex->feed == NULL)
            input_per_s[v] = vertex->imports != NULL ? vertex->imports->rate_per_s : 0;
    }
    FOR_EACH_IN (const OrcaEdge, edge, graph->edges, graph->edge_count) {
        const OrcaVertex *from = &graph->vertices[edge->from];
        double selectivity = calibrated ? from->selectivity : from->declared_selectivity;
        double edge_per_s = input_per_s[edge->from] * selectivity / from->output_count;

        input_per_s[edge->to] = MIN(input_per_s[edge->to] + edge_per_s, HIGHEST_RATE_PER_S);
    }
}

void orca_graph_propagate_rates(const OrcaGraph *graph, double *input_per_s)
{
    propagate(graph, TRUE, input_per_s);
}

/* Placement and fusion ignore the calibration, so that they are the same in every world. */
void build_estimate_loads(Build *build)
{
    OrcaGraph *graph = build->graph;
    g_autofree double *input_per_s = g_new0(double, graph->vertex_count);

    for (uint32_t v = 0; v < graph->vertex_count; v++) {
        const OrcaFeed *feed = graph->vertices[v].feed;

        if (feed != NULL)
            input_per_s[v] = feed->trace != NULL ? build_operator(build, v)->origin->mean_per_s
                                                 : feed->rate_per_s;
    }
    propagate(graph, FALSE, input_per_s);
    for (uint32_t v = 0; v < graph->vertex_count; v++) {
        graph->vertices[v].rate_per_s = input_per_s[v];
        graph->vertices[v].load_cores =
            input_per_s[v] * build_operator(build, v)->cost_ns / (double)NS_PER_S;
    }
}
