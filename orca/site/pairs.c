/* Process pairs: each PE of a job has a standby, started and idle on another host, that takes its
 * place when the job rolls back. That spares the job the time to start and to restore. */
#include "orca/site/state.h"

static void stop_standby(OrcaSite *site, Pe *standby)
{
    pe_kill(site, standby, ORCA_PHASE_WAITING);
    unassign(site, standby);
    standby->ready = FALSE;
}

static Pe *standby_of(OrcaSite *site, Pe *pe)
{
    if (pe->standby == NULL) {
        pe->standby = g_new(Pe, 1);
        *pe->standby = (Pe){site->pes->len, pe->job, pe->unit, pe->replica, .is_standby = TRUE};
        g_ptr_array_add(site->pes, pe->standby);
    }
    return pe->standby;
}

/* Incarnations of a replica only go up, whichever of the two processes it is. */
static gboolean is_current(const Pe *pe)
{
    const Pe *standby = pe->standby;

    return pe->member && standby != NULL && standby->phase == ORCA_PHASE_STARTING &&
           standby->incarnation > pe->incarnation && standby->host != pe->host &&
           standby->parallelism == pe->job->units[pe->unit].parallelism;
}

static void warn_of_no_room(OrcaSite *site, Job *job, const Pe *pe)
{
    if (!job->checkpoints.warned_of_pairs)
        outbox_warn(
            site, "no_standby",
            "No other host could take a standby for %s of job %s, so it had none for a time.",
            pe_unit(pe)->name, job->submitted.name);
    job->checkpoints.warned_of_pairs = TRUE;
}

static void start_standby(OrcaSite *site, Pe *pe)
{
    Pe *standby = standby_of(site, pe);

    if (standby->phase == ORCA_PHASE_STARTING || standby->host == pe->host)
        stop_standby(site, standby);
    standby->parallelism = pe->job->units[pe->unit].parallelism;
    if (standby->host == NULL) {
        Host *host = placement_elsewhere(site, standby, pe->host);

        if (host == NULL) {
            warn_of_no_room(site, pe->job, pe);
            return;
        }
        assign_to_host(site, standby, host);
        hosts_settle(site);
    }
    if (standby->host->allocation == ALLOCATION_BOOTING)
        return;

    standby->incarnation = MAX(standby->incarnation, pe->incarnation) + 1;
    standby->usable_ns =
        site->now_ns + site->spec->platform.pe_start_ns + change_restore_ns(site, pe);
    pe_set_phase(site, standby, ORCA_PHASE_STARTING);
    pe_command(site, standby, ORCA_COMMAND_START_PE);
}

void pairs_advance(OrcaSite *site, Job *job)
{
    if (!job_has_pairs(job) || job->changes.length > 0 || job->checkpoints.rollback_due)
        return;
    for (uint32_t unit = 0; unit < job->graph->unit_count; unit++) {
        for (uint32_t replica = 0; replica < job->units[unit].pes->len; replica++) {
            Pe *pe = job_pe(job, unit, replica);

            if (!pe->member && pe->standby != NULL)
                stop_standby(site, pe->standby);
            else if (pe->member && pe->host != NULL && !is_current(pe))
                start_standby(site, pe);
        }
    }
}

/* A standby that fails has held nothing, so no policy hears of it. */
void pairs_lose(OrcaSite *site, Pe *standby)
{
    stop_standby(site, standby);
    job_revisit(site, standby->job);
}

gboolean pairs_can_take_over(const Pe *pe)
{
    return is_current(pe) && pe->standby->ready;
}

/* The two swap their numbers and their hosts, so the replica stays what it was to its job. */
void pairs_take_over(OrcaSite *site, Pe *pe)
{
    Pe *standby = pe->standby;
    Pe was = *pe;
    Host *host = standby->host;

    ORCA_CHECK(pairs_can_take_over(pe));
    pe_kill(site, pe, ORCA_PHASE_WAITING);
    unassign(site, pe);
    unassign(site, standby);
    assign_to_host(site, pe, host);

    pe->number = standby->number;
    pe->incarnation = standby->incarnation;
    pe->usable_ns = standby->usable_ns;
    *standby = (Pe){was.number,         pe->job,
                    pe->unit,           pe->replica,
                    .is_standby = TRUE, .incarnation = was.incarnation};
    g_ptr_array_index(site->pes, pe->number) = pe;
    g_ptr_array_index(site->pes, standby->number) = standby;
    pe_set_phase(site, pe, ORCA_PHASE_STARTING);
    pe->ready = TRUE;
}

void pairs_remove(OrcaSite *site, const Pe *pe)
{
    if (pe->standby == NULL)
        return;
    stop_standby(site, pe->standby);
    g_ptr_array_index(site->pes, pe->standby->number) = NULL;
}
