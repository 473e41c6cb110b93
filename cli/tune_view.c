/* A tuning's answer as text. */
#include "cli/tune_view.h"

#include <stdio.h>

#include "base/quantity.h"
#include "cli/table.h"
#include "traces/timestamp.h"

#define DAY_S 86400.0
#define MONTH_S (30 * DAY_S)
#define MAX_WARNINGS_SHOWN 8

static const char *const cost_labels[] = {
    [COST_MONEY] = "cost", [COST_SLOTS] = "slot-seconds", [COST_REPLICAS] = "replica-seconds"};

static double length_s_of(const TuneAnswer *answer)
{
    return ns_to_seconds(answer->to_ns - answer->from_ns);
}

static double percent_of_today(const TuneAnswer *answer, double cost)
{
    return 100 * cost / fmax(outcome_cost(&answer->today.outcome), 1e-12);
}

/* With three digits, so that a share just over what is allowed does not look equal to it. */
static char *format_share(double share)
{
    return isnan(share) ? g_strdup("broke") : g_strdup_printf("%.3g%%", 100 * share);
}

static char *describe_saving(const TuneAnswer *answer)
{
    double saving = fabs(answer->saving.mean);
    gboolean is_money = answer->cost_kind == COST_MONEY;
    g_autofree char *mean = style_number(saving);
    g_autofree char *margin = style_number(answer->saving.margin);
    g_autofree char *monthly = style_number(saving * MONTH_S / length_s_of(answer));
    GString *text = g_string_new("");

    g_string_printf(text, "%.1f ± %.1f%% %s: %s ± %s%s%s", percent_of_today(answer, saving),
                    percent_of_today(answer, answer->saving.margin),
                    answer->saving.mean >= 0 ? "less" : "more", mean, margin, is_money ? "" : " ",
                    is_money ? "" : cost_labels[answer->cost_kind]);
    if (is_money && length_s_of(answer) >= DAY_S)
        g_string_append_printf(text, ", or %s in 30 days", monthly);
    return g_string_free(text, FALSE);
}

static char *describe_verdict(const TuneAnswer *answer)
{
    g_autofree char *saving = describe_saving(answer);

    if (answer->verdict == TUNE_SAVES)
        return g_strdup_printf("The best settings keep the objective, and cost %s.", saving);
    if (answer->verdict == TUNE_MENDS)
        return g_strdup_printf(
            "Today's settings miss the objective. The best keep it, and cost %s.", saving);
    if (answer->verdict == TUNE_UNMET)
        return g_strdup_printf("No settings that were found keep the objective. What binds is %s.",
                               answer->limit);
    if (!answer->best_keeps)
        return g_strdup("Today's settings keep the objective: keep them. Those that did best on "
                        "the earlier load miss it on the later.");
    if (percent_of_today(answer, answer->saving.mean) >= 1)
        return g_strdup_printf("The best settings cost %s. That is no clear saving, so keep "
                               "today's, or give it more load to judge on.",
                               saving);
    if (answer->settings_tried <= 1 && !answer->has_settled)
        return g_strdup("Today's settings keep the objective. There was no time to try others.");
    return g_strdup("Today's settings are as good as any that were found: keep them.");
}

char *tune_verdict(const TuneAnswer *answer)
{
    double dropped =
        (answer_advises_change(answer) ? &answer->best : &answer->today)->outcome.dropped;
    g_autofree char *verdict = describe_verdict(answer);

    return dropped > answer->allowed && answer->verdict != TUNE_UNMET
               ? g_strdup_printf("%s But they shed or lose %.3g%% of the tuples.", verdict,
                                 100 * dropped)
               : g_steal_pointer(&verdict);
}

static char *describe_time(const TuneAnswer *answer, double time_s)
{
    if (answer->date_ns != 0)
        return timestamp_format(answer->date_ns + llround(time_s) * NS_PER_S);
    return quantity_format_roughly(time_s);
}

static void print_heading(const TuneAnswer *answer)
{
    g_autofree char *objective = quantity_format_duration(answer->objective_ns);
    g_autofree char *searched =
        quantity_format_roughly(ns_to_seconds(answer->from_ns - answer->searched_ns));
    g_autofree char *judged = quantity_format_roughly(length_s_of(answer));
    g_autofree char *from = describe_time(answer, ns_to_seconds(answer->from_ns));

    style_print(STYLE_HEADING, "%s: latency within %s for %g%% of the time\n", answer->name,
                objective, 100 * (1 - answer->allowed));
    style_print(
        STYLE_PLAIN,
        "Searched on %s of load. Judged on the next %s, from %s, which the search never saw.\n\n",
        searched, judged, from);
}

static void add_entry(Table *table, const char *name, const TuneEntry *entry,
                      gboolean shows_dropped)
{
    if (entry->policy == NULL)
        return;

    g_autofree char *policy = g_path_get_basename(entry->policy);
    g_autofree char *outside = format_share(outcome_outside(&entry->outcome));
    g_autofree char *dropped = format_share(entry->outcome.dropped);

    table_texts(table, STYLE_PLAIN, name, policy, NULL);
    table_number(table, outcome_cost(&entry->outcome));
    table_cell(table, "%s", outside);
    table_number(table, entry->outcome.rescales);
    table_number(table, entry->outcome.alerts);
    table_number(table, entry->outcome.run_id != 0 ? (double)entry->outcome.run_id : NAN);
    if (shows_dropped)
        table_cell(table, "%s", dropped);
}

static void print_entries(const TuneAnswer *answer)
{
    gboolean shows_dropped = answer->today.outcome.dropped + answer->best.outcome.dropped > 0;
    g_autoptr(Table) table = table_new("llr");

    table_headings(table, "", "policy", cost_labels[answer->cost_kind], "time outside", "rescales",
                   "alerts", "run", shows_dropped ? "shed or lost" : NULL, NULL);
    add_entry(table, "today", &answer->today, shows_dropped);
    add_entry(table, "best", &answer->best, shows_dropped);
    add_entry(table, "hindsight", &answer->hindsight, shows_dropped);
    if (!isnan(answer->lower_bound)) {
        table_texts(table, STYLE_PLAIN, "lower bound", "any", NULL);
        table_number(table, answer->lower_bound);
    }
    table_print(table);
}

static void print_distance(const TuneAnswer *answer)
{
    double cost = outcome_cost(answer_advises_change(answer) ? &answer->best.outcome
                                                             : &answer->today.outcome);

    if (cost == 0)
        return;
    if (answer->hindsight.policy != NULL) {
        double excess = 100 * (cost / fmax(outcome_cost(&answer->hindsight.outcome), 1e-12) - 1);
        printf("They cost %.0f%% %s than a schedule made in hindsight. ", fabs(excess),
               excess >= 0 ? "more" : "less");
    } else {
        printf("There is no schedule from hindsight: %s. ", answer->hindsight_omission);
    }
    if (isnan(answer->lower_bound))
        printf("There is no lower bound: %s.\n", answer->bound_omission);
    else
        printf("No policy could save more than a further %.0f%%.\n",
               ceil(100 * fmax(0, 1 - answer->lower_bound / fmax(cost, 1e-12))));
}

static void print_changes(const TuneAnswer *answer)
{
    g_autoptr(Table) table = table_new("l");

    table_headings(table, "param", "from", "to", NULL);
    FOR_EACH_VALUE (const TuneChange, change, answer->changes)
        table_texts(table, STYLE_PLAIN, change->name, *change->from != '\0' ? change->from : "-",
                    change->to, NULL);
    if (answer->changes->len > 0) {
        printf("\n");
        table_print(table);
    }
}

static void print_stresses(const TuneAnswer *answer)
{
    g_autoptr(Table) table = table_new("lrl");
    g_autofree char *plain = format_share(answer->earlier_outside);

    table_headings(table, "on the earlier load", "time outside", NULL);
    table_texts(table, STYLE_PLAIN, "as it was", plain, NULL);
    FOR_EACH_VALUE (const TuneStress, stress, answer->stresses) {
        g_autofree char *outside = format_share(stress->outside);
        gboolean holds = stress->outside <= answer->allowed;

        table_texts(table, holds ? STYLE_PLAIN : STYLE_WARNING, stress->name, outside,
                    holds ? NULL : "misses the objective", NULL);
    }
    printf("\n");
    table_print(table);
    printf("\n");
    if (answer->safety_price >= 0.0005)
        printf("Settings that cost %.1f%% less were passed over, as they hold up worse.\n",
               100 * (1 - 1 / (1 + answer->safety_price)));
}

static void print_hour(const TuneAnswer *answer)
{
    const TuneHour *hour = &answer->hour;
    g_autofree char *length = quantity_format_roughly(hour->length_s);
    g_autofree char *from = describe_time(answer, hour->from_s);

    if (hour->omission != NULL)
        style_print(STYLE_WARNING, "The tuple engine has not checked them: %s.\n", hour->omission);
    else
        style_print(hour->agrees ? STYLE_PLAIN : STYLE_WARNING,
                    "In their hardest %s, from %s, the tuple engine has %.0f s outside, and flow "
                    "%.0f s%s.\n",
                    length, from, hour->tuple_outside_s, hour->flow_outside_s,
                    hour->agrees ? "" : ". That is far apart, so doubt these figures");
}

static void print_answer(const TuneAnswer *answer)
{
    g_autofree char *verdict = tune_verdict(answer);

    print_heading(answer);
    print_entries(answer);
    style_print(answer->verdict == TUNE_UNMET ? STYLE_BAD : STYLE_GOOD, "\n%s\n", verdict);
    if (answer->verdict != TUNE_UNMET)
        print_distance(answer);
    if (answer_advises_change(answer)) {
        print_changes(answer);
        print_stresses(answer);
        print_hour(answer);
    }
    if (answer->has_settled)
        printf("The search settled at trial %u.\n", answer->settings_tried);
    else
        style_print(STYLE_WARNING,
                    "The budget ran out at trial %u, so there may be better settings. To go on, "
                    "tune %s again.\n",
                    answer->settings_tried, answer->path);

    (void)fflush(stdout);
    for (guint i = 0; i < MIN(answer->warnings->len, MAX_WARNINGS_SHOWN); i++)
        fprintf(stderr, "Warning: %s\n", (const char *)answer->warnings->pdata[i]);
    if (answer->warnings->len > MAX_WARNINGS_SHOWN)
        fprintf(stderr, "--json has %u more.\n", answer->warnings->len - MAX_WARNINGS_SHOWN);
}

static void print_ranking(const GPtrArray *answers)
{
    static const char *const remarks[] = {[TUNE_SAVES] = "",
                                          [TUNE_MENDS] = "today's miss the objective",
                                          [TUNE_AS_GOOD] = "today's are as good",
                                          [TUNE_UNMET] = "nothing keeps the objective"};
    g_autoptr(Table) table = table_new("lrrll");

    table_headings(table, "job", "saving a day", "of today's", "in", NULL);
    FOR_EACH (const TuneAnswer, answer, answers) {
        double saving = answer_advises_change(answer) ? answer->saving.mean : 0;

        table_texts(table, STYLE_PLAIN, answer->name, NULL);
        table_number(table, saving * DAY_S / length_s_of(answer));
        table_cell(table, "%.1f%%", percent_of_today(answer, saving));
        table_cell(table, "%s", cost_labels[answer->cost_kind]);
        table_cell(table, "%s", remarks[answer->verdict]);
    }
    style_print(STYLE_HEADING, "Where the savings are\n");
    table_print(table);
}

void tune_print(const GPtrArray *answers, const char *patch_path)
{
    gboolean has_patch = FALSE;

    FOR_EACH (const TuneAnswer, answer, answers) {
        print_answer(answer);
        has_patch |= answer_has_patch(answer);
        if (answers->len > 1)
            printf("\n");
    }
    if (answers->len > 1)
        print_ranking(answers);

    g_autofree char *quoted = patch_path != NULL ? g_shell_quote(patch_path) : NULL;
    if (has_patch && patch_path != NULL)
        printf("To apply: kubectl apply -f %s\n",
               g_regex_match_simple("^[\\w./-]+$", patch_path, 0, 0) ? patch_path : quoted);
    else if (has_patch)
        printf("--patch FILE writes the changed manifest.\n");
    else if (patch_path != NULL && g_file_test(patch_path, G_FILE_TEST_IS_REGULAR))
        style_print(STYLE_WARNING,
                    "No change of a manifest is advised. %s is from before: do not apply it.\n",
                    patch_path);
    else if (patch_path != NULL)
        printf("No patch was written, as no change of a manifest is advised.\n");
}
