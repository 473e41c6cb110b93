/* Decides what becomes of each request of a policy, and sees that it gets one outcome. */
#include "connect/flink/state.h"

typedef struct {
    Flink *flink;
    guint owner;
    uint32_t action;
    GSubprocess *process;
    GCancellable *abandoned;
} Command;

static void queue_answer(Flink *flink, guint owner, ExternalResult *result)
{
    Answer *answer = g_new(Answer, 1);

    *answer = (Answer){owner, result};
    g_queue_push_tail(&flink->answers, answer);
}

void flink_orders_answer(Flink *flink, Order *order, OrcaOutcome outcome, const char *format, ...)
{
    ExternalResult *result = g_new0(ExternalResult, 1);

    if (format != NULL) {
        va_list arguments;
        va_start(arguments, format);
        result->text = g_strdup_vprintf(format, arguments);
        va_end(arguments);
    }
    result->notice = (OrcaNotice){ORCA_NOTICE_OUTCOME, .answer = {order->request.action, outcome},
                                  .text = result->text};
    order->answered = TRUE;
    queue_answer(flink, order->owner, result);
}

static void command_ended(G_GNUC_UNUSED GObject *source, GAsyncResult *result, void *data)
{
    g_autofree Command *command = data;
    g_autoptr(GBytes) output = NULL;
    g_autoptr(GError) error = NULL;

    g_subprocess_communicate_finish(command->process, result, &output, NULL, &error);
    queue_answer(command->flink, command->owner,
                 external_ended(command->action, command->process, output, error));
    g_ptr_array_remove(command->flink->commands, command);
    g_object_unref(command->abandoned);
    g_object_unref(command->process);
}

static void run_external(Flink *flink, guint owner, const OrcaRequest *request)
{
    g_autoptr(GError) error = NULL;

    if (external_command(flink->plan, request) == NULL) {
        queue_answer(flink, owner, external_simulate(flink->plan, request));
        return;
    }

    GSubprocess *process = external_spawn(flink->plan, request, &error);
    if (process == NULL) {
        queue_answer(flink, owner, external_ended(request->action, NULL, NULL, error));
        return;
    }

    Command *command = g_new(Command, 1);
    *command = (Command){flink, owner, request->action, process, g_cancellable_new()};
    g_ptr_array_add(flink->commands, command);
    g_subprocess_communicate_async(process, NULL, command->abandoned, command_ended, command);
}

static Job *find_job(const Flink *flink, guint owner, uint32_t number)
{
    for (guint i = 0; i < flink->jobs->len; i++) {
        Job *job = flink->jobs->pdata[i];

        if (job->owner == owner && job->number == number)
            return job;
    }
    return NULL;
}

static void admit_submission(Flink *flink, Order *order, const OrcaRequest *request)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(OrcaGraph) graph =
        orca_graph_build(flink->plan->setup->catalog, &request->submit.submission, &error);
    const OrcaNode *application = request->submit.submission.application;

    if (graph == NULL) {
        flink_orders_answer(flink, order, ORCA_OUTCOME_REFUSED, "%s", error->message);
    } else if (request->submit.state != NULL) {
        flink_orders_answer(flink, order, ORCA_OUTCOME_UNSUPPORTED,
                            "Flink cannot start a job from one of Spyhop's checkpoints");
    } else if (flink->job_id != NULL) {
        if (flink->jobs->len > 0 || application != flink->plan->setup->applications->pdata[0])
            flink_orders_answer(flink, order, ORCA_OUTCOME_REFUSED,
                                "a run with --job has that one job, and starts no other");
    } else if (orca_node_get(application, "jar") == NULL && !flink_recipe_check(graph, &error)) {
        flink_orders_answer(flink, order, ORCA_OUTCOME_UNSUPPORTED, "%s", error->message);
    }
    if (!order->answered)
        order->job = flink_job_new(flink, order->owner, request, graph);
}

static const Subtask *subtask_of(const Order *order)
{
    const Vertex *vertex = vertex_of_unit(order->job, order->request.pe.unit);

    return order->request.pe.replica < vertex->parallelism
               ? subtask_at(vertex, order->request.pe.replica)
               : NULL;
}

static void admit(Flink *flink, Order *order, const OrcaRequest *request)
{
    OrcaRequestKind kind = request->kind;

    if (kind == ORCA_REQUEST_SUBMIT) {
        admit_submission(flink, order, request);
    } else if (kind != ORCA_REQUEST_CANCEL && kind != ORCA_REQUEST_RESCALE &&
               kind != ORCA_REQUEST_RESTART_PE && kind != ORCA_REQUEST_CHECKPOINT) {
        flink_orders_answer(flink, order, ORCA_OUTCOME_UNSUPPORTED, "Flink has no such action");
    } else if ((order->job = find_job(flink, order->owner, request->job)) == NULL) {
        flink_orders_answer(flink, order, ORCA_OUTCOME_REFUSED, "there is no such job");
    } else if (kind == ORCA_REQUEST_RESCALE) {
        flink_rescale_admit(flink, order);
    } else if (kind == ORCA_REQUEST_CHECKPOINT && order->job->attached && !flink->options.apply) {
        flink_orders_answer(flink, order, ORCA_OUTCOME_REFUSED, FLINK_WATCHING);
    } else if (kind == ORCA_REQUEST_CANCEL && order->job->attached) {
        flink_orders_answer(flink, order, ORCA_OUTCOME_REFUSED,
                            "Spyhop never cancels a job that it did not start");
    } else if (kind == ORCA_REQUEST_RESTART_PE && subtask_of(order) != NULL &&
               subtask_of(order)->peer.phase == ORCA_PHASE_RUNNING) {
        flink_orders_answer(flink, order, ORCA_OUTCOME_UNSUPPORTED,
                            "Flink cannot restart a task that has not failed");
    }
}

void flink_orders_take(Flink *flink, guint owner, const OrcaRequest *request)
{
    Order order = {.owner = owner, .request = *request, .asked_ns = flink_now_ns(flink)};

    if (request->kind == ORCA_REQUEST_POLL) {
        queue_answer(flink, owner, NULL);
    } else if (request->kind == ORCA_REQUEST_EXTERNAL && flink->job_id != NULL &&
               !flink->options.apply) {
        flink_orders_answer(flink, &order, ORCA_OUTCOME_REFUSED, FLINK_WATCHING);
    } else if (orca_request_route(request) == ORCA_ROUTE_EXTERNAL) {
        run_external(flink, owner, request);
    } else {
        admit(flink, &order, request);
        if (!order.answered)
            g_ptr_array_add(flink->orders, g_memdup2(&order, sizeof order));
    }
}

/* More orders may be added while a reply is awaited; none is removed until the review. */
void flink_orders_send(Flink *flink)
{
    guint failures = flink->failures;

    for (guint i = 0; i < flink->orders->len && flink->failures == failures; i++) {
        Order *order = flink->orders->pdata[i];

        if (order->sent || order->answered)
            continue;
        if (order->request.kind == ORCA_REQUEST_SUBMIT)
            flink_submit_send(flink, order);
        else if (order->request.kind == ORCA_REQUEST_CANCEL)
            flink_submit_cancel(flink, order);
        else if (order->request.kind == ORCA_REQUEST_CHECKPOINT && job_is_live(order->job) &&
                 order->job->down_ns < 0)
            flink_checkpoint_send(flink, order);
        else if (order->request.kind == ORCA_REQUEST_RESCALE && order->job->bound &&
                 !order->job->ended)
            flink_rescale_send(flink, order->job);
    }
}

static void review(Flink *flink, Order *order)
{
    if (order->job->ended && order->request.kind != ORCA_REQUEST_CANCEL)
        flink_orders_answer(flink, order, ORCA_OUTCOME_FAILED, "the job has ended");
    else if (order->request.kind == ORCA_REQUEST_RESCALE)
        flink_rescale_review(flink, order);
    else if (order->request.kind == ORCA_REQUEST_CHECKPOINT)
        flink_checkpoint_review(flink, order);
    else if (order->request.kind == ORCA_REQUEST_RESTART_PE &&
             (subtask_of(order) == NULL || subtask_of(order)->peer.phase == ORCA_PHASE_RUNNING))
        flink_orders_answer(flink, order, ORCA_OUTCOME_DONE,
                            "Flink's restart strategy restarted it");
}

void flink_orders_review(Flink *flink)
{
    for (guint i = 0; i < flink->orders->len; i++) {
        if (!((Order *)flink->orders->pdata[i])->answered)
            review(flink, flink->orders->pdata[i]);
    }
    for (guint i = flink->orders->len; i-- > 0;) {
        if (((Order *)flink->orders->pdata[i])->answered)
            g_ptr_array_remove_index(flink->orders, i);
    }
}

void flink_orders_abandon(Flink *flink)
{
    for (guint i = flink->commands->len; i-- > 0;) {
        const Command *command = flink->commands->pdata[i];

        g_subprocess_force_exit(command->process);
        g_subprocess_wait(command->process, NULL, NULL);
        g_cancellable_cancel(command->abandoned);
    }
    while (flink->commands->len > 0)
        g_main_context_iteration(NULL, TRUE);
}
