/* Processor sharing among a finite number of threads (Engset's model), and max-min fair rates. */
#include "sim/flow/sharing.h"

#include <math.h>

/* Above this many claims, they are replaced by equal ones with the same mean and spread. */
#define EXACT_CLAIMS 32

#define LEVEL_TOLERANCE 1e-10

double flow_damping(FlowDamping *damping, double move)
{
    const double recovery = 1.25;

    if (damping->last_move == 0)
        damping->share = 1;
    else if (move * damping->last_move < 0)
        damping->share *= damping->last_move / (damping->last_move - move);
    else
        damping->share = MIN(1, damping->share * recovery);
    damping->last_move = move;
    return damping->share;
}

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

/* Crowding keeps claims active together, so alone each would be active less often. */
static double chance_alone(double active, double stretch)
{
    return active < 1 ? active / (active + (1 - active) * stretch) : 1;
}

/* How much longer the pool stays at `active` claims than it would with a server for each. */
static double slowing(const FlowPool *pool, uint32_t active)
{
    return active > pool->servers ? (double)active / pool->servers : 1;
}

/* The weight of a state is that of independent claims, times the slowing at each count up to its
 * own. A claim's stretch is the weight of the states with it, over that of the same without it.
 * `later[i][k]` sums over the claims from i on, given k active ones before them. */
static void stretch_exactly(FlowPool *pool)
{
    FlowClaim **claims = (FlowClaim **)pool->claims->pdata;
    uint32_t count = pool->claims->len;
    double later[EXACT_CLAIMS + 1][EXACT_CLAIMS + 1];
    double earlier[EXACT_CLAIMS + 1] = {1};
    double chances[EXACT_CLAIMS];

    later[count][0] = 1;
    for (uint32_t active = 1; active <= count; active++)
        later[count][active] = later[count][active - 1] * slowing(pool, active);
    for (uint32_t i = count; i-- > 0;) {
        double chance = chances[i] = chance_alone(claims[i]->active, claims[i]->stretch);
        for (uint32_t active = 0; active <= i; active++)
            later[i][active] =
                (1 - chance) * later[i + 1][active] + chance * later[i + 1][active + 1];
    }

    for (uint32_t i = 0; i < count; i++) {
        double with = 0;
        double without = 0;

        for (uint32_t active = i + 1; active-- > 0;) {
            with += earlier[active] * later[i + 1][active + 1];
            without += earlier[active] * later[i + 1][active];
            earlier[active + 1] += earlier[active] * chances[i];
            earlier[active] *= 1 - chances[i];
        }
        claims[i]->fair = with / without;
    }
}

/* The same for `count` claims that are all alike. */
static double stretch_of_equals(const FlowPool *pool, uint32_t count, double chance)
{
    const double huge = 1e100;
    double odds = chance / MAX(1 - chance, 1e-12);
    double weight = 1;
    double wanting = 0;
    double served = 0;

    for (uint32_t active = 1; active <= count; active++) {
        weight *= odds * slowing(pool, active) * (count - active + 1) / active;
        wanting += weight * active;
        served += weight * MIN(active, pool->servers);
        if (weight > huge) {
            weight /= huge;
            wanting /= huge;
            served /= huge;
        }
    }
    return served > 0 ? wanting / served : 1;
}

static void stretch_as_equals(FlowPool *pool)
{
    FlowClaim **claims = (FlowClaim **)pool->claims->pdata;
    double sum = 0;
    double squares = 0;
    double alone = 0;
    double stretch = 1;

    for (guint i = 0; i < pool->claims->len; i++) {
        double active = MIN(claims[i]->active, 1);
        sum += active;
        squares += active * active;
        alone += active / claims[i]->stretch;
    }
    if (squares > 0) {
        double count = ceil(sum * sum / squares - 1e-9);
        stretch = stretch_of_equals(pool, (uint32_t)count, chance_alone(sum / count, sum / alone));
    }
    for (guint i = 0; i < pool->claims->len; i++)
        claims[i]->fair = stretch;
}

void flow_pool_find_stretches(FlowPool *pool)
{
    if (pool->claims == NULL)
        return;
    if (!flow_pool_is_crowded(pool)) {
        for (guint i = 0; i < pool->claims->len; i++)
            ((FlowClaim *)pool->claims->pdata[i])->fair = 1;
    } else if (pool->claims->len <= EXACT_CLAIMS) {
        stretch_exactly(pool);
    } else {
        stretch_as_equals(pool);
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
    limit->damping = (FlowDamping){0};
}

/* With capacity to spare, the level is what the use with the highest demand could have, so that it
 * never jumps. */
static double fair_level(const FlowLimit *limit)
{
    FlowUse **uses = (FlowUse **)limit->uses->pdata;
    double level = -1;

    for (;;) {
        double left = limit->capacity;
        double unsatisfied = 0;
        double greediest = 0;
        double its_weight = 1;

        for (guint i = 0; i < limit->uses->len; i++) {
            double wanted = uses[i]->demand * uses[i]->amount;
            if (uses[i]->amount == 0)
                continue;
            if (wanted > level * uses[i]->weight)
                unsatisfied += uses[i]->weight;
            else
                left -= wanted;
            if (wanted * its_weight >= greediest * uses[i]->weight) {
                greediest = wanted;
                its_weight = uses[i]->weight;
            }
        }
        if (unsatisfied == 0)
            return (greediest + MAX(left, 0)) / its_weight;
        if (left / unsatisfied <= level)
            return level;
        level = left / unsatisfied;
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
    limit->level += flow_damping(&limit->damping, move) * move;
    return TRUE;
}

double flow_limit_fair_rate(const FlowUse *use)
{
    return use->amount > 0 ? use->limit->level * use->weight / use->amount : INFINITY;
}
