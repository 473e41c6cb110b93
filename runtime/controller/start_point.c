/* Starts a run from the checkpoints that an earlier one left on disk. */
#include "orca/model/checkpoint.h"
#include "orca/model/faults.h"
#include "runtime/controller/checkpoints.h"

typedef struct {
    char *job;
    GBytes *sealed; /* the checkpoint as its file holds it */
    uint32_t number;
    int64_t taken_ns;
    gboolean submitted;
} Saved;

struct StartPoint {
    char *earlier_folder; /* the working folder of the run that took them */
    gboolean is_newest;   /* rather than one that the user has picked */
    GArray *saved;
    int64_t start_ns;
};

static void clear_saved(void *data)
{
    g_free(((Saved *)data)->job);
    g_clear_pointer(&((Saved *)data)->sealed, g_bytes_unref);
}

void start_point_free(StartPoint *start)
{
    g_array_unref(start->saved);
    g_free(start->earlier_folder);
    g_free(start);
}

static Saved *find_saved(const StartPoint *start, const char *job)
{
    FOR_EACH_VALUE (Saved, saved, start->saved) {
        if (g_str_equal(saved->job, job))
            return saved;
    }
    return NULL;
}

/* Keeps the newest of each job. */
static gboolean read_file(StartPoint *start, const char *path, GError **error)
{
    char *data = NULL;
    size_t size = 0;

    if (!g_file_get_contents(path, &data, &size, NULL))
        return spyhop_bad_input(error,
                                "%s: cannot read it; give a run's working folder, or a file in its "
                                "'" CHECKPOINTS_FOLDER "'",
                                path);

    g_autoptr(GBytes) sealed = g_bytes_new_take(data, size);
    g_autoptr(OrcaCheckpoint) checkpoint = orca_checkpoint_open(sealed, error);
    if (!checkpoint) {
        g_prefix_error(error, "%s: ", path);
        return FALSE;
    }

    Saved *other = find_saved(start, checkpoint->origin);
    if (other && other->number > checkpoint->number)
        return TRUE;
    if (other)
        g_array_remove_index(start->saved, (guint)(other - (Saved *)start->saved->data));
    g_array_append_vals(start->saved,
                        &(Saved){g_strdup(checkpoint->origin), g_steal_pointer(&sealed),
                                 checkpoint->number, checkpoint->taken_ns, FALSE},
                        1);
    return TRUE;
}

static gboolean read_folder(StartPoint *start, const char *folder, GError **error)
{
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);

    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        g_autoptr(GError) torn = NULL;

        if (g_str_has_suffix(name, CHECKPOINT_SUFFIX) && !read_file(start, path, &torn))
            g_printerr("spyhop: warning: %s\n", torn->message);
    }
    return start->saved->len > 0 ||
           spyhop_bad_input(error,
                            "%s: it has no sound checkpoint; give the working folder of a real run "
                            "whose application has recovery=\"resume\"",
                            folder);
}

/* Spikes stay, because they decide what the sources' logs hold. */
static void skip_faults(OrcaSetup *setup, int64_t start_ns)
{
    for (guint i = setup->faults->len; i-- > 0;) {
        OrcaFaultSpec *fault = &g_array_index(setup->faults, OrcaFaultSpec, i);

        if (fault->at_ns >= start_ns || orca_fault_types[fault->kind].target == ORCA_TARGET_LOAD)
            continue;
        if (fault->every.kind != DISTRIBUTION_NONE && fault->until_ns > start_ns)
            fault->at_ns = start_ns;
        else
            g_array_remove_index(setup->faults, i);
    }
}

StartPoint *start_point_open(const char *given, Scenario *scenario, GError **error)
{
    g_autoptr(StartPoint) start = g_new0(StartPoint, 1);
    g_autofree char *path = g_canonicalize_filename(given, NULL);
    g_autofree char *below = g_build_filename(path, CHECKPOINTS_FOLDER, NULL);
    OrcaSetup *setup = scenario->setup;

    start->is_newest = g_file_test(path, G_FILE_TEST_IS_DIR);
    start->saved = g_array_new(FALSE, FALSE, sizeof(Saved));
    g_array_set_clear_func(start->saved, clear_saved);

    g_autofree char *folder = !start->is_newest                        ? g_path_get_dirname(path)
                              : g_file_test(below, G_FILE_TEST_IS_DIR) ? g_strdup(below)
                                                                       : g_strdup(path);
    start->earlier_folder = g_path_get_dirname(folder);
    if (!(start->is_newest ? read_folder(start, folder, error) : read_file(start, path, error)))
        return NULL;
    FOR_EACH_VALUE (const Saved, saved, start->saved)
        start->start_ns = MAX(start->start_ns, saved->taken_ns);
    if (start->start_ns >= setup->duration_ns) {
        spyhop_bad_input(error,
                         "%s: it was taken at %.1f s, and the scenario ends before that; give a "
                         "longer --duration",
                         given, ns_to_seconds(start->start_ns));
        return NULL;
    }
    setup->warmup_ns = MAX(setup->warmup_ns, start->start_ns);
    skip_faults(setup, start->start_ns);
    return g_steal_pointer(&start);
}

gboolean start_point_begin(Controller *controller, GError **error)
{
    const StartPoint *start = controller->options->start;

    if (!start)
        return TRUE;
    controller->clock.start_ns = start->start_ns;
    controller_warn(controller, "from_checkpoint", TRUE,
                    "The run goes on from %.1f s of the one in %s. Its figures leave out the time "
                    "before that.",
                    ns_to_seconds(start->start_ns), start->earlier_folder);
    if (controller->options->resumption)
        return TRUE;

    Committer *committer = committer_new_durable(controller->plan, NULL);
    gboolean inherited =
        committer_inherit(committer, start->earlier_folder, start->is_newest, error);
    committer_free(committer);
    return inherited;
}

/* The site would only refuse the job, and the run would go on without it. */
static void check_fit(Controller *controller, const Saved *saved, const OrcaRequest *request)
{
    g_autoptr(OrcaCheckpoint) checkpoint = orca_checkpoint_open(saved->sealed, NULL);
    g_autoptr(OrcaGraph) graph =
        orca_graph_build(controller->plan->setup->catalog, &request->submit.submission, NULL);
    g_autoptr(GError) misfit = NULL;

    if (graph && !controller->loop.error && !orca_checkpoint_fits(checkpoint, graph, &misfit))
        spyhop_bad_input(&controller->loop.error, "%s: job %s cannot go on from it: %s",
                         controller->options->from_checkpoint, saved->job, misfit->message);
}

OrcaRequest *start_point_apply(Controller *controller, const OrcaInput *input)
{
    OrcaRequest *requests = g_memdup2(input->requests, input->request_count * sizeof *requests);

    FOR_EACH_IN (OrcaRequest, request, requests, input->request_count) {
        Saved *saved = request->kind == ORCA_REQUEST_SUBMIT
                           ? find_saved(controller->options->start, request->name)
                           : NULL;

        if (!saved || saved->submitted)
            continue;
        check_fit(controller, saved, request);
        request->submit.state = saved->sealed;
        saved->submitted = TRUE;
    }
    return requests;
}

void start_point_finish(Controller *controller)
{
    if (!controller->options->start)
        return;
    FOR_EACH_VALUE (const Saved, saved, controller->options->start->saved) {
        if (!saved->submitted)
            controller_warn(controller, "checkpoint_unused", FALSE,
                            "No job %s was submitted, so its checkpoint was not used.", saved->job);
    }
}
