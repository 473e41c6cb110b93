/* What each site has, as far as CIPs care: its sources, and the processors that can sanitize them.
 */
#include "orca/federation/cip/internal.h"

static gboolean read_origin(OrcaAgreements *agreements, uint32_t site, const OrcaNode *node,
                            GError **error)
{
    const char *class_name = orca_node_get(node, "class");
    uint32_t class = ORCA_CLASS_PRIVATE;
    OrcaOrigin origin = {
        .site = site,
        .name = agreements_text(agreements, node, "name"),
        .type = agreements_text(agreements, node, "type"),
        .stored = orca_node_is(node, "data"),
    };

    if (class_name != NULL &&
        !agreements_choose(node, "class", "class", class_name, orca_class_names, &class, error))
        return FALSE;
    if (!orca_require(node, "name", error) ||
        !orca_label_read(agreements, site, node, &origin.label, error))
        return FALSE;
    origin.class = (OrcaClass) class;
    if (origin.type == NULL)
        origin.type = origin.name;
    g_array_append_val(agreements_site(agreements, site)->origins, origin);
    return TRUE;
}

static gboolean read_tool(OrcaAgreements *agreements, uint32_t site, const OrcaNode *node,
                          GError **error)
{
    Tool tool = {
        .name = agreements_text(agreements, node, "name"),
        .gives = agreements_text(agreements, node, "gives"),
        .sanitizes = agreements_text(agreements, node, "sanitizes"),
        .relabels = orca_node_get(node, "secrecy") != NULL,
    };

    if (!orca_require(node, "name", error) ||
        !agreements_read_words(agreements, node, "takes", &tool.takes, error) ||
        !orca_label_read(agreements, site, node, &tool.label, error))
        return FALSE;
    g_array_append_val(agreements_site(agreements, site)->tools, tool);
    return TRUE;
}

gboolean agreements_read_inventory(OrcaAgreements *agreements, uint32_t site, const OrcaNode *node,
                                   GError **error)
{
    gboolean good = TRUE;

    for (guint i = 0; good && i < node->children->len; i++) {
        const OrcaNode *child = node->children->pdata[i];

        if (orca_node_is(child, "source") || orca_node_is(child, "data"))
            good = read_origin(agreements, site, child, error);
        else if (orca_node_is(child, "processor"))
            good = read_tool(agreements, site, child, error);
    }
    return good;
}

const OrcaOrigin *orca_agreements_origin(const OrcaAgreements *agreements, uint32_t site,
                                         uint32_t index)
{
    const GArray *origins = agreements_site(agreements, site)->origins;

    return index < origins->len ? &g_array_index(origins, OrcaOrigin, index) : NULL;
}

void orca_agreements_relabel(const OrcaAgreements *agreements, uint32_t site, const char *way,
                             OrcaLabel *label)
{
    AGREEMENTS_EACH (Tool, tool, agreements_site(agreements, site)->tools) {
        if (g_strcmp0(tool->sanitizes, way) == 0) {
            *label = tool->relabels ? tool->label : *label;
            return;
        }
    }
}

static void add_takers(const OrcaAgreements *agreements, uint32_t site, const char *type,
                       GPtrArray *tools)
{
    AGREEMENTS_EACH (Tool, tool, agreements_site(agreements, site)->tools) {
        for (Words taken = tool->takes; type != NULL && taken != NULL && *taken != NULL; taken++) {
            if (!g_ptr_array_find(tools, tool, NULL) &&
                orca_agreements_converts(agreements, site, type, site, *taken, NULL, NULL))
                g_ptr_array_add(tools, tool);
        }
    }
}

void agreements_add_tools_for(const OrcaAgreements *agreements, const OrcaOrigin *origin,
                              GPtrArray *tools)
{
    add_takers(agreements, origin->site, origin->type, tools);
    for (guint i = 0; i < tools->len; i++)
        add_takers(agreements, origin->site, ((const Tool *)tools->pdata[i])->gives, tools);
}
