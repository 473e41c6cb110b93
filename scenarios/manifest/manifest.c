/* Finds the autoscaler among a file's documents, and the workload that it scales. */
#include "base/error.h"
#include "scenarios/manifest/fields.h"

typedef struct {
    const char *kind;
    const char *policy;
    void (*read)(Reader *reader, YamlNode *object);
} Kind;

static const Kind kinds[] = {
    {"HorizontalPodAutoscaler", "hpa", read_hpa},
    {"ScaledObject", "keda", read_scaled_object},
    {"FlinkDeployment", "flink-autoscaler", read_flink_deployment},
};

static void param_clear(void *data)
{
    g_free(((ManifestParam *)data)->name);
    g_free(((ManifestParam *)data)->value);
}

void manifest_free(Manifest *manifest)
{
    g_clear_pointer(&manifest->documents, yaml_tree_free);
    g_array_unref(manifest->params);
    g_ptr_array_unref(manifest->warnings);
    g_free(manifest->path);
    g_free(manifest);
}

static Manifest *parse(const char *text, const char *path, GError **error)
{
    g_autoptr(Manifest) manifest = g_new0(Manifest, 1);

    manifest->path = g_strdup(path);
    manifest->params = g_array_new(FALSE, FALSE, sizeof(ManifestParam));
    g_array_set_clear_func(manifest->params, param_clear);
    manifest->warnings = g_ptr_array_new_with_free_func(g_free);
    manifest->documents = yaml_tree_parse(text, path, error);
    return manifest->documents != NULL ? g_steal_pointer(&manifest) : NULL;
}

const ManifestParam *manifest_param(const Manifest *manifest, const char *name)
{
    FOR_EACH_VALUE (const ManifestParam, param, manifest->params) {
        if (g_str_equal(param->name, name))
            return param;
    }
    return NULL;
}

static const Kind *kind_of(const YamlNode *object)
{
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if (g_str_equal(yaml_tree_text(object, "kind"), kinds[i].kind))
            return &kinds[i];
    }
    return NULL;
}

/* `kubectl get` puts several objects in a List. */
static void list_objects(const YamlNode *list, GPtrArray *objects)
{
    FOR_EACH (YamlNode, object, list->children) {
        const YamlNode *items = yaml_tree_member(object, "items");

        if (items != NULL && g_str_has_suffix(yaml_tree_text(object, "kind"), "List"))
            list_objects(items, objects);
        else
            g_ptr_array_add(objects, object);
    }
}

/* The HPA that KEDA makes for a ScaledObject says less than that does. */
static gboolean is_made_by_keda(const YamlNode *object)
{
    const YamlNode *labels = yaml_tree_member(yaml_tree_member(object, "metadata"), "labels");
    const YamlNode *manager = yaml_tree_member(labels, "app.kubernetes.io/managed-by");

    return kind_of(object) == &kinds[0] && manager != NULL &&
           g_strcmp0(manager->text, "keda-operator") == 0;
}

static void refuse_kinds(Reader *reader, const GPtrArray *objects)
{
    g_autoptr(GString) found = g_string_new("");

    FOR_EACH (const YamlNode, object, objects) {
        const char *kind = yaml_tree_text(object, "kind");

        g_string_append(found, found->len > 0 ? ", " : ", but ");
        if (is_made_by_keda(object))
            g_string_append(found, "an HPA that KEDA made from a ScaledObject");
        else
            g_string_append_printf(
                found, *kind != '\0' ? "the kind '%s'" : "a document without a kind%s", kind);
    }
    reader_refuse(reader, reader->manifest->documents,
                  "it has no HorizontalPodAutoscaler, ScaledObject or FlinkDeployment%.300s; give "
                  "one of those three",
                  found->str);
}

static YamlNode *choose(Reader *reader, const GPtrArray *objects, const char *name)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autoptr(GPtrArray) chosen = g_ptr_array_new();
    const YamlNode *documents = reader->manifest->documents;

    FOR_EACH (YamlNode, object, objects) {
        const char *own = yaml_tree_text(object, "metadata.name");

        if (kind_of(object) == NULL || is_made_by_keda(object))
            continue;
        g_ptr_array_add(names, (char *)own);
        if (name == NULL || g_str_equal(name, own))
            g_ptr_array_add(chosen, object);
    }
    if (chosen->len == 1)
        return chosen->pdata[0];

    guint count = names->len;
    g_ptr_array_add(names, NULL);
    g_autofree char *all = g_strjoinv(", ", (char **)names->pdata);
    if (count == 0)
        refuse_kinds(reader, objects);
    else if (chosen->len == 0)
        reader_refuse(reader, documents, "it has no autoscaler '%s'; use one of: %s", name, all);
    else
        reader_refuse(reader, chosen->pdata[1],
                      "it has several autoscalers (%s); keep one, or pick it as FILE#NAME", all);
    return NULL;
}

static YamlNode *find_workload(const YamlNode *autoscaler, const GPtrArray *objects)
{
    const char *kind = yaml_tree_text(autoscaler, "spec.scaleTargetRef.kind");
    const char *name = yaml_tree_text(autoscaler, "spec.scaleTargetRef.name");

    FOR_EACH (YamlNode, object, objects) {
        if (g_str_equal(yaml_tree_text(object, "kind"), *kind != '\0' ? kind : "Deployment") &&
            g_str_equal(yaml_tree_text(object, "metadata.name"), name))
            return object;
    }
    return NULL;
}

static Manifest *finish(Reader *reader, GError **error)
{
    if (reader->error == NULL)
        return reader->manifest;
    g_propagate_error(error, reader->error);
    manifest_free(reader->manifest);
    return NULL;
}

Manifest *manifest_read(const char *text, const char *path, const char *name,
                        const char *const *given, GError **error)
{
    g_autoptr(GPtrArray) objects = g_ptr_array_new();
    Manifest *manifest = parse(text, path, error);
    Reader reader = {manifest, .given = given};

    if (manifest == NULL)
        return NULL;
    list_objects(manifest->documents, objects);
    manifest->object = choose(&reader, objects, name);

    const Kind *kind = kind_of(manifest->object);
    if (kind != NULL) {
        YamlNode *workload = find_workload(manifest->object, objects);

        manifest->policy = kind->policy;
        kind->read(&reader, manifest->object);
        if (workload != NULL)
            read_workload(&reader, workload);
        reader_warn_of_unread(&reader, yaml_tree_member(manifest->object, "spec"));
    }
    return finish(&reader, error);
}

Manifest *manifest_read_flink_keys(const char *text, const char *path, const char *const *given,
                                   GError **error)
{
    Reader reader = {parse(text, path, error), .given = given};

    if (reader.manifest == NULL)
        return NULL;
    reader.manifest->policy = "flink-autoscaler";
    read_flink_keys(&reader, reader.manifest->documents);
    return finish(&reader, error);
}
