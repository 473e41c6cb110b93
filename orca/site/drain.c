/* Empties a host: cordons it, and moves each job's PEs off it. */
#include "orca/site/state.h"

typedef struct {
    uint32_t orchestrator;
    uint32_t action;
    Host *host;
    gboolean lacks_room;
    gboolean had_pes;
} Drain;

GArray *drains_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(Drain));
}

void drain_serve(OrcaSite *site, uint32_t orchestrator, const OrcaRequest *request)
{
    Host *host = g_hash_table_lookup(site->hosts_by_name, request->name);

    if (host == NULL) {
        outbox_outcome(site, orchestrator, request->action, ORCA_OUTCOME_REFUSED,
                       "there is no such host");
        return;
    }

    Drain drain = {orchestrator, request->action, host, .had_pes = host->pes->len > 0};
    host->cordoned = host->up;
    site->needs_review = TRUE;
    g_array_append_val(site->drains, drain);
    FOR_EACH (const Pe, pe, host->pes)
        job_revisit(site, pe->job);
}

static gboolean fit_elsewhere(OrcaSite *site, GPtrArray *pes, Host *host)
{
    FOR_EACH (Pe, pe, pes)
        unassign(site, pe);

    gboolean fit = placement_assign(site, pes, NULL);
    FOR_EACH (Pe, pe, pes) {
        unassign(site, pe);
        assign_to_host(site, pe, host);
    }
    return fit;
}

/* Those that are in a change are taken when it has ended. Where the platform rebalances, replicas
 * leave even if they fit nowhere else, and are then pending. */
static void move_off(OrcaSite *site, Job *job, Drain *drain)
{
    g_autoptr(GPtrArray) placed = g_ptr_array_copy(drain->host->pes, NULL, NULL);
    g_autoptr(GPtrArray) running = g_ptr_array_new();

    FOR_EACH (Pe, pe, placed) {
        if (pe->job != job)
            continue;
        if (pe->change != NULL && change_kind(pe->change) == CHANGE_JOIN) {
            change_drop(site, pe);
            pe_kill(site, pe, ORCA_PHASE_WAITING);
        }
        if (pe->is_standby) {
            pairs_lose(site, pe);
        } else if (pe->change == NULL && pe->phase == ORCA_PHASE_RUNNING) {
            g_ptr_array_add(running, pe);
        } else if (pe->change == NULL) {
            unassign(site, pe);
            outbox_unit_changed(site, job, pe->unit);
        }
    }
    if (running->len == 0)
        return;
    if (job->rebalances || fit_elsewhere(site, running, drain->host))
        change_new(site, job, CHANGE_DRAIN, g_steal_pointer(&running));
    else
        drain->lacks_room = TRUE;
}

void drains_apply(OrcaSite *site, Job *job)
{
    FOR_EACH_VALUE (Drain, drain, site->drains)
        move_off(site, job, drain);
}

void drains_conclude(OrcaSite *site)
{
    for (guint i = 0; i < site->drains->len;) {
        Drain drain = g_array_index(site->drains, Drain, i);

        if (drain.host->pes->len > 0 && !drain.lacks_room) {
            i++;
            continue;
        }
        g_array_remove_index(site->drains, i);
        if (drain.lacks_room)
            outbox_outcome(site, drain.orchestrator, drain.action, ORCA_OUTCOME_FAILED,
                           "some of its PEs fit on no other host, and have stayed");
        else if (!drain.host->up && drain.had_pes)
            outbox_outcome(site, drain.orchestrator, drain.action, ORCA_OUTCOME_FAILED,
                           "the host went down first");
        else
            outbox_done(site, drain.orchestrator, drain.action);
    }
}
