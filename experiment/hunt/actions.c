/* Makes a policy act at a time of the hunt's choosing: by one more rule on a timer or, whatever the
 * policy is, by sending it one of the scenario's events again. */
#include "base/each.h"
#include "experiment/hunt/hunt.h"
#include "orca/federation/cip/agreements.h"

/* A rescale asks for at most this many replicas more than the application states. */
#define MAX_ADDED_REPLICAS 2

/* The policy `static` does what no rules do. */
static gboolean takes_rules(const OrcaOrchestratorSpec *spec)
{
    return spec->node != NULL && (orca_node_child(spec->node, "rules", NULL) != NULL
                                      ? g_str_equal(spec->policy, "rules")
                                      : g_str_equal(spec->policy, "static") &&
                                            orca_node_child(spec->node, "param", NULL) == NULL);
}

gboolean hunt_can_add_rules(const Scenario *scenario)
{
    FOR_EACH_VALUE (const OrcaSiteSpec, site, scenario->setup->sites) {
        FOR_EACH_VALUE (const OrcaOrchestratorSpec, spec, site->orchestrators) {
            if (takes_rules(spec))
                return TRUE;
        }
    }
    return FALSE;
}

static const OrcaNode *choose_element(Hunt *hunt, const char *element)
{
    const OrcaNode *chosen = NULL;
    guint seen = 0;

    FOR_EACH_CHILD (node, hunt->launch->scenario->root, element)
        chosen = draw_below(&hunt->stream, ++seen) == 0 ? node : chosen;
    return chosen;
}

/* Rules name a job by its application, so the job has to be called by that. */
static gboolean choose_owner(const Scenario *scenario, HuntFault *action)
{
    g_auto(GStrv) names = g_strsplit(action->target.job, "@", 2);

    action->target.job = g_intern_string(names[0]);
    action->target.site = names[1] != NULL ? g_intern_string(names[1]) : action->target.site;
    FOR_EACH_VALUE (const OrcaSiteSpec, site, scenario->setup->sites) {
        FOR_EACH_VALUE (const OrcaOrchestratorSpec, spec, site->orchestrators) {
            FOR_EACH (const OrcaNode, application, spec->applications) {
                if (takes_rules(spec) && g_strcmp0(site->name, action->target.site) == 0 &&
                    g_strcmp0(orca_node_get(application, "name"), names[0]) == 0) {
                    action->orchestrator =
                        (uint32_t)(spec - (const OrcaOrchestratorSpec *)site->orchestrators->data);
                    return TRUE;
                }
            }
        }
    }
    return FALSE;
}

/* Each operator of the job is as likely as another, also one that cannot be rescaled. */
static gboolean choose_rescale(Hunt *hunt, HuntFault *action)
{
    FOR_EACH (const OrcaGraph, graph, hunt->launch->scenario->graphs) {
        if (!g_str_equal(graph->application, action->target.job))
            continue;

        const OrcaVertex *vertex = &graph->vertices[draw_below(&hunt->stream, graph->vertex_count)];
        action->target.operator_name = g_intern_string(vertex->name);
        action->replicas =
            1 + (uint32_t)draw_below(&hunt->stream,
                                     graph->units[vertex->unit].parallelism + MAX_ADDED_REPLICAS);
        return TRUE;
    }
    return FALSE;
}

gboolean hunt_choose_action(Hunt *hunt, HuntFault *action)
{
    const Scenario *scenario = hunt->launch->scenario;
    const GArray *sites = scenario->setup->sites;
    const OrcaSiteSpec *site =
        &g_array_index(sites, OrcaSiteSpec, draw_below(&hunt->stream, sites->len));

    switch (action->kind->target_type) {
    case TARGET_EVENT:
        action->stated = choose_element(hunt, "event");
        return action->stated != NULL;
    case TARGET_CIP:
        action->stated = choose_element(hunt, "cip");
        action->target = (Target){.site = g_intern_string(site->name)};
        return action->stated != NULL &&
               (site->orchestrators->len == 0 ||
                takes_rules(&g_array_index(site->orchestrators, OrcaOrchestratorSpec, 0))) &&
               orca_agreements_grants_by(
                   scenario->setup->agreements,
                   orca_agreements_find_site(scenario->setup->agreements, site->name),
                   orca_node_get(action->stated, "name"));
    case TARGET_JOB_AND_SITE:
        action->other_site = site->name;
        return choose_owner(scenario, action);
    case TARGET_OPERATOR:
        return choose_owner(scenario, action) && choose_rescale(hunt, action);
    default:
        return choose_owner(scenario, action);
    }
}

static OrcaNode *add_element(OrcaNode *parent, const char *element)
{
    OrcaNode *node = orca_node_new(element, parent->file, parent->line);

    orca_node_append(parent, node);
    return node;
}

OrcaNode *hunt_action_to_node(const HuntFault *action, const char *at)
{
    TargetType type = action->kind->target_type;
    OrcaNode *node = type == TARGET_EVENT
                         ? orca_node_copy(action->stated)
                         : orca_node_new("rule", g_intern_static_string("hunt"), 0);
    g_autofree char *replicas = g_strdup_printf("%u", action->replicas);

    orca_node_set(node, "at", at);
    if (type == TARGET_EVENT)
        return node;

    OrcaNode *step = add_element(node, action->kind->action);
    orca_node_set(node, "on", "timer");
    if (type == TARGET_CIP) {
        orca_node_set(step, "term", orca_node_get(action->stated, "name"));
        orca_node_set(step, "on", "0");
    } else if (type == TARGET_OPERATOR) {
        orca_node_set(step, "operator", action->target.operator_name);
        orca_node_set(step, "to", replicas);
    } else {
        orca_node_set(step, "job", action->target.job);
        orca_node_set(step, "site", action->other_site);
    }
    return node;
}

/* A site that has no orchestrator gets one. */
void hunt_add_action(OrcaNode *root, const HuntFault *action, OrcaNode *node)
{
    OrcaNode *orchestrator = NULL;
    guint position = 0;

    if (action->kind->target_type == TARGET_EVENT) {
        orca_node_append(root, node);
        return;
    }
    FOR_EACH (OrcaNode, child, root->children) {
        const char *site = orca_node_get(child, "site");

        if (orca_node_is(child, "orchestrator") &&
            (site == NULL || g_str_equal(site, action->target.site)) &&
            position++ == action->orchestrator)
            orchestrator = child;
    }
    if (orchestrator == NULL) {
        orchestrator = add_element(root, "orchestrator");
        orca_node_set(orchestrator, "site", action->target.site);
        orca_node_set(add_element(orchestrator, "rules"), "submit", "none");
    }

    OrcaNode *rules = orca_node_child(orchestrator, "rules", NULL);
    orca_node_set(orchestrator, "policy", NULL);
    orca_node_append(rules != NULL ? rules : add_element(orchestrator, "rules"), node);
}
