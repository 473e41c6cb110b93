/* Reads a FlinkDeployment, or Flink's own configuration, as params of `flink-autoscaler`. */
#include <math.h>

#include "base/quantity.h"
#include "scenarios/manifest/fields.h"
#include "scenarios/manifest/flink_options.h"

/* Flink's other keys that bear on when and how a job is rescaled. */
static const char unmodelled_keys[] =
    "^\\.(jobmanager\\.scheduler|jobmanager\\.adaptive-scheduler\\.|scheduler-mode|slotmanager\\."
    "|pipeline\\.jobvertex-parallelism-overrides|execution\\.checkpointing\\.interval"
    "|kubernetes\\.operator\\.job\\.upgrade\\.inplace-scaling)";

static const Field spec_fields[] = {
    {"image", NULL, FIELD_IGNORED},
    {"imagePullPolicy", NULL, FIELD_IGNORED},
    {"serviceAccount", NULL, FIELD_IGNORED},
    {"flinkVersion", NULL, FIELD_IGNORED},
    {"ingress", NULL, FIELD_IGNORED},
    {"podTemplate", NULL, FIELD_IGNORED},
    {"jobManager", NULL, FIELD_IGNORED},
    {"logConfiguration", NULL, FIELD_IGNORED},
    {"mode", NULL, FIELD_IGNORED},
    {"restartNonce", NULL, FIELD_IGNORED},
    {"job", NULL, FIELD_IGNORED},
    {"taskManager.podTemplate", NULL, FIELD_IGNORED},
    {"taskManager.resource.memory", NULL, FIELD_IGNORED},
    {"taskManager.resource.ephemeralStorage", NULL, FIELD_IGNORED},
    {0},
};

/* A setting, whose keys may be nested or have dots. */
typedef struct {
    char *key; /* with a dot before each part */
    YamlNode *value;
} Entry;

static void entry_clear(void *data)
{
    g_free(((Entry *)data)->key);
}

static void add_entries(GArray *entries, YamlNode *node, const char *key)
{
    gboolean is_leaf = node->kind == YAML_TREE_SCALAR ||
                       (node->kind == YAML_TREE_LIST && strstr(key, "." FLINK_PREFIX) != NULL);

    if (is_leaf) {
        Entry entry = {g_strdup(key), node};
        g_array_append_val(entries, entry);
        return;
    }
    FOR_EACH (YamlNode, child, node->children) {
        g_autofree char *longer = g_strjoin(".", key, child->key, NULL);
        add_entries(entries, child, longer);
    }
}

static GArray *list_entries(YamlNode *configuration)
{
    GArray *entries = g_array_new(FALSE, FALSE, sizeof(Entry));

    g_array_set_clear_func(entries, entry_clear);
    if (configuration != NULL)
        add_entries(entries, configuration, "");
    return entries;
}

/* Flink takes a YAML list, its text, or items with semicolons. */
static char *join_list(const YamlNode *value, const char *path)
{
    gboolean is_text_of_list = value->text != NULL && *value->text == '[';
    g_autoptr(YamlNode) parsed = is_text_of_list ? yaml_tree_parse(value->text, path, NULL) : NULL;
    const YamlNode *list = parsed != NULL ? parsed->children->pdata[0] : value;
    GString *joined = g_string_new(list->text);

    FOR_EACH (const YamlNode, item, list->children)
        g_string_append_printf(joined, "%s%s", joined->len > 0 ? ";" : "",
                               item->text != NULL ? item->text : "?");
    return g_string_free(joined, FALSE);
}

static void set_option(Reader *reader, const FlinkOption *option, const YamlNode *value)
{
    g_autofree char *text = NULL;
    int64_t ns = 0;

    /* The present name would win over the user's older one. */
    if (option->older_name != NULL && reader_given(reader, option->older_name) != NULL)
        return;
    if (option->type == FLINK_OPTION_LIST)
        text = join_list(value, reader->manifest->path);
    else if (value->text == NULL)
        reader_refuse(reader, value, FLINK_PREFIX "%s is a list; give it one value", option->name);
    else if (option->type != FLINK_OPTION_DURATION)
        text = g_strstrip(g_strdup(value->text));
    else if (flink_parse_duration(value->text, &ns))
        text = quantity_format_duration(ns);
    else
        reader_refuse(reader, value, "'%s' is no duration to Flink; write it like 5 min",
                      value->text);
    if (text != NULL)
        reader_set(reader, value, "", option->name, text);
}

/* Flink looks at an older name only if the present one is not set, whatever their order. Returns
 * whether there were any keys. */
static gboolean read_options(Reader *reader, const GArray *entries)
{
    int release = flink_release(reader_given(reader, "version"));
    g_autoptr(GHashTable) ranks = g_hash_table_new(NULL, NULL);
    gboolean found = FALSE;

    reader->manifest->release = release;
    FOR_EACH_VALUE (const Entry, entry, entries) {
        const char *name = strstr(entry->key, "." FLINK_PREFIX);
        if (name == NULL)
            continue;
        name += strlen("." FLINK_PREFIX);
        found = TRUE;

        const FlinkOption *option = flink_option(name);
        gboolean is_present = option != NULL && g_str_equal(name, option->name);
        int rank =
            1 + is_present + 2 * (strstr(entry->key, FLINK_OLDER_PREFIX FLINK_PREFIX) == NULL);
        if (option == NULL || (is_present && release < option->since)) {
            reader_warn(reader, entry->value,
                        "release 1.%d of the autoscaler has no " FLINK_PREFIX
                        "%s, so it is ignored",
                        release, name);
        } else if (option->type == FLINK_OPTION_UNMODELLED) {
            reader_warn(reader, entry->value, FLINK_PREFIX "%s is not modelled, and is ignored",
                        name);
        } else if (option->type != FLINK_OPTION_UNRELATED &&
                   rank >= GPOINTER_TO_INT(g_hash_table_lookup(ranks, option))) {
            g_hash_table_insert(ranks, (void *)option, GINT_TO_POINTER(rank));
            set_option(reader, option, entry->value);
        }
    }
    return found;
}

void read_flink_keys(Reader *reader, YamlNode *documents)
{
    gboolean found = FALSE;

    FOR_EACH (YamlNode, document, documents->children) {
        g_autoptr(GArray) entries = list_entries(document);

        if (!read_options(reader, entries))
            continue;
        if (found)
            reader_refuse(reader, document,
                          "a second YAML document has " FLINK_PREFIX "* keys; give only that of "
                          "the job");
        found = TRUE;
    }
    if (!found)
        reader_refuse(reader, documents,
                      "it has no " FLINK_PREFIX "* key; give Flink's config.yaml, or a "
                      "FlinkDeployment");
    if (manifest_param(reader->manifest, "enabled") == NULL)
        reader_warn(reader, documents,
                    FLINK_PREFIX "enabled is not set, which is off in Flink but on in the model");
}

static const YamlNode *find_entry(const GArray *entries, const char *key)
{
    const YamlNode *value = NULL;

    FOR_EACH_VALUE (const Entry, entry, entries) {
        if (*entry->key == '.' && g_str_equal(entry->key + 1, key))
            value = entry->value;
    }
    return value;
}

static void read_sizes(Reader *reader, YamlNode *spec, const GArray *entries)
{
    Manifest *manifest = reader->manifest;
    const YamlNode *cpu = reader_find(reader, spec, "taskManager.resource.cpu", YAML_TREE_SCALAR);
    const YamlNode *max_parallelism = find_entry(entries, "pipeline.max-parallelism");
    uint32_t task_managers =
        reader_count(reader, reader_find(reader, spec, "taskManager.replicas", YAML_TREE_SCALAR));
    double cores = reader_quantity(reader, cpu);

    if (max_parallelism != NULL && !g_str_equal(max_parallelism->text, "-1"))
        manifest->max_parallelism = reader_count(reader, max_parallelism);
    manifest->slots = reader_count(reader, find_entry(entries, "taskmanager.numberOfTaskSlots"));
    manifest->cores = (uint32_t)fmin(ceil(cores), G_MAXINT32);
    if (cores != ceil(cores))
        reader_warn(reader, cpu, "a host has whole cores, so a TaskManager's %s is taken as %u",
                    cpu->text, manifest->cores);

    manifest->replicas =
        reader_count(reader, reader_find(reader, spec, "job.parallelism", YAML_TREE_SCALAR));
    if (manifest->replicas == 0)
        manifest->replicas = reader_count(reader, find_entry(entries, "parallelism.default"));
    if (task_managers > 0)
        manifest->replicas =
            (uint32_t)fmin((double)task_managers * MAX(manifest->slots, 1), G_MAXINT32);
}

void read_flink_deployment(Reader *reader, YamlNode *object)
{
    YamlNode *spec = reader_require(reader, object, "spec", YAML_TREE_MAPPING);
    YamlNode *configuration = reader_find(reader, spec, "flinkConfiguration", YAML_TREE_MAPPING);
    g_autoptr(GArray) entries = list_entries(configuration);

    reader_take(reader, spec, spec_fields, "");
    reader_skip(configuration);
    read_options(reader, entries);
    read_sizes(reader, spec, entries);
    if (g_ascii_strcasecmp(yaml_tree_text(spec, "job.state"), "suspended") == 0)
        reader_warn(reader, reader_find(reader, spec, "job.state", YAML_TREE_SCALAR),
                    "the job is suspended, but is run all the same");
    FOR_EACH_VALUE (const Entry, entry, entries) {
        if (g_regex_match_simple(unmodelled_keys, entry->key, 0, 0))
            reader_warn(reader, entry->value,
                        "%s is ignored; the scenario says how the job starts, restarts and "
                        "checkpoints",
                        entry->key + 1);
    }
    if (manifest_param(reader->manifest, "enabled") == NULL) {
        reader_set(reader, object, "", "enabled", "false");
        if (reader_given(reader, "enabled") == NULL)
            reader_warn(reader, object,
                        FLINK_PREFIX "enabled is not set, so nothing is rescaled; to try the "
                                     "autoscaler, give --param enabled=true");
    }
}
