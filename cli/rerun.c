/* `spyhop rerun`: simulates a stored run again and checks its digest. */
#include <stdio.h>

#include "analysis/run.h"
#include "base/each.h"
#include "base/folder.h"
#include "base/strv.h"
#include "cli/launch.h"
#include "cli/progress.h"
#include "cli/table.h"
#include "experiment/provenance.h"

static char *output;

static const GOptionEntry options[] = {
    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output, "Keep the new run, in this database", "DB"},
    {0},
};

static gboolean check_repeatable(const Store *store, const Run *run, GError **error)
{
    if (!world_find(run->world)->simulated)
        return run_refuse(
            store, run->id, error,
            "is not a simulation but '%s', so it cannot be repeated exactly; use `spyhop replay`",
            run->world);
    if (!run_is_complete(run))
        return run_refuse(store, run->id, error, "is '%s' and has no digest; choose a complete run",
                          run->status);
    return TRUE;
}

static Run *simulate_into(const char *path, Launch *launch, const World *world, GError **error)
{
    g_autoptr(Store) store = store_open(path, STORE_CREATE, error);
    launch->output = path;
    if (store == NULL)
        return NULL;

    launch->progress = progress_show;
    command_divert_output();
    gboolean complete = launch_simulate(launch, store, world, error);
    command_restore_output();
    progress_stop();
    return complete ? run_load(store, launch->run_id, error) : NULL;
}

static Run *simulate(Launch *launch, const World *world, GError **error)
{
    if (output != NULL)
        return simulate_into(output, launch, world, error);

    g_autofree char *folder = g_dir_make_tmp("spyhop-rerun-XXXXXX", error);
    if (folder == NULL)
        return NULL;
    g_autofree char *path = g_build_filename(folder, "rerun.db", NULL);
    Run *run = simulate_into(path, launch, world, error);
    folder_remove(folder);
    return run;
}

static void print_changed_figures(const Run *before, const Run *now)
{
    g_autoptr(Table) table = table_new("lr");
    guint count = 0;

    table_headings(table, "", "stored", "now", NULL);
    FOR_EACH_VALUE (const Figure, figure, before->summary) {
        if (run_figure(now, figure->name) == figure->value)
            continue;
        count++;
        table_texts(table, STYLE_PLAIN, figure->name, NULL);
        table_cell(table, "%.10g", figure->value);
        table_cell(table, "%.10g", run_figure(now, figure->name));
    }
    if (count > 0)
        table_print(table);
    else
        puts("The summary is the same; events, actions or metrics are not.");
}

static void print_text(const Run *before, const Run *now, const GPtrArray *changed)
{
    if (g_str_equal(before->digest, now->digest)) {
        style_print(STYLE_GOOD, "Run %" G_GINT64_FORMAT " repeats exactly: digest %s\n", before->id,
                    now->digest);
    } else {
        style_print(STYLE_BAD, "Run %" G_GINT64_FORMAT " differs: its digest was %s and is %s\n",
                    before->id, before->digest, now->digest);
        print_changed_figures(before, now);
    }
    for (guint i = 0; i < changed->len; i++)
        style_print(STYLE_WARNING, "Changed since: %s\n", (const char *)changed->pdata[i]);
}

static void print_json(const Run *before, const Run *now, GPtrArray *changed)
{
    g_autoptr(JsonBuilder) builder = json_builder_begin_object(json_builder_new());
    json_add_number(builder, "run_id", (double)before->id);
    json_add_text(builder, "stored_digest", before->digest);
    json_add_text(builder, "digest", now->digest);
    json_add_boolean(builder, "same", g_str_equal(before->digest, now->digest));
    json_add_texts(builder, "changed", strv_of(changed));
    command_print_json(json_builder_end_object(builder));
}

static Status rerun(char **arguments, GError **error)
{
    g_autoptr(Store) store = store_open(arguments[0], STORE_EXISTING, error);
    g_autoptr(Run) before = store != NULL ? run_find(store, arguments[1], error) : NULL;
    if (before == NULL || !check_repeatable(store, before, error))
        return STATUS_BAD_INPUT;

    g_autoptr(Launch) launch =
        command_prepare_stored(store, before, TRUST_TO_SIMULATE, &(LaunchSettings){0}, error);
    if (launch == NULL)
        return STATUS_BAD_INPUT;
    g_autoptr(GPtrArray) changed = provenance_changes(store, before->id, launch);
    g_autoptr(Run) now =
        store_check(store, error) ? simulate(launch, world_find(before->world), error) : NULL;
    if (now == NULL)
        return STATUS_BROKE;

    if (command_wants_json())
        print_json(before, now, changed);
    else
        print_text(before, now, changed);
    return g_str_equal(before->digest, now->digest) ? STATUS_DONE : STATUS_UNMET;
}

const Command rerun_command = {
    .name = "rerun",
    .usage = "DB RUN",
    .summary = "Simulate a stored run again and check its digest",
    .details = "RUN is a number, or 'last'. The scenario comes from the database; traces, policies "
               "and plugins\nare read again, and any that has changed is named. The exit status is "
               "1 if the digest differs.\n\nExample:\n  spyhop rerun results.db 3\n",
    .min_arguments = 2,
    .max_arguments = 2,
    .options = options,
    .shared_options = {trust_options},
    .offers_json = TRUE,
    .run = rerun,
};
