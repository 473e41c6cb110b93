/* The sending end of a link: spends credits, and holds operators back when there are none. */
#include "orca/pe/state.h"

void orca_instance_hold(Instance *instance, gboolean held)
{
    OrcaLane *lane = instance->lane;

    if (held ? instance->blockers++ > 0 : --instance->blockers > 0)
        return;
    if (held)
        instance->blocked_since_ns = lane->now_ns;
    else
        instance->blocked_ns += lane->now_ns - instance->blocked_since_ns;
    if (instance->vertex->feed != NULL && instance->vertex->feed->drops)
        lane->config.hooks->hold(instance->context, held);
}

void orca_instance_block(Instance *instance, gboolean blocked)
{
    for (guint i = 0; i < instance->callers->len; i++)
        orca_instance_hold(instance->callers->pdata[i], blocked);
}

void orca_outlet_schedule_flush(Outlet *outlet)
{
    OrcaLane *lane = outlet->fan->owner->lane;

    if (!outlet->listed) {
        outlet->listed = true;
        outlet->next_unflushed = lane->unflushed;
        lane->unflushed = outlet;
    }
}

void orca_outlet_update(Outlet *outlet)
{
    bool starved = outlet->ready > outlet->credits + outlet->room && !outlet->fan->lossy;

    if (starved != outlet->starved) {
        outlet->starved = starved;
        orca_instance_block(outlet->fan->owner, starved);
    }
}

static size_t size_of_first(const Fifo *outbox, uint32_t count)
{
    const OrcaTuple *tuple = (const OrcaTuple *)outbox->head;

    if (G_LIKELY(count == outbox->count))
        return (size_t)(outbox->tail - outbox->head);
    for (uint32_t i = 0; i < count; i++)
        tuple = tuple_after(tuple);
    return (size_t)((const uint8_t *)tuple - outbox->head);
}

static inline void send_tuples(OrcaLane *lane, Outlet *outlet, uint32_t count)
{
    if (G_LIKELY(count > 0)) {
        OrcaMessage message = {ORCA_MESSAGE_TUPLES, count, size_of_first(&outlet->outbox, count),
                               outlet->outbox.head};

        outlet->ready -= count;
        outlet->credits -= count;
        fifo_pop(&outlet->outbox, count, message.size);
        lane->config.books->sent += count;
        lane->config.hooks->send(lane->config.world, &outlet->link, &message);
    }
}

/* A barrier needs no credit, but waits behind the tuples that do. */
G_GNUC_NO_INLINE static void send_up_to_barrier(OrcaLane *lane, Outlet *outlet)
{
    uint32_t count = MIN(MIN(outlet->ready, outlet->credits), outlet->before_barrier);
    uint32_t checkpoint = outlet->barrier;

    outlet->before_barrier -= count;
    send_tuples(lane, outlet, count);
    if (outlet->before_barrier == 0 &&
        (outlet->state == LINK_OPENING || outlet->state == LINK_OPEN)) {
        outlet->barrier = 0;
        link_send(lane, &outlet->link, ORCA_MESSAGE_BARRIER, checkpoint);
    }
}

static void send_final(OrcaLane *lane, Outlet *outlet)
{
    if (outlet->final_due && outlet->outbox.count == 0 &&
        (outlet->state == LINK_OPENING || outlet->state == LINK_OPEN)) {
        outlet->final_due = false;
        link_send(lane, &outlet->link, ORCA_MESSAGE_FINAL, lane->generation);
    }
}

/* Where the receiver rebalances, what waits in one outbox may yet go to any other. */
G_GNUC_NO_INLINE static void send_finals(OrcaLane *lane, Outlet *outlet)
{
    const FanOut *fan = outlet->fan;

    if (fan->targets == NULL) {
        send_final(lane, outlet);
        return;
    }
    for (uint32_t i = 0; i < fan->count; i++) {
        if (fan->outlets[i]->outbox.count > 0)
            return;
    }
    for (uint32_t i = 0; i < fan->count; i++)
        send_final(lane, fan->outlets[i]);
}

void orca_outlet_flush(OrcaLane *lane, Outlet *outlet)
{
    if (G_UNLIKELY(outlet->barrier != 0))
        send_up_to_barrier(lane, outlet);
    send_tuples(lane, outlet, MIN(outlet->ready, outlet->credits));
    if (G_UNLIKELY(outlet->ready > 0 || outlet->starved))
        orca_outlet_update(outlet);

    /* Punctuation needs no credit: a full queue must not keep a job from ending. */
    if (G_UNLIKELY(outlet->final_due))
        send_finals(lane, outlet);
}

/* A link that never had credit has nothing in flight, so nobody need wait for the reply. */
void orca_outlet_close(Outlet *outlet)
{
    if (outlet->state != LINK_OPENING && outlet->state != LINK_OPEN)
        return;
    outlet->state = outlet->state == LINK_OPEN ? LINK_CLOSING : LINK_CLOSED;
    outlet->credits = 0;
    link_send(outlet->fan->owner->lane, &outlet->link, ORCA_MESSAGE_CLOSE, 0);
    orca_outlet_update(outlet);
}

gboolean orca_outlet_receive(Outlet *outlet, const OrcaMessage *message)
{
    if (G_UNLIKELY(message->kind == ORCA_MESSAGE_CLOSED)) {
        if (outlet->state == LINK_CLOSING)
            outlet->state = LINK_CLOSED;
        return TRUE;
    }
    if (G_UNLIKELY(outlet->state != LINK_OPEN)) {
        if (outlet->state != LINK_OPENING)
            return FALSE;
        outlet->state = LINK_OPEN;
    }

    outlet->credits += message->count;
    if (G_LIKELY(outlet->ready == 0))
        return FALSE;
    orca_outlet_schedule_flush(outlet);
    return TRUE;
}

Outlet *orca_instance_next_outlet(const Instance *instance, OutletCursor *cursor)
{
    for (; cursor->port < instance->output_count; cursor->port++, cursor->fan = 0) {
        const Output *output = &instance->outputs[cursor->port];

        for (; cursor->fan < output->fan_count; cursor->fan++, cursor->outlet = 0)
            if (cursor->outlet < output->fans[cursor->fan]->count)
                return output->fans[cursor->fan]->outlets[cursor->outlet++];
    }
    return NULL;
}
