/* Lists the figures that a summary can hold. */
#include "analysis/figures.h"

#include <glib.h>

static const struct {
    const char *name;
    const char *meaning;
} figures[] = {
    {"tuples_offered", "came due at the sources"},
    {"tuples_created", "were added by operators"},
    {"tuples_delivered", "reached a sink"},
    {"tuples_filtered", "were consumed by operators"},
    {"tuples_shed", "were dropped under load"},
    {"tuples_lost", "went down with a PE or a job, or expired"},
    {"tuples_pending", "were still on their way at the end"},
    {"tuples_replayed", "of those created, were read again after a rollback"},
    {"tuples_missed", "of those lost, came while their job ran at no site"},
    {"tuples_committed", "reached a sink before a completed checkpoint, each counted once"},
    {"backlog_peak", "the most that waited at the sources"},
    {"latency_mean_s", "from due time to sink"},
    {"latency_p50_s", ""},
    {"latency_p99_s", ""},
    {"latency_is_estimate", "the flow engine reckons latencies, and does not measure them"},
    {"slo_violation_s", "outside the latency objective"},
    {"alerts", "spells outside it"},
    {"downtime_s", "with some PE or job not running"},
    {"recovery_s", "from a failure until caught up"},
    {"overprovisioned_s", "with more replicas than the load needed"},
    {"underprovisioned_s", "with fewer replicas than the load needed"},
    {"replica_seconds", "of every placed replica"},
    {"slot_seconds", "of every slot in use, which a slot sharing group's operators share"},
    {"host_seconds", "of every allocated host"},
    {"cost", "of those hosts, at their prices"},
    {"rescales", ""},
    {"pe_failures", ""},
    {"pruned_s", "at the start of an endless run, whose rows have been deleted"},
    {"checkpoints", "were completed"},
    {"checkpoints_failed", "timed out, or met a failure or a change"},
    {"checkpoints_torn", "were found torn, and passed over"},
    {"checkpoint_bytes", "of all that were completed"},
    {"checkpoint_mean_s", "from the barriers' start until stored"},
    {"rollbacks", "took a job back to a checkpoint"},
    {"cip_refusals", "requests that a site turned down"},
    {"wan_bytes", "crossed between sites"},
    {"federation_cost", "money that sites paid each other"},
    {"suspensions", "of jobs, for more important ones"},
    {"takeovers", "of jobs, by a backup site"},
    {"takeover_s", "at most, from a lost site's last word until its job ran at a backup"},
    {"tuples_duplicated", "were written twice, by two copies of a job or after a rollback"},
};

const char *const *figure_names(void)
{
    static const char *names[G_N_ELEMENTS(figures) + 1];
    for (size_t i = 0; i < G_N_ELEMENTS(figures); i++)
        names[i] = figures[i].name;
    return names;
}

unsigned figure_rank(const char *name)
{
    unsigned rank = 0;
    while (rank < G_N_ELEMENTS(figures) && !g_str_equal(figures[rank].name, name))
        rank++;
    return rank;
}

const char *figure_meaning(const char *name)
{
    unsigned rank = figure_rank(name);
    return rank < G_N_ELEMENTS(figures) ? figures[rank].meaning : "";
}
