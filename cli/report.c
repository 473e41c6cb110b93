/* `spyhop report`: writes one HTML file about a database's runs. */
#include <stdio.h>
#include <sys/resource.h>

#include "cli/command.h"
#include "cli/output.h"
#include "report/page.h"

#define DEFAULT_OUTPUT "report.html"
#define YIELDING_NICENESS 10

static char *output_path;

static const GOptionEntry options[] = {
    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output_path,
     "Write to this file (" DEFAULT_OUTPUT ")", "FILE"},
    {0},
};

static Status report(char **arguments, GError **error)
{
    const char *path = output_path != NULL ? output_path : DEFAULT_OUTPUT;
    g_autoptr(Store) store = store_open(arguments[0], STORE_EXISTING, error);
    g_autoptr(Output) output = store != NULL ? output_open(path, OUTPUT_HTML, store, error) : NULL;
    g_autofree char *data = output != NULL ? page_data(store, arguments + 1, FALSE, error) : NULL;
    if (data == NULL)
        return STATUS_BAD_INPUT;

    g_autofree char *html = page_html(data);
    output_write(output, html);
    if (!output_finish(output, error))
        return STATUS_BROKE;

    g_autofree char *whole_path = g_canonicalize_filename(path, NULL);
    printf("The report is %s\n", whole_path);
    return STATUS_DONE;
}

const Command report_command = {
    .name = "report",
    .usage = "DB [RUN...]",
    .summary = "Write one HTML page with the answer, timelines and graphs",
    .details = "The page works offline. A RUN is a number, or 'last'; without any, it covers all\n"
               "runs and sweeps. Up to eight runs get timelines and graphs.\n\nExample:\n"
               "  spyhop report results.db -o report.html\n",
    .min_arguments = 1,
    .max_arguments = ANY_COUNT,
    .options = options,
    .shared_options = {output_options},
    .run = report,
};

static Status print_live_data(char **arguments, GError **error)
{
    /* The run that is being watched comes first. */
    (void)setpriority(PRIO_PROCESS, 0, YIELDING_NICENESS);

    g_autoptr(Store) store = store_open(arguments[0], STORE_EXISTING, error);
    g_autofree char *data = store != NULL ? page_data(store, arguments + 1, TRUE, error) : NULL;
    if (data == NULL)
        return STATUS_BAD_INPUT;
    puts(data);
    return STATUS_DONE;
}

const Command page_process_command = {
    .name = PAGE_PROCESS,
    .usage = "DB RUN",
    .min_arguments = 2,
    .max_arguments = 2,
    .run = print_live_data,
};
