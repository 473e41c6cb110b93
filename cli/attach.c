/* Checks the options for an attached world, and launches the run. */
#include "cli/attach.h"

#include "base/quantity.h"

enum {
    DEFAULT_RESCALES_PER_HOUR = 6,
    MAX_RESCALES_PER_HOUR = 3600,
    MAX_REPLICAS = 32768,
};

static gboolean steers(const AttachSettings *settings)
{
    return settings->apply || settings->min_parallelism != NULL ||
           settings->max_parallelism != NULL || settings->rescales_per_hour != NULL;
}

gboolean attach_refuse(const AttachSettings *settings, GError **error)
{
    return !(settings->url || settings->jobs || settings->kubeconfig || settings->context ||
             settings->namespace || settings->prometheus || settings->queries ||
             settings->token_file || settings->ca_file || settings->cert_file ||
             steers(settings)) ||
           spyhop_bad_input(error, "--url, --job and the options that go with them are for another "
                                   "system; add --on flink or --on kubernetes");
}

static gboolean read_options(const AttachSettings *settings, AttachOptions *options, GError **error)
{
    guint64 least = 1;

    if (settings->jobs == NULL && steers(settings))
        return spyhop_bad_input(error, "--apply and its bounds are for a job that is running "
                                       "already; name it with --job");
    if (!command_parse_count("--min-parallelism", settings->min_parallelism, 0, MAX_REPLICAS,
                             &least, error) ||
        !command_parse_uint("--max-parallelism", settings->max_parallelism, MAX_REPLICAS,
                            &options->limits.max_parallelism, error) ||
        !command_parse_uint("--rescales-per-hour", settings->rescales_per_hour,
                            MAX_RESCALES_PER_HOUR, &options->limits.rescales_per_hour, error))
        return FALSE;
    options->limits.min_parallelism = (uint32_t)least;
    return options->limits.max_parallelism == 0 ||
           options->limits.min_parallelism <= options->limits.max_parallelism ||
           spyhop_bad_input(error, "--min-parallelism: it is above --max-parallelism; lower it");
}

static Status run_once(const World *world, const char *scenario, Attachment *attachment,
                       GError **error)
{
    LaunchSettings amended = launch_settings;
    amended.amendment = &(ScenarioAmendment){attachment_amend, attachment};

    g_autoptr(Launch) launch = scenario != NULL
                                   ? command_prepare(NULL, scenario, &amended, error)
                                   : command_prepare("<scenario/>", world->name, &amended, error);
    if (launch == NULL || !attachment_check(attachment, launch->scenario, error))
        return STATUS_BAD_INPUT;

    launch->speed = 1;
    return command_launch(launch, world, world->run, attachment, error);
}

/* A job that is being upgraded may not be there yet. NULL if a signal comes first. */
static Attachment *open_again(const World *world, const AttachOptions *options)
{
    for (guint failures = 1; !launch_interrupted; failures++) {
        g_autoptr(GError) error = NULL;
        Attachment *attachment = attachment_open(world->target, options, &error);

        if (attachment != NULL)
            return attachment;
        g_printerr("%s\nSpyhop tries again.\n", error->message);
        for (int64_t left_ns = orca_back_off_ns(failures); left_ns > 0 && !launch_interrupted;
             left_ns -= NS_PER_S / 4)
            g_usleep(G_USEC_PER_SEC / 4);
    }
    return NULL;
}

Status attach_run(const World *world, const char *scenario, const AttachSettings *settings,
                  int64_t wait_ns, GError **error)
{
    AttachOptions options = {
        .http = {settings->url, settings->token_file, settings->ca_file,
                 .cert_file = settings->cert_file},
        .jobs = (const char *const *)settings->jobs,
        .limits = {settings->apply, .rescales_per_hour = DEFAULT_RESCALES_PER_HOUR},
        .wait_ns = wait_ns,
        .kubeconfig = settings->kubeconfig,
        .context = settings->context,
        .namespace = settings->namespace,
        .prometheus = settings->prometheus,
        .queries = (const char *const *)settings->queries,
    };

    if (scenario == NULL && settings->jobs == NULL)
        return command_refuse(error, "--on %s: give a scenario, or name a running job with --job",
                              world->name);

    Attachment *attachment = read_options(settings, &options, error)
                                 ? attachment_open(world->target, &options, error)
                                 : NULL;
    Status status = STATUS_BAD_INPUT;
    g_auto(GStrv) jobs = NULL;

    while (attachment != NULL) {
        status = run_once(world, scenario, attachment, error);

        GStrv next = status <= STATUS_UNMET ? attachment_next_jobs(attachment) : NULL;
        attachment_free(attachment);
        g_strfreev(jobs);
        jobs = next;
        options.jobs = (const char *const *)jobs;
        options.follows_another = TRUE;
        attachment = jobs != NULL ? open_again(world, &options) : NULL;
    }
    if (launch_interrupted && status <= STATUS_UNMET)
        g_printerr("A signal has ended the run: %s.\n", g_strsignal(launch_interrupted));
    return status;
}
