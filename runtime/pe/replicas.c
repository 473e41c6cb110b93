/* What a lane asks of its world for each operator: costs, the source's log and I/O. */
#include "runtime/pe/pe.h"

#include "runtime/wire/frame.h"

static void *attach(void *world, uint32_t vertex, gboolean *charged)
{
    Worker *worker = world;
    const PeProcess *process = worker->process;
    Replica *replica = g_new0(Replica, 1);

    replica->worker = worker;
    replica->number = vertex;
    replica->vertex = &process->graph->vertices[vertex];
    replica->stated = !orca_vertex_is_free(replica->vertex);
    costs_init(&replica->costs, replica->vertex, process->job_name, process->start.replica,
               process->start.parallelism, process->incarnation, process->setup->seed);
    worker->has_costs |= replica->stated;
    g_ptr_array_add(worker->replicas, replica);

    /* Even with nothing to spend: measuring its own code per tuple takes a count of them. */
    *charged = TRUE;
    return replica;
}

void replica_free(void *data)
{
    Replica *replica = data;

    g_clear_pointer(&replica->io, io_client_free);
    g_clear_pointer(&replica->reader, source_reader_free);
    g_clear_pointer(&replica->log, source_log_free);
    g_free(replica);
}

static void charge(void *op, const OrcaTuple *tuple)
{
    Replica *replica = op;

    replica->tuples++;
    if (!replica->stated)
        return;
    replica->owed_cpu_ns += costs_draw_cpu_ns(&replica->costs, tuple);
    replica->owed_wait_ns += costs_draw_wait_ns(&replica->costs);
}

static double draw(void *op)
{
    return draw_uniform(&((Replica *)op)->costs.own_stream);
}

static const OrcaRoute *own_route(const Worker *worker)
{
    const OrcaCommand *start = &worker->process->start;

    return &orca_directory_job(worker->directory, start->site, start->job)->routes[start->unit];
}

static gboolean is_read_by(const Position *position, const Replica *replica)
{
    return position->vertex == replica->number &&
           source_reader_owns(replica->reader, position->partition);
}

static void keep_position(Worker *worker, const Position *lent)
{
    FOR_EACH_VALUE (Position, position, worker->positions) {
        if (position->vertex == lent->vertex && position->partition == lent->partition) {
            *position = *lent;
            return;
        }
    }
    g_array_append_vals(worker->positions, lent, 1);
}

static void borrow_partitions(Replica *replica, const Message *handover)
{
    size_t size = 0;
    const Position *positions =
        handover->positions ? g_bytes_get_data(handover->positions, &size) : NULL;

    FOR_EACH_IN (const Position, position, positions, size / sizeof *positions) {
        if (position->vertex != replica->number)
            continue;
        source_log_seek(replica->log, position->partition, position->head, position->tail);
        keep_position(replica->worker, position);
    }
    replica->worker->next_arrival_ns = 0;
}

static void open_log(Replica *replica)
{
    Worker *worker = replica->worker;
    const PeProcess *process = worker->process;

    replica->log = source_log_new(replica->vertex, process->log_owner, process->setup,
                                  process->context.scenario->traces, process->handover->time_ns,
                                  &worker->books, &worker->backlog);
    borrow_partitions(replica, process->handover);
    replica->reader = source_reader_new(
        replica->log, process->start.replica,
        orca_platform_rebalances(process->platform) ? 0 : process->start.parallelism);
}

void replicas_open_logs(Worker *worker)
{
    FOR_EACH (Replica, replica, worker->replicas) {
        if (replica->vertex->feed)
            open_log(replica);
    }
    replicas_follow_stalls(worker);
}

void replicas_follow_stalls(Worker *worker)
{
    FOR_EACH (Replica, replica, worker->replicas) {
        if (replica->log) {
            source_log_follow_stalls(replica->log, own_route(worker)->shards);
            worker->next_arrival_ns = 0;
        }
    }
}

/* Their backlog goes back to the controller with them. */
static void release_partitions(Replica *replica, const OrcaCommand *command)
{
    Worker *worker = replica->worker;
    guint first = worker->released->len;

    FOR_EACH_VALUE (const Position, position, worker->positions) {
        if (is_read_by(position, replica) &&
            command->shards[replica->vertex->first_shard + position->partition].owner !=
                command->replica)
            g_array_append_vals(worker->released, position, 1);
    }
    source_reader_assign(replica->reader, command->shards, command->replica);
    for (guint i = first; i < worker->released->len; i++) {
        const Position *position = &g_array_index(worker->released, Position, i);

        source_log_seek(replica->log, position->partition, position->tail, position->tail);
    }
}

void replicas_follow_owners(Worker *worker, const OrcaCommand *command, const Message *handover)
{
    replicas_note_positions(worker);
    FOR_EACH (Replica, replica, worker->replicas) {
        if (handover)
            costs_set_parallelism(&replica->costs, replica->vertex, own_route(worker)->senders);
        if (replica->log && handover) {
            borrow_partitions(replica, handover);
            source_reader_assign(replica->reader, command->shards, command->replica);
        } else if (replica->log) {
            release_partitions(replica, command);
        }
    }
}

void replicas_advance_logs(Worker *worker, int64_t now_ns)
{
    worker->next_arrival_ns = NEVER_NS;
    for (guint i = 0; i < worker->replicas->len; i++) {
        Replica *replica = g_ptr_array_index(worker->replicas, i);

        if (!replica->reader)
            continue;

        int64_t next_ns = source_reader_advance(replica->reader, now_ns);
        worker->next_arrival_ns = MIN(worker->next_arrival_ns, next_ns);
        orca_lane_notify(worker->lane, replica->number);
    }
    if (now_ns >= worker->stats.warmup_ns)
        worker->stats.backlog_peak = MAX(worker->stats.backlog_peak, worker->backlog);
}

void replicas_note_positions(Worker *worker)
{
    FOR_EACH (const Replica, replica, worker->replicas) {
        for (guint i = 0; replica->log && i < worker->positions->len; i++) {
            Position *position = &g_array_index(worker->positions, Position, i);

            if (is_read_by(position, replica)) {
                position->head = source_log_head(replica->log, position->partition);
                position->tail = source_log_tail(replica->log, position->partition);
            }
        }
    }
}

void replica_sample_log(Replica *replica, OrcaSample *sample)
{
    uint64_t backlog = 0;

    FOR_EACH_VALUE (Position, position, replica->worker->positions) {
        if (!is_read_by(position, replica))
            continue;
        replica->offered += position->tail - position->reported;
        position->reported = position->tail;
        backlog += position->tail - position->head;
    }
    sample->values[ORCA_TUPLES_OFFERED] = (double)replica->offered;
    sample->values[ORCA_BACKLOG] = (double)backlog;
}

static const OrcaTuple *take(void *op, gboolean *more, gboolean *ended)
{
    return source_reader_take(((Replica *)op)->reader, more, ended);
}

static void hold(void *op, gboolean held)
{
    source_reader_hold(((Replica *)op)->reader, held);
}

static void on_io_wake(void *data)
{
    Replica *replica = data;

    g_atomic_int_set(&replica->has_io_events, TRUE);
    pe_worker_wake(replica->worker);
}

void replicas_poll_io(Worker *worker)
{
    FOR_EACH (Replica, replica, worker->replicas) {
        if (replica->io && g_atomic_int_compare_and_exchange(&replica->has_io_events, TRUE, FALSE))
            orca_lane_notify(worker->lane, replica->number);
    }
}

static IoClient *io_new(void *op)
{
    Replica *replica = op;

    replica->io = io_client_new(replica->worker->process->reactor, on_io_wake, replica);
    return replica->io;
}

static const OrcaIoEvent *io_next(void *op)
{
    return io_client_next(((Replica *)op)->io);
}

static void control_done(void *world, uint32_t control, gboolean accepted)
{
    pe_post(((Worker *)world)->process,
            (Message){MESSAGE_CONTROL_DONE, .number = control, .flag = accepted});
}

static void offsets(void *op, GByteArray *blob)
{
    Replica *replica = op;

    source_reader_add_offsets(replica->reader, replica->number, blob);
    if (replica->worker->process->graph->backup == ORCA_BACKUP_PAIR)
        source_reader_add_unread(replica->reader, replica->number, blob);
}

static void charge_snapshot(void *op, uint64_t bytes)
{
    Replica *replica = op;
    double ns = snapshot_pause_ns(replica->worker->process->platform, bytes);

    replica->owed_cpu_ns += (int64_t)MIN(ns, (double)NEVER_NS / 2);
}

static void revoked(void *world, GBytes *blob)
{
    Worker *worker = world;
    g_autoptr(GBytes) positions =
        g_bytes_new(worker->released->data, worker->released->len * sizeof(Position));

    if (g_bytes_get_size(blob) > (size_t)FRAME_MAX_BYTES / 8 * 7) {
        orca_lane_fail(
            worker->lane, ((Replica *)worker->replicas->pdata[0])->number,
            "the state that moves is over the 224 MiB that one PE can send; use more replicas");
        return;
    }
    pe_worker_commit(worker);
    pe_post(worker->process, (Message){MESSAGE_REVOKED, .bytes = blob, .positions = positions});
    g_array_set_size(worker->released, 0);
}

const OrcaLaneHooks replica_hooks = {
    .attach = attach,
    .charge = charge,
    .enter = spend_enter,
    .random = draw,
    .take = take,
    .hold = hold,
    .io_new = io_new,
    .io_open = io_client_open,
    .io_write = io_client_write,
    .io_query = io_client_query,
    .io_next = io_next,
    .io_congested = io_client_congested,
    .io_settled = io_client_settled,
    .send = links_send,
    .control_done = control_done,
    .offsets = offsets,
    .charge_snapshot = charge_snapshot,
    .snapshot_done = snapshot_done,
    .revoked = revoked,
};
