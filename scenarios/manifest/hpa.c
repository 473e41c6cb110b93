/* Reads a HorizontalPodAutoscaler of autoscaling/v2 or v1 as params of `hpa`. */
#include "scenarios/manifest/fields.h"

static const Field spec_fields[] = {
    {"scaleTargetRef.name", "operator", FIELD_OPERATOR},
    {"scaleTargetRef", NULL, FIELD_IGNORED},
    {"minReplicas", "minReplicas", FIELD_TEXT},
    {"maxReplicas", "maxReplicas", FIELD_TEXT},
    {"targetCPUUtilizationPercentage", "target", FIELD_PERCENT},
    {0},
};

/* Of scaleUp and scaleDown. */
static const Field rule_fields[] = {
    {"stabilizationWindowSeconds", "stabilizationWindowSeconds", FIELD_TEXT},
    {"selectPolicy", "selectPolicy", FIELD_TEXT},
    {"tolerance", "tolerance", FIELD_QUANTITY},
    {0},
};

/* The params `metric`, `target` and `type` have these after their names. */
static const char *const metric_numbers[] = {"", "2", "3", "4"};

/* A metric's `type` and its target's, and the fields that then give its name and its target. */
static const struct {
    const char *type;
    const char *source;
    const char *name;
    const char *target_type;
    const char *target;
    const char *type_param;
} metric_forms[] = {
    {"Resource", "resource", "name", "Utilization", "averageUtilization", "Utilization"},
    {"Resource", "resource", "name", "AverageValue", "averageValue", "Pods"},
    {"ContainerResource", "containerResource", "name", "Utilization", "averageUtilization",
     "Utilization"},
    {"ContainerResource", "containerResource", "name", "AverageValue", "averageValue", "Pods"},
    {"Pods", "pods", "metric.name", "AverageValue", "averageValue", "Pods"},
    {"Object", "object", "metric.name", "AverageValue", "averageValue", "AverageValue"},
    {"Object", "object", "metric.name", "Value", "value", "Value"},
    {"External", "external", "metric.name", "AverageValue", "averageValue", "AverageValue"},
    {"External", "external", "metric.name", "Value", "value", "Value"},
};

static const Field source_fields[] = {
    {"container", NULL, FIELD_IGNORED},
    {"describedObject", NULL, FIELD_IGNORED},
    {"metric.selector", NULL, FIELD_IGNORED},
    {"target.type", NULL, FIELD_IGNORED},
    {0},
};

static void read_policies(Reader *reader, YamlNode *rules, const char *prefix)
{
    g_autoptr(GString) policies = g_string_new("");

    FOR_EACH (YamlNode, policy, reader_items(reader, rules, "policies")) {
        const YamlNode *type = reader_require(reader, policy, "type", YAML_TREE_SCALAR);
        uint32_t value =
            reader_count(reader, reader_require(reader, policy, "value", YAML_TREE_SCALAR));
        uint32_t period_s =
            reader_count(reader, reader_require(reader, policy, "periodSeconds", YAML_TREE_SCALAR));

        if (type == NULL)
            return;
        if ((!g_str_equal(type->text, "Pods") && !g_str_equal(type->text, "Percent")) ||
            value == 0 || period_s == 0 || period_s > 1800)
            reader_refuse(reader, policy,
                          "Kubernetes would refuse this policy; give it the type Pods or Percent, "
                          "a value from 1, and periodSeconds from 1 to 1800");
        g_string_append_printf(policies, "%s%s:%u/%us", policies->len > 0 ? "," : "", type->text,
                               value, period_s);
    }
    if (policies->len > 0)
        reader_set(reader, yaml_tree_member(rules, "policies"), prefix, "policies", policies->str);
}

void read_hpa_behavior(Reader *reader, YamlNode *behavior)
{
    static const char *const directions[] = {"scaleUp", "scaleDown"};

    if (behavior == NULL)
        return;
    reader_set(reader, behavior, "", "behavior", "true");
    for (size_t i = 0; i < G_N_ELEMENTS(directions); i++) {
        YamlNode *rules = reader_find(reader, behavior, directions[i], YAML_TREE_MAPPING);
        g_autofree char *prefix = g_strconcat(directions[i], ".", NULL);

        reader_take(reader, rules, rule_fields, prefix);
        read_policies(reader, rules, prefix);
    }
}

/* Returns whether it has taken the params with this number, which is NULL if none are left. */
static gboolean read_metric(Reader *reader, YamlNode *metric, const char *number)
{
    const YamlNode *type = reader_require(reader, metric, "type", YAML_TREE_SCALAR);
    YamlNode *source = NULL;
    size_t form = 0;

    for (; type != NULL && form < G_N_ELEMENTS(metric_forms); form++) {
        if (!g_str_equal(type->text, metric_forms[form].type))
            continue;
        source = reader_require(reader, metric, metric_forms[form].source, YAML_TREE_MAPPING);
        if (g_str_equal(yaml_tree_text(source, "target.type"), metric_forms[form].target_type))
            break;
    }
    if (source == NULL || form == G_N_ELEMENTS(metric_forms)) {
        reader_refuse(reader, metric,
                      "this is no metric of autoscaling/v2; give it a type such as Resource or "
                      "External, and a target whose type is Utilization, AverageValue or Value");
        return FALSE;
    }

    g_autofree char *name_param = g_strconcat("metric", number, NULL);
    g_autofree char *target_path = g_strconcat("target.", metric_forms[form].target, NULL);
    const YamlNode *name =
        reader_require(reader, source, metric_forms[form].name, YAML_TREE_SCALAR);
    const YamlNode *target = reader_require(reader, source, target_path, YAML_TREE_SCALAR);
    gboolean is_resource = g_str_equal(metric_forms[form].name, "name");
    gboolean is_share = g_str_equal(metric_forms[form].type_param, "Utilization");
    reader_take(reader, source, source_fields, "");
    if (name == NULL)
        return FALSE;
    if (number == NULL || (is_resource && !g_str_equal(name->text, "cpu"))) {
        reader_warn(reader, name, "the metric '%s' is left out, as %s", name->text,
                    number == NULL ? "only four are modelled"
                                   : "of resources only cpu is modelled");
        return FALSE;
    }

    reader_set_metric(reader, name, name_param, is_resource ? "cpu_s" : name->text);
    reader->manifest->goes_by_request |= is_share;
    if (is_share && g_str_equal(type->text, "ContainerResource")) {
        reader->container = reader_require(reader, source, "container", YAML_TREE_SCALAR);
        reader->container_metric = number;
    }
    reader_set(reader, type, "type", number, metric_forms[form].type_param);
    reader_set_field(reader, target, "target", number, is_share ? FIELD_PERCENT : FIELD_QUANTITY);
    return TRUE;
}

void read_hpa(Reader *reader, YamlNode *object)
{
    YamlNode *spec = reader_require(reader, object, "spec", YAML_TREE_MAPPING);
    const YamlNode *annotations =
        yaml_tree_member(yaml_tree_member(object, "metadata"), "annotations");
    const GPtrArray *metrics = reader_items(reader, spec, "metrics");
    size_t count = 0;

    reader_require(reader, spec, "maxReplicas", YAML_TREE_SCALAR);
    reader_take(reader, spec, spec_fields, "");
    FOR_EACH (YamlNode, metric, metrics)
        count += (size_t)read_metric(
            reader, metric, count < G_N_ELEMENTS(metric_numbers) ? metric_numbers[count] : NULL);
    reader->manifest->goes_by_request |= metrics->len == 0;
    if (metrics->len > 0 && count == 0)
        reader_set(reader, yaml_tree_member(spec, "metrics"), "", "metric", "");
    read_hpa_behavior(reader, reader_find(reader, spec, "behavior", YAML_TREE_MAPPING));

    for (guint i = 0; annotations != NULL && i < annotations->children->len; i++) {
        const YamlNode *annotation = annotations->children->pdata[i];
        if (g_strcmp0(annotation->key, "autoscaling.alpha.kubernetes.io/metrics") == 0 ||
            g_strcmp0(annotation->key, "autoscaling.alpha.kubernetes.io/behavior") == 0)
            reader_warn(reader, annotation, "%s is ignored; get the HPA as hpa.v2.autoscaling",
                        annotation->key);
    }
}
