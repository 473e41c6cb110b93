/* Searches each space's grid for its best candidate, and checks the winners on cases that the
 * search never saw.
 *
 * It is a compass search: try a stride to each side of the best so far along every axis, and halve
 * the stride when none is better. At a stride of one it also tries two axes at once, which is how
 * it moves along the edge of a bound. It finds a local optimum, like any search short of the grid.
 */
#include "base/each.h"
#include "base/owned.h"
#include "experiment/sweep/sweep.h"

#define MAX_HALVINGS 14 /* by then every stride is one */

typedef struct {
    const Space *space;
    GHashTable *tried; /* a candidate's name to its index */
    guint budget;
    gboolean may_exceed_budget; /* the default budget does not hold while out of bounds */
    gboolean out_of_bounds;     /* its best breaks a bound */
    guint best;
    guint halvings;
} Search;

static void propose(Search *search, const guint *positions, GArray *batch)
{
    Candidate candidate = {search->space, axes_index(search->space->axes, positions)};
    g_autoptr(Choice) choice = space_candidate(search->space, candidate.index);

    if ((g_hash_table_size(search->tried) >= search->budget &&
         !(search->may_exceed_budget && search->out_of_bounds)) ||
        g_hash_table_contains(search->tried, choice->name->str))
        return;
    g_hash_table_insert(search->tried, g_strdup(choice->name->str),
                        GUINT_TO_POINTER(candidate.index));
    g_array_append_val(batch, candidate);
}

/* Move 2i goes up axis i, and move 2i + 1 down it. */
static void make_move(const Search *search, guint *positions, guint move)
{
    guint count = g_array_index(search->space->axes, Axis, move / 2).count;
    guint stride = MAX(count >> (search->halvings + 2), 1);
    guint *position = &positions[move / 2];

    *position =
        move % 2 == 0 ? MIN(*position + stride, count - 1) : *position - MIN(*position, stride);
}

static void propose_around(Search *search, gboolean diagonals, GArray *batch)
{
    const GArray *axes = search->space->axes;
    g_autofree guint *positions = g_new(guint, axes->len);

    for (guint move = 0; move < 2 * axes->len; move++) {
        for (guint second = 0; second < (diagonals ? move / 2 * 2 : 1); second++) {
            axes_locate(axes, search->best, positions);
            make_move(search, positions, move);
            if (diagonals)
                make_move(search, positions, second);
            propose(search, positions, batch);
        }
    }
}

static void propose_next(Search *search, GArray *batch)
{
    guint before = batch->len;

    for (propose_around(search, FALSE, batch);
         batch->len == before && search->halvings < MAX_HALVINGS;
         propose_around(search, FALSE, batch))
        search->halvings++;
    if (batch->len == before)
        propose_around(search, TRUE, batch);
}

static Search begin_search(const Sweep *sweep, const Space *space, GArray *batch)
{
    guint size = axes_size(space->axes);
    g_autofree guint *middle = g_new(guint, space->axes->len);
    Search search = {space, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                     .budget = sweep->budget != 0 ? sweep->budget : MAX((size + 1) / 2, 3),
                     .may_exceed_budget = sweep->budget == 0};

    for (guint i = 0; i < space->axes->len; i++)
        middle[i] = g_array_index(space->axes, Axis, i).count / 2;
    search.best = axes_index(space->axes, middle);
    propose(&search, middle, batch);
    propose_around(&search, FALSE, batch);
    return search;
}

static void note_best(Search *search, const Ranking *ranking)
{
    FOR_EACH_VALUE (const Rank, rank, ranking->ranks) {
        void *index = NULL;
        if (g_hash_table_lookup_extended(search->tried, rank->candidate, NULL, &index)) {
            search->best = GPOINTER_TO_UINT(index);
            search->out_of_bounds = rank->excess > 0;
            return;
        }
    }
}

static void clear_search(void *search)
{
    g_hash_table_unref(((Search *)search)->tried);
}

gboolean sweep_search(Sweep *sweep, GError **error)
{
    g_autoptr(GArray) batch = g_array_new(FALSE, FALSE, sizeof(Candidate));
    g_autoptr(GArray) searches = ARRAY_OF(Search, clear_search);

    FOR_EACH_VALUE (const Space, space, sweep->spaces) {
        Search search = begin_search(sweep, space, batch);
        g_array_append_val(searches, search);
    }

    while (batch->len > 0) {
        if (!sweep_run(sweep, "tuning", batch, FALSE, error))
            return FALSE;

        g_autoptr(Ranking) ranking = ranking_new(sweep->store, sweep->id, "tuning", NULL);
        g_array_set_size(batch, 0);
        FOR_EACH_VALUE (Search, search, searches) {
            note_best(search, ranking);
            propose_next(search, batch);
        }
    }

    FOR_EACH_VALUE (const Search, search, searches)
        g_array_append_vals(batch, &(Candidate){search->space, search->best}, 1);
    return sweep_run(sweep, "check", batch, TRUE, error);
}
