/* A private Flink on loopback: a JobManager, and a TaskManager for each host of the scenario. */
#include <netinet/in.h>
#include <sys/socket.h>

#include "base/format.h"
#include "connect/flink/state.h"
#include "plugins/plugins.h"
#include "runtime/process/child.h"
#include "runtime/process/scratch.h"

enum {
    MAX_HOSTS = 8,
    DEFAULT_SLOTS = 64,
};

#define MAX_START_NS (300 * NS_PER_S)

/* As in cluster.yaml. */
#define FETCH_NS (300 * NS_PER_MS)
#define REFRESH_MS 100

typedef struct {
    Cluster *cluster;
    const char *name;
    Child *child; /* NULL while it is down */
} Process;

struct Cluster {
    Flink *flink;
    Scratch *scratch;
    char *logs;
    char **java_options;
    Process *processes; /* one for each host, then the JobManager */
    guint count;

    /* The schedule draws the outages of hosts, as it does in every world. */
    OrcaSetup setup;
    RunPlan plan;
    OrcaSite *site;
};

static const OrcaHostSpec *host_at(const OrcaSiteSpec *site, guint host)
{
    return &g_array_index(site->hosts, OrcaHostSpec, host);
}

static uint32_t slots_of(const OrcaHostSpec *host)
{
    return host->slots > 0 ? host->slots : DEFAULT_SLOTS;
}

gboolean flink_cluster_check(const OrcaSiteSpec *site, GError **error)
{
    return site->hosts->len <= MAX_HOSTS ||
           spyhop_bad_input(error,
                            "--on flink: each of the %u hosts would be a Java process; have at "
                            "most %d, or name a cluster with --url",
                            site->hosts->len, MAX_HOSTS);
}

/* Both are held until both are chosen, so that they differ. */
static gboolean choose_ports(int ports[2])
{
    int sockets[2];
    gboolean chosen = TRUE;

    for (int i = 0; i < 2; i++) {
        struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
        socklen_t size = sizeof address;

        sockets[i] = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
        chosen = chosen && sockets[i] >= 0 &&
                 bind(sockets[i], (struct sockaddr *)&address, size) == 0 &&
                 getsockname(sockets[i], (struct sockaddr *)&address, &size) == 0;
        ports[i] = ntohs(address.sin_port);
    }
    for (int i = 0; i < 2; i++) {
        if (sockets[i] >= 0)
            close(sockets[i]);
    }
    return chosen;
}

/* Flink does not run on Java 17 without the --add-opens that its own settings have. */
static char **read_java_options(const char *home)
{
    g_autofree char *path = g_build_filename(home, "conf", "config.yaml", NULL);
    g_autofree char *text = NULL;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

    g_file_get_contents(path, &text, NULL, NULL);

    g_auto(GStrv) words = g_strsplit_set(text != NULL ? text : "", " \t\r\n\"'", -1);
    for (char **word = words; *word != NULL; word++) {
        if (g_str_has_prefix(*word, "--add-") && strchr(*word, '=') != NULL)
            g_strv_builder_add(builder, *word);
    }
    return g_strv_builder_end(builder);
}

static gboolean write_settings(const Cluster *cluster, const int ports[2], GError **error)
{
    const char *folder = cluster->scratch->path;
    g_autofree char *shipped = plugins_data_path("connect/flink/job/cluster.yaml");
    g_autofree char *path = g_build_filename(folder, "config.yaml", NULL);
    g_autofree char *fixed = NULL;
    int64_t detection_ms =
        MAX(site_of(cluster->flink)->platform.detection_ns, NS_PER_S) / NS_PER_MS;

    if (!g_file_get_contents(shipped, &fixed, NULL, NULL))
        return spyhop_run_broke(error, "%s: it cannot be read; install Spyhop again", shipped);

    g_autofree char *text = g_strdup_printf(
        "%srest.port: %d\njobmanager.rpc.port: %d\nheartbeat.interval: %" G_GINT64_FORMAT " ms\n"
        "io.tmpdirs: \"%s\"\nweb.tmpdir: \"%s\"\n"
        "execution.checkpointing.dir: \"file://%s/checkpoints\"\n",
        fixed, ports[0], ports[1], detection_ms / 2, folder, folder, folder);
    return g_file_set_contents(path, text, -1, NULL) ||
           spyhop_run_broke(error, "%s: it cannot be written; free some space", path);
}

/* A TaskManager that someone kills is a lost host, which the policy learns of from Flink. */
static void process_ended(void *data, int wait_status)
{
    Process *process = data;
    Cluster *cluster = process->cluster;
    g_autofree char *how = child_describe(wait_status);

    process->child = NULL;
    if (process == &cluster->processes[cluster->count - 1] ||
        !cluster->flink->attachment->loop.started)
        attachment_fail(cluster->flink->attachment, "the private Flink's %s %s; see %s/%s.log",
                        process->name, how, cluster->logs, process->name);
}

static G_GNUC_PRINTF(2, 3) void add_word(GStrvBuilder *builder, const char *format, ...)
{
    g_autofree char *word = FORMATTED(format);

    g_strv_builder_add(builder, word);
}

static gboolean start_process(Cluster *cluster, guint index, GError **error)
{
    const Flink *flink = cluster->flink;
    Process *process = &cluster->processes[index];
    gboolean is_host = index < site_of(flink)->hosts->len;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_autofree char *logging = plugins_data_path("connect/flink/job/log4j.properties");

    *process =
        (Process){cluster, is_host ? host_at(site_of(flink), index)->name : "JobManager", NULL};
    /* Or else Flink takes a folder "plugins" in the working directory for its own. */
    g_strv_builder_add(builder, "env");
    add_word(builder, "FLINK_PLUGINS_DIR=%s/plugins", cluster->scratch->path);
    g_strv_builder_add_many(builder, "java", "-Xmx1g", "-XX:+UseSerialGC",
                            "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", NULL);
    g_strv_builder_addv(builder, (const char **)cluster->java_options);
    add_word(builder, "-Djava.io.tmpdir=%s", cluster->scratch->path);
    add_word(builder, "-Dlog.file=%s/%s.log", cluster->logs, process->name);
    add_word(builder, "-Dlog4j.configurationFile=%s", logging);
    g_strv_builder_add(builder, "-cp");
    add_word(builder, "%s/lib/*", flink->artifacts.home);
    g_strv_builder_add_many(
        builder,
        is_host ? "org.apache.flink.runtime.taskexecutor.TaskManagerRunner"
                : "org.apache.flink.runtime.entrypoint.StandaloneSessionClusterEntrypoint",
        "--configDir", cluster->scratch->path, NULL);
    if (is_host) {
        add_word(builder, "-Dtaskmanager.resource-id=%s", process->name);
        add_word(builder, "-Dtaskmanager.numberOfTaskSlots=%u",
                 slots_of(host_at(site_of(flink), index)));
    }

    g_auto(GStrv) argv = g_strv_builder_end(builder);
    process->child = child_start(
        &(ChildSpec){.argv = (const char *const *)argv, .ended = process_ended, .data = process},
        error);
    return process->child != NULL;
}

static gboolean await_hosts(const Cluster *cluster, GError **error)
{
    Flink *flink = cluster->flink;
    const ControlLoop *loop = &flink->attachment->loop;
    int64_t deadline_ns = clock_real_ns() + MAX_START_NS;

    while (loop->error == NULL && loop->plan->progress(loop->plan, 0, error)) {
        g_autoptr(HttpReply) reply = http_get(flink->http, "/taskmanagers");

        if (json_length(json_member(reply->json, "taskmanagers")) == site_of(flink)->hosts->len)
            return TRUE;
        if (clock_real_ns() > deadline_ns)
            return spyhop_run_broke(
                error, "%s: the private Flink did not start; see the logs there", cluster->logs);
        clock_iterate_until(clock_real_ns() + FETCH_NS);
    }
    return FALSE;
}

static void schedule_outages(Cluster *cluster)
{
    const RunPlan *plan = cluster->flink->attachment->loop.plan;
    const GArray *faults = plan->setup->faults;

    cluster->setup = *plan->setup;
    cluster->setup.faults = g_array_new(FALSE, FALSE, sizeof(OrcaFaultSpec));
    for (guint i = 0; i < faults->len; i++) {
        if (g_array_index(faults, OrcaFaultSpec, i).kind == ORCA_FAULT_HOST_DOWN)
            g_array_append_val(cluster->setup.faults, g_array_index(faults, OrcaFaultSpec, i));
    }
    cluster->plan = *plan;
    cluster->plan.setup = &cluster->setup;
    cluster->site = orca_site_new(&cluster->setup, 0, NULL);
    cluster->flink->attachment->loop.faults = fault_schedule_new(&cluster->plan, &cluster->site);
}

static gboolean launch(Cluster *cluster, GError **error)
{
    Flink *flink = cluster->flink;
    int ports[2];

    if ((cluster->scratch = scratch_new("flink", error)) == NULL)
        return FALSE;
    if (!choose_ports(ports) || g_mkdir_with_parents(cluster->logs, 0777) != 0)
        return spyhop_run_broke(error, "%s: %s; see to that", cluster->logs, g_strerror(errno));

    http_set_port(flink->http, ports[0]);
    flink->attachment->refresh_ns = FETCH_NS;
    flink->manager.refresh_ms = REFRESH_MS;
    if (!write_settings(cluster, ports, error))
        return FALSE;
    for (guint i = cluster->count; i-- > 0;) {
        if (!start_process(cluster, i, error))
            return FALSE;
    }
    if (!await_hosts(cluster, error))
        return FALSE;

    g_autofree char *path = g_build_filename(cluster->logs, "url", NULL);
    g_file_set_contents(path, http_url(flink->http), -1, NULL);
    return TRUE;
}

gboolean flink_cluster_start(Flink *flink, GError **error)
{
    Cluster *cluster = flink->cluster = g_new0(Cluster, 1);

    cluster->flink = flink;
    cluster->logs = g_build_filename(flink->attachment->loop.plan->folder, "flink", NULL);
    cluster->java_options = read_java_options(flink->artifacts.home);
    cluster->count = site_of(flink)->hosts->len + 1;
    cluster->processes = g_new0(Process, cluster->count);
    schedule_outages(cluster);
    for (guint host = 0; host < site_of(flink)->hosts->len; host++)
        flink->attachment->slots += slots_of(host_at(site_of(flink), host));
    return launch(cluster, error);
}

void flink_cluster_inject(Attachment *attachment, const FaultEffect *effect)
{
    Cluster *cluster = ((Flink *)attachment->target_state)->cluster;

    ORCA_CHECK(effect->kind == FAULT_EFFECT_HOST);
    if (!effect->up)
        g_clear_pointer(&cluster->processes[effect->host].child, child_end);
    else if (cluster->processes[effect->host].child == NULL)
        start_process(cluster, effect->host, &attachment->loop.error);
}

void flink_cluster_stop(Cluster *cluster)
{
    for (guint i = 0; i < cluster->count; i++)
        child_end(cluster->processes[i].child);
    g_clear_pointer(&cluster->scratch, scratch_free);
    g_clear_pointer(&cluster->flink->attachment->loop.faults, fault_schedule_free);
    orca_site_free(cluster->site);
    g_array_unref(cluster->setup.faults);
    g_strfreev(cluster->java_options);
    g_free(cluster->processes);
    g_free(cluster->logs);
    g_free(cluster);
}
