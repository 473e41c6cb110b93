/* Adds up each replica's counters across its restarts, and answers polls. */
#include "orca/attached/state.h"

/* What all replicas of a vertex have counted since they started. */
typedef struct {
    double in;
    double out;
} Sums;

/* A counter never falls here. Busy time can in Flink, which adds idle time only when it ends, or
 * every five seconds. */
static void count(Replica *replica, OrcaSample *sample, const OrcaRawSample *raw)
{
    for (int i = 0; i < ORCA_COUNTER_COUNT; i++) {
        if (isnan(raw->values[i]))
            continue;
        if (isnan(sample->values[i]))
            sample->values[i] = 0;
        if (replica->has_baseline)
            sample->values[i] += fmax(0, raw->values[i] - replica->baseline[i]);
        replica->baseline[i] = fmax(replica->baseline[i], raw->values[i]);
    }
    replica->has_baseline = TRUE;
}

/* A rate stands for all the time since the last one. While there is none the counter is missing,
 * since one that stood still would be a rate of zero. */
static void integrate(OrcaRateIntegral *integral, OrcaSample *sample, const OrcaRawSample *raw,
                      int64_t first_ns)
{
    for (int i = 0; i < ORCA_COUNTER_COUNT; i++) {
        int64_t from_ns = integral->until_ns[i] > 0 ? integral->until_ns[i] : first_ns;

        sample->values[i] = NAN;
        if (isnan(raw->values[i]))
            continue;
        integral->totals[i] += raw->values[i] * ns_to_seconds(raw->sampled_ns - from_ns);
        integral->until_ns[i] = raw->sampled_ns;
        sample->values[i] = integral->totals[i];
    }
}

/* A replica that does not run counts nothing. */
static void skip_absent(const Job *job, int64_t now_ns)
{
    FOR_EACH_IN (const Vertex, vertex, job->vertices, job->graph->vertex_count) {
        for (uint32_t number = 0; number < vertex->integrals->len; number++) {
            OrcaRateIntegral *integral =
                &g_array_index(vertex->integrals, OrcaRateIntegral, number);
            gboolean runs = number < vertex->parallelism &&
                            replica_at(vertex, number)->status.phase == ORCA_PHASE_RUNNING;

            for (int i = 0; !runs && i < ORCA_COUNTER_COUNT; i++) {
                if (integral->until_ns[i] == 0)
                    continue;
                integral->until_ns[i] = now_ns;
                sample_at(vertex, number)->values[i] = integral->totals[i];
            }
        }
    }
}

/* Tuples are counted as they leave a vertex, not by edge. So what a reader got, less all that came
 * from senders with no other reader, is shared among its other senders by how much each sent. */
static double share_of(const OrcaGraph *graph, const Sums *sums, const OrcaEdge *edge)
{
    double got = sums[edge->to].in;
    double sent = 0;

    FOR_EACH_IN (const OrcaEdge, inflow, graph->edges, graph->edge_count) {
        if (inflow->to == edge->to && graph->vertices[inflow->from].edge_count == 1)
            got -= sums[inflow->from].out;
        else if (inflow->to == edge->to)
            sent += sums[inflow->from].out;
    }
    return isfinite(got / sent) ? fmax(0, got / sent) : 1;
}

/* A source has one port however many readers it has, so its edges are counted as if they were
 * ports. */
static void add_readings(const OrcaGraph *graph, const Sums *sums, OrcaSample *sample, double sent,
                         uint32_t incarnation, const OrcaRawSample *raw)
{
    const OrcaVertex *spec = &graph->vertices[sample->vertex];
    gboolean counts_by_edge = spec->output_count == 1 || spec->output_count == spec->edge_count;
    uint32_t ports = spec->edge_count > 1 && counts_by_edge ? spec->edge_count : 0;

    if (sample->readings == NULL)
        sample->readings = g_new0(OrcaReading, ports + 2);
    sample->readings = g_renew(OrcaReading, sample->readings, ports + 2 + raw->gauge_count);
    sample->reading_count = ports + (spec->feed != NULL ? 2 : 1);
    for (uint32_t port = 0; port < ports; port++) {
        double share = share_of(graph, sums, &graph->edges[spec->first_edge + port]);

        sample->readings[port] = (OrcaReading){g_intern_static_string("tuples_out"), (int32_t)port,
                                               TRUE, sample->readings[port].value + sent * share};
    }
    sample->readings[ports] = (OrcaReading){g_intern_static_string(ORCA_METRIC_RESTARTS), -1, TRUE,
                                            MAX(incarnation, 1) - 1};
    sample->readings[ports + 1] =
        (OrcaReading){g_intern_static_string(ORCA_METRIC_ARRIVED), -1, TRUE,
                      sample->values[ORCA_TUPLES_IN] + sample->values[ORCA_BACKLOG]};
    FOR_EACH_IN (const OrcaReading, gauge, raw->gauges, raw->gauge_count)
        sample->readings[sample->reading_count++] = *gauge;
}

/* One that is not new, or is of an earlier incarnation, would look like a rate of zero or a spike.
 * FALSE for those, and for one of a replica that has finished, which tells nothing new. */
static gboolean take_sample(OrcaAttached *attached, Job *job, const Sums *sums,
                            const OrcaRawSample *raw)
{
    Vertex *vertex = &job->vertices[raw->vertex];
    uint32_t number = attached_find_replica(vertex, raw->id, raw->replica);

    if (number == ORCA_NO_INDEX || raw->sampled_ns < job->submitted_ns)
        return FALSE;

    Replica *replica = replica_at(vertex, number);
    OrcaSample *sample = sample_at(vertex, number);
    double sent = fmax(0, sample->values[ORCA_TUPLES_OUT]);

    if (replica->status.phase != ORCA_PHASE_RUNNING || raw->sampled_ns <= sample->sampled_ns)
        return FALSE;
    if (raw->age_ns > 0)
        replica->running_ns = MIN(replica->running_ns, raw->sampled_ns - raw->age_ns);
    if (raw->sampled_ns < replica->running_ns)
        return FALSE;

    if (raw->has_rates)
        integrate(&g_array_index(vertex->integrals, OrcaRateIntegral, number), sample, raw,
                  MAX(job->read_ns, job->submitted_ns));
    else
        count(replica, sample, raw);
    for (int i = ORCA_COUNTER_COUNT; i < ORCA_BUILTIN_COUNT; i++)
        sample->values[i] = raw->values[i];
    sample->values[ORCA_PARALLELISM] = vertex->parallelism;
    sample->sampled_ns = raw->sampled_ns;
    sample->started_ns = MAX(replica->running_ns, job->submitted_ns);
    add_readings(job->graph, sums, sample, fmax(0, sample->values[ORCA_TUPLES_OUT] - sent),
                 replica->status.incarnation, raw);
    attached_record(attached, (OrcaRecord){ORCA_RECORD_SAMPLE, raw->sampled_ns, .job = job->name,
                                           .subject = job->graph->vertices[raw->vertex].name,
                                           .replica = number, .sample = sample});
    return !replica->finished;
}

/* Results keep a backlog by replica, so while none runs the first stands for the log. */
static void record_lag_alone(const OrcaAttached *attached, const Job *job, uint32_t index)
{
    OrcaSample sample = {.vertex = index, .sampled_ns = attached->now_ns};

    for (int i = 0; i < ORCA_BUILTIN_COUNT; i++)
        sample.values[i] = NAN;
    sample.values[ORCA_BACKLOG] = attached_backlog(job);
    sample.values[ORCA_PARALLELISM] = job->vertices[index].parallelism;
    attached_record(attached,
                    (OrcaRecord){ORCA_RECORD_SAMPLE, .job = job->name,
                                 .subject = job->graph->vertices[index].name, .sample = &sample});
}

void attached_take_samples(OrcaAttached *attached, Job *job, const OrcaAttachedInput *input)
{
    const OrcaRawSample *raws = input->samples.items;
    const OrcaRawLog *log = &input->samples.log;
    gboolean has_new = FALSE;
    g_autofree Sums *sums = g_new0(Sums, job->graph->vertex_count);

    for (uint32_t i = 0; i < input->count; i++) {
        ORCA_CHECK(raws[i].vertex < job->graph->vertex_count);
        sums[raws[i].vertex].in += raws[i].values[ORCA_TUPLES_IN];
        sums[raws[i].vertex].out += raws[i].values[ORCA_TUPLES_OUT];
    }
    for (uint32_t i = 0; i < input->count; i++)
        has_new |= take_sample(attached, job, sums, &raws[i]);
    skip_absent(job, attached->now_ns);
    g_array_append_vals(g_array_set_size(job->vertices[log->vertex].offsets, 0), log->offsets,
                        log->partitions);
    if (log->partitions > 0 && !has_new)
        record_lag_alone(attached, job, log->vertex);
    if (has_new || log->partitions > 0 ||
        (job->vertices[log->vertex].parallelism == 0 && !log->is_expected))
        job->read_ns = attached->now_ns;
    if (input->samples.backlog_peak > 0)
        attached->figures.backlog_peak =
            fmax(attached->figures.backlog_peak, input->samples.backlog_peak);
}

void attached_answer_poll(OrcaAttached *attached, uint32_t orchestrator)
{
    OrcaJobSamples *jobs = attached_keep(attached, g_new(OrcaJobSamples, attached->jobs->len));
    uint32_t count = 0;

    attached->was_polled = TRUE;
    for (const Job *job = NULL; (job = orca_attached_next_job(attached, job)) != NULL;) {
        if (job->orchestrator != orchestrator)
            continue;
        for (uint32_t i = 0; i < job->graph->vertex_count; i++) {
            const Vertex *vertex = &job->vertices[i];

            job->polled[i] = (OrcaVertexSamples){vertex->parallelism,
                                                 vertex->samples->len,
                                                 .samples = sample_at(vertex, 0),
                                                 vertex->offsets->len,
                                                 (OrcaOffsets *)(void *)vertex->offsets->data,
                                                 job->read_ns};
        }
        jobs[count++] = (OrcaJobSamples){job->number, job->graph->vertex_count, job->polled};
    }
    attached_notify(attached, orchestrator,
                    (OrcaNotice){ORCA_NOTICE_METRICS, .metrics = {count, jobs}});
}
