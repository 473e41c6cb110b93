/* `spyhop agent`: serves one host of a real run. */
#include "base/quantity.h"
#include "cli/command.h"
#include "runtime/runtime.h"

#define MAX_CORES 65536

static AgentOptions agent;
static char *cores;
static char *tags;
static char *folder;
static char *wait_time;
static char *grace;

static const GOptionEntry options[] = {
    TEXT_OPTION("join", &agent.join, "Where the run listens", "HOST:PORT"),
    TEXT_OPTION("key", &agent.key_file, "From `spyhop ctl keygen`; - reads standard input", "FILE"),
    TEXT_OPTION("name", &agent.name,
                "The host to be; by default the first that is awaited, or else a new one", "HOST"),
    TEXT_OPTION("cores", &cores, "Of a new host; by default all", "N"),
    TEXT_OPTION("tags", &tags, "Of a new host", "TAG,..."),
    TEXT_OPTION("address", &agent.address, "Where its PEs listen; by default on the way to the run",
                "IPV4"),
    TEXT_OPTION("folder", &folder,
                "Where its operators' files go; by default the run's working folder", "FOLDER"),
    TEXT_OPTION("wait", &wait_time, "For the run's first answer; 30s by default", "D"),
    TEXT_OPTION("grace", &grace, "How long to try to rejoin once cut off; 0 by default", "D"),
    {"shared-folder", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_FILENAME, &agent.shared_folder, NULL,
     NULL},
    {0},
};

static Status serve_host(char **arguments G_GNUC_UNUSED, GError **error)
{
    g_auto(GStrv) tag_list = tags ? g_strsplit(tags, ",", -1) : NULL;
    g_autofree char *work_folder = folder ? g_canonicalize_filename(folder, NULL) : NULL;

    agent.tags = (const char *const *)tag_list;
    agent.work_folder = work_folder;
    if (!agent.join)
        return command_refuse(error, "agent: which run? Give --join HOST:PORT and --key FILE");
    if (!command_parse_uint("--cores", cores, MAX_CORES, &agent.cores, error) ||
        !quantity_parse_duration(wait_time ? wait_time : "30s", &agent.patience_ns, error) ||
        !quantity_parse_duration(grace ? grace : "0", &agent.grace_ns, error))
        return STATUS_BAD_INPUT;
    return runtime_serve_host(&agent, error) ? STATUS_DONE : STATUS_BROKE;
}

const Command agent_command = {
    .name = "agent",
    .usage = "--join HOST:PORT --key FILE",
    .summary = "Serve this machine as one host of a real run",
    .details = "It may join before or during the run, gets the scenario's files from it, and exits "
               "with it.\n\nExample:\n  spyhop agent --join 10.0.0.1:7400 --key h2.key --name h2\n",
    .options = options,
    .run = serve_host,
};
