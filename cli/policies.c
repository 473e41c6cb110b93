/* `spyhop policies`: lists the shipped policies, or describes any policy's params. */
#include "base/format.h"
#include "cli/command.h"
#include "cli/table.h"
#include "plugins/policy.h"

static char *describe_values(const OrcaParam *param)
{
    static const char *const types[] = {
        [ORCA_PARAM_TEXT] = "text",         [ORCA_PARAM_INTEGER] = "integer",
        [ORCA_PARAM_NUMBER] = "number",     [ORCA_PARAM_BOOLEAN] = "true or false",
        [ORCA_PARAM_DURATION] = "duration", [ORCA_PARAM_FILE] = "file",
    };
    const char *unit = param->type == ORCA_PARAM_DURATION ? "s" : "";

    if (param->type == ORCA_PARAM_CHOICE)
        return g_strdelimit(g_strdup(param->choices), ",", '|');
    if (param->min == 0 && param->max == 0)
        return g_strdup(types[param->type]);
    if (param->max >= 1e15)
        return g_strdup_printf("%s from %g%s", types[param->type], param->min, unit);
    return g_strdup_printf("%s, %g%s to %g%s", types[param->type], param->min, unit, param->max,
                           unit);
}

static void print_policy(const OrcaPolicy *policy)
{
    g_autoptr(Table) table = table_new("l");

    style_print(STYLE_HEADING, "%s", policy->name);
    style_print(STYLE_PLAIN, ": %s\n", or_empty(policy->summary));
    for (const OrcaParam *param = policy->params; param != NULL && param->name != NULL; param++) {
        g_autofree char *values = describe_values(param);
        table_row(table, STYLE_PLAIN);
        table_cell(table, "%s=%s", param->name, param->fallback ? param->fallback : "(required)");
        table_cell(table, "%s (%s)", or_empty(param->help), values);
    }
    table_print(table);
    if (*or_empty(policy->ranges) != '\0')
        style_print(STYLE_PLAIN, "  Tuned over: %s\n", policy->ranges);
    style_print(STYLE_PLAIN, "\n");
}

static void add_policy(JsonBuilder *builder, const OrcaPolicy *policy)
{
    json_builder_begin_object(builder);
    json_add_text(builder, "name", policy->name);
    json_add_text(builder, "summary", policy->summary);
    json_add_text(builder, "ranges", policy->ranges);
    json_open_array(builder, "params");
    for (const OrcaParam *param = policy->params; param != NULL && param->name != NULL; param++) {
        g_autofree char *values = describe_values(param);
        json_builder_begin_object(builder);
        json_add_text(builder, "name", param->name);
        json_add_text(builder, "default", param->fallback);
        json_add_text(builder, "values", values);
        json_add_text(builder, "help", param->help);
        json_builder_end_object(builder);
    }
    json_builder_end_object(json_builder_end_array(builder));
}

static Status list(char **arguments, GError **error)
{
    g_auto(GStrv) names = arguments[0] != NULL ? g_strdupv(arguments) : policy_shipped();
    g_autoptr(JsonBuilder) builder = json_builder_begin_object(json_builder_new());

    json_open_array(builder, "policies");
    for (char **name = names; *name != NULL; name++) {
        g_autoptr(Policy) policy = policy_load(*name, error);
        if (policy == NULL)
            return STATUS_BAD_INPUT;
        if (command_wants_json())
            add_policy(builder, policy->policy);
        else
            print_policy(policy->policy);
    }
    json_builder_end_object(json_builder_end_array(builder));
    if (command_wants_json())
        command_print_json(builder);
    return STATUS_DONE;
}

const Command policies_command = {
    .name = "policies",
    .usage = "[NAME|FILE...]",
    .summary = "List policies and their params",
    .details = "Example:\n  spyhop policies ds2 mine.py\n",
    .max_arguments = ANY_COUNT,
    .offers_json = TRUE,
    .run = list,
};
