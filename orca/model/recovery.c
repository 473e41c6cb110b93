/* Reads how an application is to survive failures. */
#include "base/quantity.h"
#include "orca/model/attributes.h"
#include "orca/model/build.h"

/* The time-out is Flink's default. */
#define DEFAULT_INTERVAL_NS (10 * NS_PER_S)
#define DEFAULT_TIMEOUT_NS (600 * NS_PER_S)

/* By OrcaRecoveryKind. */
static const char *const recovery_names[] = {"restart", "terminate", "resume", NULL};

static gboolean read_choice(const OrcaNode *node, const char *name, const char *const *words,
                            uint32_t *choice, GError **error)
{
    const char *typed = orca_node_get(node, name);

    if (typed == NULL)
        return TRUE;
    for (*choice = 0; words[*choice] != NULL; ++*choice) {
        if (g_str_equal(words[*choice], typed))
            return TRUE;
    }
    return orca_node_unknown(node, name, name, typed, words, error);
}

static gboolean read_period(const OrcaNode *node, const char *name, int64_t *ns, GError **error)
{
    if (g_strcmp0(orca_node_get(node, name), "never") == 0) {
        *ns = NEVER_NS;
        return TRUE;
    }
    return orca_read_duration(node, name, ns, error) &&
           (*ns >= ORCA_MIN_CHECKPOINT_NS ||
            orca_node_blame(node, name, error, "`%s` is too short; use 1ms or more, or \"never\"",
                            name));
}

gboolean orca_graph_is_relocatable(const OrcaGraph *graph)
{
    for (uint32_t i = 0; i < graph->vertex_count; i++) {
        if (graph->vertices[i].imports != NULL || graph->vertices[i].exports != NULL)
            return FALSE;
    }
    return TRUE;
}

static gboolean read_site_settings(const OrcaNode *node, OrcaGraph *graph, GError **error)
{
    static const char *const backups[] = {"none", "lease", "available", "pair", NULL};
    uint32_t backup = ORCA_BACKUP_NONE;

    if (!orca_read_priority(node, &graph->priority, error) ||
        !read_choice(node, "backup", backups, &backup, error) ||
        !orca_read_flag(node, "offload", &graph->offloads, error))
        return FALSE;
    graph->ranked = orca_node_get(node, "priority") != NULL;
    graph->backup = graph->recovery.kind != ORCA_RECOVERY_TERMINATE ? backup : ORCA_BACKUP_NONE;
    return (graph->backup == ORCA_BACKUP_NONE && !graph->offloads) ||
           orca_graph_is_relocatable(graph) ||
           orca_node_error(
               node, error,
               "'%s' imports or exports streams, so it cannot run at another site; remove `backup` "
               "and `offload`",
               graph->application);
}

gboolean build_read_recovery(Build *build, GError **error)
{
    static const char *const rescale_names[] = {"handover", "next-checkpoint", "last-checkpoint",
                                                NULL};
    static const char *const for_resume[] = {"checkpoint", "checkpoint-timeout", "rescale-from",
                                             "commit", "pairs"};
    const OrcaNode *node = build->application;
    OrcaRecovery *recovery = &build->graph->recovery;
    uint32_t kind = ORCA_RECOVERY_RESTART;
    uint32_t rescale_from = ORCA_RESCALE_FROM_HANDOVER;

    *recovery =
        (OrcaRecovery){.interval_ns = DEFAULT_INTERVAL_NS, .timeout_ns = DEFAULT_TIMEOUT_NS};
    if (!read_choice(node, "recovery", recovery_names, &kind, error))
        return FALSE;
    recovery->kind = (OrcaRecoveryKind)kind;

    for (size_t i = 0; kind != ORCA_RECOVERY_RESUME && i < G_N_ELEMENTS(for_resume); i++) {
        /* Overriding `recovery` alone, to compare its values, must not be refused. */
        const OrcaAttribute *stated = orca_node_find(node, "recovery");

        if (stated == NULL && orca_node_get(node, for_resume[i]) != NULL)
            return orca_node_blame(node, for_resume[i], error,
                                   "`%s` is for a job that resumes; add recovery=\"resume\"",
                                   for_resume[i]);
    }
    if (!read_period(node, "checkpoint", &recovery->interval_ns, error) ||
        !read_period(node, "checkpoint-timeout", &recovery->timeout_ns, error) ||
        !read_choice(node, "rescale-from", rescale_names, &rescale_from, error) ||
        !orca_read_either(node, "commit", "checkpoint", "at-once", &recovery->writes_at_once,
                          error) ||
        !orca_read_flag(node, "pairs", &recovery->pairs, error))
        return FALSE;
    recovery->rescale_from = (OrcaRescaleFrom)rescale_from;
    return read_site_settings(node, build->graph, error);
}
