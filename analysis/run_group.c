/* Groups runs by their scenario and inputs, and names the policies in each group. */
#include "analysis/run_group.h"

#include <json-glib/json-glib.h>

#include "base/each.h"
#include "base/owned.h"

#define ORCHESTRATOR "\\s*<orchestrator\\b[^>]*?(/>|>.*?</orchestrator>)"
#define SEED " seed=\"[0-9]+\""

typedef struct {
    GPtrArray *runs;
    GHashTable *names;   /* a candidate's identity to its name */
    JsonObject *entries; /* as ranking_of_runs() takes them */
} Members;

static char *without(const char *pattern, const char *text)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_DOTALL, 0, NULL);

    return g_regex_replace_literal(regex, text, -1, 0, "", 0, NULL);
}

/* The scenario without `pattern`, and the files that it read. */
static char *key_of(Store *store, const Run *run, const char *pattern, gboolean of_policies)
{
    g_autofree char *xml = without(pattern, run->resolved);
    g_autoptr(Query) hashes =
        store_query(store, "input_hashes", CELLS(cell_int(run->id), cell_int(of_policies)));

    return g_strdup_printf("%s\n%g\n%s\n%s", run->world, run->speed, xml,
                           query_next(hashes) ? query_text(hashes, 0) : "");
}

static gboolean has_name(G_GNUC_UNUSED gpointer identity, gpointer name, gpointer wanted)
{
    return g_str_equal(name, wanted);
}

/* A policy file that was edited between two runs is two candidates. */
static void add_member(Members *members, Store *store, const Run *run)
{
    g_autofree char *identity = key_of(store, run, SEED, TRUE);
    g_autofree char *id = g_strdup_printf("%" G_GINT64_FORMAT, run->id);

    if (!g_hash_table_contains(members->names, identity)) {
        g_autofree char *typed = g_strchomp(g_strjoin(" ", run->policy, run->params, NULL));
        g_autofree char *name = g_utf8_make_valid(typed, -1);
        gboolean taken = g_hash_table_find(members->names, has_name, name) != NULL;

        g_hash_table_insert(members->names, g_strdup(identity),
                            taken ? g_strdup_printf("%s (as in run %s)", name, id)
                                  : g_strdup(name));
    }
    json_object_set_string_member(members->entries, id,
                                  g_hash_table_lookup(members->names, identity));
    g_ptr_array_add(members->runs, (void *)run);
}

static Members *members_new(void)
{
    Members *members = g_new0(Members, 1);

    members->names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    members->entries = json_object_new();
    members->runs = g_ptr_array_new();
    return members;
}

static void members_free(gpointer data)
{
    Members *members = data;

    g_hash_table_unref(members->names);
    json_object_unref(members->entries);
    g_ptr_array_unref(members->runs);
    g_free(members);
}

static void clear_group(gpointer data)
{
    ranking_free(((RunGroup *)data)->ranking);
    g_ptr_array_unref(((RunGroup *)data)->runs);
}

GArray *run_groups_find(Store *store, const GPtrArray *runs)
{
    g_autoptr(GPtrArray) all_members = g_ptr_array_new_with_free_func(members_free);
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GArray *groups = ARRAY_OF(RunGroup, clear_group);

    for (guint i = 0; i < runs->len; i++) {
        if (!run_is_complete(runs->pdata[i]))
            continue;
        g_autofree char *key = key_of(store, runs->pdata[i], ORCHESTRATOR "|" SEED, FALSE);
        if (!g_hash_table_contains(by_key, key)) {
            g_ptr_array_add(all_members, members_new());
            g_hash_table_insert(by_key, g_strdup(key), all_members->pdata[all_members->len - 1]);
        }
        add_member(g_hash_table_lookup(by_key, key), store, runs->pdata[i]);
    }

    FOR_EACH (const Members, members, all_members) {
        if (g_hash_table_size(members->names) < 2)
            continue;
        g_autoptr(JsonNode) entries = json_node_init_object(json_node_alloc(), members->entries);
        g_autofree char *text = json_to_string(entries, FALSE);
        RunGroup group = {g_ptr_array_ref(members->runs), ranking_of_runs(store, text)};
        g_array_append_val(groups, group);
    }
    return groups;
}
