/* Answers a question from the CIPs and the labels, and can explain the answer.
 *
 * A CIP's matching term is its first deny that matches, else its first allow. In a chain of CIPs,
 * the highest matching term overrules those below. Among the rest, a deny beats an allow. If no
 * term matches, any default of "allow" allows. */
#include <math.h>

#include "base/error.h"
#include "base/format.h"
#include "orca/federation/cip/internal.h"

typedef struct {
    const OrcaAgreements *agreements;
    const OrcaQuestion *question;
    GPtrArray *reasons; /* or NULL */
} Evaluation;

static G_GNUC_PRINTF(2, 3) void note(const Evaluation *evaluation, const char *format, ...)
{
    if (evaluation->reasons == NULL)
        return;
    g_ptr_array_add(evaluation->reasons, FORMATTED(format));
}

OrcaDecision agreements_no_limits(void)
{
    return (OrcaDecision){
        .cores = INFINITY,
        .hosts = INFINITY,
        .bytes_per_s = INFINITY,
        .bytes = INFINITY,
        .priority = INFINITY,
        .credit = INFINITY,
        .quota = INFINITY,
        .quota_organization = ORCA_NO_INDEX,
        .currency = "money",
        .exchange_rate = 1,
    };
}

static OrcaDecision plain_decision(gboolean allowed, const char *term)
{
    OrcaDecision decision = agreements_no_limits();

    decision.allowed = allowed;
    decision.term = term;
    return decision;
}

static gboolean is_between(const Cip *cip, const OrcaQuestion *question)
{
    return site_set_has(cip->grantors, question->owner) &&
           site_set_has(cip->grantees, question->asker);
}

static gboolean covers(const Cip *cip, const OrcaQuestion *question)
{
    return is_between(cip, question) && period_has(cip->period, question->now_ns);
}

static gboolean is_withdrawn(const OrcaQuestion *question, const Cip *cip, const char *term)
{
    return agreements_word_index(question->withdrawn, cip->name) != ORCA_NO_INDEX ||
           agreements_word_index(question->withdrawn, term) != ORCA_NO_INDEX;
}

/* Only grants can be withdrawn: putting a deny aside would let a site out of its agreements. */
static const Term *matching_term(const OrcaAgreements *agreements, const Cip *cip,
                                 const OrcaQuestion *question)
{
    const Term *allow = NULL;

    if (!covers(cip, question))
        return NULL;
    FOR_EACH_VALUE (Term, term, cip->terms) {
        if (term->allows && (allow != NULL || is_withdrawn(question, cip, term->name)))
            continue;
        if (!agreements_term_matches(agreements, term, question))
            continue;
        if (!term->allows)
            return term;
        allow = term;
    }
    return allow;
}

/* The matching term of its highest superior that has one; or NULL. */
static const Term *superior_term(const OrcaAgreements *agreements, const Cip *cip,
                                 const OrcaQuestion *question)
{
    const Term *highest = NULL;

    for (const Cip *above = cip->superior; above != NULL; above = above->superior) {
        const Term *term = matching_term(agreements, above, question);

        highest = term != NULL ? term : highest;
    }
    return highest;
}

const Term *agreements_obstacle(const OrcaAgreements *agreements, const Cip *cip, const Term *term,
                                const OrcaQuestion *question)
{
    const Term *own = matching_term(agreements, cip, question);

    if (own == NULL || own != term)
        return own;
    FOR_EACH_VALUE (Cip, other, agreements->cips) {
        const Term *rival =
            other->superior == NULL ? matching_term(agreements, other, question) : NULL;

        if (rival != NULL && rival->allows != term->allows &&
            (term->allows || agreements_is_under(cip, other)))
            return rival;
    }
    return NULL;
}

static void tighten(OrcaDecision *decision, const OrcaDecision *grant)
{
    decision->cores = MIN(decision->cores, grant->cores);
    decision->hosts = MIN(decision->hosts, grant->hosts);
    decision->bytes_per_s = MIN(decision->bytes_per_s, grant->bytes_per_s);
    decision->bytes = MIN(decision->bytes, grant->bytes);
    decision->priority = MIN(decision->priority, grant->priority);
    decision->credit = MIN(decision->credit, grant->credit);
    if (grant->quota <= decision->quota && grant->quota_term != NULL) {
        decision->quota = grant->quota;
        decision->quota_term = grant->quota_term;
        decision->quota_organization = grant->quota_organization;
    }
}

static void apply_limits_of(const Evaluation *evaluation, const Cip *cip, const Term *term,
                            OrcaDecision *decision)
{
    OrcaDecision grant = term->grant;

    if (!isinf(grant.quota) && evaluation->question->ask <= ORCA_ASK_READ) {
        grant.quota_term = term->name;
        for (Words name = cip->grantor_names; grant.quota_organization == ORCA_NO_INDEX; name++) {
            uint32_t index = agreements_find_organization(evaluation->agreements, *name);

            if (orca_agreements_is_member(evaluation->agreements, index,
                                          evaluation->question->owner))
                grant.quota_organization = index;
        }
    }
    tighten(decision, &grant);
}

static void note_term(const Evaluation *evaluation, const Cip *cip, const Term *term,
                      const Term *above)
{
    if (evaluation->reasons == NULL || !is_between(cip, evaluation->question))
        return;
    if (!covers(cip, evaluation->question))
        note(evaluation, "%s is not in force at this time", cip->name);
    else if (term == NULL)
        note(evaluation, "%s has no term about it, and its default is %s", cip->name,
             cip->allows_by_default ? "allow" : "deny");
    else if (above != NULL && above->allows != term->allows)
        note(evaluation, "%s (%s:%ld) %s it, but is overruled by its superior %s", term->name,
             term->location.file, term->location.line, term->allows ? "allows" : "denies",
             above->name);
    else
        note(evaluation, "%s (%s:%ld) %s it", term->name, term->location.file, term->location.line,
             term->allows ? "allows" : "denies");
}

static OrcaDecision by_default(const Evaluation *evaluation)
{
    const char *term = NULL;

    FOR_EACH_VALUE (Cip, cip, evaluation->agreements->cips) {
        if (!covers(cip, evaluation->question))
            continue;
        if (cip->allows_by_default && !is_withdrawn(evaluation->question, cip, cip->default_name)) {
            note(evaluation, "no term speaks, so the default of %s allows it", cip->name);
            return plain_decision(TRUE, cip->default_name);
        }
        term = term != NULL ? term : cip->default_name;
    }
    if (term != NULL)
        note(evaluation, "no term speaks, and what is not allowed is forbidden");
    else
        note(evaluation, "no CIP in force has %s as a grantor and %s as a grantee",
             agreements_site_name(evaluation->agreements, evaluation->question->owner),
             agreements_site_name(evaluation->agreements, evaluation->question->asker));
    return plain_decision(FALSE, term != NULL ? term : "no agreement");
}

static OrcaDecision by_terms(const Evaluation *evaluation)
{
    OrcaDecision decision = agreements_no_limits();
    const Term *deny = NULL;
    const Term *pricing = NULL;
    uint32_t pricing_depth = UINT32_MAX;

    FOR_EACH_VALUE (Cip, cip, evaluation->agreements->cips) {
        const Term *term = matching_term(evaluation->agreements, cip, evaluation->question);
        const Term *above =
            term != NULL ? superior_term(evaluation->agreements, cip, evaluation->question) : NULL;

        note_term(evaluation, cip, term, above);
        if (term == NULL)
            continue;
        if (above == NULL && !term->allows && deny == NULL)
            deny = term;
        if (above == NULL && term->allows && decision.term == NULL)
            decision.term = term->name;
        if (term->allows)
            apply_limits_of(evaluation, cip, term, &decision);
        if (term->priced && cip->depth < pricing_depth) {
            pricing = term;
            pricing_depth = cip->depth;
        }
    }

    if (deny != NULL && decision.term != NULL)
        note(evaluation, "neither is under the other, so the deny wins");
    if (deny != NULL)
        return plain_decision(FALSE, deny->name);
    if (decision.term == NULL)
        return by_default(evaluation);
    decision.allowed = TRUE;
    if (pricing != NULL) {
        decision.currency = pricing->grant.currency;
        decision.exchange_rate = pricing->grant.exchange_rate;
        decision.price_per_gb = pricing->grant.price_per_gb;
        decision.price_per_core_h = pricing->grant.price_per_core_h;
        decision.price_per_host_h = pricing->grant.price_per_host_h;
    }
    return decision;
}

/* A withdrawal takes a grant away, but not the limits that came with it. */
static OrcaDecision by_agreement(const Evaluation *evaluation)
{
    const OrcaQuestion *question = evaluation->question;

    if (question->owner == question->asker) {
        note(evaluation, "a site needs no agreement with itself");
        return plain_decision(TRUE, "own site");
    }

    OrcaDecision decision = by_terms(evaluation);
    if (decision.allowed && question->withdrawn != NULL && question->withdrawn[0] != NULL) {
        OrcaQuestion whole = *question;

        whole.withdrawn = NULL;

        OrcaDecision before = by_terms(&(Evaluation){evaluation->agreements, &whole, NULL});
        tighten(&decision, &before);
    }
    return decision;
}

static void note_label(const Evaluation *evaluation, const char *before, uint32_t site,
                       OrcaLabel label)
{
    if (evaluation->reasons == NULL)
        return;

    g_autofree char *text = orca_label_format(evaluation->agreements, site, label);
    note(evaluation, "%s %s at %s", before, text,
         agreements_site_name(evaluation->agreements, site));
}

static gboolean labels_permit(const Evaluation *evaluation, OrcaLabel label)
{
    const OrcaQuestion *question = evaluation->question;
    const char *asker = agreements_site_name(evaluation->agreements, question->asker);
    OrcaLabel clearance;

    note_label(evaluation, "it is labelled", question->owner, label);
    if (!orca_label_translate(evaluation->agreements, question->owner, label, question->asker,
                              &label)) {
        note(evaluation, "no mapping gives that label a meaning at %s", asker);
        return FALSE;
    }
    if (question->owner != question->asker)
        note_label(evaluation, "which is", question->asker, label);
    if (!question->for_user)
        return TRUE;
    if (!orca_agreements_clearance(evaluation->agreements, question->asker, question->user,
                                   &clearance)) {
        note(evaluation, "%s has no user '%s'", asker, question->user);
        return FALSE;
    }

    gboolean cleared = orca_label_may_read(clearance, label);
    note_label(evaluation, cleared ? "the user is cleared for" : "the user is cleared only for",
               question->asker, clearance);
    return cleared;
}

static OrcaDecision by_agreement_and_labels(const Evaluation *evaluation)
{
    OrcaDecision decision = by_agreement(evaluation);

    if (decision.allowed && !labels_permit(evaluation, evaluation->question->origin->label))
        return plain_decision(FALSE, "labels");
    return decision;
}

/* Sanitizing never takes a right away, so the best case has been through every sanitizer. */
static OrcaDecision once_sanitized(const Evaluation *evaluation, OrcaDecision refusal)
{
    OrcaOrigin origin = *evaluation->question->origin;
    OrcaQuestion question = *evaluation->question;
    Evaluation again = {evaluation->agreements, &question, evaluation->reasons};
    g_autoptr(GPtrArray) processors = g_ptr_array_new();
    g_autoptr(GPtrArray) methods = g_ptr_array_new();
    gboolean changes = FALSE;

    agreements_add_processors_for(evaluation->agreements, &origin, processors);
    for (Words method = origin.sanitized; method != NULL && *method != NULL; method++)
        g_ptr_array_add(methods, (char *)*method);
    FOR_EACH (const Processor, processor, processors) {
        if (processor->sanitizes != NULL)
            g_ptr_array_add(methods, (char *)processor->sanitizes);
        if (processor->sanitizes != NULL || processor->relabels) {
            note(evaluation, "its owner could put it through %s, and then:", processor->name);
            changes = TRUE;
        }
    }
    if (!changes)
        return refusal;
    g_ptr_array_add(methods, NULL);
    origin.sanitized = (Words)methods->pdata;
    question.origin = &origin;

    OrcaDecision decision = by_agreement(&again);
    if (!decision.allowed || labels_permit(&again, origin.label))
        return decision;
    FOR_EACH (const Processor, processor, processors) {
        if (processor->relabels && labels_permit(&again, processor->label))
            return decision;
    }
    return plain_decision(FALSE, "labels");
}

OrcaDecision orca_agreements_explain(const OrcaAgreements *agreements, const OrcaQuestion *question,
                                     GPtrArray *reasons)
{
    Evaluation evaluation = {agreements, question, reasons};
    const OrcaOrigin *origin = question->origin;

    /* Questions are put together from messages, which may say anything. */
    if (question->owner >= agreements->sites->len || question->asker >= agreements->sites->len ||
        (uint32_t)question->ask > ORCA_ASK_STORE || (uint32_t)question->model >= ORCA_MODEL_COUNT)
        return plain_decision(FALSE, "no agreement");
    if (question->ask > ORCA_ASK_READ)
        return by_agreement(&evaluation);

    ORCA_CHECK(origin != NULL);
    if (origin->site != question->owner || (uint32_t)origin->class > ORCA_CLASS_GLOBAL)
        return plain_decision(FALSE, "no agreement");

    OrcaDecision decision = by_agreement_and_labels(&evaluation);
    if (!decision.allowed && question->ask == ORCA_ASK_DISCOVER)
        return once_sanitized(&evaluation, decision);
    return decision;
}

OrcaDecision orca_agreements_decide(const OrcaAgreements *agreements, const OrcaQuestion *question)
{
    return orca_agreements_explain(agreements, question, NULL);
}
