/* `spyhop manual`, for the build: writes the man page or the bash completion from the commands. */
#include <gio/gio.h>
#include <stdio.h>
#include <string.h>

#include "base/each.h"
#include "base/format.h"
#include "cli/commands.h"

#define VERBS_HEADING "Verbs:\n"

typedef void (*Describe)(GString *out, const Command *command);

static gboolean takes_value(const GOptionEntry *option)
{
    return option->arg != G_OPTION_ARG_NONE && !(option->flags & G_OPTION_FLAG_NO_ARG);
}

/* ---- The man page ---- */

static void add_roff(GString *out, const char *text)
{
    g_autoptr(GString) roff = g_string_new(text);

    g_string_replace(roff, "\\", "\\e", 0);
    g_string_replace(roff, "-", "\\-", 0);
    g_string_replace(roff, "'", "\\(aq", 0);
    g_string_replace(roff, "`", "\\(ga", 0);
    /* A line that began with a dot would be a request. */
    g_string_append_printf(out, "%s%s", *text == '.' ? "\\&" : "", roff->str);
}

static void add_man_option(GString *out, const GOptionEntry *option)
{
    g_string_append(out, ".TP\n");
    if (option->short_name != 0)
        g_string_append_printf(out, "\\fB\\-%c\\fR, ", option->short_name);
    g_string_append(out, "\\fB\\-\\-");
    add_roff(out, option->long_name);
    g_string_append(out, "\\fR");
    if (takes_value(option) && option->arg_description != NULL) {
        g_string_append(out, " \\fI");
        add_roff(out, option->arg_description);
        g_string_append(out, "\\fR");
    }
    g_string_append_c(out, '\n');
    add_roff(out, or_empty(option->description));
    g_string_append_c(out, '\n');
}

/* Indented lines keep their layout. */
static void add_man_details(GString *out, const char *details)
{
    g_autofree char *trimmed = g_strchomp(g_strdup(details));
    g_auto(GStrv) lines = g_strsplit(trimmed, "\n", -1);
    gboolean laid_out = FALSE;

    g_string_append(out, ".PP\n");
    for (char **line = lines; *line != NULL; line++) {
        if (laid_out != (**line == ' '))
            g_string_append(out, laid_out ? ".fi\n" : ".nf\n");
        laid_out = **line == ' ';
        add_roff(out, *line);
        g_string_append(out, **line != '\0' ? "\n" : ".PP\n");
    }
    if (laid_out)
        g_string_append(out, ".fi\n");
}

static void describe_for_man(GString *out, const Command *command)
{
    g_autoptr(GPtrArray) options = command_list_options(command);

    g_string_append_printf(out, ".SS spyhop %s ", command->name);
    add_roff(out, or_empty(command->usage));
    g_string_append_c(out, '\n');
    add_roff(out, command->summary);
    g_string_append(out, ".\n");
    for (guint i = 0; i < options->len; i++)
        add_man_option(out, options->pdata[i]);
    if (command->details != NULL)
        add_man_details(out, command->details);
}

/* ---- Completion ---- */

static void add_quoted(GString *out, const char *text)
{
    g_autofree char *quoted = g_shell_quote(text);

    g_string_append(out, quoted);
}

/* What its first argument can be: "a|b|c" in its usage, or the verbs that its details list. */
static char *first_words(const Command *command)
{
    const char *verbs = command->details != NULL ? strstr(command->details, VERBS_HEADING) : NULL;

    if (verbs == NULL) {
        const char *usage = or_empty(command->usage);

        usage += *usage == '[';
        return g_strndup(usage, g_ascii_islower(*usage) ? strcspn(usage, " ]") : 0);
    }

    g_auto(GStrv) lines = g_strsplit(verbs + strlen(VERBS_HEADING), "\n", -1);
    GString *words = g_string_new(NULL);
    for (char **line = lines; *line != NULL && **line == ' '; line++) {
        g_string_replace(g_string_append(words, g_strchug(*line)), ", ", "|", 0);
        g_string_append_c(g_string_truncate(words, strcspn(words->str, " ")), '|');
    }
    return g_string_free(words, FALSE);
}

static void describe_for_bash(GString *out, const Command *command)
{
    g_autoptr(GPtrArray) options = command_list_options(command);
    g_autofree char *first = first_words(command);

    g_string_append_printf(out, "    %s)\n        first=", command->name);
    add_quoted(out, first);
    g_string_append(out, "\n        options=(");
    FOR_EACH (const GOptionEntry, option, options) {
        const char *value = option->arg_description != NULL ? option->arg_description : "VALUE";

        g_string_append_printf(out, "\n            [--%s]=", option->long_name);
        add_quoted(out, takes_value(option) ? value : "");
    }
    g_string_append(out, "\n        )\n        ;;\n");
}

static void name_for_bash(GString *out, const Command *command)
{
    g_string_append_printf(out, " %s", command->name);
}

/* ---- Both ---- */

static void fill(GString *page, const char *marker, Describe describe)
{
    g_autoptr(GString) text = g_string_new(NULL);

    for (const Command *const *command = all_commands; *command != NULL; command++) {
        if ((*command)->summary != NULL)
            describe(text, *command);
    }
    g_string_replace(page, marker, text->str, 1);
}

static Status run(char **arguments, GError **error)
{
    gboolean man = strcmp(arguments[0], "man") == 0;

    if (!man && strcmp(arguments[0], "bash") != 0)
        return command_refuse(error, "spyhop manual: cannot write '%s'; say man or bash",
                              arguments[0]);

    g_autoptr(GBytes) frame = g_resources_lookup_data(
        man ? "/spyhop/templates/manual.1" : "/spyhop/templates/completion.bash", 0, NULL);
    g_autoptr(GString) page = g_string_new(g_bytes_get_data(frame, NULL));

    if (man) {
        g_string_replace(page, "@VERSION@", SPYHOP_VERSION, 1);
        fill(page, "@COMMANDS@\n", describe_for_man);
    } else {
        fill(page, " @NAMES@", name_for_bash);
        fill(page, "    # @COMMANDS@\n", describe_for_bash);
    }
    fputs(page->str, stdout);
    return STATUS_DONE;
}

const Command manual_command = {
    .name = "manual",
    .usage = "man|bash",
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run,
};
