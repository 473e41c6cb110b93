/* Control steps, which process no tuple: control commands, timers, I/O events, and an operator's
 * end. */
#include "orca/pe/state.h"

static void find_earliest_timer(OrcaLane *lane)
{
    lane->timer_ns = NEVER_NS;
    for (uint32_t i = 0; i < lane->count; i++) {
        const GArray *timers = lane->instances[i].timers;

        if (timers != NULL && timers->len > 0)
            lane->timer_ns = MIN(lane->timer_ns, g_array_index(timers, Timer, 0).at_ns);
    }
}

/* Timers are kept by time, and then by number. */
void orca_instance_set_timer(OrcaOperator *op, uint32_t timer, int64_t at_ns)
{
    Instance *instance = (Instance *)op;

    if (instance->timers == NULL)
        instance->timers = g_array_new(FALSE, FALSE, sizeof(Timer));

    GArray *timers = instance->timers;
    for (guint i = 0; i < timers->len; i++) {
        if (g_array_index(timers, Timer, i).id == timer) {
            g_array_remove_index(timers, i);
            break;
        }
    }

    if (at_ns >= 0 && at_ns < NEVER_NS && !instance->finished) {
        Timer fresh = {timer, at_ns};
        guint place = timers->len;

        for (; place > 0; place--) {
            const Timer *before = &g_array_index(timers, Timer, place - 1);

            if (before->at_ns < at_ns || (before->at_ns == at_ns && before->id < timer))
                break;
        }
        g_array_insert_val(timers, place, fresh);
    }
    find_earliest_timer(instance->lane);
}

/* The operator with the earliest timer, of those that are not blocked; or NULL. */
static Instance *next_timed(const OrcaLane *lane, Timer *timer)
{
    Instance *earliest = NULL;

    *timer = (Timer){.at_ns = NEVER_NS};
    for (uint32_t i = 0; lane->timer_ns != NEVER_NS && i < lane->count; i++) {
        Instance *instance = &lane->instances[i];

        if (instance->blockers == 0 && instance->timers != NULL && instance->timers->len > 0 &&
            g_array_index(instance->timers, Timer, 0).at_ns < timer->at_ns) {
            earliest = instance;
            *timer = g_array_index(instance->timers, Timer, 0);
        }
    }
    return earliest;
}

int64_t orca_lane_wake_ns(const OrcaLane *lane)
{
    Timer timer;

    if (lane->state != ORCA_LANE_RUNNING || lane->failure != NULL || lane->paused)
        return NEVER_NS;
    next_timed(lane, &timer);
    return timer.at_ns;
}

static gboolean fire_timer(OrcaLane *lane)
{
    Timer timer;
    Instance *instance = next_timed(lane, &timer);

    if (instance == NULL || timer.at_ns > lane->now_ns)
        return FALSE;
    orca_instance_set_timer(&instance->op, timer.id, -1);
    orca_lane_enter(lane, instance);
    if (instance->vertex->kind->timer != NULL)
        instance->vertex->kind->timer(&instance->op, timer.id);
    return TRUE;
}

void orca_control_free(gpointer data)
{
    Control *control = data;

    g_free(control->command);
    g_free(control->argument);
    g_free(control);
}

static gboolean run_control(OrcaLane *lane)
{
    Control *control = g_queue_pop_head(&lane->controls);

    if (control == NULL)
        return FALSE;

    Instance *instance = orca_lane_instance(lane, control->vertex);
    const OrcaOperatorKind *kind = instance->vertex->kind;
    orca_lane_enter(lane, instance);
    gboolean accepted =
        kind->control != NULL && kind->control(&instance->op, control->command, control->argument);
    lane->config.hooks->control_done(lane->config.world, control->number, accepted);
    orca_control_free(control);
    return TRUE;
}

static void update_congestion(Instance *instance)
{
    bool congested = instance->lane->config.hooks->io_congested(instance->io);

    if (congested != instance->congested) {
        instance->congested = congested;
        orca_instance_block(instance, congested);
    }
}

/* An operator that only its own writes hold back still gets its events. */
static gboolean give_io_event(Instance *instance)
{
    OrcaLane *lane = instance->lane;

    if (!instance->io_ready || instance->blockers > (instance->congested ? 1 : 0))
        return FALSE;
    const OrcaIoEvent *event = lane->config.hooks->io_next(instance->context);
    instance->io_ready = event != NULL;
    if (!instance->io_ready)
        return FALSE;

    orca_lane_enter(lane, instance);
    if (instance->vertex->kind->io != NULL && !instance->ended)
        instance->vertex->kind->io(&instance->op, event);
    return TRUE;
}

/* Events and tuples take turns, and so do operators, so that a long file starves nobody. */
static gboolean run_io(OrcaLane *lane)
{
    for (uint32_t i = 0; i < lane->count; i++)
        if (lane->instances[i].io != NULL)
            update_congestion(&lane->instances[i]);

    if (lane->io_had_turn) {
        lane->io_had_turn = FALSE;
        return FALSE;
    }
    for (uint32_t tried = 0; tried < lane->count; tried++) {
        lane->io_turn = (lane->io_turn + 1) % lane->count;
        if (give_io_event(&lane->instances[lane->io_turn])) {
            lane->io_had_turn = TRUE;
            return TRUE;
        }
    }
    return FALSE;
}

static gboolean inputs_have_ended(const Instance *instance)
{
    gboolean only_called = instance->callers->len > 1 && instance->gates->len == 0;

    if (!instance->exhausted && !only_called)
        return FALSE;
    FOR_EACH (const Instance, caller, instance->callers) {
        if (caller != instance && !caller->ended)
            return FALSE;
    }
    return TRUE;
}

static gboolean is_settled(const Instance *instance)
{
    const OrcaLaneHooks *hooks = instance->lane->config.hooks;
    gboolean reads = instance->vertex->kind->role == ORCA_ROLE_READER;

    /* A reader that says it has ended is not kept waiting for what it left unread. */
    return instance->io == NULL || (reads && !instance->finished) ||
           hooks->io_settled(instance->io);
}

static void finish(Instance *instance)
{
    instance->finished = true;
    if (instance->timers != NULL)
        g_array_set_size(instance->timers, 0);
    find_earliest_timer(instance->lane);
    orca_lane_enter(instance->lane, instance);
    if (instance->vertex->kind->finish != NULL)
        instance->vertex->kind->finish(&instance->op);
}

static void punctuate(Instance *instance)
{
    instance->ended = true;
    FOR_EACH_OUTLET (outlet, instance) {
        outlet->final_due = outlet->fan->edge != ORCA_NO_INDEX;
        orca_outlet_schedule_flush(outlet);
    }
}

/* Takes one operator one step toward its end. Sets `*more` if any has ended or is about to. */
static gboolean end_one(OrcaLane *lane, gboolean *more)
{
    FOR_EACH_IN (Instance, instance, lane->instances, lane->count) {
        *more |= instance->exhausted || instance->io != NULL;
        if (instance->snapshot_due || instance->ahead)
            continue;
        if (instance->ended || !inputs_have_ended(instance) || instance->queue.count > 0 ||
            !is_settled(instance))
            continue;
        if (instance->finished)
            punctuate(instance);
        else
            finish(instance);
        return TRUE;
    }
    return FALSE;
}

gboolean orca_lane_run_control_step(OrcaLane *lane)
{
    gboolean more = lane->checkpoint != 0 || lane->revoked_in != 0;

    if (lane->revoked_in != 0 && orca_lane_give_up_shards(lane))
        return TRUE;
    if (lane->paused)
        return run_control(lane);
    if (lane->checkpoint != 0 && orca_lane_align(lane))
        return TRUE;
    if (run_control(lane) || (lane->timer_ns <= lane->now_ns && fire_timer(lane)))
        return TRUE;
    if (!lane->control_due)
        return FALSE;
    if (run_io(lane) || end_one(lane, &more))
        return TRUE;
    lane->control_due = more;
    return FALSE;
}
