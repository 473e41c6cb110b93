/* The inside of a PE's process. The main thread talks to the agent; a worker thread drives each
 * lane. They meet only in mailboxes and in the fields marked atomic. Times are the scenario's
 * unless they are named real, wall or CPU. */
#pragma once

#include "base/each.h"
#include "io/io.h"
#include "io/source_log.h"
#include "orca/pe/lane.h"
#include "runtime/process/clock.h"
#include "runtime/process/pages.h"
#include "runtime/process/worker_context.h"
#include "world/model/costs.h"
#include "world/model/upload.h"

#define MEASURES_PER_PUSH 32

typedef struct Worker Worker;

typedef struct {
    WorkerContext context;
    uint32_t pe;
    uint32_t incarnation;
    const OrcaSetup *setup;
    const OrcaPlatform *platform;
    double speed;
    HostPage *host;
    Keyring *keys; /* or NULL */
    IoReactor *reactor;

    /* Set before the workers start. */
    OrcaCommand start;
    char *job_name;
    char *log_owner; /* the name of the job whose logs it reads */
    OrcaGraph *graph;
    char *counter_page_path;
    CounterPage *counters;
    GPtrArray *workers;

    /* Set before they are told to run. */
    Message *handover;

    GAsyncQueue *outbox;      /* frames from the workers, for the agent */
    gint workers_left;        /* atomic, as is the next */
    gint halting;             /* a Halt */
    _Atomic int64_t lease_ns; /* past it, another site may be running its job */
} PeProcess;

typedef enum {
    HALT_NONE,
    HALT_KILLED, /* by a command, or because a lane failed */
    HALT_RUN_OVER,
} Halt;

/* A fair sample of what was measured since the last push. */
typedef struct {
    uint32_t seen;
    double values_s[MEASURES_PER_PUSH];
} Reservoir;

/* One operator of a lane. */
typedef struct {
    Worker *worker;
    uint32_t number;
    const OrcaVertex *vertex;
    gboolean stated; /* it has a cost or a wait */
    Costs costs;

    SourceLog *log; /* a source's; else NULL */
    SourceReader *reader;
    uint64_t offered; /* as of its last sample */

    IoClient *io;
    gint has_io_events; /* atomic: its I/O client has an event */

    /* Of the step in hand. */
    uint32_t tuples;
    int64_t owed_cpu_ns;
    int64_t owed_wait_ns;
    int64_t step_cpu_ns;

    double busy_wall_ns;
    double cpu_ns;
    double weight; /* its recent share of the lane's own work */
    Reservoir cost_measures;
    Reservoir wait_measures;
} Replica;

/* Where a lane's real time went since its last sample. A traced step is timed operator by operator;
 * to burn is to spin for a stated cost. */
typedef struct {
    int64_t since_wall_ns;
    int64_t since_cpu_ns;
    int64_t slept_wall_ns;
    int64_t untraced_wall_ns; /* in steps */
    int64_t traced_wall_ns;
    int64_t traced_cpu_ns;
    int64_t waited_wall_ns;
    int64_t burn_wall_ns;
    int64_t burn_cpu_ns;
    int64_t sending_wall_ns;
    int64_t receiving_wall_ns;
    uint64_t sent;
    uint64_t received;
} TimeUse;

struct Worker {
    PeProcess *process;
    uint32_t number;
    GThread *thread;
    GAsyncQueue *mailbox; /* of Message, each shared with the other workers */
    int wake_fd;
    _Atomic int64_t stepping_since_ns; /* real; 0 outside operators' code */

    OrcaDirectory *directory;
    OrcaLane *lane;
    GPtrArray *replicas;
    gboolean has_costs;
    OrcaBooks books;
    OrcaStats stats;
    uint64_t backlog;
    GArray *positions;  /* of every partition that it has had, so that a crash loses none */
    GArray *released;   /* of Position: those that it has stopped reading, until it says so */
    GQueue assignments; /* handovers that wait for their ASSIGN, shared with other workers */

    gboolean running;
    gboolean stopped;
    gboolean fenced;              /* its job's lease has run out */
    _Atomic uint32_t finished_in; /* a generation; or ORCA_NO_INDEX */
    int64_t real_ns;
    int64_t now_ns;
    int64_t origin_ns;
    int64_t started_ns;
    int64_t next_arrival_ns;
    int64_t polled_real_ns;
    int64_t flushed_real_ns;
    uint32_t slice; /* steps between two looks at the clock */

    /* links.c */
    void *inlet;
    char *endpoint;
    uint64_t sequence;
    GHashTable *peers;
    GPtrArray *unsent; /* outlets that have something to send */
    GQueue arrivals;   /* of BatchHeader: received, and not yet delivered */
    gboolean just_woken;

    /* spend.c */
    Replica *entered; /* the operator that is being timed; or NULL */
    int64_t entered_wall_ns;
    int64_t entered_cpu_ns;
    int64_t traced_real_ns;
    int64_t reading_cpu_ns;  /* what a look at the CPU clock costs */
    int64_t excess_sleep_ns; /* slept too long, and taken off the next wait */
    int64_t excess_cpu_ns;   /* the same for the next cost */
    void *services;

    /* snapshot.c */
    gboolean snapshot_costs; /* steps may have a stated pause to spend */
    Upload upload;
    int64_t upload_ns; /* when its last chunk will have left */

    /* report.c */
    TimeUse time_use;
    DrawStream sampling;
    Reservoir latency_measures;
    int64_t next_push_ns;
    int64_t next_second_ns;
    uint64_t dropped_seen;
    GArray *backlogs; /* at the whole seconds before `next_second_ns` */

    /* Left for the main thread. */
    uint64_t pending;
    GByteArray *blob; /* if it retired */
    GArray *balances;
    char *failure;
};

/* process.c: from any thread. */
void pe_post(PeProcess *process, Message message);
void pe_halt(PeProcess *process, Halt why);

void pe_release_message(void *shared);

/* worker.c */
Worker *pe_worker_new(PeProcess *process, uint32_t number, GError **error);
void pe_worker_start(Worker *worker);
void pe_worker_wake(Worker *worker);
void pe_worker_free(void *worker_data);
void pe_worker_look_at_clock(Worker *worker);
void pe_worker_flush(Worker *worker);
void pe_worker_commit(Worker *worker); /* its books and positions, to the counter page */

/* Does what cannot wait for the end of a step: commands, arrivals, pushes. */
void pe_worker_poll(Worker *worker);

/* Until the real time, or until something needs attention. `socket` may be NULL. */
void pe_worker_sleep(Worker *worker, int64_t until_real_ns, void *socket);

/* replicas.c */
extern const OrcaLaneHooks replica_hooks;
void replica_free(void *replica_data);
void replicas_open_logs(Worker *worker);
/* For a REVOKE, with `handover` NULL, and for an ASSIGN. */
void replicas_follow_owners(Worker *worker, const OrcaCommand *command, const Message *handover);
void replicas_follow_stalls(Worker *worker);
void replica_sample_log(Replica *replica, OrcaSample *sample);
void replicas_advance_logs(Worker *worker, int64_t now_ns);
void replicas_note_positions(Worker *worker);
void replicas_poll_io(Worker *worker);

/* links.c */
gboolean links_open(Worker *worker, GError **error);
void links_close(Worker *worker, int linger_ms);
void links_learn(Worker *worker, const Address *address);
void links_send(void *world, OrcaLink *link, const OrcaMessage *message);
void links_transmit(Worker *worker);
void links_receive(Worker *worker);
int64_t links_next_ns(const Worker *worker);

/* Reserves the host's modelled link, and gives when the bytes will have left. */
int64_t links_leave_host_ns(const Worker *worker, uint64_t bytes);

/* snapshot.c */
void snapshot_on_command(Worker *worker, const OrcaCommand *command);
void snapshot_done(void *world, uint32_t checkpoint, GBytes *part, uint64_t bytes);
void snapshot_poll(Worker *worker);
int64_t snapshot_next_ns(const Worker *worker);

/* spend.c */
void spend_prepare(Worker *worker);
void spend_enter(void *world, void *op);
gboolean spend_traced_step(Worker *worker);
double spend_factor(const Worker *worker); /* by which a slow host or cold start scales costs */

/* report.c */
void pe_report_begin(Worker *worker);
void pe_report_what_is_due(Worker *worker);
int64_t pe_report_next_ns(const Worker *worker);
void pe_report_last(Worker *worker, gboolean with_samples);
void pe_measure(Worker *worker, Reservoir *reservoir, double ns);
