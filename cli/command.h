/* What a command is, and what all commands share.
 *
 * To add one, write cli/NAME.c with a `const Command NAME_command`, and give it a row in
 * cli/commands.def and in cli/meson.build. */
#pragma once

#include "base/error.h"
#include "base/json.h"

typedef enum {
    STATUS_DONE = 0,
    STATUS_UNMET = 1, /* an expectation or a tolerance failed */
    STATUS_BAD_INPUT = SPYHOP_ERROR_INPUT,
    STATUS_BROKE = SPYHOP_ERROR_RUN,
} Status;

#define ANY_COUNT G_MAXUINT

/* A GOptionEntry for a text, or a list of them. As a "file name", its bytes are left alone. */
#define TEXT_OPTION(name, ...)                                                                     \
    {                                                                                              \
        name, 0, 0, G_OPTION_ARG_FILENAME, __VA_ARGS__                                             \
    }
#define LIST_OPTION(name, ...)                                                                     \
    {                                                                                              \
        name, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, __VA_ARGS__                                       \
    }

typedef struct {
    const char *name;
    const char *usage;   /* its arguments: "DB [RUN...]" */
    const char *summary; /* a line for `spyhop --help`; NULL hides an internal command */
    const char *details; /* the end of its own --help, with an example; or NULL */
    guint min_arguments;
    guint max_arguments;

    /* Any may be NULL. */
    const GOptionEntry *options;
    const GOptionEntry *shared_options[2];
    gboolean offers_json; /* --json; see command_wants_json() */

    /* `arguments` ends with NULL. If it sets `error`, that is printed, and its code is the exit
     * status whatever this returns. */
    Status (*run)(char **arguments, GError **error);
} Command;

gboolean command_wants_json(void);

/* Prints what was built, as one line on standard output. */
void command_print_json(JsonBuilder *builder);

/* Sends standard output to standard error, for child processes too, until it is restored or JSON
 * is printed. Returns a descriptor of the original. */
int command_divert_output(void);
void command_restore_output(void);

/* These read the value of `option`, and leave the result as it is if `text` is NULL. */
gboolean command_parse_count(const char *option, const char *text, guint64 min, guint64 max,
                             guint64 *count, GError **error);
gboolean command_parse_uint(const char *option, const char *text, guint max, guint *count,
                            GError **error); /* from 1 */
gboolean command_parse_duration(const char *option, const char *text, int64_t *ns, GError **error);

/* Sets `error`, and gives STATUS_BAD_INPUT. */
#define command_refuse(error, ...) (spyhop_bad_input(error, __VA_ARGS__), STATUS_BAD_INPUT)

/* Its own options, the shared ones and --json, as `const GOptionEntry *`. */
GPtrArray *command_list_options(const Command *command);

/* Parses a command's options and runs it. `argv` begins with the command's name. */
Status command_invoke(const Command *command, char **argv);
