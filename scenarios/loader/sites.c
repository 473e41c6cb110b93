/* Reads a scenario's <site>s, and what they have agreed.
 *
 * What a <site> holds that a scenario could hold too is moved up beside it, with a `site`
 * attribute, so that the other stages find each kind of element in one place. */
#include "base/quantity.h"
#include "orca/federation/inventory/inventory.h"
#include "scenarios/loader/loading.h"

/* Each of these belongs to one site. An application or a platform without one is for all. */
static const char *const local_elements[] = {"host", "hosts", "orchestrator", NULL};
static const char *const movable_elements[] = {"host",        "hosts",    "orchestrator",
                                               "application", "platform", NULL};
static const char *const agreement_tags[] = {"cip",  "currency", "organization",
                                             "link", "mapping",  NULL};

void loading_flatten_sites(OrcaNode *root)
{
    for (guint i = 0; i < root->children->len; i++) {
        OrcaNode *site = root->children->pdata[i];

        for (guint at = 0; orca_node_is(site, "site") && at < site->children->len;) {
            OrcaNode *child = site->children->pdata[at];

            if (!g_strv_contains(movable_elements, child->element)) {
                at++;
                continue;
            }
            orca_node_set(child, "site", orca_node_get(site, "name"));
            g_ptr_array_insert(root->children, (int)++i,
                               g_ptr_array_steal_index(site->children, at));
        }
    }
}

gboolean loading_find_site(const Loading *loading, const OrcaNode *node, const char *attribute,
                           const char *name, uint32_t *site, GError **error)
{
    const OrcaSetup *setup = loading->scenario->setup;

    if (setup->agreements == NULL)
        return orca_node_blame(node, attribute, error, "the scenario has no sites; add <site>s");
    *site = orca_agreements_find_site(setup->agreements, name);
    if (*site != ORCA_NO_INDEX)
        return TRUE;

    g_autofree const char **names = g_new0(const char *, setup->sites->len + 1);
    for (guint i = 0; i < setup->sites->len; i++)
        names[i] = loading_site(loading, i)->name;
    return orca_node_unknown(node, attribute, "site", name, names, error);
}

uint32_t loading_site_of(const Loading *loading, const OrcaNode *node)
{
    const OrcaAgreements *agreements = loading->scenario->setup->agreements;
    const char *name = orca_node_get(node, "site");

    if (agreements == NULL)
        return 0;
    return name != NULL ? orca_agreements_find_site(agreements, name) : ORCA_NO_INDEX;
}

static gboolean check_place(const Loading *loading, const OrcaNode *node, GError **error)
{
    const char *name = orca_node_get(node, "site");
    gboolean federated = loading->scenario->setup->agreements != NULL;
    uint32_t site = 0;

    if (name != NULL)
        return loading_find_site(loading, node, "site", name, &site, error);
    if (federated && g_strv_contains(local_elements, node->element))
        return orca_node_error(node, error, "this <%s> is at no site; move it into a <site>",
                               node->element);
    if (!federated && g_strv_contains(agreement_tags, node->element))
        return orca_node_error(node, error, "<%s> is about sites, and there are none; add <site>s",
                               node->element);
    return TRUE;
}

gboolean loading_read_agreements(Loading *loading, GError **error)
{
    const OrcaNode *root = loading->scenario->root;
    OrcaSetup *setup = loading->scenario->setup;

    if (orca_node_child(root, "site", NULL) == NULL)
        scenario_add_site(loading->scenario, "main");
    else if ((setup->agreements = orca_agreements_new(root, error)) == NULL)
        return FALSE;
    if (setup->agreements != NULL && orca_node_child(root, "link", NULL) == NULL)
        g_ptr_array_add(loading->scenario->ideal, g_strdup("links between sites"));
    FOR_EACH_CHILD (node, root, "site")
        scenario_add_site(loading->scenario, orca_node_get(node, "name"))->node = node;

    for (guint i = 0; i < root->children->len; i++) {
        if (!check_place(loading, root->children->pdata[i], error))
            return FALSE;
    }
    return TRUE;
}

static gboolean check_kinds(const Loading *loading, const OrcaNode *site, char **kinds,
                            GError **error)
{
    const OrcaCatalog *catalog = loading->scenario->setup->catalog;

    for (char **kind = kinds; kind != NULL && *kind != NULL; kind++) {
        if (orca_catalog_kind(catalog, *kind) == NULL)
            return orca_node_unknown(site, "operators", "operator kind", *kind,
                                     orca_catalog_names(catalog, ORCA_CATALOG_KINDS), error);
    }
    return TRUE;
}

/* Only a file's rows can wait for a checkpoint, and so be dropped. */
static void warn_of_two_writers(Loading *loading, const OrcaNode *application)
{
    g_autoptr(OrcaGraph) graph = orca_graph_build(
        loading->scenario->setup->catalog, &(OrcaSubmission){.application = application}, NULL);

    for (uint32_t i = 0; graph != NULL && i < graph->vertex_count; i++) {
        const char *kind = graph->vertices[i].kind->name;

        if (g_str_equal(kind, "TcpSink") || g_str_equal(kind, "StoreSink"))
            loading_warn(loading, application,
                         "both copies of the pair write through the %s '%s'; for one writer, use "
                         "backup=\"lease\"",
                         kind, graph->vertices[i].name);
    }
}

/* A PE that is stuck in an operator does not see its lease end, and is stopped only when that has
 * been detected. A third of the lease may have passed since its last renewal. */
static gboolean check_backups(Loading *loading, const OrcaSiteSpec *site, int64_t lease_ns,
                              GError **error)
{
    FOR_EACH_VALUE (const OrcaOrchestratorSpec, orchestrator, site->orchestrators) {
        FOR_EACH (const OrcaNode, application, orchestrator->applications) {
            const char *backup = orca_node_get(application, "backup");
            gboolean is_pair = g_strcmp0(backup, "pair") == 0;
            g_autofree char *least = quantity_format_duration(site->platform.detection_ns / 2 * 3);

            if (is_pair)
                warn_of_two_writers(loading, application);
            if ((is_pair || g_strcmp0(backup, "lease") == 0) &&
                lease_ns < site->platform.detection_ns / 2 * 3)
                return orca_node_blame(
                    site->node, "lease", error,
                    "a backup could take %s over before this site has noticed a failure and "
                    "stopped it; "
                    "use a `lease` of %s or more, or a shorter `failure-detection`",
                    orca_node_get(application, "name"), least);
        }
    }
    return TRUE;
}

gboolean loading_check_inventory(Loading *loading, GError **error)
{
    const OrcaSetup *setup = loading->scenario->setup;

    if (setup->agreements != NULL && orca_node_get(loading->scenario->root, "duration") == NULL)
        return orca_node_error(loading->scenario->root, error,
                               "sites wait for each other without end; state a `duration`");
    for (guint i = 0; setup->agreements != NULL && i < setup->sites->len; i++) {
        g_autoptr(OrcaInventory) inventory = orca_inventory_read(setup, i, error);

        if (inventory == NULL ||
            !check_kinds(loading, loading_site(loading, i)->node, inventory->kinds, error) ||
            !check_backups(loading, loading_site(loading, i), inventory->lease_ns, error))
            return FALSE;
    }
    return TRUE;
}
