/* Finds the command that the user named, and answers --help and --version. */
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "base/strv.h"
#include "base/suggest.h"
#include "cli/commands.h"
#include "connect/http.h"

static void print_help(FILE *stream)
{
    fputs("Usage: spyhop COMMAND [OPTION...] [ARGUMENT...]\n\n"
          "See what a stream-processing policy will do, then run that same policy for real.\n\n"
          "Commands:\n",
          stream);
    for (const Command *const *command = all_commands; *command != NULL; command++) {
        if ((*command)->summary != NULL)
            fprintf(stream, "  %-10s %s\n", (*command)->name, (*command)->summary);
    }
    fputs("\n'spyhop COMMAND --help' explains one; 'spyhop --version' gives the version.\n"
          "Exit status: 0 done, 1 an expectation or tolerance failed, 2 bad input, "
          "3 the run broke.\n",
          stream);
}

static const Command *find_command(const char *name)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (const Command *const *command = all_commands; *command != NULL; command++) {
        if (strcmp((*command)->name, name) == 0)
            return *command;
        if ((*command)->summary != NULL)
            g_ptr_array_add(names, (gpointer)(*command)->name);
    }
    g_autofree char *fix = suggest_fix(name, strv_of(names));
    fprintf(stderr, "spyhop: no command '%s'; %s\n", name, fix);
    return NULL;
}

int main(int argc, char **argv)
{
    /* Only the character set follows the user: numbers are always read and written as in C. */
    setlocale(LC_CTYPE, "");

    http_take_secrets();

    /* A limit on file size is then a failed write, like a full disk. */
    signal(SIGXFSZ, SIG_IGN);

    if (argc < 2) {
        print_help(stderr);
        return STATUS_BAD_INPUT;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("spyhop " SPYHOP_VERSION);
        return STATUS_DONE;
    }

    gboolean help = g_strv_contains((const char *[]){"--help", "-h", "help", NULL}, argv[1]);
    if (help && argc == 2) {
        print_help(stdout);
        return STATUS_DONE;
    }
    const Command *command = find_command(argv[help ? 2 : 1]);
    if (command == NULL)
        return STATUS_BAD_INPUT;
    return (int)command_invoke(command, help ? (char *[]){argv[2], "--help", NULL} : argv + 1);
}
