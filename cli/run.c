/* `spyhop run`: runs a scenario on real processes. */
#include "base/quantity.h"
#include "base/suggest.h"
#include "cli/attach.h"
#include "cli/resume.h"
#include "runtime/sites.h"

#define SLOWEST 0.001
#define FASTEST 10000

static char *place;
static char *speed;
static char *listen_address;
static char *key_file;
static char *site_name;
static char *peers_file;
static char *awaited;
static char *patience;
static char *grace;
static char *from_checkpoint;
static char **slurm_options;
static AttachSettings attach;
static gboolean resuming;

#define OR_TARGET(name, ...) "|" #name

static const GOptionEntry options[] = {
    TEXT_OPTION("on", &place, "Where its hosts come from; local by default",
                "local|slurm" TARGET_DRIVERS(OR_TARGET)),
    TEXT_OPTION("speed", &speed, "Let scenario time pass X times as fast", "X"),
    TEXT_OPTION("listen", &listen_address,
                "Take agents and ctl from other machines here; port 0 is any", "ADDRESS:PORT"),
    TEXT_OPTION("key", &key_file, "The site's keys, from `spyhop ctl keygen`", "FILE"),
    TEXT_OPTION("site", &site_name, "Run only this site; others start the rest", "NAME"),
    TEXT_OPTION("peers", &peers_file,
                "For --site: a line of SITE ADDRESS:PORT PUBLIC_KEY for each site", "FILE"),
    TEXT_OPTION("await", &awaited, "Hosts that will join by hand, rather than start here",
                "HOST,...|all"),
    TEXT_OPTION("wait", &patience,
                "Give up if they have not all joined by then, or if an attached system is silent "
                "for so long",
                "D"),
    TEXT_OPTION("grace", &grace, "Keep PEs running this long if the controller dies; 0 by default",
                "D"),
    {"resume", 0, 0, G_OPTION_ARG_NONE, &resuming,
     "Take over a site, or a run that has a grace period: the newest in --output, or that of "
     "SCENARIO or of a number",
     NULL},
    TEXT_OPTION("from-checkpoint", &from_checkpoint,
                "Go on from an earlier run's working folder, or from one checkpoint in it", "PATH"),
    LIST_OPTION("slurm-option", &slurm_options, "Pass this to srun; may be repeated", "OPTION"),
    {"watch", 0, 0, G_OPTION_ARG_NONE, &watch_settings.wanted,
     "Serve a live report, /metrics for Prometheus and /healthz to this machine", NULL},
    TEXT_OPTION("watch-at", &watch_settings.address,
                "The same, here rather than on any free port of 127.0.0.1", "ADDRESS:PORT"),
    TEXT_OPTION("url", &attach.url, "Flink's web address; without it, a private Flink is started",
                "URL"),
    TEXT_OPTION("kubeconfig", &attach.kubeconfig,
                "Else $KUBECONFIG, ~/.kube/config or the pod's own", "FILE"),
    TEXT_OPTION("context", &attach.context, "Of the kubeconfig, if not its current one", "NAME"),
    TEXT_OPTION("namespace", &attach.namespace, "Of the workloads, if not the context's", "NAME"),
    TEXT_OPTION("prometheus", &attach.prometheus, "Read their Kafka lag from this server", "URL"),
    LIST_OPTION("query", &attach.queries,
                "Read one of their metrics with this query; may be repeated", "NAME=PROMQL"),
    LIST_OPTION("job", &attach.jobs,
                "Watch this running job: Flink's id or name, or KIND/NAME[:GROUP]; may be repeated",
                "JOB"),
    {"apply", 0, 0, G_OPTION_ARG_NONE, &attach.apply, "Let the policy rescale those jobs", NULL},
    TEXT_OPTION("min-parallelism", &attach.min_parallelism,
                "Shrink none of their operators below this", "N"),
    TEXT_OPTION("max-parallelism", &attach.max_parallelism,
                "Grow none of their operators beyond this", "N"),
    TEXT_OPTION("rescales-per-hour", &attach.rescales_per_hour,
                "Rescale each at most this often; 6 by default", "N"),
    TEXT_OPTION("token-file", &attach.token_file,
                "Send Flink or Prometheus the bearer token in this file", "FILE"),
    TEXT_OPTION("ca", &attach.ca_file, "Trust these certificates for it, in PEM", "FILE"),
    TEXT_OPTION("cert", &attach.cert_file, "Show it this certificate and key, in PEM", "FILE"),
    {0},
};

static gboolean check_place(GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

    g_strv_builder_add_many(builder, "local", "slurm", NULL);
    for (const World *world = worlds; world->name != NULL; world++) {
        if (world->target != NULL)
            g_strv_builder_add(builder, world->name);
    }

    g_auto(GStrv) places = g_strv_builder_end(builder);
    return place == NULL ||
           suggest_check("--on: cannot run on", place, (const char *const *)places, error);
}

static gboolean read_options(RuntimeOptions *read, GError **error)
{
    *read = (RuntimeOptions){
        .speed = 1,
        .on_slurm = g_strcmp0(place, "slurm") == 0,
        .slurm_options = (const char *const *)slurm_options,
        .listen = listen_address,
        .key_file = key_file,
        .from_checkpoint = from_checkpoint,
        .site_name = site_name,
        .peers_file = peers_file,
    };
    if (!check_place(error))
        return FALSE;
    if (speed && (!quantity_parse_number(speed, &read->speed, NULL) || read->speed < SLOWEST ||
                  read->speed > FASTEST))
        return spyhop_bad_input(error, "--speed: '%s' is no speed; give a number from %g to %d",
                                speed, SLOWEST, FASTEST);
    if (awaited && !listen_address)
        return spyhop_bad_input(error,
                                "--await: agents need somewhere to join; add --listen and --key");
    return command_parse_duration("--wait", patience, &read->patience_ns, error) &&
           command_parse_duration("--grace", grace, &read->grace_ns, error);
}

static Status resume(const char *which, GError **error)
{
    if (!place && !speed && !listen_address && !key_file && !awaited && !patience && !grace &&
        !slurm_options && !site_name && !peers_file && !from_checkpoint)
        return resume_main(which, error);
    return command_refuse(error,
                          "--resume: a run keeps the options that it began with; leave them out");
}

static Status run_attached(const World *world, const char *scenario, const RuntimeOptions *chosen,
                           GError **error)
{
    if (chosen->speed == 1 && !listen_address && !key_file && !grace && !slurm_options &&
        !site_name && !peers_file && !from_checkpoint)
        return attach_run(world, scenario, &attach, chosen->patience_ns, error);
    return command_refuse(
        error,
        "--on %s: it runs in real time, on %s's own hosts; leave out "
        "--speed, --listen, --key, --grace, --from-checkpoint, --site, --peers and --slurm-option",
        world->name, world->system);
}

typedef struct {
    const Scenario *scenario;
    const RuntimeOptions *options;
} AllSites;

static gboolean run_all_sites(const RunPlan *plan, void *data, GError **error)
{
    const AllSites *all = data;

    return sites_run_all(plan, all->scenario, all->options, error);
}

static Status run_sites(Launch *launch, const RuntimeOptions *chosen, GError **error)
{
    AllSites all = {launch->scenario, chosen};

    launch->speed = chosen->speed;
    return sites_check_all(launch->scenario, chosen, error)
               ? command_launch(launch, own_world, run_all_sites, &all, error)
               : STATUS_BAD_INPUT;
}

static Status run(char **arguments, GError **error)
{
    g_auto(GStrv) hosts = awaited ? g_strsplit(awaited, ",", -1) : NULL;
    const World *world = world_find(place);
    RuntimeOptions chosen;

    if (world->target == NULL && !attach_refuse(&attach, error))
        return STATUS_BAD_INPUT;
    if (resuming)
        return resume(arguments[0], error);
    if (!arguments[0] && !attach.jobs && world->target == NULL)
        return command_refuse(error, "usage: spyhop run SCENARIO; see 'spyhop run --help'");
    if (!read_options(&chosen, error))
        return STATUS_BAD_INPUT;
    if (world->target != NULL)
        return run_attached(world, arguments[0], &chosen, error);
    chosen.awaited = (const char *const *)hosts;

    g_autoptr(Launch) launch = command_prepare(NULL, arguments[0], &launch_settings, error);
    if (!launch)
        return STATUS_BAD_INPUT;

    int64_t needed_ns = resume_needed_grace_ns(launch->scenario, chosen.speed);
    chosen.grace_ns = MAX(chosen.grace_ns, needed_ns);
    if (site_name || peers_file)
        return resume_launch(launch, &chosen, error);
    if (launch->scenario->setup->agreements)
        return run_sites(launch, &chosen, error);
    return runtime_check(launch->scenario, &chosen, error) ? resume_launch(launch, &chosen, error)
                                                           : STATUS_BAD_INPUT;
}

const Command run_command = {
    .name = "run",
    .usage = "SCENARIO",
    .summary = "Run a scenario on real processes, here, on a cluster, Flink or Kubernetes",
    .details = "Results are in scenario time, whatever the speed. The exit status is 1 if an "
               "<expect> fails.\n\nExamples:\n"
               "  spyhop run scenarios/autoscale.xml --policy ds2 --speed 20\n"
               "  spyhop run shop.xml --grace 2m; spyhop run --resume\n"
               "  spyhop run shop.xml --on slurm --slurm-option=--partition=short\n"
               "  spyhop run --on flink --url http://localhost:8081 --job Shop --duration 1h\n"
               "  spyhop run --on kubernetes --job deployment/orders --policy hpa --apply\n"
               "  spyhop run shop.xml --listen 10.0.0.1:7400 --key site.key --await all\n"
               "  spyhop run storm.xml --site coast --key coast.key --peers peers.txt\n",
    .max_arguments = 1,
    .options = options,
    .shared_options = {launch_scenario_options, launch_store_options},
    .offers_json = TRUE,
    .run = run,
};
