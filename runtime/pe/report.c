/* A lane's metric pushes, with its latencies and the measurements that `calibrate` reads. */
#include "runtime/pe/pe.h"

static void reset_time_use(Worker *worker)
{
    worker->time_use = (TimeUse){
        .since_wall_ns = clock_real_ns(),
        .since_cpu_ns = clock_cpu_ns(),
        .sent = worker->books.sent,
        .received = worker->books.received,
    };
}

static int64_t multiple_after(int64_t ns, int64_t period_ns)
{
    return (ns / period_ns + 1) * period_ns;
}

void pe_report_begin(Worker *worker)
{
    const PeProcess *process = worker->process;

    worker->sampling = draw_fork(draw_stream(process->setup->seed, "", "measures"), process->pe);
    worker->next_push_ns = multiple_after(worker->now_ns, process->platform->push_ns);
    worker->next_second_ns = multiple_after(worker->now_ns, NS_PER_S);
    reset_time_use(worker);
}

void pe_measure(Worker *worker, Reservoir *reservoir, double ns)
{
    uint64_t place = reservoir->seen++;

    if (place >= MEASURES_PER_PUSH)
        place = draw_below(&worker->sampling, reservoir->seen);
    if (place < MEASURES_PER_PUSH)
        reservoir->values_s[place] = ns / (double)NS_PER_S;
}

static void add_measure(const Replica *replica, const char *name, double value_s, GArray *records)
{
    const PeProcess *process = replica->worker->process;
    OrcaRecord record = {
        .kind = ORCA_RECORD_MEASURE,
        .time_ns = replica->worker->now_ns,
        .job = process->job_name,
        .subject = replica->vertex->name,
        .replica = process->start.replica,
        .name = name,
        .value = value_s,
    };

    g_array_append_val(records, record);
}

static void record_measures(Reservoir *reservoir, const Replica *replica, const char *name,
                            GArray *records)
{
    for (uint32_t i = 0; i < MIN(reservoir->seen, MEASURES_PER_PUSH); i++)
        add_measure(replica, name, reservoir->values_s[i], records);
    reservoir->seen = 0;
}

/* The CPU time outside operators goes to sending and receiving. A lane that does both splits it
 * by the time that each took. */
static void measure_transport(const Worker *worker, double cpu_ns, GArray *records)
{
    const TimeUse *time_use = &worker->time_use;
    const Replica *first = g_ptr_array_index(worker->replicas, 0);
    double sent = (double)(worker->books.sent - time_use->sent);
    double received = (double)(worker->books.received - time_use->received);
    double sending = sent > 0 ? (double)time_use->sending_wall_ns + 1 : 0;
    double receiving = received > 0 ? (double)time_use->receiving_wall_ns + 1 : 0;
    double total_s = cpu_ns * worker->process->speed / (double)NS_PER_S;

    if (sent >= MEASURES_PER_PUSH)
        add_measure(first, "send_cost_s", total_s * sending / (sending + receiving) / sent,
                    records);
    if (received >= MEASURES_PER_PUSH)
        add_measure(first, "receive_cost_s", total_s * receiving / (sending + receiving) / received,
                    records);
}

/* Time that no operator was timed for is shared out in the proportions of the traced steps. Moving
 * tuples makes an operator busy, but is not its own CPU time. */
static Pace report_time_use(Worker *worker, GArray *records)
{
    const TimeUse *time_use = &worker->time_use;
    int64_t period_ns = clock_real_ns() - time_use->since_wall_ns;
    int64_t untimed_wall_ns = period_ns - time_use->slept_wall_ns - time_use->traced_wall_ns -
                              time_use->burn_wall_ns - time_use->waited_wall_ns;
    int64_t untimed_cpu_ns =
        clock_cpu_ns() - time_use->since_cpu_ns - time_use->traced_cpu_ns - time_use->burn_cpu_ns;
    double in_steps = MIN((double)time_use->untraced_wall_ns / (double)MAX(untimed_wall_ns, 1), 1);
    double weights = 0;
    Pace pace = {
        .period_ns = period_ns,
        .overhead_ns = untimed_wall_ns + (worker->process->speed > 1 ? time_use->traced_wall_ns
                                                                     : -time_use->untraced_wall_ns),
        .burn_ns = time_use->burn_wall_ns,
        .burn_cpu_ns = time_use->burn_cpu_ns,
    };

    FOR_EACH (const Replica, replica, worker->replicas)
        weights += replica->weight;
    FOR_EACH (Replica, replica, worker->replicas) {
        double share = weights > 0 ? replica->weight / weights : 0;

        replica->busy_wall_ns += share * (double)MAX(untimed_wall_ns, 0);
        replica->cpu_ns += share * in_steps * (double)MAX(untimed_cpu_ns, 0);
        replica->weight /= 2;
        record_measures(&replica->cost_measures, replica, "cost_s", records);
        record_measures(&replica->wait_measures, replica, "wait_s", records);
    }
    record_measures(&worker->latency_measures, worker->replicas->pdata[0], "latency_s", records);

    /* Falling asleep and waking take CPU time too, but no wall time that a tuple could have had: a
     * lane with a queue does neither. Charged per tuple, they would lower its simulated capacity.
     */
    int64_t awake_cpu_ns = MAX(MIN(untimed_cpu_ns, untimed_wall_ns), 0);
    measure_transport(worker, (1 - in_steps) * (double)awake_cpu_ns, records);
    reset_time_use(worker);
    return pace;
}

static void add_samples(Worker *worker, Message *report)
{
    double to_seconds = worker->process->speed / (double)NS_PER_S;

    report->sample_count = orca_lane_sample(worker->lane, worker->now_ns, &report->samples);
    replicas_note_positions(worker);
    for (uint32_t i = 0; i < report->sample_count; i++) {
        Replica *replica = g_ptr_array_index(worker->replicas, i);
        OrcaSample *sample = &report->samples[i];

        sample->sampled_ns = report->time_ns;
        sample->values[ORCA_BUSY_S] = replica->busy_wall_ns * to_seconds;
        sample->values[ORCA_CPU_S] = replica->cpu_ns * to_seconds;
        if (replica->log)
            replica_sample_log(replica, sample);
    }
}

static void send_report(Worker *worker, int64_t time_ns, gboolean last, gboolean with_samples)
{
    const PeProcess *process = worker->process;
    g_autoptr(GArray) records = g_array_new(FALSE, FALSE, sizeof(OrcaRecord));
    g_autoptr(GBytes) stats = orca_stats_pack(&worker->stats);
    g_autoptr(GBytes) backlogs =
        g_bytes_new(worker->backlogs->data, worker->backlogs->len * sizeof(uint64_t));
    g_autoptr(GBytes) positions = NULL;
    Message report = {
        .kind = MESSAGE_REPORT,
        .flag = last,
        .time_ns = time_ns,
        .bytes = stats,
        .backlogs = backlogs,
        .first_second = (uint64_t)(worker->next_second_ns / NS_PER_S) - worker->backlogs->len,
        .pace = report_time_use(worker, records),
    };

    if (!last)
        report.pace.late_ns =
            (int64_t)((double)(worker->now_ns - worker->next_push_ns) / process->speed);
    if (with_samples) {
        add_samples(worker, &report);
        positions = g_bytes_new(worker->positions->data, worker->positions->len * sizeof(Position));
        report.positions = positions;
    }
    report.record_count = records->len;
    report.records = (const OrcaRecord *)records->data;
    pe_worker_commit(worker);
    pe_post(worker->process, report);

    g_array_set_size(worker->backlogs, 0);
    orca_stats_clear(&worker->stats);
    orca_stats_init(&worker->stats, process->setup->warmup_ns, process->setup->objective_ns);
}

static void inspect_seconds(Worker *worker)
{
    int64_t oldest_ns = orca_lane_oldest_ns(worker->lane);

    FOR_EACH (const Replica, replica, worker->replicas) {
        int64_t due_ns = replica->log ? source_log_oldest_ns(replica->log) : NEVER_NS;

        oldest_ns = MIN(oldest_ns, due_ns);
    }
    for (; worker->next_second_ns <= worker->now_ns; worker->next_second_ns += NS_PER_S) {
        orca_stats_watch_drops(&worker->stats, worker->next_second_ns, &worker->books,
                               &worker->dropped_seen);
        orca_stats_inspect(&worker->stats, worker->next_second_ns, oldest_ns, FALSE);
        if (worker->positions->len > 0)
            g_array_append_val(worker->backlogs, worker->backlog);
    }
}

int64_t pe_report_next_ns(const Worker *worker)
{
    return MIN(worker->next_push_ns, worker->next_second_ns);
}

void pe_report_what_is_due(Worker *worker)
{
    int64_t period_ns = worker->process->platform->push_ns;

    if (worker->now_ns < pe_report_next_ns(worker))
        return;

    /* As in simulation, a tuple that is due at the very instant comes after the push. */
    replicas_advance_logs(worker, worker->now_ns / period_ns * period_ns == worker->next_push_ns
                                      ? worker->next_push_ns - 1
                                      : worker->now_ns);
    if (worker->now_ns >= worker->next_second_ns)
        inspect_seconds(worker);
    if (worker->now_ns >= worker->next_push_ns) {
        send_report(worker, worker->now_ns / period_ns * period_ns, FALSE, TRUE);
        worker->next_push_ns = multiple_after(worker->now_ns, period_ns);
    }
}

void pe_report_last(Worker *worker, gboolean with_samples)
{
    inspect_seconds(worker);
    send_report(worker, worker->now_ns, TRUE, with_samples);
}
