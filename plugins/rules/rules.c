/* Runs a rule set as a policy, through the public interface alone. */
#include "plugins/rules/rules.h"

#include "base/each.h"
#include "base/suggest.h"
#include "orca/model/attributes.h"
#include "plugins/rules/ruleset.h"

/* What one rule remembers of one subject. */
typedef struct {
    uint64_t met_epoch; /* the last in which its condition held; 0 for none */
    int64_t met_since_ns;
    int64_t cooled_down_ns; /* when its cooldown ends */
} Watch;

typedef struct {
    GHashTable *watches; /* by rule and subject */
} State;

static Watch *watch_of(const RuleContext *context, const Rule *rule)
{
    State *state = context->orca->state;
    const OrcaEvent *event = context->event;
    OrcaId subject = event->pe != 0 ? event->pe : event->op;
    g_autofree char *key = g_strdup_printf("%s %u", rule->key, subject);
    Watch *watch = g_hash_table_lookup(state->watches, key);

    if (watch == NULL) {
        watch = g_new0(Watch, 1);
        g_hash_table_insert(state->watches, g_steal_pointer(&key), watch);
    }
    return watch;
}

static gboolean condition_holds(const RuleContext *context, const Rule *rule)
{
    double truth = rule->when != NULL ? rule_text_number(rule->when, context) : 1;

    return !isnan(truth) && truth != 0;
}

/* Metrics from before or during a rescale would ask for the same rescale again. */
static gboolean needs_complete_epoch(const Rule *rule)
{
    FOR_EACH_VALUE (const RuleStep, step, rule->steps) {
        if (step->kind->needs_complete_epoch)
            return rule->scope.events == ORCA_EVENT_OPERATOR_METRIC;
    }
    return FALSE;
}

/* The rule has to skip this epoch, whose metrics are not complete. */
static gboolean is_disturbed(const RuleContext *context, const Rule *rule)
{
    return needs_complete_epoch(rule) && !orca_survey(context->orca, context->event->job)->complete;
}

/* An epoch in which the condition fails, or is unknown, starts the wait again. */
static gboolean has_lasted(const RuleContext *context, const Rule *rule, Watch *watch)
{
    const OrcaEvent *event = context->event;

    if (watch->met_epoch == 0 || watch->met_epoch + 1 != event->epoch)
        watch->met_since_ns = event->time_ns;
    watch->met_epoch = event->epoch;
    return event->time_ns - watch->met_since_ns >= rule_text_duration(rule->duration, context);
}

static void explain(const RuleContext *context, const Rule *rule)
{
    const char *name = orca_node_get(rule->node, "name");
    const char *when = orca_node_get(rule->node, "when");

    orca_because(context->orca, "%s%s%s", name != NULL ? name : rule->key, when != NULL ? ": " : "",
                 when != NULL ? when : "");
    condition_holds(context, rule);
}

static void apply(RuleContext context, const Rule *rule)
{
    gboolean on_metric = context.event->kind == ORCA_EVENT_OPERATOR_METRIC;
    gboolean acted = FALSE;

    if (on_metric)
        rule_names_fill_windows(&context);
    if (is_disturbed(&context, rule) || !condition_holds(&context, rule))
        return;

    Watch *watch = watch_of(&context, rule);

    if ((on_metric && !has_lasted(&context, rule, watch)) ||
        orca_now(context.orca) < watch->cooled_down_ns)
        return;

    int64_t cooldown_ns = rule_text_duration(rule->cooldown, &context);

    context.explains = TRUE;
    FOR_EACH_VALUE (const RuleStep, step, rule->steps) {
        explain(&context, rule);
        acted = step->kind->take(&context, step) || acted;
    }
    if (acted)
        *watch = (Watch){.cooled_down_ns = orca_now(context.orca) + cooldown_ns};
}

static void handle(Orca *orca, const OrcaEvent *event)
{
    RuleContext context = {orca, orca->policy->data, event, event->op, FALSE};

    /* <hold> turns this off for one failure. */
    orca_restart_failures(orca, context.set->restarts);
    if (event->kind == ORCA_EVENT_EPOCH) {
        for (const OrcaId *job = orca_list(orca, ORCA_JOB, 0); *job != 0; job++)
            orca_hold_for_metrics(orca, *job, NULL);
        return;
    }
    if (context.op == 0 && event->pe != 0)
        context.op = orca_list(orca, ORCA_OPERATOR, event->pe)[0];
    FOR_EACH_VALUE (const Rule, rule, context.set->rules)
        if (event->kind == ORCA_EVENT_TIMER ? g_str_equal(event->name, rule->key)
                                            : orca_matched(event, rule->key))
            apply(context, rule);
}

/* A rule about a misspelt operator would never fire, and nobody would know. */
static void check_operator_names(Orca *orca, const OrcaNode *node, const char *const *known)
{
    const char *list = orca_node_get(node, "operator");
    g_auto(GStrv) names = list != NULL && strchr(list, '{') == NULL ? orca_split_words(list) : NULL;

    for (char **name = names; name != NULL && *name != NULL; name++) {
        if (!g_strv_contains(known, *name)) {
            g_autofree char *fix = suggest_fix(*name, known);

            orca_give_up(orca, "%s:%ld: no operator '%s'; %s", node->file, node->line, *name, fix);
        }
    }
    for (guint i = 0; i < node->children->len; i++)
        check_operator_names(orca, node->children->pdata[i], known);
}

static void submit_all(Orca *orca, const RuleSet *set)
{
    g_autoptr(GPtrArray) known = g_ptr_array_new();

    orca_submit_all(orca);
    for (const OrcaId *op = orca_list(orca, ORCA_OPERATOR, 0); *op != 0; op++) {
        const char *path = orca_info(orca, *op)->name;
        const char *last = strrchr(path, '.');

        g_ptr_array_add(known, (char *)path);
        if (last != NULL)
            g_ptr_array_add(known, (char *)last + 1);
    }
    g_ptr_array_add(known, NULL);
    if (known->len > 1)
        check_operator_names(orca, set->root, (const char *const *)known->pdata);
}

static void start(Orca *orca)
{
    State *state = orca->state;
    const RuleSet *set = orca->policy->data;
    RuleContext context = {orca, set, &(OrcaEvent){.kind = ORCA_EVENT_START}, 0, FALSE};

    state->watches = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    orca_poll(orca, set->poll_ns);
    if (set->submits_all)
        submit_all(orca, set);
    orca_subscribe(orca, (OrcaScope){.events = ORCA_EVENT_PE_FAILURE});

    FOR_EACH_VALUE (const Rule, rule, set->rules) {
        if (rule->scope.events == ORCA_EVENT_START) {
            apply(context, rule);
        } else if (rule->scope.events == ORCA_EVENT_TIMER) {
            orca_timer(orca, rule->key,
                       rule_text_duration(rule->at != NULL ? rule->at : rule->every, &context),
                       rule_text_duration(rule->every, &context));
        } else {
            orca_subscribe(orca, rule->scope);
        }
        /* A metric that is missing raises no event, so only the epoch's end can tell of it. */
        if (needs_complete_epoch(rule))
            orca_subscribe(orca, (OrcaScope){ORCA_EVENT_EPOCH, .key = "epochs"});
    }
}

static void close_rules(Orca *orca)
{
    State *state = orca->state;

    g_clear_pointer(&state->watches, g_hash_table_unref);
}

void *rules_compile(const OrcaNode *rules, OrcaPolicy *table, GError **error)
{
    RuleSet *set = rule_set_new(orca_node_copy(rules), error);

    if (set == NULL)
        return NULL;

    const char *name = orca_node_get(set->root, "name");
    const char *summary = orca_node_get(set->root, "summary");

    *table = (OrcaPolicy){
        .size = sizeof(OrcaPolicy),
        .name = name != NULL ? name : "rules",
        .summary = summary != NULL ? summary : "Rules in XML",
        .params = &g_array_index(set->params, OrcaParam, 0),
        .state_size = sizeof(State),
        .data = set,
        .start = start,
        .event = handle,
        .close = close_rules,
        .ranges = set->ranges->str,
    };
    return set;
}
