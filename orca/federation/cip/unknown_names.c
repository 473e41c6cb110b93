/* Finds the names in a term that stand for nothing at its sites: a typo in a deny lets data out. */
#include "base/suggest.h"
#include "orca/federation/cip/internal.h"

/* What the sites have. Each list is borrowed. */
typedef struct {
    GPtrArray *sources;
    GPtrArray *types;
    GPtrArray *operators;
    GPtrArray *methods;
    GPtrArray *users;
} KnownNames;

static void add_name(GPtrArray *names, const char *name)
{
    if (name != NULL && !g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
        g_ptr_array_add(names, (char *)name);
}

static void add_grantor(const Site *site, KnownNames *known)
{
    FOR_EACH_VALUE (OrcaOrigin, origin, site->origins) {
        add_name(known->sources, origin->name);
        add_name(known->types, origin->type);
    }
    FOR_EACH_VALUE (Processor, processor, site->processors) {
        add_name(known->operators, processor->name);
        add_name(known->methods, processor->sanitizes);
    }
}

static void add_grantee(const OrcaAgreements *agreements, const Cip *cip, uint32_t site,
                        KnownNames *known)
{
    FOR_EACH_VALUE (User, user, agreements_site(agreements, site)->users) {
        for (uint32_t owner = 0; owner < agreements->sites->len; owner++) {
            if (site_set_has(cip->grantors, owner))
                add_name(known->users, orca_agreements_translate(agreements, ORCA_NAME_USER, site,
                                                                 user->name, owner));
        }
    }
}

static void find_unknown(Words patterns, GPtrArray *names, const char *complaint,
                         GPtrArray *unknown)
{
    g_ptr_array_add(names, NULL);
    for (; patterns != NULL && *patterns != NULL; patterns++) {
        gboolean used = strcmp(*patterns, "*") == 0;

        for (guint i = 0; i + 1 < names->len; i++)
            used |= agreements_name_fits(*patterns, names->pdata[i]);
        if (used)
            continue;

        g_autofree char *fix = suggest_fix(*patterns, (Words)names->pdata);
        g_ptr_array_add(unknown, g_strdup_printf("%s '%s'; %s", complaint, *patterns, fix));
    }
}

GPtrArray *agreements_find_unknown_names(const OrcaAgreements *agreements, const Cip *cip,
                                         const Term *term)
{
    g_autoptr(GPtrArray) sources = g_ptr_array_new();
    g_autoptr(GPtrArray) types = g_ptr_array_new();
    g_autoptr(GPtrArray) operators = g_ptr_array_new();
    g_autoptr(GPtrArray) methods = g_ptr_array_new();
    g_autoptr(GPtrArray) users = g_ptr_array_new();
    KnownNames known = {sources, types, operators, methods, users};
    GPtrArray *unknown = g_ptr_array_new_with_free_func(g_free);

    for (uint32_t site = 0; site < agreements->sites->len; site++) {
        if (site_set_has(cip->grantors, site))
            add_grantor(agreements_site(agreements, site), &known);
        if (site_set_has(cip->grantees, site) && term->users != NULL)
            add_grantee(agreements, cip, site, &known);
    }
    find_unknown(term->users, users, "no grantee has a user", unknown);

    /* A site's copy of the agreements need not say what the other sites hold. */
    if (sources->len + operators->len == 0)
        return unknown;
    find_unknown(term->sources, sources, "no grantor has a source", unknown);
    find_unknown(term->types, types, "no grantor has a source of type", unknown);
    find_unknown(term->methods, methods, "no grantor has a processor that sanitizes as", unknown);

    /* Jobs that are offloaded or backed up name kinds of operator, not processors. */
    if ((term->asks & (ASK_BIT(ORCA_ASK_OFFLOAD) | ASK_BIT(ORCA_ASK_BACKUP))) == 0)
        find_unknown(term->operators, operators, "no grantor has a processor", unknown);
    return unknown;
}
