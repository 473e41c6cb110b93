/* A cost that no policy can get under while it keeps the objective.
 *
 * At the last second that is within the objective, no pending tuple is older than the objective. So
 * all that came due earlier has been worked on, and a replica works for at most a second a second.
 */
#include "base/quantity.h"
#include "experiment/tune/load.h"
#include "experiment/tune/tuning.h"

/* Counts and costs are drawn. A sum of terms that are not negative is this many deviations below
 * its mean with a chance of under exp(-18), however heavy their tail. */
#define DEVIATIONS 6

/* Those whose output is their input times their selectivity. */
static const char *const proportional_kinds[] = {"Source", "Work", "Merge", NULL};

/* What a job needs at least, in seconds. */
typedef struct {
    double replicas;
    double slots;
    double cpu;       /* at speed 1 */
    double requested; /* of cores */
} Needs;

static const char *find_omission(const Tuning *tuning)
{
    const Scenario *scenario = tuning->today.launch->scenario;

    if (tuning->sizes == NULL)
        return "it is only known for one application that has a load and fits the hosts";
    if (scenario->setup->faults->len > 0)
        return "a fault can lose tuples, which then need no work";

    const OrcaGraph *graph = scenario->graphs->pdata[0];
    FOR_EACH_IN (const OrcaVertex, vertex, graph->vertices, graph->vertex_count) {
        if (vertex->feed != NULL && (vertex->feed->drops || vertex->feed->retention_ns < NEVER_NS))
            return "a source can drop tuples, which then need no work";
    }
    return NULL;
}

/* By vertex. Behind an operator of any other kind, nothing is certain to arrive. */
static double *count_tuples(const Scenario *scenario, int64_t from_ns, int64_t to_ns)
{
    const OrcaGraph *graph = scenario->graphs->pdata[0];
    double *tuples = g_new0(double, graph->vertex_count);

    for (uint32_t v = 0; v < graph->vertex_count; v++) {
        const OrcaVertex *vertex = &graph->vertices[v];
        gboolean is_known = g_strv_contains(proportional_kinds, vertex->kind->name);

        tuples[v] += fmax(0, load_of_source(scenario, vertex, to_ns) -
                                 load_of_source(scenario, vertex, from_ns));
        FOR_EACH_IN (const OrcaEdge, edge, graph->edges + vertex->first_edge,
                     is_known ? vertex->edge_count : 0)
            tuples[edge->to] += tuples[v] * orca_port_gain(vertex, edge->from_port, 0);
    }
    return tuples;
}

static double least_total_s(const Distribution *each, double expected_count)
{
    double mean_ns = distribution_mean_ns(each);
    double deviation_ns = sqrt(expected_count * (distribution_variance(each) + mean_ns * mean_ns));

    return fmax(0, expected_count * mean_ns - DEVIATIONS * deviation_ns) / NS_PER_S;
}

/* The seconds that the busiest thread of a unit's replicas works, all together. */
static double find_work_s(const OrcaGraph *graph, const OrcaUnit *unit, const double *tuples,
                          double speed, Needs *needs)
{
    g_autofree double *lanes_s = g_new0(double, unit->lane_count);
    double most_s = 0;

    for (uint32_t i = 0; i < unit->vertex_count; i++) {
        const OrcaVertex *vertex = &graph->vertices[unit->vertices[i]];
        double expected = tuples[unit->vertices[i]];
        double cpu_s =
            vertex->cost_field == ORCA_NO_INDEX ? least_total_s(&vertex->cost, expected) : 0;

        needs->cpu += cpu_s;
        lanes_s[vertex->lane] += cpu_s / speed + least_total_s(&vertex->wait, expected);
        most_s = fmax(most_s, lanes_s[vertex->lane]);
    }
    return most_s;
}

static Needs find_needs(const Tuning *tuning, double span_s)
{
    const TuneAnswer *answer = &tuning->answer;
    const Scenario *scenario = tuning->today.launch->scenario;
    const OrcaGraph *graph = scenario->graphs->pdata[0];
    int64_t spared_ns =
        llround(ceil(answer->allowed * span_s + 1) * NS_PER_S) + answer->objective_ns;
    g_autofree double *tuples = count_tuples(scenario, answer->from_ns, answer->to_ns - spared_ns);
    g_autofree double *groups_s = g_new0(double, graph->slot_sharing_groups->len + 1);
    gboolean can_be_pending = orca_platform_rebalances(&tuning_site(tuning)->platform);
    double speed = 0;
    Needs needs = {0};

    FOR_EACH_VALUE (const OrcaHostSpec, host, tuning_site(tuning)->hosts)
        speed = fmax(speed, host->speed);
    FOR_EACH_IN (const OrcaUnit, unit, graph->units, graph->unit_count) {
        uint32_t fewest = can_be_pending ? MIN(unit->min_parallelism, 1) : unit->min_parallelism;
        double replica_s = fmax(find_work_s(graph, unit, tuples, speed, &needs), fewest * span_s);
        double *group_s = &groups_s[unit->slot_sharing_group];

        needs.replicas += replica_s;
        needs.requested += replica_s * unit->request_millicores / 1000;
        needs.slots += fmax(0, replica_s - *group_s);
        *group_s = fmax(*group_s, replica_s);
    }
    return needs;
}

/* The hosts that are always there are paid anyway. What they lack of any one resource comes from
 * the others, at best at the lowest price for it. */
static double find_money(const GArray *hosts, const Needs *needs, double span_s)
{
    double lacking[] = {needs->slots, needs->cpu, needs->requested};
    double prices[] = {INFINITY, INFINITY, INFINITY};
    double fixed = 0;
    double rented = 0;

    FOR_EACH_VALUE (const OrcaHostSpec, host, hosts) {
        const double offered[] = {host->slots > 0 ? (double)host->slots : INFINITY,
                                  host->cores * host->speed, host->cores};

        fixed += host->on_demand ? 0 : host->price_per_h / 3600 * span_s;
        for (size_t i = 0; i < G_N_ELEMENTS(offered); i++) {
            if (host->on_demand)
                prices[i] = fmin(prices[i], host->price_per_h / 3600 / offered[i]);
            else
                lacking[i] -= offered[i] * span_s;
        }
    }
    for (size_t i = 0; i < G_N_ELEMENTS(lacking); i++)
        rented = fmax(rented, lacking[i] > 0 && isfinite(prices[i]) ? lacking[i] * prices[i] : 0);
    return fixed + rented;
}

void find_lower_bound(Tuning *tuning)
{
    TuneAnswer *answer = &tuning->answer;
    double span_s = ns_to_seconds(answer->to_ns - answer->from_ns);

    answer->lower_bound = NAN;
    answer->bound_omission = find_omission(tuning);
    if (answer->bound_omission == NULL &&
        answer->best.outcome.dropped + answer->today.outcome.dropped > 0)
        answer->bound_omission = "the policy sheds or loses tuples, which then need no work";
    if (answer->bound_omission != NULL)
        return;

    Needs needs = find_needs(tuning, span_s);
    answer->lower_bound = answer->cost_kind == COST_MONEY
                              ? find_money(tuning_site(tuning)->hosts, &needs, span_s)
                          : answer->cost_kind == COST_SLOTS ? needs.slots
                                                            : needs.replicas;
}
