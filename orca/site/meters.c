/* Sums what a site uses over time, for the summary. Nothing counts during the warm-up. */
#include <math.h>

#include "orca/model/state_blob.h"
#include "orca/site/state.h"

#define NS_PER_HOUR 3600e9

static int64_t measured_ns(const OrcaSite *site, int64_t from_ns, int64_t to_ns)
{
    return MAX(to_ns - MAX(from_ns, site->setup->warmup_ns), 0);
}

static void accrue(const OrcaSite *site, Meters *meters, int64_t now_ns)
{
    double elapsed_ns = (double)measured_ns(site, meters->accrued_ns, now_ns);

    meters->replica_ns += (double)meters->replicas * elapsed_ns;
    meters->slot_ns += (double)meters->slots * elapsed_ns;
    meters->host_ns += (double)meters->hosts * elapsed_ns;
    meters->cost += (double)meters->price_micros_per_h * 1e-6 * (elapsed_ns / NS_PER_HOUR);
    meters->accrued_ns = MAX(meters->accrued_ns, now_ns);
}

void meters_accrue(OrcaSite *site, int64_t now_ns)
{
    accrue(site, &site->meters, now_ns);
}

void meters_count(const OrcaSite *site, uint64_t *counter)
{
    if (site->now_ns >= site->setup->warmup_ns)
        (*counter)++;
}

/* A slot holds replica i of every unit of one slot sharing group. A standby takes one more. */
void meters_place(OrcaSite *site, const Pe *pe, int sign)
{
    GArray *users = pe->job->slot_users;
    guint groups = pe->job->graph->slot_sharing_groups->len;
    guint slot =
        2 * (pe->replica * groups + pe_unit(pe)->slot_sharing_group) + (pe->is_standby ? 1 : 0);

    g_array_set_size(users, MAX(users->len, slot + 1));

    uint32_t *count = &g_array_index(users, uint32_t, slot);
    site->meters.slots -= *count > 0;
    *count += (uint32_t)sign;
    site->meters.slots += *count > 0;
    site->meters.replicas += sign;
}

void meters_job_down(OrcaSite *site, gboolean down)
{
    Meters *meters = &site->meters;

    ORCA_CHECK(down || meters->jobs_down > 0);
    if (down && meters->jobs_down++ == 0) {
        meters->down_since_ns = site->now_ns;
    } else if (!down && --meters->jobs_down == 0) {
        meters->down_ns += measured_ns(site, meters->down_since_ns, site->now_ns);
        meters->up_since_ns = site->now_ns;
    }
}

/* A job is down from the failure, not from when the site hears of it. */
void meters_backdate(OrcaSite *site, int64_t failed_ns)
{
    Meters *meters = &site->meters;

    meters->down_since_ns = MAX(MIN(meters->down_since_ns, failed_ns), meters->up_since_ns);
}

static void add_checkpoint_figures(OrcaCheckpointFigures *into, const OrcaCheckpointFigures *from)
{
    into->any |= from->any;
    into->completed += from->completed;
    into->failed += from->failed;
    into->torn += from->torn;
    into->rollbacks += from->rollbacks;
    into->committed += from->committed;
    into->bytes += from->bytes;
    into->seconds += from->seconds;
}

void orca_site_add_figures(OrcaSite *site, int64_t now_ns, OrcaSiteFigures *figures)
{
    /* A copy, or asking during a run would change how its sums are rounded. */
    Meters accrued = site->meters;
    const Meters *meters = &accrued;
    int64_t down_ns = meters->down_ns;

    accrue(site, &accrued, now_ns);
    if (meters->jobs_down > 0)
        down_ns += measured_ns(site, meters->down_since_ns, now_ns);

    figures->replica_seconds += meters->replica_ns / NS_PER_S;
    figures->slot_seconds += meters->slot_ns / NS_PER_S;
    figures->host_seconds += meters->host_ns / NS_PER_S;
    figures->cost += meters->cost;
    figures->downtime_s += ns_to_seconds(down_ns);
    figures->rescales += meters->rescales;
    figures->pe_failures += meters->pe_failures;
    figures->ranked |= site->has_priorities;
    figures->suspensions += meters->suspensions;
    add_checkpoint_figures(&figures->checkpoints, &meters->checkpoints);
    FOR_EACH (const Pe, pe, site->pes) {
        if (pe != NULL)
            figures->blob_tuples += orca_blob_tuples(pe->blob);
    }
    FOR_EACH (const Job, job, site->jobs) {
        if (job != NULL)
            figures->blob_tuples += groups_tuples(job);
    }
}

void orca_site_figures_record(const OrcaSiteFigures *figures, int64_t now_ns,
                              OrcaRecorder *recorder)
{
    const OrcaCheckpointFigures *checkpoints = &figures->checkpoints;
    double stated = checkpoints->any ? 1 : NAN;
    const OrcaFigure lines[] = {
        {"replica_seconds", figures->replica_seconds},
        {"slot_seconds", figures->slot_seconds},
        {"host_seconds", figures->host_seconds},
        {"cost", figures->cost},
        {"downtime_s", figures->downtime_s},
        {"rescales", (double)figures->rescales},
        {"pe_failures", (double)figures->pe_failures},
        {"suspensions", figures->ranked ? (double)figures->suspensions : NAN},
        {"tuples_committed", stated * (double)checkpoints->committed},
        {"checkpoints", stated * (double)checkpoints->completed},
        {"checkpoints_failed", stated * (double)checkpoints->failed},
        {"checkpoints_torn", stated * (double)checkpoints->torn},
        {"checkpoint_bytes", stated * checkpoints->bytes},
        {"checkpoint_mean_s",
         checkpoints->completed > 0 ? checkpoints->seconds / (double)checkpoints->completed : NAN},
        {"rollbacks", stated * (double)checkpoints->rollbacks},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++)
        orca_record_figure(recorder, now_ns, lines[i]);
}
