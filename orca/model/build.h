/* A graph while it is being built, and the passes that build it. Private to orca/model. */
#pragma once

#include "base/each.h"
#include "orca/model/catalog.h"

enum {
    MAX_OPERATORS = 250000, /* composite instances count too */
    MAX_EDGES = 2000000,
    MAX_PORTS = 1024,
    MAX_REPLICAS = 65536,
    MAX_COMPOSITE_DEPTH = 32,
};

/* The inside of the application, or of one instance of a composite. */
typedef struct Scope {
    const struct Scope *parent; /* NULL for the application */
    const OrcaNode *body;       /* the definition */
    OrcaNode *instance;         /* with params filled in; NULL for the application */
    char *prefix;               /* "" or "outer.inner." */
    uint32_t composite;
    uint32_t depth;
    GHashTable *params; /* name to value */
    char **port_names;  /* of its inputs; these three are NULL for the application */
    char **inputs;      /* by port, what feeds it in the parent */
    char **outputs;     /* by port, what feeds it inside */
} Scope;

typedef struct BuildOperator BuildOperator;

typedef struct {
    BuildOperator *from;
    uint32_t from_port;
    uint32_t to_port;
} BuildInput;

/* How many replicas an operator states; 0 where it does not. */
typedef struct {
    uint32_t start;
    uint32_t min;
    uint32_t max;
    gboolean to_zero; /* min-parallelism="0" */
} BuildReplicas;

struct BuildOperator {
    OrcaNode *node; /* with params filled in and <set> applied */
    char *path;
    const Scope *scope;
    GArray *inputs; /* of BuildInput */
    uint32_t input_ports;
    uint32_t used_outputs; /* one more than the highest port that is read */
    uint32_t vertex;
    gboolean unfused;              /* by the submission */
    const OrcaTraceSummary *trace; /* the trace that its tuples come from, or NULL */
    BuildReplicas replicas;
    uint32_t request_millicores;
    gboolean threaded; /* its input has a queue and a thread of its own within the PE */
    double cost_ns;    /* the declared mean */
    double busy_ns;    /* the same, with the wait */
};

typedef struct {
    const OrcaCatalog *catalog;
    const OrcaSubmission *submission;
    OrcaGraph *graph;
    OrcaNode *application; /* its attributes, pools and sets, with params filled in */
    GPtrArray *scopes;     /* of Scope; the application's is the first */
    GPtrArray *operators;  /* of BuildOperator; after wiring, in the order of the vertices */
    GHashTable *by_path;   /* to BuildOperator */
    GHashTable *instances; /* path to Scope */
    size_t expanded_bytes;
} Build;

static inline BuildOperator *build_operator(const Build *build, uint32_t index)
{
    return build->operators->pdata[index];
}

/* substitute.c: a scope's params, and copies of nodes with each ${name} filled in. */
gboolean build_bind_params(Build *build, Scope *scope, const char *const *given, GError **error);
OrcaNode *build_fill_in(Build *build, const Scope *scope, const OrcaNode *node, GError **error);

/* The passes, in order. */
gboolean build_expand(Build *build, GError **error);
gboolean build_apply_sets(Build *build, GError **error);
gboolean build_wire(Build *build, GError **error);
gboolean build_read_vertex(Build *build, BuildOperator *op, GError **error);
void build_estimate_loads(Build *build);
gboolean build_fuse(Build *build, GError **error);
gboolean build_read_units(Build *build, GError **error);
gboolean build_read_recovery(Build *build, GError **error);

/* Whether it states a built-in attribute, rather than a param of its kind that has this name. */
gboolean build_states(const Build *build, const BuildOperator *op, const char *attribute);

/* Parts of build_read_vertex(), in order. */
gboolean build_read_feed(Build *build, BuildOperator *op, GError **error);
gboolean build_read_stream_end(Build *build, BuildOperator *op, GError **error);
gboolean build_read_ports(Build *build, BuildOperator *op, GError **error);
gboolean build_read_costs(Build *build, BuildOperator *op, GError **error);

/* Refuses `typed`, suggesting an operator or an instance as it is called after `prefix`. */
gboolean build_no_operator(const Build *build, const OrcaNode *node, const char *attribute,
                           const char *prefix, const char *typed, GError **error);

/* "Functor" for "spl.relational::Functor". */
const char *build_short_type(const char *type);
