/* The thread that drives one lane. */
#include "runtime/pe/pe.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <unistd.h>

/* A busy lane sends and receives this often, so its batches grow with the load. An idle one does
 * both at once. */
#define EXCHANGE_REAL_NS (200 * NS_PER_US)

/* Cheap steps share one look at the clock, for about this long. */
#define SLICE_REAL_NS (20 * NS_PER_US)
#define MAX_SLICE 256

/* Cheap steps are timed operator by operator only this often. */
#define TRACE_REAL_NS (500 * NS_PER_US)

#define RETIRED_LINGER_MS 500

Worker *pe_worker_new(PeProcess *process, uint32_t number, GError **error)
{
    Worker *worker = g_new0(Worker, 1);

    worker->process = process;
    worker->number = number;
    worker->mailbox = g_async_queue_new_full(pe_release_message);
    worker->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    worker->directory = orca_directory_new();
    worker->replicas = g_ptr_array_new_with_free_func(replica_free);
    worker->positions = g_array_new(FALSE, FALSE, sizeof(Position));
    worker->released = g_array_new(FALSE, FALSE, sizeof(Position));
    worker->backlogs = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    worker->balances = g_array_new(FALSE, FALSE, sizeof(PeerBalance));
    worker->next_arrival_ns = NEVER_NS;
    worker->finished_in = ORCA_NO_INDEX;
    worker->slice = 1;
    orca_stats_init(&worker->stats, process->setup->warmup_ns, process->setup->objective_ns);
    if (links_open(worker, error))
        return worker;
    pe_worker_free(worker);
    return NULL;
}

void pe_worker_free(void *data)
{
    Worker *worker = data;

    links_close(worker, 0);
    g_async_queue_unref(worker->mailbox);
    close(worker->wake_fd);
    orca_directory_free(worker->directory);
    g_ptr_array_unref(worker->replicas);
    g_array_unref(worker->positions);
    g_array_unref(worker->released);
    g_queue_clear_full(&worker->assignments, pe_release_message);
    g_array_unref(worker->backlogs);
    g_array_unref(worker->balances);
    orca_stats_clear(&worker->stats);
    g_clear_pointer(&worker->blob, g_byte_array_unref);
    g_clear_pointer(&worker->upload.part, g_bytes_unref);
    g_free(worker->endpoint);
    g_free(worker->failure);
    g_free(worker);
}

void pe_worker_wake(Worker *worker)
{
    eventfd_write(worker->wake_fd, 1);
}

/* A run covers the time before its end, so the lane's clock stops just short of that. */
void pe_worker_look_at_clock(Worker *worker)
{
    PeProcess *process = worker->process;
    int64_t end_ns = process->setup->duration_ns;

    worker->real_ns = clock_real_ns();
    worker->origin_ns = atomic_load_explicit(&process->host->origin_ns, memory_order_relaxed);

    int64_t now_ns = clock_to_scenario_ns(worker->real_ns, worker->origin_ns, process->speed);
    worker->now_ns = CLAMP(now_ns, worker->now_ns, end_ns - 1);
    worker->fenced = now_ns >= atomic_load_explicit(&process->lease_ns, memory_order_relaxed);
    if (now_ns >= end_ns)
        g_atomic_int_compare_and_exchange(&process->halting, HALT_NONE, HALT_RUN_OVER);
    if (g_atomic_int_get(&process->halting) != HALT_NONE)
        worker->stopped = TRUE;
}

void pe_worker_commit(Worker *worker)
{
    replicas_note_positions(worker);
    counter_page_commit(worker->process->counters, worker->number, &worker->books,
                        (const Position *)worker->positions->data, worker->positions->len);
}

void pe_worker_flush(Worker *worker)
{
    int64_t began_ns = clock_real_ns();

    orca_lane_flush(worker->lane, worker->now_ns);
    pe_worker_commit(worker);
    links_transmit(worker);
    worker->flushed_real_ns = clock_real_ns();
    worker->time_use.sending_wall_ns += worker->flushed_real_ns - began_ns;
}

static void create_lane(Worker *worker)
{
    const PeProcess *process = worker->process;
    OrcaLaneConfig config = {
        .hooks = &replica_hooks,
        .world = worker,
        .directory = worker->directory,
        .stats = &worker->stats,
        .books = &worker->books,
        .site = process->start.site,
        .job = process->start.job,
        .unit = process->start.unit,
        .lane = worker->number,
        .replica = process->start.replica,
        .parallelism = process->start.parallelism,
        .pe = process->pe,
        .incarnation = process->incarnation,
        .push_ns = process->platform->push_ns,
    };

    worker->lane = orca_lane_new(&config);
}

static void run_lane(Worker *worker)
{
    worker->running = TRUE;
    worker->started_ns = worker->now_ns;
    pe_report_begin(worker);
    replicas_open_logs(worker);
    orca_lane_run(worker->lane, worker->now_ns, worker->process->handover->bytes);
}

static void assign(Worker *worker, const OrcaCommand *command)
{
    Message **handover = g_queue_pop_head(&worker->assignments);

    if (!handover)
        return;
    replicas_follow_owners(worker, command, *handover);
    orca_lane_assign(worker->lane, worker->now_ns, command, (*handover)->bytes);
    pe_release_message(handover);
}

static void apply(Worker *worker, const OrcaCommand *command)
{
    const PeProcess *process = worker->process;

    if (command->kind == ORCA_COMMAND_REMOVE_JOB && command->job == process->start.job) {
        pe_halt(worker->process, HALT_KILLED);
        worker->stopped = TRUE;
    } else if (orca_directory_apply(worker->directory, command)) {
        if (worker->running) {
            replicas_follow_stalls(worker);
            orca_lane_rewire(worker->lane, worker->now_ns);
        }
    } else if (command->kind == ORCA_COMMAND_CHECKPOINT ||
               command->kind == ORCA_COMMAND_ABANDON_CHECKPOINT) {
        snapshot_on_command(worker, command);
    } else if (command->pe != process->pe || command->incarnation != process->incarnation) {
        return;
    } else if (command->kind == ORCA_COMMAND_RUN_PE) {
        if (process->handover)
            run_lane(worker);
    } else if (command->kind == ORCA_COMMAND_RETIRE_PE) {
        orca_lane_retire(worker->lane);
    } else if (command->kind == ORCA_COMMAND_REVOKE && worker->running) {
        replicas_follow_owners(worker, command, NULL);
        orca_lane_revoke(worker->lane, command);
    } else if (command->kind == ORCA_COMMAND_ASSIGN && worker->running) {
        assign(worker, command);
    } else if (command->kind == ORCA_COMMAND_CONTROL &&
               process->graph->vertices[command->vertex].lane == worker->number) {
        orca_lane_control(worker->lane, command->vertex, command->control, command->name,
                          command->text);
    }
}

static void read_mailbox(Worker *worker)
{
    Message **shared;

    while (!worker->stopped && (shared = g_async_queue_try_pop(worker->mailbox))) {
        const Message *broadcast = *shared;

        if (broadcast->kind == MESSAGE_HANDOVER) {
            g_queue_push_tail(&worker->assignments, shared);
            continue;
        }
        worker->sequence = broadcast->sequence;
        for (uint32_t i = 0; i < broadcast->address_count; i++)
            links_learn(worker, &broadcast->addresses[i]);
        for (uint32_t i = 0; i < broadcast->command_count && !worker->stopped; i++)
            apply(worker, &broadcast->commands[i]);
        if (!worker->lane)
            create_lane(worker);
        pe_release_message(shared);
    }
}

void pe_worker_poll(Worker *worker)
{
    worker->polled_real_ns = worker->real_ns;
    read_mailbox(worker);
    if (!worker->running || worker->stopped || worker->fenced)
        return;
    links_receive(worker);
    replicas_poll_io(worker);
    snapshot_poll(worker);
    pe_report_what_is_due(worker);
}

static struct pollfd poll_item(void *socket)
{
    struct pollfd item = {.fd = -1, .events = POLLIN};
    size_t size = sizeof item.fd;

    if (socket)
        zmq_getsockopt(socket, ZMQ_FD, &item.fd, &size);
    return item;
}

/* A socket's descriptor is armed once a read has found nothing, and each poll ends so. */
void pe_worker_sleep(Worker *worker, int64_t until_real_ns, void *socket)
{
    const PeProcess *process = worker->process;
    struct pollfd items[] = {{.fd = worker->wake_fd, .events = POLLIN},
                             poll_item(worker->running && !worker->fenced ? worker->inlet : NULL),
                             poll_item(socket)};
    int64_t next_ns = process->setup->duration_ns;
    eventfd_t wakeups;

    if (worker->running && !worker->fenced)
        next_ns = MIN(next_ns, MIN(pe_report_next_ns(worker), links_next_ns(worker)));
    if (!worker->fenced)
        next_ns = MIN(next_ns, snapshot_next_ns(worker));
    until_real_ns =
        MIN(until_real_ns, clock_to_real_ns(next_ns, worker->origin_ns, process->speed));

    int64_t pause_ns = until_real_ns - clock_real_ns();
    if (pause_ns > 0 && !worker->stopped) {
        ppoll(items, G_N_ELEMENTS(items),
              &(struct timespec){pause_ns / NS_PER_S, pause_ns % NS_PER_S}, NULL);
        if (items[0].revents)
            eventfd_read(worker->wake_fd, &wakeups);
        worker->just_woken = TRUE;
    }
    pe_worker_look_at_clock(worker);
}

static gboolean run_slice(Worker *worker)
{
    OrcaLane *lane = worker->lane;
    int64_t began_ns = worker->real_ns;
    int64_t now_ns = worker->now_ns;
    uint32_t steps = 0;

    atomic_store_explicit(&worker->stepping_since_ns, began_ns, memory_order_relaxed);
    for (; steps < worker->slice && orca_lane_begin(lane, now_ns); steps++)
        orca_lane_end(lane, now_ns);
    atomic_store_explicit(&worker->stepping_since_ns, 0, memory_order_relaxed);
    if (steps == 0)
        return FALSE;

    pe_worker_look_at_clock(worker);
    int64_t took_ns = MAX(worker->real_ns - began_ns, 1);
    int64_t fitting = SLICE_REAL_NS * steps / took_ns;
    worker->time_use.untraced_wall_ns += took_ns;
    worker->slice = (uint32_t)CLAMP(fitting, 1, MIN(2 * worker->slice, MAX_SLICE));
    return TRUE;
}

static gboolean work(Worker *worker)
{
    if (worker->fenced)
        return FALSE;
    if (worker->now_ns >= worker->next_arrival_ns)
        replicas_advance_logs(worker, worker->now_ns);
    if (worker->has_costs || worker->snapshot_costs ||
        worker->real_ns - worker->traced_real_ns >= TRACE_REAL_NS || spend_factor(worker) > 1)
        return spend_traced_step(worker);
    return run_slice(worker);
}

static void rest(Worker *worker)
{
    int64_t began_ns = clock_real_ns();
    int64_t wake_ns = NEVER_NS;

    if (worker->running && !worker->fenced)
        wake_ns = MIN(orca_lane_wake_ns(worker->lane), worker->next_arrival_ns);
    pe_worker_sleep(worker, clock_to_real_ns(wake_ns, worker->origin_ns, worker->process->speed),
                    NULL);
    worker->time_use.slept_wall_ns += worker->real_ns - began_ns;
}

/* The PE has finished when all of its lanes have, in one generation. */
static void note_finish(Worker *worker)
{
    PeProcess *process = worker->process;
    uint32_t generation = orca_lane_generation(worker->lane);

    if (atomic_exchange(&worker->finished_in, generation) == generation)
        return;
    FOR_EACH (Worker, other, process->workers) {
        if (atomic_load(&other->finished_in) != generation)
            return;
    }
    pe_post(process, (Message){MESSAGE_FINISHED, .number = generation});
}

/* FALSE when the lane has come to its end. */
static gboolean follow_lane_state(Worker *worker)
{
    OrcaLaneState state = orca_lane_state(worker->lane);

    if (state == ORCA_LANE_FINISHED)
        note_finish(worker);
    return state != ORCA_LANE_RETIRED && state != ORCA_LANE_FAILED;
}

static void drive(Worker *worker)
{
    gboolean idle = TRUE;

    for (pe_worker_look_at_clock(worker); !worker->stopped;) {
        if (idle || worker->real_ns - worker->polled_real_ns >= EXCHANGE_REAL_NS) {
            pe_worker_poll(worker);
            pe_worker_look_at_clock(worker);
        }
        idle = !worker->running || worker->stopped || !work(worker);
        if (worker->running && !worker->stopped &&
            (idle || worker->real_ns - worker->flushed_real_ns >= EXCHANGE_REAL_NS)) {
            pe_worker_flush(worker);
            if (!follow_lane_state(worker))
                return;
            pe_worker_look_at_clock(worker);

            /* What has just left may have been holding the lane back. */
            if (idle && !worker->stopped && work(worker))
                idle = FALSE;
        }
        if (idle)
            rest(worker);
    }
}

static void wind_up(Worker *worker)
{
    OrcaLaneState state = orca_lane_state(worker->lane);
    gboolean over = g_atomic_int_get(&worker->process->halting) == HALT_RUN_OVER;

    replicas_advance_logs(worker, worker->now_ns);
    pe_report_last(worker, state == ORCA_LANE_RETIRED || (over && state != ORCA_LANE_FAILED));
    if (state == ORCA_LANE_RETIRED) {
        worker->blob = g_byte_array_new();
        orca_lane_pack(worker->lane, worker->blob);
    }
    if (orca_lane_failure(worker->lane)) {
        worker->failure = g_strdup(orca_lane_failure(worker->lane));
        pe_halt(worker->process, HALT_KILLED);
    }
    worker->pending = orca_lane_pending(worker->lane);
    pe_worker_commit(worker);
}

static void *run_worker(void *data)
{
    Worker *worker = data;

    prctl(PR_SET_TIMERSLACK, 1);
    spend_prepare(worker);
    drive(worker);
    if (worker->running)
        wind_up(worker);
    g_clear_pointer(&worker->lane, orca_lane_free);
    g_ptr_array_set_size(worker->replicas, 0);
    links_close(worker, worker->blob ? RETIRED_LINGER_MS : 0);
    network_close(worker->services, 0);
    g_atomic_int_add(&worker->process->workers_left, -1);
    g_main_context_wakeup(NULL);
    return NULL;
}

void pe_worker_start(Worker *worker)
{
    worker->thread = g_thread_new("lane", run_worker, worker);
}
