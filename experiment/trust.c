/* Finds what in a scenario needs trust, signs runs, and checks their signatures. */
#include "experiment/trust.h"

#include <glib/gstdio.h>
#include <unistd.h>

#include "base/each.h"

typedef struct {
    TrustNeed need;
    gboolean skips_options; /* what the user has just typed */
    GString *lines;
} Risks;

static void add_risk(Risks *risks, const char *what, const char *text)
{
    g_autofree char *escaped = g_strescape(text, "\"");

    g_string_append_printf(risks->lines, "\n  %s %s", what, escaped);
}

/* A param's value is not known yet, so it could be anything. */
static gboolean may_leave_folder(const char *path)
{
    return g_path_is_absolute(path) || strstr(path, "..") != NULL || strstr(path, "${") != NULL;
}

/* The shipped operators write only to their `file` and their `store`. */
static void find_writes(Risks *risks, const OrcaNode *node, gboolean reads_its_file)
{
    gboolean is_param = orca_node_is(node, "param") && orca_node_get(node, "value") != NULL;

    FOR_EACH_VALUE (const OrcaAttribute, attribute, node->attributes) {
        const char *name = is_param && g_str_equal(attribute->name, "value")
                               ? orca_node_get(node, "name")
                               : attribute->name;
        gboolean is_store = g_ascii_strcasecmp(name, "store") == 0;
        gboolean is_file = g_ascii_strcasecmp(name, "file") == 0 && !reads_its_file;
        gboolean is_sql =
            g_ascii_strcasecmp(name, "sql") == 0 || g_ascii_strcasecmp(name, "setup") == 0;

        if ((is_store || is_file) && may_leave_folder(attribute->value))
            add_risk(risks, "write to", attribute->value);
        if (is_sql && !orca_node_is(node, "expect") &&
            g_regex_match_simple("attach|vacuum|\\$\\{", attribute->value, G_REGEX_CASELESS, 0))
            add_risk(risks, "run SQL that can name other files:", attribute->value);
    }
}

static void find_risks(Risks *risks, const OrcaNode *node, gboolean reads_its_file)
{
    const OrcaAttribute *policy =
        orca_node_is(node, "orchestrator") ? orca_node_find(node, "policy") : NULL;
    const char *effect = orca_node_get(node, "effect");

    if (orca_node_is(node, "plugin"))
        add_risk(risks, "load the plugin", orca_node_get(node, "file"));
    if (risks->need >= TRUST_TO_REPLAY && policy != NULL && orca_policy_is_file(policy->value) &&
        !(risks->skips_options && policy->file != NULL && policy->line == 0))
        add_risk(risks, "load the policy", policy->value);
    if (risks->need == TRUST_TO_SIMULATE && orca_node_is(node, "command") &&
        orca_node_get(node, "run") != NULL && effect != NULL &&
        g_ascii_strcasecmp(effect, "declared") != 0)
        add_risk(risks, "run the command", orca_node_get(node, "run"));

    reads_its_file |=
        g_strv_contains(ORCA_TEXTS("trace", "failures", "plugin", "orchestrator"), node->element);
    if (orca_node_get(node, "kind") != NULL || orca_node_is(node, "application"))
        reads_its_file = g_strcmp0(orca_node_get(node, "kind"), "FileSource") == 0;
    if (risks->need == TRUST_TO_SIMULATE)
        find_writes(risks, node, reads_its_file);
    FOR_EACH (const OrcaNode, child, node->children)
        find_risks(risks, child, reads_its_file);
}

/* One a line, each after a line feed; "" if there are none. */
static char *list_risks(const OrcaNode *root, TrustNeed need, gboolean skips_options)
{
    Risks risks = {need, skips_options, g_string_new("")};

    find_risks(&risks, root, FALSE);
    return g_string_free(risks.lines, FALSE);
}

/* Of runs that start together, the first to link its key into place decides for all. */
static void make_key(const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *draft = g_strdup_printf("%s.%d", path, getpid());
    char key[32];

    if (g_mkdir_with_parents(folder, 0700) == 0 && getentropy(key, sizeof key) == 0 &&
        g_file_set_contents_full(draft, key, sizeof key, G_FILE_SET_CONTENTS_CONSISTENT, 0600,
                                 NULL)) {
        G_GNUC_UNUSED int linked = link(draft, path);
        g_unlink(draft);
    }
}

static char *sign(const char *scenario_path, const char *resolved, gboolean makes_key)
{
    g_autofree char *path = g_build_filename(g_get_user_state_dir(), "spyhop", "key", NULL);
    g_autofree char *signed_text =
        g_strdup_printf("%zu %s%s", strlen(scenario_path), scenario_path, resolved);
    g_autofree char *key = NULL;
    gsize size = 0;

    if (makes_key && !g_file_test(path, G_FILE_TEST_EXISTS))
        make_key(path);
    if (!g_file_get_contents(path, &key, &size, NULL) || size == 0)
        return NULL;
    return g_compute_hmac_for_string(G_CHECKSUM_SHA256, (const guchar *)key, size, signed_text, -1);
}

char *trust_sign(const Launch *launch)
{
    g_autofree char *risks = list_risks(launch->scenario->root, TRUST_TO_SIMULATE, FALSE);

    return *risks != '\0' ? sign(launch->path, launch->scenario->resolved, TRUE) : NULL;
}

/* An unsigned run is trusted if its scenario file exists here. A sender could name a file that
 * exists everywhere, so system files and paths that lead to the current folder do not count. */
static gboolean has_own_scenario(const Run *run)
{
    g_autofree char *path = g_canonicalize_filename(run->path, "/");
    g_autofree char *text = NULL;
    GStatBuf status;

    return g_str_equal(path, run->path) && !g_str_has_prefix(path, "/proc/") &&
           !g_str_has_prefix(path, "/dev/") && g_stat(path, &status) == 0 &&
           S_ISREG(status.st_mode) && (status.st_uid != 0 || getuid() == 0) &&
           g_file_get_contents(path, &text, NULL, NULL) &&
           g_regex_match_simple("<(\\w+:)?(scenario|orchestrator)\\b", text,
                                G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

static gboolean is_trusted(Store *store, const Run *run)
{
    g_autoptr(Query) input = store_query(store, "inputs", CELLS(cell_int(run->id)));

    while (query_next(input)) {
        if (g_strcmp0(query_text(input, 0), TRUST_ROLE) != 0)
            continue;

        g_autofree char *own = sign(run->path, run->resolved, FALSE);
        return own != NULL && g_strcmp0(own, query_text(input, 3)) == 0;
    }
    return has_own_scenario(run);
}

gboolean trust_check(const OrcaNode *root, void *data, GError **error)
{
    const TrustQuestion *question = data;
    g_autofree char *risks = list_risks(root, question->need, TRUE);

    if (question->need == TRUST_GIVEN || *risks == '\0' ||
        is_trusted(question->store, question->run))
        return TRUE;
    return run_refuse(question->store, question->run->id, error,
                      "is not known to be yours, and it would:%s\n"
                      "If you trust whoever made it, add --trust",
                      risks);
}
