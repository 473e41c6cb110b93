/* What a lane asks of its world for each operator: costs, the source's log and I/O. */
#include "runtime/pe/pe.h"

static void *attach(void *world, uint32_t vertex, gboolean *charged)
{
    Worker *worker = world;
    const PeProcess *process = worker->process;
    Member *member = g_new0(Member, 1);

    member->worker = worker;
    member->number = vertex;
    member->vertex = &process->graph->vertices[vertex];
    member->stated = !orca_vertex_is_free(member->vertex);
    costs_init(&member->costs, member->vertex, process->job_name, process->start.replica,
               process->start.parallelism, process->incarnation, process->setup->seed);
    worker->has_costs |= member->stated;
    g_ptr_array_add(worker->members, member);

    /* Even with nothing to spend: measuring its own code per tuple takes a count of them. */
    *charged = TRUE;
    return member;
}

void member_free(void *data)
{
    Member *member = data;

    g_clear_pointer(&member->io, io_client_free);
    g_clear_pointer(&member->reader, source_reader_free);
    g_clear_pointer(&member->log, source_log_free);
    g_free(member);
}

static void charge(void *op, const OrcaTuple *tuple)
{
    Member *member = op;

    member->tuples++;
    if (!member->stated)
        return;
    member->owed_cpu_ns += costs_draw_cpu_ns(&member->costs, tuple);
    member->owed_wait_ns += costs_draw_wait_ns(&member->costs);
}

static double draw(void *op)
{
    return draw_uniform(&((Member *)op)->costs.own_stream);
}

static void open_log(Member *member, const Position *positions, size_t count)
{
    Worker *worker = member->worker;
    const PeProcess *process = worker->process;

    member->log = source_log_new(member->vertex, process->origin, process->setup,
                                 process->context.scenario->traces, process->handover->time_ns,
                                 &worker->books, &worker->backlog);
    member->first_position = worker->positions->len;
    for (const Position *position = positions; position < positions + count; position++) {
        if (position->vertex != member->number)
            continue;
        source_log_seek(member->log, position->partition, position->head, position->tail);
        g_array_append_val(worker->positions, *position);
        member->position_count++;
        member->offered_before += position->reported;
    }
    member->reader =
        source_reader_new(member->log, process->start.replica, process->start.parallelism);
    worker->next_arrival_ns = 0;
}

void members_open_logs(Worker *worker)
{
    size_t size;
    const Position *positions = g_bytes_get_data(worker->process->handover->positions, &size);

    for (guint i = 0; i < worker->members->len; i++) {
        Member *member = g_ptr_array_index(worker->members, i);

        if (member->vertex->feed)
            open_log(member, positions, size / sizeof *positions);
    }
}

void members_advance_logs(Worker *worker, int64_t now_ns)
{
    worker->next_arrival_ns = NEVER_NS;
    for (guint i = 0; i < worker->members->len; i++) {
        Member *member = g_ptr_array_index(worker->members, i);

        if (!member->reader)
            continue;

        int64_t next_ns = source_reader_advance(member->reader, now_ns);
        worker->next_arrival_ns = MIN(worker->next_arrival_ns, next_ns);
        orca_lane_notify(worker->lane, member->number);
    }
    if (now_ns >= worker->stats.warmup_ns)
        worker->stats.backlog_peak = MAX(worker->stats.backlog_peak, worker->backlog);
}

void members_note_positions(Worker *worker)
{
    for (guint i = 0; i < worker->members->len; i++) {
        const Member *member = g_ptr_array_index(worker->members, i);

        for (uint32_t at = 0; at < member->position_count; at++) {
            Position *position =
                &g_array_index(worker->positions, Position, member->first_position + at);

            position->head = source_log_head(member->log, position->partition);
            position->tail = source_log_tail(member->log, position->partition);
        }
    }
}

static const OrcaTuple *take(void *op, gboolean *more, gboolean *ended)
{
    return source_reader_take(((Member *)op)->reader, more, ended);
}

static void hold(void *op, gboolean held)
{
    source_reader_hold(((Member *)op)->reader, held);
}

static void on_io_wake(void *data)
{
    Member *member = data;

    g_atomic_int_set(&member->has_io_events, TRUE);
    pe_worker_wake(member->worker);
}

void members_poll_io(Worker *worker)
{
    for (guint i = 0; i < worker->members->len; i++) {
        Member *member = g_ptr_array_index(worker->members, i);

        if (member->io && g_atomic_int_compare_and_exchange(&member->has_io_events, TRUE, FALSE))
            orca_lane_notify(worker->lane, member->number);
    }
}

static IoClient *io_of(Member *member)
{
    if (!member->io)
        member->io = io_client_new(member->worker->process->reactor, on_io_wake, member);
    return member->io;
}

static uint32_t io_open(void *op, OrcaIoKind kind, const char *target)
{
    return io_client_open(io_of(op), kind, target);
}

static void io_write(void *op, uint32_t channel, const void *data, size_t size)
{
    io_client_write(io_of(op), channel, data, size);
}

static void io_query(void *op, uint32_t channel, uint64_t tag, const char *sql,
                     const char *const *arguments, uint32_t count)
{
    io_client_query(io_of(op), channel, tag, sql, arguments, count);
}

static gboolean io_next(void *op, OrcaIoEvent *event)
{
    const Member *member = op;
    const OrcaIoEvent *next = member->io ? io_client_next(member->io) : NULL;

    if (next)
        *event = *next;
    return next != NULL;
}

static gboolean io_congested(void *op)
{
    const Member *member = op;

    return member->io && io_client_congested(member->io);
}

static gboolean io_settled(void *op)
{
    const Member *member = op;

    return !member->io || io_client_settled(member->io);
}

static void control_done(void *world, uint32_t control, gboolean accepted)
{
    pe_post(((Worker *)world)->process,
            (Message){MESSAGE_CONTROL_DONE, .number = control, .flag = accepted});
}

static void offsets(void *op, GByteArray *blob)
{
    Member *member = op;

    source_reader_add_offsets(member->reader, member->number, blob);
}

static void charge_snapshot(void *op, uint64_t bytes)
{
    Member *member = op;
    double ns = snapshot_pause_ns(member->worker->process->platform, bytes);

    member->owed_cpu_ns += (int64_t)MIN(ns, (double)NEVER_NS / 2);
}

const OrcaLaneHooks member_hooks = {
    .attach = attach,
    .charge = charge,
    .enter = spend_enter,
    .random = draw,
    .take = take,
    .hold = hold,
    .io_open = io_open,
    .io_write = io_write,
    .io_query = io_query,
    .io_next = io_next,
    .io_congested = io_congested,
    .io_settled = io_settled,
    .send = links_send,
    .control_done = control_done,
    .offsets = offsets,
    .charge_snapshot = charge_snapshot,
    .snapshot_done = snapshot_done,
};
