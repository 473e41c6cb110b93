/* Finds the names in a term that stand for nothing at its sites: a slip in a deny lets data out. */
#include "base/suggest.h"
#include "orca/federation/cip/internal.h"

/* What the sites have. Each list is borrowed. */
typedef struct {
    GPtrArray *sources;
    GPtrArray *types;
    GPtrArray *operators;
    GPtrArray *ways;
    GPtrArray *users;
} Stock;

static void add_name(GPtrArray *names, const char *name)
{
    if (name != NULL && !g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
        g_ptr_array_add(names, (char *)name);
}

static void add_grantor(const Site *site, Stock *stock)
{
    AGREEMENTS_EACH (OrcaOrigin, origin, site->origins) {
        add_name(stock->sources, origin->name);
        add_name(stock->types, origin->type);
    }
    AGREEMENTS_EACH (Tool, tool, site->tools) {
        add_name(stock->operators, tool->name);
        add_name(stock->ways, tool->sanitizes);
    }
}

static void add_grantee(const OrcaAgreements *agreements, const Cip *cip, uint32_t site,
                        Stock *stock)
{
    AGREEMENTS_EACH (User, user, agreements_site(agreements, site)->users) {
        for (uint32_t owner = 0; owner < agreements->sites->len; owner++) {
            if (site_set_has(cip->grantors, owner))
                add_name(stock->users, orca_agreements_translate(agreements, ORCA_NAME_USER, site,
                                                                 user->name, owner));
        }
    }
}

static void find_idle(Words patterns, GPtrArray *names, const char *lack, GPtrArray *idle)
{
    g_ptr_array_add(names, NULL);
    for (; patterns != NULL && *patterns != NULL; patterns++) {
        gboolean used = strcmp(*patterns, "*") == 0;

        for (guint i = 0; i + 1 < names->len; i++)
            used |= agreements_name_fits(*patterns, names->pdata[i]);
        if (used)
            continue;

        g_autofree char *fix = suggest_fix(*patterns, (Words)names->pdata);
        g_ptr_array_add(idle, g_strdup_printf("%s '%s'; %s", lack, *patterns, fix));
    }
}

GPtrArray *agreements_find_idle_names(const OrcaAgreements *agreements, const Cip *cip,
                                      const Term *term)
{
    g_autoptr(GPtrArray) sources = g_ptr_array_new();
    g_autoptr(GPtrArray) types = g_ptr_array_new();
    g_autoptr(GPtrArray) operators = g_ptr_array_new();
    g_autoptr(GPtrArray) ways = g_ptr_array_new();
    g_autoptr(GPtrArray) users = g_ptr_array_new();
    Stock stock = {sources, types, operators, ways, users};
    GPtrArray *idle = g_ptr_array_new_with_free_func(g_free);

    for (uint32_t site = 0; site < agreements->sites->len; site++) {
        if (site_set_has(cip->grantors, site))
            add_grantor(agreements_site(agreements, site), &stock);
        if (site_set_has(cip->grantees, site) && term->users != NULL)
            add_grantee(agreements, cip, site, &stock);
    }
    find_idle(term->users, users, "no grantee has a user", idle);

    /* A site's copy of the charter need not say what the other sites hold. */
    if (sources->len + operators->len == 0)
        return idle;
    find_idle(term->sources, sources, "no grantor has a source", idle);
    find_idle(term->types, types, "no grantor has a source of type", idle);
    find_idle(term->ways, ways, "no grantor has a processor that sanitizes as", idle);

    /* Jobs that are offloaded or backed up name kinds of operator, not processors. */
    if ((term->asks & (ASK_BIT(ORCA_ASK_OFFLOAD) | ASK_BIT(ORCA_ASK_BACKUP))) == 0)
        find_idle(term->operators, operators, "no grantor has a processor", idle);
    return idle;
}
