/* Finds what Spyhop ships beside the running program, and loads plugins. */
#include "plugins/plugins.h"

#include <gmodule.h>
#include <pthread.h>

#include "base/error.h"
#include "base/order.h"
#include "plugins/layout.h"

/* The deepest that a program lies in the build tree: tests/plugins/. */
#define BUILD_DEPTH 2

/* A table that stops before its first callback cannot describe an operator. */
#define MIN_KIND_SIZE offsetof(OrcaOperatorKind, open)

struct PluginKinds {
    GArray *list;           /* of const OrcaOperatorKind *, zero-terminated */
    GHashTable *user_paths; /* by the name of a kind that a user's library defines */
};

static pthread_mutex_t tables_lock = PTHREAD_MUTEX_INITIALIZER;
static GHashTable *padded_tables; /* by the original table */
static pthread_mutex_t plugins_lock = PTHREAD_MUTEX_INITIALIZER;
static GHashTable *open_plugins; /* by the exported table */

/* ---- Finding ---- */

static char *program_folder(void)
{
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);

    return program != NULL ? g_path_get_dirname(program) : g_get_current_dir();
}

/* `folder`/spyhop/`part` of the install that the program would belong to, wherever it was moved. */
static char *installed_path(const char *folder, const char *part)
{
    if (g_path_is_absolute(folder))
        return g_build_filename(folder, "spyhop", part, NULL);

    g_auto(GStrv) steps = g_strsplit(LAYOUT_BINDIR, "/", -1);
    g_autofree char *prefix = program_folder();

    for (char **step = steps; *step != NULL; step++) {
        g_autofree char *below = prefix;

        prefix = g_path_get_dirname(below);
    }
    return g_build_filename(prefix, folder, "spyhop", part, NULL);
}

/* NULL for an installed program. */
static char *build_tree(void)
{
    g_autofree char *installed = installed_path(LAYOUT_LIBDIR, "operators");
    g_autofree char *folder = program_folder();

    for (int depth = 0; depth <= BUILD_DEPTH; depth++) {
        g_autofree char *marker = g_build_filename(folder, "plugins", "layout.h", NULL);

        if (g_file_test(marker, G_FILE_TEST_EXISTS))
            return g_steal_pointer(&folder);
        if (g_file_test(installed, G_FILE_TEST_IS_DIR))
            return NULL;

        g_autofree char *below = folder;

        folder = g_path_get_dirname(below);
    }
    return g_strdup(g_getenv("G_TEST_BUILDDIR"));
}

char *plugins_folder(const char *part)
{
    g_autofree char *build = build_tree();

    return build != NULL ? g_build_filename(build, part, NULL)
                         : installed_path(LAYOUT_LIBDIR, part);
}

char *plugins_data_path(const char *relative)
{
    g_autofree char *build = build_tree();

    return build != NULL ? g_build_filename(LAYOUT_SOURCE, relative, NULL)
                         : installed_path(LAYOUT_DATADIR, relative);
}

char *plugins_header_folder(void)
{
    g_autofree char *build = build_tree();
    g_autofree char *installed = installed_path(LAYOUT_INCLUDEDIR, "..");

    return g_canonicalize_filename(build != NULL ? LAYOUT_SOURCE "/orca/include" : installed, NULL);
}

char **plugins_shipped(const char *part)
{
    g_autofree char *folder = plugins_folder(part);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    GPtrArray *paths = g_ptr_array_new();
    const char *name;

    while (listing != NULL && (name = g_dir_read_name(listing)) != NULL)
        if (g_str_has_suffix(name, ".so"))
            g_ptr_array_add(paths, g_build_filename(folder, name, NULL));
    g_ptr_array_sort(paths, compare_texts);
    g_ptr_array_add(paths, NULL);
    return (char **)g_ptr_array_free(paths, FALSE);
}

/* ---- Loading ---- */

const void *plugins_pad(const void *table, size_t least, size_t size)
{
    uint32_t stated_size = *(const uint32_t *)table;

    if (stated_size < least)
        return NULL;
    if (stated_size >= size)
        return table;

    pthread_mutex_lock(&tables_lock);
    if (padded_tables == NULL)
        padded_tables = g_hash_table_new(NULL, NULL);

    void *padded = g_hash_table_lookup(padded_tables, table);

    if (padded == NULL) {
        padded = memcpy(g_malloc0(size), table, stated_size);
        g_hash_table_insert(padded_tables, (void *)table, padded);
    }
    pthread_mutex_unlock(&tables_lock);
    return padded;
}

static const OrcaPlugin *exported_table(const char *path, GError **error)
{
    /* A bare name would send the loader through the system's library path. */
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    void *symbol = NULL;

    if (!g_file_test(absolute, G_FILE_TEST_IS_REGULAR)) {
        spyhop_bad_input(error, "%s: no such library; check the path, or build it first", path);
        return NULL;
    }

    GModule *module = g_module_open(absolute, G_MODULE_BIND_LOCAL);

    if (module == NULL) {
        spyhop_bad_input(error,
                         "%s: cannot be loaded (%s); build it for this machine with "
                         "'cc -shared -fPIC', and link every library that it uses",
                         path, g_module_error());
        return NULL;
    }
    if (!g_module_symbol(module, "orca_plugin", &symbol) || symbol == NULL) {
        g_module_close(module);
        spyhop_bad_input(error,
                         "%s: exports no 'orca_plugin'; end its source with ORCA_POLICY() or "
                         "ORCA_OPERATORS()",
                         path);
        return NULL;
    }
    g_module_make_resident(module);
    return symbol;
}

static const OrcaOperatorKind *const *padded_kinds(const char *path, const OrcaPlugin *plugin,
                                                   GError **error)
{
    g_autoptr(GPtrArray) kinds = g_ptr_array_new();

    for (size_t i = 0; plugin->operators != NULL && plugin->operators[i] != NULL; i++) {
        const OrcaOperatorKind *kind =
            plugins_pad(plugin->operators[i], MIN_KIND_SIZE, sizeof(OrcaOperatorKind));

        if (kind == NULL || kind->name == NULL || kind->name[0] == '\0') {
            spyhop_bad_input(error,
                             "%s: operator %zu has no size or no name; begin its table with "
                             ".size = sizeof(OrcaOperatorKind) and .name",
                             path, i + 1);
            return NULL;
        }
        g_ptr_array_add(kinds, (void *)kind);
    }
    g_ptr_array_add(kinds, NULL);
    return (const OrcaOperatorKind *const *)g_ptr_array_free(g_steal_pointer(&kinds), FALSE);
}

static OrcaPlugin *checked_copy(const char *path, const OrcaPlugin *exported, GError **error)
{
    const OrcaPlugin *padded = plugins_pad(exported, offsetof(OrcaPlugin, policy), sizeof *padded);

    if (padded == NULL || padded->abi != ORCA_ABI) {
        spyhop_bad_input(error,
                         "%s: built for plugin ABI %u, but this is ABI %d; rebuild it against "
                         "this version's headers",
                         path, padded != NULL ? padded->abi : 0, ORCA_ABI);
        return NULL;
    }

    OrcaPlugin copy = {sizeof copy, ORCA_ABI, padded->policy, padded_kinds(path, padded, error)};

    return copy.operators != NULL ? g_memdup2(&copy, sizeof copy) : NULL;
}

const OrcaPlugin *plugins_open(const char *path, GError **error)
{
    const OrcaPlugin *exported = exported_table(path, error);

    if (exported == NULL)
        return NULL;

    pthread_mutex_lock(&plugins_lock);
    if (open_plugins == NULL)
        open_plugins = g_hash_table_new(NULL, NULL);

    OrcaPlugin *plugin = g_hash_table_lookup(open_plugins, exported);

    if (plugin == NULL) {
        plugin = checked_copy(path, exported, error);
        g_hash_table_insert(open_plugins, (void *)exported, plugin);
    }
    pthread_mutex_unlock(&plugins_lock);
    return plugin;
}

/* ---- Kinds ---- */

static void put_kind(PluginKinds *kinds, const OrcaOperatorKind *kind)
{
    for (guint i = 0; i < kinds->list->len; i++) {
        if (g_str_equal(g_array_index(kinds->list, const OrcaOperatorKind *, i)->name,
                        kind->name)) {
            g_array_index(kinds->list, const OrcaOperatorKind *, i) = kind;
            return;
        }
    }
    g_array_append_vals(kinds->list, &kind, 1);
}

PluginKinds *plugin_kinds_new(GError **error)
{
    g_auto(GStrv) paths = plugins_shipped("operators");
    g_autoptr(PluginKinds) kinds = g_new0(PluginKinds, 1);

    kinds->list = g_array_new(TRUE, TRUE, sizeof(const OrcaOperatorKind *));
    kinds->user_paths = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);

    if (paths[0] == NULL) {
        g_autofree char *folder = plugins_folder("operators");

        spyhop_bad_input(error, "%s: Spyhop's operators are missing; build or install it again",
                         folder);
        return NULL;
    }
    for (char **path = paths; *path != NULL; path++) {
        const OrcaPlugin *plugin = plugins_open(*path, error);

        if (plugin == NULL)
            return NULL;
        for (size_t i = 0; plugin->operators[i] != NULL; i++)
            put_kind(kinds, plugin->operators[i]);
    }
    return g_steal_pointer(&kinds);
}

void plugin_kinds_free(PluginKinds *kinds)
{
    if (kinds == NULL)
        return;
    g_array_unref(kinds->list);
    g_hash_table_unref(kinds->user_paths);
    g_free(kinds);
}

gboolean plugin_kinds_load(PluginKinds *kinds, const char *path, GError **error)
{
    const OrcaPlugin *plugin = plugins_open(path, error);

    if (plugin == NULL)
        return FALSE;
    if (plugin->operators[0] == NULL) {
        return spyhop_bad_input(error, "%s: has no operators; list them with ORCA_OPERATORS()",
                                path);
    }
    for (size_t i = 0; plugin->operators[i] != NULL; i++) {
        const OrcaOperatorKind *kind = plugin->operators[i];
        const char *other = g_hash_table_lookup(kinds->user_paths, kind->name);

        if (other != NULL && plugin_kinds_find(kinds, kind->name) != kind) {
            return spyhop_bad_input(error, "%s: '%s' is also defined by %s; rename one of them",
                                    path, kind->name, other);
        }
        g_hash_table_insert(kinds->user_paths, (void *)kind->name, g_strdup(path));
        put_kind(kinds, kind);
    }
    return TRUE;
}

const OrcaOperatorKind *plugin_kinds_find(const PluginKinds *kinds, const char *name)
{
    for (const OrcaOperatorKind *const *kind = plugin_kinds_list(kinds); *kind != NULL; kind++)
        if (g_str_equal((*kind)->name, name))
            return *kind;
    return NULL;
}

const OrcaOperatorKind *const *plugin_kinds_list(const PluginKinds *kinds)
{
    return (const OrcaOperatorKind *const *)(void *)kinds->list->data;
}
