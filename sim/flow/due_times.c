/* Follows due times through backlogs and queues, first in, first out.
 *
 * A source's come from its arrivals. A queue keeps marks: the due times that came in at certain
 * positions of its stream, between which they are taken to rise evenly. */
#include "sim/flow/due_times.h"

#include <math.h>

#include "sim/flow/partitions.h"
#include "sim/flow/queues.h"

/* In tuples. A span's ends look just inside it, since due times jump where a source fell silent. */
#define EPSILON 1e-3

/* A smaller part of a stage's input, as beside a backlog that is read at once, is left out. */
#define MIN_SHARE 1e-4

/* Due times jump where they differ by more than this within so few tuples. */
#define MIN_JUMP_S 0.05
#define MAX_JUMP_TUPLES (EPSILON / 10)

/* More replicas than this are followed in groups, or by the first of them. */
#define MAX_FOLLOWED 8
#define MAX_COPIED_MARKS 64

static FlowDue due_at(double time_s)
{
    return (FlowDue){time_s, time_s, time_s};
}

static FlowAge age_of(FlowDue due, double now_s)
{
    return (FlowAge){
        .oldest_s = MAX(0, now_s - due.oldest_s),
        .mean_s = MAX(0, now_s - due.mean_s),
        .newest_s = MAX(0, now_s - due.newest_s),
    };
}

static FlowDue due_from_feeds(const FlowStage *stage, double now_s)
{
    FlowDue due = {INFINITY, 0, -INFINITY};
    double rate = 0;

    FOR_EACH (FlowLink, link, stage->feeds) {
        const FlowStage *from = link->use.stage;
        if (link->rate <= MIN_SHARE * stage->sent)
            continue;

        /* The edge that closes a cycle has not been visited yet, and counts as fresh. */
        FlowDue sent = from->aged_s == now_s ? from->due : due_at(now_s);
        due.oldest_s = MIN(due.oldest_s, sent.oldest_s);
        due.newest_s = MAX(due.newest_s, sent.newest_s);
        due.mean_s += link->rate * (sent.mean_s - now_s);
        rate += link->rate;
    }
    if (rate == 0)
        return due_at(now_s);
    due.mean_s = now_s + due.mean_s / rate;
    return due;
}

static double between(double from, double to, double share)
{
    return from + (to - from) * share;
}

/* The last mark at or before `position` that has another after it; else the first. */
static uint32_t find_mark(const FlowStage *stage, double position)
{
    uint32_t low = stage->first_mark;

    for (uint32_t high = stage->marks->len - 1; low + 1 < high;) {
        uint32_t middle = low + (high - low) / 2;

        *(g_array_index(stage->marks, FlowMark, middle).position <= position ? &low : &high) =
            middle;
    }
    return low;
}

static FlowDue due_from_marks(const FlowStage *stage, double position)
{
    uint32_t index = find_mark(stage, position);
    FlowMark from = g_array_index(stage->marks, FlowMark, index);
    FlowMark to = g_array_index(stage->marks, FlowMark, MIN(index + 1, stage->marks->len - 1));
    double share = position >= to.position ? 1
                   : position <= from.position
                       ? 0
                       : (position - from.position) / (to.position - from.position);

    return (FlowDue){
        between(from.due.oldest_s, to.due.oldest_s, share),
        between(from.due.mean_s, to.due.mean_s, share),
        between(from.due.newest_s, to.due.newest_s, share),
    };
}

void flow_add_mark(FlowStage *stage, FlowMark mark)
{
    const FlowMark *last = stage->marks->len > 0
                               ? &g_array_index(stage->marks, FlowMark, stage->marks->len - 1)
                               : NULL;

    if (last != NULL && mark.position - last->position < MAX_JUMP_TUPLES &&
        (fabs(mark.due.mean_s - last->due.mean_s) > MIN_JUMP_S ||
         fabs(mark.due.oldest_s - last->due.oldest_s) > MIN_JUMP_S))
        g_array_append_val(stage->jumps, mark.position);
    g_array_append_val(stage->marks, mark);
}

static void forget_marks(FlowStage *stage)
{
    stage->marks->len = stage->jumps->len = 0;
    stage->first_mark = 0;
}

/* Adds the marks of `from` since `front` to `stage`, as `tuples` from `position` on. */
static void copy_marks(FlowStage *stage, const FlowStage *from, double front, double position,
                       double tuples)
{
    uint32_t first = find_mark(from, front) + 1;
    uint32_t step = 1 + (from->marks->len - first) / MAX_COPIED_MARKS;

    flow_add_mark(stage, (FlowMark){position, due_from_marks(from, front + EPSILON)});
    for (uint32_t i = first; i < from->marks->len; i += step) {
        FlowMark mark = g_array_index(from->marks, FlowMark, i);
        double share = (mark.position - front) / (from->entered - front);

        if (share > 0 && share < 1)
            flow_add_mark(stage, (FlowMark){position + tuples * share, mark.due});
    }
    flow_add_mark(stage,
                  (FlowMark){position + tuples, due_from_marks(from, from->entered - EPSILON)});
}

void flow_marks_concatenate(FlowStage *stage)
{
    uint32_t count = stage->head->filled_parallelism;
    uint32_t groups = MIN(count, MAX_FOLLOWED);
    double position = stage->entered;

    FOR_EACH_VALUE (FlowQueue, queue, stage->head->queues)
        position -= queue->level;
    if (count == 1 || stage->marks->len == 0 || stage->entered - position < 1)
        return;

    g_autoptr(GArray) marks = g_array_copy(stage->marks);
    FlowStage before = {.marks = marks, .first_mark = stage->first_mark, .entered = stage->entered};
    forget_marks(stage);
    for (uint32_t group = 0; group < groups; group++) {
        double front = stage->entered;
        double tuples = 0;

        for (uint32_t i = group * count / groups; i < (group + 1) * count / groups; i++) {
            front = MIN(front, flow_queue_front(stage, flow_queue(stage->head, i)));
            tuples += flow_queue(stage->head, i)->level;
        }
        if (front < stage->entered)
            copy_marks(stage, &before, front, position, tuples);
        position += tuples;
    }
    stage->unordered_until = stage->entered;
}

/* Tuples that were due at another rate begin with the next step of a source's arrivals. */
static double time_to_next_step_s(const FlowStage *stage)
{
    const FlowArrivals *step = &stage->cursor;
    const FlowArrivals *arrivals = &stage->head->arrivals;

    if (stage->level == 0 || step->index >= arrivals->index || stage->expiring ||
        step->end_ns - step->start_ns < NS_PER_S)
        return INFINITY;

    double arrived =
        flow_arrivals_total(arrivals, llround(stage->head->job->region->clock_s * NS_PER_S));
    double left = step->before + step->tuples - flow_log_front(stage, arrived);
    return left > 1 ? left * stage->log_share / stage->rate : INFINITY;
}

double flow_ages_next_change_s(const FlowStage *stage)
{
    double margin = EPSILON + 1e-12 * stage->entered;
    double soonest_s = INFINITY;

    if (stage->rate == 0)
        return INFINITY;
    if (stage->replica != ORCA_NO_INDEX)
        return time_to_next_step_s(stage);
    for (guint i = 0; stage->jumps->len > 0 && i < MIN(stage->workers->len, MAX_FOLLOWED); i++) {
        const FlowWorker *worker = &g_array_index(stage->workers, FlowWorker, i);
        const FlowQueue *queue = flow_queue(stage->head, worker->pe->replica);
        double front = flow_queue_front(stage, queue);
        double share = front < queue->changed_at && queue->earlier_share > 0 ? queue->earlier_share
                                                                             : queue->share;

        FOR_EACH_VALUE (const double, jump, stage->jumps) {
            if (*jump > front + margin && worker->rate * share > 0) {
                soonest_s = MIN(soonest_s, (*jump - front) * share / worker->rate);
                break;
            }
        }
    }
    return soonest_s;
}

/* Of the tuple that has waited longest. Earlier marks are forgotten. */
static FlowDue due_of_oldest(FlowStage *stage, double epsilon)
{
    double position = flow_queue_front(stage, &stage->head->unowned);

    FOR_EACH_VALUE (FlowQueue, queue, stage->head->queues)
        position = MIN(position, flow_queue_front(stage, queue));
    stage->first_mark = find_mark(stage, position + epsilon);
    if (stage->first_mark > stage->marks->len / 2) {
        g_array_remove_range(stage->marks, 0, stage->first_mark);
        stage->first_mark = 0;
    }
    while (stage->jumps->len > 0 && g_array_index(stage->jumps, double, 0) < position)
        g_array_remove_index(stage->jumps, 0);

    FlowDue due = due_from_marks(stage, position + epsilon);
    for (guint i = stage->first_mark + 1; i < stage->marks->len; i++) {
        const FlowMark *mark = &g_array_index(stage->marks, FlowMark, i);

        if (mark->position >= stage->unordered_until)
            break;
        due.oldest_s = MIN(due.oldest_s, mark->due.oldest_s);
    }
    return due;
}

/* Sets `*waiting_s` to when the oldest tuple in its queues was due, and `*typical` to the mean of
 * what each replica takes. */
static FlowDue due_from_queue(FlowStage *stage, double now_s, FlowSpanEnd end, double *waiting_s,
                              FlowDue *typical)
{
    double epsilon = end == FLOW_SPAN_START ? EPSILON : -EPSILON;
    FlowMark mark = {stage->entered, due_from_feeds(stage, now_s)};

    if (!stage->queued) {
        forget_marks(stage);
        return *typical = mark.due;
    }
    if (stage->sent > 0 || stage->marks->len == 0)
        flow_add_mark(stage, mark);

    FlowDue oldest = due_of_oldest(stage, epsilon);
    FlowDue due = {INFINITY, now_s, -INFINITY};

    *waiting_s = oldest.oldest_s;
    *typical = due_at(now_s);
    FOR_EACH_VALUE (FlowWorker, worker, stage->workers) {
        if (worker->rate == 0)
            continue;

        FlowDue own = due_from_marks(
            stage, flow_queue_front(stage, flow_queue(stage->head, worker->pe->replica)) + epsilon);
        worker->ages[end] = age_of(own, now_s);
        due.oldest_s = MIN(due.oldest_s, own.oldest_s);
        due.newest_s = MAX(due.newest_s, own.newest_s);
        due.mean_s += worker->rate / stage->rate * (own.mean_s - now_s);
        typical->oldest_s += worker->rate / stage->rate * (own.oldest_s - now_s);
        typical->newest_s += worker->rate / stage->rate * (own.newest_s - now_s);
    }
    typical->mean_s = due.mean_s;
    return due.oldest_s < INFINITY ? due : oldest;
}

static FlowDue due_from_log(FlowStage *stage, double now_s, double epsilon)
{
    const FlowArrivals *arrivals = &stage->head->arrivals;

    if (!stage->queued)
        return due_at(now_s);
    if (stage->level == 0 && epsilon > 0)
        stage->cursor = *arrivals;

    double arrived = flow_arrivals_total(arrivals, llround(now_s * NS_PER_S));
    double position = flow_log_front(stage, arrived) + epsilon;
    double due_s = flow_arrivals_due_s(&stage->cursor, arrivals, position);
    return due_at(MIN(now_s, due_s));
}

/* Results are due at the end of their window. */
static void pass_windows(FlowStage *stage, FlowDue due, FlowSpanEnd end, double *waiting_s)
{
    FOR_EACH_VALUE (FlowPart, part, stage->parts) {
        FlowWindow *window = &part->vertex->window;

        if (stage->rate > 0)
            window->input[end] = due;
        if (window->gain > 0) {
            stage->due = due = due_at(window->results_due_s);
            *waiting_s = MIN(*waiting_s, window->results_due_s);
        }
    }
}

static void follow_set_aside(const FlowStage *stage, double *waiting_s)
{
    FOR_EACH (FlowLink, link, stage->feeds) {
        FlowSetAside *set_aside = link->set_aside;

        if (set_aside == NULL)
            continue;
        if (set_aside->per_s > 0)
            set_aside->due[set_aside->tuples > 0] = link->use.stage->due;
        if (set_aside->tuples > 0)
            *waiting_s = MIN(*waiting_s, set_aside->due[0].oldest_s);
    }
}

void flow_find_ages(FlowRegion *region, double now_s, FlowSpanEnd end)
{
    double epsilon = end == FLOW_SPAN_START ? EPSILON : -EPSILON;

    region->oldest_s[end] = 0;
    FOR_EACH (FlowVertex, vertex, region->windowed)
        vertex->window.input[end] = due_at(now_s);
    FOR_EACH (FlowStage, stage, region->stages) {
        if (!region->queued) {
            stage->ages[end] = (FlowAge){0};
            forget_marks(stage);
            continue;
        }

        double waiting_s = now_s;
        FlowDue typical;
        if (stage->replica == ORCA_NO_INDEX) {
            stage->due = due_from_queue(stage, now_s, end, &waiting_s, &typical);
            follow_set_aside(stage, &waiting_s);
        } else {
            stage->due = typical = due_from_log(stage, now_s, epsilon);
            waiting_s = stage->is_blocked ? stage->blocked_since_s : stage->due.oldest_s;
        }
        if (region->windowed->len > 0)
            pass_windows(stage, typical, end, &waiting_s);
        stage->aged_s = now_s;
        stage->ages[end] = age_of(stage->due, now_s);
        region->oldest_s[end] = MAX(region->oldest_s[end], now_s - waiting_s);
    }
}
