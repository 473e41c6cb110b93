/* Fills the catalog: operator kinds, traces, composites, services and the calibration. */
#include "base/format.h"
#include "scenarios/loader/loading.h"
#include "traces/arrivals.h"
#include "traces/summary.h"

enum {
    MAX_SERVERS = 1000000,
    ROWS_AVERAGED = 100000,
};

GPtrArray *loading_child_names(const OrcaNode *parent, const char *element)
{
    GPtrArray *names = g_ptr_array_new();

    FOR_EACH_CHILD (child, parent, element) {
        if (orca_node_get(child, "name") != NULL)
            g_ptr_array_add(names, (char *)orca_node_get(child, "name"));
    }
    return names;
}

gboolean loading_check_unique(GHashTable *seen, const OrcaNode *node, GError **error)
{
    const char *name = orca_node_get(node, "name");

    if (!orca_require_name(node, "name", error))
        return FALSE;

    const OrcaNode *first = g_hash_table_lookup(seen, name);
    if (first == NULL) {
        g_hash_table_insert(seen, (char *)name, (OrcaNode *)node);
        return TRUE;
    }

    g_autofree char *place = orca_node_place(first, NULL);
    return orca_node_error(node, error, "%s '%s' is already defined at %s; rename one",
                           node->element, name, place);
}

static gboolean add_kinds(Loading *loading, const char *path, GError **error)
{
    const ScenarioOptions *options = loading->options;
    const OrcaOperatorKind *const *kinds = options->find_kinds(path, options->data, error);

    for (size_t i = 0; kinds != NULL && kinds[i] != NULL; i++)
        orca_catalog_add_kind(loading->scenario->setup->catalog, kinds[i]);
    return kinds != NULL;
}

gboolean loading_read_kinds(Loading *loading, GError **error)
{
    if (!add_kinds(loading, NULL, error))
        return FALSE;

    FOR_EACH_CHILD (plugin, loading->scenario->root, "plugin") {
        g_autofree char *path = loading_absolute_path(plugin, "file", NULL);

        if (!add_kinds(loading, path, error)) {
            g_autofree char *place = orca_node_place(plugin, "file");

            g_prefix_error(error, "%s: ", place);
            return FALSE;
        }
        if (!loading_hash_file(loading, path, "plugin", plugin, error))
            return FALSE;
    }
    return TRUE;
}

const char **loading_trace_options(const OrcaNode *node)
{
    const char **options = g_new0(const char *, 2 * (gsize)node->attributes->len + 1);

    for (guint i = 0; i < node->attributes->len; i++) {
        options[2 * (gsize)i] = orca_node_attribute(node, i)->name;
        options[2 * (gsize)i + 1] = orca_node_attribute(node, i)->value;
    }
    return options;
}

/* A log too long to read twice is averaged over rows spread evenly through it. */
static void average_rows(const Trace *trace, OrcaTraceSummary *summary, double *means)
{
    g_autofree TraceValue *values = g_new0(TraceValue, summary->field_count + 1);
    uint64_t stride = (uint64_t)trace_total(trace) / ROWS_AVERAGED + 1;
    Arrivals arrivals;
    TraceRow row;
    double rows = 0;

    arrivals_init(&arrivals, &(ArrivalPlan){.trace = trace, .name = summary->name}, 0, 1);
    while ((double)arrivals.offset < trace_total(trace) && arrivals.due_ns != NEVER_NS &&
           arrivals_row(&arrivals, &row)) {
        rows++;
        trace_row_values(trace, &row, values);
        for (uint32_t i = 0; i < summary->field_count; i++)
            means[i] += (values[i].real - means[i]) / rows;
        summary->has_costs = summary->has_costs || row.cost_ns >= 0;
        summary->mean_cost_ns += ((double)MAX(row.cost_ns, 0) - summary->mean_cost_ns) / rows;
        arrivals_seek(&arrivals, arrivals.offset + stride);
    }
}

static void describe_trace(OrcaCatalog *catalog, const char *name, const Trace *trace)
{
    static const OrcaFieldType types[] = {
        [TRACE_FIELD_INTEGER] = ORCA_FIELD_INT,
        [TRACE_FIELD_REAL] = ORCA_FIELD_REAL,
        [TRACE_FIELD_TEXT] = ORCA_FIELD_TEXT,
    };
    OrcaTraceSummary summary = {.name = name};
    const TraceField *columns = trace_fields(trace, &summary.field_count);
    g_autofree OrcaField *fields = g_new0(OrcaField, summary.field_count + 1);
    g_autofree double *means = g_new0(double, summary.field_count + 1);

    for (uint32_t i = 0; i < summary.field_count; i++)
        fields[i] = (OrcaField){columns[i].name, types[columns[i].type], i};
    summary.fields = fields;
    summary.field_means = means;
    if (trace_length_ns(trace) > 0)
        summary.mean_per_s = trace_total(trace) / ns_to_seconds(trace_length_ns(trace));
    if (trace_kind(trace) == TRACE_EVENTS)
        average_rows(trace, &summary, means);
    orca_catalog_add_trace(catalog, &summary);
}

static gboolean open_trace(Loading *loading, const OrcaNode *node, GError **error)
{
    Scenario *scenario = loading->scenario;
    const char *name = orca_node_get(node, "name");
    g_autofree const char **options = loading_trace_options(node);
    g_autofree char *place = orca_node_place(node, NULL);
    Trace *trace = trace_open(options, scenario->folder, place, error);

    if (trace == NULL)
        return FALSE;
    g_hash_table_insert(scenario->traces, g_strdup(name), trace);
    describe_trace(scenario->setup->catalog, name, trace);
    if (scenario->setup->date_ns == 0)
        scenario->setup->date_ns = trace_date_ns(trace);

    const TraceSummary *summary = trace_summary(trace);
    loading_note_file(loading, "trace", name, or_empty(summary->path), summary->hash);
    for (char **note = summary->notes; *note != NULL; note++)
        g_ptr_array_add(scenario->warnings, g_strdup_printf("trace '%s': %s", name, *note));
    return TRUE;
}

static gboolean read_service(Loading *loading, const OrcaNode *node, GError **error)
{
    OrcaSetup *setup = loading->scenario->setup;
    OrcaServiceSpec service = {0};

    if (!orca_read_count(node, "capacity", 1, MAX_SERVERS, &service.capacity, error))
        return FALSE;
    service.name = g_strdup(orca_node_get(node, "name"));
    g_array_append_val(setup->services, service);
    orca_catalog_add_service(setup->catalog, service.name);
    return TRUE;
}

static gboolean read_composite(Loading *loading, const OrcaNode *node, G_GNUC_UNUSED GError **error)
{
    orca_catalog_add_composite(loading->scenario->setup->catalog, node);
    return TRUE;
}

static gboolean read_calibration(Loading *loading, GError **error)
{
    OrcaSetup *setup = loading->scenario->setup;
    const OrcaNode *first = orca_node_child(loading->scenario->root, "calibration", NULL);

    if (first == NULL)
        return TRUE;
    FOR_EACH_CHILD (other, loading->scenario->root, "calibration") {
        if (other != first)
            return orca_node_error(other, error, "this is a second <calibration>; keep one");
    }

    FOR_EACH_CHILD (entry, first, "operator") {
        if ((orca_node_get(entry, "name") == NULL) == (orca_node_get(entry, "kind") == NULL))
            return orca_node_error(entry, error,
                                   "a calibrated operator needs `name` or `kind`; give just one");
    }
    FOR_EACH_CHILD (entry, first, "service") {
        uint32_t service = orca_catalog_service(setup->catalog, orca_node_get(entry, "name"));

        if (service == ORCA_NO_INDEX)
            loading_warn(loading, entry, "the scenario has no service '%s' to calibrate",
                         orca_node_get(entry, "name"));
        else if (!orca_read_count(
                     entry, "capacity", 1, MAX_SERVERS,
                     &g_array_index(setup->services, OrcaServiceSpec, service).capacity, error))
            return FALSE;
    }
    orca_catalog_set_calibration(setup->catalog, first);
    return TRUE;
}

gboolean loading_read_catalog(Loading *loading, GError **error)
{
    static const struct {
        const char *element;
        gboolean (*read)(Loading *loading, const OrcaNode *node, GError **error);
    } readers[] = {
        {"service", read_service},
        {"composite", read_composite},
        {"trace", open_trace},
    };

    orca_catalog_set_folder(loading->scenario->setup->catalog, loading->scenario->folder);
    for (size_t i = 0; i < G_N_ELEMENTS(readers); i++) {
        g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);

        FOR_EACH_CHILD (node, loading->scenario->root, readers[i].element) {
            if (!loading_check_unique(seen, node, error) || !readers[i].read(loading, node, error))
                return FALSE;
        }
    }
    return read_calibration(loading, error);
}
