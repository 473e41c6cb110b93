/* Metrics of operators, PEs, composites, jobs and hosts, and their windows. */
#include <stdlib.h>

#include "orca/service/state.h"

enum {
    MAX_POINTS = 100000,
    MAX_NOTED_METRICS = 256,
};

/* One epoch of one metric. */
typedef struct {
    int64_t at_ns;
    int64_t span_ns;
    double value;
    double rate_per_s;
} Point;

typedef struct {
    const Entity *entity;
    uint32_t replica;
    MetricKey key; /* owns its name */
    gboolean counter;
    int64_t longest_ns; /* that was asked for */
    GArray *points;
    guint first; /* the points before it have expired */
} Window;

static gboolean is_output(int builtin)
{
    return builtin == ORCA_TUPLES_OUT || builtin == ORCA_BYTES_OUT;
}

static gboolean is_input(int builtin)
{
    return builtin == ORCA_TUPLES_IN || builtin == ORCA_BYTES_IN;
}

static void add_operator(Total *total, const Job *job, uint32_t index, uint32_t replica,
                         const MetricKey *key)
{
    const OrcaVertex *spec = &job->graph->vertices[index];
    uint32_t ports = is_output(key->builtin) ? spec->output_count : spec->input_count;
    const Vertex *vertex = &job->vertices[index];
    MetricKey own = *key;

    if (key->builtin < 0 && g_strv_contains(log_metric_names, key->name) &&
        !orca_replicas_have_metric(&vertex->replicas, key->name)) {
        if (spec->feed != NULL && replica == ORCA_ALL_REPLICAS)
            log_offsets_add(total, &vertex->log, &vertex->replicas, key);
        return;
    }
    if (key->port == 0 && ports == 1)
        own.port = -1;
    orca_total_add(total, &vertex->replicas, replica, &own);
}

/* `part` is a PE or a composite. */
static gboolean contains(const Entity *part, uint32_t index)
{
    const OrcaGraph *graph = part->job->graph;
    const OrcaVertex *spec = &graph->vertices[index];

    return part->kind == ORCA_PE ? spec->unit == part->index
                                 : service_within(graph, spec->composite, part->index);
}

static gboolean leaves(const Entity *part, uint32_t index, uint32_t port)
{
    const OrcaGraph *graph = part->job->graph;
    const OrcaVertex *spec = &graph->vertices[index];

    for (uint32_t i = 0; i < spec->edge_count; i++) {
        const OrcaEdge *edge = &graph->edges[spec->first_edge + i];
        if (edge->from_port == port && !contains(part, edge->to))
            return TRUE;
    }
    return spec->exports != NULL;
}

static gboolean enters(const Entity *part, uint32_t index, uint32_t port)
{
    const GArray *edges = part->job->vertices[index].inflow_edges;

    for (guint i = 0; i < edges->len; i++) {
        const OrcaEdge *edge = &part->job->graph->edges[g_array_index(edges, uint32_t, i)];
        if (edge->to_port == port && !contains(part, edge->from))
            return TRUE;
    }
    return edges->len == 0;
}

/* Tuples and bytes count only at the ports that cross the border of `part`. */
static void add_member(Total *total, const Entity *part, uint32_t index, uint32_t replica,
                       const MetricKey *key)
{
    const OrcaVertex *spec = &part->job->graph->vertices[index];
    gboolean out = is_output(key->builtin);
    gboolean (*crosses)(const Entity *, uint32_t, uint32_t) = out ? leaves : enters;
    uint32_t ports = MAX(1, out ? spec->output_count : spec->input_count);
    uint32_t crossing = 0;

    for (uint32_t port = 0; port < ports; port++)
        crossing += !(out || is_input(key->builtin)) || crosses(part, index, port);
    if (crossing == ports) {
        add_operator(total, part->job, index, replica, key);
        return;
    }

    for (uint32_t port = 0; port < ports; port++) {
        MetricKey of_port = {key->name, key->builtin, (int32_t)port};
        if ((key->port < 0 || key->port == of_port.port) && crosses(part, index, port))
            add_operator(total, part->job, index, replica, &of_port);
    }
}

static void add_pe(Total *total, const Entity *pe, const MetricKey *key)
{
    const OrcaUnit *unit = &pe->job->graph->units[pe->index];
    uint32_t count = key->builtin == ORCA_PARALLELISM ? 1 : unit->vertex_count;

    for (uint32_t i = 0; i < count; i++)
        add_member(total, pe, unit->vertices[i], pe->replica, key);
}

/* What leaves a job is what its last operators take in. */
static void add_job(Total *total, const Job *job, const MetricKey *key)
{
    MetricKey at_border = *key;

    if (is_output(key->builtin))
        at_border.builtin = key->builtin == ORCA_TUPLES_OUT ? ORCA_TUPLES_IN : ORCA_BYTES_IN;
    for (uint32_t i = 0; i < job->graph->vertex_count; i++) {
        if ((is_input(key->builtin) && job->vertices[i].inflows->len > 0) ||
            (is_output(key->builtin) && job->graph->vertices[i].edge_count > 0))
            continue;
        add_operator(total, job, i, ORCA_ALL_REPLICAS, &at_border);
    }
}

static void add_composite(Total *total, const Entity *composite, const MetricKey *key)
{
    const OrcaGraph *graph = composite->job->graph;

    for (uint32_t i = 0; i < graph->vertex_count; i++) {
        if (contains(composite, i))
            add_member(total, composite, i, ORCA_ALL_REPLICAS, key);
    }
}

Total service_total(const Entity *entity, uint32_t replica, const MetricKey *key)
{
    Total total = {0};

    if (entity->kind == ORCA_OPERATOR)
        add_operator(&total, entity->job, entity->index, replica, key);
    else if (entity->kind == ORCA_PE)
        add_pe(&total, entity, key);
    else if (entity->kind == ORCA_JOB)
        add_job(&total, entity->job, key);
    else if (entity->kind == ORCA_COMPOSITE)
        add_composite(&total, entity, key);
    for (guint i = 0; entity->kind == ORCA_HOST && i < entity->pes->len; i++)
        add_pe(&total, g_ptr_array_index(entity->pes, i), key);

    /* Each replica reports the whole operator's parallelism. */
    if (key->builtin == ORCA_PARALLELISM && entity->kind != ORCA_PE &&
        replica == ORCA_ALL_REPLICAS) {
        const ReplicaSet *set =
            entity->kind == ORCA_OPERATOR ? &entity->job->vertices[entity->index].replicas : NULL;

        total.value = total.present;
        total.rate_per_s = NAN;

        /* Where they come and go, it counts those that do not run, and is known at zero. */
        if (set != NULL && set->rebalances) {
            total.value = set->parallelism;
            total.present = 1;
            total.missing = FALSE;
        }
    }
    orca_total_finish(&total, key);
    return total;
}

static void extend(const OrcaService *service, Window *window)
{
    Total total = service_total(window->entity, window->replica, &window->key);
    GArray *points = window->points;
    const Point *last = points->len > 0 ? &g_array_index(points, Point, points->len - 1) : NULL;
    Point point = {total.at_ns, total.span_ns, total.value, total.rate_per_s};

    if (isnan(total.value) || (last != NULL && point.at_ns <= last->at_ns))
        return;

    /* From the totals, so that what one replica counted in an epoch that another missed is kept.
     * A host's total jumps as PEs come and go. */
    window->counter = total.counter;
    if (last != NULL && window->entity->kind != ORCA_HOST) {
        double change = point.value - last->value;
        gboolean fell = total.counter && (change < 0 || isnan(total.rate_per_s));
        point.span_ns = point.at_ns - last->at_ns;
        point.rate_per_s = fell ? NAN : change / ns_to_seconds(point.span_ns);
    }
    g_array_append_val(points, point);

    int64_t oldest_ns = service->polled_ns - window->longest_ns;
    while (window->first + 1 < points->len &&
           (g_array_index(points, Point, window->first).at_ns <= oldest_ns ||
            points->len - window->first > MAX_POINTS))
        window->first++;
    if (window->first > points->len / 2) {
        g_array_remove_range(points, 0, window->first);
        window->first = 0;
    }
}

void service_extend_windows(OrcaService *service)
{
    for (guint i = 0; i < service->windows->len; i++)
        extend(service, g_ptr_array_index(service->windows, i));
}

static void window_free(void *data)
{
    Window *window = data;

    g_array_unref(window->points);
    g_free((char *)window->key.name);
    g_free(window);
}

void service_forget_windows(OrcaService *service, Entity *entity)
{
    for (guint i = 0; entity->windows != NULL && i < entity->windows->len; i++)
        g_ptr_array_remove_fast(service->windows, g_ptr_array_index(entity->windows, i));
    g_clear_pointer(&entity->windows, g_ptr_array_unref);
}

static Window *window_for(OrcaService *service, Entity *entity, uint32_t replica,
                          const MetricKey *key)
{
    if (entity->windows == NULL)
        entity->windows = g_ptr_array_new_with_free_func(window_free);
    FOR_EACH (Window, window, entity->windows) {
        if (window->replica == replica && window->key.port == key->port &&
            g_str_equal(window->key.name, key->name))
            return window;
    }

    Window *window = g_new0(Window, 1);
    window->entity = entity;
    window->replica = replica;
    window->key = (MetricKey){g_strdup(key->name), key->builtin, key->port};
    window->points = g_array_new(FALSE, FALSE, sizeof(Point));
    g_ptr_array_add(entity->windows, window);
    g_ptr_array_add(service->windows, window);
    extend(service, window);
    return window;
}

static double summarize(const Point *points, guint count, gboolean counter, OrcaStatistic statistic)
{
    gboolean of_rates = counter || statistic == ORCA_RATE || statistic == ORCA_INCREASE;
    double seconds = 0;
    double sum = 0;
    double lowest = NAN;
    double highest = NAN;

    for (const Point *point = points; point < points + count; point++) {
        double level = of_rates ? point->rate_per_s : point->value;
        if (isnan(level))
            continue;
        seconds += ns_to_seconds(point->span_ns);
        sum += level * ns_to_seconds(point->span_ns);
        lowest = fmin(lowest, level);
        highest = fmax(highest, level);
    }

    switch (statistic) {
    case ORCA_LATEST:
        return count > 0 ? points[count - 1].value : NAN;
    case ORCA_RATE:
    case ORCA_MEAN:
        return seconds > 0 ? sum / seconds : NAN;
    case ORCA_INCREASE:
        return seconds > 0 ? sum : NAN;
    case ORCA_MIN:
        return lowest;
    case ORCA_MAX:
        return highest;
    case ORCA_SPAN:
        return seconds;
    }
    return NAN;
}

static int index_of(const char *const *names, const char *metric, size_t length)
{
    for (int i = 0; names[i] != NULL; i++) {
        if (strncmp(names[i], metric, length) == 0 && names[i][length] == '\0')
            return i;
    }
    return -1;
}

/* "tuples_out[1]" is a port's and "lag[1]" a partition's; any other name is taken as it is. */
static MetricKey parse_key(const char *metric)
{
    size_t length = strcspn(metric, "[");
    int builtin = index_of(orca_builtin_names, metric, length);
    int of_log = builtin < 0 ? index_of(log_metric_names, metric, length) : -1;
    long port = metric[length] == '[' ? strtol(metric + length + 1, NULL, 10) : -1;

    if (builtin < 0 && of_log < 0)
        return (MetricKey){metric, -1, -1};
    return (MetricKey){builtin >= 0 ? orca_builtin_names[builtin] : log_metric_names[of_log],
                       builtin, (int32_t)CLAMP(port, -1, INT32_MAX)};
}

void service_note_own_metric(OrcaService *service, const char *name)
{
    if (service->own_metrics->len < MAX_NOTED_METRICS && !g_strv_contains(log_metric_names, name) &&
        !g_ptr_array_find_with_equal_func(service->own_metrics, name, g_str_equal, NULL))
        g_ptr_array_add(service->own_metrics, g_strdup(name));
}

const char *orca_service_next_own_metric(OrcaService *service)
{
    if (service->own_metrics_reported == service->own_metrics->len)
        return NULL;
    return g_ptr_array_index(service->own_metrics, service->own_metrics_reported++);
}

double service_measure(Orca *orca, OrcaId id, uint32_t replica, const char *metric,
                       OrcaStatistic statistic, int64_t window_ns)
{
    OrcaService *service = service_of(orca);
    Entity *entity = service_entity(service, id);

    service_expect_polls(service);
    service->reads_metrics = TRUE;
    if (entity == NULL || entity->gone || metric == NULL)
        return NAN;

    MetricKey key = parse_key(metric);
    if (key.builtin < 0)
        service_note_own_metric(service, key.name);
    if (window_ns <= 0) {
        Total total = service_total(entity, replica, &key);
        Point point = {total.at_ns, total.span_ns, total.value, total.rate_per_s};
        if (statistic == ORCA_RATE)
            return total.rate_per_s;
        return summarize(&point, 1, total.counter, statistic);
    }

    Window *window = window_for(service, entity, replica, &key);
    guint first = window->points->len;
    window->longest_ns = MAX(window->longest_ns, window_ns);
    while (first > window->first &&
           g_array_index(window->points, Point, first - 1).at_ns > service->polled_ns - window_ns)
        first--;
    if (first == window->points->len)
        return statistic == ORCA_SPAN ? 0 : NAN;
    return summarize(&g_array_index(window->points, Point, first), window->points->len - first,
                     window->counter, statistic);
}
