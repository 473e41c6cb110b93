/* Sets up the draws of one replica. */
#include "world/model/costs.h"

void costs_init(Costs *costs, const OrcaVertex *vertex, const char *job, uint32_t replica,
                uint32_t parallelism, uint32_t incarnation, uint64_t seed)
{
    g_autofree char *entity = g_strdup_printf("%s/%s/%u", job, vertex->name, replica);

    *costs = (Costs){
        .cost = sampler_of(&vertex->cost),
        .cost_stream = draw_fork(draw_stream(seed, entity, "cost"), incarnation),
        .wait = sampler_of(&vertex->wait),
        .wait_stream = draw_fork(draw_stream(seed, entity, "wait"), incarnation),
        .own_stream = draw_fork(draw_stream(seed, entity, "operator"), incarnation),
    };
    if (vertex->cost_field != ORCA_NO_INDEX) {
        costs->cost = (Sampler){.kind = DISTRIBUTION_CONSTANT, .a = 1};
        costs->field = &vertex->inputs[0].fields[vertex->cost_field];
    }
    costs_set_parallelism(costs, vertex, parallelism);
    costs->next_ns = sampler_draw_ns(&costs->cost, &costs->cost_stream);
}

void costs_set_parallelism(Costs *costs, const OrcaVertex *vertex, uint32_t parallelism)
{
    costs->factor = 1 + vertex->contention * (parallelism - 1);
    if (vertex->cost_field != ORCA_NO_INDEX)
        costs->factor *= vertex->cost_field_ns;
}
