/* What an operator that aggregates finds in a window: how many tuples, and how many keys.
 *
 * Windows are in due time. So a backlog delays results and does not change them. */
#include "sim/flow/windows.h"

#include <math.h>

#include "sim/flow/engine.h"
#include "sim/flow/example_tuples.h"
#include "sim/flow/job.h"
#include "sim/flow/keys.h"
#include "sim/flow/panes.h"
#include "sim/flow/partitions.h"

/* A figure that rests on a guess for more than this share of it is warned of. */
#define MAX_GUESSED 0.1

/* A run with more windows than this, of one operator, spreads their results to save time. */
#define MAX_CLOSING_WINDOWS 20000

static gboolean ends_before(const FlowJob *job, int64_t end_ns)
{
    for (uint32_t index = 0; index < job->graph->vertex_count; index++) {
        const FlowVertex *vertex = &job->vertices[index];
        FlowArrivals arrivals = vertex->arrivals;

        if (vertex->spec->feed != NULL && vertex->spec->feed->counted)
            flow_arrivals_seek(&arrivals, end_ns - 1);
        if (vertex->spec->imports != NULL || (vertex->spec->feed != NULL && !arrivals.ended))
            return FALSE;
    }
    return TRUE;
}

static int64_t round_down(int64_t time_ns, int64_t period_ns)
{
    return period_ns > 0 ? time_ns - time_ns % period_ns : time_ns;
}

/* Of the run or, if that ends with its input, of the job's longest source. */
static double length_s(const FlowJob *job)
{
    int64_t duration_ns = job->engine->plan->setup->duration_ns;
    double longest_s = 0;

    FOR_EACH_IN (const OrcaVertex, spec, job->graph->vertices, job->graph->vertex_count) {
        if (spec->feed != NULL && spec->rate_per_s > 0)
            longest_s = MAX(longest_s, (double)spec->feed->count / spec->rate_per_s);
    }
    return duration_ns < NEVER_NS ? ns_to_seconds(duration_ns) : longest_s;
}

static gboolean spreads_results(const FlowJob *job)
{
    FOR_EACH_IN (const FlowVertex, vertex, job->vertices, job->graph->vertex_count) {
        double period_s = ns_to_seconds(vertex->window.period_ns);

        if (period_s > 0 && (vertex->spec->output_count != 1 || vertex->window.length_ns == 0 ||
                             length_s(job) > period_s * MAX_CLOSING_WINDOWS))
            return TRUE;
    }
    return FALSE;
}

void flow_windows_open(FlowJob *job)
{
    const OrcaGraph *graph = job->graph;
    int64_t end_ns = job->engine->plan->setup->duration_ns;

    /* The end of all input closes every window. */
    if (end_ns < NEVER_NS && ends_before(job, end_ns))
        end_ns = NEVER_NS;
    FOR_EACH_IN (FlowVertex, vertex, job->vertices, graph->vertex_count) {
        vertex->window =
            (FlowWindow){.began_ns = job->engine->now_ns, .last_end_ns = end_ns, .copies = 1};
        flow_probe_model(vertex);
    }

    gboolean spreads = spreads_results(job);
    for (uint32_t index = 0; index < graph->vertex_count; index++) {
        FlowVertex *vertex = &job->vertices[index];
        FlowWindow *window = &vertex->window;
        int64_t delay_ns = llround(window->lateness_s * NS_PER_S);

        if (window->period_ns > 0 && !spreads) {
            flow_panes_open(window);
            window->last_end_ns = NEVER_NS;
        } else if (window->period_ns > 0 && end_ns < NEVER_NS) {
            window->last_end_ns = round_down(
                round_down(MAX(0, window->last_end_ns - delay_ns - 1), window->period_ns),
                window->input_period_ns);
        }
        if (vertex->spec->feed != NULL || vertex->spec->imports != NULL)
            vertex->source = vertex;
        for (uint32_t i = 0; i < vertex->spec->edge_count; i++) {
            FlowVertex *to = &job->vertices[graph->edges[vertex->spec->first_edge + i].to];

            to->window.last_end_ns = MIN(to->window.last_end_ns, window->last_end_ns);
            to->window.behind_windows |= window->behind_windows || window->period_ns > 0;
            if (spreads)
                to->window.input_period_ns = MAX(to->window.input_period_ns,
                                                 MAX(window->period_ns, window->input_period_ns));
            to->behind_selection |=
                vertex->behind_selection || vertex->selects || vertex->spec->output_count > 1;
            to->behind_sources |=
                vertex->behind_sources || (to->source != NULL && to->source != vertex->source);
            to->source = vertex->source;
            to->behind_import |= vertex->behind_import || vertex->spec->imports != NULL;
        }
    }
}

/* The first sliding windows of a job reach back to before it began. */
static int64_t filling_until_ns(const FlowWindow *window, int64_t now_ns)
{
    int64_t end_ns = round_down(now_ns, window->period_ns) + window->period_ns;
    gboolean slides = window->period_ns > 0 && window->length_ns > window->period_ns;

    return slides && window->last_end_ns < NEVER_NS && end_ns - window->began_ns < window->length_ns
               ? end_ns
               : NEVER_NS;
}

int64_t flow_window_next_change_ns(const FlowVertex *vertex)
{
    const FlowWindow *window = &vertex->window;
    int64_t now_ns = vertex->job->engine->now_ns;

    if (window->period_ns == 0 || window->last_end_ns <= now_ns)
        return NEVER_NS;
    return MIN(window->last_end_ns, filling_until_ns(window, now_ns));
}

double flow_model_rate(const FlowVertex *vertex, const FlowTask *task)
{
    const FlowWindow *window = &vertex->window;

    if (window->period_ns == 0)
        return task->per_s.in;
    return vertex->job->engine->now_ns < window->last_end_ns ? window->per_s * task->share : 0;
}

/* A source that lags meets another rate after so many more tuples of its log. */
static void note_step_end(const FlowStage *stage, double tuples)
{
    const double soonest_s = 1e-3;
    FlowRegion *region = stage->head->job->region;
    int64_t now_ns = region->engine->now_ns;
    double left_s = MAX(0, tuples) * stage->log_share / stage->rate + soonest_s;

    if (left_s < ns_to_seconds(region->step_end_ns - now_ns))
        region->step_end_ns = now_ns + llround(left_s * NS_PER_S);
}

/* The rate at which the tuples arrived that a source now reads. Steps that are shorter than a
 * window count with their mean over it. */
static double arrival_rate(FlowStage *stage, int64_t window_ns)
{
    const FlowVertex *source = stage->head;
    int64_t due_ns = source->job->engine->now_ns;
    FlowArrivals step = stage->level > 0 ? stage->cursor : source->arrivals;

    if (stage->level > 0) {
        double read = flow_log_front(stage, flow_arrivals_total(&source->arrivals, due_ns));
        due_ns = llround(flow_arrivals_due_s(&step, &source->arrivals, read) * NS_PER_S);
        note_step_end(stage, step.before + step.tuples - read);
    }
    if (step.end_ns - step.start_ns >= window_ns)
        return step.per_s;

    int64_t start_ns = round_down(due_ns, window_ns);
    if (stage->window_start.feed == NULL ||
        stage->window_start.start_ns > MAX(start_ns, source->beginning.start_ns))
        stage->window_start = source->beginning;
    flow_arrivals_seek(&stage->window_start, start_ns);
    if (stage->window_end.feed == NULL || stage->window_end.start_ns > start_ns + window_ns)
        stage->window_end = stage->window_start;
    flow_arrivals_seek(&stage->window_end, start_ns + window_ns);
    return (flow_arrivals_total(&stage->window_end, start_ns + window_ns) -
            flow_arrivals_total(&stage->window_start, start_ns)) /
           ns_to_seconds(window_ns);
}

static void find_due_rate(FlowStage *stage, int64_t window_ns)
{
    const OrcaFeed *feed = stage->head->spec->feed;
    double per_s = 0;

    if (feed != NULL && (stage->expiring || (feed->drops && stage->rate < stage->inflow)))
        per_s = stage->rate;
    else if (feed != NULL && stage->log_share > 0)
        per_s = arrival_rate(stage, window_ns) * stage->log_share;
    FOR_EACH (FlowLink, link, stage->feeds) {
        const FlowStage *from = link->use.stage;

        per_s += from->due_per_s *
                 (link->lossy && from->rate > 0 ? link->rate / from->rate : link->use.amount);
    }
    if (per_s > 0 || stage->level == 0)
        stage->due_per_s = per_s;
}

void flow_windows_find_rates(FlowRegion *region)
{
    int64_t shortest_ns = NEVER_NS;
    const FlowVertex *spread = NULL;

    region->step_end_ns = NEVER_NS;
    FOR_EACH (FlowStage, stage, region->stages) {
        FOR_EACH_VALUE (FlowPart, part, stage->parts) {
            FlowWindow *window = &part->vertex->window;

            if (window->panes != NULL)
                continue;
            window->per_s = 0;
            spread = part->vertex->varies ? part->vertex : spread;
            if (window->period_ns > 0)
                shortest_ns = MIN(shortest_ns, MAX(window->length_ns, window->period_ns));
        }
    }
    if (spread == NULL)
        return;
    if (region->windowed->len > 0)
        flow_warn(region->engine, "flow_window_keys",
                  "The flow engine takes the input of '%s' to be even, but it is connected to "
                  "windows whose results come in bursts. Check with the tuple engine.",
                  spread->spec->name);
    FOR_EACH (FlowStage, stage, region->stages) {
        find_due_rate(stage, shortest_ns < NEVER_NS ? shortest_ns : 0);
        FOR_EACH_VALUE (FlowPart, part, stage->parts) {
            if (part->vertex->window.panes == NULL)
                part->vertex->window.per_s += stage->due_per_s * part->visits;
        }
    }
}

/* The operator that all of its input comes from, in any job; NULL if there is not just one. */
static FlowVertex *only_producer(const FlowVertex *vertex)
{
    const OrcaGraph *graph = vertex->job->graph;
    FlowVertex *producer = NULL;
    uint32_t count = 0;

    for (uint32_t i = 0; i < graph->edge_count; i++) {
        if (&vertex->job->vertices[graph->edges[i].to] == vertex) {
            producer = &vertex->job->vertices[graph->edges[i].from];
            count++;
        }
    }
    if (vertex->spec->imports == NULL)
        return count == 1 ? producer : NULL;
    if (vertex->stages->feeds->len == 0)
        return NULL;

    /* An edge that closes a circle comes from a later stage. */
    const FlowStage *from = ((const FlowLink *)vertex->stages->feeds->pdata[0])->use.stage;
    FOR_EACH (FlowLink, link, vertex->stages->feeds) {
        if (link->use.stage->head != from->head || link->use.stage->order >= vertex->stages->order)
            return NULL;
    }
    FOR_EACH_VALUE (FlowOutlet, outlet, from->outlets) {
        if (outlet->link != NULL && outlet->link->to == vertex->stages) {
            producer = g_array_index(from->parts, FlowPart, outlet->part).vertex;
            count++;
        }
    }
    return count == 1 ? producer : NULL;
}

/* Follows the input back to a source or to earlier windows, as long as nothing but the number of
 * tuples changes on the way. FALSE if something else does. */
static gboolean find_key_origin(FlowVertex *vertex)
{
    FlowWindow *window = &vertex->window;
    gboolean thinned = FALSE;
    double gain = 1;

    while (vertex->spec->key_field == NULL && (vertex = only_producer(vertex)) != NULL &&
           !vertex->selects && vertex->spec->output_count == 1) {
        if (vertex->aggregates) {
            window->earlier = !thinned && vertex->window.period_ns > 0 ? vertex : NULL;
            return window->earlier != NULL;
        }
        if (vertex->spec->feed != NULL) {
            window->keys = vertex->spec->feed->keys;
            window->even = vertex->spec->feed->even;
            return vertex->spec->feed->column_count == 0;
        }
        gain *= vertex->selectivity[0];
        thinned |= vertex->selectivity[0] < 1;
        window->copies = MAX(window->copies, gain);
    }
    return FALSE;
}

/* Whether examples could have come from these keys, by their count in a short and a long stretch.
 */
static gboolean explains(const Keys *keys, const FlowKeyGaps *gaps)
{
    double draws = gaps->tuples / gaps->copies;
    double all = flow_key_gaps_distinct(gaps, gaps->tuples);
    double rare = all - flow_key_gaps_distinct(gaps, gaps->tuples / 2);
    double some = flow_key_gaps_distinct(gaps, all * gaps->copies);

    return fabs(flow_keys_distinct(keys, draws) - all) <
               0.5 + 4 * sqrt(MAX(0, MIN(2 * rare, draws - all))) &&
           fabs(flow_keys_distinct(keys, all) - some) < 0.03 * some;
}

void flow_window_clear(FlowWindow *window)
{
    g_clear_pointer(&window->key_gaps, g_free);
    g_clear_pointer(&window->tuple_gaps, g_free);
}

void flow_window_find_keys(FlowVertex *vertex)
{
    FlowWindow *window = &vertex->window;

    if (window->keys_found)
        flow_panes_keep_keys(vertex);
    window->keys_found = TRUE;
    flow_window_clear(window);
    window->earlier = NULL;
    window->keys = vertex->keys;
    window->copies = 1;
    window->guessed = FALSE;
    if (find_key_origin(vertex))
        return;

    g_autoptr(GByteArray) examples = flow_example_tuples(vertex);
    window->guessed = examples == NULL;
    if (examples == NULL)
        return;

    gboolean steady = flow_job_is_steady(vertex->job);
    window->tuple_gaps = flow_key_gaps_new(examples, FALSE, steady);
    window->key_gaps = flow_key_gaps_new(examples, TRUE, steady);
    window->copies = window->key_gaps->copies;
    if (!window->behind_windows && explains(&window->keys, window->key_gaps))
        g_clear_pointer(&window->key_gaps, g_free);
}

static double keys_within(const FlowVertex *vertex, double span_s, double tuples, gboolean by_key)
{
    const FlowWindow *window = &vertex->window;
    double share = 1;
    gboolean of_results = window->panes != NULL && window->earlier != NULL;
    double max_keys = of_results ? tuples : INFINITY;

    /* Earlier windows give each of their keys once a period. */
    if (of_results && by_key && span_s <= ns_to_seconds(window->earlier->window.period_ns))
        return tuples / window->copies;
    for (; window->earlier != NULL; window = &window->earlier->window) {
        const FlowWindow *earlier = &window->earlier->window;
        double period_s = ns_to_seconds(earlier->period_ns);

        share *= window->panes != NULL ? 1 : MIN(1, span_s / period_s);
        span_s = ns_to_seconds(earlier->length_ns) + MAX(0, span_s - period_s);
        by_key = by_key && earlier->by_key;
        tuples = earlier->per_s * span_s;
    }

    const FlowKeyGaps *gaps = by_key ? window->key_gaps : window->tuple_gaps;
    double draws = tuples / window->copies;
    double keys = gaps != NULL   ? flow_key_gaps_distinct(gaps, tuples)
                  : by_key       ? flow_keys_distinct(&window->keys, draws)
                  : window->even ? MIN(1, draws)
                                 : -expm1(-draws);
    gboolean guessed = gaps != NULL
                           ? keys * (1 - MAX_GUESSED) > flow_key_gaps_distinct(gaps, gaps->tuples)
                           : window->guessed && (by_key || window->behind_windows);

    if (guessed)
        flow_warn(vertex->job->engine, "flow_window_keys",
                  "The flow engine cannot tell how many keys a window of '%s' holds, as it has %s "
                  "example tuples for it. Use the tuple engine for the number of its results.",
                  vertex->spec->name, gaps != NULL ? "too few" : "no");
    return MIN(share * keys, max_keys);
}

double flow_window_keys_in_pane(FlowVertex *vertex, double tuples)
{
    const FlowWindow *window = &vertex->window;

    return window->per_s > 0 || window->panes != NULL
               ? keys_within(vertex, ns_to_seconds(window->period_ns), tuples, window->by_key)
               : 0;
}

double flow_window_keys(FlowVertex *vertex, double tuples, double in_per_s, gboolean by_key)
{
    const FlowWindow *window = &vertex->window;
    int64_t full_ns = filling_until_ns(window, vertex->job->engine->now_ns);

    if (in_per_s == 0 || window->per_s == 0)
        return MIN(tuples, 1);

    /* Replicas are taken to have keys in proportion to their tuples. */
    double share =
        window->period_ns > 0 ? in_per_s / window->per_s : 1.0 / MAX(vertex->unit->members, 1);
    double span_s = MIN(tuples / share / window->per_s, ns_to_seconds(full_ns - window->began_ns));
    double keys = keys_within(vertex, span_s, window->per_s * span_s, by_key);
    return share * (by_key ? MAX(keys, window->min_keys) : keys);
}
