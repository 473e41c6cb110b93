/* Answers a question from the CIPs and the labels, and can say how.
 *
 * A CIP speaks with its first deny that matches, else with its first allow. Of a chain of CIPs, the
 * highest that speaks is heard. Of those heard, a deny beats an allow. If none speaks, any default
 * of "allow" allows. */
#include <math.h>

#include "base/error.h"
#include "orca/federation/cip/internal.h"

typedef struct {
    const OrcaAgreements *agreements;
    const OrcaQuestion *question;
    GPtrArray *reasons; /* or NULL */
} Hearing;

static G_GNUC_PRINTF(2, 3) void note(const Hearing *hearing, const char *format, ...)
{
    va_list arguments;

    if (hearing->reasons == NULL)
        return;
    va_start(arguments, format);
    g_ptr_array_add(hearing->reasons, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

OrcaVerdict agreements_no_limits(void)
{
    return (OrcaVerdict){
        .cores = INFINITY,
        .hosts = INFINITY,
        .bytes_per_s = INFINITY,
        .bytes = INFINITY,
        .priority = INFINITY,
        .credit = INFINITY,
        .quota = INFINITY,
        .quota_organization = ORCA_NO_INDEX,
        .currency = "money",
    };
}

static OrcaVerdict plain_verdict(gboolean allowed, const char *term)
{
    OrcaVerdict verdict = agreements_no_limits();

    verdict.allowed = allowed;
    verdict.term = term;
    return verdict;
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
static const Term *speech(const OrcaAgreements *agreements, const Cip *cip,
                          const OrcaQuestion *question)
{
    const Term *allow = NULL;

    if (!covers(cip, question))
        return NULL;
    AGREEMENTS_EACH (Term, term, cip->terms) {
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

/* What the highest of its superiors that speaks says; or NULL. */
static const Term *speech_above(const OrcaAgreements *agreements, const Cip *cip,
                                const OrcaQuestion *question)
{
    const Term *highest = NULL;

    for (const Cip *above = cip->superior; above != NULL; above = above->superior) {
        const Term *term = speech(agreements, above, question);

        highest = term != NULL ? term : highest;
    }
    return highest;
}

const Term *agreements_obstacle(const OrcaAgreements *agreements, const Cip *cip, const Term *term,
                                const OrcaQuestion *question)
{
    const Term *own = speech(agreements, cip, question);

    if (own == NULL || own != term)
        return own;
    AGREEMENTS_EACH (Cip, other, agreements->cips) {
        const Term *rival = other->superior == NULL ? speech(agreements, other, question) : NULL;

        if (rival != NULL && rival->allows != term->allows &&
            (term->allows || agreements_is_under(cip, other)))
            return rival;
    }
    return NULL;
}

static void tighten(OrcaVerdict *verdict, const OrcaVerdict *grant)
{
    verdict->cores = MIN(verdict->cores, grant->cores);
    verdict->hosts = MIN(verdict->hosts, grant->hosts);
    verdict->bytes_per_s = MIN(verdict->bytes_per_s, grant->bytes_per_s);
    verdict->bytes = MIN(verdict->bytes, grant->bytes);
    verdict->priority = MIN(verdict->priority, grant->priority);
    verdict->credit = MIN(verdict->credit, grant->credit);
    if (grant->quota <= verdict->quota && grant->quota_term != NULL) {
        verdict->quota = grant->quota;
        verdict->quota_term = grant->quota_term;
        verdict->quota_organization = grant->quota_organization;
    }
}

static void bind_by(const Hearing *hearing, const Cip *cip, const Term *term, OrcaVerdict *verdict)
{
    OrcaVerdict grant = term->grant;

    if (!isinf(grant.quota) && hearing->question->ask <= ORCA_ASK_READ) {
        grant.quota_term = term->name;
        for (Words name = cip->grantor_names; grant.quota_organization == ORCA_NO_INDEX; name++) {
            uint32_t index = agreements_find_organization(hearing->agreements, *name);

            if (orca_agreements_is_member(hearing->agreements, index, hearing->question->owner))
                grant.quota_organization = index;
        }
    }
    tighten(verdict, &grant);
}

static void note_speech(const Hearing *hearing, const Cip *cip, const Term *term, const Term *above)
{
    if (hearing->reasons == NULL || !is_between(cip, hearing->question))
        return;
    if (!covers(cip, hearing->question))
        note(hearing, "%s is not in force at this time", cip->name);
    else if (term == NULL)
        note(hearing, "%s has no term about it, and its default is %s", cip->name,
             cip->allows_by_default ? "allow" : "deny");
    else if (above != NULL && above->allows != term->allows)
        note(hearing, "%s (%s:%ld) %s it, but is overruled by its superior %s", term->name,
             term->place.file, term->place.line, term->allows ? "allows" : "denies", above->name);
    else
        note(hearing, "%s (%s:%ld) %s it", term->name, term->place.file, term->place.line,
             term->allows ? "allows" : "denies");
}

static OrcaVerdict by_default(const Hearing *hearing)
{
    const char *term = NULL;

    AGREEMENTS_EACH (Cip, cip, hearing->agreements->cips) {
        if (!covers(cip, hearing->question))
            continue;
        if (cip->allows_by_default && !is_withdrawn(hearing->question, cip, cip->default_name)) {
            note(hearing, "no term speaks, so the default of %s allows it", cip->name);
            return plain_verdict(TRUE, cip->default_name);
        }
        term = term != NULL ? term : cip->default_name;
    }
    if (term != NULL)
        note(hearing, "no term speaks, and what is not allowed is forbidden");
    else
        note(hearing, "no CIP in force has %s as a grantor and %s as a grantee",
             agreements_site_name(hearing->agreements, hearing->question->owner),
             agreements_site_name(hearing->agreements, hearing->question->asker));
    return plain_verdict(FALSE, term != NULL ? term : "no agreement");
}

static OrcaVerdict by_terms(const Hearing *hearing)
{
    OrcaVerdict verdict = agreements_no_limits();
    const Term *deny = NULL;
    const Term *pricing = NULL;
    uint32_t pricing_depth = UINT32_MAX;

    AGREEMENTS_EACH (Cip, cip, hearing->agreements->cips) {
        const Term *term = speech(hearing->agreements, cip, hearing->question);
        const Term *above =
            term != NULL ? speech_above(hearing->agreements, cip, hearing->question) : NULL;

        note_speech(hearing, cip, term, above);
        if (term == NULL)
            continue;
        if (above == NULL && !term->allows && deny == NULL)
            deny = term;
        if (above == NULL && term->allows && verdict.term == NULL)
            verdict.term = term->name;
        if (term->allows)
            bind_by(hearing, cip, term, &verdict);
        if (term->priced && cip->depth < pricing_depth) {
            pricing = term;
            pricing_depth = cip->depth;
        }
    }

    if (deny != NULL && verdict.term != NULL)
        note(hearing, "neither is under the other, so the deny wins");
    if (deny != NULL)
        return plain_verdict(FALSE, deny->name);
    if (verdict.term == NULL)
        return by_default(hearing);
    verdict.allowed = TRUE;
    if (pricing != NULL) {
        verdict.currency = pricing->grant.currency;
        verdict.price_per_gb = pricing->grant.price_per_gb;
        verdict.price_per_core_h = pricing->grant.price_per_core_h;
        verdict.price_per_host_h = pricing->grant.price_per_host_h;
    }
    return verdict;
}

/* A withdrawal takes a grant away, but not the limits that came with it. */
static OrcaVerdict by_agreement(const Hearing *hearing)
{
    const OrcaQuestion *question = hearing->question;

    if (question->owner == question->asker) {
        note(hearing, "a site needs no agreement with itself");
        return plain_verdict(TRUE, "own site");
    }

    OrcaVerdict verdict = by_terms(hearing);
    if (verdict.allowed && question->withdrawn != NULL && question->withdrawn[0] != NULL) {
        OrcaQuestion whole = *question;

        whole.withdrawn = NULL;

        OrcaVerdict before = by_terms(&(Hearing){hearing->agreements, &whole, NULL});
        tighten(&verdict, &before);
    }
    return verdict;
}

static void note_label(const Hearing *hearing, const char *before, uint32_t site, OrcaLabel label)
{
    if (hearing->reasons == NULL)
        return;

    g_autofree char *text = orca_label_format(hearing->agreements, site, label);
    note(hearing, "%s %s at %s", before, text, agreements_site_name(hearing->agreements, site));
}

static gboolean labels_permit(const Hearing *hearing, OrcaLabel label)
{
    const OrcaQuestion *question = hearing->question;
    const char *asker = agreements_site_name(hearing->agreements, question->asker);
    OrcaLabel clearance;

    note_label(hearing, "it is labelled", question->owner, label);
    if (!orca_label_translate(hearing->agreements, question->owner, label, question->asker,
                              &label)) {
        note(hearing, "no mapping gives that label a meaning at %s", asker);
        return FALSE;
    }
    if (question->owner != question->asker)
        note_label(hearing, "which is", question->asker, label);
    if (!question->for_user)
        return TRUE;
    if (!orca_agreements_clearance(hearing->agreements, question->asker, question->user,
                                   &clearance)) {
        note(hearing, "%s has no user '%s'", asker, question->user);
        return FALSE;
    }

    gboolean cleared = orca_label_may_read(clearance, label);
    note_label(hearing, cleared ? "the user is cleared for" : "the user is cleared only for",
               question->asker, clearance);
    return cleared;
}

static OrcaVerdict by_agreement_and_labels(const Hearing *hearing)
{
    OrcaVerdict verdict = by_agreement(hearing);

    if (verdict.allowed && !labels_permit(hearing, hearing->question->origin->label))
        return plain_verdict(FALSE, "labels");
    return verdict;
}

/* Sanitizing never takes a right away, so the best case has been through every sanitizer. */
static OrcaVerdict once_sanitized(const Hearing *hearing, OrcaVerdict refusal)
{
    OrcaOrigin origin = *hearing->question->origin;
    OrcaQuestion question = *hearing->question;
    Hearing again = {hearing->agreements, &question, hearing->reasons};
    g_autoptr(GPtrArray) tools = g_ptr_array_new();
    g_autoptr(GPtrArray) ways = g_ptr_array_new();
    gboolean changes = FALSE;

    agreements_add_tools_for(hearing->agreements, &origin, tools);
    for (Words way = origin.sanitized; way != NULL && *way != NULL; way++)
        g_ptr_array_add(ways, (char *)*way);
    for (guint i = 0; i < tools->len; i++) {
        const Tool *tool = tools->pdata[i];

        if (tool->sanitizes != NULL)
            g_ptr_array_add(ways, (char *)tool->sanitizes);
        if (tool->sanitizes != NULL || tool->relabels) {
            note(hearing, "its owner could put it through %s, and then:", tool->name);
            changes = TRUE;
        }
    }
    if (!changes)
        return refusal;
    g_ptr_array_add(ways, NULL);
    origin.sanitized = (Words)ways->pdata;
    question.origin = &origin;

    OrcaVerdict verdict = by_agreement(&again);
    if (!verdict.allowed || labels_permit(&again, origin.label))
        return verdict;
    for (guint i = 0; i < tools->len; i++) {
        const Tool *tool = tools->pdata[i];

        if (tool->relabels && labels_permit(&again, tool->label))
            return verdict;
    }
    return plain_verdict(FALSE, "labels");
}

OrcaVerdict orca_agreements_explain(const OrcaAgreements *agreements, const OrcaQuestion *question,
                                    GPtrArray *reasons)
{
    Hearing hearing = {agreements, question, reasons};
    const OrcaOrigin *origin = question->origin;

    /* Questions are put together from letters, which may say anything. */
    if (question->owner >= agreements->sites->len || question->asker >= agreements->sites->len ||
        (uint32_t)question->ask > ORCA_ASK_STORE || (uint32_t)question->model >= ORCA_MODEL_COUNT)
        return plain_verdict(FALSE, "no agreement");
    if (question->ask > ORCA_ASK_READ)
        return by_agreement(&hearing);

    ORCA_CHECK(origin != NULL);
    if (origin->site != question->owner || (uint32_t)origin->class > ORCA_CLASS_GLOBAL)
        return plain_verdict(FALSE, "no agreement");

    OrcaVerdict verdict = by_agreement_and_labels(&hearing);
    if (!verdict.allowed && question->ask == ORCA_ASK_DISCOVER)
        return once_sanitized(&hearing, verdict);
    return verdict;
}

OrcaVerdict orca_agreements_decide(const OrcaAgreements *agreements, const OrcaQuestion *question)
{
    return orca_agreements_explain(agreements, question, NULL);
}
