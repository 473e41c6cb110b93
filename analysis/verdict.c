/* Says in words what a ranking shows. */
#include <math.h>

#include "analysis/ranking.h"
#include "base/each.h"

gboolean rank_is_behind(const Rank *rank)
{
    return rank->gap.mean > rank->gap.margin;
}

static void compare_with_others(const Ranking *ranking, GString *text)
{
    const Rank *best = (const Rank *)ranking->ranks->data;
    const Rank *close = NULL;
    guint close_count = 0;
    guint other_count = 0;

    for (const Rank *other = best + 1; other < best + ranking->ranks->len; other++) {
        if (other->failed > 0 || other->excess > 0)
            continue;
        other_count++;
        if (!rank_is_behind(other) && close_count++ == 0)
            close = other;
    }

    gboolean is_bounded = *ranking->bounds != '\0';
    if (other_count > 0 && is_bounded)
        g_string_append_printf(text, "Of the %u candidates that keep %s, ", other_count + 1,
                               ranking->bounds);

    if (other_count == 0 && is_bounded)
        g_string_append_printf(text, "%s is the only candidate that keeps %s.", best->candidate,
                               ranking->bounds);
    else if (other_count == 0)
        g_string_append_printf(text, "%s is the only candidate%s.", best->candidate,
                               ranking->ranks->len > 1 ? " with a result in every run" : "");
    else if (close == NULL)
        g_string_append_printf(text, "%s has the lowest %s%s.", best->candidate, ranking->figure,
                               ranking->is_of_search ? " of those that were tried" : ", clearly");
    else if (isnan(close->gap.margin))
        g_string_append_printf(text,
                               "%s comes first, but one sample shows no clear difference; add "
                               "seeds or windows.",
                               best->candidate);
    else
        g_string_append_printf(text, "%s is no clear difference in %s between %s and %s%s.",
                               is_bounded ? "there" : "There", ranking->figure, best->candidate,
                               close->candidate, close_count > 1 ? ", or others" : "");
}

char *ranking_verdict(const Ranking *ranking)
{
    const Rank *best = (const Rank *)ranking->ranks->data;
    GString *text = g_string_new("");

    if (ranking->missing > 0) {
        g_string_printf(text, "There is no answer yet: the sweep lacks %u of its %u runs.",
                        ranking->missing, ranking->runs);
        return g_string_free(text, FALSE);
    }
    if (ranking->ranks->len == 0 || best->failed > 0)
        return g_string_free(
            g_string_append(text,
                            "No candidate has a result in every run. A run has none if it broke, "
                            "or if its summary lacks a figure that is ranked or bounded."),
            FALSE);
    if (best->excess > 0)
        g_string_printf(text, "No candidate keeps %s; %s comes nearest.", ranking->bounds,
                        best->candidate);
    else
        compare_with_others(ranking, text);
    if (ranking->baseline != NULL && ranking->baseline->score.mean > 0 &&
        !isnan(best->change.mean)) {
        double percent = 100 / ranking->baseline->score.mean;

        g_string_append_printf(text, " Its %s is %.1f%% %s the baseline's", ranking->figure,
                               fabs(best->change.mean) * percent,
                               best->change.mean > 0 ? "above" : "below");
        g_string_append_printf(text, isnan(best->change.margin) ? "." : ", give or take %.1f.",
                               best->change.margin * percent);
    }
    if (best->shed > 0)
        g_string_append_printf(text, " %s sheds tuples.", best->candidate);
    if (best->lost > 0)
        g_string_append_printf(text, " %s %s.", best->candidate,
                               best->replayed > 0
                                   ? "drops tuples in failures, and replays some or all"
                                   : "loses tuples");

    guint broken = 0;
    FOR_EACH_VALUE (const Rank, rank, ranking->ranks)
        broken += rank->failed > 0;
    if (broken > 0)
        g_string_append_printf(text, " %u of the %u candidates could not be judged.", broken,
                               ranking->ranks->len);
    return g_string_free(text, FALSE);
}

char *rank_remark(const Rank *rank)
{
    GString *text = g_string_new("");

    if (rank->failed > 0)
        g_string_append_printf(text, ", no result in %u of %u runs", rank->failed, rank->runs);
    if (rank->excess > 0)
        g_string_append(text, ", out of bounds");
    else if (!isnan(rank->gap.mean) && !rank_is_behind(rank))
        g_string_append(text, ", no clear difference");
    if (rank->unmet > 0)
        g_string_append_printf(text, ", expectations failed in %u", rank->unmet);
    if (rank->on_front)
        g_string_append(text, ", Pareto front");
    return g_string_free(g_string_erase(text, 0, (gssize)MIN(text->len, 2)), FALSE);
}
