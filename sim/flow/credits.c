/* Credits: each sender has its own part of a receiver's queue, and waits when that part is full.
 *
 * They are followed in the fullest replica's queue, whose tuples are taken to be well mixed. So a
 * sender gets credits back in proportion to those that it has spent. That proportion is held for
 * half a turnover of the queue at a time, until it has settled. */
#include "sim/flow/credits.h"

#include <math.h>

#include "sim/flow/queues.h"

#define FULL_TOLERANCE 1e-7

/* A sender's share of a queue has settled when it is this close to its share of the input. */
#define SETTLED_SHARE 0.02

/* Shares that have not settled after so many steps never will, and the credits are then pooled. */
#define MAX_STEPS 200

void flow_credits_save(FlowStage *stage)
{
    g_array_set_size(stage->saved_credits, 0);
    FOR_EACH (FlowLink, link, stage->feeds) {
        if (link->credits.queued > 0 || link->credits.lost > 0)
            g_array_append_val(stage->saved_credits, link->credits);
    }
}

void flow_credits_restore(FlowLink *link)
{
    const FlowStage *from = link->use.stage;

    link->credits = (FlowCredits){.sender = from->head, .replica = from->replica};
    link->to->credit_steps = 0;
    FOR_EACH_VALUE (FlowCredits, saved, link->to->saved_credits) {
        if (saved->sender == from->head && saved->replica == from->replica)
            link->credits = *saved;
    }
}

void flow_credits_lose(FlowStage *stage, double tuples)
{
    double queued = 0;

    FOR_EACH_VALUE (FlowCredits, credits, stage->saved_credits)
        queued += credits->queued;
    FOR_EACH_VALUE (FlowCredits, credits, stage->saved_credits)
        credits->lost = queued > 0 ? MAX(credits->lost, tuples * credits->queued / queued) : 0;
}

double flow_credits_in_use(const FlowVertex *receiver, const FlowPe *without)
{
    const FlowJob *job = receiver->job;
    double share = 0;

    if (receiver->stages->edge_count == 0)
        return 1;
    FOR_EACH_IN (const OrcaEdge, edge, job->graph->edges, job->graph->edge_count) {
        const FlowUnit *unit = job->vertices[edge->from].unit;

        if (edge->direct || &job->vertices[edge->to] != receiver)
            continue;
        FOR_EACH_VALUE (FlowSlot, slot, unit->slots)
            share += slot->pe != NULL && slot->pe != without ? 1.0 / MAX(1, unit->members) : 0;
    }
    return MIN(1, share / receiver->stages->edge_count);
}

void flow_credits_withdraw(const FlowPe *sender)
{
    const FlowJob *job = sender->job;

    FOR_EACH_IN (const FlowVertex, receiver, job->vertices, job->graph->vertex_count) {
        double kept = -1;

        for (uint32_t i = 0; receiver->queues != NULL && i < receiver->queues->len; i++) {
            FlowQueue *queue = flow_queue(receiver, i);

            if (queue->credit == 0 || flow_slot(receiver->unit, i)->pe != NULL)
                continue;
            if (kept < 0)
                kept = flow_credits_in_use(receiver, sender) /
                       MAX(flow_credits_in_use(receiver, NULL), FULL_TOLERANCE);
            queue->credit *= kept;
        }
    }
}

static const FlowWorker *fullest_worker(const FlowStage *stage)
{
    const FlowWorker *fullest = NULL;

    FOR_EACH_VALUE (FlowWorker, worker, stage->workers) {
        if (fullest == NULL || *worker->level > *fullest->level ||
            (*worker->level == *fullest->level && worker->growth > fullest->growth))
            fullest = worker;
    }
    return fullest;
}

/* Tuples that replicas have sent after their barrier keep their credits. */
static double spent_by(const FlowLink *link)
{
    return link->credits.queued +
           (link->in_part ? link->set_aside->tuples * link->to->fullest_share : 0);
}

static gboolean is_full(const FlowLink *link)
{
    return spent_by(link) >= link->credits.window * (1 - FULL_TOLERANCE);
}

static gboolean is_settled(const FlowCredits *credits)
{
    return fabs(credits->share - credits->input_share) < SETTLED_SHARE;
}

/* Those that wait for credits share what the others leave. */
static void settle_shares(FlowStage *stage)
{
    double waiting = 0;
    double left = 1;

    FOR_EACH (FlowLink, link, stage->feeds) {
        FlowCredits *credits = &link->credits;

        if (is_full(link))
            waiting += credits->share;
        else
            left -= is_settled(credits) ? credits->input_share : credits->share;
    }
    if (waiting == 0 || left <= 0)
        return;
    FOR_EACH (FlowLink, link, stage->feeds) {
        FlowCredits *credits = &link->credits;

        if (is_full(link))
            credits->share *= left / waiting;
        else if (is_settled(credits))
            credits->share = credits->input_share;
    }
}

void flow_credits_prepare(FlowStage *stage)
{
    const FlowWorker *fullest = fullest_worker(stage);
    double queued = 0;
    double windows = 0;
    gboolean in_part = FALSE;

    stage->fullest_level = fullest != NULL ? *fullest->level : 0;
    stage->fullest_share = fullest != NULL ? fullest->share : 0;
    stage->credit_steps = stage->level > 0 ? stage->credit_steps : 0;
    FOR_EACH (FlowLink, link, stage->feeds) {
        queued += link->credits.queued;
        windows += link->credits.window;
        in_part |= link->in_part;
    }
    stage->has_credits =
        windows > 0 && stage->credit_steps < MAX_STEPS &&
        (stage->feeds->len > 1 || in_part || windows < stage->room * (1 - FULL_TOLERANCE));
    FOR_EACH (FlowLink, link, stage->feeds) {
        FlowCredits *credits = &link->credits;

        credits->growth = 0;
        credits->lost = stage->dead_share > 0 ? credits->lost : 0;
        if (!stage->has_credits || stage->closed)
            continue;
        credits->share = queued > 0 ? credits->queued / queued : credits->window / windows;
        credits->queued = credits->share * stage->fullest_level;
    }
    if (stage->has_credits && !stage->closed)
        settle_shares(stage);
}

gboolean flow_credits_limit(FlowStage *stage)
{
    gboolean limits = FALSE;
    double intake = stage->inlet.capacity = flow_stage_intake(stage, stage->fullest_level);

    FOR_EACH (FlowLink, link, stage->feeds) {
        const FlowCredits *credits = &link->credits;
        gboolean waits = stage->closed || credits->lost >= credits->window * (1 - FULL_TOLERANCE) ||
                         spent_by(link) > credits->window * (1 + FULL_TOLERANCE);

        link->use.allowed = link->use.amount == 0 ? INFINITY
                            : waits               ? 0
                            : is_full(link)       ? credits->share * intake / link->use.amount
                                                  : INFINITY;
        limits |= link->use.allowed < INFINITY;
    }
    return limits;
}

/* The part of a sender's tuples that goes to the dead replica that gets most. */
static double dead_share(const FlowStage *stage)
{
    double share = 0;

    for (uint32_t i = 0; stage->dead_share > 0 && i < stage->head->unit->parallelism; i++) {
        if (flow_slot(stage->head->unit, i)->pe == NULL)
            share = MAX(share, flow_queue(stage->head, i)->share);
    }
    return share;
}

void flow_credits_find_growth(FlowStage *stage)
{
    const FlowWorker *fullest = fullest_worker(stage);
    gboolean any_full = FALSE;
    gboolean near = TRUE;
    gboolean settled = TRUE;

    stage->credit_step_s = INFINITY;
    if (!stage->has_credits || stage->closed || fullest == NULL || !stage->queued)
        return;

    double arriving = fullest->share * stage->inflow;
    double scale = stage->sent > 0 ? arriving / stage->sent : 0;
    FOR_EACH (FlowLink, link, stage->feeds)
        any_full |= is_full(link);

    double whole = any_full ? fullest->rate : arriving;
    FOR_EACH (FlowLink, link, stage->feeds) {
        link->credits.input_share = whole > 0 ? link->rate * scale / whole : link->credits.share;
        near &= is_settled(&link->credits);
    }
    FOR_EACH (FlowLink, link, stage->feeds) {
        FlowCredits *credits = &link->credits;

        if (!any_full && (near || stage->fullest_level == 0))
            credits->share = credits->input_share;
        credits->growth = link->rate * scale - fullest->rate * credits->share;
        if (fabs(credits->growth) <= FULL_TOLERANCE * fullest->rate)
            credits->growth = 0;
        settled &= fabs(credits->share - credits->input_share) <= FULL_TOLERANCE;
    }
    stage->credit_steps = settled ? 0 : stage->credit_steps + 1;
    if (!settled && fullest->rate > 0)
        stage->credit_step_s = stage->fullest_level / fullest->rate / 2;
}

double flow_credits_next_change_s(const FlowStage *stage)
{
    if (!stage->has_credits)
        return INFINITY;

    double soonest_s = stage->credit_step_s;
    double dead = dead_share(stage);
    FOR_EACH (FlowLink, link, stage->feeds) {
        const FlowCredits *credits = &link->credits;
        double left = credits->window - spent_by(link);
        double growth =
            credits->growth + (link->in_part ? link->set_aside->per_s * stage->fullest_share : 0);

        if (fabs(left) > credits->window * FULL_TOLERANCE && left * growth > 0)
            soonest_s = MIN(soonest_s, left / growth);
        if (link->rate * dead > 0)
            soonest_s = MIN(soonest_s, (credits->window - credits->lost) / (link->rate * dead));
    }
    return soonest_s;
}

void flow_credits_integrate(FlowStage *stage, double span_s)
{
    double dead = dead_share(stage);

    stage->credit_step_s -= span_s;
    FOR_EACH (FlowLink, link, stage->feeds) {
        link->credits.queued = MAX(0, link->credits.queued + link->credits.growth * span_s);
        link->credits.lost += link->rate * dead * span_s;
    }
}
