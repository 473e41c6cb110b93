/* Compares each unit's parallelism with what its load calls for, from one change to the next. */
#include "world/model/provisioning.h"

#include "base/each.h"
#include "base/quantity.h"
#include "traces/trace.h"
#include "world/model/spikes.h"

/* A load that exactly fills its replicas must not be judged by a rounding error. */
#define SLACK 1e-9

typedef struct {
    int64_t key; /* of its site and its number */
    int64_t submitted_ns;
    OrcaGraph *graph;
    uint32_t *parallelism; /* by unit */
    double *rate_per_s;    /* by vertex: its expected input now */
    double *mean_per_s;    /* the same, over the part of the traces that the run reaches */
    Spike **spikes;        /* by vertex */
    uint32_t *switches;    /* by vertex: the port that it was last told to use */
} Job;

struct Provisioning {
    const RunPlan *plan;
    GPtrArray *jobs;
    GHashTable *by_key; /* the same, borrowed */
    int64_t now_ns;
    int64_t over_ns;
    int64_t under_ns;
    gboolean has_costs;
};

/* A stretch of time in which no rate changes. */
typedef struct {
    gboolean over;
    gboolean under;
    int64_t until_ns;
} Interval;

static void free_job(gpointer data)
{
    Job *job = data;

    for (uint32_t i = 0; i < job->graph->vertex_count; i++)
        g_free(job->spikes[i]);
    g_free(job->spikes);
    g_free(job->switches);
    orca_graph_unref(job->graph);
    g_free(job->parallelism);
    g_free(job->rate_per_s);
    g_free(job->mean_per_s);
    g_free(job);
}

Provisioning *provisioning_new(const RunPlan *plan)
{
    Provisioning *provisioning = g_new(Provisioning, 1);

    *provisioning = (Provisioning){plan, g_ptr_array_new_with_free_func(free_job),
                                   g_hash_table_new(g_int64_hash, g_int64_equal),
                                   .now_ns = plan->setup->warmup_ns};
    return provisioning;
}

void provisioning_free(Provisioning *provisioning)
{
    if (provisioning == NULL)
        return;
    g_hash_table_unref(provisioning->by_key);
    g_ptr_array_unref(provisioning->jobs);
    g_free(provisioning);
}

/* The expected rate at `age_ns` after the submission, which holds until `*end_ns`. */
static double source_rate_per_s(const Provisioning *provisioning, const OrcaFeed *feed,
                                int64_t age_ns, int64_t *end_ns)
{
    TraceStep step = {0, NEVER_NS, 0, 0};
    double rate_per_s = feed->rate_per_s;

    *end_ns = NEVER_NS;
    if (feed->trace != NULL) {
        const Trace *trace = g_hash_table_lookup(provisioning->plan->traces, feed->trace);

        if (!trace_step(trace, trace_step_index(trace, age_ns), &step))
            return 0;
        rate_per_s = step.tuples / ns_to_seconds(step.end_ns - step.start_ns);
    }
    if (feed->counted && rate_per_s > 0) {
        double left_ns = ((double)feed->count - step.tuples_before) / rate_per_s * (double)NS_PER_S;
        int64_t exhausted_ns = step.start_ns + (int64_t)CLAMP(left_ns, 0, (double)NEVER_NS / 2);

        if (age_ns >= exhausted_ns)
            return 0;
        step.end_ns = MIN(step.end_ns, exhausted_ns);
    }
    *end_ns = step.end_ns;
    return rate_per_s;
}

static void find_rates(const Provisioning *provisioning, Job *job, Interval *interval)
{
    const OrcaGraph *graph = job->graph;
    int64_t age_ns = provisioning->now_ns - job->submitted_ns;

    for (uint32_t i = 0; i < graph->vertex_count; i++) {
        const OrcaVertex *vertex = &graph->vertices[i];
        int64_t end_ns = NEVER_NS;

        if (vertex->feed == NULL || !(vertex->rate_per_s > 0))
            continue;
        job->rate_per_s[i] = source_rate_per_s(provisioning, vertex->feed, age_ns, &end_ns);
        interval->until_ns = MIN(interval->until_ns, job->submitted_ns + end_ns);
        job->rate_per_s[i] *= spikes_factor(job->spikes[i], age_ns, &end_ns);
        interval->until_ns = MIN(interval->until_ns, job->submitted_ns + end_ns);
    }
    orca_graph_propagate_rates(graph, job->switches, job->rate_per_s);
}

/* Over the first `span_ns` of a source, or over all of its trace if that is shorter. */
static double source_mean_per_s(const Provisioning *provisioning, const OrcaVertex *source,
                                int64_t span_ns)
{
    TraceStep step;

    if (source->feed->trace == NULL || span_ns <= 0)
        return source->rate_per_s;

    const Trace *trace = g_hash_table_lookup(provisioning->plan->traces, source->feed->trace);
    if (!trace_step(trace, trace_step_index(trace, span_ns), &step))
        return source->rate_per_s;

    double share = (double)(span_ns - step.start_ns) / (double)(step.end_ns - step.start_ns);
    return (step.tuples_before + share * step.tuples) / ns_to_seconds(span_ns);
}

static void find_mean_rates(const Provisioning *provisioning, Job *job)
{
    int64_t span_ns = provisioning->plan->setup->duration_ns - job->submitted_ns;

    for (uint32_t i = 0; i < job->graph->vertex_count; i++) {
        const OrcaVertex *vertex = &job->graph->vertices[i];

        if (vertex->feed != NULL && vertex->rate_per_s > 0)
            job->mean_per_s[i] = source_mean_per_s(provisioning, vertex, span_ns);
    }
    orca_graph_propagate_rates(job->graph, NULL, job->mean_per_s);
}

/* Whether this many replicas keep up, in each of the unit's lanes. */
static gboolean suffices(const Job *job, const OrcaUnit *unit, uint32_t parallelism)
{
    for (uint32_t lane = 0; lane < unit->lane_count; lane++) {
        double busy_replicas = 0;

        for (uint32_t i = 0; i < unit->vertex_count; i++) {
            const OrcaVertex *vertex = &job->graph->vertices[unit->vertices[i]];
            double cost_ns = distribution_mean_ns(&vertex->cost) *
                             (1 + vertex->contention * (MAX(parallelism, 1) - 1));

            if (vertex->lane == lane)
                busy_replicas += job->rate_per_s[unit->vertices[i]] *
                                 (cost_ns + distribution_mean_ns(&vertex->wait)) / (double)NS_PER_S;
        }
        if (busy_replicas > parallelism + SLACK)
            return FALSE;
    }
    return TRUE;
}

static gboolean has_load(const Job *job, const OrcaUnit *unit)
{
    for (uint32_t i = 0; i < unit->vertex_count; i++) {
        uint32_t v = unit->vertices[i];
        const OrcaVertex *vertex = &job->graph->vertices[v];

        if (MAX(vertex->rate_per_s, job->rate_per_s[v]) > 0 && !orca_vertex_is_free(vertex))
            return TRUE;
    }
    return FALSE;
}

static void assess_job(Provisioning *provisioning, Job *job, Interval *interval)
{
    find_rates(provisioning, job, interval);
    for (uint32_t i = 0; i < job->graph->unit_count; i++) {
        const OrcaUnit *unit = &job->graph->units[i];
        uint32_t parallelism = job->parallelism[i];

        if (!has_load(job, unit))
            continue;
        provisioning->has_costs = TRUE;
        interval->under |= !suffices(job, unit, parallelism);
        interval->over |=
            parallelism > unit->min_parallelism && suffices(job, unit, parallelism - 1);
    }
}

static void catch_up(Provisioning *provisioning, int64_t now_ns)
{
    while (provisioning->now_ns < now_ns) {
        Interval interval = {.until_ns = now_ns};

        FOR_EACH (Job, job, provisioning->jobs)
            assess_job(provisioning, job, &interval);
        interval.until_ns = MAX(interval.until_ns, provisioning->now_ns + 1);
        if (interval.under)
            provisioning->under_ns += interval.until_ns - provisioning->now_ns;
        else if (interval.over)
            provisioning->over_ns += interval.until_ns - provisioning->now_ns;
        provisioning->now_ns = interval.until_ns;
    }
}

static int64_t key_of(uint32_t site, uint32_t number)
{
    return (int64_t)site << 32 | number;
}

static Job *find_job(const Provisioning *provisioning, uint32_t site, uint32_t number)
{
    return g_hash_table_lookup(provisioning->by_key, &(int64_t){key_of(site, number)});
}

static void add_job(Provisioning *provisioning, const OrcaCommand *command)
{
    OrcaGraph *graph = orca_graph_ref(command->graph);
    Job *job = g_new(Job, 1);

    *job = (Job){key_of(command->site, command->job),
                 command->origin_ns,
                 graph,
                 g_new(uint32_t, graph->unit_count),
                 g_new0(double, graph->vertex_count),
                 g_new0(double, graph->vertex_count),
                 g_new0(Spike *, graph->vertex_count),
                 g_new0(uint32_t, graph->vertex_count)};
    for (uint32_t i = 0; i < graph->vertex_count; i++) {
        if (graph->vertices[i].feed != NULL)
            job->spikes[i] = spikes_of_source(provisioning->plan->setup, command->text,
                                              graph->vertices[i].name, command->origin_ns);
    }
    find_mean_rates(provisioning, job);
    for (uint32_t i = 0; i < graph->unit_count; i++)
        job->parallelism[i] = graph->units[i].parallelism;
    g_ptr_array_add(provisioning->jobs, job);
    g_hash_table_replace(provisioning->by_key, &job->key, job);
}

static void move_switch(Job *job, const OrcaCommand *command)
{
    uint32_t ports = job->graph->vertices[command->vertex].output_count;
    guint64 port = 0;

    if (ports > 1 && command->text != NULL &&
        g_ascii_string_to_unsigned(command->text, 10, 0, ports - 1, &port, NULL))
        job->switches[command->vertex] = (uint32_t)port;
}

/* Those that are pending provide nothing. */
static uint32_t count_replicas(const OrcaCommand *route)
{
    uint32_t count = route->parallelism;

    for (uint32_t i = 0; route->generation != 0 && i < route->parallelism; i++)
        count -= route->peers[i].host == ORCA_NO_INDEX ? 1 : 0;
    return count;
}

void provisioning_on_command(Provisioning *provisioning, int64_t now_ns, const OrcaCommand *command)
{
    if (command->kind == ORCA_COMMAND_ADD_JOB) {
        catch_up(provisioning, now_ns);
        add_job(provisioning, command);
    }

    gboolean switches = command->kind == ORCA_COMMAND_CONTROL && g_str_equal(command->name, "port");
    if (command->kind != ORCA_COMMAND_ROUTE && command->kind != ORCA_COMMAND_REMOVE_JOB &&
        !switches)
        return;

    Job *job = find_job(provisioning, command->site, command->job);
    if (job == NULL)
        return;
    if (command->kind == ORCA_COMMAND_REMOVE_JOB) {
        catch_up(provisioning, now_ns);
        g_hash_table_remove(provisioning->by_key, &job->key);
        g_ptr_array_remove(provisioning->jobs, job);
    } else if (switches) {
        catch_up(provisioning, now_ns);
        move_switch(job, command);
    } else if (job->parallelism[command->unit] != count_replicas(command)) {
        catch_up(provisioning, now_ns);
        job->parallelism[command->unit] = count_replicas(command);
    }
}

double provisioning_mean_rate_per_s(const Provisioning *provisioning, uint32_t site,
                                    uint32_t number, uint32_t vertex)
{
    const Job *job = find_job(provisioning, site, number);

    return job != NULL ? job->mean_per_s[vertex] : 0;
}

static void record(const Provisioning *provisioning, int64_t now_ns, const char *name, int64_t ns)
{
    orca_record_figure(provisioning->plan->recorder, now_ns, (OrcaFigure){name, ns_to_seconds(ns)});
}

void provisioning_record(Provisioning *provisioning, int64_t now_ns)
{
    catch_up(provisioning, now_ns);
    if (!provisioning->has_costs)
        return;
    record(provisioning, now_ns, "overprovisioned_s", provisioning->over_ns);
    record(provisioning, now_ns, "underprovisioned_s", provisioning->under_ns);
}
