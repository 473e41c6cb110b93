/* The control loop's queue of timed tasks. */
#include "base/error.h"
#include "orca/model/state_blob.h"
#include "world/loop.h"

enum {
    MAX_TASKS_AT_ONCE = 5 * 1000 * 1000, /* far more than starting the largest site takes */
    TASKS_BETWEEN_PROGRESS = 4096,
};

static int compare_tasks(const void *left, const void *right, G_GNUC_UNUSED void *data)
{
    const Task *a = left;
    const Task *b = right;

    if (a->input.now_ns != b->input.now_ns)
        return a->input.now_ns < b->input.now_ns ? -1 : 1;
    return a->serial < b->serial ? -1 : 1;
}

Task *loop_add_task(ControlLoop *loop, RunTask run, uint32_t site, const OrcaInput *input)
{
    Task *task = g_malloc(sizeof(Task) + input->request_count * sizeof(OrcaRequest));
    OrcaRequest *requests = (OrcaRequest *)(task + 1);

    ORCA_CHECK(input->spec == NULL);
    for (uint32_t i = 0; i < input->request_count; i++)
        requests[i] = orca_request_copy(&input->requests[i]);
    *task = (Task){run, site, *input, .serial = loop->task_count++};
    task->input.requests = requests;
    task->input.text = g_strdup(input->text);
    if (input->blob != NULL)
        g_bytes_ref(input->blob);

    if (input->now_ns <= loop->now_ns)
        g_queue_push_tail(&loop->at_once, task);
    else
        g_sequence_insert_sorted(loop->calendar, task, compare_tasks, NULL);
    return task;
}

void loop_postpone_tasks(ControlLoop *loop, uint32_t site, int64_t from_ns, int64_t to_ns)
{
    GSequenceIter *next = g_sequence_get_begin_iter(loop->calendar);

    ORCA_CHECK(from_ns < to_ns);
    while (!g_sequence_iter_is_end(next)) {
        GSequenceIter *at = next;
        Task *task = g_sequence_get(at);

        next = g_sequence_iter_next(at);
        if (task->site != site || task->input.now_ns != from_ns)
            continue;
        task->input.now_ns = to_ns;
        task->serial = loop->task_count++;
        g_sequence_sort_changed(at, compare_tasks, NULL);
    }
}

static void free_task(Task *task)
{
    OrcaRequest *requests = (OrcaRequest *)task->input.requests;

    for (uint32_t i = 0; i < task->input.request_count; i++)
        orca_request_clear(&requests[i]);
    g_free((char *)task->input.text);
    g_clear_pointer(&task->input.blob, g_bytes_unref);
    if (task->free_data != NULL)
        task->free_data(task->data);
    g_free(task);
}

void loop_run_at_once(ControlLoop *loop)
{
    for (guint count = 1; loop->error == NULL && !g_queue_is_empty(&loop->at_once); count++) {
        Task *task = g_queue_pop_head(&loop->at_once);

        task->run(loop, task);
        free_task(task);

        /* For real each step of a policy waits for its process, so this loop always ends. */
        if (!loop_is_simulated(loop) || loop->error != NULL)
            continue;
        if (count == MAX_TASKS_AT_ONCE)
            spyhop_run_broke(&loop->error,
                             "time stands still at %.3f s: the policy answers each outcome with "
                             "another action; make it wait on a timer, or state pe-start",
                             ns_to_seconds(loop->now_ns));
        else if (count % TASKS_BETWEEN_PROGRESS == 0)
            loop->plan->progress(loop->plan, loop->now_ns, &loop->error);
    }
}

gboolean loop_do_due_task(ControlLoop *loop, Due *due)
{
    GSequenceIter *first = g_sequence_get_begin_iter(loop->calendar);

    if (g_sequence_iter_is_end(first) ||
        !is_due(due, ((const Task *)g_sequence_get(first))->input.now_ns))
        return FALSE;
    g_queue_push_tail(&loop->at_once, g_sequence_get(first));
    g_sequence_remove(first);
    return TRUE;
}

uint64_t loop_drop_tasks(ControlLoop *loop)
{
    uint64_t tuples = 0;

    while (loop_do_due_task(loop, &(Due){.now_ns = G_MAXINT64}))
        continue;
    for (Task *task; (task = g_queue_pop_head(&loop->at_once)) != NULL; free_task(task)) {
        tuples += orca_blob_tuples(task->input.blob);

        /* The run ends before its site would have heard of this. */
        if (task->input.kind == ORCA_INPUT_PE_FAILED && !task->input.injected)
            loop_warn(loop, task->site, "operator_failed", "%s", task->input.text);
    }
    return tuples;
}
