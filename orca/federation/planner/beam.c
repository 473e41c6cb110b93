/* Keeps the candidates that are within their limits, and that no other dominates. */
#include <math.h>

#include "base/quantity.h"
#include "orca/federation/planner/internal.h"

#define ROUNDING 1e-9

gboolean planner_exceeds(double amount, double limit)
{
    return amount > limit * (1 + ROUNDING);
}

double planner_score(const Candidate *candidate)
{
    return candidate->cost + ORCA_SCORE_PER_LATENCY_S * ns_to_seconds(candidate->latency_ns);
}

static int compare_uses(const Use *a, const Use *b)
{
    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    if (a->site != b->site)
        return a->site < b->site ? -1 : 1;
    return (a->peer > b->peer) - (a->peer < b->peer);
}

/* Gives the candidate a list of its own. */
static void add_uses(Candidate *candidate, const Use *more, uint32_t more_count)
{
    Use *sum = g_new(Use, candidate->use_count + more_count);
    uint32_t count = 0;

    for (uint32_t i = 0, j = 0; i < candidate->use_count || j < more_count; count++) {
        int order = i == candidate->use_count ? 1
                    : j == more_count         ? -1
                                              : compare_uses(&candidate->uses[i], &more[j]);

        sum[count] = order <= 0 ? candidate->uses[i++] : more[j++];
        if (order != 0)
            continue;
        sum[count].amount += more[j].amount;
        sum[count].limit = MIN(sum[count].limit, more[j].limit);
        j++;
    }
    candidate->uses = sum;
    candidate->use_count = count;
}

static gboolean is_within_limits(Planner *planner, const Candidate *candidate)
{
    for (uint32_t i = 0; (planner->waived & WAIVE_ROOM) == 0 && i < candidate->use_count; i++) {
        if (planner_exceeds(candidate->uses[i].amount, candidate->uses[i].limit)) {
            planner->contended = TRUE;
            return FALSE;
        }
    }
    return (planner->waived & WAIVE_BUDGET) != 0 ||
           !planner_exceeds(candidate->money_per_h, planner->problem.goal.budget_per_h);
}

static gboolean uses_no_more(const Candidate *a, const Candidate *b)
{
    uint32_t j = 0;

    FOR_EACH_IN (const Use, use, a->uses, a->use_count) {
        while (j < b->use_count && compare_uses(&b->uses[j], use) < 0)
            j++;
        if (j == b->use_count || compare_uses(&b->uses[j], use) != 0 ||
            use->amount > b->uses[j].amount || use->limit < b->uses[j].limit)
            return FALSE;
    }
    return TRUE;
}

static gboolean is_as_unconstrained(const Planner *planner, const Candidate *a, const Candidate *b)
{
    OrcaModel model = planner->problem.goal.model;

    for (uint32_t i = 0; i <= planner->locations->len / 64 && i < MAX_LOCATIONS / 64; i++) {
        if ((b->readers.bits[i] & ~a->readers.bits[i]) != 0)
            return FALSE;
    }

    /* How steps will pack onto lent hosts is not known until they are all there. */
    return !a->lent && !b->lent && a->unsent == b->unsent && a->at_owner == b->at_owner &&
           (a->refused == NULL || b->refused != NULL) && (b->tags & ~a->tags) == 0 &&
           (a->families & ~b->families) == 0 &&
           (!planner->repeats_input_type || (a->sources & ~b->sources) == 0) &&
           (a->owner == b->owner || model == ORCA_MODEL_SHIP || model == ORCA_MODEL_PLAN);
}

/* Whatever can be built on `b` can be built on `a`, and will be no worse. */
static gboolean dominates(const Planner *planner, const Candidate *a, const Candidate *b)
{
    const OrcaGoal *goal = &planner->problem.goal;

    return a->cost <= b->cost && a->latency_ns <= b->latency_ns && a->misplaced <= b->misplaced &&
           a->rate_per_s <= b->rate_per_s &&
           a->rate_per_s * a->tuple_bytes <= b->rate_per_s * b->tuple_bytes &&
           (a->quality >= b->quality || goal->quality <= 0) &&
           (a->money_per_h <= b->money_per_h || isinf(goal->budget_per_h)) &&
           is_as_unconstrained(planner, a, b) && (!planner->weighs_uses || uses_no_more(a, b));
}

static gboolean is_dominated(const Beam *beam, const Candidate *candidate)
{
    for (guint i = 0; i < beam->items->len; i++) {
        if (dominates(beam->planner, beam->items->pdata[i], candidate))
            return TRUE;
    }
    return FALSE;
}

/* A full beam keeps one of those that are alike, however costly: only it may lead to a plan. */
static gboolean is_alike(const Candidate *a, const Candidate *b)
{
    return a->tags == b->tags && a->at_owner == b->at_owner &&
           (a->refused == NULL) == (b->refused == NULL);
}

static gboolean has_alike_before(const Beam *beam, guint end, const Candidate *candidate)
{
    for (guint i = 0; i < end; i++) {
        if (is_alike(beam->items->pdata[i], candidate))
            return TRUE;
    }
    return FALSE;
}

static double used_up(double amount, double limit)
{
    return limit > 0 && amount > 0 ? (amount / limit) * (amount / limit) : 0;
}

/* How much it leaves to the rest of the plan: the less, the higher. */
static double utilization(const Planner *planner, const Candidate *candidate)
{
    const OrcaGoal *goal = &planner->problem.goal;
    double sum = used_up(candidate->money_per_h, goal->budget_per_h);

    if (goal->quality > 0 && candidate->quality >= goal->quality)
        sum += used_up(-log(candidate->quality), -log(goal->quality));
    for (uint32_t i = 0; i < candidate->use_count; i++)
        sum += used_up(candidate->uses[i].amount, candidate->uses[i].limit);
    return sum;
}

static gboolean ranks_before(const Candidate *a, const Candidate *b)
{
    return a->misplaced != b->misplaced ? a->misplaced < b->misplaced : a->rank < b->rank;
}

static gboolean ranks_too_low(const Beam *beam, const Candidate *candidate)
{
    guint count = beam->items->len;

    if (count < beam->planner->width || ranks_before(candidate, beam->items->pdata[count - 1]) ||
        !has_alike_before(beam, count, candidate))
        return FALSE;
    beam->planner->overflowed = TRUE;
    return TRUE;
}

static void insert(Beam *beam, const Candidate *candidate)
{
    GPtrArray *items = beam->items;
    guint index = 0;

    for (guint i = items->len; i-- > 0;) {
        if (dominates(beam->planner, candidate, items->pdata[i]))
            g_ptr_array_remove_index(items, i);
    }
    while (index < items->len && !ranks_before(candidate, items->pdata[index]))
        index++;
    g_ptr_array_insert(items, (int)index, g_memdup2(candidate, sizeof *candidate));

    for (guint i = items->len; items->len > beam->planner->width && i-- > 0;) {
        if (has_alike_before(beam, i, items->pdata[i]) || items->len > 4 * beam->planner->width) {
            g_ptr_array_remove_index(items, i);
            beam->planner->overflowed = TRUE;
        }
    }
}

void planner_offer(Beam *beam, Candidate *candidate, const Use *more, uint32_t more_count)
{
    Planner *planner = beam->planner;
    double shipping_cost =
        beam->away ? ORCA_SCORE_PER_GB * gb_per_h(candidate->rate_per_s * candidate->tuple_bytes)
                   : 0;

    /* Most are turned down here, before the cost of adding up their uses. */
    candidate->rank = planner_score(candidate) + shipping_cost;
    if ((!planner->weighs_uses && is_dominated(beam, candidate)) || ranks_too_low(beam, candidate))
        return;

    add_uses(candidate, more, more_count);
    if (planner->penalty > 0)
        candidate->rank += planner->penalty * utilization(planner, candidate);
    if (is_within_limits(planner, candidate) && !ranks_too_low(beam, candidate) &&
        !(planner->weighs_uses && is_dominated(beam, candidate)))
        insert(beam, candidate);
    else
        g_free(candidate->uses);
}

void planner_free_candidate(void *candidate)
{
    g_free(((Candidate *)candidate)->uses);
    g_free(candidate);
}

Beam planner_beam(Planner *planner, uint32_t site)
{
    return (Beam){planner, site != planner->problem.home,
                  g_ptr_array_new_with_free_func(planner_free_candidate)};
}

GPtrArray *planner_close(Beam *beam)
{
    g_ptr_array_set_free_func(beam->items, NULL);
    g_ptr_array_extend(beam->planner->candidates, beam->items, NULL, NULL);
    return g_steal_pointer(&beam->items);
}
