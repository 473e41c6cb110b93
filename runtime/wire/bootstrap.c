/* What every other process of a run is told first: the scenario and its files. */
#include "base/each.h"
#include "plugins/compile.h"
#include "runtime/wire/message.h"

/* Hosts get the library in place of its source, so they need no compiler and no headers. */
static gboolean build_plugin(GArray *files, OrcaNode *plugin, GError **error)
{
    g_autofree char *library = compile_plugin(orca_node_get(plugin, "file"), error);
    g_autoptr(GMappedFile) file = library ? g_mapped_file_new(library, FALSE, error) : NULL;

    if (!file)
        return FALSE;

    g_autoptr(GBytes) bytes = g_mapped_file_get_bytes(file);
    g_autofree char *hash = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, bytes);
    ScenarioFile built = {.path = g_intern_string(library), .hash = g_intern_string(hash)};
    g_array_append_val(files, built);
    orca_node_set(plugin, "file", library);
    return TRUE;
}

gboolean bootstrap_init(Bootstrap *bootstrap, const Scenario *scenario, const char *work_folder,
                        GError **error)
{
    GArray *files = g_array_new(FALSE, FALSE, sizeof(ScenarioFile));
    OrcaNode *root = orca_node_copy(scenario->root);
    gboolean built = TRUE;

    FOR_EACH_VALUE (const ScenarioFile, file, scenario->files) {
        if (file->path[0] != '\0' && !g_str_equal(file->role, "scenario"))
            g_array_append_vals(files, file, 1);
    }
    for (guint i = 0; built && i < root->children->len; i++) {
        OrcaNode *element = g_ptr_array_index(root->children, i);

        if (orca_node_is(element, "plugin") &&
            g_str_has_suffix(orca_node_get(element, "file"), ".c"))
            built = build_plugin(files, element, error);
    }
    *bootstrap = (Bootstrap){root, scenario->folder, files->len,
                             .work_folder = g_canonicalize_filename(work_folder, NULL), .speed = 1};
    bootstrap->files = (ScenarioFile *)(void *)g_array_free(files, FALSE);
    return built;
}

void bootstrap_clear(Bootstrap *bootstrap)
{
    g_free((ScenarioFile *)bootstrap->files);
    orca_node_free(bootstrap->scenario);
    g_free((char *)bootstrap->work_folder);
}
