/* Finds a Flink distribution, and builds the job that runs scenarios against it. */
#include <glib/gstdio.h>

#include "base/order.h"
#include "connect/flink/state.h"
#include "plugins/plugins.h"
#include "runtime/process/scratch.h"

static GPtrArray *list_files(const char *folder, const char *pattern)
{
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);

    for (const char *name; listing != NULL && (name = g_dir_read_name(listing)) != NULL;) {
        if (g_pattern_match_simple(pattern, name))
            g_ptr_array_add(paths, g_build_filename(folder, name, NULL));
    }
    g_ptr_array_sort(paths, compare_texts);
    return paths;
}

static char *find_dist_jar(const char *home)
{
    g_autofree char *lib = g_build_filename(home, "lib", NULL);
    g_autoptr(GPtrArray) jars = list_files(lib, "flink-dist*.jar");

    return jars->len > 0 ? g_strdup(jars->pdata[0]) : NULL;
}

char *flink_find_home(GError **error)
{
    const char *home = g_getenv("FLINK_HOME");
    g_autofree char *dist_jar = home != NULL ? find_dist_jar(home) : NULL;
    g_autofree char *java = g_find_program_in_path("java");

    if (dist_jar == NULL)
        spyhop_bad_input(error,
                         "FLINK_HOME: %s; set it to the folder of a Flink 2 distribution, such as "
                         "the one that scripts/install-flink prints",
                         home != NULL ? "it has no lib/flink-dist*.jar" : "it is not set");
    else if (java == NULL)
        spyhop_bad_input(error, "java: it is not on the PATH; install a JDK, 17 or later");
    else
        return g_canonicalize_filename(home, NULL);
    return NULL;
}

static gboolean run_tool(const char *const *argv, GError **error)
{
    g_autoptr(GSubprocess) tool = g_subprocess_newv(argv, G_SUBPROCESS_FLAGS_STDOUT_SILENCE, NULL);

    if (tool == NULL)
        return spyhop_bad_input(error, "%s: it is not on the PATH; install a JDK, 17 or later",
                                argv[0]);
    return g_subprocess_wait_check(tool, NULL, NULL) ||
           spyhop_bad_input(error,
                            "%s: the job for scenarios did not build; use Flink 2 and a "
                            "JDK of 17 or later",
                            argv[0]);
}

/* Renamed into place, so that two processes can build it at once. */
static gboolean build(const char *dist_jar, const GPtrArray *sources, const char *jar,
                      const char *classes, GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_autofree char *folder = g_path_get_dirname(jar);
    g_autofree char *unique = g_uuid_string_random();
    g_autofree char *partial = g_strjoin(".", jar, unique, NULL);

    g_strv_builder_add_many(builder, "javac", "-J-XX:TieredStopAtLevel=1", "--release", "17",
                            "-nowarn", "-proc:none", "-cp", dist_jar, "-d", classes, NULL);
    for (guint i = 0; i < sources->len; i++)
        g_strv_builder_add(builder, sources->pdata[i]);

    g_auto(GStrv) javac = g_strv_builder_end(builder);
    if (g_mkdir_with_parents(folder, 0700) != 0)
        return spyhop_bad_input(error, "%s: %s; set XDG_CACHE_HOME to a folder of yours", folder,
                                g_strerror(errno));
    return run_tool((const char *const *)javac, error) &&
           run_tool((const char *[]){"jar", "cf", partial, "-C", classes, "spyhop", NULL}, error) &&
           (g_rename(partial, jar) == 0 ||
            spyhop_bad_input(error, "%s: %s; free some space", jar, g_strerror(errno)));
}

char *flink_build_job(const char *home, GError **error)
{
    g_autofree char *dist_jar = find_dist_jar(home);
    g_autofree char *folder = plugins_data_path("connect/flink/job");
    g_autoptr(GPtrArray) sources = list_files(folder, "*.java");
    g_autoptr(GChecksum) hash = g_checksum_new(G_CHECKSUM_SHA256);

    g_checksum_update(hash, (const guchar *)dist_jar, -1);
    for (guint i = 0; i < sources->len; i++) {
        g_autofree char *text = NULL;

        if (g_file_get_contents(sources->pdata[i], &text, NULL, NULL))
            g_checksum_update(hash, (const guchar *)text, -1);
    }

    g_autofree char *jar = g_strdup_printf("%s/spyhop/jobs/%.16s.jar", g_get_user_cache_dir(),
                                           g_checksum_get_string(hash));
    if (g_file_test(jar, G_FILE_TEST_IS_REGULAR))
        return g_steal_pointer(&jar);

    Scratch *classes = scratch_new("javac", error);
    gboolean built = classes != NULL && build(dist_jar, sources, jar, classes->path, error);
    g_clear_pointer(&classes, scratch_free);
    return built ? g_steal_pointer(&jar) : NULL;
}
