/* Simulates one trial, and keeps no more of it than its outcome. */
#include "experiment/tune/trial.h"

#include "base/folder.h"
#include "base/format.h"
#include "base/quantity.h"
#include "experiment/launch.h"
#include "experiment/tune/load.h"
#include "sim/sim.h"
#include "traces/trace.h"

#define DAY_S 86400.0
#define MIN_DAYS 4
#define DEFAULT_PARTS 8
#define LOOKS_PER_PART 8

#define PACKED "(ayaayssxdadayayu)"
#define UNPACKED "(^&ay^aay&s&sxd@ad^&ay^&ayu)"

const char *const cost_figures[] = {
    [COST_MONEY] = "cost", [COST_SLOTS] = "slot_seconds", [COST_REPLICAS] = "replica_seconds"};

typedef struct {
    RunPlan plan;          /* first, so that a hook finds the rest */
    const RunPlan *stored; /* the launch's plan if the run is stored, else NULL */
    OrcaRecorder recorder;
    SimWatch watch;
    TrialTask task;
    TrialSetting setting;
    TrialOutcome outcome;
    gboolean was_stopped;
    SimTotals seen;        /* at the last look */
    double warmup_dropped; /* NaN until the warm-up is over */
} Simulation;

GBytes *trial_pack(const TrialTask *task, const TrialSetting *setting)
{
    g_autoptr(GVariant) packed = g_variant_ref_sink(
        g_variant_new("(^ay^aayssxd@ad^ay^ayu)", task->xml,
                      task->params != NULL ? task->params : (char *[]){NULL}, task->engine,
                      or_empty(task->label), task->skip_ns, task->max_outside_s,
                      g_variant_new_fixed_array(G_VARIANT_TYPE_DOUBLE, task->max_costs, MAX_PARTS,
                                                sizeof(double)),
                      setting->path, setting->database, setting->cost_kind));

    return g_variant_get_data_as_bytes(packed);
}

/* Borrows all but the params from `packed`. */
static gboolean unpack(GVariant *packed, TrialTask *task, TrialSetting *setting)
{
    g_autoptr(GVariant) max_costs = NULL;

    g_variant_get(packed, UNPACKED, &task->xml, &task->params, &task->engine, &task->label,
                  &task->skip_ns, &task->max_outside_s, &max_costs, &setting->path,
                  &setting->database, &setting->cost_kind);
    if (g_variant_get_size(max_costs) != sizeof task->max_costs ||
        setting->cost_kind > COST_REPLICAS)
        return FALSE;
    g_variant_store(max_costs, task->max_costs);
    return TRUE;
}

static void take_figure(Simulation *simulation, const char *name, double value)
{
    TrialOutcome *outcome = &simulation->outcome;

    if (g_str_equal(name, cost_figures[simulation->setting.cost_kind]))
        outcome->costs[outcome->part_count - 1] = value;
    else if (g_str_equal(name, "slo_violation_s"))
        outcome->outside_s[outcome->part_count - 1] = value;
    else if (g_str_equal(name, "rescales"))
        outcome->rescales = value;
    else if (g_str_equal(name, "alerts"))
        outcome->alerts = value;
    else if (g_str_equal(name, "tuples_shed") || g_str_equal(name, "tuples_lost"))
        outcome->dropped += value;
}

static void take_record(OrcaRecorder *recorder, const OrcaRecord *record)
{
    Simulation *simulation =
        (Simulation *)(void *)((char *)recorder - offsetof(Simulation, recorder));

    if (record->kind == ORCA_RECORD_FIGURE)
        take_figure(simulation, record->name, record->value);
    if (simulation->stored != NULL)
        simulation->stored->recorder->record(simulation->stored->recorder, record);
}

static double cost_of(const Simulation *simulation, SimTotals totals)
{
    const double costs[] = {[COST_MONEY] = totals.cost,
                            [COST_SLOTS] = totals.slot_seconds,
                            [COST_REPLICAS] = totals.replica_seconds};

    return costs[simulation->setting.cost_kind];
}

static int64_t end_of_part(const Simulation *simulation, guint part)
{
    return simulation->plan.setup->warmup_ns +
           llround((part + 1) * simulation->outcome.part_s * NS_PER_S);
}

/* A step of the simulation can go past the end of a part, so totals are interpolated. */
static void end_part(Simulation *simulation, SimTotals now)
{
    const TrialTask *task = &simulation->task;
    TrialOutcome *outcome = &simulation->outcome;
    SimTotals seen = simulation->seen;
    guint part = outcome->parts_done++;
    int64_t from_ns = MAX(seen.now_ns, simulation->plan.setup->warmup_ns);
    double share =
        (double)(end_of_part(simulation, part) - from_ns) / (double)(now.now_ns - from_ns);

    outcome->costs[part] =
        cost_of(simulation, seen) + share * (cost_of(simulation, now) - cost_of(simulation, seen));
    outcome->outside_s[part] =
        seen.slo_violation_s + share * (now.slo_violation_s - seen.slo_violation_s);
    simulation->was_stopped |=
        (task->max_costs[part] > 0 && outcome->costs[part] > task->max_costs[part]) ||
        (task->max_outside_s > 0 && outcome->outside_s[part] > task->max_outside_s);
}

/* The last part ends with the summary. */
static gboolean has_ended_part(const Simulation *simulation, int64_t now_ns)
{
    const TrialOutcome *outcome = &simulation->outcome;

    return !simulation->was_stopped && outcome->parts_done + 1 < outcome->part_count &&
           now_ns >= end_of_part(simulation, outcome->parts_done);
}

/* Totals take time, so they are looked at only now and then, and where a part has ended. */
static void look(Simulation *simulation, int64_t now_ns)
{
    int64_t warmup_ns = simulation->plan.setup->warmup_ns;
    gboolean ends_warmup = isnan(simulation->warmup_dropped) && now_ns >= warmup_ns;

    if (!ends_warmup && !has_ended_part(simulation, now_ns) &&
        ns_to_seconds(now_ns - simulation->seen.now_ns) <
            simulation->outcome.part_s / LOOKS_PER_PART)
        return;

    SimTotals seen = simulation->seen;
    SimTotals now = sim_totals(&simulation->watch);
    if (ends_warmup)
        simulation->warmup_dropped = seen.dropped + (now.dropped - seen.dropped) *
                                                        (double)(warmup_ns - seen.now_ns) /
                                                        (double)MAX(now_ns - seen.now_ns, 1);
    while (has_ended_part(simulation, now_ns))
        end_part(simulation, now);
    simulation->seen = now;
}

static gboolean note_progress(const RunPlan *plan, int64_t now_ns, GError **error)
{
    Simulation *simulation = (Simulation *)plan;

    look(simulation, now_ns);
    if (simulation->was_stopped)
        return spyhop_run_broke(error, "it cannot win");
    return simulation->stored == NULL ||
           simulation->stored->progress(simulation->stored, now_ns, error);
}

static gboolean simulate(const RunPlan *plan, void *data, GError **error)
{
    Simulation *simulation = data;
    double span_s = ns_to_seconds(plan->setup->duration_ns - plan->setup->warmup_ns);
    double days = round(span_s / DAY_S);

    simulation->outcome.part_count = days >= MIN_DAYS ? (guint)MIN(days, MAX_PARTS) : DEFAULT_PARTS;
    simulation->outcome.part_s = span_s / simulation->outcome.part_count;
    simulation->stored = plan->recorder != NULL ? plan : NULL;
    simulation->recorder = (OrcaRecorder){take_record, .figures_only = plan->recorder == NULL};
    simulation->plan = *plan;
    simulation->plan.recorder = &simulation->recorder;
    simulation->plan.progress = note_progress;
    return sim_run_watched(&simulation->plan, simulation->task.engine, &simulation->watch, error);
}

static gboolean simulate_stored(Simulation *simulation, Launch *launch, GError **error)
{
    g_autoptr(Store) store = store_open(launch->output, STORE_CREATE, error);
    gboolean complete =
        store != NULL &&
        launch_run(launch, store, world_find(simulation->task.engine), simulate, simulation, error);

    simulation->outcome.run_id = launch->run_id;
    return complete;
}

static gboolean simulate_unstored(Simulation *simulation, Launch *launch, const char *path,
                                  GError **error)
{
    g_autofree char *folder = g_strconcat(path, ".files", NULL);
    g_autoptr(GError) failure = NULL;
    GHashTableIter traces;
    void *trace = NULL;

    g_hash_table_iter_init(&traces, launch->scenario->traces);
    while (simulation->task.skip_ns > 0 && g_hash_table_iter_next(&traces, NULL, &trace))
        g_hash_table_iter_replace(
            &traces, trace_slice(trace, simulation->task.skip_ns, launch->plan.setup->duration_ns));

    if (launch->scenario->setup->date_ns != 0)
        launch->scenario->setup->date_ns += simulation->task.skip_ns;
    launch->plan.folder = folder;
    simulate(&launch->plan, simulation, &failure);
    launch->plan.folder = NULL;
    folder_remove(folder);
    return simulation->was_stopped || error_pass_on(error, g_steal_pointer(&failure));
}

gboolean trial_serve(const char *path, GError **error)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
    g_autoptr(GBytes) bytes = file != NULL ? g_mapped_file_get_bytes(file) : g_bytes_new(NULL, 0);
    g_autoptr(GVariant) packed =
        g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE(PACKED), bytes, FALSE));
    Simulation simulation = {.warmup_dropped = NAN};
    TrialOutcome *outcome = &simulation.outcome;
    gboolean is_task = unpack(packed, &simulation.task, &simulation.setting);
    g_auto(GStrv) params = simulation.task.params;

    if (!is_task)
        return spyhop_bad_input(error, "%s: this is no trial; use `spyhop tune`", path);

    LaunchSettings settings = {.output = (char *)simulation.setting.database,
                               .label = (char *)simulation.task.label,
                               .params = *params != NULL ? params : NULL};
    g_autoptr(Launch) launch =
        launch_prepare_text(simulation.task.xml, simulation.setting.path, &settings, error);
    if (launch == NULL ||
        !(*settings.label != '\0' ? simulate_stored(&simulation, launch, error)
                                  : simulate_unstored(&simulation, launch, path, error)))
        return FALSE;

    outcome->parts_done = simulation.was_stopped ? outcome->parts_done : outcome->part_count;
    outcome->dropped = fmax(0, outcome->dropped - round(simulation.warmup_dropped)) /
                       fmax(load_until(launch->scenario, launch->plan.setup->duration_ns) -
                                load_until(launch->scenario, launch->plan.setup->warmup_ns),
                            1);

    g_autofree char *outcome_path = g_strconcat(path, TRIAL_OUTCOME, NULL);
    return g_file_set_contents_full(outcome_path, (const char *)outcome, sizeof *outcome,
                                    G_FILE_SET_CONTENTS_NONE, 0666, NULL) ||
           spyhop_run_broke(error, "%s: cannot write it; make room on its disk", path);
}
