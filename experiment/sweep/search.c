/* Searches each space's grid for its best candidate, and checks the winners on cases that the
 * search never saw. */
#include "base/each.h"
#include "base/owned.h"
#include "experiment/sweep/optimizer.h"
#include "experiment/sweep/sweep.h"

#define BATCH                                                                                      \
    6 /* candidates of a space at a time, so that the same runs are made on any machine            \
       */

typedef struct {
    const Space *space;
    Optimizer *optimizer;
    GHashTable *tried; /* a candidate's name to its Point */
} Search;

static void clear_search(void *search)
{
    optimizer_free(((Search *)search)->optimizer);
    g_hash_table_unref(((Search *)search)->tried);
}

static Search begin_search(const Space *space)
{
    g_autofree guint *middle = g_new0(guint, space->axes->len + 1);

    for (guint i = 0; i < space->axes->len; i++)
        middle[i] = g_array_index(space->axes, Axis, i).count / 2;
    return (Search){space, optimizer_new(space->axes, middle),
                    g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
}

static Candidate candidate_at(const Search *search, const Point *point)
{
    return (Candidate){search->space, axes_index(search->space->axes, point->positions)};
}

static const Point *best_of(const Search *search)
{
    return optimizer_rank(search->optimizer)->pdata[0];
}

/* The default budget does not hold while the best breaks a bound. */
static guint count_left(const Sweep *sweep, const Search *search)
{
    guint size = axes_size(search->space->axes);
    guint budget = sweep->budget != 0                  ? sweep->budget
                   : best_of(search)->score.excess > 0 ? size
                                                       : MAX((size + 1) / 2, 3);

    return budget - MIN(budget, g_hash_table_size(search->tried));
}

static void propose(Sweep *sweep, const Search *search, GArray *batch)
{
    g_autoptr(GPtrArray) points = g_ptr_array_new();
    guint left = count_left(sweep, search);
    guint most = MIN(BATCH, MAX(axes_size(search->space->axes) / 4, 1));

    /* Without a budget it asks all the same, to learn whether the search had settled. */
    optimizer_ask(search->optimizer, CLAMP(left, 1, most), points);
    sweep->is_cut_short |= left == 0 && points->len > 0;
    for (guint i = 0; i < MIN(points->len, left); i++) {
        Candidate candidate = candidate_at(search, points->pdata[i]);
        g_autoptr(Choice) choice = space_candidate(search->space, candidate.index);

        g_hash_table_insert(search->tried, g_strdup(choice->name->str), points->pdata[i]);
        g_array_append_val(batch, candidate);
    }
}

static void take_scores(const Search *search, const Ranking *ranking)
{
    FOR_EACH_VALUE (const Rank, rank, ranking->ranks) {
        Point *point = g_hash_table_lookup(search->tried, rank->candidate);

        if (point != NULL && rank->failed == 0)
            point->score = (Score){rank->score.mean, rank->excess};
    }
}

/* The ranking breaks ties by cost, which the optimizer does not see. */
static Candidate find_winner(const Search *search, const Ranking *ranking)
{
    FOR_EACH_VALUE (const Rank, rank, ranking->ranks) {
        const Point *point = g_hash_table_lookup(search->tried, rank->candidate);

        if (point != NULL)
            return candidate_at(search, point);
    }
    return candidate_at(search, best_of(search));
}

gboolean sweep_search(Sweep *sweep, GError **error)
{
    g_autoptr(GArray) batch = g_array_new(FALSE, FALSE, sizeof(Candidate));
    g_autoptr(GArray) searches = ARRAY_OF(Search, clear_search);
    g_autoptr(Ranking) ranking = NULL;

    FOR_EACH_VALUE (const Space, space, sweep->spaces) {
        Search search = begin_search(space);
        g_array_append_val(searches, search);
        propose(sweep, &search, batch);
    }

    do {
        if (!sweep_run(sweep, "tuning", batch, FALSE, error))
            return FALSE;
        g_clear_pointer(&ranking, ranking_free);
        ranking = ranking_new(sweep->store, sweep->id, "tuning", NULL);
        g_array_set_size(batch, 0);
        FOR_EACH_VALUE (const Search, search, searches) {
            take_scores(search, ranking);
            propose(sweep, search, batch);
        }
    } while (batch->len > 0);

    FOR_EACH_VALUE (const Search, search, searches) {
        Candidate winner = find_winner(search, ranking);
        g_array_append_val(batch, winner);
    }
    return sweep_run(sweep, "check", batch, TRUE, error);
}
