/* The planner against the exhaustive optimum on small problems, and its speed on large ones. */
#include <stdio.h>
#include <time.h>

#include "tests/agreements/exhaustive.h"

#define MAX_EXCESS 0.05
#define MAX_SECONDS 1.5

enum {
    SMALL_PROBLEMS = 3000,
    LARGE_PROBLEMS = 5,
    OPERATORS = 50,
    SITES = 20
};

static gboolean compare_with_optimum(void)
{
    int solvable = 0, optimal = 0, missed = 0;
    double worst = 0;

    for (guint32 seed = 0; seed < SMALL_PROBLEMS; seed++) {
        g_autoptr(RandomProblem) sample = random_problem_small(seed);
        g_autoptr(OrcaPlan) plan = orca_plan(&sample->problem, NULL);
        Judgement best = exhaustive_best(&sample->problem);

        if (best.fault != NULL)
            continue;
        solvable++;

        Judgement found = plan != NULL ? judge_plan(&sample->problem, plan->steps, plan->count)
                                       : (Judgement){.fault = "no plan"};
        if (found.fault != NULL || found.misplaced > best.misplaced) {
            printf("seed %u: %s\n", seed, found.fault != NULL ? found.fault : "more misplaced");
            missed++;
            continue;
        }
        optimal += found.score <= best.score * (1 + 1e-9);
        worst = MAX(worst, found.score / best.score - 1);
    }
    printf("small: %d problems, %d with a plan, %d optimal, %d missed, worst %.2f%% over\n",
           SMALL_PROBLEMS, solvable, optimal, missed, 100 * worst);
    return missed == 0 && worst <= MAX_EXCESS;
}

static gboolean time_large(double slack)
{
    double slowest_s = 0, total_s = 0;
    int planned = 0;

    for (guint32 seed = 0; seed < LARGE_PROBLEMS; seed++) {
        g_autoptr(RandomProblem) sample = random_problem_large(seed, OPERATORS, SITES, slack);
        g_autoptr(GError) error = NULL;
        clock_t start = clock();
        g_autoptr(OrcaPlan) plan = orca_plan(&sample->problem, &error);
        double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;

        if (plan == NULL)
            printf("seed %u: %s\n", seed, error->message);
        else
            planned += judge_plan(&sample->problem, plan->steps, plan->count).fault == NULL;
        slowest_s = MAX(slowest_s, seconds);
        total_s += seconds;
    }
    printf("%d operators, %d sites, %g times the cores needed: %d of %d planned, "
           "mean %.2f s, slowest %.2f s of CPU\n",
           OPERATORS, SITES, slack, planned, LARGE_PROBLEMS, total_s / LARGE_PROBLEMS, slowest_s);
    return planned == LARGE_PROBLEMS && slowest_s <= MAX_SECONDS;
}

int main(void)
{
    static const double slacks[] = {50, 5, 2};
    gboolean met = compare_with_optimum();

    for (guint i = 0; i < G_N_ELEMENTS(slacks); i++)
        met &= time_large(slacks[i]);
    return met ? 0 : 1;
}
