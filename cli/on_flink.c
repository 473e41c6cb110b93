/* `spyhop run --on flink`: checks the options, and launches the run. */
#include "cli/on_flink.h"

#include "base/quantity.h"
#include "cli/launch.h"
#include "cli/report/watch.h"
#include "connect/flink/flink.h"

enum {
    USUAL_RESCALES_PER_HOUR = 6,
    MOST_RESCALES_PER_HOUR = 3600,
    MOST_REPLICAS = 32768,
};

#define USUAL_PATIENCE_NS (900 * NS_PER_S)

static gboolean steers(const FlinkSettings *settings)
{
    return settings->apply || settings->min_parallelism != NULL ||
           settings->max_parallelism != NULL || settings->rescales_per_hour != NULL;
}

static gboolean names_cluster(const FlinkSettings *settings)
{
    return settings->job != NULL || settings->token_file != NULL || settings->ca_file != NULL ||
           settings->cert_file != NULL;
}

gboolean on_flink_refuse(const FlinkSettings *settings, GError **error)
{
    return !(settings->url != NULL || names_cluster(settings) || steers(settings)) ||
           spyhop_bad_input(error, "--url, --job and the options that go with them are for Flink; "
                                   "add --on flink");
}

static gboolean read_count(const char *option, const char *text, guint64 most, uint32_t *count,
                           GError **error)
{
    guint64 read = *count;
    gboolean sound = text == NULL || command_parse_count(option, text, 1, most, &read, error);

    *count = (uint32_t)read;
    return sound;
}

static gboolean read_options(const FlinkSettings *settings, FlinkOptions *options, GError **error)
{
    if (settings->url == NULL && names_cluster(settings))
        return spyhop_bad_input(error, "--job and credentials need a cluster; name it with --url");
    if (settings->job == NULL && steers(settings))
        return spyhop_bad_input(error, "--apply and its bounds are for a job that is running "
                                       "already; name it with --job");
    if (!read_count("--min-parallelism", settings->min_parallelism, MOST_REPLICAS,
                    &options->min_parallelism, error) ||
        !read_count("--max-parallelism", settings->max_parallelism, MOST_REPLICAS,
                    &options->max_parallelism, error) ||
        !read_count("--rescales-per-hour", settings->rescales_per_hour, MOST_RESCALES_PER_HOUR,
                    &options->rescales_per_hour, error))
        return FALSE;
    return options->max_parallelism == 0 || options->min_parallelism <= options->max_parallelism ||
           spyhop_bad_input(error, "--min-parallelism: it is above --max-parallelism; lower it");
}

Status on_flink_run(const char *scenario, const FlinkSettings *settings, int64_t patience_ns,
                    Viewing viewing, GError **error)
{
    FlinkOptions options = {.url = settings->url,
                            .job = settings->job,
                            .token_file = settings->token_file,
                            .ca_file = settings->ca_file,
                            .cert_file = settings->cert_file,
                            .apply = settings->apply,
                            .min_parallelism = 1,
                            .rescales_per_hour = USUAL_RESCALES_PER_HOUR,
                            .patience_ns = patience_ns > 0 ? patience_ns : USUAL_PATIENCE_NS};

    if (!read_options(settings, &options, error))
        return STATUS_BAD_INPUT;
    if (scenario == NULL && launch_settings.duration == NULL) {
        spyhop_bad_input(error, "--duration: it is missing; say how long to watch, such as 1h");
        return STATUS_BAD_INPUT;
    }

    g_autoptr(Flink) flink = flink_open(&options, error);
    if (flink == NULL)
        return STATUS_BAD_INPUT;

    LaunchSettings amended = launch_settings;
    amended.amendment = flink_amendment(flink);

    g_autoptr(Launch) launch = scenario != NULL
                                   ? launch_prepare(scenario, &amended, error)
                                   : launch_prepare_text("<scenario/>", "flink", &amended, error);
    if (launch == NULL || !flink_check(flink, launch->scenario, error))
        return STATUS_BAD_INPUT;

    /* Nothing is left ideal where nothing is simulated. */
    g_ptr_array_set_size(launch->scenario->ideal, 0);
    launch->journal = TRUE;
    launch->speed = 1;
    return watch_launch(viewing.wanted, viewing.address, launch, "flink", flink_run, flink, error);
}
