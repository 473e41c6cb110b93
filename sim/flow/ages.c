/* Follows due times through backlogs and queues, first in, first out.
 *
 * A source's come from its arrivals. A queue keeps marks: the due times that came in at certain
 * positions of its stream, between which they are taken to rise evenly. */
#include <math.h>

#include "sim/flow/state.h"

/* In tuples. A span's ends look just inside it, since due times jump where a source fell silent. */
#define EPSILON 1e-3

static FlowDue due_at(double time_s)
{
    return (FlowDue){time_s, time_s, time_s};
}

static FlowDue due_from_feeds(const FlowStage *stage, double now_s)
{
    FlowDue due = {INFINITY, 0, -INFINITY};
    double rate = 0;

    FOR_EACH (FlowLink, link, stage->feeds) {
        const FlowStage *from = link->use.stage;
        if (link->rate == 0)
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

static FlowDue due_from_marks(FlowStage *stage, double position)
{
    const FlowMark *marks = &g_array_index(stage->marks, FlowMark, 0);

    while (stage->first_mark + 2 < stage->marks->len &&
           marks[stage->first_mark + 1].position <= position)
        stage->first_mark++;

    FlowMark from = marks[stage->first_mark];
    FlowMark to = marks[MIN(stage->first_mark + 1, stage->marks->len - 1)];
    double share = position >= to.position ? 1
                   : position <= from.position
                       ? 0
                       : (position - from.position) / (to.position - from.position);

    if (stage->first_mark > stage->marks->len / 2) {
        g_array_remove_range(stage->marks, 0, stage->first_mark);
        stage->first_mark = 0;
    }
    return (FlowDue){
        between(from.due.oldest_s, to.due.oldest_s, share),
        between(from.due.mean_s, to.due.mean_s, share),
        between(from.due.newest_s, to.due.newest_s, share),
    };
}

static FlowDue due_from_queue(FlowStage *stage, double now_s, double epsilon)
{
    FlowMark mark = {stage->entered, due_from_feeds(stage, now_s)};

    if (!stage->queued) {
        stage->marks->len = 0;
        stage->first_mark = 0;
        return mark.due;
    }
    if (stage->inflow > 0 || stage->marks->len == 0)
        g_array_append_val(stage->marks, mark);

    FlowDue due = due_from_marks(stage, stage->entered - stage->level - stage->parked + epsilon);

    /* Replicas that keep up pass their tuples on at once, unless the whole stage is held back. */
    if (stage->held < 1 - 1e-9 && stage->inflow > 0 && stage->tightest == NULL) {
        due.mean_s = between(mark.due.mean_s, due.mean_s, stage->held);
        due.newest_s = mark.due.newest_s;
    }
    return due;
}

static FlowDue due_from_log(FlowStage *stage, double now_s, double epsilon)
{
    const FlowArrivals *arrivals = &stage->head->arrivals;

    if (!stage->queued)
        return due_at(now_s);
    if (stage->level == 0 && epsilon > 0)
        stage->cursor = *arrivals;

    double arrived = flow_arrivals_total(arrivals, llround(now_s * NS_PER_S));
    double position = arrived - stage->level / stage->log_share + epsilon;
    double due_s = flow_arrivals_due_s(&stage->cursor, arrivals, position);
    return due_at(MIN(now_s, due_s));
}

static FlowAge age_of(FlowDue due, double now_s)
{
    return (FlowAge){
        .oldest_s = MAX(0, now_s - due.oldest_s),
        .mean_s = MAX(0, now_s - due.mean_s),
        .newest_s = MAX(0, now_s - due.newest_s),
    };
}

void flow_age(FlowRegion *region, double now_s, FlowSpanEnd end)
{
    double epsilon = end == FLOW_SPAN_START ? EPSILON : -EPSILON;

    region->oldest_s[end] = 0;
    FOR_EACH (FlowStage, stage, region->stages) {
        if (!region->queued) {
            stage->ages[end] = (FlowAge){0};
            stage->marks->len = 0;
            stage->first_mark = 0;
            continue;
        }
        if (stage->replica == ORCA_NO_INDEX)
            stage->due = due_from_queue(stage, now_s, epsilon);
        else
            stage->due = due_from_log(stage, now_s, epsilon);
        stage->aged_s = now_s;
        stage->ages[end] = age_of(stage->due, now_s);
        if (stage->queued)
            region->oldest_s[end] = MAX(region->oldest_s[end], stage->ages[end].oldest_s);
    }
}
