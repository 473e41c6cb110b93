/* Writes a comparison as JSON. */
#include "cli/contrast.h"

static void add_numbers(JsonBuilder *builder, const char *name, const double *values,
                        uint32_t count)
{
    json_builder_set_member_name(builder, name);
    json_builder_begin_array(builder);
    for (uint32_t i = 0; i < count; i++) {
        if (isfinite(values[i]))
            json_builder_add_double_value(builder, values[i]);
        else
            json_builder_add_null_value(builder);
    }
    json_builder_end_array(builder);
}

static void add_figures(JsonBuilder *builder, const GArray *figures)
{
    json_builder_set_member_name(builder, "figures");
    json_builder_begin_object(builder);
    for (guint i = 0; i < figures->len; i++) {
        const FigureError *figure = &g_array_index(figures, FigureError, i);
        json_builder_set_member_name(builder, figure->name);
        json_builder_begin_object(builder);
        command_json_number(builder, "value", figure->value);
        command_json_number(builder, "reference", figure->reference);
        command_json_number(builder, "error", figure->error);
        command_json_number(builder, "min", figure->min);
        command_json_number(builder, "max", figure->max);
        command_json_number(builder, "deviation", figure->deviation);
        json_builder_set_member_name(builder, "within_noise");
        json_builder_add_boolean_value(builder, figure->within_noise);
        json_builder_end_object(builder);
    }
    json_builder_end_object(builder);
}

static void add_curves(JsonBuilder *builder, const char *name, const GPtrArray *curves,
                       const Grid *grid)
{
    json_builder_set_member_name(builder, name);
    json_builder_begin_array(builder);
    for (guint i = 0; curves != NULL && i < curves->len; i++) {
        const Curve *curve = curves->pdata[i];
        json_builder_begin_object(builder);
        command_json_text(builder, "operator", curve->subject);
        command_json_text(builder, "name", curve->name);
        command_json_number(builder, "error", curve->error);
        command_json_number(builder, "noise", curve->noise);
        command_json_number(builder, "start_s", grid->start_s);
        command_json_number(builder, "step_s", grid->width_s);
        add_numbers(builder, "value", curve->value, grid->count);
        add_numbers(builder, "reference", curve->reference, grid->count);
        json_builder_end_object(builder);
    }
    json_builder_end_array(builder);
}

void contrast_add_decision_json(JsonBuilder *builder, const char *name, const Decision *decision)
{
    json_builder_set_member_name(builder, name);
    if (decision == NULL) {
        json_builder_add_null_value(builder);
        return;
    }
    json_builder_begin_object(builder);
    command_json_number(builder, "time_s", decision->time_s);
    command_json_text(builder, "action", decision->what);
    command_json_text(builder, "cause", decision->cause);
    command_json_text(builder, "reason", decision->reason);
    command_json_text(builder, "numbers", decision->numbers);
    json_builder_end_object(builder);
}

static void add_decisions(JsonBuilder *builder, const Comparison *comparison)
{
    const DecisionPair *first = comparison->first_difference;

    command_json_number(builder, "decisions", comparison->decisions[0]->len);
    command_json_number(builder, "reference_decisions", comparison->decisions[1]->len);
    command_json_number(builder, "same_decisions", comparison->same_count);
    json_builder_set_member_name(builder, "first_difference");
    if (first == NULL) {
        json_builder_add_null_value(builder);
        return;
    }
    json_builder_begin_object(builder);
    contrast_add_decision_json(builder, "run", first->sides[0]);
    contrast_add_decision_json(builder, "reference", first->sides[1]);
    add_curves(builder, "inputs", comparison->inputs, &comparison->input_grid);
    json_builder_end_object(builder);
}

static void add_crossings(JsonBuilder *builder, const Crossings *crossings)
{
    command_json_number(builder, "cip_decisions", crossings->decision_counts[0]);
    command_json_number(builder, "reference_cip_decisions", crossings->decision_counts[1]);
    command_json_number(builder, "same_cip_decisions", crossings->same_count);
    json_builder_set_member_name(builder, "first_cip_difference");
    if (crossings->first_difference == NULL) {
        json_builder_add_null_value(builder);
    } else {
        json_builder_begin_object(builder);
        command_json_number(builder, "run_id", (double)crossings->first_run_id);
        command_json_number(builder, "time_s", crossings->first_time_s);
        command_json_text(builder, "decision", crossings->first_difference);
        json_builder_end_object(builder);
    }

    json_builder_set_member_name(builder, "wan_traffic");
    json_builder_begin_array(builder);
    for (guint i = 0; i < crossings->traffic->len; i++) {
        const Crossing *crossing = &g_array_index(crossings->traffic, Crossing, i);
        json_builder_begin_object(builder);
        command_json_text(builder, "site", crossing->from);
        command_json_text(builder, "to_site", crossing->to);
        command_json_text(builder, "kind", crossing->kind);
        command_json_number(builder, "value", crossing->bytes[0]);
        command_json_number(builder, "reference", crossing->bytes[1]);
        json_builder_end_object(builder);
    }
    json_builder_end_array(builder);
}

void contrast_add_json(JsonBuilder *builder, const Comparison *comparison)
{
    json_builder_begin_object(builder);
    command_json_number(builder, "run_id", (double)comparison->run->id);
    json_builder_set_member_name(builder, "reference_ids");
    json_builder_begin_array(builder);
    for (guint i = 0; i < comparison->references->len; i++)
        json_builder_add_int_value(builder, ((const Run *)comparison->references->pdata[i])->id);
    json_builder_end_array(builder);

    add_figures(builder, comparison->figures);
    add_curves(builder, "metrics", comparison->curves, &comparison->grid);
    add_decisions(builder, comparison);
    if (comparison->crossings != NULL)
        add_crossings(builder, comparison->crossings);
    json_builder_end_object(builder);
}
