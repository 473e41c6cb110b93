/* Runs as many passes of the search as a problem needs, and writes the best candidate out as a
 * plan. */
#include "base/error.h"
#include "orca/federation/planner/internal.h"

/* Returns its position. `lent_hosts` is its consumer's, if that is on a lent host. */
static uint32_t add_step(GArray *steps, const Candidate *candidate, LentHosts *lent_hosts)
{
    LentHosts own = {0};
    LentHosts *shared = !candidate->lent ? NULL : lent_hosts != NULL ? lent_hosts : &own;
    uint32_t host = shared != NULL ? planner_borrow(shared, candidate) : ORCA_NO_INDEX;
    const Producer *producer = candidate->producer;
    g_autofree const Candidate **inputs = g_new(const Candidate *, producer->port_count);
    g_autofree uint32_t *positions = g_new(uint32_t, producer->port_count);
    const Candidate *ports = candidate;

    for (uint32_t port = producer->port_count; port-- > 0; ports = ports->earlier)
        inputs[port] = ports->input;
    for (uint32_t port = 0; port < producer->port_count; port++)
        positions[port] = add_step(steps, inputs[port], shared);
    g_clear_pointer(&own.loads, g_array_unref);
    for (uint32_t port = 0; port < producer->port_count; port++) {
        g_array_index(steps, OrcaPlanStep, positions[port]).consumer = steps->len;
        g_array_index(steps, OrcaPlanStep, positions[port]).port = port;
    }

    OrcaPlanStep step = {
        .site = producer->site,
        .source = producer->source,
        .processor = producer->processor,
        .consumer = ORCA_NO_INDEX,
        .rate_per_s = candidate->rate_per_s,
        .tuple_bytes = candidate->tuple_bytes,
        .cores = candidate->cores,
        .host = host,
    };
    g_array_append_val(steps, step);
    return steps->len - 1;
}

static OrcaPlan *write_plan(const Candidate *result)
{
    GArray *steps = g_array_new(FALSE, FALSE, sizeof(OrcaPlanStep));
    OrcaPlan *plan = g_new(OrcaPlan, 1);

    *plan = (OrcaPlan){
        .count = add_step(steps, result->input, NULL) + 1,
        .quality = result->quality,
        .label = result->label,
        .price_per_h = result->money_per_h,
        .wan_bytes_per_s = result->wan_bytes_per_s,
        .latency_ns = result->latency_ns,
        .score = planner_score(result),
        .misplaced = result->misplaced,
    };
    plan->steps = (OrcaPlanStep *)(void *)g_array_free(steps, FALSE);
    return plan;
}

static void improve(Planner *planner, OrcaPlan **best)
{
    const Candidate *result = planner_search(planner);

    if (result == NULL)
        return;
    if (*best != NULL &&
        (result->misplaced != (*best)->misplaced ? result->misplaced > (*best)->misplaced
                                                 : planner_score(result) >= (*best)->score))
        return;
    orca_plan_free(*best);
    *best = write_plan(result);
}

/* The score that penalties are measured against: that of the best plan, were there no limits. */
static double typical_score(Planner *planner)
{
    uint32_t waived = planner->waived;

    planner->waived |= WAIVE_ROOM | WAIVE_BUDGET | WAIVE_QUALITY;

    const Candidate *result = planner_search(planner);
    planner->waived = waived;
    return result != NULL ? MAX(planner_score(result), 1e-9) : 0;
}

OrcaPlan *planner_solve(Planner *planner)
{
    static const double penalties[] = {0.03, 0.3, 1000};
    OrcaPlan *best = NULL;

    planner->weighs_uses = FALSE;
    planner->penalty = 0;
    improve(planner, &best);

    /* That was exact, unless a limit ruled out a candidate that had displaced one that fits. */
    if (planner->contended) {
        planner->weighs_uses = TRUE;
        improve(planner, &best);
    }
    if (!planner->overflowed || (best != NULL && !planner->contended))
        return best;

    /* The cheapest candidates all crowd the same sites and links; penalties spread them out. */
    double scale = best != NULL ? best->score : typical_score(planner);
    for (guint i = 0; scale > 0 && i < G_N_ELEMENTS(penalties); i++) {
        planner->penalty = penalties[i] * scale;
        if (best == NULL || penalties[i] < 1)
            improve(planner, &best);
    }
    planner->penalty = 0;
    return best;
}

OrcaPlan *orca_plan(const OrcaProblem *problem, GError **error)
{
    if (g_strv_length((char **)problem->goal.tags) > MAX_TAGS) {
        spyhop_bad_input(error, "the inquiry has over %d tags; ask for fewer", MAX_TAGS);
        return NULL;
    }

    g_autoptr(Planner) planner = planner_new(problem);
    if (planner->locations->len > MAX_LOCATIONS) {
        spyhop_bad_input(error, "over %d sites have processors for it; ask fewer", MAX_LOCATIONS);
        return NULL;
    }

    OrcaPlan *plan = planner_solve(planner);
    if (plan == NULL) {
        g_autofree char *reason = planner_diagnose(planner);

        spyhop_bad_input(error, "%s", reason);
    }
    return plan;
}

void orca_plan_free(OrcaPlan *plan)
{
    if (plan == NULL)
        return;
    g_free(plan->steps);
    g_free(plan);
}
