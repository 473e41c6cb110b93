/* Warns of operators whose pace depends on what rates do not show. */
#include "sim/flow/warnings.h"

#include <math.h>

#include "sim/flow/due_times.h"
#include "sim/flow/engine.h"
#include "sim/flow/example_tuples.h"
#include "sim/flow/keys.h"
#include "sim/flow/queues.h"

#define CROWDED_STRETCH 1.2
#define SATURATED_STRETCH 2.5
#define FULL_LOAD 0.995
#define FEW_KEYS 0.8
#define SMALL_QUEUE 50
#define HIGH_LOAD 0.9
#define CRITICAL_LOAD 0.97
#define LONG_WAIT_S 0.5
#define UNEVEN_LAG_S 5
#define LAGGING_SHARE 0.3
#define LATE_SHARE 0.01 /* enough to set the 99th percentile */
#define ROUNDING_S 0.01

/* A warning is given once its condition has lasted this share of the run, or this long in a run
 * without an end. */
#define LASTING_SHARE 0.05
#define LASTING_S 60

static double load_of(const FlowPool *pool)
{
    double servers = 0;

    FOR_EACH (const FlowClaim, claim, pool->claims)
        servers += claim->active / claim->stretch;
    return servers / pool->servers;
}

/* Just short of saturation, busy time depends on how threads happen to meet. Beyond it, the cores'
 * throughput is exact, and only their division among many threads is an estimate. */
static gboolean is_crowded(const FlowStage *stage)
{
    if (stage->head->job->region->pools->len == 0)
        return FALSE;
    FOR_EACH_VALUE (FlowWorker, worker, stage->workers) {
        if (worker->lane->stretch <= CROWDED_STRETCH ||
            worker->rate * worker->serve_s <= 1 - HIGH_LOAD)
            continue;

        double load = load_of(worker->lane->pool);
        if (load > HIGH_LOAD && (load < FULL_LOAD || worker->lane->stretch > SATURATED_STRETCH))
            return TRUE;
    }
    return FALSE;
}

static gboolean is_busy(const FlowStage *stage, double load)
{
    FOR_EACH_VALUE (FlowWorker, worker, stage->workers) {
        if (worker->rate * worker->serve_s > load)
            return TRUE;
    }
    return FALSE;
}

static gboolean varies_in_cost(const FlowStage *stage)
{
    FOR_EACH_VALUE (FlowPart, part, stage->parts) {
        if (part->vertex->time_variance > 0)
            return TRUE;
    }
    return FALSE;
}

/* A busy replica then runs out of work now and then, as its senders are slow or wait for another.
 */
static gboolean has_too_small_a_queue(const FlowStage *stage)
{
    const FlowVertex *head = stage->head;

    if (head->queues == NULL || head->spec->queue >= SMALL_QUEUE || !is_busy(stage, HIGH_LOAD))
        return FALSE;
    FOR_EACH (FlowLink, link, stage->feeds) {
        const FlowStage *from = link->use.stage;

        if (is_busy(from, HIGH_LOAD) && (varies_in_cost(from) || varies_in_cost(stage)))
            return TRUE;
    }
    return stage->workers->len > 1 &&
           (varies_in_cost(stage) || (head->spec->keyed && head->keys.kind != KEYS_SERIAL));
}

static gboolean is_at_capacity(const FlowStage *stage)
{
    FOR_EACH_VALUE (FlowWorker, worker, stage->workers) {
        if (worker->rate * worker->serve_s > CRITICAL_LOAD &&
            worker->pe->tasks[stage->head->task].mean_queue * worker->serve_s > LONG_WAIT_S)
            return TRUE;
    }
    return FALSE;
}

static gboolean gets_late_tuples(const FlowStage *stage)
{
    double oldest_s = 0;
    double newest_s = INFINITY;

    if (stage->head->window.period_ns == 0 || stage->head->window.panes != NULL)
        return FALSE;
    FOR_EACH (FlowLink, link, stage->feeds) {
        if (link->rate == 0)
            continue;
        oldest_s = MAX(oldest_s, link->use.stage->ages[FLOW_SPAN_END].oldest_s);
        newest_s = MIN(newest_s, link->use.stage->ages[FLOW_SPAN_END].newest_s);
    }
    return oldest_s - newest_s > stage->head->delay_s + ROUNDING_S;
}

static gboolean gets_late_results(const FlowStage *stage)
{
    int64_t objective_ns = stage->head->job->engine->plan->setup->objective_ns;

    return stage->head->window.input_period_ns > NS_PER_S &&
           stage->rate * stage->each.delivered > 0 && objective_ns > 0 &&
           stage->delay.mean_s > ns_to_seconds(objective_ns);
}

/* Otherwise each partition is a fair sample of the keys. */
static gboolean has_frequent_keys(const OrcaFeed *feed)
{
    const double draws = 20;

    return feed->column_count > 0 || flow_keys_distinct(&feed->keys, draws) < FEW_KEYS * draws;
}

static gboolean holds_back_keys(const FlowStage *stage)
{
    const FlowVertex *head = stage->head;
    double least_s = INFINITY;

    if (head->spec->feed == NULL || !head->spec->feed->by_key ||
        !has_frequent_keys(head->spec->feed))
        return FALSE;
    FOR_EACH_IN (const FlowStage, other, head->stages, head->stage_count) {
        if (other->log_share > 0)
            least_s = MIN(least_s, other->ages[FLOW_SPAN_END].oldest_s);
    }
    if (stage->level == 0 || stage->ages[FLOW_SPAN_END].oldest_s < least_s + UNEVEN_LAG_S)
        return FALSE;
    FOR_EACH (FlowJob, job, head->job->region->jobs) {
        FOR_EACH_IN (const FlowVertex, vertex, job->vertices, job->graph->vertex_count) {
            if (vertex->selects || (vertex->spec->keyed && vertex->unit->parallelism > 1))
                return TRUE;
        }
    }
    return FALSE;
}

static gboolean has_lagging_windows(const FlowStage *stage)
{
    double oldest_s = 0;
    double newest_s = INFINITY;
    gboolean has_windows = FALSE;

    FOR_EACH_VALUE (FlowPart, part, stage->parts)
        has_windows |= part->vertex->window.period_ns > 0;
    if (!has_windows || !stage->queued || stage->replica != ORCA_NO_INDEX)
        return FALSE;
    FOR_EACH_VALUE (FlowWorker, worker, stage->workers) {
        if (worker->rate == 0)
            continue;
        oldest_s = MAX(oldest_s, worker->ages[FLOW_SPAN_END].mean_s);
        newest_s = MIN(newest_s, worker->ages[FLOW_SPAN_END].mean_s);
    }
    return oldest_s - newest_s > MAX(LONG_WAIT_S, LAGGING_SHARE * oldest_s);
}

static gboolean is_held_back(const FlowStage *stage)
{
    return stage->tightest != NULL && stage->rate < flow_stage_demand(stage);
}

static gboolean shares_full_link(const FlowStage *stage)
{
    FOR_EACH_VALUE (FlowWorker, worker, stage->workers) {
        if (worker->link_use != NULL && worker->link_use == stage->tightest && is_held_back(stage))
            return worker->link_use->limit->uses->len > 1 || worker->pe->host->uploads > 0;
    }
    return FALSE;
}

static gboolean has_uneven_output(const FlowStage *stage)
{
    return stage->head->selects && stage->workers->len > 1 && is_held_back(stage) &&
           flow_examples_differ_by_replica(stage->head);
}

static const struct {
    gboolean (*applies)(const FlowStage *stage);
    const char *name;
    const char *text;
} warnings[FLOW_WARNING_COUNT] = {
    {has_lagging_windows, "flow_window_lag",
     "has replicas that lag each other, and the flow engine closes their windows together"},
    {shares_full_link, "flow_full_link",
     "shares a saturated network link, on which the flow engine keeps no queue"},
    {has_uneven_output, "flow_uneven_output",
     "is held back while its replicas pass on different shares of their input, which the flow "
     "engine takes to be equal"},
    {is_crowded, "flow_crowded_host",
     "waits for cores on a saturated host, where the flow engine only estimates its busy time and "
     "capacity"},
    {has_too_small_a_queue, "flow_small_queue",
     "is busy behind a queue so small that chance empties it, so the flow engine overstates its "
     "throughput"},
    {is_at_capacity, "flow_at_capacity",
     "runs so close to its capacity that chance sets its queue, which the flow engine only "
     "estimates"},
    {gets_late_tuples, "flow_late_tuples",
     "gets tuples that are further out of order than it waits for, and the flow engine leaves out "
     "their late results"},
    {holds_back_keys, "flow_lagging_keys",
     "has partitions that fall behind, and with them some keys, but the flow engine passes on the "
     "same mix of keys as ever"},
    {gets_late_results, "flow_late_results",
     "gets results of windows after the objective; the flow engine spreads them, and so counts too "
     "many seconds outside it"},
};

void flow_warn_of_late_results(const FlowVertex *vertex)
{
    if (vertex->window.late_results > LATE_SHARE * vertex->window.results)
        flow_warn(vertex->job->engine, "flow_late_tuples",
                  "'%s' gets tuples that are further out of order than it waits for, and the flow "
                  "engine only estimates their late results. Check with the tuple engine.",
                  vertex->spec->name);
}

void flow_check_warnings(const FlowRegion *region, double span_s)
{
    int64_t duration_ns = region->engine->plan->setup->duration_ns;
    double lasting_s =
        duration_ns < NEVER_NS ? LASTING_SHARE * ns_to_seconds(duration_ns) : LASTING_S;

    FOR_EACH (FlowStage, stage, region->stages) {
        for (size_t i = 0; i < FLOW_WARNING_COUNT; i++) {
            if (stage->applied_s[i] > lasting_s || !warnings[i].applies(stage))
                continue;
            stage->applied_s[i] += span_s;
            if (stage->applied_s[i] > lasting_s)
                flow_warn(region->engine, warnings[i].name, "'%s' %s. Check with the tuple engine.",
                          stage->head->spec->name, warnings[i].text);
        }
    }
}
