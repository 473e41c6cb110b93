/* Runs a step with each operator timed, and then really spends what the scenario states: CPU time
 * for `cost`, sleep for `wait`. */
#include "runtime/pe/pe.h"

#include "runtime/wire/call.h"

#define POLL_REAL_NS NS_PER_MS
#define FLUSH_BEFORE_REAL_NS (50 * NS_PER_US)

/* A longer delay is a stall of the machine, which later waits should not make up for. */
#define MAX_CARRIED_REAL_NS (10 * NS_PER_MS)

void spend_prepare(Worker *worker)
{
    worker->reading_cpu_ns = NEVER_NS;
    for (int i = 0; i < 16; i++) {
        int64_t before_ns = clock_cpu_ns();

        clock_real_ns();

        int64_t took_ns = clock_cpu_ns() - before_ns;
        worker->reading_cpu_ns = MIN(worker->reading_cpu_ns, took_ns);
    }
}

double spend_factor(const Worker *worker)
{
    const PeProcess *process = worker->process;

    return atomic_load_explicit(&process->host->slowdown, memory_order_relaxed) *
           costs_cold_factor(process->platform, worker->now_ns - worker->started_ns) /
           process->context.bootstrap->host_speed;
}

static void account(Replica *replica, int64_t wall_ns, int64_t cpu_ns)
{
    replica->busy_wall_ns += (double)wall_ns;
    replica->cpu_ns += (double)cpu_ns;
    replica->step_cpu_ns += cpu_ns;
}

void spend_enter(void *world, void *op)
{
    Worker *worker = world;
    Replica *replica = worker->entered;
    int64_t cpu_ns = clock_cpu_ns();
    int64_t wall_ns = clock_real_ns();

    if (replica) {
        int64_t own_ns = MAX(cpu_ns - worker->entered_cpu_ns - worker->reading_cpu_ns, 1);

        account(replica, wall_ns - worker->entered_wall_ns, own_ns);
        replica->weight += (double)own_ns;
        worker->time_use.traced_wall_ns += wall_ns - worker->entered_wall_ns;
        worker->time_use.traced_cpu_ns += own_ns;
    }
    worker->entered = op;
    worker->entered_cpu_ns = cpu_ns;
    worker->entered_wall_ns = wall_ns;
}

static void poll_midway(Worker *worker)
{
    pe_worker_poll(worker);
    if (!worker->stopped)
        pe_worker_flush(worker);
}

static void burn(Replica *replica, int64_t wanted_ns)
{
    Worker *worker = replica->worker;
    int64_t left_ns = wanted_ns - worker->excess_cpu_ns;

    while (left_ns > 0 && !worker->stopped) {
        int64_t began_wall_ns = clock_real_ns();
        int64_t began_ns = clock_cpu_ns();
        int64_t burnt_ns = 0;

        while (burnt_ns < MIN(left_ns, POLL_REAL_NS)) {
            int64_t until_ns = clock_real_ns() + MIN(left_ns, POLL_REAL_NS) - burnt_ns;

            /* The real clock needs no system call, and never runs slower than the CPU's. */
            while (clock_real_ns() < until_ns)
                continue;
            burnt_ns = clock_cpu_ns() - began_ns;
        }
        pe_worker_look_at_clock(worker);
        account(replica, worker->real_ns - began_wall_ns, burnt_ns);
        worker->time_use.burn_wall_ns += worker->real_ns - began_wall_ns;
        worker->time_use.burn_cpu_ns += burnt_ns;
        left_ns -= burnt_ns;
        if (left_ns > 0)
            poll_midway(worker);
    }
    worker->excess_cpu_ns = MAX(-left_ns, 0);
}

static void account_wait(Replica *replica, int64_t wall_ns)
{
    account(replica, wall_ns, 0);
    replica->worker->time_use.waited_wall_ns += wall_ns;
}

/* Moving tuples in the middle of a wait does not prolong it, so it counts as part of the wait. */
static void sleep_in_step(Replica *replica, int64_t until_real_ns, void *socket)
{
    Worker *worker = replica->worker;
    int64_t began_ns = clock_real_ns();

    pe_worker_sleep(worker, until_real_ns, socket);

    int64_t woken_ns = worker->real_ns;
    account_wait(replica, woken_ns - began_ns);
    if (woken_ns >= until_real_ns)
        return;
    poll_midway(worker);
    account_wait(replica, MIN(clock_real_ns(), until_real_ns) - woken_ns);
}

/* FALSE if the call may have been lost with a controller that crashed. */
static gboolean await_reservation(Replica *replica, Call *call)
{
    Worker *worker = replica->worker;
    const Bootstrap *bootstrap = worker->process->context.bootstrap;
    int64_t until_ns =
        bootstrap->grace_ns > 0 ? clock_real_ns() + bootstrap->liveness_ns : NEVER_NS;

    while (!worker->stopped && zmq_recv(worker->services, call, sizeof *call, ZMQ_DONTWAIT) < 0) {
        if (worker->real_ns >= until_ns)
            return FALSE;
        sleep_in_step(replica, until_ns, worker->services);
    }
    return TRUE;
}

/* Gives the real time at which the service will have served this call. */
static int64_t call_service(Replica *replica, int64_t came_real_ns)
{
    Worker *worker = replica->worker;
    const PeProcess *process = worker->process;
    Call call = {
        .frame = frame_header(FRAME_CALL, sizeof call - sizeof call.frame),
        .service = replica->vertex->service,
        .duration_ns = replica->owed_wait_ns,
        .time_ns = clock_to_scenario_ns(came_real_ns, worker->origin_ns, process->speed),
    };

    for (;;) {
        if (!worker->services)
            worker->services =
                network_connect(process->context.network, ZMQ_DEALER,
                                process->context.bootstrap->services, process->keys, NULL);
        if (zmq_send(worker->services, &call, sizeof call, ZMQ_DONTWAIT) < 0) {
            orca_lane_fail(worker->lane, replica->number, "its service cannot be reached");
            return came_real_ns;
        }
        if (await_reservation(replica, &call))
            break;
        network_close(g_steal_pointer(&worker->services), 0);
    }
    return clock_to_real_ns(call.time_ns, worker->origin_ns, process->speed);
}

/* A sleep always ends late. The next one is shorter by as much, which keeps the mean right. */
static void wait_out(Replica *replica)
{
    Worker *worker = replica->worker;
    int64_t began_ns = clock_real_ns() - worker->excess_sleep_ns;
    int64_t until_ns = began_ns + (int64_t)((double)replica->owed_wait_ns / worker->process->speed);

    if (replica->vertex->service != ORCA_NO_INDEX)
        until_ns = call_service(replica, began_ns);
    for (pe_worker_look_at_clock(worker); worker->real_ns < until_ns && !worker->stopped;)
        sleep_in_step(replica, until_ns, NULL);
    worker->excess_sleep_ns = CLAMP(worker->real_ns - until_ns, 0, MAX_CARRIED_REAL_NS);
}

/* A stated cost is a floor under the operator's own code. A slow host stretches either. */
static void spend(Replica *replica, double factor)
{
    Worker *worker = replica->worker;
    double speed = worker->process->speed;
    double own_ns = (double)replica->step_cpu_ns;
    double stated_ns = (double)replica->owed_cpu_ns / speed;
    double total_ns = MAX(MAX(stated_ns, own_ns) * factor, own_ns);
    double nominal = 1 / worker->process->context.bootstrap->host_speed;

    if (total_ns - own_ns + (double)replica->owed_wait_ns / speed > FLUSH_BEFORE_REAL_NS)
        pe_worker_flush(worker);
    if (total_ns > own_ns)
        burn(replica, (int64_t)(total_ns - own_ns));
    if (replica->owed_wait_ns > 0)
        wait_out(replica);

    if (replica->tuples > 0 && factor == nominal)
        pe_measure(worker, &replica->cost_measures, total_ns * speed / factor / replica->tuples);
    if (replica->tuples > 0 && replica->owed_wait_ns > 0)
        pe_measure(worker, &replica->wait_measures,
                   (double)replica->owed_wait_ns / replica->tuples);
}

gboolean spend_traced_step(Worker *worker)
{
    for (guint i = 0; i < worker->replicas->len; i++) {
        Replica *replica = g_ptr_array_index(worker->replicas, i);

        replica->tuples = 0;
        replica->owed_cpu_ns = replica->owed_wait_ns = replica->step_cpu_ns = 0;
    }

    atomic_store_explicit(&worker->stepping_since_ns, worker->real_ns, memory_order_relaxed);
    orca_lane_trace(worker->lane, TRUE);
    gboolean began = orca_lane_begin(worker->lane, worker->now_ns);
    if (worker->entered)
        spend_enter(worker, NULL);
    atomic_store_explicit(&worker->stepping_since_ns, 0, memory_order_relaxed);
    if (!began) {
        orca_lane_trace(worker->lane, FALSE);
        return FALSE;
    }

    double factor = spend_factor(worker);
    worker->traced_real_ns = worker->real_ns;
    for (guint i = 0; i < worker->replicas->len && !worker->stopped; i++)
        spend(g_ptr_array_index(worker->replicas, i), factor);
    pe_worker_look_at_clock(worker);
    if (!worker->stopped) {
        orca_lane_end(worker->lane, worker->now_ns);
        orca_lane_trace(worker->lane, FALSE);
    }
    return TRUE;
}
