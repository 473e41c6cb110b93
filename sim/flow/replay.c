/* Takes a job back to a checkpoint: empties its queues, and refills its sources' logs. */
#include "sim/flow/replay.h"

#include "sim/flow/integrate.h"
#include "sim/flow/panes.h"
#include "sim/flow/partitions.h"
#include "sim/flow/queues.h"
#include "sim/flow/region.h"
#include "world/model/spikes.h"

static void count_replay(FlowEngine *engine, double tuples)
{
    engine->stats->books.created += tuples;
    engine->replayed += tuples;
}

void flow_log_trim(FlowVertex *source)
{
    FlowEngine *engine = source->job->engine;

    FOR_EACH_IN (FlowStage, stage, source->stages, source->stage_count) {
        if (source->spec->feed->drops)
            flow_shed_beyond(stage, 0);
    }
    engine->stats->books.lost += flow_expire(source, ns_to_seconds(engine->now_ns));
}

void flow_replay_source(FlowVertex *source, GBytes *blob)
{
    flow_arrivals_seek(&source->arrivals, source->job->engine->now_ns);
    count_replay(source->job->engine, flow_log_seek(source, blob));
    flow_log_trim(source);
    source->job->region->rewound = TRUE;
}

void flow_replay_open(FlowVertex *source, const OrcaCommand *command)
{
    FlowEngine *engine = source->job->engine;

    flow_arrivals_seek(&source->arrivals, command->as_of_ns);

    double counted = flow_arrivals_total(&source->arrivals, command->as_of_ns);
    flow_arrivals_seek(&source->arrivals, engine->now_ns);

    double backlog = flow_log_seek(source, command->blob);
    double arrived = flow_arrivals_total(&source->arrivals, engine->now_ns);
    double fresh = MIN(backlog, arrived - counted);
    source->first_position = command->blob == NULL ? arrived : 0;
    engine->stats->offered -= arrived - fresh;
    count_replay(engine, backlog - fresh);
}

void flow_count_arrivals(const RunPlan *plan, const OrcaVertex *source, const char *job,
                         int64_t origin_ns, GArray *counts)
{
    const OrcaFeed *feed = source->feed;
    g_autofree char *name = g_strconcat(job, "/", source->name, NULL);
    g_autofree Spike *spikes = spikes_of_source(plan->setup, job, source->name, origin_ns);
    FlowArrivals arrivals;

    flow_arrivals_init(&arrivals, feed,
                       feed->trace ? g_hash_table_lookup(plan->traces, feed->trace) : NULL, spikes,
                       draw_stream(plan->setup->seed, name, "arrivals"), origin_ns);
    FOR_EACH_VALUE (ArrivalCount, count, counts) {
        flow_arrivals_seek(&arrivals, count->before_ns);
        count->tuples += flow_arrivals_total(&arrivals, count->before_ns);
    }
}

void flow_replay_empty_queues(FlowJob *job)
{
    flow_region_touch(job->region);
    for (uint32_t index = 0; index < job->graph->vertex_count; index++) {
        if (job->vertices[index].queues != NULL)
            job->engine->stats->books.lost += flow_stage_remove(job->vertices[index].stages, 1);
        if (job->vertices[index].window.panes != NULL)
            flow_panes_lose(&job->vertices[index], 1);
    }
}
