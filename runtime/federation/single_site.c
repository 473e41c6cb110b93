/* Runs one site of a scenario by itself, and keeps its logbook in a file. */
#include "base/error.h"
#include "runtime/federation/membership.h"
#include "runtime/federation/peers.h"
#include "runtime/process/clock.h"
#include "runtime/sites.h"

#include <errno.h>
#include <stdio.h>

#define FLUSH_REAL_NS (50 * NS_PER_MS)

struct SingleSite {
    const Scenario *scenario;
    RuntimeOptions options;
    Membership membership;
    GArray *peers;
    Keyring *keys;

    char *path;
    FILE *file;
    int64_t flushed_ns;
    int problem; /* an errno */
};

void single_site_free(SingleSite *site)
{
    g_clear_pointer(&site->peers, g_array_unref);
    keyring_free(site->keys);
    g_free(site->path);
    g_free(site);
}

static gboolean check_own_line(const SingleSite *site, const char *name, const char *peers_file,
                               GError **error)
{
    const PeerSite *own = &g_array_index(site->peers, PeerSite, site->membership.site);

    if (!own->endpoint)
        return spyhop_bad_input(error,
                                "%s: site '%s' itself is not listed; add the line '%s ADDRESS:PORT "
                                "%s', where it is to listen",
                                peers_file, name, name, site->keys->public_key);
    if (!g_str_equal(own->key, site->keys->public_key))
        return spyhop_bad_input(error,
                                "%s: the key of site '%s' is not that of %s; give the site's own "
                                "key file, or correct the line",
                                peers_file, name, site->options.key_file);
    return TRUE;
}

SingleSite *single_site_new(const Scenario *scenario, const RuntimeOptions *options, GError **error)
{
    const char *name = options->site_name;
    const char *peers_file = options->peers_file;
    g_autoptr(SingleSite) site = g_new(SingleSite, 1);

    *site = (SingleSite){scenario, .options = *options};
    site->options.membership = &site->membership;
    if (!scenario->setup->agreements) {
        spyhop_bad_input(error, "--site: the scenario has no <site>; leave out --site and --peers");
        return NULL;
    }
    if (!name || !peers_file || !options->key_file || g_str_equal(options->key_file, "-")) {
        spyhop_bad_input(error, "a site by itself needs its name, its key and its peers; give "
                                "--site NAME --key FILE --peers FILE");
        return NULL;
    }
    site->membership.site = peers_find_site(scenario->setup, name, error);
    if (site->membership.site == ORCA_NO_INDEX) {
        g_prefix_error(error, "--site: ");
        return NULL;
    }
    if (!runtime_check(scenario, &site->options, error))
        return NULL;
    site->keys = keyring_load(options->key_file, error);
    site->peers = site->keys ? peers_load(peers_file, scenario->setup, error) : NULL;
    if (!site->peers || !check_own_line(site, name, peers_file, error))
        return NULL;
    site->membership.peers = site->peers;
    site->membership.keys = site->keys;
    return g_steal_pointer(&site);
}

static void write_frame(void *data, GBytes *frame)
{
    SingleSite *site = data;
    size_t size;
    const void *bytes = g_bytes_get_data(frame, &size);
    uint64_t checksum = log_frame_checksum(frame);

    if (site->problem == 0 && (fwrite(bytes, 1, size, site->file) != size ||
                               fwrite(&checksum, sizeof checksum, 1, site->file) != 1))
        site->problem = errno;
}

static gboolean check_file(const SingleSite *site, GError **error)
{
    return site->problem == 0 ||
           spyhop_run_broke(error, "%s: %s; make room on its disk, or name another with -o",
                            site->path, g_strerror(site->problem));
}

static gboolean flush_at_times(void *data, GError **error)
{
    SingleSite *site = data;

    if (clock_real_ns() - site->flushed_ns >= FLUSH_REAL_NS) {
        site->flushed_ns = clock_real_ns();
        if (fflush(site->file) != 0)
            site->problem = errno;
    }
    return check_file(site, error);
}

static void run_with_logbook(SingleSite *site, const RunPlan *plan, const char *name,
                             GError **failure)
{
    g_autoptr(Logbook) logbook = logbook_new(plan, (LogSink){write_frame, flush_at_times, site});
    g_autofree char *fingerprint = logbook_fingerprint(site->scenario->root);

    logbook_write(logbook, &(LogEntry){LOG_HEADER, 0, name, SPYHOP_VERSION, fingerprint,
                                       .speed = site->options.speed});
    site->membership.logbook = logbook;
    runtime_run(logbook_plan(logbook), site->scenario, &site->options, failure);
    logbook_end(logbook, *failure);
    site->membership.logbook = NULL;
}

gboolean single_site_run(const RunPlan *plan, SingleSite *site, const RuntimeOptions *options,
                         GError **error)
{
    const char *name = peers_site_name(plan->setup, site->membership.site);
    GError *failure = NULL;

    site->options = *options;
    site->options.membership = &site->membership;
    site->path = g_strdup_printf("%s/%s.logbook", plan->folder, name);
    g_mkdir_with_parents(plan->folder, 0777);
    site->file = fopen(site->path, "wbe");
    if (!site->file) {
        site->problem = errno;
        return check_file(site, error);
    }
    g_printerr("spyhop: site %s keeps its logbook in %s\n", name, site->path);
    run_with_logbook(site, plan, name, &failure);
    if (fclose(g_steal_pointer(&site->file)) != 0)
        site->problem = errno;
    if (!failure)
        return check_file(site, error);
    g_propagate_error(error, failure);
    return FALSE;
}
