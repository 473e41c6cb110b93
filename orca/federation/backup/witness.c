/* Lets a job's own site replace a backup site that has gone silent.
 *
 * Neither of the two can tell the other's loss from a partition, so they agree on a third site as
 * their witness. In each epoch it votes for whichever of them asks first. The owner replaces its
 * backup site only with that vote, and the backup site of a job with one writer takes over only
 * with it. The owner uses a witness only while the backup site is known to use the same. */
#include "orca/federation/backup/protected_job.h"

/* Of a lease. The owner asks early enough to keep its job running, and before the backup site. */
#define SILENCE_BEFORE_VOTE (2.0 / RENEWALS_PER_LEASE)

static OrcaNode *new_ballot(const OrcaFederation *federation, uint32_t owner, const char *name,
                            uint32_t epoch)
{
    OrcaNode *ballot = message_about_job("ballot", name, epoch);

    orca_node_set(ballot, "owner", site_name(federation, owner));
    return ballot;
}

/* An epoch of 0 only asks whether the witness is there. */
void witness_ask(OrcaFederation *federation, uint32_t witness, uint32_t owner, const char *name,
                 uint32_t epoch)
{
    messaging_send(federation, witness, new_ballot(federation, owner, name, epoch));
}

/* Without the vote, a backup site that misses its dismissal cannot take the job over. */
void witness_on_end(OrcaFederation *federation, const ProtectedJob *job)
{
    g_autofree char *key = g_strconcat("ballot ", job->name, NULL);

    if (is_leased(job) && job->witness.named_ns < NEVER_NS)
        messaging_send_reliably(federation, job->witness.site, key,
                                new_ballot(federation, federation->site, job->name, job->epoch));
}

static void on_ballot(OrcaFederation *federation, const Envelope *message)
{
    const OrcaNode *node = message->node;
    uint32_t epoch = message_count(node, "epoch");
    uint32_t owner = site_in(federation, node, "owner");
    g_autofree char *key = g_strdup_printf("%u %u %s", owner, epoch, message_text(node, "name"));

    if (owner == ORCA_NO_INDEX)
        return;
    if (epoch != 0 && !g_hash_table_contains(federation->votes, key))
        g_hash_table_insert(federation->votes, g_strdup(key),
                            (char *)site_name(federation, message->from));

    OrcaNode *vote = message_about_job("vote", message_text(node, "name"), epoch);
    orca_node_set(vote, "owner", site_name(federation, owner));
    orca_node_set(vote, "for", g_hash_table_lookup(federation->votes, key));
    messaging_send(federation, message->from, vote);
}

static gboolean wants_vote(OrcaFederation *federation, const ProtectedJob *job)
{
    if (!has_one_writer(job->graph))
        return lease_is_silent(federation, job, 1);
    return job->witness.confirmed && job->lease == LEASE_STANDBY && !job->lent &&
           lease_is_silent(federation, job, SILENCE_BEFORE_VOTE);
}

static void on_vote(OrcaFederation *federation, const Envelope *message)
{
    const OrcaNode *node = message->node;
    ProtectedJob *job = protected_jobs_find(federation, message_text(node, "name"));

    if (job == NULL || site_in(federation, node, "owner") != federation->site || !is_armed(job) ||
        job->witness.site != message->from)
        return;
    job->witness.heard_ns = federation->now_ns;
    if (job->witness.named_ns == NEVER_NS)
        job->witness.named_ns = job->renew_ns = federation->now_ns;
    if (message_count(node, "epoch") != job->epoch ||
        site_in(federation, node, "for") != federation->site)
        return;

    /* Having this vote, it is safe whatever the backup site has said since. */
    if (!has_one_writer(job->graph) || (job->lease == LEASE_STANDBY && !job->lent)) {
        lease_note_setback(federation, job, "silent", "it does not answer");
        lease_end_and_exclude(federation, job);
    }
}

void witness_on_reply(ProtectedJob *job, const OrcaNode *reply)
{
    job->witness.confirmed |= orca_node_get(reply, "witnessed") != NULL &&
                              message_amount(reply, "witnessed") == (double)job->witness.named_ns;
}

/* One that is silent is given up only while the backup site can learn of that. */
void witness_reconcile(OrcaFederation *federation, ProtectedJob *job)
{
    Witness *witness = &job->witness;
    int64_t lease_ns = federation->inventory->lease_ns;
    gboolean voting = wants_vote(federation, job);

    if (witness->site == ORCA_NO_INDEX ||
        (timer_expired(federation, MAX(witness->heard_ns, federation->resumed_ns) + lease_ns) &&
         !(voting && has_one_writer(job->graph)))) {
        job->renew_ns = witness->named_ns < NEVER_NS ? federation->now_ns : job->renew_ns;
        *witness = (Witness){selection_next_candidate(federation, job, witness->site),
                             federation->now_ns, .named_ns = NEVER_NS};
    }
    if (witness->site == ORCA_NO_INDEX)
        return;
    if (voting != witness->voting)
        witness->ask_ns = federation->now_ns;
    witness->voting = voting;
    if (timer_repeat(federation, &witness->ask_ns, lease_ns / RENEWALS_PER_LEASE))
        witness_ask(federation, witness->site, federation->site, job->name,
                    voting ? job->epoch : 0);
}

static void open_witness(OrcaFederation *federation)
{
    federation->votes = federation_new_map(federation, NULL);
}

static const MessageHandler handlers[] = {{"ballot", on_ballot}, {"vote", on_vote}, {0}};

const Component witness_component = {open_witness, .handlers = handlers};
