/* Finds every stage's rate, given what each can do and which queues are empty or full.
 *
 * Arrivals go forward through empty queues, and limits go backward through full ones. One pass each
 * way is exact unless several senders share a limit; then the passes repeat until it holds. */
#include "sim/flow/rates.h"

#include <math.h>

#include "sim/flow/credits.h"
#include "sim/flow/queues.h"
#include "sim/flow/wan.h"

#define MAX_ROUNDS 200
#define RATE_TOLERANCE 1e-10

static void find_bound(FlowStage *stage)
{
    stage->bound = stage->second_bound = stage->aligning != NULL ? 0 : stage->capacity;
    stage->tightest = stage->aligning;
    FOR_EACH (FlowUse, use, stage->uses) {
        if (use->allowed < stage->bound) {
            stage->second_bound = stage->bound;
            stage->bound = use->allowed;
            stage->tightest = use;
        } else if (use->allowed < stage->second_bound) {
            stage->second_bound = use->allowed;
        }
    }
}

static double demand(const FlowUse *use)
{
    const FlowStage *stage = use->stage;
    double bound = stage->tightest == use ? stage->second_bound : stage->bound;

    return fmin(bound, flow_stage_demand(stage));
}

/* Uses of other regions keep the demand that they last had. TRUE while the level still moves. */
static gboolean apply_limit(const FlowRegion *region, FlowLimit *limit)
{
    FOR_EACH (FlowUse, use, limit->uses) {
        if (use->stage->head->job->region == region)
            use->demand = demand(use);
    }

    gboolean moving = FALSE;
    if (limit->uses->len == 1)
        limit->level = limit->capacity / ((FlowUse *)limit->uses->pdata[0])->weight;
    else
        moving = flow_limit_level(limit);

    FOR_EACH (FlowUse, use, limit->uses) {
        if (use->stage->head->job->region == region)
            use->allowed = flow_limit_fair_rate(use);
    }
    return moving;
}

static gboolean pass_backward(const FlowRegion *region)
{
    gboolean moving = FALSE;

    FOR_EACH (FlowLimit, limit, region->limits)
        moving |= apply_limit(region, limit);
    for (guint i = region->stages->len; i-- > 0;) {
        FlowStage *stage = g_ptr_array_index(region->stages, i);
        find_bound(stage);
        if (stage->has_credits) {
            flow_credits_limit(stage);
            continue;
        }
        stage->inlet.capacity = flow_stage_intake(stage, stage->room);
        if (stage->inlet.capacity < INFINITY && stage->inlet.uses->len > 0)
            moving |= apply_limit(region, &stage->inlet);
    }
    return moving;
}

/* Lossy links get what room the others leave. */
static double gather(FlowStage *stage)
{
    double lossless = 0;
    double lossy = 0;

    FOR_EACH (FlowLink, link, stage->feeds) {
        link->rate = link->use.stage->rate * link->use.amount;
        if (link->set_aside != NULL) {
            link->set_aside->per_s =
                link->in_part ? MIN(link->rate, link->use.stage->ahead_rate * link->use.amount)
                              : link->rate;
            link->rate -= link->set_aside->per_s;
        }
        *(link->lossy ? &lossy : &lossless) += link->rate;
    }
    if (lossy == 0)
        return lossless;

    double spare =
        flow_wan_credits(stage) > 0 ? flow_stage_intake(stage, stage->room) - lossless : 0;
    double taken = CLAMP(spare, 0, lossy);
    FOR_EACH (FlowLink, link, stage->feeds) {
        if (link->lossy)
            link->rate *= taken / lossy;
    }
    return lossless + taken;
}

static gboolean pass_forward(const FlowRegion *region)
{
    gboolean moving = FALSE;

    FOR_EACH (FlowStage, stage, region->stages) {
        double before = stage->rate;

        if (stage->head->spec->feed != NULL)
            stage->sent = stage->head->arrivals.per_s * stage->log_share;
        else
            stage->sent = gather(stage);
        stage->inflow = stage->sent * (1 - stage->dead_share);
        stage->rate = fmin(stage->bound, flow_stage_demand(stage));
        if (stage->in_part)
            flow_stage_share_rate(stage);
        moving |= fabs(stage->rate - before) > RATE_TOLERANCE * before;
    }
    return moving;
}

void flow_find_rates(FlowRegion *region)
{
    gboolean limited = region->lossy || region->limits->len > 0;

    FOR_EACH (FlowLimit, limit, region->limits)
        flow_limit_restart(limit);
    FOR_EACH (FlowStage, stage, region->stages) {
        FOR_EACH (FlowUse, use, stage->uses)
            use->allowed = INFINITY;
        flow_limit_restart(&stage->inlet);
        find_bound(stage);
        stage->rate = 0;
    }
    FOR_EACH (FlowStage, stage, region->stages)
        limited |= stage->has_credits ? flow_credits_limit(stage)
                                      : flow_stage_intake(stage, stage->room) < INFINITY;

    pass_forward(region);
    for (int round = 0; limited && round < MAX_ROUNDS; round++) {
        limited = pass_backward(region);
        limited |= pass_forward(region);
    }
    FOR_EACH (FlowStage, stage, region->stages)
        flow_stage_share_rate(stage);
}
