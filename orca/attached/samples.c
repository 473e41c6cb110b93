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

/* Tuples are counted as they leave a vertex, not by edge. A reader with no other input shows what
 * share of them it got. */
static double share_of(const OrcaGraph *graph, const Sums *sums, const OrcaEdge *edge)
{
    double share = sums[edge->to].in / sums[edge->from].out;
    uint32_t inputs = 0;

    for (uint32_t i = 0; i < graph->edge_count; i++)
        inputs += graph->edges[i].to == edge->to;
    return isfinite(share) && inputs == 1 ? share : 1;
}

static void add_readings(const OrcaGraph *graph, const Sums *sums, OrcaSample *sample, double sent,
                         uint32_t incarnation)
{
    const OrcaVertex *spec = &graph->vertices[sample->vertex];
    uint32_t ports =
        spec->output_count > 1 && spec->output_count == spec->edge_count ? spec->output_count : 0;

    if (sample->readings == NULL)
        sample->readings = g_new0(OrcaReading, ports + 2);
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
}

/* One that is not new, or is of an earlier incarnation, would look like a rate of zero or a spike.
 */
static void take_sample(OrcaAttached *attached, Job *job, const Sums *sums,
                        const OrcaRawSample *raw)
{
    Vertex *vertex = &job->vertices[raw->vertex];
    uint32_t number = attached_find_replica(vertex, raw->id, raw->replica);

    if (number == ORCA_NO_INDEX || raw->sampled_ns < job->submitted_ns)
        return;

    Replica *replica = replica_at(vertex, number);
    OrcaSample *sample = sample_at(vertex, number);
    double sent = fmax(0, sample->values[ORCA_TUPLES_OUT]);

    if (replica->peer.phase != ORCA_PHASE_RUNNING || raw->sampled_ns <= sample->sampled_ns)
        return;
    if (raw->age_ns > 0)
        replica->running_ns = MIN(replica->running_ns, raw->sampled_ns - raw->age_ns);
    if (raw->sampled_ns < replica->running_ns)
        return;

    count(replica, sample, raw);
    for (int i = ORCA_COUNTER_COUNT; i < ORCA_BUILTIN_COUNT; i++)
        sample->values[i] = raw->values[i];
    sample->values[ORCA_PARALLELISM] = vertex->parallelism;
    sample->sampled_ns = raw->sampled_ns;
    sample->started_ns = MAX(replica->running_ns, job->submitted_ns);
    add_readings(job->graph, sums, sample, fmax(0, sample->values[ORCA_TUPLES_OUT] - sent),
                 replica->peer.incarnation);
    attached_record(attached, (OrcaRecord){ORCA_RECORD_SAMPLE, raw->sampled_ns, .job = job->name,
                                           .subject = job->graph->vertices[raw->vertex].name,
                                           .replica = number, .sample = sample});
}

void attached_take_samples(OrcaAttached *attached, Job *job, const OrcaAttachedInput *input)
{
    const OrcaRawSample *raws = input->samples.items;
    g_autofree Sums *sums = g_new0(Sums, job->graph->vertex_count);

    for (uint32_t i = 0; i < input->count; i++) {
        ORCA_CHECK(raws[i].vertex < job->graph->vertex_count);
        sums[raws[i].vertex].in += raws[i].values[ORCA_TUPLES_IN];
        sums[raws[i].vertex].out += raws[i].values[ORCA_TUPLES_OUT];
    }
    for (uint32_t i = 0; i < input->count; i++)
        take_sample(attached, job, sums, &raws[i]);
    if (input->samples.backlog_peak > 0)
        attached->figures.backlog_peak =
            fmax(attached->figures.backlog_peak, input->samples.backlog_peak);
}

void attached_answer_poll(OrcaAttached *attached, uint32_t orchestrator)
{
    OrcaJobSamples *jobs = attached_keep(attached, g_new(OrcaJobSamples, attached->jobs->len));
    uint32_t count = 0;

    for (const Job *job = NULL; (job = orca_attached_next_job(attached, job)) != NULL;) {
        if (job->orchestrator != orchestrator)
            continue;
        for (uint32_t i = 0; i < job->graph->vertex_count; i++) {
            const Vertex *vertex = &job->vertices[i];

            job->polled[i] = (OrcaVertexSamples){vertex->parallelism, vertex->samples->len,
                                                 .samples = sample_at(vertex, 0)};
        }
        jobs[count++] = (OrcaJobSamples){job->number, job->graph->vertex_count, job->polled};
    }
    attached_notify(attached, orchestrator,
                    (OrcaNotice){ORCA_NOTICE_METRICS, .metrics = {count, jobs}});
}
