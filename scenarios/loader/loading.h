/* A scenario while it is being loaded, and the stages that load it. Private to the loader. */
#pragma once

#include "orca/model/attributes.h"
#include "orca/model/catalog.h"
#include "scenarios/loader/scenario.h"

#define LOADING_DEFAULT_POLL_S 15

typedef struct {
    Scenario *scenario;
    const ScenarioOptions *options;
    GPtrArray *open_files; /* the chain of includes being read, as absolute paths */
    gboolean graphs_only;  /* to show the graph of a file, which need not be ready to run */
    guint files_read;
    gsize bytes_read;
    GHashTable *hosts;   /* the name of each to the number of its site */
    GPtrArray *failures; /* of FailureTrace, in the order of their elements */
    GPtrArray *failure_nodes;
} Loading;

/* files.c */

/* The path that an attribute names, from the file that set it. Free it with g_free(). */
char *loading_path(const OrcaNode *node, const char *attribute, const char *name);
char *loading_absolute_path(const OrcaNode *node, const char *attribute, const char *name);

/* Reads a file and notes that the scenario depends on it. An error names `user`, the element that
 * refers to it. */
char *loading_read_text(Loading *loading, const char *path, const char *role, const OrcaNode *user,
                        const char *attribute, GError **error);
gboolean loading_hash_file(Loading *loading, const char *path, const char *role,
                           const OrcaNode *user, GError **error);
void loading_note_file(Loading *loading, const char *role, const char *name, const char *path,
                       const char *hash);
void loading_warn(Loading *loading, const OrcaNode *node, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* Makes every path under `node` absolute, and reads each empirical(file) into samples(...). */
gboolean loading_resolve_paths(Loading *loading, OrcaNode *node, GError **error);

/* assemble.c: merges includes, application files and calibration files into `node`. */
gboolean loading_assemble(Loading *loading, OrcaNode *node, GError **error);

/* Our XML, or an application from ADL or a Flink plan, told apart by the content. */
OrcaNode *loading_parse(const char *text, const char *path, GError **error);

/* Errors in a copied attribute still name the place where it was written. */
void loading_copy_attributes(OrcaNode *to, const OrcaNode *from, gboolean replaces);

/* Does nothing if it has a name. */
void loading_name_after_file(OrcaNode *node, const char *file);

/* overrides.c: applies the command line to the tree. */
gboolean loading_apply_options(Loading *loading, GError **error);

/* Whether an operator or an instance has this path, as far as can be told without params. */
gboolean loading_has_operator(const OrcaNode *root, const OrcaNode *application, const char *path);

/* These read the finished tree, in this order. */
gboolean loading_read_kinds(Loading *loading, GError **error);
gboolean loading_read_catalog(Loading *loading, GError **error);
gboolean loading_bind_manifests(Loading *loading, GError **error);
gboolean loading_read_agreements(Loading *loading, GError **error);
gboolean loading_read_site(Loading *loading, GError **error);
gboolean loading_read_applications(Loading *loading, GError **error);
gboolean loading_read_orchestrators(Loading *loading, GError **error);
gboolean loading_check_inventory(Loading *loading, GError **error);
gboolean loading_open_failures(Loading *loading, GError **error);
gboolean loading_read_times(Loading *loading, GError **error);
gboolean loading_read_faults(Loading *loading, GError **error);
gboolean loading_read_expectations(Loading *loading, GError **error);

/* Shared by those. */
const char **loading_trace_options(const OrcaNode *node); /* free the list with g_free() */
const char **loading_host_names(const Loading *loading);  /* of all sites; free it likewise */
GPtrArray *loading_child_names(const OrcaNode *parent, const char *element); /* borrows them */
gboolean loading_check_unique(GHashTable *seen, const OrcaNode *node, GError **error);
gboolean loading_check_host(const Loading *loading, const OrcaNode *node, const char *attribute,
                            const char *host, GError **error);

static inline OrcaSiteSpec *loading_site(const Loading *loading, uint32_t site)
{
    return &g_array_index(loading->scenario->setup->sites, OrcaSiteSpec, site);
}

/* faults.c */
OrcaFaultSpec *loading_add_fault(Loading *loading, OrcaFaultKind kind, const OrcaNode *node);

/* site_faults.c. The first finds a fault's site. The second adds the faults that the last one
 * brings with it, and may move the list. */
gboolean loading_place_fault(const Loading *loading, OrcaFaultSpec *fault, GError **error);
gboolean loading_imply_faults(Loading *loading, GError **error);

/* sites.c */
void loading_flatten_sites(OrcaNode *root);
gboolean loading_find_site(const Loading *loading, const OrcaNode *node, const char *attribute,
                           const char *name, uint32_t *site, GError **error);

/* ORCA_NO_INDEX for an element that is for all sites of several. */
uint32_t loading_site_of(const Loading *loading, const OrcaNode *node);

/* lifetime.c */
Scenario *scenario_new(void);
OrcaSiteSpec *scenario_add_site(Scenario *scenario, const char *name);
