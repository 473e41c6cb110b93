/* Holds what an orchestrator has asked of a job until the PEs concerned are free for it.
 *
 * Requests about one unit are carried out in the order made. The exception is a restart that has
 * no host to go to: it waits without holding up the others, one of which may make room. */
#include "orca/site/state.h"

typedef struct {
    OrcaRequest request;
    uint32_t unit;
    uint32_t incarnation; /* a restart is done when a later one runs */
    uint64_t checkpoints; /* that had ended when it was asked for */
} PendingRequest;

typedef enum {
    PROGRESS_SETTLED, /* answered, or handed to a change */
    PROGRESS_BLOCKED,
    PROGRESS_WAITING,
} Progress;

/* One pass over a job's requests. Where a rescale pauses the whole job, all that can start in the
 * same pass share one pause. */
typedef struct {
    OrcaSite *site;
    Job *job;
    GArray *rescales; /* of OrcaRequest */
    GPtrArray *pes;
} Pass;

void pending_free(void *data)
{
    PendingRequest *pending = data;

    orca_request_clear(&pending->request);
    g_free(pending);
}

static Progress answer(const Pass *pass, const PendingRequest *pending, OrcaOutcome outcome,
                       const char *text)
{
    outbox_outcome(pass->site, pass->job->orchestrator, pending->request.action, outcome, "%s",
                   text);
    return PROGRESS_SETTLED;
}

static gboolean unit_is_changing(const Job *job, uint32_t unit)
{
    const Group *group = &job->units[unit].group;

    if (job->rebalances)
        return !members_can_resize(job, unit) || group->stale || group->rebalancing;
    for (uint32_t replica = 0; replica < job->units[unit].pes->len; replica++) {
        if (job_pe(job, unit, replica)->change != NULL)
            return TRUE;
    }
    return FALSE;
}

/* NULL if a rescale has removed it. */
static Pe *subject_of(const Job *job, const PendingRequest *pending)
{
    if (pending->request.pe.replica >= job->units[pending->unit].parallelism)
        return NULL;
    return job_pe(job, pending->unit, pending->request.pe.replica);
}

/* Every member but those that the policy has stopped; `also` in any case. */
static GPtrArray *whole_job(const Job *job, const Pe *also)
{
    GPtrArray *pes = g_ptr_array_new();

    for (uint32_t unit = 0; unit < job->graph->unit_count; unit++) {
        for (uint32_t replica = 0; replica < job->units[unit].parallelism; replica++) {
            Pe *pe = job_pe(job, unit, replica);
            if (pe == also || pe->phase != ORCA_PHASE_STOPPED)
                g_ptr_array_add(pes, pe);
        }
    }
    return pes;
}

/* In a job that resumes, a PE that loses its state takes all the others back with it. */
static Progress try_rollback(const Pass *pass)
{
    if (pass->rescales->len == 0 && g_queue_is_empty(&pass->job->changes))
        rollback_begin(pass->site, pass->job);
    return PROGRESS_WAITING;
}

static Progress try_restart(const Pass *pass, const PendingRequest *pending)
{
    Job *job = pass->job;
    Pe *pe = subject_of(job, pending);

    if (pe == NULL)
        return answer(pass, pending, ORCA_OUTCOME_DONE, "a rescale has removed this replica");
    if (pe->change != NULL)
        return PROGRESS_WAITING;
    if (pe->phase == ORCA_PHASE_RUNNING && pe->incarnation > pending->incarnation)
        return answer(pass, pending, ORCA_OUTCOME_DONE, "");
    if (job->rebalances) {
        members_restart(pass->site, pe);
        return PROGRESS_WAITING;
    }
    if (job_resumes(job) && (pe->phase != ORCA_PHASE_STOPPED || job->checkpoints.rollback_due))
        return try_rollback(pass);

    gboolean with_job =
        pass->site->spec->platform.failure_restarts_job && pe->phase == ORCA_PHASE_FAILED;
    if (pass->rescales->len > 0 || (with_job && !g_queue_is_empty(&job->changes)))
        return PROGRESS_WAITING;

    g_autoptr(GPtrArray) pes = with_job ? whole_job(job, pe) : pe_list_of(pe);
    if (placement_assign(pass->site, pes, NULL))
        change_new(pass->site, job, CHANGE_RESTART, g_steal_pointer(&pes));
    return PROGRESS_WAITING;
}

static Progress try_stop_or_move(const Pass *pass, const PendingRequest *pending)
{
    const OrcaRequest *request = &pending->request;
    Pe *pe = subject_of(pass->job, pending);
    Host *target = NULL;

    if (pe != NULL &&
        (pass->rescales->len > 0 || (pe->change != NULL && change_kind(pe->change) != CHANGE_JOIN)))
        return PROGRESS_BLOCKED;
    if (pe == NULL)
        return answer(pass, pending, ORCA_OUTCOME_REFUSED, "the operator has no such replica");
    if (pe->phase != ORCA_PHASE_RUNNING)
        return answer(pass, pending, ORCA_OUTCOME_REFUSED,
                      "the PE is not running; restart it first");

    if (request->kind == ORCA_REQUEST_MOVE_PE) {
        GPtrArray *hosts = pass->site->hosts;
        Host *wanted =
            request->pe.host < hosts->len ? g_ptr_array_index(hosts, request->pe.host) : NULL;
        if (wanted == pe->host)
            return answer(pass, pending, ORCA_OUTCOME_DONE, "the PE is on that host already");
        target = placement_move(pass->site, pe, wanted);
        if (target == NULL)
            return answer(pass, pending, ORCA_OUTCOME_REFUSED,
                          "no such host is up, has room and meets the PE's constraints");
    }

    Change *change = change_new(pass->site, pass->job, target != NULL ? CHANGE_MOVE : CHANGE_STOP,
                                pe_list_of(pe));
    change_set_target(change, target);
    change_add_action(change, request->action);
    return PROGRESS_SETTLED;
}

static void set_unit_load(const Pass *pass, uint32_t unit, uint32_t parallelism)
{
    for (uint32_t replica = 0; replica < pass->job->units[unit].pes->len; replica++)
        assign_load(pass->site, job_pe(pass->job, unit, replica), parallelism);
}

/* Places the replicas that the unit will have, and adds those and its present ones to the pass. */
static gboolean place_replicas(const Pass *pass, uint32_t index, uint32_t wanted, GError **error)
{
    Unit *unit = &pass->job->units[index];
    g_autoptr(GPtrArray) future = g_ptr_array_new();

    while (unit->pes->len < wanted)
        pe_new(pass->site, pass->job, index);
    for (uint32_t replica = 0; replica < wanted; replica++)
        g_ptr_array_add(future, job_pe(pass->job, index, replica));

    set_unit_load(pass, index, wanted);
    if (!placement_assign(pass->site, future, error)) {
        set_unit_load(pass, index, unit->parallelism);
        return FALSE;
    }
    for (uint32_t replica = 0; replica < MAX(wanted, unit->parallelism); replica++)
        g_ptr_array_add(pass->pes, job_pe(pass->job, index, replica));
    return TRUE;
}

static gboolean is_rescaled(const Pass *pass, uint32_t unit)
{
    for (guint i = 0; i < pass->rescales->len; i++) {
        if (g_array_index(pass->rescales, OrcaRequest, i).rescale.unit == unit)
            return TRUE;
    }
    return FALSE;
}

static gboolean rescale_rolls_back(const Job *job)
{
    return job_resumes(job) && (job->checkpoints.rollback_due ||
                                job->graph->recovery.rescale_from != ORCA_RESCALE_FROM_HANDOVER);
}

/* If that checkpoint fails, or none can be taken, the rescale starts from the last. */
static gboolean awaits_checkpoint(Job *job, const PendingRequest *pending)
{
    if (!job_resumes(job) || job->checkpoints.ended > pending->checkpoints ||
        job->graph->recovery.rescale_from != ORCA_RESCALE_FROM_NEXT_CHECKPOINT ||
        !checkpoint_is_possible(job))
        return FALSE;
    if (!job->checkpoints.under_way &&
        (job->checkpoints.interval_ns == NEVER_NS || job->checkpoints.is_final))
        job->checkpoints.wanted = TRUE;
    return TRUE;
}

static void add_other_members(const Pass *pass, gboolean all)
{
    g_autoptr(GPtrArray) members = rollback_list_members(pass->job);

    FOR_EACH (Pe, pe, members) {
        if ((all || pe->phase == ORCA_PHASE_RUNNING) && !is_rescaled(pass, pe->unit))
            g_ptr_array_add(pass->pes, pe);
    }
}

static void begin_rescales(const Pass *pass)
{
    if (pass->rescales->len == 0)
        return;

    gboolean rolls_back = rescale_rolls_back(pass->job);
    if (pass->site->spec->platform.pause == ORCA_PAUSE_JOB || rolls_back)
        add_other_members(pass, rolls_back);

    Change *change =
        change_new(pass->site, pass->job, CHANGE_RESCALE, g_ptr_array_copy(pass->pes, NULL, NULL));
    if (rolls_back)
        change_set_rollback(change);
    FOR_EACH_VALUE (const OrcaRequest, request, pass->rescales) {
        change_add_resize(change, request->rescale.unit, request->rescale.parallelism);
        change_add_action(change, request->action);
    }
    g_array_set_size(pass->rescales, 0);
    g_ptr_array_set_size(pass->pes, 0);
}

/* A policy that asks for too much gets nothing, which a ranking would hold against it unseen. */
static Progress refuse_for_room(const Pass *pass, const PendingRequest *pending, const char *why)
{
    if (!pass->site->warned_of_room) {
        pass->site->warned_of_room = TRUE;
        outbox_warn(
            pass->site, "no_room",
            "A rescale to %u replicas did not fit on the hosts and was refused as a whole. Add "
            "hosts, or state a max-parallelism that fits, so that policies get what there is. %s",
            pending->request.rescale.parallelism, why);
    }
    return answer(pass, pending, ORCA_OUTCOME_REFUSED, why);
}

static gboolean rescale_has_to_wait(const Pass *pass, uint32_t unit, gboolean pauses_job)
{
    if (pass->job->rebalances)
        return !members_can_resize(pass->job, unit);
    if (pauses_job)
        return !g_queue_is_empty(&pass->job->changes) || is_rescaled(pass, unit);
    return unit_is_changing(pass->job, unit);
}

static Progress try_rescale(const Pass *pass, const PendingRequest *pending)
{
    const OrcaRequest *request = &pending->request;
    const OrcaUnit *spec = &pass->job->graph->units[pending->unit];
    gboolean pauses_job =
        pass->site->spec->platform.pause == ORCA_PAUSE_JOB || rescale_rolls_back(pass->job);
    g_autoptr(GError) error = NULL;

    if (request->rescale.parallelism < spec->min_parallelism ||
        request->rescale.parallelism > spec->max_parallelism)
        return answer(pass, pending, ORCA_OUTCOME_REFUSED,
                      "that is outside the operator's min-parallelism and max-parallelism");
    if (rescale_has_to_wait(pass, pending->unit, pauses_job))
        return PROGRESS_BLOCKED;
    if (request->rescale.parallelism == pass->job->units[pending->unit].parallelism)
        return answer(pass, pending, ORCA_OUTCOME_DONE, "it has that many replicas already");
    if (pass->job->rebalances) {
        members_rescale(pass->site, pass->job, request);
        return PROGRESS_SETTLED;
    }
    if (awaits_checkpoint(pass->job, pending))
        return PROGRESS_BLOCKED;
    if (!place_replicas(pass, pending->unit, request->rescale.parallelism, &error))
        return refuse_for_room(pass, pending, error->message);

    g_array_append_vals(pass->rescales, request, 1);
    if (!pauses_job)
        begin_rescales(pass);
    return PROGRESS_SETTLED;
}

static Progress try_request(const Pass *pass, const PendingRequest *pending)
{
    switch (pending->request.kind) {
    case ORCA_REQUEST_RESTART_PE:
        return try_restart(pass, pending);
    case ORCA_REQUEST_RESCALE:
        return try_rescale(pass, pending);
    case ORCA_REQUEST_CONTROL:
        if (unit_is_changing(pass->job, pending->unit) || is_rescaled(pass, pending->unit))
            return PROGRESS_BLOCKED;
        control_send(pass->site, pass->job, &pending->request);
        return PROGRESS_SETTLED;
    default:
        return try_stop_or_move(pass, pending);
    }
}

static void try_pending(OrcaSite *site, Job *job)
{
    if (g_queue_is_empty(&job->pending))
        return;

    g_autoptr(GArray) rescales = g_array_new(FALSE, FALSE, sizeof(OrcaRequest));
    g_autoptr(GPtrArray) pes = g_ptr_array_new();
    g_autofree gboolean *blocked = g_new0(gboolean, job->graph->unit_count);
    const Pass pass = {site, job, rescales, pes};

    for (GList *link = job->pending.head, *next = NULL; link != NULL; link = next) {
        PendingRequest *pending = link->data;
        next = link->next;
        if (blocked[pending->unit])
            continue;

        Progress progress = try_request(&pass, pending);
        blocked[pending->unit] = progress == PROGRESS_BLOCKED;
        if (progress == PROGRESS_SETTLED) {
            g_queue_delete_link(&job->pending, link);
            pending_free(pending);
        }
    }
    begin_rescales(&pass);
}

/* May be out of range. */
static uint32_t unit_asked_of(const OrcaGraph *graph, const OrcaRequest *request)
{
    if (request->kind != ORCA_REQUEST_CONTROL)
        return request->kind == ORCA_REQUEST_RESCALE ? request->rescale.unit : request->pe.unit;
    return request->control.vertex < graph->vertex_count
               ? graph->vertices[request->control.vertex].unit
               : ORCA_NO_INDEX;
}

void pending_add(OrcaSite *site, Job *job, const OrcaRequest *request)
{
    uint32_t unit = unit_asked_of(job->graph, request);

    if (unit >= job->graph->unit_count) {
        outbox_outcome(site, job->orchestrator, request->action, ORCA_OUTCOME_REFUSED,
                       "job '%s' has no such operator", job->submitted.name);
        return;
    }

    PendingRequest *pending = g_new0(PendingRequest, 1);
    pending->request = orca_request_copy(request);
    pending->checkpoints = job->checkpoints.ended;
    pending->unit = unit;

    /* One that is on its way up is as good as restarted. */
    const Pe *pe = request->kind == ORCA_REQUEST_RESTART_PE ? subject_of(job, pending) : NULL;
    if (pe != NULL)
        pending->incarnation = pe->incarnation - (pe->phase == ORCA_PHASE_STARTING ? 1 : 0);

    g_queue_push_tail(&job->pending, pending);
    job_revisit(site, job);
}

void pending_abandon(OrcaSite *site, Job *job)
{
    for (PendingRequest *pending; (pending = g_queue_pop_head(&job->pending)) != NULL;
         pending_free(pending))
        outbox_outcome(site, job->orchestrator, pending->request.action, ORCA_OUTCOME_FAILED, "%s",
                       job_ending(job));
}

void job_revisit(OrcaSite *site, Job *job)
{
    if (job->unreconciled)
        return;
    job->unreconciled = TRUE;
    g_queue_push_tail(&site->unreconciled_jobs, job);
}

/* Room has been made somewhere. */
void jobs_revisit(OrcaSite *site)
{
    for (guint i = 0; i < site->orchestrators->len; i++) {
        const GPtrArray *live = g_array_index(site->orchestrators, Orchestrator, i).live;
        FOR_EACH (Job, job, live) {
            if (!g_queue_is_empty(&job->pending) || !g_queue_is_empty(&job->changes) ||
                job->checkpoints.rollback_due || job_has_pairs(job) || job->waking ||
                job->rebalances)
                job_revisit(site, job);
        }
    }
}

void jobs_reconcile(OrcaSite *site)
{
    for (Job *job; (job = g_queue_pop_head(&site->unreconciled_jobs)) != NULL;) {
        job->unreconciled = FALSE;
        site->needs_relief = TRUE;
        do {
            preemption_apply(site, job);
            if (!job->suspended) {
                drains_apply(site, job);
                try_pending(site, job);
                (job->rebalances ? members_roll_back : rollback_if_unnoticed)(site, job);
                members_start_pending(site, job);
            }
        } while (changes_advance(site, job));
        groups_advance(site, job);
        pairs_advance(site, job);
        checkpoints_advance(site, job);
    }
    hosts_settle(site);
}
