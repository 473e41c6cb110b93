/* The control plane's calendar. What a step leads to is queued rather than called, because the
 * step's commands are only valid until the next one. */
#include "base/error.h"
#include "orca/site/request.h"
#include "sim/world.h"

/* Far more than starting the largest site takes. */
enum {
    MOST_TASKS_AT_ONCE = 5 * 1000 * 1000
};

static int compare_tasks(const void *left, const void *right, G_GNUC_UNUSED void *data)
{
    const SimTask *a = left;
    const SimTask *b = right;

    if (a->at_ns != b->at_ns)
        return a->at_ns < b->at_ns ? -1 : 1;
    return a->serial < b->serial ? -1 : 1;
}

static void give_to_site(SimWorld *world, SimTask *task)
{
    sim_step_site(world, task->site, task->input);
}

/* The task gives a copy of `input` to the site, unless the caller sets another `run`. */
SimTask *sim_task_add(SimWorld *world, SimSite *site, int64_t at_ns, const OrcaInput *input)
{
    SimTask *task = g_new(SimTask, 1);
    OrcaRequest *requests = g_new(OrcaRequest, input->request_count);

    for (uint32_t i = 0; i < input->request_count; i++)
        requests[i] = orca_request_copy(&input->requests[i]);
    *task = (SimTask){give_to_site, at_ns, world->task_count++, site, .input = *input};
    task->input.requests = requests;
    task->input.text = g_strdup(input->text);
    if (input->blob != NULL)
        g_bytes_ref(input->blob);

    if (at_ns <= world->now_ns)
        g_queue_push_tail(&world->at_once, task);
    else
        g_sequence_insert_sorted(world->calendar, task, compare_tasks, NULL);
    return task;
}

void sim_task_free(void *data)
{
    SimTask *task = data;
    OrcaRequest *requests = (OrcaRequest *)task->input.requests;

    for (uint32_t i = 0; i < task->input.request_count; i++)
        orca_request_clear(&requests[i]);
    g_free(requests);
    g_free((char *)task->input.text);
    g_clear_pointer(&task->input.blob, g_bytes_unref);
    g_clear_pointer(&task->federation_input.letter, g_bytes_unref);
    g_free(task);
}

void sim_tasks_run_at_once(SimWorld *world)
{
    for (guint count = 1; world->error == NULL && !g_queue_is_empty(&world->at_once); count++) {
        SimTask *task = g_queue_pop_head(&world->at_once);
        task->run(world, task);
        sim_task_free(task);

        if (count % 4096 == 0 && world->error == NULL)
            world->plan->progress(world->plan, world->now_ns, &world->error);
        if (count == MOST_TASKS_AT_ONCE && world->error == NULL)
            spyhop_run_broke(&world->error,
                             "time stands still at %.3f s: the policy answers each outcome with "
                             "another action; make it wait on a timer, or state pe-start",
                             ns_to_seconds(world->now_ns));
    }
}

int64_t sim_tasks_next_ns(const SimWorld *world)
{
    if (g_sequence_is_empty(world->calendar))
        return NEVER_NS;
    return ((const SimTask *)g_sequence_get(g_sequence_get_begin_iter(world->calendar)))->at_ns;
}

void sim_tasks_run_next(SimWorld *world)
{
    GSequenceIter *first = g_sequence_get_begin_iter(world->calendar);

    g_queue_push_tail(&world->at_once, g_sequence_get(first));
    g_sequence_remove(first);
}
