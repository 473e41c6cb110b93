/* The alignment of barriers: tuples that follow a barrier are set aside until the receiver has had
 * a barrier from every sender. They keep their credits meanwhile. */
#include "sim/flow/alignment.h"

#include <math.h>

#include "sim/flow/barriers.h"
#include "sim/flow/due_times.h"
#include "sim/flow/queues.h"
#include "sim/flow/region.h"

/* In tuples. */
#define ROUNDING 1e-6

void flow_alignment_join(FlowLink *link, FlowAhead ahead)
{
    FlowStage *from = link->use.stage;

    link->in_part = ahead == FLOW_AHEAD_SOME;
    from->in_part |= link->in_part;
    FOR_EACH (FlowSetAside, known, link->to->set_aside) {
        if (known->sender == from->head && known->replica == from->replica)
            link->set_aside = known;
    }
    if (link->set_aside != NULL)
        return;

    /* A rescale ends the checkpoint first. */
    size_t replicas = from->replica == ORCA_NO_INDEX ? from->head->unit->slots->len : 1;
    link->set_aside = g_malloc0(sizeof(FlowSetAside) + replicas * sizeof(double));
    link->set_aside->sender = from->head;
    link->set_aside->replica = from->replica;
    link->set_aside->replica_count = (uint32_t)replicas;
    g_ptr_array_add(link->to->set_aside, link->set_aside);
}

static double largest_share(const FlowStage *stage)
{
    double share = 0;

    FOR_EACH_VALUE (FlowQueue, queue, stage->head->queues)
        share = MAX(share, queue->share);
    return share;
}

/* What a replica has sent after its barrier; NULL if its tuples are not set aside. */
static double *sent_ahead(const FlowLink *link, const FlowWorker *worker)
{
    if (link->set_aside == NULL || (link->in_part && !worker->is_ahead))
        return NULL;
    return &link->set_aside
                ->by_replica[MIN(worker->pe->replica, link->set_aside->replica_count - 1)];
}

/* The most that one replica can send ahead. Credits that a dead receiver has do not come back. */
static double most_ahead(const FlowLink *link)
{
    const FlowCredits *credits = &link->credits;

    if (link->set_aside == NULL || link->to->closed)
        return 0;
    return credits->window_each * (1 - MIN(1, credits->lost / credits->window)) /
           largest_share(link->to);
}

void flow_alignment_block(FlowStage *stage)
{
    stage->aligning = NULL;
    if (stage->head->job->checkpoint == NULL)
        return;
    FOR_EACH_VALUE (FlowWorker, worker, stage->workers)
        worker->is_blocked |= flow_barrier_distance(stage, worker) == 0;
    FOR_EACH (FlowLink, link, stage->links) {
        double most = most_ahead(link);
        guint spent = 0;

        FOR_EACH_VALUE (FlowWorker, worker, stage->workers) {
            const double *sent = sent_ahead(link, worker);

            if (sent != NULL && *sent >= most - ROUNDING) {
                worker->is_blocked = TRUE;
                spent++;
            }
        }
        if (spent > 0 && spent == stage->workers->len)
            stage->aligning = &link->use;
    }
}

double flow_alignment_next_change_s(const FlowStage *stage)
{
    double soonest_s = INFINITY;

    if (stage->head->job->checkpoint == NULL)
        return INFINITY;
    FOR_EACH_VALUE (FlowWorker, worker, stage->workers) {
        if (worker->rate > 0)
            soonest_s = MIN(soonest_s, flow_barrier_distance(stage, worker) / worker->rate);
    }
    FOR_EACH (FlowLink, link, stage->links) {
        double most = most_ahead(link);

        FOR_EACH_VALUE (FlowWorker, worker, stage->workers) {
            const double *sent = sent_ahead(link, worker);
            double per_s = worker->rate * link->use.amount;

            if (sent != NULL && per_s > 0)
                soonest_s = MIN(soonest_s, MAX(0, most - *sent) / per_s);
        }
    }
    return soonest_s;
}

gboolean flow_alignment_integrate(FlowStage *stage, double span_s)
{
    gboolean waits = FALSE;

    if (stage->head->job->checkpoint == NULL)
        return FALSE;
    FOR_EACH_VALUE (FlowWorker, worker, stage->workers)
        waits |= worker->rate > 0 && flow_barrier_distance(stage, worker) == 0;
    FOR_EACH (FlowLink, link, stage->links) {
        double most = most_ahead(link);

        if (link->set_aside != NULL)
            link->set_aside->tuples += link->set_aside->per_s * span_s;
        FOR_EACH_VALUE (FlowWorker, worker, stage->workers) {
            double *sent = sent_ahead(link, worker);
            double per_s = worker->rate * link->use.amount;

            if (sent != NULL && per_s > 0) {
                *sent += per_s * span_s;
                waits |= *sent >= most - ROUNDING;
            }
        }
    }
    return waits;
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
        flow_add_mark(stage, marks[0]);
        flow_add_mark(stage, marks[1]);
        stage->entered += set_aside->tuples;
        FOR_EACH_VALUE (FlowQueue, queue, stage->head->queues)
            queue->level += set_aside->tuples * queue->share;
        stage->head->unowned.level += set_aside->tuples * stage->head->unowned.share;
        count_as_queued(stage, set_aside);
    }
    g_ptr_array_set_size(stage->set_aside, 0);
    flow_stage_add_up(stage);
}
