/* The actions that a rule can take. One whose value is missing is not taken. */
#include "plugins/rules/ruleset.h"

/* The attribute that names a target comes first. */
enum {
    TARGET,
    FIRST,
    SECOND
};

static gboolean lacks_target(const RuleContext *context, const RuleStep *step, const char *name)
{
    if (name != NULL) {
        orca_because(context->orca, "%s:%ld: there is no '%s' to act on", step->node->file,
                     step->node->line, name);
        orca_hold(context->orca, context->event->job);
    }
    return FALSE;
}

/* 0, after saying so, if there is none. */
static OrcaId target_of(const RuleContext *context, const RuleStep *step, OrcaKind kind)
{
    const OrcaEvent *event = context->event;
    g_autofree char *name = rule_text_format(step->texts[TARGET], context);
    OrcaId id = 0;

    if (step->texts[TARGET] == NULL)
        return kind == ORCA_JOB ? event->job : context->op;
    if (name != NULL) {
        id = kind == ORCA_JOB ? orca_find(context->orca, ORCA_JOB, 0, name)
                              : rule_find_operator(context, name);
    }
    if (id == 0)
        lacks_target(context, step, name);
    return id;
}

static gboolean rescale(const RuleContext *context, const RuleStep *step)
{
    OrcaId op = target_of(context, step, ORCA_OPERATOR);
    RuleContext target = *context;

    /* So that `parallelism + 1` is that of the operator to rescale. */
    target.op = op;

    double wanted = op != 0 ? rule_text_number(step->texts[FIRST], &target) : NAN;

    return !isnan(wanted) && orca_rescale(context->orca, op, wanted) != 0;
}

static gboolean control(const RuleContext *context, const RuleStep *step)
{
    OrcaId op = target_of(context, step, ORCA_OPERATOR);
    g_autofree char *command = rule_text_format(step->texts[FIRST], context);
    g_autofree char *argument =
        step->texts[SECOND] != NULL ? rule_text_format(step->texts[SECOND], context) : g_strdup("");

    return op != 0 && command != NULL && argument != NULL &&
           orca_control(context->orca, op, command, "%s", argument) != 0;
}

/* Of "a=1; b=2", or of NULL. */
static char **split_pairs(const char *text)
{
    char **pairs = g_strsplit(text != NULL ? text : "", ";", -1);

    for (char **pair = pairs; *pair != NULL; pair++)
        g_strstrip(*pair);
    return pairs;
}

static gboolean submit(const RuleContext *context, const RuleStep *step)
{
    g_autofree char *application = rule_text_format(step->texts[TARGET], context);
    g_autofree char *id = rule_text_format(step->texts[FIRST], context);
    g_autofree char *params = rule_text_format(step->texts[SECOND], context);
    g_auto(GStrv) list = split_pairs(params);

    if (application == NULL || (step->texts[FIRST] != NULL && id == NULL) ||
        (step->texts[SECOND] != NULL && params == NULL))
        return FALSE;

    const char *name = id != NULL ? id : application;

    if ((id != NULL || params != NULL) &&
        !orca_configure(context->orca,
                        (OrcaConfig){name, application, .params = (const char *const *)list})) {
        orca_give_up(context->orca, "%s:%ld: %s", step->node->file, step->node->line,
                     orca_problem(context->orca));
        return FALSE;
    }
    orca_submit(context->orca, name);
    return TRUE;
}

static gboolean cancel(const RuleContext *context, const RuleStep *step)
{
    OrcaId job = target_of(context, step, ORCA_JOB);

    return job != 0 && orca_cancel(context->orca, job) != 0;
}

/* The event's PE, or else all of an operator's. Ends with 0. */
static GArray *pes_of(const RuleContext *context, const RuleStep *step)
{
    GArray *pes = g_array_new(TRUE, TRUE, sizeof(OrcaId));

    if (step->texts[TARGET] == NULL && context->event->pe != 0)
        return g_array_append_vals(pes, &context->event->pe, 1);

    OrcaId op = target_of(context, step, ORCA_OPERATOR);

    for (const OrcaId *pe = orca_list(context->orca, ORCA_PE, op); op != 0 && *pe != 0; pe++)
        g_array_append_vals(pes, pe, 1);
    return pes;
}

static gboolean act_on_pes(const RuleContext *context, const RuleStep *step,
                           OrcaAction (*act)(Orca *, OrcaId))
{
    g_autoptr(GArray) pes = pes_of(context, step);

    for (guint i = 0; i < pes->len; i++)
        act(context->orca, g_array_index(pes, OrcaId, i));
    return pes->len > 0;
}

static gboolean restart(const RuleContext *context, const RuleStep *step)
{
    return act_on_pes(context, step, orca_restart);
}

static gboolean stop(const RuleContext *context, const RuleStep *step)
{
    return act_on_pes(context, step, orca_stop);
}

static gboolean move(const RuleContext *context, const RuleStep *step)
{
    g_autoptr(GArray) pes = pes_of(context, step);
    g_autofree char *name = rule_text_format(step->texts[FIRST], context);
    OrcaId host = name != NULL ? orca_find(context->orca, ORCA_HOST, 0, name) : 0;

    if (step->texts[FIRST] != NULL && host == 0)
        return lacks_target(context, step, name);
    for (guint i = 0; i < pes->len; i++)
        orca_move(context->orca, g_array_index(pes, OrcaId, i), host);
    return pes->len > 0;
}

static gboolean drain(const RuleContext *context, const RuleStep *step)
{
    g_autofree char *name = rule_text_format(step->texts[TARGET], context);
    OrcaId host = name != NULL ? orca_find(context->orca, ORCA_HOST, 0, name) : 0;

    if (step->texts[TARGET] == NULL)
        host = context->event->host;
    else if (host == 0)
        return lacks_target(context, step, name);
    return orca_drain(context->orca, host) != 0;
}

static gboolean hold(const RuleContext *context, const RuleStep *step)
{
    (void)step;
    if (context->event->kind == ORCA_EVENT_PE_FAILURE)
        orca_restart_failures(context->orca, false);
    orca_hold(context->orca, context->event->pe != 0 ? context->event->pe : context->op);
    return TRUE;
}

static gboolean external(const RuleContext *context, const RuleStep *step)
{
    g_autofree char *command = rule_text_format(step->texts[TARGET], context);
    g_autofree char *argument = rule_text_format(step->texts[FIRST], context);

    return command != NULL && (step->texts[FIRST] == NULL || argument != NULL) &&
           orca_external(context->orca, command, ORCA_TEXTS(argument)) != 0;
}

static gboolean status(const RuleContext *context, const RuleStep *step)
{
    g_autofree char *file = rule_text_format(step->texts[TARGET], context);
    g_autofree char *text = rule_text_format(step->texts[FIRST], context);

    return file != NULL && text != NULL && orca_status(context->orca, file, "%s\n", text) != 0;
}

static gboolean publish(const RuleContext *context, const RuleStep *step)
{
    g_autofree char *name = rule_text_format(step->texts[TARGET], context);

    if (name != NULL)
        orca_publish(context->orca, name, rule_text_number(step->texts[FIRST], context));
    return name != NULL;
}

static gboolean checkpoint(const RuleContext *context, const RuleStep *step)
{
    OrcaId job = target_of(context, step, ORCA_JOB);

    return job != 0 && orca_checkpoint(context->orca, job) != 0;
}

static gboolean checkpoint_every(const RuleContext *context, const RuleStep *step)
{
    OrcaId job = target_of(context, step, ORCA_JOB);
    const RuleText *interval = step->texts[FIRST];

    return job != 0 && rule_text_number(interval, context) >= 0 &&
           orca_checkpoint_every(context->orca, job, rule_text_duration(interval, context)) != 0;
}

static gboolean inquire(const RuleContext *context, const RuleStep *step)
{
    g_autofree char *name = rule_text_format(step->texts[TARGET], context);
    g_autofree char *attributes = rule_text_format(step->texts[FIRST], context);
    g_auto(GStrv) list = split_pairs(attributes);

    return name != NULL && attributes != NULL &&
           orca_inquire(context->orca, name, (const char *const *)list) != 0;
}

static gboolean withdraw(const RuleContext *context, const RuleStep *step)
{
    g_autofree char *name = rule_text_format(step->texts[TARGET], context);

    return name != NULL && orca_withdraw(context->orca, name) != 0;
}

static gboolean honour(const RuleContext *context, const RuleStep *step)
{
    g_autofree char *term = rule_text_format(step->texts[TARGET], context);
    double on = rule_text_number(step->texts[FIRST], context);

    return term != NULL && !isnan(on) && orca_honour(context->orca, term, on != 0) != 0;
}

static gboolean offload(const RuleContext *context, const RuleStep *step)
{
    OrcaId job = target_of(context, step, ORCA_JOB);
    g_autofree char *site = rule_text_format(step->texts[FIRST], context);

    return job != 0 && (step->texts[FIRST] == NULL || site != NULL) &&
           orca_offload(context->orca, job, site) != 0;
}

#define OPTIONAL(name)                                                                             \
    {                                                                                              \
        name, FALSE, FALSE                                                                         \
    }
#define REQUIRED(name)                                                                             \
    {                                                                                              \
        name, FALSE, TRUE                                                                          \
    }
#define COMPUTED(name)                                                                             \
    {                                                                                              \
        name, TRUE, TRUE                                                                           \
    }

const RuleStepKind rule_step_kinds[] = {
    {"rescale", RULE_NEEDS_OPERATOR, .attributes = {OPTIONAL("operator"), COMPUTED("to")},
     .take = rescale, .needs_complete_epoch = TRUE},
    {"control", RULE_NEEDS_OPERATOR,
     .attributes = {OPTIONAL("operator"), REQUIRED("command"), OPTIONAL("argument")},
     .take = control},
    {"submit", RULE_NEEDS_NOTHING,
     .attributes = {REQUIRED("application"), OPTIONAL("as"), OPTIONAL("params")}, .take = submit},
    {"cancel", RULE_NEEDS_JOB, .attributes = {OPTIONAL("job")}, .take = cancel},
    {"restart", RULE_NEEDS_OPERATOR, .attributes = {OPTIONAL("operator")}, .take = restart},
    {"stop", RULE_NEEDS_OPERATOR, .attributes = {OPTIONAL("operator")}, .take = stop},
    {"move", RULE_NEEDS_OPERATOR, .attributes = {OPTIONAL("operator"), OPTIONAL("host")},
     .take = move},
    {"drain", RULE_NEEDS_NOTHING, .attributes = {OPTIONAL("host")}, .take = drain},
    {"hold", RULE_NEEDS_OPERATOR, .take = hold},
    {"external", RULE_NEEDS_NOTHING, .attributes = {REQUIRED("command"), OPTIONAL("argument")},
     .take = external},
    {"status", RULE_NEEDS_NOTHING, .attributes = {REQUIRED("file"), REQUIRED("text")},
     .take = status},
    {"publish", RULE_NEEDS_NOTHING, .attributes = {REQUIRED("name"), COMPUTED("value")},
     .take = publish},
    {"checkpoint", RULE_NEEDS_JOB, .attributes = {OPTIONAL("job")}, .take = checkpoint},
    {"checkpoint-every", RULE_NEEDS_JOB, .attributes = {OPTIONAL("job"), COMPUTED("interval")},
     .take = checkpoint_every},
    {"inquire", RULE_NEEDS_NOTHING, .attributes = {REQUIRED("name"), REQUIRED("attributes")},
     .take = inquire},
    {"withdraw", RULE_NEEDS_NOTHING, .attributes = {REQUIRED("name")}, .take = withdraw},
    {"honour", RULE_NEEDS_NOTHING, .attributes = {REQUIRED("term"), COMPUTED("on")},
     .take = honour},
    {"offload", RULE_NEEDS_JOB, .attributes = {OPTIONAL("job"), OPTIONAL("site")}, .take = offload},
    {0},
};
