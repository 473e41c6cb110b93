/* The main loop. A worker runs a step of its lane at once, then waits out its service time. */
#include "sim/tuple/tuple.h"

/* Steps between two looks at the world, so that Ctrl-C is noticed. */
#define STEPS_PER_BURST 200000

/* Steps that may follow one another with no time passing and no new input. */
#define MAX_IDLE_STEPS 20000000

static inline void time_span(Worker *worker)
{
    SimEngine *engine = worker->engine;
    int64_t end_ns = engine->now_ns + worker->spans[worker->span].ns;

    worker->phase = WORKER_TIMED;
    alarm_set(&worker->alarm, MIN(end_ns, NEVER_NS));
}

static void begin_shared_span(Worker *worker, const Span *span)
{
    Service *service = span->replica->service;

    if (span->kind == SPAN_CALL && service->free_servers > 0) {
        service->free_servers--;
        time_span(worker);
        return;
    }

    alarm_unset(&worker->alarm);
    if (span->kind == SPAN_CALL) {
        worker->phase = WORKER_QUEUING;
        g_queue_push_tail(&service->waiting, worker);
    } else {
        host_share(worker->host, worker, span->ns);
    }
}

static inline void begin_span(Worker *worker)
{
    const Span *span = &worker->spans[worker->span];

    worker->span_began_ns = worker->engine->now_ns;
    if (G_LIKELY(span->kind == SPAN_CPU ? !worker->host->shared : span->kind == SPAN_WAIT))
        time_span(worker);
    else
        begin_shared_span(worker, span);
}

static void leave_service(Service *service)
{
    Worker *next = g_queue_pop_head(&service->waiting);

    if (next != NULL)
        time_span(next);
    else
        service->free_servers++;
}

/* The lane has nothing that it can do now. */
static void rest(Worker *worker)
{
    int64_t wake_ns = orca_lane_wake_ns(worker->lane);

    if (wake_ns != worker->alarm.at_ns)
        alarm_set(&worker->alarm, wake_ns);
    process_update(worker);
}

static void stop_endless_loop(Worker *worker)
{
    worker->engine->idle_steps = 0;
    orca_lane_fail(worker->lane, worker->replicas[0].vertex,
                   "time stands still, because tuples go round a circle of imports for free, or a "
                   "timer is always due; state a cost or a latency, or filter what comes back");
    worker_wake(worker);
}

/* A step that takes no time is followed by those of the other workers that are ready. */
G_ALWAYS_INLINE static inline void step(Worker *worker)
{
    SimEngine *engine = worker->engine;

    if (G_UNLIKELY(worker->hung)) {
        alarm_set(&worker->alarm, NEVER_NS);
    } else if (!orca_lane_begin(worker->lane, engine->now_ns)) {
        rest(worker);
    } else if (worker->span_count > 0) {
        begin_span(worker);
    } else {
        if (G_UNLIKELY(worker->alarm.at_ns != NEVER_NS))
            alarm_set(&worker->alarm, NEVER_NS);
        if (orca_lane_end(worker->lane, engine->now_ns))
            worker_wake(worker);
        if (G_UNLIKELY(++engine->idle_steps > MAX_IDLE_STEPS))
            stop_endless_loop(worker);
    }
}

void worker_offer(Worker *worker)
{
    if (worker->phase == WORKER_IDLE)
        step(worker);
}

static inline void end_span(Worker *worker, int64_t cpu_ns)
{
    SimEngine *engine = worker->engine;
    const Span *span = &worker->spans[worker->span++];

    span->replica->busy_ns += engine->now_ns - worker->span_began_ns;
    span->replica->cpu_ns += cpu_ns;
    if (G_UNLIKELY(span->kind == SPAN_CALL))
        leave_service(span->replica->service);
    if (G_UNLIKELY(worker->span < worker->span_count)) {
        begin_span(worker);
        return;
    }

    worker->span = 0;
    worker->span_count = 0;
    worker->phase = WORKER_IDLE;
    if (orca_lane_end(worker->lane, engine->now_ns))
        step(worker);
    else
        alarm_set(&worker->alarm, NEVER_NS);
}

void worker_end_span(Worker *worker, int64_t cpu_ns)
{
    end_span(worker, cpu_ns);
}

void worker_fire(Alarm *alarm)
{
    Worker *worker = OWNER_OF(alarm, Worker, alarm);

    if (G_UNLIKELY(worker->phase == WORKER_IDLE)) {
        step(worker);
        return;
    }

    const Span *span = &worker->spans[worker->span];
    end_span(worker, span->kind == SPAN_CPU ? span->ns : 0);
}

void worker_abandon_step(Worker *worker)
{
    const Span *span = worker->phase != WORKER_IDLE ? &worker->spans[worker->span] : NULL;

    if (worker->phase == WORKER_QUEUING)
        g_queue_remove(&span->replica->service->waiting, worker);
    else if (span != NULL && span->kind == SPAN_CALL)
        leave_service(span->replica->service);
    alarm_unset(&worker->alarm);
    worker->phase = WORKER_IDLE;
    worker->span = 0;
    worker->span_count = 0;
}

void worker_add_times(Worker *worker, OrcaSample *samples)
{
    const Span *span = worker->phase != WORKER_IDLE ? &worker->spans[worker->span] : NULL;

    for (uint32_t i = 0; i < worker->replica_count; i++) {
        const Replica *replica = &worker->replicas[i];
        int64_t busy_ns = replica->busy_ns;
        int64_t cpu_ns = replica->cpu_ns;

        if (span != NULL && span->replica == replica) {
            int64_t elapsed_ns = worker->engine->now_ns - worker->span_began_ns;

            busy_ns += elapsed_ns;
            if (worker->phase == WORKER_SHARING)
                cpu_ns += host_core_time_ns(worker->host, worker);
            else if (span->kind == SPAN_CPU)
                cpu_ns += elapsed_ns;
        }
        samples[i].values[ORCA_BUSY_S] = ns_to_seconds(busy_ns);
        samples[i].values[ORCA_CPU_S] = ns_to_seconds(cpu_ns);
    }
}

static inline void give_turn(SimEngine *engine)
{
    Worker *worker = engine->first_ready;

    engine->first_ready = worker->next_ready;
    if (engine->first_ready == NULL)
        engine->last_ready = &engine->first_ready;
    worker->ready = false;
    if (G_UNLIKELY(worker->lane == NULL))
        return;
    if (G_UNLIKELY(worker->needs_flush)) {
        worker->needs_flush = false;
        orca_lane_flush(worker->lane, engine->now_ns);
    }
    if (worker->phase == WORKER_IDLE)
        step(worker);
}

/* A backlog that lasts no time does not count toward the peak. */
static inline void move_time(SimEngine *engine, int64_t to_ns)
{
    OrcaStats *stats = &engine->stats;

    if (to_ns == engine->now_ns)
        return;
    if (G_LIKELY(engine->island_count == 0)) {
        if (G_UNLIKELY(engine->backlog > stats->backlog_peak) && to_ns > stats->warmup_ns)
            stats->backlog_peak = engine->backlog;
    } else if (engine->backlog != engine->noted_backlog) {
        BacklogChange change = {engine->now_ns, (int64_t)(engine->backlog - engine->noted_backlog)};

        g_array_append_val(engine->backlog_changes, change);
        engine->noted_backlog = engine->backlog;
    }
    engine->now_ns = to_ns;
    engine->idle_steps = 0;
}

void tuple_run_until(SimEngine *engine, const Calendar *calendar, int64_t until_ns)
{
    gboolean may_stop = calendar == &engine->calendar;

    for (uint32_t steps = 0; steps < STEPS_PER_BURST; steps += (uint32_t)may_stop) {
        if (engine->first_ready != NULL) {
            give_turn(engine);
            continue;
        }
        if (G_UNLIKELY(engine->reported) && may_stop)
            return;

        int64_t next_ns = calendar_next_ns(calendar);
        move_time(engine, MIN(next_ns, until_ns));
        if (next_ns >= until_ns)
            return;

        Alarm *alarm = calendar_next(calendar);
        alarm->fire(alarm);
    }
}
