/* An orchestrator's process: takes one step at a time, and answers with all that came of it. */
#include "base/error.h"
#include "hosting/orchestrator.h"
#include "runtime/orchestrator/notebook.h"
#include "runtime/process/briefed.h"
#include "runtime/runtime.h"

typedef struct {
    Briefed briefed;
    uint32_t number;
    Notebook notebook;
    Orchestrator *orchestrator;
} Server;

static void answer(Server *server, const OrcaRequests *requests, const GError *error)
{
    Message stepped = {MESSAGE_STEPPED, .number = server->number};

    if (error) {
        stepped.text = error->message;
    } else {
        stepped.time_ns = orca_service_wake_ns(orchestrator_service(server->orchestrator));
        stepped.request_count = requests->count;
        stepped.requests = requests->items;
    }
    notebook_lend(&server->notebook, &stepped);
    message_send(server->briefed.socket, NULL, &stepped);
    notebook_clear(&server->notebook);
}

static void take_steps(Server *server)
{
    g_auto(Delivery) delivery = {0};
    g_autoptr(GError) error = NULL;

    while (!error) {
        OrcaRequests requests = {0};

        message_receive(server->briefed.network, server->briefed.socket, -1, &delivery);
        if (!delivery.message)
            continue;
        if (delivery.message->kind != MESSAGE_STEP)
            return;
        orchestrator_step(server->orchestrator, delivery.message->time_ns, delivery.message->notice,
                          &requests, &error);
        fflush(stdout);
        answer(server, &requests, error);
    }
}

static void serve(Server *server, const PolicyOrder *order)
{
    const Scenario *scenario = server->briefed.scenario;
    g_autoptr(GError) error = NULL;
    RunPlan plan = {
        .setup = scenario->setup,
        .traces = scenario->traces,
        .folder = server->briefed.briefing->work_folder,
        .recorder = &server->notebook.recorder,
    };
    OrcaOrchestratorSpec spec = {
        .name = (char *)order->name,
        .policy = (char *)order->policy,
        .params = (char **)order->params,
        .poll_ns = order->poll_ns,
        .applications = order->applications->children,
        .node = order->element ? order->element : order->applications,
    };

    server->orchestrator = orchestrator_open(&plan, 0, &spec, plan.recorder, &error);
    answer(server, &(OrcaRequests){0}, error);
    if (server->orchestrator)
        take_steps(server);
    g_clear_pointer(&server->orchestrator, orchestrator_free);
}

gboolean runtime_serve_policy(const char *endpoint, uint32_t number, GError **error)
{
    Server server = {.number = number};
    Message hello = {MESSAGE_POLICY_HELLO, .number = number};
    gboolean opened = briefed_open(&server.briefed, endpoint, &hello, error);

    notebook_init(&server.notebook);
    if (opened)
        serve(&server, server.briefed.welcome->order);
    notebook_clear(&server.notebook);
    briefed_close(&server.briefed);
    return opened;
}
