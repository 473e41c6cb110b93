/* Reads KEDA's ScaledObject as params of `keda`. */
#include "scenarios/manifest/fields.h"

static const Field spec_fields[] = {
    {"scaleTargetRef.name", "operator", FIELD_OPERATOR},
    {"scaleTargetRef", NULL, FIELD_IGNORED},
    {"pollingInterval", "pollingInterval", FIELD_TEXT},
    {"cooldownPeriod", "cooldownPeriod", FIELD_TEXT},
    {"initialCooldownPeriod", "initialCooldownPeriod", FIELD_TEXT},
    {"idleReplicaCount", "idleReplicaCount", FIELD_TEXT},
    {"minReplicaCount", "minReplicaCount", FIELD_TEXT},
    {"maxReplicaCount", "maxReplicaCount", FIELD_TEXT},
    {"fallback.failureThreshold", "fallback.failureThreshold", FIELD_TEXT},
    {"fallback.replicas", "fallback.replicas", FIELD_TEXT},
    {"advanced.restoreToOriginalReplicaCount", NULL, FIELD_IGNORED},
    {"advanced.horizontalPodAutoscalerConfig.name", NULL, FIELD_IGNORED},
    {0},
};

static const Field trigger_fields[] = {
    {"name", NULL, FIELD_IGNORED},
    {"authenticationRef", NULL, FIELD_IGNORED},
    {0},
};

static const Field kafka_fields[] = {
    {"metricType", "metricType", FIELD_TEXT},
    {"metadata.topic", "topic", FIELD_OPERATOR},
    {"metadata.lagThreshold", "lagThreshold", FIELD_TEXT},
    {"metadata.activationLagThreshold", "activationLagThreshold", FIELD_TEXT},
    {"metadata.allowIdleConsumers", "allowIdleConsumers", FIELD_TEXT},
    {"metadata.excludePersistentLag", "excludePersistentLag", FIELD_TEXT},
    {"metadata.limitToPartitionsWithLag", "limitToPartitionsWithLag", FIELD_TEXT},
    {"metadata.ensureEvenDistributionOfPartitions", "ensureEvenDistributionOfPartitions",
     FIELD_TEXT},
    {0},
};

static const Field cpu_fields[] = {
    {"metadata.type", "metricType", FIELD_TEXT},
    {"metricType", "metricType", FIELD_TEXT},
    {"metadata.value", "value", FIELD_QUANTITY},
    {0},
};

static const Field metric_fields[] = {
    {"metricType", "metricType", FIELD_TEXT},
    {"metadata.threshold", "threshold", FIELD_TEXT},
    {"metadata.activationThreshold", "activationThreshold", FIELD_TEXT},
    {0},
};

static const Field cron_fields[] = {
    {"metadata.start", "start", FIELD_TEXT},
    {"metadata.end", "end", FIELD_TEXT},
    {"metadata.desiredReplicas", "desiredReplicas", FIELD_TEXT},
    {"metadata.timezone", NULL, FIELD_IGNORED},
    {0},
};

/* A trigger's metadata that says how to reach its source. A scenario's consumers always have a
 * committed offset, so what KEDA does without one has no bearing either. */
static const char unrelated_metadata[] =
    "^(bootstrapServers|consumerGroup|topicFromEnv|version|tls|sasl|unsafeSsl|aws|serverAddress|"
    "namespace|metricName|customHeaders|authModes|timeout|offsetResetPolicy|"
    "scaleToZeroOnInvalidOffset)";

typedef enum {
    KAFKA,
    CPU,
    METRIC,
    CRON,
    GROUP_COUNT,
} Group;

/* Each trigger of a group takes the next of the prefixes that `keda` has params with. */
static const struct {
    const char *types[3];
    const char *prefixes[4];
    const Field *fields;
    const char *required[5];
} groups[GROUP_COUNT] = {
    [KAFKA] = {{"kafka", "apache-kafka"}, {"", "kafka2."}, kafka_fields, {NULL}},
    [CPU] = {{"cpu"}, {"cpu."}, cpu_fields, {"metadata.value"}},
    [METRIC] = {{"prometheus"},
                {"metric.", "metric2."},
                metric_fields,
                {"metadata.query", "metadata.threshold"}},
    [CRON] = {{"cron"},
              {"cron.", "cron2.", "cron3."},
              cron_fields,
              {"metadata.start", "metadata.end", "metadata.desiredReplicas", "metadata.timezone"}},
};

typedef struct {
    guint counts[GROUP_COUNT];
    const char *timezone; /* of the first cron trigger */
} Triggers;

static void read_particulars(Reader *reader, YamlNode *trigger, Group group, const char *prefix,
                             Triggers *triggers)
{
    YamlNode *metadata = reader_find(reader, trigger, "metadata", YAML_TREE_MAPPING);
    const char *zone = yaml_tree_text(metadata, "timezone");
    const YamlNode *query = yaml_tree_member(metadata, "query");

    if (group == METRIC && query != NULL && query->text != NULL) {
        g_autofree char *param = g_strconcat(prefix, "name", NULL);
        g_autofree char *line = g_strstrip(g_strdelimit(g_strdup(query->text), "\n", ' '));

        reader_set_metric(reader, query, param, line);
    }
    if (group == CRON && triggers->timezone == NULL) {
        triggers->timezone = zone;
        reader_set_field(reader, yaml_tree_member(metadata, "timezone"), "", "timezone",
                         FIELD_TEXT);
    }
    if (group == CRON && !g_str_equal(triggers->timezone, zone))
        reader_warn(reader, trigger, "only one timezone is modelled, so %s is taken to be %s", zone,
                    triggers->timezone);

    for (guint i = 0; metadata != NULL && i < metadata->children->len; i++) {
        YamlNode *entry = metadata->children->pdata[i];
        if (g_regex_match_simple(unrelated_metadata, entry->key, 0, 0))
            reader_skip(entry);
    }
}

static void read_trigger(Reader *reader, YamlNode *trigger, Triggers *triggers)
{
    const YamlNode *type = reader_require(reader, trigger, "type", YAML_TREE_SCALAR);
    Group group = KAFKA;

    if (type == NULL)
        return;
    while (group < GROUP_COUNT && !g_strv_contains(groups[group].types, type->text))
        group++;

    const char *prefix =
        group < GROUP_COUNT ? groups[group].prefixes[triggers->counts[group]] : NULL;
    if (prefix == NULL) {
        reader_warn(reader, type, "%s %s trigger is not modelled, and is left out",
                    group < GROUP_COUNT ? "a further" : "the", type->text);
        reader_skip(trigger);
        return;
    }

    if (group == KAFKA && triggers->counts[group] > 0)
        reader_set(reader, type, prefix, "lagThreshold", "10");
    triggers->counts[group]++;
    for (const char *const *path = groups[group].required; *path != NULL; path++)
        reader_require(reader, trigger, *path, YAML_TREE_SCALAR);
    reader_take(reader, trigger, trigger_fields, prefix);
    reader_take(reader, trigger, groups[group].fields, prefix);
    read_particulars(reader, trigger, group, prefix, triggers);
}

static void warn_of_annotations(Reader *reader, const YamlNode *object)
{
    const YamlNode *annotations =
        yaml_tree_member(yaml_tree_member(object, "metadata"), "annotations");

    for (guint i = 0; annotations != NULL && i < annotations->children->len; i++) {
        const YamlNode *annotation = annotations->children->pdata[i];
        if (annotation->key != NULL && g_str_has_prefix(annotation->key, "autoscaling.keda.sh/") &&
            g_strcmp0(annotation->text, "false") != 0)
            reader_warn(reader, annotation, "%s is not modelled, and is ignored", annotation->key);
    }
}

void read_scaled_object(Reader *reader, YamlNode *object)
{
    YamlNode *spec = reader_require(reader, object, "spec", YAML_TREE_MAPPING);
    const YamlNode *list = reader_require(reader, spec, "triggers", YAML_TREE_LIST);
    Triggers triggers = {0};

    reader_take(reader, spec, spec_fields, "");
    if (!g_str_equal(yaml_tree_text(spec, "fallback.behavior"), "scalingModifiers"))
        reader_set_field(reader, reader_find(reader, spec, "fallback.behavior", YAML_TREE_SCALAR),
                         "", "fallback.behavior", FIELD_TEXT);
    read_hpa_behavior(reader,
                      reader_find(reader, spec, "advanced.horizontalPodAutoscalerConfig.behavior",
                                  YAML_TREE_MAPPING));
    FOR_EACH (YamlNode, trigger, reader_items(reader, spec, "triggers"))
        read_trigger(reader, trigger, &triggers);
    if (list != NULL && triggers.counts[KAFKA] == 0)
        reader_set(reader, list, "", "kafka", "false");

    const ManifestParam *cpu_type = manifest_param(reader->manifest, "cpu.metricType");
    reader->manifest->goes_by_request =
        triggers.counts[CPU] > 0 &&
        (cpu_type == NULL || g_str_equal(cpu_type->value, "Utilization"));
    warn_of_annotations(reader, object);
}
