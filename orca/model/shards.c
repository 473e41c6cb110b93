/* Assigns shards to replicas as Kafka's sticky assignor does: as few as possible move. */
#include "orca/model/shards.h"

uint32_t orca_shards_find(const OrcaGraph *graph, uint32_t unit, uint32_t count)
{
    const OrcaUnit *spec = &graph->units[unit];

    for (uint32_t i = 0; i < spec->vertex_count; i++) {
        const OrcaVertex *vertex = &graph->vertices[spec->vertices[i]];

        if (count > 0 && orca_shard_count(vertex) == count)
            return vertex->first_shard;
    }
    return ORCA_NO_INDEX;
}

/* Turns what each replica has into what it is to have. Where shards do not divide evenly, the
 * replicas that already have more keep one more. */
static void find_quotas(uint32_t *quotas, uint32_t count, const uint32_t *replicas,
                        uint32_t replica_count)
{
    uint32_t each = count / replica_count;
    uint32_t extra = count % replica_count;

    for (uint32_t i = 0; i < replica_count; i++) {
        gboolean keeps_more = extra > 0 && quotas[replicas[i]] > each;

        quotas[replicas[i]] = each + (keeps_more ? 1 : 0);
        extra -= keeps_more ? 1 : 0;
    }
    for (uint32_t i = 0; extra > 0; i++) {
        if (quotas[replicas[i]] == each) {
            quotas[replicas[i]]++;
            extra--;
        }
    }
}

void orca_shards_balance(const OrcaShard *shards, uint32_t count, const uint32_t *replicas,
                         uint32_t replica_count, uint32_t *owners)
{
    g_autofree uint32_t *quotas = g_new0(uint32_t, replicas[replica_count - 1] + 1);
    gboolean any_owned = FALSE;

    for (uint32_t i = 0; i < count; i++) {
        owners[i] = replicas[orca_owner(i, count, replica_count)];
        if (shards[i].owner != ORCA_NO_INDEX) {
            quotas[shards[i].owner]++;
            any_owned = TRUE;
        }
    }
    if (!any_owned)
        return;

    find_quotas(quotas, count, replicas, replica_count);
    for (uint32_t i = 0; i < count; i++) {
        gboolean stays = shards[i].owner != ORCA_NO_INDEX && quotas[shards[i].owner] > 0;

        owners[i] = stays ? shards[i].owner : ORCA_NO_INDEX;
        if (stays)
            quotas[owners[i]]--;
    }
    for (uint32_t i = 0, next = 0; i < count; i++) {
        if (owners[i] != ORCA_NO_INDEX)
            continue;
        while (quotas[replicas[next]] == 0)
            next++;
        owners[i] = replicas[next];
        quotas[owners[i]]--;
    }
}
