/* When each region is next due, and what it does then. */
#include "sim/flow/region.h"

#include <math.h>

#include "sim/flow/demands.h"
#include "sim/flow/integrate.h"
#include "sim/flow/job.h"
#include "sim/flow/replicas.h"
#include "sim/flow/solve.h"
#include "sim/flow/wiring.h"

/* While tuples queue, their ages are followed in spans that double between these lengths. */
#define MIN_SPAN_NS (NS_PER_S / 2)
#define MAX_SPAN_NS (60 * NS_PER_S)

/* Neighbours that still disagree after this many turns at one instant keep their rates. */
#define MAX_TURNS 40

/* Changes of one region that may follow each other within a nanosecond. */
#define MAX_CHANGES 10000

/* What takes no time in the tuple engine takes less than this here. */
#define INSTANT_NS 100

static int compare_wakes(gconstpointer first, gconstpointer second, gpointer data G_GNUC_UNUSED)
{
    const FlowRegion *a = first;
    const FlowRegion *b = second;

    if (a->wake_ns != b->wake_ns)
        return a->wake_ns < b->wake_ns ? -1 : 1;
    return (a->sequence > b->sequence) - (a->sequence < b->sequence);
}

static void schedule(FlowRegion *region, int64_t wake_ns)
{
    region->wake_ns = wake_ns;
    region->sequence = region->engine->last_sequence++;
    if (region->entry == NULL)
        region->entry =
            g_sequence_insert_sorted(region->engine->wake_queue, region, compare_wakes, NULL);
    else
        g_sequence_sort_changed(region->entry, compare_wakes, NULL);
}

static void schedule_now(FlowRegion *region)
{
    if (region->entry == NULL || region->wake_ns > region->engine->now_ns)
        schedule(region, region->engine->now_ns);
}

static void unlist_backlog(FlowRegion *region)
{
    if (region->behind.data != NULL)
        g_queue_unlink(&region->engine->behind, &region->behind);
    region->behind.data = NULL;
}

/* Its links have to be opened over the network, and until then it sends nothing. */
static gboolean awaits_first_credits(const FlowStage *source)
{
    gboolean remote = FALSE;

    FOR_EACH (FlowLink, link, source->links)
        remote |= link->remote > 0 && link->use.amount > 0;
    return remote && source->head->job->site->platform->latency_ns > 0;
}

/* A source is not held back by its host's link until it has spent its credits on it. */
static double queued_on_link(const FlowStage *source)
{
    double tuples = INFINITY;

    if (source->workers->len == 0 || source->tightest == NULL ||
        source->tightest != g_array_index(source->workers, FlowWorker, 0).link_use)
        return 0;
    FOR_EACH (FlowLink, link, source->links) {
        const FlowCredits *credits = &link->credits;
        double queued = link->to->has_credits ? credits->queued : link->to->fullest_level;

        FOR_EACH_VALUE (FlowWorker, receiver, link->to->workers) {
            if (receiver->share * link->use.amount > 0)
                tuples =
                    MIN(tuples, (credits->window - queued) / (receiver->share * link->use.amount));
        }
    }
    return tuples < INFINITY ? MAX(tuples, 0) : 0;
}

/* A backlog that is gone within the instant does not count. */
static void add_backlog(FlowRegion *region, const FlowStage *source)
{
    gboolean is_new = region->engine->now_ns - region->rewound_ns <= INSTANT_NS;
    double level = source->level - queued_on_link(source);

    if (is_new && source->first_backlog > 0) {
        region->backlog += source->first_backlog;
    } else if (source->rate < FLOW_TOP_RATE_PER_S / 1e3 && level >= 0) {
        region->backlog += level;
        region->backlog_per_s += source->expiring ? 0 : source->growth;
    }
}

static void measure_backlog(FlowRegion *region)
{
    region->backlog = 0;
    region->backlog_per_s = 0;
    FOR_EACH (FlowVertex, source, region->sources) {
        for (uint32_t i = 0; region->queued && i < source->stage_count; i++)
            add_backlog(region, &source->stages[i]);
    }

    if (region->backlog == 0 && region->backlog_per_s == 0) {
        unlist_backlog(region);
    } else if (region->behind.data == NULL) {
        region->behind.data = region;
        g_queue_push_tail_link(&region->engine->behind, &region->behind);
    }
}

/* The sum of backlogs is straight between changes, so its peak is at one of them. */
static void note_peak(FlowEngine *engine)
{
    double backlog = 0;

    if (engine->peak_noted_ns == engine->now_ns || engine->now_ns < engine->plan->setup->warmup_ns)
        return;
    engine->peak_noted_ns = engine->now_ns;
    for (const GList *link = engine->behind.head; link != NULL; link = link->next) {
        const FlowRegion *region = link->data;
        double since_s = ns_to_seconds(engine->now_ns - region->clock_ns);
        backlog += MAX(0, region->backlog + region->backlog_per_s * since_s);
    }
    engine->stats->backlog_peak = MAX(engine->stats->backlog_peak, backlog);
}

static void rewire(FlowRegion *region)
{
    flow_wire(region);
    flow_assign_replicas(region);
    flow_query_models(region, TRUE);
    flow_find_visits(region);
    flow_find_demands(region);
    region->stale = FALSE;
    region->steady_since_ns = region->engine->now_ns;
}

/* A change falls between two nanoseconds, and at a high rate the rest of one carries tuples. */
static void catch_up(FlowRegion *region)
{
    int64_t now_ns = region->engine->now_ns;
    double from_s = ns_to_seconds(region->clock_ns);
    double left_s = ns_to_seconds(now_ns - region->clock_ns);
    gboolean had_backlog = region->behind.data != NULL;

    if (region->clock_ns == now_ns)
        return;
    ORCA_CHECK(!region->stale);
    for (int changes = 0; left_s > 0; changes++) {
        double span_s = MIN(left_s, region->change_in_s);
        gboolean blocked = flow_integrate(region, from_s, span_s);

        ORCA_CHECK(changes < MAX_CHANGES);
        from_s += span_s;
        region->clock_s = from_s;
        left_s -= span_s;
        region->change_in_s -= span_s;
        if (region->queued && region->change_in_s > 0)
            region->change_in_s = fmin(region->change_in_s, flow_next_change_s(region));
        if (blocked) {
            flow_unwire(region);
            rewire(region);
        }
        if (blocked || region->change_in_s <= 0) {
            flow_solve(region);
            region->steady_since_ns = now_ns;
        }
    }
    region->clock_ns = now_ns;
    region->clock_s = ns_to_seconds(now_ns);
    measure_backlog(region);

    /* A backlog that was being read at once has not been counted yet. */
    if (!had_backlog && region->backlog > 0)
        region->engine->peak_noted_ns = -1;
    if (region->backlog > 0)
        note_peak(region->engine);
}

static int64_t next_wake_ns(const FlowRegion *region)
{
    int64_t now_ns = region->engine->now_ns;
    int64_t warmup_ns = region->engine->plan->setup->warmup_ns;
    int64_t wake_ns = MIN(region->rewire_ns, now_ns < warmup_ns ? warmup_ns : NEVER_NS);

    FOR_EACH (FlowVertex, source, region->sources)
        wake_ns = MIN(wake_ns, source->arrivals.end_ns);
    if (region->queued && region->varies)
        wake_ns = MIN(wake_ns, MAX(region->step_end_ns, now_ns + 1));
    if (region->queued) {
        int64_t span_ns = CLAMP(now_ns - region->steady_since_ns, MIN_SPAN_NS, MAX_SPAN_NS);
        wake_ns = MIN(wake_ns, now_ns + span_ns);
    }
    if (region->change_in_s < ns_to_seconds(wake_ns - now_ns))
        wake_ns = now_ns + MAX(1, (int64_t)ceil(region->change_in_s * NS_PER_S));
    return wake_ns;
}

static void note_first_backlogs(FlowRegion *region)
{
    region->rewound_ns = region->engine->now_ns;
    FOR_EACH (FlowVertex, source, region->sources) {
        FOR_EACH_IN (FlowStage, stage, source->stages, source->stage_count)
            stage->first_backlog = awaits_first_credits(stage) ? stage->level : 0;
    }
}

static void solve_now(FlowRegion *region)
{
    int64_t now_ns = region->engine->now_ns;
    gboolean was_queued = region->queued;

    if (now_ns >= region->rewire_ns)
        flow_region_touch(region);
    if (region->stale)
        rewire(region);
    FOR_EACH (FlowVertex, source, region->sources)
        flow_arrivals_seek(&source->arrivals, now_ns);

    region->solves = region->solved_ns == now_ns ? region->solves + 1 : 1;
    region->solved_ns = now_ns;
    region->invalidated = FALSE;
    flow_solve(region);
    if (region->queued && !was_queued)
        region->steady_since_ns = now_ns;
    if (region->rewound)
        note_first_backlogs(region);
    measure_backlog(region);
    if (region->rewound) {
        region->engine->peak_noted_ns = -1;
        note_peak(region->engine);
    }
    region->rewound = FALSE;
}

static gboolean needs_solving(const FlowRegion *region)
{
    int64_t now_ns = region->engine->now_ns;

    FOR_EACH (FlowVertex, source, region->sources) {
        if (source->arrivals.end_ns <= now_ns)
            return TRUE;
    }
    return region->stale || region->invalidated || region->rewire_ns <= now_ns ||
           (region->varies && region->step_end_ns <= now_ns);
}

/* Rates stand until the next change. Where a queue would grow when empty and drain when not,
 * solving again at once would flip between the two without end. */
void flow_region_wake(FlowRegion *region)
{
    catch_up(region);
    if (needs_solving(region))
        solve_now(region);
    schedule(region, next_wake_ns(region));
    FOR_EACH (FlowJob, job, region->jobs) {
        if (job->counted)
            flow_job_report_finished(job);
    }
}

void flow_region_refresh(FlowRegion *region)
{
    catch_up(region);
    if (region->stale)
        solve_now(region);
}

void flow_region_touch(FlowRegion *region)
{
    catch_up(region);
    if (!region->stale)
        flow_unwire(region);
    region->stale = TRUE;
    schedule_now(region);
}

void flow_region_invalidate(FlowRegion *region)
{
    if (region->solved_ns == region->engine->now_ns && region->solves >= MAX_TURNS)
        return;
    region->invalidated = TRUE;
    schedule_now(region);
}

static void free_limit(void *limit)
{
    flow_limit_clear(limit);
    g_free(limit);
}

void flow_region_add(FlowJob *job)
{
    FlowRegion *region = g_new0(FlowRegion, 1);

    region->engine = job->engine;
    region->clock_ns = job->engine->now_ns;
    region->clock_s = ns_to_seconds(region->clock_ns);
    region->solved_ns = -1;
    region->rewire_ns = NEVER_NS;
    region->stale = TRUE;
    region->jobs = g_ptr_array_new();
    region->stages = g_ptr_array_new();
    region->sources = g_ptr_array_new();
    region->windowed = g_ptr_array_new();
    region->pes = g_ptr_array_new();
    region->pools = g_ptr_array_new();
    region->limits = g_ptr_array_new();
    region->lane_limits = g_ptr_array_new_with_free_func(free_limit);
    region->uses = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(region->jobs, job);
    job->region = region;
    schedule_now(region);
}

static void region_free(FlowRegion *region)
{
    unlist_backlog(region);
    g_sequence_remove(region->entry);
    g_ptr_array_unref(region->jobs);
    g_ptr_array_unref(region->stages);
    g_ptr_array_unref(region->sources);
    g_ptr_array_unref(region->windowed);
    g_ptr_array_unref(region->pes);
    g_ptr_array_unref(region->pools);
    g_ptr_array_unref(region->limits);
    g_ptr_array_unref(region->lane_limits);
    g_ptr_array_unref(region->uses);
    g_free(region);
}

void flow_region_remove(FlowJob *job)
{
    FlowRegion *region = job->region;

    flow_region_touch(region);
    g_ptr_array_remove(region->jobs, job);
    if (region->jobs->len == 0)
        region_free(region);
    job->region = NULL;
}

void flow_region_merge(FlowRegion *into, FlowRegion *from)
{
    flow_region_touch(into);
    flow_region_touch(from);
    if (into == from)
        return;
    FOR_EACH (FlowJob, job, from->jobs) {
        job->region = into;
        g_ptr_array_add(into->jobs, job);
    }
    region_free(from);
}
