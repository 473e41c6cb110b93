/* Finds the site that each fault happens at, and reads the faults of whole sites. */
#include "base/quantity.h"
#include "scenarios/loader/loading.h"

static const char *const services[] = {"planner", "sources", "store", NULL};

static gboolean is_about(const Loading *loading, const OrcaNode *node, const OrcaFaultSpec *fault)
{
    const char *name = orca_node_get(node, "name");

    if (!orca_node_is(node, "application"))
        return FALSE;
    if (fault->job != NULL)
        return g_strcmp0(name, fault->job) == 0;
    return fault->operator_name != NULL &&
           loading_has_operator(loading->scenario->root, node, fault->operator_name);
}

/* From what it names, if that is at one site only. */
static gboolean infer_site(const Loading *loading, OrcaFaultSpec *fault, GError **error)
{
    const OrcaNode *root = loading->scenario->root;
    uint32_t found = ORCA_NO_INDEX;
    gboolean certain = TRUE;

    /* One that the scenario does not write out is named after its site. */
    for (guint site = 0; fault->orchestrator != NULL && site < loading->scenario->setup->sites->len;
         site++) {
        FOR_EACH_VALUE (const OrcaOrchestratorSpec, spec,
                        loading_site(loading, site)->orchestrators)
            found = g_strcmp0(spec->name, fault->orchestrator) == 0 ? site : found;
    }
    for (guint i = 0; i < root->children->len; i++) {
        if (!is_about(loading, root->children->pdata[i], fault))
            continue;

        uint32_t site = loading_site_of(loading, root->children->pdata[i]);
        certain &= site != ORCA_NO_INDEX && (found == ORCA_NO_INDEX || found == site);
        found = site;
    }
    if (!certain || found == ORCA_NO_INDEX)
        return orca_node_error(fault->node, error, "this <%s> could be at any site; add `site`",
                               fault->node->element);
    fault->site = found;
    return TRUE;
}

static gboolean read_site_fault(const Loading *loading, OrcaFaultSpec *fault, GError **error)
{
    const OrcaNode *node = fault->node;
    const char *from = orca_node_get(node, "from");

    fault->service = fault->kind == ORCA_FAULT_SITE_DOWN ? "site" : orca_node_get(node, "service");
    if (fault->kind == ORCA_FAULT_SERVICE_DOWN && !g_strv_contains(services, fault->service))
        return orca_node_unknown(node, "service", "service", fault->service, services, error);
    if (from != NULL && !loading_find_site(loading, node, "from", from, &fault->other_site, error))
        return FALSE;
    return fault->other_site != fault->site ||
           orca_node_blame(node, "from", error, "a site cannot be cut from itself; name another");
}

gboolean loading_place_fault(const Loading *loading, OrcaFaultSpec *fault, GError **error)
{
    const char *name = orca_node_get(fault->node, "site");
    void *site = NULL;
    gboolean on_host = fault->host != NULL &&
                       g_hash_table_lookup_extended(loading->hosts, fault->host, NULL, &site);

    if (name == NULL) {
        fault->site = GPOINTER_TO_UINT(site);
        return fault->host != NULL || loading->scenario->setup->sites->len == 1 ||
               infer_site(loading, fault, error);
    }
    if (!loading_find_site(loading, fault->node, "site", name, &fault->site, error))
        return FALSE;
    if (on_host && GPOINTER_TO_UINT(site) != fault->site)
        return orca_node_blame(fault->node, "host", error, "'%s' is at another site; remove `site`",
                               fault->host);
    return read_site_fault(loading, fault, error);
}

/* It ends just before the site is back, so that the site finds its links and hosts there. */
static OrcaFaultSpec *imply(Loading *loading, const OrcaFaultSpec *loss, OrcaFaultKind kind)
{
    OrcaFaultSpec *fault = loading_add_fault(loading, kind, loss->node);

    fault->site = loss->site;
    fault->at_ns = loss->at_ns;
    fault->duration = loss->duration;
    fault->duration.a = MAX(fault->duration.a - 1, 0);
    fault->implied = TRUE;
    return fault;
}

gboolean loading_imply_faults(Loading *loading, GError **error)
{
    const GArray *faults = loading->scenario->setup->faults;
    OrcaFaultSpec loss = g_array_index(faults, OrcaFaultSpec, faults->len - 1);
    const GArray *hosts = loading_site(loading, loss.site)->hosts;

    if (loss.kind != ORCA_FAULT_SITE_DOWN)
        return TRUE;
    if (loss.duration.kind != DISTRIBUTION_NONE && loss.duration.kind != DISTRIBUTION_CONSTANT)
        return orca_node_blame(loss.node, "for", error,
                               "the loss of a site cannot be drawn; write a duration, like 2m");
    imply(loading, &loss, ORCA_FAULT_PARTITION);

    /* Its policies go just before it and come back just after, so that none sees it down. */
    OrcaFaultSpec *crash = imply(loading, &loss, ORCA_FAULT_POLICY_CRASH);
    crash->at_ns = MAX(loss.at_ns - 1, 0);
    crash->duration =
        (Distribution){.kind = DISTRIBUTION_CONSTANT,
                       .a = loss.duration.kind != DISTRIBUTION_NONE
                                ? loss.duration.a + (double)(loss.at_ns - crash->at_ns)
                                : (double)NEVER_NS / 2};
    FOR_EACH_VALUE (const OrcaHostSpec, host, hosts)
        imply(loading, &loss, ORCA_FAULT_HOST_DOWN)->host = g_strdup(host->name);
    return TRUE;
}
