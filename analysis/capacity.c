/* Works out, from mean costs alone, how busy an application's threads, hosts and services are. */
#include "analysis/capacity.h"

#include "base/each.h"
#include "base/quantity.h"
#include "traces/trace.h"

typedef struct {
    const OrcaSiteSpec *site;
    const OrcaGraph *graph;
    Capacity *capacity;
    Keys *keys;           /* by vertex: how its input's keys are spread, as far as that is known */
    double *transport_ns; /* by vertex: what receiving and sending cost for each tuple in */
} Model;

static void find_rates(GHashTable *traces, const OrcaGraph *graph, OperatorLoad *loads)
{
    g_autofree double *mean_per_s = g_new0(double, graph->vertex_count);
    g_autofree double *peak_per_s = g_new0(double, graph->vertex_count);

    for (uint32_t v = 0; v < graph->vertex_count; v++) {
        const OrcaFeed *feed = graph->vertices[v].feed;

        mean_per_s[v] = peak_per_s[v] = graph->vertices[v].rate_per_s;
        if (feed != NULL && feed->trace != NULL)
            peak_per_s[v] = trace_peak_per_s(g_hash_table_lookup(traces, feed->trace));
    }
    orca_graph_propagate_rates(graph, NULL, mean_per_s);
    orca_graph_propagate_rates(graph, NULL, peak_per_s);
    for (uint32_t v = 0; v < graph->vertex_count; v++)
        loads[v] = (OperatorLoad){.mean_per_s = mean_per_s[v], .peak_per_s = peak_per_s[v]};
}

/* An operator takes on the keys of an input that outweighs those before it. */
static void find_keys_and_transport(Model *model)
{
    const OrcaGraph *graph = model->graph;
    const OrcaPlatform *platform = &model->site->platform;
    const OperatorLoad *loads = model->capacity->operators;
    g_autofree double *earlier_per_s = g_new0(double, graph->vertex_count);
    g_autofree double *received_per_s = g_new0(double, graph->vertex_count);

    for (uint32_t v = 0; v < graph->vertex_count; v++) {
        const OrcaVertex *vertex = &graph->vertices[v];

        if (vertex->feed != NULL)
            model->keys[v] = vertex->feed->keys;
        if (vertex->key_field != NULL)
            model->keys[v] = (Keys){0};
        if (received_per_s[v] > 0)
            model->transport_ns[v] =
                platform->receive_cost_ns * received_per_s[v] / loads[v].mean_per_s;

        for (uint32_t i = 0; i < vertex->edge_count; i++) {
            const OrcaEdge *edge = &graph->edges[vertex->first_edge + i];
            double share = orca_port_gain(vertex, edge->from_port, 0);

            if (loads[v].mean_per_s * share >= earlier_per_s[edge->to])
                model->keys[edge->to] = model->keys[v];
            earlier_per_s[edge->to] += loads[v].mean_per_s * share;
            if (graph->vertices[edge->to].unit != vertex->unit) {
                received_per_s[edge->to] += loads[v].mean_per_s * share;
                model->transport_ns[v] += platform->send_cost_ns * share;
            }
        }
    }
}

/* Replicas own whole key groups or partitions; others are fed evenly. */
static void find_shares(const Model *model, uint32_t v, uint32_t parallelism, double *shares)
{
    const OrcaVertex *vertex = &model->graph->vertices[v];
    uint32_t shards = vertex->feed != NULL ? vertex->feed->partitions
                      : vertex->keyed      ? vertex->key_groups
                                           : parallelism;
    g_autofree double *of_shard = g_new(double, shards);

    keys_shares(vertex->keyed || (vertex->feed != NULL && vertex->feed->by_key) ? &model->keys[v]
                                                                                : &(Keys){0},
                shards, of_shard);
    memset(shares, 0, parallelism * sizeof *shares);
    for (uint32_t shard = 0; shard < shards; shard++)
        shares[orca_owner(shard, shards, parallelism)] += of_shard[shard];
}

/* Whether tuples are shared out among the replicas anew at this operator of a lane. */
static gboolean is_head(const OrcaVertex *vertex, uint32_t position)
{
    return position == 0 || vertex->keyed || vertex->feed != NULL;
}

static void load_lane(Model *model, const OrcaUnit *unit, uint32_t lane, const uint32_t *hosts,
                      uint32_t parallelism)
{
    g_autofree double *shares = g_new0(double, parallelism);
    g_autofree OperatorLoad *threads = g_new0(OperatorLoad, parallelism);
    OperatorLoad *loads = model->capacity->operators;
    uint32_t position = 0;

    for (uint32_t i = 0; i < unit->vertex_count; i++) {
        uint32_t v = unit->vertices[i];
        const OrcaVertex *vertex = &model->graph->vertices[v];
        double cost_ns =
            distribution_mean_ns(&vertex->cost) * (1 + vertex->contention * (parallelism - 1)) +
            model->transport_ns[v];
        double wait_s = distribution_mean_ns(&vertex->wait) / (double)NS_PER_S;

        if (vertex->lane != lane)
            continue;
        if (is_head(vertex, position++))
            find_shares(model, v, parallelism, shares);
        if (vertex->service != ORCA_NO_INDEX) {
            model->capacity->mean_servers[vertex->service] += loads[v].mean_per_s * wait_s;
            model->capacity->peak_servers[vertex->service] += loads[v].peak_per_s * wait_s;
        }
        for (uint32_t replica = 0; replica < parallelism; replica++) {
            double speed = g_array_index(model->site->hosts, OrcaHostSpec, hosts[replica]).speed;
            double cost_s = cost_ns / (double)NS_PER_S / speed;
            HostLoad *host = &model->capacity->hosts[hosts[replica]];

            host->mean_cores += loads[v].mean_per_s * shares[replica] * cost_s;
            host->peak_cores += loads[v].peak_per_s * shares[replica] * cost_s;
            threads[replica].mean_busy += loads[v].mean_per_s * shares[replica] * (cost_s + wait_s);
            threads[replica].peak_busy += loads[v].peak_per_s * shares[replica] * (cost_s + wait_s);
        }
    }

    for (uint32_t replica = 1; replica < parallelism; replica++) {
        threads[0].mean_busy = MAX(threads[0].mean_busy, threads[replica].mean_busy);
        threads[0].peak_busy = MAX(threads[0].peak_busy, threads[replica].peak_busy);
    }
    for (uint32_t i = 0; i < unit->vertex_count; i++) {
        if (model->graph->vertices[unit->vertices[i]].lane == lane) {
            loads[unit->vertices[i]].mean_busy = threads[0].mean_busy;
            loads[unit->vertices[i]].peak_busy = threads[0].peak_busy;
        }
    }
}

static void note_overload(Model *model, const char *what, const char *name, double mean,
                          double peak)
{
    if (mean >= 1 || peak >= 1)
        g_ptr_array_add(model->capacity->overloads,
                        g_strdup_printf("%s: %s '%s' is overloaded %s, at %.0f%% of its capacity",
                                        model->graph->application, what, name,
                                        mean >= 1 ? "on average" : "at the peak",
                                        100 * (mean >= 1 ? mean : peak)));
}

static void find_overloads(Model *model, const GArray *services)
{
    const Capacity *capacity = model->capacity;
    const OrcaHostSpec *hosts = &g_array_index(model->site->hosts, OrcaHostSpec, 0);

    for (uint32_t v = 0; v < model->graph->vertex_count; v++) {
        if (!orca_vertex_is_free(&model->graph->vertices[v]))
            note_overload(model, "operator", model->graph->vertices[v].name,
                          capacity->operators[v].mean_busy, capacity->operators[v].peak_busy);
    }
    for (guint i = 0; i < model->site->hosts->len; i++)
        note_overload(model, "host", hosts[i].name, capacity->hosts[i].mean_cores / hosts[i].cores,
                      capacity->hosts[i].peak_cores / hosts[i].cores);
    for (guint i = 0; i < services->len; i++) {
        const OrcaServiceSpec *service = &g_array_index(services, OrcaServiceSpec, i);

        note_overload(model, "service", service->name,
                      capacity->mean_servers[i] / service->capacity,
                      capacity->peak_servers[i] / service->capacity);
    }
}

Capacity *capacity_new(const OrcaSetup *setup, GHashTable *traces, const OrcaSiteSpec *site,
                       const OrcaGraph *graph, const GArray *placement)
{
    Capacity *capacity = g_new(Capacity, 1);
    g_autofree Keys *keys = g_new0(Keys, graph->vertex_count);
    g_autofree double *transport_ns = g_new0(double, graph->vertex_count);
    Model model = {site, graph, capacity, keys, transport_ns};
    const uint32_t *hosts = (const uint32_t *)(const void *)placement->data;

    capacity->operators = g_new0(OperatorLoad, graph->vertex_count);
    capacity->hosts = g_new0(HostLoad, site->hosts->len);
    capacity->mean_servers = g_new0(double, setup->services->len);
    capacity->peak_servers = g_new0(double, setup->services->len);
    find_rates(traces, graph, capacity->operators);
    find_keys_and_transport(&model);

    FOR_EACH_IN (const OrcaUnit, unit, graph->units, graph->unit_count) {
        g_autofree uint32_t *placed = g_new(uint32_t, unit->parallelism);
        uint32_t count = 0;

        /* Those that would be pending take no share. */
        for (uint32_t replica = 0; replica < unit->parallelism; replica++, hosts++) {
            if (*hosts != ORCA_NO_INDEX)
                capacity->hosts[placed[count++] = *hosts].pes++;
        }
        for (uint32_t lane = 0; lane < unit->lane_count; lane++)
            load_lane(&model, unit, lane, placed, count);
    }
    capacity->overloads = g_ptr_array_new_with_free_func(g_free);
    find_overloads(&model, setup->services);
    return capacity;
}

void capacity_free(Capacity *capacity)
{
    g_free(capacity->operators);
    g_free(capacity->hosts);
    g_free(capacity->mean_servers);
    g_free(capacity->peak_servers);
    g_ptr_array_unref(capacity->overloads);
    g_free(capacity);
}
