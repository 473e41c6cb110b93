/* A graph while it is being built, and the stages that build it. Private to orca/model. */
#pragma once

#include "orca/model/catalog.h"

enum {
    MOST_OPERATORS = 250000, /* composite instances count too */
    MOST_EDGES = 2000000,
    MOST_PORTS = 1024,
    MOST_REPLICAS = 65536,
    DEEPEST_COMPOSITE = 32,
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

typedef struct DraftOperator DraftOperator;

typedef struct {
    DraftOperator *from;
    uint32_t from_port;
    uint32_t to_port;
} DraftInput;

/* How many replicas an operator states; 0 where it does not. */
typedef struct {
    uint32_t start;
    uint32_t min;
    uint32_t max;
} DraftReplicas;

struct DraftOperator {
    OrcaNode *node; /* with params filled in and <set> applied */
    char *path;
    const Scope *scope;
    GArray *inputs; /* of DraftInput */
    uint32_t input_ports;
    uint32_t used_outputs; /* one more than the highest port that is read */
    uint32_t vertex;
    gboolean unfused;             /* by the submission */
    const OrcaTraceFacts *origin; /* the trace that its tuples come from, or NULL */
    DraftReplicas replicas;
    gboolean threaded;
    double cost_ns; /* the declared mean */
    double busy_ns; /* the same, with the wait */
};

typedef struct {
    const OrcaCatalog *catalog;
    const OrcaSubmission *submission;
    OrcaGraph *graph;
    OrcaNode *application; /* its attributes, pools and sets, with params filled in */
    GPtrArray *scopes;     /* of Scope; the application's is the first */
    GPtrArray *operators;  /* of DraftOperator; after wiring, in the order of the vertices */
    GHashTable *by_path;   /* to DraftOperator */
    GHashTable *instances; /* path to Scope */
    size_t expanded_bytes;
} Draft;

static inline DraftOperator *draft_operator(const Draft *draft, uint32_t index)
{
    return draft->operators->pdata[index];
}

/* substitute.c: a scope's params, and copies of nodes with each ${name} filled in. */
gboolean draft_bind_params(Draft *draft, Scope *scope, const char *const *given, GError **error);
OrcaNode *draft_fill_in(Draft *draft, const Scope *scope, const OrcaNode *node, GError **error);

/* The stages, in order. */
gboolean draft_expand(Draft *draft, GError **error);
gboolean draft_apply_sets(Draft *draft, GError **error);
gboolean draft_wire(Draft *draft, GError **error);
gboolean draft_read_vertex(Draft *draft, DraftOperator *op, GError **error);
void draft_estimate_loads(Draft *draft);
gboolean draft_fuse(Draft *draft, GError **error);
gboolean draft_read_units(Draft *draft, GError **error);
gboolean draft_read_recovery(Draft *draft, GError **error);

/* Parts of draft_read_vertex(), in order. */
gboolean draft_read_feed(Draft *draft, DraftOperator *op, GError **error);
gboolean draft_read_stream_end(Draft *draft, DraftOperator *op, GError **error);
gboolean draft_read_ports(Draft *draft, DraftOperator *op, GError **error);
gboolean draft_read_costs(Draft *draft, DraftOperator *op, GError **error);

/* Refuses `typed`, suggesting an operator or an instance as it is called after `prefix`. */
gboolean draft_no_operator(const Draft *draft, const OrcaNode *node, const char *attribute,
                           const char *prefix, const char *typed, GError **error);

/* "Functor" for "spl.relational::Functor". */
const char *draft_short_type(const char *type);
