/* A dynamic programme over time, size and backlog.
 *
 * A state is a size and a band of backlog, and holds the cheapest path that ends in it. Each path
 * keeps its exact backlog, so the bands lose alternatives, and never make a path look better. */
#include "experiment/tune/planner.h"

#include <math.h>

#include "base/error.h"

enum {
    BANDS_WITHIN = 16, /* the objective; those beyond it grow by the root of two */
    BANDS = BANDS_WITHIN + 14,
    MAX_PRICES = 6,
};

#define NONE G_MAXUINT

/* A second outside, in seconds of running the largest size. */
#define FIRST_PRICE 0.5
#define MAX_PRICE 1e6

/* A rescale that paths share. */
typedef struct {
    guint before; /* the Link of the rescale before; or NONE */
    PlanRescale rescale;
} Link;

typedef struct {
    double price; /* its cost, and the price of its time outside; INFINITY for no path */
    double done;
    double outside_s;
    guint link;

    /* Its last rescale becomes a Link only once another builds on it. Then `step` is NONE. */
    PlanRescale last;
} Path;

typedef struct {
    Path *paths; /* in rising backlog and falling price */
    guint count;
} Front;

/* A path that could rescale, at its price after paying for the change. */
typedef struct {
    double price;
    Path *path;
} Offer;

typedef struct {
    const PlanProblem *problem;
    double outside_price;
    double tuple_price;
    guint step;
    GArray *links;
    Path bands[BANDS];
    Path *sources[BANDS]; /* of the paths in `bands` that rescale in this step; else NULL */
} Planner;

void plan_clear(Plan *plan)
{
    g_clear_pointer(&plan->rescales, g_array_unref);
}

static guint band_of(const PlanStep *step, double done)
{
    double backlog = step->arrived - done;
    double most = step->arrived - step->due;

    if (backlog <= 0)
        return 0;
    if (backlog < most)
        return 1 + (guint)((BANDS_WITHIN - 1) * (backlog / most));
    return most > 0 ? (guint)MIN(BANDS_WITHIN + ilogb(backlog / most * (backlog / most)), BANDS - 1)
                    : BANDS - 1;
}

/* For how long something that goes evenly from `first` to `last` is above zero. */
static double time_above(double first, double last, double length_s)
{
    if (first <= 0 && last <= 0)
        return 0;
    return first > 0 && last > 0 ? length_s : length_s * MAX(first, last) / fabs(last - first);
}

static guint link_of(Planner *planner, Path *path)
{
    if (path->last.step != NONE) {
        g_array_append_vals(planner->links, &(Link){path->link, path->last}, 1);
        path->link = planner->links->len - 1;
        path->last.step = NONE;
    }
    return path->link;
}

/* Takes a path through this step at a size, and keeps it if it is the best of its band. */
static void advance(Planner *planner, Offer offer, guint size, gboolean rescales)
{
    const PlanProblem *problem = planner->problem;
    const PlanStep *step = &problem->steps[planner->step];
    double pause_s = rescales ? problem->pause_s : 0;
    double before = offer.path->done;
    double reach = before + problem->sizes[size].capacity_per_s * problem->efficiency *
                                (problem->step_s - problem->stopped * pause_s);
    double done = MIN(reach, step[1].arrived);
    double overdue = (rescales ? step->due_after_pause : step->due) - before;
    double outside_s = time_above(step->due - before, overdue, pause_s) +
                       time_above(overdue, step[1].due - reach, problem->step_s - pause_s);
    double cost =
        planner->step < problem->free_steps ? 0 : problem->sizes[size].cost_per_s * problem->step_s;
    double price = offer.price + cost + planner->outside_price * outside_s;
    guint band = band_of(step + 1, done);
    Path *held = &planner->bands[band];

    if (price + planner->tuple_price * (held->done - done) >= held->price)
        return;
    *held =
        (Path){price, done, offer.path->outside_s + outside_s, offer.path->link, offer.path->last};
    planner->sources[band] = rescales ? offer.path : NULL;
}

static void fill_front(Planner *planner, const Front *now, const Offer *offers, guint size,
                       Front *next)
{
    double cheapest = INFINITY;

    for (guint band = 0; band < BANDS; band++)
        planner->bands[band] = (Path){.price = INFINITY};
    for (guint i = 0; i < now->count; i++)
        advance(planner, (Offer){now->paths[i].price, &now->paths[i]}, size, FALSE);
    for (guint band = 0; band < BANDS; band++) {
        if (offers[band].price < cheapest) {
            cheapest = offers[band].price;
            advance(planner, offers[band], size, TRUE);
        }
    }

    next->count = 0;
    for (guint band = 0; band < BANDS; band++) {
        Path *path = &planner->bands[band];

        if (path->price >= (next->count > 0 ? next->paths[next->count - 1].price : INFINITY))
            continue;
        if (planner->sources[band] != NULL) {
            path->link = link_of(planner, planner->sources[band]);
            path->last = (PlanRescale){planner->step, size};
        }
        next->paths[next->count++] = *path;
    }
}

/* Offers each size the best paths of all smaller sizes, or of all larger ones. What a change costs
 * adds up along the way, so one pass serves for every pair. */
static void make_offers(const Planner *planner, const Front *fronts, Offer *offers,
                        gboolean upwards)
{
    const PlanProblem *problem = planner->problem;
    double free_s = fmax(0, ((double)problem->free_steps - planner->step) * problem->step_s);
    double paid_s = !upwards                              ? -fmax(0, problem->idle_s - free_s)
                    : planner->step > problem->free_steps ? problem->lead_s
                                                          : 0;
    Offer best[BANDS];
    guint band_count = 0;

    for (guint i = 0; i < problem->size_count; i++) {
        guint size = upwards ? i : problem->size_count - 1 - i;
        double toll = paid_s * problem->sizes[size].cost_per_s;
        Offer *own = &offers[(size_t)size * BANDS];

        for (guint band = 0; band < band_count; band++) {
            if (best[band].price + toll < own[band].price)
                own[band] = (Offer){best[band].price + toll, best[band].path};
        }
        for (Path *path = fronts[size].paths; path < fronts[size].paths + fronts[size].count;
             path++) {
            guint band = band_of(&problem->steps[planner->step], path->done);

            while (band_count <= band)
                best[band_count++] = (Offer){INFINITY, path};
            if (path->price - toll + planner->tuple_price * (best[band].path->done - path->done) <
                best[band].price)
                best[band] = (Offer){path->price - toll, path};
        }
    }
}

static Plan trace_back(Planner *planner, const Front *fronts)
{
    Path *best = NULL;

    for (guint size = 0; size < planner->problem->size_count; size++) {
        Path *last = fronts[size].count > 0 ? &fronts[size].paths[fronts[size].count - 1] : NULL;

        if (best == NULL || (last != NULL && last->price < best->price))
            best = last;
    }
    ORCA_CHECK(best != NULL);

    Plan plan = {g_array_new(FALSE, FALSE, sizeof(PlanRescale)),
                 best->price - planner->outside_price * best->outside_s, best->outside_s};
    for (guint at = link_of(planner, best); at != NONE;
         at = g_array_index(planner->links, Link, at).before)
        g_array_prepend_val(plan.rescales, g_array_index(planner->links, Link, at).rescale);
    return plan;
}

Plan plan_at_price(const PlanProblem *problem, double outside_price)
{
    size_t count = problem->size_count;
    g_autoptr(GArray) links = g_array_new(FALSE, FALSE, sizeof(Link));
    g_autofree Path *paths = g_new(Path, 2 * count * BANDS);
    g_autofree Front *fronts = g_new0(Front, 2 * count);
    g_autofree Offer *offers = g_new0(Offer, count * BANDS);
    const Size *largest = &problem->sizes[count - 1];
    Planner planner = {problem, outside_price,
                       largest->cost_per_s / fmax(largest->capacity_per_s, 1e-9), .links = links};
    Front *now = fronts;

    ORCA_CHECK(problem->first_size < count);
    for (size_t i = 0; i < 2 * count; i++)
        fronts[i] = (Front){paths + i * BANDS, 0};
    paths[(size_t)problem->first_size * BANDS] =
        (Path){.done = problem->steps[0].arrived, .link = NONE, .last.step = NONE};
    now[problem->first_size].count = 1;

    for (; planner.step < problem->step_count; planner.step++) {
        Front *next = now == fronts ? fronts + count : fronts;

        for (size_t i = 0; i < count * BANDS; i++)
            offers[i].price = INFINITY;
        make_offers(&planner, now, offers, TRUE);
        make_offers(&planner, now, offers, FALSE);
        for (guint size = 0; size < count; size++)
            fill_front(&planner, &now[size], &offers[(size_t)size * BANDS], size, &next[size]);
        now = next;
    }
    return trace_back(&planner, now);
}

Plan plan_within(const PlanProblem *problem, double allowed_s, double *price)
{
    double unit = fmax(problem->sizes[problem->size_count - 1].cost_per_s, 1e-9);
    double trying = allowed_s == 0 ? MAX_PRICE : *price > 0 ? *price : FIRST_PRICE;
    double too_low = 0;
    Plan best = {0};

    for (guint round = 1; round <= MAX_PRICES; round++) {
        Plan plan = plan_at_price(problem, trying * unit);

        if (plan.outside_s <= allowed_s || trying == MAX_PRICE) {
            plan_clear(&best);
            best = plan;
            *price = trying;
            if (plan.outside_s >= 0.7 * allowed_s)
                break;
        } else {
            plan_clear(&plan);
            too_low = trying;
        }

        if (best.rescales == NULL)
            trying = round + 1 == MAX_PRICES ? MAX_PRICE : MIN(trying * 4 * round, MAX_PRICE);
        else
            trying = too_low > 0 ? sqrt(too_low * *price) : *price / 2;
    }
    return best;
}
