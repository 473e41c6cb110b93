/* Replicates checkpoints and stored data between two sites. */
#include "orca/federation/backup/protected_job.h"
#include "orca/model/checkpoint.h"

const char *const want_names[] = {"standby", "run", "return", NULL};
const char *const hosted_state_names[] = {"ready",    "starting", "running",
                                          "returned", "refused",  NULL};

OrcaNode *message_about_job(const char *element, const char *name, uint32_t epoch)
{
    return message_put_number(message_new(element, "name", name, NULL), "epoch", epoch);
}

gboolean copy_take(Copy *copy, GBytes *state)
{
    if (state == NULL || state == copy->state)
        return state != NULL;

    g_autoptr(OrcaCheckpoint) checkpoint = orca_checkpoint_open(state, NULL);
    if (checkpoint == NULL)
        return FALSE;
    g_clear_pointer(&copy->state, g_bytes_unref);
    copy->state = g_bytes_ref(state);
    copy->number = checkpoint->number;
    copy->bytes = (double)checkpoint->bytes;
    return TRUE;
}

/* Even before its first checkpoint, a job that resumes must find the same logs at any site. */
void copy_begin(Copy *copy, const OrcaGraph *graph, const char *name, int64_t origin_ns)
{
    if (copy->state == NULL && graph->recovery.kind == ORCA_RECOVERY_RESUME)
        copy->state = orca_checkpoint_of_beginning(name, origin_ns);
}

double copy_crossing_s(const OrcaFederation *federation, const Copy *copy, uint32_t from,
                       uint32_t to)
{
    double bytes_per_s = orca_agreements_link(federation->agreements, from, to).bytes_per_s;

    return bytes_per_s > 0 ? copy->bytes / bytes_per_s : 0;
}

void copy_warn_if_slow(OrcaFederation *federation, const Copy *copy, const char *name, uint32_t to,
                       int64_t lease_ns)
{
    double crossing_s = copy_crossing_s(federation, copy, federation->site, to);

    if (crossing_s > ns_to_seconds(lease_ns))
        federation_warn(federation, "slow_handover",
                        "Job %s has stopped at site %s, and runs nowhere until its checkpoint has "
                        "reached site %s. A copy takes %.0f s on their link.",
                        name, site_name(federation, federation->site), site_name(federation, to),
                        crossing_s);
}

void copy_send(OrcaFederation *federation, Copy *copy, uint32_t to, OrcaNode *message)
{
    double sending_ns = copy_crossing_s(federation, copy, federation->site, to) * (double)NS_PER_S;

    /* Other traffic may have held the last one up. */
    if (federation->now_ns < copy->send_ns ||
        (copy->send_ns > 0 &&
         messaging_is_copying(federation, to, message_text(message, "name")))) {
        orca_node_free(message);
        return;
    }
    copy->send_ns = federation->now_ns + (int64_t)MIN(sending_ns, (double)NEVER_NS / 4) +
                    messaging_timeout_ns(federation, to);
    messaging_send_bulk(federation, to, message, copy->state, copy->bytes);
}
