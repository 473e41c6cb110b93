/* `spyhop-worker`: the process of a PE or an orchestrator. A run may have hundreds, so this program
 * leaves out the libraries that only commands need, which would cost each a megabyte or two. */
#include <locale.h>
#include <signal.h>
#include <stdio.h>

#include "cli/command.h"
#include "runtime/runtime.h"

static Status serve_pe(char **arguments, GError **error)
{
    guint64 pe;
    guint64 incarnation;

    if (!command_parse_count("PE", arguments[1], 0, G_MAXUINT32, &pe, error) ||
        !command_parse_count("INCARNATION", arguments[2], 0, G_MAXUINT32, &incarnation, error))
        return STATUS_BAD_INPUT;
    return runtime_serve_pe(arguments[0], (uint32_t)pe, (uint32_t)incarnation, error)
               ? STATUS_DONE
               : STATUS_BROKE;
}

static const Command pe_command = {
    .name = "pe",
    .usage = "AGENT PE INCARNATION [NAME]",
    .min_arguments = 3,
    .max_arguments = 4,
    .run = serve_pe,
};

static Status serve_policy(char **arguments, GError **error)
{
    guint64 number;

    if (!command_parse_count("NUMBER", arguments[1], 0, G_MAXUINT32, &number, error))
        return STATUS_BAD_INPUT;
    return runtime_serve_policy(arguments[0], (uint32_t)number, error) ? STATUS_DONE : STATUS_BROKE;
}

static const Command policy_command = {
    .name = "orchestrator",
    .usage = "CONTROLLER NUMBER [NAME]",
    .min_arguments = 2,
    .max_arguments = 3,
    .run = serve_policy,
};

int main(int argc, char **argv)
{
    const Command *const commands[] = {&pe_command, &policy_command};

    setlocale(LC_CTYPE, "");
    signal(SIGXFSZ, SIG_IGN);
    for (size_t i = 0; argc > 1 && i < G_N_ELEMENTS(commands); i++)
        if (g_str_equal(argv[1], commands[i]->name))
            return (int)command_invoke(commands[i], argv + 1);
    fputs("spyhop-worker: only a real run starts this program; use `spyhop run`\n", stderr);
    return STATUS_BAD_INPUT;
}
