/* Whether a term is about a question, and whether two terms could be about the same one. */
#include "orca/federation/cip/internal.h"

gboolean agreements_name_fits(const char *pattern, const char *name)
{
    const char *version = strchr(name, '@');

    if (strpbrk(pattern, "*?") == NULL) {
        size_t length = strlen(pattern);

        return strncmp(pattern, name, length) == 0 &&
               (name[length] == '\0' || name + length == version);
    }

    g_autofree char *stem = g_strndup(name, strcspn(name, "@"));
    return g_pattern_match_simple(pattern, name) || g_pattern_match_simple(pattern, stem);
}

static gboolean any_fits(Words patterns, const char *name)
{
    for (Words pattern = patterns; pattern != NULL && *pattern != NULL; pattern++) {
        if (name != NULL && agreements_name_fits(*pattern, name))
            return TRUE;
    }
    return patterns == NULL;
}

static gboolean has_all(Words have, Words needed)
{
    for (; *needed != NULL; needed++) {
        if (agreements_word_index(have, *needed) == ORCA_NO_INDEX)
            return FALSE;
    }
    return TRUE;
}

static gboolean matches_user(const OrcaAgreements *agreements, const Term *term,
                             const OrcaQuestion *question)
{
    if (term->users == NULL)
        return TRUE;

    /* A site may see the advert of what any one of its users could read. */
    if (!question->for_user)
        return term->allows && question->ask == ORCA_ASK_DISCOVER;
    return any_fits(term->users,
                    orca_agreements_translate(agreements, ORCA_NAME_USER, question->asker,
                                              question->user, question->owner));
}

static gboolean matches_origin(const Term *term, const OrcaOrigin *origin)
{
    return (term->classes >> origin->class & 1) != 0 &&
           (term->stored >> (origin->stored ? 1 : 0) & 1) != 0 &&
           any_fits(term->types, origin->type) && any_fits(term->sources, origin->name) &&
           (term->methods == NULL || has_all(origin->sanitized, term->methods) == term->allows);
}

static gboolean matches_operator(const Term *term, const char *name)
{
    if (name != NULL || term->operators == NULL)
        return any_fits(term->operators, name);
    return term->allows || agreements_word_index(term->operators, "*") != ORCA_NO_INDEX;
}

gboolean agreements_term_matches(const OrcaAgreements *agreements, const Term *term,
                                 const OrcaQuestion *question)
{
    OrcaAsk ask = question->ask == ORCA_ASK_DISCOVER ? ORCA_ASK_READ : question->ask;

    if ((term->asks & ASK_BIT(ask)) == 0 || !period_has(term->period, question->now_ns))
        return FALSE;
    if (ask == ORCA_ASK_READ)
        return matches_origin(term, question->origin) && matches_user(agreements, term, question);
    if (ask == ORCA_ASK_RUN && (term->models >> question->model & 1) == 0)
        return FALSE;
    return ask == ORCA_ASK_STORE || matches_operator(term, question->operator_name);
}

static gboolean patterns_overlap(const char *a, const char *b)
{
    size_t a_head = strcspn(a, "*?");
    size_t b_head = strcspn(b, "*?");

    if (a[a_head] != '\0' && b[b_head] != '\0')
        return strncmp(a, b, MIN(a_head, b_head)) == 0;

    /* "Stock" stands for "Stock@2", which "Stock@*" matches. */
    g_autofree char *a_stem = g_strndup(a, strcspn(a, "@"));
    g_autofree char *b_stem = g_strndup(b, strcspn(b, "@"));
    return agreements_name_fits(a, b) || agreements_name_fits(b, a) ||
           (strchr(b, '@') == NULL && agreements_name_fits(a_stem, b)) ||
           (strchr(a, '@') == NULL && agreements_name_fits(b_stem, a));
}

static gboolean lists_overlap(Words a, Words b)
{
    if (a == NULL || b == NULL)
        return TRUE;
    for (; *a != NULL; a++) {
        for (Words other = b; *other != NULL; other++) {
            if (patterns_overlap(*a, *other))
                return TRUE;
        }
    }
    return FALSE;
}

static gboolean parties_overlap(const OrcaAgreements *agreements, const Cip *a, const Cip *b)
{
    uint32_t owners = agreements_count_common(agreements, a->grantors, b->grantors);
    uint32_t askers =
        owners > 0 ? agreements_count_common(agreements, a->grantees, b->grantees) : 0;

    if (owners != 1 || askers != 1)
        return askers > 0;

    /* No CIP is between a site and itself. */
    for (uint32_t site = 0; site < agreements->sites->len; site++) {
        if (site_set_has(a->grantors, site) && site_set_has(b->grantors, site))
            return !site_set_has(a->grantees, site) || !site_set_has(b->grantees, site);
    }
    return FALSE;
}

static gboolean reads_overlap(const Term *a, const Term *b)
{
    const Term *allow = a->allows ? a : b;
    const Term *deny = a->allows ? b : a;

    if (a->allows != b->allows && deny->methods != NULL && has_all(allow->methods, deny->methods))
        return FALSE;
    return (a->classes & b->classes) != 0 && (a->stored & b->stored) != 0 &&
           lists_overlap(a->types, b->types) && lists_overlap(a->sources, b->sources) &&
           lists_overlap(a->users, b->users);
}

gboolean agreements_terms_overlap(const OrcaAgreements *agreements, const Cip *cip_a, const Term *a,
                                  const Cip *cip_b, const Term *b)
{
    uint32_t asks = a->asks & b->asks;

    if (MAX(a->period.from_ns, b->period.from_ns) >= MIN(a->period.until_ns, b->period.until_ns))
        return FALSE;
    if ((a->models & b->models) == 0)
        asks &= ~ASK_BIT(ORCA_ASK_RUN);
    if (!lists_overlap(a->operators, b->operators))
        asks &= ASK_BIT(ORCA_ASK_READ) | ASK_BIT(ORCA_ASK_STORE);
    if (!reads_overlap(a, b))
        asks &= ~ASK_BIT(ORCA_ASK_READ);
    return asks != 0 && parties_overlap(agreements, cip_a, cip_b);
}

gboolean agreements_is_under(const Cip *cip, const Cip *superior)
{
    for (const Cip *above = cip->superior; above != NULL; above = above->superior) {
        if (above == superior)
            return TRUE;
    }
    return FALSE;
}
