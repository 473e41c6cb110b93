/* What every other process of a run is told first: the scenario, its files and the pace. */
#include "runtime/controller/controller.h"

#include "plugins/compile.h"

/* Below this, an ordinary stall of a loaded machine would pass for a failure. --speed shortens
 * the detection time only so far, and a scenario that states less a little further. */
#define LEAST_SPED_LIVENESS_REAL_NS (3 * NS_PER_S)
#define LEAST_LIVENESS_REAL_NS NS_PER_S

static void clear_file(void *data)
{
    ScenarioFile *file = data;

    g_free(file->role);
    g_free(file->name);
    g_free(file->path);
    g_free(file->hash);
}

static void add_file(Controller *controller, const char *role, const char *name, const char *path,
                     const char *hash)
{
    ScenarioFile file = {g_strdup(role), g_strdup(name), g_strdup(path), g_strdup(hash)};

    g_array_append_val(controller->files, file);
}

/* Hosts get the library in place of its source, so they need no compiler and no headers. */
static gboolean build_plugin(Controller *controller, OrcaNode *plugin, GError **error)
{
    g_autofree char *library = compile_plugin(orca_node_get(plugin, "file"), error);
    g_autoptr(GMappedFile) file = library ? g_mapped_file_new(library, FALSE, error) : NULL;

    if (!file)
        return FALSE;

    g_autoptr(GBytes) bytes = g_mapped_file_get_bytes(file);
    g_autofree char *hash = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, bytes);
    g_autofree char *name = g_path_get_basename(library);
    add_file(controller, "plugin", name, library, hash);
    orca_node_set(plugin, "file", library);
    return TRUE;
}

static gboolean list_files(Controller *controller, GError **error)
{
    const GArray *read = controller->scenario->files;
    const GPtrArray *elements = controller->briefing.scenario->children;

    for (guint i = 0; i < read->len; i++) {
        const ScenarioFile *file = &g_array_index(read, ScenarioFile, i);

        if (file->path[0] != '\0' && !g_str_equal(file->role, "scenario"))
            add_file(controller, file->role, file->name, file->path, file->hash);
    }
    for (guint i = 0; i < elements->len; i++) {
        OrcaNode *element = g_ptr_array_index(elements, i);

        if (orca_node_is(element, "plugin") &&
            g_str_has_suffix(orca_node_get(element, "file"), ".c") &&
            !build_plugin(controller, element, error))
            return FALSE;
    }
    controller->briefing.file_count = controller->files->len;
    controller->briefing.files = (const ScenarioFile *)controller->files->data;
    return TRUE;
}

gboolean briefing_prepare(Controller *controller, GError **error)
{
    double speed = controller->options->speed;
    int64_t detection_ns = controller->spec->platform.detection_ns;
    int64_t least_ns = CLAMP(detection_ns, LEAST_LIVENESS_REAL_NS, LEAST_SPED_LIVENESS_REAL_NS);

    controller->files = g_array_new(FALSE, FALSE, sizeof(ScenarioFile));
    g_array_set_clear_func(controller->files, clear_file);
    controller->briefing = (Briefing){
        .scenario = orca_node_copy(controller->scenario->root),
        .scenario_folder = controller->scenario->folder,
        .work_folder = g_canonicalize_filename(controller->plan->folder, NULL),
        .speed = speed,
        .site = controller->number,
        .grace_ns = controller->options->journal ? controller->options->grace_ns : 0,
        .liveness_ns = MAX((int64_t)((double)detection_ns / speed), least_ns),
    };
    return list_files(controller, error);
}

void briefing_clear(Controller *controller)
{
    g_array_unref(controller->files);
    orca_node_free(controller->briefing.scenario);
    g_free((char *)controller->briefing.work_folder);
}
