/* The planner against exhaustive search, and the optimizer on a problem with a known optimum. */
#include <math.h>

#include "base/each.h"
#include "experiment/sweep/grid.h"
#include "experiment/sweep/optimizer.h"
#include "experiment/tune/planner.h"
#include "random/stream.h"

enum {
    STEPS = 7,
    SIZES = 4,
    STEP_S = 60,
    CAPACITY = 10,
};

typedef struct {
    double per_s[STEPS];
    int pause_s;
    int objective_s;
    int lead_s;
} Problem;

static double arrived(const Problem *given, int time_s)
{
    double tuples = 0;

    for (int step = 0; step < STEPS; step++)
        tuples += given->per_s[step] * CLAMP(time_s - step * STEP_S, 0, STEP_S);
    return tuples;
}

/* A queue followed second by second. INFINITY if a tuple ever waits longer than the objective. */
static double cost_of(const Problem *given, const guint *sizes, int slack_s)
{
    double done = 0;
    double cost = 0;

    for (int step = 0; step < STEPS; step++) {
        guint before = step > 0 ? sizes[step - 1] : SIZES - 1;

        cost += (sizes[step] + 1) * STEP_S +
                (sizes[step] > before ? (sizes[step] - before) * (guint)given->lead_s : 0);
        for (int second = 1; second <= STEP_S; second++) {
            int now_s = step * STEP_S + second;

            if (sizes[step] == before || second > given->pause_s)
                done = fmin(done + (sizes[step] + 1) * CAPACITY, arrived(given, now_s));
            if (done + 1e-6 < arrived(given, now_s - given->objective_s - slack_s))
                return INFINITY;
        }
    }
    return cost;
}

static double search_all(const Problem *given)
{
    double least = INFINITY;

    for (guint number = 0; number < 1U << 2 * STEPS; number++) {
        guint sizes[STEPS];

        for (guint step = 0; step < STEPS; step++)
            sizes[step] = number >> 2 * step & 3;
        least = fmin(least, cost_of(given, sizes, 0));
    }
    return least;
}

static void test_it_matches_exhaustive_search(void)
{
    DrawStream stream = draw_stream(7, "planner", "cases");
    Size sizes[SIZES];
    PlanStep steps[STEPS + 1];

    for (int i = 0; i < SIZES; i++)
        sizes[i] = (Size){.capacity_per_s = (i + 1) * CAPACITY, .cost_per_s = i + 1};
    for (int round = 0; round < 8; round++) {
        Problem given = {
            .pause_s = 10 * (round % 4), .objective_s = 60, .lead_s = 20 * (round % 3)};
        double price = 0;

        for (int i = 0; i < STEPS; i++)
            given.per_s[i] = 3 + 35 * draw_uniform(&stream);
        for (int i = 0; i <= STEPS; i++)
            steps[i] = (PlanStep){arrived(&given, i * STEP_S),
                                  arrived(&given, i * STEP_S - given.objective_s),
                                  arrived(&given, i * STEP_S + given.pause_s - given.objective_s)};

        PlanProblem problem = {steps,        STEPS, 0,     STEP_S, given.pause_s, 1,
                               given.lead_s, 0,     sizes, SIZES,  SIZES - 1,     1};
        g_auto(Plan) plan = plan_within(&problem, 0, &price);
        guint chosen[STEPS];
        for (guint step = 0; step < STEPS; step++) {
            chosen[step] = SIZES - 1;
            FOR_EACH_VALUE (const PlanRescale, rescale, plan.rescales)
                chosen[step] = rescale->step <= step ? rescale->size : chosen[step];
        }
        g_assert_cmpfloat_with_epsilon(cost_of(&given, chosen, 1), plan.cost, 1e-3);
        g_assert_cmpfloat_with_epsilon(plan.cost / search_all(&given), 1, 0.02);
    }
}

/* The least a + 2b + 4c with abc >= 8,000 is 120, at 40, 20 and 10. Two more axes do not matter. */
static void test_the_optimizer_follows_a_bound(void)
{
    g_autoptr(GArray) axes = axes_new();
    g_autoptr(GPtrArray) batch = g_ptr_array_new();

    for (const char *const *axis =
             (const char *[]){"a=0..99/1", "b=0..99/1", "c=0..99/1", "d=0..9", "e=0..9", NULL};
         *axis != NULL; axis++)
        g_assert_true(axis_add(axes, "--param", *axis, NULL));

    Optimizer *optimizer = optimizer_new(axes, (guint[]){99, 99, 99, 0, 0});
    for (; optimizer_ask(optimizer, 12, batch) > 0; g_ptr_array_set_size(batch, 0)) {
        FOR_EACH (Point, point, batch) {
            const guint *at = point->positions;
            point->score = (Score){at[0] + 2 * at[1] + 4 * at[2],
                                   fmax(0, 8000 / fmax(1, at[0] * at[1] * at[2]) - 1)};
        }
    }

    const GPtrArray *points = optimizer_rank(optimizer);
    g_assert_cmpfloat(((const Point *)points->pdata[0])->score.excess, ==, 0);
    g_assert_cmpfloat(((const Point *)points->pdata[0])->score.value, <=, 120 * 1.03);
    g_assert_cmpuint(points->len, <, 1000);
    optimizer_free(optimizer);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/planner/exhaustive", test_it_matches_exhaustive_search);
    g_test_add_func("/optimizer/bound", test_the_optimizer_follows_a_bound);
    return g_test_run();
}
