/* Reads the hosts and the platform. */
#include "base/format.h"
#include "base/quantity.h"
#include "base/strv.h"
#include "scenarios/loader/loading.h"

enum {
    MAX_HOSTS = 1000000,
    MAX_CORES = 65536,
    IDEAL_CORES = 1024,
    DEFAULT_DETECTION_S = 5,
    DEFAULT_PUSH_S = 3,
    MIN_PUSH_NS = 1000000,
};

#define DEFAULT_COLD_FACTOR 2

static gboolean read_host(const OrcaNode *node, OrcaHostSpec *host, GError **error)
{
    *host = (OrcaHostSpec){.cores = 1, .speed = 1};
    host->on_demand = orca_node_get(node, "boot") != NULL;

    if (!host->on_demand && orca_node_get(node, "idle") != NULL)
        return orca_node_blame(node, "idle", error,
                               "only a host that boots on demand is given back; add `boot`");
    return orca_require_name(node, "name", error) &&
           orca_read_count(node, "cores", 1, MAX_CORES, &host->cores, error) &&
           orca_read_number(node, "speed", 1e-6, 1e6, &host->speed, error) &&
           orca_read_count(node, "slots", 1, MAX_CORES, &host->slots, error) &&
           orca_read_price(node, "price", &host->price_per_h, error) &&
           orca_read_duration(node, "boot", &host->boot_ns, error) &&
           orca_read_duration(node, "idle", &host->idle_ns, error);
}

static gboolean add_hosts(Loading *loading, const OrcaNode *node, GError **error)
{
    uint32_t site = loading_site_of(loading, node);
    GArray *hosts = loading_site(loading, site)->hosts;
    const char *name = orca_node_get(node, "name");
    const char *tags = orca_node_get(node, "tags");
    OrcaHostSpec host;
    uint32_t count = 1;

    if (!read_host(node, &host, error) ||
        !orca_read_count(node, "count", 0, MAX_HOSTS, &count, error))
        return FALSE;
    if (hosts->len + count > MAX_HOSTS)
        return orca_node_error(node, error, "over %d hosts; use fewer", MAX_HOSTS);

    for (uint32_t i = 1; i <= count; i++) {
        host.name = orca_node_is(node, "host") ? g_strdup(name) : g_strdup_printf("%s%u", name, i);
        host.tags = orca_split_words(or_empty(tags));
        g_array_append_val(hosts, host);
        if (!g_hash_table_insert(loading->hosts, host.name, GUINT_TO_POINTER(site)))
            return orca_node_error(node, error, "there are two hosts named '%s'; rename one",
                                   host.name);
    }
    return TRUE;
}

/* A site that lists no hosts has one that is never short of cores. */
static void add_ideal_host(Loading *loading, uint32_t number)
{
    OrcaSiteSpec *site = loading_site(loading, number);
    OrcaHostSpec host = {site->node != NULL ? g_strconcat(site->name, "-h1", NULL) : g_strdup("h1"),
                         IDEAL_CORES, .speed = 1, .tags = g_new0(char *, 1)};

    g_array_append_val(site->hosts, host);
    g_hash_table_insert(loading->hosts, host.name, GUINT_TO_POINTER(number));
    strv_add_once(loading->scenario->ideal, "hosts");
}

static gboolean read_hosts(Loading *loading, GError **error)
{
    const OrcaNode *root = loading->scenario->root;
    guint site_count = loading->scenario->setup->sites->len;
    g_autofree const OrcaNode **given = g_new0(const OrcaNode *, site_count);

    FOR_EACH (const OrcaNode, child, root->children) {
        if (!orca_node_is(child, "host") && !orca_node_is(child, "hosts"))
            continue;
        given[loading_site_of(loading, child)] = child;
        if (!add_hosts(loading, child, error))
            return FALSE;
    }
    for (uint32_t site = 0; site < site_count; site++) {
        if (given[site] == NULL)
            add_ideal_host(loading, site);
        else if (loading_site(loading, site)->hosts->len == 0)
            return orca_node_blame(given[site], "count", error,
                                   "there are no hosts; raise `count`");
    }
    return TRUE;
}

const char **loading_host_names(const Loading *loading)
{
    GPtrArray *names = g_ptr_array_new();

    FOR_EACH_VALUE (const OrcaSiteSpec, site, loading->scenario->setup->sites) {
        FOR_EACH_VALUE (const OrcaHostSpec, host, site->hosts)
            g_ptr_array_add(names, host->name);
    }
    g_ptr_array_add(names, NULL);
    return (const char **)g_ptr_array_free(names, FALSE);
}

gboolean loading_check_host(const Loading *loading, const OrcaNode *node, const char *attribute,
                            const char *host, GError **error)
{
    if (host == NULL || g_hash_table_contains(loading->hosts, host))
        return TRUE;

    g_autofree const char **names = loading_host_names(loading);
    return orca_node_unknown(node, attribute, "host", host, names, error);
}

/* Later ones change earlier ones, a site's own change those for all, and the calibration changes
 * everything. */
static OrcaNode *merge_platforms(const OrcaNode *root, const char *site)
{
    OrcaNode *merged = orca_node_new("platform", root->file, root->line);

    FOR_EACH_CHILD (platform, root, "platform") {
        if (orca_node_get(platform, "site") == NULL)
            loading_copy_attributes(merged, platform, TRUE);
    }
    FOR_EACH_CHILD (platform, root, "platform") {
        if (g_strcmp0(orca_node_get(platform, "site"), site) == 0)
            loading_copy_attributes(merged, platform, TRUE);
    }
    FOR_EACH_CHILD (calibration, root, "calibration") {
        FOR_EACH_CHILD (platform, calibration, "platform")
            loading_copy_attributes(merged, platform, TRUE);
    }
    return merged;
}

static gboolean read_transport(const OrcaNode *node, OrcaPlatform *platform, GError **error)
{
    int64_t send_ns = 0;
    int64_t receive_ns = 0;

    if (!orca_read_duration(node, "latency", &platform->latency_ns, error) ||
        !orca_read_quantity(node, "bandwidth", quantity_parse_bandwidth,
                            &platform->bandwidth_bytes_per_s, error) ||
        !orca_read_duration(node, "send-cost", &send_ns, error) ||
        !orca_read_duration(node, "receive-cost", &receive_ns, error))
        return FALSE;
    if (orca_node_get(node, "bandwidth") != NULL && platform->bandwidth_bytes_per_s <= 0)
        return orca_node_blame(node, "bandwidth", error,
                               "no tuple can cross a link without bandwidth; leave it out for no "
                               "limit");
    platform->send_cost_ns = (double)send_ns;
    platform->receive_cost_ns = (double)receive_ns;
    return TRUE;
}

static gboolean read_pause(const OrcaNode *node, OrcaPause *pause, GError **error)
{
    /* By OrcaPause. */
    static const char *const names[] = {"operator", "job", "moved", "group", NULL};
    const char *given = orca_node_get(node, "pause");

    for (guint i = 0; given != NULL && names[i] != NULL; i++) {
        if (g_str_equal(given, names[i])) {
            *pause = (OrcaPause)i;
            return TRUE;
        }
    }
    return given == NULL || orca_node_unknown(node, "pause", "pause", given, names, error);
}

static gboolean read_platform(const OrcaNode *node, OrcaPlatform *platform, GError **error)
{
    *platform = (OrcaPlatform){
        .cold_factor = orca_node_get(node, "cold") != NULL ? DEFAULT_COLD_FACTOR : 1,
        .detection_ns = DEFAULT_DETECTION_S * NS_PER_S,
        .push_ns = DEFAULT_PUSH_S * NS_PER_S,
    };

    if (!read_transport(node, platform, error) ||
        !orca_read_duration(node, "pe-start", &platform->pe_start_ns, error) ||
        !orca_read_duration(node, "rescale", &platform->rescale_ns, error) ||
        !orca_read_quantity(node, "restore", quantity_parse_bandwidth,
                            &platform->restore_bytes_per_s, error) ||
        !orca_read_quantity(node, "snapshot", quantity_parse_bandwidth,
                            &platform->snapshot_bytes_per_s, error) ||
        !orca_read_quantity(node, "checkpoint-store", quantity_parse_bandwidth,
                            &platform->store_bytes_per_s, error) ||
        !orca_read_duration(node, "cold", &platform->cold_ns, error) ||
        !orca_read_number(node, "cold-factor", 1, 1e6, &platform->cold_factor, error) ||
        !orca_read_duration(node, "failure-detection", &platform->detection_ns, error) ||
        !orca_read_duration(node, "metric-push", &platform->push_ns, error) ||
        !read_pause(node, &platform->pause, error) ||
        !orca_read_either(node, "restart", "pe", "job", &platform->failure_restarts_job, error))
        return FALSE;
    if (platform->failure_restarts_job && orca_platform_rebalances(platform))
        return orca_node_blame(node, "restart", error,
                               "with pause=\"%s\", survivors take over from a replica that fails; "
                               "remove restart=\"job\"",
                               orca_node_get(node, "pause"));
    if (platform->push_ns < MIN_PUSH_NS)
        return orca_node_blame(node, "metric-push", error,
                               "metric-push is too short; use 1ms or more");
    return TRUE;
}

gboolean loading_read_site(Loading *loading, GError **error)
{
    static const char *const costs[] = {"latency", "bandwidth", "pe-start", "rescale"};

    for (guint number = 0; number < loading->scenario->setup->sites->len; number++) {
        OrcaSiteSpec *site = loading_site(loading, number);
        g_autoptr(OrcaNode) platform = merge_platforms(loading->scenario->root, site->name);

        for (size_t i = 0; i < G_N_ELEMENTS(costs); i++) {
            if (orca_node_get(platform, costs[i]) == NULL)
                strv_add_once(loading->scenario->ideal, costs[i]);
        }
        if (!read_platform(platform, &site->platform, error))
            return FALSE;
    }
    return read_hosts(loading, error);
}
