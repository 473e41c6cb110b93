/* Assigns replicas to a region's stages: the share that each takes, and the limits that they
 * share. */
#include "sim/flow/replicas.h"

#include <math.h>

#include "orca/pe/tuple_format.h"
#include "sim/flow/due_times.h"
#include "sim/flow/engine.h"
#include "sim/flow/keys.h"
#include "sim/flow/queues.h"
#include "sim/flow/rebalance.h"
#include "sim/flow/windows.h"

static void find_shares(FlowVertex *vertex, uint32_t parallelism)
{
    uint32_t groups = vertex->spec->key_groups;

    for (uint32_t replica = 0; replica < vertex->queues->len; replica++)
        flow_queue(vertex, replica)->share =
            vertex->spec->keyed || replica >= parallelism ? 0 : 1.0 / parallelism;
    if (!vertex->spec->keyed)
        return;

    for (uint32_t group = 0; group < groups; group++)
        flow_queue(vertex, orca_owner(group, groups, parallelism))->share +=
            vertex->group_shares[group];
}

/* After a rescale, queued tuples follow their key groups, or are dealt out evenly. */
static void distribute(FlowVertex *vertex)
{
    uint32_t parallelism = vertex->unit->parallelism;
    uint32_t groups = vertex->spec->keyed ? vertex->spec->key_groups : 0;
    g_autofree double *levels = g_new0(double, vertex->queues->len);
    double rest = 0;

    find_shares(vertex, vertex->filled_parallelism);
    if (groups == 0 || parallelism == 1)
        flow_marks_concatenate(vertex->stages);
    FOR_EACH_VALUE (FlowQueue, queue, vertex->queues)
        rest += groups == 0 || queue->share == 0 ? queue->level : 0;
    for (uint32_t group = 0; group < groups; group++) {
        const FlowQueue *from =
            flow_queue(vertex, orca_owner(group, groups, vertex->filled_parallelism));

        if (from->share > 0)
            levels[orca_owner(group, groups, parallelism)] +=
                from->level * vertex->group_shares[group] / from->share;
    }
    for (uint32_t replica = 0; replica < vertex->queues->len; replica++)
        flow_queue(vertex, replica)->level =
            replica < parallelism ? levels[replica] + rest / parallelism : 0;
}

static void add_worker(FlowStage *stage, FlowPe *pe, double share, double *level)
{
    FlowWorker worker = {.pe = pe, .lane = &pe->lanes[stage->head->spec->lane], .share = share};

    worker.level = level;
    g_array_append_val(stage->workers, worker);
}

static void share_input(FlowVertex *head)
{
    uint32_t parallelism = head->unit->parallelism;

    ORCA_CHECK(!head->spec->keyed || head->group_shares != NULL);
    if (head->spec->keyed && head->keys_guessed && parallelism > 1)
        flow_warn(head->job->engine, "flow_no_examples",
                  "The flow engine cannot tell which keys are passed on to '%s', so it took all of "
                  "them. Use the tuple engine if they fall unevenly on its replicas.",
                  head->spec->name);
    if (head->unit->generation != 0) {
        flow_rebalance_queues(head);
        return;
    }
    if (head->filled_parallelism != 0 && head->filled_parallelism != parallelism)
        distribute(head);
    head->filled_parallelism = parallelism;
    find_shares(head, parallelism);
}

/* Each has a whole `queue` of an Import to itself. */
static uint32_t count_exporters(const FlowStage *stage)
{
    const FlowVertex *last = NULL;
    uint32_t count = 0;

    FOR_EACH (FlowLink, link, stage->feeds) {
        count += link->use.stage->head->job != (last != NULL ? last->job : NULL) ? 1 : 0;
        last = link->use.stage->head;
    }
    return count;
}

static void assign_queue(FlowStage *stage)
{
    FlowVertex *head = stage->head;
    double working_share = 0;

    if (head->spec->imports != NULL)
        stage->room = (double)head->spec->queue * MAX(count_exporters(stage), 1);
    share_input(head);
    stage->closed =
        head->unowned.share > 0 && (head->unowned.credit == 0 || head->unit->members == 0);
    stage->dead_share = stage->closed ? 0 : head->unowned.share;
    for (uint32_t replica = 0; replica < head->unit->parallelism; replica++) {
        const FlowSlot *slot = flow_slot(head->unit, replica);
        FlowQueue *queue = flow_queue(head, replica);

        if (slot->pe != NULL) {
            add_worker(stage, slot->pe, queue->share, &queue->level);
            working_share += queue->share;
            stage->closed |= slot->pe->retiring && queue->share > 0;
        } else if (slot->routed && queue->credit > 0) {
            stage->dead_share += queue->share;
        } else if (queue->share > 0) {
            stage->closed = TRUE;
        }
    }

    if (working_share == 0 && !stage->closed)
        stage->dead_share = 1;
    FOR_EACH_VALUE (FlowWorker, worker, stage->workers)
        worker->share = working_share > 0 ? worker->share / working_share : 0;
    flow_stage_add_up(stage);
}

static void assign_source(FlowStage *stage)
{
    const FlowUnit *unit = stage->head->unit;
    FlowPe *pe = stage->replica < unit->parallelism ? flow_slot(unit, stage->replica)->pe : NULL;

    if (pe != NULL)
        add_worker(stage, pe, 1, &stage->level);
}

/* NULL unless all of its replicas that run are on one. */
static const FlowHost *only_host_of(const FlowStage *stage)
{
    const FlowHost *host = NULL;

    FOR_EACH_VALUE (FlowWorker, worker, stage->workers) {
        if (host != NULL && worker->pe->host != host)
            return NULL;
        host = worker->pe->host;
    }
    return host;
}

/* How much of what is sent to a stage has to leave the sender's host. */
static void find_remote_shares(FlowStage *stage)
{
    FOR_EACH_VALUE (FlowWorker, worker, stage->workers) {
        worker->pe->host->scratch += worker->share;
        worker->is_remote = stage->feeds->len > 0;
    }
    FOR_EACH (FlowLink, link, stage->feeds) {
        FlowStage *from = link->use.stage;
        const FlowHost *only_host = only_host_of(from);

        FOR_EACH_VALUE (FlowWorker, worker, stage->workers)
            worker->is_remote &= worker->pe->host != only_host;
        link->remote = 0;
        FOR_EACH_VALUE (FlowWorker, sender, from->workers) {
            double remote = 1 - sender->pe->host->scratch;
            remote = remote < 1e-9 ? 0 : remote;
            link->remote += sender->share * remote;
            sender->remote += remote / from->links->len;
        }
    }
    FOR_EACH_VALUE (FlowWorker, worker, stage->workers)
        worker->pe->host->scratch = 0;
}

/* A stage has one use of a limit, however many of its replicas share that. */
static FlowUse *use_of(FlowRegion *region, FlowLimit *limit, FlowStage *stage, uint64_t visit)
{
    if (limit->visit == visit) {
        FlowUse *last = g_ptr_array_index(limit->uses, limit->uses->len - 1);
        if (last->stage == stage)
            return last;
    } else {
        limit->visit = visit;
        g_ptr_array_add(region->limits, limit);
    }

    FlowUse *use = g_new0(FlowUse, 1);
    use->stage = stage;
    flow_limit_join(limit, use);
    g_ptr_array_add(region->uses, use);
    g_ptr_array_add(stage->uses, use);
    return use;
}

static gboolean lane_has_other_stages(const FlowVertex *head)
{
    const OrcaUnit *unit = &head->job->graph->units[head->spec->unit];

    for (uint32_t i = 0; i < unit->vertex_count; i++) {
        const FlowVertex *other = &head->job->vertices[unit->vertices[i]];
        if (other != head && other->stage_count > 0 && other->spec->lane == head->spec->lane)
            return TRUE;
    }
    return FALSE;
}

static FlowLimit *lane_limit(FlowRegion *region, GHashTable *limits, FlowClaim *lane)
{
    FlowLimit *limit = g_hash_table_lookup(limits, lane);

    if (limit == NULL) {
        limit = g_new0(FlowLimit, 1);
        limit->capacity = 1;
        g_hash_table_insert(limits, lane, limit);
        g_ptr_array_add(region->lane_limits, limit);
    }
    return limit;
}

static void join_limits(FlowRegion *region, uint64_t visit)
{
    g_autoptr(GHashTable) lane_limits = g_hash_table_new(NULL, NULL);

    FOR_EACH (FlowStage, stage, region->stages) {
        gboolean shares_lane = lane_has_other_stages(stage->head);
        FOR_EACH (FlowLink, feed, stage->feeds) {
            if (feed->wan_stream != NULL && feed->wan_stream->wan_link->limit.capacity > 0)
                feed->wan_use = use_of(region, &feed->wan_stream->wan_link->limit, stage, visit);
            if (feed->wan_stream != NULL && feed->wan_stream->shaper != NULL)
                feed->shaper_use = use_of(region, &feed->wan_stream->shaper->limit, stage, visit);
        }
        FOR_EACH_VALUE (FlowWorker, worker, stage->workers) {
            FlowLimit *link = &worker->pe->host->link;
            if (shares_lane)
                worker->lane_use =
                    use_of(region, lane_limit(region, lane_limits, worker->lane), stage, visit);
            if (link->capacity > 0 && worker->remote > 0)
                worker->link_use = use_of(region, link, stage, visit);
        }
    }
}

/* A claim on a pool with a server for everyone is never stretched. */
static void note_claim(FlowRegion *region, FlowClaim *claim, uint64_t visit)
{
    FlowPool *pool = claim->pool;

    if (pool == NULL || !flow_pool_is_crowded(pool)) {
        claim->stretch = 1;
    } else if (pool->visit != visit) {
        pool->visit = visit;
        g_ptr_array_add(region->pools, pool);
    }
}

static void note_pe(FlowRegion *region, FlowPe *pe, uint64_t visit)
{
    int64_t warm_ns = pe->started_ns + pe->job->site->platform->cold_ns;

    g_ptr_array_add(region->pes, pe);
    if (warm_ns > region->engine->now_ns)
        region->rewire_ns = MIN(region->rewire_ns, warm_ns);
    for (uint32_t lane = 0; lane < pe->job->graph->units[pe->unit].lane_count; lane++)
        note_claim(region, &pe->lanes[lane], visit);
    for (uint32_t i = 0; i < pe->task_count; i++)
        note_claim(region, pe->tasks[i].service, visit);
}

static void list_pes(FlowRegion *region, uint64_t visit)
{
    region->rewire_ns = NEVER_NS;
    region->broken = FALSE;
    FOR_EACH (FlowJob, job, region->jobs) {
        for (uint32_t index = 0; index < job->graph->unit_count; index++) {
            for (uint32_t replica = 0; replica < job->units[index].parallelism; replica++) {
                const FlowSlot *slot = flow_slot(&job->units[index], replica);
                region->broken |= slot->failed;
                if (slot->pe != NULL)
                    note_pe(region, slot->pe, visit);
            }
        }
    }
}

/* Tuples keep the size that their source gave them, or the operator that aggregated them. */
static void find_bytes(FlowStage *stage)
{
    double bytes = 0;
    double weights = 0;

    FOR_EACH (FlowLink, link, stage->feeds) {
        const FlowVertex *from = link->use.stage->head;
        double weight = (from->spec->rate_per_s + 1e-9) / from->stage_count;
        bytes += weight * link->use.stage->sent_bytes;
        weights += link->use.stage->sent_bytes > 0 ? weight : 0;
    }
    if (weights > 0)
        stage->head->bytes = bytes / weights;
    stage->sent_bytes = stage->head->bytes;
    FOR_EACH_VALUE (FlowPart, part, stage->parts) {
        part->vertex->bytes = stage->sent_bytes;
        if (part->vertex->aggregates && part->vertex->spec->output_count > 0)
            stage->sent_bytes = orca_schema_length(part->vertex->spec->outputs);
        FOR_EACH_VALUE (FlowWorker, worker, stage->workers)
            flow_task(worker, part)->share =
                worker->share * (stage->replica == ORCA_NO_INDEX ? 1 : stage->log_share);
    }
}

static gboolean has_keyed_part(const FlowStage *stage)
{
    FOR_EACH_VALUE (FlowPart, part, stage->parts) {
        if (part->vertex->spec->keyed)
            return TRUE;
    }
    return FALSE;
}

void flow_assign_replicas(FlowRegion *region)
{
    uint64_t visit = ++region->engine->visits;

    list_pes(region, visit);
    FOR_EACH (FlowStage, stage, region->stages) {
        if (stage->head->group_shares == NULL && has_keyed_part(stage))
            flow_find_group_shares(region, stage);
        FOR_EACH_VALUE (FlowPart, part, stage->parts)
            region->rewire_ns = MIN(region->rewire_ns, flow_window_next_change_ns(part->vertex));
        if (stage->replica == ORCA_NO_INDEX)
            assign_queue(stage);
        else
            assign_source(stage);
        find_bytes(stage);
    }
    FOR_EACH (FlowStage, stage, region->stages)
        find_remote_shares(stage);
    join_limits(region, visit);
}
