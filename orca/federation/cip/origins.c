/* Reads what CIPs need of each site: its sources, and the processors that sanitize them. */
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

static gboolean read_processor(OrcaAgreements *agreements, uint32_t site, const OrcaNode *node,
                               GError **error)
{
    Processor processor = {
        .name = agreements_text(agreements, node, "name"),
        .gives = agreements_text(agreements, node, "gives"),
        .sanitizes = agreements_text(agreements, node, "sanitizes"),
        .relabels = orca_node_get(node, "secrecy") != NULL,
    };

    if (!orca_require(node, "name", error) ||
        !agreements_read_words(agreements, node, "takes", &processor.takes, error) ||
        !orca_label_read(agreements, site, node, &processor.label, error))
        return FALSE;
    g_array_append_val(agreements_site(agreements, site)->processors, processor);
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
            good = read_processor(agreements, site, child, error);
    }
    return good;
}

const OrcaOrigin *orca_agreements_origin(const OrcaAgreements *agreements, uint32_t site,
                                         uint32_t index)
{
    const GArray *origins = agreements_site(agreements, site)->origins;

    return index < origins->len ? &g_array_index(origins, OrcaOrigin, index) : NULL;
}

void orca_agreements_relabel(const OrcaAgreements *agreements, uint32_t site, const char *method,
                             OrcaLabel *label)
{
    FOR_EACH_VALUE (Processor, processor, agreements_site(agreements, site)->processors) {
        if (g_strcmp0(processor->sanitizes, method) == 0) {
            *label = processor->relabels ? processor->label : *label;
            return;
        }
    }
}

static void add_consumers(const OrcaAgreements *agreements, uint32_t site, const char *type,
                          GPtrArray *processors)
{
    FOR_EACH_VALUE (Processor, processor, agreements_site(agreements, site)->processors) {
        for (Words taken = processor->takes; type != NULL && taken != NULL && *taken != NULL;
             taken++) {
            if (!g_ptr_array_find(processors, processor, NULL) &&
                orca_agreements_converts(agreements, site, type, site, *taken, NULL, NULL))
                g_ptr_array_add(processors, processor);
        }
    }
}

void agreements_add_processors_for(const OrcaAgreements *agreements, const OrcaOrigin *origin,
                                   GPtrArray *processors)
{
    add_consumers(agreements, origin->site, origin->type, processors);
    FOR_EACH (const Processor, processor, processors)
        add_consumers(agreements, origin->site, processor->gives, processors);
}
