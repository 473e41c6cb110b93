/* Finds the field of a manifest that a param belongs in, and sets it. */
#include "scenarios/manifest/patch.h"

#include <math.h>

#include "base/each.h"
#include "base/error.h"
#include "base/quantity.h"
#include "scenarios/manifest/flink_options.h"

#define KEDA_BEHAVIOR "spec.advanced.horizontalPodAutoscalerConfig.behavior."
#define RULES "^scale(Up|Down)\\.(stabilizationWindowSeconds|selectPolicy|tolerance|policies)$"

/* Where params go that the manifest does not have yet. The path begins at a trigger, if one is
 * named. */
static const struct {
    const char *policy;
    const char *version; /* the start of its apiVersion */
    const char *names;   /* a pattern */
    const char *path;    /* with the name after it, if it ends with a dot */
    const char *trigger; /* a pattern for its type */
} places[] = {
    {"hpa", "", "^(minReplicas|maxReplicas)$", "spec.", NULL},
    {"hpa", "autoscaling/v1", "^target$", "spec.targetCPUUtilizationPercentage", NULL},
    {"hpa", "autoscaling/v2", RULES, "spec.behavior.", NULL},
    {"keda", "", "^((min|max|idle)ReplicaCount|pollingInterval|(initialC|c)ooldownPeriod)$",
     "spec.", NULL},
    {"keda", "", RULES, KEDA_BEHAVIOR, NULL},
    {"keda", "",
     "^(lagThreshold|activationLagThreshold|allowIdleConsumers|excludePersistentLag|"
     "limitToPartitionsWithLag|ensureEvenDistributionOfPartitions)$",
     "metadata.", "^(apache-)?kafka$"},
};

/* A path of keys from a node. The last ones need not exist. */
typedef struct {
    YamlNode *from;
    char **keys;
    gboolean is_text; /* Kubernetes wants the value as a string */
} Place;

static void place_clear(Place *place)
{
    g_strfreev(place->keys);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Place, place_clear)

gboolean patch_describes_job(const char *param)
{
    return g_regex_match_simple("^(version|operator|start-time|timezone|metric[234]?|metric2?\\."
                                "name|(kafka2\\.)?topic)(=|$)",
                                param, 0, 0);
}

static YamlNode *find_trigger(const Manifest *manifest, const char *type)
{
    const YamlNode *triggers =
        yaml_tree_member(yaml_tree_member(manifest->object, "spec"), "triggers");

    FOR_EACH (YamlNode, trigger, triggers->children) {
        if (g_regex_match_simple(type, yaml_tree_text(trigger, "type"), 0, 0))
            return trigger;
    }
    return NULL;
}

static Place find_flink_place(const Manifest *manifest, const char *name)
{
    const FlinkOption *option = flink_option(name);

    if (option == NULL || !g_str_equal(option->name, name) ||
        (manifest->release < option->since && option->older_name == NULL))
        return (Place){0};

    g_autofree char *key = g_strconcat(
        FLINK_PREFIX, manifest->release < option->since ? option->older_name : name, NULL);
    return (Place){manifest->object, g_strdupv((char *[]){"spec", "flinkConfiguration", key, NULL}),
                   TRUE};
}

static Place find_place(const Manifest *manifest, const char *name)
{
    const ManifestParam *param = manifest_param(manifest, name);
    const YamlNode *field = param != NULL ? param->field : NULL;
    gboolean is_flink = g_str_equal(manifest->policy, "flink-autoscaler");

    /* The params that a reader implies have some other field, such as a trigger's type. */
    if (field != NULL && field->kind == YAML_TREE_SCALAR && !g_str_equal(field->key, "type"))
        return (Place){field->parent, g_strdupv((char *[]){field->key, NULL}),
                       is_flink || field->is_quoted ||
                           g_strcmp0(field->parent->key, "metadata") == 0};
    if (is_flink)
        return find_flink_place(manifest, name);

    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        if (!g_str_equal(places[i].policy, manifest->policy) ||
            !g_regex_match_simple(places[i].names, name, 0, 0) ||
            !g_str_has_prefix(yaml_tree_text(manifest->object, "apiVersion"), places[i].version))
            continue;

        g_autofree char *path =
            g_strconcat(places[i].path, g_str_has_suffix(places[i].path, ".") ? name : "", NULL);
        return (Place){places[i].trigger != NULL ? find_trigger(manifest, places[i].trigger)
                                                 : manifest->object,
                       g_strsplit(path, ".", -1), places[i].trigger != NULL};
    }
    return (Place){0};
}

/* What 1 in a field of whole percent is as the param; 0 for any other field. A container's share of
 * its request can have become a number of cores. */
static double find_percent(const Manifest *manifest, const char *name, const Place *place)
{
    const ManifestParam *param = manifest_param(manifest, name);

    if (strstr(place->keys[g_strv_length(place->keys) - 1], "Utilization") == NULL)
        return 0;
    return param != NULL ? g_ascii_strtod(param->value, NULL) /
                               fmax(g_ascii_strtod(param->field->text, NULL), 1)
                         : 0.01;
}

static char *format_number(double number)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];

    return g_strdup(g_ascii_formatd(digits, sizeof digits, "%.12g", number));
}

char *patch_nearest(const Manifest *manifest, const char *name, const char *value)
{
    g_auto(Place) place = find_place(manifest, name);
    const ManifestParam *cpu_type = manifest_param(manifest, "cpu.metricType");

    if (place.from == NULL)
        return NULL;

    /* KEDA's webhook refuses zero where no trigger could wake the workload. */
    if (g_str_equal(name, "minReplicaCount") && g_str_equal(value, "0") &&
        find_trigger(manifest, "^(?!cpu$|memory$)") == NULL)
        return g_strdup("1");

    /* KEDA parses a utilization as a whole number. */
    double unit = g_str_equal(name, "cpu.value") &&
                          (cpu_type == NULL || g_str_equal(cpu_type->value, "Utilization"))
                      ? 1
                      : find_percent(manifest, name, &place);
    return unit > 0 ? format_number(unit * fmax(1, round(g_ascii_strtod(value, NULL) / unit)))
                    : g_strdup(value);
}

static YamlNode *parse_value(const char *yaml)
{
    g_autoptr(YamlNode) documents = yaml_tree_parse(yaml, "", NULL);

    ORCA_CHECK(documents != NULL && documents->children->len == 1);
    return g_ptr_array_steal_index(documents->children, 0);
}

/* From "Percent:50/60s,Pods:2/30s". */
static YamlNode *list_policies(const char *value)
{
    g_autoptr(GRegex) policy = g_regex_new("(\\w+):\\+?(\\d+)/\\+?(\\d+)s[, ]*", 0, 0, NULL);
    g_autofree char *items = g_regex_replace(
        policy, value, -1, 0, "- {type: \\1, value: \\2, periodSeconds: \\3}\n", 0, NULL);

    return parse_value(items);
}

static char *format_value(const Manifest *manifest, const char *name, const char *value,
                          const Place *place)
{
    const FlinkOption *option =
        g_str_equal(manifest->policy, "flink-autoscaler") ? flink_option(name) : NULL;
    double percent = find_percent(manifest, name, place);
    int64_t ns = 0;

    if (option != NULL && option->type == FLINK_OPTION_DURATION &&
        quantity_parse_duration(value, &ns, NULL))
        return flink_format_duration(ns);
    return percent > 0 ? format_number(round(g_ascii_strtod(value, NULL) / percent))
                       : g_strdup(value);
}

char *patch_set(Manifest *manifest, const char *name, const char *value)
{
    g_auto(Place) place = find_place(manifest, name);
    YamlNode *parent = place.from;
    char **key = place.keys;

    ORCA_CHECK(parent != NULL);
    for (; key[1] != NULL; parent = yaml_tree_member(parent, *key++)) {
        const YamlNode *member = yaml_tree_member(parent, *key);

        if (member == NULL || member->kind != YAML_TREE_MAPPING)
            yaml_tree_put(parent, *key, parse_value("{}"));
    }
    if (g_str_equal(*key, "policies")) {
        yaml_tree_put(parent, *key, list_policies(value));
        return yaml_tree_path(yaml_tree_member(parent, *key));
    }

    char *text = format_value(manifest, name, value, &place);
    if (yaml_tree_member(parent, *key) == NULL ||
        yaml_tree_member(parent, *key)->kind != YAML_TREE_SCALAR)
        yaml_tree_put(parent, *key, parse_value("0"));

    /* A quantity with a fraction is a string. */
    YamlNode *field = yaml_tree_member(parent, *key);
    g_free(field->text);
    field->text = text;
    field->is_quoted = place.is_text || strchr(text, '.') != NULL;
    return yaml_tree_path(field);
}

char *patch_format(Manifest *manifest)
{
    static const char *const added[] = {
        "uid",           "resourceVersion", "generation", "creationTimestamp",
        "managedFields", "selfLink",        "finalizers"};
    YamlNode *metadata = yaml_tree_member(manifest->object, "metadata");

    yaml_tree_remove(manifest->object, "status");
    for (size_t i = 0; i < G_N_ELEMENTS(added); i++)
        yaml_tree_remove(metadata, added[i]);
    yaml_tree_remove(yaml_tree_member(metadata, "annotations"),
                     "kubectl.kubernetes.io/last-applied-configuration");
    return yaml_tree_format(manifest->object);
}
