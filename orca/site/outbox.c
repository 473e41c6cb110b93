/* Collects one step's commands and notices, and keeps what they point to until the next step. */
#include "base/format.h"
#include "orca/site/state.h"

void *outbox_keep(OrcaSite *site, void *data, GDestroyNotify destroy)
{
    return owned_list_add(site->garbage, data, destroy);
}

void outbox_command(OrcaSite *site, OrcaCommand command)
{
    command.site = site->number;
    g_array_append_val(site->commands, command);
}

static void send_notice(OrcaSite *site, uint32_t orchestrator, const OrcaNotice *notice)
{
    if (!g_array_index(site->orchestrators, Orchestrator, orchestrator).attached)
        return;

    OrcaCommand command = {
        .kind = ORCA_COMMAND_NOTIFY,
        .orchestrator = orchestrator,
        .notice = outbox_keep(site, g_memdup2(notice, sizeof *notice), g_free),
    };
    outbox_command(site, command);
}

/* A policy that hears of an event must find the layout that goes with it. */
void outbox_notify(OrcaSite *site, uint32_t orchestrator, OrcaNotice notice)
{
    outbox_announce_units(site);
    send_notice(site, orchestrator, &notice);
}

void outbox_outcome(OrcaSite *site, uint32_t orchestrator, uint32_t action, OrcaOutcome outcome,
                    const char *format, ...)
{
    OrcaNotice notice = {.kind = ORCA_NOTICE_OUTCOME, .answer = {action, outcome}};

    if (action == 0)
        return;
    notice.text = outbox_keep(site, FORMATTED(format), g_free);
    outbox_notify(site, orchestrator, notice);
}

void outbox_done(OrcaSite *site, uint32_t orchestrator, uint32_t action)
{
    outbox_outcome(site, orchestrator, action, ORCA_OUTCOME_DONE, "%s", "");
}

void outbox_unit_changed(OrcaSite *site, Job *job, uint32_t unit)
{
    UnitRef ref = {job, unit};

    if (job->units[unit].changed)
        return;
    job->units[unit].changed = TRUE;
    g_array_append_val(site->changed_units, ref);
}

static void announce_unit(OrcaSite *site, Job *job, uint32_t index)
{
    Unit *unit = &job->units[index];

    unit->changed = FALSE;
    site_logs_follow_readers(site, job, index);
    g_array_set_size(unit->statuses, unit->parallelism);
    for (uint32_t replica = 0; replica < unit->parallelism; replica++)
        g_array_index(unit->statuses, OrcaPeStatus, replica) =
            pe_status(job_pe(job, index, replica));

    const OrcaPeStatus *peers = outbox_keep(
        site, g_memdup2(unit->statuses->data, unit->parallelism * sizeof(OrcaPeStatus)), g_free);
    uint32_t shard_count = unit->shards != NULL ? job->graph->units[index].shard_count : 0;
    OrcaCommand route = {
        .kind = ORCA_COMMAND_ROUTE,
        .job = job->number,
        .unit = index,
        .parallelism = unit->parallelism,
        .peers = peers,
        .generation = unit->group.generation,
        .shard_count = shard_count,
        .shards =
            outbox_keep(site, g_memdup2(unit->shards, shard_count * sizeof(OrcaShard)), g_free),
    };
    OrcaNotice layout = {
        .kind = ORCA_NOTICE_LAYOUT,
        .job = job->handle,
        .layout = {index, unit->parallelism, peers},
    };
    outbox_command(site, route);
    send_notice(site, job->orchestrator, &layout);
}

void outbox_announce_units(OrcaSite *site)
{
    FOR_EACH_VALUE (const UnitRef, ref, site->changed_units) {
        announce_unit(site, ref->job, ref->unit);
    }
    g_array_set_size(site->changed_units, 0);
}

void outbox_record(OrcaSite *site, OrcaRecord record)
{
    if (site->recorder == NULL)
        return;
    record.time_ns = record.sample != NULL ? record.sample->sampled_ns : site->now_ns;
    record.site = site->spec->name;
    site->recorder->record(site->recorder, &record);
}

void outbox_warn(OrcaSite *site, const char *name, const char *format, ...)
{
    g_autofree char *text = FORMATTED(format);

    outbox_record(site, (OrcaRecord){ORCA_RECORD_WARNING, .name = name, .detail = text});
}
