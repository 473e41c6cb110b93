/* A tuning's answer as JSON. */
#include "base/quantity.h"
#include "base/strv.h"
#include "cli/tune_view.h"

static const char *const verdicts[] = {[TUNE_SAVES] = "saves",
                                       [TUNE_MENDS] = "mends",
                                       [TUNE_AS_GOOD] = "as_good",
                                       [TUNE_UNMET] = "unmet"};

static void add_entry(JsonBuilder *builder, const char *name, const TuneEntry *entry)
{
    if (entry->policy == NULL) {
        json_add_text(builder, name, NULL);
        return;
    }
    json_open_object(builder, name);
    json_add_text(builder, "policy", entry->policy);
    json_open_object(builder, "params");
    for (char **param = entry->params; *param != NULL; param++) {
        g_auto(GStrv) parts = g_strsplit(*param, "=", 2);
        json_add_text(builder, parts[0], parts[1]);
    }
    json_builder_end_object(builder);
    json_add_number(builder, "cost", outcome_cost(&entry->outcome));
    json_add_number(builder, "outside", outcome_outside(&entry->outcome));
    json_add_number(builder, "rescales", entry->outcome.rescales);
    json_add_number(builder, "alerts", entry->outcome.alerts);
    json_add_number(builder, "run_id",
                    entry->outcome.run_id != 0 ? (double)entry->outcome.run_id : NAN);
    json_builder_end_object(builder);
}

static void add_checks(JsonBuilder *builder, const TuneAnswer *answer)
{
    const TuneHour *hour = &answer->hour;

    json_open_object(builder, "stresses");
    FOR_EACH_VALUE (const TuneStress, stress, answer->stresses)
        json_add_number(builder, stress->name, stress->outside);
    json_builder_end_object(builder);
    if (hour->length_s == 0) {
        json_add_text(builder, "hardest", NULL);
        return;
    }
    json_open_object(builder, "hardest");
    json_add_number(builder, "from_s", hour->from_s);
    json_add_number(builder, "to_s", hour->from_s + hour->length_s);
    json_add_number(builder, "flow_outside_s", hour->flow_outside_s);
    json_add_number(builder, "tuple_outside_s", hour->tuple_outside_s);
    json_add_boolean(builder, "agrees", hour->agrees);
    json_builder_end_object(builder);
}

static void add_answer(JsonBuilder *builder, const TuneAnswer *answer, const char *patch_path)
{
    g_autofree char *verdict = tune_verdict(answer);

    json_add_text(builder, "scenario", answer->path);
    json_add_text(builder, "verdict", verdicts[answer->verdict]);
    json_add_text(builder, "message", verdict);
    json_add_text(builder, "cost_figure", cost_figures[answer->cost_kind]);
    json_add_number(builder, "objective_s", ns_to_seconds(answer->objective_ns));
    json_add_number(builder, "keep", 1 - answer->allowed);
    json_open_object(builder, "judged");
    json_add_number(builder, "from_s", ns_to_seconds(answer->from_ns));
    json_add_number(builder, "to_s", ns_to_seconds(answer->to_ns));
    json_builder_end_object(builder);

    add_entry(builder, "today", &answer->today);
    add_entry(builder, "best", &answer->best);
    add_entry(builder, "hindsight", &answer->hindsight);
    json_add_number(builder, "lower_bound", answer->lower_bound);
    json_add_number(builder, "saving", answer->saving.mean);
    json_add_number(builder, "saving_margin", answer->saving.margin);
    add_checks(builder, answer);
    json_add_number(builder, "settings_tried", answer->settings_tried);
    json_add_boolean(builder, "settled", answer->has_settled);
    json_add_text(builder, "patch", answer_has_patch(answer) ? patch_path : NULL);
    json_add_texts(builder, "warnings", strv_of(answer->warnings));
}

void tune_print_json(const GPtrArray *answers, const char *patch_path)
{
    g_autoptr(JsonBuilder) builder = json_builder_begin_object(json_builder_new());

    if (answers->len == 1) {
        add_answer(builder, answers->pdata[0], patch_path);
    } else {
        json_open_array(builder, "jobs");
        FOR_EACH (const TuneAnswer, answer, answers) {
            add_answer(json_builder_begin_object(builder), answer, patch_path);
            json_builder_end_object(builder);
        }
        json_builder_end_array(builder);
    }
    command_print_json(json_builder_end_object(builder));
}

static void add_parts(JsonBuilder *builder, const char *name, const TuneEntry *entry)
{
    json_open_array(builder, name);
    for (guint i = 0; entry->policy != NULL && i < entry->outcome.parts_done; i++)
        json_add_number_item(builder, part_of(entry->outcome.costs, i));
    json_builder_end_array(builder);
}

/* report/page/types.d.ts describes these, which --json does not promise. */
static void add_report_members(JsonBuilder *builder, const TuneAnswer *answer)
{
    json_add_text(builder, "name", answer->name);
    json_add_number(builder, "searched_s", ns_to_seconds(answer->searched_ns));
    json_add_boolean(builder, "best_keeps", answer->best_keeps);
    json_add_number(builder, "earlier_outside", answer->earlier_outside);
    json_add_text(builder, "limit", answer->limit);
    json_add_text(builder, "hindsight_omission", answer->hindsight_omission);
    json_add_text(builder, "hardest_omission", answer->hour.omission);
    json_open_object(builder, "part_costs");
    add_parts(builder, "today", &answer->today);
    add_parts(builder, "best", &answer->best);
    add_parts(builder, "hindsight", &answer->hindsight);
    json_builder_end_object(builder);
    json_open_array(builder, "changes");
    FOR_EACH_VALUE (const TuneChange, change, answer->changes) {
        json_add_text(json_builder_begin_object(builder), "name", change->name);
        json_add_text(builder, "from", change->from);
        json_add_text(builder, "to", change->to);
        json_builder_end_object(builder);
    }
    json_builder_end_array(builder);
}

void tune_store(const TuneAnswer *answer, const char *patch, Store *store)
{
    g_autoptr(JsonBuilder) builder = json_builder_begin_object(json_builder_new());

    add_answer(builder, answer, NULL);
    add_report_members(builder, answer);
    json_add_text(builder, "patch_text", patch);

    g_autoptr(JsonNode) root = json_builder_get_root(json_builder_end_object(builder));
    g_autofree char *text = json_to_string(root, FALSE);
    store_execute(store, "make_tunings", NULL);
    store_execute(store, "add_tuning",
                  CELLS(cell_int(answer->today.outcome.run_id),
                        cell_int(answer->best.outcome.run_id), cell_text(text)));
}
