/* The parts of the tuple engine, private to sim/tuple. docs/model.md describes the model. */
#pragma once

#include "base/each.h"
#include "base/error.h"
#include "io/io.h"
#include "io/source_log.h"
#include "orca/pe/fifo.h"
#include "orca/pe/lane.h"
#include "sim/engine.h"
#include "sim/tuple/calendar.h"
#include "world/model/costs.h"
#include "world/model/upload.h"
#include "world/model/wan.h"

typedef struct Worker Worker;
typedef struct Process Process;
typedef struct Host Host;

/* One partition of a source: its arrivals are events. */
typedef struct {
    Alarm alarm;
    SimEngine *engine;
    SourceLog *log;
    Worker *reader; /* or NULL */
    uint32_t partition;
    uint32_t vertex;
} Feeder;

typedef struct {
    SourceLog *log; /* NULL for any operator but a source */
    Feeder *feeders;
} Source;

typedef struct {
    uint32_t site;
    uint32_t number;
    const OrcaJobEntry *entry;
    Source *sources; /* by vertex */
    GPtrArray *processes;
    Calendar *islands;   /* by their first unit; a cleared one is not an island, or no longer */
    uint32_t *island_of; /* by unit */
    gboolean stale;      /* its lanes have not seen the directory's last change */
} Job;

/* A shared <service>. */
typedef struct {
    uint32_t free_servers;
    GQueue waiting; /* of Worker */
} Service;

/* One replica of an operator. */
typedef struct {
    Worker *worker;
    int64_t busy_ns;
    int64_t cpu_ns;
    SourceReader *reader;
    Costs costs;
    Service *service; /* or NULL */
    IoClient *io;     /* made on first use */
    uint32_t vertex;
} Replica;

typedef enum {
    SPAN_CPU,
    SPAN_WAIT,
    SPAN_CALL, /* of the replica's service */
} SpanKind;

/* One stretch of a step's service time. */
typedef struct {
    Replica *replica;
    int64_t ns;
    SpanKind kind;
} Span;

typedef enum {
    WORKER_IDLE,
    WORKER_TIMED,   /* its alarm ends the span */
    WORKER_SHARING, /* its host ends the span */
    WORKER_QUEUING, /* for a service */
} WorkerPhase;

/* One thread of a PE. It outlasts incarnations, and so does its place among simultaneous events. */
struct Worker {
    Alarm alarm;
    SimEngine *engine;
    OrcaLane *lane; /* NULL while the PE is dead */
    Worker *next_ready;
    WorkerPhase phase;
    bool ready; /* in the engine's list */
    bool needs_flush;
    bool hung;
    bool scaled; /* its costs may differ from what is drawn */
    uint32_t span;
    uint32_t span_count;
    Span *spans;
    int64_t span_began_ns;
    Host *host;
    uint32_t span_room;

    double goal_ns;       /* while sharing: the host's `work_ns` that ends the span */
    double core_began_ns; /* and its `core_ns` at the start */
    Process *process;
    uint32_t number;
    uint32_t replica_count;
    Replica *replicas;
    gboolean computes; /* it may need a core */
    Upload upload;
    Alarm upload_alarm;
};

/* A PE. */
struct Process {
    Job *job; /* NULL once that is removed */
    uint32_t site;
    uint32_t pe;
    uint32_t incarnation;
    uint32_t restarts; /* incarnations before this one */
    uint32_t unit;
    uint32_t replica;
    uint32_t parallelism;
    const OrcaPlatform *platform;
    gboolean alive;
    gboolean running;
    gboolean finished;
    gboolean broken;       /* it died, and does not run again yet */
    int64_t ran_ns;        /* when it began to run */
    int64_t parked_due_ns; /* of the oldest tuple in the state blob that it last left */
    uint32_t worker_count;
    Worker workers[];
};

/* What a host sends to others, in the order of arrival. */
typedef struct {
    Alarm alarm;
    Fifo packets;
    int64_t queued_ns;
    double behind_ns; /* how long after `queued_ns` all that it was given is on the wire */
    int64_t last_arrival_ns;
} Uplink;

/* One direction between two sites. */
typedef struct {
    Uplink uplink;
    SimEngine *engine;
    uint32_t from;
    uint32_t to;
    gboolean cut;
    WanShaper shaper; /* if `to` is ORCA_NO_INDEX: this is the queue before a shaper */
} WanLink;

/* What comes to one Import from another site. */
typedef struct {
    WanMeter meter;
    WanLink *shaper;  /* or NULL */
    uint32_t bridges; /* that have closed */
} WanStream;

struct Host {
    Alarm alarm;
    gboolean shared; /* new spans of CPU go through processor sharing */
    SimEngine *engine;
    const OrcaPlatform *platform;
    uint32_t cores;
    uint32_t computing; /* workers that may need a core */
    double speed;
    double slowdown;
    gboolean up;
    GPtrArray *workers;

    /* Each sharing worker has got this much work done, and this much time on a core, by now. */
    int64_t updated_ns;
    double work_ns;
    double core_ns;
    GPtrArray *sharing; /* a heap by goal */

    Uplink uplink;
};

/* Tables by the site's own numbers, with holes. */
typedef struct {
    const OrcaSiteSpec *spec;
    GPtrArray *jobs;
    GPtrArray *processes;
    GPtrArray *hosts; /* made on first use */
} Site;

struct SimEngine {
    int64_t now_ns;
    Calendar calendar;
    Worker *first_ready;
    Worker **last_ready;
    uint64_t backlog;
    uint64_t noted_backlog; /* as of the last of `backlog_changes` */
    uint32_t idle_steps;    /* since time last moved, or a tuple last came from outside */
    gboolean reported;
    OrcaStats stats;

    const RunPlan *plan;
    SimReport report;
    void *world;
    OrcaDirectory *directory;
    IoReactor *reactor;
    uint32_t site_count;
    Site *sites;
    Service *services;
    GPtrArray *stale_jobs;
    GArray *samples;
    GArray *sink_counts; /* of the PEs that have ended, in jobs that write at once */
    Alarm inspection;    /* looks for the oldest pending tuple, once a second */
    GError *refusal;
    Wan *wan; /* NULL until a stream crosses between sites */
    GPtrArray *wan_links;
    GHashTable *wan_streams;

    uint32_t unit_count; /* of all jobs */
    uint32_t island_count;
    GArray *backlog_changes; /* of this slice of time, while there are islands */
};

#define OWNER_OF(pointer, Type, member) ((Type *)((char *)(pointer)-offsetof(Type, member)))

static inline void *table_get(const GPtrArray *table, uint32_t number)
{
    return number < table->len ? table->pdata[number] : NULL;
}

static inline void table_put(GPtrArray *table, uint32_t number, void *item)
{
    if (number >= table->len)
        g_ptr_array_set_size(table, (gint)number + 1);
    table->pdata[number] = item;
}

/* It is run before time moves on. */
static inline void worker_wake(Worker *worker)
{
    SimEngine *engine = worker->engine;

    if (worker->ready)
        return;
    worker->ready = true;
    worker->next_ready = NULL;
    *engine->last_ready = worker;
    engine->last_ready = &worker->next_ready;
}

/* worker.c */
void worker_fire(Alarm *alarm);

/* As worker_wake(), at the end of an event that has woken nobody else. */
void worker_offer(Worker *worker);
void worker_end_span(Worker *worker, int64_t cpu_ns);
void worker_abandon_step(Worker *worker);
void worker_add_times(Worker *worker, OrcaSample *samples);

/* Runs one calendar. The main one stops early after a report, and now and then. */
void tuple_run_until(SimEngine *engine, const Calendar *calendar, int64_t until_ns);

/* island.c: an island is an independent part of a job, with a calendar of its own. */
typedef struct {
    int64_t at_ns;
    int64_t tuples;
} BacklogChange;

void islands_find(SimEngine *engine, Job *job);
void islands_free(SimEngine *engine, Job *job);
Calendar *island_calendar(SimEngine *engine, const Job *job, uint32_t unit);

/* The PE's island, if it is on one, goes back to the main calendar for good. */
void island_dissolve(const Process *process);
void islands_run_until(SimEngine *engine, int64_t until_ns);

/* hooks.c */
const OrcaLaneHooks *tuple_hooks_for(const OrcaPlatform *platform);

/* host.c */
Host *host_get(SimEngine *engine, uint32_t site, uint32_t number);
void tuple_host_free(gpointer data);
void host_add_worker(Host *host, Worker *worker);
void host_remove_worker(Host *host, Worker *worker);
void host_set_slowdown(Host *host, double slowdown);
void host_share(Host *host, Worker *worker, int64_t work_ns);
int64_t host_core_time_ns(const Host *host, const Worker *worker);

/* network.c */
void network_send(void *world, OrcaLink *link, const OrcaMessage *message);
void network_forget(void *world, OrcaLink *link);
int64_t uplink_occupy(Host *host, uint64_t bytes); /* returns when they will have left */
uint64_t uplink_inspect(const Uplink *uplink, int64_t *oldest_ns);
void uplink_clear(Uplink *uplink);
void wan_link_update(WanLink *wan_link);

/* wan.c */
void tuple_wan_open(SimEngine *engine);
void tuple_wan_close(SimEngine *engine);
WanLink *wan_link_get(SimEngine *engine, uint32_t from, uint32_t to);
void tuple_join_wan(SimEngine *engine, const OrcaCommand *connection, Wan *wan, WanShaper shaper);
WanStream *wan_stream_get(SimEngine *engine, uint32_t site, uint32_t job, uint32_t vertex);
WanTraffic tuple_take_traffic(SimEngine *engine, const OrcaCommand *connection);
void tuple_set_cut(SimEngine *engine, uint32_t from, uint32_t to, gboolean cut);

/* upload.c */
void upload_begin(void *world, uint32_t checkpoint, GBytes *part, uint64_t bytes);
void upload_finish_now(Worker *worker); /* if one is under way */
void upload_drop(Worker *worker);

/* process.c */
void process_start(SimEngine *engine, const OrcaCommand *command);
void process_run(Process *process, GBytes *blob);
void process_retire(Process *process);
void process_revoke(Process *process, const OrcaCommand *command);
void process_assign(Process *process, const OrcaCommand *command);
void process_end(Process *process);
void process_count_sinks(const Process *process); /* adds to `sink_counts` */
void process_crash(Process *process);
void process_update(Worker *worker);
void process_report(Process *process, OrcaInput input);
uint32_t process_sample(Process *process, const OrcaSample **samples);

/* The living incarnation, if it is this one; or NULL. */
Process *process_find(const SimEngine *engine, uint32_t site, uint32_t pe, uint32_t incarnation);

/* job.c */
void job_add(SimEngine *engine, const OrcaCommand *command);
void tuple_job_free(SimEngine *engine, Job *job);
/* Marks it, and the jobs connected to it, as stale. */
void job_mark_stale(SimEngine *engine, uint32_t site, uint32_t number);
void jobs_rewire(SimEngine *engine);
void job_checkpoint(const Job *job, const OrcaCommand *command); /* begins or abandons one */
void job_rewind(const Process *process, uint32_t vertex, GBytes *blob);
double job_read_log(SimEngine *engine, uint32_t site, uint32_t number, uint32_t vertex,
                    OrcaOffsets *offsets);

/* pending.c */
void pending_init(SimEngine *engine);

/* Inspects each second from now on, for as long as that is needed. */
void pending_watch(SimEngine *engine);

/* Inspects the last second, and counts the pending tuples. */
uint64_t pending_close(SimEngine *engine);
