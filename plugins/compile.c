/* Runs the C compiler, and keeps its output under the hash of the preprocessed source, which
 * covers every header too. */
#include "plugins/compile.h"

#include <errno.h>
#include <gio/gio.h>
#include <glib/gstdio.h>

#include "base/error.h"
#include "plugins/plugins.h"

static const char *const flags[] = {"-std=gnu11",
                                    "-O2",
                                    "-g",
                                    "-Wall",
                                    "-ffp-contract=off",
                                    "-fPIC",
                                    "-fvisibility=hidden",
                                    "-Werror=implicit-function-declaration",
                                    NULL};

/* Returns what the compiler printed on standard output. Its warnings go to ours. */
static GBytes *run_compiler(const char *source, const char *const *more, GError **error)
{
    const char *compiler = g_getenv("CC") != NULL ? g_getenv("CC") : "cc";
    g_autofree char *headers = plugins_header_folder();
    g_autofree char *absolute = g_canonicalize_filename(source, NULL);
    g_auto(GStrv) command = NULL;

    if (!g_shell_parse_argv(compiler, NULL, &command, NULL)) {
        spyhop_bad_input(error, "%s: CC is '%s'; set it to a C compiler", source, compiler);
        return NULL;
    }

    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)command);
    g_strv_builder_addv(builder, (const char **)flags);
    g_strv_builder_add_many(builder, "-I", headers, absolute, NULL);
    g_strv_builder_addv(builder, (const char **)more);

    g_auto(GStrv) argv = g_strv_builder_end(builder);
    g_autoptr(GBytes) output = NULL;
    g_autoptr(GSubprocess) process =
        g_subprocess_newv((const char *const *)argv, G_SUBPROCESS_FLAGS_STDOUT_PIPE, NULL);
    if (process == NULL || !g_subprocess_communicate(process, NULL, NULL, &output, NULL, NULL))
        spyhop_bad_input(error, "%s: cannot run '%s'; install a C compiler, or name one in CC",
                         source, compiler);
    else if (!g_subprocess_get_successful(process))
        spyhop_bad_input(error, "%s: does not compile; fix the errors above", source);
    else
        return g_steal_pointer(&output);
    return NULL;
}

/* Renamed into place, so that two processes can compile the same file at once. */
static gboolean build(const char *source, const char *library, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(library);
    g_autofree char *unique = g_uuid_string_random();
    g_autofree char *partial = g_strjoin(".", library, unique, NULL);

    if (g_mkdir_with_parents(folder, 0700) == 0) {
        g_autoptr(GBytes) output =
            run_compiler(source, (const char *[]){"-shared", "-o", partial, "-lm", NULL}, error);
        if (output == NULL || g_rename(partial, library) == 0)
            return output != NULL;
    }
    return spyhop_bad_input(error,
                            "%s: cannot write to %s: %s; set XDG_CACHE_HOME to a folder of "
                            "yours",
                            source, folder, g_strerror(errno));
}

static GHashTable *remembered; /* a source to its library */

void compile_once_only(void)
{
    remembered = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

char *compile_plugin(const char *source, GError **error)
{
    if (remembered != NULL && g_hash_table_contains(remembered, source))
        return g_strdup(g_hash_table_lookup(remembered, source));

    g_autoptr(GBytes) expanded = run_compiler(source, (const char *[]){"-E", "-w", NULL}, error);

    if (expanded == NULL)
        return NULL;

    g_autofree char *hash = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, expanded);
    g_autofree char *library =
        g_strdup_printf("%s/spyhop/plugins/%s.so", g_get_user_cache_dir(), hash);
    if (!g_file_test(library, G_FILE_TEST_IS_REGULAR) && !build(source, library, error))
        return NULL;
    if (remembered != NULL)
        g_hash_table_insert(remembered, g_strdup(source), g_strdup(library));
    return g_steal_pointer(&library);
}
