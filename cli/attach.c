/* Checks the options for an attached world, and launches the run. */
#include "cli/attach.h"

#include "base/quantity.h"

enum {
    DEFAULT_RESCALES_PER_HOUR = 6,
    MAX_RESCALES_PER_HOUR = 3600,
    MAX_REPLICAS = 32768,
};

#define DEFAULT_PATIENCE_NS (900 * NS_PER_S)

static gboolean steers(const AttachSettings *settings)
{
    return settings->apply || settings->min_parallelism != NULL ||
           settings->max_parallelism != NULL || settings->rescales_per_hour != NULL;
}

static gboolean names_cluster(const AttachSettings *settings)
{
    return settings->job != NULL || settings->token_file != NULL || settings->ca_file != NULL ||
           settings->cert_file != NULL;
}

gboolean attach_refuse(const AttachSettings *settings, GError **error)
{
    return !(settings->url != NULL || names_cluster(settings) || steers(settings)) ||
           spyhop_bad_input(error, "--url, --job and the options that go with them are for Flink; "
                                   "add --on flink");
}

static gboolean read_options(const AttachSettings *settings, AttachOptions *options, GError **error)
{
    if (settings->url == NULL && names_cluster(settings))
        return spyhop_bad_input(error, "--job and credentials need a cluster; name it with --url");
    if (settings->job == NULL && steers(settings))
        return spyhop_bad_input(error, "--apply and its bounds are for a job that is running "
                                       "already; name it with --job");
    if (!command_parse_uint("--min-parallelism", settings->min_parallelism, MAX_REPLICAS,
                            &options->limits.min_parallelism, error) ||
        !command_parse_uint("--max-parallelism", settings->max_parallelism, MAX_REPLICAS,
                            &options->limits.max_parallelism, error) ||
        !command_parse_uint("--rescales-per-hour", settings->rescales_per_hour,
                            MAX_RESCALES_PER_HOUR, &options->limits.rescales_per_hour, error))
        return FALSE;
    return options->limits.max_parallelism == 0 ||
           options->limits.min_parallelism <= options->limits.max_parallelism ||
           spyhop_bad_input(error, "--min-parallelism: it is above --max-parallelism; lower it");
}

Status attach_run(const World *world, const char *scenario, const AttachSettings *settings,
                  int64_t patience_ns, GError **error)
{
    AttachOptions options = {
        .http = {settings->url, settings->token_file, settings->ca_file, settings->cert_file},
        .job = settings->job,
        .limits = {settings->apply, .min_parallelism = 1,
                   .rescales_per_hour = DEFAULT_RESCALES_PER_HOUR},
        .patience_ns = patience_ns > 0 ? patience_ns : DEFAULT_PATIENCE_NS,
    };

    if (!read_options(settings, &options, error))
        return STATUS_BAD_INPUT;
    if (scenario == NULL && launch_settings.duration == NULL) {
        spyhop_bad_input(error, "--duration: it is missing; say how long to watch, such as 1h");
        return STATUS_BAD_INPUT;
    }

    g_autoptr(Attachment) attachment = attachment_open(world->target, &options, error);
    if (attachment == NULL)
        return STATUS_BAD_INPUT;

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
