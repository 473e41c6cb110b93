/* Keeps a sweep's points, and takes in the runs that its workers made in databases of their own. */
#include "analysis/sweep.h"

#include "base/error.h"

static gboolean refuse_changed(const Store *store, const char *before, const char *now,
                               GError **error)
{
    g_auto(GStrv) old_lines = g_strsplit(before, "\n", -1);
    g_auto(GStrv) new_lines = g_strsplit(now, "\n", -1);
    const char *changed = "an input";

    for (char **line = new_lines; *line != NULL; line++) {
        if (!g_strv_contains((const char *const *)old_lines, *line) && strchr(*line, ' ') != NULL)
            changed = strchr(*line, ' ') + 1;
    }
    return spyhop_bad_input(error,
                            "%s: %s has changed since this sweep began, so its runs would not "
                            "compare; restore it, or name another database with -o",
                            store_path(store), changed);
}

int64_t sweep_open(Store *store, const char *definition, const char *inputs, GError **error)
{
    store_begin(store);
    if (isnan(store_number(store, "find_sweep", CELLS(cell_text(definition)))))
        store_execute(store, "add_sweep", CELLS(cell_text(definition), cell_text(inputs)));
    if (!store_commit(store, error))
        return 0;

    g_autoptr(Query) sweep = store_query(store, "find_sweep", CELLS(cell_text(definition)));
    if (!query_next(sweep))
        store_check(store, error);
    else if (!g_str_equal(query_text(sweep, 1), inputs))
        refuse_changed(store, query_text(sweep, 1), inputs, error);
    else
        return query_int(sweep, 0);
    return 0;
}

int64_t sweep_add_point(Store *store, int64_t sweep_id, const SweepPoint *point, gboolean *done)
{
    const Cell *cells =
        CELLS(cell_int(sweep_id), cell_text(point->stage), cell_text(point->candidate),
              cell_text(point->trace), cell_text(point->window), cell_text(point->seed));

    store_execute(store, "add_point", cells);

    g_autoptr(Query) found = store_query(store, "find_point", cells);
    gboolean there = query_next(found);
    *done = !there || query_int(found, 1);
    return there ? query_int(found, 0) : 0;
}

char *sweep_peek_status(const char *path)
{
    g_autoptr(Store) other = store_open(path, STORE_EXISTING, NULL);
    g_auto(GStrv) status = other != NULL ? store_texts(other, "newest_status", NULL) : NULL;

    return status != NULL ? g_strdup(status[0]) : NULL;
}

gboolean sweep_finish(Store *store, int64_t point, const char *path, const char *failure,
                      GError **error)
{
    int64_t run_id = 0;

    if (path != NULL)
        store_execute(store, "attach_other", CELLS(cell_text(path)));
    store_begin(store);

    double from = path != NULL ? store_number(store, "other_run", NULL) : NAN;
    double to = store_number(store, "next_run_id", NULL);
    if (!isnan(from) && !isnan(to)) {
        run_id = (int64_t)to;
        store_execute_each(store, "copy_statements",
                           CELLS(cell_int((int64_t)from), cell_int(run_id)));
        if (failure != NULL)
            store_execute(store, "fail_run", CELLS(cell_int(run_id), cell_text(failure)));
    }
    store_execute(store, "finish_point",
                  CELLS(cell_int(point), cell_int_if(run_id != 0, run_id), cell_text(failure)));
    if (!store_commit(store, error))
        return FALSE;
    if (path != NULL)
        store_execute(store, "detach_other", NULL);
    return store_check(store, error);
}
