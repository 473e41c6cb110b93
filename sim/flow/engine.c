/* The flow engine as the simulated world sees it: commands in, time on, samples and books out. */
#include "sim/flow/engine.h"

#include "base/format.h"
#include "orca/model/catalog.h"
#include "sim/flow/checkpoint.h"
#include "sim/flow/job.h"
#include "sim/flow/metrics.h"
#include "sim/flow/partitions.h"
#include "sim/flow/pe.h"
#include "sim/flow/rebalance.h"
#include "sim/flow/region.h"
#include "sim/flow/replay.h"
#include "sim/flow/wan.h"

/* So many regions are woken between two chances to notice Ctrl-C. */
#define WAKES_PER_CALL 4096

static FlowEngine *own(SimEngine *engine)
{
    return (FlowEngine *)engine;
}

static void *item_at(const GPtrArray *array, uint32_t index)
{
    return index < array->len ? g_ptr_array_index(array, index) : NULL;
}

void flow_report(FlowPe *pe, OrcaInput input)
{
    FlowEngine *engine = pe->job->engine;
    gboolean retires = input.kind == ORCA_INPUT_PE_RETIRED && pe->running;

    input.now_ns = engine->now_ns;
    input.pe = pe->number;
    input.incarnation = pe->incarnation;
    engine->reported = TRUE;
    engine->report(engine->world, pe->job->site->number, &input, pe->samples,
                   retires ? pe->task_count : 0);
}

void flow_warn(FlowEngine *engine, const char *name, const char *format, ...)
{
    char *text = FORMATTED(format);

    OrcaRecord warning = {
        .kind = ORCA_RECORD_WARNING, .time_ns = engine->now_ns, .name = name, .detail = text};
    if (g_hash_table_add(engine->warned, text))
        engine->plan->recorder->record(engine->plan->recorder, &warning);
}

void flow_refuse(FlowEngine *engine, const OrcaVertex *vertex, const char *format, ...)
{
    g_autofree char *cause = FORMATTED(format);

    if (engine->refusal == NULL)
        spyhop_bad_input(&engine->refusal, "%s:%ld: operator '%s' %s; use --engine tuple",
                         vertex->file, vertex->line, vertex->name, cause);
}

static void free_host(void *data)
{
    FlowHost *host = data;

    g_clear_pointer(&host->pes, g_ptr_array_unref);
    flow_pool_clear(&host->cores);
    flow_limit_clear(&host->link);
    g_free(host);
}

static FlowSite *site_new(const OrcaSiteSpec *spec, uint32_t number)
{
    FlowSite *site = g_new(FlowSite, 1);

    *site = (FlowSite){
        .number = number,
        .platform = &spec->platform,
        .hosts = g_ptr_array_new_full(spec->hosts->len, free_host),
        .jobs = g_ptr_array_new(),
        .pes = g_ptr_array_new(),
    };
    FOR_EACH_VALUE (const OrcaHostSpec, host_spec, spec->hosts) {
        FlowHost *host = g_new(FlowHost, 1);
        *host = (FlowHost){
            .speed = host_spec->speed,
            .slowdown = 1,
            .up = TRUE,
            .cores.servers = host_spec->cores,
            .link.capacity = spec->platform.bandwidth_bytes_per_s,
        };
        g_ptr_array_add(site->hosts, host);
    }
    return site;
}

static void site_free(void *data)
{
    FlowSite *site = data;

    g_ptr_array_unref(site->hosts);
    g_ptr_array_unref(site->jobs);
    g_ptr_array_unref(site->pes);
    g_free(site);
}

static SimEngine *create(const RunPlan *plan, SimReport report, void *world,
                         GError **error G_GNUC_UNUSED)
{
    const OrcaSetup *setup = plan->setup;
    FlowEngine *engine = g_new(FlowEngine, 1);

    *engine = (FlowEngine){
        .plan = plan,
        .report = report,
        .world = world,
        .sites = g_ptr_array_new_with_free_func(site_free),
        .services = g_new0(FlowPool, setup->services->len),
        .wake_queue = g_sequence_new(NULL),
        .peak_noted_ns = -1,
        .checkpointing = g_ptr_array_new(),
        .sink_counts = g_array_new(FALSE, FALSE, sizeof(SinkCount)),
        .wan_links = g_ptr_array_new_with_free_func(flow_wan_link_free),
        .wan_streams = g_ptr_array_new_with_free_func(g_free),
        .stats = flow_stats_new(setup),
        .warned = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    for (guint i = 0; i < setup->sites->len; i++)
        g_ptr_array_add(engine->sites, site_new(&g_array_index(setup->sites, OrcaSiteSpec, i), i));
    for (guint i = 0; i < setup->services->len; i++)
        engine->services[i].servers = g_array_index(setup->services, OrcaServiceSpec, i).capacity;
    for (int i = 0; i < ORCA_BUILTIN_COUNT; i++)
        engine->metric_names[i] = g_intern_static_string(orca_builtin_names[i]);
    return (SimEngine *)engine;
}

static void free_engine(SimEngine *base)
{
    FlowEngine *engine = own(base);

    FOR_EACH (FlowSite, site, engine->sites) {
        FOR_EACH (FlowPe, pe, site->pes) {
            if (pe != NULL)
                flow_pe_kill(pe);
        }
    }
    FOR_EACH (FlowSite, site, engine->sites) {
        FOR_EACH (FlowJob, job, site->jobs) {
            if (job != NULL)
                flow_job_free(job);
        }
    }
    for (guint i = 0; i < engine->plan->setup->services->len; i++)
        flow_pool_clear(&engine->services[i]);
    g_ptr_array_unref(engine->sites);
    g_sequence_free(engine->wake_queue);
    g_ptr_array_unref(engine->checkpointing);
    g_array_unref(engine->sink_counts);
    g_ptr_array_unref(engine->wan_streams);
    g_ptr_array_unref(engine->wan_links);
    g_hash_table_unref(engine->warned);
    flow_stats_free(engine->stats);
    g_clear_error(&engine->refusal);
    g_free(engine->services);
    g_free(engine);
}

static int64_t advance(SimEngine *base, int64_t until_ns)
{
    FlowEngine *engine = own(base);

    engine->reported = FALSE;
    for (int wakes = 0; wakes < WAKES_PER_CALL && !engine->reported && !engine->refusal; wakes++) {
        GSequenceIter *first = g_sequence_get_begin_iter(engine->wake_queue);
        FlowRegion *region = g_sequence_iter_is_end(first) ? NULL : g_sequence_get(first);

        if (flow_checkpoints_advance(engine, MIN(region ? region->wake_ns : until_ns, until_ns)))
            continue;
        if (region == NULL || region->wake_ns >= until_ns) {
            engine->now_ns = until_ns;
            break;
        }
        engine->now_ns = region->wake_ns;
        flow_region_wake(region);
    }
    return engine->now_ns;
}

static FlowJob *find_job(const FlowEngine *engine, uint32_t site, uint32_t job)
{
    return item_at(((const FlowSite *)item_at(engine->sites, site))->jobs, job);
}

static FlowPe *find_pe(const FlowEngine *engine, uint32_t site, uint32_t pe)
{
    return item_at(((const FlowSite *)item_at(engine->sites, site))->pes, pe);
}

static void check_models(const FlowJob *job)
{
    for (uint32_t index = 0; index < job->graph->vertex_count; index++) {
        const OrcaVertex *vertex = &job->graph->vertices[index];
        OrcaRole role = vertex->kind->role;

        if (vertex->feed != NULL && vertex->feed->by_key && vertex->feed->column_count > 0)
            flow_refuse(job->engine, vertex, "is partitioned by the keys of an event log");
        else if (role == ORCA_ROLE_READER)
            flow_refuse(job->engine, vertex, "reads its own input, which has no rate to move");
        else if (role != ORCA_ROLE_SINK && !flow_kind_has_model(vertex->kind))
            flow_warn(job->engine, "flow_no_model",
                      "Operators of kind %s have no flow model, so they were taken to pass on "
                      "their declared selectivity.",
                      vertex->kind->name);
    }
}

static void add_job(FlowEngine *engine, const OrcaCommand *command)
{
    FlowSite *site = item_at(engine->sites, command->site);
    FlowJob *job = flow_job_new(engine, site, command);

    if (command->job >= site->jobs->len)
        g_ptr_array_set_size(site->jobs, (int)command->job + 1);
    site->jobs->pdata[command->job] = job;
    check_models(job);
}

static void remove_job(FlowJob *job, uint32_t number)
{
    FlowStats *stats = job->engine->stats;

    flow_region_touch(job->region);
    FOR_EACH (FlowPe, pe, job->site->pes) {
        if (pe != NULL && pe->job == job)
            flow_pe_kill(pe);
    }
    FOR_EACH_IN (FlowVertex, vertex, job->vertices, job->graph->vertex_count) {
        if (vertex->spec->feed != NULL)
            flow_log_trim(vertex);
    }
    stats->offered += flow_job_offered(job);
    stats->books.lost += flow_job_close_books(job);
    job->site->jobs->pdata[number] = NULL;
    flow_job_free(job);
}

static void start_pe(FlowJob *job, const OrcaCommand *command)
{
    FlowHost *host = item_at(job->site->hosts, command->host);
    FlowPe *earlier = item_at(job->site->pes, command->pe);

    if (earlier != NULL)
        flow_pe_kill(earlier);
    if (host != NULL && host->up)
        flow_pe_start(job, host, command);
}

static void change_stream(FlowEngine *engine, FlowJob *job, const OrcaCommand *command)
{
    FlowJob *other = find_job(engine, command->other_site, command->other_job);

    if (other == NULL)
        return;
    if (command->kind == ORCA_COMMAND_CONNECT)
        flow_job_connect(&job->vertices[command->vertex], &other->vertices[command->other_vertex],
                         command->lossy);
    else
        flow_job_disconnect(&job->vertices[command->vertex],
                            &other->vertices[command->other_vertex]);
}

static void command_pe(FlowEngine *engine, const OrcaCommand *command)
{
    FlowPe *pe = find_pe(engine, command->site, command->pe);

    if (pe == NULL && command->kind == ORCA_COMMAND_RUN_PE && command->blob != NULL)
        flow_lose_handover(find_job(engine, command->site, command->job), command);
    if (pe == NULL || pe->incarnation != command->incarnation)
        return;
    if (command->kind == ORCA_COMMAND_RUN_PE)
        flow_pe_run(pe, command->blob);
    else if (command->kind == ORCA_COMMAND_RETIRE_PE)
        flow_pe_retire(pe);
    else if (command->kind == ORCA_COMMAND_REVOKE)
        flow_pe_revoke(pe, command);
    else if (command->kind == ORCA_COMMAND_ASSIGN)
        flow_pe_assign(pe, command);
    else if (command->kind == ORCA_COMMAND_CONTROL)
        flow_pe_control(pe, command);
    else
        flow_pe_kill(pe);
}

static void execute(SimEngine *base, const OrcaCommand *command)
{
    FlowEngine *engine = own(base);
    FlowJob *job = find_job(engine, command->site, command->job);

    switch (command->kind) {
    case ORCA_COMMAND_ADD_JOB:
        add_job(engine, command);
        break;
    case ORCA_COMMAND_REMOVE_JOB:
        remove_job(job, command->job);
        break;
    case ORCA_COMMAND_START_PE:
        start_pe(job, command);
        break;
    case ORCA_COMMAND_ROUTE:
        if (job != NULL) {
            flow_job_route(job, command);
            flow_pes_retry(job);
        }
        break;
    case ORCA_COMMAND_CONNECT:
    case ORCA_COMMAND_DISCONNECT:
        if (job != NULL)
            change_stream(engine, job, command);
        break;
    case ORCA_COMMAND_RUN_PE:
    case ORCA_COMMAND_RETIRE_PE:
    case ORCA_COMMAND_REVOKE:
    case ORCA_COMMAND_ASSIGN:
    case ORCA_COMMAND_CONTROL:
    case ORCA_COMMAND_KILL_PE:
        command_pe(engine, command);
        break;
    case ORCA_COMMAND_CHECKPOINT:
        flow_checkpoint_begin(job, command->checkpoint);
        break;
    case ORCA_COMMAND_ABANDON_CHECKPOINT:
        flow_checkpoint_end(job);
        break;
    case ORCA_COMMAND_ROLL_BACK:
        flow_replay_empty_queues(job);
        break;
    case ORCA_COMMAND_COMMIT:
    case ORCA_COMMAND_NOTIFY:
        break;
    }
}

static gboolean crash(SimEngine *base, uint32_t site, uint32_t number)
{
    FlowPe *pe = find_pe(own(base), site, number);

    if (pe == NULL)
        return FALSE;
    flow_pe_crash(pe);
    return TRUE;
}

static void set_hung(SimEngine *base, uint32_t site, uint32_t number, gboolean hung)
{
    FlowPe *pe = find_pe(own(base), site, number);

    if (pe == NULL || pe->hung == hung)
        return;
    flow_region_touch(pe->job->region);
    pe->hung = hung;
    flow_pes_retry(pe->job);
}

static void set_host(SimEngine *base, uint32_t site, uint32_t number, gboolean up, double slowdown)
{
    FlowHost *host = item_at(((FlowSite *)item_at(own(base)->sites, site))->hosts, number);

    for (guint i = host->pes != NULL ? host->pes->len : 0; i-- > 0;) {
        FlowPe *pe = g_ptr_array_index(host->pes, i);
        if (up)
            flow_region_touch(pe->job->region);
        else
            flow_pe_crash(pe);
    }
    host->up = up;
    host->slowdown = slowdown;
}

static uint32_t sample(SimEngine *base, uint32_t site, uint32_t number, const OrcaSample **samples)
{
    FlowPe *pe = find_pe(own(base), site, number);

    if (pe == NULL || !pe->running)
        return 0;
    if (pe->job->sampled_ns != own(base)->now_ns)
        flow_sample_job(pe->job);
    *samples = pe->samples;
    return pe->task_count;
}

static double read_log(SimEngine *base, uint32_t site, uint32_t job, uint32_t vertex,
                       OrcaOffsets *offsets)
{
    return flow_log_read(&find_job(own(base), site, job)->vertices[vertex], offsets);
}

static void recount(SimEngine *base, Lineages *lineages)
{
    FlowEngine *engine = own(base);
    BooksCorrection correction = lineages_recount(lineages, engine->now_ns, flow_count_arrivals);

    engine->stats->offered += correction.offered;
    engine->stats->books.created += correction.replayed;
    engine->stats->books.lost += correction.missed;
    engine->replayed += correction.replayed;
    FOR_EACH (const FlowSite, site, engine->sites)
        FOR_EACH (const FlowPe, pe, site->pes)
            if (pe != NULL)
                flow_pe_count_sinks(pe);
    FOR_EACH_VALUE (const SinkCount, count, engine->sink_counts)
        lineages_add_sink_count(lineages, *count);
}

static gboolean finish(SimEngine *base, uint64_t blob_tuples G_GNUC_UNUSED, GError **error)
{
    FlowEngine *engine = own(base);
    double pending = 0;

    FOR_EACH (FlowSite, site, engine->sites) {
        FOR_EACH (FlowJob, job, site->jobs) {
            if (job == NULL)
                continue;
            flow_region_refresh(job->region);
            engine->stats->offered += flow_job_offered(job);
            pending += flow_job_close_books(job);
        }
    }
    FOR_EACH (FlowWanLink, wan_link, engine->wan_links)
        pending += flow_wan_take_undeliverable(engine, wan_link);
    if (engine->replayed > 0)
        orca_record_figure(engine->plan->recorder, engine->now_ns,
                           (OrcaFigure){"tuples_replayed", (double)llround(engine->replayed)});
    flow_warn(engine, "latency_estimate",
              "Latencies are estimates: the wait in backlogs and full queues, plus a queueing "
              "formula. The tuple engine measures them.");
    return flow_stats_record(engine->stats, pending, engine->now_ns, engine->plan->recorder, error);
}

static const GError *refusal(SimEngine *base)
{
    return own(base)->refusal;
}

static void want_metric(SimEngine *base, const OrcaOrchestratorSpec *asker, const char *name)
{
    FlowEngine *engine = own(base);
    const OrcaCatalog *catalog = engine->plan->setup->catalog;

    for (const char *const *kind = orca_catalog_names(catalog, ORCA_CATALOG_KINDS); *kind; kind++) {
        if (flow_kind_models_metric(orca_catalog_kind(catalog, *kind), name))
            return;
    }
    if (engine->refusal != NULL)
        return;
    spyhop_bad_input(&engine->refusal,
                     "policy '%s' asks for the metric '%s', of which the flow engine has no model; "
                     "use --engine tuple, or give its operator a flow model",
                     asker->policy, name);
    if (asker->node != NULL)
        g_prefix_error(&engine->refusal, "%s:%ld: ", asker->node->file, asker->node->line);
}

static double violation_s(SimEngine *base)
{
    return flow_stats_violation_s(own(base)->stats, own(base)->now_ns);
}

static double dropped(SimEngine *base)
{
    return own(base)->stats->books.shed + own(base)->stats->books.lost;
}

const SimEngineKind sim_flow_engine = {
    .name = "flow",
    .create = create,
    .free = free_engine,
    .advance = advance,
    .execute = execute,
    .crash = crash,
    .set_hung = set_hung,
    .set_host = set_host,
    .set_cut = flow_set_cut,
    .take_traffic = flow_take_traffic,
    .join_wan = flow_join_wan,
    .share_link = flow_share_link,
    .sample = sample,
    .read_log = read_log,
    .recount = recount,
    .finish = finish,
    .violation_s = violation_s,
    .dropped = dropped,
    .refusal = refusal,
    .want_metric = want_metric,
};
