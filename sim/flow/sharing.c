/* Processor sharing in the mean field, and max-min fair rations. */
#include "sim/flow/sharing.h"

#include <math.h>

/* Above this many claims, the number of active ones is taken to be normally distributed. */
#define EXACT_CLAIMS 32

#define LEVEL_TOLERANCE 1e-10

void flow_pool_join(FlowPool *pool, FlowClaim *claim, FlowJob *job)
{
    if (pool->claims == NULL)
        pool->claims = g_ptr_array_new();
    *claim = (FlowClaim){.pool = pool, .job = job, .stretch = 1, .fair = 1};
    g_ptr_array_add(pool->claims, claim);
}

void flow_pool_leave(FlowClaim *claim)
{
    if (claim->pool != NULL)
        g_ptr_array_remove(claim->pool->claims, claim);
    claim->pool = NULL;
}

void flow_pool_clear(FlowPool *pool)
{
    g_clear_pointer(&pool->claims, g_ptr_array_unref);
}

static double activity(const FlowClaim *claim)
{
    return MIN(claim->active, 1);
}

/* The mean share of a server that an active claim gets, given `odds` that so many of all `count`
 * are active. Its own part is divided out from the end at which that is stable. */
static double share_when_active(const double *odds, const double *shares, uint32_t count,
                                double active)
{
    double others = 0;
    double share = 0;

    if (active < 0.5) {
        double scale = 1 / (1 - active);
        for (uint32_t busy = 0; busy < count; busy++) {
            others = (odds[busy] - others * active) * scale;
            share += others * shares[busy + 1];
        }
    } else {
        double scale = 1 / active;
        for (uint32_t busy = count; busy > 0; busy--) {
            others = (odds[busy] - others * (1 - active)) * scale;
            share += others * shares[busy];
        }
    }
    return share;
}

static void weigh_exactly(FlowPool *pool)
{
    FlowClaim **claims = (FlowClaim **)pool->claims->pdata;
    uint32_t count = pool->claims->len;
    double odds[EXACT_CLAIMS + 1] = {1};
    double shares[EXACT_CLAIMS + 1] = {1};

    for (uint32_t i = 0; i < count; i++) {
        double active = activity(claims[i]);
        for (uint32_t busy = i + 1; busy > 0; busy--)
            odds[busy] = odds[busy] * (1 - active) + odds[busy - 1] * active;
        odds[0] *= 1 - active;
        shares[i + 1] = i < pool->servers ? 1 : pool->servers / (i + 1.0);
    }
    for (uint32_t i = 0; i < count; i++) {
        if (i > 0 && claims[i]->active == claims[i - 1]->active)
            claims[i]->fair = claims[i - 1]->fair;
        else
            claims[i]->fair = 1 / share_when_active(odds, shares, count, activity(claims[i]));
    }
}

static void weigh_normally(FlowPool *pool)
{
    FlowClaim **claims = (FlowClaim **)pool->claims->pdata;
    double mean = 0;
    double variance = 0;

    for (guint i = 0; i < pool->claims->len; i++) {
        mean += activity(claims[i]);
        variance += activity(claims[i]) * (1 - activity(claims[i]));
    }

    double deviation = sqrt(MAX(variance, 1e-18));
    double excess = (mean - pool->servers) / deviation;
    double waiting = deviation * (excess * erfc(-excess / G_SQRT2) / 2 +
                                  exp(-excess * excess / 2) / sqrt(2 * G_PI));
    double stretch = mean > 2 * waiting || excess > 0 ? mean / (mean - waiting) : 1;

    for (guint i = 0; i < pool->claims->len; i++)
        claims[i]->fair = stretch;
}

void flow_pool_weigh(FlowPool *pool)
{
    if (pool->claims == NULL)
        return;
    if (!flow_pool_is_crowded(pool)) {
        for (guint i = 0; i < pool->claims->len; i++)
            ((FlowClaim *)pool->claims->pdata[i])->fair = 1;
    } else if (pool->claims->len <= EXACT_CLAIMS) {
        weigh_exactly(pool);
    } else {
        weigh_normally(pool);
    }
}

void flow_limit_join(FlowLimit *limit, FlowUse *use)
{
    if (limit->uses == NULL)
        limit->uses = g_ptr_array_new();
    use->limit = limit;
    use->allowed = INFINITY;
    g_ptr_array_add(limit->uses, use);
}

void flow_limit_leave(FlowUse *use)
{
    g_ptr_array_remove(use->limit->uses, use);
}

void flow_limit_clear(FlowLimit *limit)
{
    g_clear_pointer(&limit->uses, g_ptr_array_unref);
}

void flow_limit_restart(FlowLimit *limit)
{
    limit->level = -1;
    limit->last_move = 0;
    limit->pace = 1;
}

/* With capacity to spare, the level is what the hungriest use could have, so that it never jumps.
 */
static double fair_level(const FlowLimit *limit)
{
    FlowUse **uses = (FlowUse **)limit->uses->pdata;
    double level = -1;

    for (;;) {
        double left = limit->capacity;
        double hungry = 0;
        double hungriest = 0;
        double its_weight = 1;

        for (guint i = 0; i < limit->uses->len; i++) {
            double wanted = uses[i]->demand * uses[i]->amount;
            if (uses[i]->amount == 0)
                continue;
            if (wanted > level * uses[i]->weight)
                hungry += uses[i]->weight;
            else
                left -= wanted;
            if (wanted * its_weight >= hungriest * uses[i]->weight) {
                hungriest = wanted;
                its_weight = uses[i]->weight;
            }
        }
        if (hungry == 0)
            return (hungriest + MAX(left, 0)) / its_weight;
        if (left / hungry <= level)
            return level;
        level = left / hungry;
    }
}

/* Demands can depend on the level, through a sender that they share, and then it overshoots. */
gboolean flow_limit_level(FlowLimit *limit)
{
    double fair = fair_level(limit);
    double move = fair - limit->level;

    if (limit->level < 0 || fabs(move) <= LEVEL_TOLERANCE * fair) {
        gboolean first = limit->level < 0;
        limit->level = fair;
        return first;
    }
    if (move * limit->last_move < 0)
        limit->pace *= limit->last_move / (limit->last_move - move);
    else
        limit->pace = MIN(1, limit->pace * 1.25);
    limit->last_move = move;
    limit->level += limit->pace * move;
    return TRUE;
}

double flow_limit_ration(const FlowUse *use)
{
    return use->amount > 0 ? use->limit->level * use->weight / use->amount : INFINITY;
}
