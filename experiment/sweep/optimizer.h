/* Searches a grid for the point with the lowest value that keeps its bounds. The caller asks for a
 * batch of points, tries them side by side, and scores them. The same scores give the same points.
 */
#pragma once

#include <glib.h>

typedef struct {
    double value;  /* INFINITY if there is none */
    double excess; /* by how much it breaks the bounds, relative to them; 0 if it keeps them */
} Score;

typedef struct {
    Score score;
    void *data;        /* the caller's */
    guint positions[]; /* by axis */
} Point;

typedef struct Optimizer Optimizer;

/* `axes` is of Axis, and is borrowed. `start` is the first point to be tried. */
Optimizer *optimizer_new(const GArray *axes, const guint *start);
void optimizer_free(Optimizer *optimizer);

/* Adds up to `count` new points to `batch`, and gives their number: 0 once it has settled. They
 * stay the optimizer's. One that the caller does not score counts as the worst. */
guint optimizer_ask(Optimizer *optimizer, guint count, GPtrArray *batch);

/* The point at these positions, which is added if it is new. */
Point *optimizer_point(Optimizer *optimizer, const guint *positions);

/* All points so far: those that keep the bounds by value, and then the others by excess. */
const GPtrArray *optimizer_rank(Optimizer *optimizer);

/* Negative if `a` comes first in that order. */
int score_compare(Score a, Score b);
