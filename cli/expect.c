/* Checks a scenario's expectations before a run, and judges them after it. */
#include "cli/expect.h"

#include "analysis/figures.h"
#include "analysis/inquiry.h"
#include "base/error.h"
#include "base/suggest.h"
#include "scenarios/loader/scenario.h"

static gboolean check_one(const ScenarioExpectation *expectation, GError **error)
{
    if (expectation->sql != NULL) {
        g_autoptr(GError) cause = NULL;
        return inquiry_check(expectation->sql, &cause) ||
               orca_node_error(expectation->node, error, "%s", cause->message);
    }
    if (g_strv_contains(figure_names(), expectation->summary))
        return TRUE;
    g_autofree char *fix = suggest_fix(expectation->summary, figure_names());
    return orca_node_error(expectation->node, error, "no summary figure '%s'; %s",
                           expectation->summary, fix);
}

gboolean expect_check(const GArray *expectations, GError **error)
{
    for (guint i = 0; i < expectations->len; i++) {
        if (!check_one(&g_array_index(expectations, ScenarioExpectation, i), error))
            return FALSE;
    }
    return TRUE;
}

static gboolean find_value(const ScenarioExpectation *expectation, Store *store, int64_t run_id,
                           double *value, GError **error)
{
    if (expectation->sql != NULL)
        return inquiry_ask(store, run_id, expectation->sql, INQUIRY_PATIENCE_S, value, error);

    *value =
        store_number(store, "figure", CELLS(cell_int(run_id), cell_text(expectation->summary)));
    return !isnan(*value) || spyhop_bad_input(error, "this run has no such figure");
}

void expect_judge(const GArray *expectations, Store *store, int64_t run_id, Batch *batch)
{
    for (guint i = 0; i < expectations->len; i++) {
        const ScenarioExpectation *one = &g_array_index(expectations, ScenarioExpectation, i);
        const char *subject = one->summary != NULL ? one->summary : one->sql;
        g_autofree char *place = g_strdup_printf("%s:%ld", one->node->file, one->node->line);
        g_autoptr(GError) problem = NULL;
        double value = NAN;

        gboolean found = find_value(one, store, run_id, &value, &problem);
        batch_add(batch, "add_expectation",
                  CELLS(cell_text(one->name != NULL ? one->name : subject),
                        cell_real(found ? value : NAN), cell_real(one->min), cell_real(one->max),
                        cell_int(found && value >= one->min && value <= one->max),
                        cell_text(found ? NULL : problem->message), cell_text(place)));
    }
}
