/* Queues records and recorded inputs, and passes them on in order. */
#include "runtime/controller/async_recorder.h"

#include "orca/site/codec.h"

#include <stdatomic.h>

#define PROGRESS_US 50000

typedef enum {
    ENTRY_RECORD,
    ENTRY_STEP,
    ENTRY_JOB,
    ENTRY_LAST,
} EntryKind;

typedef struct {
    EntryKind kind;
    GBytes *packed; /* a record, or a step's notice; or NULL */
    char *orchestrator;
    int64_t now_ns;
    OrcaGraph *graph;
} Entry;

struct AsyncRecorder {
    OrcaRecorder recorder;
    RunPlan plan;
    const RunPlan *target;
    GAsyncQueue *entries;
    gboolean holds;
    GQueue held;
    GThread *thread;
    _Atomic int64_t now_ns;
    GError *_Atomic stop_reason; /* why the run has to end */
};

static AsyncRecorder *async_recorder_of(const RunPlan *plan)
{
    return (AsyncRecorder *)plan->recorder;
}

static void post(AsyncRecorder *async, Entry entry)
{
    if (async->holds)
        g_queue_push_tail(&async->held, g_memdup2(&entry, sizeof entry));
    else
        g_async_queue_push(async->entries, g_memdup2(&entry, sizeof entry));
}

void async_recorder_hold(const RunPlan *plan, gboolean holds)
{
    AsyncRecorder *async = async_recorder_of(plan);

    while (async->held.length > 0)
        g_async_queue_push(async->entries, g_queue_pop_head(&async->held));
    async->holds = holds;
}

static void post_record(OrcaRecorder *recorder, const OrcaRecord *record)
{
    post((AsyncRecorder *)recorder,
         (Entry){ENTRY_RECORD, .packed = orca_pack(&orca_record_shape, record)});
}

static void post_step(const RunPlan *plan, const char *orchestrator, int64_t now_ns,
                      const OrcaNotice *notice)
{
    post(async_recorder_of(plan),
         (Entry){ENTRY_STEP, notice ? orca_pack(&orca_notice_shape, notice) : NULL,
                 g_strdup(orchestrator), now_ns, NULL});
}

static void post_job(const RunPlan *plan, OrcaGraph *graph)
{
    post(async_recorder_of(plan), (Entry){ENTRY_JOB, .graph = orca_graph_ref(graph)});
}

static gboolean note_progress(const RunPlan *plan, int64_t now_ns, GError **error)
{
    const GError *stop_reason = atomic_load(&async_recorder_of(plan)->stop_reason);

    atomic_store(&async_recorder_of(plan)->now_ns, now_ns);
    if (stop_reason)
        g_propagate_error(error, g_error_copy(stop_reason));
    return stop_reason == NULL;
}

static void pass_on(const RunPlan *target, const Entry *entry)
{
    const OrcaShape *shape = entry->kind == ENTRY_RECORD ? &orca_record_shape : &orca_notice_shape;
    void *value = entry->packed ? orca_unpack(shape, entry->packed) : NULL;

    if (entry->kind == ENTRY_RECORD)
        target->recorder->record(target->recorder, value);
    else if (entry->kind == ENTRY_STEP)
        target->record_input(target, entry->orchestrator, entry->now_ns, value);
    else if (entry->kind == ENTRY_JOB)
        target->job_added(target, entry->graph);
    orca_unpacked_free(value);
}

static void *write_entries(void *data)
{
    AsyncRecorder *async = data;

    for (gboolean last = FALSE; !last;) {
        g_autofree Entry *entry = g_async_queue_timeout_pop(async->entries, PROGRESS_US);
        GError *error = NULL;

        if (entry) {
            pass_on(async->target, entry);
            last = entry->kind == ENTRY_LAST;
            g_clear_pointer(&entry->packed, g_bytes_unref);
            g_clear_pointer(&entry->graph, orca_graph_unref);
            g_free(entry->orchestrator);
        }
        if (!atomic_load(&async->stop_reason) &&
            !async->target->progress(async->target, atomic_load(&async->now_ns), &error))
            atomic_store(&async->stop_reason, error);
    }
    return NULL;
}

AsyncRecorder *async_recorder_new(const RunPlan *plan)
{
    AsyncRecorder *async = g_new0(AsyncRecorder, 1);

    async->recorder.record = post_record;
    async->target = plan;
    async->plan = *plan;
    async->plan.recorder = &async->recorder;
    async->plan.record_input = plan->record_input ? post_step : NULL;
    async->plan.job_added = plan->job_added ? post_job : NULL;
    async->plan.progress = note_progress;
    async->entries = g_async_queue_new();
    async->thread = g_thread_new("recorder", write_entries, async);
    return async;
}

const RunPlan *async_recorder_plan(const AsyncRecorder *async)
{
    return &async->plan;
}

void async_recorder_free(AsyncRecorder *async)
{
    post(async, (Entry){.kind = ENTRY_LAST});
    g_thread_join(async->thread);
    g_async_queue_unref(async->entries);
    if (async->stop_reason)
        g_error_free(async->stop_reason);
    g_free(async);
}
