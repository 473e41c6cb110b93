/* Finds terms that disagree, and terms that never count.
 *
 * A term counts if some question matches it and nothing stands in its way. The questions tried are
 * those least likely to match any other term: a name that nobody uses wherever it takes any. */
#include <math.h>

#include "base/format.h"
#include "base/quantity.h"
#include "orca/federation/cip/internal.h"

#define UNUSED_NAME "\x01"

typedef struct {
    const OrcaAgreements *agreements;
    GArray *diagnostics;
    GArray *samples; /* of site numbers: two of each kind that the CIPs tell apart */
    GArray *times;   /* of int64_t: 0, and each at which something changes */
    const Cip *cip;
    const Term *term;
    const Term *obstacle; /* the first that was met */
} Review;

static G_GNUC_PRINTF(4, 5) void report(Review *review, OrcaDiagnosticKind kind, const Term *other,
                                       const char *format, ...)
{
    OrcaDiagnostic diagnostic = {
        .kind = kind,
        .term = review->term->name,
        .other = other != NULL ? other->name : NULL,
        .file = review->term->location.file,
        .line = review->term->location.line,
    };

    diagnostic.text = FORMATTED(format);
    g_array_append_val(review->diagnostics, diagnostic);
}

static GArray *sample_sites(const OrcaAgreements *agreements)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GArray *samples = g_array_new(FALSE, FALSE, sizeof(uint32_t));

    for (uint32_t site = 0; site < agreements->sites->len; site++) {
        GString *kind = g_string_new(NULL);

        FOR_EACH_VALUE (Cip, cip, agreements->cips)
            g_string_append_c(kind, (char)('0' + site_set_has(cip->grantors, site) +
                                           2 * site_set_has(cip->grantees, site)));

        guint count = GPOINTER_TO_UINT(g_hash_table_lookup(seen, kind->str));
        if (count < 2)
            g_array_append_val(samples, site);
        g_hash_table_insert(seen, g_string_free(kind, FALSE), GUINT_TO_POINTER(count + 1));
    }
    return samples;
}

/* For each pattern, a name that fits it and as little else as can be. */
static GStrv examples_of(Words patterns)
{
    GStrv names = g_strdupv((char **)(patterns != NULL ? patterns : (const char *[]){"*", NULL}));

    for (char **name = names; *name != NULL; name++)
        g_strdelimit(*name, "*?", UNUSED_NAME[0]);
    return names;
}

static gboolean counts_for(Review *review, const OrcaQuestion *question)
{
    if (!agreements_term_matches(review->agreements, review->term, question))
        return FALSE;

    const Term *obstacle =
        agreements_obstacle(review->agreements, review->cip, review->term, question);
    if (review->obstacle == NULL)
        review->obstacle = obstacle;
    return obstacle == NULL;
}

/* Sanitized as the term asks, and by every method that a deny yields to, but for `omitted`. */
static gboolean counts_when_sanitized(Review *review, OrcaQuestion question, OrcaOrigin origin,
                                      const char *omitted)
{
    g_autoptr(GPtrArray) methods = g_ptr_array_new();

    FOR_EACH_VALUE (Cip, cip, review->agreements->cips) {
        FOR_EACH_VALUE (Term, term, cip->terms) {
            for (Words method = term->methods; method != NULL && *method != NULL; method++) {
                if ((!term->allows || term == review->term) && g_strcmp0(*method, omitted) != 0)
                    g_ptr_array_add(methods, (char *)*method);
            }
        }
    }
    g_ptr_array_add(methods, NULL);
    origin.sanitized = (Words)methods->pdata;
    question.origin = &origin;
    return counts_for(review, &question);
}

static gboolean counts_in_some_form(Review *review, OrcaQuestion question, OrcaOrigin origin)
{
    const Term *term = review->term;

    question.origin = &origin;
    origin.sanitized = term->allows ? term->methods : NULL;
    if (counts_for(review, &question))
        return TRUE;
    for (Words method = term->methods; !term->allows && method != NULL && *method != NULL;
         method++) {
        if (counts_when_sanitized(review, question, origin, *method))
            return TRUE;
    }
    return counts_when_sanitized(review, question, origin, NULL);
}

static gboolean counts_for_origin(Review *review, OrcaQuestion question, OrcaOrigin origin)
{
    g_auto(GStrv) users = examples_of(review->term->users);

    question.for_user = TRUE;
    for (char **user = users; *user != NULL; user++) {
        question.user = *user;
        for (int kind = 0; kind < 2 * (ORCA_CLASS_GLOBAL + 1); kind++) {
            origin.class = (OrcaClass)(kind / 2);
            origin.stored = kind % 2;
            if (counts_in_some_form(review, question, origin))
                return TRUE;
        }
    }
    return FALSE;
}

static gboolean counts_for_reading(Review *review, OrcaQuestion question)
{
    g_auto(GStrv) types = examples_of(review->term->types);
    g_auto(GStrv) sources = examples_of(review->term->sources);

    question.ask = ORCA_ASK_READ;
    for (char **type = types; *type != NULL; type++) {
        for (char **source = sources; *source != NULL; source++) {
            if (counts_for_origin(review, question,
                                  (OrcaOrigin){question.owner, *source, .type = *type}))
                return TRUE;
        }
    }
    return FALSE;
}

static gboolean counts_for_work(Review *review, OrcaQuestion question)
{
    g_auto(GStrv) operators = examples_of(review->term->operators);

    for (char **name = operators; *name != NULL; name++) {
        question.operator_name = *name;
        for (question.ask = ORCA_ASK_RUN; question.ask <= ORCA_ASK_STORE; question.ask++) {
            for (question.model = ORCA_MODEL_LEND; question.model < ORCA_MODEL_COUNT;
                 question.model++) {
                if (counts_for(review, &question))
                    return TRUE;
            }
        }
    }
    return FALSE;
}

static gboolean ever_counts(Review *review)
{
    review->obstacle = NULL;
    FOR_EACH_VALUE (uint32_t, owner, review->samples) {
        if (!site_set_has(review->cip->grantors, *owner))
            continue;
        FOR_EACH_VALUE (uint32_t, asker, review->samples) {
            if (*owner == *asker || !site_set_has(review->cip->grantees, *asker))
                continue;
            FOR_EACH_VALUE (int64_t, now_ns, review->times) {
                OrcaQuestion question = {.owner = *owner, .asker = *asker, .now_ns = *now_ns};

                if (period_has(review->term->period, *now_ns) &&
                    (counts_for_reading(review, question) || counts_for_work(review, question)))
                    return TRUE;
            }
        }
    }
    return FALSE;
}

static gboolean report_if_dead(Review *review)
{
    const Term *term = review->term;

    if (term->period.from_ns >= term->period.until_ns) {
        report(review, ORCA_DIAGNOSTIC_DEAD, NULL,
               "it is never in force while its CIP is; change from or until");
        return TRUE;
    }
    if (ever_counts(review))
        return FALSE;
    if (review->obstacle != NULL)
        report(review, ORCA_DIAGNOSTIC_DEAD, review->obstacle,
               "all that it %s is decided by other terms, such as %s; narrow those, or remove it",
               term->allows ? "allows" : "denies", review->obstacle->name);
    else if (term->models == 1U << ORCA_MODEL_SHIP)
        report(review, ORCA_DIAGNOSTIC_DEAD, NULL,
               "the ship model runs nothing at another site; use ask=\"read\"");
    else if (agreements_terms_overlap(review->agreements, review->cip, term, review->cip, term))
        return FALSE; /* its users go by other names at home, so no example matched */
    else
        report(review, ORCA_DIAGNOSTIC_DEAD, NULL,
               "its grantor is its only grantee, and needs no agreement with itself; add another");
    return TRUE;
}

static void report_disagreement(Review *review, const Cip *cip, const Term *other)
{
    const char *own = review->term->allows ? "allows" : "denies";
    const char *theirs = other->allows ? "allows" : "denies";

    if (other->allows == review->term->allows ||
        !agreements_terms_overlap(review->agreements, review->cip, review->term, cip, other))
        return;
    if (agreements_is_under(review->cip, cip))
        report(review, ORCA_DIAGNOSTIC_SETTLED, other,
               "some of what it %s, its superior %s %s; the superior wins", own, other->name,
               theirs);
    else if (review->term->allows && !agreements_is_under(cip, review->cip))
        report(review, ORCA_DIAGNOSTIC_CONFLICT, other,
               "some of what it allows, %s denies, and the deny wins; narrow one, or put one CIP "
               "under the other",
               other->name);
}

static void review_term(Review *review)
{
    if (report_if_dead(review))
        return;

    g_autoptr(GPtrArray) unknown =
        agreements_find_unknown_names(review->agreements, review->cip, review->term);
    for (guint i = 0; i < unknown->len; i++)
        report(review, ORCA_DIAGNOSTIC_DEAD, NULL, "%s", (const char *)unknown->pdata[i]);

    FOR_EACH_VALUE (Cip, cip, review->agreements->cips) {
        FOR_EACH_VALUE (Term, other, cip->terms) {
            if (cip != review->cip)
                report_disagreement(review, cip, other);
        }
    }
}

/* A budget is one number, so prices in two kinds of money would be added as if they were one. */
static void review_currency(Review *review, const Term **first)
{
    const OrcaDecision *grant = &review->term->grant;

    if (grant->price_per_gb + grant->price_per_core_h + grant->price_per_host_h == 0 ||
        strcmp(grant->currency, "barter") == 0)
        return;
    if (*first == NULL)
        *first = review->term;
    else if (strcmp(grant->currency, (*first)->grant.currency) != 0 &&
             isnan(orca_agreements_exchange_rate(review->agreements, grant->currency) +
                   orca_agreements_exchange_rate(review->agreements, (*first)->grant.currency)))
        report(review, ORCA_DIAGNOSTIC_CONFLICT, *first,
               "its prices are in %s and those of %s in %s, which cannot be added or compared; "
               "give each a <currency> with its `rate`",
               grant->currency, (*first)->name, (*first)->grant.currency);
}

static void clear_diagnostic(void *diagnostic)
{
    g_free(((OrcaDiagnostic *)diagnostic)->text);
}

GArray *orca_agreements_review(const OrcaAgreements *agreements)
{
    g_autoptr(GArray) samples = sample_sites(agreements);
    g_autoptr(GArray) times = g_array_new(FALSE, FALSE, sizeof(int64_t));
    Review review = {agreements, g_array_new(FALSE, FALSE, sizeof(OrcaDiagnostic)), samples,
                     .times = times};
    const Term *first_in_money = NULL;

    g_array_set_clear_func(review.diagnostics, clear_diagnostic);
    for (int64_t at_ns = 0; at_ns < NEVER_NS;
         at_ns = orca_agreements_next_change_ns(agreements, at_ns))
        g_array_append_val(times, at_ns);
    FOR_EACH_VALUE (Cip, cip, agreements->cips) {
        FOR_EACH_VALUE (Term, term, cip->terms) {
            review.cip = cip;
            review.term = term;
            review_term(&review);
            review_currency(&review, &first_in_money);
        }
    }
    return review.diagnostics;
}
