/* Finds what Spyhop ships beside the running program, and loads plugins.
 *
 * A library stays loaded until the process ends, so tables from here are never freed. Any thread
 * may call these. Errors are bad input and read "path: cause; fix". */
#pragma once

#include <glib.h>
#include <orca/operator.h>

/* Where the built modules of `part` ("operators", "policies") are. Free with g_free(). */
char *plugins_folder(const char *part);

/* A shipped file or folder, by its path in the source tree: "scenarios/failover.xml". An install
 * has it under share/spyhop. Free with g_free(). */
char *plugins_data_path(const char *relative);

/* The folder that holds orca/policy.h. Free with g_free(). */
char *plugins_header_folder(void);

/* The paths of the shipped "*.so" of `part`, sorted. Free with g_strfreev(). */
char **plugins_shipped(const char *part);

/* Loads a library and checks its ABI. `operators` is never NULL, and its tables have today's
 * size, with zeros for members that the library is too old to know. Give `policy` to
 * plugins_pad(). */
const OrcaPlugin *plugins_open(const char *path, GError **error);

/* For a table that begins with its size as a uint32_t: one of at least `size` bytes, padded with
 * zeros. NULL if the table states fewer than `least` bytes. */
const void *plugins_pad(const void *table, size_t least, size_t size);

/* The operator kinds that a scenario can name. */
typedef struct PluginKinds PluginKinds;

/* Begins with the shipped kinds. */
PluginKinds *plugin_kinds_new(GError **error);
void plugin_kinds_free(PluginKinds *kinds);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PluginKinds, plugin_kinds_free)

/* Adds those of a user's library. One named like a shipped kind replaces it. */
gboolean plugin_kinds_load(PluginKinds *kinds, const char *path, GError **error);

/* NULL if there is none. */
const OrcaOperatorKind *plugin_kinds_find(const PluginKinds *kinds, const char *name);

/* Ends with NULL, and is borrowed until the next load. */
const OrcaOperatorKind *const *plugin_kinds_list(const PluginKinds *kinds);
