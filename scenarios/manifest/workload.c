/* Reads the size and the pod of the Deployment or StatefulSet that an autoscaler scales. */
#include "scenarios/manifest/fields.h"

static const char *const placement_fields[] = {
    "affinity", "nodeName", "nodeSelector", "topologySpreadConstraints", NULL,
};

/* One that has only a limit requests as much. 0 if it has neither. */
static double read_request(Reader *reader, YamlNode *holder)
{
    const YamlNode *limit = reader_find(reader, holder, "resources.limits.cpu", YAML_TREE_SCALAR);
    const YamlNode *request =
        reader_find(reader, holder, "resources.requests.cpu", YAML_TREE_SCALAR);

    if (limit != NULL && reader_quantity(reader, limit) < 1)
        reader_warn(reader, limit,
                    "the CPU limit of %s is not modelled: a replica may use a whole core",
                    limit->text);
    return reader_quantity(reader, request != NULL ? request : limit);
}

/* An init container that is always restarted is a sidecar, and runs beside the others. */
static GPtrArray *list_containers(Reader *reader, YamlNode *pod)
{
    GPtrArray *containers = g_ptr_array_new();

    FOR_EACH (YamlNode, container, reader_items(reader, pod, "containers"))
        g_ptr_array_add(containers, container);
    FOR_EACH (YamlNode, container, reader_items(reader, pod, "initContainers")) {
        if (g_str_equal(yaml_tree_text(container, "restartPolicy"), "Always"))
            g_ptr_array_add(containers, container);
    }
    return containers;
}

/* `hpa` takes a share to be of the whole pod's request, so this target becomes so many cores. */
static void set_target_in_cores(Reader *reader, double request)
{
    const char *number = reader->container_metric;
    g_autofree char *name = g_strconcat("target", number, NULL);
    const ManifestParam *share = manifest_param(reader->manifest, name);
    char cores[G_ASCII_DTOSTR_BUF_SIZE];

    if (share == NULL)
        return;
    g_ascii_formatd(cores, sizeof cores, "%.15g", g_ascii_strtod(share->value, NULL) * request);
    reader_set(reader, share->field, "target", number, cores);
    reader_set(reader, reader->container, "type", number, "Pods");
    reader_warn(reader, reader->container,
                "container '%s' is taken to use all of a replica's CPU, so %s is %s cores",
                reader->container->text, name, cores);
}

void read_workload(Reader *reader, YamlNode *workload)
{
    Manifest *manifest = reader->manifest;
    YamlNode *pod = reader_find(reader, workload, "spec.template.spec", YAML_TREE_MAPPING);
    g_autoptr(GPtrArray) containers = list_containers(reader, pod);
    const char *metric_container = reader->container != NULL ? reader->container->text : NULL;
    double own = read_request(reader, pod);
    double measured_request = 0;
    double sum = 0;

    manifest->replicas =
        reader_count(reader, reader_find(reader, workload, "spec.replicas", YAML_TREE_SCALAR));
    FOR_EACH (YamlNode, container, containers) {
        const char *name = yaml_tree_text(container, "name");
        gboolean is_measured = g_strcmp0(name, metric_container) == 0;
        double request = read_request(reader, container);

        sum += request;
        measured_request += is_measured ? request : 0;
        if (request == 0 && manifest->goes_by_request &&
            (metric_container != NULL ? is_measured : own == 0))
            reader_warn(reader, container,
                        "container '%s' requests no CPU, so a real HPA could not go by utilization",
                        name);
    }
    manifest->cpu_request = own > 0 ? own : sum;
    if (measured_request > 0 && measured_request != manifest->cpu_request)
        set_target_in_cores(reader, measured_request);

    for (const char *const *key = placement_fields; *key != NULL; key++) {
        const YamlNode *field = yaml_tree_member(pod, *key);

        if (field != NULL && (field->text != NULL || field->children->len > 0))
            reader_warn(reader, field,
                        "%s is ignored; place the operator with `exlocate`, `pool` or `host`",
                        *key);
    }
}
