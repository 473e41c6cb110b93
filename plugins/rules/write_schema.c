/* A step of the build: prints rules.xsd, from its template and the tables of actions and triggers.
 */
#include <stdio.h>

#include "plugins/rules/ruleset.h"

static void add_action(GString *schema, const RuleStepKind *kind)
{
    g_string_append_printf(schema, "      <xs:element name=\"%s\">\n        <xs:complexType>\n",
                           kind->element);
    for (int i = 0; i < RULE_STEP_TEXTS && kind->attributes[i].name != NULL; i++)
        g_string_append_printf(
            schema, "          <xs:attribute name=\"%s\" type=\"xs:string\"%s/>\n",
            kind->attributes[i].name, kind->attributes[i].required ? " use=\"required\"" : "");
    g_string_append(schema, "        </xs:complexType>\n      </xs:element>\n");
}

int main(int argc, char **argv)
{
    g_autofree char *template = NULL;

    if (argc != 2 || !g_file_get_contents(argv[1], &template, NULL, NULL))
        return 2;

    g_autoptr(GString) schema = g_string_new(template);
    g_autoptr(GString) actions = g_string_new("");
    g_autoptr(GString) triggers = g_string_new("");

    for (const RuleStepKind *kind = rule_step_kinds; kind->element != NULL; kind++)
        add_action(actions, kind);
    for (const RuleTrigger *trigger = rule_triggers; trigger->name != NULL; trigger++)
        g_string_append_printf(triggers, "      <xs:enumeration value=\"%s\"/>\n", trigger->name);
    g_string_replace(schema, "@ACTIONS@", actions->str, 1);
    g_string_replace(schema, "@TRIGGERS@", triggers->str, 1);
    return fputs(schema->str, stdout) == EOF;
}
