/* The tuple engine as the simulated world sees it. */
#include "orca/model/state_blob.h"
#include "sim/tuple/tuple.h"

static SimEngine *create(const RunPlan *plan, SimReport report, void *world,
                         G_GNUC_UNUSED GError **error)
{
    const OrcaSetup *setup = plan->setup;
    guint service_count = setup->services != NULL ? setup->services->len : 0;
    SimEngine *engine = g_new(SimEngine, 1);

    *engine = (SimEngine){
        .last_ready = &engine->first_ready,
        .plan = plan,
        .report = report,
        .world = world,
        .directory = orca_directory_new(),
        .reactor = io_reactor_new(IO_VIRTUAL, plan->folder),
        .site_count = setup->sites->len,
        .sites = g_new(Site, setup->sites->len),
        .services = g_new0(Service, service_count),
        .backlog_changes = g_array_new(FALSE, FALSE, sizeof(BacklogChange)),
        .stale_jobs = g_ptr_array_new(),
        .samples = g_array_new(FALSE, FALSE, sizeof(OrcaSample)),
        .sink_counts = g_array_new(FALSE, FALSE, sizeof(SinkCount)),
    };
    for (uint32_t i = 0; i < engine->site_count; i++)
        engine->sites[i] = (Site){&g_array_index(setup->sites, OrcaSiteSpec, i), g_ptr_array_new(),
                                  g_ptr_array_new_with_free_func(g_free),
                                  g_ptr_array_new_with_free_func(tuple_host_free)};
    for (guint i = 0; i < service_count; i++)
        engine->services[i].free_servers =
            g_array_index(setup->services, OrcaServiceSpec, i).capacity;
    calendar_init(&engine->calendar);
    orca_stats_init(&engine->stats, setup->warmup_ns, setup->objective_ns);
    pending_init(engine);
    tuple_wan_open(engine);
    return engine;
}

static void free_engine(SimEngine *engine)
{
    FOR_EACH_IN (const Site, site, engine->sites, engine->site_count)
        FOR_EACH (Job, job, site->jobs)
            if (job != NULL)
                tuple_job_free(engine, job);
    FOR_EACH_IN (const Site, site, engine->sites, engine->site_count) {
        g_ptr_array_unref(site->jobs);
        g_ptr_array_unref(site->processes);
        g_ptr_array_unref(site->hosts);
    }
    tuple_wan_close(engine);
    orca_directory_free(engine->directory);
    io_reactor_free(engine->reactor);
    calendar_clear(&engine->calendar);
    orca_stats_clear(&engine->stats);
    g_ptr_array_unref(engine->stale_jobs);
    g_array_unref(engine->samples);
    g_array_unref(engine->sink_counts);
    g_array_unref(engine->backlog_changes);
    g_clear_error(&engine->refusal);
    g_free(engine->sites);
    g_free(engine->services);
    g_free(engine);
}

static int64_t advance(SimEngine *engine, int64_t until_ns)
{
    if (until_ns > engine->now_ns) {
        engine->reported = FALSE;
        jobs_rewire(engine);
        islands_run_until(engine, until_ns);
    }
    return engine->now_ns;
}

static void change_directory(SimEngine *engine, const OrcaCommand *command)
{
    Job *job = table_get(engine->sites[command->site].jobs, command->job);

    job_mark_stale(engine, command->site, command->job);
    if (command->kind == ORCA_COMMAND_REMOVE_JOB) {
        engine->stats.books.lost += command->tuples;
        if (job != NULL)
            tuple_job_free(engine, job);
    }
    orca_directory_apply(engine->directory, command);
    if (command->kind == ORCA_COMMAND_ADD_JOB)
        job_add(engine, command);

    /* Not later: the stream may be connected again within the instant. */
    if (command->kind == ORCA_COMMAND_DISCONNECT)
        jobs_rewire(engine);
}

static void control(Process *process, const OrcaCommand *command)
{
    Worker *worker = &process->workers[process->job->entry->graph->vertices[command->vertex].lane];

    island_dissolve(process);
    orca_lane_control(worker->lane, command->vertex, command->control, command->name,
                      command->text);
    worker_wake(worker);
}

static void command_process(SimEngine *engine, const OrcaCommand *command)
{
    Process *process = process_find(engine, command->site, command->pe, command->incarnation);

    if (process == NULL)
        engine->stats.books.lost += orca_blob_tuples(command->blob);
    else if (command->kind == ORCA_COMMAND_RUN_PE)
        process_run(process, command->blob);
    else if (command->kind == ORCA_COMMAND_RETIRE_PE)
        process_retire(process);
    else if (command->kind == ORCA_COMMAND_REVOKE)
        process_revoke(process, command);
    else if (command->kind == ORCA_COMMAND_ASSIGN)
        process_assign(process, command);
    else if (command->kind == ORCA_COMMAND_CONTROL)
        control(process, command);
    else
        process_end(process);
}

/* Where the platform rebalances, a rollback need not restart the PEs whose tuples it drops. */
static void forget_handovers(SimEngine *engine, const OrcaCommand *command)
{
    const Job *job = table_get(engine->sites[command->site].jobs, command->job);

    FOR_EACH (Process, process, job->processes) {
        if (orca_platform_rebalances(process->platform))
            process->parked_due_ns = NEVER_NS;
    }
}

static void execute(SimEngine *engine, const OrcaCommand *command)
{
    switch (command->kind) {
    case ORCA_COMMAND_START_PE:
        if (engine->refusal == NULL)
            process_start(engine, command);
        break;
    case ORCA_COMMAND_RUN_PE:
    case ORCA_COMMAND_RETIRE_PE:
    case ORCA_COMMAND_REVOKE:
    case ORCA_COMMAND_ASSIGN:
    case ORCA_COMMAND_KILL_PE:
    case ORCA_COMMAND_CONTROL:
        command_process(engine, command);
        break;
    case ORCA_COMMAND_CHECKPOINT:
    case ORCA_COMMAND_ABANDON_CHECKPOINT:
        job_checkpoint(table_get(engine->sites[command->site].jobs, command->job), command);
        break;
    case ORCA_COMMAND_COMMIT:
        io_reactor_rescan(engine->reactor);
        break;
    case ORCA_COMMAND_ROLL_BACK:
        engine->stats.books.lost += command->tuples;
        forget_handovers(engine, command);
        io_reactor_rescan(engine->reactor);
        break;
    default:
        change_directory(engine, command);
    }
}

static gboolean crash(SimEngine *engine, uint32_t site, uint32_t pe)
{
    Process *process = table_get(engine->sites[site].processes, pe);

    if (process == NULL || !process->alive)
        return FALSE;
    process_crash(process);
    return TRUE;
}

static void set_hung(SimEngine *engine, uint32_t site, uint32_t pe, gboolean hung)
{
    Process *process = table_get(engine->sites[site].processes, pe);

    if (process == NULL || !process->alive || process->workers[0].hung == (bool)hung)
        return;
    island_dissolve(process);
    for (uint32_t i = 0; i < process->worker_count; i++) {
        process->workers[i].hung = hung;
        if (process->running)
            worker_wake(&process->workers[i]);
    }
}

static void set_host(SimEngine *engine, uint32_t site, uint32_t number, gboolean up,
                     double slowdown)
{
    Host *host = host_get(engine, site, number);

    host->up = up;
    while (!up && host->workers->len > 0)
        process_crash(((Worker *)host->workers->pdata[0])->process);
    host_set_slowdown(host, slowdown > 0 ? slowdown : 1);
}

static uint32_t sample(SimEngine *engine, uint32_t site, uint32_t pe, const OrcaSample **samples)
{
    Process *process = table_get(engine->sites[site].processes, pe);

    return process != NULL ? process_sample(process, samples) : 0;
}

static void recount(SimEngine *engine, Lineages *lineages)
{
    FOR_EACH_IN (const Site, site, engine->sites, engine->site_count)
        FOR_EACH (const Process, process, site->processes)
            if (process != NULL)
                process_count_sinks(process);
    FOR_EACH_VALUE (const SinkCount, count, engine->sink_counts)
        lineages_add_sink_count(lineages, *count);
    lineages_correct_books(lineages, engine->now_ns, &engine->stats.books);
}

static gboolean finish(SimEngine *engine, uint64_t blob_tuples, GError **error)
{
    OrcaStats *stats = &engine->stats;

    stats->books.pending = pending_close(engine) + blob_tuples;
    return orca_stats_record(stats, engine->now_ns, engine->plan->recorder, error);
}

static double violation_s(SimEngine *engine)
{
    return orca_stats_violation_so_far(&engine->stats, engine->now_ns);
}

static double dropped(SimEngine *engine)
{
    return (double)(engine->stats.books.shed + engine->stats.books.lost);
}

static const GError *refusal(SimEngine *engine)
{
    if (engine->refusal == NULL)
        io_reactor_check(engine->reactor, &engine->refusal);
    return engine->refusal;
}

static void files_changed(SimEngine *engine)
{
    io_reactor_rescan(engine->reactor);
}

const SimEngineKind sim_tuple_engine = {
    .name = "tuple",
    .create = create,
    .free = free_engine,
    .advance = advance,
    .execute = execute,
    .crash = crash,
    .set_hung = set_hung,
    .set_host = set_host,
    .set_cut = tuple_set_cut,
    .take_traffic = tuple_take_traffic,
    .join_wan = tuple_join_wan,
    .sample = sample,
    .read_log = job_read_log,
    .recount = recount,
    .finish = finish,
    .violation_s = violation_s,
    .dropped = dropped,
    .files_changed = files_changed,
    .refusal = refusal,
};
