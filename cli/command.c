/* Parses a command's options, runs it, and turns its error into an exit status. */
#include "cli/command.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/each.h"
#include "base/format.h"
#include "base/quantity.h"
#include "base/strv.h"
#include "base/suggest.h"

static gboolean wants_json;
static int saved_output = -1; /* while standard output is diverted */

static const GOptionEntry json_options[] = {
    {"json", 0, 0, G_OPTION_ARG_NONE, &wants_json, "Print one JSON object and nothing else", NULL},
    {0},
};

gboolean command_wants_json(void)
{
    return wants_json;
}

void command_print_json(JsonBuilder *builder)
{
    g_autoptr(JsonNode) root = json_builder_get_root(builder);
    g_autofree char *text = json_to_string(root, FALSE);

    command_restore_output();
    puts(text);
}

int command_divert_output(void)
{
    fflush(stdout);
    if (saved_output < 0)
        saved_output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (saved_output >= 0)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    return saved_output;
}

void command_restore_output(void)
{
    if (saved_output < 0)
        return;
    fflush(stdout);
    dup2(saved_output, STDOUT_FILENO);
    close(saved_output);
    saved_output = -1;
}

gboolean command_parse_count(const char *option, const char *text, guint64 min, guint64 max,
                             guint64 *count, GError **error)
{
    if (text == NULL || g_ascii_string_to_unsigned(text, 10, min, max, count, NULL))
        return TRUE;
    return spyhop_bad_input(error,
                            "%s: '%s' will not do; give a whole number from %" G_GUINT64_FORMAT
                            " to %" G_GUINT64_FORMAT,
                            option, text, min, max);
}

gboolean command_parse_uint(const char *option, const char *text, guint max, guint *count,
                            GError **error)
{
    guint64 wide = *count;

    if (!command_parse_count(option, text, 1, max, &wide, error))
        return FALSE;
    *count = (guint)wide;
    return TRUE;
}

gboolean command_parse_duration(const char *option, const char *text, int64_t *ns, GError **error)
{
    if (text == NULL || quantity_parse_duration(text, ns, error))
        return TRUE;
    g_prefix_error(error, "%s: ", option);
    return FALSE;
}

GPtrArray *command_list_options(const Command *command)
{
    const GOptionEntry *tables[] = {command->options, command->shared_options[0],
                                    command->shared_options[1],
                                    command->offers_json ? json_options : NULL};
    GPtrArray *options = g_ptr_array_new();

    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        for (const GOptionEntry *entry = tables[i]; entry && entry->long_name; entry++)
            g_ptr_array_add(options, (gpointer)entry);
    }
    return options;
}

/* GLib's message for an unknown option ends with that option. */
static gboolean refuse_options(const GError *cause, GPtrArray *names, GError **error)
{
    const char *last_word = strrchr(cause->message, ' ');
    if (cause->code == G_OPTION_ERROR_UNKNOWN_OPTION && last_word != NULL) {
        g_autofree char *typed = g_strndup(last_word + 1, strcspn(last_word + 1, "="));
        const char *nearest = suggest_nearest(typed, strv_of(names));
        if (nearest != NULL)
            return spyhop_bad_input(error, "%s: no option '%s'; did you mean '%s'?",
                                    g_get_prgname(), typed, nearest);
    }
    return spyhop_bad_input(error, "%s: %s; see '%s --help'", g_get_prgname(), cause->message,
                            g_get_prgname());
}

/* Leaves only the arguments in `*words`, after the command's name. */
static gboolean parse(const Command *command, char ***words, GError **error)
{
    g_autoptr(GOptionContext) context = g_option_context_new(command->usage);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_option_context_set_summary(context, command->summary);
    g_option_context_set_description(context, command->details);

    g_autoptr(GPtrArray) options = command_list_options(command);
    FOR_EACH (const GOptionEntry, entry, options) {
        g_option_context_add_main_entries(context, (GOptionEntry[]){*entry, {0}}, NULL);
        g_ptr_array_add(names, g_strconcat("--", entry->long_name, NULL));
    }

    g_autoptr(GError) cause = NULL;
    if (!g_option_context_parse_strv(context, words, &cause))
        return refuse_options(cause, names, error);

    guint count = g_strv_length(*words) - 1;
    for (guint i = 1; i <= count; i++) {
        if (strcmp((*words)[i], "--") == 0) {
            g_free((*words)[i]);
            memmove(*words + i, *words + i + 1, (count - i + 1) * sizeof(char *));
            count--;
            break;
        }
    }
    if (count >= command->min_arguments && count <= command->max_arguments)
        return TRUE;
    return spyhop_bad_input(error, "%s: too %s arguments; write '%s %s'", g_get_prgname(),
                            count < command->min_arguments ? "few" : "many", g_get_prgname(),
                            or_empty(command->usage));
}

Status command_invoke(const Command *command, char **argv)
{
    g_autofree char *name = g_strconcat("spyhop ", command->name, NULL);
    g_set_prgname(name);

    g_auto(GStrv) words = g_strdupv(argv);
    g_autoptr(GError) error = NULL;
    Status status = STATUS_BAD_INPUT;
    if (parse(command, &words, &error))
        status = command->run(words + 1, &error);

    gboolean printed = fflush(stdout) == 0 && !ferror(stdout);
    if (error == NULL && !printed)
        spyhop_run_broke(&error, "standard output: cannot write; check where it leads");
    if (error == NULL)
        return status;
    fprintf(stderr, "%s\n", error->message);
    return error->domain == SPYHOP_ERROR ? (Status)error->code : STATUS_BROKE;
}
