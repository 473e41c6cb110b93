/* Reads and writes the settings of Flink's autoscaler. */
#include "connect/flink/keys.h"

#include <yaml.h>

#include "base/error.h"
#include "base/quantity.h"
#include "base/suggest.h"
#include "plugins/policy.h"
#include "scenarios/loader/document.h"

#define POLICY "flink-autoscaler"
#define PREFIX "job.autoscaler."

enum {
    MAX_DEPTH = 32,
};

/* From the longest, as they are tried when writing. Flink allows a plural `s` on the long names. */
static const struct {
    int64_t ns;
    const char *const *names;
} units[] = {
    {86400 * NS_PER_S, ORCA_TEXTS("d", "day", "days")},
    {3600 * NS_PER_S, ORCA_TEXTS("h", "hour", "hours")},
    {60 * NS_PER_S, ORCA_TEXTS("min", "m", "minute", "minutes")},
    {NS_PER_S, ORCA_TEXTS("s", "sec", "secs", "second", "seconds")},
    {1000000, ORCA_TEXTS("ms", "", "milli", "millis", "millisecond", "milliseconds")},
    {1000, ORCA_TEXTS("µs", "micro", "micros", "microsecond", "microseconds")},
    {1, ORCA_TEXTS("ns", "nano", "nanos", "nanosecond", "nanoseconds")},
};

gboolean flink_parse_duration(const char *text, int64_t *ns)
{
    g_autofree char *lower = g_strstrip(g_ascii_strdown(text, -1));
    char *unit = NULL;

    /* ISO 8601 without its two letters is our own form: P1DT2H is 1d2h. An M before the T
     * would be months, which Flink does not take. */
    if (*lower == 'p')
        return lower[strcspn(lower, "mt")] != 'm' &&
               quantity_parse_duration(g_strdelimit(lower, "pt", ' '), ns, NULL);

    guint64 count = g_ascii_strtoull(lower, &unit, 10);
    for (size_t i = 0; g_ascii_isdigit(*lower) && i < G_N_ELEMENTS(units); i++) {
        if (g_strv_contains(units[i].names, g_strchug(unit)) &&
            count < (guint64)(NEVER_NS / units[i].ns)) {
            *ns = (int64_t)count * units[i].ns;
            return TRUE;
        }
    }
    return FALSE;
}

static char *format_duration(int64_t ns)
{
    size_t i = 0;

    while (ns % units[i].ns != 0 || (ns == 0 && units[i].ns > NS_PER_S))
        i++;
    return g_strdup_printf("%" G_GINT64_FORMAT " %s", ns / units[i].ns, units[i].names[0]);
}

typedef struct {
    const char *path;
    const OrcaParam *declared;
    OrcaNode *orchestrator;
    GPtrArray *warnings;
    GHashTable *current; /* the params that were set by their present names */
    guint keys;
    guint earlier_keys; /* in the YAML documents before this one */
} Reading;

static void warn_of_unmodelled(Reading *reading, const char *name, long line)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    for (const OrcaParam *param = reading->declared; param->name != NULL; param++)
        g_ptr_array_add(names, (char *)param->name);
    g_ptr_array_add(names, NULL);

    const char *nearest = suggest_nearest(name, (const char *const *)names->pdata);
    g_ptr_array_add(reading->warnings,
                    g_strdup_printf("%s:%ld: " PREFIX "%s is not modelled, and is ignored%s%s",
                                    reading->path, line, name,
                                    nearest != NULL ? "; the nearest that is, is " : "",
                                    nearest != NULL ? nearest : ""));
}

static gboolean take_key(Reading *reading, const char *key, const char *value, long line,
                         GError **error)
{
    const char *name = strstr(key, "." PREFIX);
    if (name == NULL)
        return TRUE;
    if (reading->earlier_keys > 0)
        return spyhop_bad_input(error,
                                "%s:%ld: a second YAML document has " PREFIX "* keys; give "
                                "only that of the job",
                                reading->path, line);

    gboolean is_older = strstr(key, "." FLINK_OLDER_PREFIX PREFIX) != NULL;
    name += strlen("." PREFIX);
    if (g_str_equal(name, "scale-up.grace-period")) {
        name = "scale-down.interval"; /* Flink takes that as this one's older name */
        is_older = TRUE;
    }
    reading->keys++;

    const OrcaParam *param = orca_params_declared(reading->declared, name);
    int64_t ns = 0;
    if (param == NULL) {
        warn_of_unmodelled(reading, name, line);
        return TRUE;
    }

    /* Flink looks at an older name only if the present one is not set, whatever their order. */
    if (!is_older)
        g_hash_table_add(reading->current, (char *)param->name);
    else if (g_hash_table_contains(reading->current, param->name))
        return TRUE;
    if (param->type == ORCA_PARAM_DURATION && !flink_parse_duration(value, &ns))
        return spyhop_bad_input(error, "%s:%ld: '%s' is no duration to Flink; write it like 5 min",
                                reading->path, line, value);

    g_autofree char *text =
        param->type == ORCA_PARAM_DURATION ? quantity_format_duration(ns) : g_strdup(value);
    g_autofree char *setting = g_strjoin("=", name, text, NULL);
    g_autoptr(OrcaParams) checked =
        orca_params_new(reading->declared, ORCA_TEXTS(setting), "Flink's autoscaler", error);
    if (checked == NULL) {
        g_prefix_error(error, "%s:%ld: ", reading->path, line);
        return FALSE;
    }

    OrcaNode *node = orca_node_child(reading->orchestrator, "param", name);
    if (node == NULL)
        orca_node_append(reading->orchestrator, node = orca_node_new("param", reading->path, line));
    orca_node_set(node, "name", name);
    orca_node_set(node, "value", text);
    return TRUE;
}

/* Events rather than a document, so that aliases cannot multiply. */
typedef struct {
    size_t key_length; /* of the path up to this level */
    gboolean is_list;
    gboolean has_key;
} Level;

static gboolean take_event(Reading *reading, const yaml_event_t *event, GString *key,
                           GArray *levels, GError **error)
{
    Level *level = levels->len > 0 ? &g_array_index(levels, Level, levels->len - 1) : NULL;
    gboolean is_list = event->type == YAML_SEQUENCE_START_EVENT;
    gboolean opens = is_list || event->type == YAML_MAPPING_START_EVENT;
    gboolean is_scalar = event->type == YAML_SCALAR_EVENT;
    const char *text = is_scalar ? (const char *)event->data.scalar.value : "";
    long line = (long)event->start_mark.line + 1;

    if (event->type == YAML_MAPPING_END_EVENT || event->type == YAML_SEQUENCE_END_EVENT) {
        g_array_set_size(levels, levels->len - 1);
        return TRUE;
    }
    if (level != NULL && !level->is_list &&
        (opens || is_scalar || event->type == YAML_ALIAS_EVENT)) {
        level->has_key = !level->has_key;
        if (level->has_key)
            g_string_append_printf(g_string_truncate(key, level->key_length), ".%s", text);
        else if (event->type == YAML_ALIAS_EVENT && strstr(key->str, "." PREFIX) != NULL)
            return spyhop_bad_input(error, "%s:%ld: aliases are not followed; write the value out",
                                    reading->path, line);
        else if ((is_scalar || is_list) && !take_key(reading, key->str, text, line, error))
            return FALSE;
    }
    if (opens && levels->len == MAX_DEPTH)
        return spyhop_bad_input(error, "%s:%ld: it nests over %d deep; give Flink's settings",
                                reading->path, line, MAX_DEPTH);
    if (opens && level != NULL && level->is_list)
        g_string_truncate(key, level->key_length);
    if (opens)
        g_array_append_vals(levels, &(Level){level != NULL ? key->len : 0, is_list, FALSE}, 1);
    return TRUE;
}

static gboolean read_yaml(Reading *reading, const char *text, GError **error)
{
    g_autoptr(GString) key = g_string_new(NULL);
    g_autoptr(GArray) levels = g_array_new(FALSE, FALSE, sizeof(Level));
    gboolean sound = TRUE;
    yaml_parser_t parser;

    ORCA_CHECK(yaml_parser_initialize(&parser));
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, strlen(text));
    for (gboolean ended = FALSE; sound && !ended;) {
        yaml_event_t event;

        if (!yaml_parser_parse(&parser, &event)) {
            sound = spyhop_bad_input(error, "%s:%zu: %s; correct the YAML", reading->path,
                                     parser.problem_mark.line + 1, parser.problem);
            break;
        }
        if (event.type == YAML_DOCUMENT_START_EVENT)
            reading->earlier_keys = reading->keys;
        ended = event.type == YAML_STREAM_END_EVENT;
        sound = take_event(reading, &event, key, levels, error);
        yaml_event_delete(&event);
    }
    yaml_parser_delete(&parser);
    return sound;
}

OrcaNode *flink_keys_read(const char *path, GPtrArray *warnings, GError **error)
{
    g_autoptr(Policy) policy = policy_load(POLICY, error);
    g_autoptr(GBytes) bytes = policy != NULL ? document_read(path, error) : NULL;
    g_autofree char *text = bytes != NULL ? document_decode(bytes, path, error) : NULL;
    g_autoptr(OrcaNode) orchestrator = orca_node_new("orchestrator", path, 1);

    if (text == NULL)
        return NULL;

    g_autoptr(GHashTable) current = g_hash_table_new(g_str_hash, g_str_equal);
    Reading reading = {path, policy->policy->params, orchestrator, warnings, current, 0, 0};
    orca_node_set(orchestrator, "policy", POLICY);
    if (!read_yaml(&reading, text, error))
        return NULL;
    if (reading.keys == 0) {
        spyhop_bad_input(error,
                         "%s:1: it has no " PREFIX "* key; give Flink's config.yaml, or a "
                         "FlinkDeployment",
                         path);
        return NULL;
    }
    if (orca_node_child(orchestrator, "param", "enabled") == NULL)
        g_ptr_array_add(warnings,
                        g_strdup_printf("%s:1: " PREFIX "enabled is not set, which is off "
                                        "in Flink but on in the model",
                                        path));
    return g_steal_pointer(&orchestrator);
}

char *flink_keys_write(const char *const *given, GError **error)
{
    g_autoptr(Policy) policy = policy_load(POLICY, error);

    if (policy == NULL || !policy_bind(policy, given, NULL, error))
        return NULL;

    /* Flink's default for `enabled` is not ours, so it is always written. */
    GString *lines = g_string_new(NULL);
    for (const OrcaParam *param = policy->policy->params; param->name != NULL; param++) {
        const OrcaValue *value = orca_params_get(policy->params, param->name);
        char digits[G_ASCII_DTOSTR_BUF_SIZE];
        g_autofree char *duration =
            param->type == ORCA_PARAM_DURATION ? format_duration(value->ns) : NULL;
        const char *text = duration != NULL ? duration : value->text;

        if (param->type == ORCA_PARAM_BOOLEAN)
            text = value->number != 0 ? "true" : "false";
        if (param->type == ORCA_PARAM_INTEGER)
            text = g_ascii_formatd(digits, sizeof digits, "%.0f", value->number);
        if (value->given || g_str_equal(param->name, "enabled"))
            g_string_append_printf(lines, PREFIX "%s: \"%s\"\n", param->name, text);
    }
    return g_string_free(lines, FALSE);
}
