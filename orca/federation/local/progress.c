/* Tells whether a job of this site runs and keeps up and, if it does not, why. */
#include <math.h>

#include "orca/federation/local/local.h"

/* A unit is slow if it is busy for this share of the time, and gets through less than this share of
 * its stated load, because its tuples take this many times their stated cost. */
#define SATURATED 0.9
#define KEEPS_UP 0.9
#define MAX_SLOWDOWN 1.5

const char slow_hosts[] = "its hosts are too slow for it";

static gboolean is_pending(const OrcaPeStatus *pe)
{
    return pe->phase == ORCA_PHASE_WAITING && pe->host == ORCA_NO_INDEX;
}

static gboolean unit_runs(const GArray *pes)
{
    gboolean any = FALSE;

    FOR_EACH_VALUE (const OrcaPeStatus, pe, pes) {
        if (pe->phase != ORCA_PHASE_RUNNING && !is_pending(pe))
            return FALSE;
        any |= pe->phase == ORCA_PHASE_RUNNING;
    }
    return any;
}

void progress_on_route(const OrcaFederation *federation, LocalJob *local)
{
    gboolean running = TRUE;

    for (uint32_t unit = 0; unit < local->graph->unit_count; unit++)
        running &= unit_runs(local->peers[unit]);
    if (running == local->running)
        return;
    local->ran_ns = running ? 0 : federation->now_ns - local->changed_ns;
    local->running = running;
    local->changed_ns = federation->now_ns;
    memset(local->progress, 0, local->graph->unit_count * sizeof *local->progress);
}

void progress_on_notice(const OrcaFederation *federation, LocalJob *local, const OrcaNotice *notice)
{
    if (notice->kind != ORCA_NOTICE_PE_FAILED || local->changed_ns != federation->now_ns)
        return;
    local->unrun_ns += MIN(local->ran_ns, site_platform(federation)->detection_ns);
    local->ran_ns = 0;
}

static double total_of(const OrcaVertexSamples *replicas, OrcaBuiltin metric)
{
    double total = 0;

    FOR_EACH_IN (const OrcaSample, sample, replicas->samples, replicas->count)
        total += fmax(sample->values[metric], 0);
    return total;
}

static void judge_unit(const OrcaFederation *federation, LocalJob *local, uint32_t unit,
                       const OrcaJobSamples *samples)
{
    const OrcaUnit *spec = &local->graph->units[unit];
    UnitProgress *before = &local->progress[unit];
    UnitProgress now = {.at_ns = NEVER_NS};
    double replicas = local->peers[unit]->len;
    double load = 0;

    for (uint32_t i = 0; i < spec->vertex_count; i++) {
        const OrcaVertex *vertex = &local->graph->vertices[spec->vertices[i]];
        const OrcaVertexSamples *pushed = &samples->vertices[spec->vertices[i]];
        double tuple_s =
            (distribution_mean_ns(&vertex->cost) * (1 + vertex->contention * (replicas - 1)) +
             distribution_mean_ns(&vertex->wait)) /
            NS_PER_S;

        FOR_EACH_IN (const OrcaSample, sample, pushed->samples, pushed->parallelism)
            now.at_ns = MIN(now.at_ns, sample->sampled_ns);
        now.busy_s += total_of(pushed, ORCA_BUSY_S);
        now.work_s += total_of(pushed, ORCA_TUPLES_IN) * tuple_s;
        load += vertex->rate_per_s * tuple_s;
    }
    if (!local->running || now.at_ns <= before->at_ns ||
        now.at_ns < local->changed_ns + site_platform(federation)->cold_ns)
        return;

    double span_s = ns_to_seconds(now.at_ns - before->at_ns);
    double busy_s = now.busy_s - before->busy_s;
    double work_s = now.work_s - before->work_s;

    now.slow = before->at_ns > 0 && busy_s > SATURATED * span_s * replicas &&
               work_s < KEEPS_UP * load * span_s && busy_s > MAX_SLOWDOWN * work_s;
    *before = now;
}

/* Whether the end of its input has reached every replica of every operator that has an input. */
static gboolean has_finished(const OrcaGraph *graph, const OrcaJobSamples *samples)
{
    for (uint32_t i = 0; i < graph->vertex_count; i++) {
        const OrcaVertexSamples *pushed = &samples->vertices[i];

        FOR_EACH_IN (const OrcaSample, sample, pushed->samples, pushed->parallelism) {
            if (graph->vertices[i].input_count > 0 &&
                !(sample->values[ORCA_FINAL_PUNCTUATIONS] > 0))
                return FALSE;
        }
    }
    return graph->edge_count > 0;
}

void progress_on_samples(const OrcaFederation *federation, LocalJob *local,
                         const OrcaJobSamples *samples)
{
    local->tuples_read = total_of(&samples->vertices[0], ORCA_TUPLES_OUT);
    local->finished = has_finished(local->graph, samples);
    for (uint32_t unit = 0; unit < local->graph->unit_count; unit++)
        judge_unit(federation, local, unit, samples);
}

gboolean local_job_lacks_host(const LocalJob *local)
{
    for (uint32_t unit = 0; !local->running && unit < local->graph->unit_count; unit++) {
        FOR_EACH_VALUE (const OrcaPeStatus, pe, local->peers[unit]) {
            if (pe->host == ORCA_NO_INDEX && pe->phase == ORCA_PHASE_FAILED)
                return TRUE;
        }
    }
    return FALSE;
}

/* The longest that a start takes if nothing is wrong. */
static int64_t start_ns(const OrcaFederation *federation, const OrcaGraph *graph)
{
    const OrcaSiteSpec *site =
        &g_array_index(federation->setup->sites, OrcaSiteSpec, federation->site);
    double restore_s = 0;
    int64_t boot_ns = 0;

    FOR_EACH_VALUE (const OrcaHostSpec, host, site->hosts)
        boot_ns = MAX(boot_ns, host->boot_ns);
    for (uint32_t i = 0; site->platform.restore_bytes_per_s > 0 && i < graph->vertex_count; i++)
        restore_s += graph->vertices[i].state_bytes / site->platform.restore_bytes_per_s;
    return (int64_t)fmin((double)boot_ns + (double)site->platform.pe_start_ns +
                             (double)site->platform.rescale_ns + restore_s * NS_PER_S,
                         (double)NEVER_NS / 2);
}

const char *local_job_shortfall(OrcaFederation *federation, const LocalJob *local)
{
    if (local == NULL)
        return NULL;
    if (local->suspended)
        return "more important work has taken its place";
    if (local_job_lacks_host(local))
        return "it has no host for it";
    for (uint32_t unit = 0; unit < local->graph->unit_count; unit++) {
        if (local->peers[unit]->len == 0)
            return NULL;
        if (local->progress[unit].slow)
            return slow_hosts;
    }
    if (!local->running &&
        timer_expired(federation, local->changed_ns + start_ns(federation, local->graph) +
                                      federation->inventory->lease_ns))
        return "its PEs do not start";
    return NULL;
}
