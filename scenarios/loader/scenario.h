/* Reads a scenario, with all that it includes and refers to. docs/scenarios.md has the format. */
#pragma once

#include "orca/model/setup.h"

/* Gives the NULL-terminated operator kinds of the plugin at `path` or, for NULL, the shipped ones.
 * They must outlive the scenario. */
typedef const OrcaOperatorKind *const *(*ScenarioKindFinder)(const char *path, void *data,
                                                             GError **error);

/* Changes the <scenario> once its files are merged, and before the other options apply. */
typedef struct {
    void (*apply)(OrcaNode *root, void *data);
    void *data;
} ScenarioAmendment;

/* Sees the whole <scenario> before any of its code is loaded, and may refuse it. */
typedef struct {
    gboolean (*check)(const OrcaNode *root, void *data, GError **error);
    void *data;
} ScenarioApproval;

/* The command line's part, as typed. Lists end with NULL, and anything but `find_kinds` may be
 * NULL. Paths are relative to the current folder. */
typedef struct {
    const char *seed;
    const char *duration;
    const char *policy;        /* replaces the first orchestrator's policy and params */
    const char *const *params; /* "KEY=VALUE", for that orchestrator */
    const char *const *traces; /* "NAME=FILE" */
    const char *const *sets;   /* "NAME.ATTRIBUTE=VALUE" */
    const char *calibration;
    ScenarioKindFinder find_kinds;
    void *data;
    const ScenarioAmendment *amendment;
    const ScenarioApproval *approval;
} ScenarioOptions;

/* Its texts, but for `after`, are the node's. */
typedef struct {
    const char *summary; /* one of these two, `metric`, `signal` and `invariant` is not NULL */
    const char *sql;
    const char *name; /* or NULL */
    double min;       /* -INFINITY if not given */
    double max;       /* INFINITY if not given */
    const OrcaNode *node;
    const char *metric;
    const char *signal; /* a query that gives times and values */
    const char *invariant;
    char **after;      /* the faults, events or actions that `within_ns` counts from; or NULL */
    int64_t within_ns; /* -1 if not given */
} ScenarioExpectation;

/* Its texts are interned. */
typedef struct {
    const char *role; /* scenario, include, application, trace, failures, plugin, param, ... */
    const char *name; /* of the trace or param; else the file's base name */
    const char *path; /* absolute; "" for a generated trace */
    const char *hash; /* SHA-256 */
} ScenarioFile;

typedef struct {
    OrcaSetup *setup;
    char *folder;         /* absolute: where a policy's relative file params are found */
    char *resolved;       /* XML with every include, application file and option merged in */
    OrcaNode *root;       /* the same as a tree */
    GHashTable *traces;   /* name to Trace */
    GPtrArray *graphs;    /* of OrcaGraph: each application whose params all have defaults */
    GArray *expectations; /* of ScenarioExpectation */
    GArray *files;        /* of ScenarioFile; a policy and its file params are not among them */
    GPtrArray *ideal;     /* of text: costs that were not given, such as "latency" */
    GPtrArray *warnings;  /* of text: repairs to traces, and the like */
} Scenario;

Scenario *scenario_load(const char *path, const ScenarioOptions *options, GError **error);

/* From text, such as another scenario's `resolved`. Errors name `path`, and relative
 * paths start from its folder; it need not exist. */
Scenario *scenario_load_text(const char *xml, const char *path, const ScenarioOptions *options,
                             GError **error);

/* To show a scenario, a descriptor or a lone application rather than to run it. Only `root`,
 * `graphs`, `warnings` and the setup's applications and catalog are filled in. */
Scenario *scenario_load_graphs(const char *path, const ScenarioOptions *options, GError **error);
void scenario_free(Scenario *scenario);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scenario, scenario_free)

/* Reads one application: our XML, ADL or a Flink plan. A relative `path` starts from the
 * scenario's folder. The caller owns the result. */
OrcaNode *scenario_load_application(const Scenario *scenario, const char *path, GError **error);

/* A tree as an XML document, such as a changed copy of `root`. Free it with g_free(). */
char *scenario_format(const OrcaNode *root);
