/* One site's controller: jobs, placement, liveness and the metric store. A step function.
 *
 * A world carries out the commands and reports back in later inputs. A report about an
 * incarnation that the site has given up on is ignored, so one may come late, twice or never. */
#pragma once

#include "orca/model/setup.h"
#include "orca/model/shards.h"
#include "orca/site/message.h"
#include "orca/site/record.h"

typedef struct OrcaSite OrcaSite;

typedef enum {
    ORCA_INPUT_TICK,         /* orca_site_wake_ns() has come */
    ORCA_INPUT_ATTACH,       /* orchestrator: it is told of the hosts, then started */
    ORCA_INPUT_DETACH,       /* orchestrator: its jobs are cancelled */
    ORCA_INPUT_REQUESTS,     /* orchestrator, requests: all that one step of its service made */
    ORCA_INPUT_PE_READY,     /* pe, incarnation */
    ORCA_INPUT_PE_RETIRED,   /* pe, incarnation, blob; push its last samples first */
    ORCA_INPUT_PE_FINISHED,  /* pe, incarnation, generation: all of its operators have ended */
    ORCA_INPUT_PE_FAILED,    /* pe, incarnation, text (why), injected: when it is detected */
    ORCA_INPUT_CONTROL_DONE, /* pe, incarnation, control, accepted */
    ORCA_INPUT_HOST_LOST,    /* host: when it is detected */
    ORCA_INPUT_HOST_UP,      /* host: back, with no PE left on it */
    ORCA_INPUT_HOST_JOINED,  /* spec: a new host, which takes the next number */
    ORCA_INPUT_SNAPSHOT,     /* pe, incarnation, lane, checkpoint, blob: that lane's part */
    ORCA_INPUT_TEAR,         /* text (a job, or NULL): a fault cuts its newest checkpoint short */
    ORCA_INPUT_REVOKED,      /* pe, incarnation, blob: what one lane has given up */
    ORCA_INPUT_HOST_NOTICE,  /* host, down_ns: it is going to go down */
    ORCA_INPUT_STALL,        /* name (a job, or NULL), text (a source), partition, stalled */
} OrcaInputKind;

/* Pointers are borrowed for the step. */
typedef struct {
    OrcaInputKind kind;
    int64_t now_ns;
    uint32_t orchestrator; /* from 0, in the order attached */
    uint32_t pe;
    uint32_t incarnation;
    uint32_t host;
    uint32_t control;
    uint32_t lane;
    uint32_t checkpoint;
    uint32_t generation;
    uint32_t partition;
    int64_t down_ns;
    gboolean stalled;
    gboolean accepted;
    gboolean injected; /* by a fault of the scenario */
    const char *name;  /* has to last for the run */
    const char *text;
    GBytes *blob;
    const OrcaHostSpec *spec;
    uint32_t request_count;
    const OrcaRequest *requests;
} OrcaInput;

typedef enum {
    /* orchestrator, notice */
    ORCA_COMMAND_NOTIFY,
    /* job, name, graph, submission. Its sources' logs are those of a job named `text` that was
     * submitted at `origin_ns`: itself and now, unless it starts from a checkpoint. Then `blob`
     * has their offsets, and what arrived before `as_of_ns` has been counted as offered.
     * Without `blob`, the logs open at their end as of then. A `muted` job commits nothing for now.
     */
    ORCA_COMMAND_ADD_JOB,
    /* job. Its PEs have been killed; its backlog, and `tuples` from state blobs, are lost.
     * One that is `evicted` has not ended: it is to run elsewhere, or later. */
    ORCA_COMMAND_REMOVE_JOB,
    /* pe, incarnation, job, unit, replica, parallelism, host. Create it, idle, and report
     * PE_READY. The site itself waits out the platform's start and rescale times. */
    ORCA_COMMAND_START_PE,
    /* pe, incarnation, blob (or NULL). Open its operators, restore, and work. If it has died,
     * the state blob's tuples are lost. Its logs first go back to any offsets in the state blob.
     * The routes that show it as running follow in the same step. With a `generation`, it owns
     * no shard and does no work until an ASSIGN. */
    ORCA_COMMAND_RUN_PE,
    /* pe, incarnation. Stop after the tuple in hand, take in what is on its way, and report
     * PE_RETIRED with all that it holds. The routes that show it as retiring come first. */
    ORCA_COMMAND_RETIRE_PE,
    /* pe, incarnation. End it at once, if it still lives; what it holds is lost. No report. */
    ORCA_COMMAND_KILL_PE,
    /* job, unit, parallelism, peers: for the PEs on both sides of the unit, and its own. Only a
     * running peer is sent to. Tuples for any other wait at the sender and hold it back.
     *
     * A `generation` other than 0 means that the unit rebalances: tuples in turn go to the peers
     * that run, and tuples by key to the owners in `shards`. Those for nobody wait at the sender.
     * Any route may have `shards` to say which are stalled. */
    ORCA_COMMAND_ROUTE,
    /* job, vertex (an Export) to other_job, other_vertex (an Import). With `lossy`, tuples that
     * the importer has no room for are shed: it asked for that, or this closes a circle. */
    ORCA_COMMAND_CONNECT,
    /* The same four. What is still at the sender is lost. */
    ORCA_COMMAND_DISCONNECT,
    /* pe, incarnation, vertex, control, name, text. Report CONTROL_DONE. */
    ORCA_COMMAND_CONTROL,
    /* job, checkpoint. Each lane of the job reports a SNAPSHOT. */
    ORCA_COMMAND_CHECKPOINT,
    /* job, checkpoint. Lanes that have not yet reported do so at once, with what they have. */
    ORCA_COMMAND_ABANDON_CHECKPOINT,
    /* job, checkpoint, text, origin_ns, blob: add the sinks' output, `tuples` in all, to
     * their files. Here and in the next, `as_of_ns` is when the checkpoint was taken. Where the
     * muting of a job that was started from the end of its logs ends, it is here how far those were
     * read. */
    ORCA_COMMAND_COMMIT,
    /* job, checkpoint, text, origin_ns: take back what later ones committed: with `twinned`, only
     * this job's, because another of its lineage may still count on the rest. `tuples` are lost. */
    ORCA_COMMAND_ROLL_BACK,

    /* pe, incarnation, generation, shards. Stop reading the partitions that it no longer owns. Once
     * its senders have seen this generation, each lane reports REVOKED with the state and tuples
     * of its former key groups, and a copy of its shared state. With `pauses` it then does no work
     * until an ASSIGN. */
    ORCA_COMMAND_REVOKE,
    /* pe, incarnation, generation, shards, blob. A rebalance is over: take the shards that it now
     * owns, with what `blob` has of them, and work. If it has died, those tuples are lost. */
    ORCA_COMMAND_ASSIGN,
} OrcaCommandKind;

/* Jobs, PEs and hosts are numbered from 0 within a site. A PE keeps its number while its job
 * lives, and no number is used again. */
typedef struct {
    OrcaCommandKind kind;
    uint32_t site;
    uint32_t orchestrator;
    uint32_t job;
    uint32_t handle; /* in ADD_JOB, with `orchestrator`: its number for the job */
    uint32_t unit;
    uint32_t vertex;
    uint32_t replica;
    uint32_t parallelism;
    uint32_t pe;
    uint32_t incarnation;
    uint32_t host;
    uint32_t control;
    uint32_t home; /* in ADD_JOB, COMMIT and ROLL_BACK: one more than the number of its own site */
    uint32_t other_site;
    uint32_t other_job;
    uint32_t other_vertex;
    gboolean lossy;
    gboolean twinned; /* another copy of the job may be running */
    gboolean pauses;
    uint32_t generation;
    uint32_t shard_count;
    const OrcaShard *shards;
    gboolean muted;
    gboolean evicted;
    uint32_t checkpoint;
    int64_t origin_ns;
    int64_t as_of_ns;
    uint64_t tuples;
    const char *name;
    const char *text;
    OrcaGraph *graph; /* take a reference to keep it */
    const OrcaSubmission *submission;
    GBytes *blob;
    const OrcaPeStatus *peers;
    const OrcaNotice *notice;
} OrcaCommand;

/* Valid, with all that it points to, until the site's next step or push. */
typedef struct {
    uint32_t count;
    const OrcaCommand *items;
} OrcaCommands;

/* Borrows `setup` and `recorder`, which may be NULL. The scenario's hosts start out up. */
OrcaSite *orca_site_new(const OrcaSetup *setup, uint32_t site_number, OrcaRecorder *recorder);
void orca_site_free(OrcaSite *site);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OrcaSite, orca_site_free)

void orca_site_step(OrcaSite *site, const OrcaInput *input, OrcaCommands *commands);

/* The first invariant that does not hold, or NULL. With `checks_invariants`, each step asks. */
const char *orca_site_violation(const OrcaSite *site);

/* When the site next needs a tick; NEVER_NS if it does not. */
int64_t orca_site_wake_ns(const OrcaSite *site);

/* A PE pushes one sample per operator at each multiple of the push period, stamped with that
 * multiple. With `kept`, they go into the results as well. FALSE if it was ignored. */
gboolean orca_site_push(OrcaSite *site, uint32_t pe_number, uint32_t incarnation,
                        const OrcaSample *samples, uint32_t count, gboolean kept);

/* Gives the samples of a PE, and their count. */
typedef uint32_t (*OrcaSampler)(void *world, uint32_t pe_number, const OrcaSample **samples);

/* The same for the present incarnation of every PE that is part of a job. */
void orca_site_push_all(OrcaSite *site, OrcaSampler sampler, void *world, gboolean kept);

/* Says what a world holds for one operator of a job. For a source it fills in `offsets`, by
 * partition, with how far each has been read as `committed`. It returns the tuples that wait for
 * the operator and that no sample shows. */
typedef double (*OrcaLogReader)(void *world, uint32_t job, uint32_t vertex, OrcaOffsets *offsets);

/* The logs report at each multiple of the push period too, after the PEs. */
void orca_site_push_logs(OrcaSite *site, int64_t push_ns, OrcaLogReader read, void *world,
                         gboolean kept);

/* Whether some source commits its offsets on a timer, so that no push can be skipped. */
gboolean orca_site_needs_every_push(const OrcaSite *site);

/* Whether the push at `push_ns` is one to keep: the first of each period of the resolution. */
gboolean orca_site_keeps_push(const OrcaSite *site, int64_t push_ns);

typedef struct {
    uint32_t job;
    const char *job_name;
    const OrcaGraph *graph;
    uint32_t unit;
    uint32_t replica;
    OrcaPeStatus status;
} OrcaPeView;

/* Numbers run from 0 to the count; a view is FALSE for a PE that is no longer part of a job. */
uint32_t orca_site_pe_count(const OrcaSite *site);
gboolean orca_site_view_pe(const OrcaSite *site, uint32_t pe_number, OrcaPeView *view);

/* The replicas of an operator in the named job or, for NULL, in the oldest job that has it. Gives
 * their count, 0 if there is no such operator; `statuses` is valid until the next step. */
uint32_t orca_site_find_operator(const OrcaSite *site, const char *job, const char *name,
                                 const OrcaPeStatus **statuses);

/* ORCA_NO_INDEX if there is none. */
uint32_t orca_site_find_host(const OrcaSite *site, const char *name);

/* Whether some PE has failed soon after so many starts in a row that its job will never drain. */
gboolean orca_site_is_hopeless(const OrcaSite *site);

/* Fails if, at the end of a run, some PE is still failing soon after every start, by no fault of
 * the scenario. The run's figures then say nothing about its policy. */
gboolean orca_site_check_crash_loops(const OrcaSite *site, int64_t end_ns, GError **error);

/* Whether a job has run, and every job that is left has finished and committed its output. */
gboolean orca_site_drained(const OrcaSite *site);

typedef struct {
    gboolean any; /* a job that resumes was submitted */
    uint64_t completed;
    uint64_t failed;
    uint64_t torn;
    uint64_t rollbacks;
    uint64_t committed; /* tuples; the warm-up's too */
    double bytes;
    double seconds;
} OrcaCheckpointFigures;

/* The site's part of the summary, with the warm-up left out. Parts of several sites add up. */
typedef struct {
    double replica_seconds;
    double slot_seconds;
    double host_seconds; /* allocated, booting and idle too */
    double cost;
    double downtime_s; /* while some PE of a job that had started was not running */
    uint64_t rescales;
    uint64_t pe_failures;
    gboolean ranked; /* some job has stated a priority */
    uint64_t suspensions;
    uint64_t blob_tuples; /* pending in the site's hands, between two incarnations */
    OrcaCheckpointFigures checkpoints;
} OrcaSiteFigures;

/* Adds this site's figures, up to `now_ns`, to `figures`. */
void orca_site_add_figures(OrcaSite *site, int64_t now_ns, OrcaSiteFigures *figures);

/* Records the figures as lines of the summary. */
void orca_site_figures_record(const OrcaSiteFigures *figures, int64_t now_ns,
                              OrcaRecorder *recorder);

/* Where an application would go if it were alone on the site: an array of host numbers, by unit
 * and then by replica, with ORCA_NO_INDEX for one that would be pending. NULL, with the operator's
 * file and line, if it cannot be placed. `empty` is a site that has never had a step, and stays so.
 */
GArray *orca_site_preview(OrcaSite *empty, OrcaGraph *graph, GError **error);
