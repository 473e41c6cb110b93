/* Says why there is no plan: finds one with a constraint waived, and reports the violation. */
#include "orca/federation/planner/internal.h"

static const char *site_name(const Planner *planner, uint32_t site)
{
    return orca_agreements_site(planner->problem.agreements, site)->name;
}

static char *blame_use(const Planner *planner, const Use *use)
{
    const char *site = site_name(planner, use->site);
    const char *peer = site_name(planner, use->peer);

    switch (use->kind) {
    case USE_CORES:
        return g_strdup_printf("it needs %.3g cores at %s, which has %.3g free at this priority",
                               use->amount, site, use->limit);
    case USE_GRANTED:
        return g_strdup_printf("it needs %.3g cores at %s, whose CIP grants %.3g", use->amount,
                               site, use->limit);
    case USE_LENT:
        return g_strdup_printf("it needs %.0f hosts at %s, which can lend %.0f", use->amount, site,
                               use->limit);
    case USE_HOST:
        return g_strdup_printf("it needs %.3g cores on one host at %s, whose hosts have %.3g",
                               use->amount, site, use->limit);
    case USE_LINK:
    case USE_SHARE:
        break;
    }
    return g_strdup_printf("it would send %.3g MB/s from %s to %s, where the %s %.3g MB/s",
                           use->amount / 1e6, site, peer,
                           use->kind == USE_LINK ? "link carries" : "CIP grants", use->limit / 1e6);
}

static char *blame_source(const Planner *planner, const Variant *variant)
{
    const OrcaProblem *problem = &planner->problem;
    const OrcaOrigin *origin = &variant->origin;
    const char *owner = site_name(planner, origin->site);
    const char *home = site_name(planner, problem->home);
    g_autofree char *label = orca_label_format(problem->agreements, origin->site, origin->label);
    OrcaLabel translated;

    if (variant->decisions[0].allowed)
        return g_strdup_printf("%s at %s has less integrity than the inquiry asks for",
                               origin->name, owner);
    if (strcmp(variant->decisions[0].term, "labels") != 0)
        return g_strdup_printf("%s may not read %s at %s (%s)", home, origin->name, owner,
                               variant->decisions[0].term);
    if (!orca_label_translate(problem->agreements, origin->site, origin->label, problem->home,
                              &translated))
        return g_strdup_printf("%s at %s is labelled %s, which has no translation at %s",
                               origin->name, owner, label, home);

    g_autofree char *needed = orca_label_format(problem->agreements, problem->home, translated);
    if (problem->goal.user == NULL)
        return g_strdup_printf("%s at %s needs a user who is cleared for %s", origin->name, owner,
                               needed);
    return g_strdup_printf("user %s is not cleared for %s, which %s at %s needs",
                           problem->goal.user, needed, origin->name, owner);
}

/* The first step at a site that may not read what it is fed; or NULL. */
static char *blame_transit_site(const Planner *planner, const Candidate *candidate)
{
    for (const Candidate *ports = candidate; ports != NULL && ports->input != NULL;
         ports = ports->earlier) {
        char *deeper = blame_transit_site(planner, ports->input);

        if (deeper != NULL)
            return deeper;
    }

    const Producer *producer = candidate->producer;
    if (producer == NULL || producer->processor == NULL ||
        (candidate->readers.bits[producer->location / 64] >> (producer->location % 64) & 1) != 0)
        return NULL;
    return g_strdup_printf("%s would run at %s, which may not read all of its sources",
                           producer->processor->name, site_name(planner, producer->site));
}

static void add_violations(const Planner *planner, const Candidate *result, GPtrArray *violations)
{
    const OrcaGoal *goal = &planner->problem.goal;
    char *reading = result->refused != NULL ? blame_source(planner, result->refused)
                                            : blame_transit_site(planner, result);

    for (uint32_t i = 0; goal->tags[i] != NULL; i++) {
        if ((result->tags >> i & 1) == 0)
            g_ptr_array_add(violations, g_strdup_printf("no way to make %s adds the tag '%s'%s",
                                                        goal->type, goal->tags[i],
                                                        result->tags != 0 ? " to the others" : ""));
    }
    if (reading != NULL)
        g_ptr_array_add(violations, reading);
    if (result->forbidden != NULL)
        g_ptr_array_add(violations, g_strdup_printf("%s may not run %s at %s by the %s model (%s)",
                                                    site_name(planner, planner->problem.home),
                                                    result->forbidden->processor->name,
                                                    site_name(planner, result->forbidden->site),
                                                    orca_model_names[goal->model],
                                                    result->forbidden->run.term));
    if (planner_exceeds(goal->quality, result->quality))
        g_ptr_array_add(violations, g_strdup_printf("its quality would be %.3g, below %.3g",
                                                    result->quality, goal->quality));
    FOR_EACH_IN (const Use, use, result->uses, result->use_count) {
        if (planner_exceeds(use->amount, use->limit)) {
            g_ptr_array_add(violations, blame_use(planner, use));
            break;
        }
    }
    if (planner_exceeds(result->money_per_h, goal->budget_per_h))
        g_ptr_array_add(violations,
                        g_strdup_printf("it would cost %.4g an hour, over the budget of %.4g",
                                        result->money_per_h, goal->budget_per_h));
}

/* NULL if there is no plan even so. */
static char *violations_if_waived(Planner *planner, uint32_t waived)
{
    g_autoptr(GPtrArray) violations = g_ptr_array_new_with_free_func(g_free);

    planner->waived = waived;
    planner->weighs_uses = FALSE;

    const Candidate *result = planner_search(planner);
    if (result == NULL)
        return NULL;
    add_violations(planner, result, violations);
    if (violations->len == 0)
        return g_strdup("the search found no way to fit it within all limits at once");
    g_ptr_array_add(violations, NULL);
    return g_strjoinv(", and ", (char **)violations->pdata);
}

static gboolean any_has_candidates(const GPtrArray *producers)
{
    FOR_EACH (const Producer, producer, producers) {
        if (producer->candidates != NULL && producer->candidates->len > 0)
            return TRUE;
    }
    return FALSE;
}

/* After a pass in which all was waived, and any processor could run anywhere. */
static char *blame_types(const Planner *planner)
{
    const Producer *unfed = NULL;
    uint32_t unfed_port = 0;

    FOR_EACH (const Producer, producer, planner->producers) {
        for (uint32_t port = 0; port < producer->port_count; port++) {
            if (producer->candidates->len > 0 || any_has_candidates(producer->feeders[port]) ||
                (unfed != NULL && producer->feeders[port]->len > 0))
                continue;
            if (unfed == NULL || unfed->feeders[unfed_port]->len > 0) {
                unfed = producer;
                unfed_port = port;
            }
        }
    }
    if (unfed != NULL)
        return g_strdup_printf("%s at %s needs %s, which no known source gives or leads to",
                               unfed->processor->name, site_name(planner, unfed->site),
                               unfed->processor->takes[unfed_port]);
    if (planner->final_producers->len > 0)
        return g_strdup_printf("the processors that lead to %s need more sources than are known",
                               planner->problem.goal.type);
    return g_strdup_printf("no known source or processor gives %s", planner->problem.goal.type);
}

/* The processors are not where this model can use them. */
static char *blame_model(const Planner *planner)
{
    OrcaProblem problem = planner->problem;
    const char *model = orca_model_names[problem.goal.model];

    problem.goal.model = ORCA_MODEL_PLAN;

    g_autoptr(Planner) anywhere = planner_new(&problem);
    anywhere->waived = WAIVE_ALL;

    g_autoptr(OrcaPlan) plan = planner_solve(anywhere);
    if (plan == NULL)
        return blame_types(anywhere);

    for (uint32_t i = plan->count; i-- > 0;) {
        const OrcaPlanStep *step = &plan->steps[i];

        if (step->processor != NULL && step->site != problem.home)
            return g_strdup_printf("it needs processors of other sites, such as %s at %s, where "
                                   "the %s model cannot use them; install them at home, or use "
                                   "the plan model",
                                   step->processor->name, site_name(planner, step->site), model);
    }
    return g_strdup_printf("the %s model cannot place it", model);
}

char *planner_diagnose(Planner *planner)
{
    g_autofree char *all = violations_if_waived(planner, WAIVE_ALL);

    if (all == NULL)
        return blame_model(planner);
    for (uint32_t waiver = 1; waiver < WAIVE_ALL; waiver <<= 1) {
        char *one = violations_if_waived(planner, waiver);

        if (one != NULL)
            return one;
    }
    return g_steal_pointer(&all);
}
