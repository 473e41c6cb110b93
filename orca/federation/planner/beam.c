/* Keeps the drafts that are within their limits, and that no other beats in every respect. */
#include <math.h>

#include "base/quantity.h"
#include "orca/federation/planner/internal.h"

#define ROUNDING 1e-9

gboolean planner_exceeds(double amount, double limit)
{
    return amount > limit * (1 + ROUNDING);
}

double planner_score(const Draft *draft)
{
    return draft->cost + ORCA_SCORE_PER_LATENCY_S * ns_to_seconds(draft->latency_ns);
}

static int compare_uses(const Use *a, const Use *b)
{
    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    if (a->site != b->site)
        return a->site < b->site ? -1 : 1;
    return (a->peer > b->peer) - (a->peer < b->peer);
}

/* Gives the draft a list of its own. */
static void add_uses(Draft *draft, const Use *more, uint32_t more_count)
{
    Use *sum = g_new(Use, draft->use_count + more_count);
    uint32_t count = 0;

    for (uint32_t i = 0, j = 0; i < draft->use_count || j < more_count; count++) {
        int order = i == draft->use_count ? 1
                    : j == more_count     ? -1
                                          : compare_uses(&draft->uses[i], &more[j]);

        sum[count] = order <= 0 ? draft->uses[i++] : more[j++];
        if (order != 0)
            continue;
        sum[count].amount += more[j].amount;
        sum[count].limit = MIN(sum[count].limit, more[j].limit);
        j++;
    }
    draft->uses = sum;
    draft->use_count = count;
}

static gboolean is_within_limits(Planner *planner, const Draft *draft)
{
    for (uint32_t i = 0; (planner->waived & WAIVE_ROOM) == 0 && i < draft->use_count; i++) {
        if (planner_exceeds(draft->uses[i].amount, draft->uses[i].limit)) {
            planner->contended = TRUE;
            return FALSE;
        }
    }
    return (planner->waived & WAIVE_BUDGET) != 0 ||
           !planner_exceeds(draft->money_per_h, planner->problem.wish.budget_per_h);
}

static gboolean uses_no_more(const Draft *a, const Draft *b)
{
    uint32_t j = 0;

    for (const Use *use = a->uses; use != NULL && use < a->uses + a->use_count; use++) {
        while (j < b->use_count && compare_uses(&b->uses[j], use) < 0)
            j++;
        if (j == b->use_count || compare_uses(&b->uses[j], use) != 0 ||
            use->amount > b->uses[j].amount || use->limit < b->uses[j].limit)
            return FALSE;
    }
    return TRUE;
}

static gboolean is_as_free(const Planner *planner, const Draft *a, const Draft *b)
{
    OrcaModel model = planner->problem.wish.model;

    for (uint32_t i = 0; i <= planner->places->len / 64 && i < MOST_PLACES / 64; i++) {
        if ((b->readers.bits[i] & ~a->readers.bits[i]) != 0)
            return FALSE;
    }

    /* How steps will pack onto lent hosts is not known until they are all there. */
    return !a->lent && !b->lent && a->fresh == b->fresh && a->pure == b->pure &&
           (a->refused == NULL || b->refused != NULL) && (b->tags & ~a->tags) == 0 &&
           (a->families & ~b->families) == 0 &&
           (!planner->has_twins || (a->listings & ~b->listings) == 0) &&
           (a->owner == b->owner || model == ORCA_MODEL_SHIP || model == ORCA_MODEL_PLAN);
}

/* Whatever can be built on `b` can be built on `a`, and will be no worse. */
static gboolean beats(const Planner *planner, const Draft *a, const Draft *b)
{
    const OrcaWish *wish = &planner->problem.wish;

    return a->cost <= b->cost && a->latency_ns <= b->latency_ns && a->strays <= b->strays &&
           a->rate_per_s <= b->rate_per_s &&
           a->rate_per_s * a->tuple_bytes <= b->rate_per_s * b->tuple_bytes &&
           (a->quality >= b->quality || wish->quality <= 0) &&
           (a->money_per_h <= b->money_per_h || isinf(wish->budget_per_h)) &&
           is_as_free(planner, a, b) && (!planner->weighs_uses || uses_no_more(a, b));
}

static gboolean is_beaten(const Beam *beam, const Draft *draft)
{
    for (guint i = 0; i < beam->items->len; i++) {
        if (beats(beam->planner, beam->items->pdata[i], draft))
            return TRUE;
    }
    return FALSE;
}

/* A full beam keeps its last of each sort, however dear: only that one may lead to a plan. */
static gboolean is_same_sort(const Draft *a, const Draft *b)
{
    return a->tags == b->tags && a->pure == b->pure && (a->refused == NULL) == (b->refused == NULL);
}

static gboolean has_sort_before(const Beam *beam, guint end, const Draft *draft)
{
    for (guint i = 0; i < end; i++) {
        if (is_same_sort(beam->items->pdata[i], draft))
            return TRUE;
    }
    return FALSE;
}

static double used_up(double amount, double limit)
{
    return limit > 0 && amount > 0 ? (amount / limit) * (amount / limit) : 0;
}

/* How much it leaves to the rest of the plan: the less, the higher. */
static double strain(const Planner *planner, const Draft *draft)
{
    const OrcaWish *wish = &planner->problem.wish;
    double sum = used_up(draft->money_per_h, wish->budget_per_h);

    if (wish->quality > 0 && draft->quality >= wish->quality)
        sum += used_up(-log(draft->quality), -log(wish->quality));
    for (uint32_t i = 0; i < draft->use_count; i++)
        sum += used_up(draft->uses[i].amount, draft->uses[i].limit);
    return sum;
}

static gboolean ranks_before(const Draft *a, const Draft *b)
{
    return a->strays != b->strays ? a->strays < b->strays : a->rank < b->rank;
}

static gboolean is_crowded_out(const Beam *beam, const Draft *draft)
{
    guint count = beam->items->len;

    if (count < beam->planner->width || ranks_before(draft, beam->items->pdata[count - 1]) ||
        !has_sort_before(beam, count, draft))
        return FALSE;
    beam->planner->overflowed = TRUE;
    return TRUE;
}

static void insert(Beam *beam, const Draft *draft)
{
    GPtrArray *items = beam->items;
    guint place = 0;

    for (guint i = items->len; i-- > 0;) {
        if (beats(beam->planner, draft, items->pdata[i]))
            g_ptr_array_remove_index(items, i);
    }
    while (place < items->len && !ranks_before(draft, items->pdata[place]))
        place++;
    g_ptr_array_insert(items, (int)place, g_memdup2(draft, sizeof *draft));

    for (guint i = items->len; items->len > beam->planner->width && i-- > 0;) {
        if (has_sort_before(beam, i, items->pdata[i]) || items->len > 4 * beam->planner->width) {
            g_ptr_array_remove_index(items, i);
            beam->planner->overflowed = TRUE;
        }
    }
}

void planner_offer(Beam *beam, Draft *draft, const Use *more, uint32_t more_count)
{
    Planner *planner = beam->planner;
    double way_home =
        beam->away ? ORCA_SCORE_PER_GB * gb_per_h(draft->rate_per_s * draft->tuple_bytes) : 0;

    /* Most are turned down here, before the cost of adding up their uses. */
    draft->rank = planner_score(draft) + way_home;
    if ((!planner->weighs_uses && is_beaten(beam, draft)) || is_crowded_out(beam, draft))
        return;

    add_uses(draft, more, more_count);
    if (planner->toll > 0)
        draft->rank += planner->toll * strain(planner, draft);
    if (is_within_limits(planner, draft) && !is_crowded_out(beam, draft) &&
        !(planner->weighs_uses && is_beaten(beam, draft)))
        insert(beam, draft);
    else
        g_free(draft->uses);
}

void planner_free_draft(void *draft)
{
    g_free(((Draft *)draft)->uses);
    g_free(draft);
}

Beam planner_beam(Planner *planner, uint32_t site)
{
    return (Beam){planner, site != planner->problem.home,
                  g_ptr_array_new_with_free_func(planner_free_draft)};
}

GPtrArray *planner_close(Beam *beam)
{
    g_ptr_array_set_free_func(beam->items, NULL);
    g_ptr_array_extend(beam->planner->drafts, beam->items, NULL, NULL);
    return g_steal_pointer(&beam->items);
}
