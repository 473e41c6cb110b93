/* A PE's main thread: starts the workers, passes commands on, and watches the lease. */
#include "runtime/pe/pe.h"
#include "runtime/process/child.h"

#include "base/error.h"
#include "runtime/runtime.h"
#include "runtime/wire/frame.h"

#include <malloc.h>
#include <signal.h>
#include <unistd.h>

/* One call of an operator's own code may take this long, however short the detection time. */
#define MAX_CALL_NS (5 * NS_PER_S)

/* Batches come and go by the thousand. Giving their memory back each time costs page faults. */
#define KEPT_HEAP_BYTES (8 << 20)

typedef struct {
    PeProcess process;
    GError *error;
    guint beat;
} Main;

void pe_post(PeProcess *process, Message message)
{
    message.pe = process->pe;
    message.incarnation = process->incarnation;
    g_async_queue_push(process->outbox, message_encode(&message));
    g_main_context_wakeup(NULL);
}

void pe_halt(PeProcess *process, Halt why)
{
    g_atomic_int_compare_and_exchange(&process->halting, HALT_NONE, why);
    FOR_EACH (Worker, worker, process->workers)
        pe_worker_wake(worker);
}

/* The box holds a pointer to a Message that several threads read. */
static void free_shared(void *shared)
{
    Message *message = *(Message **)shared;

    for (uint32_t i = 0; i < message->command_count; i++)
        g_clear_pointer(&message->commands[i].graph, orca_graph_unref);
    orca_unpacked_free(message);
}

void pe_release_message(void *shared)
{
    g_atomic_rc_box_release_full(shared, free_shared);
}

static gboolean build_graphs(PeProcess *process, Message *broadcast, GError **error)
{
    FOR_EACH_IN (OrcaCommand, command, broadcast->commands, broadcast->command_count) {
        if (command->kind != ORCA_COMMAND_ADD_JOB)
            continue;
        command->graph = orca_graph_build(process->setup->catalog, command->submission, error);
        if (!command->graph)
            return FALSE;
        if (command->job == process->start.job) {
            process->graph = orca_graph_ref(command->graph);
            process->job_name = g_strdup(command->name);
            process->log_owner = g_strdup(command->text);
        }
    }
    return TRUE;
}

static gboolean create_counters(PeProcess *process, const OrcaUnit *unit, GError **error)
{
    uint32_t positions = 0;

    for (uint32_t i = 0; i < unit->vertex_count; i++) {
        const OrcaFeed *feed = process->graph->vertices[unit->vertices[i]].feed;

        if (feed)
            positions += orca_platform_rebalances(process->platform)
                             ? feed->partitions
                             : feed->partitions / process->start.parallelism + 1;
    }
    process->counter_page_path = counter_page_path(process->context.bootstrap->host_folder,
                                                   process->pe, process->incarnation);
    process->counters =
        counter_page_create(process->counter_page_path, unit->lane_count, positions, error);
    return process->counters != NULL;
}

static gboolean start_workers(PeProcess *process, GError **error)
{
    const OrcaUnit *unit = &process->graph->units[process->start.unit];
    g_autofree const char **endpoints = g_new0(const char *, unit->lane_count + 1);

    if (!create_counters(process, unit, error))
        return FALSE;
    for (uint32_t lane = 0; lane < unit->lane_count; lane++) {
        Worker *worker = pe_worker_new(process, lane, error);

        if (!worker) {
            g_ptr_array_set_size(process->workers, 0);
            return FALSE;
        }
        g_ptr_array_add(process->workers, worker);
        endpoints[lane] = worker->endpoint;
    }
    g_atomic_int_set(&process->workers_left, (gint)unit->lane_count);
    for (uint32_t lane = 0; lane < unit->lane_count; lane++)
        pe_worker_start(g_ptr_array_index(process->workers, lane));
    pe_post(process, (Message){MESSAGE_PE_READY, .number = (uint32_t)getpid(), .texts = endpoints});
    return TRUE;
}

static void take_commands(PeProcess *process, Message *broadcast, GError **error)
{
    Message **shared = g_atomic_rc_box_dup(sizeof broadcast, &broadcast);
    gboolean usable = build_graphs(process, broadcast, error);

    if (usable && process->graph && process->workers->len == 0)
        usable = start_workers(process, error);
    for (guint i = 0; usable && i < process->workers->len; i++) {
        Worker *worker = g_ptr_array_index(process->workers, i);

        g_async_queue_push(worker->mailbox, g_atomic_rc_box_acquire(shared));
        pe_worker_wake(worker);
    }
    pe_release_message(shared);
}

static void renew_lease(PeProcess *process, int64_t until_ns)
{
    atomic_store(&process->lease_ns, until_ns);
    FOR_EACH (Worker, worker, process->workers)
        pe_worker_wake(worker);
}

static gboolean receive_from_agent(void *data)
{
    Main *self = data;
    PeProcess *process = &self->process;
    g_auto(Delivery) delivery = {0};

    message_receive(process->context.network, process->context.socket, 0, &delivery);
    if (!delivery.message || self->error)
        return G_SOURCE_CONTINUE;
    if (delivery.message->kind == MESSAGE_COMMANDS ||
        (delivery.message->kind == MESSAGE_HANDOVER && delivery.message->flag))
        take_commands(process, g_steal_pointer(&delivery.message), &self->error);
    else if (delivery.message->kind == MESSAGE_HANDOVER && !process->handover)
        process->handover = g_steal_pointer(&delivery.message);
    else if (delivery.message->kind == MESSAGE_LEASE)
        renew_lease(process, delivery.message->time_ns);
    else if (delivery.message->kind == MESSAGE_HALT)
        pe_halt(process, delivery.message->flag ? HALT_RUN_OVER : HALT_KILLED);
    if (self->error)
        pe_halt(process, HALT_KILLED);
    return G_SOURCE_CONTINUE;
}

static gboolean is_stuck(const PeProcess *process, int64_t real_ns)
{
    FOR_EACH (Worker, worker, process->workers) {
        int64_t since_ns = atomic_load(&worker->stepping_since_ns);

        if (since_ns != 0 && real_ns - since_ns > MAX_CALL_NS)
            return TRUE;
    }
    return FALSE;
}

/* The lease is checked here too, because an agent that hangs fences nobody. */
static gboolean beat(void *data)
{
    Main *self = data;
    PeProcess *process = &self->process;
    int64_t real_ns = clock_real_ns();
    int64_t lease_left_ns = atomic_load(&process->host->lease_ns) - real_ns;
    int64_t pause_ns = MIN(process->context.bootstrap->liveness_ns / 4, lease_left_ns);

    if (lease_left_ns <= 0)
        raise(SIGKILL);
    child_check_open_files();
    if (!is_stuck(process, real_ns))
        pe_post(process, (Message){.kind = MESSAGE_ALIVE});
    self->beat = g_timeout_add((guint)(pause_ns / NS_PER_MS + 1), beat, self);
    return G_SOURCE_REMOVE;
}

static void send_outbox(PeProcess *process)
{
    for (GBytes *frame; (frame = g_async_queue_try_pop(process->outbox)); g_bytes_unref(frame))
        message_send_frame(process->context.socket, NULL, frame);
}

static void leave(PeProcess *process, const GError *error)
{
    g_autoptr(GByteArray) blob = g_byte_array_new();
    g_autoptr(GArray) balances = g_array_new(FALSE, FALSE, sizeof(PeerBalance));
    FinalState final_state = {.retired = process->workers->len > 0};
    Message left = {MESSAGE_LEFT, .final_state = &final_state,
                    .text = error ? error->message : NULL};

    FOR_EACH (Worker, worker, process->workers) {
        g_thread_join(worker->thread);
        final_state.retired &= worker->blob != NULL;
        final_state.pending += worker->pending;
        if (worker->blob)
            g_byte_array_append(blob, worker->blob->data, worker->blob->len);
        g_array_append_vals(balances, worker->balances->data, worker->balances->len);
        left.time_ns = MAX(left.time_ns, worker->now_ns);
        if (!left.text)
            left.text = worker->failure;
    }
    if (blob->len > FRAME_MAX_BYTES / 8 * 7) {
        left.text = "its state is over the 224 MiB that one PE can hand over; use more replicas";
        g_byte_array_set_size(blob, 0);
    }

    g_autoptr(GBytes) counters =
        process->counters ? counter_page_read(process->counter_page_path) : NULL;
    g_autoptr(GBytes) blob_bytes = g_bytes_new_static(blob->data, blob->len);
    g_autoptr(GBytes) balance_bytes =
        g_bytes_new_static(balances->data, balances->len * sizeof(PeerBalance));
    left.bytes = counters;
    final_state.blob = blob_bytes;
    final_state.balances = balance_bytes;
    pe_post(process, left);
    send_outbox(process);
}

static gboolean is_done(PeProcess *process)
{
    if (process->workers->len == 0)
        return g_atomic_int_get(&process->halting) != HALT_NONE;
    return g_atomic_int_get(&process->workers_left) == 0;
}

static gboolean open_resources(PeProcess *process, GError **error)
{
    const Bootstrap *bootstrap = process->context.bootstrap;

    process->start = process->context.welcome->commands[0];
    process->setup = process->context.scenario->setup;
    process->platform =
        &g_array_index(process->setup->sites, OrcaSiteSpec, bootstrap->site).platform;
    process->speed = bootstrap->speed;
    process->reactor = io_reactor_new(IO_REAL, bootstrap->work_folder);
    if (bootstrap->data_keys)
        process->keys = keyring_parse(bootstrap->data_keys, "the run's keys", NULL);
    process->host = host_page_open(bootstrap->host_folder, error);
    return process->host != NULL;
}

gboolean runtime_serve_pe(const char *endpoint, uint32_t pe, uint32_t incarnation, GError **error)
{
    Main self = {.process = {.pe = pe, .incarnation = incarnation, .lease_ns = NEVER_NS}};
    PeProcess *process = &self.process;
    Message hello = {MESSAGE_PE_HELLO, .pe = pe, .incarnation = incarnation};

    child_watch_open_files();
    mallopt(M_MMAP_THRESHOLD, KEPT_HEAP_BYTES);
    mallopt(M_TRIM_THRESHOLD, KEPT_HEAP_BYTES);
    process->outbox = g_async_queue_new();
    process->workers = g_ptr_array_new_with_free_func(pe_worker_free);
    if (worker_context_open(&process->context, endpoint, &hello, &self.error) &&
        open_resources(process, &self.error)) {
        guint watch = network_watch(process->context.socket, receive_from_agent, &self);

        beat(&self);
        for (send_outbox(process); !is_done(process); send_outbox(process))
            g_main_context_iteration(NULL, TRUE);
        g_source_remove(watch);
        g_source_remove(self.beat);
    }

    gboolean welcomed = process->context.bootstrap != NULL;
    if (welcomed)
        leave(process, self.error);
    else
        g_propagate_error(error, g_steal_pointer(&self.error));
    g_clear_error(&self.error);
    g_ptr_array_unref(process->workers);
    g_async_queue_unref(process->outbox);
    g_clear_pointer(&process->reactor, io_reactor_free);
    g_clear_pointer(&process->graph, orca_graph_unref);
    orca_unpacked_free(process->handover);
    counter_page_close(process->counters);
    page_close(process->host, sizeof(HostPage));
    g_free(process->counter_page_path);
    g_free(process->job_name);
    g_free(process->log_owner);
    worker_context_close(&process->context);
    keyring_free(process->keys);
    return welcomed;
}
