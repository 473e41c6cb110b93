/* Sites, the organizations that they form, and the links between them. */
#include "base/error.h"
#include "base/quantity.h"
#include "orca/federation/cip/internal.h"

enum {
    MAX_NESTING = 64
};

static uint32_t set_length(const OrcaAgreements *agreements)
{
    return agreements->sites->len / 64 + 1;
}

static uint64_t *new_set(OrcaAgreements *agreements)
{
    return agreements_keep(agreements, g_new0(uint64_t, set_length(agreements)));
}

static Organization *organization_at(const OrcaAgreements *agreements, uint32_t index)
{
    return &g_array_index(agreements->organizations, Organization, index);
}

uint32_t agreements_count_common(const OrcaAgreements *agreements, SiteSet a, SiteSet b)
{
    uint32_t count = 0;

    for (uint32_t i = 0; i < set_length(agreements); i++)
        count += (uint32_t)__builtin_popcountll(a[i] & b[i]);
    return count;
}

uint32_t orca_agreements_site_count(const OrcaAgreements *agreements)
{
    return agreements->sites->len;
}

const OrcaSiteInfo *orca_agreements_site(const OrcaAgreements *agreements, uint32_t site)
{
    ORCA_CHECK(site < agreements->sites->len);
    return &agreements_site(agreements, site)->info;
}

uint32_t orca_agreements_find_site(const OrcaAgreements *agreements, const char *name)
{
    void *number = NULL;

    if (name == NULL ||
        !g_hash_table_lookup_extended(agreements->site_numbers, name, NULL, &number))
        return ORCA_NO_INDEX;
    return GPOINTER_TO_UINT(number);
}

uint32_t orca_agreements_organization_count(const OrcaAgreements *agreements)
{
    return agreements->organizations->len;
}

const OrcaOrganization *orca_agreements_organization(const OrcaAgreements *agreements,
                                                     uint32_t index)
{
    ORCA_CHECK(index < agreements->organizations->len);
    return &organization_at(agreements, index)->roles;
}

uint32_t agreements_find_organization(const OrcaAgreements *agreements, const char *name)
{
    for (uint32_t i = 0; i < agreements->organizations->len; i++) {
        if (strcmp(organization_at(agreements, i)->roles.name, name) == 0)
            return i;
    }
    return ORCA_NO_INDEX;
}

gboolean orca_agreements_is_member(const OrcaAgreements *agreements, uint32_t organization,
                                   uint32_t site)
{
    return organization < agreements->organizations->len && site < agreements->sites->len &&
           site_set_has(organization_at(agreements, organization)->members, site);
}

uint32_t orca_agreements_scheduler(const OrcaAgreements *agreements, uint32_t site)
{
    FOR_EACH_VALUE (Organization, organization, agreements->organizations) {
        if (organization->roles.scheduler != ORCA_NO_INDEX &&
            site_set_has(organization->members, site))
            return organization->roles.scheduler;
    }
    return ORCA_NO_INDEX;
}

static gboolean refuse_name(const OrcaAgreements *agreements, const OrcaNode *node,
                            const char *attribute, const char *name, gboolean organizations,
                            GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    FOR_EACH_VALUE (Site, site, agreements->sites)
        g_ptr_array_add(names, (char *)site->info.name);
    for (uint32_t i = 0; organizations && i < agreements->organizations->len; i++)
        g_ptr_array_add(names, (char *)organization_at(agreements, i)->roles.name);
    g_ptr_array_add(names, NULL);
    return orca_node_unknown(node, attribute, organizations ? "site or organization" : "site", name,
                             (Words)names->pdata, error);
}

static gboolean add_party(const OrcaAgreements *agreements, const OrcaNode *node,
                          const char *attribute, const char *name, uint64_t *set, GError **error)
{
    uint32_t site = orca_agreements_find_site(agreements, name);
    uint32_t organization =
        site == ORCA_NO_INDEX ? agreements_find_organization(agreements, name) : 0;

    if (site != ORCA_NO_INDEX) {
        set[site / 64] |= UINT64_C(1) << (site % 64);
    } else if (organization != ORCA_NO_INDEX) {
        for (uint32_t i = 0; i < set_length(agreements); i++)
            set[i] |= organization_at(agreements, organization)->members[i];
    } else if (strcmp(name, "*") == 0) {
        for (site = 0; site < agreements->sites->len; site++)
            set[site / 64] |= UINT64_C(1) << (site % 64);
    } else {
        return refuse_name(agreements, node, attribute, name, TRUE, error);
    }
    return TRUE;
}

gboolean agreements_read_party(OrcaAgreements *agreements, const OrcaNode *node,
                               const char *attribute, SiteSet *set, GError **error)
{
    Words names = (const char *const[]){"*", NULL};
    uint64_t *sites = new_set(agreements);

    if (!agreements_read_words(agreements, node, attribute, &names, error))
        return FALSE;
    for (; *names != NULL; names++) {
        if (!add_party(agreements, node, attribute, *names, sites, error))
            return FALSE;
    }
    *set = sites;
    return TRUE;
}

static gboolean read_site_name(const OrcaAgreements *agreements, const OrcaNode *node,
                               const char *attribute, uint32_t *site, GError **error)
{
    const char *name = orca_node_get(node, attribute);

    *site = orca_agreements_find_site(agreements, name);
    return name == NULL || *site != ORCA_NO_INDEX ||
           refuse_name(agreements, node, attribute, name, FALSE, error);
}

static gboolean require_new_name(const OrcaAgreements *agreements, const OrcaNode *node,
                                 GError **error)
{
    const char *name = orca_node_get(node, "name");

    if (!orca_require_name(node, "name", error))
        return FALSE;
    if (orca_agreements_find_site(agreements, name) != ORCA_NO_INDEX ||
        agreements_find_organization(agreements, name) != ORCA_NO_INDEX)
        return orca_node_error(node, error,
                               "a site or an organization is already named '%s'; rename one", name);
    return TRUE;
}

static gboolean read_site(OrcaAgreements *agreements, const OrcaNode *node, GError **error)
{
    Site site = {.info = {.parent = ORCA_NO_INDEX, .reliability = 1}};

    if (!require_new_name(agreements, node, error) ||
        !agreements_read_share(node, "reliability", &site.info.reliability, error))
        return FALSE;
    site.info.name = agreements_text(agreements, node, "name");
    site.users = g_array_new(FALSE, TRUE, sizeof(User));
    site.origins = g_array_new(FALSE, TRUE, sizeof(OrcaOrigin));
    site.processors = g_array_new(FALSE, TRUE, sizeof(Processor));
    g_hash_table_insert(agreements->site_numbers, (char *)site.info.name,
                        GUINT_TO_POINTER(agreements->sites->len));
    g_array_append_val(agreements->sites, site);
    return TRUE;
}

/* A cycle is found as its last edge is added, so the walk up always ends. */
static gboolean read_parent(OrcaAgreements *agreements, uint32_t site, const OrcaNode *node,
                            GError **error)
{
    uint32_t parent = ORCA_NO_INDEX;

    if (!read_site_name(agreements, node, "parent", &parent, error))
        return FALSE;
    for (uint32_t up = parent; up != ORCA_NO_INDEX;
         up = agreements_site(agreements, up)->info.parent) {
        if (up == site)
            return orca_node_blame(node, "parent", error,
                                   "site '%s' would be its own ancestor; leave the root without "
                                   "a parent",
                                   agreements_site_name(agreements, site));
    }
    agreements_site(agreements, site)->info.parent = parent;
    return TRUE;
}

static gboolean read_role(const OrcaAgreements *agreements, const OrcaNode *node,
                          const char *attribute, SiteSet members, uint32_t *site, GError **error)
{
    if (!read_site_name(agreements, node, attribute, site, error))
        return FALSE;
    if (*site != ORCA_NO_INDEX && !site_set_has(members, *site))
        return orca_node_blame(
            node, attribute, error, "%s: '%s' is not a member of '%s'; name one that is", attribute,
            agreements_site_name(agreements, *site), orca_node_get(node, "name"));
    return TRUE;
}

static gboolean read_representatives(OrcaAgreements *agreements, const OrcaNode *node,
                                     SiteSet members, OrcaOrganization *roles, GError **error)
{
    Words names = NULL;

    if (!agreements_read_words(agreements, node, "representative", &names, error))
        return FALSE;
    roles->representative_count = names != NULL ? g_strv_length((char **)names) : 0;

    uint32_t *sites = agreements_keep(agreements, g_new(uint32_t, roles->representative_count + 1));
    roles->representatives = sites;
    for (uint32_t i = 0; i < roles->representative_count; i++) {
        sites[i] = orca_agreements_find_site(agreements, names[i]);
        if (sites[i] == ORCA_NO_INDEX || !site_set_has(members, sites[i]))
            return orca_node_blame(node, "representative", error,
                                   "representative: '%s' is not a member of '%s'; name one that is",
                                   names[i], orca_node_get(node, "name"));
    }
    return TRUE;
}

/* Its member organizations are read first. `path` has those that are waiting for this one. */
static gboolean read_members(OrcaAgreements *agreements, const GPtrArray *nodes, uint32_t index,
                             GPtrArray *path, GError **error)
{
    Organization *organization = organization_at(agreements, index);
    OrcaOrganization *roles = &organization->roles;
    OrcaNode *node = nodes->pdata[index];
    g_auto(GStrv) names = NULL;

    if (organization->members != NULL)
        return TRUE;
    if (g_ptr_array_find(path, node, NULL))
        return orca_node_blame(node, "members", error,
                               "organization '%s' is a member of itself; break the cycle",
                               roles->name);
    if (path->len >= MAX_NESTING)
        return orca_node_error(node, error, "organizations nest over %d deep; flatten them",
                               MAX_NESTING);
    if (!orca_require(node, "members", error))
        return FALSE;

    g_ptr_array_add(path, node);
    names = orca_split_words(orca_node_get(node, "members"));
    for (char **name = names; *name != NULL; name++) {
        uint32_t inner = agreements_find_organization(agreements, *name);

        if (inner != ORCA_NO_INDEX && !read_members(agreements, nodes, inner, path, error))
            return FALSE;
    }
    g_ptr_array_remove_index(path, path->len - 1);

    if (!agreements_read_party(agreements, node, "members", &organization->members, error))
        return FALSE;

    SiteSet members = organization->members;
    return read_role(agreements, node, "accounting", members, &roles->accounting, error) &&
           read_representatives(agreements, node, members, roles, error) &&
           read_role(agreements, node, "scheduler", members, &roles->scheduler, error);
}

static gboolean read_ends(OrcaAgreements *agreements, const OrcaNode *node, LinkRule *rule,
                          GError **error)
{
    Words names = NULL;

    if (!agreements_read_words(agreements, node, "between", &names, error))
        return FALSE;
    if (names == NULL)
        return TRUE;

    guint count = g_strv_length((char **)names);
    if (count > 2 ||
        (count == 1 && orca_agreements_find_site(agreements, names[0]) != ORCA_NO_INDEX))
        return orca_node_blame(node, "between", error,
                               "between: a link has two ends; name two sites or organizations, "
                               "or one organization");
    for (guint end = 0; end < 2; end++) {
        uint64_t *set = new_set(agreements);

        rule->ends[end] = set;
        if (!add_party(agreements, node, "between", names[MIN(end, count - 1)], set, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean read_link(OrcaAgreements *agreements, const OrcaNode *node, GError **error)
{
    LinkRule rule = {.link = {-1, -1, -1}};
    guint index = agreements->links->len;

    if (!read_ends(agreements, node, &rule, error) ||
        !orca_read_duration(node, "latency", &rule.link.latency_ns, error) ||
        !orca_read_quantity(node, "bandwidth", quantity_parse_bandwidth, &rule.link.bytes_per_s,
                            error) ||
        !agreements_read_share(node, "loss", &rule.link.loss, error))
        return FALSE;
    if (rule.link.bytes_per_s == 0)
        return orca_node_blame(node, "bandwidth", error,
                               "bandwidth: a link must carry something; leave it out for no limit, "
                               "or cut the link with a <partition>");
    while (rule.ends[0] == NULL && index > 0 &&
           g_array_index(agreements->links, LinkRule, index - 1).ends[0] != NULL)
        index--;
    g_array_insert_val(agreements->links, index, rule);
    return TRUE;
}

OrcaWanLink orca_agreements_link(const OrcaAgreements *agreements, uint32_t from, uint32_t to)
{
    OrcaWanLink link = {0};

    ORCA_CHECK(from < agreements->sites->len && to < agreements->sites->len);
    if (from == to)
        return link;
    FOR_EACH_VALUE (LinkRule, rule, agreements->links) {
        if (rule->ends[0] != NULL &&
            !(site_set_has(rule->ends[0], from) && site_set_has(rule->ends[1], to)) &&
            !(site_set_has(rule->ends[0], to) && site_set_has(rule->ends[1], from)))
            continue;
        if (rule->link.latency_ns >= 0)
            link.latency_ns = rule->link.latency_ns;
        if (rule->link.bytes_per_s >= 0)
            link.bytes_per_s = rule->link.bytes_per_s;
        if (rule->link.loss >= 0)
            link.loss = rule->link.loss;
    }
    return link;
}

static gboolean name_organization(OrcaAgreements *agreements, const OrcaNode *node, GError **error)
{
    Organization organization = {.roles.name = agreements_text(agreements, node, "name")};

    if (!require_new_name(agreements, node, error))
        return FALSE;
    g_array_append_val(agreements->organizations, organization);
    return TRUE;
}

gboolean agreements_read_parties(OrcaAgreements *agreements, const OrcaNode *scenario,
                                 GError **error)
{
    g_autoptr(GPtrArray) sites = agreements_children(scenario, "site");
    g_autoptr(GPtrArray) organizations = agreements_children(scenario, "organization");
    g_autoptr(GPtrArray) links = agreements_children(scenario, "link");
    g_autoptr(GPtrArray) path = g_ptr_array_new();
    gboolean good = TRUE;

    for (uint32_t i = 0; good && i < sites->len; i++)
        good = read_site(agreements, sites->pdata[i], error);
    for (uint32_t i = 0; good && i < sites->len; i++)
        good = read_parent(agreements, i, sites->pdata[i], error);
    for (uint32_t i = 0; good && i < organizations->len; i++)
        good = name_organization(agreements, organizations->pdata[i], error);
    for (uint32_t i = 0; good && i < organizations->len; i++)
        good = read_members(agreements, organizations, i, path, error);
    for (uint32_t i = 0; good && i < links->len; i++)
        good = read_link(agreements, links->pdata[i], error);
    return good;
}
