/* A steerer's whole stack, with its policy's process and its database, against a target that is a
 * model, on a clock that skips every wait. It fails if anything has grown from the middle to the
 * end.
 *
 * Usage: month WORKER DAYS JOBS PUSH. The jobs are only watched, so that the policy asks for a
 * rescale in nearly every epoch, which is what stores most. */
#include <malloc.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/timeline.h"
#include "base/folder.h"
#include "connect/driver.h"
#include "experiment/launch.h"
#include "runtime/orchestrator/processes.h"

#define DAY_NS (86400 * NS_PER_S)
#define PODS 5
#define MAX_GROWTH 1.05

typedef struct {
    double database_mib;
    double heap_mib;
    double policy_mib; /* resident */
} Sizes;

static struct {
    const RunPlan *plan;
    Attachment *attachment;
    const char *database;
    int64_t push_ns;
    int64_t end_ns;
    Sizes sizes[2];
    size_t taken;
} model;

static gboolean open_model(Attachment *attachment, GError **error)
{
    static const HttpApi api = {.title = "Model"};

    return (attachment->http = http_new(&api, &attachment->options.http, error)) != NULL;
}

static OrcaNode *describe(G_GNUC_UNUSED Attachment *attachment, RunningJob *job,
                          G_GNUC_UNUSED GError **error)
{
    static const char *const attributes[] = {
        "name", "work", "kind", "Source",      "rate",
        "0",    "cost", "1ms",  "parallelism", G_STRINGIFY(PODS)};
    OrcaNode *application = orca_node_new("application", "model", 1);
    OrcaNode *op = orca_node_new("operator", "model", 1);

    for (size_t i = 0; i < G_N_ELEMENTS(attributes); i += 2)
        orca_node_set(op, attributes[i], attributes[i + 1]);
    orca_node_set(application, "name", job->asked);
    orca_node_append(application, op);
    job->id = g_strdup(job->asked);
    return application;
}

/* One pod restarts every hour. */
static void observe_job(Attachment *attachment, const OrcaAttachedJob *job)
{
    int64_t hours = attachment_now_ns(attachment) / (DAY_NS / 24);
    OrcaObservedReplica pods[PODS];

    for (int i = 0; i < PODS; i++)
        pods[i] =
            (OrcaObservedReplica){.running = TRUE, .deployment = i == 0 ? (double)hours + 1 : 1};
    attachment_report(attachment, (OrcaAttachedInput){ORCA_ATTACHED_OBSERVED, .job = job->index,
                                                      .observed.vertices = &(OrcaObservedVertex){
                                                          .count = PODS, .replicas = pods}});
}

static void observe_nothing(G_GNUC_UNUSED Attachment *attachment)
{
}

static void read_job(Attachment *attachment, const OrcaAttachedJob *job)
{
    OrcaRawSample samples[PODS];

    for (uint32_t i = 0; i < PODS; i++) {
        samples[i] =
            (OrcaRawSample){0, i, .sampled_ns = attachment_now_ns(attachment), .has_rates = TRUE};
        for (int k = 0; k < ORCA_BUILTIN_COUNT; k++)
            samples[i].values[k] = k == ORCA_CPU_S ? 1 : 100;
    }
    attachment_report(attachment, (OrcaAttachedInput){ORCA_ATTACHED_SAMPLES, .job = job->index,
                                                      .count = PODS, .samples.items = samples});
}

static const TargetDriver model_target = {"model",
                                          "Model",
                                          &(MetricsDriver){NULL, read_job},
                                          open_model,
                                          describe,
                                          .observe = observe_nothing,
                                          .observe_job = observe_job};

static Sizes measure(void)
{
    const Child *policy = policy_process_of(model.attachment->loop.supervisors->pdata[0]);
    g_autofree char *path = g_strdup_printf("/proc/%d/statm", (int)child_pid(policy));
    g_autofree char *pages = NULL;
    g_autofree char *log_path = g_strconcat(model.database, "-wal", NULL);
    struct stat database = {0};
    struct stat log = {0};
    struct mallinfo2 heap = mallinfo2();

    ORCA_CHECK(g_file_get_contents(path, &pages, NULL, NULL) &&
               stat(model.database, &database) == 0 && stat(log_path, &log) == 0);
    return (Sizes){(double)(database.st_size + log.st_size) / 0x1p20,
                   (double)(heap.uordblks + heap.hblkhd) / 0x1p20,
                   g_ascii_strtod(strchr(pages, ' '), NULL) * getpagesize() / 0x1p20};
}

/* A period's work is in the two seconds before its end, and in the poll at its end. */
static gboolean skip_ahead(G_GNUC_UNUSED const RunPlan *plan, int64_t now_ns, GError **error)
{
    Attachment *attachment = model.attachment;
    int64_t left_ns = model.push_ns - now_ns % model.push_ns;

    if (attachment->origin_ns != 0 && attachment->call == NULL &&
        loop_policies_are_idle(&attachment->loop) && loop_catch_up(&attachment->loop) > now_ns &&
        loop_policies_are_idle(&attachment->loop) && attachment->call == NULL)
        attachment->origin_ns -= left_ns > 2 * NS_PER_S ? left_ns - 2 * NS_PER_S : NS_PER_S;
    if (model.taken < 2 && now_ns >= (model.taken == 0 ? model.end_ns / 2 : model.end_ns))
        model.sizes[model.taken++] = measure();
    launch_interrupted = model.taken == 2;
    return model.plan->progress(model.plan, now_ns, error);
}

static gboolean wake_up(G_GNUC_UNUSED void *data)
{
    return G_SOURCE_CONTINUE;
}

static gboolean run(const RunPlan *plan, void *attachment, GError **error)
{
    RunPlan skipping = *plan;

    model.plan = plan;
    skipping.progress = skip_ahead;
    g_timeout_add(1, wake_up, NULL);
    return attachment_run(&skipping, attachment, error);
}

/* What is left must still read true: each job takes 500 tuples a second throughout. */
static gboolean check_timeline(Store *store, int64_t run_id)
{
    g_autoptr(Run) stored = run_load(store, run_id, NULL);
    g_autoptr(Timeline) timeline = timeline_load(store, stored, TIMELINE_OPERATORS, 100000);
    double kept_days = (stored->duration_s - run_figure(stored, "pruned_s")) / 86400;
    double peak = 0;

    FOR_EACH (const Line, line, timeline->lines) {
        for (uint32_t i = 0; g_str_equal(line->name, "tuples_in") && i < timeline->grid.count; i++)
            peak = fmax(peak, line->mean[i]);
    }
    printf("%.2f days are kept, in which the load peaks at %.0f/s\n", kept_days, peak);
    return fabs(kept_days - 7) < 0.1 && fabs(peak / (PODS * 100) - 1) < 0.05;
}

static gboolean has_not_grown(const char *what, double middle_mib, double end_mib)
{
    printf("%s: %.1f MiB in the middle, %.1f at the end\n", what, middle_mib, end_mib);
    return end_mib <= middle_mib * MAX_GROWTH;
}

int main(int argc, char **argv)
{
    ORCA_CHECK(argc == 5 && quantity_parse_duration(argv[4], &model.push_ns, NULL));

    /* Policies are started from the program beside this one. */
    g_autofree char *own_folder = g_path_get_dirname(argv[0]);
    g_autofree char *link = g_build_filename(own_folder, "spyhop-worker", NULL);
    g_autofree char *worker = g_canonicalize_filename(argv[1], NULL);
    unlink(link);
    ORCA_CHECK(symlink(worker, link) == 0 && freopen("/dev/null", "w", stderr) != NULL);

    g_autofree char *folder = g_dir_make_tmp("spyhop-month-XXXXXX", NULL);
    g_autofree char *database = g_build_filename(folder, "results.db", NULL);
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (gint64 i = g_ascii_strtoll(argv[3], NULL, 10); i > 0; i--) {
        g_autofree char *name = g_strdup_printf("job%d", (int)i);
        g_strv_builder_add(names, name);
    }

    g_auto(GStrv) jobs = g_strv_builder_end(names);
    g_autofree char *xml =
        g_strdup_printf("<scenario><platform pause='group' metric-push='%s'/><orchestrator "
                        "policy='hpa' poll='%s'/></scenario>",
                        argv[4], argv[4]);
    g_autoptr(GError) error = NULL;
    g_autoptr(Attachment) attachment = attachment_open(
        &model_target,
        &(AttachOptions){.jobs = (const char *const *)jobs, .limits.min_parallelism = 1}, &error);
    g_autoptr(Launch) launch = launch_prepare_text(
        xml, "model",
        &(LaunchSettings){database,
                          .amendment = &(ScenarioAmendment){attachment_amend, attachment}},
        &error);
    g_autoptr(Store) store = launch != NULL ? store_open(database, STORE_CREATE, &error) : NULL;

    model.attachment = attachment;
    model.database = database;
    model.end_ns = g_ascii_strtoll(argv[2], NULL, 10) * DAY_NS;
    if (store == NULL || !attachment_check(attachment, launch->scenario, &error) ||
        !launch_run(launch, store, &(World){.name = "model"}, run, attachment, &error)) {
        puts(error->message);
        return 1;
    }

    const Sizes *sizes = model.sizes;
    gboolean holds = check_timeline(store, launch->run_id);
    holds &= has_not_grown("database", sizes[0].database_mib, sizes[1].database_mib);
    holds &= has_not_grown("the steerer's heap", sizes[0].heap_mib, sizes[1].heap_mib);
    holds &= has_not_grown("the policy's process", sizes[0].policy_mib, sizes[1].policy_mib);
    folder_remove(folder);
    return holds ? 0 : 1;
}
