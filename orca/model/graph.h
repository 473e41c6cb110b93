/* An application made ready to run: composites expanded, parameters filled in, operators fused.
 *
 * Building is a pure function of a catalog and a submission, so every process of a run builds the
 * same graph and messages can name its parts by index. A graph never changes once built. */
#pragma once

#include <orca/operator.h>

#include "base/distribution.h"
#include "orca/model/node.h"
#include "orca/model/params.h"

#define ORCA_NO_INDEX UINT32_MAX

typedef struct {
    uint32_t count;
    OrcaField *fields; /* ends with one whose name is NULL */
} OrcaSchema;

/* One instance of a composite. */
typedef struct {
    char *name; /* its path: "outer.inner" */
    char *type;
    uint32_t parent; /* or ORCA_NO_INDEX */
} OrcaComposite;

/* The log that feeds an operator of ORCA_ROLE_SOURCE. */
typedef struct {
    char *trace; /* or NULL for `rate_per_s` */
    double rate_per_s;
    gboolean even;    /* arrivals="even": equally spaced, rather than Poisson */
    gboolean counted; /* it ends after `count` tuples */
    uint64_t count;
    Keys keys;
    uint32_t partitions;  /* as stated, else the stated max-parallelism, else the parallelism */
    gboolean partitioned; /* `partitions` was stated */
    int64_t retention_ns; /* NEVER_NS if not stated */
    gboolean drops;       /* overflow="drop" */
    gboolean by_key;      /* partition-by="key": keys_group() finds a tuple's partition */
    int64_t commit_ns;    /* between commits of its offsets; negative if it is not stated */
    uint32_t tuple_bytes;
    uint32_t column_count; /* an event log's columns are the first fields of the source's input */
    uint32_t cost_field;   /* the int field that takes a row's `cost_ns`; or ORCA_NO_INDEX */
} OrcaFeed;

/* What an Export offers, or an Import asks for. */
typedef struct {
    char *stream_id;    /* or NULL */
    char *application;  /* Import: only from this application; or NULL */
    char **properties;  /* Export: "name=value" */
    char *subscription; /* Import: an expression over properties; or NULL */
    double rate_per_s;  /* Import: what is expected, for placement */
    gboolean drops;     /* Import: overflow="drop" sheds rather than hold the exporter back */
} OrcaStreamEnd;

/* What the calibration of an operator was fitted on. A maximum of 0 means that it is not known. */
typedef struct {
    double min_rate_per_s; /* input of all replicas together */
    double max_rate_per_s;
    uint32_t min_parallelism;
    uint32_t max_parallelism;
} OrcaCalibrated;

/* One operator. */
typedef struct {
    char *name; /* its path: "outer.inner.op3" */
    char *type; /* its kind's name, or the original type of an imported operator */
    const OrcaOperatorKind *kind;
    OrcaParams *params;
    const char *file;
    long line;

    uint32_t composite; /* the innermost, or ORCA_NO_INDEX */
    uint32_t unit;
    uint32_t lane; /* the thread of its PE that runs it: 0, or one per threaded port */

    uint32_t input_count; /* ports; a source's log is its port 0 */
    uint32_t output_count;
    OrcaSchema *inputs;
    OrcaSchema *outputs;
    uint32_t edge_count; /* that leave it */
    uint32_t first_edge;

    /* Per tuple in. These three have the calibration applied; the next three have not. */
    Distribution cost;
    Distribution wait;
    double selectivity;
    double declared_selectivity;
    double load_cores; /* of all replicas together, from declared costs and mean rates */
    double rate_per_s; /* its mean input, from mean rates and declared selectivities */
    double contention; /* its cost is 1 + contention * (parallelism - 1) times as high */
    uint32_t service;  /* or ORCA_NO_INDEX; `wait` is then spent at one of the service's servers */

    /* If not ORCA_NO_INDEX, a tuple costs this numeric field of its own times `cost_field_ns`, and
     * `cost` is only the mean of that. */
    uint32_t cost_field;
    double cost_field_ns;

    gboolean modelled;    /* it stands in for an imported operator that we cannot execute */
    gboolean states_cost; /* or a wait, before any calibration */
    OrcaCalibrated calibrated;

    uint32_t queue; /* per replica, shared among its senders */
    gboolean keyed;
    char *key_field;     /* the input field whose hash becomes the key; NULL keeps the tuple's */
    uint32_t key_groups; /* keys_group() finds a key's */

    uint32_t first_shard; /* where its key groups or partitions begin among those of its unit */

    double state_bytes; /* of all replicas together: what a restart has to restore */

    OrcaFeed *feed;         /* or NULL */
    OrcaStreamEnd *imports; /* or NULL; its one input port is fed by other jobs */
    OrcaStreamEnd *exports; /* or NULL; its one output port feeds other jobs */
} OrcaVertex;

typedef struct {
    uint32_t from;
    uint32_t from_port;
    uint32_t to;
    uint32_t to_port;
    gboolean direct; /* a call within one lane; any other edge has a queue */
} OrcaEdge;

typedef struct {
    char *name;
    char **hosts;  /* any of these names; NULL for any */
    char **tags;   /* all of these; NULL for any */
    uint32_t size; /* the most hosts that it uses; 0 for no bound */
    gboolean exclusive;
} OrcaPool;

/* Operators that are fused. Each replica of a unit is one PE. */
typedef struct {
    char *name; /* the `pe` attribute, else its first operator's name */
    uint32_t vertex_count;
    uint32_t *vertices; /* ascending */
    uint32_t lane_count;

    uint32_t parallelism; /* at submission */
    uint32_t min_parallelism;
    uint32_t max_parallelism; /* never above its key groups or partitions */

    uint32_t shard_count; /* the key groups and partitions of all of its operators */

    uint32_t request_millicores; /* that each replica reserves; 0 if it is not stated */
    uint32_t slot_sharing_group; /* an index into the graph's */
    uint32_t pool;               /* always one: pool 0 is the default, of all hosts */
    char *host;                  /* or NULL */
    uint32_t colocation_group;   /* shared by units that must share a host; or ORCA_NO_INDEX */
    char **exlocate;             /* no two PEs with a label in common share a host; or NULL */
    gboolean isolate;            /* each of its PEs has a host to itself */
} OrcaUnit;

typedef enum {
    ORCA_RECOVERY_RESTART,   /* a PE that fails comes back empty */
    ORCA_RECOVERY_TERMINATE, /* the job is given up */
    ORCA_RECOVERY_RESUME,    /* the job goes back to its last checkpoint, and replays */
} OrcaRecoveryKind;

typedef enum {
    ORCA_RESCALE_FROM_HANDOVER,
    ORCA_RESCALE_FROM_NEXT_CHECKPOINT,
    ORCA_RESCALE_FROM_LAST_CHECKPOINT,
} OrcaRescaleFrom;

#define ORCA_MIN_CHECKPOINT_NS 1000000

/* Only a job that resumes uses the members after `kind`. */
typedef struct {
    OrcaRecoveryKind kind;
    int64_t interval_ns; /* between checkpoints; this and the next may be NEVER_NS */
    int64_t timeout_ns;
    OrcaRescaleFrom rescale_from;
    gboolean writes_at_once; /* commit="at-once": sinks do not wait for a checkpoint */
    gboolean pairs;          /* each PE has an idle standby on another host */
} OrcaRecovery;

/* What another site does when this one is lost, or seems to be. */
typedef enum {
    ORCA_BACKUP_NONE,
    ORCA_BACKUP_LEASE,     /* it takes over, and the job stops here first */
    ORCA_BACKUP_AVAILABLE, /* it takes over, and the job may run at both */
    ORCA_BACKUP_PAIR,      /* it runs the job all the time */
} OrcaBackup;

typedef struct {
    char *application;
    char
        *alias; /* its name in the file that it was imported from, which Imports may use; or NULL */
    uint32_t vertex_count;
    OrcaVertex *vertices; /* producers before consumers, else as declared */
    GHashTable *by_name;  /* to OrcaVertex, for orca_graph_find() */
    uint32_t edge_count;
    OrcaEdge *edges; /* ordered by `from`, then by `from_port` */
    uint32_t composite_count;
    OrcaComposite *composites;
    uint32_t unit_count;
    OrcaUnit *units;
    uint32_t pool_count;
    OrcaPool *pools;
    GPtrArray *slot_sharing_groups; /* their names */
    OrcaRecovery recovery;

    gboolean ranked; /* it states a priority */
    int32_t priority;
    OrcaBackup backup;
    gboolean offloads; /* to another site, when its own has no room */
} OrcaGraph;

/* How an application is to be submitted. Lists end with NULL and may be NULL. */
typedef struct {
    const OrcaNode *application;
    const char *const *params; /* "name=value", for the application's ${name} */
    const char *const *fusion; /* "operator=pe": overrides the `pe` attribute; "" unfuses */
    gboolean exclusive;        /* every pool becomes exclusive */
    uint32_t exclusive_size;   /* hosts for a pool that states no size; 0 for as few as will do */
} OrcaSubmission;

/* What applications refer to: operator kinds, composite types, traces and the calibration. */
typedef struct OrcaCatalog OrcaCatalog;

OrcaGraph *orca_graph_build(const OrcaCatalog *catalog, const OrcaSubmission *submission,
                            GError **error);
OrcaGraph *orca_graph_ref(OrcaGraph *graph);
void orca_graph_unref(OrcaGraph *graph);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OrcaGraph, orca_graph_unref)

/* By path; ORCA_NO_INDEX if there is none. */
uint32_t orca_graph_find(const OrcaGraph *graph, const char *name);

/* Tuples out of one port per tuple in. Output is taken to be spread evenly, except by a Split that
 * copies, or that is a switch. */
double orca_port_gain(const OrcaVertex *vertex, uint32_t port, uint32_t switched_to);

/* `input_per_s` is by vertex. Given the rates of those with a `feed`, this sets the others': an
 * Import gets the rate that it expects, and the rest what their producers send, at calibrated
 * selectivities. `switches` is by vertex too, or NULL if all are at port 0. */
void orca_graph_propagate_rates(const OrcaGraph *graph, const uint32_t *switches,
                                double *input_per_s);

/* Whether it could run at another site: it neither imports nor exports. */
gboolean orca_graph_is_relocatable(const OrcaGraph *graph);

/* The built-in attributes of <operator>, from index 0; NULL past the last. */
const char *orca_operator_attribute(size_t index);

/* Whether the stream is the one asked for, and has every field that the importer declares. */
gboolean orca_streams_match(const OrcaGraph *exporter, uint32_t export_vertex,
                            const OrcaGraph *importer, uint32_t import_vertex);

/* Whether neither the scenario nor the calibration says what it costs. */
static inline gboolean orca_vertex_is_free(const OrcaVertex *vertex)
{
    return vertex->cost.kind == DISTRIBUTION_NONE && vertex->wait.kind == DISTRIBUTION_NONE;
}

/* A shard is a partition of a source, or a key group of an operator that is fed by key. */
static inline uint32_t orca_shard_count(const OrcaVertex *vertex)
{
    return vertex->feed != NULL ? vertex->feed->partitions : vertex->keyed ? vertex->key_groups : 0;
}

/* The replica that owns a shard when all start together. Each owns one unbroken range of them. */
static inline uint32_t orca_owner(uint32_t shard, uint32_t shard_count, uint32_t parallelism)
{
    return (uint32_t)((uint64_t)shard * parallelism / shard_count);
}
