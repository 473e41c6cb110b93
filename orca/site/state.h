/* The site's private state, and what its files offer each other. */
#pragma once

#include "base/each.h"
#include "base/error.h"
#include "base/owned.h"
#include "base/quantity.h"
#include "orca/model/checkpoint.h"
#include "orca/site/site.h"

typedef struct Job Job;
typedef struct Change Change;
typedef struct VertexStore VertexStore;
typedef struct Log Log;
typedef struct Commits Commits;

/* Something that wants a tick. `position` is NULL while it is not set. */
typedef struct Alarm {
    int64_t at_ns;
    uint64_t serial;
    GSequenceIter *position;
    void (*fire)(OrcaSite *site, void *owner);
    void *owner;
} Alarm;

typedef enum {
    ALLOCATION_RELEASED,
    ALLOCATION_BOOTING,
    ALLOCATION_HELD,
} Allocation;

typedef struct {
    uint32_t number;
    OrcaHostSpec spec; /* with its own name and tags */
    uint32_t rank;     /* by name */
    gboolean up;
    Allocation allocation;
    gboolean cordoned; /* it was drained, and takes no PE until it has been down */
    Alarm alarm;       /* the end of its boot, or of its idle time */
    Alarm notice;      /* the last moment of the warning that it will go down */
    gboolean overloaded;
    gboolean unsettled; /* its allocation has yet to follow a change of its PEs */

    GPtrArray *pes;
    int64_t load_microcores;
    int64_t requested_millicores;
    uint32_t full_at; /* slots from which it is chosen last; or 0, and then none are counted */
    uint32_t slots_used;
    const Job *owner; /* whose exclusive pool it is in */
    uint32_t owner_pool;
    gboolean reserved;      /* named by that pool, so it stays in it while empty */
    GSequenceIter *by_load; /* its place in hosts_by_load, while it is up */
} Host;

typedef struct Pe {
    uint32_t number;
    Job *job;
    uint32_t unit;
    uint32_t replica;
    gboolean member; /* one of its unit's present replicas */

    Host *host;
    int64_t load_microcores;

    uint32_t incarnation;
    OrcaPhase phase;
    gboolean awaited; /* its change waits for it to be ready, or to retire */
    gboolean finished;
    gboolean warned_of_failure;
    gboolean suspended; /* it was stopped with its job, not by a policy */
    int64_t started_ns;
    GBytes *blob;
    Change *change;

    /* failure.c: of its own failures in a row that came soon after a start. */
    uint32_t early_failures;
    int64_t longest_life_ns;
    char *last_reason;

    /* group.c */
    uint32_t revoking_lanes; /* that have yet to report */
    gboolean assigned;       /* this incarnation has had an ASSIGN */
    gboolean inherits;       /* a rescale added it, and it has yet to get the shared state */

    /* pairs.c */
    struct Pe *standby; /* owned; or NULL */
    gboolean is_standby;
    gboolean ready;       /* it was started as a standby, and waits to run */
    uint32_t parallelism; /* that a standby was started for */
    int64_t usable_ns;    /* when a standby will have started and restored its state */
} Pe;

/* A unit's running replicas, on a platform that rebalances. */
typedef struct {
    uint32_t generation;  /* from 1; it changes with every change of members or owners */
    gboolean stale;       /* its members have changed since `next_owners` were chosen */
    gboolean rebalancing; /* from that choice until they are assigned */
    gboolean fresh;       /* its job is starting as a whole, so there is no pause to wait out */
    gboolean interrupted; /* some of its work stands still */
    uint32_t *next_owners;
    Alarm pause;
    GPtrArray *unowned; /* state blobs, of shards and replicas that were given up */
    GBytes *shared;     /* the newest copy of its operators' shared state; or NULL */
} Group;

typedef struct {
    uint32_t parallelism;
    double load_cores;
    GPtrArray *pes;   /* by replica, with those that a rescale removed or is about to add */
    GArray *statuses; /* of OrcaPeStatus: as last announced */
    gboolean changed;
    OrcaShard *shards; /* NULL unless it rebalances, or a partition has stalled */
    Group group;
} Unit;

/* A host that a pool uses, and for how many PEs. */
typedef struct {
    Host *host;
    uint32_t pes;
} PoolUse;

#define KEPT_CHECKPOINTS 3

/* A job's checkpoints. */
typedef struct {
    char *origin; /* this and the next are as in OrcaCheckpoint */
    int64_t origin_ns;
    int64_t interval_ns;
    int64_t since_ns; /* the interval counts from here */
    Alarm due;
    gboolean wanted;
    GArray *next_actions;  /* that the next one answers */
    uint64_t ended;        /* how many have completed or failed */
    gboolean rollback_due; /* a PE has lost its state, or the job was promoted */
    gboolean warned_of_pairs;
    uint32_t first_committed; /* the output of earlier ones is dropped: the job is muted */
#define COMMIT_AFTER_NEXT (UINT32_MAX - 1) /* the next to complete that has read this far: */
    int64_t muted_until_ns;
    gboolean warned_of_muting;

    /* The newest. */
    uint32_t number;
    gboolean under_way;
    gboolean of_finished_job;
    gboolean is_final; /* such a one has completed */
    int64_t began_ns;
    int64_t read_until_ns; /* the same; but in a pair, when the oldest of its backlog was due */
    int64_t stored_ns;
    Alarm deadline;
    uint32_t awaited; /* lanes */
    uint64_t bytes;
    GArray *states; /* of OrcaReplicaState */
    GArray *actions;

    /* What sinks have handed in since the last commit. */
    GByteArray *output;
    uint64_t delivered;

    GPtrArray *kept;                      /* of GBytes, oldest first */
    uint64_t committed[KEPT_CHECKPOINTS]; /* tuples, as of each of those */
    uint64_t committed_now;
} Checkpoints;

struct Job {
    uint32_t number;
    uint32_t orchestrator;
    uint32_t handle; /* the orchestrator's number for it */
    OrcaRequest submitted;
    OrcaGraph *graph;
    Unit *units;
    GArray **pool_uses; /* of PoolUse, for pools that have a size */
    VertexStore *stores;
    OrcaVertexSamples *views; /* by vertex: what the last poll was given */
    Log *logs;                /* by vertex */
    GArray *slot_users;       /* by replica and slot sharing group: how many members have a host */
    gboolean rebalances;      /* its platform does */
    gboolean interrupted;     /* one of its groups is */

    GQueue pending;
    GQueue changes;
    gboolean unreconciled; /* it is queued for jobs_reconcile() */
    gboolean has_run;
    uint32_t idle_members; /* that are not running */
    uint32_t unfinished_members;
    Checkpoints checkpoints;

    int32_t priority;
    gboolean suspended;
    gboolean waking;   /* some of its PEs may still be suspended */
    gboolean promoted; /* its processes are there already for the rollback that is due */

    /* eviction.c */
    gboolean evicted; /* taken off this site, to run elsewhere or later */
    GArray *held;     /* of OrcaRequest: actions that wait for it, or are on their way to it */
};

typedef struct {
    gboolean attached;
    GPtrArray *jobs; /* by handle; NULL if refused or cancelled */
    GPtrArray *live;
} Orchestrator;

typedef struct {
    Job *job;
    uint32_t unit;
} UnitRef;

/* Quantities that are summed over time, and the sums. */
typedef struct {
    int64_t accrued_ns;
    int64_t replicas;
    int64_t slots;
    int64_t hosts;
    int64_t price_micros_per_h;
    double replica_ns;
    double slot_ns;
    double host_ns;
    double cost;

    uint32_t jobs_down;
    int64_t down_since_ns;
    int64_t up_since_ns;
    int64_t down_ns;

    uint64_t rescales;
    uint64_t pe_failures;
    uint64_t suspensions;
    OrcaCheckpointFigures checkpoints;
} Meters;

struct OrcaSite {
    const OrcaSetup *setup;
    const OrcaSiteSpec *spec;
    uint32_t number;
    OrcaRecorder *recorder;
    int64_t now_ns;
    GArray *owned; /* the tables below */

    GPtrArray *hosts;
    GHashTable *hosts_by_name;
    GSequence *hosts_by_load; /* those that are up, in the order that placement tries them */
    GPtrArray *unsettled_hosts;
    gboolean has_slots;
    gboolean warned_of_room;
    gboolean warned_of_notice;
    gboolean commits_by_clock; /* some source has, or had, a `commit` period */

    GArray *orchestrators;
    GPtrArray *jobs; /* by number; NULL once cancelled */
    GHashTable *jobs_by_name;
    GPtrArray *pes; /* by number; NULL once its job is cancelled */
    uint32_t unfinished_pes;
    GQueue unreconciled_jobs;
    GArray *changed_units;
    gboolean has_priorities;
    gboolean needs_review; /* something that suspensions depend on has changed since the last */
    gboolean needs_relief; /* the same for moves off overloaded hosts */
    uint32_t overloaded_hosts;
    GPtrArray *evicted_jobs;

    GPtrArray *streaming_jobs; /* those that import or export */
    GArray *connections;
    GPtrArray *controls;
    GArray *drains;
    uint32_t control_count;

    GSequence *alarms;
    uint64_t alarm_count;
    uint64_t failure_epoch;
    gboolean is_hopeless;
    Meters meters;

    GArray *commands;
    GArray *garbage; /* what the commands point to */
};

static inline const OrcaUnit *pe_unit(const Pe *pe)
{
    return &pe->job->graph->units[pe->unit];
}

static inline Pe *job_pe(const Job *job, uint32_t unit, uint32_t replica)
{
    return g_ptr_array_index(job->units[unit].pes, replica);
}

/* Whether it has recovery="resume": after a failure it goes back to a checkpoint. */
static inline gboolean job_resumes(const Job *job)
{
    return job->graph->recovery.kind == ORCA_RECOVERY_RESUME;
}

static inline gboolean pe_works(const Pe *pe)
{
    return pe->phase == ORCA_PHASE_RUNNING || pe->phase == ORCA_PHASE_RETIRING;
}

static inline gboolean job_is_down(const Job *job)
{
    return job->has_run && (job->rebalances ? job->interrupted : job->idle_members > 0);
}

static inline gboolean job_has_pairs(const Job *job)
{
    return job_resumes(job) && job->graph->recovery.pairs;
}

static inline uint32_t job_home(const OrcaSite *site, const Job *job)
{
    return job->submitted.submit.home > 0 ? job->submitted.submit.home : site->number + 1;
}

/* Why what was under way in a job that leaves the site has failed. */
static inline const char *job_ending(const Job *job)
{
    return job->evicted ? "the job has left the site" : "the job was cancelled";
}

/* outbox.c */
void outbox_command(OrcaSite *site, OrcaCommand command);
void *outbox_keep(OrcaSite *site, void *data, GDestroyNotify destroy); /* until the next step */
void outbox_notify(OrcaSite *site, uint32_t orchestrator, OrcaNotice notice);
void outbox_outcome(OrcaSite *site, uint32_t orchestrator, uint32_t action, OrcaOutcome outcome,
                    const char *format, ...) G_GNUC_PRINTF(5, 6);
void outbox_done(OrcaSite *site, uint32_t orchestrator, uint32_t action);
void outbox_unit_changed(OrcaSite *site, Job *job, uint32_t unit);
void outbox_announce_units(OrcaSite *site);
void outbox_record(OrcaSite *site, OrcaRecord record);
void outbox_warn(OrcaSite *site, const char *name, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* handlers.c */
void handle_request(OrcaSite *site, uint32_t orchestrator, const OrcaRequest *request);

/* alarm.c */
void alarm_set(OrcaSite *site, Alarm *alarm, int64_t at_ns);
void alarm_cancel(Alarm *alarm);
void alarms_fire(OrcaSite *site);

/* host.c */
void hosts_init(OrcaSite *site);
void host_free(void *host_data);
void host_join(OrcaSite *site, const OrcaHostSpec *spec);
void host_set_up(OrcaSite *site, Host *host, gboolean up, uint64_t epoch);
void host_announce(OrcaSite *site, const Host *host, uint32_t orchestrator, uint64_t epoch);
void host_reorder(OrcaSite *site, Host *host);
void host_give_notice(OrcaSite *site, Host *host, int64_t down_ns);
void hosts_settle(OrcaSite *site);

/* assignment.c */
void assign_to_host(OrcaSite *site, Pe *pe, Host *host);
void unassign(OrcaSite *site, Pe *pe);
void assign_load(OrcaSite *site, Pe *pe, uint32_t parallelism);
int64_t host_microcores(const Host *host);
gboolean pe_may_use_host(const Pe *pe, const Host *host); /* whatever other PEs are there */
gboolean pe_fits_host(const Pe *pe, const Host *host);
void pools_reserve_hosts(OrcaSite *site, Job *job);
void pools_release_hosts(OrcaSite *site, const Job *job);

/* placement.c */
/* Places those of `pes` that have no host, all of them or none. */
gboolean placement_assign(OrcaSite *site, GPtrArray *pes, GError **error);
/* For a new job. Where it rebalances, one replica of each unit will do: the rest are pending. */
gboolean placement_admit(OrcaSite *site, Job *job, GPtrArray *pes, GError **error);
/* Where a PE can move to: `wanted` or, for NULL, the best other host. NULL if nowhere. */
Host *placement_move(OrcaSite *site, Pe *pe, Host *wanted);

/* For a standby: a host without a member of its job, else any but `avoid`, else NULL. */
Host *placement_elsewhere(const OrcaSite *site, const Pe *pe, const Host *avoid);

/* pe.c */
Pe *pe_new(OrcaSite *site, Job *job, uint32_t unit);
Pe *pe_find(const OrcaSite *site, uint32_t number, uint32_t incarnation);
OrcaPeStatus pe_status(const Pe *pe);
void pe_set_member(OrcaSite *site, Pe *pe, gboolean member);
void pe_set_phase(OrcaSite *site, Pe *pe, OrcaPhase phase);
void pe_set_finished(OrcaSite *site, Pe *pe, gboolean finished);
void pe_command(OrcaSite *site, const Pe *pe, OrcaCommandKind kind);
OrcaCommand pe_command_of(const Pe *pe, OrcaCommandKind kind);
GPtrArray *pe_list_of(Pe *pe);
void pe_kill(OrcaSite *site, Pe *pe, OrcaPhase phase);

/* failure.c */
void failure_of_pe(OrcaSite *site, Pe *pe, const char *reason);
void failure_reported(OrcaSite *site, Pe *pe, const OrcaInput *input);
void failure_of_host(OrcaSite *site, Host *host);

/* job.c */
Job *job_new(OrcaSite *site, OrcaGraph *graph, GPtrArray *pes);
void job_discard(OrcaSite *site, Job *job,
                 const GPtrArray *pes); /* the newest, with no PE placed */
void job_submit(OrcaSite *site, uint32_t orchestrator, const OrcaRequest *request);
void job_cancel(OrcaSite *site, Job *job);
void job_free(Job *job);
gboolean job_has_finished(const Job *job);
/* The named job or, for NULL, the oldest that has the operator. NULL if there is none. */
Job *job_with_operator(const OrcaSite *site, const char *job_name, const char *name);

/* pending.c */
void pending_add(OrcaSite *site, Job *job, const OrcaRequest *request);
void pending_abandon(OrcaSite *site, Job *job);
void pending_free(void *pending_data);
void job_revisit(OrcaSite *site, Job *job); /* has jobs_reconcile() take it further */
void jobs_revisit(OrcaSite *site);
void jobs_reconcile(OrcaSite *site);

/* change.c */
typedef enum {
    CHANGE_SUBMIT,
    CHANGE_RESTART,
    CHANGE_RESCALE,
    CHANGE_MOVE,
    CHANGE_STOP,
    CHANGE_DRAIN,  /* a move to wherever there is room */
    CHANGE_JOIN,   /* one replica starts beside the others */
    CHANGE_SHRINK, /* the last replicas leave */
} ChangeKind;

/* Takes `pes`, none of which may be in another change. It begins when its job is reconciled. */
Change *change_new(OrcaSite *site, Job *job, ChangeKind kind, GPtrArray *pes);
void change_add_action(Change *change, uint32_t action);
void change_add_resize(Change *change, uint32_t unit, uint32_t parallelism);
void change_set_target(Change *change, Host *host);
void change_set_rollback(Change *change); /* which then has to have every member of the job */
void change_drop(OrcaSite *site, Pe *pe); /* from its change, if it is in one */
ChangeKind change_kind(const Change *change);
gboolean changes_start_whole_job(const Job *job); /* a submission or a rollback is under way */
int64_t change_restore_ns(const OrcaSite *site, const Pe *pe);
void change_pe_ready(OrcaSite *site, Pe *pe);
void change_pe_retired(OrcaSite *site, Pe *pe, GBytes *blob);
void change_pe_failed(OrcaSite *site, Pe *pe);
gboolean changes_advance(OrcaSite *site, Job *job); /* TRUE if one ended */
void changes_abandon(OrcaSite *site, Job *job);
void change_free(void *change_data);

/* group.c */
void groups_init(Job *job);
void groups_free(Job *job);
void group_on_phase(OrcaSite *site, Pe *pe); /* it has begun, or ceased, to run */
void groups_advance(OrcaSite *site, Job *job);
gboolean groups_are_settled(const Job *job);
void groups_set_interrupted(OrcaSite *site, Job *job, gboolean interrupted);

/* unowned.c */
void group_on_revoked(OrcaSite *site, Pe *pe, const OrcaInput *input); /* `pe` may be NULL */
void group_take_state(Pe *pe);                /* all of its state blob but its shared state */
const Pe *group_find_donor(const Unit *unit); /* the first that has the shared state; or NULL */
uint64_t groups_tuples(const Job *job);
uint64_t groups_restart(Job *job); /* gives the tuples that this loses */

/* membership.c */
void members_start_pending(OrcaSite *site, Job *job);
gboolean members_can_resize(const Job *job, uint32_t unit);
void members_rescale(OrcaSite *site, Job *job, const OrcaRequest *request);
void members_set_count(OrcaSite *site, Job *job, uint32_t index, uint32_t parallelism);
void members_restart(OrcaSite *site, Pe *pe);
void members_roll_back(OrcaSite *site, Job *job); /* if that is due, and it can */

/* drain.c */
GArray *drains_new(void);
void drain_serve(OrcaSite *site, uint32_t orchestrator, const OrcaRequest *request);
void drains_apply(OrcaSite *site, Job *job);
void drains_conclude(OrcaSite *site);

/* logs.c */
void site_logs_init(Job *job);
void site_logs_free(Job *job);
void site_logs_commit(Job *job, GBytes *blob); /* to its offsets, unless `commit` is stated */
void site_logs_show(const Job *job, uint32_t vertex, int64_t before_ns, OrcaVertexSamples *view);
void site_logs_stall(OrcaSite *site, const OrcaInput *input);
void site_logs_follow_readers(const OrcaSite *site, const Job *job, uint32_t unit);

/* commits.c */
Commits *commits_new(const Job *job, const OrcaVertex *source);
void commits_free(Commits *commits);
void commits_follow_readers(const OrcaSite *site, Commits *commits); /* its unit has changed */
void commits_advance(const OrcaSite *site, Commits *commits, int64_t push_ns);
/* After that, once: the share of what a partition got through between two pushes that its last
 * commit covers. Negative if there was none. */
double commits_take_share(Commits *commits, uint32_t index, int64_t from_ns, int64_t to_ns);

/* checkpoint.c */
void checkpoints_init(Job *job);
void checkpoints_free(Job *job);
void checkpoints_serve(OrcaSite *site, Job *job, const OrcaRequest *request);
void checkpoints_advance(OrcaSite *site, Job *job);
void checkpoints_end(OrcaSite *site, Job *job);
gboolean checkpoint_is_possible(const Job *job);
void checkpoint_take_part(OrcaSite *site, const Pe *pe, const OrcaInput *input);
void checkpoint_take_output(Job *job, GBytes *blob);
void checkpoint_abandon(OrcaSite *site, Job *job, const char *reason);

/* rollback.c. `start` is the checkpoint that a job was submitted with, or NULL. */
OrcaCheckpoint *rollback_check(const OrcaRequest *request, const OrcaGraph *graph, GError **error);
void rollback_add_job(OrcaSite *site, Job *job, const OrcaCheckpoint *start);
void rollback_announce_start(OrcaSite *site, const Job *job, const OrcaCheckpoint *start);
void rollback_keep(Job *job, GBytes *sealed, uint64_t committed);
GPtrArray *rollback_list_members(const Job *job);
void rollback_begin(OrcaSite *site, Job *job); /* unless a PE has no host to go to */
void rollback_if_unnoticed(OrcaSite *site, Job *job);
void rollback_restore(OrcaSite *site, Job *job);
void rollback_promote(OrcaSite *site, Job *job, const OrcaRequest *request);
void rollback_tear(OrcaSite *site, const char *name);

/* pairs.c */
void pairs_advance(OrcaSite *site, Job *job);
void pairs_lose(OrcaSite *site, Pe *standby);
gboolean pairs_can_take_over(const Pe *pe);
void pairs_take_over(OrcaSite *site, Pe *pe);
void pairs_remove(OrcaSite *site, const Pe *pe);

/* packing.c */
typedef struct Packing Packing;

Packing *packing_new(const OrcaSite *site);
void packing_free(Packing *packing);
void packing_next_priority(Packing *packing);           /* the jobs to come are less important */
gboolean packing_add(Packing *packing, const Job *job); /* FALSE, and not added, if it does harm */

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Packing, packing_free)

/* preemption.c */
/* Whether a job that finds no free slots would have them once less important ones gave way. */
gboolean preemption_can_make_room(const OrcaSite *site, const Job *newcomer);
gboolean preemption_is_making_room(const OrcaSite *site); /* a suspended job still holds a host */
void preemption_review(OrcaSite *site);
void preemption_apply(OrcaSite *site, Job *job);
void notify_suspension(OrcaSite *site, const Job *job, gboolean runs, const char *reason);

/* eviction.c */
void eviction_serve(OrcaSite *site, uint32_t asker, const OrcaRequest *request);
gboolean eviction_take_request(OrcaSite *site, uint32_t orchestrator, const OrcaRequest *request);
void eviction_cancel_all(OrcaSite *site, uint32_t orchestrator);
void notify_settings(OrcaSite *site, const Job *job);

/* control.c */
void control_send(OrcaSite *site, Job *job, const OrcaRequest *request);
void control_answered(OrcaSite *site, const Pe *pe, uint32_t control_number, gboolean accepted);
gboolean controls_await(const OrcaSite *site, const Pe *pe);
void controls_abandon(OrcaSite *site, const Pe *pe);
void controls_conclude(OrcaSite *site);
void control_free(void *control_data);

/* stream.c */
GArray *streams_new(void);
void streams_connect(OrcaSite *site, Job *job);
void streams_disconnect(OrcaSite *site, const Job *job);

/* metrics.c */
void metrics_init(Job *job);
void metrics_free(Job *job);
void metrics_take(const Pe *pe, const OrcaSample *pushed);
void metrics_hand_over(Job *from, Job *to);
void metrics_keep_last(OrcaSite *site, const Pe *pe);
/* The tuples that its working replicas have queued or in hand, as last pushed. */
double metrics_waiting(const Job *job, uint32_t vertex);
void metrics_poll(OrcaSite *site, uint32_t orchestrator, int64_t as_of_ns);

/* meters.c */
void meters_accrue(OrcaSite *site, int64_t now_ns);
void meters_count(const OrcaSite *site, uint64_t *counter);
void meters_place(OrcaSite *site, const Pe *pe, int sign); /* a member has, or loses, a host */
void meters_job_down(OrcaSite *site, gboolean down);
void meters_backdate(OrcaSite *site, int64_t failed_ns);
