/* Runs a round's tasks as a Slurm job array. The nodes must see this program, the inputs and the
 * sweep's folder at the same paths. Partition, account and limits come from SBATCH_* variables. */
#include <glib/gstdio.h>

#include "experiment/sweep/sweep.h"

enum {
    MAX_ELEMENTS = 1000, /* Slurm's default MaxArraySize is 1001 */
    MAX_WAITS = 120,     /* for a cancelled job to end */
    POLL_US = 200 * 1000,
    POLLS_PER_SQUEUE = 25, /* Slurm's controller serves everyone, so it is asked seldom */
    LATE_FILE_POLLS = 375, /* NFS may go on denying that a file exists for a minute */
};

/* What it printed, or NULL. */
static char *call(const char *const *argv, GError **error)
{
    g_autofree char *out = NULL;
    g_autofree char *err = NULL;
    int status = 0;

    if (!g_spawn_sync(NULL, (char **)argv, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, &out, &err,
                      &status, NULL))
        spyhop_bad_input(error, "--on slurm: cannot run %s; use a machine with Slurm's commands",
                         argv[0]);
    else if (status != 0)
        spyhop_run_broke(error, "--on slurm: %s; check the cluster", g_strchomp(err));
    else
        return g_strstrip(g_steal_pointer(&out));
    return NULL;
}

/* `job` is as `sbatch --parsable` prints it: "ID", or "ID;CLUSTER" where there are several. */
static char *call_on_job(const char *command, const char *option, const char *job, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(job, ";", 2);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

    g_strv_builder_add(builder, command);
    if (parts[0] != NULL && parts[1] != NULL)
        g_strv_builder_add_many(builder, "-M", parts[1], NULL);
    if (option != NULL)
        g_strv_builder_add(builder, option);
    g_strv_builder_add_many(builder, parts[0], NULL);

    g_auto(GStrv) argv = g_strv_builder_end(builder);
    return call((const char *const *)argv, error);
}

/* If Slurm does not answer, it may still have the job. Headings do not begin with a digit. */
static gboolean is_queued(const char *job)
{
    g_autoptr(GError) problem = NULL;
    g_autofree char *listing = call_on_job("squeue", "-hj", job, &problem);

    if (problem == NULL)
        return listing != NULL && g_regex_match_simple("^\\s*\\d", listing, G_REGEX_MULTILINE, 0);
    return problem->code == SPYHOP_ERROR_RUN && strstr(problem->message, "Invalid job id") == NULL;
}

static char *job_file(const Sweep *sweep)
{
    return g_build_filename(sweep->folder, "slurm-job", NULL);
}

gboolean slurm_stop_earlier(const Sweep *sweep, GError **error)
{
    g_autofree char *path = job_file(sweep);
    g_autofree char *job = NULL;

    if (!g_file_get_contents(path, &job, NULL, NULL))
        return TRUE;
    g_free(call_on_job("scancel", NULL, job, NULL));
    for (int waits = 0; is_queued(job); waits++) {
        if (waits == MAX_WAITS)
            return spyhop_run_broke(error, "Slurm job %s of this sweep will not end; cancel it",
                                    job);
        g_usleep(G_USEC_PER_SEC / 2);
    }
    (void)g_remove(path);
    return TRUE;
}

static void append_quoted(GString *script, const char *before, const char *word)
{
    g_autofree char *quoted = g_shell_quote(word);

    g_string_append_printf(script, "%s%s", before, quoted);
}

static void append_task(GString *script, const Sweep *sweep, const Task *task)
{
    g_autofree char *log = task_file(sweep, task, "log");
    g_autofree char *exit_file = task_file(sweep, task, "exit");

    (void)g_remove(exit_file);
    for (char **word = task->argv; *word != NULL; word++)
        append_quoted(script, " ", *word);
    append_quoted(script, " >/dev/null 2>", log);
    append_quoted(script, "; echo $? >", exit_file);
    g_string_append_c(script, '\n');
}

static char *submit(const Round *round, GError **error)
{
    const Sweep *sweep = round->sweep;
    guint elements = MIN(round->tasks->len, MAX_ELEMENTS);
    g_autoptr(GString) script = g_string_new("#!/bin/sh\n");
    g_autofree char *path = g_build_filename(sweep->folder, "array.sh", NULL);

    /* Slurm stores the script and limits its size, so each element's commands are a file apart. */
    append_quoted(script, "exec sh ", sweep->folder);
    g_string_append(script, "/\"$SLURM_ARRAY_TASK_ID\".sh\n");
    for (guint element = 0; element < elements; element++) {
        g_autofree char *part = g_strdup_printf("%s/%u.sh", sweep->folder, element);
        g_autoptr(GString) commands = g_string_new("rm -f \"$0\"\n");
        for (guint i = element; i < round->tasks->len; i += elements)
            append_task(commands, sweep, &g_array_index(round->tasks, Task, i));
        if (!g_file_set_contents(part, commands->str, -1, error))
            return NULL;
    }
    if (!g_file_set_contents(path, script->str, -1, error))
        return NULL;

    g_autofree char *array = g_strdup_printf("--array=0-%u%%%u", elements - 1,
                                             sweep->jobs != 0 ? sweep->jobs : elements);
    char *job = call((const char *[]){"sbatch", "--parsable", "--job-name=spyhop-sweep", array,
                                      "--output=/dev/null", "--no-requeue", path, NULL},
                     error);
    (void)g_remove(path);
    return job;
}

static gboolean take_ended(Round *round, gboolean *taken, guint *left, GError **error)
{
    for (guint i = 0; i < round->tasks->len; i++) {
        const Task *task = &g_array_index(round->tasks, Task, i);
        g_autofree char *path = taken[i] ? NULL : task_file(round->sweep, task, "exit");
        g_autofree char *status = NULL;

        if (path == NULL || !g_file_get_contents(path, &status, NULL, NULL) ||
            !g_str_has_suffix(status, "\n"))
            continue;
        taken[i] = TRUE;
        (*left)--;
        if (!round_collect(round, task, (int)g_ascii_strtoll(status, NULL, 10), error))
            return FALSE;
    }
    return TRUE;
}

static gboolean follow(Round *round, const char *job, GError **error)
{
    g_autofree gboolean *taken = g_new0(gboolean, round->tasks->len);
    guint left = round->tasks->len;
    guint ended_at = 0;

    for (guint poll = 1;
         round_should_continue(round, error) && take_ended(round, taken, &left, error); poll++) {
        if (left == 0)
            return TRUE;
        if (ended_at == 0 && poll % POLLS_PER_SQUEUE == 0 && !is_queued(job))
            ended_at = poll;
        if (ended_at > 0 && poll == ended_at + LATE_FILE_POLLS)
            return spyhop_run_broke(
                error,
                "Slurm job %s ended with %u runs not done; check its time "
                "limit and that the nodes share this folder, then give the same "
                "command to resume",
                job, left);
        g_usleep(POLL_US);
    }
    return FALSE;
}

gboolean round_run_on_slurm(Round *round, GError **error)
{
    g_autofree char *path = job_file(round->sweep);
    g_autofree char *job = submit(round, error);

    if (job == NULL)
        return FALSE;

    gboolean whole = g_file_set_contents(path, job, -1, error) && follow(round, job, error);
    if (whole)
        (void)g_remove(path);
    else
        g_free(call_on_job("scancel", NULL, job, NULL));
    return whole;
}
