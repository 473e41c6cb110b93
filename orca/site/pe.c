/* A PE's phase and membership, and everything that has to follow when either changes. */
#include "orca/site/state.h"

Pe *pe_new(OrcaSite *site, Job *job, uint32_t unit)
{
    Pe *pe = g_new0(Pe, 1);

    pe->number = site->pes->len;
    pe->job = job;
    pe->unit = unit;
    pe->replica = job->units[unit].pes->len;
    pe->phase = ORCA_PHASE_WAITING;
    g_ptr_array_add(site->pes, pe);
    g_ptr_array_add(job->units[unit].pes, pe);
    return pe;
}

static gboolean may_be_alive(const Pe *pe)
{
    return pe->phase == ORCA_PHASE_STARTING || pe->phase == ORCA_PHASE_RUNNING ||
           pe->phase == ORCA_PHASE_RETIRING;
}

Pe *pe_find(const OrcaSite *site, uint32_t number, uint32_t incarnation)
{
    Pe *pe = number < site->pes->len ? g_ptr_array_index(site->pes, number) : NULL;

    return pe != NULL && pe->incarnation == incarnation && may_be_alive(pe) ? pe : NULL;
}

OrcaPeStatus pe_status(const Pe *pe)
{
    return (OrcaPeStatus){
        .pe = pe->number,
        .incarnation = pe->incarnation,
        .host = pe->host != NULL ? pe->host->number : ORCA_NO_INDEX,
        .phase = pe->phase,
    };
}

/* A change to a PE is a count with -1, the change, and a count with +1. */
static void count(OrcaSite *site, const Pe *pe, int sign)
{
    if (!pe->member)
        return;
    if (pe->host != NULL)
        meters_place(site, pe, sign);
    if (!pe->finished) {
        site->unfinished_pes += (uint32_t)sign;
        pe->job->unfinished_members += (uint32_t)sign;
    }
    if (pe->phase != ORCA_PHASE_RUNNING)
        pe->job->idle_members += (uint32_t)sign;
}

static void update(OrcaSite *site, Pe *pe, gboolean member, OrcaPhase phase)
{
    static const char *const phase_names[] = {
        [ORCA_PHASE_WAITING] = "waiting", [ORCA_PHASE_STARTING] = "starting",
        [ORCA_PHASE_RUNNING] = "running", [ORCA_PHASE_RETIRING] = "retiring",
        [ORCA_PHASE_STOPPED] = "stopped", [ORCA_PHASE_FAILED] = "failed",
    };
    Job *job = pe->job;
    gboolean was_down = job_is_down(job);
    gboolean was_member = pe->member;
    gboolean was_running = pe->phase == ORCA_PHASE_RUNNING;

    count(site, pe, -1);
    pe->member = member;
    pe->phase = phase;
    pe->ready = FALSE;
    count(site, pe, +1);

    job->has_run |= phase == ORCA_PHASE_RUNNING;
    if (job_is_down(job) != was_down)
        meters_job_down(site, !was_down);
    if (job->rebalances && was_running != (phase == ORCA_PHASE_RUNNING))
        group_on_phase(site, pe);
    if (!may_be_alive(pe))
        controls_abandon(site, pe);
    if (!member && !was_member)
        return;

    outbox_unit_changed(site, job, pe->unit);
    outbox_record(site, (OrcaRecord){.kind = ORCA_RECORD_PE,
                                     .job = job->submitted.name,
                                     .subject = pe_unit(pe)->name,
                                     .replica = pe->replica,
                                     .host = pe->host != NULL ? pe->host->spec.name : NULL,
                                     .name = member ? phase_names[phase] : "gone"});
}

void pe_set_member(OrcaSite *site, Pe *pe, gboolean member)
{
    site->needs_review = TRUE;
    if (pe->member != member)
        update(site, pe, member, ORCA_PHASE_WAITING);
}

void pe_set_phase(OrcaSite *site, Pe *pe, OrcaPhase phase)
{
    update(site, pe, pe->member, phase);
}

void pe_set_finished(OrcaSite *site, Pe *pe, gboolean finished)
{
    count(site, pe, -1);
    pe->finished = finished;
    count(site, pe, +1);
    if (!finished)
        pe->job->checkpoints.is_final = pe->job->checkpoints.of_finished_job = FALSE;
    else if (job_resumes(pe->job))
        job_revisit(site, pe->job);
}

OrcaCommand pe_command_of(const Pe *pe, OrcaCommandKind kind)
{
    return (OrcaCommand){
        .kind = kind,
        .pe = pe->number,
        .incarnation = pe->incarnation,
        .job = pe->job->number,
        .unit = pe->unit,
        .replica = pe->replica,
        .parallelism = pe->job->units[pe->unit].parallelism,
        .host = pe_status(pe).host,
        .generation = pe->job->units[pe->unit].group.generation,
        .blob = kind == ORCA_COMMAND_RUN_PE ? pe->blob : NULL,
    };
}

void pe_command(OrcaSite *site, const Pe *pe, OrcaCommandKind kind)
{
    outbox_command(site, pe_command_of(pe, kind));
}

GPtrArray *pe_list_of(Pe *pe)
{
    GPtrArray *pes = g_ptr_array_new();

    g_ptr_array_add(pes, pe);
    return pes;
}

void pe_kill(OrcaSite *site, Pe *pe, OrcaPhase phase)
{
    if (!may_be_alive(pe))
        return;
    pe_command(site, pe, ORCA_COMMAND_KILL_PE);
    pe_set_phase(site, pe, phase);
}

uint32_t orca_site_pe_count(const OrcaSite *site)
{
    return site->pes->len;
}

gboolean orca_site_view_pe(const OrcaSite *site, uint32_t number, OrcaPeView *view)
{
    const Pe *pe = g_ptr_array_index(site->pes, number);

    if (pe == NULL || !pe->member)
        return FALSE;
    *view = (OrcaPeView){
        .job = pe->job->number,
        .job_name = pe->job->submitted.name,
        .graph = pe->job->graph,
        .unit = pe->unit,
        .replica = pe->replica,
        .status = pe_status(pe),
    };
    return TRUE;
}
