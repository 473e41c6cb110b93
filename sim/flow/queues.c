/* The queues of a stage's replicas. Each gets a fixed share of the input and works at its own
 * pace, so the first to be full holds the senders back while the others may be empty. */
#include "sim/flow/queues.h"

#include <math.h>

/* A level within this share of the room is full, and one beyond it is over-full. */
#define FULL_TOLERANCE 1e-9

/* Rates this close are equal: what is left is the error of finding them. */
#define BALANCE_TOLERANCE 1e-8

double flow_worker_demand(const FlowStage *stage, const FlowWorker *worker)
{
    return *worker->level > 0 ? worker->capacity
                              : MIN(worker->capacity, worker->share * stage->inflow);
}

double flow_stage_demand(const FlowStage *stage)
{
    double sum = 0;

    FOR_EACH_VALUE (FlowWorker, worker, stage->workers)
        sum += flow_worker_demand(stage, worker);
    return sum;
}

/* The x at which the workers' min(ceiling, slope * x) add up to `total`; INFINITY if never. */
static double fill(const FlowStage *stage, double total)
{
    for (double x = -1;;) {
        double left = total;
        double slopes = 0;

        FOR_EACH_VALUE (FlowWorker, worker, stage->workers) {
            if (worker->slope * x < worker->ceiling)
                slopes += worker->slope;
            else
                left -= worker->ceiling;
        }
        if (slopes == 0)
            return INFINITY;
        if (left / slopes <= x)
            return x;
        x = MAX(0, left / slopes);
        if (x == 0)
            return 0;
    }
}

double flow_stage_intake(const FlowStage *stage, double room)
{
    double intake = INFINITY;
    double top_share = 0;

    if (stage->closed)
        return 0;
    if (stage->level < room * (1 - FULL_TOLERANCE))
        return INFINITY;
    FOR_EACH_VALUE (FlowWorker, worker, stage->workers) {
        if (worker->share == 0 || *worker->level < room * (1 - FULL_TOLERANCE))
            continue;
        if (*worker->level > room * (1 + FULL_TOLERANCE))
            return 0;
        intake = MIN(intake, worker->capacity / worker->share);
        top_share = MAX(top_share, worker->share);
    }
    if (top_share == 0)
        return INFINITY;

    /* If the stage is held back, every replica with a queue gets the rate of the full one. */
    if (stage->tightest != NULL) {
        FOR_EACH_VALUE (FlowWorker, worker, stage->workers) {
            worker->slope = *worker->level > 0 ? top_share : MIN(top_share, worker->share);
            worker->ceiling = worker->capacity;
        }
        intake = fmin(intake, fill(stage, stage->bound));
    }
    return intake / (1 - stage->dead_share);
}

void flow_stage_share_rate(FlowStage *stage)
{
    gboolean is_held = stage->tightest != NULL && stage->rate >= stage->bound;

    FOR_EACH_VALUE (FlowWorker, worker, stage->workers) {
        worker->slope = 1;
        worker->rate = worker->ceiling = flow_worker_demand(stage, worker);
    }
    if (!is_held && !stage->in_part)
        return;

    double fair = is_held ? fill(stage, stage->rate) : INFINITY;
    stage->ahead_rate = 0;
    FOR_EACH_VALUE (FlowWorker, worker, stage->workers) {
        worker->rate = MIN(worker->rate, fair);
        stage->ahead_rate += worker->is_ahead ? worker->rate : 0;
    }
}

static double growth_of(double inflow, double rate)
{
    return fabs(inflow - rate) > BALANCE_TOLERANCE * rate ? inflow - rate : 0;
}

void flow_stage_find_growth(FlowStage *stage)
{
    stage->growth = growth_of(stage->inflow, stage->rate);
    stage->queued = stage->level > 0 || stage->offline_level > 0 ||
                    stage->sent * stage->head->unowned.share > 0;
    FOR_EACH_VALUE (FlowWorker, worker, stage->workers) {
        worker->growth = growth_of(worker->share * stage->inflow, worker->rate);
        stage->queued |= worker->growth > 0;
    }
}

double flow_queue_front(const FlowStage *stage, const FlowQueue *queue)
{
    double earlier = queue->level - queue->share * (stage->entered - queue->changed_at);

    if (earlier > 0 && queue->earlier_share > 0)
        return queue->changed_at - earlier / queue->earlier_share;
    return stage->entered - (queue->share > 0 ? queue->level / queue->share : 0);
}

void flow_stage_add_up(FlowStage *stage)
{
    const FlowVertex *head = stage->head;

    stage->level = 0;
    stage->offline_level = head->unowned.level;
    for (uint32_t replica = 0; replica < head->queues->len; replica++) {
        gboolean runs =
            replica < head->unit->parallelism && flow_slot(head->unit, replica)->pe != NULL;

        *(runs ? &stage->level : &stage->offline_level) += flow_queue(head, replica)->level;
    }
}

double flow_stage_remove(FlowStage *stage, double share)
{
    double removed = stage->head->unowned.level * share;

    stage->head->unowned.level *= 1 - share;
    FOR_EACH_VALUE (FlowQueue, queue, stage->head->queues) {
        removed += queue->level * share;
        queue->level *= 1 - share;
    }
    flow_stage_add_up(stage);
    return removed;
}
