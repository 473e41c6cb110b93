/* Carries out a sweep, from its record in the database to its last run. */
#include "experiment/sweep/sweep.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <sys/file.h>

#include "base/each.h"
#include "base/owned.h"

static void clear_space(void *data)
{
    g_free(((Space *)data)->policy);
    g_free(((Space *)data)->own_policy);
    g_array_unref(((Space *)data)->axes);
}

Sweep *sweep_new(const char *program)
{
    Sweep sweep = {.program = program,
                   .spaces = ARRAY_OF(Space, clear_space),
                   .trace_axes = axes_new(),
                   .common = choice_new()};

    return g_memdup2(&sweep, sizeof sweep);
}

void sweep_free(Sweep *sweep)
{
    g_array_unref(sweep->spaces);
    g_array_unref(sweep->trace_axes);
    choice_free(sweep->common);
    g_clear_pointer(&sweep->cases, g_array_unref);
    g_clear_pointer(&sweep->window_arguments, g_hash_table_unref);
    g_clear_pointer(&sweep->input_paths, g_hash_table_unref);
    g_strfreev(sweep->seeds);
    g_free(sweep->bounds);
    g_free(sweep->definition);
    g_free(sweep->inputs);
    g_free(sweep->folder);
    g_free(sweep);
}

static gboolean run_grid(Sweep *sweep, GError **error)
{
    g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(Candidate));

    FOR_EACH_VALUE (const Space, space, sweep->spaces) {
        for (Candidate next = {space, 0}; next.index < axes_size(space->axes); next.index++)
            g_array_append_val(candidates, next);
    }
    return sweep_run(sweep, "grid", candidates, FALSE, error);
}

/* The folder is locked, so that one sweep is not run by two processes at once. */
static gboolean run_in_folder(Sweep *sweep, GError **error)
{
    g_autofree char *database = g_canonicalize_filename(store_path(sweep->store), NULL);

    sweep->folder = g_strdup_printf("%s.sweep-%" G_GINT64_FORMAT, database, sweep->id);
    (void)g_mkdir(sweep->folder, 0777);

    int lock = open(sweep->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock < 0)
        return spyhop_run_broke(error, "%s: %s; name a database in a folder of yours",
                                sweep->folder, g_strerror(errno));
    if (flock(lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        close(lock);
        return spyhop_bad_input(error, "%s: another process is running this sweep; wait for it",
                                store_path(sweep->store));
    }

    gboolean whole = slurm_stop_earlier(sweep, error) &&
                     (sweep->searches ? sweep_search(sweep, error) : run_grid(sweep, error));
    (void)g_rmdir(sweep->folder);
    close(lock);
    return whole;
}

gboolean sweep_execute(Sweep *sweep, Store *store, GError **error)
{
    sweep->store = store;
    sweep->id = sweep_open(store, sweep->definition, sweep->inputs, error);
    if (sweep->id == 0)
        return FALSE;
    ranking_set_goal(store, sweep->id, sweep->figure, sweep->bounds);
    return run_in_folder(sweep, error);
}
