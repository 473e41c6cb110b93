/* Tells whether a platform has what an application asks of it. */
#include "base/each.h"
#include "base/error.h"
#include "orca/model/setup.h"

gboolean orca_platform_admits(const OrcaPlatform *platform, const OrcaGraph *graph, GError **error)
{
    const OrcaRecovery *recovery = &graph->recovery;
    gboolean rebalances = orca_platform_rebalances(platform);

    FOR_EACH_IN (const OrcaUnit, unit, graph->units, graph->unit_count) {
        const OrcaVertex *first = &graph->vertices[unit->vertices[0]];

        if (unit->min_parallelism == 0 && !rebalances)
            return spyhop_bad_input(error,
                                    "%s:%ld: '%s' has min-parallelism=\"0\", but this platform "
                                    "cannot scale to zero; state <platform pause=\"moved\"> or "
                                    "\"group\"",
                                    first->file, first->line, first->name);
    }
    if (!rebalances || recovery->kind != ORCA_RECOVERY_RESUME ||
        (!recovery->pairs && recovery->rescale_from == ORCA_RESCALE_FROM_HANDOVER))
        return TRUE;
    return spyhop_bad_input(error,
                            "%s:%ld: application '%s' %s, which needs a platform that restarts "
                            "replicas; remove that, or state <platform pause=\"operator\"> or "
                            "\"job\"",
                            graph->vertices[0].file, graph->vertices[0].line, graph->application,
                            recovery->pairs ? "has standbys" : "rescales from a checkpoint");
}
