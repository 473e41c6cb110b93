/* Finds compiled-in SQL by name. */
#include "analysis/sql.h"

#include <string.h>

#include "analysis/resources.h"
#include "base/error.h"

#define FOLDER "/analysis/sql/"
#define NAME_MARK "\n-- name: "

static GHashTable *files;
static GHashTable *statements;

static void index_statements(const char *text)
{
    for (const char *at = text; (at = strstr(at, NAME_MARK)) != NULL;) {
        at += strlen(NAME_MARK);
        size_t length = strcspn(at, "\n");
        ORCA_CHECK(g_hash_table_insert(statements, g_strndup(at, length), (char *)at + length));
    }
}

static gpointer load(G_GNUC_UNUSED gpointer data)
{
    GResource *resource = analysis_get_resource();
    g_auto(GStrv) names = g_resource_enumerate_children(resource, FOLDER, 0, NULL);

    files = g_hash_table_new(g_str_hash, g_str_equal);
    statements = g_hash_table_new(g_str_hash, g_str_equal);
    for (char **name = names; *name != NULL; name++) {
        g_autofree char *path = g_strconcat(FOLDER, *name, NULL);
        g_autoptr(GBytes) bytes = g_resource_lookup_data(resource, path, 0, NULL);
        char *text = g_strdup(g_bytes_get_data(bytes, NULL));
        g_hash_table_insert(files, g_strdup(*name), text);
        index_statements(text);
    }
    return NULL;
}

static const char *look_up(GHashTable *const *table, const char *name)
{
    static GOnce once = G_ONCE_INIT;
    g_once(&once, load, NULL);

    const char *text = g_hash_table_lookup(*table, name);
    ORCA_CHECK(text != NULL);
    return text;
}

const char *sql_file(const char *name)
{
    return look_up(&files, name);
}

const char *sql_statement(const char *name)
{
    return look_up(&statements, name);
}
