/* Decides where each of this site's jobs should run, from the room that the site has and from what
 * its backup site reports, and takes the next step to get it there.
 *
 * A job with one writer leaves a site only when that site has confirmed that it stopped. */
#include <math.h>

#include "orca/federation/backup/protected_job.h"

#define MAX_DOUBLINGS 10

static gboolean fits_in_total(const OrcaFederation *federation, const ProtectedJob *job)
{
    double cores = local_jobs_capacity(federation, job->settings.priority).free_cores;

    return cores > 0 && cores >= job->cores &&
           local_jobs_free_slots(federation, job->settings.priority) >=
               settings_slots(&job->settings);
}

static gboolean found_no_place(const OrcaFederation *federation, const ProtectedJob *job)
{
    return job->unfit_version == federation->local_jobs->room_version;
}

/* Of a job that is away. Once the totals have proved wrong, something has to change first. */
static gboolean has_room_for(const OrcaFederation *federation, const ProtectedJob *job)
{
    return fits_in_total(federation, job) && !found_no_place(federation, job);
}

/* Of a job that is here. While there are slots, its policy has a lease in which to restart it. */
static gboolean is_stuck(OrcaFederation *federation, const ProtectedJob *job, const LocalJob *local)
{
    return local->suspended ||
           (local_job_lacks_host(local) &&
            (local_jobs_free_slots(federation, job->settings.priority) < 0 ||
             timer_expired(federation, local->changed_ns + federation->inventory->lease_ns)));
}

static gboolean belongs_elsewhere(OrcaFederation *federation, const ProtectedJob *job,
                                  const LocalJob *local)
{
    if (job->placed_by_policy)
        return job->destination != federation->site;
    if (!job->graph->offloads)
        return FALSE;
    if (local == NULL)
        return !has_room_for(federation, job);
    return is_stuck(federation, job, local) ||
           (job->cores > 0 && local_jobs_capacity(federation, INT32_MAX).free_cores < job->cores);
}

/* A backup is for failures, not for a job that yields to more important ones on healthy hosts. */
static gboolean needs_backup_now(OrcaFederation *federation, const ProtectedJob *job,
                                 const LocalJob *local)
{
    if (local == NULL)
        return found_no_place(federation, job) ||
               (!local_hosts_are_up(federation) && !fits_in_total(federation, job));
    return !local_hosts_are_up(federation) && is_stuck(federation, job, local);
}

/* It is asked to run only after the eviction, so that it gets the last checkpoint. */
static void hand_over(OrcaFederation *federation, ProtectedJob *job, const LocalJob *local,
                      const char *reason)
{
    if (local == NULL) {
        if (job->replicated_number != job->copy.number)
            copy_warn_if_slow(federation, &job->copy, job->name, job->backup_site,
                              federation->inventory->lease_ns);
        lease_set_want(federation, job, WANT_RUN);
        return;
    }
    job->was_stuck = is_stuck(federation, job, local);
    protected_job_evict(federation, job, reason);
}

/* Whether the backup site has fallen short for long enough to leave it. */
static gboolean has_fallen_short(OrcaFederation *federation, ProtectedJob *job)
{
    if (job->shortfall == NULL)
        return FALSE;

    int doublings =
        g_str_equal(job->shortfall, slow_hosts) ? (int)MIN(job->slow_moves, MAX_DOUBLINGS) : 0;
    double patience_ns =
        ldexp(SHORTFALL_PATIENCE * (double)federation->inventory->lease_ns, doublings);

    return timer_expired(federation,
                         job->short_since_ns + (int64_t)fmin(patience_ns, (double)NEVER_NS / 2));
}

static gboolean has_alternative(const OrcaFederation *federation, const ProtectedJob *job)
{
    gboolean may_go_anywhere = job->placed_by_policy && job->destination == ORCA_NO_INDEX;

    if (job->graph == NULL)
        return selection_has_alternative(federation, job, ORCA_ASK_STORE);
    if (job->role == ORCA_ASK_OFFLOAD && !job->lent)
        return TRUE;
    return (is_away(job) && has_room_for(federation, job)) ||
           (job->graph->backup != ORCA_BACKUP_NONE &&
            selection_has_alternative(federation, job, ORCA_ASK_BACKUP)) ||
           (is_away(job) && (job->graph->offloads || may_go_anywhere) &&
            selection_has_alternative(federation, job, ORCA_ASK_OFFLOAD));
}

/* With nowhere else to go it stays, since the site may recover. */
static void leave_if_short(OrcaFederation *federation, ProtectedJob *job)
{
    if (job->leaving || !has_fallen_short(federation, job))
        return;

    job->leaving = has_alternative(federation, job);
    if (!job->short_told)
        lease_note_setback(federation, job, "degraded", job->shortfall);
    if (!job->short_told && !job->leaving)
        federation_warn(federation, "degraded",
                        "%s of site %s relies on site %s, which falls short: %s. No other site "
                        "could take its place.",
                        job->name, site_name(federation, federation->site),
                        site_name(federation, job->backup_site), job->shortfall);
    job->short_told = TRUE;
    if (!job->leaving)
        return;
    job->slow_moves += g_str_equal(job->shortfall, slow_hosts) ? 1 : 0;
    if (job->graph != NULL)
        lease_set_want(federation, job, WANT_RETURN);
    else
        lease_end_and_exclude(federation, job);
}

static void give_up_on_silent(OrcaFederation *federation, ProtectedJob *job)
{
    lease_note_setback(federation, job, "silent", "it does not answer");
    lease_end_and_exclude(federation, job);
}

/* FALSE if no site is left to ask. */
static gboolean start_offload(OrcaFederation *federation, ProtectedJob *job)
{
    uint32_t target = selection_offload_site(federation, job);

    if (target == ORCA_NO_INDEX) {
        protected_job_answer_policy(federation, job, ORCA_OUTCOME_FAILED,
                                    "no site that it may go to takes it");
        job->placed_by_policy = FALSE;
        return FALSE;
    }

    /* A backup site that missed its dismissal would take over, so it has to stand down first. */
    if (is_armed(job) && (has_one_writer(job->graph) || !lease_is_silent(federation, job, 1))) {
        lease_set_want(federation, job, WANT_RETURN);
    } else {
        lease_end(federation, job);
        lease_request(federation, job, target, ORCA_ASK_OFFLOAD);
    }
    return TRUE;
}

static void reconcile_offload(OrcaFederation *federation, ProtectedJob *job, const LocalJob *local)
{
    gboolean misplaced = !belongs_elsewhere(federation, job, local) ||
                         (job->placed_by_policy && job->destination != ORCA_NO_INDEX &&
                          job->destination != job->backup_site);

    if (lease_is_silent(federation, job, 1) && (!job->lent || !has_one_writer(job->graph)))
        give_up_on_silent(federation, job);
    else if (misplaced && !job->lent)
        lease_end(federation, job);
    else if (misplaced)
        lease_set_want(federation, job, WANT_RETURN);
    else if (job->want == WANT_STANDBY && job->lease >= LEASE_STANDBY && job->shortfall == NULL)
        hand_over(federation, job, local, "it is being offloaded");
}

/* Evicts the job when its lease runs out. */
static void enforce_lease(OrcaFederation *federation, ProtectedJob *job)
{
    if (is_leased(job) && timer_expired(federation, job->lease_until_ns) && !is_away(job)) {
        federation_notify(federation, "fenced", job->name, job->backup_site,
                          "its lease has run out");
        protected_job_evict(federation, job, "its lease has run out");
    }
}

static gboolean is_at_backup_site(const ProtectedJob *job)
{
    return job->lent || job->lease == LEASE_HOSTING;
}

static void reconcile_backup(OrcaFederation *federation, ProtectedJob *job, const LocalJob *local)
{
    if (!is_armed(job)) {
        if (lease_is_silent(federation, job, 1))
            give_up_on_silent(federation, job);
        return;
    }
    enforce_lease(federation, job);
    witness_reconcile(federation, job);
    if (is_at_backup_site(job) &&
        (local != NULL || job->placed_by_policy || has_room_for(federation, job)))
        lease_set_want(federation, job, WANT_RETURN);
}

static gboolean may_run_here(OrcaFederation *federation, const ProtectedJob *job)
{
    if (job->backup_site != ORCA_NO_INDEX && job->role == ORCA_ASK_OFFLOAD)
        return FALSE;
    if (!is_armed(job))
        return TRUE;
    if (is_leased(job))
        return job->lease_until_ns > federation->now_ns && !is_at_backup_site(job);
    return !is_away(job) || lease_is_silent(federation, job, 1) ||
           (job->heard_ns > federation->resumed_ns && !is_at_backup_site(job));
}

/* Sends a job that no other site runs to where it can run. */
static void place(OrcaFederation *federation, ProtectedJob *job, const LocalJob *local)
{
    gboolean needs_backup = needs_backup_now(federation, job, local);

    /* A policy's wish for it to be at home lasts as long as the hosts do. */
    if (needs_backup && job->placed_by_policy && job->destination == federation->site &&
        job->policy_action == 0)
        job->placed_by_policy = FALSE;
    if (belongs_elsewhere(federation, job, local) && start_offload(federation, job))
        return;
    if (needs_backup && is_armed(job) && job->want == WANT_STANDBY && job->shortfall == NULL &&
        !job->placed_by_policy && !lease_is_silent(federation, job, 1))
        hand_over(federation, job, local, "its hosts are gone");
    else if (local == NULL)
        protected_job_reinstate(federation, job);
}

static void warn_if_unplaced(OrcaFederation *federation, ProtectedJob *job, const LocalJob *local)
{
    gboolean may_leave = job->graph->offloads || job->graph->backup != ORCA_BACKUP_NONE;
    gboolean unplaced =
        !is_at_backup_site(job) &&
        (local != NULL
             ? may_leave && (job->graph->offloads ? is_stuck(federation, job, local)
                                                  : needs_backup_now(federation, job, local))
             : found_no_place(federation, job));

    job->unplaced_since_ns = unplaced ? MIN(job->unplaced_since_ns, federation->now_ns) : NEVER_NS;
    job->unplaced_told &= unplaced;
    if (!unplaced || job->unplaced_told ||
        !timer_expired(federation, job->unplaced_since_ns + federation->inventory->lease_ns))
        return;

    const char *cause = job->setback != NULL ? job->setback
                        : may_leave          ? "no CIP lets another site take it"
                                             : "it has neither a backup nor offload=\"true\"";
    job->unplaced_told = TRUE;
    federation_notify(federation, "unplaced", job->name, ORCA_NO_INDEX, "%s", cause);
    federation_warn(federation, "job_unplaced",
                    "Job %s has run nowhere for a lease: site %s has no room for it, and no other "
                    "has taken it (%s).",
                    job->name, site_name(federation, federation->site), cause);
}

/* `local` is NULL while the job is away. */
void relocation_reconcile(OrcaFederation *federation, ProtectedJob *job, const LocalJob *local)
{
    if (local == NULL && job->was_stuck && fits_in_total(federation, job))
        job->unfit_version = federation->local_jobs->room_version;
    job->was_stuck = FALSE;

    leave_if_short(federation, job);
    if (job->backup_site != ORCA_NO_INDEX && job->role == ORCA_ASK_OFFLOAD)
        reconcile_offload(federation, job, local);
    else if (job->backup_site != ORCA_NO_INDEX)
        reconcile_backup(federation, job, local);
    if (job->action == 0 && may_run_here(federation, job))
        place(federation, job, local);
    warn_if_unplaced(federation, job, local);
}

/* Data that the store has lost comes back from its copy. What it evicted itself does not. */
void relocation_reconcile_data(OrcaFederation *federation, ProtectedJob *job)
{
    gboolean held = storage_holds(federation, job->data);

    job->copy.number = held ? 1 : 0;
    if (held || federation->down[SERVICE_STORE])
        protected_job_set_state(federation, job, held ? JOB_HOME : JOB_DATA_LOST);
    if (job->backup_site == ORCA_NO_INDEX || federation->down[SERVICE_SITE])
        return;

    if (!selection_may_hold(federation, job, job->backup_site) ||
        job->data->until_ns <= federation->now_ns)
        lease_end(federation, job);
    else if (job->state == JOB_DATA_LOST && !federation->down[SERVICE_STORE] &&
             job->replicated_number > 0)
        lease_set_want(federation, job, WANT_RETURN);
    else if (lease_is_silent(federation, job, 1) &&
             (job->lease < LEASE_STANDBY || (held && has_alternative(federation, job))))
        give_up_on_silent(federation, job);
    else if (held)
        leave_if_short(federation, job);
}
