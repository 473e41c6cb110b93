/* Lays out a region's stages: which operators each runs, where it sends, and in what order. */
#include "sim/flow/wiring.h"

#include <math.h>

#include "sim/flow/alignment.h"
#include "sim/flow/barriers.h"
#include "sim/flow/credits.h"
#include "sim/flow/region.h"

void flow_stage_init(FlowStage *stage, FlowVertex *head, uint32_t replica)
{
    *stage = (FlowStage){
        .head = head,
        .replica = replica,
        .marks = g_array_new(FALSE, FALSE, sizeof(FlowMark)),
        .jumps = g_array_new(FALSE, FALSE, sizeof(double)),
        .parts = g_array_new(FALSE, FALSE, sizeof(FlowPart)),
        .outlets = g_array_new(FALSE, FALSE, sizeof(FlowOutlet)),
        .workers = g_array_new(FALSE, FALSE, sizeof(FlowWorker)),
        .links = g_ptr_array_new_with_free_func(g_free),
        .feeds = g_ptr_array_new(),
        .uses = g_ptr_array_new(),
        .set_aside = g_ptr_array_new_with_free_func(g_free),
        .saved_credits = g_array_new(FALSE, FALSE, sizeof(FlowCredits)),
        .inlet.uses = g_ptr_array_new(),
        .room = INFINITY,
        .even_from = -INFINITY,
    };
}

void flow_stage_clear(FlowStage *stage)
{
    g_array_unref(stage->marks);
    g_array_unref(stage->jumps);
    g_ptr_array_unref(stage->set_aside);
    g_array_unref(stage->saved_credits);
    g_array_unref(stage->parts);
    g_array_unref(stage->outlets);
    g_array_unref(stage->workers);
    g_ptr_array_unref(stage->links);
    g_ptr_array_unref(stage->feeds);
    g_ptr_array_unref(stage->uses);
    flow_limit_clear(&stage->inlet);
}

/* Stages that were held back on a network link get the room that is freed. */
static void leave_limits(FlowRegion *region)
{
    FOR_EACH (FlowUse, use, region->uses)
        flow_limit_leave(use);
    FOR_EACH (FlowLimit, limit, region->limits) {
        FOR_EACH (FlowUse, use, limit->uses) {
            if (use->allowed < use->demand)
                flow_region_invalidate(use->stage->head->job->region);
        }
    }
    g_ptr_array_set_size(region->uses, 0);
    g_ptr_array_set_size(region->limits, 0);
    g_ptr_array_set_size(region->lane_limits, 0);
}

void flow_unwire(FlowRegion *region)
{
    leave_limits(region);
    FOR_EACH (FlowStage, stage, region->stages)
        flow_credits_save(stage);
    FOR_EACH (FlowStage, stage, region->stages) {
        FOR_EACH_VALUE (FlowPart, part, stage->parts)
            part->vertex->main_stage = NULL;
        stage->receives = FALSE;
        stage->aligning = NULL;
        stage->in_part = FALSE;
        g_array_set_size(stage->parts, 0);
        g_array_set_size(stage->outlets, 0);
        g_array_set_size(stage->workers, 0);
        g_ptr_array_set_size(stage->links, 0);
        g_ptr_array_set_size(stage->feeds, 0);
        g_ptr_array_set_size(stage->uses, 0);
        g_ptr_array_set_size(stage->inlet.uses, 0);
    }
    g_ptr_array_set_size(region->stages, 0);
    g_ptr_array_set_size(region->sources, 0);
    g_ptr_array_set_size(region->windowed, 0);
    g_ptr_array_set_size(region->pes, 0);
    g_ptr_array_set_size(region->pools, 0);
}

static uint32_t find_part(const FlowStage *stage, const FlowVertex *vertex)
{
    for (guint i = 0; i < stage->parts->len; i++) {
        if (g_array_index(stage->parts, FlowPart, i).vertex == vertex)
            return i;
    }
    return ORCA_NO_INDEX;
}

static int compare_parts(gconstpointer first, gconstpointer second)
{
    const FlowVertex *a = ((const FlowPart *)first)->vertex;
    const FlowVertex *b = ((const FlowPart *)second)->vertex;

    return (a > b) - (a < b);
}

/* The head and all that it reaches by direct calls, producers first. */
static void list_parts(FlowStage *stage)
{
    FlowJob *job = stage->head->job;
    FlowPart part = {.vertex = stage->head};

    g_array_append_val(stage->parts, part);
    for (guint i = 0; i < stage->parts->len; i++) {
        const OrcaVertex *spec = g_array_index(stage->parts, FlowPart, i).vertex->spec;
        for (uint32_t index = 0; index < spec->edge_count; index++) {
            const OrcaEdge *edge = &job->graph->edges[spec->first_edge + index];
            part.vertex = &job->vertices[edge->to];
            if (edge->direct && find_part(stage, part.vertex) == ORCA_NO_INDEX)
                g_array_append_val(stage->parts, part);
        }
    }
    g_array_sort(stage->parts, compare_parts);
}

static FlowLink *link_to(FlowStage *from, FlowStage *to, gboolean lossy, FlowAhead ahead)
{
    FOR_EACH (FlowLink, known, from->links) {
        if (known->to == to && known->lossy == lossy)
            return known;
    }

    FlowLink *link = g_new0(FlowLink, 1);
    link->use.stage = from;
    link->use.weight = from->replica == ORCA_NO_INDEX ? MAX(from->head->unit->members, 1) : 1;
    link->to = to;
    link->lossy = lossy;
    flow_credits_restore(link);
    g_ptr_array_add(from->links, link);
    g_ptr_array_add(to->feeds, link);
    if (ahead != FLOW_AHEAD_NONE)
        flow_alignment_join(link, ahead);
    if (ahead == FLOW_AHEAD_ALL) {
        link->use.limit = &to->inlet;
    } else if (!lossy) {
        flow_limit_join(&to->inlet, &link->use);
        g_ptr_array_add(from->uses, &link->use);
    }
    return link;
}

static void list_outlets(FlowRegion *region, FlowStage *stage, uint32_t part)
{
    const FlowVertex *vertex = g_array_index(stage->parts, FlowPart, part).vertex;
    FlowJob *job = vertex->job;

    for (uint32_t index = 0; index < vertex->spec->edge_count; index++) {
        const OrcaEdge *edge = &job->graph->edges[vertex->spec->first_edge + index];
        FlowVertex *to = &job->vertices[edge->to];
        FlowOutlet outlet = {.part = part, .port = edge->from_port};

        if (edge->direct)
            outlet.to_part = find_part(stage, to);
        else
            outlet.link = link_to(stage, to->stages, FALSE,
                                  flow_barrier_ahead(stage, vertex->spec->first_edge + index));
        outlet.crosses = to->unit != vertex->unit;
        if (outlet.crosses)
            to->stages->receives = TRUE;
        g_array_append_val(stage->outlets, outlet);
    }
    if (vertex->connections == NULL)
        return;
    FOR_EACH_VALUE (FlowConnection, connection, vertex->connections) {
        FlowOutlet outlet = {
            .part = part,
            .link =
                link_to(stage, connection->importer->stages, connection->lossy, FLOW_AHEAD_NONE),
            .crosses = TRUE,
        };
        g_array_append_val(stage->outlets, outlet);
        outlet.link->wan_stream = connection->wan_stream;
        outlet.link->to->receives = TRUE;
        region->lossy |= connection->lossy;
    }
}

/* The site makes one link of every circle lossy, so a circle is entered after that one. */
static FlowStage *entry_of_circle(const GPtrArray *stages)
{
    FOR_EACH (FlowStage, stage, stages) {
        gboolean waits = stage->scratch == 0;

        FOR_EACH (FlowLink, link, stage->feeds)
            waits |= !link->lossy && link->use.stage->scratch > 0;
        if (!waits)
            return stage;
    }
    return NULL;
}

/* Kahn's algorithm. `scratch` counts the feeds that a stage still waits for. */
static void sort_stages(FlowRegion *region)
{
    g_autoptr(GPtrArray) unsorted = g_steal_pointer(&region->stages);

    region->stages = g_ptr_array_sized_new(unsorted->len);
    FOR_EACH (FlowStage, stage, unsorted) {
        stage->scratch = stage->feeds->len;
        if (stage->scratch == 0)
            g_ptr_array_add(region->stages, stage);
    }
    for (guint i = 0; i < unsorted->len; i++) {
        if (i == region->stages->len)
            g_ptr_array_add(region->stages, entry_of_circle(unsorted));

        FlowStage *stage = g_ptr_array_index(region->stages, i);
        ORCA_CHECK(stage != NULL);
        stage->order = i;
        stage->scratch = 0;
        FOR_EACH (FlowLink, link, stage->links) {
            if (link->to->scratch > 0 && --link->to->scratch == 0)
                g_ptr_array_add(region->stages, link->to);
        }
    }
}

void flow_wire(FlowRegion *region)
{
    FOR_EACH (FlowJob, job, region->jobs) {
        for (uint32_t index = 0; index < job->graph->vertex_count; index++) {
            FlowVertex *vertex = &job->vertices[index];
            for (uint32_t i = 0; i < vertex->stage_count; i++)
                g_ptr_array_add(region->stages, &vertex->stages[i]);
            if (vertex->spec->feed != NULL)
                g_ptr_array_add(region->sources, vertex);
            if (vertex->window.panes != NULL)
                g_ptr_array_add(region->windowed, vertex);
        }
    }

    region->lossy = FALSE;
    FOR_EACH (FlowStage, stage, region->stages) {
        list_parts(stage);
        for (guint part = 0; part < stage->parts->len; part++)
            list_outlets(region, stage, part);
    }
    if (region->jobs->len > 1)
        sort_stages(region);
}
