/* Sorts runs by what they faced, and names the policies that faced it. */
#include "analysis/contest.h"

#include <json-glib/json-glib.h>

#define ORCHESTRATOR "\\s*<orchestrator\\b[^>]*?(/>|>.*?</orchestrator>)"
#define SEED " seed=\"[0-9]+\""

typedef struct {
    const Run *newest;
    GHashTable *names;   /* a candidate's identity to its name */
    JsonObject *entries; /* as ranking_of_runs() takes them */
} Field;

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
static void enter(Field *field, Store *store, const Run *run)
{
    g_autofree char *identity = key_of(store, run, SEED, TRUE);
    g_autofree char *id = g_strdup_printf("%" G_GINT64_FORMAT, run->id);

    if (!g_hash_table_contains(field->names, identity)) {
        g_autofree char *typed = g_strchomp(g_strjoin(" ", run->policy, run->params, NULL));
        g_autofree char *name = g_utf8_make_valid(typed, -1);
        gboolean taken = g_hash_table_find(field->names, has_name, name) != NULL;

        g_hash_table_insert(field->names, g_strdup(identity),
                            taken ? g_strdup_printf("%s (as in run %s)", name, id)
                                  : g_strdup(name));
    }
    json_object_set_string_member(field->entries, id, g_hash_table_lookup(field->names, identity));
    field->newest = run;
}

static Field *field_new(void)
{
    Field *field = g_new0(Field, 1);

    field->names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    field->entries = json_object_new();
    return field;
}

static void field_free(gpointer data)
{
    Field *field = data;

    g_hash_table_unref(field->names);
    json_object_unref(field->entries);
    g_free(field);
}

static void clear_contest(gpointer data)
{
    ranking_free(((Contest *)data)->ranking);
}

GArray *contests_find(Store *store, const GPtrArray *runs)
{
    g_autoptr(GPtrArray) fields = g_ptr_array_new_with_free_func(field_free);
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GArray *contests = g_array_new(FALSE, FALSE, sizeof(Contest));

    for (guint i = 0; i < runs->len; i++) {
        if (!run_is_complete(runs->pdata[i]))
            continue;
        g_autofree char *key = key_of(store, runs->pdata[i], ORCHESTRATOR "|" SEED, FALSE);
        if (!g_hash_table_contains(by_key, key)) {
            g_ptr_array_add(fields, field_new());
            g_hash_table_insert(by_key, g_strdup(key), fields->pdata[fields->len - 1]);
        }
        enter(g_hash_table_lookup(by_key, key), store, runs->pdata[i]);
    }

    g_array_set_clear_func(contests, clear_contest);
    for (guint i = 0; i < fields->len; i++) {
        const Field *field = fields->pdata[i];
        if (g_hash_table_size(field->names) < 2)
            continue;
        g_autoptr(JsonNode) entries = json_node_init_object(json_node_alloc(), field->entries);
        g_autofree char *text = json_to_string(entries, FALSE);
        Contest contest = {field->newest, ranking_of_runs(store, text)};
        g_array_append_val(contests, contest);
    }
    return contests;
}
