/* Moves a region's levels, counters and books along at their present rates. */
#include <math.h>

#include "sim/flow/state.h"

/* A level this close to its goal, as a share of the way there, has reached it. */
#define ARRIVAL_TOLERANCE 1e-9

/* The level at which a stage's rate or its senders' next changes; NAN if there is none. */
static double goal_of(const FlowStage *stage)
{
    const double over_full = 1 + 1e-9;

    if (stage->growth < 0)
        return stage->level > stage->room * over_full ? stage->room : 0;
    if (stage->growth == 0 || stage->room == INFINITY)
        return NAN;

    /* A full queue grows only if its rates were not found exactly. */
    return stage->level * over_full < stage->room ? stage->room : stage->level * 1.1;
}

static double *credit_of(const FlowStage *stage, uint32_t replica)
{
    const FlowSeat *seat = flow_seat(stage->head->unit, replica);

    return seat->pe == NULL && seat->routed ? &g_array_index(stage->head->credits, double, replica)
                                            : NULL;
}

static double sent_to(const FlowStage *stage, uint32_t replica)
{
    return stage->sent * g_array_index(stage->head->shares, double, replica);
}

static gboolean feeds_the_dead(const FlowStage *stage)
{
    return stage->dead_share > 0 && stage->sent > 0;
}

double flow_next_change_s(const FlowRegion *region)
{
    double soonest_s = INFINITY;

    FLOW_EACH_POINTER(FlowStage, stage, region->stages)
    {
        if (stage->growth != 0) {
            double wait_s = (goal_of(stage) - stage->level) / stage->growth;
            if (wait_s < soonest_s)
                soonest_s = wait_s;
        }
        for (uint32_t i = 0; feeds_the_dead(stage) && i < stage->head->unit->parallelism; i++) {
            const double *credit = credit_of(stage, i);
            if (credit != NULL && sent_to(stage, i) > 0)
                soonest_s = MIN(soonest_s, *credit / sent_to(stage, i));
        }
    }
    return soonest_s;
}

/* TRUE if one has none left. */
static gboolean spend_credits(const FlowStage *stage, double span_s)
{
    gboolean spent = FALSE;

    for (uint32_t i = 0; i < stage->head->unit->parallelism; i++) {
        double *credit = credit_of(stage, i);
        double step = sent_to(stage, i) * span_s;

        if (credit == NULL || step == 0)
            continue;
        *credit = *credit <= step * (1 + ARRIVAL_TOLERANCE) ? 0 : *credit - step;
        spent |= *credit == 0;
    }
    return spent;
}

static void move_level(FlowStage *stage, double span_s)
{
    double goal = goal_of(stage);
    double step = stage->growth * span_s;

    if (fabs(goal - stage->level) <= fabs(step) * (1 + ARRIVAL_TOLERANCE))
        stage->level = goal;
    else
        stage->level += step;
}

/* Returns how many tuples have outlived their retention. */
static double expire(FlowVertex *source, double now_s)
{
    int64_t now_ns = llround(now_s * NS_PER_S);
    int64_t cut_ns = now_ns - source->spec->feed->retention_ns;
    double lost = 0;

    flow_supply_seek(&source->expired, MIN(cut_ns, source->supply.end_ns - 1));
    double kept =
        flow_supply_total(&source->supply, now_ns) - flow_supply_total(&source->expired, cut_ns);

    for (uint32_t i = 0; i < source->stage_count; i++) {
        FlowStage *stage = &source->stages[i];
        double most = MAX(0, kept) * stage->log_share;

        stage->expiring = stage->level > most;
        if (stage->expiring) {
            lost += stage->level - most;
            stage->level = most;
        }
    }
    return lost;
}

static void move_ports(const FlowVertex *vertex, FlowCell *cell, double tuples)
{
    const OrcaVertex *spec = vertex->spec;
    const double *selectivity =
        cell->model != NULL ? flow_model_answer(cell->model)->selectivity : vertex->selectivity;

    for (uint32_t port = 0; port < spec->input_count; port++)
        cell->port_totals[port] += tuples * vertex->port_shares[port];
    for (uint32_t port = 0; port < spec->output_count; port++)
        cell->port_totals[spec->input_count + port] += tuples * selectivity[port];
}

static void move_counters(FlowPe *pe, double span_s)
{
    for (uint32_t i = 0; i < pe->cell_count; i++) {
        FlowCell *cell = &pe->cells[i];

        cell->total.in += cell->per_s.in * span_s;
        cell->total.out += cell->per_s.out * span_s;
        cell->total.busy_s += cell->per_s.busy_s * span_s;
        cell->total.cpu_s += cell->per_s.cpu_s * span_s;
        cell->total.blocked_s += cell->per_s.blocked_s * span_s;
        if (cell->port_totals != NULL)
            move_ports(&pe->job->vertices[pe->samples[i].vertex], cell, cell->per_s.in * span_s);
    }
}

static void enter_latencies(const FlowRegion *region, FlowSpan span)
{
    FlowLedger *ledger = region->engine->ledger;

    FLOW_EACH_POINTER(FlowStage, stage, region->stages)
    {
        double per_s = stage->rate * stage->each.delivered;
        if (per_s > 0)
            flow_ledger_deliver(ledger, span, per_s, stage->ages, &stage->delay);
    }
    if (region->queued || region->broken)
        flow_ledger_wait(ledger, span, region->oldest_s, region->broken);
}

gboolean flow_move(FlowRegion *region, double from_s, double span_s)
{
    FlowLedger *ledger = region->engine->ledger;
    const double rounding_per_s = 1e-6;
    double expired = 0;
    gboolean rewire = FALSE;

    flow_age(region, from_s, FLOW_SPAN_START);
    FLOW_EACH_POINTER(FlowStage, stage, region->stages)
    {
        FLOW_EACH_POINTER(FlowLink, link, stage->feeds)
        {
            if (link->crossing == NULL)
                continue;
            link->crossing->tuples += link->rate * span_s;
            link->crossing->bytes += link->rate * span_s * link->use.stage->head->bytes;
        }
        stage->entered += stage->inflow * span_s;
        stage->unsampled += stage->inflow * span_s;
        if (stage->growth != 0)
            move_level(stage, span_s);
        if (feeds_the_dead(stage))
            rewire |= spend_credits(stage, span_s);
    }
    FLOW_EACH_POINTER(FlowVertex, source, region->sources)
    {
        if (region->queued && source->spec->feed->retention_ns != NEVER_NS)
            expired += expire(source, from_s + span_s);
    }
    ledger->books.lost += expired;
    if (expired > 0 || region->per_s.shed + region->per_s.lost > rounding_per_s)
        flow_ledger_drop(ledger, (FlowSpan){from_s, span_s});
    FLOW_EACH_POINTER(FlowPe, pe, region->pes)
    move_counters(pe, span_s);
    flow_books_add(&ledger->books, &region->per_s, span_s);

    flow_age(region, from_s + span_s, FLOW_SPAN_END);
    enter_latencies(region, (FlowSpan){from_s, span_s});
    return rewire;
}
