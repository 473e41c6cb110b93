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

static gboolean stands_alone(const Scenario *scenario)
{
    return scenario->setup->agreements == NULL;
}

static gboolean has_sites(const Scenario *scenario)
{
    return scenario->setup->sites->len > 1;
}

/* Simpler ones come first. Those that lose something are tried more often, since more of a policy
 * deals with them. */
const Weapon hunt_arsenal[] = {
    {ORCA_FAULT_CRASH, AIM_PE, LENGTH_SOMETIMES, .weight = 6},
    {ORCA_FAULT_HOST_DOWN, AIM_HOST, LENGTH_ALWAYS, .weight = 4},
    {ORCA_FAULT_HANG, AIM_PE, LENGTH_ALWAYS, .weight = 1},
    {ORCA_FAULT_HOST_HANG, AIM_HOST, LENGTH_ALWAYS, .weight = 1},
    {ORCA_FAULT_SLOW_HOST, AIM_HOST, LENGTH_ALWAYS, .weight = 1},
    {ORCA_FAULT_METRICS_LOST, AIM_PE_OR_ALL, LENGTH_ALWAYS, .weight = 2},
    {ORCA_FAULT_ACTIONS_LATE, AIM_SITE, LENGTH_ALWAYS, .weight = 2},
    {ORCA_FAULT_ACTIONS_FAIL, AIM_SITE, LENGTH_ALWAYS, .weight = 2},
    {ORCA_FAULT_LOAD_SPIKE, AIM_SITE, LENGTH_ALWAYS, .weight = 2},
    {ORCA_FAULT_TORN_CHECKPOINT, AIM_SITE, LENGTH_NONE, .weight = 2, .applies = has_checkpoints},
    {ORCA_FAULT_POLICY_CRASH, AIM_SITE, LENGTH_ALWAYS, .weight = 1},
    {ORCA_FAULT_CONTROLLER_CRASH, AIM_SITE, LENGTH_ALWAYS, .weight = 2, .applies = stands_alone},
    {ORCA_FAULT_SITE_DOWN, AIM_SITE, LENGTH_ALWAYS, .weight = 6, .applies = has_sites},
    {ORCA_FAULT_PARTITION, AIM_SITE_OR_LINK, LENGTH_ALWAYS, .weight = 8, .applies = has_sites},
    {ORCA_FAULT_SERVICE_DOWN, AIM_SERVICE, LENGTH_ALWAYS, .weight = 3, .applies = has_sites},
    {0},
};

GArray *plan_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(Strike));
}

/* "12.5s" reads better than "12500ms". */
static void set_duration(OrcaNode *node, const char *attribute, int64_t ns)
{
    char number[G_ASCII_DTOSTR_BUF_SIZE];
    g_autofree char *text =
        ns % NS_PER_S == 0
            ? quantity_format_duration(ns)
            : g_strconcat(g_ascii_formatd(number, sizeof number, "%.13g", ns_to_seconds(ns)), "s",
                          NULL);

    orca_node_set(node, attribute, text);
}

OrcaNode *strike_to_node(const Strike *strike, const OrcaSetup *setup)
{
    const OrcaFaultType *type = &orca_fault_types[strike->weapon->kind];
    const Victim *victim = &strike->victim;
    OrcaNode *node = orca_node_new(type->element, g_intern_static_string("hunt"), 0);
    char number[G_ASCII_DTOSTR_BUF_SIZE];

    set_duration(node, "at", strike->at_ns);
    if (strike->for_ns > 0)
        set_duration(node, "for", strike->for_ns);
    if (setup->sites->len > 1)
        orca_node_set(node, "site", victim->site);
    orca_node_set(node, "from", strike->other_site);
    orca_node_set(node, "service", strike->service);
    orca_node_set(node, "job", victim->job);
    orca_node_set(node, "operator", victim->operator_name);
    if (victim->job != NULL && victim->replica != ORCA_NO_INDEX) {
        g_snprintf(number, sizeof number, "%u", victim->replica);
        orca_node_set(node, "replica", number);
    }
    orca_node_set(node, "host", victim->host);
    if (type->needs_factor)
        orca_node_set(node, "factor", g_ascii_formatd(number, sizeof number, "%g", strike->factor));
    return node;
}
