/* `spyhop new`: writes a working policy, operator or scenario to start from. */
#include <gio/gio.h>

#include "base/suggest.h"
#include "cli/command.h"

GResource *templates_get_resource(void);

static const char *const kinds[] = {"policy", "operator", "scenario", NULL};
static const char *const workloads[] = {"consumer", "flink", NULL};

static char *workload;

static const GOptionEntry options[] = {
    TEXT_OPTION("for", &workload, "A scenario for a Kafka consumer on Kubernetes, or a Flink job",
                "consumer|flink"),
    {0},
};

/* The first of each kind is the default. */
static const struct {
    const char *kind;
    const char *extension;
    const char *next_step;
} templates[] = {
    {"policy", ".c", "try it with: spyhop sim SCENARIO --policy %s\n"},
    {"policy", ".py", "try it with: spyhop sim SCENARIO --policy %s\n"},
    {"policy", ".xml", "try it with: spyhop sim SCENARIO --policy %s\n"},
    {"operator", ".c", "use it in a scenario with: <plugin file=\"%s\"/>\n"},
    {"scenario", ".xml", "try it with: spyhop sim %s\n"},
};

static gboolean write_template(size_t row, const char *path, GError **error)
{
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *resource =
        g_strconcat("/spyhop/templates/", workload != NULL ? workload : templates[row].kind,
                    templates[row].extension, NULL);
    g_autoptr(GBytes) bytes = g_resource_lookup_data(templates_get_resource(), resource, 0, NULL);
    g_autoptr(GString) text = g_string_new(g_bytes_get_data(bytes, NULL));

    *strrchr(name, '.') = '\0';
    if (*name == '\0' || strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-") != strlen(name))
        return spyhop_bad_input(error, "%s: not a name; use letters, digits, '_' and '-'", path);
    g_string_replace(text, "@NAME@", name, 0);

    g_autoptr(GFile) file = g_file_new_for_path(path);
    g_autoptr(GError) problem = NULL;
    g_autoptr(GFileOutputStream) stream = g_file_create(file, G_FILE_CREATE_NONE, NULL, &problem);
    if (stream == NULL || !g_output_stream_write_all(G_OUTPUT_STREAM(stream), text->str, text->len,
                                                     NULL, NULL, &problem))
        return spyhop_bad_input(error, "%s: %s; choose another name", path, problem->message);
    return TRUE;
}

static gboolean check_workload(const char *kind, GError **error)
{
    if (workload == NULL)
        return TRUE;
    if (!g_str_equal(kind, "scenario"))
        return spyhop_bad_input(error, "--for: only a scenario has it; remove it");

    g_autofree char *fix = suggest_fix(workload, workloads);
    return g_strv_contains(workloads, workload) ||
           spyhop_bad_input(error, "--for: there is no scenario for '%s'; %s", workload, fix);
}

static Status scaffold(char **arguments, GError **error)
{
    const char *given = arguments[1] != NULL ? arguments[1] : "mine";
    g_autofree char *base = g_path_get_basename(given);
    const char *extension = strrchr(base, '.');
    g_autoptr(GString) known = g_string_new("");

    if (!check_workload(arguments[0], error))
        return STATUS_BAD_INPUT;
    for (size_t row = 0; row < G_N_ELEMENTS(templates); row++) {
        if (!g_str_equal(templates[row].kind, arguments[0]))
            continue;
        g_string_append_printf(known, " %s", templates[row].extension);
        if (extension != NULL && !g_str_equal(extension, templates[row].extension))
            continue;

        g_autofree char *path =
            g_strconcat(given, extension == NULL ? templates[row].extension : NULL, NULL);
        if (!write_template(row, path, error))
            return STATUS_BAD_INPUT;
        g_print("Wrote %s; ", path);
        g_print(templates[row].next_step, path);
        if (g_str_equal(arguments[0], "scenario") && workload == NULL)
            g_print("For a Kafka consumer or a Flink job, use --for consumer or --for flink.\n");
        return STATUS_DONE;
    }

    g_autofree char *fix = suggest_fix(arguments[0], kinds);
    if (known->len == 0)
        spyhop_bad_input(error, "cannot make a '%s'; %s", arguments[0], fix);
    else
        spyhop_bad_input(error, "%s: not a kind of %s file; use one of:%s", given, arguments[0],
                         known->str);
    return STATUS_BAD_INPUT;
}

const Command new_command = {
    .name = "new",
    .usage = "policy|operator|scenario [FILE]",
    .summary = "Write a working file to start from",
    .details = "A policy is C, Python or rules, by the file's extension: .c, .py or .xml. No file "
               "is ever overwritten.\n\nExamples:\n  spyhop new policy mine.py\n"
               "  spyhop new scenario orders --for consumer\n",
    .min_arguments = 1,
    .max_arguments = 2,
    .options = options,
    .run = scaffold,
};
