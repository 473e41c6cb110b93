/* Checks a <rules> element and compiles it into a rule set. */
#include "plugins/rules/ruleset.h"

#include "orca/model/attributes.h"

#define MAX_ELEMENTS 1000

#define JOB_FILTERS "application job"
#define OPERATOR_FILTERS JOB_FILTERS " operator kind composite composite-type pe"

const RuleTrigger rule_triggers[] = {
    {"metric", ORCA_EVENT_OPERATOR_METRIC, RULE_NEEDS_OPERATOR, OPERATOR_FILTERS " for"},
    {"pe_failure", ORCA_EVENT_PE_FAILURE, RULE_NEEDS_OPERATOR, OPERATOR_FILTERS " host"},
    {"job_submitted", ORCA_EVENT_JOB_SUBMITTED, RULE_NEEDS_JOB, JOB_FILTERS},
    {"job_cancelled", ORCA_EVENT_JOB_CANCELLED, RULE_NEEDS_JOB, JOB_FILTERS},
    {"job_suspended", ORCA_EVENT_JOB_SUSPENDED, RULE_NEEDS_JOB, JOB_FILTERS},
    {"job_resumed", ORCA_EVENT_JOB_RESUMED, RULE_NEEDS_JOB, JOB_FILTERS},
    {"checkpoint", ORCA_EVENT_CHECKPOINT, RULE_NEEDS_JOB, JOB_FILTERS},
    {"checkpoint_failed", ORCA_EVENT_CHECKPOINT_FAILED, RULE_NEEDS_JOB, JOB_FILTERS},
    {"restored", ORCA_EVENT_RESTORED, RULE_NEEDS_JOB, JOB_FILTERS},
    {"stream_connected", ORCA_EVENT_STREAM_CONNECTED, RULE_NEEDS_OPERATOR, OPERATOR_FILTERS},
    {"stream_disconnected", ORCA_EVENT_STREAM_DISCONNECTED, RULE_NEEDS_OPERATOR, OPERATOR_FILTERS},
    {"action_outcome", ORCA_EVENT_ACTION_OUTCOME, RULE_NEEDS_OPERATOR, JOB_FILTERS " event"},
    {"federation", ORCA_EVENT_FEDERATION, RULE_NEEDS_NOTHING, "event"},
    {"host_down", ORCA_EVENT_HOST_DOWN, RULE_NEEDS_NOTHING, "host"},
    {"host_notice", ORCA_EVENT_HOST_NOTICE, RULE_NEEDS_NOTHING, "host"},
    {"host_up", ORCA_EVENT_HOST_UP, RULE_NEEDS_NOTHING, "host"},
    {"user", ORCA_EVENT_USER, RULE_NEEDS_NOTHING, "event"},
    {"timer", ORCA_EVENT_TIMER, RULE_NEEDS_NOTHING, "at every"},
    {"start", ORCA_EVENT_START, RULE_NEEDS_NOTHING, ""},
    {0},
};

gboolean rule_check_attributes(const OrcaNode *node, const char *const *known, GError **error)
{
    for (guint i = 0; i < node->attributes->len; i++) {
        const char *name = g_array_index(node->attributes, OrcaAttribute, i).name;

        if (!g_strv_contains(known, name) && !g_str_equal(name, "noNamespaceSchemaLocation"))
            return orca_node_unknown(node, name, "attribute", name, known, error);
    }
    if (node->children->len > 0 && !orca_node_is(node, "rule") && !orca_node_is(node, "rules")) {
        return orca_node_error(node, error, "<%s> holds no elements; close it with '/>'",
                               node->element);
    }
    return TRUE;
}

static const RuleStepKind *find_step_kind(const OrcaNode *node, GError **error)
{
    g_autoptr(GPtrArray) known = g_ptr_array_new();

    for (const RuleStepKind *kind = rule_step_kinds; kind->element != NULL; kind++) {
        if (orca_node_is(node, kind->element))
            return kind;
        g_ptr_array_add(known, (char *)kind->element);
    }
    g_ptr_array_add(known, NULL);
    orca_node_unknown(node, NULL, "action", node->element, (const char *const *)known->pdata,
                      error);
    return NULL;
}

static gboolean read_step(RuleSet *set, const RuleTrigger *trigger, RuleStep *step, GError **error)
{
    const OrcaNode *node = step->node;
    const char *known[RULE_STEP_TEXTS + 1] = {0};

    step->kind = find_step_kind(node, error);
    if (step->kind == NULL)
        return FALSE;
    for (int i = 0; i < RULE_STEP_TEXTS; i++)
        known[i] = step->kind->attributes[i].name;
    if (!rule_check_attributes(node, known, error))
        return FALSE;
    for (int i = 0; known[i] != NULL; i++) {
        const RuleStepAttribute *attribute = &step->kind->attributes[i];

        if ((attribute->required && !orca_require(node, known[i], error)) ||
            !rule_text_read(set, node, known[i], attribute->computed, &step->texts[i], error))
            return FALSE;
    }
    if (step->kind->need > trigger->gives && step->texts[0] == NULL) {
        return orca_node_error(node, error, "a '%s' rule has nothing for <%s> to act on; %s%s",
                               trigger->name, node->element,
                               known[0] != NULL ? "name it in the attribute " : "remove it",
                               known[0] != NULL ? known[0] : "");
    }
    return TRUE;
}

static const RuleTrigger *find_trigger(const OrcaNode *node, GError **error)
{
    const char *on = orca_node_get(node, "on");
    const char *known[G_N_ELEMENTS(rule_triggers)] = {0};

    for (size_t i = 0; rule_triggers[i].name != NULL; i++) {
        if (on == NULL || g_str_equal(on, rule_triggers[i].name))
            return &rule_triggers[i];
        known[i] = rule_triggers[i].name;
    }
    orca_node_unknown(node, "on", "event", on, known, error);
    return NULL;
}

static OrcaScope scope_of(const Rule *rule, const RuleTrigger *trigger)
{
    const OrcaNode *node = rule->node;

    return (OrcaScope){
        .events = trigger->event,
        .key = rule->key,
        .application = orca_node_get(node, "application"),
        .job = orca_node_get(node, "job"),
        .composite_type = orca_node_get(node, "composite-type"),
        .composite = orca_node_get(node, "composite"),
        .operator_type = orca_node_get(node, "kind"),
        .operator_name = orca_node_get(node, "operator"),
        .pe = orca_node_get(node, "pe"),
        .host = orca_node_get(node, "host"),
        .name = orca_node_get(node, "event"),

        /* Every operator has this metric, so it brings one event per operator and epoch. */
        .metric = "parallelism",
    };
}

static gboolean read_rule(RuleSet *set, Rule *rule, GError **error)
{
    const OrcaNode *node = rule->node;
    const RuleTrigger *trigger = find_trigger(node, error);

    if (trigger == NULL)
        return FALSE;

    g_autofree char *names = g_strconcat("name on when cooldown ", trigger->attributes, NULL);
    g_auto(GStrv) known = orca_split_words(names);

    if (!rule_check_attributes(node, (const char *const *)known, error) ||
        !rule_text_read(set, node, "when", TRUE, &rule->when, error) ||
        !rule_text_read(set, node, "for", TRUE, &rule->duration, error) ||
        !rule_text_read(set, node, "cooldown", TRUE, &rule->cooldown, error) ||
        !rule_text_read(set, node, "at", TRUE, &rule->at, error) ||
        !rule_text_read(set, node, "every", TRUE, &rule->every, error))
        return FALSE;
    if (trigger->event == ORCA_EVENT_TIMER && rule->at == NULL && rule->every == NULL)
        return orca_node_error(node, error, "the timer has no time; add `at` or `every`");
    if (node->children->len == 0)
        return orca_node_error(node, error, "the rule does nothing; add an action, like <rescale>");
    rule->scope = scope_of(rule, trigger);
    g_array_set_size(rule->steps, node->children->len);
    for (guint i = 0; i < node->children->len; i++) {
        RuleStep *step = &g_array_index(rule->steps, RuleStep, i);

        step->node = node->children->pdata[i];
        if (!read_step(set, trigger, step, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean read_declaration(RuleSet *set, const OrcaNode *node, GError **error)
{
    if (orca_node_is(node, "param"))
        return rule_names_add_param(set, node, error);
    if (orca_node_is(node, "metric"))
        return rule_names_add_metric(set, node, error);
    if (!orca_node_is(node, "rule")) {
        return orca_node_unknown(node, NULL, "element", node->element,
                                 ORCA_TEXTS("rule", "param", "metric"), error);
    }

    Rule rule = {node, g_strdup_printf("rule-%u", set->rules->len + 1),
                 .steps = g_array_new(FALSE, TRUE, sizeof(RuleStep))};

    g_array_append_val(set->rules, rule);
    return TRUE;
}

static gboolean read_rule_set(RuleSet *set, GError **error)
{
    const OrcaNode *root = set->root;

    if (!orca_node_is(root, "rules")) {
        return orca_node_error(root, error, "<%s> is not a policy; begin with <rules>",
                               root->element);
    }
    if (root->children->len > MAX_ELEMENTS) {
        return orca_node_error(root, error, "there are over %d rules and names; use wider scopes",
                               MAX_ELEMENTS);
    }
    if (!rule_check_attributes(root, ORCA_TEXTS("name", "summary", "poll", "submit", "restart"),
                               error) ||
        !orca_read_duration(root, "poll", &set->poll_ns, error) ||
        !orca_read_either(root, "submit", "none", "all", &set->submits_all, error) ||
        !orca_read_flag(root, "restart", &set->restarts, error))
        return FALSE;

    /* Names come first, wherever they were written. */
    rule_names_add_built_in(set);
    for (guint i = 0; i < root->children->len; i++)
        if (!read_declaration(set, root->children->pdata[i], error))
            return FALSE;
    for (guint i = 0; i < set->rules->len; i++)
        if (!read_rule(set, &g_array_index(set->rules, Rule, i), error))
            return FALSE;
    return TRUE;
}

RuleSet *rule_set_new(OrcaNode *root, GError **error)
{
    RuleSet *set = g_new(RuleSet, 1);

    *set = (RuleSet){
        .root = root,
        .submits_all = TRUE,
        .restarts = TRUE,
        .params = g_array_new(TRUE, TRUE, sizeof(OrcaParam)),
        .ranges = g_string_new(""),
        .names = g_array_new(FALSE, FALSE, sizeof(RuleName)),
        .rules = g_array_new(FALSE, FALSE, sizeof(Rule)),
    };
    if (!read_rule_set(set, error)) {
        rule_set_free(set);
        return NULL;
    }
    return set;
}

static void clear_rule(Rule *rule)
{
    for (guint i = 0; i < rule->steps->len; i++)
        for (int k = 0; k < RULE_STEP_TEXTS; k++)
            rule_text_free(g_array_index(rule->steps, RuleStep, i).texts[k]);
    g_array_unref(rule->steps);
    rule_text_free(rule->when);
    rule_text_free(rule->duration);
    rule_text_free(rule->cooldown);
    rule_text_free(rule->at);
    rule_text_free(rule->every);
    g_free(rule->key);
}

void rule_set_free(void *data)
{
    RuleSet *set = data;

    for (guint i = 0; i < set->rules->len; i++)
        clear_rule(&g_array_index(set->rules, Rule, i));
    g_array_unref(set->rules);
    g_array_unref(set->names);
    g_array_unref(set->params);
    g_string_free(set->ranges, TRUE);
    orca_node_free(set->root);
    g_free(set);
}
