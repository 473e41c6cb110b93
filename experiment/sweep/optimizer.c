/* An evolutionary search in three stages: a quasi-random sample of the whole grid; children of the
 * best points, until they have long brought nothing; and the neighbours of the best one.
 *
 * The searches of NLopt and GSL ask for one point at a time, so they would leave all cores but one
 * idle. */
#include "experiment/sweep/optimizer.h"

#include <gsl/gsl_qrng.h>
#include <math.h>

#include "base/each.h"
#include "base/order.h"
#include "experiment/sweep/grid.h"
#include "random/stream.h"

#define MAX_SAMPLED_AXES 1229 /* of GSL's Halton sequences */
#define SAMPLES_PER_AXIS 5
#define MAX_PATIENCE 400
#define MAX_DRAWS 200 /* for one new child */
#define MAX_DIAGONAL_AXES 3

/* A gain below this share of the value does not keep the search going. */
#define MIN_GAIN 0.002

/* Points just beyond a bound are good parents, since the optimum lies on it. For choosing them,
 * e times the bound is as bad as a value that is this share higher. */
#define EXCESS_PRICE 0.3

struct Optimizer {
    const GArray *axes;
    Point *start;
    GPtrArray *points;
    GHashTable *known; /* positions, as GBytes, to the Point */
    gsl_qrng *sampler;
    DrawStream stream;
    guint samples_left;
    guint asked;
    guint asked_at_gain;
    Score at_gain;
};

static guint count_of(const Optimizer *optimizer, guint axis)
{
    return g_array_index(optimizer->axes, Axis, axis).count;
}

static guint count_free_axes(const Optimizer *optimizer)
{
    guint count = 0;

    FOR_EACH_VALUE (const Axis, axis, optimizer->axes)
        count += axis->count > 1;
    return count;
}

Point *optimizer_point(Optimizer *optimizer, const guint *positions)
{
    size_t size = optimizer->axes->len * sizeof *positions;
    g_autoptr(GBytes) key = g_bytes_new(positions, size);
    Point *point = g_hash_table_lookup(optimizer->known, key);

    if (point != NULL)
        return point;
    point = g_malloc0(sizeof *point + size);
    point->score = (Score){INFINITY, INFINITY};
    for (guint axis = 0; axis < optimizer->axes->len; axis++)
        point->positions[axis] = positions[axis];
    g_ptr_array_add(optimizer->points, point);
    g_hash_table_insert(optimizer->known, g_steal_pointer(&key), point);
    return point;
}

Optimizer *optimizer_new(const GArray *axes, const guint *start)
{
    Optimizer *optimizer = g_new(Optimizer, 1);

    *optimizer = (Optimizer){
        .axes = axes,
        .points = g_ptr_array_new_with_free_func(g_free),
        .known =
            g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL),
        .sampler = gsl_qrng_alloc(gsl_qrng_reversehalton, CLAMP(axes->len, 1, MAX_SAMPLED_AXES)),
        .stream = draw_stream(1, "optimizer", "children"),
        .at_gain = {INFINITY, INFINITY},
    };
    optimizer->start = optimizer_point(optimizer, start);
    optimizer->samples_left = SAMPLES_PER_AXIS * count_free_axes(optimizer);
    return optimizer;
}

void optimizer_free(Optimizer *optimizer)
{
    g_hash_table_unref(optimizer->known);
    g_ptr_array_unref(optimizer->points);
    gsl_qrng_free(optimizer->sampler);
    g_free(optimizer);
}

int score_compare(Score a, Score b)
{
    int order = COMPARE(a.excess, b.excess);

    return order != 0 ? order : COMPARE(a.value, b.value);
}

static int compare_strictly(const void *left, const void *right)
{
    return score_compare((*(Point *const *)left)->score, (*(Point *const *)right)->score);
}

static double priced(const void *point)
{
    Score score = (*(Point *const *)point)->score;

    return isinf(score.excess)
               ? INFINITY
               : score.value + fabs(score.value) * EXCESS_PRICE * log1p(score.excess);
}

static int compare_leniently(const void *left, const void *right)
{
    return COMPARE(priced(left), priced(right));
}

const GPtrArray *optimizer_rank(Optimizer *optimizer)
{
    g_ptr_array_sort(optimizer->points, compare_strictly);
    return optimizer->points;
}

static gboolean propose(Optimizer *optimizer, const guint *positions, GPtrArray *batch)
{
    guint known = optimizer->points->len;
    Point *point = optimizer_point(optimizer, positions);

    if (optimizer->points->len > known)
        g_ptr_array_add(batch, point);
    return optimizer->points->len > known;
}

static void move(const Optimizer *optimizer, guint *positions, guint axis, double stride)
{
    positions[axis] =
        (guint)CLAMP(round(positions[axis] + stride), 0, count_of(optimizer, axis) - 1);
}

static void sample(Optimizer *optimizer, guint *positions)
{
    double shares[MAX_SAMPLED_AXES];

    gsl_qrng_get(optimizer->sampler, shares);
    for (guint axis = 0; axis < optimizer->axes->len; axis++)
        positions[axis] = (guint)(shares[axis % MAX_SAMPLED_AXES] * count_of(optimizer, axis));
}

/* The better a point, the likelier. The choice widens while nothing is gained. */
static const guint *draw_parent(Optimizer *optimizer, const GPtrArray *ranked, double breadth)
{
    double mean_rank = breadth * (2.5 + (optimizer->asked - optimizer->asked_at_gain) / 20.0);
    double rank = draw_exponential(&optimizer->stream) * mean_rank;

    return ((const Point *)ranked->pdata[(guint)MIN(rank, ranked->len - 1)])->positions;
}

static void mutate(Optimizer *optimizer, guint *positions)
{
    DrawStream *stream = &optimizer->stream;

    do {
        guint axis = (guint)draw_below(stream, optimizer->axes->len);
        double stride = pow(fmax(count_of(optimizer, axis) / 2.0, 2), draw_uniform(stream));

        if (draw_below(stream, 8) == 0)
            positions[axis] = optimizer->start->positions[axis];
        else
            move(optimizer, positions, axis, draw_below(stream, 2) == 0 ? stride : -stride);
    } while (draw_below(stream, 2) == 0);
}

/* A mutation, a step of differential evolution, or a mix of two parents. */
static void breed(Optimizer *optimizer, const GPtrArray *ranked, guint *positions)
{
    const guint *one = draw_parent(optimizer, ranked, 3);
    const guint *other = draw_parent(optimizer, ranked, 3);
    double way = draw_uniform(&optimizer->stream);

    memcpy(positions, draw_parent(optimizer, ranked, 1), optimizer->axes->len * sizeof *positions);
    if (way < 0.5)
        mutate(optimizer, positions);
    for (guint axis = 0; way >= 0.5 && axis < optimizer->axes->len; axis++) {
        double luck = draw_uniform(&optimizer->stream);

        if (way < 0.8 && luck < 0.7)
            move(optimizer, positions, axis, 0.6 * ((double)one[axis] - other[axis]));
        else if (way >= 0.8 && luck < 0.5)
            positions[axis] = one[axis];
    }
}

static void propose_children(Optimizer *optimizer, guint end, guint *positions, GPtrArray *batch)
{
    g_autoptr(GPtrArray) strictly = g_ptr_array_new();
    g_autoptr(GPtrArray) leniently = g_ptr_array_new();

    g_ptr_array_extend(strictly, optimizer->points, NULL, NULL);
    g_ptr_array_extend(leniently, optimizer->points, NULL, NULL);
    g_ptr_array_sort(leniently, compare_leniently);
    for (guint draws = 0; batch->len < end && draws < MAX_DRAWS; draws++) {
        breed(optimizer, batch->len % 2 == 0 ? strictly : leniently, positions);
        if (propose(optimizer, positions, batch))
            draws = 0;
    }
}

/* Step 2i goes up axis i, and step 2i + 1 down it. Two at once move along the edge of a bound. */
static void propose_neighbours(Optimizer *optimizer, guint end, guint *positions, GPtrArray *batch)
{
    const Point *best = optimizer->points->pdata[0];
    guint steps = 2 * optimizer->axes->len;
    gboolean has_diagonals = count_free_axes(optimizer) <= MAX_DIAGONAL_AXES;

    for (guint step = 0; step < steps; step++) {
        for (guint second = has_diagonals ? 0 : step; second <= step && batch->len < end;
             second++) {
            memcpy(positions, best->positions, optimizer->axes->len * sizeof *positions);
            move(optimizer, positions, step / 2, step % 2 == 0 ? 1 : -1);
            if (second / 2 != step / 2)
                move(optimizer, positions, second / 2, second % 2 == 0 ? 1 : -1);
            propose(optimizer, positions, batch);
        }
    }
}

static gboolean has_patience(Optimizer *optimizer)
{
    Score best = ((const Point *)optimizer_rank(optimizer)->pdata[0])->score;
    guint axes = count_free_axes(optimizer);

    if (best.excess < optimizer->at_gain.excess * (1 - MIN_GAIN) ||
        (best.excess <= optimizer->at_gain.excess &&
         best.value + fabs(best.value) * MIN_GAIN < optimizer->at_gain.value)) {
        optimizer->at_gain = best;
        optimizer->asked_at_gain = optimizer->asked;
    }
    return optimizer->asked - optimizer->asked_at_gain < MIN(3 * axes * axes * axes, MAX_PATIENCE);
}

guint optimizer_ask(Optimizer *optimizer, guint count, GPtrArray *batch)
{
    g_autofree guint *positions = g_new0(guint, optimizer->axes->len + 1);
    guint before = batch->len;

    if (optimizer->asked == 0 && count > 0)
        g_ptr_array_add(batch, optimizer->start);
    for (; optimizer->samples_left > 0 && batch->len < before + count; optimizer->samples_left--) {
        sample(optimizer, positions);
        propose(optimizer, positions, batch);
    }
    if (batch->len == before && has_patience(optimizer))
        propose_children(optimizer, before + count, positions, batch);
    if (batch->len == before)
        propose_neighbours(optimizer, before + count, positions, batch);
    optimizer->asked += batch->len - before;
    return batch->len - before;
}
