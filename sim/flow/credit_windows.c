/* How much of a receiver's fullest queue each link can fill. */
#include "sim/flow/credit_windows.h"

#include "sim/flow/barriers.h"

/* Senders count as even if the busiest has less than this many times its even share. */
#define EVEN_SKEW 1.02

/* A replica that started after its receiver had died has had no credits from it. */
static gboolean lacks_credits(const FlowStage *receiver, const FlowPe *sender)
{
    const FlowVertex *head = receiver->head;

    for (uint32_t i = 0; receiver->dead_share > 0 && i < head->unit->parallelism; i++) {
        const FlowQueue *queue = flow_queue(head, i);

        if (flow_slot(head->unit, i)->pe == NULL && queue->share > 0 && queue->credit > 0 &&
            queue->died_ns < sender->started_ns)
            return TRUE;
    }
    return FALSE;
}

/* Then each replica of the receiver hears only from the senders that share key groups with it. */
static gboolean keeps_key_groups(const FlowStage *from, const FlowStage *to)
{
    const OrcaVertex *sender = from->head->spec;
    const OrcaVertex *receiver = to->head->spec;

    FOR_EACH_VALUE (FlowPart, part, from->parts) {
        if (part->vertex != from->head && part->vertex->spec->key_field != NULL)
            return FALSE;
    }
    return sender->keyed && receiver->keyed && receiver->key_field == NULL &&
           sender->key_groups == receiver->key_groups && from->replica == ORCA_NO_INDEX;
}

/* What each of the sender's replicas sends to the receiver's busiest, in proportion. */
static double *find_sender_shares(const FlowLink *link)
{
    const FlowStage *from = link->use.stage;
    const FlowVertex *receiver = link->to->head;
    double *shares = g_new0(double, from->head->unit->slots->len);
    uint32_t busiest = 0;

    if (!keeps_key_groups(from, link->to)) {
        FOR_EACH_VALUE (FlowWorker, worker, from->workers)
            shares[worker->pe->replica] = worker->share;
        return shares;
    }
    for (uint32_t i = 0; i < receiver->queues->len; i++)
        busiest =
            flow_queue(receiver, i)->share > flow_queue(receiver, busiest)->share ? i : busiest;
    for (uint32_t group = 0; group < receiver->spec->key_groups; group++) {
        if (flow_owner(receiver, group) == busiest &&
            flow_owner(from->head, group) != ORCA_NO_INDEX)
            shares[flow_owner(from->head, group)] += receiver->group_shares[group];
    }
    return shares;
}

static gboolean has_stuck_replica(const FlowStage *stage)
{
    FOR_EACH_VALUE (FlowWorker, worker, stage->workers) {
        if (worker->pe->hung)
            return TRUE;
    }
    return stage->dead_share > 0;
}

/* How many replicas' windows a link can fill. While its receiver works, the busiest sender is held
 * back first, and the others keep in proportion to it. */
static double count_windows(const FlowLink *link)
{
    const FlowStage *from = link->use.stage;
    double count = 0;
    double sum = 0;
    double most = 0;

    if (from->replica != ORCA_NO_INDEX)
        return 1;

    g_autofree double *shares = find_sender_shares(link);
    FOR_EACH_VALUE (FlowWorker, worker, from->workers) {
        double share = shares[worker->pe->replica];

        if (share > 0 && !worker->pe->hung) {
            count++;
            sum += share;
            most = MAX(most, share);
        }
    }
    if (count == 0)
        return MAX(from->head->unit->members, 1);
    return link->in_part || has_stuck_replica(link->to) || most * count <= sum * EVEN_SKEW
               ? count
               : sum / most;
}

/* Each edge has an equal part, and so has each of its sender's replicas. Of several edges on one
 * link, the busiest is the first to be full. */
void flow_credits_find_windows(FlowStage *stage)
{
    FOR_EACH_VALUE (FlowWorker, worker, stage->workers) {
        worker->is_ahead = flow_barrier_has_left(stage, worker);
        worker->is_blocked = FALSE;
    }
    FOR_EACH (FlowLink, link, stage->links) {
        double busiest = 0;

        if (link->to->head->spec->imports != NULL)
            continue;
        FOR_EACH_VALUE (FlowOutlet, outlet, stage->outlets) {
            const FlowPart *part = &g_array_index(stage->parts, FlowPart, outlet->part);

            if (outlet->link == link)
                busiest = MAX(busiest, part->visits * part->vertex->selectivity[outlet->port]);
        }
        link->credits.window_each = link->to->room / link->to->edge_count /
                                    MAX(stage->head->unit->members, 1) *
                                    (busiest > 0 ? link->use.amount / busiest : 1);
        link->credits.window = link->credits.window_each * count_windows(link);
        FOR_EACH_VALUE (FlowWorker, worker, stage->workers)
            worker->is_blocked |= link->use.amount > 0 && lacks_credits(link->to, worker->pe);
    }
}
