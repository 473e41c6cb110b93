/* Reads what a tuple costs an operator, and applies the calibration. */
#include "base/error.h"
#include "base/quantity.h"
#include "orca/model/attributes.h"
#include "orca/model/build.h"
#include "orca/model/fields.h"

#define MAX_SELECTIVITY 1e6
#define MAX_CONTENTION 1e3

static gboolean find_mean(const OrcaTraceSummary *trace, const char *name, double *mean)
{
    if (trace == NULL)
        return FALSE;
    if (trace->has_costs && strcmp(name, "cost_ns") == 0) {
        *mean = trace->mean_cost_ns;
        return TRUE;
    }
    for (uint32_t i = 0; trace->field_means != NULL && i < trace->field_count; i++) {
        if (strcmp(trace->fields[i].name, name) == 0) {
            *mean = trace->field_means[i];
            return TRUE;
        }
    }
    return FALSE;
}

static gboolean find_cost_field(OrcaVertex *vertex, const char *name, GError **error)
{
    if (vertex->input_count == 0)
        return spyhop_bad_input(error, "a reader has no input fields; give it a duration");

    for (uint32_t i = 0; i < vertex->input_count; i++) {
        const OrcaField *field = orca_schema_find(&vertex->inputs[i], name);

        if (field == NULL || field->type == ORCA_FIELD_TEXT ||
            (i > 0 && field->index != vertex->cost_field)) {
            g_autofree char *fields = orca_schema_format(&vertex->inputs[i]);

            return spyhop_bad_input(error,
                                    "the input has no numeric field '%s'; name one of its fields "
                                    "(%s), or give the <trace> a `cost` for cost=\"trace\"",
                                    name, *fields != '\0' ? fields : "it has none");
        }
        vertex->cost_field = field->index;
    }
    return TRUE;
}

/* "field(NAME,DURATION)" or "field(NAME,DURATION,MEAN)". */
static gboolean parse_field_cost(const char *text, const BuildOperator *op, OrcaVertex *vertex,
                                 GError **error)
{
    g_autofree char *inside = g_strdup(text + strlen("field("));
    gboolean closed = g_str_has_suffix(inside, ")");
    int64_t unit_ns = 0;
    double mean = 0;

    if (closed)
        inside[strlen(inside) - 1] = '\0';

    g_auto(GStrv) arguments = g_strsplit(inside, ",", 3);
    if (!closed || g_strv_length(arguments) < 2)
        return spyhop_bad_input(error, "cannot read '%s'; write it like field(tokens,2ms)", text);
    if (!find_cost_field(vertex, g_strstrip(arguments[0]), error) ||
        !quantity_parse_duration(arguments[1], &unit_ns, error))
        return FALSE;

    if (arguments[2] != NULL && !quantity_parse_number(arguments[2], &mean, error))
        return FALSE;
    if (arguments[2] == NULL && !find_mean(op->trace, arguments[0], &mean))
        return spyhop_bad_input(error,
                                "the mean of '%s' is not known from a trace; state it, as the 20 "
                                "in field(%s,%s,20)",
                                arguments[0], arguments[0], arguments[1]);

    vertex->cost_field_ns = (double)unit_ns;
    vertex->cost =
        (Distribution){.kind = DISTRIBUTION_CONSTANT, .a = MAX(mean, 0) * (double)unit_ns};
    return TRUE;
}

static gboolean read_cost(const OrcaNode *node, const BuildOperator *op, OrcaVertex *vertex,
                          GError **error)
{
    const char *text = orca_node_get(node, "cost");

    if (text == NULL)
        return TRUE;
    distribution_clear(&vertex->cost);
    vertex->cost_field = ORCA_NO_INDEX;

    if (strcmp(text, "trace") == 0)
        text = "field(cost_ns,1ns)";
    if (g_str_has_prefix(text, "field("))
        return parse_field_cost(text, op, vertex, error) ||
               orca_attribute_failed(node, "cost", error);
    return orca_read_distribution(node, "cost", &vertex->cost, error);
}

/* What an operator and its calibration both can state. */
static gboolean read_cost_attributes(const OrcaNode *node, const BuildOperator *op,
                                     OrcaVertex *vertex, GError **error)
{
    return read_cost(node, op, vertex, error) &&
           orca_read_distribution(node, "wait", &vertex->wait, error) &&
           orca_read_number(node, "selectivity", 0, MAX_SELECTIVITY, &vertex->selectivity, error) &&
           orca_read_number(node, "contention", 0, MAX_CONTENTION, &vertex->contention, error);
}

static gboolean calibrate(const OrcaNode *entry, BuildOperator *op, OrcaVertex *vertex,
                          GError **error)
{
    OrcaCalibrated *range = &vertex->calibrated;

    if (entry == NULL)
        return TRUE;

    /* So that a kind with a param of this name acts on it. */
    if (orca_node_get(entry, "selectivity") != NULL)
        orca_node_set(op->node, "selectivity", orca_node_get(entry, "selectivity"));

    return read_cost_attributes(entry, op, vertex, error) &&
           orca_read_quantity(entry, "min-rate", quantity_parse_rate, &range->min_rate_per_s,
                              error) &&
           orca_read_quantity(entry, "max-rate", quantity_parse_rate, &range->max_rate_per_s,
                              error) &&
           orca_read_count(entry, "min-parallelism", 0, MAX_REPLICAS, &range->min_parallelism,
                           error) &&
           orca_read_count(entry, "max-parallelism", 0, MAX_REPLICAS, &range->max_parallelism,
                           error);
}

static gboolean read_service(const Build *build, const OrcaNode *node, OrcaVertex *vertex,
                             GError **error)
{
    const char *name = orca_node_get(node, "calls");

    vertex->service = name != NULL ? orca_catalog_service(build->catalog, name) : ORCA_NO_INDEX;
    if (name != NULL && vertex->service == ORCA_NO_INDEX)
        return orca_node_unknown(node, "calls", "service", name,
                                 orca_catalog_names(build->catalog, ORCA_CATALOG_SERVICES), error);
    if (name != NULL && vertex->wait.kind == DISTRIBUTION_NONE)
        return orca_node_blame(node, "calls", error,
                               "'%s' calls '%s' for no time; add `wait`, the time of one call",
                               vertex->name, name);
    return TRUE;
}

gboolean build_read_costs(Build *build, BuildOperator *op, GError **error)
{
    OrcaVertex *vertex = &build->graph->vertices[op->vertex];
    const OrcaCatalog *catalog = build->catalog;
    const char *application = build->graph->application;

    vertex->selectivity = 1;
    vertex->cost_field = ORCA_NO_INDEX;
    if (!read_cost_attributes(op->node, op, vertex, error))
        return FALSE;

    vertex->declared_selectivity = vertex->selectivity;
    op->cost_ns = distribution_mean_ns(&vertex->cost);
    op->busy_ns = op->cost_ns + distribution_mean_ns(&vertex->wait);
    vertex->states_cost = op->busy_ns > 0;

    const OrcaNode *entries[] = {
        orca_catalog_calibration(catalog, application, NULL, vertex->kind->name),
        orca_catalog_calibration(catalog, application, NULL, build_short_type(vertex->type)),
        orca_catalog_calibration(catalog, application, NULL, vertex->type),
        orca_catalog_calibration(catalog, application, vertex->name, NULL),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(entries); i++) {
        if (!calibrate(entries[i], op, vertex, error))
            return FALSE;
    }
    return read_service(build, op->node, vertex, error);
}
