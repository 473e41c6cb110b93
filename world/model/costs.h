/* Draws what one replica of an operator spends on each tuple, the same in every world. */
#pragma once

#include "orca/model/setup.h"
#include "random/sampler.h"

/* A plain value that borrows from its vertex. Each purpose has a stream of its own. */
typedef struct {
    int64_t next_ns; /* drawn one tuple ahead, so that nothing waits for the draw */
    Sampler cost;
    DrawStream cost_stream;
    double factor;          /* what contention among the replicas multiplies the cost by */
    const OrcaField *field; /* the cost is multiplied by this field of the tuple; or NULL */
    Sampler wait;
    DrawStream wait_stream;
    DrawStream own_stream; /* for orca_operator_random() */
} Costs;

/* A restarted replica gets new draws: `incarnation` counts from 0. */
void costs_init(Costs *costs, const OrcaVertex *vertex, const char *job, uint32_t replica,
                uint32_t parallelism, uint32_t incarnation, uint64_t seed);

/* For a replica that runs on while others come and go. */
void costs_set_parallelism(Costs *costs, const OrcaVertex *vertex, uint32_t parallelism);

/* CPU time on a host of speed 1, once the PE is warm. */
static inline int64_t costs_draw_cpu_ns(Costs *costs, const OrcaTuple *tuple)
{
    const double longest_ns = 1e18;
    int64_t ns = costs->next_ns;

    costs->next_ns = sampler_draw_ns(&costs->cost, &costs->cost_stream);
    if (G_LIKELY(costs->field == NULL && costs->factor == 1))
        return ns;

    double scaled_ns = (double)ns * costs->factor;
    if (costs->field != NULL)
        scaled_ns *= orca_get_real(tuple, costs->field);
    return scaled_ns > 0 ? (int64_t)(MIN(scaled_ns, longest_ns) + 0.5) : 0;
}

static inline int64_t costs_draw_wait_ns(Costs *costs)
{
    return sampler_draw_ns(&costs->wait, &costs->wait_stream);
}

/* What costs are multiplied by, `age_ns` after a PE began to run. */
static inline double costs_cold_factor(const OrcaPlatform *platform, int64_t age_ns)
{
    return age_ns < platform->cold_ns ? platform->cold_factor : 1;
}
