/* The summary of an attached run. A figure that the target does not let us know is left out. */
#include "orca/attached/state.h"

static uint32_t count_billed_replicas(const Job *job, uint32_t unit)
{
    const Vertex *vertex = vertex_of_unit(job, unit);
    uint32_t count = parallelism_of(job, unit);

    for (uint32_t i = 0; i < vertex->parallelism; i++) {
        if (replica_at(vertex, i)->finished ||
            replica_at(vertex, i)->status.phase == ORCA_PHASE_WAITING)
            count--;
    }
    return count;
}

void attached_count_time(OrcaAttached *attached, int64_t until_ns)
{
    int64_t from_ns = MAX(attached->now_ns, attached->config.setup->warmup_ns);
    double seconds = ns_to_seconds(MAX(0, until_ns - from_ns));
    gboolean down = FALSE;

    FOR_EACH (const Job, job, attached->jobs) {
        if (job->state == ORCA_ATTACHED_JOB_ENDED)
            continue;
        for (uint32_t unit = 0; unit < job->graph->unit_count; unit++)
            attached->figures.replica_seconds += seconds * count_billed_replicas(job, unit);
        down |= job->has_run && job->down_ns >= 0;
    }
    attached->figures.downtime_s += down ? seconds : 0;
}

static void add(double *sum, double value)
{
    if (!isnan(value))
        *sum = isnan(*sum) ? value : *sum + value;
}

/* Of the newest samples; a gauge only of the replicas that there are. NaN if none has it. */
static double sum_of(const Vertex *vertex, OrcaBuiltin builtin)
{
    guint count = builtin < ORCA_COUNTER_COUNT ? vertex->samples->len : vertex->parallelism;
    double sum = NAN;

    for (uint32_t replica = 0; replica < count; replica++) {
        const double *values = sample_at(vertex, replica)->values;
        const OrcaRateIntegral *integral =
            &g_array_index(vertex->integrals, OrcaRateIntegral, replica);

        if (builtin < ORCA_COUNTER_COUNT && integral->until_ns[builtin] > 0)
            add(&sum, integral->totals[builtin]);
        else if (builtin < ORCA_COUNTER_COUNT || values[ORCA_PARALLELISM] == vertex->parallelism)
            add(&sum, values[builtin]);
    }
    return sum;
}

double attached_backlog(const Job *job)
{
    double total = NAN;

    FOR_EACH_IN (const Vertex, vertex, job->vertices, job->graph->vertex_count) {
        FOR_EACH_VALUE (const OrcaOffsets, partition, vertex->offsets)
            add(&total, orca_offsets_lag(partition));
        if (vertex->offsets->len == 0)
            add(&total, sum_of(vertex, ORCA_BACKLOG));
    }
    return total;
}

static gboolean all_have_reported(const Job *job)
{
    FOR_EACH_IN (const Vertex, vertex, job->vertices, job->graph->vertex_count) {
        for (uint32_t i = 0; vertex->offsets->len == 0 && i < vertex->parallelism; i++) {
            if (sample_at(vertex, i)->sampled_ns < 0)
                return FALSE;
        }
    }
    return TRUE;
}

void attached_note_backlog(OrcaAttached *attached)
{
    Figures *figures = &attached->figures;
    double total = NAN;

    FOR_EACH (Job, job, attached->jobs) {
        if (!is_live(job))
            continue;
        add(&total, attached_backlog(job));
        if (was_running(job) && isnan(job->first_backlog) && all_have_reported(job))
            job->first_backlog = attached_backlog(job);
    }
    if (is_past_warmup(attached))
        figures->backlog_peak = fmax(figures->backlog_peak, total);
}

static void add_sampled_deliveries(Figures *figures, const Job *job)
{
    for (uint32_t i = 0; i < job->graph->vertex_count; i++) {
        if (job->graph->vertices[i].output_count == 0)
            add(&figures->delivered, sum_of(&job->vertices[i], ORCA_TUPLES_IN));
    }
}

void attached_take_totals(OrcaAttached *attached, Job *job, const OrcaAttachedInput *input)
{
    Figures *figures = &attached->figures;

    ORCA_CHECK(!job->has_totals);
    job->has_totals = TRUE;
    add(&figures->offered, input->totals.offered);
    add(&figures->delivered, input->totals.delivered);
    figures->latency_sum_s += input->totals.latency_sum_s;
    g_array_append_vals(figures->latencies, input->totals.items, input->count);
    if (isnan(input->totals.delivered)) {
        figures->lacks_totals = TRUE;
        add_sampled_deliveries(figures, job);
    }
}

void attached_count_tuples(OrcaAttached *attached, Job *job)
{
    Figures *figures = &attached->figures;

    if (job->has_totals)
        return;
    job->has_totals = TRUE;
    figures->has_gaps |= job->has_gaps;
    add_sampled_deliveries(figures, job);
    for (uint32_t i = 0; i < job->graph->vertex_count; i++) {
        if (job->graph->vertices[i].feed != NULL)
            add(&figures->offered, sum_of(&job->vertices[i], ORCA_TUPLES_IN));
    }
    add(&figures->offered, attached_backlog(job) - (was_running(job) ? job->first_backlog : 0));
}

static int compare_buckets(const void *left, const void *right)
{
    double a = ((const OrcaLatencyBucket *)left)->latency_s;
    double b = ((const OrcaLatencyBucket *)right)->latency_s;

    return (a > b) - (a < b);
}

static double percentile(const GArray *buckets, double total, double share)
{
    double seen = 0;

    for (guint i = 0; i < buckets->len; i++) {
        seen += g_array_index(buckets, OrcaLatencyBucket, i).count;
        if (seen >= share * total)
            return g_array_index(buckets, OrcaLatencyBucket, i).latency_s;
    }
    return NAN;
}

void attached_record_figures(OrcaAttached *attached)
{
    Figures *figures = &attached->figures;
    double timed = 0;

    for (const Job *job = NULL; (job = orca_attached_next_job(attached, job)) != NULL;)
        attached_count_tuples(attached, attached->jobs->pdata[job->index]);
    if (attached->config.jobs != NULL &&
        attached->jobs->len < g_strv_length((char **)attached->config.jobs))
        attached_warn(
            attached, "job",
            "The policy never submitted a job's application, so that job was not watched.");
    if (figures->lacks_totals)
        g_array_set_size(figures->latencies, 0);
    g_array_sort(figures->latencies, compare_buckets);
    for (guint i = 0; i < figures->latencies->len; i++)
        timed += g_array_index(figures->latencies, OrcaLatencyBucket, i).count;

    const OrcaFigure lines[] = {
        {"tuples_offered", figures->offered},
        {"tuples_delivered", figures->delivered},
        {"backlog_peak", figures->backlog_peak},
        {"latency_mean_s", timed > 0 ? figures->latency_sum_s / timed : NAN},
        {"latency_p50_s", percentile(figures->latencies, timed, 0.5)},
        {"latency_p99_s", percentile(figures->latencies, timed, 0.99)},
        {"replica_seconds", figures->replica_seconds},
        {"downtime_s", figures->downtime_s},
        {"rescales", figures->rescales},
        {"pe_failures", figures->pe_failures},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
        if (!isnan(lines[i].value))
            attached_record(attached, (OrcaRecord){ORCA_RECORD_FIGURE, .name = lines[i].name,
                                                   .value = lines[i].value});
    }

    if (figures->lacks_totals)
        attached_warn(attached, "counts",
                      "A job was not running when it was left, so there are no latencies, and "
                      "tuples_delivered comes from its last samples.");
    if (figures->has_gaps)
        attached_warn(attached, "counts",
                      "%s's counters start again at a restart. The tuple counts lack what came "
                      "after the last sample before each, and include what was replayed.",
                      attached->config.title);
}
