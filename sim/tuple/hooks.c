/* What a lane asks of the simulated world: costs, random numbers, logs and I/O. */
#include "sim/tuple/tuple.h"

static void *attach(void *world, uint32_t index, gboolean *charged)
{
    Worker *worker = world;
    const Process *process = worker->process;
    const OrcaJobEntry *job = process->job->entry;
    const OrcaVertex *vertex = &job->graph->vertices[index];
    Replica *replica = &worker->replicas[worker->replica_count++];

    *replica = (Replica){.worker = worker, .vertex = index};
    costs_init(&replica->costs, vertex, job->name, process->replica, process->parallelism,
               process->restarts, worker->engine->plan->setup->seed);
    if (vertex->service != ORCA_NO_INDEX)
        replica->service = &worker->engine->services[vertex->service];
    worker->computes |= replica->costs.cost.kind != DISTRIBUTION_NONE;
    worker->computes |= job->graph->recovery.kind == ORCA_RECOVERY_RESUME &&
                        process->platform->snapshot_bytes_per_s > 0;
    *charged = !orca_vertex_is_free(vertex);
    return replica;
}

static inline void add_span(Replica *replica, SpanKind kind, int64_t ns)
{
    Worker *worker = replica->worker;

    if (ns == 0)
        return;
    if (G_UNLIKELY(worker->span_count > 0)) {
        Span *last = &worker->spans[worker->span_count - 1];

        if (last->replica == replica && last->kind == kind && kind != SPAN_CALL) {
            last->ns = MIN(last->ns + ns, NEVER_NS);
            return;
        }
    }
    if (G_UNLIKELY(worker->span_count == worker->span_room)) {
        worker->span_room = 2 * worker->span_room + 1;
        worker->spans = g_renew(Span, worker->spans, worker->span_room);
    }
    worker->spans[worker->span_count++] = (Span){replica, ns, kind};
}

static int64_t scale(const Worker *worker, double ns)
{
    const Process *process = worker->process;
    double cold = costs_cold_factor(process->platform, worker->engine->now_ns - process->ran_ns);

    return (int64_t)MIN(ns * cold / worker->host->speed + 0.5, (double)NEVER_NS / 2);
}

static void charge(void *op, const OrcaTuple *tuple)
{
    Replica *replica = op;
    int64_t cpu_ns = costs_draw_cpu_ns(&replica->costs, tuple);

    if (G_UNLIKELY(replica->worker->scaled))
        cpu_ns = scale(replica->worker, (double)cpu_ns);
    add_span(replica, SPAN_CPU, cpu_ns);
    if (G_UNLIKELY(replica->costs.wait.kind != DISTRIBUTION_NONE))
        add_span(replica, replica->service != NULL ? SPAN_CALL : SPAN_WAIT,
                 costs_draw_wait_ns(&replica->costs));
}

static void cross(void *op, OrcaSide side)
{
    Replica *replica = op;
    const OrcaPlatform *platform = replica->worker->process->platform;
    double ns = side == ORCA_OUTPUT ? platform->send_cost_ns : platform->receive_cost_ns;

    add_span(replica, SPAN_CPU, scale(replica->worker, ns));
}

static double draw(void *op)
{
    return draw_uniform(&((Replica *)op)->costs.own_stream);
}

static const OrcaTuple *take(void *op, gboolean *more, gboolean *ended)
{
    Replica *replica = op;

    replica->worker->engine->idle_steps = 0;
    return source_reader_take(replica->reader, more, ended);
}

static void hold(void *op, gboolean held)
{
    source_reader_hold(((Replica *)op)->reader, held);
}

static void wake_for_io(void *op)
{
    Replica *replica = op;

    if (replica->worker->lane == NULL)
        return;
    orca_lane_notify(replica->worker->lane, replica->vertex);
    worker_wake(replica->worker);
}

static IoClient *io_new(void *op)
{
    Replica *replica = op;

    replica->io = io_client_new(replica->worker->engine->reactor, wake_for_io, replica);
    return replica->io;
}

static const OrcaIoEvent *io_next(void *op)
{
    const Replica *replica = op;
    const OrcaIoEvent *event = io_client_next(replica->io);

    if (event != NULL && event->status == ORCA_IO_DATA)
        replica->worker->engine->idle_steps = 0;
    return event;
}

static void wake(void *world)
{
    worker_wake(world);
}

static void control_done(void *world, uint32_t control, gboolean accepted)
{
    process_report(((Worker *)world)->process,
                   (OrcaInput){ORCA_INPUT_CONTROL_DONE, .control = control, .accepted = accepted});
}

static void offsets(void *op, GByteArray *blob)
{
    Replica *replica = op;

    source_reader_add_offsets(replica->reader, replica->vertex, blob);
    if (replica->worker->process->job->entry->graph->backup == ORCA_BACKUP_PAIR)
        source_reader_add_unread(replica->reader, replica->vertex, blob);
}

static void charge_snapshot(void *op, uint64_t bytes)
{
    Replica *replica = op;
    double ns = snapshot_pause_ns(replica->worker->process->platform, bytes);

    add_span(replica, SPAN_CPU, scale(replica->worker, ns));
}

static void revoked(void *world, GBytes *blob)
{
    process_report(((Worker *)world)->process, (OrcaInput){ORCA_INPUT_REVOKED, .blob = blob});
}

#define COMMON_HOOKS                                                                               \
    .attach = attach, .charge = charge, .random = draw, .take = take, .hold = hold,                \
    .io_new = io_new, .io_open = io_client_open, .io_write = io_client_write,                      \
    .io_query = io_client_query, .io_next = io_next, .io_congested = io_client_congested,          \
    .io_settled = io_client_settled, .send = network_send, .wake = wake, .forget = network_forget, \
    .control_done = control_done, .offsets = offsets, .charge_snapshot = charge_snapshot,          \
    .snapshot_done = upload_begin, .revoked = revoked

const OrcaLaneHooks *tuple_hooks_for(const OrcaPlatform *platform)
{
    static const OrcaLaneHooks free_transport = {COMMON_HOOKS};
    static const OrcaLaneHooks paid_transport = {COMMON_HOOKS, .cross = cross};

    return platform->send_cost_ns + platform->receive_cost_ns > 0 ? &paid_transport
                                                                  : &free_transport;
}
