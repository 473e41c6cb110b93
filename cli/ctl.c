/* `spyhop ctl`: talks to a live run, and makes keys. */
#include "base/quantity.h"
#include "base/suggest.h"
#include "cli/command.h"
#include "cli/table.h"
#include "runtime/process/scratch.h"
#include "runtime/wire/message.h"

#include <glib/gstdio.h>
#include <math.h>
#include <signal.h>
#include <unistd.h>

#define RUN_PREFIX "spyhop-run-"
#define PATIENCE_MS 10000

static char *run_pid;
static char *site_name;
static char *address;
static char *key_file;
static char *policy;
static char *poll_period;
static char **params;
static char **applications;

static const GOptionEntry options[] = {
    TEXT_OPTION("pid", &run_pid, "The process id of its controller, if there are several here",
                "PID"),
    TEXT_OPTION("site", &site_name, "Which site, if several run here", "NAME"),
    TEXT_OPTION("connect", &address, "A run on another machine", "HOST:PORT"),
    TEXT_OPTION("key", &key_file,
                "The key for --connect; for keygen, the site's file that is to allow the new key",
                "FILE"),
    TEXT_OPTION("policy", &policy, "For submit, static by default; for swap, the present one",
                "NAME|FILE"),
    LIST_OPTION("param", &params, "For submit and swap; may be repeated", "KEY=VALUE"),
    LIST_OPTION("application", &applications, "For submit: one that it may start; may be repeated",
                "NAME|FILE"),
    TEXT_OPTION("poll", &poll_period, "For submit, 15s by default; and for swap", "D"),
    {0},
};

static gboolean make_keys(char **words, GError **error)
{
    g_autoptr(Keyring) site = NULL;

    if (g_strv_length(words) != 1)
        return spyhop_bad_input(error, "usage: spyhop ctl keygen FILE [--key SITE_FILE]");
    if (g_file_test(words[0], G_FILE_TEST_EXISTS))
        return spyhop_bad_input(error, "%s: the file exists; remove it, or choose another name",
                                words[0]);
    if (key_file && !(site = keyring_load(key_file, error)))
        return FALSE;
    if (site && !g_str_equal(site->public_key, site->site_key))
        return spyhop_bad_input(error, "%s: this is a member's key; give the site's own file",
                                key_file);

    g_autoptr(Keyring) made = site ? keyring_admit(site) : keyring_new();
    return keyring_save(made, words[0], error) && (!site || keyring_save(site, key_file, error));
}

/* A run that was resumed has the folder of its first controller. */
static gint64 pid_of_run(const char *path, const char *name)
{
    GPid owner = scratch_owner(path);

    return owner != 0 ? owner : g_ascii_strtoll(name + strlen(RUN_PREFIX), NULL, 10);
}

/* Only a folder that is this user's alone counts: another user could have made one of that name. */
static gboolean is_live_run(const char *path, const char *name)
{
    GStatBuf status;

    if (g_lstat(path, &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid())
        return FALSE;

    gint64 pid = pid_of_run(path, name);
    return pid > 0 && pid <= G_MAXINT && kill((pid_t)pid, 0) == 0 &&
           (!run_pid || pid == g_ascii_strtoll(run_pid, NULL, 10));
}

/* NULL for a run without sites. */
static char *site_of_run(const char *path)
{
    g_autofree char *name_file = g_build_filename(path, SITE_NAME_FILE, NULL);
    char *name = NULL;

    g_file_get_contents(name_file, &name, NULL, NULL);
    return name;
}

static char *find_run(GError **error)
{
    g_autoptr(GDir) root = g_dir_open(scratch_root(), 0, NULL);
    g_autoptr(GString) pids = g_string_new(NULL);
    g_autofree char *endpoint = NULL;
    guint count = 0;

    for (const char *name; root && (name = g_dir_read_name(root));) {
        g_autofree char *path = g_build_filename(scratch_root(), name, NULL);

        if (!g_str_has_prefix(name, RUN_PREFIX) || !is_live_run(path, name))
            continue;

        g_autofree char *site = site_of_run(path);
        if (site_name && g_strcmp0(site, site_name) != 0)
            continue;
        g_free(endpoint);
        endpoint = g_strdup_printf("ipc://%s/control", path);
        g_string_append_printf(pids, "%s%" G_GINT64_FORMAT, count++ > 0 ? ", " : "",
                               pid_of_run(path, name));
        if (site)
            g_string_append_printf(pids, " (--site %s)", site);
    }
    if (count == 1)
        return g_steal_pointer(&endpoint);
    if (count == 0)
        spyhop_bad_input(error,
                         "%s: no such run of yours is live here; start one, or give --connect and "
                         "--key for another machine",
                         scratch_root());
    else
        spyhop_bad_input(error, "%u runs are live; choose with --pid from %s", count, pids->str);
    return NULL;
}

static Message *ask(const Message *question, GError **error)
{
    g_autofree char *endpoint = address ? network_endpoint(address) : find_run(error);
    g_autoptr(Keyring) keys = NULL;
    g_auto(Delivery) delivery = {0};

    if (!endpoint || (key_file && !(keys = keyring_load(key_file, error))))
        return NULL;

    Network *network = network_new();
    void *socket = network_connect(network, ZMQ_DEALER, endpoint, keys, error);
    if (socket) {
        message_send(socket, NULL, question);
        message_receive(network, socket, PATIENCE_MS, &delivery);
        if (!delivery.message)
            spyhop_run_broke(error,
                             "%s: no answer; check the address, and that the run allows this key",
                             endpoint);
    }
    network_close(socket, 0);
    network_free(network);
    return g_steal_pointer(&delivery.message);
}

static void print_json(const char *verb, const char *const *cells, guint count, guint columns)
{
    g_autoptr(JsonBuilder) builder = json_builder_begin_object(json_builder_new());

    json_open_array(builder, verb);
    for (guint row = columns; columns > 0 && row + columns <= count; row += columns) {
        json_builder_begin_object(builder);
        for (guint i = 0; i < columns; i++) {
            const char *cell = cells[row + i];

            if (cells[i][0] == '#')
                json_add_number(builder, cells[i] + 1,
                                cell[0] ? g_ascii_strtod(cell, NULL) : (double)NAN);
            else
                json_add_text(builder, cells[i], cell[0] ? cell : NULL);
        }
        json_builder_end_object(builder);
    }
    command_print_json(json_builder_end_object(json_builder_end_array(builder)));
}

static void print_table(const char *const *cells, guint count, guint columns)
{
    g_autofree char *alignments = g_strnfill(columns, 'l');

    for (guint i = 0; i < columns; i++)
        alignments[i] = cells[i][0] == '#' ? 'r' : 'l';

    g_autoptr(Table) table = table_new(alignments);
    for (guint i = 0; i < count; i++) {
        if (i % columns == 0)
            table_row(table, i == 0 ? STYLE_HEADING : STYLE_PLAIN);
        table_cell(table, "%s", cells[i][0] ? cells[i] + (i < columns && cells[i][0] == '#') : "-");
    }
    table_print(table);
}

/* The run has another current folder. */
static char *make_absolute(const char *name)
{
    return g_file_test(name, G_FILE_TEST_IS_REGULAR) ? g_canonicalize_filename(name, NULL)
                                                     : g_strdup(name);
}

static Message *ask_to_submit(char **words, GError **error)
{
    g_autofree char *policy_name = make_absolute(policy ? policy : "static");
    g_auto(GStrv) names = g_new0(char *, (applications ? g_strv_length(applications) : 0) + 1);
    PolicySpec spec = {words[0], policy_name, .params = (const char *const *)params};

    if (g_strv_length(words) != 1) {
        spyhop_bad_input(error,
                         "usage: spyhop ctl submit NAME --policy POLICY --application NAME|FILE");
        return NULL;
    }
    if (!quantity_parse_duration(poll_period ? poll_period : "15s", &spec.poll_ns, error))
        return NULL;
    for (guint i = 0; applications && applications[i]; i++)
        names[i] = make_absolute(applications[i]);
    return ask(&(Message){MESSAGE_ASK, .name = "submit", .texts = (const char *const *)names,
                          .policy = &spec},
               error);
}

static Message *ask_to_swap(char **words, GError **error)
{
    g_autofree char *policy_name = policy ? make_absolute(policy) : NULL;
    PolicySpec spec = {.policy = policy_name, .params = (const char *const *)params};

    if (poll_period && !quantity_parse_duration(poll_period, &spec.poll_ns, error))
        return NULL;
    return ask(&(Message){MESSAGE_ASK, .name = "swap", .texts = (const char *const *)words,
                          .policy = &spec},
               error);
}

static gboolean control(const char *verb, char **words, GError **error)
{
    Message question = {MESSAGE_ASK, .name = verb, .texts = (const char *const *)words};
    g_autoptr(Message) answer = g_str_equal(verb, "submit") ? ask_to_submit(words, error)
                                : g_str_equal(verb, "swap") ? ask_to_swap(words, error)
                                                            : ask(&question, error);

    if (!answer)
        return FALSE;
    if (answer->kind != MESSAGE_ANSWER || answer->flag)
        return spyhop_bad_input(error, "%s", answer->text ? answer->text : "the run refused");

    guint count = answer->texts ? g_strv_length((char **)answer->texts) : 0;
    guint columns = MIN(answer->number, count);
    if (command_wants_json())
        print_json(verb, answer->texts, count, columns);
    else if (columns > 0)
        print_table(answer->texts, count, columns);
    return TRUE;
}

static Status run(char **arguments, GError **error)
{
    static const char *const verbs[] = {"hosts",  "jobs",   "pes",   "metrics", "orchestrators",
                                        "submit", "cancel", "event", "fault",   "stop",
                                        "keygen", "swap",   NULL};

    if (!suggest_check("ctl: no verb", arguments[0], verbs, error))
        return STATUS_BAD_INPUT;

    gboolean done = g_str_equal(arguments[0], "keygen")
                        ? make_keys(arguments + 1, error)
                        : control(arguments[0], arguments + 1, error);
    return done ? STATUS_DONE : STATUS_BAD_INPUT;
}

const Command ctl_command = {
    .name = "ctl",
    .usage = "VERB [WORD...]",
    .summary = "Look at a live run and act on it; make keys",
    .details =
        "Verbs:\n"
        "  hosts, jobs, pes, metrics, orchestrators    list them\n"
        "  submit NAME                                 start another orchestrator\n"
        "  cancel ORCHESTRATOR                         end one, with its jobs\n"
        "  swap [ORCHESTRATOR]                         load its policy anew; its jobs go on\n"
        "  event NAME [VALUE [ORCHESTRATOR]]           send a user event\n"
        "  fault KIND [ATTRIBUTE=VALUE...]             as in a scenario's <faults>, now\n"
        "  stop                                        end the run now, as complete\n"
        "  keygen FILE                                 make a site's or a member's keys\n\n"
        "Examples:\n"
        "  spyhop ctl pes\n"
        "  spyhop ctl fault host-down host=h2 for=30s\n"
        "  spyhop ctl submit second --policy ds2 --application shop.xml\n",
    .min_arguments = 1,
    .max_arguments = ANY_COUNT,
    .options = options,
    .offers_json = TRUE,
    .run = run,
};
