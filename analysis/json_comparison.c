/* Writes a comparison as JSON. */
#include "analysis/json.h"
#include "base/each.h"

static void add_numbers(JsonBuilder *builder, const char *name, const double *values,
                        uint32_t count)
{
    json_open_array(builder, name);
    for (uint32_t i = 0; i < count; i++)
        json_add_number_item(builder, values[i]);
    json_builder_end_array(builder);
}

static void add_figures(JsonBuilder *builder, const GArray *figures)
{
    json_open_object(builder, "figures");
    FOR_EACH_VALUE (const FigureError, figure, figures) {
        json_open_object(builder, figure->name);
        json_add_number(builder, "value", figure->value);
        json_add_number(builder, "reference", figure->reference);
        json_add_number(builder, "error", figure->error);
        json_add_number(builder, "min", figure->min);
        json_add_number(builder, "max", figure->max);
        json_add_number(builder, "deviation", figure->deviation);
        json_add_boolean(builder, "within_noise", figure->within_noise);
        json_builder_end_object(builder);
    }
    json_builder_end_object(builder);
}

static void add_curves(JsonBuilder *builder, const char *name, const GPtrArray *curves,
                       const Grid *grid)
{
    json_open_array(builder, name);
    for (guint i = 0; curves != NULL && i < curves->len; i++) {
        const Curve *curve = curves->pdata[i];
        json_builder_begin_object(builder);
        json_add_text(builder, "operator", curve->subject);
        json_add_text(builder, "name", curve->name);
        json_add_number(builder, "error", curve->error);
        json_add_number(builder, "noise", curve->noise);
        json_add_number(builder, "start_s", grid->start_s);
        json_add_number(builder, "step_s", grid->width_s);
        add_numbers(builder, "value", curve->value, grid->count);
        add_numbers(builder, "reference", curve->reference, grid->count);
        json_builder_end_object(builder);
    }
    json_builder_end_array(builder);
}

void json_add_decision(JsonBuilder *builder, const char *name, const Decision *decision)
{
    if (decision == NULL) {
        json_add_text(builder, name, NULL);
        return;
    }
    json_open_object(builder, name);
    json_add_number(builder, "time_s", decision->time_s);
    json_add_text(builder, "action", decision->what);
    json_add_text(builder, "cause", decision->cause);
    json_add_text(builder, "reason", decision->reason);
    json_add_text(builder, "numbers", decision->numbers);
    json_builder_end_object(builder);
}

static void add_decisions(JsonBuilder *builder, const Comparison *comparison)
{
    const DecisionPair *first = comparison->first_difference;

    json_add_number(builder, "decisions", comparison->decisions[0]->len);
    json_add_number(builder, "reference_decisions", comparison->decisions[1]->len);
    json_add_number(builder, "same_decisions", comparison->same_count);
    if (first == NULL) {
        json_add_text(builder, "first_difference", NULL);
        return;
    }
    json_open_object(builder, "first_difference");
    json_add_decision(builder, "run", first->sides[0]);
    json_add_decision(builder, "reference", first->sides[1]);
    add_curves(builder, "inputs", comparison->inputs, &comparison->input_grid);
    json_builder_end_object(builder);
}

static void add_federation(JsonBuilder *builder, const FederationDiff *federation)
{
    json_add_number(builder, "cip_decisions", federation->decision_counts[0]);
    json_add_number(builder, "reference_cip_decisions", federation->decision_counts[1]);
    json_add_number(builder, "same_cip_decisions", federation->same_count);
    if (federation->first_difference == NULL) {
        json_add_text(builder, "first_cip_difference", NULL);
    } else {
        json_open_object(builder, "first_cip_difference");
        json_add_number(builder, "run_id", (double)federation->first_run_id);
        json_add_number(builder, "time_s", federation->first_time_s);
        json_add_text(builder, "decision", federation->first_difference);
        json_builder_end_object(builder);
    }

    json_open_array(builder, "wan_traffic");
    FOR_EACH_VALUE (const TrafficDiff, traffic, federation->traffic) {
        json_builder_begin_object(builder);
        json_add_text(builder, "site", traffic->from);
        json_add_text(builder, "to_site", traffic->to);
        json_add_text(builder, "kind", traffic->kind);
        json_add_number(builder, "value", traffic->bytes[0]);
        json_add_number(builder, "reference", traffic->bytes[1]);
        json_builder_end_object(builder);
    }
    json_builder_end_array(builder);
}

void json_add_comparison(JsonBuilder *builder, const Comparison *comparison)
{
    json_builder_begin_object(builder);
    json_add_number(builder, "run_id", (double)comparison->run->id);
    json_open_array(builder, "reference_ids");
    FOR_EACH (const Run, run, comparison->references)
        json_builder_add_int_value(builder, run->id);
    json_builder_end_array(builder);

    add_figures(builder, comparison->figures);
    add_curves(builder, "metrics", comparison->curves, &comparison->grid);
    add_decisions(builder, comparison);
    if (comparison->federation != NULL)
        add_federation(builder, comparison->federation);
    json_builder_end_object(builder);
}
