/* Warns of operators whose pace depends on what rates do not show. */
#include <math.h>

#include "sim/flow/state.h"

#define CROWDED_STRETCH 1.2
#define SMALL_QUEUE 50
#define HIGH_LOAD 0.9
#define CRITICAL_LOAD 0.97
#define LONG_WAIT_S 0.5
#define UNEVEN_LAG_S 5
#define ROUNDING_S 0.01

/* A warning is given once its condition has lasted this share of the run, or this long in a run
 * without an end. */
#define LASTING_SHARE 0.05
#define LASTING_S 60

static gboolean is_crowded(const FlowStage *stage)
{
    if (stage->head->job->region->pools->len == 0)
        return FALSE;
    FOR_EACH_VALUE (FlowWorker, worker, stage->workers) {
        if (worker->lane->stretch > CROWDED_STRETCH &&
            worker->rate * worker->serve_s > 1 - HIGH_LOAD)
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

        if (is_busy(from, 0.5) && (varies_in_cost(from) || varies_in_cost(stage)))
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

static gboolean holds_back_keys(const FlowStage *stage)
{
    const FlowVertex *head = stage->head;
    double least_s = INFINITY;

    if (head->spec->feed == NULL || !head->spec->feed->by_key)
        return FALSE;
    FOR_EACH_IN (const FlowStage, other, head->stages, head->stage_count) {
        if (other->log_share > 0)
            least_s = MIN(least_s, other->ages[FLOW_SPAN_END].oldest_s);
    }
    if (stage->level == 0 || stage->ages[FLOW_SPAN_END].oldest_s < least_s + UNEVEN_LAG_S)
        return FALSE;
    FOR_EACH (FlowJob, job, head->job->region->jobs) {
        FOR_EACH_IN (const FlowVertex, vertex, job->vertices, job->graph->vertex_count) {
            if (vertex->selects || vertex->spec->keyed)
                return TRUE;
        }
    }
    return FALSE;
}

static const struct {
    gboolean (*applies)(const FlowStage *stage);
    const char *name;
    const char *text;
} warnings[FLOW_WARNING_COUNT] = {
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
