/* Has spreadsheets and Parquet files turned into CSV by the programs that know them. */
#include "traces/table.h"

#include <gio/gio.h>
#include <string.h>

/* The file is their standard input, so that no name of a file needs quoting. */
static const struct {
    const char *magic;
    const char *format;
    const char *command;
    const char *note;
} converters[] = {
    {"PK\3\4", "a zip archive, such as an xlsx workbook",
     "xlsx2csv --dateformat '%Y-%m-%d %H:%M:%S.%f' --timeformat %H:%M:%S "
     "--floatformat %.9f /dev/stdin",
     "only the first sheet was read"},
    {"PAR1", "Parquet", "duckdb -init /dev/null -csv -c \"FROM read_parquet('/dev/stdin')\"", NULL},
};

static gboolean run(Table *table, const char *format, const char *command, GError **error)
{
    g_autoptr(GSubprocessLauncher) launcher =
        g_subprocess_launcher_new(G_SUBPROCESS_FLAGS_STDERR_SILENCE);
    g_auto(GStrv) arguments = NULL;
    int descriptor = g_file_open_tmp("spyhop-XXXXXX.csv", &table->converted_path, error);

    if (descriptor < 0)
        return FALSE;
    g_shell_parse_argv(command, NULL, &arguments, NULL);
    g_subprocess_launcher_set_stdin_file_path(launcher, table->context->path);
    g_subprocess_launcher_take_stdout_fd(launcher, descriptor);

    g_autoptr(GSubprocess) child =
        g_subprocess_launcher_spawnv(launcher, (const char *const *)arguments, NULL);
    if (child == NULL)
        return table_refuse(table, error,
                            "this is %s; install %s, or save it as CSV with: %s <FILE >FILE.csv",
                            format, arguments[0], command);
    return g_subprocess_wait_check(child, NULL, NULL) ||
           table_refuse(
               table, error,
               "this is %s, but %s cannot read it; save it as CSV, or see why with: %s <FILE",
               format, arguments[0], command);
}

gboolean table_convert(Table *table, const char *head, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(converters); i++) {
        /* A header may begin with the same letters, but goes on with text. */
        if (!g_str_has_prefix(head, converters[i].magic) ||
            g_ascii_isprint(head[strlen(converters[i].magic)]))
            continue;
        if (converters[i].note != NULL)
            context_note(table->context, "%s", converters[i].note);
        return run(table, converters[i].format, converters[i].command, error);
    }
    return TRUE;
}
