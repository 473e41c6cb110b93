/* Each site's lattices and users, and the translation of labels between sites. */
#include "base/order.h"
#include "orca/federation/cip/internal.h"

enum {
    MAX_CATEGORIES = 64
};

static gboolean read_names(OrcaAgreements *agreements, const OrcaNode *node, const char *attribute,
                           Words *names, GError **error)
{
    if (!agreements_read_words(agreements, node, attribute, names, error))
        return FALSE;
    for (uint32_t i = 0; (*names)[i] != NULL; i++) {
        if (agreements_word_index(*names, (*names)[i]) != i)
            return orca_node_blame(node, attribute, error, "%s lists '%s' twice; remove one",
                                   attribute, (*names)[i]);
    }
    return TRUE;
}

static gboolean read_lattice(OrcaAgreements *agreements, const OrcaNode *node, Lattice *lattice,
                             GError **error)
{
    if (!read_names(agreements, node, "secrecy", &lattice->secrecy, error) ||
        !read_names(agreements, node, "categories", &lattice->categories, error) ||
        !read_names(agreements, node, "integrity", &lattice->integrity, error))
        return FALSE;

    guint count = g_strv_length((char **)lattice->categories);
    if (count > MAX_CATEGORIES)
        return orca_node_blame(node, "categories", error, "over %d categories; use fewer",
                               MAX_CATEGORIES);

    /* Their order means nothing, so it must not keep two lattices from being equal. */
    if (count > 1)
        qsort((void *)lattice->categories, count, sizeof(char *), compare_texts);
    return TRUE;
}

static const Lattice *share_lattice(OrcaAgreements *agreements, const Lattice *lattice)
{
    FOR_EACH (const Lattice, known, agreements->lattices) {
        if (g_strv_equal(known->secrecy, lattice->secrecy) &&
            g_strv_equal(known->categories, lattice->categories) &&
            g_strv_equal(known->integrity, lattice->integrity))
            return known;
    }

    Lattice *copy = g_memdup2(lattice, sizeof *lattice);
    g_ptr_array_add(agreements->lattices, copy);
    return copy;
}

static gboolean read_user(OrcaAgreements *agreements, uint32_t site, const OrcaNode *node,
                          GError **error)
{
    User user = {.name = agreements_text(agreements, node, "name")};

    if (!orca_require_name(node, "name", error))
        return FALSE;
    if (orca_agreements_clearance(agreements, site, user.name, &user.clearance))
        return orca_node_error(node, error, "site '%s' has two users named '%s'; rename one",
                               agreements_site_name(agreements, site), user.name);
    if (!orca_label_read(agreements, site, node, &user.clearance, error))
        return FALSE;
    g_array_append_val(agreements_site(agreements, site)->users, user);
    return TRUE;
}

gboolean agreements_read_security(OrcaAgreements *agreements, uint32_t site, const OrcaNode *node,
                                  GError **error)
{
    static const char *const public_only[] = {"public", NULL};
    static const char *const any_integrity[] = {"any", NULL};
    static const char *const none[] = {NULL};
    g_autoptr(GPtrArray) securities = agreements_children(node, "security");
    Lattice lattice = {public_only, none, any_integrity};

    if (securities->len > 1)
        return orca_node_error(securities->pdata[1], error,
                               "site '%s' has a second <security>; merge them",
                               agreements_site_name(agreements, site));
    if (securities->len == 1 && !read_lattice(agreements, securities->pdata[0], &lattice, error))
        return FALSE;
    agreements_site(agreements, site)->lattice = share_lattice(agreements, &lattice);

    FOR_EACH_CHILD (user, node, "user") {
        if (!read_user(agreements, site, user, error))
            return FALSE;
    }
    return TRUE;
}

gboolean orca_label_read(const OrcaAgreements *agreements, uint32_t site, const OrcaNode *node,
                         OrcaLabel *label, GError **error)
{
    const Lattice *lattice = agreements_site(agreements, site)->lattice;
    const char *secrecy = orca_node_get(node, "secrecy");
    const char *integrity = orca_node_get(node, "integrity");
    g_auto(GStrv) categories = orca_split_words(orca_node_get(node, "categories"));

    if (secrecy != NULL && !agreements_choose(node, "secrecy", "secrecy level", secrecy,
                                              lattice->secrecy, &label->secrecy, error))
        return FALSE;
    if (integrity != NULL && !agreements_choose(node, "integrity", "integrity level", integrity,
                                                lattice->integrity, &label->integrity, error))
        return FALSE;
    if (categories == NULL)
        return TRUE;

    label->categories = 0;
    for (char **name = categories; *name != NULL; name++) {
        uint32_t index = 0;

        if (!agreements_choose(node, "categories", "category", *name, lattice->categories, &index,
                               error))
            return FALSE;
        label->categories |= UINT64_C(1) << index;
    }
    return TRUE;
}

/* Labels come in messages too, where they may be anything. */
static gboolean fits(const Lattice *lattice, OrcaLabel label)
{
    guint categories = g_strv_length((char **)lattice->categories);

    return label.secrecy < g_strv_length((char **)lattice->secrecy) &&
           label.integrity < g_strv_length((char **)lattice->integrity) &&
           (categories == MAX_CATEGORIES || label.categories >> categories == 0);
}

char *orca_label_format(const OrcaAgreements *agreements, uint32_t site, OrcaLabel label)
{
    const Lattice *lattice = agreements_site(agreements, site)->lattice;

    if (!fits(lattice, label))
        return g_strdup("unknown");

    GString *text = g_string_new(lattice->secrecy[label.secrecy]);
    for (uint32_t i = 0; lattice->categories[i] != NULL; i++) {
        if ((label.categories >> i & 1) != 0)
            g_string_append_printf(text, "+%s", lattice->categories[i]);
    }
    if (label.integrity > 0)
        g_string_append_printf(text, " (integrity %s)", lattice->integrity[label.integrity]);
    return g_string_free(text, FALSE);
}

OrcaLabel orca_label_join(OrcaLabel a, OrcaLabel b)
{
    return (OrcaLabel){MAX(a.secrecy, b.secrecy), MIN(a.integrity, b.integrity),
                       a.categories | b.categories};
}

gboolean orca_label_may_read(OrcaLabel clearance, OrcaLabel label)
{
    return clearance.secrecy >= label.secrecy && (label.categories & ~clearance.categories) == 0;
}

gboolean orca_agreements_clearance(const OrcaAgreements *agreements, uint32_t site,
                                   const char *user, OrcaLabel *clearance)
{
    *clearance = (OrcaLabel){0};
    if (user == NULL)
        return TRUE;
    FOR_EACH_VALUE (User, known, agreements_site(agreements, site)->users) {
        if (strcmp(known->name, user) == 0) {
            *clearance = known->clearance;
            return TRUE;
        }
    }
    return FALSE;
}

/* The position of the level or category that the rule is about; or ORCA_NO_INDEX. */
static uint32_t subject_in(const LabelRule *rule, const Lattice *lattice)
{
    if (rule->secrecy != NULL)
        return agreements_word_index(lattice->secrecy, rule->secrecy);
    if (rule->category != NULL)
        return agreements_word_index(lattice->categories, rule->category);
    return agreements_word_index(lattice->integrity, rule->integrity);
}

static gboolean result_in(const LabelRule *rule, const Lattice *lattice, OrcaLabel *result)
{
    *result = (OrcaLabel){0};
    if (rule->to_secrecy != NULL)
        result->secrecy = agreements_word_index(lattice->secrecy, rule->to_secrecy);
    if (rule->to_integrity != NULL)
        result->integrity = agreements_word_index(lattice->integrity, rule->to_integrity);
    for (Words name = rule->to_categories; name != NULL && *name != NULL; name++) {
        uint32_t index = agreements_word_index(lattice->categories, *name);

        if (index == ORCA_NO_INDEX)
            return FALSE;
        result->categories |= UINT64_C(1) << index;
    }
    return result->secrecy != ORCA_NO_INDEX && result->integrity != ORCA_NO_INDEX;
}

gboolean orca_label_translate(const OrcaAgreements *agreements, uint32_t from, OrcaLabel label,
                              uint32_t to, OrcaLabel *translated)
{
    const Lattice *source = agreements_site(agreements, from)->lattice;
    const Lattice *target = agreements_site(agreements, to)->lattice;
    OrcaLabel untranslated = label; /* what no rule has translated */
    OrcaLabel sum = {0};

    if (!fits(source, label))
        return FALSE;
    FOR_EACH_VALUE (LabelRule, rule, agreements->label_rules) {
        OrcaLabel result;

        if (from == to || !site_set_has(rule->from_sites, from) ||
            !site_set_has(rule->to_sites, to))
            continue;

        uint32_t subject = subject_in(rule, source);
        if (subject == ORCA_NO_INDEX || !result_in(rule, target, &result))
            continue;
        if (rule->secrecy != NULL && subject == label.secrecy && subject > 0)
            untranslated.secrecy = 0;
        else if (rule->category != NULL && (label.categories >> subject & 1) != 0)
            untranslated.categories &= ~(UINT64_C(1) << subject);
        else if (rule->integrity != NULL && subject <= label.integrity)
            untranslated.integrity = 0;
        else
            continue;
        sum.secrecy = MAX(sum.secrecy, result.secrecy);
        sum.integrity = MAX(sum.integrity, result.integrity);
        sum.categories |= result.categories;
    }

    if (source != target && (untranslated.secrecy != 0 || untranslated.categories != 0))
        return FALSE;
    if (source == target)
        sum = (OrcaLabel){MAX(sum.secrecy, untranslated.secrecy),
                          MAX(sum.integrity, untranslated.integrity),
                          sum.categories | untranslated.categories};
    *translated = sum;
    return TRUE;
}

static gboolean check_shape(const LabelRule *rule, const OrcaNode *node, GError **error)
{
    gboolean to_secrecy = rule->to_secrecy != NULL || rule->to_categories != NULL;

    if ((rule->secrecy != NULL) + (rule->category != NULL) + (rule->integrity != NULL) != 1)
        return orca_node_error(node, error,
                               "a <label> is about one thing; give it one of secrecy, category "
                               "and integrity");
    if (rule->integrity != NULL && (to_secrecy || rule->to_integrity == NULL))
        return orca_node_error(node, error,
                               "an integrity level can only become another; give to-integrity "
                               "and nothing else");
    if (rule->integrity == NULL && (!to_secrecy || rule->to_integrity != NULL))
        return orca_node_error(node, error,
                               "<label> must say what it becomes; give to-secrecy, to-categories "
                               "or both, and nothing else");
    return TRUE;
}

static gboolean check_names(const OrcaAgreements *agreements, const LabelRule *rule,
                            const OrcaNode *node, GError **error)
{
    gboolean has_subject = FALSE;
    gboolean has_result = FALSE;
    OrcaLabel result;

    for (uint32_t site = 0; site < agreements->sites->len; site++) {
        const Lattice *lattice = agreements_site(agreements, site)->lattice;
        uint32_t subject = subject_in(rule, lattice);

        if (site_set_has(rule->from_sites, site) && rule->secrecy != NULL && subject == 0)
            return orca_node_error(node, error,
                                   "'%s' is the lowest level of site '%s', which is public "
                                   "everywhere; add a level below it",
                                   rule->secrecy, agreements_site_name(agreements, site));
        has_subject |= site_set_has(rule->from_sites, site) && subject != ORCA_NO_INDEX;
        has_result |= site_set_has(rule->to_sites, site) && result_in(rule, lattice, &result);
    }
    if (!has_subject || !has_result)
        return orca_node_error(node, error,
                               "no site that this mapping goes %s has that level or category; use "
                               "the names in its <security>",
                               has_subject ? "to" : "from");
    return TRUE;
}

gboolean agreements_read_label_rule(OrcaAgreements *agreements, const OrcaNode *node, SiteSet from,
                                    SiteSet to, GError **error)
{
    LabelRule rule = {
        .secrecy = agreements_text(agreements, node, "secrecy"),
        .category = agreements_text(agreements, node, "category"),
        .integrity = agreements_text(agreements, node, "integrity"),
        .to_secrecy = agreements_text(agreements, node, "to-secrecy"),
        .to_integrity = agreements_text(agreements, node, "to-integrity"),
        .from_sites = from,
        .to_sites = to,
    };

    if (!agreements_read_words(agreements, node, "to-categories", &rule.to_categories, error) ||
        !check_shape(&rule, node, error) || !check_names(agreements, &rule, node, error))
        return FALSE;
    g_array_append_val(agreements->label_rules, rule);
    return TRUE;
}
