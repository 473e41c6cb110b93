/* Finds a policy by its name or its file, and checks the params that it is given. */
#pragma once

#include <orca/policy.h>

#include "orca/model/setup.h"

typedef struct {
    const OrcaPolicy *policy; /* name, summary and declared params, with their defaults */
    OrcaParams *params;       /* NULL until policy_bind() */
    GPtrArray *files; /* paths that a run hashes: the policy's, its modules', its file params' */
    guint module_count;

    const char *interpreter; /* what it runs on, such as "CPython 3.11.2"; NULL for a library */

    /* Private to the loaders. */
    OrcaPolicy table;
    void *data;
    GDestroyNotify free_data;
} Policy;

/* `name` is a shipped policy's, or a path. Errors are SPYHOP_ERROR_INPUT and read "cause; fix". */
Policy *policy_load(const char *name, GError **error);
void policy_free(Policy *policy);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Policy, policy_free)

/* Checks `given`, a list of "name=value" or NULL, against what the policy declares and against its
 * own check(). A relative file param is looked for in `folder`, if not NULL, and then here. */
gboolean policy_bind(Policy *policy, const char *const *given, const char *folder, GError **error);

/* Checks each <param> that the policy declares by itself, so that an error has its own line. */
gboolean policy_check_param_nodes(const Policy *policy, const OrcaNode *orchestrator,
                                  GError **error);

/* Loads and binds the policy of an <orchestrator>; errors begin with its file and line. */
Policy *policy_open(const OrcaOrchestratorSpec *spec, GError **error);

/* Registers a policy that has no file: this process then finds `table`, borrowed, by its name. */
void policy_offer(const OrcaPolicy *table);
gboolean policy_is_offered(const char *name);

/* The names of the shipped policies, sorted. Free with g_strfreev(). */
char **policy_shipped(void);

/* One way to write a policy. `load` fills in `table`, and may set `data` and add to `files`. */
typedef struct {
    const char *extension;
    gboolean (*load)(Policy *policy, const char *path, GError **error);
} PolicyLoader;
