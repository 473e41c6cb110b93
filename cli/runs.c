/* `spyhop runs`: lists, labels and removes the runs of a database. */
#include <stdio.h>

#include "analysis/json.h"
#include "analysis/run.h"
#include "base/each.h"
#include "base/format.h"
#include "cli/command.h"
#include "cli/table.h"

static char *label;
static gboolean removing;

static const GOptionEntry options[] = {
    TEXT_OPTION("label", &label, "Store this note with the named runs; '' removes it", "TEXT"),
    {"remove", 0, 0, G_OPTION_ARG_NONE, &removing,
     "Remove the named runs, and the files that they wrote", NULL},
    {0},
};

static gboolean relabel(Store *store, const GPtrArray *runs, GError **error)
{
    store_begin(store);
    FOR_EACH (const Run, run, runs)
        store_execute(store, "label_run", CELLS(cell_int(run->id), cell_text(label)));
    return store_commit(store, error);
}

static void list(Store *store, const GPtrArray *runs)
{
    g_autoptr(Table) table = table_new("rllllrl");
    g_autoptr(JsonBuilder) builder = json_builder_begin_object(json_builder_new());

    table_headings(table, "run", "started", "scenario", "world", "policy", "seed", "status",
                   "params", "label", NULL);
    json_open_array(builder, "runs");
    FOR_EACH (const Run, run, runs) {
        g_autoptr(Query) row = store_query(store, "run_listing", CELLS(cell_int(run->id)));
        if (!query_next(row))
            continue;

        json_add_row(json_builder_begin_object(builder), row);
        json_add_text(builder, "params", run->params);
        json_builder_end_object(builder);

        int last = query_width(row) - 1;
        table_row(table, run_is_complete(run) ? STYLE_PLAIN : STYLE_WARNING);
        for (int column = 0; column < last; column++)
            table_cell(table, "%s", query_text(row, column));
        table_cell(table, "%s", run->params);
        table_cell(table, "%s", or_empty(query_text(row, last)));
    }
    json_builder_end_object(json_builder_end_array(builder));

    if (command_wants_json())
        command_print_json(builder);
    else if (removing)
        printf("Removed %u run%s.\n", runs->len, runs->len == 1 ? "" : "s");
    else
        table_print(table);
}

static gboolean check_usage(char **arguments, GError **error)
{
    if (removing && label != NULL)
        return spyhop_bad_input(error, "spyhop runs: --label and --remove clash; give one");
    if ((removing || label != NULL) && arguments[1] == NULL)
        return spyhop_bad_input(error, "spyhop runs: no run is named; add numbers, or 'last'");
    return TRUE;
}

static Status manage(char **arguments, GError **error)
{
    g_autoptr(Store) store =
        check_usage(arguments, error) ? store_open(arguments[0], STORE_EXISTING, error) : NULL;
    if (store == NULL)
        return STATUS_BAD_INPUT;

    gboolean none = arguments[1] == NULL && store_number(store, "run_count", NULL) == 0;
    g_autoptr(GPtrArray) runs = none ? g_ptr_array_new() : runs_find(store, arguments + 1, error);
    if (runs == NULL ||
        ((removing || label != NULL) && !(removing ? runs_remove : relabel)(store, runs, error)))
        return STATUS_BAD_INPUT;
    list(store, runs);
    return store_check(store, error) ? STATUS_DONE : STATUS_BROKE;
}

const Command runs_command = {
    .name = "runs",
    .usage = "DB [RUN...]",
    .summary = "List, label or remove the runs of a database",
    .details = "A RUN is a number, or 'last'. Numbers are never used again. A sweep that is\n"
               "resumed makes its removed runs anew.\n\nExamples:\n"
               "  spyhop runs results.db last --label 'after the fix'\n"
               "  spyhop runs results.db 2 3 --remove\n",
    .min_arguments = 1,
    .max_arguments = ANY_COUNT,
    .options = options,
    .offers_json = TRUE,
    .run = manage,
};
