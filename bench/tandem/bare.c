/* The tandem model as a C loop that does nothing else. Prints tuples and their mean latency. */
#include <gsl/gsl_randist.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define STAGES 4
#define ROOM 4096 /* at a load of 0.8 no queue comes near this */

typedef struct {
    double due[ROOM];
    unsigned head;
    unsigned tail;
} Stage;

static Stage stages[STAGES];

/* When each stage's service ends, and then the next arrival. */
static double next[STAGES + 1] = {INFINITY, INFINITY, INFINITY, INFINITY, 0};

static void arrive(gsl_rng *random, int number, double now, double due)
{
    Stage *stage = &stages[number];

    if (stage->head == stage->tail)
        next[number] = now + gsl_ran_exponential(random, 1);
    stage->due[stage->tail++ % ROOM] = due;
}

int main(int argc, char **argv)
{
    long tuples = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    gsl_rng *random = gsl_rng_alloc(gsl_rng_taus2);
    double total = 0;

    for (long done = 0; done < tuples;) {
        int first = STAGES;
        for (int i = 0; i < STAGES; i++)
            first = next[i] < next[first] ? i : first;

        double now = next[first];
        if (first == STAGES) {
            next[STAGES] = now + gsl_ran_exponential(random, 1 / 0.8);
            arrive(random, 0, now, now);
            continue;
        }

        Stage *stage = &stages[first];
        double due = stage->due[stage->head++ % ROOM];
        next[first] = stage->head == stage->tail ? INFINITY : now + gsl_ran_exponential(random, 1);
        if (first + 1 < STAGES) {
            arrive(random, first + 1, now, due);
        } else {
            total += now - due;
            done++;
        }
    }
    printf("%ld %f\n", tuples, total / (double)tuples);
    gsl_rng_free(random);
    return 0;
}
