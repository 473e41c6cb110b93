/* Prints how one run differs from its reference: figures, metrics over time, and decisions. */
#include "cli/compare_view.h"

#include <stdio.h>

#include "base/each.h"
#include "base/quantity.h"
#include "cli/table.h"

#define MAX_CURVES 24
#define MAX_INPUTS 16
#define PAIRS_BEFORE 3
#define MAX_PAIRS 10
#define NEGLIGIBLE_SHARE 0.05

static void add_percent(Table *table, double share, gboolean signed_share)
{
    if (isnan(share))
        table_cell(table, "-");
    else if (isinf(share))
        table_cell(table, "from 0");
    else if (signed_share && share != 0)
        table_cell(table, "%+.1f%%", 100 * share);
    else
        table_cell(table, "%.1f%%", 100 * share);
}

static char *name_run(const Run *run)
{
    return g_strdup_printf("run %" G_GINT64_FORMAT, run->id);
}

static char *name_references(const GPtrArray *references)
{
    GString *text = g_string_new(references->len > 1 ? "the mean of runs" : "run");
    for (guint i = 0; i < references->len; i++)
        g_string_append_printf(text, "%s %" G_GINT64_FORMAT, i > 0 ? "," : "",
                               ((const Run *)references->pdata[i])->id);
    return g_string_free(text, FALSE);
}

static void print_figures(const Comparison *comparison, const char *own, const char *other)
{
    gboolean repeated = comparison->references->len > 1;
    g_autoptr(Table) table = table_new("lrrrrrl");

    table_headings(table, "figure", own, other, "error", repeated ? "least" : NULL, "most", NULL);
    FOR_EACH_VALUE (const FigureError, figure, comparison->figures) {
        if (figure->value == 0 && figure->reference == 0)
            continue;
        table_texts(table, STYLE_PLAIN, figure->name, NULL);
        table_number(table, figure->value);
        table_number(table, figure->reference);
        add_percent(table, figure->error, TRUE);
        if (repeated) {
            table_number(table, figure->min);
            table_number(table, figure->max);
            table_cell(table, "%s", figure->within_noise && figure->error != 0 ? "noise" : "");
        }
    }
    table_print(table);
    if (repeated)
        puts("  'noise': one more real run could differ as much (95% prediction interval).");
    else if (!run_is_simulated(comparison->references->pdata[0]))
        puts("  One real run cannot tell noise from model error; repeat it.");
}

/* A mark for each bin, by its difference as a share of the reference's mean. */
static char *sparkline(const Curve *curve, uint32_t count)
{
    static const double limits[] = {0.02, 0.1, 0.3};
    static const char marks[] = "_.o#";
    char *line = g_strnfill(count, ' ');
    double total = 0;
    double present = 0;

    for (uint32_t i = 0; i < count; i++) {
        total += isnan(curve->reference[i]) ? 0 : fabs(curve->reference[i]);
        present += isnan(curve->reference[i]) ? 0 : 1;
    }
    for (uint32_t i = 0; i < count; i++) {
        double difference = fabs(curve->value[i] - curve->reference[i]);
        size_t level = 0;
        while (level < G_N_ELEMENTS(limits) && difference * present > limits[level] * total)
            level++;
        if (!isnan(difference))
            line[i] = marks[level];
    }
    return line;
}

/* An operator's output is shown as the next one's input. A tiny share of time is left out, though
 * its relative error is large where the simulation has none. */
static gboolean is_worth_showing(const Curve *curve)
{
    double gap = fabs(curve->value[curve->worst] - curve->reference[curve->worst]);
    if (g_str_has_suffix(curve->name, "_s/s") && gap < NEGLIGIBLE_SHARE)
        return FALSE;
    return curve->error > 0 && !g_str_equal(curve->name, "tuples_out/s");
}

static void print_curves(const Comparison *comparison)
{
    g_autoptr(Table) table = table_new("llrrrl");
    guint count = 0;

    table_headings(table, "operator", "metric", "error", "noise", "worst at", "over time", NULL);
    FOR_EACH (const Curve, curve, comparison->curves) {
        if (!is_worth_showing(curve) || count++ >= MAX_CURVES)
            continue;
        g_autofree char *when =
            quantity_format_roughly((curve->worst + 1) * comparison->grid.width_s);
        g_autofree char *line = sparkline(curve, comparison->grid.count);
        table_texts(table, STYLE_PLAIN, curve->subject, curve->name, NULL);
        add_percent(table, curve->error, FALSE);
        add_percent(table, curve->noise, FALSE);
        table_cell(table, "%s", when);
        table_cell(table, "%s", line);
    }
    if (count == 0) {
        puts(comparison->curves->len > 0 ? "\nThe metrics agree, but for trifles of time."
                                         : "\nThe runs have no metric in common.");
        return;
    }

    g_autofree char *width = quantity_format_roughly(comparison->grid.width_s);
    printf("\nMetrics, in steps of %s (_ within 2%%, . within 10%%, o within 30%%, # beyond):\n",
           width);
    table_print(table);
    if (count > MAX_CURVES)
        printf("  --json has %u more.\n", count - MAX_CURVES);
}

void compare_view_decision(const char *title, const Decision *decision)
{
    if (decision == NULL) {
        printf("  %s: nothing of the kind\n", title);
        return;
    }
    printf("  %s, at %.10g s: %s\n", title, decision->time_s, decision->what);
    const char *lines[][2] = {
        {"on", decision->cause}, {"because", decision->reason}, {"with", decision->numbers}};
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
        if (lines[i][1][0] != '\0')
            printf("    %s %s\n", lines[i][0], lines[i][1]);
    }
}

static void print_pairs(const Comparison *comparison, const char *own, const char *other)
{
    const DecisionPair *pairs = &g_array_index(comparison->pairs, DecisionPair, 0);
    guint first = (guint)MAX(comparison->first_difference - pairs - PAIRS_BEFORE, 0);
    g_autoptr(Table) table = table_new("lrlrl");

    table_headings(table, "", "time_s", own, "time_s", other, NULL);
    for (guint i = first; i < MIN(comparison->pairs->len, first + MAX_PAIRS); i++) {
        table_texts(table, pairs[i].same ? STYLE_PLAIN : STYLE_WARNING, pairs[i].same ? "=" : "!",
                    NULL);
        for (size_t side = 0; side < G_N_ELEMENTS(pairs[i].sides); side++) {
            const Decision *decision = pairs[i].sides[side];
            table_number(table, decision != NULL ? decision->time_s : NAN);
            table_cell(table, "%s", decision != NULL ? decision->what : "");
        }
    }
    table_print(table);
}

static void print_inputs(const Comparison *comparison, const char *own, const char *other)
{
    g_autoptr(Table) table = table_new("llr");
    guint count = 0;

    table_headings(table, "operator", "metric", own, other, NULL);
    for (guint i = 0; comparison->inputs != NULL && i < comparison->inputs->len; i++) {
        const Curve *curve = comparison->inputs->pdata[i];
        if (!is_worth_showing(curve) || count++ >= MAX_INPUTS)
            continue;
        table_texts(table, STYLE_PLAIN, curve->subject, curve->name, NULL);
        table_number(table, curve->value[0]);
        table_number(table, curve->reference[0]);
    }
    if (count > 0) {
        const Grid *grid = &comparison->input_grid;
        printf("Metrics that differed from %.10g s to %.10g s:\n", grid->start_s,
               grid->start_s + grid->width_s);
        table_print(table);
    } else if (comparison->inputs != NULL) {
        puts("The metrics just before it agreed.");
    }
}

static void print_decisions(const Comparison *comparison, const char *own)
{
    const DecisionPair *first = comparison->first_difference;
    g_autofree char *other = name_run(comparison->references->pdata[0]);

    printf("\nDecisions: %u in %s, %u in %s, %u the same.\n", comparison->decisions[0]->len, own,
           comparison->decisions[1]->len, other, comparison->same_count);
    if (first == NULL)
        return;
    print_pairs(comparison, own, other);
    puts("The first that differs:");
    compare_view_decision(own, first->sides[0]);
    compare_view_decision(other, first->sides[1]);
    print_inputs(comparison, own, other);
}

static void print_federation(const Comparison *comparison, const char *own, const char *others)
{
    const FederationDiff *federation = comparison->federation;
    g_autofree char *other = name_run(comparison->references->pdata[0]);
    g_autoptr(Table) table = table_new("lllrrr");

    if (federation->first_difference == NULL) {
        printf("\nCIP decisions: the same %u in %s and %s.\n", federation->same_count, own, other);
    } else {
        printf("\nCIP decisions: %u in %s, %u in %s, %u the same.\n",
               federation->decision_counts[0], own, federation->decision_counts[1], other,
               federation->same_count);
        style_print(STYLE_WARNING,
                    "The first that differs, only in run %" G_GINT64_FORMAT ", at %.10g s:\n  %s\n",
                    federation->first_run_id, federation->first_time_s,
                    federation->first_difference);
    }
    if (federation->traffic->len == 0)
        return;

    puts("\nWide-area bytes:");
    table_headings(table, "from", "to", "kind", own, others, "error", NULL);
    FOR_EACH_VALUE (const TrafficDiff, traffic, federation->traffic) {
        double difference = traffic->bytes[0] - traffic->bytes[1];
        table_texts(table, STYLE_PLAIN, traffic->from, traffic->to, traffic->kind, NULL);
        table_number(table, traffic->bytes[0]);
        table_number(table, traffic->bytes[1]);
        add_percent(table, difference == 0 ? 0 : difference / traffic->bytes[1], TRUE);
    }
    table_print(table);
}

void compare_view_print(const Comparison *comparison)
{
    const Run *run = comparison->run;
    const Run *reference = comparison->references->pdata[0];
    g_autofree char *own = name_run(run);
    g_autofree char *others = name_references(comparison->references);

    style_print(STYLE_HEADING, "\nRun %" G_GINT64_FORMAT " (%s, %s) against %s (%s, %s)\n", run->id,
                run->world, run->policy, others, reference->world, reference->policy);
    if (fabs(run->duration_s - reference->duration_s) > reference->resolution_s)
        style_print(STYLE_WARNING, "Warning: one lasted %.10g s and the other %.10g s.\n",
                    run->duration_s, reference->duration_s);
    print_figures(comparison, own, comparison->references->len > 1 ? "mean" : others);
    print_curves(comparison);
    print_decisions(comparison, own);
    if (comparison->federation != NULL)
        print_federation(comparison, own, comparison->references->len > 1 ? "mean" : others);
}
