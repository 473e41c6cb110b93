/* Finds, reads and keeps track of the files that a scenario depends on. */
#include "base/each.h"
#include "base/error.h"
#include "base/file.h"
#include "base/format.h"
#include "base/quantity.h"
#include "scenarios/loader/document.h"
#include "scenarios/loader/loading.h"
#include "traces/durations.h"

enum {
    MAX_FILES = 10000,
    MAX_MIB_READ = 128,
};

char *loading_path(const OrcaNode *node, const char *attribute, const char *name)
{
    const OrcaAttribute *found = orca_node_find(node, attribute);
    g_autofree char *folder = g_path_get_dirname(found->file != NULL ? found->file : node->file);

    if (name == NULL)
        name = found->value;
    if (g_path_is_absolute(name) || strcmp(folder, ".") == 0)
        return g_strdup(name);
    return g_build_filename(folder, name, NULL);
}

char *loading_absolute_path(const OrcaNode *node, const char *attribute, const char *name)
{
    g_autofree char *path = loading_path(node, attribute, name);

    return g_canonicalize_filename(path, NULL);
}

void loading_note_file(Loading *loading, const char *role, const char *name, const char *path,
                       const char *hash)
{
    GArray *files = loading->scenario->files;
    g_autofree char *absolute = *path != '\0' ? g_canonicalize_filename(path, NULL) : g_strdup("");

    for (guint i = 0; name == NULL && i < files->len; i++) {
        if (strcmp(g_array_index(files, ScenarioFile, i).path, absolute) == 0)
            return;
    }

    g_autofree char *base = g_path_get_basename(path);
    ScenarioFile file = {g_intern_string(role), g_intern_string(name != NULL ? name : base),
                         g_intern_string(absolute), g_intern_string(hash)};
    g_array_append_val(files, file);
}

void loading_warn(Loading *loading, const OrcaNode *node, const char *format, ...)
{
    g_autofree char *place = orca_node_place(node, NULL);

    g_autofree char *message = FORMATTED(format);
    g_ptr_array_add(loading->scenario->warnings, g_strdup_printf("%s: %s", place, message));
}

static GBytes *read_bytes(Loading *loading, const char *path, const char *role, const char *place,
                          GError **error)
{
    g_autoptr(GBytes) bytes = document_read(path, error);

    if (bytes == NULL) {
        g_prefix_error(error, "%s: ", place);
        return NULL;
    }
    loading->bytes_read += g_bytes_get_size(bytes);
    if (++loading->files_read > MAX_FILES || loading->bytes_read >> 20 > MAX_MIB_READ) {
        spyhop_bad_input(error, "%s: the scenario reads over %d files or %d MiB; include fewer",
                         place, MAX_FILES, MAX_MIB_READ);
        return NULL;
    }

    g_autofree char *hash = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, bytes);
    loading_note_file(loading, role, NULL, path, hash);
    return g_steal_pointer(&bytes);
}

char *loading_read_text(Loading *loading, const char *path, const char *role, const OrcaNode *user,
                        const char *attribute, GError **error)
{
    g_autofree char *place = user != NULL ? orca_node_place(user, attribute) : g_strdup(path);
    g_autoptr(GBytes) bytes = read_bytes(loading, path, role, place, error);

    return bytes != NULL ? document_decode(bytes, path, error) : NULL;
}

gboolean loading_hash_file(Loading *loading, const char *path, const char *role,
                           const OrcaNode *user, GError **error)
{
    g_autofree char *hash = file_sha256(path);

    if (hash == NULL)
        return orca_node_error(user, error, "cannot read '%s'; check the path", path);
    loading_note_file(loading, role, NULL, path, hash);
    return TRUE;
}

static gboolean inline_samples(Loading *loading, OrcaNode *node, const char *attribute,
                               GError **error)
{
    const char *value = orca_node_get(node, attribute);
    const char *open = strchr(value, '(');

    if (g_ascii_strncasecmp(value, "empirical", strlen("empirical")) != 0 || open == NULL ||
        !g_str_has_suffix(value, ")"))
        return TRUE;

    g_autofree char *name = g_strstrip(g_strndup(open + 1, strlen(open) - 2));
    g_autofree char *whole_path = loading_path(node, attribute, name);
    char *column = g_file_test(whole_path, G_FILE_TEST_EXISTS) ? NULL : strrchr(name, ',');

    if (column != NULL)
        *column++ = '\0';

    g_autofree char *path = loading_path(node, attribute, g_strchomp(name));
    g_autofree char *place = orca_node_place(node, attribute);
    g_autoptr(GBytes) bytes = read_bytes(loading, path, "samples", place, error);
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) samples_ns =
        bytes != NULL ? durations_read(path, column, place, notes, error) : NULL;
    g_autoptr(GString) samples = g_string_new("samples(");

    if (samples_ns == NULL)
        return FALSE;
    FOR_EACH (const char, note, notes)
        loading_warn(loading, node, "%s: %s", path, note);
    for (guint i = 0; i < samples_ns->len; i++) {
        g_autofree char *sample = quantity_format_duration(g_array_index(samples_ns, int64_t, i));

        g_string_append_printf(samples, "%s%s", i > 0 ? "," : "", sample);
    }
    orca_node_set(node, attribute, g_string_append_c(samples, ')')->str);
    return TRUE;
}

static void make_absolute(OrcaNode *node, const char *attribute)
{
    const char *value = orca_node_get(node, attribute);

    if (value == NULL || *value == '\0' || strstr(value, "${") != NULL)
        return;

    g_autofree char *path = loading_absolute_path(node, attribute, NULL);
    orca_node_set(node, attribute, path);
}

static void resolve_file_params(const Loading *loading, OrcaNode *node)
{
    const char *name = orca_node_get(node, "kind");
    const OrcaOperatorKind *kind =
        name != NULL ? orca_catalog_kind(loading->scenario->setup->catalog, name) : NULL;

    for (const OrcaParam *param = kind != NULL ? kind->params : NULL;
         param != NULL && param->name != NULL; param++) {
        OrcaNode *child = orca_node_child(node, "param", param->name);

        if (param->type == ORCA_PARAM_FILE)
            make_absolute(node, param->name);
        if (param->type == ORCA_PARAM_FILE && child != NULL)
            make_absolute(child, "value");
    }
}

/* A command runs in the run's own folder, so what it takes from beside the scenario is marked by
 * "./" or "../". */
static gboolean resolve_command(OrcaNode *node, GError **error)
{
    g_autoptr(GString) line = g_string_new(NULL);
    g_auto(GStrv) words = NULL;

    if (orca_node_get(node, "run") == NULL)
        return TRUE;
    if (!g_shell_parse_argv(orca_node_get(node, "run"), NULL, &words, NULL))
        return orca_node_blame(node, "run", error,
                               "`run` is empty or has an open quote; give a program and arguments");

    for (guint i = 0; words[i] != NULL; i++) {
        gboolean beside = g_str_has_prefix(words[i], "./") || g_str_has_prefix(words[i], "../") ||
                          (i == 0 && strchr(words[i], '/') != NULL);
        g_autofree char *word =
            beside ? loading_absolute_path(node, "run", words[i]) : g_strdup(words[i]);
        g_autofree char *quoted = g_shell_quote(word);

        g_string_append_printf(line, "%s%s", i > 0 ? " " : "", quoted);
    }
    orca_node_set(node, "run", line->str);
    return TRUE;
}

gboolean loading_resolve_paths(Loading *loading, OrcaNode *node, GError **error)
{
    const char *policy = orca_node_get(node, "policy");

    if (orca_node_is(node, "rules"))
        return TRUE;
    if (orca_node_is(node, "trace") || orca_node_is(node, "failures") ||
        orca_node_is(node, "plugin"))
        make_absolute(node, "file");
    if (orca_node_is(node, "application"))
        make_absolute(node, "jar");
    if (orca_node_is(node, "orchestrator") && policy != NULL && orca_policy_is_file(policy))
        make_absolute(node, "policy");
    if (g_strv_contains((const char *const[]){"operator", "set", "source", "processor", NULL},
                        node->element))
        resolve_file_params(loading, node);
    if (orca_node_is(node, "command") && !resolve_command(node, error))
        return FALSE;

    for (guint i = 0; i < node->attributes->len; i++) {
        g_autofree char *name = g_strdup(orca_node_attribute(node, i)->name);

        if (!inline_samples(loading, node, name, error))
            return FALSE;
    }
    for (guint i = 0; i < node->children->len; i++) {
        if (!loading_resolve_paths(loading, node->children->pdata[i], error))
            return FALSE;
    }
    return TRUE;
}
