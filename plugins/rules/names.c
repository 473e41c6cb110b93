/* The names in the expressions of rules: how they are declared, and what their values are. */
#include "base/each.h"
#include "base/error.h"
#include "base/quantity.h"
#include "base/suggest.h"
#include "orca/model/attributes.h"
#include "orca/model/params.h"
#include "orca/service/service.h"
#include "plugins/rules/ruleset.h"

/* The built-in names that tell of the event and its subject. */
typedef enum {
    FACT_TIME,
    FACT_JOB,
    FACT_OPERATOR,
    FACT_PE,
    FACT_HOST,
    FACT_EVENT_NAME,
    FACT_EVENT_SUBJECT,
    FACT_EVENT_OUTCOME,
    FACT_EVENT_TEXT,
    FACT_EVENT_VALUE,
    FACT_JOB_BACKLOG,
    FACT_JOB_LATENCY,
    FACT_PARALLELISM,
    FACT_SCALABLE,
    FACT_DATE_HOUR,
    FACT_DATE_WEEKDAY,
    FACT_DATE_DAY,
    FACT_DATE_MONTH,
} Fact;

static const char *const facts[] = {
    "time",        "job",         "operator",      "pe",
    "host",        "event.name",  "event.subject", "event.outcome",
    "event.text",  "event.value", "job.backlog",   "job.latency_p99_s",
    "parallelism", "scalable",    "date.hour",     "date.weekday",
    "date.day",    "date.month",
};

#define STAGE_MEMBER(member)                                                                       \
    {                                                                                              \
#member, offsetof(OrcaStage, member)                                                       \
    }

static const struct {
    const char *name;
    size_t offset;
} stage_members[] = {
    STAGE_MEMBER(offered_per_s),
    STAGE_MEMBER(in_per_s),
    STAGE_MEMBER(out_per_s),
    STAGE_MEMBER(demand_per_s),
    STAGE_MEMBER(backlog_growth_per_s),
    STAGE_MEMBER(busy),
    STAGE_MEMBER(busiest),
    STAGE_MEMBER(cpu),
    STAGE_MEMBER(blocked),
};

/* By OrcaStatistic, and by OrcaParamType. */
static const char *const statistics[] = {"latest", "rate", "increase", "mean", "min", "max", NULL};
static const char *const param_types[] = {"text", "integer", "number", "boolean", "duration", NULL};

/* ---- Declaring ---- */

static RuleName *lookup(const RuleSet *set, const char *name)
{
    for (guint i = 0; i < set->names->len; i++)
        if (g_str_equal(g_array_index(set->names, RuleName, i).name, name))
            return &g_array_index(set->names, RuleName, i);
    return NULL;
}

static void add_name(RuleSet *set, RuleName name)
{
    if (lookup(set, name.name) == NULL)
        g_array_append_val(set->names, name);
}

void rule_names_add_built_in(RuleSet *set)
{
    for (size_t i = 0; i < G_N_ELEMENTS(facts); i++)
        add_name(set, (RuleName){facts[i], RULE_NAME_EVENT, .index = i});
    for (size_t i = 0; i < G_N_ELEMENTS(stage_members); i++)
        add_name(set, (RuleName){stage_members[i].name, RULE_NAME_STAGE, .index = i});
    for (const char *const *name = orca_builtin_names; *name != NULL; name++)
        add_name(set, (RuleName){*name, RULE_NAME_METRIC, .metric = *name});
}

static gboolean check_new_name(const RuleSet *set, const OrcaNode *node, GError **error)
{
    const char *name = orca_node_get(node, "name");

    if (!orca_require(node, "name", error))
        return FALSE;
    if (!g_regex_match_simple("^[A-Za-z_][A-Za-z0-9_]*$", name, 0, 0)) {
        return orca_node_error(
            node, error, "'%s' cannot stand in an expression; use letters, digits and '_'", name);
    }
    return lookup(set, name) == NULL ||
           orca_node_error(node, error, "the name '%s' is taken; choose another", name);
}

/* Leaves `*index` alone if the attribute is absent. */
static gboolean read_choice(const OrcaNode *node, const char *attribute, const char *const *choices,
                            int *index, GError **error)
{
    const char *value = orca_node_get(node, attribute);

    for (int i = 0; value != NULL && choices[i] != NULL; i++) {
        if (g_str_equal(choices[i], value)) {
            *index = i;
            return TRUE;
        }
    }
    return value == NULL || orca_node_unknown(node, attribute, attribute, value, choices, error);
}

static OrcaParamType guess_type(const char *fallback)
{
    double number;
    int64_t ns;

    if (fallback == NULL || quantity_parse_number(fallback, &number, NULL))
        return ORCA_PARAM_NUMBER;
    return quantity_parse_duration(fallback, &ns, NULL) ? ORCA_PARAM_DURATION : ORCA_PARAM_TEXT;
}

gboolean rule_names_add_param(RuleSet *set, const OrcaNode *node, GError **error)
{
    const char *help = orca_node_get(node, "help");
    OrcaParam param = {
        .name = orca_node_get(node, "name"),
        .fallback = orca_node_get(node, "default"),
        .help = help != NULL ? help : "",
    };
    int type = (int)guess_type(param.fallback);

    if (orca_node_get(node, "min") != NULL || orca_node_get(node, "max") != NULL) {
        param.min = -INFINITY;
        param.max = INFINITY;
    }
    if (!rule_check_attributes(
            node, ORCA_TEXTS("name", "default", "type", "help", "min", "max", "range"), error) ||
        !check_new_name(set, node, error) ||
        !read_choice(node, "type", param_types, &type, error) ||
        !orca_read_number(node, "min", -INFINITY, INFINITY, &param.min, error) ||
        !orca_read_number(node, "max", param.min, INFINITY, &param.max, error))
        return FALSE;
    param.type = (OrcaParamType)type;
    if (param.fallback != NULL) {
        g_autofree char *given = g_strdup_printf("%s=%s", param.name, param.fallback);
        g_autoptr(OrcaParams) trial =
            orca_params_new((OrcaParam[]){param, {0}}, ORCA_TEXTS(given), "the rules", error);

        if (trial == NULL)
            return orca_attribute_failed(node, "default", error);
    }
    add_name(set, (RuleName){param.name, RULE_NAME_PARAM, .index = set->params->len});
    g_array_append_val(set->params, param);
    if (orca_node_get(node, "range") != NULL)
        g_string_append_printf(set->ranges, "%s=%s ", param.name, orca_node_get(node, "range"));
    return TRUE;
}

gboolean rule_names_add_metric(RuleSet *set, const OrcaNode *node, GError **error)
{
    const char *of = orca_node_get(node, "of");
    RuleName name = {orca_node_get(node, "name"), RULE_NAME_METRIC,
                     .operator_name = orca_node_get(node, "operator")};
    int statistic = ORCA_LATEST;

    if (!rule_check_attributes(node, ORCA_TEXTS("name", "of", "operator", "statistic", "window"),
                               error) ||
        !check_new_name(set, node, error) ||
        !read_choice(node, "statistic", statistics, &statistic, error) ||
        !orca_read_duration(node, "window", &name.window_ns, error))
        return FALSE;
    if (name.window_ns > 0 && statistic == ORCA_LATEST)
        return orca_node_error(node, error, "a window needs a statistic; add statistic=\"mean\"");

    const RuleName *original = of != NULL ? lookup(set, of) : NULL;

    name.metric = of != NULL ? of : name.name;
    name.statistic = (OrcaStatistic)statistic;
    if (original != NULL && original->kind == RULE_NAME_STAGE) {
        name.kind = RULE_NAME_STAGE;
        name.index = original->index;
    }
    if (name.kind == RULE_NAME_STAGE && statistic != ORCA_LATEST) {
        return orca_node_error(node, error,
                               "'%s' is of one epoch; take the statistic of a metric such as "
                               "busy_s or tuples_in",
                               of);
    }
    add_name(set, name);
    return TRUE;
}

gboolean rule_name_find(const char *name, void *data, uint32_t *index, OrcaTermType *type,
                        GError **error)
{
    RuleSet *set = data;

    /* Not among the built-in names, so that rules may still declare a `lag` of their own. */
    if (g_str_equal(name, "lag"))
        add_name(set, (RuleName){"lag", RULE_NAME_METRIC, .metric = "lag"});

    RuleName *found = lookup(set, name);

    if (found != NULL) {
        gboolean is_text =
            found->kind == RULE_NAME_PARAM
                ? g_array_index(set->params, OrcaParam, found->index).type == ORCA_PARAM_TEXT
                : found->kind == RULE_NAME_EVENT && found->index >= FACT_JOB &&
                      found->index <= FACT_EVENT_TEXT;

        found->used = TRUE;
        *index = (uint32_t)(found - &g_array_index(set->names, RuleName, 0));
        *type = is_text ? ORCA_TERM_TEXT : ORCA_TERM_REAL;
        return TRUE;
    }

    g_autofree const char **known = g_new0(const char *, set->names->len + 1);

    for (guint i = 0; i < set->names->len; i++)
        known[i] = g_array_index(set->names, RuleName, i).name;

    const char *nearest = suggest_nearest(name, known);

    if (nearest != NULL)
        return spyhop_bad_input(error, "nothing is called '%s'; did you mean '%s'?", name, nearest);
    return spyhop_bad_input(error, "nothing is called '%s'; declare it with <metric> or <param>",
                            name);
}

/* ---- Reading ---- */

static OrcaTerm real_term(double value)
{
    return (OrcaTerm){isnan(value) ? ORCA_TERM_MISSING : ORCA_TERM_REAL, .real = value};
}

static OrcaTerm text_term(const char *text)
{
    return (OrcaTerm){text != NULL ? ORCA_TERM_TEXT : ORCA_TERM_MISSING, .text = text};
}

static OrcaTerm name_term(Orca *orca, OrcaId id)
{
    return text_term(id != 0 ? orca_info(orca, id)->name : NULL);
}

OrcaId rule_find_operator(const RuleContext *context, const char *name)
{
    OrcaId job = context->event->job;
    OrcaId op = job != 0 ? orca_find(context->orca, ORCA_OPERATOR, job, name) : 0;

    return op != 0 ? op : orca_find(context->orca, ORCA_OPERATOR, 0, name);
}

static const OrcaStage *stage_of(Orca *orca, OrcaId op)
{
    const OrcaSurvey *survey = op != 0 ? orca_survey(orca, orca_info(orca, op)->job) : NULL;

    for (uint32_t i = 0; survey != NULL && i < survey->count; i++)
        if (survey->stages[i]->id == op)
            return survey->stages[i];
    return NULL;
}

static double part_of_date(Orca *orca, Fact fact)
{
    double date_s = orca_date(orca, NULL);
    g_autoptr(GDateTime) date =
        isnan(date_s) ? NULL : g_date_time_new_from_unix_utc((gint64)floor(date_s));

    if (date == NULL) {
        orca_warn(orca, "no_date", "A rule reads %s, which is missing: no trace has dates.",
                  facts[fact]);
        return NAN;
    }
    if (fact == FACT_DATE_HOUR)
        return (date_s - 86400 * floor(date_s / 86400)) / 3600;
    if (fact == FACT_DATE_WEEKDAY)
        return g_date_time_get_day_of_week(date);
    return fact == FACT_DATE_DAY ? g_date_time_get_day_of_month(date) : g_date_time_get_month(date);
}

static OrcaTerm read_fact(const RuleContext *context, Fact fact)
{
    Orca *orca = context->orca;
    const OrcaEvent *event = context->event;
    const OrcaStage *stage = fact == FACT_SCALABLE ? stage_of(orca, context->op) : NULL;
    double number = NAN;

    switch (fact) {
    case FACT_TIME:
        return real_term(ns_to_seconds(orca_now(orca)));
    case FACT_DATE_HOUR:
    case FACT_DATE_WEEKDAY:
    case FACT_DATE_DAY:
    case FACT_DATE_MONTH:
        return real_term(part_of_date(orca, fact));
    case FACT_JOB:
        return name_term(orca, event->job);
    case FACT_OPERATOR:
        return name_term(orca, context->op);
    case FACT_PE:
        return name_term(orca, event->pe);
    case FACT_HOST:
        return name_term(orca, event->host);
    case FACT_EVENT_NAME:
        return text_term(event->name);
    case FACT_EVENT_SUBJECT:
        return text_term(event->subject);
    case FACT_EVENT_OUTCOME:
        return text_term(
            event->kind == ORCA_EVENT_ACTION_OUTCOME ? orca_outcome_name(event->outcome) : "");
    case FACT_EVENT_TEXT:
        return text_term(event->text);
    case FACT_EVENT_VALUE:
        if (event->kind == ORCA_EVENT_CHECKPOINT || event->kind == ORCA_EVENT_RESTORED ||
            event->kind == ORCA_EVENT_HOST_NOTICE)
            return real_term(event->value);
        return real_term(event->text != NULL && quantity_parse_number(event->text, &number, NULL)
                             ? number
                             : NAN);
    case FACT_JOB_BACKLOG:
        return real_term(event->job != 0 ? orca_survey(orca, event->job)->backlog : NAN);
    case FACT_JOB_LATENCY:
        return real_term(event->job != 0 ? orca_survey(orca, event->job)->latency_p99_s : NAN);
    case FACT_PARALLELISM:
        return real_term(context->op != 0 ? (double)orca_info(orca, context->op)->parallelism
                                          : NAN);
    case FACT_SCALABLE:
        return real_term(stage != NULL ? (double)stage->scalable : NAN);
    }
    return real_term(NAN);
}

static double measure(const RuleContext *context, const RuleName *name)
{
    OrcaId op = name->operator_name != NULL ? rule_find_operator(context, name->operator_name)
                                            : context->op;
    double value = NAN;

    if (op != 0 && name->kind == RULE_NAME_METRIC)
        return orca_window(context->orca, op, name->metric, name->statistic, name->window_ns);

    const OrcaStage *stage = stage_of(context->orca, op);

    if (stage != NULL)
        memcpy(&value, (const char *)stage + stage_members[name->index].offset, sizeof value);
    return value;
}

OrcaTerm rule_name_read(uint32_t index, const void *data)
{
    const RuleContext *context = data;
    const RuleName *name = &g_array_index(context->set->names, RuleName, index);
    OrcaTerm term;

    if (name->kind == RULE_NAME_PARAM) {
        const OrcaValue *value = orca_param(context->orca, name->name);
        OrcaParamType type = g_array_index(context->set->params, OrcaParam, name->index).type;

        term = type == ORCA_PARAM_TEXT ? text_term(value->text) : real_term(value->number);
    } else if (name->kind == RULE_NAME_EVENT) {
        term = read_fact(context, (Fact)name->index);
    } else {
        term = real_term(measure(context, name));
    }
    if (context->explains && term.type == ORCA_TERM_REAL)
        orca_note(context->orca, name->name, term.real);
    return term;
}

void rule_names_fill_windows(const RuleContext *context)
{
    FOR_EACH_VALUE (const RuleName, name, context->set->names)
        if (name->used && name->window_ns > 0)
            measure(context, name);
}
