/* Turns a detected failure into notices, with one epoch for all that one event took down. */
#include "orca/site/state.h"

#define EARLY_FAILURE_NS (60 * NS_PER_S)
#define CRASH_LOOP_FAILURES 5
#define HOPELESS_FAILURES 1000

static void give_up_on(OrcaSite *site, Pe *pe)
{
    /* Where the others go on, one that was only starting had none of the work. */
    gboolean harms = pe_works(pe) || !pe->job->rebalances;

    pe_kill(site, pe, ORCA_PHASE_FAILED);
    meters_count(site, &site->meters.pe_failures);
    if (pe->job->has_run && harms)
        meters_backdate(site, site->now_ns - site->spec->platform.detection_ns);
    change_pe_failed(site, pe);
    pe->job->checkpoints.rollback_due |= harms && job_resumes(pe->job);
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
    if (g_str_has_prefix(reason, "operator '") && !pe->warned_of_failure) {
        pe->warned_of_failure = TRUE;
        outbox_warn(site, "operator_failed", "%s", reason);
    }
}

void failure_reported(OrcaSite *site, Pe *pe, const OrcaInput *input)
{
    int64_t failed_ns = site->now_ns - site->spec->platform.detection_ns;
    int64_t life_ns = pe->phase == ORCA_PHASE_STARTING ? 0 : MAX(failed_ns - pe->started_ns, 0);

    if (life_ns > EARLY_FAILURE_NS) {
        pe->early_failures = 0;
        pe->longest_life_ns = 0;
    } else if (!input->injected) {
        site->is_hopeless |= ++pe->early_failures >= HOPELESS_FAILURES;
        pe->longest_life_ns = MAX(pe->longest_life_ns, life_ns);
        g_free(pe->last_reason);
        pe->last_reason = g_strdup(input->text);
    }
    failure_of_pe(site, pe, input->text);
}

/* It has recovered if it has finished, or has lived twice as long as it did between failures. One
 * that its policy has given up on, and left down, is no longer in a loop. */
static gboolean is_in_crash_loop(const OrcaSite *site, const Pe *pe, int64_t end_ns)
{
    const OrcaPlatform *platform = &site->spec->platform;
    int64_t recovered_ns =
        pe->started_ns + 2 * (pe->longest_life_ns + platform->detection_ns) + NS_PER_S;

    if (pe->early_failures < CRASH_LOOP_FAILURES || !pe->member || pe->finished)
        return FALSE;
    return pe->change != NULL || end_ns < recovered_ns;
}

gboolean orca_site_is_hopeless(const OrcaSite *site)
{
    return site->is_hopeless;
}

gboolean orca_site_check_crash_loops(const OrcaSite *site, int64_t end_ns, GError **error)
{
    FOR_EACH (const Pe, pe, site->pes) {
        if (pe != NULL && is_in_crash_loop(site, pe, end_ns))
            return spyhop_run_broke(
                error,
                "replica %u of %s in job %s failed soon after each of its last %u starts: %s; mend "
                "that, or the run tells nothing of its policy",
                pe->replica, pe_unit(pe)->name, pe->job->submitted.name, pe->early_failures,
                pe->last_reason);
    }
    return TRUE;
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
