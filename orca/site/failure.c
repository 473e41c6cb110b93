/* Turns a detected failure into notices, with one epoch for all that one event took down. */
#include "orca/site/state.h"

static void give_up_on(OrcaSite *site, Pe *pe)
{
    pe_kill(site, pe, ORCA_PHASE_FAILED);
    meters_count(site, &site->meters.pe_failures);
    if (pe->job->has_run)
        meters_backdate(site, site->now_ns - site->spec->platform.detection_ns);
    change_pe_failed(site, pe);
    pe->job->checkpoints.damaged = job_resumes(pe->job);
}

static void notify_failure(OrcaSite *site, const Pe *pe, const Host *host, const char *reason)
{
    OrcaNotice notice = {
        .kind = ORCA_NOTICE_PE_FAILED,
        .job = pe->job->handle,
        .text = outbox_keep(site, g_strdup(reason), g_free),
        .failure = {pe->unit, pe->replica, host != NULL ? host->number : ORCA_NO_INDEX,
                    site->failure_epoch, site->now_ns},
    };

    outbox_notify(site, pe->job->orchestrator, notice);
    checkpoint_abandon(site, pe->job, "a PE failed");
}

void failure_of_pe(OrcaSite *site, Pe *pe, const char *reason)
{
    site->failure_epoch++;
    give_up_on(site, pe);
    if (pe->phase != ORCA_PHASE_FAILED)
        pe_set_phase(site, pe, ORCA_PHASE_FAILED);
    notify_failure(site, pe, pe->host, reason);

    /* No scenario planned this one, and a policy that restarts the PE would hide it. */
    if (g_str_has_prefix(reason, "operator '") && !pe->warned_of) {
        pe->warned_of = TRUE;
        outbox_warn(site, "operator_failed", "%s", reason);
    }
}

static int compare_numbers(const void *left, const void *right)
{
    return (*(Pe *const *)left)->number < (*(Pe *const *)right)->number ? -1 : 1;
}

/* Every PE is marked before the first notice, so that a policy which handles the first failure
 * cannot turn to a replica that died with it. */
void failure_of_host(OrcaSite *site, Host *host)
{
    g_autoptr(GPtrArray) placed = g_ptr_array_copy(host->pes, NULL, NULL);
    g_autoptr(GPtrArray) failed = g_ptr_array_new();

    site->failure_epoch++;
    g_ptr_array_sort(placed, compare_numbers);
    FOR_EACH (Pe, pe, placed) {
        if (pe->is_standby) {
            pairs_lose(site, pe);
            continue;
        }
        if (pe_find(site, pe->number, pe->incarnation) != NULL) {
            give_up_on(site, pe);
            g_ptr_array_add(failed, pe);
        }
        unassign(site, pe);
        outbox_unit_changed(site, pe->job, pe->unit);
        job_revisit(site, pe->job);
    }

    host_set_up(site, host, FALSE, site->failure_epoch);
    for (guint i = 0; i < failed->len; i++)
        notify_failure(site, g_ptr_array_index(failed, i), host, "host lost");
}
