/* Takes a set of PEs down and brings it up again. A submission, restart, rescale, move and stop
 * are all this one sequence, with stages left out:
 *
 *   wait for hosts to boot, retire, repartition the state, start, wait out the pause, run. */
#include <math.h>

#include "orca/model/state_blob.h"
#include "orca/site/state.h"

typedef enum {
    STAGE_BOOT,
    STAGE_RETIRE,
    STAGE_LAUNCH,
    STAGE_START,
} Stage;

typedef struct {
    uint32_t unit;
    uint32_t parallelism;
} Resize;

struct Change {
    Job *job;
    ChangeKind kind;
    Stage stage;
    GPtrArray *pes; /* one whose `change` is not this has dropped out */
    GArray *resizes;
    GArray *actions;
    Host *target;
    uint32_t awaited;
    gboolean disrupted;  /* a PE failed on the way */
    gboolean rolls_back; /* to a checkpoint, rather than handing anything over */
    int64_t paused_ns;
    Alarm alarm; /* the end of the pause */
};

static void end_pause(OrcaSite *site, void *owner)
{
    job_revisit(site, ((Change *)owner)->job);
}

Change *change_new(OrcaSite *site, Job *job, ChangeKind kind, GPtrArray *pes)
{
    Change *change = g_new0(Change, 1);

    change->job = job;
    change->kind = kind;
    change->stage = kind == CHANGE_JOIN ? STAGE_LAUNCH : STAGE_BOOT;
    change->pes = pes;
    change->resizes = g_array_new(FALSE, FALSE, sizeof(Resize));
    change->actions = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    change->alarm = (Alarm){.fire = end_pause, .owner = change};
    FOR_EACH (Pe, pe, pes) {
        ORCA_CHECK(pe->change == NULL);
        pe->change = change;
    }
    g_queue_push_tail(&job->changes, change);
    job_revisit(site, job);
    return change;
}

void change_free(void *data)
{
    Change *change = data;

    alarm_cancel(&change->alarm);
    g_ptr_array_unref(change->pes);
    g_array_unref(change->resizes);
    g_array_unref(change->actions);
    g_free(change);
}

void change_add_action(Change *change, uint32_t action)
{
    g_array_append_val(change->actions, action);
}

void change_add_resize(Change *change, uint32_t unit, uint32_t parallelism)
{
    Resize resize = {unit, parallelism};

    g_array_append_val(change->resizes, resize);
}

void change_set_target(Change *change, Host *host)
{
    change->target = host;
}

void change_set_rollback(Change *change)
{
    change->rolls_back = TRUE;
}

ChangeKind change_kind(const Change *change)
{
    return change->kind;
}

static gboolean starts_whole_job(const Change *change)
{
    return change->kind == CHANGE_SUBMIT || change->rolls_back;
}

gboolean changes_start_whole_job(const Job *job)
{
    for (const GList *link = job->changes.head; link != NULL; link = link->next) {
        if (starts_whole_job(link->data))
            return TRUE;
    }
    return FALSE;
}

/* The next PE at or after `*at` that is still in the change, or NULL. */
static Pe *next_pe(const Change *change, guint *at)
{
    while (*at < change->pes->len) {
        Pe *pe = g_ptr_array_index(change->pes, (*at)++);
        if (pe->change == change)
            return pe;
    }
    return NULL;
}

#define FOR_EACH_PE(pe, change)                                                                    \
    for (guint at_ = 0, once_ = 1; once_; once_ = 0)                                               \
        for (Pe * (pe); ((pe) = next_pe(change, &at_)) != NULL;)

static void await(Change *change, Pe *pe)
{
    ORCA_CHECK(!pe->awaited && pe->change == change);
    pe->awaited = TRUE;
    change->awaited++;
}

static void stop_awaiting(OrcaSite *site, Pe *pe)
{
    if (!pe->awaited)
        return;
    ORCA_CHECK(pe->change != NULL && pe->change->awaited > 0);
    pe->awaited = FALSE;
    if (--pe->change->awaited == 0)
        job_revisit(site, pe->job);
}

void change_drop(OrcaSite *site, Pe *pe)
{
    stop_awaiting(site, pe);
    pe->change = NULL;
}

void change_pe_ready(OrcaSite *site, Pe *pe)
{
    if (pe->phase == ORCA_PHASE_STARTING)
        stop_awaiting(site, pe);
}

void change_pe_retired(OrcaSite *site, Pe *pe, GBytes *blob)
{
    if (pe->phase != ORCA_PHASE_RETIRING)
        return;
    ORCA_CHECK(pe->blob == NULL && pe->change != NULL);
    pe->blob = blob != NULL ? g_bytes_ref(blob) : NULL;
    if (job_resumes(pe->job))
        checkpoint_take_output(pe->job, blob);
    if (pe->job->rebalances)
        group_take_state(pe);
    pe_set_phase(site, pe,
                 pe->change->kind == CHANGE_STOP ? ORCA_PHASE_STOPPED : ORCA_PHASE_WAITING);
    stop_awaiting(site, pe);
    job_revisit(site, pe->job);
}

/* Before the new incarnations start, a failed PE can still be brought up with them. */
void change_pe_failed(OrcaSite *site, Pe *pe)
{
    Change *change = pe->change;

    job_revisit(site, pe->job);
    if (change == NULL)
        return;
    stop_awaiting(site, pe);
    change->disrupted = TRUE;
    if (change->stage >= STAGE_LAUNCH)
        pe->change = NULL;
}

static gboolean hosts_have_booted(OrcaSite *site, const Change *change)
{
    hosts_settle(site);
    FOR_EACH_PE(pe, change)
    {
        if (pe->host != NULL && pe->host->allocation == ALLOCATION_BOOTING)
            return FALSE;
    }
    return TRUE;
}

/* A job that was admitted without hosts gets those of the jobs that give way to it. */
static gboolean awaits_room(const OrcaSite *site, const Change *change)
{
    return change->kind == CHANGE_SUBMIT && !change->job->suspended &&
           job_pe(change->job, 0, 0)->host == NULL && preemption_is_making_room(site);
}

/* A command that was sent first has to be in the state that is handed over. */
static gboolean controls_are_answered(const OrcaSite *site, const Change *change)
{
    FOR_EACH_PE(pe, change)
    {
        if (controls_await(site, pe))
            return FALSE;
    }
    return TRUE;
}

static void retire(OrcaSite *site, Change *change)
{
    change->paused_ns = site->now_ns;
    checkpoint_abandon(site, change->job, "the job was changed under it");
    FOR_EACH_PE(pe, change)
    {
        if (pe->ready)
            continue;
        if (change->kind == CHANGE_RESTART || change->rolls_back) {
            pe_kill(site, pe, ORCA_PHASE_WAITING);
        } else if (pe->phase == ORCA_PHASE_RUNNING) {
            pe_set_phase(site, pe, ORCA_PHASE_RETIRING);
            await(change, pe);
        }
    }

    outbox_announce_units(site);
    FOR_EACH_PE(pe, change)
    {
        if (pe->awaited)
            pe_command(site, pe, ORCA_COMMAND_RETIRE_PE);
    }
}

static void resize(OrcaSite *site, Job *job, uint32_t index, uint32_t parallelism)
{
    Unit *unit = &job->units[index];
    uint32_t before = unit->parallelism;
    g_autofree GBytes **blobs = g_new(GBytes *, before);
    g_autofree GBytes **repartitioned = g_new(GBytes *, parallelism);

    for (uint32_t replica = 0; replica < before; replica++)
        blobs[replica] = g_steal_pointer(&job_pe(job, index, replica)->blob);
    orca_blobs_repartition(blobs, before, repartitioned, parallelism);
    for (uint32_t replica = 0; replica < before; replica++)
        g_clear_pointer(&blobs[replica], g_bytes_unref);

    unit->parallelism = parallelism;
    outbox_unit_changed(site, job, index);
    for (uint32_t replica = 0; replica < MAX(before, parallelism); replica++) {
        Pe *pe = job_pe(job, index, replica);
        pe_set_member(site, pe, replica < parallelism);
        if (pe->member) {
            pe->blob = repartitioned[replica];
        } else {
            metrics_keep_last(site, pe);
            unassign(site, pe);
            pe->change = NULL;
        }
    }
    meters_count(site, &site->meters.rescales);
    if (parallelism < before)
        jobs_revisit(site);
}

static void leave_hosts(OrcaSite *site, Change *change)
{
    FOR_EACH (Pe, pe, change->pes)
        unassign(site, pe);
    placement_assign(site, change->pes, NULL);
    jobs_revisit(site);
}

static void rearrange(OrcaSite *site, Change *change)
{
    FOR_EACH_VALUE (const Resize, wanted, change->resizes) {
        (change->kind == CHANGE_SHRINK ? members_set_count : resize)(
            site, change->job, wanted->unit, wanted->parallelism);
    }
    if (change->rolls_back)
        rollback_restore(site, change->job);
    if (change->kind == CHANGE_DRAIN)
        leave_hosts(site, change);
    if (change->kind != CHANGE_MOVE)
        return;

    Pe *pe = g_ptr_array_index(change->pes, 0);
    if (placement_move(site, pe, change->target) == NULL) {
        change->disrupted = TRUE;
        return;
    }
    unassign(site, pe);
    assign_to_host(site, pe, change->target);
    jobs_revisit(site);
}

/* A host can be lost at any moment of a change. */
static void place_again(OrcaSite *site, Change *change)
{
    FOR_EACH_PE(pe, change)
    {
        if (pe->host != NULL)
            continue;

        g_autoptr(GPtrArray) alone = pe_list_of(pe);
        if (placement_assign(site, alone, NULL))
            continue;
        if (pe->phase == ORCA_PHASE_FAILED) {
            change_pe_failed(site, pe);
        } else if (change->job->rebalances) {
            change_drop(site, pe);
            pe_set_phase(site, pe, ORCA_PHASE_WAITING);
        } else {
            failure_of_pe(site, pe, "no host");
        }
    }
}

int64_t change_restore_ns(const OrcaSite *site, const Pe *pe)
{
    double bytes_per_s = site->spec->platform.restore_bytes_per_s;
    const OrcaUnit *unit = pe_unit(pe);
    double bytes = 0;

    if (bytes_per_s == 0 || (!pe->job->has_run && pe->blob == NULL))
        return 0;
    for (uint32_t i = 0; i < unit->vertex_count; i++)
        bytes += pe->job->graph->vertices[unit->vertices[i]].state_bytes;

    bytes /= MAX(pe->job->units[pe->unit].parallelism, 1);
    if (job_resumes(pe->job) && pe->blob != NULL)
        bytes = MAX(bytes, (double)g_bytes_get_size(pe->blob));

    double seconds = bytes / bytes_per_s;
    return llround(MIN(seconds * NS_PER_S, (double)NEVER_NS / 2));
}

static void launch(OrcaSite *site, Change *change)
{
    const OrcaPlatform *platform = &site->spec->platform;
    int64_t run_at_ns = site->now_ns;
    int64_t standbys_ns = 0;
    int64_t slowest_restore_ns = 0;

    FOR_EACH_PE(pe, change)
    {
        pe_set_finished(site, pe, FALSE);
        if (pe->ready) {
            standbys_ns = MAX(standbys_ns, pe->usable_ns);
            continue;
        }
        run_at_ns = site->now_ns + (change->job->promoted ? 0 : platform->pe_start_ns);
        pe->incarnation++;
        pe_set_phase(site, pe, ORCA_PHASE_STARTING);
        pe_command(site, pe, ORCA_COMMAND_START_PE);
        await(change, pe);
        /* One that joins others restores when it is assigned its shards. */
        if (!change->job->rebalances || starts_whole_job(change))
            slowest_restore_ns = MAX(slowest_restore_ns, change_restore_ns(site, pe));
    }

    change->job->promoted = FALSE;
    if (change->kind == CHANGE_RESCALE)
        run_at_ns = MAX(run_at_ns, change->paused_ns + platform->rescale_ns);
    run_at_ns = MAX(run_at_ns + slowest_restore_ns, standbys_ns);
    if (run_at_ns > site->now_ns)
        alarm_set(site, &change->alarm, run_at_ns);
}

static void run(OrcaSite *site, const Change *change)
{
    if (starts_whole_job(change))
        change->job->checkpoints.since_ns = site->now_ns;
    outbox_announce_units(site);
    FOR_EACH_PE(pe, change)
    {
        ORCA_CHECK(pe->phase == ORCA_PHASE_STARTING && pe->host != NULL);
        pe_command(site, pe, ORCA_COMMAND_RUN_PE);
        outbox_keep(site, g_steal_pointer(&pe->blob), (GDestroyNotify)g_bytes_unref);
        pe->started_ns = site->now_ns;
        pe_set_phase(site, pe, ORCA_PHASE_RUNNING);
    }
    outbox_announce_units(site);
}

/* A replica that ran before the others went back would be on the wrong side of the cut. */
static gboolean awaits_rollback(const Change *change)
{
    const Job *job = change->job;

    return job->rebalances && !starts_whole_job(change) &&
           (job->checkpoints.rollback_due || changes_start_whole_job(job));
}

/* Goes as far as it can; TRUE at the end. */
static gboolean advance(OrcaSite *site, Change *change)
{
    if (change->stage == STAGE_BOOT) {
        if (awaits_room(site, change) || !hosts_have_booted(site, change) ||
            (change->kind != CHANGE_RESTART && !controls_are_answered(site, change)))
            return FALSE;
        change->stage = STAGE_RETIRE;
        retire(site, change);
    }
    if (change->stage == STAGE_RETIRE) {
        if (change->awaited > 0)
            return FALSE;
        if (change->kind == CHANGE_STOP)
            return TRUE;
        change->stage = STAGE_LAUNCH;
        rearrange(site, change);
        if (change->kind == CHANGE_SHRINK)
            return TRUE;
    }
    if (change->stage == STAGE_LAUNCH) {
        place_again(site, change);
        if (!hosts_have_booted(site, change))
            return FALSE;
        change->stage = STAGE_START;
        launch(site, change);
    }
    if (change->awaited > 0 || change->alarm.position != NULL || awaits_rollback(change))
        return FALSE;
    run(site, change);
    return TRUE;
}

static void conclude(OrcaSite *site, Change *change, OrcaOutcome outcome, const char *text)
{
    FOR_EACH_PE(pe, change)
    pe->change = NULL;
    for (guint i = 0; i < change->actions->len; i++)
        outbox_outcome(site, change->job->orchestrator, g_array_index(change->actions, uint32_t, i),
                       outcome, "%s", text);
    change_free(change);
}

gboolean changes_advance(OrcaSite *site, Job *job)
{
    gboolean any_ended = FALSE;

    for (GList *link = job->changes.head, *next = NULL; link != NULL; link = next) {
        Change *change = link->data;
        next = link->next;
        if (!advance(site, change))
            continue;

        /* The new parallelism holds even so, which is what a rescale was asked for. */
        gboolean failed = change->disrupted && change->resizes->len == 0;
        g_queue_delete_link(&job->changes, link);
        conclude(site, change, failed ? ORCA_OUTCOME_FAILED : ORCA_OUTCOME_DONE,
                 change->disrupted ? "a PE or its host failed on the way" : "");
        any_ended = TRUE;
    }
    return any_ended;
}

void changes_abandon(OrcaSite *site, Job *job)
{
    for (Change *change; (change = g_queue_pop_head(&job->changes)) != NULL;)
        conclude(site, change, ORCA_OUTCOME_FAILED, job_ending(job));
}
