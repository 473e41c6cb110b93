/* Runs trials side by side, and remembers each outcome in the database under a hash of all that it
 * depends on. A search asks for the same trials every time, so that is all it takes to resume. */
#include <glib/gstdio.h>

#include "analysis/run.h"
#include "base/owned.h"
#include "base/quantity.h"
#include "experiment/processes.h"
#include "experiment/tune/tuning.h"

typedef struct {
    Tuning *tuning;
    GArray *processes;
    GPtrArray *trials; /* of those processes, as are the keys */
    GPtrArray *keys;
} Running;

void node_set_duration(OrcaNode *node, const char *attribute, int64_t ns)
{
    g_autofree char *text = quantity_format_duration(ns);

    orca_node_set(node, attribute, text);
}

OrcaNode *node_add(OrcaNode *parent, const char *element)
{
    OrcaNode *child = orca_node_new(element, parent->file, parent->line);

    orca_node_append(parent, child);
    return child;
}

static OrcaNode *copy_scenario(const Contender *contender, int64_t from_ns, int64_t to_ns)
{
    OrcaNode *scenario = orca_node_copy(contender->launch->scenario->root);

    node_set_duration(scenario, "warmup", from_ns);
    node_set_duration(scenario, "duration", to_ns);
    return scenario;
}

/* It is never stored, and so needs no samples. */
OrcaNode *scenario_earlier(const Tuning *tuning, const Contender *contender)
{
    OrcaNode *scenario =
        copy_scenario(contender, tuning->answer.searched_ns, tuning->answer.from_ns);

    orca_node_set(scenario, "resolution", "1d");
    return scenario;
}

OrcaNode *scenario_later(const Tuning *tuning, const Contender *contender)
{
    return copy_scenario(contender, tuning->answer.from_ns, tuning->answer.to_ns);
}

static void clear_trial(void *trial)
{
    g_free(((TuneTrial *)trial)->task.xml);
    g_strfreev(((TuneTrial *)trial)->task.params);
}

GArray *trials_new(void)
{
    return ARRAY_OF(TuneTrial, clear_trial);
}

TrialTask *trials_add(GArray *trials, OrcaNode *scenario, char **params)
{
    g_array_set_size(trials, trials->len + 1);

    TrialTask *task = &g_array_index(trials, TuneTrial, trials->len - 1).task;
    *task = (TrialTask){scenario_format(scenario), params, .engine = "flow"};
    orca_node_free(scenario);
    return task;
}

static gboolean read_outcome(const void *data, size_t size, TrialOutcome *outcome)
{
    if (size != sizeof *outcome)
        return FALSE;
    memcpy(outcome, data, size);
    outcome->failure[sizeof outcome->failure - 1] = '\0';
    return outcome->part_count <= MAX_PARTS && outcome->parts_done <= outcome->part_count &&
           (outcome->status != 0 || outcome->parts_done > 0);
}

/* A stored run may have been removed since. */
static gboolean recall(Store *store, const char *key, TrialOutcome *outcome)
{
    g_autoptr(Query) row = store_query(store, "find_trial", CELLS(cell_text(key)));
    g_autoptr(GBytes) bytes = query_next(row) ? query_bytes(row, 0) : NULL;

    if (bytes == NULL ||
        !read_outcome(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), outcome))
        return FALSE;

    g_autoptr(Run) run = outcome->run_id != 0 ? run_load(store, outcome->run_id, NULL) : NULL;
    return outcome->run_id == 0 || run != NULL;
}

/* One that a signal or a full disk may have broken is not remembered. */
static gboolean collect(void *data, guint index, int exit_status, GError **error)
{
    const Running *batch = data;
    const Process *process = &g_array_index(batch->processes, Process, index);
    TuneTrial *trial = batch->trials->pdata[index];
    TrialOutcome *outcome = &trial->outcome;
    g_autofree char *path = g_strconcat(process->argv[2], TRIAL_OUTCOME, NULL);
    g_autofree char *contents = NULL;
    gsize size = 0;

    if (exit_status != 0 || !g_file_get_contents(path, &contents, &size, NULL) ||
        !read_outcome(contents, size, outcome)) {
        g_autofree char *failure = process_describe_failure(process->log, exit_status);

        *outcome = (TrialOutcome){.status = exit_status != 0 ? exit_status : SPYHOP_ERROR_RUN};
        g_strlcpy(outcome->failure, failure, sizeof outcome->failure);
    }
    (void)g_remove(process->argv[2]);
    (void)g_remove(path);
    (void)g_remove(process->log);
    trial->has_ended = TRUE;
    if (outcome->status == 0)
        store_execute(
            batch->tuning->store, "add_trial",
            CELLS(cell_text(batch->keys->pdata[index]), cell_blob(outcome, sizeof *outcome)));
    return store_check(batch->tuning->store, error);
}

static gboolean add_process(Running *batch, TuneTrial *trial, GError **error)
{
    Tuning *tuning = batch->tuning;
    g_autoptr(GBytes) task =
        trial_pack(&trial->task, &(TrialSetting){tuning->question.path, store_path(tuning->store),
                                                 tuning->answer.cost_kind});
    g_autofree char *key = g_compute_hmac_for_data(
        G_CHECKSUM_SHA256, (const guchar *)tuning->inputs_hash, strlen(tuning->inputs_hash),
        g_bytes_get_data(task, NULL), g_bytes_get_size(task));
    g_autofree char *path = g_strdup_printf("%s/%u", tuning->folder, tuning->file_count++);

    trial->has_ended = recall(tuning->store, key, &trial->outcome);
    if (trial->has_ended)
        return TRUE;
    if (!g_file_set_contents_full(path, g_bytes_get_data(task, NULL),
                                  (gssize)g_bytes_get_size(task), G_FILE_SET_CONTENTS_NONE, 0666,
                                  NULL))
        return spyhop_run_broke(error, "%s: cannot write it; make room on its disk", path);

    Process process = {
        g_strdupv((char *[]){(char *)tuning->question.program, TUNE_TRIAL, path, NULL}),
        g_strconcat(path, ".log", NULL)};
    g_array_append_val(batch->processes, process);
    g_ptr_array_add(batch->trials, trial);
    g_ptr_array_add(batch->keys, g_steal_pointer(&key));
    return TRUE;
}

gboolean trials_run(Tuning *tuning, GArray *trials, gint64 deadline_us, GError **error)
{
    g_autoptr(GArray) processes = processes_new();
    g_autoptr(GPtrArray) running = g_ptr_array_new();
    g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func(g_free);
    Running batch = {tuning, processes, running, keys};

    FOR_EACH_VALUE (TuneTrial, trial, trials) {
        if (!add_process(&batch, trial, error))
            return FALSE;
    }
    if (!processes_run(
            &(ProcessBatch){processes, tuning->question.jobs, deadline_us, collect, &batch}, error))
        return FALSE;
    return !launch_interrupted ||
           spyhop_run_broke(
               error,
               "%s: interrupted; its trials so far are kept, and tuning it again takes them up",
               tuning->question.path);
}
