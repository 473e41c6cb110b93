/* Lists the faults that a hunt can use, and writes one as a scenario's element. */
#include "base/quantity.h"
#include "experiment/hunt/hunt.h"

static gboolean has_checkpoints(const Scenario *scenario)
{
    const GPtrArray *applications = scenario->setup->applications;

    for (guint i = 0; i < applications->len; i++) {
        if (g_strcmp0(orca_node_get(applications->pdata[i], "recovery"), "resume") == 0)
            return TRUE;
    }
    return FALSE;
}

static gboolean has_sites(const Scenario *scenario)
{
    return scenario->setup->sites->len > 1;
}

static gboolean has_sites_with_rules(const Scenario *scenario)
{
    return has_sites(scenario) && hunt_can_add_rules(scenario);
}

static gboolean has_events(const Scenario *scenario)
{
    return scenario->setup->user_events->len > 0;
}

/* Simpler ones come first. Those that lose something are tried more often, since more of a policy
 * deals with them. */
const HuntKind hunt_kinds[] = {
    {ORCA_FAULT_CRASH, TARGET_PE, LENGTH_SOMETIMES, .weight = 6},
    {ORCA_FAULT_HOST_DOWN, TARGET_HOST, LENGTH_OR_FOREVER, .weight = 4},
    {ORCA_FAULT_HANG, TARGET_PE, LENGTH_ALWAYS, .weight = 1},
    {ORCA_FAULT_HOST_HANG, TARGET_HOST, LENGTH_ALWAYS, .weight = 1},
    {ORCA_FAULT_SLOW_HOST, TARGET_HOST, LENGTH_OR_FOREVER, .weight = 1},
    {ORCA_FAULT_METRICS_LOST, TARGET_PE_OR_ALL, LENGTH_ALWAYS, .weight = 2},
    {ORCA_FAULT_ACTIONS_LATE, TARGET_SITE, LENGTH_ALWAYS, .weight = 2},
    {ORCA_FAULT_ACTIONS_FAIL, TARGET_SITE, LENGTH_ALWAYS, .weight = 2},
    {ORCA_FAULT_LOAD_SPIKE, TARGET_SITE, LENGTH_ALWAYS, .weight = 2},
    {ORCA_FAULT_TORN_CHECKPOINT, TARGET_SITE, LENGTH_NONE, .weight = 2, .applies = has_checkpoints},
    {ORCA_FAULT_POLICY_CRASH, TARGET_SITE, LENGTH_ALWAYS, .weight = 1},
    {ORCA_FAULT_CONTROLLER_CRASH, TARGET_SITE, LENGTH_ALWAYS, .weight = 2},
    {ORCA_FAULT_SITE_DOWN, TARGET_SITE, LENGTH_OR_FOREVER, .weight = 6, .applies = has_sites},
    {ORCA_FAULT_PARTITION, TARGET_SITE_OR_LINK, LENGTH_OR_FOREVER, .weight = 8,
     .applies = has_sites},
    {ORCA_FAULT_SERVICE_DOWN, TARGET_SERVICE, LENGTH_OR_FOREVER, .weight = 3, .applies = has_sites},
    {.action = "cancel", .target_type = TARGET_JOB, .weight = 2, .applies = hunt_can_add_rules},
    {.action = "rescale",
     .target_type = TARGET_OPERATOR,
     .weight = 2,
     .applies = hunt_can_add_rules},
    {.action = "offload",
     .target_type = TARGET_JOB_AND_SITE,
     .weight = 4,
     .applies = has_sites_with_rules},
    {.action = "honour", .target_type = TARGET_CIP, .weight = 2, .applies = has_sites},
    {.action = "event", .target_type = TARGET_EVENT, .weight = 2, .applies = has_events},
    {0},
};

G_STATIC_ASSERT(G_N_ELEMENTS(hunt_kinds) <= HUNT_MAX_KINDS);

GArray *schedule_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(HuntFault));
}

/* "12.5s" reads better than "12500ms". */
static char *format_duration(int64_t ns)
{
    char number[G_ASCII_DTOSTR_BUF_SIZE];

    return ns % NS_PER_S == 0
               ? quantity_format_duration(ns)
               : g_strconcat(g_ascii_formatd(number, sizeof number, "%.13g", ns_to_seconds(ns)),
                             "s", NULL);
}

OrcaNode *hunt_fault_to_node(const HuntFault *fault, const OrcaSetup *setup)
{
    g_autofree char *at = format_duration(fault->at_ns);
    g_autofree char *length = fault->for_ns > 0 ? format_duration(fault->for_ns) : NULL;

    if (fault->kind->action != NULL)
        return hunt_action_to_node(fault, at);

    const OrcaFaultType *type = &orca_fault_types[fault->kind->id];
    const Target *target = &fault->target;
    OrcaNode *node = orca_node_new(type->element, g_intern_static_string("hunt"), 0);
    char number[G_ASCII_DTOSTR_BUF_SIZE];

    orca_node_set(node, "at", at);
    orca_node_set(node, "for", length);
    if (setup->sites->len > 1)
        orca_node_set(node, "site", target->site);
    orca_node_set(node, "from", fault->other_site);
    orca_node_set(node, "service", fault->service);
    orca_node_set(node, "job", target->job);
    orca_node_set(node, "operator", target->operator_name);
    if (target->job != NULL && target->replica != ORCA_NO_INDEX) {
        g_snprintf(number, sizeof number, "%u", target->replica);
        orca_node_set(node, "replica", number);
    }
    orca_node_set(node, "host", target->host);
    if (type->needs_factor)
        orca_node_set(node, "factor", g_ascii_formatd(number, sizeof number, "%g", fault->factor));
    return node;
}
