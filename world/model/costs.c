/* Sets up the draws of one replica. */
#include "world/model/costs.h"

void costs_init(Costs *costs, const OrcaVertex *vertex, const char *job, uint32_t replica,
                uint32_t parallelism, uint32_t incarnation, uint64_t seed)
{
    g_autofree char *entity = g_strdup_printf("%s/%s/%u", job, vertex->name, replica);

    *costs = (Costs){
        .cost = sampler_of(&vertex->cost),
        .cost_stream = draw_fork(draw_stream(seed, entity, "cost"), incarnation),
        .factor = 1 + vertex->contention * (parallelism - 1),
        .wait = sampler_of(&vertex->wait),
        .wait_stream = draw_fork(draw_stream(seed, entity, "wait"), incarnation),
        .own_stream = draw_fork(draw_stream(seed, entity, "operator"), incarnation),
    };
    if (vertex->cost_field != ORCA_NO_INDEX) {
        costs->cost = (Sampler){.kind = DISTRIBUTION_CONSTANT, .a = 1};
        costs->field = &vertex->inputs[0].fields[vertex->cost_field];
        costs->factor *= vertex->cost_field_ns;
    }
    costs->next_ns = sampler_draw_ns(&costs->cost, &costs->cost_stream);
}
