/* Reads a stored run's heading and summary, and removes runs. */
#include "analysis/run.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "analysis/figures.h"
#include "base/each.h"
#include "base/error.h"
#include "base/folder.h"
#include "base/format.h"

static int compare_figures(gconstpointer first, gconstpointer second)
{
    const Figure *a = first;
    const Figure *b = second;
    int order = (int)figure_rank(a->name) - (int)figure_rank(b->name);
    return order != 0 ? order : strcmp(a->name, b->name);
}

static GArray *load_summary(Store *store, int64_t id)
{
    GArray *summary = g_array_new(FALSE, FALSE, sizeof(Figure));
    g_autoptr(Query) query = store_query(store, "summary", CELLS(cell_int(id)));
    while (query_next(query)) {
        Figure figure = {g_intern_string(query_text(query, 0)), query_real(query, 1)};
        g_array_append_val(summary, figure);
    }
    g_array_sort(summary, compare_figures);
    return summary;
}

static void refuse_missing(Store *store, const char *typed, GError **error)
{
    g_auto(GStrv) ids = store_texts(store, "run_ids", NULL);

    if (!store_check(store, error))
        return;
    if (ids[0] == NULL)
        spyhop_bad_input(error, "%s: it holds no runs; make one with `spyhop sim`",
                         store_path(store));
    else
        spyhop_bad_input(error, "%s: no run '%s'; give a number from %s to %s, or 'last'",
                         store_path(store), typed, ids[0], ids[g_strv_length(ids) - 1]);
}

Run *run_load(Store *store, int64_t id, GError **error)
{
    g_autoptr(Query) query = store_query(store, "run", CELLS(cell_int(id)));
    if (!query_next(query)) {
        g_autofree char *typed = g_strdup_printf("%" G_GINT64_FORMAT, id);
        refuse_missing(store, typed, error);
        return NULL;
    }

    g_autoptr(Run) run = g_new0(Run, 1);
    char **texts[] = {&run->scenario, &run->world, &run->policy,   &run->seed,  &run->status,
                      &run->digest,   &run->path,  &run->resolved, &run->folder};
    double *numbers[] = {&run->duration_s, &run->warmup_s, &run->resolution_s, &run->wall_s,
                         &run->speed};
    int column = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        *texts[i] = g_strdup(query_text(query, column++));
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        *numbers[i] = query_real(query, column++);
    run->id = id;
    g_auto(GStrv) params = store_texts(store, "given_params", CELLS(cell_int(id)));
    run->params = g_strjoinv(" ", params);
    run->summary = load_summary(store, id);
    return store_check(store, error) ? g_steal_pointer(&run) : NULL;
}

Run *run_find(Store *store, const char *typed, GError **error)
{
    gint64 id = 0;
    if (g_ascii_string_to_signed(typed, 10, 1, G_MAXINT64, &id, NULL))
        return run_load(store, id, error);

    g_auto(GStrv) ids = store_texts(store, "run_ids", NULL);
    if (ids[0] != NULL && g_str_equal(typed, "last"))
        return run_find(store, ids[g_strv_length(ids) - 1], error);
    refuse_missing(store, typed, error);
    return NULL;
}

GPtrArray *runs_find(Store *store, char *const *typed, GError **error)
{
    g_autoptr(GPtrArray) runs = g_ptr_array_new_with_free_func((GDestroyNotify)run_free);
    g_auto(GStrv) ids =
        typed[0] == NULL ? store_texts(store, "run_ids", NULL) : g_strdupv((char **)typed);

    if (ids[0] == NULL) {
        refuse_missing(store, "", error);
        return NULL;
    }
    for (char **id = ids; *id != NULL; id++) {
        Run *run = run_find(store, *id, error);
        if (run == NULL)
            return NULL;
        g_ptr_array_add(runs, run);
    }
    return g_steal_pointer(&runs);
}

void run_free(Run *run)
{
    char *texts[] = {run->scenario, run->world,  run->policy, run->params,   run->seed,
                     run->status,   run->digest, run->path,   run->resolved, run->folder};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    g_array_unref(run->summary);
    g_free(run);
}

double run_figure(const Run *run, const char *name)
{
    FOR_EACH_VALUE (const Figure, figure, run->summary) {
        if (g_str_equal(figure->name, name))
            return figure->value;
    }
    return NAN;
}

gboolean run_is_simulated(const Run *run)
{
    return isnan(run->speed);
}

gboolean run_is_complete(const Run *run)
{
    return g_str_equal(run->status, "complete");
}

gboolean run_refuse(const Store *store, int64_t run_id, GError **error, const char *format, ...)
{
    g_autofree char *message = FORMATTED(format);

    return spyhop_bad_input(error, "%s: run %" G_GINT64_FORMAT " %s", store_path(store), run_id,
                            message);
}

/* NaN unless it is stored as running, on this machine. */
static double process_of(Store *store, const Run *run)
{
    return store_number(store, "run_process",
                        CELLS(cell_int(run->id), cell_text(g_get_host_name())));
}

gboolean run_was_killed(Store *store, const Run *run)
{
    double process = process_of(store, run);

    return process > 0 && kill((pid_t)process, 0) != 0 && errno == ESRCH;
}

static gboolean check_ended(Store *store, const Run *run, GError **error)
{
    double process = process_of(store, run);

    if (isnan(process) || run_was_killed(store, run))
        return TRUE;
    return run_refuse(store, run->id, error, "is still going on, in process %.0f; stop it first",
                      process);
}

/* Only beside this database: a copy of it still names the folders of the original. */
static void remove_files(const Store *store, const Run *run)
{
    g_autofree char *database = g_canonicalize_filename(store_path(store), NULL);
    g_autofree char *home = g_strconcat(database, ".runs", NULL);
    g_autofree char *folder = g_canonicalize_filename(run->folder ? run->folder : "/", "/");
    g_autofree char *parent = g_path_get_dirname(folder);

    if (g_str_equal(parent, home)) {
        folder_remove(folder);
        rmdir(home);
    }
}

gboolean runs_remove(Store *store, const GPtrArray *runs, GError **error)
{
    for (guint i = 0; i < runs->len; i++) {
        if (!check_ended(store, runs->pdata[i], error))
            return FALSE;
    }

    store_begin(store);
    FOR_EACH (const Run, run, runs) {
        store_execute_each(store, "removal_statements", CELLS(cell_int(run->id)));
        store_execute(store, "reopen_point", CELLS(cell_int(run->id)));
    }
    if (!store_commit(store, error))
        return FALSE;

    for (guint i = 0; i < runs->len; i++)
        remove_files(store, runs->pdata[i]);
    return TRUE;
}
