/* What each site has, as far as CIPs care: its sources, and the processors that can sanitize them.
 */
#include "orca/federation/charter/parts.h"

static gboolean read_origin(OrcaCharter *charter, uint32_t site, const OrcaNode *node,
                            GError **error)
{
    const char *class_name = orca_node_get(node, "class");
    uint32_t class = ORCA_CLASS_PRIVATE;
    OrcaOrigin origin = {
        .site = site,
        .name = charter_text(charter, node, "name"),
        .type = charter_text(charter, node, "type"),
        .stored = orca_node_is(node, "data"),
    };

    if (class_name != NULL &&
        !charter_choose(node, "class", "class", class_name, orca_class_names, &class, error))
        return FALSE;
    if (!orca_require(node, "name", error) ||
        !orca_label_read(charter, site, node, &origin.label, error))
        return FALSE;
    origin.class = (OrcaClass) class;
    if (origin.type == NULL)
        origin.type = origin.name;
    g_array_append_val(charter_site(charter, site)->origins, origin);
    return TRUE;
}

static gboolean read_tool(OrcaCharter *charter, uint32_t site, const OrcaNode *node, GError **error)
{
    Tool tool = {
        .name = charter_text(charter, node, "name"),
        .gives = charter_text(charter, node, "gives"),
        .sanitizes = charter_text(charter, node, "sanitizes"),
        .relabels = orca_node_get(node, "secrecy") != NULL,
    };

    if (!orca_require(node, "name", error) ||
        !charter_read_words(charter, node, "takes", &tool.takes, error) ||
        !orca_label_read(charter, site, node, &tool.label, error))
        return FALSE;
    g_array_append_val(charter_site(charter, site)->tools, tool);
    return TRUE;
}

gboolean charter_read_holdings(OrcaCharter *charter, uint32_t site, const OrcaNode *node,
                               GError **error)
{
    gboolean good = TRUE;

    for (guint i = 0; good && i < node->children->len; i++) {
        const OrcaNode *child = node->children->pdata[i];

        if (orca_node_is(child, "source") || orca_node_is(child, "data"))
            good = read_origin(charter, site, child, error);
        else if (orca_node_is(child, "processor"))
            good = read_tool(charter, site, child, error);
    }
    return good;
}

const OrcaOrigin *orca_charter_origin(const OrcaCharter *charter, uint32_t site, uint32_t index)
{
    const GArray *origins = charter_site(charter, site)->origins;

    return index < origins->len ? &g_array_index(origins, OrcaOrigin, index) : NULL;
}

void orca_charter_relabel(const OrcaCharter *charter, uint32_t site, const char *way,
                          OrcaLabel *label)
{
    CHARTER_EACH (Tool, tool, charter_site(charter, site)->tools) {
        if (g_strcmp0(tool->sanitizes, way) == 0) {
            *label = tool->relabels ? tool->label : *label;
            return;
        }
    }
}

static void add_takers(const OrcaCharter *charter, uint32_t site, const char *type,
                       GPtrArray *tools)
{
    CHARTER_EACH (Tool, tool, charter_site(charter, site)->tools) {
        for (Words taken = tool->takes; type != NULL && taken != NULL && *taken != NULL; taken++) {
            if (!g_ptr_array_find(tools, tool, NULL) &&
                orca_charter_converts(charter, site, type, site, *taken, NULL, NULL))
                g_ptr_array_add(tools, tool);
        }
    }
}

void charter_add_tools_for(const OrcaCharter *charter, const OrcaOrigin *origin, GPtrArray *tools)
{
    add_takers(charter, origin->site, origin->type, tools);
    for (guint i = 0; i < tools->len; i++)
        add_takers(charter, origin->site, ((const Tool *)tools->pdata[i])->gives, tools);
}
