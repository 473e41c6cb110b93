/* The process of one site, in a run that has all of them on this machine. */
#include "base/error.h"
#include "runtime/federation/membership.h"
#include "runtime/federation/peers.h"
#include "runtime/process/child.h"
#include "runtime/process/worker_context.h"
#include "runtime/resumption.h"
#include "runtime/sites.h"

#include <unistd.h>

typedef struct {
    WorkerContext context;
    const char *endpoint;
    uint32_t site;
} Uplink;

static void send_entry(void *data, GBytes *frame)
{
    const Uplink *uplink = data;

    message_send(uplink->context.socket, NULL,
                 &(Message){MESSAGE_CHUNK, .number = uplink->site, .bytes = frame});
}

static gboolean check_for_goodbye(void *data, GError **error)
{
    const Uplink *uplink = data;
    g_auto(Delivery) delivery = {0};

    return !message_receive(uplink->context.network, uplink->context.socket, 0, &delivery) ||
           spyhop_run_broke(error, "the run is over");
}

static OrcaNode *load_application(const RunPlan *plan, const char *path, GError **error)
{
    return scenario_load_application(plan->data, path, error);
}

/* For a <controller-crash>. The run tells its successor to resume. */
static void restart(void *data)
{
    const Uplink *uplink = data;
    g_autofree char *number = g_strdup_printf("%u", uplink->site);

    execl(child_program(), child_program(), "site", "--", uplink->endpoint, number,
          peers_site_name(uplink->context.scenario->setup, uplink->site), NULL);
    _exit(SPYHOP_ERROR_RUN);
}

static void run_site(Uplink *uplink)
{
    Scenario *scenario = uplink->context.scenario;
    const Message *welcome = uplink->context.welcome;
    RunPlan plan = {scenario->setup, scenario->traces, welcome->bootstrap->work_folder,
                    .load_application = load_application, .data = scenario};
    g_autoptr(Logbook) logbook =
        logbook_new(&plan, (LogSink){send_entry, check_for_goodbye, uplink});
    g_autoptr(GError) failure = NULL;
    g_autoptr(Keyring) keys = keyring_parse(welcome->name, "the site's keys", &failure);
    g_autoptr(GArray) peers =
        keys ? peers_parse(welcome->text, "the run's peers", plan.setup, &failure) : NULL;
    Membership membership = {uplink->site, peers, keys, logbook, .shares_machine = TRUE};
    const char *journal = welcome->bootstrap->grace_ns > 0 ? welcome->texts[0] : NULL;
    g_autoptr(Resumption) resumption =
        peers && welcome->flag ? resumption_open(journal, &failure) : NULL;
    RuntimeOptions options = {.speed = welcome->bootstrap->speed,
                              .grace_ns = welcome->bootstrap->grace_ns,
                              .journal = journal,
                              .resumption = resumption,
                              .restart = restart,
                              .restart_data = uplink,
                              .membership = &membership};

    scenario->setup->resolution_ns = welcome->time_ns;
    if (!failure && (!resumption || resumption_take_over(resumption, journal, &failure)))
        runtime_run(logbook_plan(logbook), scenario, &options, &failure);
    logbook_end(logbook, failure);
}

gboolean sites_serve(const char *endpoint, uint32_t site, GError **error)
{
    Uplink uplink = {.endpoint = endpoint, .site = site};
    gboolean opened = worker_context_open(&uplink.context, endpoint,
                                          &(Message){MESSAGE_AGENT_HELLO, .number = site}, error);

    if (opened)
        run_site(&uplink);
    worker_context_close(&uplink.context);
    return opened;
}
