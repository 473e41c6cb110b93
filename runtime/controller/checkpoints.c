/* Puts what a checkpoint brings on disk before anyone is told of it: first the sinks' rows, and
 * then the checkpoint itself. */
#include "runtime/controller/checkpoints.h"

#include "base/folder.h"
#include "base/hash.h"
#include "orca/model/checkpoint.h"
#include "runtime/controller/books.h"

#include <glib/gstdio.h>
#include <inttypes.h>

/* As many as a job can go back to. */
#define KEPT_FILES 3

typedef struct {
    CheckpointId id;
    gboolean undone; /* its job has gone back past it, and its file is gone */
} Kept;

typedef struct {
    char *name;
    uint32_t orchestrator;
    uint32_t handle;
    char *log_folder;      /* NULL without sites */
    int64_t fencing_token; /* 0 unless one site at a time may write, and it is this one */
    gboolean muted;        /* the second of two copies that run at once; yet to commit */
    GArray *kept;          /* oldest first; shared by all jobs of its name */
} Job;

struct CheckpointFiles {
    GPtrArray *jobs;        /* by number */
    GHashTable *committers; /* by the path of their logs */
};

static void free_job(void *data)
{
    Job *job = data;

    g_free(job->name);
    g_free(job->log_folder);
    g_array_unref(job->kept);
    g_free(job);
}

CheckpointFiles *checkpoint_files_new(void)
{
    CheckpointFiles *checkpoints = g_new(CheckpointFiles, 1);

    *checkpoints = (CheckpointFiles){
        g_ptr_array_new_with_free_func(free_job),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)committer_free)};
    return checkpoints;
}

void checkpoint_files_free(CheckpointFiles *checkpoints)
{
    g_hash_table_unref(checkpoints->committers);
    g_ptr_array_unref(checkpoints->jobs);
    g_free(checkpoints);
}

static Job *job_of(const Controller *controller, uint32_t number)
{
    ORCA_CHECK(number < controller->checkpoints->jobs->len);
    return controller->checkpoints->jobs->pdata[number];
}

int64_t controller_lease_ns(const Controller *controller, uint32_t job)
{
    return federated_lease_ns(controller->federated, job_of(controller, job)->name);
}

/* Sites that have working folders of their own can share only a file with an absolute path, so the
 * commit log lies beside the first of those. */
static char *log_folder(const Controller *controller, const OrcaGraph *graph)
{
    FOR_EACH_IN (const OrcaVertex, vertex, graph->vertices, graph->vertex_count) {
        const OrcaValue *file =
            vertex->output_count == 0 ? orca_params_get(vertex->params, "file") : NULL;

        if (file && g_path_is_absolute(file->text) &&
            !controller->options->membership->shares_machine)
            return g_path_get_dirname(file->text);
    }
    return g_strdup(".");
}

/* Among sites, the jobs that start from each other's checkpoints have a log to themselves. The
 * first jobs are submitted before the run's id is known. */
static char *log_path(const Controller *controller, const Job *job, const OrcaCommand *command)
{
    g_autofree char *lineage =
        g_strdup_printf("%" PRIu64 " %s %" PRId64, federated_run_id(controller->federated),
                        command->text, command->origin_ns);

    return g_strdup_printf("%s/.commits-%016" PRIx64, job->log_folder,
                           hash_bytes(lineage, strlen(lineage)));
}

/* The token is the time at which the job becomes the writer, which is later for one that takes
 * over. One that starts after its lease has run out, as on a controller that was frozen, must not
 * outrank that. */
static int64_t new_token(const Controller *controller, uint32_t job)
{
    return 1 + MIN(controller->clock.site_ns, controller_lease_ns(controller, job));
}

static void add_job(Controller *controller, const OrcaCommand *command)
{
    Job *job = g_new(Job, 1);

    *job = (Job){g_strdup(command->name), command->orchestrator, .handle = command->handle};
    FOR_EACH (const Job, earlier, controller->checkpoints->jobs) {
        if (!job->kept && g_str_equal(earlier->name, job->name))
            job->kept = g_array_ref(earlier->kept);
    }
    if (!job->kept)
        job->kept = g_array_new(FALSE, FALSE, sizeof(Kept));
    ORCA_CHECK(command->job == controller->checkpoints->jobs->len);
    g_ptr_array_add(controller->checkpoints->jobs, job);
    if (!controller->federated)
        return;
    job->log_folder = log_folder(controller, command->graph);
    job->muted = command->muted;
    if (command->graph->backup != ORCA_BACKUP_AVAILABLE && !job->muted)
        job->fencing_token = new_token(controller, command->job);
}

/* One change to the disk: rows to commit or to take back, or a checkpoint to write or to remove. */
typedef struct {
    Controller *controller;
    const Job *job;
    int64_t at_ns;
    OrcaCommand *command;
    uint32_t number;
    GBytes *sealed; /* the checkpoint as its file holds it; NULL to remove that */
} Change;

static void free_change(void *data)
{
    Change *change = data;

    orca_unpacked_free(change->command);
    g_clear_pointer(&change->sealed, g_bytes_unref);
    g_free(change);
}

static void write_output(const Change *change, GError **error)
{
    Controller *controller = change->controller;
    const Job *job = change->job;
    g_autofree char *path = job->log_folder ? log_path(controller, job, change->command) : NULL;
    const char *key = path ? path : "";
    Committer *committer = g_hash_table_lookup(controller->checkpoints->committers, key);

    if (!committer) {
        committer = committer_new_durable(controller->plan, path);
        g_hash_table_insert(controller->checkpoints->committers, g_strdup(key), committer);
    }
    if (path)
        committer_apply_fenced(committer, change->at_ns, change->command, job->fencing_token,
                               error);
    else
        committer_apply(committer, change->at_ns, change->command, error);
}

static void write_file(const Change *change, GError **error)
{
    const Controller *controller = change->controller;
    g_autofree char *folder =
        g_build_filename(controller->plan->folder, CHECKPOINTS_FOLDER,
                         controller->federated ? controller->spec->name : NULL, NULL);
    g_autofree char *name = g_uri_escape_string(change->job->name, "@", FALSE);
    g_autofree char *path =
        g_strdup_printf("%s/%s.%u" CHECKPOINT_SUFFIX, folder, name, change->number);
    g_autoptr(GError) problem = NULL;
    size_t size = 0;

    if (!change->sealed) {
        if (g_unlink(path) == 0)
            folder_sync(folder);
        return;
    }

    const char *data = g_bytes_get_data(change->sealed, &size);
    folder_make_synced(folder);
    if (!g_file_set_contents_full(path, data, (gssize)size,
                                  G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                  0600, &problem))
        spyhop_run_broke(error, "%s: cannot keep a checkpoint: %s; check the free space", path,
                         problem->message);
}

static void make_change(void *data)
{
    const Change *change = data;
    GError **error = &change->controller->loop.error;

    if (!*error)
        (change->command ? write_output : write_file)(change, error);
}

static void change_disk(Change change)
{
    Controller *controller = change.controller;

    if (controller->federated)
        wal_sync(controller->wal);
    wal_at_least_once(controller->wal, make_change, g_memdup2(&change, sizeof change), free_change);
}

static void remove_file(Controller *controller, const Job *job, Kept *kept)
{
    if (!kept->undone)
        change_disk((Change){controller, job, .number = kept->id.number});
    kept->undone = TRUE;
}

static void undo_after(Controller *controller, const Job *job, uint32_t number)
{
    FOR_EACH_VALUE (Kept, kept, job->kept) {
        if (kept->id.number > number)
            remove_file(controller, job, kept);
    }
}

/* The federation may hold one that was undone until the next completes. */
static void keep(Controller *controller, CheckpointId id, GBytes *sealed)
{
    const Job *job = job_of(controller, id.job);
    guint file_count = 1;

    undo_after(controller, job, id.number - 1);
    change_disk((Change){controller, job, .number = id.number, .sealed = g_bytes_ref(sealed)});
    compaction_note_completion(controller, id);
    for (guint i = job->kept->len; i-- > 0;) {
        Kept *kept = &g_array_index(job->kept, Kept, i);

        if (!kept->undone && ++file_count <= KEPT_FILES)
            continue;
        remove_file(controller, job, kept);
        compaction_drop(controller, kept->id);
        g_array_remove_index(job->kept, i);
    }
    g_array_append_vals(job->kept, &(Kept){id, FALSE}, 1);
}

static void on_notice(Controller *controller, uint32_t orchestrator, const OrcaNotice *notice)
{
    if (notice->kind != ORCA_NOTICE_CHECKPOINT || !notice->checkpoint.state)
        return;
    for (uint32_t number = controller->checkpoints->jobs->len; number-- > 0;) {
        const Job *job = job_of(controller, number);

        if (job->orchestrator == orchestrator && job->handle == notice->job) {
            keep(controller, (CheckpointId){number, notice->checkpoint.number},
                 notice->checkpoint.state);
            return;
        }
    }
}

void checkpoint_files_on_command(Controller *controller, const OrcaCommand *command)
{
    if (command->kind == ORCA_COMMAND_ADD_JOB)
        add_job(controller, command);
    if (command->kind == ORCA_COMMAND_NOTIFY)
        on_notice(controller, command->orchestrator, command->notice);
    if (command->kind == ORCA_COMMAND_RUN_PE && controller->options->resumption &&
        !wal_is_replaying(controller->wal) && !controller->loop.error &&
        orca_blob_is_blank(command->blob))
        spyhop_run_broke(
            &controller->loop.error,
            "a job went back to a checkpoint that the journal no longer has; start the "
            "run again");
    if (command->kind != ORCA_COMMAND_COMMIT && command->kind != ORCA_COMMAND_ROLL_BACK)
        return;

    Job *job = job_of(controller, command->job);
    if (job->muted && (command->kind == ORCA_COMMAND_COMMIT || !command->twinned)) {
        job->muted = FALSE;
        job->fencing_token = new_token(controller, command->job);
    }

    g_autoptr(GBytes) packed = orca_pack(&orca_command_shape, command);
    if (command->kind == ORCA_COMMAND_ROLL_BACK) {
        undo_after(controller, job, command->checkpoint);
        compaction_keep_copy(controller, command->checkpoint);
        books_lose_blob(controller, command->tuples);
    }
    change_disk((Change){controller, job, controller->clock.site_ns,
                         .command = orca_unpack(&orca_command_shape, packed)});
}
