/* Grows a job's busiest operator again and again, and notes what each size can do and costs. */
#include "experiment/tune/sizes.h"

#include <math.h>

#include "analysis/capacity.h"
#include "base/owned.h"
#include "base/quantity.h"
#include "experiment/tune/load.h"
#include "orca/site/site.h"

#define PEAKS 2.5 /* the largest size takes so many times the peak, for catching up */
#define GROWTH 50 /* a step adds a replica for every so many */
#define MIN_GAIN 1.001
#define HOT_KEY 1.3 /* the busiest replica has so many times the mean's work */

typedef struct {
    const Scenario *scenario;
    const OrcaSiteSpec *site;
    OrcaGraph *graph;
    CostKind cost_kind;
    double mean_per_s;
    OrcaSite *empty;
} Job;

/* What is the busiest at the mean load. */
typedef struct {
    double busy;
    double vertex_busy;
    const OrcaVertex *vertex;
    const char *service; /* or NULL if an operator or a host is busier */
    gboolean is_host;
} Bottleneck;

static Bottleneck find_bottleneck(const Job *job, const Capacity *capacity)
{
    const GArray *services = job->scenario->setup->services;
    Bottleneck found = {.vertex = job->graph->vertices};

    for (uint32_t i = 0; i < job->graph->vertex_count; i++) {
        const OrcaVertex *vertex = &job->graph->vertices[i];
        double busy = capacity->operators[i].mean_busy;

        if (busy > found.busy || (busy == found.busy && orca_vertex_is_free(found.vertex)))
            found = (Bottleneck){busy, busy, .vertex = vertex};
    }
    for (guint i = 0; i < job->site->hosts->len; i++) {
        double busy =
            capacity->hosts[i].mean_cores / g_array_index(job->site->hosts, OrcaHostSpec, i).cores;

        found.is_host |= busy > found.busy * MIN_GAIN;
        found.busy = fmax(found.busy, busy);
    }
    for (guint i = 0; i < services->len; i++) {
        const OrcaServiceSpec *service = &g_array_index(services, OrcaServiceSpec, i);
        double busy = capacity->mean_servers[i] / service->capacity;

        found.service = busy > found.busy ? service->name : found.service;
        found.busy = fmax(found.busy, busy);
    }
    return found;
}

/* `capacity` is NULL if no PE runs. */
static Size price(const Job *job, const Capacity *capacity)
{
    const OrcaGraph *graph = job->graph;
    g_autofree uint32_t *slots = g_new0(uint32_t, graph->slot_sharing_groups->len + 1);
    Size size = {.parallelism = g_new(uint32_t, graph->unit_count)};
    double costs[COST_REPLICAS + 1] = {0};

    for (uint32_t i = 0; i < graph->unit_count; i++) {
        uint32_t replicas = size.parallelism[i] =
            capacity != NULL ? graph->units[i].parallelism : 0;
        uint32_t *of_group = &slots[graph->units[i].slot_sharing_group];

        costs[COST_REPLICAS] += replicas;
        costs[COST_SLOTS] += replicas - MIN(replicas, *of_group);
        *of_group = MAX(*of_group, replicas);
    }
    for (guint i = 0; i < job->site->hosts->len; i++) {
        const OrcaHostSpec *host = &g_array_index(job->site->hosts, OrcaHostSpec, i);
        gboolean is_used = capacity != NULL && capacity->hosts[i].pes > 0;

        size.hosts += host->on_demand && is_used;
        costs[COST_MONEY] += !host->on_demand || is_used ? host->price_per_h / 3600 : 0;
    }
    size.cost_per_s = costs[job->cost_kind];
    return size;
}

static void add_size(Sizes *sizes, Size size)
{
    GArray *list = sizes->list;

    if (list->len > 0 &&
        size.capacity_per_s < sizes_at(sizes, list->len - 1)->capacity_per_s * MIN_GAIN) {
        g_free(size.parallelism);
        return;
    }
    while (list->len > 0 && sizes_at(sizes, list->len - 1)->cost_per_s >= size.cost_per_s)
        g_array_set_size(list, list->len - 1);
    g_array_append_val(list, size);
}

/* Adds the size that the graph has now. FALSE if it does not fit. */
static gboolean measure(const Job *job, Sizes *sizes, Bottleneck *bottleneck)
{
    const OrcaSetup *setup = job->scenario->setup;
    g_autoptr(GArray) placement = orca_site_preview(job->empty, job->graph, NULL);

    if (placement == NULL)
        return FALSE;
    FOR_EACH_VALUE (const uint32_t, host, placement) {
        if (*host == ORCA_NO_INDEX)
            return FALSE;
    }

    g_autoptr(Capacity) capacity =
        capacity_new(setup, job->scenario->traces, job->site, job->graph, placement);
    Size size = price(job, capacity);
    *bottleneck = find_bottleneck(job, capacity);
    size.capacity_per_s = job->mean_per_s / fmax(bottleneck->busy, 1e-12);
    add_size(sizes, size);
    return TRUE;
}

static gboolean has_hot_key(const Job *job, const Bottleneck *bottleneck)
{
    const OrcaUnit *unit = &job->graph->units[bottleneck->vertex->unit];
    gboolean goes_by_key = FALSE;
    double work = 0;

    for (uint32_t i = 0; i < unit->vertex_count; i++) {
        const OrcaVertex *vertex = &job->graph->vertices[unit->vertices[i]];
        double cost_ns = distribution_mean_ns(&vertex->cost) *
                         (1 + vertex->contention * (unit->parallelism - 1));

        goes_by_key |= vertex->keyed || (vertex->feed != NULL && vertex->feed->by_key);
        work += vertex->rate_per_s * (cost_ns + distribution_mean_ns(&vertex->wait)) / NS_PER_S;
    }

    /* Shards that do not divide evenly make one replica busier too. */
    double shards =
        MAX(orca_shard_count(&job->graph->vertices[unit->vertices[0]]), unit->parallelism);
    return goes_by_key &&
           bottleneck->vertex_busy > HOT_KEY * work * ceil(shards / unit->parallelism) / shards;
}

static char *describe_limit(const Job *job, const Bottleneck *bottleneck, gboolean has_room)
{
    const OrcaUnit *unit = &job->graph->units[bottleneck->vertex->unit];
    const OrcaVertex *head = &job->graph->vertices[unit->vertices[0]];
    const char *name = bottleneck->vertex->name;

    if (bottleneck->service != NULL)
        return g_strdup_printf("the service '%s', which has too few servers", bottleneck->service);
    if (!bottleneck->is_host && has_hot_key(job, bottleneck))
        return g_strdup_printf(
            "a hot key, which keeps one replica of '%s' busy however many there are", name);
    if (bottleneck->vertex->contention * (unit->parallelism - 1) > 1)
        return g_strdup_printf("the contention of '%s', through which more replicas gain little",
                               name);
    if (!has_room || bottleneck->is_host)
        return g_strdup_printf("the hosts, which have no room for more of '%s'", name);
    if (orca_shard_count(head) == unit->max_parallelism)
        return g_strdup_printf("the %u %s of '%s', which can have no more replicas than that",
                               unit->max_parallelism,
                               head->feed != NULL ? "partitions" : "key groups", head->name);
    return g_strdup_printf("the max-parallelism of '%s', which is %u", name, unit->max_parallelism);
}

static void grow(const Job *job, Sizes *sizes, double enough_per_s)
{
    Bottleneck bottleneck = {0};

    for (gboolean fits = measure(job, sizes, &bottleneck);
         fits && sizes_at(sizes, sizes->list->len - 1)->capacity_per_s < enough_per_s;) {
        OrcaUnit *unit = &job->graph->units[bottleneck.vertex->unit];
        uint32_t before = unit->parallelism;

        unit->parallelism = MIN(before + MAX(before / GROWTH, 1), unit->max_parallelism);
        gboolean can_grow = unit->parallelism > before && bottleneck.service == NULL;
        fits = can_grow && measure(job, sizes, &bottleneck);
        if (!fits) {
            unit->parallelism = before;
            sizes->limit = describe_limit(job, &bottleneck, !can_grow);
        }
    }
}

static void clear_size(void *size)
{
    g_free(((Size *)size)->parallelism);
}

Sizes *sizes_new(Scenario *scenario, CostKind cost_kind)
{
    OrcaGraph *graph = scenario->graphs->pdata[0];
    g_autoptr(OrcaSite) empty = orca_site_new(scenario->setup, 0, NULL);
    Job job = {scenario, &g_array_index(scenario->setup->sites, OrcaSiteSpec, 0), graph, cost_kind,
               .empty = empty};
    Sizes sizes = {ARRAY_OF(Size, clear_size), .unit_count = graph->unit_count};
    gboolean can_be_empty = TRUE;

    FOR_EACH_IN (const OrcaVertex, vertex, graph->vertices, graph->vertex_count) {
        OrcaUnit *unit = &graph->units[vertex->unit];

        job.mean_per_s += vertex->feed != NULL ? vertex->rate_per_s : 0;
        can_be_empty &= unit->min_parallelism == 0;
        if (!orca_vertex_is_free(vertex))
            unit->parallelism = MAX(unit->min_parallelism, 1);
    }
    if (can_be_empty)
        add_size(&sizes, price(&job, NULL));
    grow(&job, &sizes, PEAKS * load_peak(scenario, 0, scenario->setup->duration_ns).per_s);
    return g_memdup2(&sizes, sizeof sizes);
}

void sizes_free(Sizes *sizes)
{
    g_array_unref(sizes->list);
    g_free(sizes->limit);
    g_free(sizes);
}

guint sizes_find(const Sizes *sizes, double capacity_per_s)
{
    guint index = 0;

    while (index + 1 < sizes->list->len && sizes_at(sizes, index)->capacity_per_s < capacity_per_s)
        index++;
    return index;
}

uint32_t sizes_widest(const Sizes *sizes, guint index)
{
    const uint32_t *parallelism = sizes_at(sizes, index)->parallelism;
    uint32_t widest = 0;

    for (uint32_t unit = 1; unit < sizes->unit_count; unit++)
        widest = parallelism[unit] > parallelism[widest] ? unit : widest;
    return widest;
}
