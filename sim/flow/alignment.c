/* The alignment of barriers: tuples that follow a barrier are set aside until the receiver has had
 * a barrier from every sender. They keep their credits meanwhile. */
#include <math.h>

#include "sim/flow/state.h"

/* In tuples. */
#define ROUNDING 1e-6

void flow_alignment_join(FlowLink *link, double share_ahead)
{
    const FlowStage *from = link->use.stage;

    link->share_ahead = share_ahead;
    FOR_EACH (FlowSetAside, known, link->to->set_aside) {
        if (known->sender == from->head && known->replica == from->replica)
            link->set_aside = known;
    }
    if (link->set_aside != NULL)
        return;
    link->set_aside = g_new(FlowSetAside, 1);
    *link->set_aside = (FlowSetAside){.sender = from->head, .replica = from->replica};
    g_ptr_array_add(link->to->set_aside, link->set_aside);
}

static double largest_share(const FlowStage *stage)
{
    double share = 0;

    FOR_EACH_VALUE (FlowQueue, queue, stage->head->queues)
        share = MAX(share, queue->share);
    return share;
}

static double credits_left(const FlowLink *link)
{
    return link->share_ahead * link->credits.window / largest_share(link->to) -
           link->set_aside->tuples;
}

void flow_alignment_block(FlowStage *stage)
{
    stage->aligning = NULL;
    FOR_EACH (FlowLink, link, stage->links) {
        if (link->set_aside != NULL && credits_left(link) <= ROUNDING)
            stage->aligning = &link->use;
    }
}

double flow_alignment_next_change_s(const FlowLink *link)
{
    return link->set_aside != NULL && link->set_aside->per_s > 0
               ? credits_left(link) / link->set_aside->per_s
               : INFINITY;
}

gboolean flow_alignment_integrate(FlowLink *link, double span_s)
{
    if (link->set_aside == NULL || link->set_aside->per_s == 0)
        return FALSE;
    link->set_aside->tuples += link->set_aside->per_s * span_s;
    return credits_left(link) <= ROUNDING;
}

double flow_alignment_tuples(const FlowStage *stage)
{
    double tuples = 0;

    FOR_EACH (FlowSetAside, set_aside, stage->set_aside)
        tuples += set_aside->tuples;
    return tuples;
}

static void count_as_queued(FlowStage *stage, const FlowSetAside *set_aside)
{
    FlowCredits added = {set_aside->sender, set_aside->replica,
                         .queued = set_aside->tuples * largest_share(stage)};

    FOR_EACH_VALUE (FlowCredits, saved, stage->saved_credits) {
        if (saved->sender == added.sender && saved->replica == added.replica) {
            saved->queued += added.queued;
            return;
        }
    }
    g_array_append_val(stage->saved_credits, added);
}

void flow_alignment_end(FlowStage *stage)
{
    if (stage->set_aside->len == 0)
        return;
    flow_region_touch(stage->head->job->region);
    FOR_EACH (FlowSetAside, set_aside, stage->set_aside) {
        FlowMark marks[] = {{stage->entered, set_aside->due[0]},
                            {stage->entered + set_aside->tuples, set_aside->due[1]}};

        if (set_aside->tuples == 0)
            continue;
        g_array_append_vals(stage->marks, marks, G_N_ELEMENTS(marks));
        stage->entered += set_aside->tuples;
        FOR_EACH_VALUE (FlowQueue, queue, stage->head->queues)
            queue->level += set_aside->tuples * queue->share;
        stage->head->unowned.level += set_aside->tuples * stage->head->unowned.share;
        count_as_queued(stage, set_aside);
    }
    g_ptr_array_set_size(stage->set_aside, 0);
    flow_stage_add_up(stage);
}
