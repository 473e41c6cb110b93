/* Reads CIPs and their terms. Whatever would be ignored is refused, so that none fails open. */
#include <math.h>

#include "base/quantity.h"
#include "orca/federation/cip/internal.h"

enum {
    READING = ASK_BIT(ORCA_ASK_READ),
    RUNNING = ASK_BIT(ORCA_ASK_RUN),
    STORING = ASK_BIT(ORCA_ASK_STORE),
    WORKING = RUNNING | ASK_BIT(ORCA_ASK_OFFLOAD) | ASK_BIT(ORCA_ASK_BACKUP),
    ANY_ASK = READING | WORKING | STORING,
};

/* The asks for which an attribute means something, on an <allow> and on a <deny>. */
static const struct {
    const char *name;
    uint32_t allowing;
    uint32_t denying;
} attributes[] = {
    {"name", ANY_ASK, ANY_ASK},
    {"ask", ANY_ASK, ANY_ASK},
    {"from", ANY_ASK, ANY_ASK},
    {"until", ANY_ASK, ANY_ASK},
    {"class", READING, READING},
    {"type", READING, READING},
    {"source", READING, READING},
    {"stored", READING, READING},
    {"users", READING, READING},
    {"sanitized", READING, 0},
    {"unless-sanitized", 0, READING},
    {"models", RUNNING, RUNNING},
    {"operators", WORKING, WORKING},
    {"quota", READING, 0},
    {"bandwidth", READING, 0},
    {"cores", WORKING, 0},
    {"hosts", RUNNING, 0},
    {"priority", READING | WORKING, 0},
    {"space", STORING, 0},
    {"credit", ANY_ASK, 0},
    {"currency", ANY_ASK, 0},
    {"price-per-gb", READING | STORING, 0},
    {"price-per-core-hour", WORKING, 0},
    {"price-per-host-hour", RUNNING, 0},
};

static gboolean check_attributes(const OrcaNode *node, const Term *term, GError **error)
{
    for (guint i = 0; i < node->attributes->len; i++) {
        const char *name = orca_node_attribute(node, i)->name;
        uint32_t asks = 0;

        for (guint j = 0; j < G_N_ELEMENTS(attributes); j++) {
            if (strcmp(attributes[j].name, name) == 0)
                asks = term->allows ? attributes[j].allowing : attributes[j].denying;
        }
        if ((asks & term->asks) == 0)
            return orca_node_blame(node, name, error,
                                   "%s means nothing in <%s ask=\"%s\">; move it to a term of "
                                   "its own, or remove it",
                                   name, node->element, orca_node_get(node, "ask"));
    }
    return TRUE;
}

/* A bit for each of `names`, from `first` on, that is listed; all of them if none is. */
static gboolean read_choices(OrcaAgreements *agreements, const OrcaNode *node,
                             const char *attribute, const char *what, Words names, uint32_t first,
                             uint32_t *bits, GError **error)
{
    Words words = (const char *const[]){"*", NULL};

    if (!agreements_read_words(agreements, node, attribute, &words, error))
        return FALSE;
    for (; *words != NULL; words++) {
        uint32_t index = 0;

        if (strcmp(*words, "*") == 0)
            *bits |= (1U << g_strv_length((char **)names)) - (1U << first);
        else if (agreements_choose(node, attribute, what, *words, names + first, &index, error))
            *bits |= 1U << (first + index);
        else
            return FALSE;
    }
    return TRUE;
}

static gboolean read_period(const OrcaNode *node, Period *period, GError **error)
{
    *period = (Period){0, NEVER_NS};
    if (!orca_read_duration(node, "from", &period->from_ns, error) ||
        !orca_read_duration(node, "until", &period->until_ns, error))
        return FALSE;
    if (period->until_ns <= period->from_ns)
        return orca_node_blame(node, "until", error,
                               "<%s> ends before it begins; make until later than from",
                               node->element);
    return TRUE;
}

static gboolean read_subject(OrcaAgreements *agreements, const OrcaNode *node, Term *term,
                             GError **error)
{
    gboolean stored = FALSE;

    if (!orca_read_flag(node, "stored", &stored, error))
        return FALSE;
    term->stored = orca_node_get(node, "stored") == NULL ? 3 : stored ? 2 : 1;
    return read_choices(agreements, node, "class", "class", orca_class_names, 0, &term->classes,
                        error) &&
           read_choices(agreements, node, "models", "model", orca_model_names, 0, &term->models,
                        error) &&
           agreements_read_words(agreements, node, "type", &term->types, error) &&
           agreements_read_words(agreements, node, "source", &term->sources, error) &&
           agreements_read_words(agreements, node, "users", &term->users, error) &&
           agreements_read_words(agreements, node, "operators", &term->operators, error) &&
           agreements_read_words(agreements, node, term->allows ? "sanitized" : "unless-sanitized",
                                 &term->methods, error);
}

static gboolean read_amount(const OrcaNode *node, const char *name, double *amount, GError **error)
{
    return orca_read_number(node, name, 0, 1e15, amount, error);
}

static gboolean read_grant(OrcaAgreements *agreements, const OrcaNode *node, Term *term,
                           GError **error)
{
    static const char *const pricing[] = {"currency", "price-per-gb", "price-per-core-hour",
                                          "price-per-host-hour"};
    OrcaDecision *grant = &term->grant;

    *grant = agreements_no_limits();
    for (guint i = 0; i < G_N_ELEMENTS(pricing); i++)
        term->priced |= orca_node_get(node, pricing[i]) != NULL;
    if (orca_node_get(node, "currency") != NULL) {
        if (!orca_require_name(node, "currency", error))
            return FALSE;
        grant->currency = agreements_text(agreements, node, "currency");
        if (!isnan(orca_agreements_exchange_rate(agreements, grant->currency)))
            grant->exchange_rate = orca_agreements_exchange_rate(agreements, grant->currency);
    }
    return agreements_read_share(node, "quota", &grant->quota, error) &&
           orca_read_quantity(node, "bandwidth", quantity_parse_bandwidth, &grant->bytes_per_s,
                              error) &&
           orca_read_quantity(node, "space", quantity_parse_bytes, &grant->bytes, error) &&
           orca_read_number(node, "priority", INT32_MIN, INT32_MAX, &grant->priority, error) &&
           read_amount(node, "cores", &grant->cores, error) &&
           read_amount(node, "hosts", &grant->hosts, error) &&
           read_amount(node, "credit", &grant->credit, error) &&
           read_amount(node, "price-per-gb", &grant->price_per_gb, error) &&
           read_amount(node, "price-per-core-hour", &grant->price_per_core_h, error) &&
           read_amount(node, "price-per-host-hour", &grant->price_per_host_h, error);
}

static gboolean check_quota(const OrcaAgreements *agreements, const Cip *cip, const Term *term,
                            const OrcaNode *node, GError **error)
{
    if (isinf(term->grant.quota))
        return TRUE;
    for (Words name = cip->grantor_names; *name != NULL; name++) {
        uint32_t index = agreements_find_organization(agreements, *name);

        if (index == ORCA_NO_INDEX ||
            orca_agreements_organization(agreements, index)->accounting == ORCA_NO_INDEX)
            return orca_node_blame(node, "quota", error,
                                   "grantor '%s' has no Accounting Center to hold a quota; make "
                                   "it an <organization> with accounting=\"SITE\"",
                                   *name);
    }

    /* A stream is counted against one quota, so a second on it would go unenforced. */
    for (const Cip *other = (const Cip *)(void *)agreements->cips->data; other < cip; other++) {
        FOR_EACH_VALUE (Term, rival, other->terms) {
            if (!isinf(rival->grant.quota) &&
                agreements_terms_overlap(agreements, cip, term, other, rival))
                return orca_node_blame(node, "quota", error,
                                       "%s (line %ld) puts a quota on some of the same sources "
                                       "for the same sites; keep one, or narrow them",
                                       rival->name, rival->location.line);
        }
    }
    return TRUE;
}

static gboolean name_term(OrcaAgreements *agreements, const Cip *cip, const OrcaNode *node,
                          Term *term, GError **error)
{
    const char *name = orca_node_get(node, "name");

    if (name != NULL && !orca_require_name(node, "name", error))
        return FALSE;
    term->name = agreements_keep(
        agreements,
        name != NULL ? g_strdup_printf("%s/%s", cip->name, name)
                     : g_strdup_printf("%s/%s-%u", cip->name, node->element, cip->terms->len + 1));

    gboolean taken = strcmp(term->name, cip->default_name) == 0;
    FOR_EACH_VALUE (Term, other, cip->terms)
        taken |= strcmp(other->name, term->name) == 0;
    if (taken)
        return orca_node_error(node, error, "the name '%s' is taken; choose another", term->name);
    return TRUE;
}

static gboolean read_term(OrcaAgreements *agreements, Cip *cip, const OrcaNode *node,
                          GError **error)
{
    Term term = {.location = {node->file, node->line}, .allows = orca_node_is(node, "allow")};

    if (!term.allows && !orca_node_is(node, "deny"))
        return orca_node_error(node, error, "<cip> has no element <%s>; use <allow> or <deny>",
                               node->element);
    if (!name_term(agreements, cip, node, &term, error) || !orca_require(node, "ask", error) ||
        !read_choices(agreements, node, "ask", "ask", orca_ask_names, ORCA_ASK_READ, &term.asks,
                      error) ||
        !check_attributes(node, &term, error) || !read_period(node, &term.period, error) ||
        !read_subject(agreements, node, &term, error) ||
        !read_grant(agreements, node, &term, error))
        return FALSE;
    term.period.from_ns = MAX(term.period.from_ns, cip->period.from_ns);
    term.period.until_ns = MIN(term.period.until_ns, cip->period.until_ns);
    if (!check_quota(agreements, cip, &term, node, error))
        return FALSE;
    g_array_append_val(cip->terms, term);
    return TRUE;
}

static const Cip *find_cip(const OrcaAgreements *agreements, const char *name)
{
    FOR_EACH_VALUE (Cip, cip, agreements->cips) {
        if (strcmp(cip->name, name) == 0)
            return cip;
    }
    return NULL;
}

static gboolean read_cip(OrcaAgreements *agreements, const OrcaNode *node, GError **error)
{
    Cip read = {.name = agreements_text(agreements, node, "name"),
                .location = {node->file, node->line}};

    if (!orca_require_name(node, "name", error) || !orca_require(node, "grantor", error) ||
        !orca_require(node, "grantee", error) ||
        !agreements_read_words(agreements, node, "grantor", &read.grantor_names, error) ||
        !agreements_read_party(agreements, node, "grantor", &read.grantors, error) ||
        !agreements_read_party(agreements, node, "grantee", &read.grantees, error) ||
        !orca_read_either(node, "default", "deny", "allow", &read.allows_by_default, error) ||
        !read_period(node, &read.period, error))
        return FALSE;
    if (find_cip(agreements, read.name) != NULL)
        return orca_node_error(node, error, "two CIPs are named '%s'; rename one", read.name);
    read.default_name = agreements_keep(agreements, g_strconcat(read.name, "/default", NULL));
    read.terms = g_array_new(FALSE, TRUE, sizeof(Term));
    g_array_append_val(agreements->cips, read);

    Cip *cip = &g_array_index(agreements->cips, Cip, agreements->cips->len - 1);
    for (guint i = 0; i < node->children->len; i++) {
        if (!read_term(agreements, cip, node->children->pdata[i], error))
            return FALSE;
    }
    return TRUE;
}

static gboolean read_superior(OrcaAgreements *agreements, Cip *cip, const OrcaNode *node,
                              GError **error)
{
    const char *name = orca_node_get(node, "under");

    if (name == NULL)
        return TRUE;

    const Cip *superior = find_cip(agreements, name);
    if (superior == NULL) {
        g_autoptr(GPtrArray) names = g_ptr_array_new();

        FOR_EACH_VALUE (Cip, other, agreements->cips)
            g_ptr_array_add(names, (char *)other->name);
        g_ptr_array_add(names, NULL);
        return orca_node_unknown(node, "under", "CIP", name, (Words)names->pdata, error);
    }
    if (superior == cip || agreements_is_under(superior, cip))
        return orca_node_blame(node, "under", error,
                               "CIP '%s' would be under itself; break the cycle", cip->name);
    if (agreements_count_common(agreements, cip->grantors, superior->grantors) == 0 ||
        agreements_count_common(agreements, cip->grantees, superior->grantees) == 0)
        return orca_node_blame(node, "under", error,
                               "'%s' could never bind '%s'; give them a grantor and a grantee in "
                               "common, as with grantee=\"*\"",
                               name, cip->name);
    cip->superior = superior;
    return TRUE;
}

gboolean agreements_read_cips(OrcaAgreements *agreements, const OrcaNode *scenario, GError **error)
{
    g_autoptr(GPtrArray) nodes = agreements_children(scenario, "cip");
    gboolean good = TRUE;

    for (guint i = 0; good && i < nodes->len; i++)
        good = read_cip(agreements, nodes->pdata[i], error);
    for (guint i = 0; good && i < nodes->len; i++)
        good = read_superior(agreements, &g_array_index(agreements->cips, Cip, i), nodes->pdata[i],
                             error);
    FOR_EACH_VALUE (Cip, cip, agreements->cips) {
        for (const Cip *above = cip->superior; above != NULL; above = above->superior)
            cip->depth++;
    }
    return good;
}

static int64_t sooner_change_ns(Period period, int64_t now_ns, int64_t soonest_ns)
{
    int64_t change_ns = period.from_ns > now_ns ? period.from_ns : period.until_ns;

    return change_ns > now_ns && period.from_ns < period.until_ns ? MIN(change_ns, soonest_ns)
                                                                  : soonest_ns;
}

int64_t orca_agreements_next_change_ns(const OrcaAgreements *agreements, int64_t now_ns)
{
    int64_t soonest_ns = NEVER_NS;

    FOR_EACH_VALUE (Cip, cip, agreements->cips) {
        soonest_ns = sooner_change_ns(cip->period, now_ns, soonest_ns);
        FOR_EACH_VALUE (Term, term, cip->terms)
            soonest_ns = sooner_change_ns(term->period, now_ns, soonest_ns);
    }
    return soonest_ns;
}

gboolean orca_agreements_grants_by(const OrcaAgreements *agreements, uint32_t site,
                                   const char *name)
{
    FOR_EACH_VALUE (Cip, cip, agreements->cips) {
        if (!site_set_has(cip->grantors, site))
            continue;
        if (strcmp(cip->name, name) == 0 || strcmp(cip->default_name, name) == 0)
            return TRUE;
        FOR_EACH_VALUE (Term, term, cip->terms) {
            if (strcmp(term->name, name) == 0)
                return TRUE;
        }
    }
    return FALSE;
}
