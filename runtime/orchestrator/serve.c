/* An orchestrator's process: retakes the steps that its predecessors committed, then takes one step
 * at a time and answers with all that came of it. */
#include "runtime/process/pages.h"
#include "runtime/process/worker_context.h"
#include "runtime/runtime.h"
#include "world/orchestrator.h"
#include "world/record_buffer.h"

typedef struct {
    WorkerContext context;
    uint32_t number;
    RecordBuffer buffer;
    Orchestrator *orchestrator;
    uint64_t *callback; /* the number of the one in hand; in a file, to outlive this process */
    gboolean diverged;  /* retaking the committed steps did not repeat them */
} Server;

static void answer(Server *server, const OrcaRequests *requests, const GError *error)
{
    Message stepped = {MESSAGE_STEPPED, .number = server->number, .flag = server->diverged};
    OrcaMark mark;

    if (error) {
        stepped.text = error->message;
        stepped.callback = server->callback ? *server->callback : 0;
    } else {
        mark = orca_service_mark(orchestrator_service(server->orchestrator));
        stepped.mark = &mark;
        stepped.request_count = requests->count;
        stepped.requests = requests->items;
    }
    stepped.record_count = server->buffer.records->len;
    stepped.records = (const OrcaRecord *)server->buffer.records->data;
    message_send(server->context.socket, NULL, &stepped);
    record_buffer_empty(&server->buffer);
}

static void take_steps(Server *server)
{
    g_auto(Delivery) delivery = {0};
    g_autoptr(GError) error = NULL;

    while (!error) {
        OrcaRequests requests = {0};

        message_receive(server->context.network, server->context.socket, -1, &delivery);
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

static gboolean open_orchestrator(Server *server, const RunPlan *plan,
                                  const OrcaOrchestratorSpec *spec, GBytes *history, GError **error)
{
    g_clear_pointer(&server->orchestrator, orchestrator_free);
    server->orchestrator =
        orchestrator_open(plan, server->context.bootstrap->site, spec, plan->recorder, error);
    if (!server->orchestrator)
        return FALSE;
    orca_service_show_callbacks(orchestrator_service(server->orchestrator), server->callback);
    server->diverged = history && !orchestrator_recall(server->orchestrator, history, error);
    return !server->diverged;
}

/* A new version rehearses its start first, while the old one can still carry on. */
static void serve(Server *server, const Message *welcome)
{
    const PolicySpec *wanted = welcome->policy;
    const Scenario *scenario = server->context.scenario;
    g_autoptr(GError) error = NULL;
    RunPlan plan = {
        .setup = scenario->setup,
        .traces = scenario->traces,
        .folder = server->context.bootstrap->work_folder,
        .recorder = &server->buffer.recorder,
    };
    OrcaOrchestratorSpec spec = {
        .name = (char *)wanted->name,
        .policy = (char *)wanted->policy,
        .params = (char **)wanted->params,
        .poll_ns = wanted->poll_ns,
        .applications = wanted->applications->children,
        .node = wanted->element ? wanted->element : wanted->applications,
    };

    server->callback = page_open(welcome->text, sizeof *server->callback, &error);
    if (server->callback && open_orchestrator(server, &plan, &spec, welcome->bytes, &error) &&
        welcome->flag)
        open_orchestrator(server, &plan, &spec, NULL, &error);
    answer(server, &(OrcaRequests){0}, error);
    if (!error)
        take_steps(server);
    g_clear_pointer(&server->orchestrator, orchestrator_free);
    page_close(server->callback, sizeof *server->callback);
}

gboolean runtime_serve_policy(const char *endpoint, uint32_t number, GError **error)
{
    Server server = {.number = number};
    Message hello = {MESSAGE_POLICY_HELLO, .number = number};
    gboolean opened = worker_context_open(&server.context, endpoint, &hello, error);

    record_buffer_init(&server.buffer);
    if (opened)
        serve(&server, server.context.welcome);
    record_buffer_clear(&server.buffer);
    worker_context_close(&server.context);
    return opened;
}
