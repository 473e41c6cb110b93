/* Reads an inquiry, from a scenario or from a policy. */
#include <math.h>

#include "base/quantity.h"
#include "orca/federation/inventory/inventory.h"
#include "orca/federation/message/message.h"
#include "orca/model/attributes.h"

static const char *const attribute_names[] = {
    "name",  "type",     "tags",     "quality", "integrity", "budget", "priority", "user",
    "model", "min-rate", "max-rate", "stream",  "at",        "until",  NULL,
};

static const char *keep(OrcaInquiry *inquiry, const char *text)
{
    char **alone = g_new0(char *, 2);

    alone[0] = g_strdup(text);
    g_ptr_array_add(inquiry->texts, alone);
    return alone[0];
}

static gboolean check_names(const OrcaNode *node, GError **error)
{
    for (guint i = 0; i < node->attributes->len; i++) {
        const char *name = orca_node_attribute(node, i)->name;

        if (!g_strv_contains(attribute_names, name))
            return orca_node_unknown(node, name, "attribute", name, attribute_names, error);
    }
    if (!orca_require_name(node, "name", error))
        return FALSE;
    /* Its result is a job of that name, and the other jobs of a plan have these in theirs. */
    if (strpbrk(orca_node_get(node, "name"), ".(@") != NULL)
        return orca_node_blame(node, "name", error,
                               "an inquiry's name cannot have . ( or @; rename it");
    return orca_require_name(node, "type", error);
}

static gboolean read_model(const OrcaNode *node, OrcaModel *model, GError **error)
{
    const char *name = orca_node_get(node, "model");

    *model = message_choice(node, "model", orca_model_names, ORCA_MODEL_PLAN);
    return name == NULL || g_strv_contains(orca_model_names, name) ||
           orca_node_unknown(node, "model", "model", name, orca_model_names, error);
}

static gboolean read_goal(const OrcaAgreements *agreements, uint32_t site, const OrcaNode *node,
                          OrcaGoal *goal, GError **error)
{
    OrcaLabel label = {0};

    if (!orca_agreements_clearance(agreements, site, goal->user, &label))
        return orca_node_blame(node, "user", error, "site '%s' has no user '%s'; add a <user>",
                               orca_agreements_site(agreements, site)->name, goal->user);
    label.integrity = 0;
    if (!orca_label_read(agreements, site, node, &label, error))
        return FALSE;
    goal->integrity = label.integrity;
    return orca_read_number(node, "quality", 0, 1, &goal->quality, error) &&
           orca_read_price(node, "budget", &goal->budget_per_h, error) &&
           orca_read_priority(node, &goal->priority, error) &&
           read_model(node, &goal->model, error);
}

OrcaInquiry *orca_inquiry_read(const OrcaAgreements *agreements, uint32_t site,
                               const OrcaNode *node, GError **error)
{
    OrcaInquiry *inquiry = g_new0(OrcaInquiry, 1);

    inquiry->texts = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);

    inquiry->name = keep(inquiry, orca_node_get(node, "name"));
    inquiry->stream = keep(inquiry, orca_node_get(node, "stream"));
    inquiry->goal = (OrcaGoal){.type = keep(inquiry, orca_node_get(node, "type")),
                               .tags = message_keep_words(node, "tags", inquiry->texts),
                               .budget_per_h = INFINITY,
                               .user = keep(inquiry, orca_node_get(node, "user"))};
    inquiry->max_rate_per_s = INFINITY;
    inquiry->until_ns = NEVER_NS;

    if (check_names(node, error) && read_goal(agreements, site, node, &inquiry->goal, error) &&
        orca_read_quantity(node, "min-rate", quantity_parse_rate, &inquiry->min_rate_per_s,
                           error) &&
        orca_read_quantity(node, "max-rate", quantity_parse_rate, &inquiry->max_rate_per_s,
                           error) &&
        orca_read_duration(node, "at", &inquiry->at_ns, error) &&
        orca_read_duration(node, "until", &inquiry->until_ns, error))
        return inquiry;
    orca_inquiry_free(inquiry);
    return NULL;
}

void orca_inquiry_free(OrcaInquiry *inquiry)
{
    g_ptr_array_unref(inquiry->texts);
    g_free(inquiry);
}
