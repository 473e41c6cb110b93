/* Turns candidates and cases into runs of `spyhop sim`, and takes each into the database as it
 * ends. A run has a process and a database of its own, so one that crashes harms no other, and no
 * two machines write to one file. */
#include <glib/gstdio.h>

#include "base/each.h"
#include "base/owned.h"
#include "experiment/sweep/sweep.h"

gboolean round_should_continue(const Round *round, GError **error)
{
    return !launch_interrupted ||
           spyhop_run_broke(error,
                            "%s: the sweep was interrupted; give the same command to resume it",
                            store_path(round->sweep->store));
}

char *task_file(const Sweep *sweep, const Task *task, const char *extension)
{
    return g_strdup_printf("%s/%" G_GINT64_FORMAT ".%s", sweep->folder, task->point, extension);
}

static void remove_files(const Sweep *sweep, const Task *task)
{
    static const char *const extensions[] = {"db", "db-wal", "db-shm", "db-journal", "log", "exit"};

    for (size_t i = 0; i < G_N_ELEMENTS(extensions); i++) {
        g_autofree char *path = task_file(sweep, task, extensions[i]);
        (void)g_remove(path);
    }
}

/* A negative `exit_status` is not known: then only a run that is complete is taken. */
gboolean round_collect(Round *round, const Task *task, int exit_status, GError **error)
{
    Sweep *sweep = round->sweep;
    g_autofree char *path = task_file(sweep, task, "db");
    g_autofree char *status = sweep_peek_status(path);
    gboolean complete = g_strcmp0(status, "complete") == 0;

    if (!complete &&
        (exit_status < 0 || launch_interrupted || g_strcmp0(status, "interrupted") == 0)) {
        launch_interrupted |= exit_status >= 0;
        remove_files(sweep, task);
        return TRUE;
    }

    g_autofree char *log = task_file(sweep, task, "log");
    g_autofree char *failure = complete ? NULL : process_describe_failure(log, exit_status);
    if (!sweep_finish(sweep->store, task->point, status != NULL ? path : NULL, failure, error))
        return FALSE;
    remove_files(sweep, task);
    round->done++;
    if (sweep->progress != NULL && exit_status >= 0)
        sweep->progress(round->done, round->tasks->len);
    return TRUE;
}

static gboolean collect_ended(void *data, guint index, int exit_status, GError **error)
{
    Round *round = data;

    return round_collect(round, &g_array_index(round->tasks, Task, index), exit_status, error);
}

static gboolean round_run_here(Round *round, GError **error)
{
    g_autoptr(GArray) processes = processes_new();

    FOR_EACH_VALUE (const Task, task, round->tasks) {
        Process process = {g_strdupv(task->argv), task_file(round->sweep, task, "log")};
        g_array_append_val(processes, process);
    }
    return processes_run(
        &(ProcessBatch){processes, round->sweep->jobs, .ended = collect_ended, .data = round},
        error);
}

static void add_arguments(GStrvBuilder *builder, const Choice *choice)
{
    for (guint i = 0; i < choice->arguments->len; i++)
        g_strv_builder_add(builder, choice->arguments->pdata[i]);
}

/* `added` is a set of points: a candidate or a case that was named twice is run once. */
static void add_task(Round *round, const char *stage, const Candidate *candidate,
                     const Case *test_case, GHashTable *added)
{
    Sweep *sweep = round->sweep;
    g_autoptr(Choice) chosen = space_candidate(candidate->space, candidate->index);
    SweepPoint point = {stage, chosen->name->str, test_case->traces->name->str, test_case->window,
                        test_case->seed};
    gboolean finished = FALSE;
    Task task = {.point = sweep_add_point(sweep->store, sweep->id, &point, &finished)};

    if (!g_hash_table_add(added, g_memdup2(&task.point, sizeof task.point)))
        return;
    if (finished) {
        remove_files(sweep, &task); /* a kill may have come just after it was taken */
        sweep->runs_found++;
        return;
    }

    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_autofree char *database = task_file(sweep, &task, "db");
    choice_add(chosen, "--label", chosen->name->str);
    choice_add(chosen, "--seed", test_case->seed);
    choice_add(chosen, "--output", database);

    g_strv_builder_add_many(builder, sweep->program, "sim", NULL);
    add_arguments(builder, sweep->common);
    add_arguments(builder, chosen);
    add_arguments(builder, test_case->traces);
    add_arguments(builder, sweep_window(sweep, candidate->space, test_case));
    g_strv_builder_add_many(builder, "--", candidate->space->scenario, NULL);
    task.argv = g_strv_builder_end(builder);
    g_array_append_val(round->tasks, task);
}

static void clear_task(void *task)
{
    g_strfreev(((Task *)task)->argv);
}

/* Runs that had ended when an earlier start of the sweep was killed. */
static gboolean take_leftovers(Round *round, GError **error)
{
    for (guint i = round->tasks->len; i-- > 0;) {
        const Task *task = &g_array_index(round->tasks, Task, i);
        g_autofree char *path = task_file(round->sweep, task, "db");

        if (g_file_test(path, G_FILE_TEST_EXISTS) && !round_collect(round, task, -1, error))
            return FALSE;
        if (round->done > 0)
            g_array_remove_index(round->tasks, i);
        round->sweep->runs_found += round->done;
        round->done = 0;
    }
    return TRUE;
}

gboolean sweep_run(Sweep *sweep, const char *stage, const GArray *candidates, gboolean held_out,
                   GError **error)
{
    g_autoptr(GArray) tasks = ARRAY_OF(Task, clear_task);
    g_autoptr(GHashTable) added = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    Round round = {.sweep = sweep, .tasks = tasks};

    launch_catch_signal(SIGINT, 0);
    launch_catch_signal(SIGTERM, 0);

    /* Case by case, so that a sweep that is cut short has pairs to compare. */
    store_begin(sweep->store);
    FOR_EACH_VALUE (const Case, test_case, sweep->cases) {
        for (guint j = 0; test_case->held_out == held_out && j < candidates->len; j++)
            add_task(&round, stage, &g_array_index(candidates, Candidate, j), test_case, added);
    }
    if (!store_commit(sweep->store, error) || !take_leftovers(&round, error))
        return FALSE;
    if (tasks->len == 0)
        return TRUE;

    if (sweep->progress != NULL)
        sweep->progress(0, tasks->len);
    gboolean whole =
        sweep->on_slurm ? round_run_on_slurm(&round, error) : round_run_here(&round, error);
    sweep->runs_made += round.done;
    return whole && round_should_continue(&round, error);
}
