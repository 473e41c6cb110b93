/* Checks what must hold of a federation's state between steps.
 *
 * Rules on timers and leases hold only once the components have reconciled. A step that leaves that
 * to the next asks to be woken at once. */
#include "orca/federation/backup/hosted_job.h"
#include "orca/federation/federation.h"
#include "orca/federation/inquiry/inquiry.h"

#define REQUIRE(condition, rule)                                                                   \
    do {                                                                                           \
        if (!(condition))                                                                          \
            return rule;                                                                           \
    } while (0)

static gboolean is_settled(const OrcaFederation *federation)
{
    return federation->started && federation->wake_ns > federation->now_ns;
}

/* Whether a deadline is still ahead, and the federation will be woken for it. */
static gboolean is_awaited(const OrcaFederation *federation, int64_t at_ns)
{
    return !is_settled(federation) || federation->wake_ns <= at_ns;
}

static gboolean has(const GPtrArray *array, const void *item)
{
    return g_ptr_array_find((GPtrArray *)array, item, NULL);
}

static const char *check_timers(const OrcaFederation *federation)
{
    REQUIRE(federation->wake_ns >= federation->now_ns, "no timer is in the past");
    FOR_EACH (const Unacked, unacked, federation->messaging->unacked)
        REQUIRE(is_awaited(federation, unacked->resend_ns),
                "an unacknowledged message will be sent again");
    return NULL;
}

static guint count_users(const OrcaFederation *federation, const ManagedJob *managed)
{
    guint users = segments_are_written_by(federation, managed) ? 1 : 0;

    FOR_EACH (const Fragment, fragment, federation->fragments->all) {
        FOR_EACH_VALUE (const JobUse, use, fragment->uses)
            users += use->managed == managed ? 1 : 0;
    }
    FOR_EACH (const HostedJob, hosted, federation->hosted_jobs->all)
        users += hosted->managed == managed ? 1 : 0;
    return users;
}

static const char *check_fragments(const OrcaFederation *federation)
{
    FOR_EACH (const Fragment, fragment, federation->fragments->all) {
        const Outlet *outlet = fragment->outlet;

        REQUIRE(is_awaited(federation, fragment->until_ns), "a fragment ends with its lease");
        REQUIRE(outlet == NULL ||
                    (has(federation->metering->outlets, outlet) && outlet->closed_ns == NEVER_NS),
                "a fragment's outlet is open and metered");
        FOR_EACH_VALUE (const JobUse, use, fragment->uses)
            REQUIRE(has(federation->managed_jobs->all, use->managed), "a fragment's jobs exist");
    }
    FOR_EACH (const Outlet, outlet, federation->metering->outlets) {
        guint owners = 0;

        FOR_EACH (const Fragment, fragment, federation->fragments->all)
            owners += fragment->outlet == outlet ? 1 : 0;
        REQUIRE(outlet->closed_ns < NEVER_NS || owners == 1, "an open outlet has one fragment");
        REQUIRE(outlet->unbilled_bytes <= outlet->bytes, "no more is billed than was sent");
    }
    return NULL;
}

static const char *check_inquiries(const OrcaFederation *federation)
{
    guint granted = 0;

    FOR_EACH (const ActiveInquiry, active, federation->inquiries->all)
        REQUIRE((active->plan_id != 0) == (active->fragments->len > 0),
                "an inquiry has fragments exactly when it has a plan");
    FOR_EACH (const Turn, turn, federation->vo_scheduler->queue)
        granted += turn->granted ? 1 : 0;
    REQUIRE(granted <= 1, "a scheduler grants one turn at a time");
    return NULL;
}

static const char *check_protected_jobs(const OrcaFederation *federation)
{
    FOR_EACH (const ProtectedJob, job, federation->protected_jobs->all) {
        gboolean waits = job->state == JOB_EVICTING || job->state == JOB_REINSTATING ||
                         job->state == JOB_FAILING;

        REQUIRE(waits == (job->action != 0),
                "a job awaits its site exactly while it is evicted or reinstated");
        REQUIRE((job->lease == LEASE_NONE) == (job->backup_site == ORCA_NO_INDEX),
                "a job has a lease exactly when it has a backup site");
        REQUIRE(job->lease_until_ns <= federation->now_ns + federation->inventory->lease_ns,
                "a job's lease is at most one lease period long");
        if (job->graph == NULL || is_away(job))
            continue;
        REQUIRE(job->role != ORCA_ASK_OFFLOAD || job->want != WANT_RUN,
                "an offloaded job does not run at home");
        if (!has_one_writer(job->graph) || !is_settled(federation))
            continue;
        REQUIRE(!is_armed(job) || is_awaited(federation, job->lease_until_ns),
                "a job that could be taken over stops with its lease");
        REQUIRE(job->lease != LEASE_HOSTING, "a leased job does not run at two sites");
    }
    return NULL;
}

static const char *check_hosted_jobs(const OrcaFederation *federation)
{
    FOR_EACH (const HostedJob, hosted, federation->hosted_jobs->all) {
        REQUIRE((hosted->state == HOSTED_RUNNING || hosted->muted) == (hosted->managed != NULL),
                "a hosted job is submitted exactly while it is said to run");
        if (hosted->managed == NULL)
            continue;
        REQUIRE(has(federation->managed_jobs->all, hosted->managed), "a hosted job's job exists");
        REQUIRE(!is_settled(federation) || !federation->down[SERVICE_SITE],
                "a site that is down hosts nothing");
    }
    return NULL;
}

static const char *check_local(const OrcaFederation *federation)
{
    uint64_t stored_bytes = orca_retention_used_bytes(federation->storage->store, UINT32_MAX);

    FOR_EACH (const ManagedJob, managed, federation->managed_jobs->all)
        REQUIRE(managed->priorities->len > 0 &&
                    managed->priorities->len == count_users(federation, managed),
                "a managed job counts its users, and has one");
    REQUIRE((double)stored_bytes <= federation->inventory->store_bytes,
            "the store holds no more than its size");
    return NULL;
}

static const char *check_accounts(const OrcaFederation *federation)
{
    const Accounts *accounts = federation->accounts;
    uint32_t entry = accounts->charge_count - accounts->charges->len;

    FOR_EACH (const Claim, claim, accounts->claims)
        REQUIRE(claim->held_until_ns <= federation->now_ns + federation->inventory->lease_ns,
                "a claim is at most one lease period long");
    FOR_EACH (const OrcaNode, charge, accounts->charges)
        REQUIRE(message_count(charge, "entry") == ++entry,
                "unconfirmed charges are the latest, with no gap");
    return NULL;
}

const char *orca_federation_violation(const OrcaFederation *federation)
{
    static const char *(*const checks[])(const OrcaFederation *) = {
        check_timers,      check_fragments, check_inquiries, check_protected_jobs,
        check_hosted_jobs, check_local,     check_accounts,
    };
    const char *violation = NULL;

    for (size_t i = 0; violation == NULL && i < G_N_ELEMENTS(checks); i++)
        violation = checks[i](federation);
    return violation;
}
