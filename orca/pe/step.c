/* The path of every tuple: out of a queue or a log, down a fused chain, and into outboxes. */
#include "orca/pe/state.h"

void orca_lane_enter(OrcaLane *lane, Instance *instance)
{
    if (!lane->tracing)
        return;
    lane->config.hooks->enter(lane->config.world, instance != NULL ? instance->context : NULL);
}

/* The operator has not passed its tuple on. */
static void count_filtered(OrcaLane *lane, Instance *instance, const OrcaTuple *tuple)
{
    instance->carrying = false;
    if (lane->control_due && lane->failure != NULL) {
        lane->config.books->lost++;
    } else if (!instance->is_sink) {
        lane->config.books->filtered++;
    } else {
        if (lane->delivery_count == lane->delivery_room) {
            lane->delivery_room = 2 * lane->delivery_room + 1;
            lane->deliveries = g_renew(Delivery, lane->deliveries, lane->delivery_room);
        }
        lane->deliveries[lane->delivery_count++] = (Delivery){instance, tuple->due_ns};

        /* What a sink has written stays written, even if the step never ends. */
        if (G_UNLIKELY(instance->io != NULL || instance->precommitted != NULL)) {
            lane->config.books->delivered++;
            lane->written_count++;
        }
    }
}

G_ALWAYS_INLINE static inline void process(OrcaLane *lane, Instance *instance, uint32_t port,
                                           const OrcaTuple *tuple)
{
    instance->inputs[port].tuples++;
    instance->inputs[port].bytes += tuple->bytes;
    instance->port = port;
    instance->carrying = true;
    if (instance->charged)
        lane->config.hooks->charge(instance->context, tuple);
    instance->process(&instance->op, port, tuple);
    if (instance->carrying)
        count_filtered(lane, instance, tuple);
}

/* Gives the tuple the receiver's fields and key. NULL if that makes it too large. */
static const OrcaTuple *adapt(FanOut *fan, const OrcaTuple *tuple)
{
    size_t length =
        fan->projection != NULL ? orca_projection_length(fan->projection, tuple) : tuple->length;
    if (length > ORCA_TUPLE_MAX_BYTES)
        return NULL;

    OrcaTuple *copy = fifo_push(&fan->scratch, length);
    fifo_pop(&fan->scratch, 1, length);
    if (fan->projection != NULL)
        orca_project(fan->projection, tuple, copy);
    else
        tuple_copy(copy, tuple);
    if (fan->key_field != NULL)
        copy->key = orca_tuple_hash(copy, fan->key_field);
    return copy;
}

/* Until a new link has its first credits, a queue's worth of tuples may wait for them. */
static gboolean has_room(const Outlet *outlet)
{
    const FanOut *fan = outlet->fan;

    if (outlet->state == LINK_OPENING)
        return outlet->outbox.count < fan->graph->vertices[fan->vertex].queue;
    return outlet->outbox.count < outlet->credits + outlet->room;
}

static void forward(OrcaLane *lane, FanOut *fan, const OrcaTuple *tuple)
{
    if (fan->key_field != NULL || fan->projection != NULL)
        tuple = adapt(fan, tuple);

    if (tuple == NULL) {
        lane->config.books->lost++;
        orca_instance_fail(fan->owner, "an exported tuple is larger than 1 MiB; send less text");
    } else if (fan->direct != NULL) {
        orca_lane_enter(lane, fan->direct);
        process(lane, fan->direct, fan->port, tuple);
        orca_lane_enter(lane, fan->owner);
    } else {
        Outlet *outlet = fan_choose(fan, tuple->key);

        if (fan->lossy && !has_room(outlet)) {
            lane->config.books->shed++;
            return;
        }
        outlet_append(lane, outlet, tuple);
        if (fan->crosses)
            lane->config.hooks->cross(fan->owner->context, ORCA_OUTPUT);
    }
}

G_GNUC_NO_INLINE static void fan_out(Instance *instance, const Output *output,
                                     const OrcaTuple *tuple)
{
    OrcaLane *lane = instance->lane;

    if (instance->charged_on_emit)
        lane->config.hooks->charge(instance->context, tuple);
    if (output->fan_count == 0)
        lane->config.books->filtered++;
    else
        lane->config.books->created += output->fan_count - 1;
    for (uint32_t i = 0; i < output->fan_count; i++)
        forward(lane, output->fans[i], tuple);
}

void orca_instance_emit(OrcaOperator *op, uint32_t port, const OrcaTuple *tuple)
{
    Instance *instance = (Instance *)op;
    OrcaLane *lane = instance->lane;

    if (G_UNLIKELY(port >= instance->output_count)) {
        orca_instance_fail(instance, "it emits on port %u, but has %u; state more `outputs`", port,
                           instance->output_count);
        return;
    }

    Output *output = &instance->outputs[port];
    if (G_UNLIKELY(tuple == NULL || tuple->length < output->min_length ||
                   tuple->length > ORCA_TUPLE_MAX_BYTES || tuple->length % sizeof(OrcaSlot) != 0)) {
        orca_instance_fail(instance, "it emits a tuple that does not have the fields of its "
                                     "output; build one with orca_draft()");
        return;
    }

    output->traffic.tuples++;
    output->traffic.bytes += tuple->bytes;
    if (G_UNLIKELY(!instance->carrying))
        lane->config.books->created++;
    instance->carrying = false;

    if (G_LIKELY(output->sole != NULL))
        outlet_append(lane, output->sole, tuple);
    else if (output->fan_count == 1 && output->fans[0]->plain)
        outlet_append(lane, fan_choose(output->fans[0], tuple->key), tuple);
    else
        fan_out(instance, output, tuple);
}

/* What orca_inlet_flush() and its message would do, when they have no other effect. */
static inline gboolean credit_opposite(Inlet *inlet)
{
    Outlet *opposite = (Outlet *)inlet->link.opposite;

    if (G_UNLIKELY(opposite == NULL || opposite->state != LINK_OPEN || opposite->ready > 0 ||
                   inlet->held + inlet->outstanding + 1 != inlet->window ||
                   inlet->owner->restored > 0))
        return FALSE;
    inlet->outstanding++;
    opposite->credits++;
    return TRUE;
}

/* A place in the queue is free as soon as its tuple is taken into service. */
static inline void return_credit(OrcaLane *lane, Inlet *inlet)
{
    Instance *instance = inlet->owner;

    inlet->held--;
    if (G_UNLIKELY(inlet->restored)) {
        instance->restored--;
        orca_instance_schedule_inlet_flushes(instance);
        if (lane->config.eager)
            orca_lane_flush(lane, lane->now_ns);
        return;
    }

    if (!lane->config.eager)
        inlet_schedule_flush(lane, inlet);
    else if (!credit_opposite(inlet))
        orca_inlet_flush(lane, inlet);
    if (G_UNLIKELY(lane->crosses) && inlet->link.name.from.pe != lane->config.pe)
        lane->config.hooks->cross(instance->context, ORCA_INPUT);
}

static inline const OrcaTuple *take_from_log(OrcaLane *lane, Instance *instance)
{
    gboolean more = TRUE;
    gboolean ended = FALSE;
    const OrcaTuple *tuple = lane->config.hooks->take(instance->context, &more, &ended);

    instance->feed_ready = tuple != NULL && more;
    if (tuple != NULL) {
        lane->config.books->taken++;
    } else if (ended) {
        instance->exhausted = true;
        lane->control_due = true;
    }
    return tuple;
}

G_ALWAYS_INLINE static inline gboolean serve(OrcaLane *lane, Instance *instance)
{
    const OrcaTuple *tuple = NULL;
    uint32_t port = 0;

    if (instance->blockers > 0)
        return FALSE;
    if (G_LIKELY(instance->queue.count > 0)) {
        const Queued *queued = (const Queued *)instance->queue.head;
        Inlet *inlet = queued->inlet;

        /* Returning the credit may bring in more tuples, so the item is popped only later. */
        port = inlet->port;
        lane->in_step = true;
        return_credit(lane, inlet);
        tuple = &((const Queued *)instance->queue.head)->tuple;
        fifo_pop(&instance->queue, 1, offsetof(Queued, tuple) + tuple->length);
    } else if (!instance->feed_ready || (tuple = take_from_log(lane, instance)) == NULL) {
        return FALSE;
    }

    lane->in_step = true;
    if (G_UNLIKELY(lane->tracing))
        orca_lane_enter(lane, instance);
    process(lane, instance, port, tuple);
    return TRUE;
}

static gboolean serve_in_turn(OrcaLane *lane)
{
    for (uint32_t tried = 0; tried < lane->entry_count; tried++) {
        Instance *instance = lane->entries[lane->turn];

        lane->turn = lane->turn + 1 == lane->entry_count ? 0 : lane->turn + 1;
        if (serve(lane, instance))
            return TRUE;
    }
    return FALSE;
}

static gboolean may_work(const OrcaLane *lane)
{
    return lane->state == ORCA_LANE_RUNNING && lane->failure == NULL;
}

G_GNUC_NO_INLINE static gboolean begin_any_step(OrcaLane *lane)
{
    if (!may_work(lane))
        return FALSE;

    /* The second try finds the end of a log, and an I/O event that let a tuple go first. */
    lane->in_step = orca_lane_run_control_step(lane) || (!lane->paused && serve_in_turn(lane)) ||
                    orca_lane_run_control_step(lane);
    return lane->in_step;
}

gboolean orca_lane_begin(OrcaLane *lane, int64_t now_ns)
{
    ORCA_CHECK(!lane->in_step);

    lane->now_ns = now_ns;
    if (G_LIKELY(!lane->control_due && now_ns < lane->timer_ns && lane->sole != NULL)) {
        if (serve(lane, lane->sole))
            return TRUE;
        if (!lane->control_due)
            return FALSE;
    }
    return begin_any_step(lane);
}

static void deliver(OrcaLane *lane, int64_t now_ns)
{
    for (uint32_t i = 0; i < lane->delivery_count; i++) {
        LatencyGauge *gauge = &lane->deliveries[i].sink->gauge;
        int64_t latency_ns = MAX(0, now_ns - lane->deliveries[i].due_ns);

        if (G_UNLIKELY(now_ns >= gauge->end_ns))
            orca_gauge_roll(gauge, now_ns, lane->config.push_ns);
        orca_histogram_add(&gauge->current, latency_ns, 1);
        orca_stats_latency(lane->config.stats, now_ns, latency_ns);
    }
    lane->config.books->delivered += lane->delivery_count - lane->written_count;
    lane->delivery_count = 0;
    lane->written_count = 0;
}

/* What orca_outlet_flush() and its message would do after a step that put out one tuple. */
static inline gboolean send_to_opposite(OrcaLane *lane, Outlet *outlet)
{
    Inlet *opposite = (Inlet *)outlet->link.opposite;
    Fifo *outbox = &outlet->outbox;

    if (G_UNLIKELY(opposite == NULL || outbox->count != 1 || outlet->credits == 0 ||
                   outlet->listed))
        return FALSE;

    OrcaLane *receiver = opposite->owner->lane;
    inlet_enqueue(opposite, (const OrcaTuple *)outbox->head);
    opposite->outstanding--;
    outlet->credits--;
    outbox->count = 0;
    outbox->tail = outbox->head;
    lane->config.books->sent++;
    receiver->config.books->received++;
    if (!receiver->in_step)
        lane->config.hooks->wake(receiver->config.world);
    return TRUE;
}

static inline void release(OrcaLane *lane, Outlet *outlet)
{
    outlet->touched = false;
    if (send_to_opposite(lane, outlet))
        return;
    outlet->ready = outlet->outbox.count;
    if (lane->config.eager) {
        orca_outlet_flush(lane, outlet);
        return;
    }
    if (!outlet->listed)
        orca_outlet_schedule_flush(outlet);
    if (outlet->ready > outlet->credits)
        orca_outlet_update(outlet);
}

gboolean orca_lane_end(OrcaLane *lane, int64_t now_ns)
{
    lane->now_ns = now_ns;
    lane->in_step = false;
    if (G_UNLIKELY(lane->tracing))
        orca_lane_enter(lane, NULL);
    if (lane->delivery_count > 0)
        deliver(lane, now_ns);

    while (lane->touched != NULL) {
        Outlet *outlet = lane->touched;

        lane->touched = outlet->next_touched;
        release(lane, outlet);
    }

    if (G_UNLIKELY(lane->control_due || lane->timer_ns != NEVER_NS || lane->sole == NULL)) {
        if (lane->config.eager)
            orca_lane_flush(lane, now_ns);
        return TRUE;
    }
    return (lane->sole->queue.count > 0) | lane->sole->feed_ready;
}

void orca_lane_flush(OrcaLane *lane, int64_t now_ns)
{
    lane->now_ns = now_ns;
    while (lane->unflushed != NULL || lane->credit_due != NULL) {
        Outlet *outlet = lane->unflushed;
        Inlet *inlet = lane->credit_due;

        if (outlet != NULL) {
            lane->unflushed = outlet->next_unflushed;
            outlet->listed = false;
            orca_outlet_flush(lane, outlet);
        } else {
            lane->credit_due = inlet->next_credit_due;
            inlet->listed = false;
            orca_inlet_flush(lane, inlet);
        }
    }
}
